"""Importing the files of cProfile, profile and pstats."""

import json
import marshal
import pstats

from harness import main
from test_python_tracer import WORKLOAD, TracerCase


class Pstats(TracerCase):
    def write_profile(self, stats, version=marshal.version):
        (self.directory / "in.prof").write_bytes(marshal.dumps(stats, version))

    def assert_equals_pstats(self, name, source="in.prof"):
        stats = pstats.Stats(str(self.directory / source)).stats
        expected = sorted((calls, round(self_s * 1e9), round(time_s * 1e9))
                          for _, calls, self_s, time_s, _ in stats.values())
        actual = sorted((event["count"] or 0, event["self_ns"], event["time_ns"])
                        for event in self.get_report(name)["events"])
        self.assertEqual(actual, expected)

    def test_totals_equal_those_of_pstats(self):
        self.write_module(WORKLOAD + "run()\n")
        self.run_python("-m", "cProfile", "-o", "in.prof", "app.py")
        self.run_cli("pack", "-o", "packed", "in.prof")

        self.assert_equals_pstats("in.prof")
        self.assert_equals_pstats("packed")
        self.assertRegex(self.run_cli("report", "--format=table", "in.prof").stdout, r"\nfibonacci .* 177\n")
        rows = self.run_cli("query", "--format=json", "in.prof",
                            "SELECT sum(attributes ->> 'function_calls') AS calls FROM spans "
                            "WHERE name = 'fibonacci'").stdout
        self.assertEqual(json.loads(rows), [{"calls": 177}])

    def test_paths_are_proportional_and_marked_as_estimates(self):
        top, left, right, shared, leaf = (("app.py", line, name) for line, name in
                                          enumerate(["top", "left", "right", "shared", "größe"]))
        stats = {top: (1, 1, 0, 8.0, {}),
                 left: (1, 1, 0.0, 6.0, {top: (1, 1, 0.0, 6.0)}),
                 right: (1, 1, 0.0, 2.0, {top: 1}),
                 shared: (2, 2, 4.0, 8.0, {left: (1, 1, 3.0, 6.0), right: (1, 1, 1.0, 2.0)}),
                 leaf: (2**40, 2**40, 4.0, 4.0, {shared: (2**40, 2**40, 4.0, 4.0)})}

        for version in range(marshal.version + 1):
            self.write_profile(stats, version)
            self.assert_equals_pstats("in.prof")

        folded = self.run_cli("report", "--format=folded", "in.prof")
        weights = {stack: round(int(weight) / 1e9, 3) for stack, weight in map(str.split,
                                                                               folded.stdout.splitlines())}
        self.assertEqual(weights, {"top;left;shared": 3, "top;left;shared;größe": 3,
                                   "top;right;shared": 1, "top;right;shared;größe": 1})
        self.assertIn("estimates", folded.stderr)
        self.assertIn("estimate", self.run_cli("report", "in.prof").stdout.splitlines()[0])
        self.assertIn('"estimated"', self.run_cli("report", "--format=json", "in.prof").stdout)

    def test_samples_are_not_counted_as_calls(self):
        self.write_profile({("app.py", 1, "run"): (5, 9, 0.5, 0.9, {}), ("__sampled__",): True})
        [event] = self.get_report("in.prof")["events"]

        self.assertEqual((event["count"], event["self_ns"], event["time_ns"]), (None, 5e8, 9e8))

    def test_rejects_invalid_files(self):
        key = ("app.py", 1, "run")
        valid = marshal.dumps({key: (1, 1, 0.5, 0.5, {})})
        cases = [(valid[:size], "truncated") for size in (3, 10, 30, len(valid) - 1)]
        cases += [(marshal.dumps({}), "no functions"), (marshal.dumps({key: (1, 2)}), "not a profile"),
                  (marshal.dumps({key: compile("1", "", "eval")}), "not a value")]

        for data, expected in cases:
            (self.directory / "in.prof").write_bytes(data)
            self.assertIn(expected, self.run_cli("report", "in.prof", status=1).stderr)


if __name__ == "__main__":
    main()
