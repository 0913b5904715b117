"""Zones nest in their task across suspensions and threads, from the probes to the reports and exports."""

import gzip
import json
import os
import shutil
import signal
from collections import Counter, defaultdict

from harness import BUILD, SOURCE, CliTestCase, get_event_counts, main, slow

PROGRAM = BUILD / "tests/probe/task-scenarios"
PROBE = BUILD / "libcapture/probe"
HOOKS = BUILD / "libcapture/hooks"
FLAGS = ["-D_GNU_SOURCE", "-pthread", f"-I{SOURCE}/libcapture/include", f"-L{PROBE}", f"-Wl,-rpath,{PROBE}"]
US = 1000


def get_children(node):
    return node["children"] if "children" in node else node["tree"]


def count_nodes(nodes):
    return {node["name"]: (node["count"], count_nodes(get_children(node))) for node in nodes}


def list_times(nodes, prefix=""):
    """Returns the count, the wall time and the running time in microseconds of each call path."""
    times = {}
    for node in nodes:
        path = prefix + node["name"]
        times[path] = (node["count"], node["time_ns"] / US, node.get("running_ns", node["time_ns"]) / US)
        times.update(list_times(get_children(node), path + "/"))
    return times


class TaskTestCase(CliTestCase):
    def record(self, *command, options=("--no-thread-states", "--sample-rate=0"), env=None):
        self.output = self.run_cli("record", "-o", "out.pvtrace", *options, "--", *command, env=env).stdout
        return self.get_report("out.pvtrace")

    def record_script(self, script):
        return self.record(PROGRAM, "script", *script.split())

    def compile(self, compiler, source, *flags):
        if not shutil.which(compiler):
            self.skipTest(f"{compiler} is missing")
        path = SOURCE / "tests/probe" / source
        self.run_process(compiler, path, "-o", "program", *FLAGS, *flags, "-lcapture")
        return "./program"


class Fibers(TaskTestCase):
    def check_report(self, report, output):
        expected = {name: tuple(map(int, numbers)) for name, *numbers in map(str.split, output.splitlines())}
        task, = report["tasks"]
        request, = task["tree"]
        query, = request["children"]
        self.assert_complete(report)
        self.assertEqual((task["count"], task["running_ns"]), (64, expected["task"][2]))
        for node in request, query:
            self.assertEqual((node["count"], node["time_ns"], node["running_ns"]), expected[node["name"]])
        self.assertEqual(query["flops"], 6400)
        self.assertEqual(get_event_counts(report), {"worker": 4, "task": 64, "request": 320, "query": 640})

        runs = [run for thread in report["threads"] for top in thread["tree"] for run in top["children"]]
        self.assertEqual({run["name"] for run in runs}, {"task (run)"})
        self.assertEqual(sum(run["time_ns"] for run in runs), task["running_ns"])

    def test_times_are_exact_and_survive_copies(self):
        self.check_report(self.record(PROGRAM, "fibers"), self.output)
        self.run_cli("pack", "out.pvtrace", "-o", "packed.pvtrace")
        self.check_report(self.get_report("packed.pvtrace"), self.output)

    def test_self_recording(self):
        output = self.run_process(PROGRAM, "fibers", env={"CAPTURE_OUTPUT": "raw.pvtrace"}).stdout
        self.check_report(self.get_report("raw.pvtrace"), output)

    def test_exports_give_each_task_a_track(self):
        self.record(PROGRAM, "fibers")
        self.run_cli("export", "--format=chrome", "-o", "out.json", "out.pvtrace")
        tracks = defaultdict(list)
        with open(self.directory / "out.json") as file:
            for event in json.load(file)["traceEvents"]:
                if event["ph"] == "b":
                    tracks[event["id2"]["local"]].append(event)
        self.assertEqual(len(tracks), 64)
        for events in tracks.values():
            names = Counter(event["name"] for event in events)
            self.assertEqual(names, {"task": 1, "request": 5, "query": 10})
            requests = [event["args"] for event in events if event["name"] == "request"]
            self.assertEqual(len({(args["fiber"], *args["data"]) for args in requests}), 1)

        self.run_cli("export", "--format=perfetto", "-o", "out.pftrace", "out.pvtrace")
        events = {event["name"]: event["count"] for event in self.get_report("out.pftrace")["events"]}
        self.assertEqual((events["request"], events["query"]), (320, 640))

    def test_stack_exports_have_the_trees_of_tasks(self):
        query_ns = self.record(PROGRAM, "fibers")["tasks"][0]["tree"][0]["children"][0]["time_ns"]
        for name in "folded", "speedscope", "pprof":
            self.run_cli("export", f"--format={name}", "-o", name, "out.pvtrace")

        self.assertIn(f"[tasks];task;request;query {query_ns}\n", (self.directory / "folded").read_text())
        speedscope = json.loads((self.directory / "speedscope").read_text())
        profile = speedscope["profiles"][-1]
        stacks = [[speedscope["shared"]["frames"][index]["name"] for index in stack]
                  for stack in profile["samples"]]
        self.assertEqual((profile["name"], profile["weights"][stacks.index(["task", "request", "query"])]),
                         ("[tasks]", query_ns))
        self.assertRegex(gzip.decompress((self.directory / "pprof").read_bytes()), rb"(?s)\[tasks\].*query")

    def test_hooked_functions_nest(self):
        if not (HOOKS / "libcapture-hooks.so").exists():
            self.skipTest("the hooks are not built")
        program = self.compile("gcc", "task-scenarios.c", "-finstrument-functions", f"-L{HOOKS}",
                               f"-Wl,-rpath,{HOOKS}", "-Wl,--no-as-needed", "-lcapture-hooks")
        report = self.record(program, "fibers")
        self.assert_complete(report)
        query = {"run_query": (640, {"query": (640, {"yield": (1280, {})})})}
        self.assertEqual(count_nodes(report["tasks"]), {"task": (64, {"serve_request": (320, {
            "request": (320, {**query, "yield": (320, {})})})})})


