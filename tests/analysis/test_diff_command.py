"""prof-trace diff and bookmarks, and exporting a range."""

import shutil

import harness
from harness import BUILD, EXAMPLES, FIXTURES, PROF_TRACE, CliTestCase, get_event_counts

SPECIAL_NAME = "a|b <i>*c*</i> [d](e)\x1b[31m"


def make_run(durations, n_frames=40):
    """Frames in which each of `durations` runs once, after 1 µs of the frame's own."""
    calls, now = [("process", 1, "app", "host"), ("thread", 0, 1, "main", 0)], 0
    for _ in range(n_frames):
        calls.append(("begin", 0, now, "", "frame", 1))
        now += 1000
        for name, ns in durations.items():
            calls += [("begin", 0, now, "", name, 2), ("end", 0, now + ns, "", name, 2)]
            now += ns
        calls.append(("end", 0, now, "", "frame", 1))
    return calls + [("finish", now)]


class Diff(CliTestCase):
    def setUp(self):
        super().setUp()
        self.write_trace("old", make_run({"parse": 10000, "draw": 5000, "legacy": 10}))
        self.write_trace("new", make_run({"parse": 11000, "draw": 5000, SPECIAL_NAME: 10}))

    def diff(self, *arguments, **options):
        return self.run_cli("diff", *arguments, **options).stdout

    def test_json_gives_each_event_and_node(self):
        diff = self.get_json("diff", "old", "new")
        verdicts = {event["name"]: (event["verdict"], event["cause"]) for event in diff["events"]}
        parse = diff["events"][0]

        self.assertEqual(verdicts, {"parse": ("slower", True), "frame": ("slower", False),
                                    "draw": ("noise", False), "legacy": ("gone", True),
                                    SPECIAL_NAME: ("added", True)})
        self.assertEqual((parse["name"], parse["impact_ns"]), ("parse", 40000))
        for metric, before, after in [("mean_ns", 10000, 11000), ("p50_ns", 10000, 11000),
                                      ("p99_ns", 10000, 11000), ("total_ns", 400000, 440000),
                                      ("count", 40, 40)]:
            self.assertEqual((parse[metric]["before"], parse[metric]["after"]), (before, after))
            self.assertAlmostEqual(parse[metric]["change"], after / before - 1)
        self.assertTrue(0.099 < parse["mean_ns"]["low"] < 0.1 < parse["mean_ns"]["high"] < 0.101)
        self.assertEqual([node["name"] for node in diff["tree"]], ["frame"])
        self.assertEqual([node["name"] for node in diff["tree"][0]["children"]],
                         ["parse", "legacy", SPECIAL_NAME, "draw"])

    def test_text_names_the_cause_first(self):
        text = self.diff("old", "new")

        self.assertRegex(text, r"Main change: parse, slower: mean 10\.0 µs → 11\.0 µs, \+10\.0%")
        self.assertRegex(text, r"(?m)^draw +noise .* ~ 0%")
        self.assertRegex(text, r"(?m)^frame +slower within")
        self.assert_terminal_safe(text)

    def test_markdown_keeps_names_as_text(self):
        text = self.diff("--format=markdown", "old", "new")

        self.assertIn("| parse | **slower** |", text)
        self.assertIn(r"| a\|b \<i\>\*c\*\</i\> \[d\](e)\\x1b\[31m | **added** |", text)

    def test_fail_above_exits_with_3(self):
        self.assertIn("Failed: 2 events", self.diff("--fail-above", "5%", "old", "new", status=3))
        self.assertIn("Failed: 2 events", self.diff("--fail-above=5", "--by=median", "old", "new", status=3))
        self.assertIn("Passed", self.diff("--fail-above=10.5%", "old", "new"))
        self.assertIn("Passed", self.diff("--fail-above=0%", "new", "old"))
        self.assertIn("Passed", self.diff("--fail-above=5%", "--match=draw", "old", "new"))
        self.assertIn("Passed", self.diff("--fail-above=5%", "--by=count", "old", "new"))

    def test_check_of_nothing_fails(self):
        result = self.run_cli("diff", "--fail-above=5%", "--match=typo", "old", "new", status=1)
        self.assertIn("nothing to check", result.stderr)
        self.assertNotIn("Passed", result.stdout)

    def test_event_with_too_few_spans_is_reported(self):
        for path, ns in (("short", 1000), ("long", 50000)):
            *calls, (_, end) = make_run({"parse": 10000})
            self.write_trace(path, calls + [("begin", 0, end, "", "once", 3),
                                            ("end", 0, end + ns, "", "once", 3), ("finish", end + ns)])

        self.assertIn("1 event has too few spans to be checked.\nPassed",
                      self.diff("--fail-above=5%", "long", "short"))
        self.assertIn("inconclusive: 1 event may be up by more than 5%.\n  “once”",
                      self.diff("--fail-above=5%", "short", "long", status=1))
        self.assertIn("inconclusive", self.diff("--fail-above=5%", "--match=once", "long", "short", status=1))

    def test_names_a_regression_injected_into_a_program(self):
        for path, *arguments in (("first", 1), ("again", 2), ("slower", 3, 31)):
            self.run_cli("record", "-o", path, "--", FIXTURES / "fifty-steps", *arguments)
        diff = self.get_json("diff", "--fail-above=5%", "first", "slower", status=3)
        change = diff["events"][0]["mean_ns"]

        self.assertEqual((len(diff["events"]), diff["events"][0]["name"]), (51, "step 31"))
        self.assertEqual([event["name"] for event in diff["events"] if event["regression"]], ["step 31"])
        self.assertTrue(0.05 < change["low"] < 0.1 < change["high"] < 0.15, change)
        self.assertIn("Passed", self.diff("--fail-above=5%", "first", "again"))

    def test_bad_usage_is_named(self):
        for line, phrase in {"old": "two trace files", "--fail-above=0.05 old new": "such as 5%",
                             "--by=mode old new": "Cannot compare by", "- -": "Only one",
                             "--format=csv old new": "Invalid value “csv” for --format"}.items():
            self.assertIn(phrase, self.run_cli("diff", *line.split(), status=2).stderr)
        self.assertIn("“missing” does not exist", self.run_cli("diff", "old", "missing", status=1).stderr)


