#!/usr/bin/env python3
"""Measures how often `prof-trace diff --fail-above 5%` passes, fails or is inconclusive on a real program.

Records 30 groups of runs of diff-workload.c into DIRECTORY, unless they exist, and prints a Markdown table.
Needs the development files of SQLite and zstd.
"""

import argparse
import collections
import subprocess
from pathlib import Path

SOURCE_DIRECTORY = Path(__file__).resolve().parent
N_GROUPS = 30
N_RUNS = 5
SLOWED_ZONES = ("insert", "scan", "compress", "update", "prepare", "decompress", "lookup", "commit")
VARIANTS = {"before": "", "same": "unchanged", "one": "one zone 10 % slower", "all": "every zone 10 % slower"}


def compile_workload(build, directory):
    library_directory = build / "libcapture/probe"
    subprocess.run(["cc", "-std=gnu23", "-O2", "-o", directory / "workload",
                    SOURCE_DIRECTORY / "diff-workload.c", f"-I{SOURCE_DIRECTORY}/../../libcapture/include",
                    f"-L{library_directory}", f"-Wl,-rpath,{library_directory}", "-lcapture", "-lsqlite3",
                    "-lzstd"], check=True)


def list_traces(directory, group, variant):
    return [directory / f"{group}-{variant}-{run}.pvtrace" for run in range(N_RUNS)]


def record_group(prof_trace, directory, group):
    """An odd group alternates between the variants. An even one records all runs of each in turn."""
    arguments = {"one": [SLOWED_ZONES[group // 2 % len(SLOWED_ZONES)], "10"], "all": ["all", "10"]}
    runs = [(run, variant) for variant in VARIANTS for run in range(N_RUNS)]
    for run, variant in sorted(runs, key=lambda pair: pair[0]) if group % 2 else runs:
        path = list_traces(directory, group, variant)[run]
        if not path.exists():
            subprocess.run([prof_trace, "record", "-o", path, "--", directory / "workload",
                            *arguments.get(variant, [])], check=True, capture_output=True)


def print_outcomes(prof_trace, directory):
    print("| change | runs a side | passed | inconclusive | failed |\n|---|---|--:|--:|--:|")
    for variant in list(VARIANTS)[1:]:
        statuses = collections.defaultdict(collections.Counter)
        for group in range(N_GROUPS):
            for label, n_runs in (("1", 1), ("5, alternating" if group % 2 else "5, in turn", N_RUNS)):
                result = subprocess.run([prof_trace, "diff", "--fail-above=5%",
                                         "--before", *list_traces(directory, group, "before")[-n_runs:],
                                         "--after", *list_traces(directory, group, variant)[-n_runs:]],
                                        capture_output=True)
                statuses[label][result.returncode] += 1
        for label, counts in sorted(statuses.items()):
            print(f"| {VARIANTS[variant]} | {label} | {counts[0]} | {counts[1]} | {counts[3]} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build directory")
    parser.add_argument("directory", type=Path, help="the directory for the traces")
    options = parser.parse_args()
    prof_trace = options.build.resolve() / "viewer/cli/prof-trace"
    directory = options.directory.resolve()

    directory.mkdir(parents=True, exist_ok=True)
    compile_workload(options.build.resolve(), directory)
    for group in range(N_GROUPS):
        record_group(prof_trace, directory, group)
    print_outcomes(prof_trace, directory)


if __name__ == "__main__":
    main()
