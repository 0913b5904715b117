"""Every release's golden files still open completely, and docs/formats.md is enough to read them."""

import csv
import json
import re
import struct
import sys
import zlib
from pathlib import Path

import reader
import views
from harness import BUILD, SOURCE, CliTestCase, main, read_line
from reader import packed
from reader.model import CorruptData

HOLDER = Path(__file__).resolve().with_name("holder.py")
INDEX = range(0x8000, 0x9000)
DIRECTORY = 0x8001

# A release that adds a kind adds it here, and so has to make files that hold it.
KINDS = {
    "block": [1, 2, 3, 4, 0x8000, 0x8001, 0x8002, 0x8003, 0x8004, 0x9000],
    "column": ["plain", "zstd"],
    "entry": range(1, 10),
    "event": range(6),
    "warning": range(12),
    "weight": [1, 2, 3],
    "attribute": range(1, 10),
    "opcode": [0, 1, 2, 8],
    "open span": ["zone", "free"],
    "site": [*range(18), 32],
    "record": range(4),
    "control": [1, 2, 3],
    "flag": [1, 2, 4],
    "gap": ["n_held", "n_ends", "n_begins", "n_values", "n_lost"],
    "epoch": ["another"],
    "raw block": [1, 2],
    "raw state": [0, 1, 2],
    "raw": ["failure", "is_snapshot", "oldest_ticks"],
    "clock": [1, 2, 4],
    # A chunk is claimed only while its header is being initialised.
    "state": [0, 2, 3, 4],
}

# Kinds added since the last release. every-entry must write each. A release moves them to KINDS.
UNRELEASED_KINDS = {
    "block": [5, 6, 7, 10, 11, 14],
    "entry": [10, 11, 12, 15],
    "event": [6, 7, 8, 9, 10, 11],
    "attribute": [10, 11, 12, 16, 17],
    "warning": [1320, 1321],
    "chain": ["extension"],
}

# Those of them that a trace may have without tracks or observations.
COMMON_UNRELEASED_KINDS = {"block": [10, 11], "attribute": [11], "chain": ["extension"]}

# The same for raw files. every-probe must write each.
UNRELEASED_RAW_KINDS = {"raw block": [3], "site": range(18, 29), "control": [4]}

# Those of statistics-only recordings, which tests/record/test_statistics_only.py writes.
UNRELEASED_STATISTICS_KINDS = {"entry": [19, 20], "raw block": [4, 5]}

# The headers in which the library enumerates some of these kinds.
ENUMERATIONS = {
    "block": ("format/capture-block.h", "CAPTURE_BLOCK_"),
    "entry": ("format/capture-catalog.h", "CAPTURE_ENTRY_"),
    "warning": ("format/capture-catalog.h", "CAPTURE_WARNING_"),
    "attribute": ("format/capture-span-attributes.h", "CAPTURE_SPAN_ATTRIBUTE_"),
    "site": ("include/capture-impl.h", "CAPTURE_IMPL_SITE_"),
    "control": ("probe/capture-segment.h", "CAPTURE_CONTROL_"),
    "raw block": ("probe/capture-raw.h", "CAPTURE_RAW_BLOCK_"),
}


def flatten_kinds(table):
    return {(name, kind) for name, kinds in table.items() for kind in kinds}


def rewrite_blocks(path, change):
    """`change` gives a block's new payload, or None to leave it out."""
    data = path.read_bytes()
    parts = [data[:16]]
    for kind, payload, _ in packed.split_blocks(data[16:]):
        if (payload := change(kind, payload)) is not None:
            header = struct.pack("<4sIII", b"\xfePVb", kind, len(payload), zlib.crc32(payload))
            parts += [header, struct.pack("<I", zlib.crc32(header)), payload]
    path.write_bytes(b"".join(parts))


def describe_row(row):
    def number(column):
        return int(row[column] or 0)

    return (number("start_ns"), row["name"], number("tid"), number("depth"), row["kind"], row["group"],
            row["file"], number("line"), row["thread"], row["state"], number("end_ns"), number("paused_ns"),
            number("flops"), number("bytes"), float(row["value"] or row["budget_ns"] or 0), row["text"],
            json.loads(row["data"] or "[]"), json.loads(row["args"] or "{}"))


