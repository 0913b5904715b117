"""`--ssh`, against a real sshd, and `record -o -` into a pipe."""

import fcntl
import json
import os
import select
import shutil
import signal
import struct
import termios
import uuid
from subprocess import DEVNULL
from unittest.mock import ANY

from harness import (EXAMPLES, PROF_TRACE, SCRIPTED_TARGET, TIMEOUT_S, CliTestCase, ScriptedTarget,
                     get_event_counts, main, read_line, summarize_first_tree, wait_until)
from sshd import BANNER, PASSPHRASE, Sshd, get_skip_reason

SERVICE = EXAMPLES / "service"
SPECIAL_ARGUMENTS = ["two words", "", "$(touch pwned)", "`touch pwned`", "; touch pwned", "it's", '"', "\\",
                     "\\\\'",
                     "*", "~", "!!", "a\nb", "-o", "--ssh", "{a,b}", "é", "%h"]

QUIET = ("--trigger", "zone>1000s")

# A limit that the recorder's scratch file soon meets, and a command that is free of it.
SMALL_FILES = "ulimit -S -f 8"
FREE_SERVICE = ("/bin/sh", "-c", 'ulimit -S -f unlimited; echo $$; exec "$0"', SERVICE)


def count_unread(pipe):
    return struct.unpack("i", fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))[0]


class WithTarget(CliTestCase):
    def start_target(self, *arguments):
        self.name = f"p{uuid.uuid4().hex[:12]}"
        (self.directory / self.name).symlink_to(SCRIPTED_TARGET)
        return ScriptedTarget(self.start_process(f"./{self.name}", *arguments))

    def get_listing(self, pid, *arguments, **options):
        listing = self.get_json("list", *arguments, **options)
        self.assertEqual(listing["version"], 1)
        return next((process for process in listing["processes"] if process["pid"] == pid), None)

    def wait_until_idle(self, pid):
        wait_until(lambda: self.get_listing(pid)["state"] == "available", interval_s=0.1)

    def kill_at_cleanup(self, printed_pid):
        """Kills the launched command when the test ends. Returns its pid."""
        def end(pidfd):
            try:
                signal.pidfd_send_signal(pidfd, signal.SIGKILL)
            except ProcessLookupError:
                pass
            os.close(pidfd)

        pid = int(printed_pid)
        self.addCleanup(end, os.pidfd_open(pid))
        return pid

    def check_vanished_reader(self, *arguments, **options):
        target = self.start_target()
        recorder = self.attach_recorder(target.pid, "-", *arguments, **options)
        wait_until(lambda: count_unread(recorder.stdout) > 0)
        recorder.stdout.close()
        self.assertEqual(recorder.wait(TIMEOUT_S), 1)
        self.wait_until_idle(target.pid)
        self.assert_can_be_recorded(target)

    def check_signals_end_a_stall(self, *arguments, **options):
        target = self.start_target()
        recorder = self.attach_recorder(target.pid, "-", *arguments, **options)
        target.send(*["zones 100000"] * 10)
        recorder.terminate()
        self.wait_until_idle(target.pid)
        wait_until(lambda: recorder.terminate() or recorder.poll() is not None)
        self.assertEqual(recorder.returncode, 128 + signal.SIGTERM)

    def assert_can_be_recorded(self, target):
        recorder = self.attach_recorder(target.pid, "again.pvtrace")
        target.send("zones 4")
        recorder.terminate()
        self.wait_for_exit(recorder)
        self.assertEqual(get_event_counts(self.get_report("again.pvtrace")), {"zone": 4})


