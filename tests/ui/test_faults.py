"""A viewer that is killed or stopped, a program that dies, and a disk that fills up."""

import os
import signal
from pathlib import Path
from unittest import SkipTest

from driver import is_running, wait_until
from small_disk import SmallDisk

FINAL_STACKS_TITLE = "^Open zones by thread when the program ended$"


def stop_viewer(fixture, viewer, signal_number):
    fixture.viewers.remove(viewer)
    viewer.process.send_signal(signal_number)
    assert viewer.process.wait() == (-signal_number
                                     if signal_number == signal.SIGKILL else 0), viewer.read_stderr()


def record_stuck(fixture):
    viewer = fixture.start_viewer("--", fixture.subject, "stuck")
    viewer.expect_text("^Recording · .* · 4 spans")
    return viewer


def expect_unsaved_recordings(fixture, viewer, count):
    viewer.find("push button", "Try the Demo")
    viewer.wait_until(f"{count} unsaved recordings", lambda: viewer.list_texts().count("Discard…") == count)


def test_killed_viewers_recording_is_offered_and_opens_unsaved(fixture):
    owner = record_stuck(fixture)
    viewer = fixture.start_viewer()
    expect_unsaved_recordings(fixture, viewer, 0)
    assert len(fixture.list_cached_recordings()) == 1

    stop_viewer(fixture, owner, signal.SIGKILL)
    expect_unsaved_recordings(fixture, viewer, 1)
    viewer.activate_row(viewer.expect_text(r"^[\d.]+\s(bytes|kB) · .*").group())
    viewer.expect_text("^Unsaved recording · .* · 4 spans")
    assert not any("Open zones by thread" in text for text in viewer.list_texts())

    viewer.press_keys("ctrl+w")
    viewer.press_button("Discard")
    expect_unsaved_recordings(fixture, viewer, 0)
    viewer.expect_text("^Traces that you open or save are listed here")
    assert fixture.list_cached_recordings() == []


def test_signals_keep_recordings_to_save_or_discard(fixture):
    stop_viewer(fixture, record_stuck(fixture), signal.SIGINT)
    viewer = record_stuck(fixture)
    viewer.press_keys("ctrl+q")
    viewer.expect_text(r"^Save the Recording\?$")
    stop_viewer(fixture, viewer, signal.SIGTERM)

    viewer = fixture.start_viewer("plain.pvtrace")
    assert viewer.find("label", "2 recordings were left unsaved").find_ancestor(
        lambda node: "Show" in node.list_labels())
    # Later toasts are queued behind it, so it must time out.
    viewer.expect_no_text("2 recordings were left unsaved")
    viewer.press_keys("ctrl+w")
    expect_unsaved_recordings(fixture, viewer, 2)

    viewer.press_button("Discard…")
    viewer.press_button("Discard")
    expect_unsaved_recordings(fixture, viewer, 1)

    viewer.press_button("Save…")
    viewer.choose_file("Save", fixture.get_path("kept.pvtrace"))
    viewer.expect_text("^Saved “kept.pvtrace”$")
    expect_unsaved_recordings(fixture, viewer, 0)
    assert fixture.list_cached_recordings() == []

    viewer.activate_row("kept.pvtrace")
    viewer.expect_text(r"^[\d.]+\s\w+ · 4 spans")


def test_signal_keeps_a_recording_that_has_only_thread_states(fixture):
    viewer = fixture.start_viewer("--", fixture.subject, "idle")
    viewer.find("image", "Thread lanes")
    stop_viewer(fixture, viewer, signal.SIGTERM)
    assert len(fixture.list_cached_recordings()) == 1


def expect_more_output(pid):
    """Waits for far more output than a pipe's capacity or the reserved disk space."""
    def get_output_size():
        assert is_running(pid)
        return os.stat(f"/proc/{pid}/fd/1").st_size

    before = get_output_size()
    wait_until("the program to go on writing", lambda: get_output_size() > before + 3000000)


def test_program_keeps_writing_when_the_viewer_is_stopped_or_killed(fixture):
    viewer = fixture.start_viewer("--", fixture.subject, "talk")
    pid = viewer.expect_pid()

    viewer.process.send_signal(signal.SIGSTOP)
    expect_more_output(pid)
    stop_viewer(fixture, viewer, signal.SIGKILL)
    expect_more_output(pid)

    fixture.start_viewer("--attach", pid).expect_text(r"^Recording · .* · [1-9]\d* spans")


def expect_final_stacks(viewer):
    viewer.expect_text(FINAL_STACKS_TITLE)
    rows = [row.list_labels() for row in viewer.find("list", "Threads and their open zones").children]

    assert [(thread.split()[0], zones) for thread, zones, *_ in rows] == [
        ("main", "load › parse <b>"), ("worker", "wait"), ("rested", "in no zone")], rows
    assert rows[0][2].startswith("for ") and " · subject.c:" in rows[0][2], rows


def test_killed_program_shows_final_stacks(fixture):
    viewer = record_stuck(fixture)
    os.kill(viewer.expect_pid(), signal.SIGKILL)

    expect_final_stacks(viewer)
    viewer.expect_text(r"^3 threads · Killed by signal 9 \(Killed\)$")
    viewer.click(viewer.find("label", "load › parse <b>"))
    viewer.expect_selected("parse <b>")


def test_self_recorded_file_shows_final_stacks(fixture):
    subject = fixture.start_subject("stuck", CAPTURE_OUTPUT="own.pvtrace")
    subject.kill()
    subject.wait()
    expect_final_stacks(fixture.start_viewer("own.pvtrace"))


def test_full_disk_stops_the_recording_but_not_the_program(fixture):
    disk = SmallDisk.make(fixture.get_path("disk"), "4m")
    if disk is None:
        raise SkipTest("this user may not mount a small disk")

    try:
        fixture.env["XDG_CACHE_HOME"] = str(disk.path)
        os.mkfifo(fixture.get_path("go"))
        script = '"$0" serve & read -r _ <go; head -c 300000 /dev/zero && : >go.done; wait'
        viewer = fixture.start_viewer("--", "sh", "-c", script, fixture.subject)
        viewer.expect_text(r"^Recording · .* · [1-9]\d* spans")
        pid = viewer.expect_pid()
        disk.fill()

        viewer.expect_text("^The recording has stopped; .*No space left on device$")
        n_spans = viewer.expect_text(r"^Stopped · .* · ([1-9][^·]*) spans").group(1)
        Path(fixture.get_path("go")).write_text("\n")
        wait_until("the command to print", Path(fixture.get_path("go.done")).exists)
        assert is_running(pid)

        viewer.press_keys("ctrl+s")
        viewer.choose_file("Save", fixture.get_path("kept.pvtrace"))
        viewer.expect_text("^Saved “kept.pvtrace”$")
        fixture.start_viewer("kept.pvtrace").expect_text(f" · {n_spans} spans")
    finally:
        disk.remove()
