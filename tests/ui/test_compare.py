"""The Compare tab, bookmarks, and exports of the view."""

import json
import os
import signal

from screen import xdotool
from test_export import export_file


def write_frames_trace(fixture, path, parse_ns):
    """100 frames, each with a parse of about `parse_ns` and a draw of about 5 µs."""
    calls, now = ["process 1 app host", "thread 0 1 main 0"], 0
    for i in range(100):
        calls.append(f"begin 0 {now} app frame 1")
        for name, ns in (("parse", parse_ns), ("draw", 5000)):
            calls.append(f"begin 0 {now} app {name} 2")
            now += ns + i * 7 % 5 * 100 - 200
            calls.append(f"end 0 {now} app {name} 2")
        calls.append(f"end 0 {now} app frame 1")
    script = "\n".join([*calls, f"finish {now}\n"]).replace(" ", "\t")
    fixture.run_tool("tests/fixtures/write-trace", path, stdin_text=script)


def list_bookmarks(fixture, path):
    listed = json.loads(fixture.run_tool("viewer/cli/prof-trace", "bookmarks", "--format=json",
                                         path))["bookmarks"]
    return [(bookmark["from_ns"], bookmark["note"]) for bookmark in listed]


def test_comparison_names_the_cause_and_swaps(fixture):
    write_frames_trace(fixture, "old.pvtrace", 10000)
    write_frames_trace(fixture, "new.pvtrace", 12000)
    viewer = fixture.start_viewer("new.pvtrace")

    viewer.press_button("Compare")
    viewer.press_button("Another Trace…")
    viewer.choose_file("Open a Trace", fixture.get_path("old.pvtrace"))
    viewer.expect_text(r"^Main change: parse \(app\), slower: mean 10.0 µs → 12.0 µs, \+20.0%")
    viewer.expect_description("Durations before and after", "^parse: slower")
    viewer.wait_until("the parent's verdict",
                      lambda: "▲ slower within" in viewer.find("tree table", "Changes").list_labels())

    viewer.press_icon_button("Swap Before and After")
    viewer.expect_text(r"^Main change: parse \(app\), faster: .* -16.7%")
    viewer.expect_text("^Before: this trace. After: old.pvtrace.")


def test_comparison_with_weights_shows_totals(fixture):
    write_frames_trace(fixture, "new.pvtrace", 10000)
    calls = ["weight 1 1", "process 1 app host", "thread 0 1 main 0", "begin 0 0 app parse 1",
             "end 0 250000 app parse 1", "finish 250000\n"]
    fixture.run_tool("tests/fixtures/write-trace", "old.pvtrace",
                     stdin_text="\n".join(calls).replace(" ", "\t"))
    viewer = fixture.start_viewer("new.pvtrace")

    viewer.press_button("Compare")
    viewer.press_button("Another Trace…")
    viewer.choose_file("Open a Trace", fixture.get_path("old.pvtrace"))
    viewer.wait_until("the totals", lambda: {"250 µs", "1.00 ms"}
                      <= set(viewer.find("tree table", "Changes").list_labels()))


def test_comparison_error_is_shown_in_the_window(fixture):
    with open(fixture.get_path("zero.pvtrace"), "wb"):
        pass
    viewer = fixture.start_viewer("plain.pvtrace")
    viewer.press_button("Compare")
    viewer.press_button("Another Trace…")
    viewer.choose_file("Open a Trace", fixture.get_path("zero.pvtrace"))

    viewer.expect_text("zero.pvtrace.*empty")
    assert "zero.pvtrace" not in viewer.read_stderr()


