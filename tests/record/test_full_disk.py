"""A disk that fills up under a recording, and a file that another recorder is writing."""

import os
import re
import select
import signal
import struct

from harness import (FIXTURES, PROF_TRACE, SCRIPTED_TARGET, CliTestCase, ScriptedTarget, get_event_counts,
                     main, read_line, wait_until)
from small_disk import SmallDisk


def count_spans_in_complete_blocks(data):
    """The zones in them, which is the fifth number of each."""
    n_zones, at = 0, 16
    while at + 20 <= len(data):
        kind, size = struct.unpack_from("<II", data, at + 4)
        payload, at = data[at + 20:at + 20 + size], at + 20 + size
        if kind == 2 and len(payload) == size:
            number = re.findall(b"[\x80-\xff]*[\0-\x7f]", payload)[4]
            n_zones += sum((byte & 127) << 7 * i for i, byte in enumerate(number))
    return n_zones


class FullDisk(CliTestCase):
    def setUp(self):
        super().setUp()
        self.disk = SmallDisk.make(self.directory / "disk", "4m")
        if self.disk is None:
            self.skipTest("this user may not mount a small disk")
        self.addCleanup(self.disk.remove)

    def record_until_full(self, target, recorder):
        """The disk has space for the first thousand zones, and for no more than a page of the rest."""
        path = self.disk.path / "out"
        target.send("zones 1000")
        self.wait_for_trace(path, lambda: self.get_report(path)["spans"] == 1000)
        self.disk.fill()
        target.send("zones 2000000")

        self.assertIn("Cannot write “disk/out”: No space left on device", read_line(recorder.stderr))
        self.assertIn("The recording has stopped", read_line(recorder.stderr))
        target.send("zones 1000")

        report = self.get_report(path)
        self.assertGreaterEqual(report["spans"], 1000)
        self.assertEqual(get_event_counts(report),
                         {"zone": count_spans_in_complete_blocks(path.read_bytes())})
        self.assertIn("truncated", report["warnings"][0])

    def test_record_stops_and_its_command_runs_on(self):
        recorder = self.start_process(*self.disk.enter, PROF_TRACE, "record", "-o", "disk/out", "--",
                                      SCRIPTED_TARGET)
        self.record_until_full(ScriptedTarget(recorder), recorder)

        self.assertIn("continues without recording", read_line(recorder.stderr))
        self.wait_for_exit(recorder, status=1)

    def test_an_attached_program_can_be_recorded_again_elsewhere(self):
        target = ScriptedTarget(self.start_process(*self.disk.enter, SCRIPTED_TARGET))
        recorder = self.start_process(*self.disk.enter, PROF_TRACE, "record", "-o", "disk/out",
                                      "--attach", target.pid)
        read_line(recorder.stderr)
        self.record_until_full(target, recorder)
        self.wait_for_exit(recorder, status=1)

        recorder = self.attach_recorder(target.pid)
        target.send("zones 5")
        self.wait_for_exit(target.process)
        self.wait_for_exit(recorder)
        self.assertEqual(get_event_counts(self.get_report("out.pvtrace")), {"zone": 5})

    def test_a_disk_that_is_full_from_the_start_keeps_the_old_file(self):
        (self.disk.path / "out").write_text("old")
        self.disk.fill()
        result = self.run_process(*self.disk.enter, PROF_TRACE, "record", "--force", "-o", "disk/out", "--",
                                  SCRIPTED_TARGET, feed=b"zones 5\n", status=1)

        self.assertIn("No space left on device", result.stderr)
        self.assertEqual(result.stdout.split()[1:], ["ok"])
        self.assertEqual(sorted(os.listdir(self.disk.path)), ["filler", "out"])
        self.assertEqual((self.disk.path / "out").read_text(), "old")

    def test_a_self_recording_program_keeps_all_that_fit(self):
        target = ScriptedTarget(self.start_process(*self.disk.enter, SCRIPTED_TARGET,
                                                   env={"CAPTURE_OUTPUT": "disk/out"}))
        target.send("zones 100")
        self.disk.fill()
        target.send("zones 1000000", "zones 1")
        self.assertRegex(self.wait_for_exit(target.process).stderr,
                         r"\Alibcapture: stopped .*No space left on device\n\Z")

        report = self.get_report(self.disk.path / "out")
        self.assertGreaterEqual(get_event_counts(report)["zone"], 100)
        self.assertLessEqual(get_event_counts(report)["zone"], (self.disk.path / "out").stat().st_size // 16)
        self.assertIn("continued unrecorded", " ".join(report["warnings"]))
        self.assertNotIn("corrupt", " ".join(report["warnings"]))

    def run_with_full_temp_directory(self, *arguments, **options):
        self.disk.fill()
        return self.run_process(*self.disk.enter, PROF_TRACE, *arguments,
                                env={"TMPDIR": str(self.directory / "disk")}, **options)

    def test_no_space_for_the_index_loses_no_span(self):
        result = self.run_with_full_temp_directory("record", "-o", "out", "--", SCRIPTED_TARGET,
                                                   feed=b"zones 600000\n")

        self.assertRegex(result.stderr, "index cannot be stored.*temporary file in “.*/disk”.*No space left")
        report = self.get_report("out")
        self.assertEqual((get_event_counts(report), report["warnings"]), ({"zone": 600000}, []))

        self.assertIn("600000", self.run_with_full_temp_directory("report", "--format=csv", "out").stdout)
        self.run_cli("pack", "-o", "out", "out")
        self.assert_has_index("out")

    def test_no_space_to_pack_a_raw_file_names_the_directory(self):
        self.run_process(FIXTURES / "scripted-target", env={"CAPTURE_OUTPUT": "raw"}, feed=b"zones 10\n")

        for arguments, feed in ((["raw"], None), (["-"], (self.directory / "raw").read_bytes())):
            self.assertRegex(self.run_with_full_temp_directory("report", *arguments, feed=feed,
                                                               status=1).stderr,
                             "temporary file in “.*/disk” .set TMPDIR to another directory.: No space left")


class FileInUse(CliTestCase):
    def test_nothing_replaces_a_file_that_a_recorder_is_writing(self):
        self.run_cli("record", "-o", "other", "--", SCRIPTED_TARGET)
        recorder = self.start_recorder("out", "--", SCRIPTED_TARGET)
        ScriptedTarget(recorder).send("zones 3")
        wait_until((self.directory / "out").exists)
        (self.directory / "link").symlink_to("out")

        for arguments in (["record", "-o", "out", "--", "touch", "ran"], ["pack", "-o", "link", "other"]):
            self.assertIn("still recording to", self.run_cli(*arguments, status=1).stderr)
        self.run_process(SCRIPTED_TARGET, env={"CAPTURE_OUTPUT": "out"}, feed=b"zones 9\n")
        self.assertIn("still being written", self.get_report("out")["warnings"][0])

        self.wait_for_exit(recorder)
        self.assertEqual(get_event_counts(self.get_report("out")), {"zone": 3})
        self.assertFalse((self.directory / "ran").exists())

    def test_record_leaves_a_programs_own_file_alone(self):
        ScriptedTarget(self.start_process(SCRIPTED_TARGET, env={"CAPTURE_OUTPUT": "out"})).send("zones 3")

        self.assertIn("still recording to",
                      self.wait_for_exit(self.start_recorder("out", "--", SCRIPTED_TARGET), status=1).stderr)
        self.assertEqual(get_event_counts(self.get_report("out")), {"zone": 3})

    def test_a_killed_recorders_file_is_free_though_its_command_lives(self):
        recorder = self.start_recorder("out", "--", SCRIPTED_TARGET)
        target = ScriptedTarget(recorder)
        wait_until((self.directory / "out").exists)
        recorder.send_signal(signal.SIGKILL)
        os.waitid(os.P_PID, recorder.pid, os.WEXITED | os.WNOWAIT)
        target.send("zones 1")

        self.wait_for_exit(self.start_recorder("out", "--", SCRIPTED_TARGET), feed=b"zones 4\n")
        self.assertEqual(get_event_counts(self.get_report("out")), {"zone": 4})

    def test_of_recorders_that_start_at_once_one_gets_the_file(self):
        recorders = [self.start_recorder("out", "--", SCRIPTED_TARGET) for _ in range(6)]
        losers = []

        def collect_losers():
            for stream in select.select([recorder.stderr for recorder in recorders], [], [], 0)[0]:
                if "still recording to" in read_line(stream):
                    losers.extend(recorder for recorder in recorders if recorder.stderr is stream)
            return len(losers) == 5

        wait_until(collect_losers)
        winner, = set(recorders) - set(losers)
        self.wait_for_exit(winner, feed=b"zones 2\n")
        for loser in losers:
            self.wait_for_exit(loser, status=1)
        self.assertEqual((os.listdir(self.directory), get_event_counts(self.get_report("out"))),
                         (["out"], {"zone": 2}))


if __name__ == "__main__":
    main()
