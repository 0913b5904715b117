"""bench-python.py N_ROUNDS N_BLOCKS: the Python program that the benchmark measures.

It writes what bench-workload does, with a `with` block on a lock in place of the counter reads.
"""

import struct
import sys
import threading
import time

import capture


def run_locks(n_blocks):
    lock = threading.Lock()
    for _ in range(n_blocks):
        with lock:
            pass


def run_zones(n_blocks):
    for _ in range(n_blocks):
        with capture.zone("empty"):
            pass


def measure(run, n_blocks):
    cpu_ns, wall_ns = time.thread_time_ns(), time.monotonic_ns()
    run(n_blocks)
    return (time.monotonic_ns() - wall_ns) / n_blocks, (time.thread_time_ns() - cpu_ns) / n_blocks


def main(n_rounds, n_blocks):
    for _ in range(n_rounds):
        costs = measure(run_locks, n_blocks) + measure(run_zones, n_blocks)
        sys.stdout.buffer.write(struct.pack("4d", *costs))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
