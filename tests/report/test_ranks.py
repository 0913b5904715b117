"""`report` on several processes: process filters, --per-process, and the imbalance report."""

import csv
import io
import json

from harness import CliTestCase, get_event_counts, main, summarize_tree
from scripts import MS, zone


def make_job(solve_ms, wait="barrier", ranks=None, n_steps=2, work="solve"):
    """Each step, every process solves for its own time, and then waits until 1 ms after the slowest."""
    step_ms = max(solve_ms) + 1
    calls = []
    for i, ms in enumerate(solve_ms):
        calls += [("process", 100 + i, "app", "ab"[2 * i >= len(solve_ms)]),
                  ("thread", i, 100 + i, "main", 0)]
        calls += [("rank", i, ranks[i])] if ranks and ranks[i] is not None else []
        for at in range(0, n_steps * step_ms, step_ms):
            barrier = zone(i, wait, at + ms, at + step_ms)
            calls += zone(i, "step", at, at + step_ms, zone(i, work, at, at + ms),
                          barrier) if work else barrier
    return calls


# The processes are not in the order of their ranks, and rank 0 alone saves.
FOUR = [*make_job([20, 20, 50, 20], ranks=[1, 0, 2, 3]), *zone(1, "io/save", 110, 130),
        ("start", 2, 110 * MS, "", "send", 1), ("stop", 2, 114 * MS, "", "send", 1),
        ("counter", 0, 120 * MS, "", "depth", 5), ("counter", 2, 120 * MS, "", "depth", 9),
        ("log", 0, 121 * MS, "", "audit", "one"), ("log", 2, 121 * MS, "", "audit", "two"),
        ("finish", 150 * MS)]


