"""A scope has its true duration among fibers and coroutines, across threads, and after a non-local exit."""

import csv
import json
import shutil
from collections import Counter, defaultdict

from harness import BUILD, SOURCE, CliTestCase, get_event_counts, main, summarize_tree, wait_until

PROGRAM = SOURCE / "tests/probe/interleaved-scopes.c"
PROBE = BUILD / "libcapture/probe"
HOOKS = BUILD / "libcapture/hooks"
FLAGS = ["-O2", "-D_GNU_SOURCE", f"-I{SOURCE}/libcapture/include"]
WITH_MACROS = [f"-L{PROBE}", f"-Wl,-rpath,{PROBE}", "-lcapture"]
WITH_HOOKS = ["-DCAPTURE_LEVEL=0", "-finstrument-functions", f"-L{HOOKS}", f"-Wl,-rpath,{HOOKS}",
              "-Wl,--push-state,--no-as-needed,-lcapture-hooks,--pop-state"]
N_JUMPS = 20

# The error of the conversion from the cycle counter to CLOCK_MONOTONIC.
RELATIVE_ERROR, ABSOLUTE_ERROR_NS = 0.02, 5000

BOUNDS = """
#include <chrono>
#include <cstdio>
#define UNRECORDED __attribute__((no_instrument_function))
UNRECORDED static long read_ns() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}
UNRECORDED static void spin_for(long ns) { for (long end = read_ns() + ns; read_ns() < end;) {} }
"""

COROUTINES = BOUNDS + """
#include <capture.hpp>
#include <coroutine>
#include <thread>
struct Task : std::coroutine_handle<> {
  struct promise_type {
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
};
Task serve() {
  long before = read_ns(), length;
  {
    CAPTURE_SCOPE("macro");
    capture::Zone zone("object");
    long start = read_ns();
    co_await std::suspend_always();
    length = read_ns() - start;
  }
  long limit = read_ns() - before;
  printf("macro %ld %ld\\nobject %ld %ld\\n", length, limit, length, limit);
}
int main() {
  Task tasks[300];
  for (Task &task : tasks) { task = serve(); spin_for(20000); }
  for (int i = 0; i < 150; i++) { tasks[i * 7 % 150 * 2].resume(); spin_for(20000); }
  std::thread([&] { for (int i = 1; i < 300; i += 2) { tasks[i].resume(); spin_for(20000); } }).join();
}
"""

# parse() is C code without unwind cleanups.
PARSER = "#include <capture.h>\nvoid parse(void (*fail)(void)) { CAPTURE_FUNCTION(); fail(); }\n"
EXCEPTIONS = BOUNDS + """
extern "C" void parse(void (*fail)());
static long start, end;
extern "C" void fail() { start = read_ns(); spin_for(20000); end = read_ns(); throw 1; }
extern "C" __attribute__((noinline)) void compute() { spin_for(1000); }
extern "C" int run() {
  for (int i = 0; i < 20; i++) {
    long before = read_ns();
    try { parse(fail); } catch (int) {}
    printf("parse %ld %ld\\n", end - start, read_ns() - before);
    spin_for(300000);
    compute();
  }
  return 0;
}
UNRECORDED int main() { return run(); }
"""

# Each jump returns to the frame of a scope, inside a manual zone. Only the fiber's scope survives its jump.
MANUAL_ZONES = BOUNDS + """
#include <capture.h>
#include <setjmp.h>
#include <ucontext.h>
static jmp_buf target;
static ucontext_t scheduler, fiber;
static char stack[65536];
static volatile long before, start, end;
__attribute__((noinline)) static void fail() { spin_for(20000); end = read_ns(); longjmp(target, 1); }
static void print_bounds(const char *name) { printf("%s %ld %ld\\n", name, end - start, read_ns() - before); }
static void run_fiber() {
  before = read_ns();
  {
    CAPTURE_SCOPE("suspended");
    start = read_ns();
    if (setjmp(target) == 0) fail();
    swapcontext(&fiber, &scheduler);
    end = read_ns();
  }
  print_bounds("suspended");
}
#define RUN_REQUEST(name, recovery) \\
  CAPTURE_BEGIN("request"); \\
  before = read_ns(); \\
  if (setjmp(target) == 0) { CAPTURE_SCOPE(name); start = read_ns(); fail(); } \\
  print_bounds(name); \\
  spin_for(300000); \\
  recovery; \\
  CAPTURE_END("request")
int main() {
  getcontext(&fiber);
  fiber.uc_stack = {stack, 0, sizeof stack};
  fiber.uc_link = &scheduler;
  makecontext(&fiber, run_fiber, 0);
  CAPTURE_BEGIN("resume");
  swapcontext(&scheduler, &fiber);
  CAPTURE_END("resume");
  spin_for(300000);
  swapcontext(&scheduler, &fiber);

  RUN_REQUEST("once", );
  RUN_REQUEST("parent", { CAPTURE_SCOPE("recovery"); });
  for (volatile int i = 0; i < 3; i = i + 1) { RUN_REQUEST("repeated", ); }
}
"""

