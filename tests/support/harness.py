"""Base class and helpers for tests that run prof-trace as a subprocess, and a TAP reporter."""

import fnmatch
import json
import os
import re
import resource
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

import locales

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PV_BUILD_DIR", SOURCE / "build"))
PROF_TRACE = BUILD / "viewer/cli/prof-trace"
EXAMPLES = BUILD / "libcapture/examples"
FIXTURES = BUILD / "tests/fixtures"
SCRIPTED_TARGET = FIXTURES / "scripted-target"
SHARED_TRACES = Path(os.environ.get("PV_SHARED_TRACES", SOURCE.parent / "shared/traces"))

# Lets mpirun start more ranks than there are cores, as any user, and keeps their traffic on this machine.
MPI = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1", "OMPI_MCA_pml": "ob1",
       "OMPI_MCA_rmaps_base_oversubscribe": "1", "OMPI_MCA_mpi_yield_when_idle": "1",
       "OMPI_MCA_hwloc_base_binding_policy": "none", "OMPI_MCA_plm": "isolated",
       "OMPI_MCA_btl": "self,vader", "OMPI_MCA_oob_tcp_if_include": "lo"}

# Only a hang takes this long, even on a loaded machine.
TIMEOUT_S = 120

# Whether this is `./dev test --all`. Otherwise, a case that repeats a scenario does fewer rounds.
IS_FULL_RUN = bool(os.environ.get("PV_SLOW_TESTS"))

# Decorates a case that runs only with `./dev test --all`.
slow = unittest.skipUnless(IS_FULL_RUN, "it runs with ./dev test --all")


def wait_until(condition, interval_s=0.002):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the condition was still false at the timeout")
        time.sleep(interval_s)


def read_line(stream):
    """Reads a line from an unbuffered pipe, without its newline."""
    if not select.select([stream], [], [], TIMEOUT_S)[0]:
        raise TimeoutError("no line was written before the timeout")
    return stream.readline().decode().rstrip("\n")


def limit_file_size(size_bytes):
    """Returns a preexec_fn that sets RLIMIT_FSIZE."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, size_bytes))


def reject_json_constant(name):
    raise ValueError(f"{name} is not JSON")


def summarize_tree(nodes):
    """A JSON report's tree as {name: (count, children)}."""
    return {node["name"]: (node["count"], summarize_tree(node["children"])) for node in nodes}


def summarize_first_tree(report):
    return summarize_tree(report["threads"][0]["tree"])


def get_event_counts(report):
    return {event["name"]: event["count"] for event in report["events"]}


# Any recording can have these warnings on a loaded machine. They concern only thread states and samples.
OBSERVER_OVERLOAD = r"The kernel.s event buffers overflowed|dropped, because the collector fell behind"


class ScriptedTarget:
    """Drives tests/fixtures/scripted-target, which is `process` or was launched by it."""

    def __init__(self, process):
        self.process = process
        self.pid = int(read_line(process.stdout))

    def send(self, *commands):
        for command in commands:
            self.process.stdin.write(f"{command}\n".encode())
            response = read_line(self.process.stdout)
            if response != "ok":
                raise AssertionError(f"the target responded to {command!r} with {response!r}")


