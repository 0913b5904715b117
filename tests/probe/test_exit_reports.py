"""CAPTURE_REPORTS: a program leaves its reports at exit, and is otherwise unchanged."""

import json
import os
import re
import shutil
import signal
import string

from harness import BUILD, EXAMPLES, PROF_TRACE, SOURCE, CliTestCase, main, wait_until

PROGRAM = BUILD / "tests/probe/exit-scenarios"
STATIC_PROGRAM = BUILD / "tests/probe/exit-scenarios-static"
EXIT_STATUS = 7
SEARCH_PATH = f"{PROF_TRACE.parent}:{os.environ['PATH']}"


class ReportsCase(CliTestCase):
    def run_with_reports(self, reports, *argv, status=EXIT_STATUS, **variables):
        return self.run_process(*argv, status=status,
                                env={"PATH": SEARCH_PATH, "CAPTURE_REPORTS": reports, **variables})

    def list_files(self, directory="."):
        """Replaces each pid by PID."""
        return sorted(re.sub(r"\.\d+\.", ".PID.", path.name)
                      for path in (self.directory / directory).iterdir() if not path.name.startswith("."))

    def read_file(self, name):
        return (self.directory / name).read_text()


class Entries(ReportsCase):
    def test_the_variable_alone_gives_the_same_reports_as_a_later_export(self):
        result = self.run_with_reports("json, data.log,logs", PROGRAM)
        later = self.run_cli("report", "--format=json", "capture.pvtrace")

        self.assertEqual((result.stdout, result.stderr), ("done\n", later.stderr))
        self.assertEqual(self.list_files(), ["capture.json", "capture.pvtrace", "data.log", "lines_0.txt"])
        self.assertEqual(json.loads(self.read_file("capture.json")), json.loads(later.stdout))
        self.assertEqual(self.read_file("data.log"),
                         self.run_cli("report", "--format=data-log", "capture.pvtrace").stdout)

    def test_a_switch_turns_the_default_reports_on_or_off(self):
        self.run_with_reports("off", PROGRAM)
        self.assertEqual(self.list_files(), [])
        self.run_with_reports("1", PROGRAM)
        self.assertEqual(self.list_files(), ["capture.html", "capture.pvtrace", "data.log", "lines_0.txt"])

    def test_formats_join_the_trace_and_paths_are_relative_to_the_initial_directory(self):
        name = "-a $(touch b) `c`; 'd=.csv"
        (self.directory / "traces").mkdir()
        self.run_with_reports(f"table,csv={name},logs=device %d", PROGRAM, "chdir",
                              CAPTURE_OUTPUT="traces/run.pvtrace", CAPTURE_DEVICE_ID="3")

        self.assertEqual(self.list_files(), [name, "device 3", "traces"])
        self.assertEqual(self.list_files("traces"), ["run-table.txt", "run.pvtrace"])
        self.assertEqual(self.read_file("device 3/lines_3.txt"), "parent\n")

    def test_an_invalid_entry_is_reported_and_the_others_are_written(self):
        (self.directory / "main.c").write_text("source")
        stderr = self.run_with_reports("htlm,tree=main.c,tree=capture.pvtrace,no/a.csv,csv", PROGRAM).stderr

        for phrase in "Unknown format “htlm”", "main.c” exists", "capture.pvtrace” exists", "no/a.csv":
            self.assertIn(phrase, stderr)
        self.assertEqual(self.list_files(), ["capture.csv", "capture.pvtrace", "main.c"])
        self.assertEqual(self.read_file("main.c"), "source")

    def test_a_log_line_of_64_kib_is_whole(self):
        self.run_with_reports("logs", PROGRAM, "long-line")
        self.assertEqual(self.read_file("long_0.txt"), (string.ascii_lowercase * 2521)[:65536] + "\n")


