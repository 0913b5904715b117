"""Programs that restrict themselves. The programs are in scenarios-sandbox.c."""

import os
import platform
import resource
import shutil
import subprocess

from harness import FIXTURES, get_event_counts, main, read_line
from scenario import PROBE_DIRECTORY, Scenario
from scripted_probes import SCRIPTED_PROBES

SANDBOX_COUNTS = {"zone": 120000, "dynamic": 1}


class Restricted(Scenario):
    def setUp(self):
        super().setUp()
        if not (PROBE_DIRECTORY / "replaced-malloc").exists():
            self.skipTest("a sanitizer makes its own system calls and mappings")
        if platform.machine() not in ("x86_64", "aarch64"):
            self.skipTest("the library has no wrappers on this architecture")


class Seccomp(Restricted):
    def test_an_idle_program_makes_no_system_call(self):
        self.run_process(self.program, "sandbox", "hidden")

    def test_a_launched_program_is_recorded_under_any_filter(self):
        for policy in ("minimal", "essential", "errno", "harmless"):
            with self.subTest(policy):
                report, _ = self.run_scenario("sandbox", policy)

                self.assert_complete(report)
                self.assertEqual(get_event_counts(report), SANDBOX_COUNTS)
                self.assertEqual(len({thread["tid"] for thread in report["threads"]}), 2)
                self.assertIn("worker", [thread["name"] for thread in report["threads"]])

    def test_an_attach_after_the_filter_records_everything(self):
        program = self.start_process(self.program, "sandbox", "minimal,wait")
        read_line(program.stdout)
        recorder = self.attach_recorder(program.pid, "out")
        self.wait_for_exit(program, feed=b"\n")
        self.wait_for_exit(recorder)
        report = self.get_report("out")

        self.assert_complete(report)
        self.assertEqual(get_event_counts(report), SANDBOX_COUNTS)
        self.assertIn(program.pid, [thread["tid"] for thread in report["threads"]])

    def test_a_flight_recorder_continues(self):
        self.run_process(self.program, "sandbox", "minimal", env={"CAPTURE_FLIGHT": "256K"})

    def test_self_recording_stops_only_if_it_must(self):
        self.run_process(self.program, "sandbox", "harmless", env={"CAPTURE_OUTPUT": "whole"})
        result = self.run_process(self.program, "sandbox", "minimal", env={"CAPTURE_OUTPUT": "stopped"})

        self.assertEqual(get_event_counts(self.get_report("whole")), SANDBOX_COUNTS)
        self.assertIn("seccomp filter", result.stderr)
        self.assertIn("continued unrecorded", self.get_report("stopped")["warnings"][0])

    def test_strict_mode_ends_the_recording_with_a_warning(self):
        self.run_process(self.program, "strict-mode")
        report, _ = self.run_scenario("strict-mode")

        self.assertEqual(report["spans"], 10)
        self.assertIn(f"process {report['processes'][0]['pid']} (scenarios) are missing",
                      report["warnings"][0])

    def test_a_child_that_enters_a_sandbox_before_its_first_probe_is_recorded(self):
        self.run_process(self.program, "sandbox-child")
        report, _ = self.run_scenario("sandbox-child")

        self.assert_complete(report)
        self.assertEqual(get_event_counts(report), {"zone": 20001})

    def test_a_child_that_cannot_register_is_named(self):
        for forbidden_call in ("socket", "memfd_create"):
            self.run_process(self.program, "fork-in-sandbox", forbidden_call)
            result = self.run_cli("record", "-o", "out", "--", self.program, "fork-in-sandbox",
                                  forbidden_call)

            self.assertRegex(result.stderr, r"Records of process \d+ \(scenarios\) are missing")
            for text in (result.stderr, self.run_cli("report", "out").stdout):
                self.assertIn("1 span, incomplete", text)