class RangeAndBookmarks(CliTestCase):
    def setUp(self):
        super().setUp()
        self.write_trace("run", make_run({"parse": 9000}))

    def list_bookmarks(self, path):
        listed = self.get_json("bookmarks", path)["bookmarks"]
        return [(bookmark["from_ns"], bookmark["to_ns"], bookmark["note"]) for bookmark in listed]

    def test_range_becomes_a_trace_with_its_bookmarks(self):
        self.run_cli("bookmarks", "--add", SPECIAL_NAME, "--from=110us", "--to=120us", "run")
        self.run_cli("export", "--from=100us", "--to=150us", "-o", "part.pvtrace", "run")

        self.assertEqual(get_event_counts(self.get_report("part.pvtrace")), {"frame": 5, "parse": 5})
        self.assertEqual(self.list_bookmarks("part.pvtrace"), [(10000, 20000, SPECIAL_NAME)])
        self.assert_terminal_safe(self.run_cli("bookmarks", "part.pvtrace").stdout)
        self.assert_has_index("part.pvtrace")

    def test_trace_is_not_narrowed_by_name(self):
        self.run_cli("export", "--match=parse", "-o", "part.pvtrace", "run", status=1)
        self.assertFalse((self.directory / "part.pvtrace").exists())

    def test_self_recorded_file_keeps_bookmarks_beside_it_until_packed(self):
        self.run_process(EXAMPLES / "hello", env={"CAPTURE_OUTPUT": "raw.pvtrace"})
        recorded = (self.directory / "raw.pvtrace").read_bytes()
        self.run_cli("bookmarks", "--add=gone", "raw.pvtrace")
        self.run_cli("bookmarks", "--add=kept", "--from=1ns", "raw.pvtrace")
        self.run_cli("bookmarks", "--remove=1", "raw.pvtrace")
        self.assertEqual((self.directory / "raw.pvtrace").read_bytes(), recorded)

        self.run_cli("pack", "-o", "packed.pvtrace", "raw.pvtrace")
        self.assertEqual(self.list_bookmarks("packed.pvtrace"), [(1, 1, "kept")])


class WithoutTheViewer(CliTestCase):
    def test_image_export_reports_missing_helper_and_writes_nothing(self):
        alone = shutil.copy(PROF_TRACE, self.directory)
        self.write_trace("run", make_run({"parse": 9000}))
        process = self.start_process(alone, "export", "-o", "a.png", "run")
        stderr = process.communicate()[1].decode()
        if process.returncode == 0:
            self.skipTest("the viewer is installed")

        self.assertRegex(stderr, "prof-trace-draw” is missing. It is installed with the viewer")
        self.assertEqual((process.returncode, {path.name for path in self.directory.iterdir()}),
                         (1, {"prof-trace", "run"}))


class Timeline(CliTestCase):
    def setUp(self):
        super().setUp()
        if not (BUILD / "viewer/paint/prof-trace-draw").exists() or not shutil.which("convert"):
            self.skipTest("it takes the viewer and ImageMagick")
        self.write_trace("run", [("process", 1, "app", "host"), ("thread", 0, 1, "main", 0),
                                 ("begin", 0, 0, "", SPECIAL_NAME, 1), ("end", 0, 500, "", SPECIAL_NAME, 1),
                                 ("finish", 1000)])

    def measure_bar(self, *arguments):
        """The widest coloured range of the image, in pixels, below the ruler's underlined titles."""
        self.run_cli("export", "--width=800", "-o", "a.png", *arguments, "run", env={"DISPLAY": ""})
        pixels = self.run_process("convert", "a.png", "-depth", "8", "rgb:-", binary=True).stdout
        lines = (pixels[at:at + 4800] for at in range(52 * 4800, len(pixels), 4800))
        masks = (bytes(max(line[x:x + 3]) - min(line[x:x + 3]) > 45 for x in range(0, 4800, 3))
                 for line in lines)
        return max(len(segment) for mask in masks for segment in mask.split(b"\0"))

    def test_png_shows_the_range(self):
        self.assertAlmostEqual(self.measure_bar() / self.measure_bar("--to=500ns"), 0.5, delta=0.03)
        self.assertLess(self.measure_bar("--from=600ns"), 40)

    def test_drawings_are_vectors(self):
        for path, start in {"a.svg": b"<?xml", "a.pdf": b"%PDF"}.items():
            self.run_cli("export", "-o", path, "run")
            drawing = (self.directory / path).read_bytes()
            self.assertTrue(drawing.startswith(start))
            self.assertNotRegex(drawing, b"<image|/Subtype /Image|Graphviz")


if __name__ == "__main__":
    harness.main()
