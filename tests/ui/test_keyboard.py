"""Keyboard use of the custom-drawn views, and their AT-SPI events. tests/session/sample.h describes the
samples."""

import re
import shutil
from unittest import SkipTest

from atspi_client import dispatch_events
from listener import Listener
from screen import xdotool
from test_compare import write_frames_trace


def open_file(fixture, name="plain.pvtrace"):
    viewer = fixture.start_viewer(name)
    viewer.find("image", "Event lanes")
    return viewer


def list_visible_lanes(viewer):
    lanes = viewer.find("list", "Lanes in view")
    return [lane.name for lane in lanes.children]


def test_lanes_and_spans_are_spoken(fixture):
    viewer = open_file(fixture)

    with Listener(viewer) as listener:
        listener.expect_speech("Down",
                               "^frame: min 10.0 ms, avg 16.7 ms, max 30.0 ms, count 3\napp, lane 1 of 6$")
        listener.expect_speech("Down", "^parse: .*lane 2 of 6$")
        listener.expect_speech("ctrl+Right ctrl+Right",
                               "^parse +3.00 ms\nat 0.021000 s · main · DATA 4096.*gap of 17.0 ms$")
        viewer.expect_text("^parse +3.00 ms\nat 0.021000 s")
        listener.expect_speech("ctrl+Up", "^frame +10.0 ms\nat 0.020 s")
        listener.expect_speech("ctrl+Up", "^No parent zone$")
        listener.expect_speech("ctrl+F1", "^frame +10.0 ms")
        listener.expect_speech("0 l", "^frame +30.0 ms\nat 0.040 s")
        listener.expect_speech("t ctrl+shift+Down", "^parse +3.00 ms\nat 0.041000 s")
        listener.expect_speech("ctrl+Up ctrl+Right", "^blink +5 ns")
        listener.expect_speech("0", "^from 0.000 s to 0.100 s$")
        listener.expect_speech("Down", "^<b>worker</b>: busy 31.0 ms")
        listener.expect_speech("ctrl+Left", "^<i>a&b</i> +1.00 ms")
        viewer.expect_text("^<i>a&b</i> +1.00 ms\nat 0.050000 s · <b>worker</b>")


def test_states_and_sampled_frames_are_spoken(fixture):
    viewer = open_file(fixture, "observed.pvtrace")

    with Listener(viewer) as listener:
        listener.expect_speech("t Down", "^main: busy 80.0 ms")
        listener.expect_speech("Down", "^main: .*lane 2 of 5, collapsed$")
        listener.expect_speech("ctrl+Right ctrl+Right",
                               "^Blocked on a lock +40.0 ms\n.*Held by journal.*pthread_mutex_lock")
        listener.expect_speech("g", "^Blocked on I/O +40.0 ms\n.*fsync · /data/journal")
        listener.expect_speech("0 Up c Down", "^main: flame chart of 40 samples")
        listener.expect_speech("ctrl+Right", "^main +≈ 10.0 ms\n.*Estimate: 10 samples$")


def test_headings_pins_and_the_menu_keep_the_focus(fixture):
    viewer = open_file(fixture)

    with Listener(viewer) as listener:
        listener.expect_speech("Down c", "^app: collapsed, 5 lanes$")
        listener.expect_speech("Down", "^request: .*\nnet, lane 1 of 1$")
        listener.expect_speech("Up", "^app: collapsed")
        listener.expect_speech("c", "^frame: ")
        listener.expect_speech("Down p", "^parse: .*\nlane 1 of 6, pinned$")
        listener.expect_speech("Menu", "^Unpin Lane")
        listener.expect_speech("Escape", "^parse: ")
        listener.expect_speech("Down h", "^compress: .*lane 2 of 5$")


def test_range_is_selected_by_keys(fixture):
    viewer = open_file(fixture)

    with Listener(viewer) as listener:
        listener.expect_speech("shift+Right shift+Right", "^4.00 ms selected, from 0.05000 s to 0.05400 s$")
        listener.expect_speech("ctrl+shift+Left", "^6.00 ms selected, from 0.04800 s to 0.05400 s$")
        listener.expect_speech("Escape", "^No range is selected$")
        listener.expect_speech("ctrl+Right", "^frame +10.0 ms")
        listener.expect_speech("r ctrl+Right", "^frame +10.0 ms\nat 0.020 s")
        listener.expect_speech("shift+r", "^30.0 ms selected, from 0.0000 s to 0.0300 s$")
        listener.expect_speech("w w Home shift+Next", r"^from 0.00(49|50) s to 0.049\d s$")


