"""pip install, into a fresh virtual environment of the interpreter under test."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from consuming import run_build_step, skip_all
from harness import BUILD, SOURCE, CliTestCase, main, slow, summarize_first_tree

PYTHON = Path(os.environ.get("PV_PYTHON", "/usr/bin/python3"))

# There may be no package index, so the build uses the interpreter's own meson-python and Meson.
BUILD_ENV = dict(os.environ)
if str(PYTHON.parent) not in os.get_exec_path():
    BUILD_ENV["PATH"] = f"{PYTHON.parent}:{os.environ['PATH']}"
PIP_OPTIONS = ["--no-build-isolation", "--no-index", "--no-deps", "--no-cache-dir"]

LOAD_C_LIBRARY = f"library = ctypes.CDLL({str(BUILD / 'tests/bindings/libcall-back.so')!r})"
CALL_C_LIBRARY = """
def called():
    with capture.zone("called back"): pass
with capture.zone("outer"):
    library.call_back(ctypes.CFUNCTYPE(None)(called))
print(*{line.split()[-1] for line in open("/proc/self/maps") if "libcapture.so" in line})
"""


def create_environment(directory, *options):
    run_build_step(PYTHON, "-m", "venv", "--without-pip", *options, directory)
    return directory / "bin/python"


def run_pip(python, command, *arguments, env=BUILD_ENV):
    run_build_step(python, "-m", "pip", command, *PIP_OPTIONS, *arguments, env=env)


def hide_packages(directory, pattern):
    """Returns an environment whose pkg-config finds no package that matches the shell pattern."""
    script = directory / "pkg-config"
    script.write_text(f'#!/bin/sh\ncase "$*" in {pattern}) exit 1 ;; esac\n'
                      f'exec {shutil.which("pkg-config")} "$@"\n')
    script.chmod(0o755)
    return {**BUILD_ENV, "PKG_CONFIG": str(script)}


class WheelWithoutGLib(CliTestCase):
    @classmethod
    def setUpClass(cls):
        root = Path(tempfile.mkdtemp(prefix="prof-trace-test-"))
        cls.addClassCleanup(shutil.rmtree, root)
        run_pip(PYTHON, "wheel", "-w", root, SOURCE, env=hide_packages(root, "*gio* | *gtk*"))
        cls.python = create_environment(root / "venv")
        run_build_step(PYTHON, "-m", "pip", "--python", cls.python, "install", "--no-index",
                       *root.glob("*.whl"))
        cls.package = next(root.glob("venv/lib/*/site-packages/capture"))

    def run_python(self, source, **options):
        return self.run_process(self.python, "-I", "-c", source, **options)

    def test_has_a_version_and_type_stubs(self):
        versions = self.run_python("import capture, importlib.metadata as metadata\n"
                                   "print(capture.__version__, metadata.version('prof-viewer'))").stdout

        self.assertEqual(versions.split(), [self.run_cli("--version").stdout.split()[-1]] * 2)
        self.assertLessEqual({"py.typed", "_probes.pyi"}, set(os.listdir(self.package)))

    def test_shares_one_recording_with_c_code_whichever_is_loaded_first(self):
        for imports, directory in [(f"import capture; {LOAD_C_LIBRARY}", self.package),
                                   (f"{LOAD_C_LIBRARY}; import capture", BUILD.resolve())]:
            with self.subTest(imports):
                output = f"{directory.name}.pvtrace"
                library, = self.run_python(f"import ctypes; {imports}\n{CALL_C_LIBRARY}",
                                           env={"CAPTURE_OUTPUT": output}).stdout.split()

                self.assertIn(directory, Path(library).parents)
                self.assertEqual(summarize_first_tree(self.assert_complete(self.get_report(output))),
                                 {"outer": (1, {"in C": (1, {"called back": (1, {})})})})

    def test_says_what_reports_need(self):
        message = self.run_python("import capture; capture.Profiler()", status=1).stderr

        self.assertRegex(message, r"Error: a Profiler needs libcapture-trace.*GLib.*reinstall")


class FullInstallation(CliTestCase):
    @slow
    def test_a_git_url_gives_reports_and_prof_trace_without_gtk(self):
        python = create_environment(self.directory / "venv", "--system-site-packages")
        run_pip(python, "install", f"git+file://{SOURCE}",
                env=hide_packages(self.directory, "*gtk* | *adwaita* | *cairo*"))
        tree = self.run_process(python, "-I", "-c", "import capture\n"
                                "with capture.Profiler() as profiler, capture.zone('load'): pass\n"
                                "profiler.save('out.pvtrace'); print(profiler)").stdout
        report = self.run_process(python.parent / "prof-trace", "report", "--format=json", "out.pvtrace")

        self.assertRegex(tree, r"\n +load ")
        self.assertEqual(summarize_first_tree(json.loads(report.stdout)), {"load": (1, {})})


if __name__ == "__main__":
    if subprocess.run([PYTHON, "-c", "import mesonpy, pip"], capture_output=True).returncode != 0:
        skip_all(f"{PYTHON} lacks meson-python or pip")
    main()
