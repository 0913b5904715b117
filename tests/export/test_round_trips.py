"""Exporting a trace and importing the result preserves its spans and stacks."""

import json
from collections import Counter
from decimal import Decimal

from harness import SHARED_TRACES, main, slow
from samples import ARGS, FLOWS, SPECIAL_NAME, STACKS, WEIGHTED, Exports


class RoundTrips(Exports):
    def list_spans(self, trace, kinds, columns):
        """An import's time starts at its first event."""
        rows = [row for row in self.export_rows(trace=trace) if row["kind"] in kinds]
        first = min((int(row["start_ns"]) for row in rows), default=0)
        return Counter((int(row["start_ns"]) - first, row["end_ns"] and int(row["end_ns"]) - first,
                        *(row[column] for column in columns)) for row in rows)

    def list_stacks(self, trace):
        """Events of one name in several groups have a line each, which readers add up."""
        weights = Counter()
        for line in self.export("folded", trace=trace).read_text().splitlines():
            stack, weight = line.rsplit(" ", 1)
            weights[stack] += Decimal(weight)
        return weights

    def assert_same(self, before, after, what):
        self.assertEqual((list(before - after)[:3], list(after - before)[:3]), ([], []), what)

    def check_timeline(self, name):
        path = self.export(name)
        columns = ("group", "name", "depth", "state", "value")
        losses = Counter({(6300, "", "prof-viewer", "Spans lost", "", "", ""): 1,
                          (6300, 6400, "", "[lost time]", "0", "finished", ""): 1})
        rows = self.export_rows(trace=path)
        load = next(row for row in rows if row["name"] == "load")

        self.assert_same(self.list_spans("all", "zone free frame counter mark log", columns) + losses,
                         self.list_spans(path, "zone free counter mark log", columns), name)
        self.assertEqual(json.loads(load["args"]),
                         {**ARGS, "data": [-5], "data_ns": [1500], "flops": 7, "bytes": 9})
        self.assertEqual(len({(row["process"], row["thread"]) for row in rows if row["name"] == "job"}), 3)
        self.assertIn(SPECIAL_NAME, [event["name"] for event in self.get_report(path)["events"]])

    def test_chrome(self):
        self.check_timeline("chrome")

    def test_perfetto(self):
        self.check_timeline("perfetto")

    def test_flows(self):
        (self.directory / "flows").write_text(FLOWS)
        for name in "chrome", "perfetto":
            self.export(name, trace="flows").rename(self.directory / "back")
            events = json.loads(self.export("chrome", trace="back").read_text())["traceEvents"]
            sources = {event["id"]: event["tid"] for event in events if event["ph"] == "s"}

            self.assertCountEqual([(sources[event["id"]], event["tid"]) for event in events
                                   if event["ph"] == "f"], [(1, 2), (1, 3)], name)

    def test_stacks(self):
        self.write_trace("weighted", WEIGHTED)
        self.assertEqual(len(self.list_stacks("all")), len(STACKS))

        for trace in "all", "weighted":
            for name in "speedscope", "folded":
                self.export(name, trace=trace).rename(self.directory / "back")
                self.assertEqual(self.list_stacks("back"), self.list_stacks(trace), (trace, name))

    @slow
    def test_the_files_of_other_tools(self):
        paths = [path for path in SHARED_TRACES.glob("*") if path.name != "expected.json"
                 and path.suffix in (".json", ".gz", ".folded")]
        if not paths:
            self.skipTest("$PV_SHARED_TRACES names no directory of other tools' traces")

        for path in sorted(paths):
            with self.subTest(path.name):
                self.run_cli("pack", "-o", "packed", path)
                self.check_import("packed", path.name.endswith((".folded", "sampled.speedscope.json")))

    def check_import(self, trace, is_weighted):
        columns = ("kind", "group", "name", "depth", "value")
        stacks = self.list_stacks(trace)
        for name in ("speedscope", "folded") if stacks else ():
            self.export(name, trace=trace).rename(self.directory / "back")
            self.assert_same(stacks, self.list_stacks("back"), name)

        if not is_weighted:
            spans = self.list_spans(trace, "zone free counter mark", columns)
            for name in "chrome", "perfetto":
                self.assert_same(spans,
                                 self.list_spans(self.export(name, trace=trace), "zone free counter mark",
                                                 columns), name)


if __name__ == "__main__":
    main()