def test_range_is_compared_with_the_rest(fixture):
    write_frames_trace(fixture, "run.pvtrace", 10000)
    viewer = fixture.start_viewer("run.pvtrace")
    left, top, width, _ = viewer.get_bounds(viewer.find("image", "Event lanes"))

    xdotool("mousemove", left + width // 2, top + 40, "mousedown", 1, "mousemove", left + width * 3 // 5,
            top + 40, "mousemove", left + width * 3 // 4, top + 40)
    viewer.release_mouse_button(1)
    viewer.expect_description("Event lanes", " selected")
    viewer.press_button("Compare")
    viewer.press_button("The Rest of This Trace")
    viewer.expect_text("^Before: the rest of the trace. After: the selected range.")

    # It holds a third as many spans, in a third of the time.
    cells = viewer.wait_until("the rows", lambda: viewer.find("tree table", "Changes").list_labels())
    assert cells.count("noise") == 3, cells


def test_live_run_is_compared_with_the_previous_trace(fixture):
    viewer = fixture.start_viewer("--", fixture.subject, "serve")
    viewer.find_row("step")
    viewer.press_keys("ctrl+e")
    viewer.press_button("Attach Again")
    viewer.press_button("Discard")
    pid = viewer.expect_text(r"\(pid (\d+)\)$")[1]
    viewer.expect_text("^Recording · ")
    viewer.stop_following()

    viewer.press_button("Compare")
    viewer.press_button("The Previous Trace")
    viewer.expect_text(f"^Before: {fixture.subject_name} .* After: this trace.")
    os.kill(int(pid), signal.SIGUSR1)
    viewer.wait_until("the new event",
                      lambda: "late" in "".join(viewer.find("tree table", "Changes").list_labels()))


def test_bookmark_selects_its_span(fixture):
    viewer = fixture.start_viewer("plain.pvtrace")
    viewer.click(viewer.find_row("frame"))
    viewer.expect_selected("frame")
    viewer.press_keys("m")
    viewer.expect_text("^slowest of 3$")
    viewer.press_keys("b")
    viewer.wait_until("the bookmark", lambda: list_bookmarks(fixture, "plain.pvtrace") == [(40000000, "")])

    viewer = fixture.start_viewer("plain.pvtrace")
    viewer.press_button("Bookmarks")
    viewer.press_icon_button("Go to Bookmark")
    viewer.expect_text("^slowest of 3$")
    viewer.expect_description("Lane labels", "^frame: ")


def test_bookmark_is_written_followed_and_removed(fixture):
    viewer = fixture.start_viewer("plain.pvtrace")
    viewer.find_row("compress")

    viewer.press_keys("b")
    viewer.set_text("Note", "<b>look</b> & see")
    viewer.wait_until("the note to be saved",
                      lambda: list_bookmarks(fixture, "plain.pvtrace") == [(50000000, "<b>look</b> & see")])
    viewer.press_icon_button("Remove Bookmark")
    viewer.wait_until("the note to be removed", lambda: list_bookmarks(fixture, "plain.pvtrace") == [])

    fixture.run_tool("viewer/cli/prof-trace", "bookmarks", "--add=outside", "--from=40ms", "--to=70ms",
                     "plain.pvtrace")
    viewer.press_button("Bookmarks")
    viewer.expect_text("range, 30.0 ms")
    viewer.press_icon_button("Go to Bookmark")
    viewer.expect_description("Event lanes", "^30.0 ms selected")

    export_file(viewer, "Range as a Trace", fixture.get_path("part.pvtrace"))
    viewer.expect_text("^Exported to “part.pvtrace”$")
    assert json.loads(fixture.run_tool("viewer/cli/prof-trace", "report", "--format=json",
                                       "part.pvtrace"))["spans"] == 3
    assert list_bookmarks(fixture, "part.pvtrace") == [(0, "outside")]


def test_view_is_exported_as_wide_as_the_window(fixture):
    viewer = fixture.start_viewer("plain.pvtrace")
    viewer.find_row("compress")

    export_file(viewer, "Timeline (PNG)", fixture.get_path("view.png"))
    viewer.expect_text("^Exported to “view.png”$")
    _, _, width, _ = viewer.get_bounds(viewer.list_windows()[0])
    with open(fixture.get_path("view.png"), "rb") as image:
        assert abs(int.from_bytes(image.read(20)[16:], "big") / 2 - width) < 20
