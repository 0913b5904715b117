"""Lost time in the reports, on a trace with fixed times."""

import csv
import re
import signal

from harness import CliTestCase, main
from scripted_probes import ScriptedProbesTestCase
from scripts import MAIN, MS, ONE_THREAD, probe, zone

# The second loss covers time in "load", in "run" and outside any zone.
LOSSES = [
    *ONE_THREAD,
    *zone(MAIN, "run", 0, 70, zone(MAIN, "step", 1, 9), zone(MAIN, "load", 30, 60)),
    ("loss", MAIN, 10 * MS, 20 * MS, 5),
    ("loss", MAIN, 45 * MS, 80 * MS, 7),
    probe("begin", MAIN, 90, "open"),
    ("loss", MAIN, 96 * MS, 100 * MS, 1),
    ("finish", 100 * MS),
]


class LostTime(CliTestCase):
    def setUp(self):
        super().setUp()
        self.write_trace("lossy", LOSSES)

    def get_times_ms(self, *arguments):
        report = self.get_report(*arguments, "lossy")
        times = {event["name"]: (event["self_ns"] / MS, event.get("lost_ns", 0) / MS)
                 for event in report["events"]}
        return times, report["threads"][0].get("lost_ns", 0) / MS, report["lost_ns"] / MS

    def test_it_is_no_part_of_self_time(self):
        self.assertEqual(self.get_times_ms(),
                         ({"run": (12, 20), "step": (8, 0), "load": (15, 15), "open": (6, 4)}, 10, 49))

    def test_it_is_clipped_to_the_range(self):
        self.assertEqual(self.get_times_ms("--from=15ms", "--to=50ms"),
                         ({"run": (10, 5), "load": (15, 5)}, 0, 10))

    def test_timeline_exports_keep_it_out_of_self_time(self):
        for name in ("chrome", "perfetto", "speedscope"):
            for arguments, expected in (
                    ([], {"run": 12, "step": 8, "load": 15, "open": 6, "[lost time]": 49}),
                    (["--from=15ms", "--to=50ms"], {"run": 10, "load": 15, "[lost time]": 10})):
                self.run_cli("export", f"--format={name}", *arguments, "-o", name, "lossy")
                report = self.get_report(name)

                self.assertEqual({event["name"]: event["self_ns"] / MS for event in report["events"]},
                                 expected, name)

    def test_the_tree_has_a_row_under_each_parent(self):
        for arguments in ([], ["--merge-threads"]):
            rows = re.findall(r"(?m)^( +\w+(?: time)?) +0\.0(\d\d)000 ",
                              self.run_cli("report", *arguments, "lossy").stdout)

            self.assertEqual([(name, int(time_ms)) for name, time_ms in rows], [
                ("  run", 70), ("    load", 30), ("      Lost time", 15), ("      Self", 15),
                ("    step", 8), ("    Lost time", 20), ("    Self", 12),
                ("  open", 10), ("    Lost time", 4), ("    Self", 6), ("  Lost time", 10), ("  Self", 10)])

    def test_the_flat_reports_have_one_row(self):
        self.assertRegex(self.run_cli("report", "--format=table", "lossy").stdout, r"\nLost time +49.0 ms\n")
        self.assertEqual(self.run_cli("report", "--bottom-up", "lossy").stdout.count("Lost time"), 1)
        self.assertRegex(self.run_cli("report", "--bottom-up", "lossy").stdout, r"Lost time +0.049000 ")

    def test_csv_has_one_row(self):
        rows = list(csv.reader(self.run_cli("report", "--format=csv", "lossy").stdout.splitlines()))

        self.assertEqual({column: cell for column, cell in zip(rows[0], rows[-1], strict=True) if cell},
                         {"name": "Lost time", "kind": "lost", "time_ns": str(49 * MS)})

    def test_folded_stacks_have_a_frame_under_each_parent(self):
        lines = self.run_cli("report", "--format=folded", "lossy").stdout.splitlines()

        self.assertCountEqual([line for line in lines if "[lost time]" in line],
                              [f"{parents}[lost time] {time_ms * MS}" for parents, time_ms in
                               [("", 10), ("run;", 20), ("run;load;", 15), ("open;", 4)]])


class LostIdRecords(ScriptedProbesTestCase):
    def get_outcome(self, *calls):
        """Returns the finished, unfinished and lost spans of a "job" that starts before `calls`."""
        self.write_trace("in", [*ONE_THREAD, ("start-id", MAIN, 1 * MS, "", "job", 7),
                                *((call, MAIN, time_ms * MS, "", "job", value)
                                  for time_ms, (call, value) in enumerate(calls, 2)),
                                ("finish", 100 * MS)])
        report = self.get_report("in")
        return report["spans"], report["unfinished"], report["lost"]

    def test_a_span_is_lost_only_if_a_dropped_record_may_be_its_own(self):
        start, end, pause = (("lost-id", record) for record in range(3))

        self.assertEqual(self.get_outcome(end), (0, 0, 1))
        self.assertEqual(self.get_outcome(start), (0, 1, 0))
        self.assertEqual(self.get_outcome(end, ("stop-id", 7)), (1, 0, 0))
        self.assertEqual(self.get_outcome(end, start, ("stop-id", 7)), (0, 0, 1))
        self.assertEqual(self.get_outcome(pause, ("stop-id", 7)), (0, 0, 1))
        self.assertEqual(self.get_outcome(end, start, ("start-id", 7), ("stop-id", 7)), (1, 0, 1))

    def test_a_timer_whose_stop_is_dropped_does_not_stay_unfinished(self):
        target = self.start_target(CAPTURE_BUFFER="256K")
        recorder = self.attach_recorder(target.process.pid, "out")
        target.send("timer-start")
        recorder.send_signal(signal.SIGSTOP)
        target.send("zones 100000", "timer-stop")
        recorder.send_signal(signal.SIGCONT)
        self.wait_for_exit(target.process)
        self.wait_for_exit(recorder)
        report = self.get_report("out")

        self.assertEqual((report["spans"] + report["lost"], report["unfinished"]), (100001, 0))


class IncompleteTraces(CliTestCase):
    def test_a_truncated_file_is_reported_as_incomplete(self):
        self.write_trace("in", [*ONE_THREAD, *zone(MAIN, "run", 0, 1), ("flush", 2 * MS),
                                *zone(MAIN, "run", 3, 4), ("finish", 5 * MS)])
        data = (self.directory / "in").read_bytes()
        (self.directory / "truncated").write_bytes(data[:len(data) // 4])

        self.assertEqual([self.get_report(path)["incomplete"] for path in ("in", "truncated")], [False, True])
        self.assertIn(", incomplete\n", self.run_cli("report", "truncated").stdout)

    def test_the_uncoded_warnings_of_release_1_0_are_recognized(self):
        for text, is_incomplete in (
                ("Some values, marks, log lines or stops were dropped for lack of room.", True),
                ("The buffer was full when a snapshot was taken, so that lacked some records.", True),
                ("A warning about no missing data.", False)):
            self.write_trace("in", [*ONE_THREAD, *zone(MAIN, "run", 0, 1), ("warning", text),
                                    ("finish", 5 * MS)])
            self.run_cli("pack", "-o", "packed", "in")

            for path in ("in", "packed"):
                self.assertEqual(self.get_report(path)["incomplete"], is_incomplete, text)
                self.assertIn(", incomplete\n" if is_incomplete else ", none lost\n",
                              self.run_cli("report", path).stdout)


if __name__ == "__main__":
    main()