class RemoteTestCase(WithTarget):
    def setUp(self):
        super().setUp()
        if skip_reason := get_skip_reason():
            self.skipTest(skip_reason)
        self.sshd = Sshd(self.directory, PROF_TRACE)
        self.addCleanup(self.sshd.close)

    def run_remote(self, subcommand, *arguments, host="far", **options):
        return self.run_cli(subcommand, "--ssh", host, *arguments, env=self.sshd.env, **options)

    def attach_remote(self, target, host="far"):
        return self.attach_recorder(target, "out.pvtrace", "--ssh", host, env=self.sshd.env)

    def launch_service(self, host):
        """Returns the recorder and the service's pid, once that has printed."""
        recorder = self.start_recorder("out.pvtrace", "--ssh", host, "--", "/bin/sh", "-c",
                                       'echo $$; exec "$0"', SERVICE, env=self.sshd.env)
        pid = self.kill_at_cleanup(read_line(recorder.stderr))
        self.assertEqual(read_line(recorder.stderr), "handled 10 requests")
        return recorder, pid

    def start_in_terminal(self, *arguments, env=None, shows_errors=False):
        """Returns prof-trace, as the terminal's foreground job, and the user's side of that."""
        def take_terminal():
            for number in (signal.SIGINT, signal.SIGHUP):
                signal.signal(number, signal.SIG_DFL)
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)

        master_fd, slave_fd = os.openpty()
        self.addCleanup(os.close, master_fd)
        self.addCleanup(os.close, slave_fd)
        return self.start_process(PROF_TRACE, *arguments, env={**self.sshd.env, **(env or {})},
                                  stdin=slave_fd, preexec_fn=take_terminal,
                                  **({"stderr": slave_fd} if shows_errors else {})), master_fd

    @staticmethod
    def read_until(terminal, *texts):
        shown = b""
        while not all(text.encode() in shown for text in texts):
            assert select.select([terminal], [], [], TIMEOUT_S)[0], shown
            shown += os.read(terminal, 4096)


class Listing(RemoteTestCase):
    def test_list_is_the_same_as_there(self):
        target = self.start_target('"q" \\ é \033[31m')
        expected = {"pid": target.pid, "name": self.name, "state": "available",
                    "command": f'./{self.name} "q" \\ é \033[31m', "instrumented": True, "cpu_percent": ANY}
        self.assertEqual(self.get_listing(target.pid), expected)
        self.assertEqual(self.get_listing(target.pid, "--ssh", "far", env=self.sshd.env), expected)

        table = self.run_remote("list").stdout
        self.assertRegex(table, rf"(?m)^ *{target.pid}  {self.name} +available")
        self.assert_terminal_safe(table)

    def test_list_of_another_release_is_read(self):
        text = ('{"new": [{"processes": 1}], "processes": [{"cpu": {"pid": 9}, "pid": 7, "name": "a\\u00e9", '
                '"state": "asleep"}, 5, {"name": "no pid"}, {"pid": 8, "state": "recording", "name": 1}]}')
        defaults = {"instrumented": True, "cpu_percent": 0}
        for stderr, status in ((text, 0), (text[:-9], 1), ("[]", 1)):
            path = self.write_script("other", f"printf '\\nprof-trace is tethered\\n%s' '{stderr}'")
            result = self.run_remote("list", "--format=json", "--remote-prof-trace", path, status=status)
            if status != 0:
                self.assertIn("The output from “far” is not a list of processes.", result.stderr)
                continue
            self.assertEqual(json.loads(result.stdout)["processes"], [
                {"pid": 7, "name": "aé", "state": "available", "command": "", **defaults},
                {"pid": 8, "name": "", "state": "recording", "command": "", **defaults}])