class Scripts(TaskTestCase):
    def test_range_clips_running_time(self):
        script = "0 enter:1 push:a 10 leave 50 enter:1 70 pop:a leave"
        self.run_process(PROGRAM, "script", *script.split(), env={"CAPTURE_OUTPUT": "out.pvtrace"})
        expected = {"task": (0, 55, 15), "task/a": (0, 55, 15)}
        report = self.get_report("--from=5us", "--to=60us", "out.pvtrace")
        self.assertEqual(list_times(report["tasks"]), expected)
        self.run_cli("export", "--from=5us", "--to=60us", "-o", "range.pvtrace", "out.pvtrace")
        self.assertEqual(list_times(self.get_report("range.pvtrace")["tasks"]), expected)

    def test_reused_id_starts_a_new_task(self):
        report = self.record_script("0 begin:1:read 5 enter:1 push:a 10 leave 20 end:1 "
                                    "30 begin:1:write enter:1 push:b 34 pop:b 35 end:1")
        self.assert_complete(report)
        self.assertEqual(list_times(report["tasks"]), {
            "read": (1, 20, 5), "read/a": (1, 15, 5), "write": (1, 5, 5), "write/b": (1, 4, 4)})

    def test_running_task_is_named(self):
        report = self.record_script("0 enter:1 push:a 1 begin:1:first 2 pop:a end:1 "
                                    "enter:2 3 leave enter:2:second 4 leave")
        self.assertEqual(list_times(report["tasks"]),
                         {"first": (1, 2, 2), "first/a": (1, 2, 2), "second": (1, 2, 2)})

    def test_inner_task_suspends_outer_task(self):
        report = self.record_script("0 enter:1:outer push:a 10 enter:2:inner push:b 30 pop:b leave "
                                    "35 pop:a leave")
        self.assert_complete(report)
        self.assertEqual(list_times(report["tasks"]), {
            "outer": (1, 35, 15), "outer/a": (1, 35, 15), "inner": (1, 20, 20), "inner/b": (1, 20, 20)})

    def test_function_may_return_after_entering(self):
        report = self.record_script("0 push:switch enter:1 1 pop:switch push:a 5 pop:a leave")
        self.assert_complete(report)
        self.assertEqual(list_times(report["tasks"]), {"task": (1, 5, 5), "task/a": (1, 4, 4)})

    def test_missing_leave_ends_with_the_zone_around_it(self):
        report = self.record_script("0 push:poll enter:1 push:a 5 pop:a 6 pop:poll 7 push:idle 20 pop:idle")
        self.assertEqual(list_times(report["tasks"]), {"task": (1, 6, 6), "task/a": (1, 5, 5)})
        self.assertEqual(set(list_times(report["threads"][0]["tree"])), {"poll", "poll/task (run)", "idle"})
        self.assertIn("capture_task_leave()", report["warnings"][0])

    def test_zone_of_a_task_entered_before_the_recording_is_no_parent(self):
        report = self.record_script("0 push:a 5 leave 10 push:poll 12 pop:poll 20 enter:1 30 pop:a leave")
        self.assertEqual(get_event_counts(report), {"a": 1, "poll": 1, "task": 1})
        self.assertIn("poll", list_times(report["threads"][0]["tree"]))

    def test_end_of_an_unrecorded_zone_leaves_the_run_intact(self):
        report = self.record_script("0 push:poll enter:1 2 pop:earlier 5 leave pop:poll")
        self.assertEqual(report["unmatched_ends"], 1)
        self.assertIn("no recorded begin", report["warnings"][0])
        self.assertEqual(count_nodes(report["threads"][0]["tree"]), {"poll": (1, {"task (run)": (1, {})})})

    def test_unfinished_task_keeps_its_running_time(self):
        report = self.record_script("0 begin:1:job enter:1 push:a 10 leave 40 push:idle 50 pop:idle")
        self.assertEqual(list_times(report["tasks"]), {"job": (0, 50, 10), "job/a": (0, 50, 10)})
        self.assertEqual(report["unfinished"], 2)

    def test_recursion_counts_once_in_event_time(self):
        report = self.record_script("0 enter:1 push:a 1 push:a 2 leave 8 enter:1 9 pop:a 10 pop:a leave")
        event, = [event for event in report["events"] if event["name"] == "a"]
        self.assertEqual((event["count"], event["time_ns"], event["suspended_ns"]), (2, 10 * US, 6 * US))

    def test_running_time_is_exact_beyond_the_listed_suspensions(self):
        runs = " ".join(f"{10 * i + 1} leave {10 * i + 10} enter:1" for i in range(5000))
        report = self.record_script(f"0 enter:1 push:a {runs} pop:a leave")
        self.assertEqual(list_times(report["tasks"])["task/a"], (1, 50000, 5000))

    def test_flight_recorder_starts_inside_a_task(self):
        steps = " ".join(f"{i} push:step pop:step" for i in range(1, 20000))
        script = f"0 enter:2 push:other leave enter:1:job push:a {steps} pop:a leave snapshot:flight.pvtrace"
        self.run_process(PROGRAM, "script", *script.split(), env={"CAPTURE_FLIGHT": "128K"})
        report = self.get_report("flight.pvtrace")
        self.assertLessEqual({"job", "job/a", "job/a/step"}, set(list_times(report["tasks"])))
        self.assertNotIn("other", list_times(report["threads"][0]["tree"]))


