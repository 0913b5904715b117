"""Chrome's Trace Event JSON, as programs write it and as people save it. Its times are microseconds."""

import gzip
import json
import random
import shutil
import subprocess

from harness import PROF_TRACE, SHARED_TRACES, CliTestCase, get_event_counts, main, summarize_first_tree


def event(ph, name, ts, **more):
    return {"ph": ph, **({} if name is None else {"name": name}), "ts": ts, "pid": 1, "tid": 1, **more}


def X(name, ts, dur, **more):
    return event("X", name, ts, dur=dur, **more)


def B(name, ts, **more):
    return event("B", name, ts, **more)


def E(name, ts, **more):
    return event("E", name, ts, **more)


def M(what, args, **more):
    return event("M", what, 0, args=args, **more)


def get_totals(report):
    return {entry["name"]: entry["total_ns"] for entry in report["events"]}


class Import(CliTestCase):
    env = {}

    def write(self, content):
        text = json.dumps(content) if isinstance(content, (list, dict)) else content
        (self.directory / "in").write_bytes(text.encode() if isinstance(text, str) else text)
        return "in"

    def load(self, content, *warnings):
        """Returns the report for `content`, which must have exactly `warnings`."""
        report = self.get_report(self.write(content), env=self.env)

        self.assertEqual(len(report["warnings"]), len(warnings), report["warnings"])
        for warning, pattern in zip(report["warnings"], warnings):
            self.assertRegex(warning, pattern)
        return report

    def assert_rejected(self, content, pattern):
        self.assertRegex(self.run_cli("info", self.write(content), status=1).stderr, "“in” .*" + pattern)


