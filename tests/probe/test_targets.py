"""The cases of test_scenarios.py again: with clock_gettime, with musl, and under qemu-user.

The probe needs libc alone, so it is cross-compiled by itself, and recorded by the native prof-trace."""

import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import test_sandbox
import test_scenarios as cases
from harness import SOURCE, main
from scenario import Scenario

BUILD_DIRECTORY = tempfile.TemporaryDirectory(prefix="prof-trace-targets-")

# Meson points this at the native libcapture, which musl would prefer to its own.
os.environ.pop("LD_LIBRARY_PATH", None)


@functools.cache
def build(triple):
    """Returns a directory with the plug-ins, and a script that runs the scenarios."""
    directory = Path(BUILD_DIRECTORY.name) / triple
    directory.mkdir()
    compiler = [f"{triple}-gcc", "-O2", "-Wall", "-Wextra", "-Werror", "-Wno-unused-parameter",
                "-Wno-missing-field-initializers", "-D_GNU_SOURCE", "-D_FILE_OFFSET_BITS=64", "-fPIC",
                f"-I{SOURCE}/libcapture", f"-I{SOURCE}/libcapture/include", "-L.", f"-Wl,-rpath,{directory}"]
    tests = SOURCE / "tests/probe"

    for arguments in (["-shared", "-fvisibility=hidden", "-Wl,-z,nodelete,-z,now", "-o", "libcapture.so",
                       "-DCAPTURE_IS_SHARED", f"-Wl,--version-script={SOURCE}/libcapture/probe/exports.map",
                       *(path for path in SOURCE.glob("libcapture/probe/*.c") if "static" not in path.name)],
                      ["-o", "scenarios", *tests.glob("scenarios*.c"), "-lcapture"],
                      *(["-shared", f'-DCAPTURE_GROUP="{group}"', "-o", f"libplug-in-{group}.so",
                         tests / "plug-in.c", "-lcapture"] for group in "ab")):
        subprocess.run(compiler + arguments, cwd=directory, check=True)

    (directory / "run").write_text(
        f'#!/bin/sh\nexec qemu-{triple.split("-")[0]} -L /usr/{triple} "{directory}/scenarios" "$@"\n')
    (directory / "run").chmod(0o755)
    return directory


class Emulated(Scenario):
    triple = None

    def setUp(self):
        super().setUp()
        for tool in (f"{self.triple}-gcc", f"qemu-{self.triple.split('-')[0]}"):
            if not shutil.which(tool):
                self.skipTest(f"{tool} is not installed")
        self.plug_ins = build(self.triple)
        self.program = self.plug_ins / "run"


class Musl(Scenario):
    def setUp(self):
        super().setUp()
        if not shutil.which("musl-gcc"):
            self.skipTest("musl-gcc is not installed")
        self.plug_ins = build("musl")
        self.program = self.plug_ins / "scenarios"


class Fallback(Scenario):
    environment = {"CAPTURE_CLOCK": "monotonic"}


class Aarch64(Emulated):
    triple = "aarch64-linux-gnu"


class Arm32(Emulated):
    triple = "arm-linux-gnueabihf"


# These run no scenario, or test the collector alone, at some length.
NATIVE = ["manuals_example", "plain_process", "daemon", "twelve_busy_threads"]

# The emulator cannot run a new program, has a thread and descriptors of its own, does not wipe memory at
# a fork, and creates threads slowly.
NOT_EMULATED = ["exec_", "spawn", "gains_no_thread", "test_footprint", "without_fork_handlers",
                "garbage", "eleven_thousand", "many_threads"]


def add_class(target, case, excluded, *bases):
    """Adds the tests of `case`, but those whose names contain a word of `excluded`."""
    name = f"{target.__name__}_{case.__name__}"
    dropped = {test: None for test in dir(case) if any(word in test for word in excluded)}
    globals()[name] = type(name, (target, *bases, case), dropped)


for each in (cases.Macros, cases.Host, cases.Pool, cases.SelfRecording):
    add_class(Fallback, each, [*NATIVE, "eleven_thousand", "many_threads", "garbage"])
    add_class(Arm32, each, NATIVE + NOT_EMULATED)

    # A collector cannot read another processor's counter, but a program that records itself needs none.
    add_class(Aarch64, each, NATIVE + NOT_EMULATED, *([] if each is cases.SelfRecording else [Fallback]))
for each in (cases.Macros, cases.Host, cases.Pool, cases.SelfRecording, test_sandbox.Seccomp,
             test_sandbox.MemoryLimits, test_sandbox.DroppedPrivileges):
    add_class(Musl, each, [*NATIVE, "garbage"])
del each


class ForeignCounter(Aarch64):
    def test_a_collector_that_cannot_read_it_prints_the_remedy(self):
        if subprocess.check_output(["uname", "-m"]) == b"aarch64\n":
            self.skipTest("it is this machine's own")
        report, _ = self.run_scenario("few-lives")

        self.assertEqual(report["spans"], 0)
        self.assertIn("Start it with CAPTURE_CLOCK=monotonic", report["warnings"][0])


if __name__ == "__main__":
    main()
