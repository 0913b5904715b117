"""`record -- COMMAND`, on real programs."""

import fcntl
import os
import pty
import resource
import signal
import struct
import subprocess
import termios

from harness import (FIXTURES, PROF_TRACE, SCRIPTED_TARGET, SOURCE, CliTestCase, ScriptedTarget,
                     get_event_counts, main, read_line, summarize_first_tree, summarize_tree, wait_until)


def reset_job():
    os.setpgid(0, 0)
    signal.signal(signal.SIGTSTP, signal.SIG_DFL)


class Launch(CliTestCase):
    def record(self, *command, **options):
        return self.run_cli("record", "-o", "out", "--", *command, **options)

    def start_target(self, *arguments, **options):
        return ScriptedTarget(self.start_recorder("out", *arguments, "--", SCRIPTED_TARGET, **options))

    def wait_for(self, target, status):
        """Unlike wait_for_exit(), does not end the target by closing its input."""
        wait_until(lambda: target.process.poll() is not None)
        return self.wait_for_exit(target.process, status)


class Recording(Launch):
    def test_four_threads_keep_all_ten_million_zones(self):
        result = self.record(FIXTURES / "four-threads")
        report = self.get_report("out")

        self.assertRegex(result.stderr,
                         r"\Aprof-trace: Recorded .+ to out \(.+\): 10000000 spans, none lost\n\Z")
        self.assertEqual([report[key] for key in ("spans", "lost", "unfinished", "unmatched_ends")],
                         [10_000_000, 0, 0, 0])
        self.assertEqual({t["name"]: summarize_tree(t["tree"]) for t in report["threads"] if t["tree"]},
                         {name: {"outer": (500_000, {"inner": (2_000_000, {})})} for name in "abcd"})

    def test_sigkill_keeps_every_finished_zone_and_shows_the_open_ones(self):
        target = self.start_target()
        target.send("zones 123457", "begin", "begin", "zones 3")
        os.kill(target.pid, signal.SIGKILL)
        self.wait_for(target, 128 + signal.SIGKILL)

        report = self.get_report("out")
        self.assertEqual((report["spans"], report["unfinished"], report["lost"]), (123460, 2, 0))
        self.assertEqual(report["threads"][0]["open"], ["held", "held"])
        self.assertEqual(summarize_first_tree(report),
                         {"zone": (123457, {}), "held": (0, {"held": (0, {"zone": (3, {})})})})
        self.assertRegex(self.run_cli("report", "out").stdout, r"(?m)^    held .* 1 still open$")

    def test_sigkill_at_full_speed_keeps_every_finished_zone(self):
        shared = self.directory / "shared"
        shared.write_bytes(bytes(16))

        def read_pid_and_count():
            return struct.unpack("QQ", shared.read_bytes())

        recorder = self.start_recorder("out", "--", FIXTURES / "count-until-killed", shared)
        wait_until(lambda: read_pid_and_count()[1] > 200_000)
        os.kill(read_pid_and_count()[0], signal.SIGKILL)
        self.wait_for_exit(recorder, 128 + signal.SIGKILL)

        report = self.get_report("out")
        # It may have died between finishing a zone and counting it.
        self.assertIn(get_event_counts(report)["step"] - read_pid_and_count()[1], (0, 1))
        self.assertEqual((report["threads"][0]["open"][0], report["lost"]), ("main", 0))

    def test_mismatched_end_names_both_sites_and_the_tree_recovers(self):
        source = (SOURCE / "tests/fixtures/scripted-target.c").read_text().splitlines()
        sites = [f"scripted-target.c:{source.index(f'  {probe};') + 1}"
                 for probe in ('CAPTURE_BEGIN ("forgotten")', 'CAPTURE_END ("outer")')]
        result = self.record(SCRIPTED_TARGET, feed=b"mismatch\nzones 2\n")
        report = self.get_report("out")

        self.assertEqual(len(report["warnings"]), 1)
        for site in sites:
            self.assertIn(site, report["warnings"][0])
            self.assertIn(site, result.stderr)
        self.assertEqual(summarize_first_tree(report),
                         {"outer": (1, {"forgotten": (1, {})}), "zone": (2, {})})

    def test_names_with_control_characters_are_escaped(self):
        self.record(SCRIPTED_TARGET, feed=b"control-characters\n")
        report = self.get_report("out")

        self.assertEqual(get_event_counts(report), {'"q" \\ <&>\n\x1b[31m\ufffd%s': 1})
        self.assertEqual(report["threads"][0]["name"], "t\x1b]0;title\a")
        self.assert_terminal_safe(self.run_cli("report", "out").stdout)

    def test_warns_when_nothing_was_instrumented(self):
        self.assertEqual(self.record("true").stderr.count("instrumented"), 1)
        self.assertEqual(self.get_report("out")["spans"], 0)

    def test_warns_when_no_probe_was_reached(self):
        self.assertIn("began no span", self.record(SCRIPTED_TARGET).stderr)

    def test_a_trace_on_stdout_sends_the_commands_output_to_stderr(self):
        for path in ("-", "/dev/stdout"):
            with self.subTest(path):
                result = self.run_cli("record", "-o", path, "--", SCRIPTED_TARGET, feed=b"zones 4\n",
                                      binary=True)
                self.assertIn("\nok\n", result.stderr)
                self.assertEqual(get_event_counts(self.get_report("-", feed=result.stdout)), {"zone": 4})

    def test_a_write_error_fails_and_leaves_the_command_running(self):
        target = self.start_target()
        resource.prlimit(target.process.pid, resource.RLIMIT_FSIZE, (4096, 4096))
        target.send("zones 1000000")

        self.assertIn("File too large", read_line(target.process.stderr))
        target.send("zones 1")
        self.wait_for_exit(target.process, 1)


