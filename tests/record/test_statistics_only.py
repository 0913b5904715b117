"""Statistics-only recordings, by a collector and by the program itself, against full recordings."""

import signal
import subprocess
import sys

from harness import (BUILD, FIXTURES, SCRIPTED_TARGET, SOURCE, CliTestCase, ScriptedTarget, get_event_counts,
                     main)

sys.path.insert(0, str(SOURCE / "tests/golden"))
import reader  # noqa: E402

PROGRAM = FIXTURES / "statistics-workload"
MODES = ("collector", "self")
IGNORED_KEYS = {"pid", "tid", "over_budget", "first_ns", "start_ns", "end_ns"}


def normalize(value):
    """Removes what identifies a run, and rounds away the order of floating-point sums."""
    if isinstance(value, dict):
        return {key: normalize(item) for key, item in value.items() if key not in IGNORED_KEYS}
    if isinstance(value, list):
        return [normalize(item) for item in value]
    return float(f"{value:.7g}") if isinstance(value, float) else value


class StatisticsCase(CliTestCase):
    def record(self, mode, *command, status=0, is_full=False):
        path = f"{mode}{'-full' if is_full else ''}.pvtrace"
        if mode == "collector":
            options = ["--sample-rate=0", "--no-thread-states"] if is_full else ["--statistics-only"]
            self.run_cli("record", "--force", "-o", path, *options, "--", *command,
                         status=128 - status if status else 0)
        else:
            self.run_process(*command, status=status,
                             env={"CAPTURE_OUTPUT": path, "CAPTURE_STATISTICS_ONLY": str(int(not is_full))})
        return path

    def get_statistics(self, path):
        report = self.get_report(path)
        keys = ("spans", "unfinished", "lost", "unmatched_ends", "threads", "events", "tasks", "counters",
                "marks", "frames", "signals")
        return normalize({key: report[key] for key in keys if key in report})

    def assert_equals_full_recording(self, *command, status=0):
        for mode in MODES:
            with self.subTest(mode):
                expected = self.get_statistics(self.record(mode, *command, status=status, is_full=True))
                self.assertEqual(self.get_statistics(self.record(mode, *command, status=status)), expected)


class Exactness(StatisticsCase):
    def test_statistics_equal_those_of_a_full_recording(self):
        self.assert_equals_full_recording(PROGRAM, "mixed", 5000)

    def test_sigkill_loses_nothing(self):
        self.assert_equals_full_recording(PROGRAM, "mixed", 3000, "kill", status=-signal.SIGKILL)

    def test_a_tight_loop_is_counted(self):
        for mode in MODES:
            report = self.get_report(self.record(mode, PROGRAM, "zones", 200000))
            self.assertEqual(get_event_counts(report), {"main": 1, "zone": 200000})
            self.assertLess((self.directory / f"{mode}.pvtrace").stat().st_size, 300000)


class Threads(StatisticsCase):
    def test_later_threads_are_merged_by_name(self):
        for mode in MODES:
            report = self.get_report(self.record(mode, PROGRAM, "threads", 1500))
            counts = [(thread["name"], thread["tree"][0]["count"]) for thread in report["threads"]]
            self.assertEqual(counts, [("worker", 1)] * 256 + [("worker (merged)", 1500 - 256)])
            self.assertEqual(report["warnings"], [])


class Reading(StatisticsCase):
    def test_a_reader_races_with_the_program(self):
        process = self.start_process(PROGRAM, "zones", 0, stdout=subprocess.DEVNULL,
                                     env={"CAPTURE_OUTPUT": "out.pvtrace", "CAPTURE_STATISTICS_ONLY": "1"})
        self.wait_for_trace("out.pvtrace", lambda: (self.directory / "out.pvtrace").stat().st_size > 1500)
        for _ in range(5):
            report = self.get_report("out.pvtrace")
            self.assertEqual((report["unmatched_ends"], len(report["warnings"])), (0, 1))
        process.kill()
        process.wait()

        final = self.get_report("out.pvtrace")
        self.assertGreaterEqual(final["spans"], report["spans"])
        self.assertEqual(final["warnings"], [])

    def test_the_file_survives_the_collector_of_an_attach(self):
        target = ScriptedTarget(self.start_process(SCRIPTED_TARGET))
        recorder = self.start_recorder("out.pvtrace", "--statistics-only", "--attach", target.process.pid)
        self.wait_for_trace("out.pvtrace", lambda: self.get_report("out.pvtrace")["statistics_only"])
        recorder.kill()
        recorder.wait()
        self.assertIn("had not finished", self.get_report("out.pvtrace")["warnings"][0])


class Commands(StatisticsCase):
    def test_pack_merge_diff_and_reports(self):
        paths = [self.record(mode, PROGRAM, "mixed", 100) for mode in MODES]
        expected = self.get_statistics(paths[1])

        self.run_cli("pack", "-o", "packed.pvtrace", paths[1])
        self.assertEqual(self.get_statistics("packed.pvtrace"), expected)
        self.run_cli("merge", "-o", "merged.pvtrace", *paths)
        for files in ["merged.pvtrace"], paths:
            self.assertEqual(self.get_report(*files)["spans"], 2 * expected["spans"])
        self.assertIn("recurse", self.run_cli("diff", *paths).stdout)
        for name in "tree", "table", "timers", "csv", "dot", "folded", "speedscope":
            self.assertIn("recurse", self.run_cli("export", f"--format={name}", "-o", "-", paths[0]).stdout)

    def test_commands_that_need_spans_fail(self):
        path = self.record("self", PROGRAM, "mixed", 10)
        self.assertIn("only statistics", self.run_cli("explain", path, "recurse", status=1).stderr)
        for arguments in (["log"], ["report", "--from=1us"], ["report", "--group-by=key"],
                          ["export", "--format=chrome", "-o", "-"]):
            self.assertIn("only statistics", self.run_cli(*arguments, path, status=1).stderr)

    def test_the_second_reader_decodes_the_statistics(self):
        path = self.record("collector", PROGRAM, "mixed", 100)
        trace = reader.read((self.directory / path).read_bytes())
        zones = [node for (kind, _), nodes in trace.statistics.items() if kind == 2 for node in nodes]
        expected = get_event_counts(self.get_report(path))

        self.assertLessEqual({("entry", 19), ("entry", 20)}, trace.seen)
        self.assertEqual(sum(node["count"] for node in zones),
                         expected["recurse"] + expected["between"] + expected["job"])


class Tasks(StatisticsCase):
    def test_tasks_equal_those_of_a_full_recording(self):
        script = ("0 begin:1:read 5 enter:1 push:a 10 enter:2:inner push:b 30 pop:b leave 35 leave "
                  "40 enter:1 45 pop:a leave 50 end:1 enter:3:open push:c 60 push:d")
        self.assert_equals_full_recording(BUILD / "tests/probe/task-scenarios", "script", *script.split())


if __name__ == "__main__":
    main()
