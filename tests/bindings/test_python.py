"""The Python module, in small programs that the interpreter it was built for runs."""

import csv
import json
import os
import textwrap

from harness import (BUILD, PROF_TRACE, SOURCE, CliTestCase, get_event_counts, main, summarize_first_tree,
                     summarize_tree)

PYTHON = os.environ.get("PV_PYTHON", "/usr/bin/python3")
ENV = {"PYTHONPATH": str(BUILD / "libcapture/python"), "PYTHONDEVMODE": "1", "PYTHONDONTWRITEBYTECODE": "1"}
EXAMPLE = SOURCE / "libcapture/examples/crawler.py"
RECORD = [PROF_TRACE, "record", "-o", "out", "--"]
PRELUDE = "import asyncio, capture, inspect, json, os, threading, unittest; check = unittest.TestCase()\n"
LEAF = (1, {})


class PythonCase(CliTestCase):
    def run_python(self, source, launcher=()):
        (self.directory / "app.py").write_text(PRELUDE + textwrap.dedent(source).lstrip("\n"))
        result = self.run_process(*launcher, PYTHON, "app.py", env=ENV)

        self.assertNotRegex(result.stderr, r"Traceback|\wWarning|Exception ignored")
        return result.stdout

    def record(self, source):
        """The program must print the same whether or not it is recorded."""
        self.assertEqual(self.run_python(source), self.run_python(source, RECORD))
        return self.assert_complete(self.get_report("out"))

    def record_task_trees(self, source):
        """The zones in each kind of task that has any."""
        return {task["name"]: summarize_tree(task["tree"]) for task in self.record(source)["tasks"]
                if task["tree"]}

    def record_tree(self, source):
        return summarize_first_tree(self.record(source))


class ExitReports(PythonCase):
    def test_a_log_line_of_64_kib_is_whole_in_its_file(self):
        variables = ["CAPTURE_REPORTS=logs", f"PATH={PROF_TRACE.parent}:{os.environ['PATH']}"]
        self.run_python('capture.log("long", "%s", "é" * 32768); capture.log("long", "x" * 65536)',
                        ["env", *variables])

        self.assertEqual((self.directory / "long_0.txt").read_bytes().decode().splitlines(),
                         ["é" * 32768, "x" * 65536])


