"""Selection, lane order and navigation in the timeline. tests/session/sample.h describes the samples."""

import glob
import time

from driver import WHEEL_DOWN, WHEEL_UP
from screen import Screenshot, xdotool
from test_open import BLINK, COMPRESS, FRAME, FRAMES, PARSE, open_plain

LEFT, RIGHT, BACK, FORWARD = 1, 3, 8, 9
WHOLE = r"^from 0.000 s to 0.100 s$"


def drag_pointer(viewer, lanes, row, from_percent, to_percent, button=LEFT):
    lanes.move_pointer(row, from_percent)
    xdotool("mousedown", button)
    lanes.move_pointer(row, (from_percent + to_percent) / 2)
    lanes.move_pointer(row, to_percent)
    viewer.release_mouse_button(button)


def test_drag_selects_a_range_that_scopes_the_statistics(fixture):
    viewer, lanes = open_plain(fixture)
    viewer.press_keys("Down")

    drag_pointer(viewer, lanes, FRAME, 19.7, 70.3)
    viewer.expect_description("Event lanes", r"^50.0 ms selected, from 0.0200 s to 0.0700 s$")
    viewer.expect_description("Lane labels", "^frame: min 10.0 ms, avg 20.0 ms, max 30.0 ms, count 2$")
    viewer.expect_text("^Dragging selects a range")

    drag_pointer(viewer, lanes, FRAME, 70, 30.3)
    viewer.expect_description("Event lanes", r"^10.0 ms selected, from 0.0200 s to 0.0300 s$")
    viewer.expect_description("Lane labels", "count 1$")
    viewer.press_keys("f")
    viewer.expect_description("Time ruler", r"^from 0.0187 s to 0.0312 s$")

    viewer.press_keys("Escape", "0", "Down")
    viewer.expect_description("Lane labels", "count 3$")
    drag_pointer(viewer, lanes, FRAME, 10, 40)
    viewer.expect_description("Event lanes", "^30.0 ms selected")
    assert not any(text.startswith("Dragging") for text in viewer.list_texts())


def test_clicked_span_is_fitted_and_history_restores_the_view(fixture):
    viewer, lanes = open_plain(fixture)
    fitted = r"^from 0.02062 s to 0.02437 s$"

    lanes.move_pointer(PARSE, 22)
    xdotool("click", LEFT)
    viewer.expect_description("Lane labels", "^parse:")
    xdotool("mousemove", 1599, 999)
    viewer.press_keys("f")
    viewer.expect_description("Time ruler", fitted)

    lanes.move_pointer(BLINK, 50)
    for step, view in [(("key", "alt+Left"), WHOLE), (("key", "alt+Right"), fitted),
                       (("click", BACK), WHOLE), (("click", FORWARD), fitted)]:
        xdotool(*step)
        viewer.expect_description("Time ruler", view)

    drag_pointer(viewer, lanes, BLINK, 80, 30, RIGHT)
    viewer.expect_description("Time ruler", r"^from 0.022[45]\d s")
    xdotool("keydown", "shift")
    drag_pointer(viewer, lanes, BLINK, 30, 80)
    xdotool("keyup", "shift")
    viewer.expect_description("Time ruler", r"^from 0.0206\d s")

    viewer.press_keys("r")
    viewer.expect_description("Event lanes", "^3.00 ms selected")


def test_threads_view_shares_the_viewport(fixture):
    viewer, _ = open_plain(fixture)

    viewer.press_keys("w")
    viewer.press_button("Threads")
    box = viewer.get_bounds(viewer.find("image", "Thread lanes"))
    viewer.expect_description("Time ruler", r"^from 0.0166 s to 0.0833 s$")
    viewer.press_keys("0")
    viewer.wait_until("the flame charts", lambda: Screenshot(box).get_bars(0) == FRAMES + [(80, 80)])

    Screenshot(box).move_pointer(0, 50)
    viewer.expect_text("^frame +30.0 ms$")
    viewer.press_keys("Down")
    viewer.expect_description("Lane labels", "^main: busy 50.0 ms, 50 %$")
    viewer.press_keys("t")
    viewer.find("image", "Event lanes")


