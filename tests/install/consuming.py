"""What the tests of installing share: other people's small projects, and what they should record."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from harness import PROF_TRACE, SOURCE, CliTestCase, get_event_counts, summarize_tree

INSTALL_TESTS = Path(__file__).resolve().parent
EXAMPLES = ["hello.c", "timers.c", "functions.c", "from-inside.c", "crawler.py"]
BUILD_TIMEOUT_S = 3000

# Meson points the first at its own build, which would hide an installation that cannot find its libraries.
for variable in ("LD_LIBRARY_PATH", "PKG_CONFIG_PATH", "G_DEBUG"):
    os.environ.pop(variable, None)

# So that a build in another directory can use what this one has compiled.
os.environ["CCACHE_NOHASHDIR"] = "1"


def run_build_step(*argv, **options):
    """Runs a step of a build. Its output is shown only if it fails."""
    result = subprocess.run([str(word) for word in argv], stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                            timeout=BUILD_TIMEOUT_S, **options)
    if result.returncode != 0:
        raise AssertionError(f"{result.args} failed:\n{result.stdout.decode(errors='replace')}")


def skip_all(reason):
    print(f"1..0 # SKIP {reason}")
    sys.exit()


def list_sonames(path):
    """The sonames that a program or a library itself asks for."""
    section = subprocess.check_output(["readelf", "-d", path], text=True)
    return set(re.findall(r"\(NEEDED\).*\[(.+)\]", section))


class Consumer(CliTestCase):
    prof_trace_path = PROF_TRACE

    def setUp(self):
        super().setUp()
        shutil.copytree(INSTALL_TESTS / "consumer", self.directory, dirs_exist_ok=True)
        for name in EXAMPLES:
            shutil.copy(SOURCE / "libcapture/examples" / name, self.directory)

    def require(self, *tools):
        for tool in tools:
            if not shutil.which(tool):
                self.skipTest(f"{tool} is not installed")

    def run_cli(self, *arguments, **options):
        return self.run_process(self.prof_trace_path, *arguments, **options)

    def build_with_meson(self, *options, env=None):
        (self.directory / "subprojects").mkdir()
        (self.directory / "subprojects/prof-viewer").symlink_to(SOURCE)
        self.run_process("meson", "setup", *options, "build", env=env)
        run_build_step("ninja", "-C", self.directory / "build")

    def build_with_cmake(self, prefix, *options):
        self.require("cmake")
        self.run_process("cmake", "-G", "Ninja", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", *options)
        run_build_step("ninja", "-C", self.directory / "build")

    def record(self, *command):
        self.run_cli("record", "-o", "out.pvtrace", "--", *command)
        return self.get_report("out.pvtrace")

    def check_hello(self, program):
        self.assertEqual(summarize_tree(self.record(program)["threads"][0]["tree"]),
                         {"main": (1, {"nap": (100, {})})})

    def check_functions(self, program):
        self.assertEqual(summarize_tree(self.record(program)["threads"][0]["tree"]),
                         {"main": (1, {"sum_squares": (2, {"square": (30, {})})})})

    def check_from_inside(self, program):
        (self.directory / "steps.pvtrace").unlink(missing_ok=True)
        self.run_process(program)
        self.assertEqual(get_event_counts(self.get_report("steps.pvtrace")), {"step": 3})

    def assert_links_libraries(self, program, *libraries):
        self.assertEqual({name for name in list_sonames(self.directory / program) if "capture" in name},
                         {f"lib{name}.so.1" for name in libraries})

    def check_project(self, has_trace):
        """What either build system has made of consumer/."""
        for suffix in ("", "_static"):
            with self.subTest(suffix):
                self.check_hello(f"build/hello{suffix}")
                self.check_functions(f"build/functions{suffix}")
                self.assertEqual(get_event_counts(self.record(f"build/timers{suffix}")),
                                 {"all": 1, "solve": 10})
                self.assertEqual(get_event_counts(self.record(f"build/objects{suffix}")),
                                 {"main": 1, "request": 2, "loading": 2})
                self.assertEqual((self.directory / f"build/from-inside{suffix}").exists(), has_trace)
                if has_trace:
                    self.check_from_inside(f"build/from-inside{suffix}")

        self.assertEqual(list_sonames(self.directory / "build/hello"), {"libcapture.so.1", "libc.so.6"})
        for program in (self.directory / "build").glob("*_static"):
            self.assert_links_libraries(program)

    def list_installed(self, build):
        return json.loads(self.run_process("meson", "introspect", "--installed", build).stdout).values()
