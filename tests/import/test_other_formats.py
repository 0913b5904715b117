"""Opening folded stacks, speedscope's JSON, Perfetto's traces and the data log."""

import gzip
import json
import shutil
import zlib
from collections import Counter
from pathlib import Path

from harness import SHARED_TRACES, CliTestCase, get_event_counts, main

SCHEMA = Path(__file__).with_name("perfetto-subset.proto")


def times(nodes, unit=1):
    return {node["name"]: (node["time_ns"] / unit, times(node["children"], unit)) for node in nodes}


def trees(report):
    return {thread["name"]: times(thread["tree"], report.get("weight_unit_ns", 1))
            for thread in report["threads"]}


class Reading(CliTestCase):
    def read(self, content):
        (self.directory / "input").write_bytes(content if isinstance(content, bytes) else content.encode())
        return self.get_report("input")

    def assert_warned(self, report, *patterns):
        self.assertEqual(len(report["warnings"]), len(patterns), report["warnings"])
        for pattern in patterns:
            self.assertRegex("\n".join(report["warnings"]), pattern)

    def assert_rejected(self, content, pattern):
        (self.directory / "input").write_bytes(content if isinstance(content, bytes) else content.encode())
        self.assertRegex(self.run_cli("report", "input", status=1).stderr, pattern)


class Folded(Reading):
    def test_keeps_a_fraction_and_names_a_negative_line(self):
        report = self.read("a;b 1.5\na;c -2\na 3\na;b 1\n\n")
        self.assertEqual(trees(report), {"All stacks": {"a": (5.5, {"b": (2.5, {})})}})
        self.assertEqual(report["weight"], "count")
        self.assert_warned(report, r"line 2.*negative|negative.*line 2")

    def test_frames_hold_spaces_and_bracketed_semicolons(self):
        report = self.read("run (a.py:3);<[u8; 4] as T>::f;m(LA;)V\t2\ncut(int;next 7 1\n 4\n")
        self.assertEqual(trees(report)["All stacks"], {
            "run (a.py:3)": (2, {"<[u8; 4] as T>::f": (2, {"m(LA;)V": (2, {})})}),
            "cut(int": (1, {"next 7": (1, {})}), "[no stack]": (4, {})})

    def test_a_differential_profile_uses_its_second_weights(self):
        report = self.read("run;load 30 50\nrun;load;read 10 5\nrun;Thread 2 0 9\n")
        self.assertEqual(trees(report)["All stacks"],
                         {"run": (64, {"load": (55, {"read": (5, {})}), "Thread 2": (9, {})})})
        self.assert_warned(report, "differential")

    def test_reads_the_same_however_it_was_saved(self):
        text = "café;b 2\ncafé 1\n"
        for saved in (text.encode("latin-1"), text.replace("\n", "\r\n").encode("utf-16"),
                      text.encode("utf-8-sig"), f"\n\n{text}".rstrip().encode()):
            self.assertEqual(trees(self.read(saved)), {"All stacks": {"café": (3, {"b": (2, {})})}})

    def test_huge_weights_fit_or_are_rejected(self):
        self.assertEqual(trees(self.read("a 4000000000000000\n")), {"All stacks": {"a": (4e15, {})}})
        self.assert_rejected("a 1\nb 1e30\n", "line 2.*add up")
        self.assert_rejected("".join(f"{n}{'x' * 30000} 1\n" for n in range(4600)), "128 MB")
        self.assert_rejected("a;" * 70000 + "a 1\n", "65,536 frames")

    def test_reports_show_weights_and_no_times(self):
        self.read("a;b 120\na 30\n")
        for name in ("tree", "table"):
            text = self.run_cli("report", f"--format={name}", "input").stdout
            self.assertRegex(text, r"(?s)no timeline.*Weight.*\ba .*150 ")
            self.assertNotRegex(text, r"Seconds|Count|Min|\d ms")
        for command in (["report", "--format=timers", "input"], ["explain", "input", "a"]):
            self.assertIn("no timeline", self.run_cli(*command, status=1).stderr)

    def test_a_saved_copy_still_has_no_timeline(self):
        self.read("a;b 2\n")
        self.run_cli("export", "--format=pvtrace", "-o", "copy.pvtrace", "input")
        self.assertEqual(trees(self.get_report("copy.pvtrace")), {"All stacks": {"a": (2, {"b": (2, {})})}})


