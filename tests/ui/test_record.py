"""Launching, attaching, stopping and saving. The program that is recorded is tests/session/subject.c."""

import os
import re
import signal
from shutil import which

from driver import WHEEL_DOWN, WHEEL_UP, is_running, wait_until
from screen import xdotool


def read_output(viewer):
    viewer.press_button("Output")
    viewer.expect_tab("Output")
    return viewer.find("text", "Program output").get_text()


def read_count(viewer, name):
    return int(viewer.read_row(name)[3])


def start_attached_viewer(fixture):
    subject = fixture.start_subject("serve")
    viewer = fixture.start_viewer("--attach", fixture.subject_name)
    viewer.expect_measured_rows("main", "frame", "step")
    return subject, viewer


def test_launch_shows_spans_output_and_status(fixture):
    del fixture.env["GDK_DEBUG"]  # so that the viewer chooses its renderer from the OpenGL driver
    viewer = fixture.start_viewer("--", fixture.subject, "once", "3")

    viewer.expect_text("^Program ended · .* · 9 spans · none lost$")
    viewer.expect_text("^Exited with status 3$")
    viewer.expect_lanes("frames and steps", lambda lanes: [len(bars) for _, bars in lanes.rows] == [3, 6])
    assert (read_count(viewer, "frame"), read_count(viewer, "step")) == (3, 6)

    output = read_output(viewer)
    assert "<b>on stderr</b>\n" in output and "GSK_RENDERER=(unset)" in output, output

    first_title = viewer.expect_text(r".*\(pid \d+\)$").group()
    viewer.press_button("Run Again")
    viewer.press_button("Discard")
    viewer.wait_until("another run", lambda: viewer.expect_text(r".*\(pid \d+\)$").group() != first_title)
    viewer.expect_text("^Program ended · .* · 9 spans")


def test_launch_form_is_restored(fixture):
    viewer = fixture.start_viewer()
    for title, text in [("Command and arguments", f"../{fixture.subject_name} once 0"),
                        ("Working folder (optional)", fixture.get_path("config")),
                        ("Environment, as NAME=VALUE … (optional)", "GREETING='good day'")]:
        viewer.set_text(title, text)
    viewer.press_button("Launch and Record")
    viewer.expect_text("^Exited with status 0$")
    viewer.press_keys("ctrl+q")
    viewer.press_button("Discard")
    viewer.wait_for_exit()

    viewer = fixture.start_viewer("plain.pvtrace")
    viewer.press_button("Launch")
    viewer.press_button("Launch and Record")
    viewer.expect_text("^Program ended · .* · 9 spans")
    assert f"folder={fixture.get_path('config')}\nGREETING=good day\n" in read_output(viewer)


def test_attach_stop_and_attach_again(fixture):
    viewer = fixture.start_viewer()
    viewer.find("push button", "Try the Demo")
    subject = fixture.start_subject("serve")

    viewer.choose_program(subject.pid)
    viewer.expect_text(rf"^{fixture.subject_name} \(pid {subject.pid}\)$")
    viewer.expect_text("^Recording · ")
    viewer.expect_lanes("frames and steps", lambda lanes: len(lanes.rows) == 2)

    viewer.press_button("Stop")
    viewer.expect_text("^Stopped · ")
    assert subject.poll() is None

    viewer.press_button("Attach Again")
    viewer.press_button("Discard")
    viewer.expect_text(r"^Recording · .* · [1-9]\d* spans")

    subject.kill()
    viewer.expect_text("^Program ended · ")
    assert read_count(viewer, "step") > 0


def test_growing_file_is_followed(fixture):
    subject = fixture.start_subject("serve", CAPTURE_OUTPUT="own.pvtrace", CAPTURE_DEVICE_ID="3")
    viewer = fixture.start_viewer("own.pvtrace")

    viewer.expect_text(r"^own.pvtrace \(device 3\)$")
    viewer.expect_text("^Still being written · ")
    viewer.expect_description("Time ruler", "^following")
    count = read_count(viewer, "frame")
    viewer.wait_until("more frames", lambda: read_count(viewer, "frame") > count)

    viewer.press_button("Stop")
    viewer.press_button("Open Again")
    viewer.expect_text("^Still being written · ")
    subject.kill()
    viewer.expect_text("^Program ended · ")

    viewer.press_keys("ctrl+q")
    viewer.wait_for_exit()
    assert fixture.list_cached_recordings() == []


