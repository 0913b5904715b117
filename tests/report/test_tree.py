"""`report` and `info` on traces with fixed times. The expected metrics are computed from those."""

import json
import math
import shutil
import textwrap

from harness import CliTestCase, get_event_counts, main, summarize_tree
from scripts import MAIN, MS, ONE_THREAD, SHOP, probe, zone


def make_node(name, count, total, shortest, longest, time, own, *children):
    group, _, name = name.rpartition("/")
    return {"group": group, "name": name, "count": count, "total_ns": total * MS,
            "min_ns": shortest and shortest * MS, "max_ns": longest and longest * MS,
            "time_ns": time * MS, "self_ns": own * MS, "flops": 0, "bytes": 0, "children": list(children)}


def get_metrics(report, *keys):
    """Returns the events' metrics in milliseconds, by name."""
    return {e["name"]: tuple(e[key] and e[key] / MS for key in keys) for e in report["events"]}


def get_event(report, name):
    return next(event for event in report["events"] if event["name"] == name)


class Shop(CliTestCase):
    def setUp(self):
        super().setUp()
        self.write_trace("shop", SHOP)

    def assert_prints(self, expected, *arguments):
        self.assertEqual(self.run_cli(*arguments).stdout, textwrap.dedent(expected).lstrip("\n"))


class Tree(Shop):
    def test_shows_every_thread_and_the_async_spans(self):
        self.assert_prints("""
            shop (pid 100), 100 ms: 14 spans, 2 unfinished, none lost

            Name              Group   Seconds    Share  Count      Min      Avg      Max

            main (tid 100)           0.100000
              run                    0.100000  100.0 %      0      n/a      n/a      n/a  1 still open
                draw          gfx    0.035000   35.0 %      1  35.0 ms  35.0 ms  35.0 ms
                  draw        gfx    0.010000   10.0 %      1  10.0 ms  10.0 ms  10.0 ms
                  Self               0.025000   25.0 %
                load          io     0.030000   30.0 %      2  10.0 ms  15.0 ms  20.0 ms
                  parse       io     0.018000   18.0 %      3  4.00 ms  6.00 ms  8.00 ms
                  Self               0.012000   12.0 %
                Self                 0.035000   35.0 %

            worker (tid 101)         0.080000
              load            io     0.040000   50.0 %      1  40.0 ms  40.0 ms  40.0 ms
                parse         io     0.010000   12.5 %      1  10.0 ms  10.0 ms  10.0 ms
                Self                 0.030000   37.5 %
              parse           io     0.002000    2.5 %      1  2.00 ms  2.00 ms  2.00 ms
              tick                   0.000000    0.0 %      1     0 ns     0 ns     0 ns
              Self                   0.038000   47.5 %

            Async spans
              flush                  0.001000    1.0 %      1  1.00 ms  1.00 ms  1.00 ms
              net
                request              0.075000   75.0 %      2  20.0 ms  35.0 ms  50.0 ms  1 still open

            Open zones by thread
              main (tid 100)      run

            Warning: 1 zone is still open, so its statistics are not final.
            """, "report", "shop")

    def test_is_the_default_format(self):
        self.assert_prints(self.run_cli("report", "shop").stdout, "report", "shop", "--format", "tree")

    def test_follows_range_thread_and_match_together(self):
        self.assert_prints("""
            shop (pid 100), 25.0 ms to 45.0 ms of 100 ms: 1 span, none lost

            Name              Group   Seconds    Share  Count      Min      Avg      Max

            worker (tid 101)         0.020000
              load            io     0.020000  100.0 %      0      n/a      n/a      n/a
                parse         io     0.010000   50.0 %      1  10.0 ms  10.0 ms  10.0 ms
                Self                 0.010000   50.0 %
            """, "report", "--from=25ms", "--to=45ms", "--thread=worker", "--match=parse", "shop")


