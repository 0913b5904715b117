"""What each kind of probe costs on the thread, with the collector, and in the file.

Times are CPU time, in units of two bare counter reads of the same run. The thread's is that of the median
round, and the total that of the whole run, less the collector's cost for a recording of 21 marks.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

SOURCE = Path(__file__).resolve().parent
N_ROUNDS = 21

# A Python event takes about this many times as long, so its runs are that much shorter.
PYTHON_DIVISOR = 8


class Kind(NamedTuple):
    description: str
    targets: tuple  # on the thread, with the collector and in bytes; None where there is none
    languages: tuple = ("c", "c++", "python")
    has_values: bool = True


COMPILED = ("c", "c++")
VALUE_TARGETS = (1.3, 4, 1.2)
SIGNAL_TARGETS = (0.65, 3, 0.6)
SPAN_TARGETS = (1.3, 4, 1.5)
NO_TARGETS = (None, None, None)
KINDS = {
    "zone": Kind("a plain zone", (1.15, 1.6, None), has_values=False),
    "data": Kind("a zone with DATA", VALUE_TARGETS),
    "work": Kind("a zone with WORK", VALUE_TARGETS),
    "integer": Kind("a zone with an integer attribute", VALUE_TARGETS),
    "real": Kind("a zone with a real attribute", VALUE_TARGETS),
    "text": Kind("a zone with a string attribute, among 1,000", NO_TARGETS),
    "counter": Kind("a counter", SIGNAL_TARGETS),
    "mark": Kind("a mark", SIGNAL_TARGETS, has_values=False),
    "frame": Kind("a frame", SIGNAL_TARGETS, has_values=False),
    "start": Kind("a START and STOP", SPAN_TARGETS, ("c",), has_values=False),
    "span": Kind("a START_ID and STOP_ID", SPAN_TARGETS),
    "open-spans": Kind("the same, with 100,000 open", SPAN_TARGETS, COMPILED),
    "span-attribute": Kind("a START_ID and STOP_ID with an integer attribute", NO_TARGETS),
    "timer": Kind("a timer's sample", NO_TARGETS, ("c++", "python"), has_values=False),
    "flow": Kind("a FLOW_OUT and FLOW_IN", (1.3, None, None)),
    "task": Kind("a task's enter and leave", NO_TARGETS, ("c",), has_values=False),
    "live-tasks": Kind("a task with two runs and a zone, among 100,000", NO_TARGETS, ("c",),
                       has_values=False),
    "log": Kind("a log line with two integers", (2, 8, None)),
    "few-names": Kind("a dynamic name, among 10", (2, 8, None)),
    "many-names": Kind("a dynamic name, among 100,000", (4, 8, None)),
}


class Result(NamedTuple):
    reads_ns: float
    thread_ns: float  # these two are for one event
    mean_thread_ns: float
    collector_ns: float  # these two are for the whole run
    n_bytes: int


def compile_program(build, directory):
    """Optimized, whatever the build's own level is."""
    library = build / "libcapture/probe"
    flags = ["-O2", f"-I{SOURCE.parents[1]}/libcapture/include"]

    subprocess.run(["cc", *flags, "-c", SOURCE / "probe-kinds.c", "-o", directory / "main.o"], check=True)
    subprocess.run(["c++", "-std=c++17", *flags, SOURCE / "probe-kinds-objects.cpp", directory / "main.o",
                    f"-L{library}", f"-Wl,-rpath,{library}", "-lcapture", "-Wl,--allow-shlib-undefined", "-o",
                    directory / "probe-kinds"], check=True)


def get_children_cpu_ns():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1e9