def test_follows_until_panned_away(fixture):
    _, viewer = start_attached_viewer(fixture)
    viewer.expect_description("Time ruler", "^following")
    viewer.expect_text(r"^Recording · ([3-9]|\d\d)\.\d+ s")
    viewer.expect_lanes("spans up to the edge", lambda lanes: lanes.rows and lanes.get_bars(0)[-1][1] == 100)

    viewer.press_keys("Left")
    shown = viewer.expect_description("Time ruler", "^from .*").group()
    count = read_count(viewer, "frame")
    viewer.wait_until("more frames", lambda: read_count(viewer, "frame") > count)
    viewer.expect_description("Time ruler", f"^{shown}$")

    viewer.press_button("Follow")
    viewer.expect_description("Time ruler", "^following")


def test_zooming_on_older_data_ends_following(fixture):
    _, viewer = start_attached_viewer(fixture)
    viewer.expect_text(r"^Recording · ([3-9]|\d\d)\.\d+ s")
    lanes = viewer.expect_lanes("spans", lambda lanes: lanes.rows and lanes.get_bars(0)[-1][1] == 100)

    lanes.move_pointer(0, 30)
    xdotool("keydown", "ctrl", "click", WHEEL_UP, "keyup", "ctrl")
    viewer.expect_description("Time ruler", "^from ")


def test_live_tree_keeps_expansion_and_selection(fixture):
    # An attach in the middle of a frame would put a second step directly under the thread.
    viewer = fixture.start_viewer("--", fixture.subject, "serve")
    viewer.stop_following()
    viewer.expect_measured_rows("main", "frame", "step")

    viewer.click(viewer.find_row("step"))
    viewer.expect_selected("step")
    xdotool("mousemove", 1599, 999)

    # A row that has sampled functions is expanded automatically.
    if viewer.find_row("step").has_state("expanded"):
        viewer.press_keys("Left")

    # The selected row gains a child, and a sibling that comes to outweigh it.
    os.kill(viewer.expect_pid(), signal.SIGUSR1)
    viewer.expect_measured_rows("main", "frame", "late", "step")
    viewer.expect_selected("step")
    viewer.press_keys("Right")
    viewer.expect_measured_rows("main", "frame", "late", "step", "detail")

    viewer.toggle_row("frame")
    count = read_count(viewer, "frame")
    viewer.wait_until("more frames", lambda: read_count(viewer, "frame") > count)
    viewer.expect_measured_rows("main", "frame")


def test_live_tree_keeps_its_scroll_position(fixture):
    viewer = fixture.start_viewer("--demo")
    viewer.stop_following()
    table = viewer.find("tree table", "Call tree")
    rows = viewer.find_table_body("Call tree")
    viewer.find_row("copy out")
    left, top, _, _ = viewer.get_bounds(table)
    scroll_bar = [part for part in table.parent.children if part.role == "scroll bar"][-1].children[0]

    def get_position():
        return scroll_bar.get_property("Value", "CurrentValue")

    assert get_position() == 0

    xdotool("mousemove", left + 300, top + 100)
    viewer.wait_until("the tree to scroll", lambda: get_position() > 0 or xdotool("click", WHEEL_DOWN))

    def get_position_after_update():
        metrics = rows.children[-1].list_labels()
        viewer.wait_until("new figures", lambda: rows.children[-1].list_labels() != metrics)
        return get_position()

    position = get_position_after_update()
    assert [get_position_after_update() for _ in range(3)] == [position] * 3 and position > 0


