"""Windows programs record themselves under Wine, and the Linux tools read their files."""

import os
import time

from harness import IS_FULL_RUN, SOURCE, get_event_counts, read_line, wait_until
from windows import STRICT, TESTS, WindowsTestCase, run_tests

N_ZONES = 100000


def is_growing(report):
    return "still being written" in " ".join(report["warnings"])


class Scenarios(WindowsTestCase):
    def build_scenarios(self, is_static=False):
        return self.build("static.exe" if is_static else "scenarios.exe", *STRICT, TESTS / "scenarios.c",
                          is_static=is_static)

    def run_scenario(self, *arguments, is_static=False, **options):
        return self.run_program(self.build_scenarios(is_static), *arguments, **options)

    def list_files(self):
        return sorted(os.listdir(self.directory))


class Recording(Scenarios):
    def test_every_probe_keeps_its_value(self):
        self.check_values(self.build("values.exe", "-O2", "-std=c11", *STRICT, TESTS / "values.c"), False)

    def test_threads_have_their_names_and_exits(self):
        self.run_scenario("threads")
        report = self.assert_complete(self.get_report("out"))

        self.assertEqual({thread["name"]: thread["tree"][0]["count"] for thread in report["threads"]
                          if thread["name"] != "scenarios"}, {"named": N_ZONES, "described 线程": N_ZONES})
        self.assertEqual(get_event_counts(report), {"zone": 3 * N_ZONES, "joined": 1})
        self.assertEqual(self.query("SELECT count(*) FROM threads WHERE end_ns <= "
                                    "(SELECT start_ns FROM spans WHERE name = 'joined')"), [["2"]])
        self.assertEqual(self.list_files(), ["out"])

    def test_fibers_are_tasks(self):
        self.run_scenario("fibers")

        self.assertEqual(self.get_counts(), {"fiber": 2, "in task": 2})
        self.assertCountEqual([row["args"] for row in self.read_rows() if row["name"] == "in task"],
                              ['{"fiber":"first"}', '{"fiber":"second"}'])

    def test_a_terminated_process_loses_nothing(self):
        for is_static in False, True:
            self.run_scenario("terminate", is_static=is_static, status=9)
            wait_until(lambda: not is_growing(self.get_report("out")))
            report = self.get_report("out")

            self.assertEqual((get_event_counts(report)["zone"], report["unfinished"], report["lost"]),
                             (N_ZONES, 1, 0))

    def test_exit_process_completes_the_file(self):
        self.run_scenario("exit-process")

        self.assertEqual(self.get_counts(), {"zone": N_ZONES})
        wait_until(lambda: self.list_files() == ["out"])

    def test_an_exit_does_not_wait_for_the_threads_that_it_terminated(self):
        for is_static in [False, False, True] * (10 if IS_FULL_RUN else 1):
            self.assertEqual(self.run_scenario("busy", is_static=is_static).stderr, "")
            report = self.get_report("out")

            self.assertEqual((get_event_counts(report)["zone"], report["lost"]), (N_ZONES, 0))
            self.assertNotRegex(" ".join(report["warnings"]), "corrupt|sidecar")

    def test_a_growing_file_is_readable_and_is_not_replaced(self):
        start_ns = time.monotonic_ns()
        process = self.start_program(self.build_scenarios(), "wait")
        self.assertEqual(read_line(process.stdout).strip(), "ready")
        report = self.get_report("out")

        self.assertEqual((is_growing(report), get_event_counts(report)), (True, {"zone": N_ZONES}))
        self.assertLess(report["duration_ns"], time.monotonic_ns() - start_ns)

        self.run_scenario()
        self.wait_for_exit(process, feed=b"\n")
        self.assertEqual(self.get_counts(), {"zone": 2 * N_ZONES})
        self.assertEqual(len(list(self.directory.glob("out.[0-9]*"))), 1)

    def test_a_snapshot_has_the_latest_records(self):
        self.run_scenario("snapshot", output="", env={"CAPTURE_FLIGHT": "1M"})

        self.assertEqual(self.list_files(), ["快照.pvtrace", "快照.pvtrace.old"])
        self.assertLess(N_ZONES / 4, get_event_counts(self.get_report("快照.pvtrace"))["zone"])
        self.assertLess(get_event_counts(self.get_report("快照.pvtrace"))["zone"], N_ZONES)
        self.assertIn("last", self.run_cli("report", "快照.pvtrace").stdout)

    def test_reports_at_exit_leave_a_trace_and_the_command_to_run(self):
        result = self.run_scenario(env={"CAPTURE_REPORTS": "tree"})

        self.assertRegex(result.stderr, '^libcapture: .*needs Linux; run "prof-trace export".*there\n$')
        self.assertEqual(self.get_counts(), {"zone": N_ZONES})

    def test_an_idle_program_creates_no_file(self):
        self.assertEqual((self.run_scenario("threads", output="").stderr, self.list_files()), ("", []))


