"""docs/processes.md: descendants, several processes at once, waiting, and containers."""

import os
import re
import resource
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

from harness import (BUILD, EXAMPLES, IS_FULL_RUN, ScriptedTarget, get_event_counts, main,
                     read_line, summarize_tree, wait_until)
from scripted_probes import SCRIPTED_PROBES, ScriptedProbesTestCase

RLIMIT_LOCKS = 10


class ProcessTreeTestCase(ScriptedProbesTestCase):
    def count_steps_by_pid(self, path="out.pvtrace"):
        """Omits the processes without a "step" zone."""
        return dict(Counter(int(span["pid"]) for span in self.list_spans(path) if span["name"] == "step"))

    def wait_until_recording(self, pid):
        wait_until(lambda: any(line.split()[:3:2] == [str(pid), "recording"]
                               for line in self.run_cli("list").stdout.splitlines()))
        self.wait_for_trace("out.pvtrace", lambda: pid in [
            process["pid"] for process in self.get_report("out.pvtrace")["processes"]])

    def start_second_target(self, start):
        """`start` has some shell run the command that it is given."""
        for name in ("commands", "replies"):
            os.mkfifo(self.directory / name)
        start(f"{SCRIPTED_PROBES} <commands >replies")
        ends = type("Ends", (), {"stdin": open(self.directory / "commands", "wb", 0),
                                 "stdout": open(self.directory / "replies", "rb", 0)})
        self.addCleanup(ends.stdin.close)
        self.addCleanup(ends.stdout.close)
        return ScriptedTarget(ends)


class Launched(ProcessTreeTestCase):
    def test_the_example_has_its_workers_inside_their_parents_zone(self):
        self.run_cli("record", "-o", "out", "--", EXAMPLES / "workers")
        report = self.get_report("out")

        self.assertEqual([summarize_tree(thread["tree"]) for thread in report["threads"]],
                         [{"serve": (1, {"wait for workers": (1, {})})}]
                         + [{"serve": (0, {"job": (100, {})})}] * 4)
        self.assertEqual((len(report["processes"]), report["warnings"]), (5, []))

    def test_many_short_lived_programs_of_a_script_from_their_first_zones(self):
        n_programs = 200 if IS_FULL_RUN else 40
        script = self.write_script("many",
                                   f"for i in $(seq {n_programs}); do echo zones 3 | {SCRIPTED_PROBES}; done")
        self.run_cli("record", "-o", "out", "--", script)
        report = self.get_report("out")

        self.assertEqual((len(report["processes"]), get_event_counts(report), report["warnings"]),
                         (n_programs, {"step": 3 * n_programs}, []))

    def test_more_at_once_than_there_are_descriptors(self):
        for hard, n_warnings in [(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 0), (64, 1)]:
            recorder = self.start_recorder("out.pvtrace", "--", SCRIPTED_PROBES, preexec_fn=lambda: (
                resource.setrlimit(resource.RLIMIT_NOFILE, (64, hard))))
            target = ScriptedTarget(recorder)
            target.send("fork-idle 60")
            wait_until((self.directory / "out.pvtrace").exists)

            # Between two flushes the collector has tried to take in all that were waiting.
            for _ in range(2):
                before = self.get_report("out.pvtrace")["duration_ns"]
                wait_until(lambda: self.get_report("out.pvtrace")["duration_ns"] > before, interval_s=0.1)
            self.assertEqual(resource.prlimit(target.pid, resource.RLIMIT_NOFILE)[0], 64)
            stderr = self.wait_for_exit(recorder).stderr

            self.assertEqual(list(self.count_steps_by_pid().values()), [1] * 60)
            self.assertEqual(stderr.count("limit on open files"), n_warnings)
            os.unlink(self.directory / "out.pvtrace")

    def test_children_without_an_environment_from_their_first_zones(self):
        command = f"echo zones 5 | env -i {SCRIPTED_PROBES}"
        closes_descriptors = f"import subprocess; subprocess.run({command!r}, shell=True, env={{}})"
        script = self.write_script(
            "run", f'{command}; {sys.executable} -c "{closes_descriptors}"; ({command} &)')
        self.run_cli("record", "-o", "out", "--", script)

        self.assertEqual(list(self.count_steps_by_pid("out").values()), [5, 5, 5])
        self.assertEqual(self.get_report("out")["warnings"], [])

    def test_an_orphan_without_an_environment_is_waited_for(self):
        script = self.write_script("run", f"(env -i sh -c 'sleep 0.2; echo zones 5 | {SCRIPTED_PROBES}' &)")
        result = self.run_cli("record", "-o", "out", "--", script)

        # On a slow machine the wait may time out, which is reported.
        if "Warning" not in result.stderr:
            self.assertEqual(list(self.count_steps_by_pid("out").values()), [5])

    def test_a_child_that_cannot_create_its_segment_is_named(self):
        result = self.run_cli("record", "-o", "out", "--", "sh", "-c", f"ulimit -f 1; {SCRIPTED_PROBES}")

        self.assertRegex(result.stderr,
                         rf"Process {result.stdout.strip()} \(scripted-probes\) could not be recorded")