def test_lanes_in_view_are_listed_and_reused(fixture):
    viewer = open_file(fixture, fixture.write_large_sample("wide"))
    metrics = ": min 1.00 ms, avg 1.00 ms, max 1.00 ms, count 1"

    viewer.wait_until("the lanes",
                      lambda: list_visible_lanes(viewer)[:3] == ["app", f"lane 0{metrics}",
                                                                 f"lane 1{metrics}"])
    first = viewer.find("list", "Lanes in view").children[0].path
    with Listener(viewer) as listener:
        listener.expect_speech("Down" + " Next" * 5, "^lane 40: .*lane 41 of 10000$")

    viewer.wait_until("the list to scroll", lambda: f"lane 40{metrics}" in list_visible_lanes(viewer))
    assert len(list_visible_lanes(viewer)) < 25 and viewer.find("list",
                                                                "Lanes in view").children[0].path == first


def test_recording_emits_no_events_for_the_focused_item(fixture):
    viewer = fixture.start_viewer("--", fixture.subject, "serve")
    viewer.wait_until("the lanes", lambda: list_visible_lanes(viewer))

    with Listener(viewer) as listener:
        listener.expect_speech("Down", "^frame: ")
        speech, focus = listener.get_speech(), listener.focus
        row = viewer.find("list", "Lanes in view").children[1]
        listener.events.clear()

        def count_events(node):
            dispatch_events()
            return sum(source == node for source, _, _ in listener.events)

        viewer.wait_until("the listed figures to change twice", lambda: count_events(row) >= 2)
        assert count_events(focus) == 0 and listener.get_speech() == speech
        listener.expect_speech("ctrl+F1", f"^(?!{re.escape(speech)})frame: ")


def test_table_emits_no_selection_events_without_the_focus(fixture):
    viewer = open_file(fixture)
    viewer.find_row("frame")

    with Listener(viewer) as listener:
        listener.expect_speech("Down Down", "^parse: ")
        viewer.expect_selected("parse")
        dispatch_events()
        assert not [node for node, signal, detail in listener.events if signal == "SelectionChanged"
                    or detail == "expanded"]

        listener.tab_to(", Time ")
        listener.expect_speech("Up", "^frame, Share 50 %, Time 50.0 ms, Self 41.0 ms, Count 3, Min 10.0 ms")
        listener.expect_speech("ctrl+F1", "^Name: frame.*\nSelf: 41.0 ms — ")
        listener.expect_speech("Escape", "^frame, Share")


def test_flame_graph_and_chart_are_spoken(fixture):
    viewer = open_file(fixture)
    viewer.press_button("Flame Graph")

    with Listener(viewer) as listener:
        viewer.press_keys("shift")
        listener.tab_to("^Flame graph$")
        listener.expect_speech("Down Down", "^frame\n62 % · time 50.0 ms")
        listener.expect_speech("Down", "^parse\n11 % · time 9.00 ms")
        viewer.expect_text("^parse\n11 %")
        listener.expect_speech("Up", "^frame\n")

        viewer.find("image", "Histogram of durations")
        listener.tab_to("^Count, 3, ")
        listener.tab_to("^Histogram of durations$")
        listener.expect_speech("Left", r"^2\d.\d ms to 3\d.\d ms: 1 span$")
        viewer.press_keys("Return")
        viewer.expect_text("^slowest of 3$")


def test_call_graph_is_spoken_with_its_edges(fixture):
    if shutil.which("dot") is None:
        raise SkipTest("Graphviz is not installed")

    viewer = open_file(fixture)
    viewer.press_keys("Down")
    viewer.press_button("Call Graph")
    viewer.expect_description("Call graph", "^frame\n")

    with Listener(viewer) as listener:
        listener.tab_to("^Call graph$")
        assert listener.get_speech().endswith(
            "\nCalls parse: time 9.00 ms · 3 × 3.00 ms"), listener.get_speech()
        listener.expect_speech("Next", "^compress\n")
        listener.expect_speech("Next", "^parse\n.*\nCalled by frame: time 9.00 ms")
        listener.expect_speech("Prior", "^compress\n")


