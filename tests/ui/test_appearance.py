"""Styles, scales, font sizes and small screens."""

import re

from driver import find_windows
from harness import slow
from listener import Listener
from screen import Screenshot, read_pixels, xdotool
from test_compare import write_frames_trace
from test_desktop import get_window_size
from test_open import FRAME, FRAMES, open_plain
from test_ranks import write_job


def get_green_range(box):
    """The darkest and the lightest green."""
    greens = read_pixels(box)[1::3]
    return min(greens), max(greens)


def check_high_contrast(fixture, scheme, foreground):
    fixture.set_setting("color-scheme", scheme)
    fixture.env["ADW_DEBUG_HIGH_CONTRAST"] = "1"
    viewer, lanes = open_plain(fixture)

    # Without high contrast, the ruler's numbers are grey and its lines faint.
    left, top, width, height = viewer.get_bounds(viewer.find("image", "Time ruler"))
    assert min(abs(tone - foreground) for tone in get_green_range((left, top, width, height))) < 16
    assert all(abs(tone - foreground) < 128 for tone in get_green_range((left, top + height - 1, width, 1)))


def test_light_high_contrast_applies_to_the_timeline(fixture):
    check_high_contrast(fixture, "'light'", foreground=0)


def test_dark_high_contrast_applies_to_the_timeline(fixture):
    check_high_contrast(fixture, "'dark'", foreground=255)


def test_hidpi_is_painted_in_device_pixels(fixture):
    fixture.env["GDK_SCALE"] = "2"
    fixture.set_setting("window-size", "(1024, 600)")
    viewer = fixture.start_viewer("plain.pvtrace")

    def get_device_bounds(name):
        return [2 * length for length in viewer.get_bounds(viewer.find("image", name))]

    def capture_frames():
        lanes = Screenshot(get_device_bounds("Event lanes"))
        return lanes.get_bars(FRAME) == FRAMES and lanes

    lanes = viewer.wait_until("the spans", capture_frames)

    # The blink lasts 5 ns, so it has the minimum width. In an upscaled image that would be two pixels.
    y = next(y for y, bars in lanes.rows if bars == [(80, 80)])
    colors = [lanes.get_color(x, y) for x in range(lanes.width)]
    assert sum(max(color) - min(color) > 20 for color in colors) == 1

    # Upscaled text could not go from the background to the foreground and back within three pixels.
    greens = read_pixels(get_device_bounds("Lane labels"))[1::3]
    assert re.search(b"[\xf0-\xff].?[\x00-\x40]{1,2}[\xf0-\xff]", greens, re.S)


@slow
def test_rows_grow_with_the_font(fixture):
    def measure_heights(factor):
        fixture.scale_text(factor)
        fixture.set_setting("window-size", "(1920, 1080)")
        viewer, lanes = open_plain(fixture)
        heights = (lanes.rows[1][0] - lanes.rows[0][0], viewer.get_bounds(viewer.find_row("compress"))[3],
                   viewer.get_bounds(viewer.find("image", "Time ruler"))[3])
        assert get_window_size(viewer) == (1920, 1080)
        expect_table_fits(viewer, "Call tree")
        viewer.press_keys("ctrl+q")
        viewer.wait_for_exit()
        return heights

    # The padding does not scale.
    for normal, larger, largest in zip(measure_heights(1), measure_heights(1.5), measure_heights(2)):
        assert 1.2 * normal < larger < 1.6 * normal and 1.45 * normal < largest < 2.1 * normal, \
            (normal, larger, largest)


def expect_table_fits(viewer, name):
    """Waits until no column lies beyond the table's edge, and returns their titles."""
    def list_titles():
        table = viewer.find("tree table", name)
        header = next(part for part in table.children if part.role == "table row")
        labels = [node for node in header.list_subtree() if node.role == "label"]
        edge = sum(viewer.get_bounds(table)[0::2])
        return all(sum(viewer.get_bounds(label)[0::2]) <= edge for label in labels) and header.list_labels()

    return viewer.wait_until(f"“{name}” to fit", list_titles)


