"""Opening a trace and navigating in it. The samples are described in tests/session/sample.h."""

from driver import WHEEL_DOWN, WHEEL_RIGHT, WHEEL_UP, find_windows
from screen import xdotool

FRAME, PARSE, COMPRESS, MARKUP, BLINK, REQUEST = range(6)
FRAMES = [(0, 10), (20, 30), (40, 70)]


def open_plain(fixture):
    viewer = fixture.start_viewer("plain.pvtrace")
    return viewer, viewer.expect_lanes("the spans", lambda lanes: lanes.get_bars(FRAME) == FRAMES)


def test_file_shows_lanes_and_tree(fixture):
    viewer, lanes = open_plain(fixture)

    viewer.expect_text("^plain.pvtrace$")
    viewer.expect_text("^100 ms · 11 spans · none lost$")
    assert lanes.get_bars(PARSE) == [(1, 4), (21, 24), (41, 44)]
    assert lanes.get_bars(BLINK) == [(80, 80)]
    assert [lanes.get_bars(REQUEST), lanes.get_bars(REQUEST + 1)] == [[(10, 40)], [(30, 60)]]

    viewer.expect_rows("<b>worker</b>", "compress", "<i>a&b</i>", "main", "frame", "parse", "blink",
                       "Async spans", "net", "request")
    assert viewer.read_row("frame") == ["50 %", "50.0 ms", "41.0 ms", "3", "10.0 ms", "16.7 ms", "30.0 ms",
                                        "30.0 ms"]


def test_tooltip_describes_spans_and_gaps(fixture):
    viewer, lanes = open_plain(fixture)

    lanes.move_pointer(PARSE, 22)
    viewer.expect_text("^parse +3.00 ms$")
    viewer.expect_text("^at 0.021000 s · main · DATA 4096")
    lanes.move_pointer(FRAME, 15)
    viewer.expect_text("^Idle for 10.0 ms$")
    lanes.move_pointer(MARKUP, 50.5)
    viewer.expect_text("^<i>a&b</i> +1.00 ms$")
    viewer.expect_text("· <b>worker</b>")


def test_wheel_zooms_about_the_pointer_and_pans(fixture):
    viewer, lanes = open_plain(fixture)

    lanes.move_pointer(BLINK, 40)
    xdotool("keydown", "ctrl", "click", "--repeat", 2, WHEEL_UP, "keyup", "ctrl")
    shown = viewer.expect_description("Time ruler", r"^from (0.019\d) s to (0.070\d) s$")
    start, end = map(float, shown.groups())
    viewer.expect_lanes("the long frame to grow from 40 %",
                        lambda lanes: lanes.get_bars(FRAME)[-1] == (40, 99))

    xdotool("keydown", "shift", "click", WHEEL_DOWN, "keyup", "shift", "click", WHEEL_RIGHT)
    panned = start + 2 * 60 * (end - start) / lanes.width
    viewer.wait_until("two steps of 60 pixels", lambda: abs(
        float(viewer.expect_description("Time ruler", r"^from (\S+) s")[1]) - panned) < 0.0005)

    xdotool("mousedown", 2, "mousemove_relative", 50, 0, "mousemove_relative", 500, 0)
    viewer.release_mouse_button(2)
    viewer.expect_description("Time ruler", r"^from 0.0000 s to 0.051\d s$")


def test_keys_zoom_down_to_nanoseconds(fixture):
    viewer, lanes = open_plain(fixture)

    lanes.move_pointer(BLINK, 80)
    viewer.expect_text("^blink +5 ns$")
    viewer.press_keys("f")
    viewer.expect_description("Time ruler", r"^from 0.079999992 s to 0.080000013 s$")
    xdotool("mousemove", 1599, 999)
    viewer.expect_lanes("5 ns of 20", lambda lanes: lanes.get_bars(0) in ([(37, 62)], [(38, 62)]))

    viewer.press_keys("0", "w", "w")
    viewer.expect_description("Time ruler", r"^from 0.0277 s to 0.0722 s$")
    viewer.press_keys("d", "Right", "a")
    viewer.expect_description("Time ruler", r"^from 0.0322 s to 0.0766 s$")
    viewer.press_keys("minus", "s", "s")
    viewer.expect_lanes("the whole trace", lambda lanes: lanes.get_bars(FRAME) == FRAMES)


def test_lane_and_row_select_each_other(fixture):
    viewer, lanes = open_plain(fixture)

    viewer.click(viewer.find_row("compress"))
    viewer.expect_lanes("a highlight", lambda lanes: lanes.is_highlighted(COMPRESS, 93))
    viewer.expect_description("Lane labels", "^compress: min 30.0 ms, avg 30.0 ms, max 30.0 ms, count 1$")

    viewer.toggle_row("main")
    viewer.wait_until("the thread to fold", lambda: "parse" not in viewer.get_tree_rows())
    lanes.move_pointer(PARSE, 22)
    xdotool("click", 1)
    viewer.expect_selected("parse")
    moved = viewer.expect_lanes("the highlight to move", lambda lanes: lanes.is_highlighted(PARSE, 93))
    assert not moved.is_highlighted(COMPRESS, 93)

    viewer.press_keys("Up")
    viewer.expect_selected("frame")


