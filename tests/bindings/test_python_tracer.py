"""python -m capture and trace_calls(), in small programs."""

import json
import os
import signal
import textwrap

from harness import BUILD, PROF_TRACE, CliTestCase, get_event_counts, main, read_line, summarize_tree

PYTHON = os.environ.get("PV_PYTHON", "/usr/bin/python3")
ENV = {"PYTHONPATH": str(BUILD / "libcapture/python"), "PYTHONDEVMODE": "1", "PYTHONDONTWRITEBYTECODE": "1"}
LEAF = (1, {})

WORKLOAD = """
    import asyncio, contextlib, json
    def fibonacci(n): return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
    def generate():
        try: yield from range(5)
        finally: divmod(1, 2)
    def fail(depth):
        if depth == 0: raise KeyError
        fail(depth - 1)
    @contextlib.contextmanager
    def suppress():
        try: yield
        except KeyError: pass
    async def wait(): await asyncio.sleep(0)
    async def gather(): await asyncio.gather(wait(), wait())
    def run():
        fibonacci(10); sum(generate()); next(generate())
        for depth in range(4):
            with suppress(): fail(depth)
            with contextlib.suppress(ValueError): [].index(depth)
        sorted("abc", key=lambda text: text.swapcase())
        json.dumps({"a": [1, 2]}, indent=1)
        asyncio.run(gather())
    """


class TracerCase(CliTestCase):
    def write_module(self, source, name="app.py"):
        (self.directory / name).write_text(textwrap.dedent(source).lstrip("\n"))

    def run_python(self, *arguments, **options):
        return self.run_process(PYTHON, *arguments, env=ENV, **options)

    def trace(self, source, *options):
        """The program must print the same whether or not it is traced."""
        self.write_module(source)
        expected = self.run_python("app.py").stdout
        result = self.run_python("-m", "capture", "-o", "out", *options, "app.py")

        self.assertEqual(result.stdout, expected)
        self.assertNotRegex(result.stderr, r"Traceback|\wWarning|Exception ignored")
        return self.get_report("out")

    def record(self, source):
        self.write_module(source)
        self.run_process(PROF_TRACE, "record", "-o", "out", "--", PYTHON, "app.py", env=ENV)
        return self.assert_complete(self.get_report("out"))

    def get_module_tree(self, report):
        return summarize_tree(self.assert_complete(report)["threads"][0]["tree"])["<module>"][1]

    def get_trees_by_thread(self, report):
        return {thread["name"]: summarize_tree(thread["tree"]) for thread in report["threads"]}


class Calls(TracerCase):
    def test_counts_equal_those_of_cprofile(self):
        self.write_module(WORKLOAD, "work.py")
        self.write_module("""
            import cProfile, json, work
            profile = cProfile.Profile()
            profile.runcall(work.run)
            names = {"<method 'index' of 'list' objects>": "list.index",
                     "<method 'swapcase' of 'str' objects>": "str.swapcase",
                     "<built-in method builtins.divmod>": "divmod"}
            for entry in profile.getstats():
                if getattr(entry.code, "co_filename", "") == work.__file__:
                    names[entry.code] = "work." + getattr(entry.code, "co_qualname", entry.code.co_name)
            print(json.dumps({names[entry.code]: entry.callcount
                              for entry in profile.getstats() if entry.code in names}))
            """, "count.py")
        expected = json.loads(self.run_python("count.py").stdout)
        counts = get_event_counts(self.record("""
            import capture, work
            with capture.trace_calls(include="work"): work.run()
            """))

        self.assertEqual(expected["work.fibonacci"], 177)
        self.assertEqual({name: counts.get(name) for name in expected}, expected)

    def test_python_and_c_calls_nest_with_manual_zones(self):
        tree = self.get_module_tree(self.trace("""
            import math
            class Items(list): pass
            def get_key(number): return math.sqrt(number)
            def main():
                items = Items([4, 1])
                with __import__("capture").zone("sorting"): items.sort(key=get_key)
            main()
            """, "--exclude=__import__"))

        self.assertEqual(tree["main"],
                         (1, {"sorting": (1, {"list.sort": (1, {"get_key": (2, {"math.sqrt": (2, {})})})})}))

    def test_threads_have_their_names_even_if_they_were_running_before(self):
        trees = self.get_trees_by_thread(self.record("""
            import capture, threading
            def work(): pass
            event = threading.Event()
            early = threading.Thread(target=lambda: (event.wait(), work()), name="early")
            early.start()
            with capture.trace_calls(include="work"):
                late = threading.Thread(target=work, name="late")
                late.start(); event.set(); early.join(); late.join()
            """))

        self.assertEqual(trees, {"early": {"work": LEAF}, "late": {"work": LEAF}})

    def test_a_call_that_outlives_the_block_ends_when_it_returns(self):
        trees = self.get_trees_by_thread(self.record("""
            import capture, threading
            started, stopped = threading.Event(), threading.Lock()
            def later(): pass
            def block(): started.set(); stopped.acquire(); later()
            def work():
                block()
                with capture.zone("afterwards"): pass
            stopped.acquire()
            with capture.trace_calls(include="block,later", exclude="*.acquire"):
                thread = threading.Thread(target=work, name="worker")
                thread.start(); started.wait()
            stopped.release(); thread.join()
            """))

        self.assertEqual(trees, {"worker": {"block": LEAF, "afterwards": LEAF}})

    def test_an_inner_block_has_its_own_options(self):
        counts = get_event_counts(self.record("""
            import capture, os
            def first(): pass
            def second(): pass
            def call_both(): first(); second()
            environment = dict(os.environ)
            with capture.trace_calls(include="first"):
                call_both()
                with capture.trace_calls(include="second"): call_both(); call_both()
                call_both()
            call_both()
            assert environment == dict(os.environ)
            """))

        self.assertEqual(counts, {"first": 2, "second": 2})

    def test_the_recursion_limit_is_unchanged(self):
        self.assert_complete(self.trace("""
            import sys
            sys.setrecursionlimit(100)
            def recurse(depth):
                try: return recurse(depth + 1)
                except RecursionError: return depth
            print(recurse(0))
            """))


