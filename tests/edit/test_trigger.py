"""Tests prof-trace record --trigger, which keeps only the ranges around slow spans. Time is simulated."""

import contextlib
import os
import re
import signal
import time
from pathlib import Path

from harness import (IS_FULL_RUN, ScriptedTarget, get_event_counts, main, slow, summarize_first_tree,
                     wait_until)
from scripted_probes import SCRIPTED_PROBES, ScriptedProbesTestCase


def make_request(us):
    return "begin request", f"tick {us}", "end request"


class Trigger(ScriptedProbesTestCase):
    def launch(self, *options, arguments=("--simulate",), **environment):
        self.recorder = self.start_recorder("out", *options, "--", SCRIPTED_PROBES, *arguments,
                                            env=environment)
        target = ScriptedTarget(self.recorder)

        # Listed before the first record, because spill files are temporary files too.
        self.temporary_files = []
        for link in Path(f"/proc/{self.recorder.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                if os.readlink(link).endswith("(deleted)") and "memfd" not in os.readlink(link):
                    self.temporary_files.append(link)
        return target

    def test_keeps_the_range_around_each_slow_span(self):
        target = self.launch("--trigger", "request>20ms", "--keep", "1ms")
        target.send("begin main", "zones 5000", *make_request(20000), "zones 5000", *make_request(20001),
                    "zones 5000", *make_request(19000), "zones 5000", *make_request(30000), "zones 5000",
                    "end main")
        stderr = self.wait_for_exit(self.recorder).stderr
        report = self.get_report("out")
        bookmarks = self.get_json("bookmarks", "out")["bookmarks"]

        self.assertEqual(self.list_step_numbers("out"), [*range(9000, 11000), *range(19000, 21000)])
        self.assertEqual(summarize_first_tree(report),
                         {"main": (0, {"request": (2, {}), "step": (4000, {})})})
        self.assertEqual((report["unfinished"], report["lost"], report["unmatched_ends"]), (0, 0, 0))
        self.assertEqual([mark["to_ns"] - mark["from_ns"] for mark in bookmarks], [20_001_000, 30_000_000])
        self.assertRegex(stderr, r"(?s)“request” took 20\.0\sms.*“request” took 30\.0\sms")
        self.assertRegex(report["warnings"][0], r"ranges around 2 slow spans were kept: 54\.0\sms of ")

    def test_a_threads_time_excludes_the_gaps_between_ranges(self):
        target = self.launch("--trigger", "request>20ms", "--keep", "1ms")
        target.send("begin main", "tick 5000", *make_request(30000), "tick 50000", *make_request(40000),
                    "tick 5000", "end main")
        self.wait_for_exit(self.recorder)
        first, second = self.get_json("bookmarks", "out")["bookmarks"]
        arguments = (f"--from={first['to_ns']}ns", f"--to={second['to_ns']}ns")
        self.run_cli("export", *arguments, "-o", "part.pvtrace", "out")

        for source, seconds, self_seconds in ((["out"], "0.074000", "0.004000"),
                                              ([*arguments, "out"], "0.042000", "0.002000"),
                                              (["part.pvtrace"], "0.042000", "0.002000")):
            tree = self.run_cli("report", *source).stdout

            self.assertRegex(tree, rf"\(tid \d+\) +{seconds}\s")
            self.assertRegex(tree, rf"\n    Self +{self_seconds} ")
            self.assertNotRegex(tree, r"\n  (Self|Lost time) ")

    def test_overlapping_ranges_are_merged_and_include_all_threads(self):
        target = self.launch("--trigger", "request>1ms", "--trigger", "load > 2ms", "--keep", "1ms")
        target.send("block-thread", "start outer", "zones 3000", *make_request(1500), "zones 1500",
                    "start load", "tick 2500", "stop load", "zones 3000", "start load", "tick 1500",
                    "stop load", "stop outer", "unblock-thread")
        self.wait_for_exit(self.recorder)
        report = self.get_report("out")

        self.assertEqual(self.list_step_numbers("out"), list(range(2000, 5500)))
        self.assertEqual(get_event_counts(report),
                         {"serve": 0, "wait": 0, "outer": 0, "request": 1, "load": 1, "step": 3500})
        self.assertEqual((report["unfinished"], len(report["threads"])), (0, 2))

    def test_a_hang_is_written_incrementally_and_survives_a_killed_recorder(self):
        target = self.launch("--trigger", "request>1ms", "--keep", "1ms")
        target.send("zones 3000", "begin request", "zones 4000")
        self.wait_for_trace("out", lambda: len(self.list_step_numbers("out")) >= 4999)
        self.recorder.kill()

        self.assertEqual(self.list_step_numbers("out")[:4999], list(range(2000, 6999)))
        self.assertEqual(self.get_report("out")["threads"][0]["open"], ["request", "step"])

    def test_a_span_that_outlasts_many_flushes_is_complete(self):
        target = self.launch("--trigger", "request>1ms", "--keep", "1ms")
        target.send("begin main", "zones 3000", "begin request")
        for round in range(1, 4):
            target.send("zones 2000")
            self.wait_for_trace("out", lambda: len(self.list_step_numbers("out")) >= round * 2000)
        target.send("end request", "zones 3000")
        self.wait_for_exit(self.recorder)
        (slow,) = (event for event in self.get_report("out")["events"] if event["name"] == "request")

        self.assertEqual((slow["count"], slow["total_ns"]), (1, 6_000_000))
        self.assertEqual(self.list_step_numbers("out"), list(range(2000, 10000)))

    def measure_scratch(self):
        """Returns the scratch file's size and its allocated disk space."""
        return max((file.st_size, file.st_blocks * 512) for file in map(os.stat, self.temporary_files))

    def test_discarded_data_frees_its_disk_space(self):
        target = self.launch("--trigger", "request>1ms", "--keep", "1ms")
        target.send("begin main", "zones 3000000", "tick 5000", "zones 1")
        wait_until(lambda: self.measure_scratch()[0] > 125_000 and self.measure_scratch()[1] < 25_000)
        target.send(*make_request(2000))
        self.wait_for_exit(self.recorder)

        self.assertEqual(summarize_first_tree(self.get_report("out")),
                         {"main": (0, {"request": (1, {}), "step": (1, {})})})

    def wait_for_flushes(self, target, n_zones=1, n_flushes=2):
        """Advances time, and waits until the trigger filter has scanned it, which takes two flushes."""
        target.send(f"zones {n_zones}")
        size = self.measure_scratch()[0]
        while n_flushes > 0:
            wait_until(lambda: self.measure_scratch()[0] > size, interval_s=0.01)
            size, before = self.measure_scratch()[0], size

            # More than this is a block, which is written whenever it fills.
            n_flushes -= size - before < 100

    def test_a_frame_that_outlasts_many_flushes_is_complete(self):
        target = self.launch("--trigger", "draw>1ms", "--keep", "1ms")
        target.send("zones 30000", "frame draw")
        self.wait_for_flushes(target, n_flushes=1)
        self.wait_for_flushes(target, 59999)
        target.send("frame draw", "zones 500", "frame draw", "zones 5000")
        self.wait_for_exit(self.recorder)

        self.assert_consecutive(numbers := self.list_step_numbers("out"))
        self.assertEqual((numbers[0], numbers[-1]), (29000, 90999))
        self.assertIn("around 1 slow span was", self.get_report("out")["warnings"][0])

    def test_a_frame_that_never_ends_is_a_hang_after_a_second(self):
        for us, numbers in [(990_000, []), (1_010_000, list(range(2000, 3005)))]:
            target = self.launch("--trigger", "draw>1ms", "--keep", "1ms")
            target.send("zones 3000", "frame draw", f"tick {us}", "zones 5", "mark last")
            self.wait_for_exit(self.recorder)

            self.assertEqual(self.list_step_numbers("out"), numbers)

    def test_a_timer_is_not_slow_for_being_paused(self):
        target = self.launch("--trigger", "timer>1ms", "--keep", "1ms")
        target.send("timer-start", "zones 500", "pause")
        self.wait_for_flushes(target, 5000)
        target.send("continue", "zones 499", "timer-stop", "zones 5000")
        self.wait_for_exit(self.recorder)

        self.assertEqual(self.get_report("out")["spans"], 0)

    def test_a_timer_that_becomes_slow_after_a_pause_is_complete(self):
        target = self.launch("--trigger", "timer>1ms", "--keep", "1ms")
        target.send("zones 30000", "timer-start", "zones 500", "pause")
        self.wait_for_flushes(target, 60000)
        target.send("continue", "zones 501", "timer-stop", "zones 5000")
        self.wait_for_exit(self.recorder)

        self.assertEqual(get_event_counts(self.get_report("out")), {"timer": 1, "step": 1000 + 61001 + 1000})

    def test_a_hang_without_children_is_written_and_counted(self):
        target = self.launch("--trigger", "request>1ms", arguments=())
        target.send("begin request")
        self.wait_for_trace("out", lambda: [["request"]] == [
            thread["open"] for thread in self.get_report("out")["threads"]])
        os.kill(target.pid, signal.SIGKILL)
        stderr = self.wait_for_exit(self.recorder, 128 + signal.SIGKILL).stderr

        self.assertIn("around 1 slow span was kept", stderr)
        self.assertIn("request", self.run_cli("bookmarks", "out").stdout)

    def test_a_loss_outside_the_kept_ranges_is_reported(self):
        target = self.start_target(CAPTURE_BUFFER="256K")
        recorder = self.attach_recorder(target.pid, "out", "--trigger", "step>100s")
        recorder.send_signal(signal.SIGSTOP)
        target.send("zones 200000")
        recorder.send_signal(signal.SIGCONT)

        self.assertRegex(self.stop_recorder(recorder).stderr,
                         r"19\d,?\d{3} spans were lost in the whole recording")

    def test_merging_triggered_traces_keeps_all_bookmarks(self):
        for name in ("one", "two"):
            self.run_cli("record", "-o", name, "--trigger", "request>1ms", "--", SCRIPTED_PROBES,
                         "--simulate",
                         feed="\n".join([*make_request(2000), *make_request(3000), ""]).encode())
        self.run_cli("merge", "-o", "out", "one", "two")
        bookmarks = self.get_json("bookmarks", "out")["bookmarks"]

        self.assertEqual(sorted(mark["to_ns"] - mark["from_ns"] for mark in bookmarks),
                         [2_000_000, 2_000_000, 3_000_000, 3_000_000])

    def test_exited_processes_use_little_memory(self):
        def measure_kb(fork_count):
            for _ in range(fork_count // 50):
                target.send(*["fork 3000"] * 50)
                self.wait_for_flushes(target, n_flushes=1)
            status = Path(f"/proc/{self.recorder.pid}/status").read_text()
            return int(re.search(r"RssAnon:\s*(\d+)", status)[1])

        if os.getenv("PV_SANITIZER"):
            self.skipTest("a sanitizer retains freed memory")
        target = self.launch("--trigger", "request>1ms", arguments=())
        before_kb = measure_kb(100)
        n_forks = 300 if IS_FULL_RUN else 150

        self.assertLess(measure_kb(n_forks) - before_kb, n_forks * 20)

    def test_a_child_is_not_slow_for_the_zone_that_it_was_forked_in(self):
        for flight in ("", "1M"):
            target = self.launch("--trigger", "request>1ms", CAPTURE_FLIGHT=flight)
            target.send("begin request", "fork 5000", "end request")

            self.assertIn("around 0 slow spans were kept: 0", self.wait_for_exit(self.recorder).stderr)

    @slow
    def test_nor_is_a_child_whose_start_was_observed(self):
        target = self.launch("--trigger", "request>2s", arguments=())
        target.send("begin request", "fork-idle 1", "end request")
        time.sleep(3)

        self.assertIn("around 0 slow spans were kept: 0", self.wait_for_exit(self.recorder).stderr)

    def test_a_trigger_applies_to_flight_recorder_history(self):
        target = self.start_target(CAPTURE_FLIGHT="1M")
        target.send("begin request", "zones 10", "end request")
        self.stop_recorder(self.attach_recorder(target.pid, "out", "--trigger", "request>1ns"))

        self.assertEqual(get_event_counts(self.get_report("out")), {"request": 1, "step": 10})

    def test_an_unmatched_trigger_name_gives_a_warning(self):
        self.launch("--trigger", "reqest>1ms").send(*make_request(5000))
        stderr = self.wait_for_exit(self.recorder).stderr

        self.assertIn("no zone, async span or frame named “reqest”", stderr)
        self.assertEqual(self.get_report("out")["spans"], 0)

    def test_bad_usage(self):
        for options, expected_error in [(["--trigger", "request"], "such as 'render>20ms'"),
                                        (["--trigger", ">1ms"], "such as 'render>20ms'"),
                                        (["--trigger", "a>20"], "--trigger"),
                                        (["--keep", "1s"], "requires --trigger")]:
            stderr = self.run_cli("record", "-o", "out", *options, "--", "true", status=2).stderr
            self.assertIn(expected_error, stderr)


if __name__ == "__main__":
    main()