# Each fiber adds its DATA and WORK while the other's scopes are the latest to have begun.
ATTRIBUTES = """
#include <capture.h>
#include <ucontext.h>
static ucontext_t scheduler, fibers[2];
static char stacks[2][65536];
static void serve(int index) {
  CAPTURE_SCOPE("request");
  CAPTURE_SCOPE_DYNAMIC(index == 0 ? "first" : "second");
  CAPTURE_DATA("request", index);
  swapcontext(&fibers[index], &scheduler);
  CAPTURE_DATA("request", 10 + index);
  CAPTURE_WORK(100 + index, 0);
}
int main(void) {
  CAPTURE_SCOPE("scheduler");
  for (int i = 0; i < 2; i++) {
    getcontext(&fibers[i]);
    fibers[i].uc_stack = (stack_t) { .ss_sp = stacks[i], .ss_size = sizeof stacks[i] };
    fibers[i].uc_link = &scheduler;
    makecontext(&fibers[i], (void (*)(void)) serve, 1, i);
    swapcontext(&scheduler, &fibers[i]);
  }
  CAPTURE_WORK(7, 0);
  for (int i = 0; i < 2; i++) swapcontext(&scheduler, &fibers[i]);
}
"""


class InterleavingCase(CliTestCase):
    def build(self, compiler, *arguments):
        if not shutil.which(compiler) or ("-finstrument-functions" in arguments and not HOOKS.exists()):
            self.skipTest(f"{compiler} or the hooks are missing")
        self.run_process(compiler, *FLAGS, "-o", "app", *arguments)

    def record(self, *arguments):
        return self.run_cli("record", "-o", "out", "--", "./app", *arguments).stdout

    def assert_true_durations(self, output, path="out"):
        """`output` has the program's own bounds for each span. Returns the report."""
        bounds, durations = defaultdict(list), defaultdict(list)
        for name, min_ns, max_ns in map(str.split, output.splitlines()):
            bounds[name].append((int(min_ns), int(max_ns)))
        spans = self.run_cli("export", "--format=spans-csv", "-o", "-", path).stdout
        for row in csv.DictReader(spans.splitlines()):
            durations[row["name"]].append(int(row["duration_ns"]))

        report = self.get_report(path)
        self.assertEqual((report["warnings"], report["unfinished"], report["unmatched_ends"], report["lost"]),
                         ([], 0, 0, 0))
        self.assertEqual(Counter(event["name"] for event in report["events"]), Counter(durations.keys()))
        for event in report["events"]:
            self.assertEqual((event["kind"], event["count"], event["total_ns"]),
                             ("zone", len(durations[event["name"]]), sum(durations[event["name"]])))
            self.assertLessEqual(event["self_ns"], event["time_ns"])

        # If each duration is within its own bounds, the nth shortest is within the nth lowest of each.
        self.assertTrue(bounds)
        for name, pairs in bounds.items():
            self.assertEqual(len(durations[name]), len(pairs), name)
            for duration_ns, min_ns, max_ns in zip(sorted(durations[name]), *map(sorted, zip(*pairs))):
                self.assertGreaterEqual(duration_ns, min_ns * (1 - RELATIVE_ERROR) - ABSOLUTE_ERROR_NS, name)
                self.assertLessEqual(duration_ns, max_ns * (1 + RELATIVE_ERROR) + ABSOLUTE_ERROR_NS, name)
        return report