class Nesting(Import):
    def test_a_child_may_come_before_its_parent_and_end_with_it(self):
        events = [X("child", 5, 5), X("parent", 0, 10)]

        for order in events, events[::-1]:
            self.assertEqual(summarize_first_tree(self.load(order)), {"parent": (1, {"child": (1, {})})})

    def test_of_two_that_start_together_the_longer_or_else_the_first_is_the_parent(self):
        self.assertEqual(summarize_first_tree(self.load([X("in", 0, 5), X("out", 0, 9)])),
                         {"out": (1, {"in": (1, {})})})
        self.assertEqual(summarize_first_tree(self.load([X("b", 0, 5), X("a", 0, 5)])),
                         {"b": (1, {"a": (1, {})})})

    def test_begins_and_ends_at_one_time_go_by_file_order(self):
        report = self.load([B("z", 0), E("z", 0), B("b", 0), B("a", 0), E(None, 4), E(None, 4)])

        self.assertEqual(summarize_first_tree(report), {"z": (1, {}), "b": (1, {"a": (1, {})})})

    def test_an_end_needs_no_name_or_category(self):
        report = self.load([B("a", 100), E(None, 150), B("b", 200, cat="io"), E("b", 201)])

        self.assertEqual(get_totals(report), {"a": 50000, "b": 1000})
        self.assertEqual([entry["group"] for entry in report["events"]], ["", "io"])

    def test_an_outer_end_truncates_inner_spans(self):
        for more in [], [X("x", 9, 1)]:
            report = self.load([B("a", 0), B("b", 1), B("c", 2), E("b", 3), E("a", 4), *more],
                               "truncated.*“c”")

            self.assertEqual([get_totals(report)[name] for name in "abc"], [4000, 2000, 1000])

    def load_edges(self, text, *warnings):
        """Yields the report for begins and ends such as "+a@0 -a@5", without and with a complete span."""
        events = [(B if word[0] == "+" else E)(word[1], int(word[3:])) for word in text.split()]

        for more in [], [X("x", 900, 1)]:
            yield self.load(events + more, *warnings)

    def assert_paired(self, text, expected_tree, *warnings):
        def summarize(nodes):
            return {node["name"]: (node["time_ns"] // 1000, summarize(node["children"]))
                    for node in nodes if node["name"] != "x"}

        for report in self.load_edges(text, *warnings):
            self.assertEqual(summarize(report["threads"][0]["tree"]), expected_tree)

    def test_simultaneous_ends_may_be_in_any_order(self):
        self.assert_paired("+a@0 +b@1 +a@2 -b@3 -a@3 +c@4 -c@9 -a@10",
                           {"a": (10, {"b": (2, {"a": (1, {})}), "c": (5, {})})})

    def test_simultaneous_begins_may_be_in_any_order(self):
        self.assert_paired("+c@0 +b@0 +a@0 -c@1 -b@2 -a@3", {"a": (3, {"b": (2, {"c": (1, {})})})})

    def test_a_begin_may_precede_the_simultaneous_end_of_its_predecessor(self):
        self.assert_paired("+a@0 +b@1 +c@5 +d@5 -a@5 -b@5 -d@6 -c@9",
                           {"a": (5, {"b": (4, {})}), "c": (4, {"d": (1, {})})})

    def test_a_late_end_does_not_close_an_outer_span_of_the_same_name(self):
        text = "+a@0 +b@1 +a@2 -b@3 -a@6 +c@7 -c@9 -a@10"

        self.assert_paired(text, {"a": (10, {"b": (2, {}), "c": (2, {})})}, "overlaps.*“a”")
        for report in self.load_edges(text, "overlaps"):
            self.assertEqual([e["total_ns"] for e in report["events"] if e["kind"] == "free"], [4000])

    def test_a_span_with_no_end_does_not_take_the_end_of_an_outer_one(self):
        self.assert_paired("+a@0 +b@1 +a@2 -b@3 -a@10 +c@11 -c@12",
                           {"a": (10, {"b": (2, {"a": (1, {})})}), "c": (1, {})}, "truncated.*“a”")

    def test_an_end_just_before_its_begin_makes_an_empty_span(self):
        self.assert_paired("+a@0 -b@5 +b@5 -b@7 +b@7 +b@8 -b@9 -a@100", {"a": (100, {"b": (1, {})})})

        report = self.load([event("e", "a", 5, id=1), event("b", "a", 5, id=1)])
        self.assertEqual((get_event_counts(report), get_totals(report)), ({"a": 1}, {"a": 0}))

    def test_the_end_of_a_span_from_before_the_trace_does_not_close_the_next(self):
        self.assert_paired("-a@5 +a@5 -a@10 +a@10 -a@12", {"a": (7, {})}, "ignored.*“a”")

    def test_an_empty_span_keeps_its_parent_on_a_misnested_thread(self):
        report = self.load([B("a", 0), B("z", 0), E("z", 0), B("b", 0), B("c", 1), E("b", 2), E("c", 2),
                            B("y", 3), E("y", 3), E("a", 3)])

        self.assertEqual(summarize_first_tree(report),
                         {"a": (1, {"z": (1, {}), "b": (1, {"c": (1, {})}), "y": (1, {})})})

    def test_an_end_that_matches_nothing_is_ignored(self):
        for more in [], [X("x", 9, 1)]:
            report = self.load([B("main", 0), E("schedule", 2), E("main", 7), *more], "ignored.*“schedule”")

            self.assertEqual((get_totals(report)["main"], report["unmatched_ends"]), (7000, 1))

    def test_spans_that_overlap_keep_their_times(self):
        for first in [X("a", 0, 5)], [B("a", 0), E("a", 5)]:
            for second in [X("b", 3, 4)], *([[B("b", 3), E("b", 7)]] if len(first) == 1 else []):
                report = self.load(first + second, "overlaps.*“b”")
                figures = [(e["kind"], e["total_ns"], e["self_ns"] >= 0) for e in report["events"]]

                self.assertEqual(figures, [("zone", 5000, True), ("free", 4000, True)])

    def test_complete_spans_nest_with_begins_and_ends(self):
        report = self.load([B("in", 0), E("in", 5), X("out", 0, 9), X("leaf", 0, 2), B("open", 10)])

        self.assertEqual(summarize_first_tree(report),
                         {"out": (1, {"in": (1, {"leaf": (1, {})})}), "open": (0, {})})

    def test_async_spans_pair_by_category_id_and_name_in_their_own_process_first(self):
        report = self.load([event("b", "a", 0, id=1), event("b", "a", 1, id=1, pid=2),
                            event("b", "inner", 2, id=1), event("e", None, 3, id=1, tid=2),
                            event("e", "a", 10, id=1), event("e", "a", 31, id=1, pid=2),
                            event("S", "old", 0, id="0x1"), event("F", "old", 6, id="0x1", pid=3),
                            event("b", "local", 0, id2={"local": 1}),
                            event("e", "local", 1, id2={"local": 1}, pid=2)], "ignored.*“local”")
        extremes = {entry["name"]: (entry["min_ns"], entry["max_ns"]) for entry in report["events"]}

        self.assertEqual(extremes, {"a": (10000, 30000), "inner": (1000, 1000), "old": (6000, 6000),
                                    "local": (None, None)})

    def test_more_shuffled_events_than_fit_in_memory(self):
        events = [X("long", 0, 1, tid=9, args={"text": "x" * 300000})]
        for i in range(30000):
            at, tid, args = 10 * i, i % 3, {"text": "y" * (i % 200)}
            events += [B("outer", at, tid=tid), X("inner", at + 1, 2, tid=tid, args=args),
                       E(None, at + 5, tid=tid), X("inner", at + 3, 1, tid=tid, args=args)]
        random.Random(1).shuffle(events)
        report = self.load(events)

        self.assertEqual(get_totals(report), {"long": 1000, "outer": 150000000, "inner": 90000000})
        self.assertEqual(summarize_first_tree(report), {"outer": (10000, {"inner": (20000, {})})})


class Values(Import):
    def test_times_keep_every_nanosecond_in_any_notation(self):
        report = self.load('[{"ph":"B","name":"a","ts":1712195495519695.812},'
                           '{"ph":"E","ts":"1712195495519697.0006"},'
                           '{"ph":"X","name":"b \\"q\\"","ts":1.712195495519698e15,"dur":"25E-1"}]')

        self.assertEqual((get_totals(report), report["duration_ns"]), ({"a": 1189, 'b "q"': 2500}, 4688))

    def test_times_since_1970_give_the_date(self):
        text = self.run_cli("info", self.write([X("a", 1712195495519695, 1)]), env={"TZ": "UTC"}).stdout

        self.assertIn("Started         2024-04-04 01:51:35 +0000\n", text)

    def test_times_may_be_negative(self):
        self.assertEqual(self.load([X("a", -7.5, 2), X("a", 1, 1)])["duration_ns"], 9500)

    def test_ids_are_opaque_and_strings_become_the_label(self):
        report = self.load([X("a", 0, 1, pid="GPU work", tid="7"), X("a", 0, 1, pid="GPU work", tid="copy"),
                            M("thread_name", {"name": "seven"}, pid="GPU work", tid=7)])

        self.assertEqual([process["name"] for process in report["processes"]], ["GPU work"])
        self.assertEqual([(t["tid"], t["name"]) for t in report["threads"]], [(0, "copy"), (7, "seven")])

    def test_an_id_may_be_written_with_a_decimal_point(self):
        report = self.load([X("a", 0, 1, pid=3.0, tid=4.0), X("a", 1, 1, pid=3, tid=4)])

        self.assertEqual([(thread["pid"], thread["tid"]) for thread in report["threads"]], [(3, 4)])

    def test_the_stated_order_is_honoured(self):
        events = [X("a", 0, 1, pid=pid, tid=tid) for pid in (1, 2) for tid in (3, 1, 2)]
        report = self.load(events + [M("thread_sort_index", {"sort_index": "-1"}, tid=3),
                                     M("process_sort_index", {"sort_index": 5})])

        self.assertEqual([(thread["pid"], thread["tid"]) for thread in report["threads"]],
                         [(2, 1), (2, 2), (2, 3), (1, 3), (1, 1), (1, 2)])

    def test_skipped_events_are_counted_by_code(self):
        lines = [X("a", 0, 1), event("P", "p", 1), event("P", "p", 2), X("a", "soon", 1), X("a", 2, -5),
                 X("a", 1e30, 1), 7]
        report = self.load("[" + ",\n".join(map(json.dumps, lines)) + "]",
                           r"phase P.*2 times; the first: line 2, column 1\)", "“ts”.*2 times.*line 4,",
                           "“dur”.*line 5,", "not an object.*line 7,")

        self.assertEqual(get_event_counts(report), {"a": 1})


def make_pytorch_trace(rank, base_ns=1700000000000000000, start=1000, step=100):
    return {"schemaVersion": 1, **({} if rank is None else {"distributedInfo": {"rank": rank}}),
            "traceEvents": [X("step", start, step), X("kernel", start, 10, pid=0),
                            M("process_labels", {"labels": "CPU"}),
                            *(M("process_labels", {"labels": f"GPU {gpu}"}, pid=gpu) for gpu in range(2)),
                            X("PyTorch Profiler (0)", start, 5000, pid="Spans")],
            "baseTimeNanoseconds": base_ns}


class TopLevelKeys(Import):
    def merge(self, *traces):
        for index, trace in enumerate(traces):
            (self.directory / f"{index}.json").write_text(json.dumps(trace))
        self.run_cli("merge", "-o", "job.pvtrace", *(f"{index}.json" for index in range(len(traces))))
        return self.get_report("job.pvtrace")

    def get_members(self, report):
        """Returns the rank, pid and busy time of each member of the imbalance report, and the straggler's."""
        members = {member["process"]: (report["processes"][member["process"]]["rank"],
                                       report["processes"][member["process"]]["pid"], member["busy_ns"])
                   for member in report["imbalance"]["members"]}
        return list(members.values()), members.get(report["imbalance"]["straggler"])

    def test_pytorch_ranks_merge_at_their_base_times(self):
        report = self.merge(make_pytorch_trace(1, base_ns=1700000000000300000, start=1100, step=200),
                            make_pytorch_trace(0))

        self.assertEqual(report["duration_ns"], 5400000)
        self.assertEqual(self.get_members(report), ([(0, 1, 110000), (1, 1, 210000)], (1, 1, 210000)))

    def test_concatenated_ranks_stay_distinct(self):
        report = self.load(json.dumps(make_pytorch_trace(0)) + json.dumps(make_pytorch_trace(1, step=200)))

        self.assertEqual(self.get_members(report)[0], [(0, 1, 110000), (1, 1, 210000)])

    def test_concatenated_traces_are_aligned_by_their_base_times(self):
        later = make_pytorch_trace(1, base_ns=1700000000000300000, start=1100, step=200)
        later["traceEvents"][0]["other"] = "x" * 1_500_000
        for traces in ([make_pytorch_trace(0), later], [later, make_pytorch_trace(0)]):
            for sort_keys in (False, True):  # the base time follows or precedes the events
                report = self.load("".join(json.dumps(trace, sort_keys=sort_keys) for trace in traces))

                self.assertEqual(report["duration_ns"], 5400000)
                self.assertCountEqual(self.get_members(report)[0], [(0, 1, 110000), (1, 1, 210000)])

    def test_a_concatenated_trace_without_a_base_time_keeps_its_timestamps(self):
        dated = json.dumps({"traceEvents": [X("a", 0, 1)], "beginningOfTime": 1700000000000000})
        for undated in (json.dumps({"traceEvents": [X("b", 5, 1)]}), json.dumps([X("b", 5, 1)])):
            for text in (dated + undated, undated + dated):
                self.assertEqual(self.load(text, "misaligned")["duration_ns"], 6000)

    def test_pseudo_processes_are_not_compared(self):
        report = self.merge(make_pytorch_trace(None), make_pytorch_trace(None, start=9000))

        self.assertEqual(self.get_members(report), ([(None, 1, 100000)] * 2, None))

    def test_skipped_data_is_counted(self):
        for key, value in [("systemTraceEvents", {"events": []}), ("systemTraceEvents", "# tracer"),
                           ("samples", [1]), ("stackFrames", {"1": {}}), ("gpu", {"queue": [{"ts": 1}]})]:
            self.load({key: value, "traceEvents": [X("a", 0, 1)]}, f"skipped.*“{key}”")

        self.load({"samples": [], "systemTraceEvents": "", "stackFrames": {}, "metadata": {"a": [{}]},
                   "build": {"flags": ["-O2"], "id": 3}, "traceEvents": [X("a", 0, 1)]})


class DecimalComma(Values):
    def setUp(self):
        super().setUp()
        self.env = self.make_german_locale()


class Files(Import):
    EVENTS = [X("café 😀", 0, 4, args={"n": [1, 2]}), X("b", 1, 1)]
    LINES = [json.dumps(entry, ensure_ascii=False) for entry in EVENTS]
    CLEAN = "[" + ",".join(LINES) + "]"

    def test_every_encoding_gives_the_same_report(self):
        inner, raw = self.CLEAN[1:-1], self.CLEAN.encode()
        spaced = json.dumps({"before": {"a": ["}"]}, "traceEvents": self.EVENTS, "after": 1}, indent=2)
        forms = [f"[{inner}", f"[{inner},\n", f"[,{inner},]", f"[{inner},{{}}]", f"\n\n{self.CLEAN}\n\n",
                 "\n".join(self.LINES), f"[{self.LINES[0]}][{self.LINES[1]}]", spaced,
                 spaced.replace("\n", "\r\n"), f'{{"traceEvents":[{inner}', self.CLEAN.replace("}", ",}"),
                 gzip.compress(raw), gzip.compress(raw[:9]) + gzip.compress(raw[9:]) + bytes(20),
                 gzip.compress(self.CLEAN.encode("utf-16")),
                 *(("\ufeff" + self.CLEAN).encode(code) for code in ["utf-8", "utf-16-le", "utf-16-be"])]
        if shutil.which("zstd"):
            forms += [subprocess.run(["zstd", *options], input=raw, capture_output=True, check=True).stdout
                      for options in ([], ["--long=28"])]
        clean = self.load(self.CLEAN)

        self.assertEqual(summarize_first_tree(clean), {"café 😀": (1, {"b": (1, {})})})
        for form in forms:
            with self.subTest(form):
                self.assertEqual(self.load(form), clean)
                self.assertEqual(self.get_report("-", feed=(self.directory / "in").read_bytes()), clean)

    def test_a_compressed_native_trace_opens(self):
        self.run_cli("pack", "-o", "own.pvtrace", self.write(self.CLEAN))

        self.assertEqual(self.load(gzip.compress((self.directory / "own.pvtrace").read_bytes())),
                         self.load(self.CLEAN))

    def test_a_latin_1_name_is_decoded(self):
        self.assertEqual(get_event_counts(self.load(b'[{"ph":"X","name":"caf\xe9","ts":0,"dur":1}]')),
                         {"café": 1})

    def test_a_file_truncated_within_an_event_keeps_earlier_events(self):
        last = '{"ph":"X","name":"a\\n","ts":-1.5e1,"args":{"a":[true]}}'

        for size in range(1, len(last)):
            report = self.load(f"[{self.LINES[1]},\n{last[:size]}", "middle of an event.*line 2, column 1")
            self.assertEqual(get_event_counts(report), {"b": 1})

    def test_a_truncated_gzip_file_keeps_the_decoded_events(self):
        report = self.load(gzip.compress(self.CLEAN.encode())[:-6], "compressed file is truncated")

        self.assertEqual(report["spans"], 2)

    def test_only_the_invalid_event_is_skipped(self):
        bad = '{"ph": "X", "name": "é "a"", "args": {"in": [1, {"x": 1}]}}'
        report = self.load(f"[{self.LINES[0]},\n{bad},{bad},{self.LINES[1]}]",
                           "not valid JSON.*2 times; the first: line 2, column 25")

        self.assertEqual(report["spans"], 2)

    def test_locations_are_correct_at_large_offsets(self):
        mark = json.dumps(event("i", "café 😀", 0), ensure_ascii=False) + ","

        self.load("[" + f"{mark}\n" * 5000 + mark * 5000 + "?]",
                  rf"line 5001, column {5000 * len(mark) + 1}\)")

    def test_a_huge_string_outside_the_events_is_skipped(self):
        self.assertEqual(self.load({"source": '\\"' * 500001, "traceEvents": self.EVENTS})["spans"], 2)

    def test_errors_give_the_location_and_the_cause(self):
        self.assert_rejected('{"a":\n [1 2], "traceEvents": []}', "line 2, column 5.*a comma")
        self.assert_rejected('[{"ph": X}]', "line 1, column 9.*a value")
        self.assert_rejected("\n// run 3\n" + self.CLEAN, "line 2, column 1.*a comment")
        self.assert_rejected('{"traceEvents": 3}', "line 1, column 17.*not an array")
        self.assert_rejected('{"name": "package"}', "has no “traceEvents”")
        self.assert_rejected('[{"name": "row"}]', "line 1, column 2.*no “ph”")
        self.assert_rejected(gzip.compress(self.CLEAN.encode())[:-8] + bytes(8), "cannot be read as gzip")

    def test_limits_stop_an_endless_file(self):
        for script, cause in [("""printf '[{"args":'; yes [""", "limit of 512 levels"),
                              ("""printf '{"a":'; yes [""", "limit of 512 levels"),
                              ("""printf '[{"name":"'; yes | tr '\\n' y""", "column 2.*limit of 64 MB"),
                              ("""printf [; seq -f '{"ph":"i","ts":0,"tid":%.0f},' 1 inf""", "100000")]:
            result = self.run_process("sh", "-c", f'({script}) 2>/dev/null | "$0" info -', PROF_TRACE,
                                      status=1)
            self.assertRegex(result.stderr, cause)

    def test_spans_nested_past_the_limit_are_rejected(self):
        self.assert_rejected([B("leak", i) for i in range(65537)], "“leak” is nested deeper.*65536")


class Shared(CliTestCase):
    def test_files_from_other_tools_give_the_expected_metrics(self):
        if not (SHARED_TRACES / "expected.json").exists():
            self.skipTest("$PV_SHARED_TRACES names no directory of other tools' traces")

        for name, expected in json.loads((SHARED_TRACES / "expected.json").read_text()).items():
            with self.subTest(name):
                report = self.get_report(SHARED_TRACES / name)
                finished = [entry for entry in report["events"] if entry["count"] > 0]

                self.assertEqual((report["spans"], report["unfinished"], len({e["name"] for e in finished})),
                                 (expected["spans"], expected["unfinished"], expected["distinct_names"]))
                for top in expected["top"]:
                    named = [entry for entry in finished if entry["name"] == top["name"]]
                    for key, join in ("count", sum), ("total_ns", sum), ("min_ns", min), ("max_ns", max):
                        self.assertEqual(join(entry[key] for entry in named), top[key])


if __name__ == "__main__":
    main()