class Filters(TracerCase):
    SOURCE = """
        import library, time
        def leaf(): pass
        def slow(): time.sleep(0.3)
        def main():
            for _ in range(3): library.call(leaf)
            library.call(slow)
        main()
        """

    def trace_main(self, *options):
        self.write_module("def call(function): abs(1); function()", "library.py")
        return self.get_module_tree(self.trace(self.SOURCE, *options))["main"][1]

    def test_excluded_code_and_its_c_calls_are_omitted_but_not_its_callees(self):
        expected = {"leaf": (3, {}), "slow": (1, {"time.sleep": LEAF})}

        for option in ["--exclude=library", "--exclude=library.py", "--exclude=./library.py",
                       "--exclude=lib*.call, other", "--include=__main__", f"--include={self.directory}/a*"]:
            with self.subTest(option):
                self.assertEqual(self.trace_main(option), expected)

    def test_depth_limit(self):
        self.assertEqual(self.trace_main("--max-depth=3"), {"library.call": (4, {})})

    def test_minimum_duration(self):
        self.assertEqual(self.trace_main("--min-duration=290ms"),
                         {"library.call": (1, {"slow": (1, {"time.sleep": LEAF})})})

    def test_short_calls_around_a_probe_are_kept(self):
        report = self.record(f"""
            import capture, ctypes
            library = ctypes.CDLL({str(BUILD / "tests/bindings/libcall-back.so")!r})
            def empty(): pass
            def outer(): empty(); library.call_back(ctypes.CFUNCTYPE(None)(empty)); empty()
            with capture.trace_calls(min_duration=1000): outer(); empty()
            """)

        self.assertEqual(summarize_tree(report["threads"][0]["tree"]), {"outer": (1, {"in C": LEAF})})


class Processes(TracerCase):
    def test_multiprocessing_children_are_traced_and_named(self):
        for method in "fork", "spawn", "forkserver":
            with self.subTest(method):
                report = self.trace(f"""
                    import multiprocessing
                    def work(): pass
                    if __name__ == "__main__":
                        for name in None, "reader":
                            process = multiprocessing.get_context("{method}").Process(target=work, name=name)
                            process.start(); process.join()
                    """, "--include=work")

                names = {process["pid"]: process["name"] for process in report["processes"]}
                trees = {names[thread["pid"]]: summarize_tree(thread["tree"])
                         for thread in report["threads"] if thread["tree"]}
                default_name = f"{method.title().replace('server', 'Server')}Process-1"
                self.assertEqual(trees, {default_name: {"work": LEAF}, "reader": {"work": LEAF}})
                self.assert_complete(report)

    def test_subprocesses_are_traced_through_a_shell(self):
        report = self.trace("""
            import subprocess, sys
            subprocess.run(f"{sys.executable} -c 'def work(): pass\\nwork()'", shell=True, check=True)
            """, "--include=work")

        self.assertEqual(get_event_counts(report), {"work": 1})


