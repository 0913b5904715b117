"""Several programs or files on one timeline, and waiting for a program to start."""

import itertools
import os
import shutil
import subprocess

from screen import Screenshot, xdotool
from test_open import drop_files
from test_remote import ScriptedTarget, start_sshd, wait_until_idle

BOTH = " · 13 spans"


def create_trace_directory(fixture):
    os.mkdir(fixture.get_path("run"))
    for name in ("plain.pvtrace", "faulty.pvtrace"):
        shutil.copy(fixture.get_path(name), fixture.get_path("run"))
    return fixture.get_path("run")


def record_both(viewer, first, second):
    viewer.expect_text("^Recording · ")
    viewer.expect_text(" and 1 other$")
    first.make_zones(3)
    second.make_zones(40)
    viewer.press_button("Stop")
    viewer.expect_text("^Stopped · .* · 43 spans · none lost$")


def test_attach_is_repeated(fixture):
    first, second = ScriptedTarget(fixture), ScriptedTarget(fixture)
    record_both(fixture.start_viewer("--attach", first.pid, "--attach", second.pid), first, second)


def test_several_rows_are_checked(fixture):
    first, second, gone = ScriptedTarget(fixture), ScriptedTarget(fixture), ScriptedTarget(fixture)
    viewer = fixture.start_viewer()
    viewer.click(viewer.find("check box", f"Include pid {first.pid}"))
    viewer.find("label", "Attach to 1 Program")
    for target in (second, gone):
        viewer.toggle_check_box(f"Include pid {target.pid}")
    viewer.find("label", "Attach to 3 Programs")

    gone.process.kill()
    viewer.press_button("Attach to 2 Programs")
    record_both(viewer, first, second)


def test_wait_ends_when_the_program_starts(fixture):
    name = fixture.subject_name + "w"
    viewer = fixture.start_viewer("--attach", name, "--wait")
    viewer.expect_text(f"^Waiting for “{name}” to start$")

    target = ScriptedTarget(fixture, name)
    viewer.expect_text(rf"\(pid {target.pid}\)$")
    target.make_zones(5)
    target.process.stdin.close()
    viewer.expect_text("^Program ended · .* · 5 spans")


def test_wait_is_cancelled_locally_and_remotely(fixture):
    name = fixture.subject_name + "w"
    with start_sshd(fixture):
        for arguments in ([], ["--ssh", "far"]):
            viewer = fixture.start_viewer("--attach", name, "--wait", *arguments)
            viewer.expect_text(f"^Waiting for “{name}” to start")
            viewer.press_button("Cancel")
            viewer.find("push button", "Try the Demo")
            viewer.wait_until("its file to go", lambda: fixture.list_cached_recordings() == [])

        wait_until_idle(fixture, ScriptedTarget(fixture, name).pid)


def test_files_share_a_timeline_which_can_be_saved(fixture):
    viewer = fixture.start_viewer("plain.pvtrace", "faulty.pvtrace")
    viewer.find("frame", "plain.pvtrace and 1 other")
    viewer.expect_text(BOTH)

    viewer.press_button("Save")
    viewer.choose_file("Save the Trace", fixture.get_path("both.pvtrace"))
    viewer.expect_text("^Saved “both.pvtrace”")
    fixture.start_viewer("both.pvtrace").expect_text(BOTH)


def test_directory_opens_and_align_names_its_mark(fixture):
    directory = create_trace_directory(fixture)
    viewer = fixture.start_viewer(directory, "--align", "no such mark")
    viewer.expect_text("“no such mark”")

    viewer.press_button("Open a Folder…")
    viewer.choose_file("Choose a Folder", directory)
    viewer.find("frame", "run")
    viewer.expect_text(BOTH)


def test_open_dialog_takes_several_files(fixture):
    directory = create_trace_directory(fixture)
    viewer = fixture.start_viewer()
    viewer.press_button("Open")
    viewer.press_keys("ctrl+l", window="Open a Trace")

    viewer.wait_until("the file name's entry", viewer.find_focused_entry).set_text(directory)
    viewer.wait_until("the chooser to change directory", lambda: not viewer.find_focused_entry()
                      or xdotool("key", "Return"))

    # The chooser does not show its rows to AT-SPI, but shades those that are selected.
    # Some versions leave the focus outside the list. Alternating positions prevent a double click.
    x_positions = itertools.cycle([400, 460])

    def count_selected_rows():
        xdotool("mousemove", next(x_positions), 98, "click", 1, "key", "ctrl+a")
        column = Screenshot((500, 80, 1, 100))
        return sum(max(column.get_color(0, y)) < 245 for y in range(100)) // 18

    viewer.wait_until("both files to be selected", lambda: count_selected_rows() >= 2)
    xdotool("key", "alt+o")
    viewer.expect_text(BOTH)


def test_dropped_files_share_a_timeline(fixture):
    viewer = fixture.start_viewer()
    drop_files(fixture, viewer, "plain.pvtrace", "faulty.pvtrace")
    viewer.expect_text(BOTH)


def test_incompatible_options(fixture):
    for arguments, text in [(["--wait"], "--wait requires --attach"),
                            (["--align", "m", "--demo"], "--align requires"),
                            (["--ssh", "far", "plain.pvtrace"], "--ssh requires"),
                            (["--remote-prof-trace", "p", "--attach", "1"], "requires --ssh"),
                            (["--ssh", "a b", "--attach", "1"], "is not a host")]:
        env = {name: value for name, value in fixture.env.items() if name != "DISPLAY"}
        result = subprocess.run([fixture.viewer, *arguments], env=env, capture_output=True, text=True)
        assert result.returncode == 2 and text in result.stderr, result
