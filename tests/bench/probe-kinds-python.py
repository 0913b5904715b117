"""probe-kinds-python.py KIND regular|irregular N_EVENTS: the workloads of probe-kinds.c in Python.

It prints what that program does, with 0 for the counter reads, which Python cannot time.
"""

import random
import sys
import time

import capture

N_ROUNDS = 21
NAMES = [f"shaders/pass-{index}.spv" for index in range(100_000)]


def run_zone(values):
    for _ in values:
        with capture.zone("zone"):
            pass


def run_data(values):
    for value in values:
        with capture.zone("zone"):
            capture.data("zone", value)


def run_work(values):
    for value in values:
        with capture.zone("zone"):
            capture.work(value, 64)


def run_integer(values):
    for value in values:
        with capture.zone("zone", key=value):
            pass


def run_real(values):
    for value in values:
        with capture.zone("zone", key=value * 0.25):
            pass


def run_text(values):
    for value in values:
        with capture.zone("zone", key=NAMES[value % 1000]):
            pass


def run_counter(values):
    for value in values:
        capture.counter("counter", value)


def run_mark(values):
    for _ in values:
        capture.mark("mark")


def run_frame(values):
    for _ in values:
        capture.frame("frame")


def run_span(values):
    for _ in values:
        with capture.span("span"):
            pass


def run_span_attribute(values):
    for value in values:
        with capture.span("span", key=value):
            pass


def run_timer(values):
    timer = capture.Timer("timer")
    for _ in values:
        with timer:
            pass


def run_flow(values):
    for value in values:
        capture.flow_out(value)
        capture.flow_in(value)


def run_log(values):
    for value in values:
        capture.log("log", f"read {value} bytes from slot {value % 64}")


def run_few_names(values):
    for value in values:
        with capture.zone(NAMES[value % 10]):
            pass


def run_many_names(values):
    for value in values:
        with capture.zone(NAMES[value % 100_000]):
            pass


def main(kind, pattern, n_events):
    run = globals()["run_" + kind.replace("-", "_")]
    n_events = int(n_events) // N_ROUNDS

    for first in range(0, n_events * N_ROUNDS, n_events):
        values = range(first, first + n_events)
        if pattern == "irregular":
            values = [random.getrandbits(20) for _ in values]
        start_ns = time.thread_time_ns()
        run(values)
        print(0, (time.thread_time_ns() - start_ns) / n_events)
    print(time.process_time_ns())


if __name__ == "__main__":
    main(*sys.argv[1:])
