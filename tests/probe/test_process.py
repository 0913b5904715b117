"""Threads by the thousand, allocators, plug-ins, children, locked memory, odd counters and other users."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from harness import (BUILD, IS_FULL_RUN, PROF_TRACE, SCRIPTED_TARGET, ScriptedTarget, get_event_counts,
                     main, read_line, slow, summarize_tree)
from scenario import PROBE_DIRECTORY, SCENARIOS, Scenario, SelfRecorded

HAS_NO_SANITIZER = (PROBE_DIRECTORY / "replaced-malloc").exists()
NOBODY = 65534
WEEK_NS = 7 * 24 * 3600 * 10**9


def list_trees(report):
    """Of every thread, the first process's first."""
    return [summarize_tree(thread["tree"])
            for thread in sorted(report["threads"], key=lambda t: t["process"])]


class Threads(Scenario):
    def test_100000_short_lives_are_all_kept_and_the_collector_holds_little_for_each(self):
        self.check_short_lives(1, "--sample-rate=0", "--no-thread-states")

    @slow
    def test_100000_short_lives_take_little_more_with_thread_states(self):
        self.check_short_lives(1.5)

    def check_short_lives(self, max_kb_per_thread, *options):
        n_threads = 100000 if IS_FULL_RUN else 50000
        recorder = self.start_recorder("out", *options, "--", SCENARIOS, "short-lives", n_threads)
        private_kb = []
        for _ in range(2):
            read_line(recorder.stdout)
            status = Path(f"/proc/{recorder.pid}/status").read_text()
            private_kb.append(int(re.search(r"RssAnon:\s*(\d+)", status)[1]))
            recorder.stdin.write(b"0\n")
        self.wait_for_exit(recorder)
        report = self.get_report("out")

        self.assert_complete(report)
        self.assertEqual(list_trees(report), [{"zone": (1, {})}] * n_threads)
        if HAS_NO_SANITIZER:
            self.assertLess(private_kb[1] - private_kb[0], max_kb_per_thread * (n_threads - 20000))

    def test_threads_with_the_same_id_are_kept_apart(self):
        unshare_command = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
        if subprocess.run([*unshare_command, "sh", "-c", "echo 9 >/proc/sys/kernel/ns_last_pid"],
                          capture_output=True).returncode != 0:
            self.skipTest("a pid namespace cannot be made here")
        report, _ = self.run_scenario(*unshare_command[1:], SCENARIOS, "reuse-tid",
                                      program=unshare_command[0])

        self.assertLess(len({thread["tid"] for thread in report["threads"]}), 10)
        self.assertEqual(list_trees(report), [{"left open": (0, {"zone": (1, {})})}] * 50)


class Libraries(Scenario):
    max_descriptors = 2

    def test_probes_in_malloc_are_kept_and_dead_threads_keep_nothing(self):
        if not HAS_NO_SANITIZER:
            self.skipTest("a sanitizer has its own malloc()")

        report, [n_mallocs, n_frees, n_pages] = self.run_scenario(2000,
                                                                  program=PROBE_DIRECTORY / "replaced-malloc")

        self.assert_complete(report)
        self.assertEqual(get_event_counts(report), {"malloc": n_mallocs, "free": n_frees})
        self.assertIn(len(report["threads"]), (2010, 2011))
        self.assertLess(n_pages, 1000)

    def use_plug_ins(self, *names):
        printed = self.record(PROBE_DIRECTORY / "plug-in-host", 20,
                              *(PROBE_DIRECTORY / f"libplug-in-{n}.so" for n in names))
        events = [event for path in self.directory.iterdir() for event in self.get_report(path)["events"]]
        return int(printed), {group: sum(event["count"] for event in events if event["group"] == group)
                              for group in "ab"}

    def test_two_plug_ins_share_the_shared_library(self):
        n_descriptors, found = self.use_plug_ins("a", "b")

        self.assertEqual(found, {"a": 40, "b": 40})
        self.assertLessEqual(n_descriptors, self.max_descriptors)
        self.assertEqual(list_trees(self.get_report("out")), [{"plug_in_work": (2, {})}] * 20)
        self.assertEqual(len(self.get_report("out")["processes"]), 1)

    def test_two_plug_ins_each_have_the_static_library_and_are_unloaded(self):
        self.assertEqual(self.use_plug_ins("static-a", "static-b"), (0, {"a": 40, "b": 40}))

    def test_a_statically_linked_program_keeps_its_zones_before_and_after_main(self):
        report, _ = self.run_scenario("footprint", program=PROBE_DIRECTORY / "scenarios-static",
                                      env={"SCENARIO_OUTSIDE_MAIN": "1"})

        self.assertEqual(get_event_counts(report), {"zone": 12})