class Json(Shop):
    def test_has_the_documented_fields(self):
        report = self.get_report("shop")
        events, threads = report.pop("events"), report.pop("threads")

        self.assertEqual(report, {
            "version": 1, "duration_ns": 100 * MS, "spans": 14, "unfinished": 2, "lost": 0,
            "incomplete": False, "lost_ns": 0, "lost_records": 0, "lost_records_by_kind": dict.fromkeys(
                ("counter_values", "marks", "frames", "log_lines", "data", "other"), 0),
            "unmatched_ends": 0, "warnings": [], "counters": [], "marks": [], "frames": [], "logs": [],
            "processes": [{"pid": 100, "name": "shop", "host": "till", "rank": None, "device": None}]})
        self.assertIn({
            "group": "", "name": "run", "kind": "zone", "count": 0, "total_ns": 0, "min_ns": None,
            "mean_ns": None, "max_ns": None, "stddev_ns": None, "p50_ns": None, "p90_ns": None,
            "p99_ns": None, "time_ns": 100 * MS, "self_ns": 35 * MS, "flops": 0, "bytes": 0}, events)
        self.assertEqual(threads, [
            {"process": 0, "pid": 100, "tid": 100, "name": "main", "open": ["run"], "tree": [
                make_node("run", 0, 0, None, None, 100, 35,
                          make_node("gfx/draw", 1, 35, 35, 35, 35, 25,
                                    make_node("gfx/draw", 1, 10, 10, 10, 10, 10)),
                          make_node("io/load", 2, 30, 10, 20, 30, 12,
                                    make_node("io/parse", 3, 18, 4, 8, 18, 18)))]},
            {"process": 0, "pid": 100, "tid": 101, "name": "worker", "open": [], "tree": [
                make_node("io/load", 1, 40, 40, 40, 40, 30, make_node("io/parse", 1, 10, 10, 10, 10, 10)),
                make_node("io/parse", 1, 2, 2, 2, 2, 2),
                make_node("tick", 1, 0, 0, 0, 0, 0)]}])

    def test_events_add_up_across_threads_and_count_recursion_once(self):
        report = self.get_report("shop")

        self.assertEqual(get_metrics(report, "total_ns", "min_ns", "max_ns", "time_ns"), {
            "run": (0, None, None, 100), "tick": (0, 0, 0, 0), "parse": (30, 2, 10, 30),
            "load": (70, 10, 40, 70), "draw": (45, 10, 35, 35), "request": (70, 20, 50, 75),
            "flush": (1, 1, 1, 1)})
        self.assertEqual([e["name"] for e in report["events"] if e["kind"] == "free"], ["request", "flush"])

    def test_mean_deviation_and_percentiles(self):
        report = self.get_report("shop")
        parse = get_event(report, "parse")

        self.assertEqual(get_event(report, "load")["mean_ns"], 70 * MS / 3)
        self.assertAlmostEqual(parse["stddev_ns"], math.sqrt(10) * MS, delta=0.0005)
        self.assertIsNone(get_event(report, "flush")["stddev_ns"])
        for key, ms in (("p50_ns", 6), ("p90_ns", 10), ("p99_ns", 10)):
            self.assertAlmostEqual(parse[key], ms * MS, delta=ms * MS / 100)

    def test_only_mean_and_deviation_are_floats(self):
        parse = get_event(self.get_report("shop"), "parse")

        self.assertEqual([key for key in parse if isinstance(parse[key], float)], ["mean_ns", "stddev_ns"])