class Command(Launch):
    def test_its_status_is_passed_on(self):
        for script, status in (("exit 0", 0), ("exit 42", 42), ("kill -TERM $$", 128 + signal.SIGTERM)):
            with self.subTest(script):
                self.record("sh", "-c", script, status=status)
                self.assert_has_index("out")

    def test_its_arguments_are_its_own(self):
        words = ["-o", "--help", "--", "", "a b", "$HOME", "é"]

        for dashes in (["--"], []):
            result = self.run_cli("record", "-o", "out", *dashes, "printf", "[%s]", *words,
                                  env={"LC_ALL": "C"})
            self.assertEqual(result.stdout, "".join(f"[{word}]" for word in words))

    def test_its_input_and_descriptors_are_unchanged(self):
        script = ["sh", "-c", "cat; ls /proc/$$/fd"]

        with open(os.devnull) as extra:
            options = {"feed": b"input\n", "pass_fds": [extra.fileno()]}
            self.assertEqual(self.record(*script, **options).stdout,
                             self.run_process(*script, **options).stdout)

    def test_its_signals_are_unchanged(self):
        def change_signals():
            for name in ("SIGHUP", "SIGINT", "SIGTERM", "SIGPIPE", "SIGCHLD", "SIGUSR1"):
                signal.signal(signal.Signals[name], signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2, signal.SIGINT])

        show = ["sed", "-nE", "/^Sig(Blk|Ign)/p", "/proc/self/status"]
        for options in ({}, {"preexec_fn": change_signals}):
            self.assertEqual(self.record(*show, **options).stdout, self.run_process(*show, **options).stdout)