class Zones(PythonCase):
    def test_nest_with_those_of_c_and_end_under_exceptions(self):
        tree = self.record_tree(f"""
            import ctypes
            library = ctypes.CDLL({str(BUILD / "tests/bindings/libcall-back.so")!r})
            def called():
                with capture.zone("called back"): pass
            for _ in range(3):
                with check.assertRaises(KeyError), capture.zone("outer"):
                    library.call_back(ctypes.CFUNCTYPE(None)(called))
                    raise KeyError
            """)

        self.assertEqual(tree, {"outer": (3, {"in C": (3, {"called back": (3, {})})})})

    def test_parallel_threads_keep_the_gil_disabled_and_lose_nothing(self):
        if self.run_python("import sysconfig; print(sysconfig.get_config_var('Py_GIL_DISABLED'))") != "1\n":
            self.skipTest(f"{PYTHON} is not free-threaded")

        report = self.record("""
            import capture._trace, sys
            shared = capture.zone("shared")
            barrier = threading.Barrier(4)
            @capture.zone
            def step(i):
                with shared as zone, capture.zone(f"name {i % 500}"), capture.span("span"):
                    zone.data(i)
            def work():
                barrier.wait()
                for i in range(10_000): step(i)
            threads = [threading.Thread(target=work) for _ in range(4)]
            for thread in threads: thread.start()
            for thread in threads: thread.join()
            check.assertFalse(sys._is_gil_enabled())
            """)

        expected = {"step": 40_000, "shared": 40_000, "span": 40_000, **{f"name {i}": 80 for i in range(500)}}
        self.assertEqual(get_event_counts(report), expected)

    def test_one_object_serves_recursion_and_many_threads(self):
        report = self.record("""
            zone = capture.zone("shared")
            barrier = threading.Barrier(3)
            def work():
                with zone, zone: barrier.wait()
            threads = [threading.Thread(target=work, name=f"worker {i}") for i in range(2)]
            for thread in threads: thread.start()
            work()
            for thread in threads: thread.join()
            """)

        self.assertEqual({thread["name"]: summarize_tree(thread["tree"]) for thread in report["threads"]},
                         dict.fromkeys(["MainThread", "worker 0", "worker 1"],
                                       {"shared": (1, {"shared": LEAF})}))

    def test_enter_by_any_route_and_to_any_depth(self):
        tree = self.record_tree("""
            import contextlib
            def descend(depth):
                with capture.zone("deep"):
                    if depth > 1: descend(depth - 1)
            with contextlib.ExitStack() as stack:
                zone = stack.enter_context(capture.zone("stacked"))
                check.assertIs(zone.__enter__(), zone)
                zone.__exit__(None, None, None)
            zone.__exit__(None, None, None)
            for _ in range(2): descend(50)
            """)
        deep = {}
        for _ in range(50):
            deep = {"deep": (2, deep)}

        self.assertEqual(tree, {"stacked": (1, {"stacked": LEAF}), **deep})

    def test_a_suspended_block_is_not_the_parent_of_another_schedulers_coroutine(self):
        report = self.record("""
            async def hold(name):
                with capture.zone(name): await asyncio.sleep(0)
            import contextlib, contextvars
            coroutines = [(hold(name), contextvars.Context()) for name in ("first", "second")]
            with capture.zone("run"):
                for coroutine, context in coroutines * 2:
                    with contextlib.suppress(StopIteration): context.run(coroutine.send, None)
            """)

        self.assertEqual(get_event_counts(report), {"run": 1, "first": 1, "second": 1})
        self.assertEqual(summarize_first_tree(report), {"run": (1, {"second": LEAF})})

    def test_a_context_manager_in_a_task_is_the_parent_of_its_body(self):
        trees = self.record_task_trees("""
            import contextlib
            @contextlib.contextmanager
            def manage():
                with capture.zone("manager"): yield
            async def main():
                with manage(), capture.zone("body"): pass
            asyncio.run(main())
            """)

        self.assertEqual(trees, {"main": {"manager": (1, {"body": LEAF})}})

    def test_interleaved_blocks_keep_their_own_durations_and_data(self):
        for get_zone in ('capture.zone("request")', "shared"):
            bounds = json.loads(self.run_python(f"""
                import time
                shared, bounds = capture.zone("request"), {{}}
                async def serve(number):
                    await asyncio.sleep(0.002 * number)
                    before = time.monotonic_ns()
                    with {get_zone} as zone:
                        start = time.monotonic_ns()
                        await asyncio.sleep(0.01 + 0.003 * (number % 3))
                        zone.data(number)
                        end = time.monotonic_ns()
                    bounds[number] = end - start, time.monotonic_ns() - before
                async def main(): await asyncio.gather(*map(serve, range(8)))
                asyncio.run(main())
                print(json.dumps(bounds))
                """, RECORD))
            self.assertEqual(get_event_counts(self.assert_complete(self.get_report("out")))["request"], 8)

            spans = self.run_cli("export", "--format=spans-csv", "-o", "-", "out").stdout
            rows = csv.DictReader(spans.splitlines())
            durations = {row["data"].strip("[]"): int(row["duration_ns"]) for row in rows if row["data"]}
            self.assertEqual(durations.keys(), bounds.keys())
            for number, (min_ns, max_ns) in bounds.items():
                self.assertTrue(0.98 * min_ns <= durations[number] <= 1.02 * max_ns, (durations, bounds))

    def test_a_generator_may_end_its_block_on_another_thread(self):
        report = self.record("""
            def produce():
                with capture.zone("produce"): yield
            generator = produce()
            with capture.zone("start"): next(generator)
            thread = threading.Thread(target=list, args=[generator])
            thread.start(); thread.join()
            """)

        self.assertEqual(get_event_counts(report), {"start": 1, "produce": 1})

    def test_functions_of_the_same_name_are_distinct_events(self):
        for module in ("db", "web"):
            (self.directory / f"{module}.py").write_text(
                "import capture\n@capture.zone\ndef load(): capture.data('load', 1)\n")
        report = self.record("""
            import db, web
            class Cache:
                @capture.zone
                def load(self): pass
            @capture.zone
            def load(): capture.data("load", 1)
            first = capture.zone(lambda: None)
            second = capture.zone(lambda: None)
            db.load(); web.load(); Cache().load(); load(); first(); second()
            """)

        self.assertEqual(list(get_event_counts(report)),
                         ["db.load", "web.load", "Cache.load", "load",
                          "<lambda> [app.py:8]", "<lambda> [app.py:9]"])


