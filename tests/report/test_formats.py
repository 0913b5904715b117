"""Every report of traces with fixed times. The expected metrics are computed from those."""

import csv
import io
import json
import random
import re
import statistics
from xml.etree import ElementTree

from harness import EXAMPLES, FIXTURES, SOURCE, CliTestCase, get_event_counts, main
from scripts import MAIN, MS, ONE_THREAD, SHOP, SIGNALS, SOLVER, WORKER, probe, zone

TEXT_FORMATS = ("tree", "table", "timers", "csv", "json", "dot", "dot-threads", "data-log")


def split_cells(text):
    return [re.split(r"\s{2,}", line.strip()) for line in text.splitlines()]


class Formats(CliTestCase):
    def get_text(self, name, *arguments, **options):
        return self.run_cli("report", f"--format={name}", *arguments, **options).stdout

    def get_rows(self, *arguments):
        return list(csv.DictReader(io.StringIO(self.get_text("csv", *arguments)), strict=True))

    def parse_graph(self, name, *arguments):
        """Parses with Graphviz, and returns the vertices by name, and the edges by pair, for each cluster."""
        graph = json.loads(self.run_process("dot", "-Tjson0",
                                            feed=self.get_text(name, *arguments).encode()).stdout)
        objects = graph.get("objects", [])
        names = [o["label"].split("\\n")[0] for o in objects]
        clusters = {o["label"]: o["nodes"] for o in objects if "nodes" in o} or {"": range(len(objects))}

        return {label: {**{names[i]: objects[i] for i in members},
                        **{(names[e["tail"]], names[e["head"]]): e
                           for e in graph.get("edges", []) if e["tail"] in members}}
                for label, members in clusters.items()}


class Tree(Formats):
    def test_rates_are_on_leaves_and_self_rows_in_si_units(self):
        self.write_trace("solver", SOLVER)

        # The Self of "copy" is 0.05 % of the thread, and so has no row.
        self.assertEqual(split_cells(self.get_text("tree", "solver"))[5:], [
            ["solve", "2.000000", "100.0 %", "1", "2.00 s", "2.00 s", "2.00 s"],
            ["gemm", "1.000000", "50.0 %", "2", "500 ms", "500 ms", "500 ms", "2.50 GFLOP/s", "1.02 MB/s"],
            ["copy", "0.500000", "25.0 %", "1", "500 ms", "500 ms", "500 ms"],
            ["dma", "0.499000", "24.9 %", "1", "499 ms", "499 ms", "499 ms", "10.0 TB/s"],
            ["noop", "0.000000", "0.0 %", "1", "0 ns", "0 ns", "0 ns", "n/a"],
            ["Self", "0.500000", "25.0 %", "1.00 kFLOP/s"]])

    def test_a_self_row_of_just_a_thousandth_is_kept(self):
        self.write_trace("edge", [*ONE_THREAD, *zone(MAIN, "a", 0, 1000, zone(MAIN, "b", 0, 999)),
                                  ("finish", 1000 * MS)])

        self.assertEqual(split_cells(self.get_text("tree", "edge"))[-1], ["Self", "0.001000", "0.1 %"])

    def test_a_share_of_no_time_is_not_a_number(self):
        self.write_trace("instant", [*ONE_THREAD, *zone(MAIN, "a", 0, 0), ("finish", 0)])

        self.assertEqual(split_cells(self.get_text("tree", "instant"))[-1][:3], ["a", "0.000000000", "n/a"])


