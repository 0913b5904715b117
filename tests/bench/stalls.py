#!/usr/bin/env python3
"""Measures how often `prof-trace explain` puts the cause of a planted stall first, with and without perf
events."""

import argparse
import random
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from planted_stalls import EXPECTED_CAUSES, StallRecorder, has_perf_events, list_functions  # noqa: E402

MIN_MS = 5
MAX_MS = 50
TARGET_PERCENT = 95


def is_expected_cause(kind, cause, has_samples):
    if kind == "cpu" and has_samples and "burn_cpu" not in list_functions(cause):
        return False
    return EXPECTED_CAUSES[kind](cause)


def measure_accuracy(recorder, allows_perf, n_stalls):
    """Prints a row, and then each stall whose first cause is wrong."""
    label = "with perf events" if allows_perf else "with perf refused"
    kinds = [kind for kind in EXPECTED_CAUSES if allows_perf or kind != "page_faults"]
    generator = random.Random(1)
    # Log-uniform, since short stalls are the hard ones.
    stalls = [(kinds[index % len(kinds)], round(MIN_MS * (MAX_MS / MIN_MS) ** generator.random(), 1))
              for index in range(n_stalls)]
    generator.shuffle(stalls)

    if has_perf_events(recorder.record_stalls(stalls)) != allows_perf:
        print(f"  {label:<18} not measured: perf_event_open is refused")
        return

    cells = dict.fromkeys(EXPECTED_CAUSES, "-")
    misses = []
    n_right = 0
    for kind in kinds:
        spans = recorder.explain_spans(kind)
        wrong = [span for span in spans
                 if not span["causes"] or not is_expected_cause(kind, span["causes"][0], allows_perf)]
        cells[kind] = f"{len(spans) - len(wrong)}/{sum(stall[0] == kind for stall in stalls)}"
        n_right += len(spans) - len(wrong)
        misses += [(kind, span) for span in wrong]

    percent = 100 * n_right / n_stalls
    verdict = "met" if percent >= TARGET_PERCENT else "MISSED"
    print(f"  {label:<18}" + "".join(f"{cell:>12}" for cell in cells.values())
          + f"{percent:6.0f} %   at least {TARGET_PERCENT} %: {verdict}")
    for kind, span in misses:
        print(f"    {kind} was explained as: " + ", ".join(f"{cause['kind']} {cause['time_ns'] / 1e6:.1f} ms"
                                                           for cause in span["causes"][:3]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build directory")
    parser.add_argument("directory", type=Path, help="where to create a temporary directory")
    parser.add_argument("--count", type=int, default=210, help="the number of stalls (default: %(default)s)")
    arguments = parser.parse_args()

    print(f"Planted stalls of {MIN_MS} to {MAX_MS} ms whose right cause comes first")
    print(" " * 20 + "".join(f"{kind:>12}" for kind in EXPECTED_CAUSES))
    for allows_perf in (True, False):
        with tempfile.TemporaryDirectory(dir=arguments.directory.resolve()) as directory:
            recorder = StallRecorder(arguments.build.resolve(), Path(directory), allows_perf)
            measure_accuracy(recorder, allows_perf, max(arguments.count, len(EXPECTED_CAUSES)))
    if recorder.is_root:
        print("  Measured as root, because other users cannot read the build directory.")


if __name__ == "__main__":
    main()