class Recording(RemoteTestCase):
    def test_ctrl_c_receives_the_rest_and_leaves_the_program_running(self):
        target = self.start_target()
        recorder = self.attach_remote(self.name)
        target.send("zones 200000")
        os.killpg(recorder.pid, signal.SIGINT)

        stderr = self.wait_for_exit(recorder).stderr
        self.assertRegex(stderr, r"^prof-trace: Recorded .* to out.pvtrace .*: 200000 spans, none lost\n$")
        self.assertEqual(get_event_counts(self.get_report("out.pvtrace")), {"zone": 200000})
        self.assert_has_index("out.pvtrace")
        self.assert_can_be_recorded(target)

    def test_signal_to_the_whole_job_spares_the_connection(self):
        """As from a terminal that is closed, or from timeout(1). The user's shell runs the jump."""
        target = self.start_target()
        cases = [(signal.SIGHUP, "far", "sh"), (signal.SIGTERM, "far", None),
                 (signal.SIGTERM, "far", "sh")]
        cases += [(signal.SIGINT, "jumped", shell) for shell in filter(shutil.which, ("sh", "bash", "zsh"))]
        for number, host, shell in cases:
            with self.subTest(number, shell=shell):
                arguments = ("record", "-o", "out.pvtrace", "--ssh", host, "--attach", target.pid)
                if shell is None:
                    recorder = self.start_process(PROF_TRACE, *arguments, env=self.sshd.env)
                else:
                    recorder, _ = self.start_in_terminal(
                        *arguments, env={"SHELL": shutil.which(shell), "HOME": str(self.sshd.home)})
                self.assertIn("Recording process", read_line(recorder.stderr))
                target.send("zones 50")
                os.killpg(recorder.pid, number)
                self.assertRegex(self.wait_for_exit(recorder).stderr, "^prof-trace: Recorded .*: 50 spans")

    def test_shared_connection_outlives_the_recording(self):
        ssh = self.sshd.directory / "bin/ssh"
        self.sshd.prepend_client_config(
            f"ControlPath {self.directory}/m\nControlMaster auto\nControlPersist 100")
        self.run_process(ssh, "-T", "far", status=9, stdout=DEVNULL, stderr=DEVNULL)
        self.addCleanup(self.run_process, ssh, "-O", "exit", "far")
        self.test_ctrl_c_receives_the_rest_and_leaves_the_program_running()
        self.assertEqual((self.sshd.directory / "log").read_text().count("Accepted publickey"), 1)

    def test_session_that_is_opened_meanwhile_outlives_the_recording(self):
        self.sshd.prepend_client_config(f"ControlPath {self.directory}/m\nControlMaster auto")
        recorder = self.attach_remote(self.start_target().pid)
        session = self.start_process(self.sshd.directory / "bin/ssh", "-T", "-oRemoteCommand=none", "far",
                                     'echo in; read word; echo "$word"')
        self.assertEqual(read_line(session.stdout), "in")
        recorder.terminate()
        self.wait_for_exit(recorder)
        self.assertEqual(self.wait_for_exit(session, feed=b"still here\n").stdout, "still here\n")

    def test_host_configured_as_a_tunnel_works(self):
        self.sshd.prepend_client_config("SessionType none\nStdinNull yes\nForkAfterAuthentication yes")
        self.test_example_is_launched_there()

    def test_unknown_status_messages_and_nul_bytes_are_skipped(self):
        path = self.write_script("later", f"""printf '\\nprof-trace is tethered\\none \\000Xtwo\\n' >&2
                                              exec {PROF_TRACE} record -o - -- {SERVICE} 1 2>/dev/null""")
        result = self.run_remote("record", "-o", "out.pvtrace", "--remote-prof-trace", path, "--", "x")
        self.assertRegex(result.stderr, "^one two\nprof-trace: Recorded .* 3 spans")
        result = self.run_remote("record", "-o", "out.pvtrace", "--", shutil.which("printf"), r"a\0b\0\0c\n")
        self.assertRegex(result.stderr, "^abc\n")

    def test_vanished_reader_is_noticed_while_there_is_nothing_to_send(self):
        self.check_vanished_reader(*QUIET, "--ssh", "far", env=self.sshd.env)

    def test_signals_end_the_wait_for_a_stalled_reader(self):
        self.check_signals_end_a_stall("--ssh", "far", env=self.sshd.env)

    def test_example_is_launched_there(self):
        result = self.run_remote("record", "-o", "out.pvtrace", "--", SERVICE, "20")
        self.assertRegex(result.stderr,
                         "^handled 10 requests\nhandled 20 requests\n.* 60 spans, none lost\n$")
        self.assertEqual(summarize_first_tree(self.get_report("out.pvtrace")),
                         {"request": (20, {"query": (40, {})})})
        self.assertEqual(list(self.sshd.home.glob("*.pvtrace")), [])

    def test_waiting_ends_with_the_program_or_with_ctrl_c(self):
        name = f"p{uuid.uuid4().hex[:12]}"
        (self.directory / name).symlink_to(SCRIPTED_TARGET)
        recorders = [self.start_recorder(path, "--ssh", "far", "--attach", name, "--wait", env=self.sshd.env)
                     for path in ("no.pvtrace", "out.pvtrace")]
        for recorder in recorders:
            self.assertIn("Waiting for", read_line(recorder.stderr))
        os.killpg(recorders[0].pid, signal.SIGINT)
        self.assertEqual(self.wait_for_exit(recorders[0], 128 + signal.SIGINT).stderr, "")

        target = ScriptedTarget(self.start_process(f"./{name}"))
        self.assertIn("Recording process", read_line(recorders[1].stderr))
        target.send("zones 6")
        self.wait_for_exit(target.process)
        self.wait_for_exit(recorders[1])
        self.assertEqual(get_event_counts(self.get_report("out.pvtrace")), {"zone": 6})

    def test_status_of_the_command_is_passed_on(self):
        for status in (7, 255):
            stderr = self.run_remote("record", "-o", "out.pvtrace", "--", "/bin/sh", "-c",
                                     f'"$0" 1; exit {status}',
                                     SERVICE, status=status).stderr
            self.assertRegex(stderr, "^prof-trace: Recorded .*\n$")
            self.assertEqual(get_event_counts(self.get_report("out.pvtrace")), {"request": 1, "query": 2})

    def test_signal_reaches_a_launched_command(self):
        recorder, _ = self.launch_service("far")
        recorder.terminate()
        self.wait_for_exit(recorder, 128 + signal.SIGTERM)
        self.assertGreaterEqual(get_event_counts(self.get_report("out.pvtrace"))["request"], 9)

    def test_handled_signals_reach_a_launched_command_that_is_recorded_on(self):
        # The loop also ends when a failed test's directory is removed.
        (self.directory / "hold").touch()
        script = ('trap "echo handled" HUP USR1 QUIT; echo ready; '
                  f'while [ -e "$1" ]; do {shutil.which("sleep")} .01; done; "$0" 1')
        recorder = self.start_recorder("out.pvtrace", "--ssh", "far", "--", "/bin/sh", "-c", script, SERVICE,
                                       self.directory / "hold", env=self.sshd.env)
        self.assertEqual(read_line(recorder.stderr), "ready")
        for number in (signal.SIGUSR1, signal.SIGQUIT, signal.SIGHUP, signal.SIGHUP, signal.SIGHUP):
            os.killpg(recorder.pid, number)
            self.assertEqual(read_line(recorder.stderr), "handled")

        (self.directory / "hold").unlink()
        self.wait_for_exit(recorder)
        self.assertEqual(get_event_counts(self.get_report("out.pvtrace")), {"request": 1, "query": 2})

    def test_no_shell_reinterprets_anything(self):
        directory = self.sshd.home / "it's a \\\\ $HOME `x` \"!!\" (*) é;"
        directory.mkdir()
        self.sshd.prof_trace.rename(directory / "prof-trace")

        for shell in filter(shutil.which, ("sh", "bash", "zsh", "fish", "tcsh")):
            with self.subTest(shell):
                self.sshd.set_login_shell(shell)
                result = self.run_remote("record", "-o", "out.pvtrace", "--remote-prof-trace",
                                         f"~/{directory.name}/prof-trace", "--",
                                         shutil.which("printf"), "[%s]", *SPECIAL_ARGUMENTS)
                self.assertEqual(result.stderr.partition("prof-trace: ")[0],
                                 "".join(f"[{word}]" for word in SPECIAL_ARGUMENTS))
                self.assertIn("There is no prof-trace on the PATH of “far”.",
                              self.run_remote("list", status=1).stderr)
        self.assertEqual(list(self.directory.rglob("pwned")), [])

    def test_output_of_start_up_files_is_skipped(self):
        self.sshd.set_login_shell("sh", "printf 'Welcome {\\033[1m\\351'; echo 'Permission denied (x)' >&2")
        target = self.start_target()
        self.assertEqual(self.get_listing(target.pid, "--ssh", "far", env=self.sshd.env)["name"], self.name)
        self.assertRegex(self.run_remote("record", "-o", "out.pvtrace", "--", SERVICE, "3").stderr,
                         "^prof-trace: Recorded .* 9 spans, none lost\n$")