class Range(Shop):
    def test_counts_what_ends_in_it_and_clips_time_to_it(self):
        report = self.get_report("--from", "16ms", "--to", "30ms", "shop")

        self.assertEqual(get_event_counts(report), {"run": 0, "request": 1, "load": 1, "parse": 1})
        self.assertEqual(get_metrics(report, "total_ns", "time_ns"),
                         {"run": (0, 14), "request": (20, 22), "load": (20, 24), "parse": (8, 8)})
        self.assertEqual((report["spans"], report["duration_ns"]), (3, 100 * MS))

    def test_time_0_counts_only_without_from(self):
        self.assertEqual(get_event_counts(self.get_report("--to=1ms", "shop")).get("tick"), 1)
        self.assertEqual(get_event_counts(self.get_report("--from=0", "--to=1ms", "shop")).get("tick", 0), 0)

    def test_adjacent_ranges_add_up_to_the_whole(self):
        parts = [self.get_report(*limits, "shop")
                 for limits in (["--to=25ms"], ["--from=25ms", "--to=75ms"], ["--from=75ms"])]

        for whole in self.get_report("shop")["events"]:
            pieces = [e for part in parts for e in part["events"] if e["name"] == whole["name"]]
            for key in ("count", "total_ns", "time_ns", "self_ns"):
                self.assertEqual(sum(piece[key] for piece in pieces), whole[key], (whole["name"], key))

    def test_past_the_end_is_reported_as_empty(self):
        self.assertEqual(self.get_report("--from=1s", "shop")["events"], [])
        self.assertIn("the trace ends at 100 ms", self.run_cli("report", "--from=1s", "shop").stderr)

    def test_times_are_read_exactly(self):
        self.write_trace("long", [*ONE_THREAD, probe("begin", MAIN, 0, "run"), ("finish", 10**17)])

        for text, ns in {"7ns": 7, "1.5us": 1500, "1.5µs": 1500, "2μs": 2000, "4.35ms": 4_350_000,
                         "1.001s": 1_001_000_000, ".5s": 500 * MS, "2.s": 2000 * MS, "31.4 ms": 31_400_000,
                         "0.00000000005min": 3, "1.5h": 5400 * 10**9, "1.000000000000s": 10**9,
                         "90000000.000000001s": 9 * 10**16 + 1}.items():
            with self.subTest(text):
                self.assertEqual(get_event(self.get_report("--to", text, "long"), "run")["time_ns"], ns)


class Filter(Shop):
    def test_thread_by_name_or_tid_filters_every_metric(self):
        report = self.get_report("--thread=main", "shop")

        self.assertEqual(report, self.get_report("--thread=100", "shop"))
        self.assertEqual([thread["name"] for thread in report["threads"]], ["main"])
        self.assertEqual(get_metrics(report, "total_ns", "min_ns", "max_ns", "time_ns", "self_ns"), {
            "run": (0, None, None, 100, 35), "load": (30, 10, 20, 30, 12), "parse": (18, 4, 8, 18, 18),
            "draw": (45, 10, 35, 35, 35)})
        self.assertEqual((report["spans"], report["unfinished"]), (7, 1))
        self.assertAlmostEqual(get_event(report, "parse")["p90_ns"], 8 * MS, delta=0.08 * MS)

    def test_thread_merges_the_call_paths_of_an_event(self):
        parse = get_event(self.get_report("--thread=worker", "shop"), "parse")

        self.assertEqual((parse["count"], parse["mean_ns"]), (2, 6 * MS))
        self.assertAlmostEqual(parse["stddev_ns"], math.sqrt(32) * MS, delta=0.0005)
        self.assertAlmostEqual(parse["p50_ns"], 2 * MS, delta=0.02 * MS)
        self.assertAlmostEqual(parse["p90_ns"], 10 * MS, delta=0.1 * MS)

    def test_unknown_thread_fails(self):
        result = self.run_cli("report", "--thread=nobody", "shop", status=1)

        self.assertIn("No thread has the name or tid “nobody”", result.stderr)
        self.assertEqual(result.stdout, "")

    def test_match_ignores_case_and_keeps_ancestors(self):
        report = self.get_report("--match=ARS", "shop")

        self.assertEqual((get_event_counts(report), report["spans"]), ({"parse": 5}, 5))
        self.assertEqual([summarize_tree(thread["tree"]) for thread in report["threads"]], [
            {"run": (0, {"load": (2, {"parse": (3, {})})})},
            {"load": (1, {"parse": (1, {})}), "parse": (1, {})}])
        self.assertEqual(report["threads"][0]["tree"][0]["self_ns"], 35 * MS)

    def test_match_finds_groups_and_drops_threads_without_one(self):
        self.assertEqual([t["name"] for t in self.get_report("--match=gfx", "shop")["threads"]], ["main"])
        self.assertEqual(get_event_counts(self.get_report("--match=net", "shop")), {"request": 2})

    def test_match_ignores_case_beyond_ascii_in_any_locale(self):
        self.write_trace("german", [*ONE_THREAD, *zone(MAIN, "Größe", 0, 1), ("finish", MS)])

        self.assertEqual(get_event_counts(self.get_report("--match=GRÖSSE", "german", env={"LC_ALL": "C"})),
                         {"Größe": 1})

    def test_no_match_is_reported(self):
        self.assertIn("No event matches “zzz”", self.run_cli("report", "--match=zzz", "shop").stderr)


