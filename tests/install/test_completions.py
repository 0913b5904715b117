"""The completions, in real shells on a terminal: a line is typed, and Tab is pressed."""

import fcntl
import os
import pty
import re
import select
import shutil
import termios

from harness import BUILD, PROF_TRACE, SCRIPTED_TARGET, CliTestCase, ScriptedTarget, main, wait_until

DIRECTORY = BUILD / "data/command-line"
BASH_COMPLETION = "/usr/share/bash-completion/bash_completion"


class Completions:
    """A shell's class gives its command, and the line that loads the completions."""

    def setUp(self):
        super().setUp()
        if not shutil.which(self.shell[0]):
            self.skipTest(f"{self.shell[0]} is not installed")
        for name in ("first.pvtrace", "two words.json"):
            (self.directory / name).touch()

        # It stands in for the line's command, and keeps the words that the shell made of the line.
        self.write_script("bin/keep", 'printf "%s\\0" "$@" >.draft && mv .draft .words')
        self.write_script("bin/some-program", ":")
        self.write_script("bin/prof-viewer", ":")
        (self.directory / "bin/prof-trace").symlink_to(PROF_TRACE)

        self.terminal, inside = pty.openpty()
        self.addCleanup(os.close, self.terminal)
        self.screen = b""
        self.start_process(*self.shell, stdin=inside, stdout=inside, stderr=inside,
                           preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
                           env={"HOME": str(self.directory / ".home"), "XDG_CONFIG_HOME": "",
                                "XDG_DATA_HOME": "",
                                "INPUTRC": "/dev/null", "TERM": "dumb",
                                "PATH": f"{self.directory}/bin:{os.environ['PATH']}"})
        os.close(inside)
        self.enter(f"{self.loading}; keep\n")

    def read_screen(self):
        while select.select([self.terminal], [], [], 0)[0]:
            self.screen += os.read(self.terminal, 4096)

    def enter(self, keys):
        words = self.directory / ".words"
        os.write(self.terminal, keys.encode())
        try:
            wait_until(lambda: self.read_screen() or words.exists())
        except TimeoutError:
            self.fail(self.screen.decode(errors="replace"))
        kept = words.read_text().split("\0")[:-1]
        words.unlink()
        return kept

    def complete(self, line):
        """What the last word has become."""
        # Keys that come before the line editor is ready are the terminal's, which knows no Tab.
        wait_until(lambda: self.read_screen() or not termios.tcgetattr(self.terminal)[3] & termios.ICANON)
        return self.enter(f"{line}\t\x01keep \n")[-1]

    def assert_completes(self, expected):
        self.assertEqual({line: self.complete(line) for line in expected}, expected)

    def start_target(self, name):
        (self.directory / "bin" / name).symlink_to(SCRIPTED_TARGET)
        return ScriptedTarget(self.start_process(self.directory / "bin" / name)).pid

    def test_subcommands_and_their_own_options(self):
        self.assert_completes({
            "prof-trace bookm": "bookmarks", "prof-trace --vers": "--version",
            "prof-trace report --bott": "--bottom-up", "prof-trace diff --whole": "--whole-tree",
            "prof-trace info --bott": "--bott", "prof-trace report bookm": "bookm"})

    def test_formats_and_other_choices(self):
        self.assert_completes({
            "prof-trace export --format=perf": "--format=perfetto", "prof-trace export --format ppr": "pprof",
            "prof-trace report --format=perf": "--format=perf", "prof-trace log --format j": "json",
            "prof-trace diff --format=m": "--format=markdown", "prof-trace report --sort fl": "flop-rate"})

    def test_files_only_where_one_belongs(self):
        self.assert_completes({
            "prof-trace report fir": "first.pvtrace", "prof-trace diff first.pvtrace tw": "two words.json",
            "prof-trace record -o fir": "first.pvtrace",
            "prof-trace pack --output=fir": "--output=first.pvtrace",
            "prof-trace report --from fir": "fir", "prof-trace list fir": "fir"})

    def test_a_command_and_its_arguments(self):
        self.assert_completes({
            "prof-trace record --output=out -- some-prog": "some-program",
            "prof-trace record -o out -- some-program fir": "first.pvtrace",
            "prof-trace record -o out -- some-program --dura": "--dura"})

    def test_attachable_processes_by_name_and_pid(self):
        name = f"p{os.getpid()}-server"
        pid = self.start_target(name)

        self.assert_completes({f"prof-trace record --attach {name[:-3]}": name,
                               f"prof-trace record --attach={name[:-3]}": f"--attach={name}",
                               f"prof-trace snapshot -o out {name[:-3]}": name,
                               "prof-trace record --attach fir": "fir", "prof-trace snapshot fir": "fir"})

        # This machine's processes are not that one's. Nothing is run, so no host is asked.
        self.assertEqual(self.complete(f"prof-trace record --ssh=far --attach {name[:-3]}"), name[:-3])

        # A whole pid is confirmed with a space, which puts what is typed next in a word of its own.
        self.assertEqual(self.complete(f"prof-trace record --attach {pid}\tfir"), "fir")

    def test_a_name_stays_text(self):
        for number, tail in enumerate(["a b", "$(>ran)", "`>ran`", ";>ran", "'\"*", "a:b", "{a,b}", "é!x"]):
            start = f"{number}x{os.getpid()}"
            self.start_target(start + tail)
            self.assertEqual(self.complete(f"prof-trace record --attach {start}"), start + tail)

        self.assertFalse((self.directory / "ran").exists())

    def test_the_viewers_too(self):
        if not (DIRECTORY / "prof-viewer").exists():
            self.skipTest("the viewer is not built")
        name = f"v{os.getpid()}-server"
        self.start_target(name)

        self.assert_completes({"prof-viewer --dem": "--demo", "prof-viewer fir": "first.pvtrace",
                               f"prof-viewer --attach {name[:-3]}": name,
                               "prof-viewer -- some-prog": "some-program"})


class Bash(Completions, CliTestCase):
    shell = ["bash", "--norc", "-i"]
    loading = f". {BASH_COMPLETION}; . '{DIRECTORY}/prof-trace'; . '{DIRECTORY}/prof-viewer'"

    def setUp(self):
        if not os.path.exists(BASH_COMPLETION):
            self.skipTest("bash-completion is not installed")
        super().setUp()


class Zsh(Completions, CliTestCase):
    shell = ["zsh", "-f", "-i"]
    loading = f"bindkey -e; fpath=('{DIRECTORY}' $fpath); autoload compinit; compinit -u -D"


class Fish(Completions, CliTestCase):
    shell = ["fish", "--private", "-i"]
    loading = f"set -p fish_complete_path '{DIRECTORY}'"


class Choices(CliTestCase):
    def test_each_that_is_offered_is_accepted(self):
        rules = re.findall(r"_is_at (\w+)' -l ([\w-]+) -d .* -x -a '([\w -]+)'",
                           (DIRECTORY / "prof-trace.fish").read_text())
        others = {"export": ["-o", "out.csv", "missing"], "diff": ["missing"] * 2, "list": [],
                  "explain": ["missing", "event"]}
        self.assertLessEqual({("report", "format"), ("explain", "kind")}, {rule[:2] for rule in rules})

        # Status 1 is for the missing file, and 2 for bad usage.
        for subcommand, option, choices in rules:
            files = others.get(subcommand, ["missing"])
            for choice in choices.split():
                self.run_cli(subcommand, f"--{option}={choice}", *files, status=1 if files else 0)
            self.run_cli(subcommand, f"--{option}=nonsense", *files, status=2)


if __name__ == "__main__":
    main()