def evented(unit, *events, name="p"):
    return {"events": [{"type": kind, "frame": frame, "at": at} for kind, frame, at in events],
            "type": "evented", "name": name, "unit": unit}


def sampled(unit, name="p"):
    return {"type": "sampled", "name": name, "samples": [[0, 1], [0], [0, 1]], "weights": [1, 2, 0.5],
            "unit": unit}


def speedscope(*profiles):
    return json.dumps({"profiles": profiles, "shared": {"frames": [{"name": name} for name in "abc"]}})


class Speedscope(Reading):
    def test_every_unit_of_time(self):
        for unit, ns in {"nanoseconds": 1, "microseconds": 1e3, "milliseconds": 1e6, "seconds": 1e9}.items():
            report = self.read(speedscope(evented(unit, ("O", 0, 5), ("O", 1, 6), ("C", 1, 8), ("C", 0, 9))))
            self.assertEqual(trees(report), {"p": {"a": (4 * ns, {"b": (2 * ns, {})})}})
            self.assertNotIn("weight", report)

    def test_epoch_times_keep_their_nanoseconds(self):
        text = speedscope(evented("microseconds", ("O", 0, 1), ("C", 0, 2)))
        text = text.replace(": 1}", ": 1712195495519695.812}").replace(": 2}", ": 1712195495519695.815}")
        self.assertEqual(trees(self.read(text)), {"p": {"a": (3, {})}})

    def test_samples_have_no_timeline(self):
        for unit, weight, scale in (("none", "count", 1), ("bytes", "bytes", 1), ("seconds", "time", 1e9)):
            report = self.read(speedscope(sampled(unit, "one"), sampled(unit, "two")))
            tree = {"a": (3.5 * scale, {"b": (1.5 * scale, {})})}
            self.assertEqual((report["weight"], trees(report)), (weight, {"one": tree, "two": tree}))

    def test_repeated_samples_keep_their_profile_and_stack(self):
        samples = [[0, 1], [0], [], [0, 1, 2], [1, 0]] * 4
        profiles = [{**sampled("none", name), "samples": samples, "weights": [weight] * len(samples)}
                    for name, weight in (("one", 1), ("two", 3))]
        expected = {name: {"a": (3 * total, {"b": (2 * total, {"c": (total, {})})}),
                           "b": (total, {"a": (total, {})}), "[no stack]": (total, {})}
                    for name, total in (("one", 4), ("two", 12))}
        text = speedscope(*profiles)
        for variant in text, text.replace(" ", ""), json.dumps(json.loads(text), indent=1):
            self.assertEqual(trees(self.read(variant)), expected)

    def test_bytes_are_not_added_to_times(self):
        report = self.read(speedscope(sampled("seconds", "one"), sampled("bytes", "two")))
        self.assertEqual(list(trees(report)), ["one"])
        self.assert_warned(report, "measures a different quantity")

    def test_frames_of_no_length_are_kept(self):
        report = self.read(speedscope(evented("seconds", ("O", 0, 1), ("C", 0, 1), ("O", 1, 1), ("C", 1, 1))))
        self.assertEqual(get_event_counts(report), {"a": 1, "b": 1})

    def test_closing_an_outer_frame_truncates_the_inner(self):
        report = self.read(speedscope(evented("nanoseconds", ("O", 0, 0), ("O", 1, 1), ("C", 0, 4))))
        self.assertEqual(trees(report), {"p": {"a": (4, {"b": (3, {})})}})
        self.assert_warned(report, "“b”")

    def test_simultaneous_closes_may_be_in_any_order(self):
        report = self.read(speedscope(evented("nanoseconds", ("O", 0, 0), ("O", 1, 1), ("O", 0, 2),
                                              ("C", 1, 3), ("C", 0, 3), ("C", 0, 10))))
        self.assertEqual(trees(report), {"p": {"a": (10, {"b": (2, {"a": (1, {})})})}})
        self.assert_warned(report)

    def test_a_wrong_structure_is_rejected_with_its_location(self):
        self.assert_rejected('{"shared": {"frames": []},\n"profiles": 5}', "line 2.*an array")