def test_lanes_are_pinned_hidden_filtered_and_sorted(fixture):
    viewer, lanes = open_plain(fixture)
    parses = lanes.get_bars(PARSE)

    viewer.press_keys("Down", "Down", "Down", "p")
    viewer.expect_lanes("compress on top", lambda now: now.get_bars(0) == lanes.get_bars(COMPRESS))
    viewer.press_keys("p", "Up", "Up", "h")
    viewer.expect_lanes("frame to go", lambda now: now.get_bars(0) == parses)
    viewer.expect_text("^1 hidden lane$")
    viewer.press_button("Show All")
    viewer.expect_lanes("frame to be back", lambda now: now.get_bars(0) == FRAMES)

    viewer.press_keys("slash", "p", "a", "r")
    viewer.expect_text("^5 lanes omitted$")
    viewer.expect_lanes("parse alone", lambda now: [bars for _, bars in now.rows] == [parses])
    viewer.press_keys("Escape")
    viewer.expect_lanes("all lanes", lambda now: now.get_bars(0) == FRAMES)

    xdotool("mousemove", lanes.left - 210, lanes.top - 12, "click", LEFT)
    viewer.expect_text("^Sort: min$")
    viewer.expect_lanes("compress first", lambda now: now.get_bars(0) == lanes.get_bars(COMPRESS))

    xdotool("mousemove", 100, lanes.top + 12, "click", RIGHT)
    viewer.find("menu item", "Hide Lane")


def test_minimap_spike_reveals_the_slow_span(fixture):
    viewer = fixture.start_viewer(fixture.write_large_sample("spiky"))
    box = left, top, width, height = viewer.get_bounds(viewer.find("image", "Minimap"))

    def move_pointer_to(percent):
        xdotool("mousemove", left + round(width * percent / 100), top + height // 2)

    def expect_middle_at(percent):
        """The trace lasts a second, and the view 0.8 ms."""
        viewer.wait_until(f"the view to be at {percent} %", lambda: abs(
            (float(viewer.expect_description("Time ruler", r"^from (\S+) s")[1]) + 0.0004) * width
            - round(width * percent / 100)) < 0.5)

    viewer.wait_until("the spike", lambda: Screenshot(box).get_bars_at(10) in ([(61, 62)], [(62, 62)]))
    move_pointer_to(61.5)
    xdotool("click", LEFT)
    viewer.expect_description("Time ruler", r"^from 0.615000 s to 0.615800 s$")

    move_pointer_to(20)
    xdotool("click", LEFT)
    expect_middle_at(20)
    xdotool("mousedown", LEFT)
    move_pointer_to(40)
    viewer.release_mouse_button(LEFT)
    expect_middle_at(40)

    viewer.press_keys("Escape", "n")
    viewer.expect_description("Time ruler", r"^from 0.615000 s to 0.615800 s$")


def test_selected_span_is_found_ten_thousand_levels_down(fixture):
    viewer = fixture.start_viewer(fixture.write_large_sample("deep"))
    viewer.press_button("Threads")
    viewer.find("scroll bar", "Lanes")
    box = left, top, width, height = viewer.get_bounds(viewer.find("image", "Thread lanes"))
    x = left + width + 7

    def expect_rows(what, bar):
        viewer.wait_until(what, lambda: any(bars == [bar] for _, bars in Screenshot(box).rows))

    xdotool("mousemove", x, top, "mousedown", LEFT, "mousemove", x, 300, "mousemove", x, 990)
    viewer.release_mouse_button(LEFT)
    expect_rows("the deepest rows", (33, 67))
    xdotool("mousemove", left + width // 2, top + height // 2, "click", LEFT)
    viewer.expect_description("Lane labels", "^main:")

    xdotool("mousemove", x, top + height - 20, "mousedown", LEFT, "mousemove", x, 300, "mousemove", x, 0)
    viewer.release_mouse_button(LEFT)
    expect_rows("the outermost rows", (0, 100))
    viewer.press_keys("t", "t")
    expect_rows("the selected span's row", (33, 67))


def test_wheel_can_be_made_to_zoom(fixture):
    fixture.set_setting("wheel-zooms", "true")
    viewer, lanes = open_plain(fixture)

    lanes.move_pointer(BLINK, 0.01)
    xdotool("click", WHEEL_UP)
    viewer.expect_description("Time ruler", r"^from 0.0000 s to 0.0714 s$")
    xdotool("click", WHEEL_DOWN)
    viewer.expect_description("Time ruler", WHOLE)


def read_context_switches(pid):
    """Maps each thread to its context switch counts, and its state if it is running."""
    counts = {}
    for path in glob.glob(f"/proc/{pid}/task/*/status"):
        try:
            with open(path) as status:
                counts[path] = [line for line in status if "ctxt_switches" in line or "State:\tR" in line]
        except OSError:
            counts[path] = ["ended"]
    return counts


def test_idle_viewer_uses_no_cpu(fixture):
    viewer, lanes = open_plain(fixture)

    drag_pointer(viewer, lanes, FRAME, 20, 70)
    viewer.press_keys("t", "w")
    viewer.find("image", "Thread lanes")

    def is_idle():
        before = read_context_switches(viewer.process.pid)
        time.sleep(1.5)
        return before == read_context_switches(viewer.process.pid) and "State" not in str(before)

    viewer.wait_until("every thread of the viewer to sleep", is_idle)
