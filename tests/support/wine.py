"""Cross-builds libcapture for Windows with MinGW, and runs programs in a Wine prefix of their own."""

import os
import shutil
import subprocess
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
CROSS_FILE = SOURCE / "libcapture/install/mingw-w64.ini"
TRIPLE = "x86_64-w64-mingw32"
BUILD_TIMEOUT_S = 800

# Debian's wine64 package puts nothing in PATH.
WINE_PATH = f"/usr/lib/wine:{os.environ['PATH']}"
LOADER = shutil.which("wine64", path=WINE_PATH) or shutil.which("wine")
SERVER = shutil.which("wineserver", path=WINE_PATH)


def find_missing_tool():
    """Returns the name of a tool that is not installed, or None."""
    tools = {"Wine": LOADER and SERVER, "MinGW": shutil.which(f"{TRIPLE}-g++")}
    return next((name for name, path in tools.items() if not path), None)


def run_build_step(*argv, **options):
    """Returns the output of a command, which must succeed."""
    result = subprocess.run([str(word) for word in argv], stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                            text=True, timeout=BUILD_TIMEOUT_S, **options)
    if result.returncode != 0:
        raise AssertionError(f"{result.args} failed:\n{result.stdout}")
    return result.stdout


def install_library(directory, *options):
    """Builds libcapture in `directory`, and returns the prefix to which it was installed."""
    prefix = directory / "prefix"
    run_build_step("meson", "setup", f"--cross-file={CROSS_FILE}", f"--prefix={prefix}", "-Dwerror=true",
                   *options, directory / "library", SOURCE)
    run_build_step("meson", "install", "-C", directory / "library")
    return prefix


def get_flags(prefix, is_static):
    """Returns the compiler's and the linker's flags, from pkg-config."""
    flags = run_build_step("pkg-config", "--cflags", "--libs", *["--static"] * is_static, "capture",
                           env={**os.environ, "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}).split()
    return flags + ["-static"] * is_static


def find_network_isolation():
    """Returns a command prefix that gives a process no network, or none where that is not permitted."""
    for command in (["unshare", "-n"], ["unshare", "-cn"]):
        if shutil.which("unshare") and not subprocess.run([*command, "true"], capture_output=True).returncode:
            return command
    return []


class Wine:
    """A context manager. `command` and `environment` run a program, with DLLs from `dll_directory`."""

    def __init__(self, directory, dll_directory):
        self.isolation = find_network_isolation()
        self.command = [*self.isolation, LOADER]
        self.environment = {
            "WINEPREFIX": str(directory / "wine"), "WINEDEBUG": "-all", "WINEPATH": str(dll_directory),
            "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=",
            "DISPLAY": "", "WAYLAND_DISPLAY": "", "LC_ALL": "C.UTF-8"}

    def run_detached(self, *argv):
        """Wine's services would keep a pipe open."""
        return subprocess.run(argv, env={**os.environ, **self.environment}, stdin=subprocess.DEVNULL,
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=BUILD_TIMEOUT_S)

    def __enter__(self):
        os.mkdir(self.environment["WINEPREFIX"])
        try:
            self.run_detached(*self.isolation, SERVER, f"--persistent={BUILD_TIMEOUT_S}").check_returncode()
            self.run_detached(*self.command, "wineboot").check_returncode()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        """Stops the server of this prefix only."""
        self.run_detached(SERVER, "--kill")
        self.run_detached(SERVER, "--wait")