class DataLog(Reading):
    LOG = ("       0.000 start          0 -solve\n"
           "       0.000 start          1 io-copy file\n"
           "DATA  9223372036854775807   1 io-copy file\n"
           "       1.500 stop           1 io-copy file\n"
           "       1.900 stop           0 -solve\n")

    def test_is_written_back_as_it_was_read(self):
        report = self.read(self.LOG)
        self.assertEqual(trees(report), {"All threads": {"solve": (1900000, {"copy file": (1500000, {})})}})
        self.assertEqual(self.run_cli("report", "--format=data-log", "input").stdout, self.LOG)

    def test_spans_that_cross_keep_their_times(self):
        report = self.read("0 start 0 -a\n1 start 1 -b\n2 stop 0 -a\nwhat\n5 stop 1 -b\n6 stop 1 -b\n")
        self.assertEqual({event["name"]: event["total_ns"] for event in report["events"]},
                         {"a": 2000000, "b": 4000000})
        self.assert_warned(report, "overlap", "line 4", "line 6")


MAIN = 'track { uuid: 1 thread { pid: 5 tid: 6 name: "main" } }'


class Perfetto(Reading):
    def encode(self, *packets):
        if shutil.which("protoc") is None:
            self.skipTest("protoc is not installed")
        text = "".join(f"packet {{ {packet} }}\n" for packet in packets)
        return self.run_process("protoc", "--encode=Trace", f"-I{SCHEMA.parent}", SCHEMA, feed=text.encode(),
                                binary=True).stdout

    def slice(self, name, start, end, track=1, more=""):
        return (f'time: {start} event {{ type: 1 track: {track} name: "{name}" {more} }}',
                f"time: {end} event {{ type: 2 track: {track} }}")

    def test_a_track_may_be_described_after_its_events(self):
        report = self.read(self.encode(
            *self.slice("in", 12, 15), *self.slice("out", 10, 20), *self.slice("job", 11, 30, track=3),
            *self.slice("step", 10, 11, track=4), 'track { uuid: 4 name: "GPU" }',
            MAIN, 'track { uuid: 2 process { pid: 5 name: "app" } }', "track { uuid: 3 parent: 2 }"))
        self.assertEqual(trees(report), {"main": {"out": (10, {"in": (3, {})})}, "GPU": {"step": (1, {})}})
        self.assertIn(("job", "free", 19), [(e["name"], e["kind"], e["total_ns"]) for e in report["events"]])
        self.assertIn("app", [process["name"] for process in report["processes"]])
        self.assert_warned(report)

    def test_interning_is_by_sequence_and_is_cleared(self):
        def define(sequence, name):
            return (f'sequence: {sequence} flags: 1 interned {{ name {{ iid: 1 text: "{name}" }} '
                    'category { iid: 1 text: "g" } } defaults { event { track: 1 } }')

        def use(sequence, more=""):
            return (f"sequence: {sequence} flags: 2 time: 1 {more} "
                    "event { type: 3 name_iid: 1 category_iid: 1 }")

        report = self.read(self.encode(MAIN, define(1, "a"), define(2, "b"), use(1), use(2), use(2), use(3),
                                       define(1, "c"), use(1), use(1, "previous_dropped: true")))
        self.assertEqual({(mark["group"], mark["name"]): mark["count"] for mark in report["marks"]},
                         {("g", "a"): 1, ("g", "b"): 2, ("g", "c"): 1})
        self.assert_warned(report, "lost some packets", "depends on lost packets")

    def test_clocks_are_synchronized(self):
        report = self.read(self.encode(
            MAIN, "snapshot { clock { id: 6 time: 1000000 } clock { id: 3 time: 500 } }",
            "sequence: 1 flags: 1 defaults { clock: 64 } snapshot { clock { id: 3 time: 2500 } "
            "clock { id: 64 time: 7 incremental: true unit: 1000 } }",
            'sequence: 1 time: 1 event { type: 1 track: 1 name: "a" }',
            'sequence: 1 time: 2 event { type: 1 track: 1 name: "b" }',
            "sequence: 1 time: 6000 clock: 3 event { type: 2 track: 1 }",
            "sequence: 2 time: 1010000 event { type: 2 track: 1 }"))
        self.assertEqual(trees(report), {"main": {"a": (7000, {"b": (500, {})})}})

    def test_counters(self):
        report = self.read(self.encode(
            MAIN, 'track { uuid: 2 parent: 1 name: "sum" counter { incremental: true multiplier: 10 } }',
            'track { uuid: 3 parent: 1 name: "load" counter {} }',
            "time: 1 event { type: 4 track: 2 value: 3 }",
            "time: 1 event { type: 4 track: 3 double_value: -0.5 }",
            *self.slice("a", 2, 3, more="extra_track: 2 extra_value: -1")))
        self.assertEqual({c["name"]: (c["max_value"], c["last_value"]) for c in report["counters"]},
                         {"sum": (30, 20), "load": (-0.5, -0.5)})

    def test_legacy_events(self):
        report = self.read(self.encode(
            'thread { pid: 1 tid: 2 name: "old" reference_us: 100 }',
            'event { delta_us: 1 name: "a" legacy { phase: 66 } }',
            'event { delta_us: 1 name: "x" legacy { phase: 88 duration_us: 2 } }',
            "event { delta_us: 4 legacy { phase: 69 } }"))
        self.assertEqual(trees(report), {"old": {"a": (5000, {"x": (2000, {})})}})

    def test_compressed_packets_and_a_truncated_file(self):
        packed = "".join(f"\\{byte:03o}" for byte in zlib.compress(self.encode(*self.slice("a", 1, 5))))
        report = self.read(self.encode(MAIN, f'deflated: "{packed}"', 'ftrace: ""', MAIN)[:-3])
        self.assertEqual(trees(report), {"main": {"a": (4, {})}})
        self.assert_warned(report, "ftrace", "middle of a packet")

    def get_owners(self, report):
        """Maps each thread's name to its process's name and its tree."""
        return {thread["name"]: (report["processes"][thread["process"]]["name"], times(thread["tree"]))
                for thread in report["threads"]}

    def test_threads_with_equal_ids_are_distinct(self):
        for packet_field, uuid in ("", 2), ("producer_pid: 900", 2), ("machine: 3", 1):
            other = [f'track {{ uuid: {uuid} thread {{ pid: 5 tid: 6 name: "other" }} }}',
                     *self.slice("b", 2, 9, track=uuid)]
            report = self.read(self.encode(MAIN, *self.slice("a", 1, 3),
                                           *(f"{packet_field} {packet}" for packet in other)))
            self.assertEqual(trees(report), {"main": {"a": (2, {})}, "other": {"b": (7, {})}})
            self.assertEqual(len(report["processes"]), 2 if packet_field else 1)
            self.assert_warned(report)

    def test_a_reused_pid_is_another_process(self):
        report = self.read(self.encode(
            'track { uuid: 1 parent: 4 thread { pid: 5 tid: 5 name: "late" } }',
            'track { uuid: 3 process { pid: 5 name: "old" } }',
            'track { uuid: 2 thread { pid: 5 tid: 5 name: "early" } }',
            'track { uuid: 4 process { pid: 5 name: "new" } }', "track { uuid: 2 thread { pid: 8 tid: 8 } }",
            *self.slice("a", 1, 3, track=2), *self.slice("b", 5, 6)))
        self.assertEqual(self.get_owners(report),
                         {"early": ("old", {"a": (2, {})}), "late": ("new", {"b": (1, {})})})
        self.assert_warned(report, "another process or thread")

    def test_each_machine_has_its_own_sequences_and_clock(self):
        def define(name):
            return f'sequence: 1 flags: 1 interned {{ name {{ iid: 1 text: "{name}" }} }}'

        def exchange(remote, host):
            return (f"exchange {{ remote {{ clock {{ id: 6 time: {remote} }} }} "
                    f"host {{ clock {{ id: 6 time: {host} }} }} }}")

        mark = "event { type: 3 track: 1 name_iid: 1 }"
        report = self.read(self.encode(
            MAIN, f"machine: 1 {MAIN}", define("a"), f"machine: 1 {define('b')}",
            f"sequence: 1 time: 200 {mark}", f"machine: 1 sequence: 1 time: 9230 {mark}",
            f"machine: 1 remote_clocks {{ {exchange(9100, 110)} {exchange(9120, 130)} }}"))
        self.assertEqual((sorted(mark["name"] for mark in report["marks"]), report["duration_ns"]),
                         (["a", "b"], 30))

    def test_the_process_tree_gives_missing_names(self):
        report = self.read(self.encode(
            MAIN, "track { uuid: 2 thread { pid: 5 tid: 7 } }",
            "producer_pid: 90 track { uuid: 3 thread { pid: 1 tid: 2 } }",
            'tree { process { pid: 5 command: "server" command: "-v" } process { pid: 1 command: "init" } '
            'process { pid: 90 command: "guest" inner_pid: 1 } thread { tid: 6 pid: 5 name: "stale" } '
            'thread { tid: 7 pid: 5 name: "worker" } thread { tid: 91 pid: 90 name: "io" inner_tid: 2 } }',
            *(packet for track in (1, 2, 3) for packet in self.slice("a", 1, 2, track=track))))
        self.assertEqual({name: owner[0] for name, owner in self.get_owners(report).items()},
                         {"main": "server", "worker": "server", "io": "guest"})
        self.assert_warned(report)

    def test_each_counter_track_is_a_counter(self):
        parents = {10: 2, 11: 3, 12: 3, 13: 1}
        report = self.read(self.encode(
            MAIN, "track { uuid: 4 process { pid: 5 } }", 'track { uuid: 2 parent: 4 name: "GPU 0" }',
            'track { uuid: 3 parent: 4 name: "GPU 1" }',
            *(f'track {{ uuid: {uuid} parent: {parent} name: "heap" counter {{}} }}'
              for uuid, parent in parents.items()),
            *(f"time: 1 event {{ type: 4 track: {uuid} value: {uuid} }}" for uuid in parents)))
        self.assertEqual({counter["name"]: counter["last_value"] for counter in report["counters"]},
                         {"GPU 0: heap": 10, "GPU 1: heap": 11, "GPU 1: heap #2": 12, "main: heap": 13})

    def legacy(self, phase, name, time_ns, fields="id: 5", track=1):
        return (f'time: {time_ns} event {{ track: {track} name: "{name}" '
                f"legacy {{ phase: {ord(phase)} {fields} }} }}")

    def test_legacy_async_events_pair_as_in_json(self):
        report = self.read(self.encode(
            MAIN, "track { uuid: 2 thread { pid: 8 tid: 8 } }",
            *(self.legacy(*event) for event in [
                ("S", "a", 1), ("S", "b", 2), ("F", "a", 3), ("F", "b", 9),
                ("b", "c", 1), ("b", "d", 2), ("b", "e", 3), ("e", "", 4), ("e", "c", 5), ("e", "d", 8),
                ("b", "f", 1, "local_id: 5"), ("e", "f", 2, "local_id: 5", 2),
                ("e", "f", 4, "local_id: 5")])))
        self.assertEqual({event["name"]: event["total_ns"] for event in report["events"]},
                         {"a": 2, "b": 7, "c": 4, "d": 6, "e": 1, "f": 3})
        self.assert_warned(report, "ignored.*“f”")

    def test_a_legacy_event_may_override_its_thread(self):
        report = self.read(self.encode(MAIN, self.legacy("X", "a", 1, "duration_us: 1 tid_override: 9")))
        self.assertEqual([(thread["pid"], thread["tid"]) for thread in report["threads"]], [(5, 9)])

    def test_skipped_data_is_counted(self):
        for packet, *patterns in [('chrome_events { json: "" }', "legacy events"),
                                  ('chrome_events { metadata: "" }',),
                                  ("stats { buffer { chunks_overwritten: 4 } }", "buffer was full"),
                                  ("time: 1 event { type: 3 track: 1 callstack_iid: 1 }", "call stack")]:
            self.assert_warned(self.read(self.encode(MAIN, *self.slice("a", 1, 2), packet)), *patterns)

    def test_a_trace_without_track_events_is_rejected(self):
        self.assert_rejected(self.encode(MAIN, 'ftrace: ""'), "no track events")


