"""Tests prof-trace merge: clock alignment, preserved contents, and one file for each MPI rank."""

import json
import os
import random
import re
import resource
import shutil
import subprocess
import time

from harness import EXAMPLES, MPI, PROF_TRACE, ScriptedTarget, get_event_counts, main, slow
from scripted_probes import SCRIPTED_PROBES, ScriptedProbesTestCase
from scripts import MS

WALL = 1_800_000_000_000 * MS


class MergeTestCase(ScriptedProbesTestCase):
    def write_rank(self, path, host="a", wall=WALL, monotonic=1000 * MS, marks=(), work=(0, 10 * MS)):
        self.write_trace(path, [
            ("origin", wall, monotonic), ("process", 7, path, host), ("thread", 0, 7, "main", 0),
            ("begin", 0, work[0], "", "work", 1), ("end", 0, work[1], "", "work", 1),
            *(("mark", 0, round(time), "", "sync", 0) for time in marks),
            ("finish", round(max([work[1], *marks])))])

    def get_start_times(self, path, name):
        """The starts of that event's spans, by process."""
        times = {}
        for span in self.list_spans(path):
            if span["name"] == name:
                times.setdefault(span["process"], []).append(int(span["start_ns"]))
        return times


class LargeInputs(MergeTestCase):
    """Opening several files reads a large one in place. `merge` copies it, and gives the expected results."""

    SPAN_COUNT = 24_000

    def write_inputs(self):
        events = [{"ph": "X", "pid": 5, "tid": index % 2, "name": ("load", "work", "parse")[index % 3],
                   "ts": index * 10, "dur": 1 + index % 7} for index in range(self.SPAN_COUNT)]
        events += [{"ph": "C", "pid": 5, "tid": 0, "name": "queue", "ts": index * 50,
                    "args": {"value": index % 9}}
                   for index in range(3000)]
        events += [{"ph": phase, "pid": 5, "tid": thread, "cat": "net", "name": "request",
                    "id": number, "ts": start}
                   for phase, thread, number, start in [("b", 0, 1, 5), ("e", 1, 1, 900), ("b", 1, 2, 70)]]
        events.append({"ph": "B", "pid": 5, "tid": 2, "name": "hung", "ts": 40, "args": {"key": "a"}})
        for event in events:
            event["ts"] += WALL // 1000
        (self.directory / "large.json").write_text(json.dumps(events))
        self.run_cli("pack", "-o", "large", "large.json")
        self.write_rank("small", wall=WALL - 3 * MS)

    def test_results_equal_those_of_a_merged_file_in_either_order(self):
        self.write_inputs()
        for paths in ("small", "large"), ("large", "small"):
            self.run_cli("merge", "-o", "merged", *paths)
            for command in (["report", "--format=csv"],
                            ["report", "--format=csv", "--from=50ms", "--to=90ms"],
                            ["export", "--format=spans-csv", "-o", "-"]):
                with self.subTest(paths=paths, command=command):
                    actual = self.run_cli(*command, *paths).stdout.splitlines()
                    expected = self.run_cli(*command, "merged").stdout.splitlines()
                    pairs = zip(actual, expected, strict=True)
                    self.assertEqual([pair for pair in pairs if pair[0] != pair[1]][:3], [])

    def test_saved_file_has_the_spans_of_all_inputs(self):
        self.write_inputs()
        self.run_cli("merge", "-o", "merged", "small", "large")
        self.run_cli("pack", "-o", "saved", "small", "large")
        (self.directory / "large").unlink()
        self.assertTrue(self.list_spans("saved") == self.list_spans("merged"))