class Dropping(RemoteTestCase):
    def drop_while_attached(self, drop):
        target = self.start_target()
        recorder = self.attach_remote(target.pid, "proxied")
        target.send("zones 1234")
        self.wait_for_trace("out.pvtrace",
                            lambda: get_event_counts(self.get_report("out.pvtrace")) == {"zone": 1234})

        drop()
        target.send("zones 3000000")
        self.assertIn("The connection to “proxied” was lost. The data received so far is kept.",
                      self.wait_for_exit(recorder, 1).stderr)
        self.assertEqual(get_event_counts(self.get_report("out.pvtrace")), {"zone": 1234})
        self.assertIn("“proxied” is truncated", self.run_cli("info", "out.pvtrace").stderr)
        self.wait_until_idle(target.pid)
        self.assert_can_be_recorded(target)

    def test_dropped_connection_keeps_the_received_data(self):
        self.drop_while_attached(self.sshd.proxy.cut)

    def test_idle_connection_times_out_on_both_sides(self):
        # Meanwhile, one that merely has nothing to send must last.
        name = f"p{uuid.uuid4().hex[:12]}"
        waiting = self.start_recorder("-", "--ssh", "far", "--attach", name, "--wait", env=self.sshd.env)
        self.assertIn("Waiting for", read_line(waiting.stderr))

        # So must one whose messages nobody is reading.
        os.mkfifo(self.directory / "go")
        unread = self.start_recorder("unread.pvtrace", "--ssh", "far", "--", "/bin/sh", "-c",
                                     'printf %0999999d 0; read word < "$1"; exec "$0" 2', SERVICE,
                                     self.directory / "go", env=self.sshd.env)
        wait_until(lambda: count_unread(unread.stderr) > 0)

        self.drop_while_attached(lambda: setattr(self.sshd.proxy, "is_stalled", True))
        (self.directory / "go").write_text("\n")
        self.assertRegex(self.wait_for_exit(unread).stderr.lstrip("0"), "^prof-trace: Recorded .* 6 spans")
        waiting.terminate()
        self.wait_for_exit(waiting, 128 + signal.SIGTERM)

    def test_launched_program_outlives_the_connection_and_may_still_print(self):
        recorder, pid = self.launch_service("proxied")
        wait_until((self.directory / "out.pvtrace").exists)
        self.sshd.proxy.cut()
        self.wait_for_exit(recorder, 1)
        self.wait_until_idle(pid)

        self.attach_recorder(pid, "later.pvtrace")
        self.wait_for_trace("later.pvtrace",
                            lambda: get_event_counts(self.get_report("later.pvtrace")).get("request", 0) > 25)

    def test_loss_after_the_end_of_the_trace_is_not_the_commands_status(self):
        self.sshd.set_login_shell("sh", "trap '' TERM")
        recorder = self.start_recorder("out.pvtrace", "--ssh", "proxied", "--duration=1ms", "--", "/bin/sh",
                                       "-c", 'echo $$ >pid; exec "$0"', SERVICE, env=self.sshd.env)
        pid = self.sshd.home / "pid"
        wait_until(lambda: pid.exists() and pid.read_text())
        self.kill_at_cleanup(pid.read_text())
        wait_until(lambda: "prof-trace: Recorded" in read_line(recorder.stderr))
        self.sshd.proxy.cut()
        self.assertIn("prof-trace: The connection to “proxied” was lost.\n",
                      self.wait_for_exit(recorder, 1).stderr)

    def test_remote_failure_is_reported_while_the_command_runs(self):
        self.sshd.set_login_shell("sh", SMALL_FILES)
        recorder = self.start_recorder("out.pvtrace", "--ssh", "far", "--", *FREE_SERVICE, env=self.sshd.env)
        pid = self.kill_at_cleanup(read_line(recorder.stderr))
        self.assertRegex(self.wait_for_exit(recorder, 1).stderr,
                         "On “far”: Cannot write a temporary file .*large. "
                         "The data received so far is kept.\n$")
        self.assertEqual(self.get_listing(pid)["state"], "available")

    def test_killed_client_leaves_the_program_idle(self):
        target = self.start_target()
        self.attach_remote(target.pid).kill()
        self.wait_until_idle(target.pid)
        self.assert_can_be_recorded(target)


