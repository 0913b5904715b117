"""compare.py BUILD DIRECTORY N_ROUNDS N_ZONES: the benchmark's part on peers.

Runs the same workloads through libcapture and through each other profiler that is installed, with N_ZONES
zones in a round, shared among its threads.
"""

import resource
import statistics
import struct
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from profilers import ALL, Absent, Capture, CaptureHooks, Failure, Lttng, Uftrace, call, scratch_directory

CASES = [(workload, n_threads) for workload in ("empty", "jittered") for n_threads in (1, 2, 8)]
TARGET_AGAINST_LTTNG = 4
TARGET_AGAINST_UFTRACE = 4

# A BenchRound: the wall and CPU times of the baseline, and then of the zones.
ROUND = struct.Struct("4d")


class Metrics(NamedTuple):
    """Each is for one zone."""
    thread_ns: float
    total_ns: float
    n_bytes: float


def get_cpu_ns():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1e9


def run(profiler, directory, n_rounds, workload, n_threads, n_zones):
    """Returns each round's CPU times of baseline and zone, the CPU time of every process, and the bytes."""
    with tempfile.TemporaryDirectory(dir=directory) as name:
        cpu_ns = get_cpu_ns()
        output = call(*profiler.command([workload, n_zones, n_threads]), cwd=name)
        cpu_ns = get_cpu_ns() - cpu_ns

        n_made = n_zones * n_threads * n_rounds
        if len(output) != ROUND.size * n_threads * n_rounds:
            raise Failure(f"the workload failed under {profiler.name}")
        if profiler.writes_files and (n_found := profiler.count_zones(Path(name))) != n_made:
            raise Failure(f"{profiler.name} recorded {n_found} of {n_made} zones")

        n_bytes = sum(path.stat().st_size for path in Path(name).rglob("*") if path.is_file())

    return [costs[1::2] for costs in ROUND.iter_unpack(output)], cpu_ns, n_bytes


def measure(profiler, directory, n_rounds, n_zones_in_all):
    # What it takes to start and stop is not the zones' cost.
    _, fixed_ns, _ = run(profiler, directory, n_rounds, "empty", 1, 1)

    # In a virtual machine, memory that has not been used lately can cost more than the zones do.
    run(profiler, directory, n_rounds, "empty", 1, n_zones_in_all)

    for workload, n_threads in CASES:
        n_zones = max(n_zones_in_all // n_threads, 1)
        rounds, cpu_ns, n_bytes = run(profiler, directory, n_rounds, workload, n_threads, n_zones)
        n_made = n_zones * len(rounds)

        # Jittered work is done in both loops, and the bare reads only in the first.
        has_work = workload == "jittered"
        thread_ns = statistics.median(zone - baseline * has_work for baseline, zone in rounds)
        cpu_ns -= fixed_ns + sum(baseline for baseline, _ in rounds) * n_zones * (1 + has_work)
        yield Metrics(thread_ns, cpu_ns / n_made, n_bytes / n_made)


def print_table(title, field, results):
    print(f"\n  {title}\n  {'':18}{'empty':>9}{'':18}{'jittered':>9}")
    print(f"  {'threads':18}" + "".join(f"{n_threads:9}" for _, n_threads in CASES))
    for kind, metrics in results.items():
        if kind.writes_files or field != "n_bytes":
            print(f"  {kind.name:18}" + "".join(f"{getattr(case, field):9.2f}" for case in metrics))


def print_target(text, results, ours, peers, field, factor):
    """Uses the case in which libcapture's advantage is smallest."""
    pairs = [(getattr(mine, field), getattr(theirs, field)) for peer in peers if peer in results
             for mine, theirs in zip(results.get(ours, []), results[peer])]
    if not pairs:
        print(f"  {text}: not measured")
        return

    # In a very short run, noise can leave either with no cost at all.
    lead = min(theirs / max(mine, 0.01) for mine, theirs in pairs)
    print(f"  {text}: {'met' if lead >= factor else 'MISSED'}, with a least lead of {lead:.2f} ×")


def compare(build, directory, n_rounds, n_zones):
    results = {}

    print(f"Peers: the median of {n_rounds} rounds of {n_zones} zones, shared among the threads\n")
    for kind in ALL:
        try:
            results[kind] = list(measure(kind(build, directory), directory, n_rounds, n_zones))
            print(f"  {kind.name} recorded every zone" + (f" ({kind.note})" if kind.note else ""))
        except Absent as reason:
            print(f"  {kind.name} is skipped: {reason}")

    print_table("CPU ns a zone, on the program's thread", "thread_ns", results)
    print_table("CPU ns a zone, in all processes together", "total_ns", results)
    print_table("bytes a zone on disk", "n_bytes", results)
    print()
    print_target("on the thread, below every peer", results, Capture,
                 [kind for kind in ALL if not issubclass(kind, Capture)], "thread_ns", 1)
    print_target("together, a quarter of LTTng's", results, Capture, [Lttng], "total_ns",
                 TARGET_AGAINST_LTTNG)
    print_target("the hooks, on the thread, 4 × cheaper than uftrace", results, CaptureHooks, [Uftrace],
                 "thread_ns", TARGET_AGAINST_UFTRACE)


def main(build, directory, n_rounds, n_zones):
    with scratch_directory(directory) as scratch:
        compare(Path(build), scratch, int(n_rounds), int(n_zones))


if __name__ == "__main__":
    main(*sys.argv[1:])