class Tools(TaskTestCase):
    def test_recorder_counts_no_runs(self):
        result = self.run_cli("record", "-o", "out.pvtrace", "--", PROGRAM, "many", "3", "0")
        self.assertIn(": 9 spans", result.stderr)

    def test_trigger_keeps_a_slow_zone_in_its_task(self):
        self.record(PROGRAM, "stall", options=("--trigger=query>50ms", "--keep=5s"))
        tree = {"task": (1, {"request": (1, {"query": (1, {}), "write": (1, {})})})}
        self.assertEqual(count_nodes(self.get_report("out.pvtrace")["tasks"]), tree)

    def test_every_report_shows_the_zones(self):
        self.record_script("0 enter:1 push:lookup 10 leave 50 enter:1 70 pop:lookup leave")
        for name in "tree", "table", "timers", "csv", "dot", "dot-threads", "html":
            self.assertIn("lookup", self.run_cli("report", f"--format={name}", "out.pvtrace").stdout, name)
        for option in "--bottom-up", "--hot-path", "--per-process", "--merge-threads", "--focus=lookup":
            self.assertIn("lookup", self.run_cli("report", option, "out.pvtrace").stdout, option)
        self.assertIn("lookup", self.run_cli("diff", "--format=json", "out.pvtrace", "out.pvtrace").stdout)

    def test_overflow_is_counted_and_never_mispairs(self):
        report = self.record(PROGRAM, "many", "0", "30000", env={"CAPTURE_BUFFER": "256K"})
        paths = {path.partition("/")[2] for path in list_times(report["tasks"])}
        self.assertLessEqual(paths, {"", "request", "request/query", "query"})
        if report["lost"] == 0:
            self.assertEqual(get_event_counts(report)["query"], 30000)


class Explain(TaskTestCase):
    def test_names_the_zone_in_which_the_request_waited(self):
        request = "{0} enter:1 push:request {1} push:db {2} leave {3} enter:1 pop:db {4} pop:request end:1 "
        self.record_script("".join(
            request.format(*(1000 * i + offset for offset in (0, 1, 2, 2 + wait, 4 + wait)))
            for i, wait in enumerate([10] * 9 + [500])))
        slowest = self.get_json("explain", "out.pvtrace", "request")["slowest"][0]
        cause = slowest["causes"][0]
        self.assertEqual((cause["kind"], cause["time_ns"]), ("suspended", 500 * US))
        self.assertEqual(sum(cause["time_ns"] for cause in slowest["causes"]), 504 * US)
        part = slowest["parts"][0]
        self.assertEqual((part["event"]["name"], part["extra_ns"]), ("db", 490 * US))
        text = self.run_cli("explain", "out.pvtrace", "request").stdout
        self.assertIn("in the zone “db”, with the task suspended", " ".join(text.split()))

    def test_thread_causes_apply_only_while_the_task_runs(self):
        self.record(PROGRAM, "stall", options=())
        slowest = self.get_json("explain", "out.pvtrace", "request")["slowest"][0]
        times = Counter()
        for cause in slowest["causes"]:
            times[cause["kind"]] += cause["time_ns"]
        self.assertEqual(sum(times.values()), slowest["duration_ns"])
        self.assertGreaterEqual(times["suspended"], 59_000_000)
        self.assertEqual(times["suspended"], self.get_report("out.pvtrace")["tasks"][0]["suspended_ns"])


