"""make.py RELEASE: makes the golden files of a new release, such as 1.1, with the build in $PV_BUILD_DIR.

It never changes the directory of an earlier release. Run it with tests/support on PYTHONPATH."""

import contextlib
import gzip
import json
import mmap
import os
import resource
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import holder
import names
import views
from harness import BUILD
from reader import segment

HERE = Path(__file__).resolve().parent
PROGRAMS = BUILD / "tests/golden"
HOST = "golden"
MIN_BUFFER_SIZE = 256 * 1024


def open_segment(pid):
    links = Path(f"/proc/{pid}/fd").iterdir()
    return os.open(next(link for link in links if "memfd:libcapture" in os.readlink(link)), os.O_RDWR)


@contextlib.contextmanager
def start(scenario, directory, limit=None, **variables):
    """Yields the pid of every-probe, and a function that runs its scenario and waits for it."""
    def run_scenario():
        process.stdin.write(b"\n")
        process.stdout.readline()

    def set_limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    with subprocess.Popen([PROGRAMS / "every-probe", scenario], cwd=directory, env=variables, bufsize=0,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          preexec_fn=set_limit if limit else None) as process:
        process.stdout.readline()
        yield process.pid, run_scenario


def make_raw(scenario, directory, name, **options):
    with start(scenario, directory, CAPTURE_OUTPUT=name, **options) as (_, run_scenario):
        run_scenario()


def make_segment(directory):
    """Under a collector that never reads, so that the pool runs out."""
    with start("overflow", directory, CAPTURE_BUFFER=str(MIN_BUFFER_SIZE), PMI_RANK="2",
               CAPTURE_DEVICE_ID="0") as (pid, run_scenario):
        fd = open_segment(pid)
        holder.lock(fd, segment.COLLECTOR_LOCK)
        with mmap.mmap(fd, 0) as memory:
            holder.put(memory, segment.LAST_EPOCH, 1)
            holder.put(memory, segment.ACTIVE_EPOCH, 1)
            run_scenario()
            (directory / "overflow.segment").write_bytes(memory)
        os.close(fd)


def make_flight(directory):
    with start("fly", directory, CAPTURE_BUFFER=str(MIN_BUFFER_SIZE),
               CAPTURE_FLIGHT=str(MIN_BUFFER_SIZE)) as (pid, run_scenario):
        run_scenario()
        # This leaves retained chunks.
        views.run("snapshot", "-o", "snapshot.pvtrace", str(pid), directory=directory)
        with open(open_segment(pid), "rb") as file:
            (directory / "flight.segment").write_bytes(file.read())


def make_files(directory):
    subprocess.run([PROGRAMS / "every-entry"], cwd=directory, check=True)
    views.run("export", "-o", "range.pvtrace", "--from=55us", "--to=305us", "timeline.pvtrace",
              directory=directory)

    make_raw("fork", directory, "parent.raw", PMI_RANK="2", CAPTURE_DEVICE_ID="0")
    next(directory.glob("parent.*.raw")).rename(directory / "child.raw")
    make_raw("exit", directory, "counter.raw")
    make_raw("kill", directory, "killed.raw", CAPTURE_CLOCK="monotonic")
    make_raw("overflow", directory, "no-room.raw", limit=MIN_BUFFER_SIZE)
    views.run("bookmarks", "--add=beside the file", "--from=50us", "parent.raw", directory=directory)

    make_segment(directory)
    make_flight(directory)


def get_expected(path):
    if path.suffix != ".segment":
        return views.take_snapshot(path)

    with tempfile.TemporaryDirectory() as directory:
        views.run("record", "-o", "out.pvtrace", "--", sys.executable, str(HERE / "holder.py"), str(path),
                  directory=directory)
        return views.take_recording_snapshot(Path(directory, "out.pvtrace"))


def format_json(value, indent=""):
    """A line for each item of a list, so that it is short and can still be read."""
    if isinstance(value, dict) and value:
        items = [f"{json.dumps(key)}: {format_json(item, indent + ' ')}" for key, item in value.items()]
    elif isinstance(value, list) and value:
        items = [json.dumps(item, ensure_ascii=False, separators=(",", ":")) for item in value]
    else:
        return json.dumps(value)

    opening, closing = "{}" if isinstance(value, dict) else "[]"
    return opening + ",".join(f"\n{indent} {item}" for item in items) + closing


def make_release(release, scratch):
    files = scratch / "files"
    files.mkdir()
    make_files(files)
    expected = {path.name: get_expected(path) for path in files.iterdir() if path.suffix != ".bookmarks"}

    (scratch / "expected").mkdir()
    for name, view in expected.items():
        (scratch / "expected" / f"{name}.json").write_text(format_json(view) + "\n")
    for path in [*files.glob("*.raw"), *files.glob("*.segment")]:
        path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
        path.unlink()

    (scratch / "names.txt").write_text(names.format_list(scratch))
    shutil.copytree(scratch, release)
    release.chmod(0o755)


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    release = HERE / sys.argv[1]
    if release.exists():
        sys.exit(f"{release} exists, and a release's files are never made again.")

    # Namespaces keep this machine's name and pids out of the files.
    if os.getpid() != 1:
        os.execvp("unshare", ["unshare", "--map-root-user", "--uts", "--pid", "--fork", "--mount-proc",
                              sys.executable, "-B", *sys.argv])
    socket.sethostname(HOST)
    os.environ["LC_ALL"] = "C.UTF-8"
    with tempfile.TemporaryDirectory() as scratch:
        make_release(release, Path(scratch))


if __name__ == "__main__":
    main()
