#!/usr/bin/env python3
"""Measures the cost and the accuracy of thread states and stack samples, beside `perf record
--call-graph dwarf` and `perf script`."""

import argparse
import collections
import contextlib
import json
import math
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from planted_stalls import StallRecorder, has_perf_events  # noqa: E402

FULL_SECONDS = 60
TRACE = "observe.pvtrace"
LONG_TRACE = "long.pvtrace"
PERF_DATA = "perf.data"
PERF_SAMPLER = ["perf", "record", "--quiet", "--no-buildid-cache", "-e", "cpu-clock:u", "-o", PERF_DATA]
PERF_RECORD = [*PERF_SAMPLER, "-F", "1000", "--call-graph", "dwarf,16384", "--user-callchains"]
PERF_SCRIPT = ["perf", "script", "--no-inline", "-i", PERF_DATA]
SQL = """
create table t (a integer primary key, b text, c real);
with recursive n (i) as (select 1 union all select i + 1 from n where i < {n_rows})
  insert into t select i, hex(i * 2654435761 % 1000003), i * 0.5 from n;
create index tb on t (b);
select count(*), sum(c) from t group by substr(b, 1, 2) order by 1 limit 1;
select count(*) from t x join t y on x.b = y.b;
drop table t;
"""


def print_row(label, value, perf_value="", target=None, is_met=False):
    verdict = f"   {target}: {'met' if is_met else 'MISSED'}" if target else ""
    print(f"  {label:<48}{value:>12}{perf_value:>12}{verdict}", flush=True)


def wait_until(condition, process):
    while not condition():
        if process.poll() is not None:
            sys.exit(f"bench: {process.args} exited with {process.returncode}")
        time.sleep(0.01)


