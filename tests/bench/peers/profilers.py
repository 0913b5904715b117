"""How each profiler is built into the workload, run, and asked what it recorded."""

import contextlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

BENCH = Path(__file__).resolve().parent.parent
HEADERS = BENCH.parent.parent / "libcapture/include"
CC = shlex.split(os.environ.get("CC", "cc"))
CXX = shlex.split(os.environ.get("CXX", "c++"))


class Absent(Exception):
    """The profiler cannot be run on this machine."""


class Failure(Exception):
    """It could, and something went wrong."""


@contextlib.contextmanager
def scratch_directory(parent):
    """A script's directory, which is removed however the script ends. A Failure ends it with its message."""
    sys.stdout.reconfigure(line_buffering=True)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(1))

    try:
        with tempfile.TemporaryDirectory(prefix="prof-viewer-bench-", dir=Path(parent).resolve()) as name:
            yield Path(name)
    except Failure as failure:
        sys.exit(f"bench: {failure}")


def call(*command, cwd=None):
    """Returns the command's standard output, as bytes."""
    result = subprocess.run([str(word) for word in command], cwd=cwd, stdin=subprocess.DEVNULL,
                            capture_output=True)
    if result.returncode != 0:
        raise Failure(f"{shlex.join(result.args)} ended with status {result.returncode}:\n"
                      + result.stderr.decode(errors="replace")[-2000:])
    return result.stdout


def require_commands(*names):
    for name in names:
        if shutil.which(name) is None:
            raise Absent(f"there is no {name}")


def require_package(name):
    """Returns the flags to build with it."""
    require_commands("pkg-config")
    try:
        return shlex.split(call("pkg-config", "--cflags", "--libs", name).decode())
    except Failure:
        raise Absent(f"pkg-config does not know {name}") from None


def require_namespaces(*flags):
    """Returns the words that run a command in them."""
    require_commands("unshare")
    for words in (["unshare", *flags], ["unshare", "--map-root-user", *flags]):
        if subprocess.run([*words, "true"], capture_output=True).returncode == 0:
            return words
    raise Absent("it is run only in namespaces of its own, and unshare cannot make them")


class Profiler:
    """A run's files go to the current directory of its command, which is empty."""

    name = ""
    note = ""
    writes_files = True

    def __init__(self, build, directory):
        """Builds the workload in `directory`, or raises Absent."""
        self.build = build
        self.program = directory / re.sub(r"\W", "-", self.name)
        self.prepare()

    def prepare(self):
        raise NotImplementedError

    def command(self, arguments):
        return [self.program, *arguments]

    def count_zones(self, directory):
        raise NotImplementedError

    def compile(self, header, zone_flags=(), libraries=(), compiler=CC):
        require_commands(CC[0], compiler[0])
        common = ["-O2", "-D_GNU_SOURCE", "-pthread", f"-I{BENCH}", f"-I{HEADERS}"]
        peer = [f'-DBENCH_PEER="peers/{header}"'] if header else []
        zones, driver = f"{self.program}-zones.o", f"{self.program}-driver.o"

        call(*compiler, *common, *peer, *zone_flags, "-c", BENCH / "bench-zones.c", "-o", zones)
        call(*CC, *common, "-c", BENCH / "bench-workload.c", "-o", driver)
        call(*compiler, "-pthread", driver, zones, *libraries, "-o", self.program)


def link_with(directory, name):
    return [f"-L{directory}", f"-l{name}", f"-Wl,-rpath,{directory}"]


class Capture(Profiler):
    name = "libcapture"

    def prepare(self):
        self.compile(None, libraries=link_with(self.build / "libcapture/probe", "capture"))

    def command(self, arguments):
        return [self.build / "viewer/cli/prof-trace", "record", "-o", "trace", "--", self.program, *arguments]

    def count_zones(self, directory):
        report = call(self.build / "viewer/cli/prof-trace", "report", "--format=json", directory / "trace")
        return json.loads(report)["spans"]


class CaptureHooks(Capture):
    name = "libcapture-hooks"

    def prepare(self):
        directory = self.build / "libcapture/hooks"
        if not (directory / "libcapture-hooks.so").exists():
            raise Absent("it was not built")
        self.compile("functions.h", ["-finstrument-functions"],
                     link_with(directory, "capture-hooks") + [f"-Wl,-rpath-link,{directory.parent}/probe"])


class Tracy(Profiler):
    name = "Tracy"
    note = "its client alone, with no viewer: the queue grows, and nothing is sent or stored"
    writes_files = False

    def prepare(self):
        prefix = self.build / "tracy"
        if not (prefix / "lib/libTracyClient.so").exists():
            raise Absent(f"its client is not in {prefix}; ./dev bench puts it there if there is micromamba")

        # The client listens on a port, and broadcasts.
        self.unshare = require_namespaces("--net")
        self.compile("tracy.h", ["-x", "c++", "-DTRACY_ENABLE", f"-I{prefix}/include/tracy"],
                     link_with(prefix / "lib", "TracyClient"), CXX)

    def command(self, arguments):
        return [*self.unshare, self.program, *arguments]


class Lttng(Profiler):
    name = "LTTng-UST"

    def prepare(self):
        flags = require_package("lttng-ust")
        require_commands("lttng", "lttng-sessiond", "babeltrace2")
        if any(Path(hidden) in self.program.parents for hidden in ("/run", "/dev/shm")):
            raise Absent("it is given its own /run and /dev/shm, which would hide this --directory")

        self.unshare = require_namespaces("--net", "--mount", "--pid", "--fork", "--kill-child")
        self.compile("lttng.h", flags, flags)

    def command(self, arguments):
        return [*self.unshare, "sh", BENCH / "peers/lttng.sh", self.program, *arguments]

    def count_zones(self, directory):
        text = call("babeltrace2", directory / "trace", "-c", "sink.utils.counter", "-p", "step=+0").decode()
        return int(re.search(r"(\d+) Event messages?", text)[1]) / 2


class Sysprof(Profiler):
    name = "sysprof-capture"

    def prepare(self):
        flags = require_package("sysprof-capture-4")
        self.compile("sysprof.h", flags, flags)
        call(*CC, "-O2", "-w", "-DCOUNT_MARKS", "-x", "c", BENCH / "peers/sysprof.h", "-x", "none", *flags,
             "-o", f"{self.program}-count")

    def count_zones(self, directory):
        return int(call(f"{self.program}-count", *directory.glob("*.syscap")))


class Uftrace(Profiler):
    name = "uftrace"

    def prepare(self):
        require_commands("uftrace")
        self.compile("functions.h", ["-finstrument-functions"])

    def command(self, arguments):
        return ["uftrace", "record", "--no-libcall", "--no-event", "-d", "trace", self.program, *arguments]

    def count_zones(self, directory):
        text = call("uftrace", "report", "--no-pager", "--color=no", "-f", "call", "-d", directory / "trace")
        return sum(map(int, re.findall(r"^ *(\d+) +(?:empty|inner|outer)\b", text.decode(), re.MULTILINE)))


ALL = [Capture, Tracy, Lttng, Sysprof, CaptureHooks, Uftrace]