def test_groups_collapse_and_columns_sort(fixture):
    viewer, lanes = open_plain(fixture)

    xdotool("mousemove", 60, lanes.top + 8, "click", 1)
    viewer.expect_lanes("only the requests", lambda lanes: lanes.get_bars(0) == [(10, 40)])

    title = next(node for node in viewer.find("tree table", "Call tree").list_subtree()
                 if node.name == "Max" and node.role == "label")
    left, top, _, height = viewer.get_bounds(title)

    # Two positions, because a title treats a double click as one click.
    for x in (left, left + 16):
        xdotool("mousemove", x, top + height // 2, "click", 1)
    viewer.expect_rows("<b>worker</b>", "<i>a&b</i>", "compress", "main", "blink", "frame", "parse",
                       "Async spans", "net", "request")


def test_trace_of_signals_alone_shows_them(fixture):
    viewer = fixture.start_viewer("signals.pvtrace")
    viewer.expect_lanes("the counter", lambda lanes: lanes.rows)
    viewer.expect_text("^No zones or async spans$")

    for label in ["depth: 0 … 14, now 3", "tick: min 10.0 ms, avg 15.0 ms, max 30.0 ms, count 4",
                  "flush: count 3", "notes: count 1"]:
        viewer.press_keys("Down")
        viewer.expect_description("Lane labels", f"^{label}$")

    lanes = viewer.expect_lanes("the log line", lambda lanes: lanes.get_bars(-1) in ([(45, 46)], [(45, 45)]))
    lanes.move_pointer(-1, 45.55)
    viewer.expect_text(r"^<b>slow</b>\\npath\nat 0.045550 s")


def test_rate_columns_appear_with_work(fixture):
    viewer = fixture.start_viewer("work.pvtrace")

    viewer.expect_text(r"^work.pvtrace \(rank 2, device 0\)$")
    assert viewer.read_row("multiply")[-2:] == ["10.0 GFLOP/s", "200 MB/s"]


def test_anomalies_are_shown(fixture):
    viewer = fixture.start_viewer("faulty.pvtrace")

    viewer.expect_text("^100 ms · 2 spans · 7 lost · 1 unmatched end · 1 unfinished$")
    viewer.click(viewer.find("label", "3 warnings"))
    viewer.expect_tab("Log")
    viewer.expect_text("^3 entries$")
    viewer.wait_until("the warning with both sites", lambda: any(
        "end.c:9" in text and "sample.c:7" in text for *_, text in viewer.read_table("Log entries")))


def test_last_of_ten_thousand_lanes_is_reached(fixture):
    viewer = fixture.start_viewer(fixture.write_large_sample("wide"))
    viewer.expect_lanes("the first lanes", lambda lanes: lanes.get_bars(0) == [(0, 0)])

    left, top, width, _ = viewer.get_bounds(viewer.find("scroll bar", "Lanes"))
    x = left + width // 2
    xdotool("mousemove", x, top + 20, "mousedown", 1, "mousemove", x, 500, "mousemove", x, 990)
    viewer.release_mouse_button(1)
    viewer.expect_lanes("the last lanes", lambda lanes: len(lanes.rows) > 5
                        and lanes.get_bars(5) == [(100, 100)])


def test_open_dialog_and_recent_files(fixture):
    viewer = fixture.start_viewer()
    viewer.press_button("Open")
    viewer.choose_file("Open a Trace", fixture.get_path("spanless.pvtrace"))
    viewer.expect_text("^This trace is valid, but nothing was recorded in it.$")
    viewer.press_keys("ctrl+q")
    viewer.wait_for_exit()

    viewer = fixture.start_viewer()
    viewer.click(viewer.find("label", "spanless.pvtrace"))
    viewer.expect_text("^1.00 ms · 0 spans")


def drop_files(fixture, viewer, *names):
    viewer.find("push button", "Try the Demo")
    with open(fixture.get_path("drag.log"), "w") as log:
        source = fixture.spawn(fixture.drag_source, *map(fixture.get_path, names), stdout=log)
    window = viewer.wait_until("the source's window", lambda: find_windows(source, "Drag"))[0]
    xdotool("windowmove", "--sync", window, 1400, 100, "mousemove", 1450, 150, "mousedown", 1)

    # Each step of the drag needs a reply from another process, and advances only on pointer motion.
    def move_and_check(word, x):
        xdotool("mousemove", x, 151, "mousemove", x + 15, 150)
        with open(fixture.get_path("drag.log")) as log:
            return word in log.read()

    viewer.wait_until("the drag to begin", lambda: move_and_check("dragging", 1470))
    viewer.wait_until("the viewer to accept it", lambda: move_and_check("accepted", 100))
    xdotool("mouseup", 1)


def test_dropped_file_opens(fixture):
    viewer = fixture.start_viewer()
    drop_files(fixture, viewer, "plain.pvtrace")
    viewer.expect_text("^100 ms · 11 spans")