class Decorators(PythonCase):
    def test_keep_the_function_as_it_was(self):
        tree = self.record_tree("""
            class Shape:
                @capture.zone
                def area(self, function, *, self_=2):
                    "Its text."
                    return function * self_ if function < 2 else self.area(function - 1)
                @capture.zone("made", group="g")
                @classmethod
                def make(cls): return cls()
            check.assertEqual(Shape.make().area(function=2), 2)
            check.assertEqual((Shape.area.__name__, Shape.area.__doc__), ("area", "Its text."))
            check.assertEqual(str(inspect.signature(Shape.area)), "(self, function, *, self_=2)")
            """)

        self.assertEqual(tree, {"made": LEAF, "Shape.area": (1, {"Shape.area": LEAF})})

    def test_a_generator_holds_no_zone_while_it_is_suspended(self):
        tree = self.record_tree("""
            @capture.zone
            def echo():
                try:
                    yield (yield "first")
                except KeyError:
                    with capture.zone("caught"): pass
                    yield "recovered"
                return "done"
            assert inspect.isgeneratorfunction(echo)
            steps = echo()
            check.assertEqual([next(steps), steps.send("sent")], ["first", "sent"])
            with capture.zone("between"): pass
            check.assertEqual(steps.throw(KeyError()), "recovered")
            check.assertRaisesRegex(StopIteration, "done", next, steps)
            steps = echo()
            next(steps)
            steps.close()
            """)

        self.assertEqual(tree, {"echo": (6, {"caught": LEAF}), "between": LEAF})

    def test_coroutines_that_interleave_do_not_nest(self):
        trees = self.record_task_trees("""
            @capture.zone
            async def inner(): await asyncio.sleep(0)
            @capture.zone
            async def outer(value):
                await inner()
                await asyncio.sleep(0)
                return value
            @capture.zone
            async def forever(): await asyncio.Event().wait()
            async def main():
                task = asyncio.create_task(forever())
                check.assertEqual(await asyncio.gather(outer(1), outer(2)), [1, 2])
                task.cancel()
                with check.assertRaises(asyncio.CancelledError): await task
            assert inspect.iscoroutinefunction(outer)
            asyncio.run(main())
            """)

        self.assertEqual(trees, {"outer": {"outer": (2, {"inner": (2, {})})}, "forever": {"forever": LEAF}})

    def test_an_async_generator_is_sent_to_thrown_into_and_closed_once(self):
        trees = self.record_task_trees("""
            closed = []
            @capture.zone
            async def stream():
                try:
                    yield (yield 1)
                except KeyError:
                    yield "recovered"
                finally:
                    await asyncio.sleep(0)
                    closed.append(True)
            async def main():
                global abandoned
                items, abandoned = stream(), stream()
                check.assertEqual([await items.asend(None), await items.asend(2)], [1, 2])
                check.assertEqual(await items.athrow(KeyError()), "recovered")
                check.assertEqual([item async for item in items], [])
                await abandoned.asend(None)
            assert inspect.isasyncgenfunction(stream)
            asyncio.run(main())
            check.assertEqual(closed, [True, True])
            """)

        self.assertEqual(sorted(trees.values(), key=str), [{"stream": (2, {})}, {"stream": (6, {})}])


