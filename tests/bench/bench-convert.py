"""The CPU and wall time of opening several files, imports, exports and diff, on inputs of several shapes.

Usage: bench-convert.py PROF_TRACE DIRECTORY. Set BENCH_BASELINE to another prof-trace to time that too.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SPAN_COUNT = 600_000
LARGE_SPAN_COUNT = 8 * SPAN_COUNT
START_US = 1_800_000_000_000_000


def measure_seconds(argv):
    """Returns the CPU time and the wall time."""
    start = time.monotonic()
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        sys.exit(f"bench: {' '.join(map(str, argv))} failed")
    return usage.ru_utime + usage.ru_stime, time.monotonic() - start


def write_trace(program, path, spans, pid=1, start_us=START_US):
    """`spans` has the thread, name, start and duration of each span, in microseconds."""
    with open("input.json", "w") as file:
        file.write("[")
        file.writelines(f'{{"ph":"X","pid":{pid},"tid":{thread},"name":"{name}","ts":{start_us + start},'
                        f'"dur":{duration}}},' for thread, name, start, duration in spans)
    measure_seconds([program, "pack", "-o", path, "input.json"])


def generate_nested_spans(count):
    for index in range(count):
        root, depth = divmod(index, 4)
        yield root % 4, f"function_{index * 7 % 50}", root * 100 + depth * 3, 80 - depth * 20


def write_sampled_profile(path):
    stacks = [[random.randrange(3) + 7 * depth for depth in range(random.randint(5, 30))]
              for _ in range(2000)]
    profile = {"type": "sampled", "name": "main", "unit": "milliseconds",
               "samples": random.choices(stacks, k=300_000), "weights": [1.25] * 300_000}
    Path(path).write_text(json.dumps({"shared": {"frames": [{"name": f"f{index}"} for index in range(300)]},
                                      "profiles": [profile]}, separators=(",", ":")))


def print_case(programs, label, arguments, format_rate=lambda seconds: ""):
    *baselines, (cpu_seconds, seconds) = [measure_seconds([program, *arguments.split()])
                                          for program in reversed(programs)]
    ratios = "".join(f"{base_seconds / seconds:8.1f} × the baseline's speed, "
                     f"{base_cpu_seconds / cpu_seconds:.1f} × in CPU time"
                     for base_cpu_seconds, base_seconds in baselines)
    print(f"  {label:<44}{seconds:8.3f} s{cpu_seconds:8.3f} s of CPU{format_rate(seconds):>22}{ratios}",
          flush=True)


def run_opening(programs):
    write_trace(programs[0], "large", generate_nested_spans(LARGE_SPAN_COUNT))
    write_trace(programs[0], "small", generate_nested_spans(1000), pid=2, start_us=START_US - 5000)
    for paths in "large", "small", "large small", "small large":
        print_case(programs, f"report {paths}", f"report {paths}")


def run_conversions(programs):
    write_trace(programs[0], "spans", generate_nested_spans(SPAN_COUNT))
    for name in "chrome", "spans-csv", "perfetto", "speedscope":
        print_case(programs, f"export {name}", f"export --format={name} -o {name} spans",
                   lambda seconds: f"{seconds * 1e9 / SPAN_COUNT:.0f} ns a span")

    write_sampled_profile("speedscope-sampled")
    for path in "perfetto", "speedscope", "speedscope-sampled":
        megabytes = os.path.getsize(path) / 1e6
        print_case(programs, f"import {path}", f"info {path}",
                   lambda seconds, megabytes=megabytes: f"{megabytes / seconds:.0f} MB/s")


def run_scaling(programs):
    """Each input has two sizes. A stack format's output is quadratic in the depth."""
    for depth in 15_000, 30_000:
        write_trace(programs[0], "deep",
                    ((0, f"f{level % 7}", level, 2 * (depth - level)) for level in range(depth)))
        for name in "folded", "pprof":
            print_case(programs, f"export {name}, {depth} deep", f"export --format={name} -o - deep",
                       lambda seconds, depth=depth: f"{seconds * 2e9 / depth ** 2:.1f} ns a frame")

    for count in 25_000, 50_000:
        for path in "before", "after":
            write_trace(programs[0], path, ((0, f"name{index % count}", index * 20, random.randint(5, 15))
                                            for index in range(2 * count)))
        print_case(programs, f"diff, {count} names", "diff before after",
                   lambda seconds, count=count: f"{seconds * 1e6 / count:.0f} µs a name")

    for count in 10_000, 20_000:
        write_trace(programs[0], "threads",
                    ((index // 2, "work", index * 20, 10) for index in range(2 * count)))
        if "otf2" in subprocess.run([programs[0], "export", "--help"], capture_output=True, text=True).stdout:
            print_case(programs, f"export otf2, {count} threads", "export --format=otf2 -o otf2 threads",
                       lambda seconds, count=count: f"{seconds * 1e6 / count:.0f} µs a thread")
            shutil.rmtree("otf2")


def main(program, directory):
    programs = [Path(path).resolve() for path in (program, os.environ.get("BENCH_BASELINE")) if path]
    random.seed(1)
    print("Opening several files, imports, exports and diff; rates are in wall time\n")
    with tempfile.TemporaryDirectory(dir=Path(directory).resolve()) as work_directory:
        os.chdir(work_directory)
        for run in run_opening, run_conversions, run_scaling:
            run(programs)
            print()


if __name__ == "__main__":
    main(*sys.argv[1:])
