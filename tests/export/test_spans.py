"""What goes into an export: ranges, filters, names, locales, and traces with no timeline."""

import json
import random

from harness import main, reject_json_constant
from samples import ARGS, FLOWS, FORMATS, ONE_THREAD, TIMELINES, WEIGHTED, Exports
from scripts import zone_ns


class Content(Exports):
    def export_events(self, *arguments, phases="XB", **options):
        text = self.export("chrome", *arguments, **options).read_text()
        events = json.loads(text, parse_constant=reject_json_constant)["traceEvents"]
        return [event for event in events if event["ph"] in phases]

    def export_folded(self, *arguments, **options):
        return sorted(self.export("folded", *arguments, **options).read_text().splitlines())

    def test_csv_has_a_row_for_everything(self):
        rows = self.export_rows()
        cells = [" ".join(f"{key}={value}" for key, value in list(row.items())[10:-1] if value)
                 for row in rows]

        self.assertEqual(list(zip((row["name"] for row in rows), cells)), [
            ("outer", "depth=0 start_ns=0 end_ns=4001 duration_ns=4001 state=finished"),
            ("same", "depth=1 start_ns=0 end_ns=4001 duration_ns=4001 state=finished"),
            ("load", "depth=2 start_ns=1001 end_ns=2003 duration_ns=1002 state=finished flops=7 bytes=9 "
                     "data=[-5]"),
            ("'=a \"b\";c\\nd\\é 12", "depth=2 start_ns=2003 end_ns=3000 duration_ns=997 state=finished"),
            ("stuck", "depth=0 start_ns=6000 state=unfinished"),
            ("load", "depth=1 start_ns=7000 end_ns=7500 duration_ns=500 state=finished"),
            ("job", "depth=0 start_ns=100 end_ns=900 duration_ns=800 state=finished"),
            ("job", "depth=0 start_ns=6100 end_ns=6200 duration_ns=100 state=finished"),
            ("job", "depth=0 start_ns=10 end_ns=30 duration_ns=20 state=finished"),
            ("request", "start_ns=5000 end_ns=5300 duration_ns=300 state=finished"),
            ("request", "start_ns=5100 end_ns=5400 duration_ns=250 paused_ns=50 state=finished"),
            ("request", "start_ns=5500 state=unfinished"),
            ("flushed", "start_ns=5700"),
            ("audit", "start_ns=5800 text='=a \"b\";c\\nd\\é 12"),
            ("draw", "start_ns=5600 end_ns=5900 duration_ns=300 state=finished budget_ns=250"),
            ("depth", "start_ns=5600 value=1.5"),
            ("depth", "start_ns=6000 value=-2")])
        self.assertEqual(json.loads(rows[2]["args"]), ARGS)
        self.assertEqual(list(rows[7].values())[:10],
                         ["shop", "100", "late", "101", "2", "", "job", "zone", "app.c", "7"])

    def test_a_range_clips_spans_and_marks_them(self):
        seen = [(event["ph"], event["name"], event["ts"], event["dur"], event["args"])
                for event in self.export_events("--from=3500ns", "--to=7200ns", "--thread=main")]
        clipped = {"clipped": True}

        self.assertEqual(seen, [("X", "outer", 3.5, 0.501, clipped), ("X", "same", 3.5, 0.501, clipped),
                                ("X", "stuck", 6, 1.2, clipped), ("X", "load", 7, 0.2, clipped)])
        self.assertEqual([(event["ts"], event["args"])
                          for event in self.export_events("--from=7us", phases="C")],
                         [(7, {"value": -2})])

    def test_a_match_keeps_events_and_in_stacks_their_callers(self):
        self.assertEqual([event["ts"] for event in self.export_events("--match=IO", phases="XBbICs")
                          if event["name"] != "Spans lost"], [1.001, 7])
        self.assertEqual(self.export_folded("--match=same"), ["outer;same 4001"])

    def test_a_flow_is_omitted_with_either_of_its_ends(self):
        (self.directory / "flows").write_text(FLOWS)

        self.assertEqual([(event["ph"], event["ts"]) for event in self.export_events(
            "--to=42us", trace="flows", phases="sf")], [("s", 12), ("f", 33)])
        self.assertEqual(self.export_events("--thread=1", trace="flows", phases="sf"), [])

    def test_folded_stacks_merge_threads_unless_asked(self):
        self.assertEqual(self.export_folded(),
                         ["[lost time] 100", "job 920", "outer;same 2002",
                          'outer;same;=a "b":c\\nd\\é_12 997',
                          "outer;same;load 1002", "stuck 3500", "stuck;load 500"])
        self.assertIn("Async spans are omitted", self.stderr_text)
        self.assertEqual(self.export_folded("--per-thread", "--thread=101"), [
            "early (tid 101, shop on here, pid 100);job 800",
            "late (tid 101, shop on here, pid 100);[lost time] 100",
            "late (tid 101, shop on here, pid 100);job 100"])

    def test_args_that_are_not_json_become_a_string(self):
        broken = ['{"a":1,}', '{"a":"\\x"}', '{"a":01}', '{"a":"\t"}', '{"a":1}]}',
                  '{"a":' + "[" * 600 + "]" * 600 + "}"]
        self.write_trace("broken", [*ONE_THREAD, *(call for i, text in enumerate(broken) for call in zone_ns(
            0, "z", i, i + 1, [("args", 0, text)])), ("finish", 9)])

        self.assertEqual([event["args"] for event in self.export_events(trace="broken")],
                         [{"args": text} for text in broken])
        self.assertIn(b'{"a":1,}', self.export("perfetto", trace="broken").read_bytes())

    def test_a_time_of_years_keeps_its_nanoseconds(self):
        self.write_trace("long",
                         [*ONE_THREAD, *zone_ns(0, "z", 10**18 + 1, 10**18 + 3), ("finish", 10**18 + 3)])
        self.assertIn('"ts":1000000000000000.001,"dur":0.002,',
                      self.export("chrome", trace="long").read_text())

    def test_names_of_any_length(self):
        names = ["n" * size for size in (*range(960, 1030), 3000)]
        events = [{"ph": "X", "pid": 1, "tid": 1, "name": name, "ts": 2 * index, "dur": 1.005}
                  for index, name in enumerate(names)]
        (self.directory / "names").write_text(json.dumps(events))

        self.assertEqual([(event["name"], event["dur"]) for event in self.export_events(trace="names")],
                         [(name, 1.005) for name in names])
        self.assertEqual([(row["name"], row["duration_ns"]) for row in self.export_rows(trace="names")],
                         [(name, "1005") for name in names])

    def test_otf2_has_the_files_of_over_a_thousand_threads(self):
        self.require_otf2()
        events = [{"ph": "X", "pid": 1, "tid": tid + 1, "name": "work", "ts": 0, "dur": 1}
                  for tid in range(1030)]
        (self.directory / "threads").write_text(json.dumps(events))
        path = self.export("otf2", trace="threads")

        self.assertCountEqual([entry.name for entry in path.iterdir()],
                              ["traces", "traces.otf2", "traces.def"])
        self.assertEqual({entry.name for entry in (path / "traces").iterdir()},
                         {f"{index}.{suffix}" for index in range(1030) for suffix in ("evt", "def")})
        self.assertEqual(len({entry.read_bytes() for entry in path.glob("traces/*.evt")}), 1)

    def test_a_decimal_comma_changes_nothing(self):
        german = self.make_german_locale()
        self.write_trace("weighted", WEIGHTED)

        for name, trace in [*((name, "all") for name in FORMATS if name != "otf2"), ("folded", "weighted")]:
            self.assertEqual(self.export(name, trace=trace, env=german).read_bytes(),
                             self.export(name, trace=trace).read_bytes(), name)

    def test_a_trace_with_no_timeline_gives_only_stacks(self):
        self.write_trace("weighted", WEIGHTED)

        self.assertEqual(self.export_folded(trace="weighted"), ["a 2", "a;b 1.5"])
        for name in TIMELINES:
            self.assertFalse(self.export(name, trace="weighted", status=1).exists())
            self.assertIn(f"has no timeline, which “{name}” needs", self.stderr_text)

    def test_all_reports_has_none_of_these(self):
        self.run_cli("export", "-o", "reports/", "--dot=no-such-dot", "all")
        self.assertEqual([path for path in (self.directory / "reports").iterdir()
                          if path.name.endswith(tuple(FORMATS.values()))], [])

    def test_an_empty_trace_gives_empty_exports(self):
        self.write_trace("empty", [("finish", 0)])

        self.assertEqual((self.export_events(trace="empty"), self.export_rows(trace="empty"),
                          self.export_folded(trace="empty")),
                         ([], [], []))
        self.assertEqual(json.loads(self.export("speedscope", trace="empty").read_text())["profiles"], [])

    def test_zones_that_cross_blocks_are_complete_and_in_order(self):
        rng = random.Random(7)
        calls, spans, stack, now = [*ONE_THREAD], [], [], 0
        for step in range(6000):
            now += rng.choice((0, 0, 1, 5))
            if stack and rng.random() < 0.48:
                span = stack.pop()
                span.update(end=now, data=f"[{step}]")
                calls += [("zone-data", 0, now, "", span["name"], step), ("end", 0, now, "", span["name"], 1)]
            else:
                spans.append({"name": rng.choice("abc"), "depth": len(stack), "start": now})
                stack.append(spans[-1])
                calls.append(("begin", 0, now, "", spans[-1]["name"], 1))
            if rng.random() < 0.05:
                calls.append(("flush", now))
        self.write_trace("many", [*calls, ("finish", now + 1)])

        for low, high in (-1, now + 1), (now // 3, now // 2), (now // 2, now // 2 + 7), (now - 50, now + 1):
            limits = [f"--from={low}ns", f"--to={high}ns"] if low >= 0 else []
            expected, outer = [], []
            for span in spans:
                del outer[span["depth"]:]
                outer.append(span)
                end = span.get("end", now + 1)
                if end > low and (end <= high or span["start"] < high):
                    expected += [each for each in outer if each.get("range") != (low, high)]
                    for each in outer:
                        each["range"] = low, high

            self.assertEqual(
                [(row["name"], int(row["depth"]), int(row["start_ns"]), row["end_ns"], row["data"])
                 for row in self.export_rows(*limits, trace="many")],
                [(span["name"], span["depth"], span["start"], str(span.get("end", "")), span.get("data", ""))
                 for span in expected])


if __name__ == "__main__":
    main()
