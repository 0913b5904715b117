"""Stack samples, thread states and threads without probes in the exports."""

import json
import re

from harness import main
from samples import INSTRUMENTED, MS, UNINSTRUMENTED, Exports
from scripts import zone_ns


class Samples(Exports):
    def setUp(self):
        super().setUp()
        self.write_trace("zones", INSTRUMENTED)
        self.write_trace("plain", UNINSTRUMENTED)

    def read_folded(self, *arguments, trace):
        lines = self.export("folded", *arguments, trace=trace).read_text().splitlines()
        return {stack: float(weight) / MS for stack, weight in (line.rsplit(" ", 1) for line in lines)}

    def read_speedscope(self, *arguments, trace):
        document = json.loads(self.export("speedscope", *arguments, trace=trace).read_text())
        names = [frame["name"] for frame in document["shared"]["frames"]]
        return {profile["name"]: {";".join(names[index] for index in stack): weight / MS
                                  for stack, weight in zip(profile["samples"], profile["weights"])}
                for profile in document["profiles"]}

    def test_a_trace_without_spans_exports_its_samples(self):
        stacks = {"main;setup": 10, "main;parse;inflate": 15, "main;parse": 5}

        self.assertEqual(self.read_folded(trace="plain"), {**stacks, "flush": 4})
        self.assertEqual(self.read_speedscope(trace="plain"),
                         {"main (tid 100)": stacks, "journal (tid 101)": {"flush": 4}})

    def test_filters_apply(self):
        self.assertEqual(self.read_folded("--thread=journal", trace="plain"), {"flush": 4})
        self.assertEqual(self.read_folded("--from=8ms", "--to=13ms", trace="plain"),
                         {"main;setup": 2, "main;parse;inflate": 3})
        self.assertEqual(self.read_folded("--match=parse", trace="plain"), {"main": 10, "main;parse": 20})

    def test_samples_divide_the_self_time_of_their_zone(self):
        stacks = {"load": 2, "load;parse": 5, "load;parse;inflate": 15, "main;setup": 10}

        self.assertEqual(self.read_folded(trace="zones"), {"load": 22})
        self.assertEqual(self.read_folded("--samples", trace="zones"), {**stacks, "flush": 4})
        self.assertEqual(self.read_speedscope("--samples", trace="zones")["main (tid 100)"], stacks)

    def test_functions_of_one_name_in_two_modules_stay_separate(self):
        self.write_trace("twins", [*UNINSTRUMENTED[:3], ("samples", 0, 0, 1, "liba.so!run libb.so!run"),
                                   ("finish", MS)])
        [stack] = self.read_folded(trace="twins")
        self.assertEqual(len(set(stack.split(";"))), 2)

    def test_importing_a_stack_format_counts_each_sample_once(self):
        for trace in "zones", "plain":
            expected = self.read_folded("--samples", trace=trace)
            for name in "speedscope", "folded":
                self.export(name, "--samples", trace=trace).rename(self.directory / "back")
                self.assertEqual(self.read_folded(trace="back"), expected, (trace, name))

    def test_importing_perfetto_gives_only_the_spans(self):
        rows = self.export_rows(trace=self.export("perfetto", trace="zones"))
        self.assertEqual([(row["name"], int(row["duration_ns"])) for row in rows], [("load", 22 * MS)])

    def test_importing_perfetto_without_spans_gives_the_thread_states(self):
        rows = self.export_rows(trace=self.export("perfetto", trace="plain"))
        self.assertIn("Running", {row["name"] for row in rows})

    def test_importing_perfetto_with_only_samples_names_the_remedy(self):
        self.write_trace("sampled", [*UNINSTRUMENTED[:3], ("samples", 0, 0, 1, "main"), ("finish", MS)])
        result = self.run_cli("report", self.export("perfetto", trace="sampled"), status=1)
        self.assertIn("Open the trace that it was exported from", result.stderr)

    def test_threads_without_probes_do_not_change_the_other_exports(self):
        def list_spans(first, second):
            return [*zone_ns(first, "a", 10, 20), *zone_ns(second, "b", 30, 40), ("finish", 50)]

        self.write_trace("expected", [("process", 100, "app", "host"), ("thread", 0, 100, "main", 0),
                                      ("thread", 0, 102, "worker", 0), *list_spans(0, 1)])
        # The shell executes the program, which keeps its pid and tid.
        self.write_trace("observed", [
            ("observed-process", 100, "sh", "host"), ("observed-thread", 0, 100, "sh", 0),
            ("process", 100, "app", "host"), ("thread", 1, 100, "main", 0),
            ("observed-thread", 1, 101, "idle", 0), ("thread", 1, 102, "worker", 0), *list_spans(1, 3)])

        for name in "chrome", "perfetto", "spans-csv", "speedscope", "folded", "pprof":
            self.assertEqual(self.export(name, trace="observed").read_bytes(),
                             self.export(name, trace="expected").read_bytes(), name)

        self.require_otf2()
        self.assertEqual((self.export("otf2", trace="observed") / "traces.def").read_bytes(),
                         (self.export("otf2", trace="expected") / "traces.def").read_bytes())

    def test_a_format_without_samples_says_so(self):
        for name in "chrome", "spans-csv":
            self.export(name, trace="plain")
            self.assertIn(f"“{name}” cannot hold its stack samples", self.stderr_text)
            self.export(name, trace="zones")
            self.assertEqual(self.stderr_text, "")

    def test_the_call_graph_and_the_web_page_show_samples(self):
        self.run_cli("export", "--format=all", "-o", "reports", "plain")
        graph = (self.directory / "reports/plain.dot").read_text()
        page = (self.directory / "reports/plain.html").read_text()

        self.assertEqual(dict(re.findall(r'(?m)^  e\d+ \[label="(\w+).*n_samples=(\d+)', graph)),
                         {"main": "30", "setup": "10", "parse": "20", "inflate": "15", "flush": "4"})
        self.assertIn("34 samples", page)
        self.assertIn('"name":"inflate"', page)


if __name__ == "__main__":
    main()