def describe_span(span):
    site = span.site
    lasts = site.kind in ("zone", "free", "frame")
    return (span.start, site.name, span.thread.tid, span.depth or 0, site.kind, site.group, site.file,
            site.line, span.thread.name, span.state if lasts else "", lasts and span.end or 0, span.paused,
            span.flops, span.bytes, float(span.value or 0), span.text, span.data, span.args)


class GoldenTestCase(CliTestCase):
    def list_files(self, *suffixes):
        """Yields a copy of each such file, and the output that its release gave for it."""
        found = []
        for release in views.list_releases():
            directory = views.unpack(release, self.directory / release.name)
            found += [(path, json.loads((release / "expected" / f"{path.name}.json").read_text()))
                      for path in sorted(directory.iterdir()) if path.suffix in suffixes]
        self.assertTrue(found)
        return found

    def assert_unchanged(self, path, expected, view):
        self.assertEqual(list(views.list_changes(expected, view, f"{path.parent.name}/{path.name}")), [])

    def assert_same_spans(self, path, spans, rows):
        self.assertCountEqual(list(map(describe_span, spans)), list(map(describe_row, rows)), path.name)


class Files(GoldenTestCase):
    def test_each_file_gives_its_recorded_output(self):
        for path, expected in self.list_files(".pvtrace", ".raw"):
            self.assert_unchanged(path, expected, views.take_snapshot(path))

    def test_output_is_unchanged_without_the_index(self):
        for path, expected in self.list_files(".pvtrace"):
            rewrite_blocks(path, lambda kind, payload: None if kind in INDEX else payload)
            self.assert_unchanged(path, expected, views.take_snapshot(path))

    def test_output_is_unchanged_with_another_index_version(self):
        for path, expected in self.list_files(".pvtrace"):
            rewrite_blocks(path, lambda kind, old: b"\x7f" + old[1:] if kind == DIRECTORY else old)
            self.assertRegex(self.run_cli("info", path).stdout, "(?m)^Index .*rebuilt")
            self.assert_unchanged(path, expected, views.take_snapshot(path))

    def test_pack_preserves_all_data(self):
        for path, expected in self.list_files(".pvtrace", ".raw"):
            copy = self.directory / path.name
            self.run_cli("pack", "-o", copy, path.name, cwd=path.parent)
            self.assert_unchanged(path, expected, views.take_snapshot(copy))

            old, new = reader.read(path.read_bytes()), reader.read(copy.read_bytes())
            self.assertEqual((new.origin, new.hosts), (old.origin, old.hosts), path.name)
            if views.has_timeline(path):
                self.assert_same_spans(path, new.spans, expected["spans"])

    def test_files_contain_no_host_names_or_paths(self):
        for path, _ in self.list_files(".pvtrace", ".raw", ".segment"):
            trace = reader.read(path.read_bytes())
            self.assertLessEqual(trace.hosts, {"golden", "golden-2"})
            self.assertLessEqual({span.site.file for span in trace.spans}, {"", "app.c", "every-probe.c"})
            self.assertNotRegex(path.read_bytes().replace(b"/nonexistent/", b""), rb"/[a-z]{3,}/")


class Segments(GoldenTestCase):
    def test_a_launch_records_each(self):
        for path, expected in self.list_files(".segment"):
            self.run_cli("record", "-o", "out.pvtrace", "--", sys.executable, HOLDER, path)
            self.assert_unchanged(path, expected,
                                  views.take_recording_snapshot(self.directory / "out.pvtrace"))

    def test_an_attach_records_each(self):
        for path, expected in self.list_files(".segment"):
            program = self.start_process(sys.executable, HOLDER, path)
            self.assertEqual(read_line(program.stdout), "ready")
            recorder = self.attach_recorder(program.pid)
            self.wait_for_exit(program)
            self.wait_for_exit(recorder)
            self.assert_unchanged(path, expected,
                                  views.take_recording_snapshot(self.directory / "out.pvtrace"))