class Paths(Scenarios):
    def test_a_path_may_be_unicode_and_longer_than_max_path(self):
        parent = self.directory.joinpath(*3 * ["größe-😀-" + 100 * "x"])
        parent.mkdir(parents=True)
        for _ in range(2):
            self.run_scenario(output="Z:" + str(parent / "追踪.pvtrace").replace("/", "\\"))

        self.assertEqual(self.get_counts(parent / "追踪.pvtrace"), {"zone": N_ZONES})
        self.assertEqual(self.get_counts(parent / "追踪.pvtrace.old"), {"zone": N_ZONES})

    def test_a_directory_gets_the_name_of_the_program(self):
        (self.directory / "traces").mkdir()
        for output in "traces", "traces\\":
            self.run_scenario(output=output)

        self.assertEqual(len(list(self.directory.glob("traces/scenarios.*.pvtrace"))), 2)

    def test_a_warning_has_the_cause(self):
        for output, cause in (("absent/ü", "No such file or directory"),
                              ("a?b", "Invalid file name"),
                              ("NUL", "It is a link, a device or a pipe"),
                              (5000 * "x", "File name too long")):
            self.assertRegex(self.run_scenario(output=output).stderr,
                             f"^libcapture: cannot record to .*: {cause}\n$")

    def test_a_truncated_file_stops_the_recording(self):
        process = self.start_program(self.build_scenarios(), "wait")
        self.assertEqual(read_line(process.stdout).strip(), "ready")
        os.truncate(self.directory / "out", 0)

        self.assertIn("truncated or overwritten", self.wait_for_exit(process, feed=b"\n").stderr)


class Modules(Scenarios):
    def build_plug_in(self, group):
        return self.build(f"{group}.dll", "-shared", f'-DCAPTURE_GROUP="{group}"',
                          SOURCE / "tests/probe/plug-in.c", is_static=group.startswith("static"))

    def get_group_counts(self):
        self.assertEqual([path.name for path in self.directory.glob("out*")], ["out"])
        report = self.assert_complete(self.get_report("out"))
        return {event["group"]: event["count"] for event in report["events"]}

    def test_all_modules_share_one_recording_and_can_be_unloaded(self):
        for is_static in False, True:
            self.run_scenario("plug-ins", *2 * [self.build_plug_in("shared"), self.build_plug_in("static")],
                              is_static=is_static)

            self.assertEqual(self.get_group_counts(), {"": 1, "shared": 4, "static": 4})
            (self.directory / "out").unlink()

    def test_the_recording_outlives_the_plug_in_that_started_it(self):
        host = self.build("host.exe", *STRICT, TESTS / "plug-in-host.c")
        shared, static = self.build_plug_in("shared"), self.build_plug_in("static")
        for steps, expected in (
                ([f"+{shared}", f"-{shared}", f"+{static}", f"-{static}"], {"shared": 1, "static": 1}),
                ([f"+{static}", f"+{shared}", f"-{static}", f"+{shared}"], {"shared": 2, "static": 1}),
                ([f"+{static}", f"-{static}"], {"static": 1})):
            self.run_program(host, *steps)

            self.assertEqual(self.get_group_counts(), expected)
            (self.directory / "out").unlink()


if __name__ == "__main__":
    run_tests(*[] if IS_FULL_RUN else ["-Doptimization=0", "-Ddebug=false"])
