"""The regression check of prof-trace diff: tails, several runs, machine noise, lost spans and weights."""

import itertools
import random

import harness
from harness import PROF_TRACE, SHARED_TRACES, CliTestCase

PASSED, INCONCLUSIVE, FAILED = 0, 1, 3
RESULTS = {PASSED: "passed", INCONCLUSIVE: "inconclusive", FAILED: "failed"}
DURATIONS_NS = {f"step{i}": 4000 + 1000 * i for i in range(8)}
MEMCACHED = SHARED_TRACES / "memcached"


def make_calls(spans, start_s=0, loss=None):
    """Places the (name, duration_ns) pairs of `spans` end to end. `loss` is (duration_ns, n_lost)."""
    calls = [("origin", start_s * 10**9, 0), ("process", 1, "app", "host"), ("thread", 0, 1, "main", 0)]
    now_ns = 0
    for name, duration_ns in spans:
        calls += [("begin", 0, now_ns, "", name, 1), ("end", 0, now_ns + int(duration_ns), "", name, 1)]
        now_ns += int(duration_ns)
    if loss:
        calls.append(("loss", 0, now_ns, now_ns + loss[0], loss[1]))
    return calls + [("finish", now_ns + (loss[0] if loss else 0))]


def simulate_spans(seed, slowdown=1, factors=None, interruption_rate=0.003, n_rounds=150):
    """A run on a shared machine, whose `slowdown` affects each event differently."""
    generator = random.Random(seed)
    for _ in range(n_rounds):
        for i, (name, duration_ns) in enumerate(DURATIONS_NS.items()):
            duration_ns *= slowdown ** (0.8 + 0.05 * i) * (factors or {}).get(name, 1)
            duration_ns *= generator.lognormvariate(0, 0.08)
            yield name, duration_ns + (generator.random() < interruption_rate) * generator.uniform(1e5, 4e6)


class CheckTestCase(CliTestCase):
    def check(self, status, *arguments, limit="5%"):
        diff = self.get_json("diff", f"--fail-above={limit}", *arguments, status=status)
        self.assertEqual(diff["result"], RESULTS[status])
        return diff

    def list_regressions(self, diff):
        return [event["name"] for event in diff["events"] if event["regression"]]


