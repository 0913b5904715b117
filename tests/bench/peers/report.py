"""report.py BUILD DIRECTORY N_ROUNDS TRACE N_SPANS: `prof-trace report` on TRACE, against `uftrace report`.

uftrace gets as many calls, of only two functions on one thread. Both files are in the page cache.
"""

import statistics
import sys
import time
from pathlib import Path

from profilers import Absent, Failure, Uftrace, call, scratch_directory

TARGET = 100
N_TRIES = 9


def time_ms(action):
    start = time.monotonic()
    result = action()
    return (time.monotonic() - start) * 1000, result


def time_uftrace(build, directory, n_rounds, n_calls):
    uftrace = Uftrace(build, directory)

    # The workload makes its calls in rounds, four at a time.
    n_zones = -(-n_calls // (4 * n_rounds)) * 4
    call(*uftrace.command(["jittered", n_zones, 1]), cwd=directory)
    ms, n_found = time_ms(lambda: uftrace.count_zones(directory))
    if n_found != n_zones * n_rounds:
        raise Failure(f"uftrace recorded {n_found} of {n_zones * n_rounds} calls")

    return ms


def main(build, directory, n_rounds, trace, n_spans):
    command = [Path(build) / "viewer/cli/prof-trace", "report", trace]

    with scratch_directory(directory) as scratch:
        ours_ms = statistics.median(time_ms(lambda: call(*command))[0] for _ in range(N_TRIES))
        print(f"  prof-trace report  {ours_ms:9.1f} ms")
        try:
            theirs_ms = time_uftrace(Path(build), scratch, int(n_rounds), int(n_spans))
        except Absent as reason:
            print(f"  uftrace is skipped: {reason}")
            return

        verdict = "met" if theirs_ms >= TARGET * ours_ms else "MISSED"
        print(f"  uftrace report     {theirs_ms:9.1f} ms")
        print(f"  {theirs_ms / ours_ms:.0f} × as fast   at least {TARGET} ×: {verdict}")


if __name__ == "__main__":
    main(*sys.argv[1:])