class SecondReader(GoldenTestCase):
    def test_it_finds_the_same_spans(self):
        for path, expected in self.list_files(".pvtrace", ".raw", ".segment"):
            spans = reader.read(path.read_bytes()).spans
            origin = min(span.start for span in spans) if path.suffix == ".segment" else 0
            for span in spans:
                span.start, span.end = span.start - origin, span.end and span.end - origin

            if views.has_timeline(path):
                self.assert_same_spans(path, spans, expected["spans"])
            else:
                self.assertEqual({span.site.name for span in spans},
                                 {event["name"] for event in expected["report"]["events"]})

    def test_it_finds_the_same_bookmarks_and_flows(self):
        n_compared = 0
        for path, expected in self.list_files(".pvtrace", ".raw"):
            trace, sidecar = reader.read(path.read_bytes()), path.with_name(f"{path.name}.bookmarks")
            bookmarks = packed.read_bookmarks(sidecar.read_bytes()) if sidecar.exists() else trace.bookmarks
            flows = sorted(("sf"[flow[1]], span.thread.tid, flow[0]) for span in trace.spans
                           for flow in span.flows)
            if views.has_timeline(path):
                self.assertEqual(bookmarks, [(bookmark["from_ns"], bookmark["to_ns"], bookmark["note"])
                                             for bookmark in expected["bookmarks"]["bookmarks"]])
                self.assertEqual(flows, sorted((event["ph"], event["tid"], round(event["ts"] * 1000))
                                               for event in expected["moments"] if event["ph"] in "sf"))
                n_compared += bool(bookmarks) and bool(flows)
        self.assertGreater(n_compared, 0)

    def test_it_checks_the_checksums(self):
        for path, _ in self.list_files(".pvtrace", ".raw"):
            data = bytearray(path.read_bytes())
            data[41] ^= 1
            with self.assertRaises(CorruptData, msg=path.name):
                reader.read(bytes(data))

    def test_the_files_contain_every_kind(self):
        files = self.list_files(".pvtrace", ".raw", ".segment")
        seen = set().union(*(reader.read(path.read_bytes()).seen for path, _ in files))
        self.assertEqual(seen, flatten_kinds(KINDS))

    def test_the_library_defines_no_other_kind(self):
        for name, (header, prefix) in ENUMERATIONS.items():
            text = (SOURCE / "libcapture" / header).read_text()
            numbers = {int(number, 0) for number in re.findall(prefix + r"\w+ =\s+(\w+)", text)}
            expected = {*KINDS[name], *UNRELEASED_KINDS.get(name, []), *UNRELEASED_RAW_KINDS.get(name, []),
                        *UNRELEASED_STATISTICS_KINDS.get(name, [])}
            self.assertEqual(numbers, expected - ({0, 32} if name == "site" else set()), header)