def test_closing_asks_and_saves(fixture):
    subject, viewer = start_attached_viewer(fixture)
    assert len(fixture.list_cached_recordings()) == 1

    viewer.press_keys("ctrl+q")
    viewer.expect_text(r"^Save the Recording\?$")
    viewer.press_button("Cancel")
    count = read_count(viewer, "frame")
    viewer.wait_until("the recording to go on", lambda: read_count(viewer, "frame") > count)

    viewer.press_keys("ctrl+q", window=fixture.subject_name)
    viewer.press_button("Save…")
    viewer.choose_file("Save the Trace", fixture.get_path("kept.pvtrace"))
    viewer.wait_for_exit()
    assert subject.poll() is None and fixture.list_cached_recordings() == []

    assert read_count(fixture.start_viewer("kept.pvtrace"), "frame") > count


def test_saved_recording_closes_without_asking(fixture):
    viewer = fixture.start_viewer("--", fixture.subject, "once", "0")
    viewer.expect_text("^Program ended · ")

    viewer.press_button("Save")
    viewer.choose_file("Save the Trace", fixture.get_path("<a&b>.pvtrace"))
    viewer.expect_text("^Saved “<a&b>.pvtrace”$")
    assert fixture.list_cached_recordings() == [] and os.path.getsize(fixture.get_path("<a&b>.pvtrace")) > 0

    viewer.press_keys("ctrl+w", window=fixture.subject_name)
    viewer.find("label", "<a&b>.pvtrace")


def test_launched_program_outlives_the_viewer(fixture):
    viewer = fixture.start_viewer("--", fixture.subject, "idle")
    viewer.find("image", "Thread lanes")
    viewer.wait_until("its output", lambda: read_output(viewer) == "ready\n")
    pid = viewer.expect_pid()

    viewer.press_keys("ctrl+q")
    viewer.press_button("Discard")
    viewer.wait_for_exit()
    assert is_running(pid) and fixture.list_cached_recordings() == []


def test_large_output_is_truncated_to_its_last_lines(fixture):
    viewer = fixture.start_viewer("--", "sh", "-c", "yes '' | head -n 20000000; echo last")

    viewer.expect_text("^Exited with status 0$")
    assert read_output(viewer) == "\n" * 1999 + "last\n"


def test_graphs_follow_a_recording(fixture):
    viewer = fixture.start_viewer("--", fixture.subject, "serve")
    viewer.stop_following()

    def expect_new_metrics(name):
        metrics = viewer.expect_description(name, "^frame\n.*").group()
        viewer.expect_description(name, f"^(?!{re.escape(metrics)})frame\n")

    viewer.press_button("Flame Graph")
    flame = viewer.find("image", "Flame graph")
    left, top, width, _ = viewer.get_bounds(flame)
    viewer.wait_until("a frame to be picked",
                      lambda: flame.description
                      or xdotool("mousemove", left + width // 2, top + 30, "click", 1))
    expect_new_metrics("Flame graph")

    if which("dot") is not None:
        viewer.press_button("Call Graph")
        expect_new_metrics("Call graph")


def test_uninstrumented_command_shows_its_status_and_output(fixture):
    viewer = fixture.start_viewer("--", "sh", "-c", "echo hello; kill -TERM $$")

    viewer.expect_text("^Killed by signal 15")
    assert read_output(viewer) == "hello\n"


def test_uninstrumented_process_is_found_by_the_filter_and_attached_to(fixture):
    process = fixture.spawn("sleep", "300")
    viewer = fixture.start_viewer()

    viewer.choose_program(process.pid)
    viewer.expect_text(rf"^sleep \(pid {process.pid}\)$")
    viewer.find("image", "Thread lanes")


def test_demo_ends_with_its_trace(fixture):
    viewer = fixture.start_viewer("--demo")
    pid = int(viewer.expect_text(r"^pipeline-demo \(pid (\d+)\)$").group(1))
    viewer.expect_lanes("the pipeline", lambda lanes: len(lanes.rows) > 5)

    viewer.press_keys("Left")
    viewer.press_keys("ctrl+w")
    viewer.press_button("Discard")
    viewer.wait_until("the demo to end", lambda: not is_running(pid))

    viewer.press_button("Try the Demo")
    pid = int(viewer.expect_text(r"^pipeline-demo \(pid (\d+)\)$").group(1))
    fixture.viewers.remove(viewer)
    viewer.process.kill()
    wait_until("the demo to end with a viewer that is killed", lambda: not is_running(pid))
