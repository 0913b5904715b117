"""Each kind of invalid input has its own error message and the right exit status."""

import os
import pty
import shutil
import struct

from harness import PROF_TRACE, SCRIPTED_TARGET, CliTestCase, ScriptedTarget, get_event_counts, main

NOBODY = 65534


class FailureTestCase(CliTestCase):
    def assert_fails(self, arguments, *phrases, program=PROF_TRACE, **options):
        """Asserts one error line that contains all `phrases`, and that an existing trace is unchanged."""
        self.write_trace("out", [("finish", 0)])
        earlier = (self.directory / "out").read_bytes()
        result = self.run_process(program, *arguments, status=1, **options)

        self.assertRegex(result.stderr, r"\Aprof-trace: .*\n\Z")
        for phrase in phrases:
            self.assertIn(str(phrase), result.stderr)
        self.assert_terminal_safe(result.stderr)
        self.assertEqual((result.stdout, (self.directory / "out").read_bytes()), ("", earlier))
        self.assertFalse((self.directory / "out.old").exists())


class File(FailureTestCase):
    def test_each_unreadable_file_has_its_message(self):
        self.write_trace("e", [("finish", 0)])
        trace = (self.directory / "e").read_bytes()
        (self.directory / "b.pvtrace").touch()
        (self.directory / "c.pvtrace").write_bytes(bytes(range(256)))
        shutil.copy(SCRIPTED_TARGET, self.directory / "f.pvtrace")
        (self.directory / "d.pvtrace").mkdir()
        (self.directory / "e.pvtrace").write_bytes(trace[:8] + struct.pack("<I", 99) + trace[12:])

        for path, *phrases in [("a.pvtrace", "does not exist"), ("b.pvtrace", "is empty"),
                               ("c.pvtrace", "is not a prof-viewer trace"), ("d.pvtrace", "directory"),
                               ("e.pvtrace", "newer", 99), ("f.pvtrace", "ELF format, which cannot be")]:
            for subcommand in ("report", "info"):
                self.assert_fails([subcommand, path], path, *phrases)
        self.assert_fails(["report", "-"], "is empty")

    def test_control_characters_in_a_name_are_escaped(self):
        self.assert_fails(["report", "\x1b[2J\n\udcff"], "\\x1b[2J\\n")

    def test_an_uncreatable_output_starts_no_command(self):
        self.assert_fails(["record", "-o", "nowhere/out", "--", "touch", "ran"], "nowhere/out")
        self.assertFalse((self.directory / "ran").exists())


class Process(FailureTestCase):
    def assert_cannot_attach(self, target, phrase, **options):
        self.assert_fails(["record", "-o", "out", "--attach", target], target, phrase, **options)

    def test_exited_process(self):
        self.assert_cannot_attach(self.run_process(SCRIPTED_TARGET).stdout.strip(), "no process")

    def test_no_such_name(self):
        self.assert_cannot_attach("no-such-program", "No process of yours")

    def test_another_users(self):
        if os.geteuid() != 0:
            self.skipTest("only root can run a process as another user")
        target = ScriptedTarget(self.start_process(SCRIPTED_TARGET))
        self.directory.chmod(0o777)

        self.assert_cannot_attach(target.pid, "another user", program=shutil.copy(PROF_TRACE, self.directory),
                                  user=NOBODY, group=NOBODY, extra_groups=[])

    def test_already_being_recorded(self):
        target = ScriptedTarget(self.start_process(SCRIPTED_TARGET))
        first = self.attach_recorder(target.pid, "first")

        self.assert_cannot_attach(target.pid, "already being recorded")
        target.send("zones 3")
        self.stop_recorder(first)
        self.assertEqual(get_event_counts(self.get_report("first")), {"zone": 3})


class Command(FailureTestCase):
    def test_missing(self):
        for command in ("no-such-program", "./no-such-program"):
            self.assert_fails(["record", "-o", "out", "--", command], command, "does not exist")

    def test_not_executable(self):
        (self.directory / "notes").touch()
        self.assert_fails(["record", "-o", "out", "--", "./notes"], "./notes",
                          "not a file that you may execute")


class Usage(CliTestCase):
    def assert_usage_error(self, line, phrase, **options):
        with self.subTest(line):
            result = self.run_cli(*line.split(), status=2, **options)
            self.assertIn(phrase, result.stderr)
            self.assertIn("--help", result.stderr)
            self.assertEqual((result.stdout, os.listdir(self.directory)), ("", []))

    def test_invalid_arguments(self):
        for line, phrase in {
            "": "Usage:",
            "frobnicate": "Unknown subcommand “frobnicate”",
            "list all": "Unexpected argument “all”",
            "info": "Expected a trace file",
            "report --colour a": "Unknown option --colour",
            "report a --from": "Missing argument for --from",
            "report --format=xml a": "Choose one of: tree, table, timers, csv, json",
            "report --format=graph-png a": "can only be exported",
            "report --sort=colour a": "Cannot sort by “colour”. Choose one of: first, name",
            "export a": "-o OUT",
            "export -o out.csv": "Expected a trace file",
            "export -o out.xyz a": "Cannot infer the format from the file name “out.xyz”",
            "export --format=xml -o out a": "Unknown format “xml”",
            "report --from=2s --to=1s a": "--from 2s is later than --to 1s",
            "record -- true": "-o FILE",
            "record -o out": "either --attach",
            "record -o out --attach 1 -- true": "either --attach",
            "record -o out --duration=0 -- true": "greater than 0",
            "record -o out --duration=5x -- true": "“5x” is not a time for --duration",
        }.items():
            self.assert_usage_error(line, phrase)

    def test_invalid_times(self):
        for text in ("", "s", ".s", "-1s", "1,5s", "1e", "1.2.3s", "1m30", "1s1m", "1s1s", "nan", "0x10s"):
            self.assert_usage_error(f"report --to={text} a", "expected a number and a unit")
        for text in ("0.5ns", "1.0000000001s"):
            self.assert_usage_error(f"report --to={text} a", "not a whole number of nanoseconds")
        for text in ("9223372036854775808ns", "9223372036.854775808s", "9" * 40 + "h"):
            self.assert_usage_error(f"report --from={text} a", "too large")

    def test_a_terminal_is_rejected_as_trace_input_and_output(self):
        master_fd, terminal = pty.openpty()
        self.addCleanup(os.close, master_fd)
        self.addCleanup(os.close, terminal)

        self.assert_usage_error("record -o - -- true", "to a terminal", stdout=terminal)
        self.assert_usage_error(f"record -o {os.ttyname(terminal)} -- true", "to a terminal")
        self.assert_usage_error("report -", "is a terminal", stdin=terminal)

    def test_help_names_every_subcommand_and_option(self):
        overview = self.run_cli("--help").stdout

        for subcommand, options in {"list": [], "info": [], "record": ["output", "attach", "duration"],
                                    "report": ["format", "from", "to", "thread", "match", "sort"],
                                    "export": ["output", "format", "from", "sort", "dot"]}.items():
            self.assertIn(f"\n  {subcommand} ", overview)
            text = self.run_cli(subcommand, "--help").stdout
            self.assertIn(f"prof-trace {subcommand} ", text)
            for option in options:
                self.assertIn(f" --{option}=", text)

    def test_version(self):
        self.assertRegex(self.run_cli("--version").stdout, r"\Aprof-trace \d+\.\d+\.\d+\n\Z")


if __name__ == "__main__":
    main()