class Failing(RemoteTestCase):
    def test_each_ssh_failure_has_its_message(self):
        (self.directory / "out.pvtrace").write_text("earlier")
        self.sshd.prepend_client_config("Host closed wrong-key\nLogLevel QUIET")
        for host, words in {"nowhere": "The host “nowhere” is not known.",
                            "closed": "“closed” refused the connection.",
                            "jumped-closed": "“jumped-closed” refused the .*(?= ssh: .*refused)",
                            "wrong-key": "“wrong-key” refused the login.",
                            "changed": "The host key of “changed” has changed.",
                            "stranger": "The host key of “stranger” is not known yet."}.items():
            for arguments in (["list"], ["record", "--force", "-o", "out.pvtrace", "--attach", "x"]):
                with self.subTest(host, arguments=arguments):
                    self.assertRegex(self.run_remote(*arguments, host=host, status=1).stderr,
                                     f"^prof-trace: {words}.* ssh: .+\n$")
        self.assertEqual((self.directory / "out.pvtrace").read_text(), "earlier")

    def test_ssh_may_ask_in_the_terminal_and_ctrl_c_ends_that(self):
        for answer, status in ((b"yes\n", 0), (b"\x03", 1)):
            (self.sshd.directory / "empty").write_text("")
            process, terminal = self.start_in_terminal("list", "--ssh", "stranger")
            self.read_until(terminal, "continue connecting")
            os.write(terminal, answer)
            stderr = self.wait_for_exit(process, status).stderr
        self.assertEqual(stderr, "prof-trace: Disconnected from “stranger”.\n")

    def test_ssh_prompt_is_shown_in_the_terminal(self):
        process, terminal = self.start_in_terminal("list", "--ssh", "locked", shows_errors=True)
        self.read_until(terminal, BANNER, "passphrase")
        os.write(terminal, f"{PASSPHRASE}\n".encode())
        self.wait_for_exit(process)

    def test_without_a_terminal_only_askpass_is_asked(self):
        bare = {**self.sshd.env, "DISPLAY": "", "WAYLAND_DISPLAY": "", "SSH_ASKPASS_REQUIRE": "",
                "SSH_ASKPASS": self.write_script("askpass", f"echo {PASSPHRASE}")}
        self.run_cli("list", "--ssh", "locked", env={**bare, "WAYLAND_DISPLAY": "none"})
        self.assertIn("A key with a passphrase must be added with ssh-add first.",
                      self.run_cli("list", "--ssh", "locked", env=bare, status=1).stderr)

        for env in (bare, {**bare, "WAYLAND_DISPLAY": "none", "SSH_ASKPASS": str(self.directory / "absent")}):
            self.run_cli("list", "--ssh", "password", env=env, status=1)
        self.assertNotRegex((self.sshd.directory / "log").read_text(), "Failed (password|none)")

    def test_program_that_is_there_but_cannot_run_is_not_called_missing(self):
        lacking = self.write_script("lacking", "echo 'p: error while loading shared libraries' >&2; exit 127")
        for path in (lacking, self.sshd.directory / "banner"):
            self.assertIn("The login to “far” worked, but prof-trace did not start there. ssh: ",
                          self.run_remote("list", "--remote-prof-trace", path, status=1).stderr)

    def test_missing_programs_are_named(self):
        self.assertIn("There is no program “/no/such” on “far”.",
                      self.run_remote("list", "--remote-prof-trace", "/no/such", status=1).stderr)
        self.sshd.env = {"PATH": str(self.directory)}
        self.assertIn("There is no ssh on this machine", self.run_remote("list", status=1).stderr)

    def test_remote_error_is_printed_once(self):
        self.assertEqual(self.run_remote("record", "-o", "out.pvtrace", "--attach=-x y", status=1).stderr,
                         "prof-trace: No process of yours is named “-x y”.\n")
        self.assertFalse((self.directory / "out.pvtrace").exists())

    def test_what_is_not_a_host_never_reaches_ssh(self):
        self.write_script("sshd/bin/ssh", "touch ran")
        for host in ("-oProxyCommand=true", "", "a b", "a;b", "$(x)", "`x`", "me@-x", "a\nb",
                     "ssh://%60x%60@far", "ssh://a+b@far"):
            with self.subTest(host):
                self.assertIn("is not a host", self.run_remote("list", host=host, status=2).stderr)
        self.assertFalse((self.directory / "ran").exists())
        self.assertIn("requires --ssh", self.run_cli("list", "--remote-prof-trace=x", status=2).stderr)