class OtherUsers(ProcessTreeTestCase):
    """On copies in the case's own directory, which other users can reach wherever the build is."""

    AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]

    def setUp(self):
        super().setUp()
        if os.geteuid() != 0:
            self.skipTest("only root can act as two users")
        self.directory.chmod(0o755)
        for path in (SCRIPTED_PROBES, BUILD / "libcapture/probe/libcapture.so.1"):
            shutil.copy(path, self.directory)
        self.command = [*self.AS_NOBODY, "env", "-i", f"LD_LIBRARY_PATH={self.directory}",
                        "./scripted-probes"]

    def test_a_descendant_with_another_user_and_no_environment_is_recorded(self):
        recorder = self.start_recorder("out.pvtrace", "--", *self.command)
        target = ScriptedTarget(recorder)
        target.send("zones 5")
        self.wait_until_recording(target.pid)
        self.wait_for_exit(recorder)

        self.assertEqual(self.count_steps_by_pid(), {target.pid: 5})

    def test_such_a_descendant_starts_without_waiting_for_the_collector(self):
        if not shutil.which("strace"):
            self.skipTest("strace is not installed")
        self.run_cli("record", "-o", "out.pvtrace", "--", "strace", "-o", "calls", *self.command,
                     feed=b"zones 5\n")
        calls = (self.directory / "calls").read_text().partition("sendmsg(")[2]
        start_up_calls, first_read, _ = calls.partition("read(0,")

        self.assertTrue(first_read)
        self.assertNotRegex(start_up_calls, "poll|sleep")

    def test_another_users_process_that_is_no_descendant_is_rejected(self):
        recorder = self.start_recorder("out.pvtrace", "--", SCRIPTED_PROBES)
        target = ScriptedTarget(recorder)
        environment = Path(f"/proc/{target.pid}/environ").read_text()
        secret = re.search(r"CAPTURE_SESSION=[^\0]*/(\w+)", environment)[1]
        marker = resource.prlimit(target.pid, RLIMIT_LOCKS)

        self.run_process(*self.command, feed=b"zones 3\n",
                         preexec_fn=lambda: resource.setrlimit(RLIMIT_LOCKS, marker))
        target.send("zones 5")
        self.assertNotIn(secret, Path("/proc/net/unix").read_text(errors="replace"))
        self.wait_for_exit(recorder)

        self.assertEqual(self.count_steps_by_pid(), {target.pid: 5})
        self.assertEqual(self.get_report("out.pvtrace")["warnings"], [])