class Coroutines(TaskTestCase):
    def check_program(self, *flags):
        program = self.compile("g++", "task-coroutines.cpp", "-std=c++20", "-Wall", "-Werror", *flags)
        report = self.record(program)
        self.assert_complete(report)
        self.assertEqual(count_nodes(report["tasks"]),
                         {"connection": (50, {"request": (50, {"query": (100, {})})})})

    def test_promise_mixin(self):
        self.check_program("-O1")

    @slow
    def test_boost_asio(self):
        if not os.path.exists("/usr/include/boost/asio.hpp"):
            self.skipTest("Boost is not installed")
        self.check_program("-DWITH_ASIO")


class Attributes(TaskTestCase):
    def setUp(self):
        super().setUp()
        self.program = self.compile("g++", "task-attributes.cpp")

    def read_attributes(self):
        rows = self.get_json("query", "out.pvtrace", "SELECT name, attributes FROM spans")
        return {row["name"]: json.loads(row["attributes"]) for row in rows}

    def test_zone_object_is_found_in_a_suspended_or_migrated_task(self):
        self.assert_complete(self.record(self.program, "migration"))
        self.assertEqual(self.read_attributes()["request"], {"suspended": 1, "foreign": 2, "resumed": "text"})

    def test_growing_trace_has_those_of_open_spans(self):
        recorder = self.start_recorder("out.pvtrace", "--", self.program, "hang")
        expected = {"task": {"peer": 7}, "request": {}}
        self.wait_for_trace("out.pvtrace", lambda: self.read_attributes() == expected)
        recorder.stdin.write(b"\n")
        expected["request"] = {"user": "ana"}
        self.wait_for_trace("out.pvtrace", lambda: self.read_attributes() == expected)
        self.wait_for_exit(recorder)

    def test_task_that_began_before_the_history_is_untimed(self):
        self.run_process(self.program, "flight", env={"CAPTURE_FLIGHT": "256K"})
        rows = self.get_json("query", "out.pvtrace", "SELECT name, state, attributes FROM spans")
        self.assertEqual(rows, [{"name": "task", "state": "untimed", "attributes": "{}"}])

    def test_overflow_moves_none_to_the_zone_around_a_task(self):
        self.record(self.program, "overflow", env={"CAPTURE_BUFFER": "256K"})
        self.assertEqual(self.read_attributes()["loop"], {})

    def test_signal_handlers_forks_and_sigkill_lose_nothing(self):
        self.run_cli("record", "-o", "out.pvtrace", "--", self.program, "signals",
                     status=128 + signal.SIGKILL)
        self.run_process(self.program, "signals", env={"CAPTURE_OUTPUT": "%p.raw"}, status=-signal.SIGKILL)
        sql = ("SELECT task_id, attributes, value, flow_id FROM spans JOIN span_data ON span_id = spans.id "
               "JOIN flows ON flow_id = task_id AND in_start_ns = start_ns ORDER BY 1")
        expected = [{"task_id": index, "attributes": f'{{"id":{index},"user":"ana"}}',
                     "value": index + 0.75, "flow_id": index} for index in range(1, 101)]
        for paths in ["out.pvtrace"], self.directory.glob("*.raw"):
            self.assertEqual(self.get_json("query", *paths, sql), expected)


class Scale(TaskTestCase):
    def test_sql_ids_are_unique_among_large_files_opened_together(self):
        paths = "first.pvtrace", "second.pvtrace"
        for path in paths:
            self.run_cli("record", "-o", path, "--", PROGRAM, "many", "0", "7000")
        sql = ("SELECT count(DISTINCT child.id) AS count FROM spans AS child CROSS JOIN spans AS parent "
               "ON parent.id = child.parent_id AND parent.pid = child.pid")
        self.assertEqual(self.get_json("query", *paths, sql), [{"count": 4 * 7000}])

    def test_100000_live_tasks(self):
        report = self.record(PROGRAM, "many", "100000", "20000")
        self.assert_complete(report)
        count = 120_000
        self.assertEqual(count_nodes(report["tasks"]),
                         {"connection": (count, {"request": (count, {"query": (count, {})})})})
        self.assertLess((self.directory / "out.pvtrace").stat().st_size, 100 * count)


if __name__ == "__main__":
    main()
