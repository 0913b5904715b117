"""Recording of programs without probes, and of those parts of an instrumented job that have none."""

import os
import shutil
import uuid

from harness import SCRIPTED_TARGET, CliTestCase, ScriptedTarget, get_event_counts, main, read_line
from scripted_probes import SCRIPTED_PROBES

NOT_OBSERVED = "--sample-rate=0", "--no-thread-states"


def get_observed_ns(thread):
    return sum(time_ns for state, time_ns in thread.get("states", {}).items()
               if state in ("running_ns", "runnable_ns", "blocked_ns"))


def list_process_names(report):
    return [process["name"] for process in report["processes"]]


class AnyProcess(CliTestCase):
    def start_cat(self):
        """Returns a running `cat`, and its unique name, which is longer than the kernel's limit."""
        name = f"cat-{uuid.uuid4().hex}"
        shutil.copy(shutil.which("cat"), self.directory / name)
        process = self.start_process(f"./{name}")
        self.echo_line(process)
        return process, name

    def echo_line(self, process):
        process.stdin.write(b"line\n")
        self.assertEqual(read_line(process.stdout), "line")

    def test_a_launched_program_has_states_and_no_spans(self):
        self.run_cli("record", "-o", "out", "--", "sleep", "0.1")
        report = self.get_full_report("out")

        self.assertEqual((list_process_names(report), report["spans"], report["events"]), (["sleep"], 0, []))
        self.assertGreater(report["threads"][0]["states"]["blocked_ns"], 0)

    def test_an_attach_by_name_ends_when_the_process_exits(self):
        process, name = self.start_cat()
        recorder = self.attach_recorder(name, "out")
        self.wait_for_trace("out", lambda: any(map(get_observed_ns, self.get_full_report("out")["threads"])))
        self.echo_line(process)
        self.wait_for_exit(process)
        self.wait_for_exit(recorder)

        (thread,) = self.get_full_report("out")["threads"]
        self.assertEqual((thread["pid"], thread["tid"]), (process.pid, process.pid))

    def test_an_attach_includes_the_present_descendants(self):
        shell = self.start_process("sh", "-c", "cat; :")
        self.echo_line(shell)
        self.run_cli("record", "-o", "out", "--attach", shell.pid, "--duration=50ms")

        self.assertEqual(sorted(list_process_names(self.get_full_report("out"))), ["cat", "sh"])

    def test_without_observation_an_uninstrumented_process_is_refused(self):
        process, _ = self.start_cat()
        result = self.run_cli("record", "-o", "out", "--attach", process.pid, *NOT_OBSERVED, status=1)

        self.assertIn("not instrumented", result.stderr)

    def test_without_observation_only_the_probes_are_recorded(self):
        self.run_cli("record", "-o", "out", *NOT_OBSERVED, "--", "sh", "-c", f"{SCRIPTED_TARGET}; :",
                     feed=b"zones 3\n")
        report = self.get_full_report("out")

        self.assertEqual((len(report["processes"]), list(map(get_observed_ns, report["threads"]))), (1, [0]))

    def test_a_wrapper_script_comes_after_the_instrumented_program(self):
        # The shell is defined first, because it outlasts the delay of a launch's first observations.
        recorder = self.start_recorder("out", "--", "sh", "-c", f"read line; {SCRIPTED_TARGET}; :")
        self.wait_for_trace("out", lambda: self.get_full_report("out")["processes"])
        recorder.stdin.write(b"\n")
        target = ScriptedTarget(recorder)
        target.send("zones 3")
        self.wait_for_exit(recorder)
        report = self.get_full_report("out")

        # LeakSanitizer adds processes of its own.
        self.assertEqual(list_process_names(report)[:2], ["scripted-target", "sh"])
        self.assertEqual([(thread["process"], thread["pid"]) for thread in report["threads"]],
                         [(index, process["pid"]) for index, process in enumerate(report["processes"])])
        self.assertEqual(get_event_counts(report), {"zone": 3})
        self.assertNotIn("imbalance", report)
        self.assertRegex(self.run_cli("report", "out").stdout, rf"^scripted-target \(pid {target.pid}\)")

    def test_a_thread_with_probes_is_defined_once(self):
        target = ScriptedTarget(self.start_process(SCRIPTED_TARGET))
        recorder = self.attach_recorder(target.pid, "out")
        self.wait_for_trace("out", lambda: self.get_full_report("out")["threads"])
        target.send("zones 3")
        self.stop_recorder(recorder)
        (thread,) = self.get_full_report("out")["threads"]

        self.assertEqual([(node["name"], node["count"]) for node in thread["tree"]], [("zone", 3)])
        self.assertGreater(get_observed_ns(thread), 0)

    def test_a_program_with_a_custom_clock_is_not_observed(self):
        target = ScriptedTarget(self.start_process(SCRIPTED_PROBES, "--simulate"))
        recorder = self.attach_recorder(target.pid, "out")
        target.send("zones 3")
        self.stop_recorder(recorder)

        self.assertEqual(list(map(get_observed_ns, self.get_full_report("out")["threads"])), [0])

    def test_list_all_has_the_instrumented_processes_first(self):
        cat, name = self.start_cat()
        target = ScriptedTarget(self.start_process(SCRIPTED_TARGET))
        processes = self.get_json("list", "--all")["processes"]
        flags = [process["instrumented"] for process in processes]

        self.assertEqual([(process["pid"], process["instrumented"]) for process in processes
                          if process["pid"] in (cat.pid, target.pid)], [(target.pid, True), (cat.pid, False)])
        self.assertEqual(flags, sorted(flags, reverse=True))
        self.assertRegex(self.run_cli("list", "--all").stdout, rf"(?m)^ *{cat.pid} .* no .*%  \./{name}$")
        self.assertNotIn(os.getpid(), [process["pid"] for process in self.get_json("list")["processes"]])

    def test_a_bad_sample_rate_is_a_usage_error(self):
        for rate in "-1", "1kHz", "1000000", "":
            result = self.run_cli("record", "-o", "out", f"--sample-rate={rate}", "--", "true", status=2)
            self.assertIn(f"from 0 to 20000, not “{rate}”", result.stderr)


if __name__ == "__main__":
    main()