class Attached(ProcessTreeTestCase):
    def test_forked_children_and_daemons_from_their_first_zones(self):
        target = self.start_target()
        recorder = self.attach_recorder(target.pid)
        target.send("begin main", *["fork 3"] * 50, "end main", "daemon 7")
        self.wait_for_trace("out.pvtrace", lambda: 7 in self.count_steps_by_pid().values())
        self.wait_for_exit(target.process)
        self.wait_for_exit(recorder)
        report = self.get_report("out.pvtrace")

        self.assertEqual(sorted(self.count_steps_by_pid().values()), [3] * 50 + [7])
        self.assertEqual([summarize_tree(thread["tree"]) for thread in report["threads"]].count(
            {"main": (0, {"step": (3, {})})}), 50)
        self.assertEqual(report["warnings"], [])

    def test_earlier_and_later_children_but_no_unrelated_process(self):
        target, unrelated = self.start_target(), self.start_target()
        early = self.start_second_target(lambda command: target.send(f"spawn {command}"))
        recorder = self.attach_recorder(target.pid)
        for name in ("commands", "replies"):
            os.unlink(self.directory / name)
        late = self.start_second_target(lambda command: early.send(f"spawn sh -c '{command}; true'"))
        self.wait_until_recording(late.pid)
        for count, one in enumerate((target, early, late, unrelated), 1):
            one.send(f"zones {count}")
        self.stop_recorder(recorder)

        self.assertEqual(self.count_steps_by_pid(), {target.pid: 1, early.pid: 2, late.pid: 3})

    def test_a_brief_program_is_recorded_whole_and_the_marker_is_removed(self):
        target = self.start_target()
        limit = resource.prlimit(target.pid, RLIMIT_LOCKS)
        recorder = self.attach_recorder(target.pid)
        target.send(f"spawn echo zones 4 | {SCRIPTED_PROBES} >/dev/null; touch finished")
        wait_until((self.directory / "finished").exists)
        self.stop_recorder(recorder)

        self.assertEqual(list(self.count_steps_by_pid().values()), [4])
        self.assertEqual(resource.prlimit(target.pid, RLIMIT_LOCKS), limit)

    def test_through_an_exec(self):
        target = self.start_target()
        recorder = self.attach_recorder(target.pid)
        target.send("zones 2")
        target.process.stdin.write(f"exec exec {SCRIPTED_PROBES}\n".encode())
        target = ScriptedTarget(target.process)
        self.wait_for_trace("out.pvtrace", lambda: len(self.get_report("out.pvtrace")["processes"]) == 2)
        target.send("zones 3")
        self.wait_for_exit(target.process)
        self.wait_for_exit(recorder)

        self.assertEqual(self.list_step_numbers("out.pvtrace"), [0, 1, 0, 1, 2])

    def test_through_an_exec_that_an_earlier_child_outlives(self):
        # With fixed addresses, as under a debugger, and the same shell before each, the two look alike.
        fixed_addresses = ["setarch", "-R"] if subprocess.call(["setarch", "-R", "true"]) == 0 else []
        target = ScriptedTarget(self.start_process(*fixed_addresses, "/bin/sh", "-c",
                                                   f"exec {SCRIPTED_PROBES}"))
        recorder = self.attach_recorder(target.pid)
        target.send("zones 2", "fork-idle 1")
        target.process.stdin.write(f"exec exec {SCRIPTED_PROBES}\n".encode())
        target = ScriptedTarget(target.process)
        self.wait_for_trace("out.pvtrace", lambda: len(self.get_report("out.pvtrace")["processes"]) == 3)
        target.send("zones 3")
        self.wait_for_exit(target.process)
        self.wait_for_exit(recorder)

        self.assertEqual(self.count_steps_by_pid()[target.pid], 5)

    def test_a_script_stands_for_the_programs_that_it_runs(self):
        script = self.start_process(self.write_script("run", f"{SCRIPTED_PROBES}; true"))
        target = ScriptedTarget(script)
        recorder = self.attach_recorder(script.pid)
        target.send("zones 4")
        self.wait_for_exit(script)
        self.wait_for_exit(recorder)

        self.assertEqual(self.count_steps_by_pid(), {target.pid: 4})

    def test_a_name_selects_the_root_of_its_process_tree(self):
        (self.directory / "root-of-two").symlink_to(SCRIPTED_PROBES)
        target = ScriptedTarget(self.start_process("./root-of-two"))
        child = self.start_second_target(
            lambda command: target.send("spawn ./root-of-two <commands >replies"))
        recorder = self.attach_recorder("root-of-two")
        target.send("zones 1")
        child.send("zones 2")
        self.stop_recorder(recorder)

        self.assertEqual(self.count_steps_by_pid(), {target.pid: 1, child.pid: 2})

    def test_several_at_once_until_the_last_exits(self):
        first, second = self.start_target(), self.start_target()
        recorder = self.attach_recorder(first.pid, "out.pvtrace", "--attach", second.pid, "--attach",
                                        first.pid)
        first.send("zones 10")
        self.wait_for_exit(first.process)
        second.send("zones 20")
        self.wait_for_exit(second.process)
        self.wait_for_exit(recorder)

        self.assertEqual(self.count_steps_by_pid(), {first.pid: 10, second.pid: 20})

    def test_a_busy_target_stops_all_but_a_busy_descendant_is_a_warning(self):
        target = self.start_target()
        child = self.start_second_target(lambda command: target.send(f"spawn {command}"))
        self.attach_recorder(child.pid, "other")

        stderr = self.run_cli("record", "-o", "out", "--attach", target.pid, "--attach", child.pid, status=1)
        self.assertIn(f"Process {child.pid} is already being recorded", stderr.stderr)
        self.assertFalse((self.directory / "out").exists())
        self.assertIn(f"Warning: Process {child.pid} is already",
                      self.stop_recorder(self.attach_recorder(target.pid)).stderr)

    def test_waits_for_a_name(self):
        (self.directory / "awaited-target").symlink_to(SCRIPTED_PROBES)
        recorder = self.start_recorder("out.pvtrace", "--attach", "awaited-target", "--wait")
        self.assertIn("Waiting for “awaited-target”", read_line(recorder.stderr))
        target = ScriptedTarget(self.start_process("./awaited-target"))
        self.assertIn(f"Recording process {target.pid}", read_line(recorder.stderr))
        target.send("zones 6")
        self.wait_for_exit(target.process)
        self.wait_for_exit(recorder)

        self.assertEqual(self.count_steps_by_pid(), {target.pid: 6})


