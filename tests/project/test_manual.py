"""Runs every program and command in README.md and docs/, one page at a time, and checks every link.

Each page gets a directory with the files that its examples assume. The project's programs are the real ones,
including the viewer. Third-party tools and remote hosts are replaced by STUB_COMMANDS."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
from pathlib import Path

from harness import BUILD, EXAMPLES, MPI, PROF_TRACE, SOURCE, CliTestCase, main, wait_until

PAGES = [SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md"))]
VIEWER = BUILD / "viewer/prof-viewer"
SECOND_NS = 1_000_000_000

# These build or install the project, or need an idle machine. tests/install covers them.
SKIPPED_COMMANDS = r"(\./dev|meson|sudo|apt|cmake|git|ninja|pip)\b"

# A page is skipped if one of its commands matches a pattern whose program is not installed.
REQUIRED_PROGRAMS = {"memcached": r"memcached/run\.sh", "sqlite3": r"\bsqlite3 "}

STUB_COMMANDS = {
    "flamegraph.pl": "grep ' [0-9]*$'",
    "uftrace": "cat before.json",
    "python": f'exec {os.environ.get("PV_PYTHON", "/usr/bin/python3")} "$@"',
    "perf": '[ "$1" = record ] || echo "main;work 5"',
    "docker": 'shift; while [ "${1#-}" != "$1" ]; do shift; done; shift; exec "$@"',
    "kubectl": 'while [ "$1" != -- ]; do shift; done; shift; exec "$@"',
    "ssh": 'while [ "${1#-}" != "$1" ]; do case $1 in -[oFelp]) shift ;; esac; shift; done; shift\n'
           '[ "$1" != -- ] || shift; exec sh -c "$*"',
}

# The viewer has accepted its arguments once its title differs from that of the start page.
VIEWER_WRAPPER = f"""exec 3<&0; {VIEWER} "$@" <&3 & viewer=$!
until xdotool search --all --onlyvisible --pid $viewer --name . getwindowname 2>/dev/null |
  grep -qvix prof-viewer
do kill -0 $viewer || exit 1; sleep 0.1; done
kill $viewer; wait $viewer; true"""

APP_SOURCE = r"""
#include <capture.h>
#include <stdlib.h>
#include <unistd.h>