class OneRun(CheckTestCase):
    def test_rare_long_spans_fail_although_the_median_fell(self):
        spans = list(simulate_spans(2, 0.7))
        for i in range(12):
            spans[80 * i + 3] = ("step3", 1e8 + 1e7 * i)
        self.write_trace("old", make_calls(simulate_spans(1)))
        self.write_trace("new", make_calls(spans))
        diff = self.check(FAILED, "old", "new")
        first = diff["events"][0]

        self.assertEqual((first["name"], first["verdict"]), ("step3", "slower"))
        self.assertEqual(self.list_regressions(diff), ["step3"])
        self.assertEqual((first["max_ns"]["after"], first["max_ns"]["trend"]), (210000000, "up"))
        self.assertEqual(first["p999_ns"]["trend"], "up")
        for metric in ("p99.9", "max", "total"):
            self.check(FAILED, f"--by={metric}", "old", "new")

    def test_higher_total_is_never_faster(self):
        self.write_trace("old", make_calls([("store", 2000)] * 500))
        self.write_trace("stall", make_calls([("store", 1000)] * 499 + [("store", 3e8)]))
        self.write_trace("more", make_calls([("store", 1000)] * 2000))

        self.assertEqual(self.check(INCONCLUSIVE, "old", "stall")["events"][0]["verdict"], "inconclusive")
        self.assertEqual(self.check(PASSED, "old", "more")["events"][0]["verdict"], "more_often")

    def test_slower_machine_is_inconclusive(self):
        self.write_trace("old", make_calls(simulate_spans(1)))
        self.write_trace("slow", make_calls(simulate_spans(2, 1.8)))
        self.write_trace("busy", make_calls(simulate_spans(3, 1.2, interruption_rate=0.1)))

        for path in ("slow", "busy"):
            events = self.check(INCONCLUSIVE, "old", path)["events"]
            self.assertNotIn("slower", [event["verdict"] for event in events])
        result = self.run_cli("diff", "--fail-above=5%", "old", "slow", status=INCONCLUSIVE)
        self.assertIn("inconclusive: 8 events may be up", result.stdout)
        self.assertIn("inconclusive", result.stderr)

    def test_renamed_top_level_event_is_inconclusive(self):
        self.write_trace("old", make_calls([("load", 1000), ("save", 1000)] * 50))
        self.write_trace("new", make_calls([("load", 1000), ("store", 9000)] * 50))

        self.assertEqual([event["name"] for event in self.check(INCONCLUSIVE, "old", "new")["events"]
                          if event["suspected"]], ["store"])

    def test_lost_spans_that_could_change_the_result_make_it_inconclusive(self):
        self.write_trace("complete", make_calls([("axpy", 100)] * 1600))
        self.write_trace("lossy", make_calls([("axpy", 100)] * 1500, loss=(90000, 900)))
        self.write_trace("sparse", make_calls([("axpy", 100)] * 800, loss=(80000, 800)))
        self.write_trace("nearly", make_calls([("axpy", 100)] * 1598, loss=(200, 2)))
        self.write_trace("slower", make_calls([("axpy", 1000)] * 1500, loss=(900000, 900)))

        for metric in ("count", "total", "mean"):
            self.check(INCONCLUSIVE, f"--by={metric}", "complete", "lossy")
            self.check(INCONCLUSIVE, f"--by={metric}", "sparse", "complete")
            self.check(PASSED, f"--by={metric}", "complete", "nearly")
        self.assertGreaterEqual(self.get_json("diff", "complete", "lossy")["events"][0]["count"]["high"], 0.5)
        self.check(FAILED, "complete", "slower")
        self.check(PASSED, "--by=count", "--to=100us", "complete", "lossy")

    def test_truncated_trace_has_no_conclusive_count(self):
        self.write_trace("complete", make_calls([("axpy", 100)] * 100))
        self.write_trace("cut", make_calls([("axpy", 100)] * 100)[:-1] + [("flush", 10000)])

        self.check(INCONCLUSIVE, "--by=count", "complete", "cut")


class SeveralRuns(CheckTestCase):
    def write_runs(self, name, slowdowns, first_start_s, step_s, factors=None):
        paths = [f"{name}{i}" for i in range(len(slowdowns))]
        for i, slowdown in enumerate(slowdowns):
            self.write_trace(paths[i], make_calls(simulate_spans(paths[i], slowdown, factors, n_rounds=60),
                                                  first_start_s + i * step_s))
        return paths

    def test_regression_is_separated_from_a_varying_machine(self):
        before = self.write_runs("old", (1.7, 1, 1.7, 1.7, 1), 1, 1)
        same = self.write_runs("same", (1, 1.7, 1, 1.7, 1), 10, 1)
        slower = self.write_runs("new", (1, 1.7, 1, 1.7, 1), 10, 1, {"step5": 1.1})

        self.check(PASSED, "--before", *before, "--after", *same)
        diff = self.check(FAILED, "--after", *slower, f"--before={before[0]}", *before[1:])
        median = diff["events"][0]["p50_ns"]
        self.assertEqual(self.list_regressions(diff), ["step5"])
        self.assertTrue(median["adjusted"] and median["low"] < 0.1 < median["high"] < 0.2, median)
        self.assertEqual([run["file"] for run in diff["before"]["runs"]], before)
        self.assertEqual((diff["before"]["spans"], diff["events"][0]["count"]["before"]), (2400, 60))

    def test_change_of_every_event_fails_only_if_the_runs_alternated(self):
        slowdowns = (1.3, 1.31, 1.29, 1.3, 1.32)
        before = self.write_runs("old", (1, 1.01, 0.99, 1, 1.02), 1, 2)

        self.check(FAILED, "--before", *before, "--after", *self.write_runs("between", slowdowns, 2, 2))
        self.check(INCONCLUSIVE, "--before", *before, "--after", *self.write_runs("later", slowdowns, 20, 2))

    def test_fastest_runs_reveal_a_change_of_every_event_on_a_machine_with_two_speeds(self):
        before = self.write_runs("old", (1, 1.7, 1.7, 1, 1.7), 1, 2)
        factors = dict.fromkeys(DURATIONS_NS, 1.1)

        self.check(FAILED, "--before", *before, "--after",
                   *self.write_runs("new", (1, 1, 1.7, 1, 1), 2, 2, factors))
        self.check(INCONCLUSIVE, "--before", *before, "--after",
                   *self.write_runs("later", (1, 1, 1.7, 1, 1), 20, 2, factors))
        self.check(INCONCLUSIVE, "--before", *before, "--after",
                   *self.write_runs("disturbed", (1.7,) * 5, 2, 2))

    def test_event_that_runs_once_is_judged_by_the_variance_between_runs(self):
        def write_side(name, durations_ms, first_start_s):
            for i, duration_ms in enumerate(durations_ms):
                calls = make_calls([("main", duration_ms * 1e6)], first_start_s + 2 * i)
                self.write_trace(f"{name}{i}", calls)
            return [f"{name}{i}" for i in range(len(durations_ms))]

        before = ["--before", *write_side("old", (100, 101, 99, 100, 102), 1)]
        self.check(FAILED, *before, "--after", *write_side("slow", (111, 110, 109, 112, 110), 2))
        self.check(PASSED, *before, "--after", *write_side("same", (101, 99, 100, 102, 100), 2))
        self.check(INCONCLUSIVE, *before, "--after", *write_side("noisy", (70, 180, 95, 140, 120), 2))

    def test_repeated_file_is_one_run(self):
        self.write_trace("run", make_calls([("step", 100)] * 50))
        diff = self.get_json("diff", "--before", "run", "./run", "--after", "run")

        self.assertEqual(len(diff["before"]["runs"]), 1)
        for line in ("--before run", "--before run --after run --match step run"):
            self.assertIn("both --before and --after", self.run_cli("diff", *line.split(), status=2).stderr)


