"""Measures `python -m capture` beside VizTracer and cProfile, on Pygments and mypy.

`./dev bench` installs the peers in BUILD/python-peers. docs/performance.md gives the method.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

PACKAGES = ["pygments", "mypy", "mypy_extensions.py", "typing_extensions.py"]

# It runs the module in its arguments, and then saves the CPU time that its process has used so far.
DRIVER = """
import runpy, sys, time
del sys.argv[0]
try:
    runpy.run_module(sys.argv[0], run_name="__main__")
finally:
    with open("cpu", "w") as file:
        file.write(repr(time.process_time()))
"""

# Type checking makes so many calls that VizTracer would need gigabytes, so mypy only parses.
WORKLOADS = {
    "Pygments": ["pygments", "-f", "html", "-l", "python", "lib/mypy/build.py"],
    "mypy": ["mypy.stubgen", "--parse-only", "-o", "stubs", "sample.py"],
}


class Result(NamedTuple):
    program_cpu_s: float  # of its own process, until the workload returns
    total_cpu_s: float  # of all processes, until they exit
    wall_s: float
    file_size: int


class Bench:
    def __init__(self, build, directory, round_count):
        self.prof_trace = build / "viewer/cli/prof-trace"
        self.directory = directory
        self.round_count = round_count
        self.environment = {**os.environ, "PYTHONHASHSEED": "0",
                            "PYTHONPATH": f"{build}/libcapture/python:{directory}/lib"}
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)

    def run_command(self, *command):
        """Returns its output, and the CPU time of it and its children."""
        with tempfile.TemporaryFile() as errors, subprocess.Popen(
                command, cwd=self.directory, env=self.environment, stdout=subprocess.PIPE,
                stderr=errors) as child:
            output = child.stdout.read()
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
            if child.returncode != 0:
                errors.seek(0)
                sys.exit(f"bench: {command} failed:\n{errors.read().decode(errors='replace')}")
        return output, usage.ru_utime + usage.ru_stime

    def measure_once(self, command, file_name, expected_output):
        start = time.monotonic()
        output, total_cpu_s = self.run_command(*command)
        if file_name == "out.pvtrace":
            self.run_command(self.prof_trace, "report", "--depth=1", file_name)
        wall_s = time.monotonic() - start
        if output != expected_output:
            sys.exit(f"bench: {command} changed the program's output")

        return Result(float((self.directory / "cpu").read_text()), total_cpu_s, wall_s,
                      (self.directory / file_name).stat().st_size if file_name else 0)

    def count_calls(self):
        report = json.loads(self.run_command(self.prof_trace, "report", "--format=json", "--depth=1",
                                             "out.pvtrace")[0])
        if report["lost"] or report["unfinished"]:
            sys.exit(f"bench: {report['lost']} calls were lost, and {report['unfinished']} are unfinished")
        return report["spans"]

    def compare_tools(self, python, title, workload, has_viztracer):
        program = ["driver.py", *workload]
        expected_output, _ = self.run_command(python, *program)
        ours = ["-m", "capture", "-o", "out.pvtrace"]
        self.run_command(python, *ours, *program)
        call_count = self.count_calls()

        tools = {"alone": ([], None), "capture": (ours, "out.pvtrace"),
                 "capture, all excluded": ([*ours[:3], "excluded.pvtrace", "--include=nothing"], None),
                 "cProfile": (["-m", "cProfile", "-o", "out.prof"], "out.prof")}
        if has_viztracer:
            tools["VizTracer"] = (["-m", "viztracer", "--quiet", f"--tracer_entries={call_count * 5 // 4}",
                                   "-o", "out.json", "--"], "out.json")

        rounds = {name: [] for name in tools}
        for _ in range(self.round_count):
            for name, (options, file_name) in tools.items():
                rounds[name].append(self.measure_once([python, *options, *program], file_name,
                                                      expected_output))
            self.count_calls()

        print_comparison(f"{title}, {call_count:,} calls",
                         {name: Result(*map(min, zip(*results))) for name, results in rounds.items()})

    def print_start_up(self, python):
        def measure(*options):
            times = []
            for _ in range(5 * self.round_count):
                start = time.monotonic()
                _, cpu_s = self.run_command(python, *options, "empty.py")
                times.append((time.monotonic() - start, cpu_s))
            return "{:.0f} ms ({:.0f} ms of CPU)".format(*(1000 * min(column) for column in zip(*times)))

        print(f"  an empty script: {measure()} alone, {measure('-m', 'capture')} traced\n")


def format_target(label, ratio, limit):
    verdict = "met" if ratio <= limit else "MISSED"
    return f"    {label:34}{ratio:6.3f} of VizTracer's, at most {limit}: {verdict}"


def print_comparison(title, results):
    alone = results.pop("alone")
    added = {name: Result(*(value - base for value, base in zip(result, alone)))
             for name, result in results.items()}

    print(f"  {title}; alone {alone.total_cpu_s:.2f} s of CPU")
    print(f"    {'added':24}{'program CPU, s':>16}{'all CPU, s':>12}{'wall, s':>10}{'file, MB':>10}")
    for name, result in added.items():
        print(f"    {name:24}{result.program_cpu_s:16.3f}{result.total_cpu_s:12.3f}{result.wall_s:10.3f}"
              f"{result.file_size / 1e6:10.2f}")

    if "VizTracer" in added:
        ours, theirs = added["capture"], added["VizTracer"]
        print(format_target("CPU while running", ours.program_cpu_s / theirs.program_cpu_s, 0.5))
        print(format_target("the same, with the collector", ours.total_cpu_s / theirs.program_cpu_s, 0.5))
        print(format_target("time to an open trace", ours.wall_s / theirs.wall_s, 0.25))
        print(format_target("file size", ours.file_size / theirs.file_size, 0.05))
    print(flush=True)


def prepare_directory(directory, site_packages):
    """Omits mypy's compiled modules, which make few Python calls."""
    library = directory / "lib"
    library.mkdir()
    for name in PACKAGES:
        if (site_packages / name).is_dir():
            shutil.copytree(site_packages / name, library / name, ignore=shutil.ignore_patterns("*.so"))
        else:
            shutil.copy(site_packages / name, library)

    (directory / "driver.py").write_text(DRIVER)
    shutil.copy(library / "mypy/checker.py", directory / "sample.py")
    (directory / "empty.py").touch()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=lambda text: Path(text).resolve())
    parser.add_argument("directory")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--workloads", default=",".join(WORKLOADS))
    arguments = parser.parse_args()

    peers = arguments.build / "python-peers"
    site_packages = next(peers.glob("lib/python3.??/site-packages"), None)
    if site_packages is None:
        print("Python's call tracer: not measured, because VizTracer needs micromamba")
        return

    with tempfile.TemporaryDirectory(dir=arguments.directory) as directory:
        bench = Bench(arguments.build, Path(directory).resolve(), arguments.rounds)
        prepare_directory(bench.directory, site_packages)
        for prefix in peers, arguments.build / "pythons/newest":
            python = prefix / "bin/python"
            if not python.exists() or subprocess.run([python, "-c", "import capture"], env=bench.environment,
                                                     stderr=subprocess.DEVNULL).returncode != 0:
                print(f"{python}: not measured, because the module was not built for it\n")
                continue

            print(f"Python's call tracer, on {bench.run_command(python, '--version')[0].decode()}")
            bench.print_start_up(python)
            for name in arguments.workloads.split(","):
                bench.compare_tools(python, name, WORKLOADS[name], has_viztracer=prefix == peers)


if __name__ == "__main__":
    main()
