"""The traces that the tests of exports share. Times are nanoseconds."""

import csv
import io
import json

from harness import PROF_TRACE, CliTestCase
from scripts import MS, zone_ns

SPECIAL_NAME = '=a "b";c\nd\\é 12'
TIMELINES = {"chrome": ".trace.json", "perfetto": ".pftrace", "spans-csv": "-spans.csv", "otf2": ".otf2"}
FORMATS = {**TIMELINES, "speedscope": ".speedscope.json", "folded": ".folded", "pprof": ".pprof"}
ARGS = {"path": 'a"\n😀', "n": -3, "ratio": 0.5, "ok": True, "deep": {"list": [1, "two"]}}
ONE_THREAD = [("process", 100, "shop", "here"), ("thread", 0, 100, "main", 0)]

# The second worker has the first one's tid, and the second process the first one's pid.
EVERYTHING = [
    *ONE_THREAD, ("thread", 0, 101, "early", 0), ("thread", 0, 101, "late", 5000),
    ("process", 100, "twin", "there"), ("thread", 1, 100, "other", 0),
    *zone_ns(0, "outer", 0, 4001,
             zone_ns(0, "same", 0, 4001,
                     zone_ns(0, "load", 1001, 2003,
                             [("zone-data", 0, 1500, "io", "load", -5), ("work", 0, 1500, 7, 9),
                              ("args", 0, json.dumps(ARGS))], group="io"),
                     zone_ns(0, SPECIAL_NAME, 2003, 3000))),
    *zone_ns(0, "stuck", 6000, None, zone_ns(0, "load", 7000, 7500, group="io")),
    *zone_ns(1, "job", 100, 900), ("exit", 1, 1000),
    ("start-id", 2, 5000, "net", "request", 1), ("start-id", 2, 5100, "net", "request", 2),
    ("pause-id", 2, 5200, "net", "request", 2), ("resume-id", 2, 5250, "net", "request", 2),
    ("stop-id", 2, 5300, "net", "request", 1), ("stop-id", 2, 5400, "net", "request", 2),
    ("start-id", 2, 5500, "net", "request", 3),
    ("counter", 2, 5600, "", "depth", 1.5), ("frame", 2, 5600, "", "draw", 0),
    ("mark", 2, 5700, "", "flushed", 0), ("log", 2, 5800, "", "audit", SPECIAL_NAME),
    ("frame", 2, 5900, "", "draw", 250), ("counter", 2, 6000, "", "depth", -2),
    *zone_ns(2, "job", 6100, 6200), ("loss", 2, 6300, 6400, 12),
    *zone_ns(3, "job", 10, 30), ("finish", 10_000),
]

# Its finished zones and lost time: thread, name, depth, start and duration.
ZONES = [("main", "outer", 0, 0, 4001), ("main", "same", 1, 0, 4001), ("main", "load", 2, 1001, 1002),
         ("main", SPECIAL_NAME, 2, 2003, 997), ("main", "load", 1, 7000, 500), ("early", "job", 0, 100, 800),
         ("late", "job", 0, 6100, 100), ("late", "[lost time]", 0, 6300, 100), ("other", "job", 0, 10, 20)]
ASYNC_SPANS = [("request", 5000, 300), ("request", 5100, 300), ("draw", 5600, 300)]

# The self time of each call path.
STACKS = {("outer", "same"): 2002, ("outer", "same", "load"): 1002, ("outer", "same", SPECIAL_NAME): 997,
          ("stuck",): 3500, ("stuck", "load"): 500, ("job",): 920, ("[lost time]",): 100}

# No timeline: 2 samples in a, and 1.5 in b below it.
WEIGHTED = [*ONE_THREAD, ("weight", 2, 1000), *zone_ns(0, "a", 0, 3500, zone_ns(0, "b", 0, 1500)),
            ("finish", 3500)]

# 30 samples on the main thread, which is then blocked and runnable, and 4 on a thread without probes.
RUNNING, RUNNABLE = 1, 2
OBSERVATIONS = [
    ("state", 0, 0, RUNNING), ("samples", 0, 0, 10, "main setup"),
    ("samples", 0, 10 * MS, 15, "main parse:20 libz.so!inflate:120"),
    ("samples", 0, 25 * MS, 5, "main parse:42"),
    ("fsync", 0, 33 * MS, 37 * MS, "/data/journal", "main:7 libc.so.6!fsync:3"),
    ("state", 0, 38 * MS, RUNNABLE), ("samples", 1, 0, 4, "flush"), ("finish", 40 * MS)]
UNINSTRUMENTED = [("observed-process", 100, "app", "here"), ("observed-thread", 0, 100, "main", 0),
                  ("observed-thread", 0, 101, "journal", 0), *OBSERVATIONS]
INSTRUMENTED = [*ONE_THREAD, ("observed-thread", 0, 101, "journal", 0), *zone_ns(0, "load", 10 * MS, 32 * MS),
                *OBSERVATIONS]

# Flows into a span that begins later, and into one that began before the flow did.
FLOWS = json.dumps([{"pid": 1, "cat": "c", **event} for event in (
    {"ph": "X", "tid": 1, "name": "send", "ts": 10, "dur": 10},
    {"ph": "X", "tid": 2, "name": "take", "ts": 30, "dur": 10},
    {"ph": "X", "tid": 3, "name": "wait", "ts": 0, "dur": 50},
    {"ph": "s", "tid": 1, "name": "f", "ts": 12, "id": 1},
    {"ph": "f", "tid": 2, "name": "f", "ts": 33, "id": 1, "bp": "e"},
    {"ph": "s", "tid": 1, "name": "f", "ts": 15, "id": 2},
    {"ph": "f", "tid": 3, "name": "f", "ts": 45, "id": 2, "bp": "e"})])


class Exports(CliTestCase):
    def setUp(self):
        super().setUp()
        self.write_trace("all", EVERYTHING)

    def export(self, name, *arguments, trace="all", **options):
        """Returns the path, whose suffix alone selected the format."""
        path = self.directory / f"out{FORMATS[name]}"
        self.stderr_text = self.run_cli("export", "-o", path, *arguments, trace, **options).stderr
        return path

    def export_rows(self, *arguments, trace="all"):
        text = self.export("spans-csv", *arguments, trace=trace).read_text()
        csv.field_size_limit(1 << 30)
        return list(csv.DictReader(io.StringIO(text), strict=True))

    def require_otf2(self):
        process = self.start_process(PROF_TRACE, "export", "-o", "probe.otf2", "all")
        if b"This build cannot write OTF2" in process.communicate()[1]:
            self.skipTest("this build has no libotf2")
        self.assertEqual(process.returncode, 0)