class Piping(WithTarget):
    def test_vanished_reader_leaves_the_program_idle(self):
        self.check_vanished_reader()
        self.check_vanished_reader(*QUIET)

    def test_signals_end_the_wait_for_a_stalled_reader(self):
        self.check_signals_end_a_stall()

    def test_failed_recording_ends_the_stream_while_the_command_runs(self):
        recorder = self.start_process("/bin/sh", "-c", f'{SMALL_FILES}; exec "$@"', "sh", PROF_TRACE,
                                      "record", "-o",
                                      "-", "--", *FREE_SERVICE)
        pid = self.kill_at_cleanup(read_line(recorder.stderr))
        self.assertIn("is truncated", self.run_cli("info", "-", stdin=recorder.stdout).stderr)
        self.assertEqual(self.get_listing(pid)["state"], "available")

    def test_stalled_reader_costs_no_span_and_holds_up_nothing(self):
        target = self.start_target()
        recorder = self.attach_recorder(target.pid, "-")
        target.send(*["zones 100000"] * 10)
        recorder.terminate()
        self.wait_until_idle(target.pid)

        (self.directory / "late.pvtrace").write_bytes(self.wait_for_exit(recorder, binary=True).stdout)
        self.assertGreater((self.directory / "late.pvtrace").stat().st_size, 2 * 65536,
                           "more than a pipe holds")
        self.assertEqual(get_event_counts(self.get_report("late.pvtrace")), {"zone": 1000000})


if __name__ == "__main__":
    main()