class Processes(ReportsCase):
    def test_each_way_to_exit_writes_the_reports_once_and_raises_no_sigchld(self):
        for program, scenario in [(PROGRAM, "handler"), (PROGRAM, "thread"), (PROGRAM, "ignore-sigchld"),
                                  (STATIC_PROGRAM, "return"), (STATIC_PROGRAM, "handler")]:
            with self.subTest(program=program.name, scenario=scenario):
                result = self.run_with_reports("data-log=-", program, scenario)

                self.assertEqual(result.stdout, "" if scenario == "handler" else "done\n")
                self.assertEqual(len(re.findall(r"stop +\d+ -step\n", result.stderr)), 1, result.stderr)
                self.assertNotIn("corrupt", result.stderr)

    def test_a_forked_child_has_its_own_reports_and_shares_the_logs(self):
        self.assertEqual(self.run_with_reports("data.log,logs", PROGRAM, "children").stdout, "done\n")
        self.assertEqual(self.list_files(), ["capture.PID.pvtrace", "capture.pvtrace", "data.PID.log",
                                             "data.log", "lines_0.txt"])
        self.assertEqual(self.read_file("lines_0.txt"), "child\nparent\n")

    def test_concurrent_ranks_have_their_own_reports(self):
        env = {"PATH": SEARCH_PATH, "CAPTURE_REPORTS": "data.log,%r.csv,logs"}
        ranks = [self.start_process(PROGRAM, env={**env, "PMI_RANK": str(rank)}) for rank in range(2)]
        for process in ranks:
            self.wait_for_exit(process, EXIT_STATUS)

        self.assertEqual(self.list_files(),
                         ["0.csv", "1.csv", "capture.rank0.pvtrace", "capture.rank1.pvtrace",
                          "data.rank0.log", "data.rank1.log", "lines_0.txt"])
        self.assertEqual(self.read_file("lines_0.txt"), "parent\nparent\n")

    def test_a_missing_prof_trace_gives_one_line_and_keeps_the_trace(self):
        result = self.run_with_reports("html", PROGRAM, PATH=str(self.directory))

        self.assertEqual(result.stdout, "done\n")
        self.assertRegex(result.stderr, r'^libcapture: .*/capture.pvtrace": prof-trace is not in PATH.*\n$')
        self.assertEqual(self.get_report("capture.pvtrace")["spans"], 1)

    def test_a_prof_trace_that_cannot_be_executed_gives_one_line(self):
        (self.directory / "prof-trace").touch(0o755)
        self.assertRegex(self.run_with_reports("html", PROGRAM, PATH=str(self.directory)).stderr,
                         r"^libcapture: .*Cannot run prof-trace: Exec format error\n$")

    def test_prof_trace_cannot_affect_the_program(self):
        self.write_script("bin/prof-trace", 'echo "[$CAPTURE_REPORTS]" >&2; echo output; cat; touch started\n'
                                            "until [ -e resumed ]; do sleep 0.01; done; exit 1")
        process = self.start_process(
            PROGRAM, env={"PATH": f"{self.directory}/bin:{SEARCH_PATH}", "CAPTURE_REPORTS": "html"})
        wait_until((self.directory / "started").exists)
        process.send_signal(signal.SIGALRM)
        (self.directory / "resumed").touch()
        result = self.wait_for_exit(process, EXIT_STATUS)

        self.assertEqual((result.stdout, result.stderr), ("done\n", "[]\n"))

    def test_a_program_with_a_seccomp_filter_starts_no_process(self):
        if os.uname().machine not in ("x86_64", "aarch64"):
            self.skipTest("the library cannot see filters on this architecture")
        self.assertRegex(self.run_with_reports("html", PROGRAM, "seccomp").stderr,
                         r"^libcapture: .*seccomp filter.*\n$")
        self.assertEqual(self.list_files(), ["capture.pvtrace"])

    def test_a_set_gid_program_ignores_the_variable(self):
        if os.geteuid() != 0 or os.statvfs(self.directory).f_flag & os.ST_NOSUID:
            self.skipTest("it needs root, and a file system that honours the set-gid bit")
        if "NoNewPrivs:\t1" in self.read_file("/proc/self/status"):
            self.skipTest("no_new_privs is set")
        program = shutil.copy(STATIC_PROGRAM, self.directory / "app")
        os.chown(program, -1, 65534)
        os.chmod(program, 0o2755)

        self.assertEqual(self.run_with_reports("html", program, "handler").stderr, "")
        self.assertEqual(self.list_files(), ["app"])


class Examples(ReportsCase):
    def run_example(self, name):
        """Runs the command in the example's opening comment."""
        source = (SOURCE / f"libcapture/examples/{name}.c").read_text()
        variables = re.search(rf"(?m)^ \*   (.*) \./{name}$", source)[1].split()
        result = self.run_process("env", *variables, EXAMPLES / name, env={"PATH": SEARCH_PATH})

        self.assertIn(f"`{' '.join(variables)}`", (SOURCE / "docs/instrumenting.md").read_text())
        return result

    def test_the_lane_logger_leaves_a_page_and_the_flat_log(self):
        self.assertEqual(self.run_example("lanes").stderr, "")
        rows = [line.split() for line in self.read_file("data.log").splitlines()]

        self.assertEqual([(row[1], row[3]) for row in rows],
                         [row for block in (1, 2, 3) for row in [
                             ("start", "disk-read"), ("start", "disk-write"),
                             (str(block * 4096), "disk-read"),
                             ("stop", "disk-read"), ("stop", "disk-write")]])
        self.assertRegex(self.read_file("lanes.html"), r"(?is)^<!doctype html>.*read.*write")

    def test_the_scoped_profiler_leaves_a_call_graph(self):
        result = self.run_example("call-graph")
        edges = [line for line in self.read_file("calls.dot").splitlines() if " -> " in line]

        self.assertCountEqual([re.search(r'count="?(\d+)', edge)[1] for edge in edges], ["1", "10", "20"])
        if shutil.which("dot") is not None:
            self.assertEqual(result.stderr, "")
            self.assertEqual((self.directory / "calls.png").read_bytes()[:4], b"\x89PNG")

    def test_the_stopwatch_prints_its_totals(self):
        self.assertRegex(self.run_process(EXAMPLES / "stopwatch").stdout,
                         r"^total +[\d.]+ m?s\ncurrent lap +[\d.]+ m?s\ncurrent total +[\d.]+ m?s\n"
                         r"step .* 100.0 % +4 calls .*\n$")

    def test_the_log_collector_appends_to_a_file_for_each_channel_and_device(self):
        for _ in range(2):
            self.assertEqual(self.run_example("device-logs").stderr, "")

        self.assertEqual(self.read_file("memory_1.txt"), 2 * (
            "layer 0\tallocated 64 MiB\nlayer 1\tallocated 128 MiB\nlayer 2\tallocated 256 MiB\n"))
        self.assertEqual(self.read_file("kernels_1.txt").count("launched"), 6)

    def test_the_flop_counter_prints_its_tree(self):
        result = self.run_example("flop-tree")

        self.assertEqual(result.stdout, "result 2.0\n")
        for level in range(3):
            self.assertRegex(result.stderr, rf"(?m)^(?=.*level {level})(?=.*\b100\b).*FLOP/s")


if __name__ == "__main__":
    main()
