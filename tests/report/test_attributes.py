"""Attributes in `report --group-by`, `explain` and the exports."""

import csv
import io
import json
import re
import shutil
import unittest

from harness import CliTestCase, main, reject_json_constant
from scripts import ONE_THREAD, zone_ns

HOSTILE_TEXT = '=<b>"&\x1b[31m\n'
TYPED_VALUES = [1, 1.0, 1.5, "1", -2**63, True, None, "", HOSTILE_TEXT, [1, 2.0], {}, {"a": None}]


def make_zone(index, duration_ns, thread=0, name="request", **attributes):
    start_ns = index * 1000
    return zone_ns(thread, name, start_ns, start_ns + duration_ns, [("args", thread, json.dumps(attributes))])


class AttributesTestCase(CliTestCase):
    def write_zones(self, *zones):
        self.write_trace("t", [*ONE_THREAD, ("thread", 0, 101, "worker", 0),
                               ("process", 200, "other", "till"), ("thread", 1, 200, "remote", 0),
                               *sum(zones, []), ("finish", 10**6)])

    def write_typed_values(self):
        self.write_zones(*(make_zone(i, 500 - i, key=value) for i, value in enumerate(TYPED_VALUES)))


class GroupBy(AttributesTestCase):
    def write_requests(self):
        self.write_zones(make_zone(0, 100, user="ana", size=3), make_zone(1, 300, user="ana"),
                         make_zone(2, 50, user="bo"), make_zone(3, 70), make_zone(4, 20, 1, user="bo"),
                         make_zone(5, 10, 2, user="bo"), make_zone(6, 5, name="idle"))

    def list_groups(self, *options, key="user"):
        report = self.get_json("report", "--group-by", key, *options, "t")
        for event in report["events"]:
            for field in "count", "total_ns":
                self.assertEqual(sum(row[field] for row in event["values"]), event[field])
        return [(row["value"], row["count"], row["total_ns"])
                for event in report["events"] if event["name"] == "request" for row in event["values"]]

    def test_table_has_a_row_for_each_value(self):
        self.write_requests()
        lines = self.run_cli("report", "--group-by=user", "t").stdout.splitlines()

        self.assertEqual([re.split(r"\s\s+", line.strip())[:6] for line in lines[2:]], [
            ["Grouped by user"], ["Name", "Count", "Total", "Min", "Mean", "Max"],
            ["request", "6", "550 ns", "10 ns", "92 ns", "300 ns"],
            ['"ana"', "2", "400 ns", "100 ns", "200 ns", "300 ns"],
            ['"bo"', "3", "80 ns", "10 ns", "27 ns", "50 ns"],
            ["(not set)", "1", "70 ns", "70 ns", "70 ns", "70 ns"],
            [""], ["1 event without this attribute is omitted."]])

    def test_options_filter_and_sort_the_rows(self):
        self.write_requests()
        ana, bo, unset = ("ana", 2, 400), ("bo", 3, 80), (None, 1, 70)
        for options, expected in [((), [ana, bo, unset]),
                                  (("--sort=count",), [bo, ana, unset]),
                                  (("--sort=name", "--reverse"), [bo, ana, unset]),
                                  (("--from=100ns", "--to=2050ns"), [("ana", 1, 300), ("bo", 1, 50)]),
                                  (("--thread=worker",), [("bo", 1, 20)]),
                                  (("--process=other",), [("bo", 1, 10)]),
                                  (("--per-process",), [ana, ("bo", 2, 70), unset, ("bo", 1, 10)]),
                                  (("--match=idle",), [])]:
            with self.subTest(options):
                self.assertEqual(self.list_groups(*options), expected)

    def test_types_stay_distinct(self):
        self.write_typed_values()
        table = self.run_cli("report", "--group-by=key", "t").stdout
        rows = list(csv.DictReader(io.StringIO(self.run_cli("report", "--group-by=key", "--format=csv",
                                                            "t").stdout)))

        self.assertEqual(repr([row[0] for row in self.list_groups(key="key")]), repr(TYPED_VALUES))
        self.assertEqual(re.findall(r"(?m)^  (\S+)", table)[:4], ["1", "1.0", "1.5", '"1"'])
        self.assert_terminal_safe(table)
        self.assertEqual([(row["type"], row["value"]) for row in rows[:4]],
                         [("integer", "1"), ("real", "1.0"), ("real", "1.5"), ("string", "1")])
        self.assertTrue(rows[8]["value"].startswith("'=<b>"))

    def test_table_sums_the_values_beyond_the_first_twenty(self):
        self.write_zones(*(make_zone(i, i + 1, id=i) for i in range(100)))

        self.assertRegex(self.run_cli("report", "--group-by=id", "t").stdout,
                         r"\n  80 .*\n  \(80 other values\) +80 +3.24 µs +1 ns")
        self.assertEqual(len(self.list_groups(key="id")), 100)

    def test_errors_name_the_remedy(self):
        self.write_requests()
        for options, status, message in [(("--group-by=usr",), 1, "“usr”. Choose one of: size, user."),
                                         (("--group-by=user", "--format=tree"), 2, "table, csv and json"),
                                         (("--group-by=user", "--bottom-up"), 2, "no call tree"),
                                         (("--group-by=user", "--locks"), 2, "mutually exclusive")]:
            result = self.run_cli("report", *options, "t", status=status)
            self.assertIn(message, result.stderr)
            self.assertEqual(result.stdout, "")

        self.write_zones(make_zone(0, 1))
        self.assertIn("CAPTURE_ATTRIBUTE", self.run_cli("report", "--group-by=user", "t", status=1).stderr)


