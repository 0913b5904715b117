"""Runs one module of GUI tests on a display and a session bus of its own, and prints TAP.

Usage: run.py MODULE VIEWER SUBJECT WRITE-SAMPLES DRAG-SOURCE [TEST…]
"""

import importlib
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
import traceback
from unittest import SkipTest

TOOLS = ["Xvfb", "dbus-run-session", "xdotool"]
RESULTS_FD = "PV_GUI_TEST_RESULTS_FD"


def run_on_own_display():
    missing = [tool for tool in TOOLS if shutil.which(tool) is None]
    # The tests use its dependencies: PyGObject and the Atspi typelib.
    if importlib.util.find_spec("gi") is None:
        missing.append("PyGObject")
    if missing:
        print(f"1..0 # SKIP not installed: {', '.join(missing)}")
        return 0

    removed_prefixes = ("XDG_", "GTK_", "GDK_", "GSK_", "AT_SPI_", "WAYLAND_", "CAPTURE_", "NO_AT_BRIDGE")
    env = {name: value for name, value in os.environ.items() if not name.startswith(removed_prefixes)}

    with tempfile.TemporaryDirectory(prefix="pv-gui-", ignore_cleanup_errors=True) as home:
        # The bus daemons write to standard output, so the results use a separate descriptor.
        results = os.dup(sys.stdout.fileno())
        env.update({RESULTS_FD: str(results), "HOME": home, "XDG_RUNTIME_DIR": home, "GDK_BACKEND": "x11",
                    "GIO_USE_VFS": "local", "GSETTINGS_BACKEND": "keyfile", "LC_ALL": "C.UTF-8"})

        # Fatal warnings are for the viewer, not for the daemons around it.
        env.pop("G_DEBUG", None)

        # Xvfb picks a free display itself; xvfb-run's way of doing so races with parallel tests.
        read_end, write_end = os.pipe()
        server = subprocess.Popen(["Xvfb", "-displayfd", str(write_end), "-screen", "0", "2080x1240x24",
                                   "-nolisten", "tcp", "-noreset"], pass_fds=[write_end])
        os.close(write_end)
        try:
            with os.fdopen(read_end) as display:
                env["DISPLAY"] = ":" + display.readline().strip()
            return subprocess.call(["dbus-run-session", "--", sys.executable, "-B", *sys.argv], env=env,
                                   stdout=sys.stderr, pass_fds=[results])
        finally:
            server.terminate()
            server.wait()


def run_tests(module_name, viewer, subject, write_samples, drag_source, *selected):
    import driver

    programs = [os.path.abspath(path) for path in (viewer, subject, write_samples, drag_source)]
    sys.stdout = os.fdopen(int(os.environ[RESULTS_FD]), "w")
    module = importlib.import_module(module_name)
    tests = [test for name, test in vars(module).items()
             if name.startswith("test_") and (not selected or name in selected)]
    print(f"1..{len(tests)}", flush=True)

    for number, test in enumerate(tests, 1):
        title = f"{number} /ui/" + test.__name__.removeprefix("test_").replace("_", "-")
        try:
            with driver.GuiFixture(*programs) as fixture:
                test(fixture)
            print(f"ok {title}", flush=True)
        except SkipTest as reason:
            print(f"ok {title} # SKIP {reason}", flush=True)
        except Exception:
            # For a failed TAP test, Meson shows only standard error.
            print(f"{title}\n{traceback.format_exc()}", file=sys.stderr, flush=True)
            print(f"not ok {title}", flush=True)

    return 0


if __name__ == "__main__":
    sys.exit(run_tests(*sys.argv[1:]) if RESULTS_FD in os.environ else run_on_own_display())