class Clocks(MergeTestCase):
    def test_wall_clocks_align_hosts_and_the_monotonic_clock_aligns_one_host(self):
        self.write_rank("a0")
        self.write_rank("a1", wall=WALL + 53 * MS, monotonic=1003 * MS)
        self.write_rank("b0", host="b", wall=WALL - 2 * MS, monotonic=77 * MS)
        result = self.run_cli("merge", "-o", "out", "a0", "a1", "b0")

        self.assertEqual(self.get_start_times("out", "work"), {"a0": [2 * MS], "a1": [5 * MS], "b0": [0]})
        self.assertRegex(result.stdout, r"(?m)^b .* not known +b0$")
        self.assertIn("Hosts are aligned by their wall clocks", result.stderr)
        self.assertEqual(self.get_report("a0", "a1")["warnings"], [])

    def test_marks_correct_skew_and_drift(self):
        true_times = [(100 + 1000 * n) * MS for n in range(10)]
        self.write_rank("r0", marks=true_times)
        self.write_rank("r1", "b", WALL + 9000 * MS,
                        marks=[(time - 40 * MS) * (1 + 200e-6) for time in true_times])
        self.write_rank("r2", "c", WALL - 5000 * MS,
                        marks=[(time + 70 * MS) * (1 - 50e-6) for time in true_times])
        result = self.run_cli("merge", "--align", "sync", "-o", "out", "r0", "r1", "r2")
        times = self.get_start_times("out", "sync")

        for rank in times:
            for actual, expected in zip(times[rank], true_times, strict=True):
                self.assertAlmostEqual(actual, expected + 70 * MS, delta=2)
        self.assertRegex(result.stdout, r"(?s)-200\.0 ppm.*r1.*\+50\.0 ppm.*r2")
        self.assertRegex(self.get_report("out")["warnings"][0], r"by the mark “sync”, to within [012]\sns")

    def test_a_late_mark_widens_the_uncertainty_and_moves_nothing(self):
        true_times = [(100 + 1000 * n) * MS for n in range(9)]
        self.write_rank("r0", marks=true_times)
        self.write_rank("r1", "b", marks=[time + 3 * MS * (time == true_times[-1]) for time in true_times])
        result = self.run_cli("merge", "--align", "sync", "-o", "out", "r0", "r1")

        self.assertEqual(self.get_start_times("out", "work"), {"r0": [0], "r1": [0]})
        self.assertRegex(result.stderr, r"to within 3\.00\sms")

    def test_the_stated_uncertainty_covers_the_true_error(self):
        generator = random.Random(8)
        true_times = [(100 + 10 * n) * MS for n in range(3000)]
        self.write_rank("r0", marks=[time + generator.uniform(0, 20_000) for time in true_times])
        self.write_rank("r1", "b",
                        marks=[(time + generator.uniform(0, 20_000)) * (1 + 30e-6) + 5 * MS
                               for time in true_times],
                        work=[round(time * (1 + 30e-6)) + 5 * MS for time in (20_000 * MS, 20_001 * MS)])
        stderr = self.run_cli("merge", "--align", "sync", "-o", "out", "r0", "r1").stderr
        starts = self.get_start_times("out", "work")
        stated_ns = 1000 * float(re.search(r"to within ([\d.]+)\sµs", stderr)[1])

        self.assertLess(abs(starts["r1"][0] - starts["r0"][0] - 20_000 * MS), 3000)
        self.assertTrue(15_000 < stated_ns < 25_000, stated_ns)

    def test_one_or_two_marks_report_their_uncertainty(self):
        for marks, pattern in [([5 * MS], "drift and the error are not known"),
                               ([5 * MS, 1005 * MS + 100_000], r"to within 50\.0\sµs")]:
            self.write_rank("r0", marks=[MS, 1001 * MS][:len(marks)])
            self.write_rank("r1", "b", marks=marks)
            stderr = self.run_cli("merge", "--align", "sync", "-o", "out", "r0", "r1").stderr
            self.assertRegex(stderr, pattern)
            self.assertEqual(*self.get_start_times("out", "sync").values())

    def test_late_marks_close_together_do_not_scale_durations(self):
        self.write_rank("r0", marks=[10 * MS, 20 * MS, 30 * MS])
        self.write_rank("r1", "b", marks=[10 * MS, 20 * MS, 34 * MS])
        stderr = self.run_cli("merge", "--align", "sync", "-o", "out", "r0", "r1").stderr

        self.assertEqual([span["duration_ns"] for span in self.list_spans("out") if span["name"] == "work"],
                         [str(10 * MS)] * 2)
        self.assertRegex(stderr, r"to within 4\.00\sms")

    def test_a_large_consistent_drift_is_corrected(self):
        self.write_rank("r0", marks=[10 * MS, 20 * MS, 30 * MS])
        self.write_rank("r1", "b", marks=[11 * MS, 22 * MS, 33 * MS])
        self.run_cli("merge", "--align", "sync", "-o", "out", "r0", "r1")

        self.assertEqual(*self.get_start_times("out", "sync").values())

    def test_origins_may_differ_by_up_to_36_years(self):
        year = 365 * 86_400_000 * MS
        self.write_rank("now", marks=[MS])
        self.write_rank("old", "b", WALL - 30 * year)
        self.run_cli("merge", "-o", "out", "now", "old")
        self.assertEqual(self.get_start_times("out", "work"), {"now": [30 * year], "old": [0]})

        for wall in (1, 2**63 - 1, -2**63):
            self.write_rank("far", "b", wall, wall, marks=[MS])
            stderr = self.run_cli("merge", "-o", "out", "far", "now", status=1).stderr
            self.assertIn("is over 36 years", stderr)
            self.run_cli("merge", "--align=sync", "-o", "out", "far", "now")


