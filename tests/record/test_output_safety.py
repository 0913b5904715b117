"""CAPTURE_OUTPUT neither harms the program nor loses a file or a span, however the program ends."""

import os
import random
import re
import shutil
import signal
import stat
import struct

from harness import BUILD, FIXTURES, SCRIPTED_TARGET, CliTestCase, ScriptedTarget, get_event_counts, main

PROGRAM = FIXTURES / "self-recorder"
SCENARIOS = FIXTURES / "output-scenarios"
LIBRARY = BUILD / "libcapture/probe/libcapture.so"
TO_OUT = {"CAPTURE_OUTPUT": "out"}


class SafetyCase(CliTestCase):
    def start_target(self, *commands):
        target = ScriptedTarget(self.start_process(SCRIPTED_TARGET, env=TO_OUT))
        target.send(*commands)
        return target

    def record_and_kill(self, *commands):
        target = self.start_target(*commands)
        target.process.kill()
        self.wait_for_exit(target.process, -signal.SIGKILL)

    def record_zones(self, n_zones, path="out"):
        return self.run_process(PROGRAM, "zones", n_zones, env={"CAPTURE_OUTPUT": path})

    def count_spans_by_file(self):
        return {path.name: self.get_report(path)["spans"] for path in self.directory.glob("[!.]*")
                if path.is_file()}

    def list_sidecars(self):
        return list(self.directory.glob(".pvtrace-*.tail"))

    def assert_counts(self, path, expected, **options):
        report = self.get_report(path, **options)
        self.assertEqual((get_event_counts(report), report["warnings"]), (expected, []))


class ChangedWhileGrowing(SafetyCase):
    def assert_stops_with_one_line(self, target, cause):
        target.send("zones 100000", "begin", "end")
        self.assertRegex(self.wait_for_exit(target.process).stderr,
                         rf'\Alibcapture: stopped recording to ".*/out": The file was {cause}\n\Z')

    def test_a_truncated_or_overwritten_file_is_not_written_again(self):
        for content in (b"", b"short", b"long" * 100000):
            target = self.start_target("zones 1000")
            (self.directory / "out").write_bytes(content)

            self.assert_stops_with_one_line(target, "truncated or overwritten")
            self.assertEqual((self.directory / "out").read_bytes(), content)
            (self.directory / "out").unlink()

    def test_the_program_survives_the_truncation_of_every_file_in_the_directory(self):
        target = self.start_target("zones 1000")
        for path in self.directory.iterdir():
            if path.is_file():
                os.truncate(path, 0)
        [sidecar] = self.directory.glob(".pvtrace-*.tail/chunks")

        self.assertEqual(sidecar.stat().st_mode & 0o222, 0)
        self.assert_stops_with_one_line(target, "truncated or overwritten")

    def test_a_copy_made_before_the_truncation_has_every_earlier_span(self):
        target = self.start_target("zones 1000")
        shutil.copy(self.directory / "out", self.directory / "out.1")
        os.truncate(self.directory / "out", 0)

        self.assertIn("truncated", self.wait_for_exit(target.process).stderr)
        self.assert_counts("out.1", {"zone": 1000})

    def test_a_deleted_file_leaves_no_sidecar(self):
        target = self.start_target("zones 1000")
        (self.directory / "out").unlink()

        self.assert_stops_with_one_line(target, "deleted or replaced")
        self.assertEqual(os.listdir(self.directory), [])

    def test_a_renamed_file_keeps_growing(self):
        target = self.start_target("zones 1000")
        (self.directory / "out").rename(self.directory / "out.1")
        target.send("zones 100000")

        self.assertEqual(self.wait_for_exit(target.process).stderr, "")
        self.assert_counts("out.1", {"zone": 101000})
        self.assertEqual(os.listdir(self.directory), ["out.1"])


class ExistingFile(SafetyCase):
    def test_an_earlier_trace_is_kept_with_its_bookmarks_and_mode(self):
        for n_zones in (1, 2):
            self.record_zones(n_zones)
        (self.directory / "out").chmod(0o640)
        (self.directory / "out.bookmarks").touch()

        self.assertEqual(self.record_zones(3).stderr, "")
        (self.directory / "out.old.bookmarks").unlink()
        self.assertEqual(self.count_spans_by_file(), {"out": 3, "out.old": 2})
        self.assertEqual(stat.S_IMODE((self.directory / "out").stat().st_mode), 0o640)

    def test_a_backup_name_that_is_not_a_trace_is_skipped(self):
        (self.directory / "out.old").write_text("notes")
        for n_zones in (1, 2):
            self.record_zones(n_zones)

        self.assertEqual((self.directory / "out.old").read_text(), "notes")
        self.assert_counts("out.old.2", {"zone": 1})

    def test_a_file_that_is_not_a_trace_is_kept(self):
        (self.directory / "main.c").write_text("int")

        self.assertRegex(self.record_zones(5, "main.c").stderr, r'\A.*main\.c\.pvtrace".*not a trace\n\Z')
        self.assertEqual((self.directory / "main.c").read_text(), "int")
        self.assert_counts("main.c.pvtrace", {"zone": 5})

    def test_the_extension_of_another_format_is_not_used(self):
        for name in ("a.html", "b.JSON", "c.pb.gz"):
            self.assertRegex(self.record_zones(5, name).stderr, r"\A.*prof-trace export.*\n\Z")

        self.assertEqual(self.count_spans_by_file(),
                         {"a.html.pvtrace": 5, "b.JSON.pvtrace": 5, "c.pb.gz.pvtrace": 5})

    def test_no_process_replaces_a_trace_of_the_same_run(self):
        (self.directory / "other").mkdir()
        self.record_zones(9)
        script = '"$0" zones 1; ("$0" zones 2; true); cd other; CAPTURE_OUTPUT=../out exec "$0" zones 3'
        self.run_process("sh", "-c", script, PROGRAM, env=TO_OUT)
        counts = self.count_spans_by_file()

        self.assertEqual((counts["out"], counts["out.old"], sorted(counts.values())), (1, 9, [1, 2, 3, 9]))

    def test_an_orphan_belongs_to_the_run_and_the_environment_is_unchanged(self):
        source = b"""#include <unistd.h>
            int main(int argc, char **argv) {
              pid_t parent = getpid();
              if (fork() != 0) return execlp("env", "env", (char *) 0);
              while (getppid() == parent) usleep(1000);
              return execv(argv[1], argv + 1);
            }"""
        self.run_process("cc", "-xc", "-", "-xnone", "-o", ".parent", "-Wl,--no-as-needed", LIBRARY,
                         f"-Wl,-rpath,{LIBRARY.parent}", feed=source)
        result = self.run_process("./.parent", PROGRAM, "zones", 3, env=TO_OUT)

        self.assertEqual(re.findall(r"(?m)^CAPTURE_OUTPUT.*", result.stdout), ["CAPTURE_OUTPUT=out"])
        self.assertEqual(self.get_report("out")["spans"], 0)
        self.assertEqual(sorted(self.count_spans_by_file().values()), [0, 3])