class UnreleasedKinds(CliTestCase):
    def setUp(self):
        super().setUp()
        self.run_process(BUILD / "tests/golden/every-entry")
        self.traces = {path.stem: reader.read(path.read_bytes()) for path in self.directory.glob("*.pvtrace")}

    def test_only_traces_with_tracks_or_observations_have_them(self):
        observed = flatten_kinds({"block": [6, 7], "entry": [12], "event": [6, 7, 8, 9]})
        tasks = flatten_kinds({"entry": [15], "event": [10, 11], "attribute": [16, 17]})
        expected = {"tracks": flatten_kinds(UNRELEASED_KINDS) - observed - tasks,
                    "tasks": tasks,
                    "observed": observed | {("entry", 11), ("chain", "extension")}}
        common = flatten_kinds(COMMON_UNRELEASED_KINDS)
        for name, trace in self.traces.items():
            self.assertEqual(trace.seen - flatten_kinds(KINDS) - common,
                             expected.get(name, set()) - common, name)
        self.assertLessEqual(common, set().union(*(trace.seen for trace in self.traces.values())))

    def test_the_second_reader_decodes_tasks_after_pack_and_merge(self):
        self.run_cli("pack", "-o", "packed.pvtrace", "tasks.pvtrace")
        self.run_cli("merge", "-o", "merged.pvtrace", "tasks.pvtrace")

        for name in ("tasks", "packed", "merged"):
            trace = reader.read((self.directory / f"{name}.pvtrace").read_bytes())
            spans = {(span.site.name, span.site.parent and span.site.parent.name, span.start, span.end,
                      span.task, span.suspended) for span in trace.spans}
            self.assertEqual(spans, {("job", None, 1000, 7000, 7, 2000), ("step", "job", 2000, 6000, 7, 2000),
                                     ("job (run)", None, 1000, 3000, 7, 0),
                                     ("job (run)", None, 5000, 7000, 7, 0)}, name)

    def test_the_second_reader_decodes_observations_after_pack_and_merge(self):
        self.run_cli("pack", "-o", "packed.pvtrace", "observed.pvtrace")
        self.run_cli("merge", "-o", "merged.pvtrace", "observed.pvtrace")

        for name in ("observed", "packed", "merged"):
            trace = reader.read((self.directory / f"{name}.pvtrace").read_bytes())
            spans = {stream: [(span.site.name, span.start, span.end) for span in reversed(spans)]
                     for stream, spans in trace.observed_spans.items()}
            self.assertEqual(spans, {
                (6, 0): [("running", 0, None)],
                (6, 1): [(event, 4000, 6000) for event in ("blocked", "lock", "step", "main", "lock", "0")],
                (7, 1): [(event, 2000, 3000) for event in ("step", "main", "lock", "0")]}, name)
            self.assertEqual(list(trace.stalls.values()),
                             [(4, "futex", "", 0x4040, "mutex", "guard", (1, 2, "owner"), (0, 0, ""))])
            self.assertEqual([trace.observed_spans[6, number][0].thread.probe_order for number in (0, 1)],
                             [0, 1])

    def test_the_second_reader_decodes_attributes_after_pack_and_merge(self):
        self.run_cli("pack", "-o", "packed.pvtrace", "tracks.pvtrace")
        self.run_cli("merge", "-o", "merged.pvtrace", "tracks.pvtrace")

        for name in ("tracks", "packed", "merged"):
            trace = reader.read((self.directory / f"{name}.pvtrace").read_bytes())
            actual = [(span.args, span.data) for span in trace.spans if span.site.name == "lookup"]
            self.assertEqual(actual, [
                ({"row": -i, "ratio": i * 0.1, "user": ["ana", "bo"][i % 2], "size": 1e3, "tags": [None]},
                 [i, i / 3]) for i in range(40)], name)

    def test_the_second_reader_decodes_tracks_after_pack_and_merge(self):
        self.run_cli("pack", "-o", "packed.pvtrace", "tracks.pvtrace")
        self.run_cli("merge", "-o", "merged.pvtrace", "tracks.pvtrace")

        for name in ("tracks", "packed", "merged"):
            trace = reader.read((self.directory / f"{name}.pvtrace").read_bytes())
            spans = {trace.tracks[track][:5]: [(span.site.name, span.start, span.end) for span in spans]
                     for track, spans in trace.track_spans.items()}
            self.assertEqual(spans, {(2, 0, 3, "queue", 1000): [("kernel", 3000, 6000)],
                                     (1, -1, 0, "cpu", 0): [("idle", 4000, None)]}, name)
            self.assertEqual(trace.tracks[0].end, 7000)


class UnreleasedRawKinds(GoldenTestCase):
    def test_the_second_reader_decodes_a_new_raw_file(self):
        self.run_process(BUILD / "tests/golden/every-probe", feed=b"\n\n", env={"CAPTURE_OUTPUT": "raw"})
        trace = reader.read((self.directory / "raw").read_bytes())

        self.assertLessEqual(flatten_kinds(UNRELEASED_RAW_KINDS), trace.seen)
        rows = csv.DictReader(self.run_cli("report", "--format=spans-csv", "raw").stdout.splitlines())
        self.assert_same_spans(self.directory / "raw", trace.spans, rows)
        self.assertEqual([end[1:3] for end in trace.flow_ends], [(False, 9), (True, 9)])


class Comparison(CliTestCase):
    def test_it_allows_only_additions(self):
        old = {"spans": [{"count": 2**60, "p50_ns": 1000, "mean_ns": 0.1, "min_ns": None}]}

        def count_changes(**changes):
            return len(list(views.list_changes(old, {"spans": [{**old["spans"][0], **changes}], "new": 1})))

        self.assertEqual(count_changes(more=1, p50_ns=1010), 0)
        self.assertEqual(count_changes(count=2**60 + 1, p50_ns=1100, mean_ns=0.1001, min_ns=0), 4)
        self.assertEqual(list(views.list_changes(old, {"spans": []})), ["/spans had 1 items, and has 0"])
        self.assertEqual(list(views.list_changes(old, {})), ["/spans is gone"])


if __name__ == "__main__":
    main()
