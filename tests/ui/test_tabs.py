"""The Call Tree, Statistics and graph tabs. The samples are described in tests/session/sample.h."""

import shutil
from unittest import SkipTest

from listener import Listener
from screen import xdotool


def list_statistics_rows(viewer):
    return viewer.find_table_body("Statistics").children


def test_call_tree_is_operated_by_keys(fixture):
    viewer = fixture.start_viewer("plain.pvtrace")
    viewer.click(viewer.find_row("compress"))
    viewer.expect_selected("compress")
    viewer.press_keys("Down", "Down", "Down")
    viewer.expect_selected("frame")

    viewer.press_keys("z")
    viewer.expect_text("^Focused on frame$")
    viewer.expect_rows("main", "frame", "parse")
    assert viewer.read_row("parse")[0] == "18 %"

    viewer.press_keys("c")
    viewer.expect_rows("main", "frame")
    viewer.press_keys("e")
    viewer.expect_rows("main", "frame", "parse")
    viewer.press_keys("BackSpace")
    viewer.find_row("compress")

    viewer.press_keys("slash", "p", "a", "r", "s")
    viewer.expect_rows("main", "frame", "parse")
    viewer.press_keys("x")
    viewer.expect_text("^No event matches the filter$")
    viewer.press_keys("Escape")
    viewer.find_row("compress")


def test_statistics_share_the_selection(fixture):
    viewer = fixture.start_viewer("plain.pvtrace")
    viewer.click(viewer.find_row("compress"))
    viewer.expect_selected("compress")
    viewer.press_button("Statistics")
    viewer.wait_until("the selected event",
                      lambda: [row.list_labels()[0] for row in list_statistics_rows(viewer)
                               if row.has_state("selected")] == ["compress"])
    assert list_statistics_rows(viewer)[0].list_labels() == [
        "frame", "app", "41.0 ms", "3", "50.0 ms", "10.0 ms", "16.7 ms",
        "30.0 ms", "11.5 ms", "10.0 ms", "30.0 ms", "30.0 ms", "30"]

    viewer.click(list_statistics_rows(viewer)[2])
    viewer.expect_description("Lane labels", "^parse: ")
    viewer.press_keys("ctrl+shift+c", "slash")
    entry = viewer.find(None, "Filter the Rows")
    viewer.wait_until("something to paste", lambda: entry.get_text() or viewer.press_keys("ctrl+a", "ctrl+v"))
    pasted = entry.get_text()
    assert pasted.startswith("name,group,self_ns,count,total_ns,"), pasted
    assert '"frame","app",41000000,3,50000000,' in pasted, pasted


def test_flame_graph_selects_and_zooms(fixture):
    viewer = fixture.start_viewer("plain.pvtrace")
    viewer.find_row("frame")
    viewer.press_button("Flame Graph")
    left, top, width, _ = viewer.get_bounds(viewer.find("image", "Flame graph"))

    def expect_tooltip_at(percent, name):
        xdotool("mousemove", left + width * percent // 100, top + 30)
        viewer.expect_text(f"^{name}\n")

    expect_tooltip_at(80, "compress")
    expect_tooltip_at(30, "frame")
    xdotool("click", 1)
    viewer.expect_description("Lane labels", "^frame: ")
    viewer.press_keys("Return", "Down")
    viewer.expect_description("Flame graph", "^parse\n11 % · time 9.00 ms")
    expect_tooltip_at(80, "frame")
    viewer.press_keys("0")
    viewer.expect_text("^compress\n")


def test_call_graph_follows_the_selection(fixture):
    if shutil.which("dot") is None:
        raise SkipTest("Graphviz is not installed")

    viewer = fixture.start_viewer(fixture.write_large_sample("wide"))
    viewer.find("image", "Event lanes")
    viewer.press_keys("Down")
    viewer.press_button("Call Graph")
    viewer.expect_text("^Showing only the events with the most time. Events: 30 of 10000")
    viewer.expect_description("Call graph", r"^lane \d+\n0.0 % · time 1.00 ms")
    with Listener(viewer) as listener:
        listener.tab_to("^Showing only the events with the most time")


def test_call_graph_reports_missing_graphviz(fixture):
    fixture.env["CAPTURE_DOT"] = "<no-such-dot>"
    viewer = fixture.start_viewer("plain.pvtrace")
    viewer.find_row("frame")
    viewer.press_button("Call Graph")
    viewer.expect_text("^Graphviz Is Needed$")
    viewer.expect_text("“<no-such-dot>” was not found")


def test_lock_leads_to_its_wait_and_its_stack(fixture):
    viewer = fixture.start_viewer("observed.pvtrace")
    assert viewer.read_row("inflate")[:2] == ["15 %", "~15.0 ms"], viewer.read_row("inflate")

    viewer.press_button("Locks")
    viewer.wait_until("the lock", lambda: viewer.read_table("Contended locks") == [
        ["journal_lock · mutex", "40.0 ms", "1", "40.0 ms", "journal (tid 44)", "handle (handle.c:31)"]])
    viewer.press_button("Go to the Longest Wait")
    viewer.expect_text("^40.0 ms in handle .*held by journal .*fsync on /data/journal")
    viewer.press_button("40.0 ms · 100 %")
    viewer.expect_text("^pthread_mutex_lock .*\nhandle +handle.c:31\n")
