"""Records tests/observe/stalls.c as an ordinary user, for the tests and the benchmark of causes."""

import json
import os
import subprocess

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


class StallRecorder:
    """Records in `directory` with the programs in `build`, with perf events if `allows_perf`."""

    def __init__(self, build, directory, allows_perf):
        self.directory = directory
        self.prof_trace = build / "viewer/cli/prof-trace"
        self.program = build / "tests/observe/planted-stalls"
        self.prefix = [] if allows_perf else [build / "tests/observe/without-perf"]
        # Root remains root if nobody else can reach the build directory.
        self.is_root = os.geteuid() == 0
        if self.is_root and subprocess.run([*NOBODY, "test", "-x", self.prof_trace]).returncode == 0:
            os.chown(directory, 65534, 65534)
            self.prefix = [*NOBODY, "env", f"HOME={directory}", *self.prefix]
            self.is_root = False

    def run_cli(self, *arguments):
        command = [str(argument) for argument in (*self.prefix, self.prof_trace, *arguments)]
        result = subprocess.run(command, cwd=self.directory, stdin=subprocess.DEVNULL, capture_output=True,
                                text=True, timeout=600)
        if result.returncode != 0:
            raise RuntimeError(f"{' '.join(command)} exited with {result.returncode}: {result.stderr}")
        return result.stdout

    def record_command(self, *command):
        """Returns the report of the trace."""
        self.run_cli("record", "--force", "-o", "stalls.pvtrace", "--", *command)
        return json.loads(self.run_cli("report", "--format=json", "stalls.pvtrace"))

    def record_stalls(self, stalls):
        """Plants each (kind, milliseconds) of `stalls`, and returns the report."""
        return self.record_command(self.program, *(field for stall in stalls for field in stall))

    def explain_spans(self, kind):
        """Returns the explanations of all of the last trace's stalls of `kind`."""
        text = self.run_cli("explain", "--format=json", "--count=1000", "stalls.pvtrace", kind)
        return json.loads(text)["slowest"]


def has_perf_events(report):
    return not any("thread states are approximate" in warning for warning in report["warnings"])


def list_functions(cause):
    return [frame["function"] for frame in cause.get("stack") or []]


def get_owner_name(cause):
    return (cause.get("owner") or {}).get("name")


# Whether a cause is the one that stalls.c plants under that name, with its owner, path and function.
EXPECTED_CAUSES = {
    "cpu": lambda cause: cause["kind"] == "cpu",
    "page_faults": lambda cause: cause["kind"] == "page_faults" and cause["count"] > 0,
    "preempted": lambda cause: cause["kind"] == "preempted",
    "lock": lambda cause: (cause["kind"] == "lock" and get_owner_name(cause) == "holder"
                           and "append_to_journal" in list_functions(cause)),
    "wait": lambda cause: cause["kind"] == "wait" and "wait_for_job" in list_functions(cause),
    "io": lambda cause: cause["kind"] == "io" and (cause["path"] or "").startswith("pipe:"),
    "sleep": lambda cause: cause["kind"] == "sleep" and "sleep_for_duration" in list_functions(cause),
}