class Command(TracerCase):
    def test_the_program_sees_what_it_would_alone(self):
        (self.directory / "site").mkdir()
        self.write_module("import builtins; builtins.is_customized = True", "site/sitecustomize.py")
        self.write_module("""
            import sys
            print(__name__, sys.argv, sys.path, sys.flags, sys.warnoptions, is_customized, input())
            raise KeyError(1)
            """)
        env = {**ENV, "PYTHONPATH": f"{ENV['PYTHONPATH']}:{self.directory}/site"}

        for program in ["app.py"], ["-m", "app"], ["-c", "import app"]:
            with self.subTest(program):
                expected, result = [
                    self.run_process(PYTHON, "-OW", "ignore", *prefix, *program, "-o", "--help", status=1,
                                     feed=b"line", env=env)
                    for prefix in ([], ["-m", "capture", "-o", "out"])]

                self.assertEqual(result.stdout, expected.stdout)
                self.assertIn(expected.stderr, result.stderr)
                self.assertIn("input", get_event_counts(self.get_report("out")))

    def test_writes_to_the_launching_recorder_or_else_a_file_named_after_the_script(self):
        self.write_module("def work(): pass\nwork()")
        self.run_process(PROF_TRACE, "record", "-o", "out", "--", PYTHON, "-m", "capture", "app.py", env=ENV)
        self.assertEqual(sorted(os.listdir(self.directory)), ["app.py", "out"])
        self.run_python("-m", "capture", "app.py")

        for path in "out", "app.pvtrace":
            self.assertEqual(self.get_module_tree(self.get_report(path)), {"work": LEAF})

    def test_records_itself_without_prof_trace(self):
        self.write_module("def work(): pass\nwork()")
        result = self.run_python("-c", "import capture.__main__ as command, sys\n"
                                 "command.find_prof_trace = lambda: None\n"
                                 "command._list_interpreter_options = list\n"
                                 "sys.argv[1:] = ['-o', '100%p.pvtrace', 'app.py']; command.main()")

        self.assertIn("Reports need prof-trace", result.stderr)
        self.assertEqual(sorted(os.listdir(self.directory)), ["100%p.pvtrace", "app.py"])
        self.assertEqual(self.get_module_tree(self.get_report("100%p.pvtrace")), {"work": LEAF})

    def test_invalid_arguments_are_named(self):
        for arguments, status, message in [([], 2, "give either a script"), (["absent.py"], 1, "“absent.py”"),
                                           (["--min-duration=5", "x"], 2, "a number and a unit"),
                                           (["--max-depth=0", "x"], 2, "at least 1")]:
            with self.subTest(arguments):
                self.assertIn(message, self.run_python("-m", "capture", *arguments, status=status).stderr)

    def test_recording_a_plain_interpreter_suggests_the_tracer(self):
        result = self.run_cli("record", "-o", "out", "--", PYTHON, "-c", "pass")

        self.assertIn("-m capture", result.stderr)


class Attach(TracerCase):
    def test_traces_a_running_interpreter_and_stops_again(self):
        if self.run_python("-c", "import sys; print(hasattr(sys, 'remote_exec'))").stdout != "True\n":
            result = self.run_python("-m", "capture", "--attach", os.getpid(), status=1)
            self.assertIn("Python 3.14", result.stderr)
            return

        self.write_module("""
            import sys, time
            def serve(): time.sleep(0.001)
            state = None
            while True:
                serve()
                if state != (state := sys.monitoring.get_events(4) != 0): print(state, flush=True)
            """)
        target = self.start_process(PYTHON, "app.py")
        self.assertEqual(read_line(target.stdout).strip(), "False")

        for signal_number in signal.SIGINT, signal.SIGKILL:
            path = f"{signal_number}.pvtrace"
            recorder = self.start_process(PYTHON, "-m", "capture", "-o", path, "--attach", target.pid,
                                          env=ENV)
            self.assertEqual(read_line(target.stdout).strip(), "True")
            self.wait_for_trace(path, lambda: "serve" in get_event_counts(self.get_report(path)))
            recorder.send_signal(signal_number)
            recorder.wait()
            self.assertEqual(read_line(target.stdout).strip(), "False")


class StartUp(TracerCase):
    def test_omits_the_search_for_the_script(self):
        names = get_event_counts(self.trace("pass"))

        self.assertEqual([name for name in names if "import" in name], [])


if __name__ == "__main__":
    main()