class Memory(Scenario):
    def assert_little_is_locked(self, report, growth_kb, expected):
        if growth_kb < 0:
            self.skipTest("this user may not lock that much memory")
        self.assertEqual(list_trees(report), [expected])
        self.assertLess(growth_kb, 8000)

    def test_mlockall_does_not_commit_the_buffer(self):
        for when, n_calls in (("early", 1), ("late", 2)):
            report, [growth_kb] = self.run_scenario("mlockall", when)
            self.assert_little_is_locked(report, growth_kb, {when: (n_calls, {"zone": (1000 * n_calls, {})})})

    def test_nor_does_an_attach_after_it(self):
        program = self.start_process(SCENARIOS, "mlockall", "attached")
        if read_line(program.stdout) != "ready":
            self.skipTest("this user may not lock that much memory")
        recorder = self.attach_recorder(program.pid, "out")
        growth_kb = int(self.wait_for_exit(program, feed=b"0\n").stdout)
        self.wait_for_exit(recorder)

        self.assert_little_is_locked(self.get_report("out"), growth_kb,
                                     {"attached": (1, {"zone": (1000, {})})})


class Counter(Scenario):
    program = PROBE_DIRECTORY / "fake-counter"

    def setUp(self):
        super().setUp()
        sources = Path("/sys/devices/system/clocksource/clocksource0/available_clocksource")
        if not (self.program.exists() and sources.exists() and "tsc" in sources.read_text().split()):
            self.skipTest("the probes do not use x86's counter here")

    def test_one_that_steps_back_gives_no_negative_duration(self):
        report, _ = self.run_scenario("step-back")
        events = {event["name"]: event for event in report["events"]}

        self.assert_complete(report)
        self.assertEqual(get_event_counts(report), {"outer": 1, "zone": 2000, "free": 2000})
        self.assertEqual(events["zone"]["min_ns"], 0)
        for name in ("zone", "free"):
            self.assertGreaterEqual(events[name]["min_ns"], 0)
            self.assertLessEqual(events[name]["total_ns"], events["outer"]["total_ns"])


class SelfRecording(SelfRecorded, Libraries):
    max_descriptors = 3  # the segment, the output file and its sidecar
    test_mlockall = Memory.test_mlockall_does_not_commit_the_buffer
    assert_little_is_locked = Memory.assert_little_is_locked

    def test_two_plug_ins_each_have_the_static_library_and_are_unloaded(self):
        """Each load is a recording of its own, whose file stays open."""
        self.assertEqual(self.use_plug_ins("static-a", "static-b"), (40, {"a": 40, "b": 40}))