class InheritedFilter(Restricted):
    LAUNCHER = PROBE_DIRECTORY / "filter-launcher"
    COMMAND = [FIXTURES / "self-recorder", "zones", 5]
    VIA_SHELL = ["sh", "-c", '"$@"; exit $?', "sh"]
    TO_OUT = {"CAPTURE_OUTPUT": "out"}

    def test_a_filter_of_unknown_origin_gets_no_risky_call(self):
        for call in ("memfd_create", "socket", "clone"):
            command = [self.LAUNCHER, call, "kill", *self.COMMAND]

            self.assertEqual(self.run_process(*command).stderr, "")
            self.assertIn("seccomp filter", self.run_process(*command, env=self.TO_OUT).stderr)

    def test_a_trusted_filter_permits_recording(self):
        self.run_process(self.LAUNCHER, "clone", "kill", *self.COMMAND,
                         env={**self.TO_OUT, "CAPTURE_TRUST_SECCOMP": "1"})

        self.assertEqual(self.get_report("out")["spans"], 5)

    def test_the_filter_of_the_parent_is_tested(self):
        result = self.run_process(self.LAUNCHER, "memfd_create", "kill", *self.VIA_SHELL, *self.COMMAND,
                                  env=self.TO_OUT)
        self.assertIn("cannot record", result.stderr)

        for action in ("kill", "errno"):
            result = self.run_process(self.LAUNCHER, "socket", action, *self.VIA_SHELL, *self.COMMAND,
                                      env=self.TO_OUT)
            self.assertEqual((result.stderr, self.get_report("out")["spans"]), ("", 5))

    def test_a_service_is_recorded(self):
        self.run_process(self.LAUNCHER, "socket", "kill", "sh", "-c", 'SYSTEMD_EXEC_PID=$$ exec "$@"', "sh",
                         *self.COMMAND, env=self.TO_OUT)

        self.assertEqual(self.get_report("out")["spans"], 5)

    def test_the_filter_of_a_general_launcher_is_tested(self):
        for name in ("bwrap", "firejail"):
            parent = self.directory / name
            parent.symlink_to(shutil.which("sh"))
            command = [parent, *self.VIA_SHELL[1:], self.LAUNCHER]
            report, _ = self.run_scenario(*command[1:], "clone", "errno", *self.COMMAND, program=parent)

            self.assertEqual(report["spans"], 5)
            self.assertIn("cannot record",
                          self.run_process(*command, "memfd_create", "kill", *self.COMMAND,
                                           env=self.TO_OUT).stderr)

    def test_list_and_attach_name_a_filter_of_unknown_origin(self):
        program = self.start_process(self.LAUNCHER, "clone", "kill", SCRIPTED_PROBES)
        read_line(program.stdout)
        message = rf"process {program.pid} \(scripted-probes\) .* seccomp filter .* CAPTURE_TRUST_SECCOMP=1"

        self.assertRegex(self.run_cli("list").stderr, message)
        result = self.run_cli("record", "-o", "out", "--duration=1ms", "--attach", program.pid)
        self.assertRegex(result.stderr, message)
        self.wait_for_exit(program)

    def test_the_first_process_of_a_container_is_recorded(self):
        container = ["unshare", "--pid", "--fork", "--mount-proc"]
        if subprocess.run([*container, "true"], capture_output=True).returncode != 0:
            self.skipTest("creating a PID namespace is not permitted")
        self.run_process(*container, self.LAUNCHER, "socket", "errno", *self.COMMAND,
                         env={**self.TO_OUT, "KUBERNETES_SERVICE_HOST": "unused"})

        self.assertEqual(self.get_report("out")["spans"], 5)


class Linkage(Restricted):
    def test_the_static_library_sees_the_filter(self):
        report, _ = self.run_scenario("sandbox", "minimal", program=PROBE_DIRECTORY / "scenarios-static")

        self.assertEqual(get_event_counts(report), SANDBOX_COUNTS)

    def test_function_hooks_respect_the_filter(self):
        if not (PROBE_DIRECTORY / "sandbox-hooks").exists():
            self.skipTest("the hooks are not built")
        report, _ = self.run_scenario(program=PROBE_DIRECTORY / "sandbox-hooks")

        self.assert_complete(report)
        self.assertEqual(get_event_counts(report), {"handle_request": 50000})

    def test_the_library_of_a_plug_in_or_a_dependency(self):
        plug_in = PROBE_DIRECTORY / "libplug-in-a.so"
        for preload, policy in (("", "minimal"), ("", "essential"), (plug_in, "minimal")):
            with self.subTest(preload=preload, policy=policy):
                command = [f"LD_PRELOAD={preload}", PROBE_DIRECTORY / "sandbox-host", plug_in, policy]
                self.run_process("env", *command)
                report, _ = self.run_scenario(*command, program="env")

                self.assert_complete(report)
                self.assertEqual(get_event_counts(report), {"plug_in_work": 100000})


class MemoryLimits(Restricted):
    def test_an_address_space_limit_leaves_the_program_its_memory(self):
        script = self.write_script("limited", f"ulimit -v 409600; exec {self.program} fill-address-space")
        for command in ([script], [self.program, "fill-address-space", "late"]):
            report, _ = self.run_scenario(*command[1:], program=command[0])

            self.assert_complete(report)
            self.assertEqual(report["spans"], 200001)

    def test_mlockall_has_the_same_results_recorded_as_unrecorded(self):
        if 0 <= resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] < 8 * 2**20:
            self.skipTest("RLIMIT_MEMLOCK is too low for the program itself")

        self.assertEqual(self.run_process(self.program, "lock-within-limit").stdout.split(), ["1", "1", "0"])
        for environment in ({}, {"CAPTURE_FLIGHT": "64M"}):
            report, results = self.run_scenario("lock-within-limit", env=environment)

            self.assertEqual((results, report["spans"]), ([1, 1, 0], 2000001))


class DroppedPrivileges(Scenario):
    def setUp(self):
        super().setUp()
        if os.geteuid() != 0:
            self.skipTest("only root can change its user")

    def test_forked_workers_are_recorded_from_their_first_zones(self):
        for argument in ("", "chroot"):
            report, _ = self.run_scenario("unprivileged-workers", argument)

            self.assert_complete(report)
            self.assertEqual((report["spans"], len(report["processes"])), (60001, 4))

    def test_also_after_an_attach(self):
        program = self.start_process(self.program, "unprivileged-workers", "wait")
        read_line(program.stdout)
        recorder = self.attach_recorder(program.pid, "out")
        self.wait_for_exit(program, feed=b"0\n")
        self.wait_for_exit(recorder)

        self.assertEqual(self.get_report("out")["spans"], 60001)


if __name__ == "__main__":
    main()