class Events(Formats):
    def setUp(self):
        super().setUp()
        self.write_trace("shop", SHOP)
        self.write_trace("solver", SOLVER)

    def list_names(self, *arguments):
        return " ".join(row[0] for row in split_cells(self.get_text("table", *arguments))[3:])

    def test_the_table_has_each_event_once(self):
        rows = split_cells(self.get_text("table", "shop"))

        self.assertEqual(rows[2][:11], ["Name", "Group", "Kind", "Time", "Self", "Count", "Total", "Min",
                                        "Mean", "Max", "Std dev"])
        self.assertEqual(rows[7][:11], ["parse", "io", "zone", "30.0 ms", "30.0 ms", "5", "30.0 ms",
                                        "2.00 ms", "6.00 ms", "10.0 ms", "3.16 ms"])
        self.assertEqual(split_cells(self.get_text("table", "--match=gemm", "solver"))[3][-2:],
                         ["2.50 GFLOP/s", "1.02 MB/s"])

    def test_the_table_sorts_undefined_metrics_last(self):
        for arguments, expected in {
            "": "run request load draw parse flush tick",
            "--sort=name": "draw flush load parse request run tick",
            "--sort=group": "flush run tick draw load parse request",
            "--sort=count": "parse load request draw tick flush run",
            "--sort=mean": "request load draw parse flush tick run",
            "--sort=min": "request load draw parse flush tick run",
            "--sort=max --reverse": "tick flush parse draw load request run",
        }.items():
            with self.subTest(arguments):
                self.assertEqual(self.list_names(*arguments.split(), "shop"), expected)
        self.assertEqual(self.list_names("--sort=byte-rate", "solver").split()[:2], ["dma", "gemm"])

    def test_sorting_applies_to_csv_json_and_timers(self):
        names = ["draw", "flush", "load", "parse", "request", "run", "tick"]

        self.assertEqual([row["name"] for row in self.get_rows("--sort=name", "shop")], names)
        self.assertEqual(list(get_event_counts(self.get_report("--sort=name", "shop"))), names)
        self.assertEqual([row[0] for row in split_cells(self.get_text("timers", "--sort=name", "shop"))[:7]],
                         names)

    def test_timers_match_the_timer_summary_format(self):
        (self.directory / "same.c").write_text("""
            #include <capture-timer.h>
            int main (void) {
              CaptureTimer all = CAPTURE_TIMER_INIT (""), load = CAPTURE_TIMER_INIT ("load"),
                           run = CAPTURE_TIMER_INIT ("run");
              capture_timer_add_sample (&all, 100000000);
              for (int ms = 10; ms <= 40; ms *= 2)
                capture_timer_add_sample (&load, ms * 1000000);
              capture_timer_print (&load, &all, stdout);
              capture_timer_print (&run, &all, stdout);
            }""")
        self.run_process("cc", "-DCAPTURE_LEVEL=0", "-I", SOURCE / "libcapture/include", "same.c", "-o",
                         "same")
        load, run = self.run_process("./same").stdout.splitlines()
        lines = self.get_text("timers", "shop").splitlines()

        self.assertRegex(load, r"^load +70\.0 ms +70\.0 % +3 calls +23\.3 ms /call +min 10\.0 ms +max 40\.0")
        self.assertIn(load, lines)
        self.assertIn(run, lines)
        self.assertIn("1 zone is still open", lines[-1])

    def test_timers_add_the_group_to_ambiguous_names(self):
        self.write_trace("twins", [*ONE_THREAD, *zone(MAIN, "a/x", 0, 3), *zone(MAIN, "b/x", 3, 5),
                                   *zone(MAIN, "b/y", 5, 6), ("finish", 6 * MS)])

        self.assertEqual([row[0] for row in split_cells(self.get_text("timers", "twins"))],
                         ["a/x", "b/x", "y"])

    def test_csv_has_the_same_metrics_as_json(self):
        for path in ("shop", "solver"):
            for row, event in zip(self.get_rows(path), self.get_report(path)["events"], strict=True):
                self.assertEqual({key: row[key] if isinstance(event[key], str)
                                  else json.loads(row[key] or "null") for key in event}, event)

        gemm = next(row for row in self.get_rows("solver") if row["name"] == "gemm")
        self.assertEqual((gemm["flops"], gemm["bytes"]), ("2500000000", "1024000"))