class Weights(CheckTestCase):
    def setUp(self):
        super().setUp()
        (self.directory / "old.folded").write_text("main;parse 100\nmain;draw 4000\nmain;wait 3000\n")
        (self.directory / "new.folded").write_text("main;parse 900\nmain;draw 4010\nmain;wait 2990\n")

    def test_samples_are_shown_as_samples(self):
        text = self.run_cli("diff", "old.folded", "new.folded").stdout

        self.assertIn("Main change: parse, slower: total 100 → 900, +800%", text)
        self.assertNotRegex(text, r"\d (ms|s)\b|Median")
        self.assertIn("parse", self.list_regressions(self.check(FAILED, "old.folded", "new.folded")))

    def test_files_with_different_units_are_converted(self):
        (self.directory / "huge.folded").write_text("main;parse 200\nmain;draw 1e14\n")
        events = self.get_json("diff", "old.folded", "huge.folded")["events"]

        self.assertAlmostEqual(next(row for row in events if row["name"] == "parse")["total_ns"]["change"], 1)

    def test_samples_are_not_compared_with_times(self):
        self.write_trace("timed", make_calls([("parse", 100)]))

        self.assertIn("different quantities", self.run_cli("diff", "old.folded", "timed", status=2).stderr)


class Memcached(CheckTestCase):
    def setUp(self):
        super().setUp()
        self.unchanged = sorted(MEMCACHED.glob("unchanged-*.pvtrace"))
        if not self.unchanged:
            self.skipTest(f"{MEMCACHED} is absent")

    def test_stalls_are_named_first(self):
        for runs in [[path] for path in self.unchanged] + [self.unchanged]:
            diff = self.check(FAILED, "--before", *runs, "--after", MEMCACHED / "spikes.pvtrace", limit="10%")
            first = diff["events"][0]
            self.assertEqual((first["name"], first["verdict"]), ("store_item", "slower"))

    def test_unchanged_runs_never_fail(self):
        for before, after in itertools.permutations(self.unchanged, 2):
            process = self.start_process(PROF_TRACE, "diff", "--fail-above=5%", before, after)
            text = process.communicate()[0].decode()
            self.assertIn(process.returncode, (PASSED, INCONCLUSIVE), text)
            self.assertIn("inconclusive:" if process.returncode else "Passed:", text)


if __name__ == "__main__":
    harness.main()