class Explain(AttributesTestCase):
    def test_names_the_value_that_the_slowest_spans_share(self):
        self.write_zones(*(make_zone(i, 900 - i if i % 25 == 0 else 100 + i % 7, id=i, region="eu",
                                     user="ana" if i % 25 == 0 else f"user {i % 6}") for i in range(250)))
        report = self.get_json("explain", "t", "request")
        text = self.run_cli("explain", "t", "request").stdout
        summary = '10 of the 10 slowest have user = "ana", against 4 % of all'

        self.assertEqual(report["attribute_findings"], [
            {"kind": "shared_value", "attribute": "user", "value": "ana", "count": 10, "slowest_count": 10,
             "usual_share": 0.04, "summary": summary}])
        self.assertEqual(report["slowest"][0]["attributes"], {"id": 0, "region": "eu", "user": "ana"})
        self.assertIn(f"\n{summary}\n", text)
        self.assertIn('\n   id = 0\n   region = "eu"\n   user = "ana"\n', text)


class Exports(AttributesTestCase):
    def export_text(self, format_name, path="t"):
        return self.run_cli("export", "--format", format_name, "-o", "-", path).stdout

    def list_args(self, path):
        document = json.loads(self.export_text("chrome", path), parse_constant=reject_json_constant)
        return [event["args"] for event in document["traceEvents"] if event["ph"] == "X"]

    def test_chrome_and_perfetto_import_with_the_same_types(self):
        self.write_typed_values()
        for name in "out.trace.json", "out.pftrace":
            self.run_cli("export", "-o", name, "t")
            self.assertEqual(repr([args["key"] for args in self.list_args(name)]), repr(TYPED_VALUES), name)

    def test_reals_that_are_not_finite(self):
        self.write_zones(*(make_zone(i, 9 - i, key=float(text)) for i, text in enumerate(("nan", "-inf"))),
                         zone_ns(0, "request", 5000, 5001, [("zone-real", 0, 5000, "", "request", "inf")]))
        self.run_cli("export", "-o", "out.pftrace", "t")
        rows = self.get_json("report", "--group-by=key", "out.pftrace")["events"][0]["values"]
        last_span = list(csv.DictReader(io.StringIO(self.export_text("spans-csv"))))[-1]

        self.assertEqual([(row["type"], row["value"]) for row in rows[:2]],
                         [("real", "NaN"), ("real", "-Infinity")])
        self.assertEqual(self.list_args("t")[0], {"key": "NaN"})
        self.assertEqual(self.get_json("explain", "t", "request")["slowest"][2]["data"], ["Infinity"])
        self.assertEqual(json.loads(last_span["data"], parse_constant=reject_json_constant), ["Infinity"])

    def test_an_attribute_keeps_the_name_of_a_builtin_arg(self):
        self.write_zones(zone_ns(0, "read", 0, 9, [("args", 0, '{"bytes": "many"}'), ("work", 0, 1, 0, 64)]))
        self.assertEqual(self.list_args("t"), [{"bytes": "many", "capture.bytes": 64}])

    def test_data_log_keeps_reals(self):
        self.write_zones(zone_ns(0, "step", 0, 9000, [("zone-real", 0, 1, "", "step", value)
                                                      for value in (0.75, 2)]))
        self.run_cli("export", "-o", "out.log", "t")
        self.assertEqual(repr(self.list_args("out.log")[0]["data"]), "[0.75, 2.0]")

    @unittest.skipUnless(shutil.which("otf2-print"), "otf2-print is not installed")
    def test_otf2_has_typed_attributes(self):
        self.write_zones(make_zone(0, 9, key=1), make_zone(1, 9, key=1.5), make_zone(2, 9, key="ana"))
        self.run_cli("export", "-o", "out.otf2", "t")
        result = self.run_process("otf2-print", "-Werror", "out.otf2/traces.otf2")
        self.assertEqual(re.findall(r'\("key" <\d+>; (\w+); "?([\w.]+)', result.stdout),
                         [("INT64", "1"), ("DOUBLE", "1.5"), ("STRING", "ana")])


if __name__ == "__main__":
    main()