class Ending(SafetyCase):
    def test_exec_and_immediate_exits_end_the_trace_at_the_call(self):
        outputs = {**dict.fromkeys(("_exit", "_Exit", "quick_exit"), ""),
                   **dict.fromkeys(("execl", "execlp", "execv", "execvp"), "argument inherited\n"),
                   **dict.fromkeys(("execle", "execve", "execvpe", "fexecve"), "argument passed\n")}

        for function, expected_output in outputs.items():
            with self.subTest(function):
                result = self.run_process(SCENARIOS, "end", function, env={**TO_OUT, "MARKER": "inherited"})
                report = self.get_report("out")

                self.assertEqual((result.stdout, self.list_sidecars()), (expected_output, []))
                self.assertEqual((report["spans"], report["threads"][0]["open"]), (5, ["open"]))
                self.assertGreaterEqual(report["threads"][0]["tree"][0]["time_ns"], 9.9e6)

    def test_a_kill_after_a_failed_exec_loses_nothing(self):
        for n_later_zones in (0, 20000):
            self.run_process(SCENARIOS, "failed-exec", n_later_zones, env=TO_OUT, status=-signal.SIGKILL)
            self.assert_counts("out", {"zone": 3 + n_later_zones})

    def test_destructors_after_that_of_the_library_are_recorded(self):
        self.run_process(FIXTURES / "late-destructor", env=TO_OUT)

        self.assert_counts("out", {"main": 1, "late": 600})
        self.assertEqual(self.list_sidecars(), [])


class Killed(SafetyCase):
    def test_the_sidecar_is_found_after_a_move_and_missed_with_a_warning(self):
        self.record_and_kill("zones 1000")
        [sidecar] = self.list_sidecars()
        self.assert_counts("-", {"zone": 1000}, feed=(self.directory / "out").read_bytes())

        (self.directory / "moved").mkdir()
        (self.directory / "out").rename(self.directory / "moved/renamed")
        self.assert_counts("moved/renamed", {"zone": 1000})
        sidecar = sidecar.rename(self.directory / "moved" / sidecar.name)
        self.assert_counts("moved/renamed", {"zone": 1000})

        shutil.rmtree(sidecar)
        self.assertIn(f"its sidecar “{sidecar.name}/chunks” is missing",
                      self.get_report("moved/renamed")["warnings"][0])

    def test_a_sidecar_is_removed_with_its_trace(self):
        for n_zones in (1, 2, 3):
            self.record_and_kill(f"zones {n_zones}")

        self.assertEqual((self.count_spans_by_file(), len(self.list_sidecars())),
                         ({"out": 3, "out.old": 2}, 2))

    def test_no_flipped_bit_changes_the_results_silently(self):
        self.record_and_kill("zones 1000")
        data = (self.directory / "out").read_bytes()
        expected = self.get_report("-", feed=data)

        chunk_offset = 512
        while (block := struct.unpack_from("=II", data, chunk_offset))[0] != 2:
            chunk_offset += (32 + block[1] + 63) // 64 * 64

        # The file header's mutable fields, each field of a chunk's header, and anything up to the last chunk.
        offsets = [24, 32, 36, 72, 80, 152,
                   *(chunk_offset + 32 + field for field in (0, 4, 24, 48, 56, 64, 128)),
                   *random.Random(1).sample(range(512, 9000), 12)]
        for offset in offsets:
            report = self.get_report("-", feed=data[:offset] + bytes([data[offset] ^ 1]) + data[offset + 1:])
            self.assertTrue(report["warnings"] or report == expected, offset)


class CustomClock(SafetyCase):
    def test_spans_after_a_step_back_have_their_durations(self):
        self.run_process(SCENARIOS, "clock-step", env=TO_OUT)
        self.run_cli("record", "-o", "launched", "--", SCENARIOS, "clock-step")

        for report in map(self.get_report, ("out", "launched")):
            self.assertEqual({event["name"]: (event["count"], event["min_ns"], event["max_ns"])
                              for event in report["events"]}, {"20 ms": (4, 20e6, 20e6), "step": (1, 0, 0)})
            self.assertEqual(["stepped back" in warning for warning in report["warnings"]], [True])


if __name__ == "__main__":
    main()
