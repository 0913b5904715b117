"""The program dies, or its collector does. Whichever is left has all that it should."""

import os
import random
import re
import signal
import struct
import time
from pathlib import Path

from harness import (IS_FULL_RUN, SCRIPTED_TARGET, CliTestCase, ScriptedTarget, get_event_counts, main,
                     read_line, summarize_first_tree, summarize_tree, wait_until)
from scenario import SCENARIOS, SMALL_POOL

STATUSES = {"SIGKILL": -signal.SIGKILL, "SIGSEGV": -signal.SIGSEGV, "abort": -signal.SIGABRT, "_exit": 3}


def compute_expected_state(n_records):
    """The tree and the open zones of a thread of scenarios-death.c, once it has made `n_records` records."""
    n_iterations, step = divmod(n_records - 1, 4)
    inner = {"inner": (n_iterations + (step == 3), {})} if n_records > 2 else {}
    outer = {"outer": (n_iterations, inner)} if n_records > 1 else {}

    return ({"work": (0, outer)}, ["work", "outer", "inner"][:(1, 2, 3, 2)[step]]) if n_records else ({}, [])


class Program(CliTestCase):
    def kill_repeatedly(self, is_attached):
        generator = random.Random(4)
        innermost_zones = set()

        for round_index in range(200):
            cause = list(STATUSES)[round_index % 4]
            (self.directory / "progress").write_bytes(bytes(128))
            env = {} if is_attached else {"CAPTURE_OUTPUT": "out"}
            program = self.start_process(SCENARIOS, "die", cause, env=env)
            read_line(program.stdout)
            recorder = is_attached and self.attach_recorder(program.pid, "out")
            self.wait_for_exit(program, STATUSES[cause],
                               feed=b"%d\n" % round(2000 ** generator.uniform(0.4, 1)))
            if recorder:
                self.wait_for_exit(recorder)

            with self.subTest(round_index=round_index, cause=cause):
                innermost_zones |= self.check_trace(reads_tree=round_index % 5 == 0)
            if not IS_FULL_RUN and round_index >= 20 and {"outer", "inner"} <= innermost_zones:
                break

        self.assertLessEqual({"outer", "inner"}, innermost_zones)

    def check_trace(self, reads_tree):
        """Returns the innermost zones that were open."""
        report = self.get_report("out")
        threads = {thread["name"]: thread for thread in report["threads"]}
        record_counts = struct.unpack("Q56xQ56x", (self.directory / "progress").read_bytes())
        self.assertEqual([report[key] for key in ("lost", "unmatched_ends", "warnings")], [0, 0, []])

        # It may have died between a record and the counting of it.
        for name, n_records in zip(("first", "second"), record_counts):
            thread = threads.get(name, {"tree": [], "open": []})
            self.assertIn((summarize_tree(thread["tree"]), thread["open"]),
                          [compute_expected_state(n_records), compute_expected_state(n_records + 1)])

        if reads_tree:
            ending = self.run_cli("report", "out").stdout.partition("\nOpen zones by thread\n")[2]
            self.assertEqual(dict(re.findall(r"(?m)^  (\w+) \(tid \d+\) +(.*)$", ending)),
                             {name: " › ".join(thread["open"]) for name, thread in threads.items()})

        return {thread["open"][-1] for thread in threads.values()}

    def test_dies_200_times_while_attached(self):
        self.kill_repeatedly(is_attached=True)

    def test_dies_200_times_while_recording_itself(self):
        self.kill_repeatedly(is_attached=False)