void parse (int slow) { CAPTURE_SCOPE ("frame"); usleep (slow ? 30000 : 2000); }
int main (void) { for (int i = 0; i < 20 || getenv ("APP_RUNS_FOREVER"); i++) parse (i == 10); }
"""

INSTALL_DIRECTORY = tempfile.TemporaryDirectory(prefix="prof-trace-manual-")


def list_blocks(page):
    return re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", page.read_text())


def list_commands(language, text):
    if language != "sh":
        return re.findall(r"(?m)^\$ (.*)", text)
    lines = (re.sub(r"(^|\s+)#\s.*", "", line) for line in text.replace("\\\n", "").splitlines())
    return re.findall(r"(?ms)^for .*?^done$|^[^\n]+", "\n".join(lines))


class Examples(CliTestCase):
    def install_build(self):
        """Installs the build once for all cases, and returns the environment that locates it."""
        root = Path(INSTALL_DIRECTORY.name)
        if not list(root.rglob("capture.pc")):
            self.run_process("meson", "install", "--no-rebuild", "--quiet", "-C", BUILD, "--destdir", root)
            for path in root.rglob("*.pc"):
                path.write_text(re.sub(r"(?m)^prefix=/", f"prefix={root}/", path.read_text()))

        (package,) = root.rglob("capture.pc")
        return {"PKG_CONFIG_PATH": str(package.parent), "LD_LIBRARY_PATH": str(package.parents[1]),
                "PYTHONPATH": str(BUILD / "libcapture/python")}

    def open_display(self):
        if not VIEWER.exists() or not shutil.which("Xvfb") or not shutil.which("xdotool"):
            self.skipTest("prof-viewer, Xvfb or xdotool is missing")
        server = self.start_process("Xvfb", "-displayfd", 1, "-nolisten", "tcp", "-noreset",
                                    stderr=subprocess.DEVNULL)
        self.addCleanup(lambda: (server.terminate(), server.wait()))
        return {"DISPLAY": ":" + server.stdout.readline().decode().strip(), "GDK_BACKEND": "x11",
                "GTK_A11Y": "none", "GSETTINGS_BACKEND": "memory", "GIO_USE_VFS": "local",
                "DBUS_SESSION_BUS_ADDRESS": "disabled:"}

    def prepare_directory(self, page):
        self.environment = {**self.install_build(), **MPI, "HOME": str(self.directory),
                            "TMPDIR": str(self.directory), "STALL_MS": "2",
                            "PATH": f"{self.directory}/bin:{PROF_TRACE.parent}:{os.environ['PATH']}"}
        if re.search(r"(?m)^(\$ )?(.*[|&] )?prof-viewer ", "".join(text for _, text in list_blocks(page))):
            self.environment.update(self.open_display())
        for name, body in {**STUB_COMMANDS, "prof-viewer": VIEWER_WRAPPER}.items():
            self.write_script(f"bin/{name}", body)

        (self.directory / "libcapture").symlink_to(SOURCE / "libcapture")
        (self.directory / "build").mkdir()
        (self.directory / "build/libcapture").symlink_to(BUILD / "libcapture")
        for name in ("workers", "ranks", "service"):
            (self.directory / name).symlink_to(EXAMPLES / name)
        (self.directory / "app.c").write_text(APP_SOURCE)
        (self.directory / "parser.cpp").write_text("#include <vector>\n")
        (self.directory / "app.py").write_text("print(sum(range(10)))\n")
        (self.directory / "query.sql").write_text("SELECT 1;\n")
        self.run_command("cc -g -finstrument-functions app.c -o app $(pkg-config --cflags --libs capture)")

        calls = [("process", 1, "app", "host"), ("thread", 0, 1, "main", 0)]
        for start in range(0, 40 * SECOND_NS, SECOND_NS // 10):
            calls += [("begin", 0, start, "", "render", 1), ("begin", 0, start + 1000, "", "malloc", 2),
                      ("end", 0, start + 5000, "", "malloc", 2),
                      ("end", 0, start + SECOND_NS // 20, "", "render", 1)]
        self.write_trace("run.pvtrace", [*calls, ("finish", 40 * SECOND_NS)])
        for name in ("before", "after", "main", "branch", "main-1", "branch-1"):
            shutil.copy(self.directory / "run.pvtrace", self.directory / f"{name}.pvtrace")
        self.run_command("prof-trace bookmarks --add first run.pvtrace; "
                         "prof-trace export --format=chrome -o before.json run.pvtrace; "
                         "cp before.json after.json; gzip <before.json >bazel-profile.json.gz; "
                         "zstd -q before.json -o big.json.zst")
        for rank in range(2):
            span = {"ph": "X", "name": "step", "pid": 10 + rank, "tid": 1, "ts": 0, "dur": 5 + rank}
            (self.directory / f"rank-{rank}.json").write_text(
                json.dumps({"distributedInfo": {"rank": rank}, "traceEvents": [span]}))

    def run_command(self, command):
        return self.run_process("bash", "-e", "-o", "pipefail", "-c", command, env=self.environment,
                                binary=True)

    def run_program(self, language, text):
        """Saves the source under its name in libcapture/examples, which later commands use."""
        suffix = {"c": ".c", "cpp": ".cpp", "python": ".py"}[language]
        examples = SOURCE.glob(f"libcapture/examples/*{suffix}")
        names = [path.name for path in examples if path.read_text() == text]
        name = (names or ["example" + suffix])[0]
        (self.directory / name).write_text(text)

        if language == "python":
            self.run_command(f"python3 {name}")
        else:
            packages = "capture capture-trace" if "capture-trace.h" in text else "capture"
            self.run_command(f"{'cc' if language == 'c' else 'c++'} -Wall -Wextra -Werror {name} -o example "
                             f"$(pkg-config --cflags --libs {packages}); CAPTURE_FLIGHT=1M ./example")

    def start_in_background(self, command):
        def list_running():
            return json.loads(self.run_cli("list", "--format=json").stdout)["processes"]

        n_before = len(list_running())
        program = self.start_process("bash", "-c", command, env={**self.environment, "APP_RUNS_FOREVER": "1"})
        wait_until(lambda: len(list_running()) > n_before)
        return program

    def attach_and_interrupt(self, command):
        """Sends SIGINT once the recording has begun, unless the viewer or --duration ends it."""
        shell = self.start_process("bash", "-o", "pipefail", "-c", f"trap : INT; {command}",
                                   env=self.environment)
        if "prof-viewer" not in command and "--duration" not in command:
            self.assertTrue(any(b"Recording process" in line for line in shell.stderr), command)
            threading.Timer(0.2, os.killpg, (shell.pid, signal.SIGINT)).start()
        self.wait_for_exit(shell, binary=True)

    def run_block(self, commands):
        background = None
        for command in commands:
            attached = re.search(r"--attach (\S+)", command)
            if re.match(SKIPPED_COMMANDS, command) or command.startswith("export PATH="):
                continue
            if command.startswith("mpirun") and not (self.directory / "ranks").exists():
                self.skipTest("Open MPI is not installed")
            for program, pattern in REQUIRED_PROGRAMS.items():
                if re.search(pattern, command) and not shutil.which(program):
                    self.skipTest(f"{program} is not installed")

            if command.endswith(" &"):
                background = self.start_in_background(command[:-2])
            elif attached:
                if background is None:
                    name = shlex.quote(attached[1])
                    background = self.start_in_background(f"exec -a {name} ./app")
                self.attach_and_interrupt(command)
            else:
                self.run_command(command.replace("| prof-viewer -", "| (prof-viewer -; cat >/dev/null)"))

        if background is not None:
            self.kill_process_group(background)

    def run_page(self, page):
        self.prepare_directory(page)
        for language, text in list_blocks(page):
            if language in ("c", "cpp", "python"):
                self.run_program(language, text)
            elif language == "json":
                json.loads(text)
            else:
                self.run_block(list_commands(language, text))


for manual_page in PAGES:
    if any(language in ("c", "cpp", "python", "json") or list_commands(language, text)
           for language, text in list_blocks(manual_page)):
        setattr(Examples, "test_" + manual_page.stem.lower(),
                lambda self, page=manual_page: self.run_page(page))


class References(CliTestCase):
    def test_link_targets_exist(self):
        def list_anchors(page):
            headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
            return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}

        broken = []
        for page in [*PAGES, SOURCE / "CHANGELOG.md"]:
            for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
                target = page.parent / path if path else page
                if not target.exists() or (anchor and anchor not in list_anchors(target)):
                    broken.append(f"{page.name}: {path}#{anchor}")

        self.assertEqual(broken, [])

    def test_the_readme_lists_every_page(self):
        listed = re.findall(r"\(docs/([\w-]+\.md)\)", PAGES[0].read_text().split("## Documentation")[1])

        self.assertEqual(sorted(set(listed)), sorted(page.name for page in PAGES[1:]))

    def test_documented_options_match_the_help(self):
        manual = "".join(page.read_text() for page in PAGES)
        for command in re.findall(r"(?m)^  ([a-z]+)  ", self.run_cli("--help").stdout):
            real = set(re.findall(r"--[a-z][\w-]+", self.run_cli(command, "--help").stdout)) - {"--help"}
            uses = " ".join(re.findall(rf"prof-trace {command} ((?:(?! -- )[^|`#\n])*)", manual))

            self.assertEqual(set(re.findall(r"--[a-z][\w-]+", uses)) - real - {"--help"}, set(), command)
            self.assertEqual({option for option in real if option not in manual}, set(), command)


if __name__ == "__main__":
    main()
