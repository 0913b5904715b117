"""The causes of the five stalls that docs/tutorial.md plants in the system's memcached."""

import json
import os
import resource
import shutil

from harness import BUILD, EXAMPLES, CliTestCase, main
from planted_stalls import StallRecorder, get_owner_name, has_perf_events, list_functions

# A loaded machine can starve the observer for a whole stall, so the run is repeated with greater lengths.
LENGTHS_MS = 30, 120, 500, 2000

CPU, LOCK, PAGE_FAULTS, PREEMPTED, FSYNC = 2000, 4000, 6000, 8000, 10000

# By the number of the request.
EXPECTED_CAUSES = {
    CPU: lambda cause: (cause["kind"] == "cpu"
                        and {"deflate", "compress_snapshot"} <= set(list_functions(cause))),
    LOCK: lambda cause: (cause["kind"] == "lock" and get_owner_name(cause) == "maintenance"
                         and "count_request" in list_functions(cause)),
    PAGE_FAULTS: lambda cause: cause["kind"] == "page_faults",
    PREEMPTED: lambda cause: cause["kind"] == "preempted",
    FSYNC: lambda cause: (cause["kind"] == "io" and cause["syscall"] == "fsync"
                          and (cause["path"] or "").endswith("/memcached.journal")),
}


def list_major_causes(span):
    """Returns the causes that have a quarter of the time, not counting preemption, which load increases."""
    own_ns = sum(cause["time_ns"] for cause in span["causes"] if cause["kind"] != "preempted")
    return [cause for cause in span["causes"] if cause["time_ns"] >= own_ns / 4]


def can_fsync_block(directory):
    """It cannot on tmpfs."""
    with open(directory / "fsync-probe", "wb", buffering=0) as file:
        file.write(bytes(1 << 20))
        n_switches = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
        os.fsync(file.fileno())
        return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw > n_switches


class Memcached(CliTestCase):
    def assert_stalls_have_their_causes(self, allows_perf):
        if not shutil.which("memcached"):
            self.skipTest("memcached is not installed")
        recorder = StallRecorder(BUILD, self.directory, allows_perf)
        expected = dict(EXPECTED_CAUSES)
        if not allows_perf:
            expected[CPU] = expected[PAGE_FAULTS] = lambda cause: cause["kind"] == "cpu"
        if not can_fsync_block(self.directory):
            print("# The fsync stall is skipped: fsync does not block in", self.directory)
            del expected[FSYNC]

        missing = dict.fromkeys(expected)
        for length_ms in LENGTHS_MS:
            report = recorder.record_command("env", f"STALL_MS={length_ms}", EXAMPLES / "memcached/run.sh")
            if allows_perf and not has_perf_events(report):
                self.skipTest("perf_event_open is refused")

            for span in recorder.explain_spans("request"):
                [number] = span["data"]
                if number in missing:
                    missing[number] = span["causes"]
                    if any(map(expected[number], list_major_causes(span))):
                        del missing[number]
            if not missing:
                return

        self.fail(f"These requests have other causes: {json.dumps(missing)}")

    def test_five_stalls_have_their_causes(self):
        self.assert_stalls_have_their_causes(allows_perf=True)

    def test_five_stalls_have_their_causes_without_perf(self):
        self.assert_stalls_have_their_causes(allows_perf=False)


if __name__ == "__main__":
    main()