class Spans(PythonCase):
    def test_overlap_across_tasks_and_threads(self):
        report = self.record("""
            @capture.span("call")
            async def serve(delay):
                async with capture.span("request") as span:
                    with capture.span("wait"): await asyncio.sleep(delay)
                    span.data(int(delay * 100))
            async def main():
                span = capture.span("handed over").start()
                await asyncio.gather(serve(0.01), serve(0.03), asyncio.to_thread(span.stop))
            asyncio.run(main())
            capture.span("plain")(print)("printed")
            capture.span("cancelled").start().cancel()
            """)
        flat = self.run_cli("report", "--format=data-log", "out").stdout

        self.assertEqual({event["name"]: (event["kind"], event["count"]) for event in report["events"]
                          if event["kind"] != "task"},
                         {"call": ("zone", 2), "request": ("zone", 2), "wait": ("zone", 2),
                          "handed over": ("free", 1), "plain": ("free", 1)})
        self.assertGreater(min(event["max_ns"] for event in report["events"] if event["count"] == 2), 29e6)
        self.assertRegex(flat, r"(?s)DATA +1 +\d+ \S*request\n.*DATA +3 +\d+ \S*request\n")


class Signals(PythonCase):
    def test_keep_their_values(self):
        report = self.record("""
            with capture.zone("sum") as zone:
                capture.work(2e3, bytes=16)
                capture.work(flops=5)
                zone.data(-7)
                capture.data("sum", 8)
            for value in (3, 1.5, 2): capture.counter("depth", value)
            capture.mark("moment")
            for _ in range(3): capture.frame("render", budget_ns=16e6)
            capture.log("notes", "100% plain")
            capture.log("notes", "%d and %s", 1, "two")
            capture.log("notes", "%(by)s", {"by": "name"})
            capture.log("notes", "%d is kept", "no number")
            """)
        signals = {each["name"]: each for kind in ("counters", "marks", "frames", "logs")
                   for each in report[kind]}
        self.run_cli("export", "--format=logs", "-o", "logs", "out")
        log, = (self.directory / "logs").iterdir()

        self.assertEqual([(event["flops"], event["bytes"]) for event in report["events"]], [(2005, 16)])
        self.assertRegex(self.run_cli("report", "--format=data-log", "out").stdout,
                         r"DATA +-7 .*\nDATA +8 ")
        self.assertEqual({name: signal["count"] for name, signal in signals.items()},
                         {"depth": 3, "moment": 1, "render": 2, "notes": 4})
        self.assertEqual([signals["depth"][f"{key}_value"] for key in ("min", "max", "last")], [1.5, 3, 2])
        self.assertEqual(signals["render"]["budget_ns"], 16_000_000)
        self.assertRegex(log.read_text(), r"\A.*100% plain\n.*1 and two\n.*name\n.*%d is kept\n\Z")


