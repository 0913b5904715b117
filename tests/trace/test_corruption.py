"""Tests packed files, raw files and segments that are truncated or corrupt in each kind of field. Intact
data is counted exactly, and the rest is reported in a warning."""

import os
import random
import signal
import struct
from collections import namedtuple
from pathlib import Path

from harness import FIXTURES, PROF_TRACE, SCRIPTED_TARGET, CliTestCase, ScriptedTarget, get_event_counts, main

Block = namedtuple("Block", "kind start end")


def flip_bit(data, offset):
    return data[:offset] + bytes([data[offset] ^ 0x10]) + data[offset + 1:]


def zero_range(data, start, end):
    return data[:start] + bytes(end - start) + data[end:]


def format_corruption_warning(start, end):
    return f"“standard input” is corrupt from byte {start} to byte {end}. That range is skipped."


def list_blocks(data):
    blocks, offset = [], 16
    while offset < len(data):
        kind, size = struct.unpack_from("<II", data, offset + 4)
        blocks.append(Block(kind, offset, offset := offset + 20 + size))
    return blocks


class WithValidIndex(CliTestCase):
    """The index covers the whole trace, so corruption is detected only by a command that reads blocks."""

    def setUp(self):
        super().setUp()
        calls = [("process", 1, "app", "host"), ("thread", 0, 1, "main", 0)]
        for ns in range(100, 900, 100):
            calls += [("begin", 0, ns, "", "zone", 1), ("log", 0, ns, "", "chat", "hello"),
                      ("end", 0, ns + 7, "", "zone", 1), ("flush", ns + 90)]
        self.write_trace("whole", calls + [("finish", 900)])

    def test_every_corrupt_range_is_reported(self):
        data = (self.directory / "whole").read_bytes()
        blocks = [block for block in list_blocks(data) if block.kind == 2]
        for block in blocks:
            data = flip_bit(data, block.end - 1)

        stderr = self.run_cli("report", "--format=chrome", "-", feed=data).stderr
        self.assertEqual(stderr.count("is corrupt"), 8)
        for block in blocks:
            self.assertIn(format_corruption_warning(block.start, block.end), stderr)

    def test_each_command_that_reads_a_corrupt_block_reports_it(self):
        data = (self.directory / "whole").read_bytes()

        for kind, lines in ((2, ["explain - zone", "diff whole -", "export -o part.pvtrace -"]),
                            (11, ["log -", "log --channel=chat -", "export --format=logs -o logs -"])):
            _, start, end = [block for block in list_blocks(data) if block.kind == kind][2]
            self.assertEqual(self.get_report("-", feed=flip_bit(data, end - 1))["warnings"], [])
            for line in lines:
                with self.subTest(line):
                    self.assertIn(format_corruption_warning(start, end),
                                  self.run_cli(*line.split(), feed=flip_bit(data, end - 1)).stderr)