def test_changes_are_sorted_from_a_menu(fixture):
    write_frames_trace(fixture, "old.pvtrace", 10000)
    write_frames_trace(fixture, "new.pvtrace", 12000)
    viewer = open_file(fixture, "new.pvtrace")
    viewer.press_button("Compare")
    viewer.press_button("Another Trace…")
    viewer.choose_file("Open a Trace", fixture.get_path("old.pvtrace"))
    viewer.expect_text("^Main change: parse")

    def list_names():
        return [cells[0].split()[0] for cells in viewer.read_table("Changes")]

    with Listener(viewer) as listener:
        viewer.press_keys("shift")
        left, _, width, _ = viewer.get_bounds(listener.tab_to("^Main change: parse"))
        assert [viewer.get_bounds(label)[0] - left < width / 4 for label in listener.focus.children] == [True,
                                                                                                         True]
        listener.tab_to("^parse.*, Verdict ▲ slower, Before 10.0 µs, After 12.0 µs")
        viewer.press_keys("Menu")
        viewer.expect_text("^Sort the changes$")
        xdotool("key", "Return")
        viewer.wait_until("the rows to go by name", lambda: list_names() == ["draw", "frame", "parse"])


def test_divider_is_moved_by_keys(fixture):
    viewer = open_file(fixture)
    lanes = viewer.find("image", "Event lanes")
    height = viewer.get_bounds(lanes)[3]

    with Listener(viewer) as listener:
        listener.expect_speech("F8", "^Divider above the tabs$")
        listener.expect_speech("Prior Return", "^Nothing is selected")
    viewer.wait_until("the lanes to shrink", lambda: viewer.get_bounds(lanes)[3] < height)


def test_focus_moves_to_a_neighbor_of_a_hidden_control(fixture):
    viewer = open_file(fixture)
    viewer.find_row("frame")

    with Listener(viewer) as listener:
        listener.expect_speech("Down l", "^frame +30.0 ms")
        viewer.expect_text("^slowest of 3$")
        listener.tab_to(", Time ")
        viewer.expect_selected("frame")
        viewer.press_keys("z")
        viewer.expect_text("^Focused on frame$")
        listener.tab_to("^Show the Whole Tree$")
        listener.expect_speech("Return", ", Time ")

        listener.tab_to("^Faster")
        viewer.press_keys("period")
        viewer.expect_text("^no. 2 of 3$")
        listener.expect_speech("Return", "^(‹ )?Slower")


def test_bookmarks_are_removed_by_keys(fixture):
    viewer = open_file(fixture)

    with Listener(viewer) as listener:
        listener.expect_speech("Down", "^frame: ")
        for start in "0.000000", "0.020000":
            listener.tab_to("^Lanes$")
            listener.expect_speech("ctrl+Right", "^frame +10.0 ms")
            listener.expect_speech("b", "^Note")
            listener.expect_speech("Return", f"^{start} s · frame")

        listener.tab_to("^Remove")
        listener.expect_speech("Return", "^0.000000 s · frame")
        listener.tab_to("^Remove")
        listener.expect_speech("Return", ", Time ")
        assert "Bookmarks" not in viewer.list_texts()


def test_title_and_exit_status_are_spoken(fixture):
    viewer = fixture.start_viewer("--", "sh", "-c", "exit 3")
    viewer.expect_text("^Program ended · ")
    status = viewer.expect_text(".*status 3.*").group()

    with Listener(viewer) as listener:
        viewer.press_keys("shift")
        listener.tab_to(f"^{re.escape(status)}$")
        listener.tab_to(", Program ended · .* · 1 thread")
        listener.expect_speech("ctrl+F1", "^sh.*\nProgram ended · ")


def test_error_is_spoken_and_restores_the_focus(fixture):
    viewer = fixture.start_viewer()
    viewer.filter_programs(fixture.subject_name)
    viewer.set_text("Command and arguments", "./no-such-command")

    with Listener(viewer) as listener:
        viewer.press_keys("shift")
        listener.tab_to("^Command and arguments$")
        listener.expect_speech("Return", "no-such-command")
        listener.expect_speech("Tab", "^Dismiss")
        listener.expect_speech("Return", "^Command and arguments$")


def test_shortcuts_are_spoken_with_their_keys(fixture):
    viewer = open_file(fixture)

    with Listener(viewer) as listener:
        viewer.press_keys("question")
        viewer.press_keys("shift", window="Keyboard Shortcuts")
        listener.tab_to("^Pan right")
        assert "D, Right" in listener.get_speech(), listener.get_speech()
