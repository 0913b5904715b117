"""Programs built with -finstrument-functions get a zone a function."""

import os
import re
import shutil
import signal

from harness import (BUILD, EXAMPLES, PROF_TRACE, SOURCE, CliTestCase, get_event_counts, main, read_line,
                     summarize_first_tree, summarize_tree, wait_until)

HOOKS = BUILD / "libcapture/hooks"
LINK = [f"-L{HOOKS}", "-Wl,--push-state,--no-as-needed,-lcapture-hooks,--pop-state", f"-Wl,-rpath,{HOOKS}"]
SCENARIOS = BUILD / "tests/hooks/hook-scenarios"
EXAMPLE = SOURCE / "libcapture/examples/functions.c"
EXAMPLE_TREE = {"main": (1, {"sum_squares": (2, {"square": (30, {})})})}

SHAPES = """
namespace geo {
struct Box {
  int area(int scale) const { return [=] { return scale; }(); }
  bool operator<(const Box &) const { return true; }
};
template <class T> T twice(T value) { return value + value; }
}
static void fail() { throw 1; }
int main() {
  try { fail(); } catch (int) {}
  return geo::Box().area(0) + geo::twice(0) + !(geo::Box() < geo::Box());
}
"""


CONTAINERS = """
#include <algorithm>
#include <map>
#include <string>
#include <vector>
namespace { int hidden() { return 0; } }
namespace app { static std::string label() { return "x"; } struct Job { Job() {} ~Job() {} }; }
int main(int argc, char **argv) {
  std::vector<int> numbers(argc > 1 ? 100000 : 3);
  std::map<std::string, app::Job> jobs;
  for (size_t i = 0; i < numbers.size(); i++) numbers[i] = 3 - i % 3;
  std::sort(numbers.begin(), numbers.begin() + 3, [](int a, int b) { return a < b; });
  jobs[app::label()];
  return hidden();
}
"""

CONSTRAINTS = """
template <class T> requires (sizeof(T) > 1) T encode(T value) { return value * 3; }
template <class T> requires (sizeof(T) > 1) T decode(T value) { return value / 3; }
template <class T> requires requires (T value) { value + 1; } int measure(T) { return 0; }
int main() { return decode(encode(0)) + measure(0); }
"""

COROUTINES = """
#include <coroutine>
struct Task {
  struct promise_type {
    Task get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
};
namespace app {
Task job(int) { co_return; }
Task other(int) { co_return; }
}
int main() { app::job(0); app::other(0); }
"""