class Signals(Formats):
    def setUp(self):
        super().setUp()
        self.write_trace("signals", SIGNALS)

    def test_json_has_an_array_for_each_kind(self):
        report = self.get_report("signals")
        (frame,) = report["frames"]

        self.assertEqual((report["events"], report["spans"]), ([], 0))
        self.assertEqual(report["counters"], [{"group": "", "name": "depth", "count": 2, "min_value": -1.5,
                                               "mean_value": 2.625, "max_value": 4, "last_value": -1.5}])
        self.assertEqual(report["marks"], [{"group": "", "name": "flushed", "count": 2}])
        self.assertEqual(report["logs"], [{"group": "", "name": "audit", "count": 1}])
        self.assertEqual([frame[key] for key in ("count", "mean_ns", "max_ns", "budget_ns", "over_budget")],
                         [3, 30 * MS, 70 * MS, 16 * MS, 1])

    def test_they_follow_the_range_and_the_match(self):
        report = self.get_report("--from=5ms", "--to=50ms", "signals")
        result = self.run_cli("report", "--match=flush", "signals")

        self.assertEqual((report["marks"][0]["count"], report["frames"][0]["over_budget"]), (1, 0))
        self.assertEqual((split_cells(result.stdout)[2:], result.stderr),
                         ([["Marks", "Count"], ["flushed", "2"]], ""))

    def test_each_text_report_lists_them(self):
        for name in ("tree", "table", "timers"):
            with self.subTest(name):
                rows = {row[0]: row[1:] for row in split_cells(self.get_text(name, "signals"))}
                self.assertEqual(rows["depth"], ["2", "-1.5", "2.625", "4", "-1.5"])
                self.assertEqual(rows["render"][:4] + rows["render"][5:],
                                 ["3", "10.0 ms", "30.0 ms", "70.0 ms", "16.0 ms", "1"])
                self.assertEqual((rows["flushed"], rows["audit"]), (["2"], ["1"]))

    def test_csv_gives_them_rows(self):
        rows = {row["kind"]: row for row in self.get_rows("signals")}

        self.assertEqual({kind: row["count"] for kind, row in rows.items()},
                         {"counter": "2", "mark": "2", "frame": "3", "log": "1"})
        self.assertEqual((rows["counter"]["min_value"], rows["counter"]["total_ns"]), ("-1.5", ""))
        self.assertEqual((rows["frame"]["budget_ns"], rows["frame"]["over_budget"]), (str(16 * MS), "1"))


class Graph(Formats):
    def setUp(self):
        super().setUp()
        self.write_trace("shop", SHOP)

    def assert_calls(self, graph, expected):
        """`expected` has the durations in milliseconds of each vertex's and each edge's calls."""
        self.assertCountEqual(graph, expected)
        for key, durations in expected.items():
            found = graph[key]
            self.assertEqual((int(found["count"]), int(found["total_ns"])),
                             (len(durations), sum(durations) * MS))
            if durations:
                self.assertAlmostEqual(float(found["mean_ns"]) / MS, statistics.mean(durations))
            if len(durations) > 1:
                self.assertAlmostEqual(float(found["stddev_ns"]) / MS, statistics.stdev(durations))

    def test_merged_over_the_threads(self):
        graph = self.parse_graph("dot", "shop")[""]

        self.assert_calls(graph, {
            "run": [], "tick": [0], "load": [20, 10, 40], "parse": [4, 8, 6, 10, 2], "draw": [35, 10],
            ("run", "load"): [20, 10], ("load", "parse"): [4, 8, 6, 10], ("run", "draw"): [35],
            ("draw", "draw"): [10]})
        self.assertEqual(graph["parse"]["label"].split("\\n"), [
            "parse", "(io)", "app.c:1", "5 calls, total 30.0 ms", "mean 6.00 ms, std dev 3.16 ms"])
        self.assertEqual(graph["load", "parse"]["label"],
                         "4 calls, total 28.0 ms\\nmean 7.00 ms, std dev 2.58 ms")
        self.assertIn("1 still open", graph["run"]["label"])

    def test_for_each_thread(self):
        graphs = self.parse_graph("dot-threads", "shop")
        worker = {"tick": [0], "load": [40], "parse": [10, 2], ("load", "parse"): [10]}

        self.assertEqual(list(graphs), ["main (tid 100)", "worker (tid 101)"])
        self.assertEqual(graphs["main (tid 100)"]["load", "parse"]["count"], "3")
        self.assert_calls(graphs["worker (tid 101)"], worker)
        self.assert_calls(self.parse_graph("dot", "--thread=worker", "shop")[""], worker)

    def test_a_match_keeps_callers_with_unfiltered_metrics(self):
        self.assert_calls(self.parse_graph("dot", "--match=load", "shop")[""],
                          {"run": [], "load": [20, 10, 40], ("run", "load"): [20, 10]})

    def test_recursion_is_marked_also_when_it_is_indirect(self):
        self.write_trace("mutual", [
            *ONE_THREAD, *zone(MAIN, "even", 0, 9, zone(MAIN, "odd", 1, 8, zone(MAIN, "even", 2, 7))),
            ("finish", 9 * MS)])
        graph = self.parse_graph("dot", "mutual")[""]

        self.assertEqual([key for key in graph if "recursive" in graph[key]["label"]],
                         ["even", ("odd", "even")])
        self.assertEqual(self.parse_graph("dot", "shop")[""]["draw", "draw"]["style"], "dashed")


