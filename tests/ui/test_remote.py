"""Traces that arrive from elsewhere: through a pipe, and from a real sshd on loopback."""

import json
import os
import select
import subprocess
from unittest import SkipTest

from driver import is_running, wait_until
from harness import slow
from sshd import PASSPHRASE, Sshd, get_skip_reason


def get_prof_trace_path(fixture):
    return fixture.get_build_path("viewer/cli/prof-trace")


def run_json_command(fixture, *arguments):
    command = [get_prof_trace_path(fixture), *arguments, "--format=json"]
    return json.loads(subprocess.check_output(command, cwd=fixture.directory))


def wait_until_idle(fixture, pid):
    wait_until("the program to be idle", lambda: any(
        (process["pid"], process["state"]) == (pid, "available")
        for process in run_json_command(fixture, "list")["processes"]))


class ScriptedTarget:
    """tests/fixtures/scripted-target.c, which makes zones on command."""

    def __init__(self, fixture, name=None):
        path = fixture.get_path(name or fixture.subject_name + "p")
        if not os.path.exists(path):
            os.symlink(fixture.get_build_path("tests/fixtures/scripted-target"), path)
        self.process = fixture.spawn(path, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.pid = int(self.process.stdout.readline())

    def make_zones(self, count):
        self.process.stdin.write(f"zones {count}\n".encode())
        assert self.process.stdout.readline() == b"ok\n"


def start_sshd(fixture):
    if get_skip_reason():
        raise SkipTest(get_skip_reason())
    sshd = Sshd(fixture.directory, get_prof_trace_path(fixture))
    fixture.env.update(sshd.env)
    fixture.env.pop("SSH_ASKPASS", None)
    return sshd


def start_piped_viewer(fixture, command):
    """The viewer is the shell itself, so that the driver can find it by its pid."""
    return fixture.start_viewer("-", wrapper=("bash", "-c", f'exec "$@" < <({command})', "bash"))


def connect_to_host(viewer, host):
    viewer.set_text("Remote ssh host (optional)", host)
    viewer.expect_text("^Press Enter to list")
    viewer.press_button("Connect")


def test_pipe_is_shown_live_stopped_and_saved(fixture):
    target = ScriptedTarget(fixture)
    record = f"{get_prof_trace_path(fixture)} record -o - --attach {target.pid}"
    viewer = start_piped_viewer(fixture, f"echo Welcome; {record}")
    viewer.expect_text("^Recording · ")
    target.make_zones(7)
    viewer.expect_text("^Recording · .* · 7 spans · none lost$")
    viewer.expect_text(rf"\(pid {target.pid}\)$")

    viewer.press_button("Stop")
    viewer.expect_text("^Stopped · .* · 7 spans")
    wait_until_idle(fixture, target.pid)

    viewer.press_button("Save")
    viewer.choose_file("Save the Trace", fixture.get_path("kept.pvtrace"))
    viewer.expect_text("^Saved “kept.pvtrace”")
    report = run_json_command(fixture, "report", "kept.pvtrace")
    assert ([event["count"] for event in report["events"]], report["warnings"]) == ([7], []), report


def test_truncated_pipe_keeps_its_data_and_warns(fixture):
    target = ScriptedTarget(fixture)
    record = f"{get_prof_trace_path(fixture)} record -o - --attach {target.pid}"
    viewer = start_piped_viewer(fixture, f"echo $BASHPID >pid; exec {record}")
    viewer.expect_text("^Recording · ")
    target.make_zones(3)
    viewer.expect_text(" · 3 spans")

    with open(fixture.get_path("pid")) as pid:
        os.kill(int(pid.read()), 9)
    viewer.expect_text(r"^“standard input” is truncated.* its last complete block, at byte \d+.$")
    viewer.expect_text("^Stopped · .* · 3 spans")


def test_pipe_detects_other_formats(fixture):
    for command, text in [("cat plain.pvtrace", "^Recording ended · 100 ms · 11 spans"),
                          ("gzip < plain.pvtrace", "^100 ms · 11 spans"),
                          (f"{get_prof_trace_path(fixture)} export --format=chrome -o - plain.pvtrace",
                           " · 11 spans"),
                          ("echo 'Error: no such pod'",
                           "is not a prof-viewer trace.* It begins: Error: no such pod$")]:
        viewer = start_piped_viewer(fixture, command)
        viewer.expect_text(text)
        viewer.process.terminate()
        viewer.wait_for_exit()


@slow
def test_attach_page_reaches_a_host(fixture):
    with start_sshd(fixture) as sshd:
        target = ScriptedTarget(fixture)
        sshd.prof_trace.rename(sshd.home / "my prof-trace")

        # In a terminal, where ssh would prompt for the password and the host key if it were allowed to.
        master, terminal = os.openpty()
        viewer = fixture.start_viewer(wrapper=("bash", "-c", f'exec "$@" < {os.ttyname(terminal)}', "bash"))

        connect_to_host(viewer, "password")
        viewer.expect_text("^“password” refused the login")
        connect_to_host(viewer, "stranger")
        viewer.expect_text("^The host key of “stranger” is not known yet")
        assert not select.select([master], [], [], 0)[0]
        connect_to_host(viewer, "far")
        viewer.expect_text("^There is no prof-trace on the PATH of “far”")
        viewer.set_text("Path of prof-trace on the remote host (optional)", "~/my prof-trace")
        viewer.press_button("Connect")

        viewer.choose_program(target.pid)
        viewer.expect_text(rf"\(pid {target.pid}\) on far$")
        target.make_zones(100000)
        viewer.press_button("Stop")
        viewer.expect_text("^Stopped · .* · 100.* spans · none lost$")
        assert viewer.read_row("zone")[3] == "100000"

        viewer.press_button("Attach Again")
        viewer.press_button("Discard")
        viewer.expect_text("^Recording · .* · 0 spans")
        viewer.press_keys("ctrl+q")
        viewer.wait_for_exit()
        wait_until_idle(fixture, target.pid)


@slow
def test_passphrase_is_asked_for_through_askpass(fixture):
    with start_sshd(fixture) as sshd:
        target = ScriptedTarget(fixture)
        askpass, answer, pid = (sshd.directory / name for name in ("askpass", "answer", "pid"))
        askpass.write_text(f"#!/bin/sh\necho $$ >{pid}\ncat {answer} || exec sleep 600\n")
        askpass.chmod(0o755)
        fixture.env["SSH_ASKPASS"] = str(askpass)
        viewer = fixture.start_viewer()

        # An unanswered prompt is terminated with its connection.
        connect_to_host(viewer, "locked")
        askpass_pid = int(wait_until("the question", lambda: pid.exists() and pid.read_text()))
        viewer.set_text("Remote ssh host (optional)", "")
        wait_until("the question to go", lambda: not is_running(askpass_pid))

        answer.write_text(PASSPHRASE)
        connect_to_host(viewer, "locked")
        viewer.choose_program(target.pid)
        viewer.expect_text(rf"\(pid {target.pid}\) on locked$")


def test_stored_path_applies_to_its_host_only(fixture):
    fixture.set_setting("remote-prof-trace", "{'node1': '/opt/one'}")
    viewer = fixture.start_viewer()
    for host, path in (("node1", "/opt/one"), ("node12", "")):
        viewer.set_text("Remote ssh host (optional)", host)
        field = viewer.find("text", "Path of prof-trace on the remote host (optional)")
        viewer.wait_until(f"the path “{path}”", lambda: field.get_text() == path)


def test_dropped_connection_keeps_the_recording(fixture):
    with start_sshd(fixture) as sshd:
        target = ScriptedTarget(fixture)
        viewer = fixture.start_viewer("--ssh", "proxied", "--attach", target.pid)
        viewer.expect_text("^Recording · ")
        target.make_zones(12)
        viewer.expect_text(" · 12 spans")

        sshd.proxy.cut()
        viewer.expect_text("^The connection to “proxied” was lost. The data received so far is kept.$")
        viewer.expect_text("^Stopped · .* · 12 spans")
        viewer.find("label", "Attach Again")
        wait_until_idle(fixture, target.pid)


@slow
def test_command_is_launched_on_a_host(fixture):
    with start_sshd(fixture):
        service = fixture.get_build_path("libcapture/examples/service")
        viewer = fixture.start_viewer("--ssh", "far", "--", "/bin/sh", "-c", '"$0" 10; exit 255', service)
        viewer.expect_text("^Program ended · .* · 30 spans · none lost$")

        # ssh also exits with 255 when its connection is lost.
        viewer.expect_text("^Exited with status 255$")
        viewer.press_button("Output")
        assert viewer.find("text", "Program output").get_text() == "handled 10 requests\n"

        viewer = fixture.start_viewer("--ssh", "far", "--", service, 6000)
        pid = int(viewer.expect_text(r"^service \(pid (\d+)\) on far$")[1])
        try:
            viewer.press_button("Stop")
            viewer.expect_text("^Stopped · ")
            wait_until_idle(fixture, pid)
            assert is_running(pid)
        finally:
            os.kill(pid, 9)
        viewer.expect_text("^Exited with status 137$")