class Stopping(Launch):
    def test_a_signal_is_forwarded_and_the_file_is_complete(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            with self.subTest(number.name):
                target = self.start_target()
                target.send("zones 1")
                target.process.send_signal(number)
                self.wait_for(target, 128 + number)
                self.assertEqual(get_event_counts(self.get_report("out")), {"zone": 1})
                self.assert_has_index("out")

    def test_ctrl_c_on_a_terminal(self):
        def take_terminal():
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)

        keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, keyboard)
        self.addCleanup(os.close, terminal)
        target = self.start_target(preexec_fn=take_terminal)
        target.send("zones 1")
        os.write(keyboard, b"\x03")

        self.wait_for(target, 128 + signal.SIGINT)
        self.assertEqual(get_event_counts(self.get_report("out")), {"zone": 1})
        self.assert_has_index("out")

    def test_a_command_that_handles_the_signal_gives_its_own_status(self):
        target = self.start_target()
        target.send("catch-term")
        target.process.terminate()

        self.wait_for(target, 7)

    def signal_target(self, target, number, send=os.killpg):
        send(target.process.pid, number)
        self.assertEqual(int(read_line(target.process.stdout)), number)

    def test_a_handled_signal_arrives_once_and_does_not_end_the_recording(self):
        repeatable = [signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM,
                      signal.SIGRTMIN + 1]
        deliveries = [(number, send) for number in repeatable for send in (os.killpg, os.kill)]
        deliveries += [(signal.SIGTERM, os.killpg)] * 3 + [(signal.SIGINT, os.killpg)]
        deliveries += [(signal.SIGTSTP, os.killpg), (signal.SIGRTMIN + 2, os.kill)]
        target = self.start_target()

        for number, send in deliveries:
            target.send(f"report-signal {number:d}")
            self.signal_target(target, number, send)
            target.send("zones 1")
            # The recorder has dispatched every earlier signal once it has forwarded this one.
            target.send(f"report-signal {signal.SIGRTMAX:d}")
            self.signal_target(target, signal.SIGRTMAX, os.kill)

        self.assertEqual(self.wait_for_exit(target.process).stdout, "")
        self.assertEqual(get_event_counts(self.get_report("out")), {"zone": len(deliveries)})

    def test_a_descendant_that_handles_the_signal_is_recorded_after_its_shell_has_died(self):
        target = ScriptedTarget(self.start_recorder("out", "--", "sh", "-c", '"$0"; true', SCRIPTED_TARGET))
        target.send(f"report-signal {signal.SIGTERM:d}")
        self.signal_target(target, signal.SIGTERM)
        self.wait_for_trace("out", lambda: self.get_report("out")["duration_ns"] > 1_500_000_000)
        target.send("zones 3")

        self.wait_for_exit(target.process, 128 + signal.SIGTERM)
        self.assertEqual(get_event_counts(self.get_report("out")), {"zone": 3})

    def test_a_second_request_closes_the_file_even_if_the_command_will_not_end(self):
        for number, send in ((signal.SIGINT, os.killpg), (signal.SIGTERM, os.kill)):
            with self.subTest(number.name):
                target = self.start_target()
                target.send(f"report-signal {number:d}", f"report-signal {signal.SIGRTMAX:d}")
                self.signal_target(target, number, send)
                self.signal_target(target, signal.SIGRTMAX, os.kill)
                target.send("zones 2")
                self.signal_target(target, number, send)

                self.assertIn("2 spans, none lost", read_line(target.process.stderr))
                self.assert_has_index("out")
                target.send("zones 1")
                self.wait_for_exit(target.process)

    def test_the_recorder_is_suspended_with_its_command(self):
        # The kernel discards SIGTSTP in an orphaned process group, so this one stays in the test's session.
        recorder = subprocess.Popen([PROF_TRACE, "record", "-o", "out", "--", SCRIPTED_TARGET], bufsize=0,
                                    stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                                    cwd=self.directory, preexec_fn=reset_job)
        self.addCleanup(self.kill_process_group, recorder)
        target = ScriptedTarget(recorder)

        os.killpg(recorder.pid, signal.SIGTSTP)
        wait_until(lambda: os.waitid(os.P_PID, recorder.pid, os.WSTOPPED | os.WNOHANG))
        os.killpg(recorder.pid, signal.SIGCONT)
        target.send("zones 2")
        self.assertIn("2 spans, none lost", self.wait_for_exit(recorder).stderr)

    def test_duration_ends_the_command_and_is_no_failure(self):
        result = self.run_cli("record", "-o", "out", "--duration=50ms", "--", "sleep", "1000")

        self.assertIn("sending SIGTERM to the command", result.stderr)
        self.assertGreaterEqual(self.get_report("out")["duration_ns"], 50_000_000)

    def test_duration_does_not_hold_up_a_command_that_ends_sooner(self):
        self.run_cli("record", "-o", "out", "--duration=1h", "--", "sh", "-c", "exit 5", status=5)


if __name__ == "__main__":
    main()