class Info(Shop):
    def test_gives_the_totals_and_the_threads(self):
        lines = self.run_cli("info", "shop").stdout.splitlines()
        size = (self.directory / "shop").stat().st_size

        self.assertEqual(lines[0], "Format version  2")
        self.assertEqual(lines[1], "Started         n/a")
        self.assertEqual(lines[2:10], [
            "Duration        100 ms", "Processes       1", "Threads         2", "Events          7",
            "Spans           14", "Unfinished      2", "Lost            0", "Unmatched ends  0"])
        self.assertIn(f", {size / 14:.2f} bytes per span", lines[10])
        self.assertEqual(lines[13:], [
            "Host  PID  Process  TID  Thread  From       To",
            "till  100  shop     100  main    0 ns   100 ms",
            "till  100  shop     101  worker  0 ns  80.0 ms"])

    def test_reports_a_rebuilt_index(self):
        (self.directory / "cut").write_bytes((self.directory / "shop").read_bytes()[:-1])

        self.assert_has_index("shop")
        self.assertRegex(self.run_cli("info", "cut").stdout, r"Spans +14\n(.*\n)*Index .*rebuilt")


class Streams(Shop):
    def test_a_trace_can_be_piped_in(self):
        trace = (self.directory / "shop").read_bytes()

        self.assertEqual(self.get_report("-", feed=trace), self.get_report("shop"))
        self.assertIn("Spans           14", self.run_cli("info", "-", feed=trace).stdout)

    def test_a_name_with_a_dash_follows_two_dashes(self):
        shutil.copy(self.directory / "shop", self.directory / "-shop")

        self.assertEqual(self.get_report("--", "-shop")["spans"], 14)

    def test_a_failed_write_is_an_error(self):
        for arguments in (["report", "shop"], ["report", "--format=json", "shop"], ["info", "shop"],
                          ["--version"], ["report", "--help"]):
            with self.subTest(arguments), open("/dev/full", "wb") as full:
                result = self.run_cli(*arguments, stdout=full, status=1)
                self.assertIn("Cannot write to standard output: No space left on device", result.stderr)


class LossesAndLocale(CliTestCase):
    def setUp(self):
        super().setUp()
        self.write_trace("faulty", [
            *ONE_THREAD, probe("end", MAIN, 1, "stray", 11), ("loss", MAIN, 2 * MS, 3 * MS, 1234),
            *zone(MAIN, "work", 4, 5), ("finish", 6 * MS)])

    def test_lost_spans_and_unmatched_ends_are_never_silent(self):
        report = self.get_report("faulty")

        self.assertEqual((report["spans"], report["lost"], report["unmatched_ends"]), (1, 1234, 1))
        self.assertRegex(self.run_cli("info", "faulty").stdout, r"Lost +1234\nUnmatched ends +1\n")
        for filters in ([], ["--match=zzz"], ["--from=5ms"]):
            result = self.run_cli("report", *filters, "faulty")
            self.assertIn("1234 lost, 1 unmatched end\n", result.stdout)
            self.assertIn("app.c:11", result.stderr)

    def test_a_decimal_comma_affects_only_text_reports(self):
        german = self.make_german_locale()
        self.write_trace("shop", SHOP)

        self.assertIn("1,50 ms to 6,00 ms of 6,00 ms: 1 span, 1.234 lost",
                      self.run_cli("report", "--from=1.5ms", "faulty", env=german).stdout)
        for path in ("shop", "faulty"):
            arguments = ["report", "--format=json", "--from=0.5ms", path]
            self.assertEqual(self.run_cli(*arguments, env=german).stdout,
                             self.run_cli(*arguments).stdout)


