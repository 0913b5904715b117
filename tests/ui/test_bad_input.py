"""Each bad input gets its own message, in the window and on stderr, and the window stays usable."""

import os
import shutil
import struct
import subprocess
from unittest import SkipTest


def expect_error_message(fixture, args, pattern, **options):
    viewer = fixture.start_viewer(*args, **options)
    message = viewer.expect_text(f".*{pattern}.*").group()
    assert f"prof-viewer: {message}\n" in viewer.read_stderr(), viewer.read_stderr()

    viewer.set_text("Command and arguments", f"{fixture.subject} once 0")
    viewer.press_button("Launch and Record")
    viewer.expect_text("^Program ended · .* · 9 spans")


def write_file(fixture, name, content):
    with open(fixture.get_path(name), "wb") as file:
        file.write(content)


def test_missing_file(fixture):
    expect_error_message(fixture, ["<b>gone&.pvtrace"], "<b>gone&.pvtrace.*(not exist|[Nn]o such)")


def test_empty_file(fixture):
    write_file(fixture, "zero.pvtrace", b"")
    expect_error_message(fixture, ["zero.pvtrace"], "zero.pvtrace.*empty")


def test_foreign_file(fixture):
    write_file(fixture, "letter.pvtrace", b"Dear reader, this is some other kind of file.\n" * 10)
    expect_error_message(fixture, ["letter.pvtrace"], "letter.pvtrace.*not a")


def test_newer_file(fixture):
    with open(fixture.get_path("plain.pvtrace"), "r+b") as file:
        file.seek(8)
        file.write(struct.pack("<I", 999))
    expect_error_message(fixture, ["plain.pvtrace"], "plain.pvtrace.*(newer|later)")


def test_process_has_exited(fixture):
    process = fixture.spawn("true")
    process.wait()
    expect_error_message(fixture, ["--attach", process.pid], f"no process.*{process.pid}")


def test_process_is_another_users(fixture):
    if os.geteuid() != 0 or shutil.which("setpriv") is None:
        raise SkipTest("starting a process as another user takes root and setpriv")

    process = fixture.spawn("sleep", "300", user=65534, cwd="/")
    expect_error_message(fixture, ["--attach", process.pid], f"{process.pid}.*another user",
                         wrapper=["setpriv", "--bounding-set=-all", "--inh-caps=-all"])


def test_process_is_being_recorded(fixture):
    subject = fixture.start_subject("serve")
    first = fixture.start_viewer("--attach", subject.pid)
    first.expect_text("^Recording · ")

    expect_error_message(fixture, ["--attach", subject.pid], f"{subject.pid}.*already")
    first.expect_text("^Recording · ")


def test_command_does_not_exist(fixture):
    expect_error_message(fixture, ["--", "./no-such-command"], "no-such-command")


def test_failure_keeps_the_open_trace(fixture):
    viewer = fixture.start_viewer("plain.pvtrace")
    viewer.press_button("Launch")
    viewer.set_text("Command and arguments", "'unclosed")
    viewer.press_button("Launch and Record")
    viewer.expect_text("^The command has an unmatched quote.$")

    viewer.set_text("Command and arguments", "./no-such-command")
    viewer.press_button("Launch and Record")
    viewer.expect_text("no-such-command")
    viewer.expect_text("^100 ms · 11 spans")
    assert "no-such-command" not in viewer.read_stderr()


def test_command_line(fixture):
    env = {name: value for name, value in fixture.env.items() if name != "DISPLAY"}

    for args, status, text in [(["--version"], 0, "prof-viewer 1."),
                               (["--help"], 0, "--attach=PID|NAME"),
                               (["--nonsense"], 2, "--nonsense"),
                               (["--attach"], 2, "--attach"),
                               (["--"], 2, "A command must follow"),
                               (["plain.pvtrace", "--demo"], 2, "only one"),
                               (["plain.pvtrace"], 1, "Cannot open a display")]:
        result = subprocess.run([fixture.viewer, *args], env=env, capture_output=True, text=True)
        assert result.returncode == status, (args, result)
        assert text in (result.stderr if status else result.stdout), (args, result)
