"""A whole import of Chrome JSON, beside Node's bare JSON.parse of the same file.

This is a process of its own because a child's peak memory starts from that of its parent.
"""

import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

N_ROUNDS = 3
NODE_SCRIPT = """
const text = require("fs").readFileSync(process.argv[1], "utf8");
const start = performance.now();
JSON.parse(text);
console.log((performance.now() - start) / 1000);
"""


def measure(argv):
    """Seconds, peak megabytes and output."""
    start = time.monotonic()
    env = {**os.environ, "LC_ALL": "C"}
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True, env=env) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        sys.exit(f"bench: {argv[0]} failed")

    return time.monotonic() - start, usage.ru_maxrss * 1024 / 1e6, output


def run_import(build, path, n_spans):
    seconds, memory, output = measure([build / "viewer/cli/prof-trace", "info", path])
    if not re.search(rf"(?m)^Spans +{n_spans}$", output):
        sys.exit(f"bench: the import lacks some of the {n_spans} spans:\n{output}")

    return seconds, memory


def run_node(path):
    _, memory, output = measure(["node", "--max-old-space-size=8192", "-e", NODE_SCRIPT, path])
    return float(output), memory


def print_target(what, value, minimum):
    print(f"  {what:<32}{value:8.1f} ×   at least {minimum} ×: {'met' if value >= minimum else 'MISSED'}")


def main(build, path, megabytes):
    with open(path, "wb") as file:
        n_spans = int(subprocess.run([build / "tests/bench/bench-chrome-file", megabytes], stdout=file,
                                     stderr=subprocess.PIPE, check=True).stderr)
        os.fsync(file.fileno())
    size = path.stat().st_size / 1e6
    yajl = build / "tests/bench/bench-yajl"

    runners = {"a whole import": lambda: run_import(build, path, n_spans)}
    if shutil.which("node"):
        runners["Node, JSON.parse alone"] = lambda: run_node(path)
    if yajl.exists():
        runners["YAJL, counting tokens"] = lambda: measure([yajl, path])[:2]
    rounds = [[run() for run in runners.values()] for _ in range(N_ROUNDS)]
    medians = [[statistics.median(values) for values in zip(*results)] for results in zip(*rounds)]

    print(f"Importing {size:.0f} MB of Chrome JSON, with {n_spans} spans\n")
    print(f"  {'':<32}{'s':>8}{'MB/s':>8}{'peak MB':>10}")
    for name, (seconds, memory) in zip(runners, medians):
        print(f"  {name:<32}{seconds:8.2f}{size / seconds:8.0f}{memory:10.0f}")

    print()
    if not shutil.which("node"):
        print("  Node is skipped: it is not installed")
        return
    print_target("Node's time over ours", medians[1][0] / medians[0][0], 5)
    print_target("Node's memory over ours", medians[1][1] / medians[0][1], 10)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