def wait_for_cpu_time(process):
    """Returns the CPU seconds of the process and its descendants."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return usage.ru_utime + usage.ru_stime


def read_schedstat(pid, tid):
    """Returns the run time, the run-queue wait and the number of times that the thread was switched in."""
    return [int(field) for field in Path(f"/proc/{pid}/task/{tid}/schedstat").read_text().split()]


class Benchmark:
    def __init__(self, build, directory, seconds):
        self.recorder = StallRecorder(build, directory, allows_perf=True)
        self.directory = directory
        self.seconds = seconds
        self.scale = min(seconds / FULL_SECONDS, 1)
        self.n_rounds = 5 if self.scale == 1 else 1
        self.record = [self.recorder.prof_trace, "record", "--force", "-o", TRACE]
        self.workload = build / "tests/fixtures/observed-workload"
        self.sqlite = ["sqlite3", ":memory:", SQL.format(n_rows=max(int(1_500_000 * self.scale), 50_000))]
        self.has_perf = False

    @contextlib.contextmanager
    def start_process(self, *argv, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL):
        with subprocess.Popen([*map(str, self.recorder.prefix), *map(str, argv)], cwd=self.directory,
                              stdin=stdin, stdout=stdout, stderr=subprocess.DEVNULL, text=True) as process:
            try:
                yield process
            finally:
                process.kill()

    def measure_cpu(self, *argv):
        with self.start_process(*argv) as process:
            return wait_for_cpu_time(process)

    def read_output(self, *argv):
        with self.start_process(*argv, stdout=subprocess.PIPE) as process:
            return process.communicate()[0]

    def get_report(self, trace=TRACE):
        return json.loads(self.recorder.run_cli("report", "--format=json", trace))

    def get_size(self, name):
        return (self.directory / name).stat().st_size

    def detect_perf(self):
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            self.measure_cpu(*PERF_RECORD, "--", "true")
            self.has_perf = True

    def print_complete_stacks(self, label):
        """Of the last trace, and of perf's last recording."""
        samples = self.get_report()["samples"]
        n_truncated = sum(function["total_count"] for function in samples["functions"]
                          if function["name"] == "[truncated]")
        percent = 100 - 100 * n_truncated / max(samples["count"], 1)
        perf_cell = ""
        if self.has_perf:
            stacks = self.read_output(*PERF_SCRIPT, "-F", "ip,sym").strip().split("\n\n")
            n_complete = sum(bool(re.search("__libc_start|start_thread|clone", stack)) for stack in stacks)
            perf_cell = f"{100 * n_complete / len(stacks):.1f} %"
        print_row(f"complete stacks: {label}", f"{percent:.1f} %", perf_cell, "at least 99 %", percent >= 99)

    def measure_startup(self):
        def measure_ms(*argv):
            durations = []
            for _ in range(self.n_rounds):
                start = time.monotonic()
                self.measure_cpu(*argv, "--", "true")
                durations.append(time.monotonic() - start)
            return f"{1000 * statistics.median(durations):.1f} ms"

        print_row("a recording of `true`", measure_ms(*self.record),
                  measure_ms(*PERF_RECORD) if self.has_perf else "")
        print_row("  without samples and states",
                  measure_ms(*self.record, "--sample-rate=0", "--no-thread-states"))

    def measure_recording_cpu(self, *command):
        """Returns the CPU seconds of the collector, and those of `command`."""
        with self.start_process(*self.record, "--", *command) as process:
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            # The id that clock_getcpuclockid() returns. The clock excludes child processes.
            collector = time.clock_gettime(~process.pid << 3 | 2)
            return collector, wait_for_cpu_time(process) - collector

    def measure_sqlite(self):
        """Interference only adds CPU time, so the fastest rounds are compared."""
        rounds = [(*self.measure_recording_cpu(*self.sqlite), self.measure_cpu(*self.sqlite))
                  for _ in range(self.n_rounds)]
        collector, program, bare = map(min, zip(*rounds))
        bare_rounds = [seconds for _, _, seconds in rounds]
        percent = 100 * ((collector + program) / bare - 1)
        perf_percent = math.nan
        if self.has_perf:
            recorded = self.measure_cpu(*PERF_RECORD, "--", *self.sqlite) + self.measure_cpu(*PERF_SCRIPT)
            perf_percent = 100 * (recorded / statistics.median(bare_rounds) - 1)

        print_row(f"CPU added: sqlite3 for {bare:.1f} s", f"{percent:.1f} %",
                  f"{perf_percent:.1f} %" if self.has_perf else "", "at most 3 %", percent <= 3)
        print_row("  by the collector", f"{100 * collector / bare:.1f} %")
        print_row("  within the program", f"{100 * (program / bare - 1):.1f} %")
        print_row("  range of the rounds without a profiler", f"{100 * (max(bare_rounds) / bare - 1):.1f} %")
        if self.has_perf:
            print_row("  as a fraction of perf's", f"{percent / perf_percent:.2f}", "", "at most 0.25",
                      percent <= perf_percent / 4)
        self.print_complete_stacks("sqlite3")

    @contextlib.contextmanager
    def measure_sample_size(self):
        """Records during the `with` block, which therefore must not measure time."""
        perf_cell = ""
        if self.has_perf:
            n_samples = len(self.read_output(*PERF_SCRIPT, "-F", "tid").split())
            perf_cell = f"{self.get_size(PERF_DATA) / max(n_samples, 1):.0f}"

        script = self.directory / "repeated.sql"
        script.write_text(SQL.format(n_rows=300_000) * math.ceil(10 * self.seconds))
        with self.start_process(self.recorder.prof_trace, "record", "-o", LONG_TRACE, "--no-thread-states",
                                f"--duration={max(self.seconds, 0.5)}s",
                                "--", "sqlite3", ":memory:", f".read {script.name}") as process:
            yield
            process.wait()

        size = self.get_size(LONG_TRACE) / max(self.get_report(LONG_TRACE)["samples"]["count"], 1)
        print_row(f"bytes a sample: sqlite3 for {self.seconds:g} s", f"{size:.1f}", perf_cell,
                  "at most 30", size <= 30)

    def compare_shares(self):
        """Both profilers sample one run. Only exported functions have the same name in both."""
        self.measure_cpu(*self.record, "--", *PERF_SAMPLER, "-F", "997", "--", *self.sqlite)
        ours = collections.Counter({function["name"]: function["self_count"]
                                    for function in self.get_report()["samples"]["functions"]
                                    if "sqlite3" in function["module"]})
        lines = self.read_output(*PERF_SCRIPT, "-F", "ip,sym,dso").splitlines()
        perfs = collections.Counter(line.split()[1] for line in lines if "sqlite3" in line.split()[-1])

        for name in [name for name, _ in ours.most_common() if "+0x" not in name][:3]:
            share, perf_share = ours[name] / ours.total(), perfs[name] / max(perfs.total(), 1)
            limit = 3 * math.sqrt(2 * share * (1 - share) / ours.total())
            print_row(f"share of samples: {name}", f"{100 * share:.1f} %", f"{100 * perf_share:.1f} %",
                      f"within {100 * limit:.1f} points", abs(share - perf_share) <= limit)

    def measure_recursion(self):
        command = ["--", self.workload, "recursion", max(int(1000 * self.scale), 50)]
        self.measure_cpu(*self.record, *command)
        if self.has_perf:
            self.measure_cpu(*PERF_RECORD, *command)
        self.print_complete_stacks("a 200-deep recursion")

    def measure_faults(self):
        command = [self.workload, "faults", max(int(250_000 * self.scale), 10_000)]
        ratios = [self.measure_cpu(*self.record, "--", *command) / self.measure_cpu(*command)
                  for _ in range(min(self.n_rounds, 3))]
        print_row("CPU added: nothing but page faults", f"{100 * (statistics.median(ratios) - 1):.1f} %")

    def compare_states(self):
        """A thread that sleeps, and then waits for a CPU that another thread occupies."""
        n_wakeups = max(int(300 * self.scale), 20)
        with self.start_process(*self.record, "--", self.workload, "delayed-wakeups", n_wakeups,
                                stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            tid = int(process.stdout.readline())
            wait_until(lambda: "\nState:\tS" in Path(f"/proc/{tid}/status").read_text(), process)
            run_ns, wait_ns, _ = read_schedstat(tid, tid)
            process.communicate()

        [states] = [thread["states"] for thread in self.get_report()["threads"] if thread["tid"] == tid]
        for name, expected_ns in ("running", run_ns), ("runnable", wait_ns):
            percent = 100 * states[f"{name}_ns"] / max(expected_ns, 1)
            print_row(f"{name} time, against schedstat's {expected_ns / 1e6:.0f} ms", f"{percent:.1f} %", "",
                      "95 to 105 %", 95 <= percent <= 105)

    @contextlib.contextmanager
    def attach_profiler(self, output, *argv):
        (self.directory / output).unlink(missing_ok=True)
        with self.start_process(*argv) as process:
            wait_until((self.directory / output).exists, process)
            time.sleep(0.3)
            yield
            process.send_signal(signal.SIGINT)
            process.wait()

    def measure_throughput(self, n_requests=100_000, n_clients=50):
        output = self.read_output("redis-benchmark", "-s", "redis.sock", "-t", "set", "--csv",
                                  "-c", n_clients, "-n", max(int(n_requests * self.scale), 5000))
        return float(output.splitlines()[-1].split(",")[1].strip('"'))

    def measure_redis(self):
        # One binary has several names. The package that has this name would also start a service.
        (self.directory / "redis-server").symlink_to(shutil.which("redis-check-rdb"))
        command = ["./redis-server", "--port", "0", "--unixsocket", "redis.sock", "--save", ""]
        with self.start_process(*command) as server:
            wait_until((self.directory / "redis.sock").exists, server)
            ours, perfs = [], []
            for index in range(self.n_rounds):
                with self.attach_profiler(TRACE, *self.record, "--attach", server.pid):
                    recorded = self.measure_throughput()
                bare = self.measure_throughput()
                ours.append(100 * recorded / bare)
                if self.has_perf and index % 2 == 0:
                    with self.attach_profiler(PERF_DATA, *PERF_RECORD, "-p", server.pid):
                        perfs.append(100 * self.measure_throughput() / bare)

            percent = statistics.median(ours)
            print_row("throughput: redis-server, attached", f"{percent:.1f} %",
                      f"{statistics.median(perfs):.1f} %" if perfs else "", "at least 97 %", percent >= 97)
            print_row("  range of the rounds", f"{min(ours):.0f} to {max(ours):.0f}")
            self.print_complete_stacks("redis-server")

            with self.attach_profiler(TRACE, *self.record, "--sample-rate=0", "--attach", server.pid):
                n_switches = -read_schedstat(server.pid, server.pid)[2]
                self.measure_throughput(n_clients=10)
                self.measure_throughput(n_requests=20_000, n_clients=1)
                n_switches += read_schedstat(server.pid, server.pid)[2]
            size = self.get_size(TRACE) / max(n_switches, 1)
            print_row("bytes a context switch, out and in: redis-server", f"{size:.1f}", "",
                      "at most 4", size <= 4)

    def run_all(self):
        print("Thread states and stack samples, at the defaults\n")
        if not has_perf_events(self.recorder.record_command("true")):
            print("  not measured: perf_event_open is refused")
            return

        self.detect_perf()
        print_row("", "prof-trace", "perf")
        self.measure_startup()
        if shutil.which("sqlite3"):
            self.measure_sqlite()
            with self.measure_sample_size():
                if self.has_perf:
                    self.compare_shares()
        if shutil.which("redis-check-rdb") and shutil.which("redis-benchmark"):
            self.measure_redis()
        self.measure_recursion()
        self.measure_faults()
        self.compare_states()

        for name in "sqlite3", "redis-check-rdb", "redis-benchmark":
            if not shutil.which(name):
                print(f"  {name} is skipped: it is not installed")
        if not self.has_perf:
            print("  perf is skipped: it is not installed, or cannot record")
        if self.recorder.is_root:
            print("  Measured as root, because other users cannot read the build directory.")
        print("  The part `stalls` measures causes, and `paint` the drawing of samples and switches.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build directory")
    parser.add_argument("directory", type=Path, help="where to create a temporary directory")
    parser.add_argument("--seconds", type=float, default=FULL_SECONDS,
                        help="the duration of the longest recording; below %(default)s, all workloads shrink")
    arguments = parser.parse_args()

    # So that the temporary directory is removed, and the server stopped.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with tempfile.TemporaryDirectory(dir=arguments.directory.resolve()) as directory:
        Benchmark(arguments.build.resolve(), Path(directory), arguments.seconds).run_all()


if __name__ == "__main__":
    main()