def log_line(ms, word, number, name):
    return "%12.3f %-12s %3d %s\n" % (ms, word, number, name)


class DataLog(Formats):
    def list_steps(self, *arguments):
        return [(float(time), word, name)
                for time, word, _, name in map(str.split, self.get_text("data-log", *arguments).splitlines())]

    def test_has_the_form_that_scripts_read(self):
        self.write_trace("flat", [
            *ONE_THREAD, ("thread", 0, 101, "worker", 0),
            ("begin", MAIN, 5 * MS, "io", "load", 1), ("start", WORKER, 5 * MS + 1499, "net", "get", 2),
            ("data", WORKER, 6 * MS, "net", "get", -2**63), ("zone-data", MAIN, 7 * MS, "io", "load", 4096),
            ("end", MAIN, 8 * MS + 999_600, "io", "load", 3), ("stop", WORKER, 1234 * MS, "net", "get", 4),
            ("begin", MAIN, 1235 * MS, "", "idle", 5), ("finish", 2000 * MS)])

        self.assertEqual(self.get_text("data-log", "flat"), "".join([
            log_line(0, "start", 0, "io-load"), log_line(0.001, "start", 1, "net-get"),
            "DATA %20d %3d %s\n" % (-2**63, 1, "net-get"), "DATA %20d %3d %s\n" % (4096, 0, "io-load"),
            log_line(4, "stop", 0, "io-load"), log_line(1229, "stop", 1, "net-get"),
            log_line(1230, "start", 2, "-idle")]))

    def test_follows_the_range_and_the_filters(self):
        self.write_trace("shop", SHOP)

        self.assertEqual(self.list_steps("--from=20ms", "--to=40ms", "--match=parse", "shop"),
                         [(0, "stop", "io-parse"), (2, "start", "io-parse"), (12, "stop", "io-parse")])
        self.assertEqual(self.list_steps("--thread=worker", "--match=load", "shop"),
                         [(0, "start", "io-load"), (40, "stop", "io-load")])

    def test_keeps_order_and_nesting_with_ties_bursts_and_gaps(self):
        rng = random.Random(3)
        lines = ["process\t1\tp\th", "thread\t0\t1\ta\t0", "thread\t0\t2\tb\t0"]
        expected, stacks, us = ([], []), ([], []), 0

        # Enough for several windows, most of them in a burst that the first window's width does not expect.
        for i in range(600_000):
            us += 10**7 if i in (500_000, 599_000) else rng.random() < 0.3
            thread = rng.getrandbits(1)
            stack = stacks[thread]
            is_start = not stack or (len(stack) < 6 and rng.random() < 0.5)
            if is_start:
                stack.append(rng.choice("xyz"))
            name = stack[-1] if is_start else stack.pop()
            lines.append(f"{'begin' if is_start else 'end'}\t{thread}\t{us * 1000}\tt{thread}\t{name}\t1")
            expected[thread].append((us, "start" if is_start else "stop", f"t{thread}-{name}"))
        self.run_process(FIXTURES / "write-trace", "busy",
                         feed="\n".join([*lines, f"finish\t{us * 1000}\n"]).encode())

        first = min(steps[0][0] for steps in expected)
        steps = [(round(ms * 1000) + first, word, name) for ms, word, name in self.list_steps("busy")]
        self.assertTrue(all(a[0] <= b[0] for a, b in zip(steps, steps[1:])), "not in time order")
        for thread in (0, 1):
            found = [step for step in steps if step[2].startswith(f"t{thread}")]
            self.assertEqual(len(found), len(expected[thread]))
            self.assertIsNone(
                next((pair for pair in zip(found, expected[thread]) if pair[0] != pair[1]), None))

    def test_open_zones_start_in_order(self):
        self.write_trace("open", [
            *ONE_THREAD, *zone(MAIN, "a", 0, 0), probe("begin", MAIN, 0, "b"), probe("begin", MAIN, 0, "c"),
            *zone(MAIN, "d", 0, 0), probe("begin", MAIN, 0, "e"), probe("begin", MAIN, 0, "f"),
            ("finish", MS)])

        self.assertEqual(" ".join(word + name for _, word, name in self.list_steps("open")),
                         "start-a stop-a start-b start-c start-d stop-d start-e start-f")

    def test_an_async_span_stops_before_the_next_starts(self):
        self.write_trace("relay", [
            *ONE_THREAD, *(probe(kind, MAIN, ms, "a/b") for kind, ms in
                           [("start", 0), ("stop", 1), ("start", 1), ("stop", 1), ("start", 1), ("stop", 2)]),
            ("finish", 2 * MS)])

        self.assertEqual([word for _, word, _ in self.list_steps("relay")], ["start", "stop"] * 3)


