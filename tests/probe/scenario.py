"""What the tests of the programs in scenarios-*.c share."""

from harness import BUILD, CliTestCase

PROBE_DIRECTORY = BUILD / "tests/probe"
SCENARIOS = PROBE_DIRECTORY / "scenarios"
SMALL_POOL = {"CAPTURE_BUFFER": "1M"}


class Scenario(CliTestCase):
    """Records by launching. A subclass may change the program, its environment, or the way to record."""

    program = SCENARIOS
    plug_ins = PROBE_DIRECTORY
    environment = {}

    def start_process(self, *argv, env=None, **options):
        return super().start_process(*argv, env={**(env or {}), **self.environment}, **options)

    def record(self, *argv, **options):
        """Into the file "out". Returns what the program printed."""
        return self.run_cli("record", "-o", "out", "--", *argv, **options).stdout

    def run_scenario(self, *arguments, program=None, **options):
        """Returns the report, and the numbers that the program printed."""
        printed = self.record(program or self.program, *arguments, **options)
        return self.get_report("out"), [int(word) for word in printed.split()]


class SelfRecorded(Scenario):
    def record(self, *argv, env={}, **options):
        return self.run_process(*argv, env={**env, "CAPTURE_OUTPUT": "out"}, **options).stdout