class Fibers(InterleavingCase):
    def test_scopes_in_every_recording_mode(self):
        self.build("gcc", PROGRAM, *WITH_MACROS)
        for n_threads in (1, 3):
            with self.subTest(n_threads=n_threads):
                self.assert_true_durations(self.record("fibers", n_threads))
                for env in ({"CAPTURE_OUTPUT": "out", "CAPTURE_CLOCK": "monotonic"},
                            {"CAPTURE_FLIGHT": "16M", "SNAPSHOT_PATH": "out"}):
                    self.assert_true_durations(self.run_process("./app", "fibers", n_threads, env=env).stdout)

        self.assert_true_durations(self.record("relay"))

        target = self.start_process("./app", "fibers", 3)
        wait_until(lambda: str(target.pid) in self.run_cli("list").stdout.split())
        recorder = self.attach_recorder(target.pid, "out")
        output = self.wait_for_exit(target).stdout
        self.wait_for_exit(recorder)
        self.assert_true_durations(output)

    def test_durations_survive_a_merge_and_are_listed_with_the_async_spans(self):
        self.build("gcc", PROGRAM, *WITH_MACROS)
        output = self.record("fibers", 1)
        self.run_cli("merge", "-o", "merged", "out")

        [thread] = self.assert_true_durations(output, "merged")["threads"]
        [scheduler] = thread["tree"]
        self.assertLessEqual(sum(child["time_ns"] for child in scheduler["children"]), scheduler["time_ns"])
        self.assertEqual(scheduler["time_ns"], scheduler["total_ns"])
        self.assertRegex(self.run_cli("report", "merged").stdout, r"(?m)^Async spans.*\n  request ")
        self.run_cli("explain", "merged", "request")

    def test_data_and_work_apply_to_the_running_fiber(self):
        (self.directory / "app.c").write_text(ATTRIBUTES)
        self.build("gcc", "app.c", *WITH_MACROS)
        self.record()
        report = self.get_report("out")
        spans = self.run_cli("export", "--format=spans-csv", "-o", "-", "out").stdout
        values = [json.loads(row["data"]) for row in csv.DictReader(spans.splitlines()) if row["data"]]

        self.assertEqual(report["warnings"], [])
        self.assertEqual({event["name"]: event.get("flops", 0) for event in report["events"]},
                         {"scheduler": 7, "request": 0, "first": 100, "second": 101})
        self.assertEqual(sorted(values), [[0, 10], [1, 11]])

    def test_function_hooks(self):
        for compiler in ("gcc", "clang-22"):
            self.build(compiler, PROGRAM, *WITH_HOOKS)
            for n_threads in (1, 3):
                with self.subTest(compiler=compiler, n_threads=n_threads):
                    self.assert_true_durations(self.record("fibers", n_threads))
            self.assert_true_durations(self.record("relay"))


class Coroutines(InterleavingCase):
    def test_end_in_any_order_and_on_another_thread(self):
        (self.directory / "app.cpp").write_text(COROUTINES)
        self.build("g++", "-std=c++20", "app.cpp", *WITH_MACROS)
        self.assert_true_durations(self.record())


class Jumps(InterleavingCase):
    def assert_jumps_end_scopes(self):
        for scenario in ("jump", "handler"):
            with self.subTest(scenario=scenario):
                [thread] = self.assert_true_durations(self.record(scenario))["threads"]
                self.assertEqual(summarize_tree(thread["tree"]),
                                 {"recover": (1, {"parse": (N_JUMPS, {"fail": (N_JUMPS, {})}),
                                                  "compute": (N_JUMPS, {})})})
        self.assert_true_durations(self.record("inline"))

    def test_longjmp_ends_scopes(self):
        for link in (["-D_FORTIFY_SOURCE=2", *WITH_MACROS], ["-static", PROBE / "libcapture.a"]):
            self.build("gcc", PROGRAM, *link)
            self.assert_jumps_end_scopes()

    def test_longjmp_ends_hooked_functions(self):
        for compiler in ("gcc", "clang-22"):
            self.build(compiler, PROGRAM, *WITH_HOOKS)
            self.assert_jumps_end_scopes()

    def test_a_manual_end_ends_an_uncertain_scope_unless_it_is_on_a_fiber(self):
        (self.directory / "app.cpp").write_text(MANUAL_ZONES)
        self.build("g++", "app.cpp", *WITH_MACROS)
        self.assert_true_durations(self.record())

    def write_exception_sources(self):
        (self.directory / "parser.c").write_text(PARSER)
        (self.directory / "app.cpp").write_text(EXCEPTIONS)

    def test_an_exception_ends_the_scopes_of_c_code(self):
        self.write_exception_sources()
        self.build("g++", "-xc", "parser.c", "-xc++", "app.cpp", *WITH_MACROS)
        self.assert_true_durations(self.record())

    def test_an_exception_ends_hooked_functions(self):
        self.write_exception_sources()
        for compiler in ("g++", "clang++-22"):
            self.build(compiler, "-xc", "parser.c", "-xc++", "app.cpp", *WITH_HOOKS)
            [thread] = self.assert_true_durations(self.record())["threads"]
            self.assertEqual(summarize_tree(thread["tree"]),
                             {"run": (1, {"parse": (20, {"fail": (20, {})}), "compute": (20, {})})})

    def test_a_cpp_plug_in_of_a_c_program_catches_its_exceptions(self):
        self.write_exception_sources()
        (self.directory / "host.c").write_text("""#include <capture.h>
            #include <dlfcn.h>
            int main(void) {
              CAPTURE_SCOPE("host");
              return ((int (*)(void)) dlsym(dlopen("./plug-in.so", RTLD_NOW), "run"))();
            }""")
        self.build("gcc", "host.c", *WITH_MACROS)
        for runtime in ([], ["-static-libstdc++"]):
            self.run_process("g++", *FLAGS, "-shared", "-fPIC", *runtime, "-o", "plug-in.so",
                             "-xc", "parser.c", "-xc++", "app.cpp", *WITH_MACROS)
            report = self.assert_true_durations(self.record())
            self.assertEqual(get_event_counts(report), {"host": 1, "parse": 20})


if __name__ == "__main__":
    main()
