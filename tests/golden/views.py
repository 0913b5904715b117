"""Takes snapshots of the stable output of prof-trace for a trace, and compares them."""

import csv
import gzip
import io
import json
import math
import re
import shutil
import subprocess
from pathlib import Path

from harness import TIMEOUT_S, PROF_TRACE

# These are promised only to within 1 % of the truth, on either side.
ESTIMATES = {"p50_ns", "p90_ns", "p99_ns"}


def list_releases():
    """Always includes 1.0, so that no test passes on an empty list."""
    here = Path(__file__).resolve().parent
    return sorted({here / "1.0", *here.glob("[0-9]*.[0-9]*")})


def unpack(release, directory):
    """Copies a release's files to where a test may change them."""
    shutil.copytree(release / "files", directory, copy_function=shutil.copyfile)
    directory.chmod(0o700)
    for path in list(directory.glob("*.gz")):
        path.with_suffix("").write_bytes(gzip.decompress(path.read_bytes()))
        path.unlink()
    return directory


def run(*arguments, directory):
    result = subprocess.run([PROF_TRACE, *arguments], cwd=directory, capture_output=True, timeout=TIMEOUT_S)
    if result.returncode != 0:
        raise AssertionError(f"prof-trace {' '.join(arguments)}: {result.stderr.decode()}")
    return result.stdout.decode()


def run_with_format(path, command, format_name):
    return run(command, f"--format={format_name}", path.name, directory=path.parent)


def extract_references(sentence):
    """A warning may be reworded, but must reference the same names and source locations."""
    return sorted(re.findall(r"“.*?”|[\w-]+\.c:\d+", sentence))


def list_spans(path):
    rows = csv.DictReader(io.StringIO(run_with_format(path, "report", "spans-csv")))
    return sorted(rows, key=lambda row: (int(row["start_ns"]), row["name"], row["depth"], row["tid"]))


def has_timeline(path):
    return not path.name.startswith("weighs-")


def take_snapshot(path):
    report = json.loads(run_with_format(path, "report", "json"))
    report["warnings"] = sorted(map(extract_references, report["warnings"]))
    # It is a derived result, not data in the file.
    report.pop("imbalance", None)
    if not has_timeline(path):
        return {"report": report, "folded": sorted(run_with_format(path, "report", "folded").splitlines())}

    log = json.loads(run_with_format(path, "log", "json"))
    for entry in log["entries"]:
        entry["text"] = extract_references(entry["text"]) if entry["kind"] == "warning" else entry["text"]

    # Only this export shows flows, the times of DATA, and when the losses were.
    timed_events = [{key: event[key] for key in ("ph", "pid", "tid", "ts", "args")}
                    for event in json.loads(run_with_format(path, "report", "chrome"))["traceEvents"]
                    if event["ph"] in "sf" or {"data_ns", "lost"} & event["args"].keys()]
    timed_events.sort(key=lambda event: (event["ts"], event["ph"]))
    return {"report": report, "log": log, "bookmarks": json.loads(run_with_format(path, "bookmarks", "json")),
            "spans": list_spans(path), "moments": timed_events}


def take_recording_snapshot(path):
    """The same for a segment, without the fields that depend on its holder or on the attach time."""
    spans = list_spans(path)
    origin = int(spans[0]["start_ns"])
    for span in spans:
        del span["pid"]
        span.update({key: str(int(span[key]) - origin) for key in ("start_ns", "end_ns") if span[key]})

    report = json.loads(run_with_format(path, "report", "json"))
    return {"spans": spans, "lost": report["lost"], "unmatched_ends": report["unmatched_ends"],
            "warnings": sorted(map(extract_references, report["warnings"])),
            "labels": [[process[key] for key in ("rank", "device")] for process in report["processes"]]}


def list_changes(old, new, location=""):
    """Yields each value of `old` that `new` lacks or has changed. An object may have gained members."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            if key in new:
                yield from list_changes(old[key], new[key], f"{location}/{key}")
            else:
                yield f"{location}/{key} is gone"
    elif isinstance(old, list) and isinstance(new, list):
        if len(old) != len(new):
            yield f"{location} had {len(old)} items, and has {len(new)}"
        for i, pair in enumerate(zip(old, new)):
            yield from list_changes(*pair, f"{location}/{i}")
    else:
        tolerance = 0.02 if location.rpartition("/")[2] in ESTIMATES else 1e-9 if type(old) is float else 0
        is_near = tolerance and type(old) is type(new) and old is not None and math.isclose(
            old, new, rel_tol=tolerance)
        if not is_near and (type(old), old) != (type(new), new):
            yield f"{location} was {old!r}, and is {new!r}"