class SimulatedCounter(SelfRecorded, Counter):
    def test_a_thread_that_is_idle_for_a_week_is_timed_correctly(self):
        for clock in ("", "monotonic"):
            report, _ = self.run_scenario("week", env={"CAPTURE_CLOCK": clock})

            self.assertEqual(list_trees(report), [{"week": (2, {"millisecond": (2, {})})}])
            for event, true_ns in zip(report["events"], (WEEK_NS, 10**6)):
                self.assertAlmostEqual(event["min_ns"] / true_ns, 1, delta=1e-4)
                self.assertAlmostEqual(event["max_ns"] / true_ns, 1, delta=1e-4)

    def test_zones_around_a_suspend_or_a_reset_have_their_durations(self):
        # A suspend shorter than the interval between clock samples cannot be located, so it is included.
        for arguments, included_ns in ((["reset"], 0), (["suspend", "5"], 0), (["suspend", "0.1"], 10**8)):
            with self.subTest(arguments):
                report, _ = self.run_scenario(*arguments)
                events = {event["name"]: event for event in report["events"]}

                self.assertEqual(get_event_counts(report), {"outer": 1, "millisecond": 1200})
                self.assertAlmostEqual(events["outer"]["total_ns"], 1.2e9 + included_ns, delta=1e6)
                for metric in ("min_ns", "max_ns"):
                    self.assertAlmostEqual(events["millisecond"][metric], 1e6, delta=1e4)
                self.assertEqual(["suspended" in warning for warning in report["warnings"]],
                                 [True] if included_ns else [])


class Users(Scenario):
    """On copies in the case's own directory, which other users can reach wherever the build is."""

    def setUp(self):
        super().setUp()
        if os.geteuid() != 0:
            self.skipTest("only root can act as two users")
        self.directory.chmod(0o777)

    def copy(self, *paths):
        return [shutil.copy(path, self.directory) for path in paths][0]

    def test_another_user_cannot_attach_or_list(self):
        target = self.copy(SCRIPTED_TARGET, BUILD / "libcapture/probe/libcapture.so.1")
        prof_trace = self.copy(PROF_TRACE)
        owner, other = ({"user": uid, "group": uid, "extra_groups": []} for uid in (NOBODY, NOBODY - 1))
        pid = ScriptedTarget(self.start_process(target, env={"LD_LIBRARY_PATH": str(self.directory)},
                                                **owner)).pid
        attach = [prof_trace, "record", "-o", "out", "--duration", "1ms", "--attach", pid]

        self.assertIn("belongs to another user", self.run_process(*attach, status=1, **other).stderr)
        self.assertNotRegex(self.run_process(prof_trace, "list", **other).stdout, rf"(?m)^ *{pid} ")
        self.assertFalse((self.directory / "out").exists())

        self.run_process(*attach, **owner)
        self.assertRegex(self.run_process(prof_trace, "list", **owner).stdout, rf"(?m)^ *{pid} ")

    def test_a_set_uid_program_ignores_the_environment(self):
        program = self.copy(PROBE_DIRECTORY / "scenarios-static")
        env = {"CAPTURE_OUTPUT": "own", "CAPTURE_BUFFER": "wrong", "CAPTURE_DEVICE_ID": "wrong"}
        os.chown(program, NOBODY, NOBODY)

        plain = self.run_process(program, "privilege", env=env)
        self.assertEqual((plain.stdout, plain.stderr.count("libcapture:")), ("0 1\n", 2))
        (self.directory / "own").unlink()

        os.chmod(program, 0o4755)
        privileged = self.run_process(program, "privilege", env=env)
        if privileged.stdout.startswith("0"):
            self.skipTest("set-uid has no effect here")
        self.assertEqual((privileged.stdout, privileged.stderr), ("1 0\n", ""))
        self.assertFalse((self.directory / "own").exists())

    def test_the_libraries_read_no_variable_in_another_way(self):
        for library in [BUILD / "libcapture/probe/libcapture.so", *BUILD.glob("libcapture/hooks/*.so.1")]:
            undefined_symbols = self.run_process("nm", "--dynamic", "--undefined-only", library).stdout
            self.assertEqual(re.findall(r"\b\w*getenv\b", undefined_symbols), ["secure_getenv"], library)


if __name__ == "__main__":
    main()