class Packed(CliTestCase):
    """Four flushes. The nth has n zones of 7 ns, all of the one site that the first defines."""

    def setUp(self):
        super().setUp()
        calls = [("process", 1, "app", "host"), ("thread", 0, 1, "main", 0)]
        for flush in range(1, 5):
            for i in range(flush):
                calls += [("begin", 0, 100 * flush + 10 * i, "", "zone", 1),
                          ("end", 0, 100 * flush + 10 * i + 7, "", "zone", 1)]
            calls += [("flush", 100 * flush + 90)]
        self.write_trace("whole", calls + [("finish", 500)])
        self.closed = (self.directory / "whole").read_bytes()

        blocks = list_blocks(self.closed)
        self.zones = [block for block in blocks if block.kind == 2]
        self.definitions = [block for block in blocks if block.kind == 1]
        self.plain = self.closed[:self.definitions[-1].end]

    def assert_report(self, data, n_spans, *warnings):
        report = self.get_report("-", feed=data)
        self.assertEqual((report["spans"], report["warnings"]), (n_spans, list(warnings)))
        self.assertEqual({(event["min_ns"], event["max_ns"]) for event in report["events"]}, {(7, 7)})
        return report

    def test_corruption_at_any_offset_loses_only_that_zone_block(self):
        _, start, end = self.zones[2]
        for offset in (start, start + 4, start + 8, start + 12, start + 16, start + 20, end - 1):
            self.assert_report(flip_bit(self.plain, offset), 7, format_corruption_warning(start, end))

    def test_bytes_missing_from_a_block_do_not_lose_the_next(self):
        _, start, end = self.zones[1]
        self.assert_report(self.closed[:end - 9] + self.closed[end - 4:], 8,
                           format_corruption_warning(start, end - 5))

    def test_bytes_inserted_between_blocks_lose_nothing(self):
        offset = self.zones[1].start
        self.assert_report(self.closed[:offset] + b"x" * 70000 + self.closed[offset:], 10,
                           format_corruption_warning(offset, offset + 70000))

    def test_missing_repeated_or_swapped_blocks_are_detected(self):
        a, b = (self.closed[block.start:block.end] for block in self.zones[1:3])
        before, rest = self.closed.split(a)
        between, after = rest.split(b)

        for data, n_spans in ((before + between + b + after, 8), (before + a + a + between + b + after, 12),
                              (before + b + between + a + after[:-1], 10)):
            report = self.get_report("-", feed=data)
            self.assertEqual(report["spans"], n_spans)
            self.assertIn("missing, repeated or out of order", report["warnings"][0])

    def test_zones_with_corrupt_definitions_get_placeholders(self):
        _, start, end = self.definitions[0]
        report = self.assert_report(flip_bit(self.plain, end - 1), 10, format_corruption_warning(start, end))
        self.assertEqual(get_event_counts(report), {"(event 0)": 10})

    def test_a_corrupt_signature_loses_nothing(self):
        for data in (self.closed, self.plain):
            self.assert_report(flip_bit(data, 1), 10, format_corruption_warning(0, 16))

    def test_a_zeroed_prefix_loses_only_its_blocks(self):
        end = self.zones[0].end
        self.assert_report(zero_range(self.plain, 0, end), 9, format_corruption_warning(16, end),
                           format_corruption_warning(0, 16))

    def test_an_archive_that_contains_a_trace_is_rejected(self):
        (self.directory / "archive").write_bytes(b"whole".ljust(512, b"\0") + self.closed)
        self.assertIn("not a prof-viewer trace", self.run_cli("info", "archive", status=1).stderr)

    def test_only_the_first_of_concatenated_traces_is_read(self):
        self.assert_report(self.closed * 2, 10,
                           "“standard input” has data after the end of its trace, as if two files were "
                           f"concatenated. The data from byte {len(self.closed) + 16} is ignored.")

    def test_truncation_keeps_every_complete_block(self):
        for block, n_spans in zip(self.zones[1:], (1, 3, 6)):
            for size in (block.start + 1, block.start + 20, block.end - 1):
                self.assert_report(self.closed[:size], n_spans, "“standard input” is truncated. It is shown "
                                   f"up to its last complete block, at byte {block.start}.")

    def test_packing_in_place_never_drops_what_was_not_read(self):
        for data in (self.closed * 2, b'[{"ph":"X","name":"a","ts":0,"dur":1,"pid":1,"tid":1,"tts":5}]'):
            (self.directory / "only-copy").write_bytes(data)
            result = self.run_cli("pack", "-o", "only-copy", "only-copy", status=1)

            self.assertIn("“only-copy” may contain data that could not be read", result.stderr)
            self.assertEqual((self.directory / "only-copy").read_bytes(), data)

    def test_packing_keeps_the_warning(self):
        _, start, end = self.zones[2]
        self.run_cli("pack", "-o", "packed", "-", feed=flip_bit(self.plain, end - 1))
        self.assert_report((self.directory / "packed").read_bytes(), 7, format_corruption_warning(start, end))


