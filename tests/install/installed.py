"""The cases that every complete installation must pass, wherever it came from."""

import re
import shlex
import shutil
from pathlib import Path

from consuming import INSTALL_TESTS, Consumer, list_sonames
from harness import SOURCE, get_event_counts

SYSTEM_PYTHON = "/usr/bin/python3"


class Installed(Consumer):
    prefix = None

    def setUp(self):
        super().setUp()
        self.prof_trace_path = self.prefix / "bin/prof-trace"
        self.libdir = next(self.prefix.rglob("libcapture.a")).parent

    def query_pkg_config(self, *arguments):
        return shlex.split(self.run_process("pkg-config", "--cflags", "--libs", *arguments,
                                            env={"PKG_CONFIG_PATH": str(self.libdir / "pkgconfig")}).stdout)

    def compile(self, name, packages, *flags, static=False):
        """With `static`, our libraries are linked statically, and the system's as they are."""
        words = self.query_pkg_config(*["--static"] * static, *packages)
        if static:
            words = [re.sub(r"^-l(capture.*)", r"-l:lib\1.a", word) for word in words]
        self.run_process("cc", "-O2", f"{name}.c", "-o", name, *flags, *words)

    def test_a_program_is_built_recorded_and_reported(self):
        self.compile("hello", ["capture"])
        self.check_hello("./hello")
        self.assertEqual(list_sonames(self.directory / "hello"), {"libcapture.so.1", "libc.so.6"})
        self.assertRegex(self.run_cli("report", "out.pvtrace").stdout, r"\n +nap .* 100 ")

        self.run_cli("export", "-o", "timeline.png", "out.pvtrace")
        self.assertEqual((self.directory / "timeline.png").read_bytes()[:4], b"\x89PNG")

    def test_the_viewer_opens_its_trace_and_runs_the_demo(self):
        self.compile("hello", ["capture"])
        self.record("./hello")
        nothing = shutil.which("true")
        tap = self.run_process(SYSTEM_PYTHON, "-B", SOURCE / "tests/ui/run.py", "in_the_viewer",
                               self.prefix / "bin/prof-viewer", nothing, nothing, nothing, timeout=600,
                               env={"PYTHONPATH": str(INSTALL_TESTS),
                                    "PV_TRACE": str(self.directory / "out.pvtrace")}).stdout

        if tap.startswith("1..0"):
            self.skipTest(tap.partition("SKIP ")[2].strip())
        self.assertRegex(tap, r"\A1\.\.2\n(ok \d \S+\n){2}\Z")

    def test_pkg_config_gives_the_shared_libraries(self):
        self.compile("functions", ["capture-hooks"], "-flto", "-Wl,--as-needed")
        self.check_functions("./functions")

        # The same flags serve a program that has macros too.
        self.compile("hello", ["capture-hooks"])
        self.assertEqual(get_event_counts(self.record("./hello"))["nap"], 100)

        self.compile("from-inside", ["capture", "capture-trace"])
        self.check_from_inside("./from-inside")
        self.assert_links_libraries("from-inside", "capture", "capture-trace")

    def test_pkg_config_gives_the_static_libraries(self):
        self.compile("hello", ["capture"], "-static", static=True)
        self.check_hello("./hello")
        self.assertEqual(list_sonames(self.directory / "hello"), set())

        self.run_process("cc", "-O2", "-flto", "functions.c", "-o", "functions", "-Wl,-Bstatic",
                         *self.query_pkg_config("--static", "capture-hooks"), "-Wl,-Bdynamic")
        self.check_functions("./functions")
        self.assert_links_libraries("functions")

        self.compile("from-inside", ["capture", "capture-trace"], static=True)
        self.check_from_inside("./from-inside")
        self.assert_links_libraries("from-inside")

    def test_the_hooks_can_be_preloaded(self):
        self.run_process("cc", "-finstrument-functions", "functions.c", "-o", "functions")
        self.check_functions(self.write_script(
            "preloaded", f"LD_PRELOAD={self.libdir}/libcapture-hooks.so exec ./functions"))

    def test_cmake_finds_a_copy_in_another_directory(self):
        moved = Path(shutil.copytree(self.prefix, self.directory / "moved here", symlinks=True))
        self.build_with_cmake(moved)

        self.assertNotIn(str(self.prefix), (self.directory / "build/build.ninja").read_text())
        self.check_project(has_trace=True)

    def test_cmake_refuses_what_it_does_not_have(self):
        self.require("cmake")
        for number, (version, component, status) in enumerate([
            ("1.0.0 EXACT", "", 0), ("1", "", 0), ("0.5...<2", "", 0), ("", "trace", 0),
            ("1.99", "", 1), ("2", "", 1), ("0.1", "", 1), ("0.1...<1", "", 1), ("", "nonsense", 1),
        ]):
            # Twice, as when two parts of a project each ask.
            (self.directory / "CMakeLists.txt").write_text(
                "cmake_minimum_required(VERSION 4.4)\nproject(consumer NONE)\n"
                + f"find_package(capture {version} REQUIRED {component})\n" * 2)
            self.run_process("cmake", "-G", "Ninja", "-B", f"build-{number}",
                             f"-Dcapture_DIR={self.libdir}/cmake/capture", status=status)

    def test_python_imports_the_module(self):
        marker, = self.prefix.glob("lib/python3*/*-packages/capture/py.typed")
        tree = self.run_process(SYSTEM_PYTHON, "crawler.py",
                                env={"PYTHONPATH": str(marker.parents[1])}).stdout

        self.assertRegex(tree, r"\n +parse .* 5 ")

    def test_has_the_manuals_translations_and_completions(self):
        patterns = ["man/man1/prof-trace-record.1*", "man/man3/capture.3*",
                    "doc/prof-viewer/docs/installing.md", "locale/de/LC_MESSAGES/prof-viewer.mo"]
        for name in ("prof-trace", "prof-viewer"):
            patterns += [f"man/man1/{name}.1*", f"bash-completion/completions/{name}", f"zsh/*/_{name}",
                         f"fish/vendor_completions.d/{name}.fish"]

        self.assertEqual([each for each in patterns if not any(self.prefix.glob(f"share/{each}"))], [])
