"""capture.hpp under each compiler and level that it promises to be clean in."""

from harness import BUILD, IS_FULL_RUN, SOURCE, CliTestCase, get_event_counts, main, summarize_tree

PROGRAM = SOURCE / "tests/bindings/every-object.cpp"
EXAMPLE = SOURCE / "libcapture/examples/objects.cpp"
LIBRARY = BUILD / "libcapture/probe"
FLAGS = ["-std=c++17", "-pthread", "-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Wold-style-cast",
         "-Wconversion", "-Wundef", "-Werror", f"-I{SOURCE}/libcapture/include", "-o", "app"]
LINK = [f"-L{LIBRARY}", f"-Wl,-rpath,{LIBRARY}", "-lcapture"]
COMPILERS = ["g++", "clang++-22"]
PRINTED = ("timer                9.00 µs   180.0 %       3 calls  3.00 µs /call  min 1.00 µs   max 5.00 µs\n"
           "9.00 µs 2000\n")
LEVELS = {1: {}, 2: {"level 2": (1, {})}, 3: {"level 2": (1, {"level 3": (1, {})})}}


class Cpp(CliTestCase):
    def record(self, *command):
        self.run_process(*command, *FLAGS, *LINK)
        printed = self.run_cli("record", "-o", "out", "--", "./app").stdout
        return printed, self.assert_complete(self.get_report("out"))

    def test_records_the_same_with_each_compiler_at_each_level(self):
        for compiler in COMPILERS:
            for level, inner in LEVELS.items():
                if not IS_FULL_RUN and compiler != COMPILERS[level % 2]:
                    continue
                with self.subTest(compiler=compiler, level=level):
                    printed, report = self.record(compiler, f"-O{level - 1}", f"-DCAPTURE_LEVEL={level}",
                                                  PROGRAM)
                    first, worker = sorted(report["threads"], key=lambda thread: thread["name"])
                    events = {event["name"]: event for event in report["events"]}

                    self.assertEqual(printed, PRINTED)
                    self.assertEqual(summarize_tree(first["tree"]), {
                        "thrower": (1, {}),
                        "view": (1, {**inner, "macro": (1, {"(null)": (1, {"elsewhere": (1, {})})})})})
                    self.assertEqual((worker["name"], summarize_tree(worker["tree"])),
                                     ("worker", {"on worker": (1, {})}))
                    self.assertEqual({name: event["count"] for name, event in events.items()
                                      if event["kind"] == "free"},
                                     {"thrown through": 1, "request": 4, "timer": 2})
                    self.assertEqual((events["view"]["flops"], events["view"]["bytes"]), (6, 7))
                    self.assertEqual({name: event["group"] for name, event in events.items()
                                      if event["group"] != "group"}, {"elsewhere": "other group"})

    def test_level_0_still_times_with_nothing_linked(self):
        for compiler in COMPILERS:
            with self.subTest(compiler=compiler):
                self.run_process(compiler, "-DCAPTURE_LEVEL=0", PROGRAM, *FLAGS)
                self.assertEqual(self.run_process("./app").stdout, PRINTED)

    def test_sites_data_and_signals_reach_the_reports(self):
        _, report = self.record("g++", PROGRAM)
        line = PROGRAM.read_text().splitlines().index('  capture::Zone zone ("thrower");') + 1
        self.run_cli("export", "--format=logs", "-o", "logs", "out")
        log, = (self.directory / "logs").iterdir()
        flat = self.run_cli("report", "--format=data-log", "out").stdout

        self.assertIn(f"every-object.cpp:{line}", self.run_cli("report", "--format=dot", "out").stdout)
        self.assertRegex(flat, r"DATA +11 +\d+ group-view\n")
        self.assertRegex(flat, r"DATA +22 +\d+ group-request\n")
        self.assertRegex(log.read_text(), r"100%s of it\n\Z")
        self.assertEqual([(each["name"], each["last_value"]) for each in report["counters"]],
                         [("depth", 2.5)])
        self.assertEqual([(each["name"], each["count"]) for each in report["marks"]], [("moment", 1)])
        self.assertEqual([(each["count"], each["budget_ns"]) for each in report["frames"]],
                         [(1, 16_000_000)])

    def test_the_example_has_the_expected_events(self):
        printed, report = self.record("g++", EXAMPLE)

        self.assertRegex(printed, r"\Aloading .* 2 calls")
        self.assertEqual(get_event_counts(report),
                         {"main": 1, "request": 2, "loading": 2, "load a.png": 1, "load b.png": 1})


if __name__ == "__main__":
    main()
