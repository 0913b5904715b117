"""`list` and `record --attach`. Other instrumented processes may be running, so a case seeks its own."""

import os
import re
import signal
import uuid
from pathlib import Path

from harness import SCRIPTED_TARGET, CliTestCase, ScriptedTarget, get_event_counts, main, summarize_first_tree


class Attach(CliTestCase):
    def setUp(self):
        super().setUp()
        self.name = f"p{uuid.uuid4().hex[:12]}"
        (self.directory / self.name).symlink_to(SCRIPTED_TARGET)
        self.target = self.start_target()

    def start_target(self, *arguments):
        return ScriptedTarget(self.start_process(f"./{self.name}", *arguments))

    def get_listing(self, pid):
        row = re.search(rf"(?m)^ *{pid}  (.*)$", self.run_cli("list").stdout)
        return row and re.split("  +", row[1])

    def test_attach_detach_and_attach_again(self):
        for n_zones in (3, 50_000, 7):
            self.target.send("zones 1000")
            recorder = self.attach_recorder(self.target.pid)
            self.target.send(f"zones {n_zones}")
            self.assertIn(f"{n_zones} spans, none lost", self.stop_recorder(recorder).stderr)

            report = self.get_report("out.pvtrace")
            self.assertEqual(get_event_counts(report), {"zone": n_zones})
            self.assertEqual([(p["pid"], p["name"]) for p in report["processes"]],
                             [(self.target.pid, self.name)])

    def test_root_attaches_to_a_program_that_has_closed_its_descriptors(self):
        try:
            next(Path(f"/proc/{self.target.pid}/map_files").iterdir()).open("rb").close()
        except OSError:
            self.skipTest("this user may not open /proc/PID/map_files")
        self.target.send("close-descriptors")

        for n_zones in (3, 50_000):
            recorder = self.attach_recorder(self.target.pid)
            self.target.send(f"zones {n_zones}")
            self.assertIn(f"{n_zones} spans, none lost", self.stop_recorder(recorder).stderr)

    def test_each_signal_gives_a_complete_file_and_leaves_the_program_running(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            with self.subTest(number.name):
                recorder = self.attach_recorder(self.target.pid, number.name)
                self.target.send("zones 2")
                self.stop_recorder(recorder, number)
                self.target.send("zones 1")
                self.assertEqual(get_event_counts(self.get_report(number.name)), {"zone": 2})
                self.assert_has_index(number.name)

    def test_duration_leaves_the_program_running(self):
        self.run_cli("record", "-o", "out", "--attach", self.target.pid, "--duration", "50ms")

        self.target.send("zones 1")
        self.assertGreaterEqual(self.get_report("out")["duration_ns"], 50_000_000)
        self.assert_has_index("out")

    def test_under_nohup_it_outlives_a_hang_up(self):
        recorder = self.attach_recorder(self.target.pid,
                                        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
        recorder.send_signal(signal.SIGHUP)
        self.assertEqual(self.get_listing(self.target.pid)[1], "recording")
        self.target.send("zones 2")

        self.assertIn("2 spans", self.stop_recorder(recorder, signal.SIGTERM).stderr)

    def test_it_ends_with_the_program(self):
        recorder = self.attach_recorder(self.target.pid)
        self.target.send("zones 5", "begin")
        self.target.process.kill()
        self.wait_for_exit(recorder)

        report = self.get_report("out.pvtrace")
        self.assertEqual((report["spans"], report["threads"][0]["open"]), (5, ["held"]))

    def test_an_end_from_before_the_attach_is_counted_and_not_timed(self):
        self.target.send("begin")
        recorder = self.attach_recorder(self.target.pid)
        self.target.send("zones 1", "end", "begin", "end")
        self.assertIn("1 unmatched end", self.stop_recorder(recorder).stderr)

        report = self.get_report("out.pvtrace")
        self.assertEqual(summarize_first_tree(report), {"zone": (1, {}), "held": (1, {})})

    def test_a_killed_recorder_leaves_a_readable_file_and_a_free_program(self):
        recorder = self.attach_recorder(self.target.pid)
        self.target.send("zones 9")
        self.wait_for_trace("out.pvtrace", lambda: self.get_report("out.pvtrace")["spans"] == 9)
        recorder.kill()
        self.wait_for_exit(recorder, -signal.SIGKILL)

        again = self.attach_recorder(self.target.pid, "again")
        self.target.send("zones 4")
        self.stop_recorder(again)
        self.assertEqual((self.get_report("out.pvtrace")["spans"], self.get_report("again")["spans"]), (9, 4))

    def test_a_closed_pipe_is_an_error(self):
        reader, writer = os.pipe()
        os.close(reader)
        result = self.run_cli("record", "-o", "-", "--attach", self.name, stdout=writer, status=1)
        os.close(writer)

        self.assertIn("Broken pipe", result.stderr)
        self.target.send("zones 1")

    def test_by_name(self):
        self.stop_recorder(self.attach_recorder(self.name))

        self.assertEqual(self.get_report("out.pvtrace")["processes"][0]["pid"], self.target.pid)

    def test_a_name_that_two_share_gives_both_pids(self):
        second_target = self.start_target()
        result = self.run_cli("record", "-o", "out", "--attach", self.name, status=1)

        for pid in (self.target.pid, second_target.pid):
            self.assertRegex(result.stderr, rf"\b{pid}\b")

    def test_list_follows_a_process_through_its_life(self):
        self.assertEqual(self.get_listing(self.target.pid), [self.name, "available", f"./{self.name}"])
        recorder = self.attach_recorder(self.target.pid)
        self.assertEqual(self.get_listing(self.target.pid)[1], "recording")
        self.stop_recorder(recorder)
        self.assertEqual(self.get_listing(self.target.pid)[1], "available")
        self.wait_for_exit(self.target.process)
        self.assertIsNone(self.get_listing(self.target.pid))

    def test_list_omits_what_is_not_instrumented(self):
        self.assertIsNone(self.get_listing(os.getpid()))

    def test_list_shows_a_command_line_with_control_characters_escaped(self):
        target = self.start_target("\x1b[2J\n\udcff")

        self.assertIn("\\x1b[2J\\n", self.get_listing(target.pid)[2])
        self.assert_terminal_safe(self.run_cli("list").stdout)


if __name__ == "__main__":
    main()