class CliTestCase(unittest.TestCase):
    """Each test runs in its own temporary directory, and kills the processes that it started."""

    maxDiff = None

    def setUp(self):
        # tests/sanitize/exclusions.txt gives the reasons.
        patterns = os.getenv("PV_EXCLUDED_CASES", "").split()
        if any(fnmatch.fnmatch(self._testMethodName, pattern)
               for pattern in patterns):
            self.skipTest("it cannot run under this sanitizer")
        self.directory = Path(tempfile.mkdtemp(prefix="prof-trace-test-"))
        self.addCleanup(shutil.rmtree, self.directory)

    def start_process(self, *argv, env=None, **options):
        def reset_signals():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, signal.SIG_DFL)

        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
                   "cwd": self.directory, "preexec_fn": reset_signals, **options}
        process = subprocess.Popen([str(argument) for argument in argv], env={**os.environ, **(env or {})},
                                   bufsize=0, start_new_session=True, **options)
        self.addCleanup(self.kill_process_group, process)
        return process

    @staticmethod
    def kill_process_group(process):
        # Until it is reaped, its pid cannot be reused by another process group.
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
        with process:
            pass

    def wait_for_exit(self, process, status=0, feed=None, binary=False, timeout=TIMEOUT_S):
        """Closes its input and waits for it. Its output must be UTF-8, unless stdout is `binary`."""
        out, err = process.communicate(feed, timeout)
        err = re.sub(rf"(?m)^prof-trace: Warning: .*({OBSERVER_OVERLOAD}).*\n", "", (err or b"").decode())
        self.assertEqual(process.returncode, status, f"{process.args} wrote to stderr:\n{err}")
        out = out if binary else (out or b"").decode()
        return subprocess.CompletedProcess(process.args, status, out, err)

    def run_process(self, *argv, status=0, feed=None, binary=False, timeout=TIMEOUT_S, **options):
        return self.wait_for_exit(self.start_process(*argv, **options), status, feed, binary, timeout)

    def run_cli(self, *arguments, **options):
        return self.run_process(PROF_TRACE, *arguments, **options)

    def get_json(self, subcommand, *arguments, **options):
        text = self.run_cli(subcommand, "--format=json", *arguments, **options).stdout
        return json.loads(text, parse_constant=reject_json_constant)

    def get_report(self, *arguments, **options):
        """Omits the processes and threads without probes, such as a shell or a sanitizer's helper."""
        report = self.get_full_report(*arguments, **options)
        for key in "processes", "threads":
            report[key] = [item for item in report[key] if not item.get("observed_only")]
        return report

    def get_full_report(self, *arguments, **options):
        report = self.get_json("report", *arguments, **options)
        report["warnings"] = [text for text in report["warnings"] if not re.search(OBSERVER_OVERLOAD, text)]
        return report

    def wait_for_trace(self, path, condition):
        """Waits until `path` exists and `condition` holds. Polls slowly, as each poll runs prof-trace."""
        wait_until((self.directory / path).exists)
        wait_until(condition, interval_s=0.1)

    def start_recorder(self, path, *arguments, **options):
        return self.start_process(PROF_TRACE, "record", "-o", path, *arguments, **options)

    def stop_recorder(self, recorder, signal_number=signal.SIGINT):
        recorder.send_signal(signal_number)
        return self.wait_for_exit(recorder)

    def attach_recorder(self, target, path="out.pvtrace", *arguments, **options):
        """Returns the recorder process, once it has started recording."""
        recorder = self.start_recorder(path, "--attach", target, *arguments, **options)
        self.assertIn("Recording process", read_line(recorder.stderr))
        return recorder

    def assert_complete(self, report):
        """Asserts that every span was paired and that there is no warning. Returns `report`."""
        self.assertEqual([report[key] for key in ("lost", "unfinished", "unmatched_ends", "warnings")],
                         [0, 0, 0, []])
        return report

    def assert_has_index(self, path):
        self.assertRegex(self.run_cli("info", path).stdout, r"(?m)^Index +[\d.]+\s(bytes|kB|MB)$")

    def assert_terminal_safe(self, text):
        self.assertNotRegex(text, "[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e]")

    def make_locale(self, name, language=""):
        """Returns the environment variables for locale `name`. `language` overrides that of messages."""
        return locales.make(name, language) or self.skipTest(f"localedef cannot make {name} here")

    def make_german_locale(self):
        """Returns the environment variables for English messages and a decimal comma."""
        return self.make_locale("de_DE", "en")

    def write_script(self, name, body):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return str(path)

    def write_trace(self, path, calls):
        """`calls` are the lines of tests/fixtures/write-trace.c, as tuples of numbers, text and bytes."""
        def escape(field):
            raw = field if isinstance(field, bytes) else str(field).encode()
            return "".join(chr(byte) if 48 <= byte <= 57 else f"\\{byte:03o}" for byte in raw)

        script = "".join("\t".join(map(escape, call)) + "\n" for call in calls)
        self.run_process(FIXTURES / "write-trace", path, feed=script.encode())


class TapResult(unittest.TestResult):
    """Prints a line for each case, however many subtests it has."""

    def startTest(self, test):
        super().startTest(test)
        self.n_before = len(self.errors), len(self.failures), len(self.skipped)

    def stopTest(self, test):
        super().stopTest(test)
        errors, failures, skipped = (
            now[n:] for now, n in zip((self.errors, self.failures, self.skipped), self.n_before))
        _, group, method = test.id().split(".")
        name = f"/{group}/{method.removeprefix('test_')}".lower().replace("_", "-")

        for subtest, trace in errors + failures:
            print(f"{subtest}\n{trace}", file=sys.stderr)
        print(f"{'not ok' if errors or failures else 'ok'} {self.testsRun} {name}"
              + (f" # SKIP {skipped[0][1]}" if skipped else ""), flush=True)


def main():
    """Runs the calling file's cases: all of them, or those whose names contain an argument."""
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{argument}*" for argument in sys.argv[1:]] or None
    suite = loader.loadTestsFromModule(sys.modules["__main__"])
    result = TapResult()

    print(f"1..{suite.countTestCases()}", flush=True)
    suite.run(result)

    # An error in setUpClass() belongs to no case.
    for test, trace in result.errors:
        if "setUpClass" in str(test):
            print(f"{test}\n{trace}", file=sys.stderr)
    sys.exit(not result.wasSuccessful())