class Collector(CliTestCase):
    BUFFER_BYTES = 4 << 20
    ACTIVE_EPOCH, HEARTBEAT = 256, 384

    def setUp(self):
        super().setUp()
        self.target = ScriptedTarget(self.start_process(SCRIPTED_TARGET,
                                                        env={"CAPTURE_BUFFER": str(self.BUFFER_BYTES)}))
        self.proc = Path(f"/proc/{self.target.pid}")
        [self.segment] = [fd for fd in (self.proc / "fd").iterdir() if "libcapture" in os.readlink(fd)]

    def read_header(self, offset):
        with self.segment.open("rb") as segment:
            return struct.unpack("I", os.pread(segment.fileno(), 4, offset))[0]

    def wait_for_polls(self, n_polls):
        last = self.read_header(self.HEARTBEAT) + n_polls
        wait_until(lambda: self.read_header(self.HEARTBEAT) >= last)

    def count_private_bytes(self):
        return int(re.search(r"RssAnon:\s*(\d+)", (self.proc / "status").read_text())[1]) * 1024

    @staticmethod
    def signal_and_wait(recorder, number):
        """Leaves it unreaped, as a busy shell would."""
        recorder.send_signal(number)
        os.waitid(os.P_PID, recorder.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def assert_new_attach_works(self):
        recorder = self.attach_recorder(self.target.pid, "again")
        self.target.send("zones 100000")
        self.stop_recorder(recorder)

        report = self.get_report("again")
        self.assertEqual((get_event_counts(report), report["warnings"]), ({"zone": 100000}, []))

    def test_stopped_it_holds_up_nothing_and_memory_stays_within_the_buffer(self):
        recorder = self.attach_recorder(self.target.pid, "out")
        self.target.send("begin", "zones 1")
        private_bytes = self.count_private_bytes()
        self.signal_and_wait(recorder, signal.SIGSTOP)
        self.target.send("zones 3000000")

        self.assertLess(self.count_private_bytes() - private_bytes, 100_000)
        self.assertTrue(self.BUFFER_BYTES / 2 < self.segment.stat().st_blocks * 512 <= self.BUFFER_BYTES)
        self.assertIn("already being recorded",
                      self.run_cli("record", "-o", "other", "--attach", self.target.pid, status=1).stderr)

        recorder.send_signal(signal.SIGCONT)
        self.target.send("end")
        self.stop_recorder(recorder)
        report = self.get_report("out")
        self.assertGreater(report["lost"], 2_000_000)
        self.assertEqual(summarize_first_tree(report),
                         {"held": (1, {"zone": (3_000_001 - report["lost"], {})})})

    def test_program_becomes_idle_after_the_collector_is_killed(self):
        self.signal_and_wait(self.attach_recorder(self.target.pid), signal.SIGKILL)
        self.assertNotEqual(self.read_header(self.ACTIVE_EPOCH), 0)
        self.target.send("zones 20000")

        self.assertEqual(self.read_header(self.ACTIVE_EPOCH), 0)
        self.assert_new_attach_works()

    def test_next_collector_frees_the_full_buffer_of_a_killed_one(self):
        for n_zones_after in (0, 20000):
            recorder = self.attach_recorder(self.target.pid)
            self.signal_and_wait(recorder, signal.SIGSTOP)
            self.target.send("zones 1000000")
            recorder.kill()
            os.waitid(os.P_PID, recorder.pid, os.WEXITED | os.WNOWAIT)
            self.target.send(f"zones {n_zones_after}")

            self.assertEqual(self.read_header(self.ACTIVE_EPOCH) == 0, n_zones_after > 0)
            self.assert_new_attach_works()
            self.assertLess(self.segment.stat().st_blocks * 512, self.BUFFER_BYTES / 8)

    def test_killed_collectors_file_lacks_at_most_the_last_second(self):
        recorder = self.attach_recorder(self.target.pid, "out")
        self.wait_for_polls(2)
        self.target.send("begin", "zones 1234")

        # The rounds are waited for too, since a loaded machine may not have let it run in that second.
        time.sleep(1)
        self.wait_for_polls(3)
        self.signal_and_wait(recorder, signal.SIGKILL)

        [thread] = self.get_report("out")["threads"]
        self.assertEqual(summarize_tree(thread["tree"]), {"held": (0, {"zone": (1234, {})})})


class DroppedRecords(CliTestCase):
    def test_losses_of_threads_without_a_chunk_are_reported_while_recording(self):
        recorder = self.start_recorder("out", "--", SCENARIOS, "overflow-with-threads", "wait",
                                       env=SMALL_POOL)
        read_line(recorder.stdout)

        def count_all():
            report = self.get_report("out")
            return report["spans"] + report["lost"]

        self.wait_for_trace("out", lambda: count_all() == 200001 + 100 * 1001)
        self.wait_for_exit(recorder, feed=b"0\n")
        self.assertEqual(count_all(), 200001 + 100 * 1001)


class FinalStacks(CliTestCase):
    def test_recursion_is_counted_and_a_long_path_keeps_its_ends(self):
        self.run_cli("record", "-o", "out", "--", SCENARIOS, "stay-deep")
        outer, inner = (" › ".join(map(str, levels)) for levels in (range(4), range(19, 30)))

        self.assertIn(f"  {outer} › (15 more) › {inner} › again ×500\n",
                      self.run_cli("report", "out").stdout)

    def test_a_thread_that_exited_earlier_is_marked(self):
        self.run_cli("record", "-o", "out", "--", SCENARIOS, "exit-thread")

        self.assertRegex(self.run_cli("report", "out").stdout,
                         r"\n  leaver \(tid \d+\), when it exited  left open\n")

    def test_a_range_or_a_filter_that_leaves_them_out_does_not_list_them(self):
        self.run_cli("record", "-o", "out", "--", SCENARIOS, "exit-thread")

        for option in ("--to=1us", "--match=destructor"):
            self.assertNotIn("Open zones", self.run_cli("report", option, "out").stdout)


if __name__ == "__main__":
    main()
