"""The search, the Log tab and the progress of long work. The samples are in tests/session/sample.h."""

import os
import re
import select

from driver import WHEEL_UP
from screen import xdotool


def expect_selected_time(viewer, time):
    def list_selected_times():
        return [row.list_labels()[0] for row in viewer.find_table_body("Log entries").children
                if row.has_state("selected")]

    viewer.wait_until(f"the row at {time} to be selected", lambda: list_selected_times() == [time])


def test_search_counts_and_steps_through_matches(fixture):
    viewer = fixture.start_viewer("plain.pvtrace")
    viewer.find_row("compress")

    viewer.press_keys("ctrl+f", "s", "s")
    viewer.expect_text("^1 event, 1 span$")
    viewer.press_keys("Return")
    viewer.expect_selected("compress")

    viewer.press_keys("BackSpace", "BackSpace", "z")
    viewer.expect_text("^No match$")
    viewer.press_keys("Escape")
    viewer.expect_no_text("No match")


def test_search_by_duration_lists_its_matches(fixture):
    viewer = fixture.start_viewer("plain.pvtrace")
    viewer.find_row("compress")

    viewer.press_keys("ctrl+f", *"frame", "greater", *"20ms")
    viewer.expect_tab("Matches")
    viewer.wait_until("the match", lambda: [row[:4] for row in viewer.read_table("Matching spans")] == [
        ["frame", "30.0 ms", "0.040000 s", "main"]])
    viewer.press_keys("Return")
    viewer.expect_description("Lane labels", "^frame: ")

    viewer.press_keys("Escape")
    viewer.expect_tab("Call Tree")


def test_query_runs_reports_errors_and_is_cancelled(fixture):
    viewer = fixture.start_viewer("plain.pvtrace")
    viewer.find_row("compress")
    viewer.press_button("Query")

    viewer.set_text("SQL query", "SELECT name, id FROM spans WHERE name = 'compress'")
    viewer.press_button("Run Query")
    viewer.expect_text("^1 row in ")
    viewer.click(viewer.find_table_body("Query result").children[0])
    viewer.expect_description("Lane labels", "^compress: ")

    viewer.set_text("SQL query", "SELECT\n  nam FROM spans")
    viewer.click(viewer.find("text", "SQL query"))
    viewer.press_keys("ctrl+Return")
    viewer.expect_text("(?i)line 2, column 3")

    viewer.set_text("SQL query", "WITH n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n")
    viewer.press_keys("ctrl+Return")
    viewer.expect_text("^Running the query")
    viewer.press_keys("Escape")
    viewer.expect_text("^Press Ctrl")


def test_log_follows_the_timeline_and_its_filter(fixture):
    viewer = fixture.start_viewer("signals.pvtrace")

    viewer.press_button("Log")
    viewer.expect_text("^4 entries$")
    viewer.wait_until("the rows", lambda: viewer.read_table("Log entries")[:2] == [
        ["0.025550 s", "main", "(mark)", "flush"], ["0.045550 s", "main", "notes", "<b>slow</b>\\npath"]])

    viewer.press_keys("ctrl+f", "f", "l", "u", "Return")
    expect_selected_time(viewer, "0.025550 s")
    viewer.press_keys("shift+Return")
    expect_selected_time(viewer, "0.065550 s")
    viewer.press_keys("Escape")

    table = viewer.find("tree table", "Log entries")
    viewer.click(next(node for node in table.list_subtree() if node.name == "notes"))
    viewer.expect_description("Lane labels", "^notes: ")

    viewer.click(viewer.find(None, "Filter the log"))
    viewer.press_keys("p", "a", "t", "h")
    viewer.expect_text("^1 entry$")
    viewer.press_keys("x")
    viewer.expect_text("^Nothing matches the filter$")


def test_live_log_follows_its_end_until_scrolled(fixture):
    def get_count():
        return int(counter.name.split()[0])

    def get_last_text():
        """Newer GTK keeps spare rows, which are empty, and any row can be destroyed while it is read."""
        last_first = (row.list_labels() for row in reversed(rows.children))
        return next((texts[3] for texts in last_first if len(texts) > 3 and texts[3]), None)

    def get_last_line_number():
        return int(viewer.wait_until("the last row's text", get_last_text).split()[1])

    viewer = fixture.start_viewer("--", fixture.subject, "chat")
    viewer.find_row("frame")
    viewer.press_button("Log")

    counter = viewer.wait_for_node("the count", "label", re.compile(r"\d+ entries").fullmatch)
    table = viewer.find("tree table", "Log entries")
    rows = viewer.find_table_body("Log entries")
    viewer.wait_until("more lines than a list lays out", lambda: get_count() > 300)
    n_lines = viewer.wait_until("the count", get_count)
    viewer.wait_until("the end to be shown", lambda: get_last_line_number() >= n_lines)

    left, top, width, height = viewer.get_bounds(table)
    xdotool("mousemove", left + width // 2, top + height // 2, "click", "--repeat", 5, WHEEL_UP)
    n_lines = viewer.wait_until("the count", get_count)
    viewer.wait_until("more lines", lambda: get_count() > n_lines + 400)
    assert viewer.wait_until("the last row", get_last_line_number) < n_lines + 300


def test_opening_shows_progress_and_is_cancelled(fixture):
    os.mkfifo(fixture.get_path("pipe"))
    viewer = fixture.start_viewer("pipe")

    viewer.expect_text("^Waiting for a trace to arrive$")
    viewer.press_button("Cancel")
    viewer.expect_no_text("Waiting for a trace to arrive")


def test_saving_shows_progress_and_is_cancelled(fixture):
    viewer = fixture.start_viewer("plain.pvtrace")
    viewer.find_row("compress")
    os.mkfifo(fixture.get_path("pipe.pvtrace"))

    # Nobody reads the pipe yet, so the save waits.
    viewer.press_keys("ctrl+s")
    viewer.choose_file("Save the Trace", fixture.get_path("pipe.pvtrace"), replace=True)
    viewer.expect_text("^Saving the trace$")
    viewer.click(viewer.find_row("compress"))
    viewer.expect_description("Lane labels", "^compress: ")
    viewer.press_button("Cancel")
    viewer.expect_text("^Cancelling$")

    with open(fixture.get_path("pipe.pvtrace"), "rb") as pipe:
        assert select.select([pipe], [], [], 60)[0] and pipe.read() == b""
    viewer.expect_no_text("Cancelling")
