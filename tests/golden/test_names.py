"""Every public name that a release listed is still provided."""

import json
import shutil
import sys

import names
import views
from harness import TIMEOUT_S, CliTestCase, main


class Names(CliTestCase):
    def assert_provided(self, kind):
        for release in views.list_releases():
            lines = (line.split("\t") for line in (release / "names.txt").read_text().splitlines())
            expected = {name for line_kind, name in lines if line_kind == kind}
            self.assertTrue(expected)
            self.assertEqual(sorted(expected - set(names.get_listers(release)[kind]())), [], release.name)

    def test_macros(self):
        self.assert_provided("macro")

    def test_functions_keep_their_types(self):
        self.assert_provided("function")

    def test_types_keep_their_fields_and_constants_their_values(self):
        self.assert_provided("type")

    def test_fields_keep_their_offsets(self):
        if sys.maxsize < 2**32:
            self.skipTest("the offsets are those of a 64-bit machine")
        self.assert_provided("layout-64")

    def test_cpp(self):
        if not shutil.which("clang-22"):
            self.skipTest("it takes clang-22 to list them")
        self.assert_provided("c++")

    def test_python(self):
        if not any(names.PYTHON_PACKAGE.glob("capture/_probes*.so")):
            self.skipTest("the Python module is not built")
        self.assert_provided("python")

    def test_environment_variables(self):
        self.assert_provided("variable")

    def test_subcommands_options_and_formats(self):
        self.assert_provided("command")

    def test_options_of_the_viewer(self):
        if not names.VIEWER.exists():
            self.skipTest("the viewer is not built")
        self.assert_provided("viewer")

    def test_json_fields_and_csv_columns(self):
        self.assert_provided("output")

    def test_the_field_that_only_a_large_tree_has(self):
        depth = 700
        self.write_trace("deep", [("process", 1, "app", "host"), ("thread", 0, 1, "main", 0),
                                  *(("begin", 0, i, "", i, 1) for i in range(depth)), ("finish", depth)])
        report = self.run_cli("report", "--format=json", "--bottom-up", "deep").stdout
        self.assertTrue('"callers_omitted": true' in report)

    def test_the_remote_agent_accepts_the_released_protocol(self):
        agent = self.start_process(views.PROF_TRACE, "--tethered")
        agent.stdin.write(b"alist\0a--format=json\0g")
        agent.wait(TIMEOUT_S)

        greeting, _, answer = self.wait_for_exit(agent).stdout.partition("{")
        self.assertEqual(greeting, "\nprof-trace is tethered\n")
        self.assertEqual(json.loads("{" + answer)["version"], 1)

    def test_exit_statuses(self):
        for name, length in (("before", 1000), ("after", 2000)):
            spans = [(edge, 0, 10000 * i + time, "", "step", 1)
                     for i in range(50) for edge, time in (("begin", 0), ("end", length + i))]
            self.write_trace(name, [("process", 1, "app", "host"), ("thread", 0, 1, "main", 0), *spans,
                                    ("finish", 500000)])

        self.run_cli("diff", "before", "after", status=0)
        self.run_cli("diff", "before", "missing", status=1)
        self.run_cli("diff", "before", status=2)
        self.run_cli("diff", "--fail-above=5%", "before", "after", status=3)
        self.run_cli("record", "-o", "out", "--", names.BUILD / "tests/golden/old-program", "7", status=7)


if __name__ == "__main__":
    main()