class Contents(MergeTestCase):
    def test_every_span_and_attribute_survives(self):
        self.run_cli("record", "-o", "packed", "--", EXAMPLES / "probes")
        self.run_process(EXAMPLES / "timers", env={"CAPTURE_OUTPUT": "raw"})
        self.run_cli("record", "-o", "open", "--", SCRIPTED_PROBES,
                     feed=b"end a\nbegin b\nstart c\nzones 2\n")
        self.run_cli("bookmarks", "--add", "look here", "--from", "1ns", "open")
        self.run_cli("merge", "-o", "two", "packed", "raw")
        self.run_cli("merge", "-o", "out", "two", "open")

        def list_comparable_spans(*paths):
            moved = {"thread_id", "start_ns", "end_ns"}
            return sorted([value for key, value in span.items() if key not in moved]
                          for path in paths for span in self.list_spans(path))

        self.assertEqual(list_comparable_spans("out"), list_comparable_spans("packed", "raw", "open"))
        report = self.get_report("out")
        self.assertEqual((report["unfinished"], report["unmatched_ends"]), (2, 1))
        self.assertRegex(report["warnings"][0], "^open: .*“a”")
        self.assertIn("look here", self.run_cli("bookmarks", "out").stdout)

    def test_a_directory_expands_to_its_traces_except_the_output(self):
        (self.directory / "job").mkdir()
        for name in ("run-10", "run-2"):
            self.write_rank(f"job/{name}.pvtrace")
        (self.directory / "job/notes.txt").write_text("not a trace")

        processes = self.get_report("job", "job/run-2.pvtrace")["processes"]
        self.assertEqual([process["name"] for process in processes],
                         ["job/run-2.pvtrace", "job/run-10.pvtrace"])
        for _ in range(2):
            self.run_cli("merge", "-o", "job/all.pvtrace", "job")
        self.assertEqual(get_event_counts(self.get_report("job/all.pvtrace")), {"work": 2})

    def test_a_merged_file_with_its_sources_counts_nothing_twice(self):
        self.run_cli("record", "-o", "workers.pvtrace", "--", EXAMPLES / "workers")
        self.run_process(EXAMPLES / "probes", env={"CAPTURE_OUTPUT": "raw.pvtrace"})
        self.run_cli("record", "-o", "open.pvtrace", "--", SCRIPTED_PROBES,
                     feed=b"begin b\nstart c\nzones 2\n")
        expected = get_event_counts(self.get_report("."))
        self.run_cli("merge", "-o", "two.pvtrace", "workers.pvtrace", "raw.pvtrace")
        self.run_cli("merge", "-o", "all.pvtrace", "two.pvtrace", "open.pvtrace")

        self.assertEqual(expected["job"], 400)
        for paths in (["."], ["all.pvtrace", "two.pvtrace", "open.pvtrace"]):
            self.assertEqual(get_event_counts(self.get_report(*paths)), expected)

    def test_a_merged_file_with_some_of_its_sources_counts_nothing_twice(self):
        for name in ("a", "b", "c"):
            self.write_rank(name)
        self.run_cli("merge", "-o", "both", "a", "b")
        self.assertEqual(get_event_counts(self.get_report("both", "a", "c")), {"work": 3})

        self.write_trace("b", [("process", 7, "b", "a"), ("thread", 0, 7, "main", 0), ("finish", MS)])
        self.assertEqual(get_event_counts(self.get_report("both", "a", "b")), {"work": 2})

    def test_a_bad_file_is_named_and_the_old_output_stays(self):
        self.write_rank("good", marks=[MS])
        self.write_rank("unmarked")
        (self.directory / "stacks").write_text("main;work 5\n")
        (self.directory / "empty").mkdir()
        (self.directory / "out").write_text("old")

        for arguments, expected_error in [(["missing"], "“missing” does not exist"),
                                          (["-"], "read only once"),
                                          (["stacks"], "“stacks” has no timeline"),
                                          (["empty"], "no .pvtrace file"),
                                          (["./out"], "“./out” is both the output"),
                                          (["unmarked", "--align=sync"],
                                           "“unmarked” has no mark named “sync”")]:
            stderr = self.run_cli("merge", "--force", "-o", "out", "good", *arguments, status=1).stderr
            self.assertIn(expected_error, stderr)
        self.assertEqual((self.directory / "out").read_text(), "old")

    def test_a_thousand_files_need_few_descriptors_and_little_memory(self):
        def limit_descriptors():
            resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

        def measure_merge_kb(n_files):
            (self.directory / f"{n_files}").mkdir()
            for number in range(n_files):
                shutil.copy(self.directory / "one", self.directory / f"{n_files}/{number}.pvtrace")
            merging = self.start_process(PROF_TRACE, "merge", "-o", "out", n_files,
                                         preexec_fn=limit_descriptors,
                                         stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(merging.pid, 0)
            merging.returncode = status
            self.assertEqual(status, 0)
            return usage.ru_maxrss

        # Without a date, the copies are taken to be different processes.
        self.write_trace("one", [
            ("process", 7, "app", "a"), ("thread", 0, 7, "main", 0),
            *((("begin", "end")[time_ns % 2], 0, time_ns, "", "step", 1) for time_ns in range(6000)),
            ("start", 0, 6000, "", "a", 1), ("stop", 0, 6001, "", "a", 1), ("mark", 0, 6002, "", "b", 0),
            ("finish", 6002)])
        few_kb, many_kb = measure_merge_kb(100), measure_merge_kb(1000)
        report = self.get_report("out")

        self.assertEqual((len(report["processes"]), get_event_counts(report)),
                         (1000, {"step": 3_000_000, "a": 1000}))
        if not os.getenv("PV_SANITIZER"):
            self.assertLess(many_kb - few_kb, 30_000)


class Overlaps(MergeTestCase):
    def write_part(self, path, from_step, to_step, clock_error_ns=0, step_ns=100):
        """Writes a part of one process. Its step n begins at n * 1000 ns, inside the zone "main"."""
        def get_time(time_ns):
            return time_ns - from_step * 1000

        steps = [(call, 0, get_time(n * 1000 + offset_ns), "", "step", value)
                 for n in range(from_step, to_step)
                 for call, offset_ns, value in [("begin", 1, 1), ("zone-data", 2, n),
                                                ("end", step_ns + n * n % 701, 1)]]
        start_ns = from_step * 1000 + clock_error_ns
        self.write_trace(path, [
            ("origin", WALL + start_ns, 1000 * MS + start_ns), ("process", 7, "app", "a"),
            ("thread", 0, 7, "main", 0), ("begin", 0, 0, "", "main", 1), *steps,
            ("finish", get_time(to_step * 1000))])

    def test_a_raw_file_and_its_packed_copy_are_one_process(self):
        self.run_process(EXAMPLES / "probes", env={"CAPTURE_OUTPUT": "raw.pvtrace"})
        self.run_cli("bookmarks", "--add", "look here", "--from", "1ns", "raw.pvtrace")
        self.run_cli("pack", "-o", "packed.pvtrace", "raw.pvtrace")
        self.run_cli("merge", "-o", "out", ".")

        self.assertEqual(self.list_spans("out"), self.list_spans("packed.pvtrace"))
        self.assertEqual(self.get_report("out")["warnings"], [])
        self.assertEqual(len(self.get_json("bookmarks", "out")["bookmarks"]), 1)

    def test_parts_of_a_process_are_joined_whatever_their_clock_error(self):
        self.write_part("early", 0, 200)
        self.write_part("inner", 20, 90, clock_error_ns=-700)
        for clock_error_ns in (0, 2500, -2500):
            self.write_part("late", 150, 300, clock_error_ns)
            self.run_cli("merge", "-o", "out", "late", "inner", "early")
            report = self.get_report("out")

            self.assertEqual(self.list_step_numbers("out"), list(range(300)))
            self.assertEqual((len(report["processes"]), len(report["threads"]), report["unfinished"],
                              report["warnings"]), (1, 1, 1, []))

    def test_parts_with_a_gap_are_one_process(self):
        self.write_part("early.pvtrace", 0, 100)
        self.write_part("late.pvtrace", 5000, 5100)
        report = self.get_report(".")

        self.assertEqual((get_event_counts(report)["step"], len(report["threads"]), report["unfinished"]),
                         (200, 1, 1))

    def test_processes_that_share_only_their_ids_are_both_kept(self):
        self.write_part("one", 0, 1000)
        self.write_part("other", 0, 1000, step_ns=200)
        report = self.get_report("one", "other")

        self.assertEqual((get_event_counts(report)["step"], len(report["processes"])), (2000, 2))

    def test_snapshots_of_a_flight_recorder_count_each_span_once(self):
        target = self.start_target(CAPTURE_FLIGHT="1M")
        target.send("begin main", "start job", "start idle", "block-thread", "zones 1000")
        self.save_snapshot(target, "first")
        target.send("zones 1000", "unblock-thread", "stop job")
        self.run_cli("snapshot", target.process.pid, "-o", "second")
        target.send("zones 1000", "end main")
        self.save_snapshot(target, "third")
        self.run_cli("merge", "-o", "out", "second", "third", "first")
        report, expected = self.get_report("out"), self.get_report("third")

        self.assertEqual(self.list_step_numbers("out"), list(range(3000)))
        self.assertEqual(get_event_counts(report), get_event_counts(expected))
        self.assertEqual((len(report["threads"]), report["unfinished"]), (2, 1))

    def test_snapshots_that_do_not_overlap_are_one_process(self):
        target = self.start_target(CAPTURE_FLIGHT="256K")
        for path in ("early.pvtrace", "late.pvtrace"):
            target.send("zones 20000")
            self.save_snapshot(target, path)
        self.run_cli("merge", "-o", "out", ".")

        self.assertEqual(self.list_step_numbers("out"),
                         self.list_step_numbers("early.pvtrace") + self.list_step_numbers("late.pvtrace"))
        self.assertEqual(len(self.get_report("out")["threads"]), 1)

    def test_a_snapshot_fills_the_gaps_of_a_trigger(self):
        recorder = self.start_recorder("slow", "--trigger", "stall>1ms", "--keep", "1us", "--",
                                       SCRIPTED_PROBES, env={"CAPTURE_FLIGHT": "4M"})
        target = ScriptedTarget(recorder)
        target.send("begin main")
        for index in range(4):
            target.send("begin stall", "zones 100")
            time.sleep(0.002)
            target.send("end stall", "zones 100")
            time.sleep(0.002)
            if index == 2:
                self.save_snapshot(target, "snapshot")
        self.wait_for_exit(recorder)
        self.run_cli("merge", "-o", "out", "slow", "snapshot")

        self.assertEqual(self.list_step_numbers("out"),
                         sorted({*self.list_step_numbers("slow"), *self.list_step_numbers("snapshot")}))
        self.assertEqual(get_event_counts(self.get_report("out"))["stall"], 4)

    def test_a_process_may_start_earlier_in_the_file_that_starts_later(self):
        self.write_part("early", 2000, 5000)
        self.write_part("late", 4000, 6000)
        self.write_trace("parent", [("origin", WALL, 1000 * MS), ("process", 6, "shell", "a"),
                                    ("thread", 0, 6, "main", 0), ("finish", 6 * MS)])
        self.run_cli("merge", "-o", "both", "parent", "late")
        self.run_cli("merge", "-o", "out", "both", "early")

        self.assertEqual(self.list_step_numbers("out"), list(range(2000, 6000)))


class Runs(MergeTestCase):
    def write_job(self, ranks, start_ms, work_ms, pattern="{rank}", stagger_ms=0, host="a"):
        for index, rank in enumerate(ranks):
            start_ns = (start_ms + index * stagger_ms) * MS
            pid = 1000 + start_ms + rank
            self.write_trace(pattern.format(rank=rank, pid=pid) + ".pvtrace", [
                ("origin", WALL + start_ns, 1000 * MS + start_ns), ("process", pid, "app", host),
                ("rank", 0, rank), ("thread", 0, pid, "main", 0), ("begin", 0, 0, "", "work", 1),
                ("end", 0, work_ms * MS, "", "work", 1), ("finish", work_ms * MS)])

    def get_ranks(self, *paths):
        return [process["rank"] for process in self.get_report(*paths)["processes"]]

    def test_stale_files_of_a_larger_job_are_skipped_unless_named(self):
        self.write_job(range(4), 0, 200)
        self.write_job(range(2), 250, 20)

        self.assertEqual(self.get_ranks("."), [0, 1])
        self.assertRegex(self.get_report(".")["warnings"][0],
                         "only the latest was read. 2 files were skipped: 2.pvtrace, 3.pvtrace")
        self.assertEqual(self.get_ranks(".", "3.pvtrace"), [0, 1, 3])
        self.assertIn("different runs", self.get_report("0.pvtrace", "2.pvtrace")["warnings"][0])

    def test_a_repeated_job_is_another_run(self):
        self.write_job(range(2), 0, 2, "{pid}")
        self.write_job(range(2), 10, 2, "{pid}")
        self.assertEqual([process["pid"] for process in self.get_report(".")["processes"]], [1010, 1011])

    def test_consecutive_processes_of_one_command_are_one_run(self):
        for n_processes in (2, 3):
            self.run_process("sh", "-c", f"'{EXAMPLES}/hello';" * n_processes + "true",
                             env={"CAPTURE_OUTPUT": "%p.pvtrace"})
            self.assertEqual(len(self.get_report(".")["processes"]), n_processes)

    def test_ranks_of_one_job_need_not_overlap(self):
        for ranks, work_ms, stagger_ms in [([0, 1, 2], 50, 100), ([2, 0, 1], 2, 5)]:
            self.write_job(ranks, 0, work_ms, stagger_ms=stagger_ms)
            self.assertEqual((self.get_ranks("."), self.get_report(".")["warnings"]), ([0, 1, 2], []))

    def test_a_host_with_a_slow_clock_is_in_the_same_run(self):
        self.write_job([0], 500, 50)
        self.write_job([1], 0, 50, host="b")
        self.assertEqual(self.get_ranks("."), [0, 1])


class Ranks(MergeTestCase):
    def test_each_launchers_variable_names_the_file_and_labels_the_process(self):
        for rank, variable in enumerate(["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"], 8):
            environment = {"SLURM_PROCID": "99", variable: str(rank)}
            self.run_cli("record", "-o", "a-%r-100%%.pvtrace", "--", SCRIPTED_PROBES, env=environment)
            self.run_process(SCRIPTED_PROBES, env={**environment, "CAPTURE_OUTPUT": "b-%r.pvtrace"})
            self.assertTrue((self.directory / f"a-{rank}-100%.pvtrace").exists())
            self.assertTrue((self.directory / f"b-{rank}.pvtrace").exists())

        report = self.get_report(*sorted(self.directory.glob("*.pvtrace")))
        self.assertEqual([process["rank"] for process in report["processes"]],
                         [8, 8, 9, 9, 10, 10, 11, 11])

    def run_mpi_job(self, n_ranks, *command):
        if not shutil.which("mpirun") or not (EXAMPLES / "ranks").exists():
            self.skipTest("Open MPI is not installed")
        self.run_process("mpirun", "-n", n_ranks, *command, EXAMPLES / "ranks", timeout=600,
                         env={**MPI, "TMPDIR": str(self.directory)})

    def check_job(self, n_ranks):
        self.run_cli("merge", "--align", "in step", "-o", "out", ".")
        report = self.get_report("out")
        computing = [next(node["total_ns"] for node in thread["tree"] if node["name"] == "compute")
                     for thread in report["threads"] if not thread.get("observed_only")]

        self.assertEqual([process["rank"] for process in report["processes"]], list(range(n_ranks)))
        self.assertEqual(get_event_counts(report), {"compute": 10 * n_ranks, "barrier": 10 * n_ranks})
        self.assertEqual(computing.index(max(computing)), 2)
        self.assertIn("The straggler is rank 2",
                      self.run_cli("report", "--format=imbalance", "out").stdout)

    @slow
    def test_under_mpirun_with_a_collector_for_each_rank(self):
        self.run_mpi_job(8, PROF_TRACE, "record", "-o", "run-%r.pvtrace", "--")
        self.check_job(8)

    @slow
    def test_under_mpirun_recording_themselves(self):
        self.run_mpi_job(4, "env", "CAPTURE_OUTPUT=run-%r.pvtrace")
        self.check_job(4)


if __name__ == "__main__":
    main()
