"""What the tests of Windows programs share: one installation of the library, and one Wine prefix."""

import csv
import io
import json
import sys
import tempfile
from pathlib import Path

import wine
from harness import SOURCE, CliTestCase, get_event_counts, main

TESTS = SOURCE / "tests/windows"
STRICT = ["-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Wconversion", "-Wundef",
          "-Wno-unused-parameter", "-Werror"]

ATTRIBUTES = {"long": -2**31, "unsigned long": 2**32 - 1, "huge": 2**64 - 1, "real": 0.25, "text": "dynamic"}
C_SPANS = [("zone", ATTRIBUTES, [-3]), ("dynamic", {}, []), ("async", {}, []), ("timer", {}, []),
           ("request", {"url": "/index"}, [1.5])]
CPP_SPANS = [("record_objects(int)", {}, []), ("scope", {}, []), ("object", {"depth": 1}, []),
             ("span", {}, []), ("thrown", {}, [])]


class WindowsTestCase(CliTestCase):
    """run_tests() sets `programs`, the directory for what a test builds, `prefix` and `session`."""

    @classmethod
    def build(cls, name, *arguments, compiler=f"{wine.TRIPLE}-gcc", is_static=False):
        """Compiles and links `name` with the flags from pkg-config, unless it exists."""
        path = cls.programs / name
        if not path.exists():
            flags = wine.get_flags(cls.prefix, is_static)
            wine.run_build_step(compiler, *arguments, "-o", path, *flags)
        return path

    def start_program(self, *argv, output="out", env=None):
        return self.start_process(*self.session.command, *argv,
                                  env={**self.session.environment, "CAPTURE_OUTPUT": output, **(env or {})})

    def run_program(self, *argv, status=0, **options):
        return self.wait_for_exit(self.start_program(*argv, **options), status)

    def get_counts(self, path="out"):
        """Also asserts that the trace is complete."""
        return get_event_counts(self.assert_complete(self.get_report(path)))

    def read_rows(self):
        return list(csv.DictReader(io.StringIO(self.run_cli("report", "--format=spans-csv", "out").stdout)))

    def query(self, sql):
        return list(csv.reader(io.StringIO(self.run_cli("query", "--format=csv", "out", sql).stdout)))[1:]

    def check_values(self, program, is_cpp):
        """Runs a build of values.c."""
        lines = self.run_program(program).stdout.splitlines()
        rows = self.read_rows()

        self.assertCountEqual([row["text"] for row in rows if row["kind"] == "log"], lines)
        self.assertEqual(len(lines), 10)
        self.assertCountEqual([(row["name"], json.loads(row["args"] or "{}"), json.loads(row["data"] or "[]"))
                               for row in rows if row["kind"] in ("zone", "free")],
                              2 * (C_SPANS + (CPP_SPANS if is_cpp else [])))
        self.assertEqual({row["kind"] for row in rows}, {"zone", "free", "counter", "mark", "frame", "log"})
        self.assertEqual(self.query("SELECT count(*) FROM flows"), [["2"]])


def run_tests(*library_options):
    if missing := wine.find_missing_tool():
        print(f"1..0 # SKIP {missing} is not installed")
        sys.exit()

    with tempfile.TemporaryDirectory(prefix="prof-trace-test-") as name:
        WindowsTestCase.programs = directory = Path(name)
        WindowsTestCase.prefix = wine.install_library(directory, *library_options)
        with wine.Wine(directory, WindowsTestCase.prefix / "bin") as WindowsTestCase.session:
            main()
