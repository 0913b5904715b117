"""Base class for tests that drive tests/fixtures/scripted-probes."""

import csv
import io
import json

from harness import FIXTURES, CliTestCase, ScriptedTarget, read_line

SCRIPTED_PROBES = FIXTURES / "scripted-probes"


class ScriptedProbesTestCase(CliTestCase):
    def start_target(self, *arguments, **environment):
        return ScriptedTarget(self.start_process(SCRIPTED_PROBES, *arguments, env=environment))

    def save_snapshot(self, target, path):
        """Makes `target` call capture_snapshot(), and returns the errno."""
        target.process.stdin.write(f"snapshot {path}\n".encode())
        errno = int(read_line(target.process.stdout))
        self.assertEqual(read_line(target.process.stdout), "ok")
        return errno

    def list_spans(self, path):
        text = self.run_cli("export", "--format=spans-csv", "-o", "-", path).stdout
        return list(csv.DictReader(io.StringIO(text)))

    def list_step_numbers(self, path):
        """Returns the DATA values of the finished "step" zones."""
        return [json.loads(span["data"])[0] for span in self.list_spans(path)
                if (span["name"], span["state"]) == ("step", "finished")]

    def assert_consecutive(self, numbers, last=None):
        first = numbers[0] if last is None else last + 1 - len(numbers)
        mismatches = [pair for pair in enumerate(numbers, first) if pair[0] != pair[1]]
        self.assertEqual(mismatches[:3], [])
