"""Measures a zone's CPU cost and the file's size, in full and statistics-only recordings of both kinds.

Arguments: the build directory, a scratch directory, and the number of zones."""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path


def get_child_cpu_ns():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1e9


def main():
    build, zone_count = Path(sys.argv[1]), int(sys.argv[3])
    program = [build / "tests/fixtures/statistics-workload", "zones", str(zone_count)]
    print(f"{'A zone':32}{'thread, ns':>12}{'all CPU, ns':>13}{'file, bytes':>14}")
    with tempfile.TemporaryDirectory(dir=sys.argv[2]) as directory:
        path = Path(directory, "out.pvtrace")
        record = [build / "viewer/cli/prof-trace", "record", "-o", path]
        output = {"CAPTURE_OUTPUT": str(path)}
        for label, prefix, environment in [
            ("record", [*record, "--sample-rate=0", "--no-thread-states", "--"], {}),
            ("record --statistics-only", [*record, "--statistics-only", "--"], {}),
            ("self-recording", [], output),
            ("self-recording, statistics only", [], {**output, "CAPTURE_STATISTICS_ONLY": "1"}),
        ]:
            start_ns = get_child_cpu_ns()
            result = subprocess.run([*prefix, *program], env={**os.environ, **environment}, check=True,
                                    capture_output=True, text=True)
            total_ns = (get_child_cpu_ns() - start_ns) / zone_count
            print(f"{label:32}{float(result.stdout):12.1f}{total_ns:13.1f}{path.stat().st_size:14,}")
            path.unlink()


main()