class Profiler(PythonCase):
    def test_alone_loads_glib(self):
        self.run_python("""
            def has_glib():
                with open("/proc/self/maps") as maps: return "libglib" in maps.read()
            check.assertEqual((has_glib(), capture.is_recording()), (False, False))
            with capture.Profiler():
                check.assertEqual((has_glib(), capture.is_recording()), (True, True))
            assert not capture.is_recording()
            """)

    def test_records_only_while_active_and_reports_at_any_time(self):
        report = json.loads(self.run_python(r"""
            with capture.zone("before"), capture.span("before"):
                profiler = capture.Profiler()
            with capture.zone("outer"):
                with capture.zone("inner"): pass
                check.assertRegex(str(profiler), r"\n( *)outer .*\n(.*\n)*\1  inner ")
            profiler.stop()
            profiler.stop()
            with capture.zone("after"): pass
            check.assertEqual(str(profiler), profiler.report("tree"))
            profiler.save("saved.pvtrace")
            profiler.export("one.csv")
            profiler.export_all("all", "run")
            check.assertRaisesRegex(capture.Error, "sonnet", profiler.report, "sonnet")
            check.assertRaisesRegex(capture.Error, "missing", profiler.save, "missing/out.pvtrace")
            print(profiler.report("json"))
            """))

        for each in (report, self.get_report("saved.pvtrace")):
            self.assertEqual(summarize_first_tree(self.assert_complete(each)),
                             {"outer": (1, {"inner": LEAF})})
        self.assertIn("inner", (self.directory / "one.csv").read_text())
        self.assertIn("inner", (self.directory / "all/run.txt").read_text())

    def test_stays_with_the_parent_of_a_fork(self):
        self.run_python("""
            with capture.Profiler() as profiler:
                child = os.fork()
                with capture.zone("in parent" if child else "in child"): pass
                if child:
                    check.assertEqual(os.waitpid(child, 0)[1], 0)
                    check.assertRaises(ChildProcessError, os.wait)
                    check.assertEqual(len(os.listdir("/proc/self/task")), 1)
            if child:
                events = json.loads(profiler.report("json"))["events"]
                check.assertCountEqual([event["name"] for event in events], ["in parent", "in child"])
            else:
                check.assertRaisesRegex(capture.Error, "parent", str, profiler)
            """)

    def test_several_have_only_their_own_intervals(self):
        source = """
            def run(name):
                with capture.zone(name), capture.span(name + " span"): pass
            def get_names(profiler):
                return {event["name"] for event in json.loads(profiler.report("json"))["events"]}
            def profile_on_thread():
                global nested
                with capture.Profiler("nested") as nested: run("c")
            run("before")
            first = capture.Profiler("first/run"); run("a")
            second = capture.Profiler("second"); run("b")
            thread = threading.Thread(target=profile_on_thread)
            thread.start(); thread.join()
            first.stop(); run("d")
            second.stop(); run("after")
            with capture.Profiler() as last: run("e")
            for profiler, expected in ((first, "abc"), (second, "bcd"), (nested, "c"), (last, "e")):
                check.assertEqual(get_names(profiler),
                                  {name + end for name in expected for end in ("", " span")})
            assert str(first).startswith("first/run\\n")
            check.assertEqual(second.query("SELECT count(*) AS n FROM spans"), {"n": [6]})
            first.export_all("all")
            assert os.path.exists("all/first_run.txt")
            """
        for launcher in ((), ["env", "CAPTURE_OUTPUT=raw"], ["env", "CAPTURE_FLIGHT=256K"], RECORD):
            with self.subTest(launcher):
                self.run_python(source, launcher)

        self.assertEqual(len(get_event_counts(self.assert_complete(self.get_report("out")))), 14)

    def test_includes_children_however_they_start(self):
        report = json.loads(self.run_python("""
            import multiprocessing, subprocess, sys
            def run(name):
                with capture.zone(name): pass
            def profile():
                with capture.Profiler() as own: run("own")
                assert "own" in str(own)
            if __name__ == "__main__":
                pool = multiprocessing.get_context("spawn").Pool(1)
                pool.apply(run, ["before"])
                with capture.Profiler() as profiler:
                    pool.apply(run, ["existing"])
                    pool.close(); pool.join()
                    subprocess.run([sys.executable, "-c", "import capture; capture.zone(abs)(1)"], check=True)
                    for method in ("spawn", "forkserver"):
                        child = multiprocessing.get_context(method).Process(target=run, args=[method])
                        child.start(); child.join()
                    child = multiprocessing.get_context("fork").Process(target=profile)
                    child.start(); child.join()
                    check.assertEqual(child.exitcode, 0)
                print(profiler.report("json"))
            """))

        self.assertEqual(get_event_counts(self.assert_complete(report)),
                         dict.fromkeys(["existing", "builtins.abs", "spawn", "forkserver", "own"], 1))

    def test_ends_its_recording_when_it_is_freed(self):
        self.run_python("""
            profiler = capture.Profiler()
            del profiler
            assert not capture.is_recording()
            left_running = capture.Profiler()
            """)

    def test_the_example_has_the_expected_events(self):
        self.assertRegex(self.run_process(PYTHON, EXAMPLE, env=ENV).stdout,
                         r"\n( *)crawl .*\n(.*\n)*\1  parse .* 5 ")
        self.run_process(*RECORD, PYTHON, EXAMPLE, env=ENV)

        counts = {(event["kind"], event["name"]): event["count"]
                  for event in self.assert_complete(self.get_report("out"))["events"]}
        shutdown = "asyncio.base_events.BaseEventLoop.shutdown"
        self.assertEqual(counts, {("zone", "crawl"): 1, ("zone", "fetch"): 5, ("zone", "parse"): 5,
                                  ("task", "crawl"): 1, ("task", "fetch"): 5,
                                  ("task", f"{shutdown}_asyncgens"): 1,
                                  ("task", f"{shutdown}_default_executor"): 1})