def record_program(options, trace, argv):
    start_ns = get_children_cpu_ns()
    process = subprocess.run([options.build / "viewer/cli/prof-trace", "record", "--sample-rate=0",
                              "--no-thread-states", "-o", trace, "--", *map(str, argv)], text=True,
                             capture_output=True, env={**os.environ, "LC_ALL": "C", "CAPTURE_BUFFER": "1G"})
    if process.returncode != 0 or "none lost" not in process.stderr:
        sys.exit(f"probe-kinds: recording {argv} failed or lost records:\n{process.stderr}")

    *lines, program_ns = process.stdout.splitlines()
    reads_ns, event_ns = zip(*(map(float, line.split()) for line in lines))
    result = Result(statistics.median(reads_ns), statistics.median(event_ns), statistics.mean(event_ns),
                    get_children_cpu_ns() - start_ns - int(program_ns), trace.stat().st_size)
    trace.unlink()
    return result


def get_argv(options, directory, language, *arguments):
    if language == "python":
        return ["env", f"PYTHONPATH={options.python_path}", options.python, "-B",
                SOURCE / "probe-kinds-python.py", *arguments]
    return [directory / "probe-kinds", language, *arguments]


def format_figure(value, target):
    verdict = "" if target is None else "met" if round(value, 2) <= target else "MISSED"
    return f"{value:8.2f} {verdict:6}"


def list_runs(options, kind):
    """Yields a language, a pattern of values and a number of events. The targets apply to the large runs."""
    for language in kind.languages:
        if language not in options.languages or (language == "python" and not options.python):
            continue
        n_events = options.events // (PYTHON_DIVISOR if language == "python" else 1)
        yield language, "regular", n_events, language != "python"
        if language == "c":
            yield language, "regular", n_events // 20, False
        if language == "c" and kind.has_values:
            yield language, "irregular", n_events, True


def measure_kinds(options, directory):
    trace = directory / "kinds.pvtrace"
    empty = record_program(options, trace, get_argv(options, directory, "c", "mark", "regular", N_ROUNDS))
    reads_ns = empty.reads_ns

    print(f"Probe kinds: CPU time of one event, in units of two bare counter reads ({reads_ns:.1f} ns)\n")
    print(f"  {'':19} {'events':>9} {'ns':>7} {'thread':>8} {'':6} {'in total':>8} {'':6} {'bytes':>8}")
    for name in options.kinds:
        kind = KINDS[name]
        print(f"{name}: {kind.description}. Targets:", ", ".join(str(limit or "-") for limit in kind.targets))
        for language, pattern, n_events, has_targets in list_runs(options, kind):
            n_events = max(n_events // N_ROUNDS, 1) * N_ROUNDS
            result = record_program(options, trace,
                                    get_argv(options, directory, language, name, pattern, n_events))
            reads_ns = result.reads_ns or reads_ns
            total_ns = result.mean_thread_ns + (result.collector_ns - empty.collector_ns) / n_events
            figures = (result.thread_ns / reads_ns, total_ns / reads_ns,
                       (result.n_bytes - empty.n_bytes) / n_events)
            targets = kind.targets if has_targets else NO_TARGETS
            if pattern == "irregular":
                targets = (*targets[:2], None)
            print(f"  {language:7} {pattern:11} {n_events:9} {result.thread_ns:7.1f}",
                  " ".join(map(format_figure, figures, targets)).rstrip(), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=lambda text: Path(text).resolve())
    parser.add_argument("directory", type=Path, help="where to write the program and the traces")
    parser.add_argument("--kinds", type=lambda text: text.split(","), default=list(KINDS),
                        help=",".join(KINDS))
    parser.add_argument("--languages", type=lambda text: text.split(","), default=["c", "c++", "python"])
    parser.add_argument("--events", type=int, default=2_000_000, help="in a large run")
    parser.add_argument("--python", help="the interpreter for which the module was built")
    parser.add_argument("--python-path", help="the directory of the module")
    options = parser.parse_args()
    if unknown := set(options.kinds) - set(KINDS):
        parser.error(f"unknown kind {min(unknown)}")

    with tempfile.TemporaryDirectory(dir=options.directory) as name:
        compile_program(options.build, Path(name).resolve())
        measure_kinds(options, Path(name).resolve())


if __name__ == "__main__":
    main()