class Hooks(CliTestCase):
    def build(self, *arguments, compiler="cc", output="app", link=LINK):
        self.run_process(compiler, "-finstrument-functions", "-Wl,--build-id", *arguments, "-o", output,
                         *link)

    def write(self, name, text):
        (self.directory / name).write_text(text)
        return name

    def record(self, *command, options=(), **process_options):
        self.output = self.run_cli("record", "-o", "out.pvtrace", *options, "--", *command,
                                   **process_options).stdout
        return self.get_report("out.pvtrace")

    def get_tree(self, report):
        self.assertEqual((report["warnings"], report["unmatched_ends"], report["lost"]), ([], 0, 0))
        return summarize_tree([node for thread in report["threads"] for node in thread["tree"]])

    def get_sites(self):
        """Each function's file and line, as the web page has them."""
        page = self.run_cli("report", "--format=html", "out.pvtrace").stdout
        return dict(re.findall(r'"name":"([^"]*)","group":"[^"]*","site":"([^"]*)"', page))

    def assert_is_example(self, report):
        self.assertEqual(self.get_tree(report), EXAMPLE_TREE)
        self.assertEqual(self.get_sites(), {"square": "functions.c:4", "sum_squares": "functions.c:10",
                                            "main": "functions.c:20"})

    def test_a_flight_recorder_keeps_callers_whose_records_were_overwritten(self):
        self.build(self.write("app.c", """
            #include <stdio.h>
            static void leaf(void) {}
            static void last(void) { puts("ready"); fflush(stdout); getchar(); }
            static void down(int n) {
              if (n > 0) { down(n - 1); return; }
              for (int i = 0; i < 100000; i++) leaf();
              last();
            }
            int main(void) { down(2); }
            """))
        app = self.start_process("./app", env={"CAPTURE_FLIGHT": "256K"})
        read_line(app.stdout)
        self.run_cli("snapshot", app.pid, "-o", "out")
        report = self.get_report("out")

        self.assertEqual(report["threads"][0]["open"], ["main", "down", "down", "down", "last"])
        self.assertTrue(0 < get_event_counts(report)["leaf"] < 16384, get_event_counts(report))
        self.assertEqual(report["unmatched_ends"], 0)

    def test_example_is_named_whatever_built_it(self):
        for compiler, flags in [("cc", "-O2 -fPIE -pie"), ("cc", "-O0 -fno-PIE -no-pie"), ("cc", "-O2 -flto"),
                                ("cc", "-gdwarf-4 -gz"), ("clang-22", "-O2")]:
            with self.subTest(compiler=compiler, flags=flags):
                self.build("-g", *flags.split(), EXAMPLE, compiler=compiler)
                self.assert_is_example(self.record("./app"))
                self.assertEqual(self.output, "3255\n")

    def test_functions_past_the_limit_share_a_zone(self):
        # Each site repeats the program's path, which may be long.
        self.run_cli("record", "-o", "out.pvtrace", "--", SCENARIOS, "many", env={"CAPTURE_BUFFER": "512M"})
        report = self.get_report("--match=too many functions", "out.pvtrace")
        n_shared = get_event_counts(report)["(too many functions)"]

        self.assertAlmostEqual(310000 - n_shared, 300000, delta=3000)
        self.assertEqual(summarize_first_tree(report),
                         {"main": (1, {"run_many": (1, {"(too many functions)": (n_shared, {})})})})
        self.assertEqual((report["lost"], report["unmatched_ends"]), (0, 0))
        self.assertIn("ran too many functions", " ".join(report["warnings"]))

    def test_preloading_needs_no_linking(self):
        self.build("-g", EXAMPLE, link=[])
        self.assert_is_example(self.record("env", f"LD_PRELOAD={HOOKS}/libcapture-hooks.so", "./app"))

    def test_stripping_falls_back_step_by_step(self):
        self.build("-g", EXAMPLE)
        symbols = {name: int(address, 16) for address, name in
                   re.findall(r"(\w+) [tT] (\w+)", self.run_process("nm", "app").stdout)}
        self.run_process("objcopy", "--only-keep-debug", "app", "app.debug")

        self.run_process("strip", "--strip-debug", "app")
        self.assertEqual(self.get_tree(self.record("./app")), EXAMPLE_TREE)
        self.assertEqual(self.get_sites(), {})

        self.run_process("strip", "app")
        self.assertEqual(get_event_counts(self.record("./app")),
                         {f"app+{symbols[name]:#x}": n for name, n in
                          [("main", 1), ("sum_squares", 2), ("square", 30)]})

        self.run_process("objcopy", "--add-gnu-debuglink=app.debug", "app")
        self.assert_is_example(self.record("./app"))

    def test_names_are_stored_in_the_trace(self):
        shutil.copy(EXAMPLES / "functions", self.directory / "my app")
        self.record("./my app", env={"LD_LIBRARY_PATH": str(HOOKS)})
        (self.directory / "my app").unlink()

        report = self.get_report("out.pvtrace")
        self.assertEqual(self.get_tree(report), EXAMPLE_TREE)
        self.assertEqual({event["group"] for event in report["events"]}, {"my app"})

    def test_names_are_not_read_from_another_build(self):
        self.build("-g", EXAMPLE)
        self.build("-g", "-Dsquare=circle", EXAMPLE, output="other")
        report = self.record("sh", "-c", "kill -STOP $PPID; ./app; mv other app; kill -CONT $PPID")

        self.assertRegex(report["warnings"][0], "/app.* is missing, unreadable or not the build that ran")
        self.assertRegex(" ".join(get_event_counts(report)), r"\A(app\+0x\w+ ?){3}\Z")

    def test_cxx_is_demangled_and_matched_by_its_bare_names(self):
        self.build("-g", self.write("shapes.cc", SHAPES), compiler="c++")
        area = "geo::Box::area(int) const"
        less = "geo::Box::operator<(geo::Box const&) const"

        self.assertEqual(self.get_tree(self.record("./app")), {"main": (1, {
            "fail()": (1, {}), area: (1, {area + "::{lambda()#1}::operator()() const": (1, {})}),
            "geo::twice<int>(int)": (1, {}), less: (1, {})})})
        self.assertEqual(self.get_sites()[area], "shapes.cc:4")
        self.assertEqual(get_event_counts(self.record("./app",
                                                      options=["--functions=fail,geo::*,-*::area*"])),
                         {"fail()": 1, "geo::twice<int>(int)": 1, less: 1})

    def test_constrained_functions_are_distinct_and_match_patterns(self):
        self.build("-g", "-std=c++23", "-fabi-compat-version=0", self.write("app.cc", CONSTRAINTS),
                   compiler="c++")
        constraint = "(int) requires ((sizeof (int))>(1))"

        self.assertEqual(get_event_counts(self.record("./app", options=["--functions=*code<int>"])),
                         {f"encode<int>{constraint}": 1, f"decode<int>{constraint}": 1})
        [name] = get_event_counts(self.record("./app", options=["--functions=measure<int>"]))
        self.assertRegex(name, r"\Ameasure<int>")

    def test_a_replaced_program_without_a_build_id_keeps_its_names(self):
        source = self.write("app.c", """
            #include <stdio.h>
            static void NAME(void) {}
            int main(void) { puts("ready"); fflush(stdout); while (getchar() != EOF) NAME(); }
            """)
        self.build("-Wl,--build-id=none", "-DNAME=original", source)
        self.build("-Wl,--build-id=none", "-DNAME=replacement", source, output="other")
        program = self.start_process("./app")
        read_line(program.stdout)
        (self.directory / "other").rename(self.directory / "app")
        recorder = self.attach_recorder(program.pid, "out.pvtrace")

        def has_recorded_a_call():
            program.stdin.write(b"\n")
            return get_event_counts(self.get_report("out.pvtrace"))

        wait_until(has_recorded_a_call)
        self.wait_for_exit(program)
        self.wait_for_exit(recorder)
        self.assertEqual(list(self.get_tree(self.get_report("out.pvtrace"))), ["original"])

    def test_names_are_not_read_from_a_rebuilt_program_without_a_build_id(self):
        def build_program(first, second):
            source = self.write("app.c", f"void {first}(void) {{}} void {second}(void) {{}}"
                                         "int main(void) { once(); twice(); twice(); }")
            self.build("-Wl,--build-id=none", source)

        build_program("once", "twice")
        self.run_process("./app", env={"CAPTURE_OUTPUT": "raw"})
        self.assertEqual(get_event_counts(self.get_report("raw")), {"main": 1, "once": 1, "twice": 2})

        build_program("twice", "once")
        report = self.get_report("raw")
        self.assertRegex(report["warnings"][0], "not the build that ran")
        self.assertRegex(" ".join(get_event_counts(report)), r"\A(app\+0x\w+ ?){3}\Z")

    def test_coroutine_bodies_are_distinct_and_match_short_names(self):
        self.build("-g", "-std=c++23", self.write("app.cc", COROUTINES), compiler="c++")
        symbols = self.run_process("nm", "-C", "app").stdout

        for options, environment in [(["--functions=job"], {}), ([], {"CAPTURE_FUNCTIONS": "job"})]:
            names = list(get_event_counts(self.record("./app", options=options, env=environment)))
            self.assertIn("app::job(int)", names)
            self.assertEqual(len([name for name in names if name.endswith("[clone .actor]")]), 1)
            for name in names:
                self.assertRegex(name, r"\Aapp::job\(")
                self.assertIn(f" {name}\n", symbols)

    def test_functions_with_the_same_name_and_file_name_stay_distinct(self):
        for directory, n_calls in ("a", 1), ("b", 2):
            (self.directory / directory).mkdir()
            source = self.write(f"{directory}/util.c",
                                f"static void f(void) {{}} void run(void) {{ {'f();' * n_calls} }}")
            self.build("-g", "-shared", "-fPIC", source, output=f"{directory}/debug.so", link=[])
            self.build("-shared", "-fPIC", source, output=f"{directory}/plain.so", link=[])
        report = self.record(SCENARIOS, "plug-ins", "a/debug.so", "b/debug.so", "a/plain.so", "b/plain.so")

        self.assertEqual({name: n for name, n in get_event_counts(report).items() if name.startswith("f [")},
                         {"f [a/util.c]": 1, "f [b/util.c]": 2, "f [a/plain.so]": 1, "f [b/plain.so]": 2})

    def test_the_cxx_classes_are_not_profiled(self):
        source = self.write("span.cpp", """#include <capture.hpp>
            int main() { capture::Span span("job"); capture::Timer t; capture::Timer::Sample s(t); }""")
        probe = BUILD / "libcapture/probe"
        self.build(source, f"-I{SOURCE}/libcapture/include", compiler="g++",
                   link=[*LINK, f"-L{probe}", f"-Wl,-rpath,{probe}", "-lcapture"])
        names = get_event_counts(self.record("./app"))

        self.assertEqual([name for name in names if name.startswith("capture")], [])
        self.assertEqual((names["main"], names["job"]), (1, 1))

    def test_static_functions_with_the_same_name_stay_distinct(self):
        self.build("-g", self.write("a.c", "static void f(void) {} void b(void); int main() { f(); b(); }"),
                   self.write("b.c", "static void f(void) {} void b(void) { f(); f(); }"))
        self.assertEqual(get_event_counts(self.record("./app")),
                         {"main": 1, "b": 1, "f [a.c]": 1, "f [b.c]": 2})

    def test_plug_ins_that_share_an_address_keep_their_names(self):
        for name in "one", "two":
            source = self.write(f"{name}.c", f"static void {name}(void) {{}} void run(void) {{ {name}(); }}")
            self.build("-g", "-shared", "-fPIC", source, output=f"{name}.so", link=[])
        report = self.record(SCENARIOS, "plug-ins", "./one.so", "./two.so", "./one.so")

        self.assertEqual({(event["group"], event["name"]): event["count"] for event in report["events"]
                          if event["group"].endswith(".so")},
                         {("one.so", "run"): 2, ("one.so", "one"): 2,
                          ("two.so", "run"): 1, ("two.so", "two"): 1})
        if len(set(self.output.split())) == 3:
            self.skipTest("the plug-ins were loaded at different addresses")

    def test_patterns_attach_children_to_the_nearest_kept_ancestor(self):
        for patterns, tree in [("-sum_*", {"main": (1, {"square": (30, {})})}),
                               ("s*, -squar?", {"sum_squares": (2, {})}),
                               ("file:functions.c,-main", EXAMPLE_TREE["main"][1]),
                               ("module:*/examples/*", EXAMPLE_TREE), ("-module:functions", {}),
                               (",,", EXAMPLE_TREE)]:
            with self.subTest(patterns):
                report = self.record("env", f"CAPTURE_FUNCTIONS={patterns}", EXAMPLES / "functions")
                self.assertEqual(self.get_tree(report), tree)

    def test_attach_applies_both_sides_patterns_and_then_saves_the_records(self):
        program = self.start_process(SCENARIOS, "serve", env={"CAPTURE_FUNCTIONS": "-leaf"})
        pid = read_line(program.stdout)

        def call_branch():
            program.stdin.write(b"\n")
            return int(read_line(program.stdout))

        for options, n_records, names in [(["--functions=-branch"], 0, []), ([], 2, ["branch"])]:
            recorder = self.attach_recorder(pid, "out.pvtrace", *options)
            call_branch()
            wait_until(lambda: [call_branch(), call_branch()] == [n_records] * 2)
            self.stop_recorder(recorder)
            self.assertEqual(list(self.get_tree(self.get_report("out.pvtrace"))), names)

    def test_attach_names_a_deleted_program_and_leaves_no_unmatched_end(self):
        shutil.copy(SCENARIOS, self.directory / "app")
        program = self.start_process("./app", "serve", env={
            "LD_LIBRARY_PATH": os.pathsep.join([str(HOOKS), str(BUILD / "libcapture/probe")])})
        pid = read_line(program.stdout)
        (self.directory / "app").unlink()
        recorder = self.attach_recorder(pid, "out.pvtrace", "--functions=-leaf")

        def leaf_is_known():
            program.stdin.write(b"\n")
            return read_line(program.stdout) == "2"

        wait_until(leaf_is_known)
        self.wait_for_exit(program)
        self.wait_for_exit(recorder)
        self.assertEqual(set(self.get_tree(self.get_report("out.pvtrace"))), {"branch", "by hand"})

    def test_self_recording_is_named_filtered_and_packed(self):
        self.build("-g", EXAMPLE)
        self.run_process("./app", env={"CAPTURE_OUTPUT": "raw.pvtrace", "CAPTURE_FUNCTIONS": "-sum_*"})
        self.run_cli("pack", "-o", "out.pvtrace", "raw.pvtrace")
        (self.directory / "app").unlink()

        self.assertEqual(self.get_tree(self.get_report("out.pvtrace")), {"main": (1, {"square": (30, {})})})
        self.assertEqual(self.get_sites(), {"main": "functions.c:20", "square": "functions.c:4"})

    def test_program_drops_just_what_the_collector_would(self):
        self.build("-g", self.write("app.cc", CONTAINERS), compiler="c++")
        everything = get_event_counts(self.record("./app"))

        for patterns in ["-std::*,-__gnu_cxx::*", "app::*, main", "(anon*,app::Job::~Job", "main::*",
                         "std::vector<*,-*::size", "app::label*,ma?n", "label,~Job,Job::Job",
                         "-size,-operator[]", "module:a?p,-std::_*", "-*a*e*"]:
            with self.subTest(patterns):
                by_collector = get_event_counts(self.record("env", "-u", "CAPTURE_FUNCTIONS", "./app",
                                                            options=[f"--functions={patterns}"]))
                self.assertTrue(0 < len(by_collector) < len(everything))
                self.assertEqual(get_event_counts(self.record("env", f"CAPTURE_FUNCTIONS={patterns}",
                                                              "./app")),
                                 by_collector)

        # Two calls for each number, of 16 bytes each.
        for name, patterns in ("all", ""), ("few", "-std::*"):
            self.run_process("./app", "many", env={"CAPTURE_OUTPUT": name, "CAPTURE_FUNCTIONS": patterns})
        self.assertGreater((self.directory / "all").stat().st_size, 3_200_000)
        self.assertLess((self.directory / "few").stat().st_size, 1_000_000)

    def test_threads_and_macros_share_the_functions(self):
        report = self.record(SCENARIOS, "threads")

        self.assertCountEqual([summarize_tree(thread["tree"]) for thread in report["threads"]], [
            {"main": (1, {"leaf": (1, {}), "run_threads": (1, {}), "by hand": (1, {"leaf": (1, {})})})},
            *[{"work": (1, {"branch": (1000, {"leaf": (1000, {})})})}] * 4])

    def test_simultaneous_first_calls_all_finish(self):
        for _ in range(20):
            report = self.record(BUILD / "tests/hooks/first-calls")

            self.assertEqual((get_event_counts(report), report["unfinished"]), ({"run_function": 16}, 0))

    def test_signal_handlers_are_counted(self):
        report = self.record(SCENARIOS, "signals")
        n_signals, n_leaves = map(int, self.output.split())

        self.get_tree(report)
        self.assertEqual((get_event_counts(report)["on_alarm"], get_event_counts(report)["leaf"]),
                         (n_signals, n_leaves + 2))

    def test_forked_child_is_recorded(self):
        report = self.record(SCENARIOS, "fork")

        self.assertEqual((len(report["processes"]), get_event_counts(report)["branch"]), (2, 3))
        self.assertEqual((report["unmatched_ends"], report["unfinished"]), (0, 0))
        [(n_mains, in_child)] = summarize_tree(max(report["threads"],
                                                   key=lambda t: t["process"])["tree"]).values()
        self.assertEqual((n_mains, {name: node[0] for name, node in in_child.items()}),
                         (0, {"run_fork": 0, "by hand": 1}))

    def test_longjmp_leaves_the_tree_consistent(self):
        tree = summarize_first_tree(self.record(SCENARIOS, "jump"))
        self.assertEqual(tree["main"][1]["run_jump"], (1, {"jump": (1, {})}))
        self.assertEqual(tree["main"][1]["by hand"], (1, {"leaf": (1, {})}))

    def test_killed_program_is_named(self):
        report = self.record(SCENARIOS, "killed", status=128 + signal.SIGKILL)
        self.assertEqual((report["threads"][0]["open"], get_event_counts(report)["leaf"]), (["main"], 1))

    def test_replaced_libc_functions_do_not_recurse(self):
        self.assertEqual(self.get_tree(self.record(BUILD / "tests/hooks/replaced-libc")),
                         {"main": (1, {"strlen": (1, {"strnlen": (1, {"is_end": (5, {})})})})})

    def test_hooks_need_only_libc_and_the_probes(self):
        headers = self.run_process("objdump", "-p", HOOKS / "libcapture-hooks.so").stdout
        self.assertCountEqual(re.findall(r"NEEDED +(lib[a-z]+)", headers), ["libc", "libcapture"])
        self.assertNotIn("debuginfod", self.run_process("ldd", PROF_TRACE).stdout)


if __name__ == "__main__":
    main()