class Raw(CliTestCase):
    """Zones inside one that is held open, by a program that then exits."""

    N_ZONES = 12000

    def setUp(self):
        super().setUp()
        self.run_process(FIXTURES / "scripted-target", env={"CAPTURE_OUTPUT": "raw"},
                         feed=f"begin\nzones {self.N_ZONES}\nend\n".encode())
        self.whole = (self.directory / "raw").read_bytes()
        self.expected_report = self.get_report("raw")

        blocks, offset = [], 512
        while offset < struct.unpack_from("=Q", self.whole, 24)[0]:
            kind, size = struct.unpack_from("=II", self.whole, offset)
            blocks.append(Block(kind, offset, offset := (offset + 32 + size + 63) // 64 * 64))
        self.sites = [block for block in blocks if block.kind == 1]
        self.chunks = [block for block in blocks if block.kind == 2]

    def count_records(self, chunks):
        return sum(struct.unpack_from("=I", self.whole, chunk.start + 32)[0] for chunk in chunks)

    def count_zones_without(self, index):
        """Record 0 begins the outer zone, so a zone's begin has an odd number."""
        first, last = self.count_records(self.chunks[:index]), self.count_records(self.chunks[:index + 1])
        return sum(1 for i in range(self.N_ZONES) if 2 * i + 2 < first or 2 * i + 1 >= last)

    def assert_chunk_is_lost(self, data, index, expected_text=None):
        report = self.get_report("-", feed=data)

        self.assertIn(expected_text or f"corrupt from byte {self.chunks[index].start} ",
                      report["warnings"][0])
        self.assertEqual(get_event_counts(report)["zone"], self.count_zones_without(index))
        self.assertEqual(get_event_counts(report).get("held", 0), 0)

    def test_corruption_at_any_offset_loses_only_that_chunk(self):
        for index in (1, len(self.chunks) - 1):
            # Kind, size, checksum, clock sample; count, thread, sequence, tid, base, checksum; a site, times.
            for offset in (0, 5, 12, 17, 27, 35, 44, 48, 52, 74, 117, 288, 288 + 83, 288 + 167):
                with self.subTest(index=index, offset=offset):
                    self.assert_chunk_is_lost(flip_bit(self.whole, self.chunks[index].start + offset), index)

    def test_a_zeroed_or_missing_chunk_is_detected(self):
        _, start, end = self.chunks[2]

        self.assert_chunk_is_lost(zero_range(self.whole, start, end), 2)
        self.assert_chunk_is_lost(zero_range(self.whole, start + 32, end), 2,
                                  "records are missing before byte")
        self.assert_chunk_is_lost(self.whole[:start] + self.whole[end:], 2, "truncated")

    def test_a_corrupt_name_is_never_shown(self):
        offset = self.whole.index(b"held")
        report = self.get_report("-", feed=flip_bit(self.whole, offset))
        site = next(block for block in self.sites if block.start < offset < block.end)

        self.assertEqual(report["warnings"][0], format_corruption_warning(site.start, site.end))
        self.assertEqual(get_event_counts(report), {"zone": self.N_ZONES})

    def test_header_corruption_is_harmless_or_reported(self):
        for offset in (*range(0, 144, 3), 256, 384):
            process = self.start_process(PROF_TRACE, "report", "--format=json", "-")
            out, err = process.communicate(flip_bit(self.whole, offset))
            with self.subTest(offset=offset):
                self.assertIn(process.returncode, (0, 1))
                if process.returncode == 0 and b'"warnings": []' in out:
                    self.assertEqual(self.get_report("-", feed=flip_bit(self.whole, offset)),
                                     self.expected_report)
                else:
                    self.assertNotEqual(err, b"")

    def test_truncation_keeps_every_complete_record(self):
        _, start, _ = self.chunks[2]
        before = self.count_records(self.chunks[:2])

        for size, n_records in ((start, before), (start + 31, before), (start + 200, before),
                                (start + 288 + 87, before + 10), (start + 288 + 96, before + 12)):
            report = self.get_report("-", feed=self.whole[:size])
            self.assertEqual(report["warnings"], [
                f"“standard input” is truncated at byte {size}. The data before that offset is shown."])
            self.assertEqual(report["spans"], (n_records - 1) // 2)


class Segment(CliTestCase):
    def test_overwriting_it_keeps_the_spans_already_read_and_adds_none(self):
        generators = {"zeros": bytes, "ones": lambda size: b"\xff" * size,
                      "noise": random.Random(1).randbytes}

        for name, generate in generators.items():
            for start in (0, 4096):
                with self.subTest(name, start=start):
                    report = self.record_and_overwrite(f"{name}-{start}", start, generate)
                    self.assertEqual(get_event_counts(report), {"zone": 1000})
                    self.assertIn("Skipped corrupt records", " ".join(report["warnings"]))

    def record_and_overwrite(self, path, start, generate):
        target = ScriptedTarget(self.start_process(SCRIPTED_TARGET, env={"CAPTURE_BUFFER": "4M"}))
        recorder = self.attach_recorder(target.pid, path)
        target.send("zones 1000")
        self.wait_for_trace(path, lambda: self.get_report(path)["spans"] == 1000)

        recorder.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
        target.send("zones 10")
        link = next(fd for fd in Path(f"/proc/{target.pid}/fd").iterdir() if "libcapture" in os.readlink(fd))
        with open(link, "r+b") as segment:
            segment.seek(start)
            segment.write(generate(link.stat().st_size - start))

        recorder.send_signal(signal.SIGCONT)
        self.wait_for_exit(target.process)
        self.wait_for_exit(recorder)
        return self.get_report(path)


if __name__ == "__main__":
    main()