class Flight(PythonCase):
    FLIGHT_ENVIRONMENT = ["env", "CAPTURE_FLIGHT=256K"]

    def test_a_snapshot_has_the_latest_zones_inside_their_parents(self):
        self.run_python("""
            import pathlib
            with capture.zone("main"):
                with capture.zone("overwritten"): pass
                for _ in range(50000):
                    with capture.zone("busy"): pass
                with capture.zone("last"): pass
                for path in ("text", b"bytes", pathlib.Path("path")):
                    check.assertIsNone(capture.snapshot(path))
            check.assertRaisesRegex(FileNotFoundError, "no/such", capture.snapshot, "no/such")
            check.assertRaises(TypeError, capture.snapshot, None)
            check.assertRaises(ValueError, capture.snapshot, "a\\0b")
            """, self.FLIGHT_ENVIRONMENT)

        for path in ("text", "bytes", "path"):
            ((name, (count, inside)),) = summarize_first_tree(self.get_report(path)).items()
            self.assertEqual((name, count, set(inside), inside["last"]), ("main", 0, {"busy", "last"}, LEAF))

    def test_a_snapshot_needs_a_flight_recorder(self):
        self.run_python("""
            import errno
            with check.assertRaises(OSError) as caught: capture.snapshot("out")
            check.assertEqual((caught.exception.errno, os.listdir()), (errno.ENOTSUP, ["app.py"]))
            """)

    def test_a_profiler_neither_reads_nor_consumes_the_history(self):
        report = json.loads(self.run_python("""
            for _ in range(50000):
                with capture.zone("before"): pass
            with capture.Profiler() as profiler:
                with capture.zone("during"): pass
            with capture.zone("after"): pass
            capture.snapshot("out")
            print(profiler.report("json"))
            """, self.FLIGHT_ENVIRONMENT))

        self.assertEqual(get_event_counts(self.assert_complete(report)), {"during": 1})
        self.assertEqual(set(get_event_counts(self.get_report("out"))), {"before", "during", "after"})


class Types(PythonCase):
    def setUp(self):
        super().setUp()
        found = self.run_process(PYTHON, "-c", "from importlib import util; print(util.find_spec('mypy'))")
        if found.stdout == "None\n":
            self.skipTest("this interpreter has no mypy")

    def test_the_stubs_match_the_modules(self):
        self.assertIn("Success", self.run_process(PYTHON, "-m", "mypy.stubtest", "capture", env=ENV).stdout)

    def test_a_decorated_function_keeps_its_type(self):
        (self.directory / "app.py").write_text(EXAMPLE.read_text() + "parse(1)\ncapture.counter('a', 'b')\n")
        errors = self.run_process(PYTHON, "-m", "mypy", "--strict", "app.py", env=ENV, status=1).stdout

        self.assertRegex(errors, r'\A.*Argument 1 to "parse".*\n.*Argument 2 to "counter".*\nFound 2 errors')


if __name__ == "__main__":
    main()
