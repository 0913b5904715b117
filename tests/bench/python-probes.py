"""python-probes.py: the CPU time of each Python probe, idle and recording.

PYTHONPATH must have the capture package and the empty_context module.
"""

import functools
import time
import timeit

import capture
import empty_context

N_ROUNDS = 9
N_CALLS = 20_000

BASELINE = "with empty_context.create_context('a'): pass"
ZONE = "with capture.zone('a'): pass"
STATEMENTS = [
    BASELINE,
    ZONE,
    "with capture.zone('a', batch=3): pass",
    "with capture.zone('a', user='ana'): pass",
    "with capture.zone('a'): capture.attribute('b', 0.5)",
    "with capture.zone('a'): capture.data('a', 3)",
    "with capture.zone('a'): capture.work(3, bytes=64)",
    "with capture.span('b'): pass",
    "with capture.span('b', batch=3): pass",
    "with timer: pass",
    "plain(1)",
    "in_zone(1)",
    "in_span(1)",
    "capture.counter('c', 3)",
    "capture.mark('d')",
    "capture.frame('e')",
    "capture.flow_out(3); capture.flow_in(3)",
    "capture.log('f', 'read %d bytes of %d', 3, 64)",
]


def plain(value):
    return value


def measure_statements():
    """Returns the minimum over interleaved rounds, in nanoseconds, by statement."""
    names = {"capture": capture, "empty_context": empty_context, "timer": capture.Timer("g"), "plain": plain,
             "in_zone": capture.zone(plain), "in_span": capture.span("h")(plain)}
    create_timer = functools.partial(timeit.Timer, timer=time.thread_time_ns, globals=names)
    timers = [create_timer(statement) for statement in STATEMENTS]
    rounds = [[timer.timeit(N_CALLS) / N_CALLS for timer in timers] for _ in range(N_ROUNDS)]
    return dict(zip(STATEMENTS, map(min, zip(*rounds))))


def main():
    idle_ns = measure_statements()
    with capture.Profiler():
        recording_ns = measure_statements()

    print(f"\n  {'CPU ns a statement':54} {'idle':>7} {'recording':>9}")
    for statement in STATEMENTS:
        print(f"  {statement:54} {idle_ns[statement]:7.0f} {recording_ns[statement]:9.0f}")
    print(f"  An idle zone costs {idle_ns[ZONE] / idle_ns[BASELINE]:.2f} times an empty context manager "
          "(target: 1)")


if __name__ == "__main__":
    main()