def encode_message(*fields):
    """Encodes pairs of a field number below 16 and either bytes or an integer below 128."""
    def encode_field(number, value):
        if isinstance(value, int):
            return bytes([number << 3, value])
        size = len(value)
        return bytes([number << 3 | 2, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + value

    return b"".join(encode_field(*field) for field in fields)


class Foreign(Reading):
    def test_the_error_names_the_format(self):
        attributes = encode_message((1, encode_message((1, b"service.name"), (2, encode_message((1, b"a"))))))
        for content, name in [
                (encode_message((1, encode_message((1, 1), (2, b"/host:CPU"), (3, b"")))), "XPlane"),
                (encode_message((1, encode_message((2, b"/device:GPU:0"), (3, bytes(200000))))), "XPlane"),
                (gzip.compress(encode_message((1, encode_message((1, 1), (2, 2))), (6, b""))), "pprof"),
                (encode_message((1, encode_message((1, attributes), (2, b"")))), "OpenTelemetry"),
                (b"PERFILE2" + bytes(96), "perf.data")]:
            self.assert_rejected(content, f"is in the {name}.* format")

    def test_an_unknown_protobuf_message_is_not_a_perfetto_trace(self):
        for entry in encode_message((1, b"node"), (2, b"Add")), encode_message((1, 7), (8, 1)):
            self.assert_rejected(encode_message((1, entry), (1, entry)), "is not a prof-viewer trace, nor")


class Published(CliTestCase):
    def test_files_of_other_tools(self):
        if not SHARED_TRACES.exists():
            self.skipTest("the files of other tools are not here")
        tree = {"a": (14, {"b": (14, {"c": (5, {}), "d": (4, {})})})}
        self.assertEqual(trees(self.get_report(SHARED_TRACES / "speedscope-utf16le.folded")),
                         {"All stacks": tree})
        report = self.get_report(SHARED_TRACES / "two-sampled.speedscope.json")
        self.assertEqual([times(thread["tree"], 1e9) for thread in report["threads"]], [tree, tree])

        for name in ("perf-python.folded", "uftrace-threads.folded"):
            expected = Counter()
            for line in (SHARED_TRACES / name).read_text().splitlines():
                stack, weight = line.rsplit(" ", 1)
                expected[stack.split(";")[-1]] += int(weight)
            report = self.get_report(SHARED_TRACES / name)
            self.assertEqual(Counter({event["name"]: event["self_ns"] / report["weight_unit_ns"]
                                      for event in report["events"]}), expected)


if __name__ == "__main__":
    main()