class InNamespaces(ProcessTreeTestCase):
    def setUp(self):
        super().setUp()
        self.unshare = ["unshare", *(["--map-root-user"] if os.geteuid() != 0 else []), "--pid", "--fork",
                        "--mount", "--mount-proc"]
        if subprocess.run([*self.unshare, "true"], capture_output=True).returncode != 0:
            self.skipTest("unshare may not make namespaces here")

    def test_is_listed_and_attached_to_under_the_pid_that_we_see(self):
        container = self.start_process(*self.unshare, SCRIPTED_PROBES)
        target = ScriptedTarget(container)
        pid = int(Path(f"/proc/{container.pid}/task/{container.pid}/children").read_text())

        self.assertEqual(target.pid, 1)
        self.assertRegex(self.run_cli("list").stdout, rf"(?m)^ *{pid} +scripted-probes +available")
        recorder = self.attach_recorder(pid)
        target.send("zones 9", "fork 4")
        self.stop_recorder(recorder)
        steps = self.count_steps_by_pid()
        self.assertEqual((steps.pop(pid), list(steps.values())), (9, [4]))

    def test_one_that_cannot_reach_the_socket_is_found_through_its_parent(self):
        (self.directory / "run").mkdir()
        recorder = self.start_recorder("out.pvtrace", "--", *self.unshare, "--net", "sh", "-c",
                                       f"mount -t tmpfs none run && exec {SCRIPTED_PROBES}",
                                       env={"XDG_RUNTIME_DIR": str(self.directory / "run")})
        target = ScriptedTarget(recorder)
        self.wait_for_trace("out.pvtrace", lambda: self.get_report("out.pvtrace")["processes"])
        target.send("zones 8")
        self.wait_for_exit(recorder)

        self.assertEqual(list(self.count_steps_by_pid().values()), [8])
        self.assertIn("(scripted-probes) did not register", self.get_report("out.pvtrace")["warnings"][0])

    def test_a_launch_in_a_new_namespace_is_recorded_from_its_first_zone(self):
        self.run_cli("record", "-o", "out", "--", *self.unshare, SCRIPTED_PROBES, feed=b"zones 5\nfork 2\n")

        self.assertEqual(sorted(self.count_steps_by_pid("out").values()), [2, 5])


if __name__ == "__main__":
    main()
