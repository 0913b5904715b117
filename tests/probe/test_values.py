"""The probes record values of every type, and log lines of every form, exactly."""

import csv
import io
import json
import shutil

from harness import BUILD, SOURCE, CliTestCase, main

LIBRARY = BUILD / "libcapture/probe"
FLAGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Wdouble-promotion", "-Werror",
         f"-I{SOURCE}/libcapture/include", SOURCE / "tests/probe/typed-values.c", "-o", "app"]
LIBRARIES = [f"-L{LIBRARY}", f"-Wl,-rpath,{LIBRARY}", "-lcapture", "-lm"]
COMPILERS = [["gcc", "-std=c11"], ["clang-22", "-std=c11"],
             ["g++", "-std=c++17", "-xc++"], ["clang++-22", "-std=c++17", "-xc++"]]
PROGRAM = BUILD / "tests/probe/typed-values"
MAX_TEXT_BYTES = 65536

ZONE_ATTRIBUTES = {
    "minimum": -2**63, "huge": 2**64 - 1, "unsigned": 2**32 - 1, "bool": 1, "enum": -2, "bit-field": -3,
    "flag": 1, "float": 0.25, "long double": -1.5, "literal": "text", "empty": "", "array": "field",
    "absent": None, "copied": "original", "call": 1, "increment": 1, "wide": -2**73}

# The name, attributes and DATA of each span of one pass, in the order of their starts.
C_SPANS = [("zone", ZONE_ATTRIBUTES, [0.75, -3]), ("request", {"url": "/index", "size": 2**64 - 2}, [1.25]),
           ("request", {"ratio": 0.5}, []), ("dynamic", {}, [])]
CPP_SPANS = [("span", {"key": "value"}, [0.125]), ("outer", {"mask": 2**63, "null": None}, []),
             ("inner", {"string": "s" * 40, "temporary": "t" * 40, "view": "view", "empty view": ""}, [2.5]),
             ("timer", {"step": 3}, [])]


class Values(CliTestCase):
    def read_rows(self):
        csv.field_size_limit(2 * MAX_TEXT_BYTES)
        rows = csv.DictReader(io.StringIO(self.run_cli("report", "--format=spans-csv", "out").stdout))
        return sorted(rows, key=lambda row: int(row["start_ns"]))

    def read_lines(self):
        """The export protects a leading minus sign from spreadsheets with an apostrophe."""
        return [row["text"].removeprefix("'") for row in self.read_rows() if row["kind"] == "log"]

    def record_in_each_mode(self, program, scenario):
        """Yields what the program printed, with its trace in the file out."""
        yield self.run_cli("record", "-o", "out", "--", program, scenario).stdout
        for arguments, env in ([], {"CAPTURE_OUTPUT": "out"}), (["out"], {"CAPTURE_FLIGHT": "16M"}):
            (self.directory / "out").unlink()
            yield self.run_process(program, scenario, *arguments, env=env).stdout

    def test_every_type_keeps_its_value_under_each_compiler(self):
        for compiler in (compiler for compiler in COMPILERS if shutil.which(compiler[0])):
            with self.subTest(compiler=compiler[0]):
                self.run_process(*compiler, "-O2", *FLAGS, *LIBRARIES)
                self.assertEqual(self.run_process("./app", "attributes").stdout, "0\n0\n")
                self.assertEqual(self.run_cli("record", "-o", "out", "./app", "attributes").stdout, "4\n4\n")
                rows = self.read_rows()

                self.assertCountEqual(
                    [(row["name"], json.loads(row["args"] or "{}"), json.loads(row["data"] or "[]"))
                     for row in rows], 2 * (C_SPANS + (CPP_SPANS if "-xc++" in compiler else [])))
                self.assertEqual((rows[0]["flops"], rows[0]["bytes"]), ("3", "1"))

    def test_level_0_evaluates_nothing_and_needs_no_library(self):
        self.run_process("g++", "-std=c++17", "-xc++", "-DCAPTURE_LEVEL=0", *FLAGS)

        self.assertEqual(self.run_process("./app", "attributes").stdout, "0\n0\n")

    def test_log_lines_equal_those_of_printf(self):
        for output in self.record_in_each_mode(PROGRAM, "formats"):
            self.assertCountEqual(self.read_lines(), output.splitlines())

    def test_long_text_is_whole_up_to_the_limit(self):
        for output in self.record_in_each_mode(PROGRAM, "long"):
            expected = [line if len(line) <= MAX_TEXT_BYTES else line[:MAX_TEXT_BYTES - 3] + "…"
                        for line in output.splitlines()]

            self.assertCountEqual(self.read_lines(), expected)
            self.assertEqual([json.loads(row["args"]) for row in self.read_rows() if row["name"] == "zone"],
                             2 * [{"long": expected[6][:5000]}])

    def test_long_lines_are_whole_or_counted_when_the_buffer_overflows(self):
        result = self.run_cli("record", "-o", "out", "--", PROGRAM, "flood", env={"CAPTURE_BUFFER": "256K"})
        lines = self.read_lines()

        self.assertLessEqual(set(lines), {result.stdout.rstrip()})
        self.assertEqual(len(lines) + self.get_report("out")["lost_records_by_kind"]["log_lines"], 200)

    def test_a_flight_recorder_omits_a_line_whose_start_it_has_overwritten(self):
        result = self.run_process(PROGRAM, "flood", "out", env={"CAPTURE_FLIGHT": "512K"})

        self.assertEqual(set(self.read_lines()), {result.stdout.rstrip()})

    def test_values_in_a_hot_loop_reach_their_zones(self):
        for _ in self.record_in_each_mode(PROGRAM, "hot"):
            rows = self.read_rows()

            self.assertCountEqual([(row["data"], row["bytes"]) for row in rows if row["name"] == "hot"],
                                  2 * [(f"[{index}]", "1") for index in range(3000)])
            self.assertCountEqual([row["args"] for row in rows if row["name"] == "manual"],
                                  2 * [f'{{"index":{index}}}' for index in range(3000)])

    def test_data_of_a_slow_iteration_in_a_hot_loop_has_its_own_time(self):
        self.run_cli("record", "-o", "out", "--", PROGRAM, "slow")
        self.run_cli("export", "--format=chrome", "-o", "out.json", "out")
        events = json.loads((self.directory / "out.json").read_text())["traceEvents"]
        zones = [event for event in events if event["name"] == "slow" and event["args"]["data"][0] % 100 == 0]

        self.assertEqual(len(zones), 6)
        for zone in zones:
            self.assertGreater(zone["args"]["data_ns"][0] - zone["ts"] * 1000, 900_000)

    def test_an_attribute_on_a_fiber_goes_to_that_fibers_scope(self):
        self.run_cli("record", "-o", "out", "--", PROGRAM, "fibers")

        self.assertCountEqual([(row["name"], json.loads(row["args"])) for row in self.read_rows()],
                              2 * [(name, {"name": name, "length": len(name)})
                                   for name in ("first", "second")])


if __name__ == "__main__":
    main()