class Ranks(CliTestCase):
    def setUp(self):
        super().setUp()
        self.write_trace("four", FOUR)

    def get_lines(self, *options, path="four"):
        return [" ".join(line.split()) for line in self.run_cli("report", *options,
                                                                path).stdout.splitlines()]

    def get_imbalance(self, calls, *options):
        self.write_trace("job", [*calls, ("finish", 10000 * MS)])
        return self.get_report(*options, "job")["imbalance"]

    def test_imbalance_table(self):
        self.assertEqual(self.get_lines("--format=imbalance")[2:], [
            "The straggler is rank 2 on b: it was busy for 100 ms against a mean of 60.0 ms, "
            "and “solve” took it 45.0 ms more than the mean.",
            "",
            "Time in each event, over 4 ranks:",
            "Name Group Min Mean Max Max/mean Straggler",
            "solve 40.0 ms 55.0 ms 100 ms 1.82× rank 2 on b",
            "save io 0 ns 5.00 ms 20.0 ms 4.00× rank 0 on a ran in 1 of 4",
            "send 0 ns 1.00 ms 4.00 ms 4.00× rank 2 on b ran in 1 of 4",
            "step 102 ms 102 ms 102 ms 1.00× rank 2 on b",
            "barrier 2.00 ms 47.0 ms 62.0 ms 1.32× rank 2 on b waiting"])

    def test_imbalance_json(self):
        found = self.get_report("four")["imbalance"]
        self.assertEqual((found["over"], found["straggler"]), ("ranks", 2))
        self.assertEqual([(one["process"], one["busy_ns"] / MS,
                           one["wait_ns"] / MS) for one in found["members"]],
                         [(1, 60, 62), (0, 40, 62), (2, 100, 2), (3, 40, 62)])
        self.assertEqual(found["events"][1], {
            "group": "io", "name": "save", "kind": "zone", "min_ns": 0, "mean_ns": 5 * MS, "max_ns": 20 * MS,
            "min_process": 0, "max_process": 1, "straggler": 1, "ran_in": 1, "wait": False})

    def test_imbalance_follows_the_range_and_filters(self):
        def rows(*options):
            found = self.get_report(*options, "four")["imbalance"]
            return found["straggler"], [(row["name"], row["min_ns"] / MS, row["mean_ns"] / MS,
                                         row["max_ns"] / MS)
                                        for row in found["events"]]

        self.assertEqual(rows("--from=10ms", "--to=30ms", "--match=solve"), (2, [("solve", 10, 12.5, 20)]))
        self.assertEqual(rows("--from=115ms"), (1, [("save", 0, 3.75, 15)]))
        self.assertEqual(rows("--rank=1,3", "--match=barrier"), (None, [("barrier", 62, 62, 62)]))
        self.assertEqual([row[0] for row in rows("--sort=max", "--thread=main")[1]],
                         ["step", "solve", "barrier", "save"])

    def test_ranks_that_wait_longest_are_not_stragglers(self):
        for wait in ("barrier", "MPI_Recv", "haloWait", "meet"):
            for solve_ms, slow in (([10, 50], 1), ([50, 10], 0), ([10] * 7 + [500], 7), ([2, 50, 50, 60], 3)):
                with self.subTest(wait=wait, solve_ms=solve_ms):
                    found = self.get_imbalance(make_job(solve_ms, wait, n_steps=3))
                    self.assertEqual((found["over"], found["straggler"]), ("processes", slow))
                    self.assertEqual({row["name"]: (row["wait"],
                                                    row["straggler"]) for row in found["events"]},
                                     {"solve": (False, slow), "step": (False, slow), wait: (True, slow)})

    def test_wait_is_detected_when_one_rank_leaves_it_late(self):
        calls = make_job([10] * 7 + [100], "meet", n_steps=4)
        calls += zone(0, "meet", 500, 800)
        self.assertEqual(self.get_imbalance(calls)["straggler"], 7)

    def test_work_that_ends_together_by_chance_is_no_wait(self):
        calls = [call for i in range(2) for call in (("process", i + 1, "app", "a"),
                                                     ("thread", i, 1, "t", 0))]
        for at in range(0, 400, 100):
            calls += zone(0, "solve", at + 60, at + 100) + zone(1, "solve", at + 60, at + 70)
            calls += zone(1, "solve", at + 90, at + 100)
        found = self.get_imbalance(calls)
        self.assertEqual((found["straggler"], found["events"][0]["wait"]), (0, False))

    def test_work_while_other_ranks_are_in_a_barrier_is_no_wait(self):
        # The clocks of the fast ranks are 2 ms off, so they appear to restart before the slow one finishes.
        calls = [call for i in range(4) for call in [("process", i, "app", "a"), ("thread", i, i, "main", 0)]]
        for i in range(4):
            for at in range(2 * (i == 2), 300, 101):
                end = at + (100 if i == 2 else 10)
                calls += [*zone(i, "solve", at, end), *zone(i, "barrier", end, at + 101)]

        self.assertEqual(self.get_imbalance(calls)["straggler"], 2)

    def test_straggler_whose_work_is_in_no_zone(self):
        self.assertEqual(self.get_imbalance(make_job([10, 10, 50], work=None))["straggler"], 2)

    def test_even_job_has_no_straggler(self):
        self.assertIsNone(self.get_imbalance(make_job([100, 102, 101]))["straggler"])
        self.assertIn("There is no straggler", self.get_lines("--format=imbalance", path="job")[2])

    def test_a_rank_is_all_of_its_processes(self):
        found = self.get_imbalance(make_job([30, 40, 30, 90], ranks=[0, 1, 0, None]))
        self.assertEqual([(one["process"], one["busy_ns"] / MS) for one in found["members"]],
                         [(0, 120), (1, 80)])
        self.assertIn("1 process has no rank, and is excluded.",
                      self.get_lines("--format=imbalance", path="job")[2])

    def test_a_thousand_ranks(self):
        found = self.get_imbalance(make_job([10] * 617 + [30] + [10] * 382, "meet", ranks=range(1000)))
        solve = found["events"][0]
        self.assertEqual((found["straggler"], solve["min_ns"], solve["mean_ns"], solve["max_ns"]),
                         (617, 20 * MS, 20040000, 60 * MS))
        self.assertEqual(len(self.get_report("--per-process", "job")["per_process"]), 1000)

    def test_one_process_has_nothing_to_compare(self):
        self.assertNotIn("imbalance", self.get_report("--rank=2", "four"))
        self.assertIn("needs at least two processes", self.get_lines("--format=imbalance", "--rank=2")[2])

    def test_process_filters(self):
        for option in ("--rank=2", "--process=102"):
            report = self.get_report(option, "four")
            self.assertEqual(get_event_counts(report), {"step": 2, "solve": 2, "barrier": 2, "send": 1})
            self.assertEqual([thread["pid"] for thread in report["threads"]], [102])
            self.assertEqual(report["counters"][0]["min_value"], 9)
        self.assertEqual(get_event_counts(self.get_report("--rank=0-1,3", "--process=app", "four"))["solve"],
                         6)
        self.assertEqual(self.get_lines("--rank=2")[0],
                         "rank 2 on b, app, pid 102, 150 ms: 7 spans, none lost")

    def test_exports_apply_process_filters(self):
        events = json.loads(self.run_cli("report", "--format=chrome", "--rank=2",
                                         "four").stdout)["traceEvents"]
        self.assertEqual({event["pid"] for event in events if event["ph"] != "M"}, {102})
        self.run_cli("export", "--format=logs", "-o", "logs", "--rank=2", "four")
        self.assertEqual((self.directory / "logs/audit_0.txt").read_text(), "two\n")
        self.assertIn("only by time", self.run_cli("export", "-o", "a.pvtrace", "--rank=2", "four",
                                                   status=1).stderr)

    def test_info_lists_the_ranks(self):
        self.assertRegex(self.run_cli("info", "four").stdout, r"(?m)^ +0 +a +101 +app ")

    def test_invalid_process_filters(self):
        for options, status, stderr_text in ((["--rank=9"], 1, "No process has a rank in “9”"),
                                             (["--process=x"], 1, "No process has the name or pid “x”"),
                                             (["--rank=0", "--process=102"], 1, "both"),
                                             (["--rank=0", "--thread=102"], 1, "No thread"),
                                             (["--rank=3-1"], 2, "not a list of ranks"),
                                             (["--rank="], 2, "not a list"),
                                             (["--per-process", "--format=dot"], 2, "support --per-process")):
            self.assertIn(stderr_text, self.run_cli("report", *options, "four", status=status).stderr)

    def test_per_process_reports(self):
        report = self.get_report("--per-process", "--merge-threads", "four")
        self.assertEqual([(part["process"], {event["name"]: event["time_ns"] / MS
                                             for event in part["events"]})
                          for part in report["per_process"]][1:3],
                         [(0, {"step": 102, "solve": 40, "barrier": 62}),
                          (2, {"step": 102, "solve": 100, "barrier": 2, "send": 4})])
        self.assertEqual([(tree["pid"], tree["tid"]) for tree in report["threads"]],
                         [(101, None), (100, None), (102, None), (103, None)])
        self.assertEqual(summarize_tree(report["threads"][3]["tree"]),
                         {"step": (2, {"solve": (2, {}), "barrier": (2, {})})})

        text = self.run_cli("report", "--per-process", "--format=csv", "--match=solve", "four").stdout
        self.assertEqual([(row["rank"], row["pid"], row["host"], int(row["total_ns"]) / MS)
                          for row in csv.DictReader(io.StringIO(text))],
                         [("0", "101", "a", 40), ("1", "100", "a", 40), ("2", "102", "b", 100),
                          ("3", "103", "b", 40)])

        for name in ("tree", "table", "timers"):
            lines = self.get_lines("--per-process", "--rank=0,2", f"--format={name}")
            self.assertEqual([line for line in lines if line.startswith("rank")],
                             ["rank 0 on a, app, pid 101, 150 ms: 7 spans, none lost",
                              "rank 2 on b, app, pid 102, 150 ms: 7 spans, none lost"])


if __name__ == "__main__":
    main()
