"""bench-windows.py BUILD DIRECTORY N_ZONES: measures a zone in a Windows program under Wine.

Each figure is the elapsed time of the fastest round, so that it includes the waits for Wine's server."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(SOURCE / "tests/support"))
import wine  # noqa: E402

MAX_RATIO = 1.5
MODES = {"idle": {}, "self-recording": {"CAPTURE_OUTPUT": "out"},
         "flight recorder": {"CAPTURE_FLIGHT": "16M"}}


def measure_modes(session, build, directory, library, n_zones):
    for mode, variables in MODES.items():
        output = subprocess.check_output([*session.command, f"{library}.exe", str(n_zones)], cwd=directory,
                                         env={**os.environ, **session.environment, **variables})
        rounds = [tuple(map(float, line.split())) for line in output.splitlines()]
        reads_ns, zone_ns = map(min, zip(*rounds))
        verdict = "" if mode == "idle" else "met" if zone_ns <= MAX_RATIO * reads_ns else "MISSED"
        print(f"  {library:8}{mode:18}{reads_ns:9.1f}{zone_ns:9.1f}{zone_ns / reads_ns:9.2f} {verdict}")

        if "CAPTURE_OUTPUT" in variables:
            report = json.loads(subprocess.check_output(
                [build / "viewer/cli/prof-trace", "report", "--format=json", directory / "out"]))
            if report["events"][0]["count"] != len(rounds) * n_zones:
                sys.exit("bench-windows.py: zones are missing from the trace")
            (directory / "out").unlink()


def main(build, parent, n_zones):
    print(f"Windows, under Wine: an empty zone, in ns; at most {MAX_RATIO} × the reads")
    if missing := wine.find_missing_tool():
        print(f"  not measured: {missing} is not installed")
        return

    print(f"  {'library':8}{'mode':18}{'2 reads':>9}{'zone':>9}{'ratio':>9}", flush=True)
    with tempfile.TemporaryDirectory(dir=parent) as name:
        directory = Path(name).resolve()
        prefix = wine.install_library(directory)
        with wine.Wine(directory, prefix / "bin") as session:
            for library in "shared", "static":
                flags = wine.get_flags(prefix, library == "static")
                wine.run_build_step(f"{wine.TRIPLE}-gcc", "-O2", SOURCE / "tests/windows/zone-cost.c", *flags,
                                    "-o", directory / f"{library}.exe")
                measure_modes(session, build, directory, library, n_zones)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