class Shapes(CliTestCase):
    def write_zones(self, *names):
        calls = [(kind, MAIN, i, "", name, 1) for i, name in enumerate(names) for kind in ("begin", "end")]
        self.write_trace("names", [*ONE_THREAD, *calls, ("finish", MS)])

    def test_special_characters_in_names_are_escaped(self):
        name = '="q" \\ <&>\n\t\x1b[31m\x7f\x9b\u202e%s%n\U0001f600'
        shown = '="q" \\ <&>\\n\\t\\x1b[31m\\x7f\\u009b\\u202e%s%n\U0001f600'
        self.write_trace("names", [
            ("process", 1, name, name), ("thread", 0, 1, name, 0), ("begin", MAIN, 0, name, name, 1),
            ("end", MAIN, 1, name, name + "!", 2), ("start", MAIN, 2, name, b"caf\xe9", 3), ("finish", 9)])

        report = self.get_report("names")
        self.assertEqual([(e["group"], e["name"]) for e in report["events"]],
                         [(name, name), (name, "caf\ufffd")])
        self.assertEqual((report["processes"][0]["host"], report["threads"][0]["open"]), (name, [name]))
        self.assertIn(f"\n  {shown}  ", self.run_cli("report", "names").stdout)
        for arguments in (["report"], ["report", "--format=json"], ["info"]):
            result = self.run_cli(*arguments, "names")
            self.assertIn("Warning", result.stderr)
            self.assert_terminal_safe(result.stdout + result.stderr)

    def test_columns_line_up_by_display_width(self):
        self.write_zones("abcd", "解码", "cafe\u0301")
        rows = self.run_cli("report", "names").stdout.splitlines()[-4:-1]
        rest = rows[0].split(None, 1)[1]

        self.assertCountEqual(rows, [f"  {name}{' ' * 10}{rest}" for name in ("abcd", "解码", "cafe\u0301")])

    def test_a_long_name_is_whole_and_widens_no_other_row(self):
        self.write_zones("x" * 500, "short")
        lines = self.run_cli("report", "names").stdout.splitlines()

        child_metrics = lines[lines.index("  " + "x" * 500) + 1]
        self.assertIn("  short" + child_metrics[7:], lines)
        self.assertLess(len(child_metrics), 80)

    def test_output_size_is_linear_in_tree_depth(self):
        depth = 65_000
        self.write_trace("deep", [
            *ONE_THREAD, *(("begin", MAIN, i, "", "f", 1) for i in range(depth)),
            *(("end", MAIN, depth + i, "", "f", 2) for i in range(depth)), ("finish", 2 * depth)])

        tree = self.run_cli("report", "--match=f", "deep").stdout
        self.assertRegex(tree.splitlines()[-1], r"^ +\[65000\] f .* 1 ns$")
        self.assertLess(len(tree), depth * 150)

        text = self.run_cli("report", "--format=json", "--thread=main", "deep").stdout
        self.assertEqual(json.loads(text.partition(',\n "threads"')[0] + "}")["spans"], depth)
        self.assertEqual(text.count('"children": ['), depth)
        self.assertTrue(text.endswith("[" + "]}" * (depth + 2) + "\n"))
        self.assertLess(len(text), depth * 200)

    def test_threads_of_several_processes_name_their_process(self):
        self.write_trace("two", [*ONE_THREAD, ("process", 200, "bank", "till"), ("thread", 1, 201, "main", 0),
                                 *zone(0, "a", 0, 1), *zone(1, "a", 0, 3), ("finish", 3 * MS)])
        report = self.get_report("--thread=main", "two")

        self.assertEqual([(t["process"], t["pid"]) for t in report["threads"]], [(0, 100), (1, 200)])
        self.assertEqual(get_metrics(report, "total_ns", "mean_ns"), {"a": (4, 2)})
        self.assertIn("\nmain (tid 201, bank, pid 200) ", self.run_cli("report", "two").stdout)

    def test_an_empty_trace_has_a_report(self):
        self.write_trace("empty", [("finish", 0)])

        self.assertEqual(self.run_cli("report", "empty").stdout, "0 processes, 0 ns: 0 spans, none lost\n")
        self.assertEqual(self.get_report("empty")["threads"], [])


if __name__ == "__main__":
    main()
