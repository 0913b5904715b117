"""The inspector: on the example with planted faults, and on the samples of tests/session/sample.h."""

import os
import shutil
import subprocess
from pathlib import Path

from driver import WHEEL_DOWN, wait_until
from screen import Screenshot, xdotool

STALLS = Path(__file__).resolve().parents[2] / "libcapture/examples/stalls.c"


def record_stalls(fixture):
    build = Path(fixture.viewer).parents[1]
    prof_trace = build / "viewer/cli/prof-trace"
    subprocess.run([prof_trace, "record", "-o", fixture.get_path("stalls.pvtrace"), "--",
                    build / "libcapture/examples/stalls", "--simulate"], check=True, capture_output=True)


def copy_source(fixture, directory):
    os.makedirs(fixture.get_path(f"{directory}/libcapture/examples"))
    return shutil.copy2(STALLS, fixture.get_path(f"{directory}/libcapture/examples"))


def expect_line(viewer, name):
    """Waits until the source view has the zone's line marked and visible, and returns its number."""
    statement = f'CAPTURE_SCOPE ("{name}");'
    number = 1 + STALLS.read_text().splitlines().index(f"  {statement}")
    view = viewer.find("text", "Source code")

    def is_visible():
        left, top, width, height = viewer.get_bounds(view)
        edge = Screenshot((left + width - 24, top, 1, height))
        colors = [edge.get_color(0, y) for y in range(height)]
        tints = "".join("01"[max(color) - min(color) > 12] for color in colors)
        return view.description == f"Line {number}: {statement}" and 10 * "1" in tints

    wait_until(f"the line of “{name}”", is_visible, lambda: view.description)
    return number


def open_request(fixture):
    viewer = fixture.start_viewer("stalls.pvtrace")
    viewer.click(viewer.find_row("request"))
    viewer.expect_label_pair("Count", "30000")
    return viewer


def test_explanation_links_to_the_source_of_the_slow_grandchild(fixture):
    record_stalls(fixture)
    source = copy_source(fixture, "elsewhere")
    viewer = open_request(fixture)

    viewer.press_button("‹ Slower")
    viewer.expect_label_pair("Ranking", "slowest of 30000")
    cause = viewer.expect_text(r"^ran longer: 27.6 ms, typically ([\d.]+) µs, in load image$")
    # It is the mean of a sample of calls that take from 4.5 to 7.5 µs.
    assert abs(float(cause[1]) - 6) < 0.5, cause
    texts = viewer.list_texts()
    assert texts[texts.index("Why it was slow") + 2:][:2] == ["read cache", "+27.6 ms"], texts
    assert texts[texts.index("Concurrent activity") + 1:][:2] == ["compact cache", "100 %"], texts

    viewer.press_button("+27.6 ms")
    viewer.expect_text("^in serve › request › load image$")
    viewer.expect_selected("read cache")

    viewer.expect_text("^Cannot find “.*stalls.c”.$")
    viewer.press_button("Locate the File…")
    viewer.choose_file("Locate the Source File", source)
    number = expect_line(viewer, "read cache")
    viewer.expect_text(f"^thumbnails · stalls.c:{number}$")
    assert not any("newer" in text for text in viewer.list_texts())

    viewer.press_button("100 %")
    viewer.expect_label_pair("Ranking", "slowest of 3")
    viewer.expect_selected("compact cache")

    # The directory is stored in the settings, and the file is now newer than the recording.
    viewer.press_keys("ctrl+q")
    viewer.wait_for_exit()
    os.utime(source)
    viewer = open_request(fixture)
    expect_line(viewer, "request")
    viewer.expect_text("^The file is newer than the trace")

    # The wheel scrolls the pane, not the source view.
    left, top, _, _ = viewer.get_bounds(viewer.find("text", "Source code"))
    xdotool("mousemove", left + 60, top + 60, "click", WHEEL_DOWN)
    viewer.wait_until("the pane to scroll",
                      lambda: viewer.get_bounds(viewer.find("text", "Source code"))[1] < top)
    expect_line(viewer, "request")


def test_ranking_and_charts_select_spans(fixture):
    record_stalls(fixture)
    viewer = open_request(fixture)

    viewer.press_keys("m")
    viewer.expect_label_pair("This span", "27.7 ms")
    viewer.press_keys("period", "period", "period")
    viewer.expect_label_pair("Ranking", "no. 4 of 30000")
    viewer.expect_label_pair("DATA", "2000")
    viewer.expect_text(r"^ran more often: 2000 calls, typically [\d.]+$")
    viewer.press_keys("comma")
    viewer.expect_label_pair("This span", "21.5 ms")

    left, top, width, height = viewer.get_bounds(viewer.find("image", "Histogram of durations"))
    xdotool("mousemove", left + 2, top + height // 2, "click", 1)
    viewer.expect_description("Histogram of durations", r"^25\.\d µs to \d\d\.\d µs: \d+ spans$")
    viewer.expect_text("^Why it was fast$")
    xdotool("mousemove", left + width - 2, top + height // 2, "click", 1)
    viewer.expect_label_pair("Ranking", "slowest of 30000")
    viewer.find("image", "Duration over time")
    viewer.find("image", "Duration against DATA")


def test_editor_receives_the_file_and_line_verbatim(fixture):
    record_stalls(fixture)
    source = copy_source(fixture, "a b; $(c) %l")
    editor = Path(fixture.get_path("editor"))
    editor.write_text('#!/bin/sh\nprintf "%s\\n" "$@" >part && mv part arguments\n')
    editor.chmod(0o755)
    viewer = open_request(fixture)

    viewer.press_icon_button("Source Settings")
    viewer.set_text("Path prefix in the trace",
                    viewer.expect_text("^Cannot find “(.*)/libcapture/ex")[1])
    viewer.set_text("Folder on this computer", fixture.get_path("a b; $(c) %l"))
    viewer.set_text("Editor command", f"{editor} +%l %f")
    viewer.press_keys("Escape", window="Preferences")
    number = expect_line(viewer, "request")

    viewer.press_icon_button("Open in Editor")
    viewer.wait_until("the editor to run", lambda: os.path.exists(fixture.get_path("arguments")))
    assert Path(fixture.get_path("arguments")).read_text().splitlines() == [f"+{number}", source]


def test_names_are_not_markup_and_the_pane_can_be_hidden(fixture):
    viewer = fixture.start_viewer("plain.pvtrace")

    viewer.click(viewer.find_row("<i>a&b</i>"))
    viewer.expect_label_pair("Count", "1")
    viewer.press_keys("m")
    viewer.expect_label_pair("At", "0.050000 s · <b>worker</b>")
    viewer.expect_text("^There is no other span to compare with$")

    lanes = viewer.find("image", "Event lanes")
    narrow = viewer.get_bounds(lanes)[2]
    viewer.press_keys("F9")
    viewer.wait_until("the lanes to widen", lambda: viewer.get_bounds(lanes)[2] > narrow + 250)
    assert "Durations" not in viewer.list_texts()
    viewer.press_keys("F9")
    viewer.expect_text("^Durations$")