def test_tables_fit_a_small_screen_and_fill_a_large_one(fixture):
    write_frames_trace(fixture, "old.pvtrace", 10000)
    write_frames_trace(fixture, "new.pvtrace", 12000)
    fixture.set_setting("window-size", "(1024, 600)")
    viewer = fixture.start_viewer("new.pvtrace")
    viewer.find_row("frame")
    assert {"Name", "Share", "Time", "Self", "Count"} <= set(expect_table_fits(viewer, "Call tree"))

    viewer.press_button("Statistics")
    viewer.wait_until("the lesser columns to go",
                      lambda: "p90" not in expect_table_fits(viewer, "Statistics"))
    viewer.press_button("Compare")
    viewer.press_button("Another Trace…")
    viewer.choose_file("Open a Trace", fixture.get_path("old.pvtrace"))
    viewer.expect_text("^Main change: parse")
    main_columns = ["Name", "Verdict", "Before", "After", "Mean"]
    viewer.wait_until("the main columns alone", lambda: expect_table_fits(viewer, "Changes") == main_columns)
    assert get_window_size(viewer) == (1024, 600)

    xdotool("windowsize", find_windows(viewer.process, ".")[0], 1920, 1080)
    viewer.wait_until("all of the changes", lambda: len(expect_table_fits(viewer, "Changes")) == 13)
    viewer.press_button("Statistics")
    viewer.wait_until("all of the statistics", lambda: len(expect_table_fits(viewer, "Statistics")) == 13)


def test_imbalance_fits_a_small_screen(fixture):
    fixture.set_setting("window-size", "(1024, 600)")
    viewer = fixture.start_viewer(write_job(fixture, [20, 80]))
    viewer.press_button("Imbalance")
    viewer.expect_text("^The straggler is rank 1")
    viewer.wait_until("the main columns", lambda: {"Name", "Max/Mean", "Excess", "Straggler", "Note"} <= set(
        expect_table_fits(viewer, "Imbalance")))
    assert get_window_size(viewer) == (1024, 600)


def test_names_are_widened_by_a_key(fixture):
    fixture.set_setting("window-size", "(1024, 600)")
    viewer = fixture.start_viewer("plain.pvtrace")

    def get_name_fraction():
        name = viewer.find_name_cell("frame")
        return viewer.get_bounds(name)[2] / viewer.get_bounds(viewer.find("tree table", "Call tree"))[2]

    viewer.find_row("frame")
    with Listener(viewer) as listener:
        viewer.press_keys("shift")
        listener.tab_to(", Time ")

    viewer.press_keys("x")
    viewer.wait_until("wide names", lambda: get_name_fraction() > 0.7)
    assert expect_table_fits(viewer, "Call tree") == ["Name", "Share"]
    viewer.press_keys("x")
    viewer.wait_until("usual names", lambda: get_name_fraction() < 0.4)
    assert {"Time", "Self", "Count"} <= set(expect_table_fits(viewer, "Call tree"))


def test_start_page_fits_a_small_screen_with_a_large_font(fixture):
    fixture.scale_text(1.5)
    fixture.set_setting("window-size", "(1024, 600)")
    viewer = fixture.start_viewer()
    assert sum(viewer.get_bounds(viewer.find("label", "Launch and Record"))[0::2]) < 1024
    assert get_window_size(viewer) == (1024, 600)


def test_long_subtitle_fits_a_small_screen(fixture):
    fixture.set_setting("window-size", "(1024, 600)")
    viewer = fixture.start_viewer("faulty.pvtrace")
    subtitle = viewer.find("label", viewer.expect_text(".* · 1 unmatched end · 1 unfinished$").group())
    viewer.wait_until("buttons to give way", lambda: "Launch" not in viewer.list_texts())

    window = find_windows(viewer.process, ".")[0]
    xdotool("windowsize", window, 1920, 1080)
    viewer.expect_text("^Launch$")
    whole = viewer.get_bounds(subtitle)[2]
    xdotool("windowsize", window, 1024, 600)
    viewer.wait_until("all of the subtitle", lambda: "Launch" not in viewer.list_texts()
                      and viewer.get_bounds(viewer.list_windows()[0])[2] <= 1024
                      and viewer.get_bounds(subtitle)[2] == whole)


def test_title_fits_a_small_screen(fixture):
    fixture.set_setting("window-size", "(1024, 600)")
    subject = fixture.start_subject("serve")
    viewer = fixture.start_viewer("--attach", subject.pid)
    title = viewer.find("label", viewer.expect_text(r".*\(pid \d+\)$").group())

    # An ellipsized title would be narrower than it is in a wide window.
    viewer.press_keys("ctrl+e")
    viewer.expect_text("^Attach Again$")
    assert "Launch" not in viewer.list_texts() and get_window_size(viewer) == (1024, 600)
    narrow = viewer.get_bounds(title)[2]
    xdotool("windowsize", find_windows(viewer.process, ".")[0], 1920, 1080)
    viewer.expect_text("^Launch$")
    assert viewer.get_bounds(title)[2] == narrow