class Names(Formats):
    NAME = '="q" \\N <b>&amp;\n\x1b[31m\u202e%s,'
    SHOWN = '="q" \\N <b>&amp;\\n\\x1b[31m\\u202e%s,'

    def setUp(self):
        super().setUp()
        name = self.NAME
        self.write_trace("names", [
            ("process", 1, name, name), ("thread", 0, 1, name, 0), ("begin", MAIN, 0, name, name, 1),
            ("begin", MAIN, 1, "", b"caf\xe9\\", 2), ("end", MAIN, 2, "", b"caf\xe9\\", 2),
            ("end", MAIN, 3, name, name, 1), ("counter", MAIN, 3, name, name, 1), ("finish", 9)])

    def test_no_format_emits_terminal_control_characters(self):
        for name in TEXT_FORMATS:
            with self.subTest(name):
                text = self.get_text(name, "names")
                self.assert_terminal_safe(text)
                self.assertIn("caf\ufffd", text)

    def test_newlines_in_names_are_escaped(self):
        self.assertEqual([line[30:] for line in self.get_text("data-log", "names").splitlines()],
                         [f"{self.SHOWN}-{self.SHOWN}", *["-caf\ufffd\\"] * 2, f"{self.SHOWN}-{self.SHOWN}"])
        for name in ("table", "timers"):
            self.assertIn(self.SHOWN,
                          [line[:len(self.SHOWN)] for line in self.get_text(name, "names").splitlines()])

    def test_a_spreadsheet_finds_no_formula(self):
        names = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1", "a=b"]
        self.write_trace("formulas", [
            *ONE_THREAD, *((kind, MAIN, 0, name, name, 1) for name in names for kind in ("begin", "end")),
            ("finish", 1)])
        expected = ["'=1+1", "'+1", "'-1", "'@SUM(A1)", "' =1", "\\t=1", "\\x0d=1", "a=b"]

        self.assertCountEqual([(row["group"], row["name"]) for row in self.get_rows("formulas")],
                              zip(expected, expected))
        self.assertEqual(self.get_rows("names")[0]["name"], "'" + self.SHOWN)

    def test_graphviz_draws_names_verbatim(self):
        self.run_cli("export", "--per-thread", "-o", "a.svg", "--format=graph-svg", "names")
        texts = {text.text for text in ElementTree.parse(self.directory / "a.svg").findall(".//{*}text")}

        self.assertLessEqual({self.SHOWN, f"({self.SHOWN})", f"{self.SHOWN} (tid 1)", "caf\ufffd\\"}, texts)

    def test_graphviz_accepts_a_very_long_name(self):
        self.write_trace("long", [*ONE_THREAD, *zone(MAIN, "&" * 20_000, 0, 1), ("finish", MS)])

        self.assertEqual([vertex["count"] for vertex in self.parse_graph("dot", "long")[""].values()], ["1"])


class Example(Formats):
    def test_a_program_reports_on_itself(self):
        tree = self.run_process(EXAMPLES / "self-profile").stdout
        reports = self.directory / "reports"
        report = json.loads((reports / "solver.json").read_text())
        axpy = next(event for event in report["events"] if event["name"] == "axpy")

        self.assertRegex(
            tree, r"\n  solve .* 1 still open\n    step +\S+ +\S+ % +4 .*\n      axpy .*FLOP/s .*B/s\n")
        self.assertIn("Warning: 1 zone is still open", tree)
        self.assertEqual(get_event_counts(report), {"solve": 1, "step": 10, "axpy": 10})
        self.assertEqual((axpy["flops"], axpy["bytes"]), (2_000_000, 24_000_000))
        self.assertEqual((reports / "solver_0.txt").read_text(), "".join(f"step {n}\n" for n in range(1, 11)))
        self.assertEqual(len((reports / "solver-data.log").read_text().splitlines()), 42)
        self.assertEqual(re.findall(r"-> .*count=(\d+)", (reports / "solver.dot").read_text()), ["10", "10"])
        self.assertRegex((reports / "solver.svg").read_text(), r"profile\.c:\d+")
        self.assertNotIn("still open", (reports / "solver.txt").read_text())


if __name__ == "__main__":
    main()
