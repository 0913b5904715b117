"""A program that was compiled with the headers of 1.0 is recorded through today's library."""

import platform
import time

import reader
import views
from harness import BUILD, CliTestCase, main

OLD_PROGRAM = BUILD / "tests/golden/old-program"
N_STEPS = 5000

EXPECTED = {
    "step": {"kind": "zone", "line": "101", "state": "finished", "depth": "0"},
    "manual": {"kind": "zone", "line": "102", "state": "finished", "flops": "300", "bytes": "40"},
    "free": {"kind": "free", "line": "104", "state": "finished", "data": "[-6]"},
    "with id": {"kind": "free", "line": "107", "state": "finished", "data": "[9]"},
    "counter": {"kind": "counter", "line": "114", "value": "2.5"},
    "mark": {"kind": "mark", "line": "115"},
    "frame": {"kind": "frame", "line": "116"},
    "text": {"kind": "log", "text": "as it is", "group": ""},
    "format": {"kind": "log", "text": "line 17", "group": ""},
}


class OldProgram(CliTestCase):
    def run_and_check(self, *argv, **options):
        started_ns = time.monotonic_ns()
        n_inline = int(self.run_process(*argv, **options).stdout)
        elapsed_ns = time.monotonic_ns() - started_ns

        rows = views.list_spans(self.directory / "out.pvtrace")
        spans = {row["name"]: row for row in rows}
        self.assertEqual(len(rows), N_STEPS + len(EXPECTED) - 1)
        for name, cells in EXPECTED.items():
            cells = {"group": "old", "file": "old.c", **cells}
            self.assertEqual({column: spans[name][column] for column in cells}, cells)
        self.assertEqual(self.get_report("out.pvtrace")["warnings"], [])
        self.assertEqual(float(spans["frame"]["budget_ns"]), 16e6)

        # It sleeps for 20 ms in the one, and for 1 ms each in and out of the other's pause.
        self.assertTrue(19e6 < int(spans["manual"]["duration_ns"]) < elapsed_ns)
        self.assertTrue(0 < int(spans["step"]["start_ns"]) - int(rows[0]["start_ns"]) < elapsed_ns)
        for column in ("paused_ns", "duration_ns"):
            self.assertGreater(int(spans["with id"][column]), 0.9e6)
        return n_inline

    def test_under_a_collector(self):
        self.run_and_check(views.PROF_TRACE, "record", "-o", "out.pvtrace", "--", OLD_PROGRAM)

    def test_self_recording_writes_most_records_inline(self):
        n_inline = self.run_and_check(OLD_PROGRAM, env={"CAPTURE_OUTPUT": "out.pvtrace"})
        trace = reader.read((self.directory / "out.pvtrace").read_bytes())
        if ("clock", 1) in trace.seen:
            self.skipTest(f"the library does not use the counter of this {platform.machine()}")
        self.assertGreater(n_inline, 2 * N_STEPS - 100)

    def test_with_no_recording_it_writes_nothing(self):
        self.assertEqual(self.run_process(OLD_PROGRAM).stdout, "0\n")


if __name__ == "__main__":
    main()
