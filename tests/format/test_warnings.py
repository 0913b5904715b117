"""Warnings are stored as codes with arguments, and are abridged and translated by code."""

import json
import re
import sys

from harness import PROF_TRACE, SOURCE, CliTestCase, main

sys.path.insert(0, str(SOURCE / "tests/golden"))
import reader  # noqa: E402

# From capture-diagnostic-table.h. Released codes never change.
END_UNMATCHED, REPEATED, REPEATED_AT, FROM_SOURCE, SOURCE_TRACE, LINE_AND_COLUMN = 3, 200, 201, 203, 204, 206
FILE_TRUNCATED, CHROME_NO_PHASE = 305, 810

REST = "prof-trace: Warning: {}{} similar warnings were omitted. “prof-trace info” lists them all."


class Abridging(CliTestCase):
    def setUp(self):
        super().setUp()
        for pid, path in [(7, "a.pvtrace"), (8, "b.pvtrace")]:
            self.write_trace(path, [
                ("process", pid, "app", "host"), ("thread", 0, pid, "main", 0),
                ("begin", 0, 0, "", "outer", 1),
                *[("begin", 0, 10 + i, "", f"left {name}", 10 + i) for i, name in enumerate("ABCDEFGH")],
                ("end", 0, 100, "", "outer", 2), ("end", 0, 200, "", "stray", 3), ("finish", 300)])

    def assert_prints(self, arguments, n_cut, n_stray, rests, **options):
        lines = self.run_cli(*arguments, **options).stderr.splitlines()

        self.assertEqual(sum(bool(re.search("“left [A-H]”", line)) for line in lines), n_cut)
        self.assertEqual(sum("“stray”" in line for line in lines), n_stray)
        self.assertEqual([line for line in lines if "prof-trace info" in line], rests)

    def test_three_warnings_of_a_code_are_printed(self):
        for arguments in [["report", "a.pvtrace"], ["explain", "a.pvtrace", "outer"],
                          ["log", "--kind=mark", "a.pvtrace"], ["export", "-o", "a.json", "a.pvtrace"]]:
            with self.subTest(arguments):
                self.assert_prints(arguments, 3, 1, [REST.format("", 5)])

    def test_diff_abridges_each_side(self):
        self.assert_prints(["diff", "a.pvtrace", "b.pvtrace"], 6, 2,
                           [REST.format(f"{name}.pvtrace: ", 5) for name in "ab"])

    def test_merged_warnings_are_abridged_by_code(self):
        self.assert_prints(["merge", "-o", "both.pvtrace", "a.pvtrace", "b.pvtrace"], 3, 2,
                           [REST.format("", 13)])
        self.assert_prints(["info", "both.pvtrace"], 16, 2, [])

    def test_abridging_is_independent_of_the_language(self):
        self.assert_prints(["merge", "-o", "both.pvtrace", "a.pvtrace", "b.pvtrace"], 3, 2,
                           ["prof-trace: 警告：已略去 13 条类似的警告。“prof-trace info”可全部列出。"],
                           env=self.make_locale("zh_CN"))

    def test_info_and_json_have_them_all(self):
        self.assert_prints(["info", "a.pvtrace"], 8, 1, [])
        self.assertEqual(len(self.get_report("a.pvtrace")["warnings"]), 9)

    def test_a_cut_names_its_causes(self):
        self.assertIn("which was truncated there. Possible causes are a longjmp or a missing end.",
                      self.get_report("a.pvtrace")["warnings"][0])


class Codes(CliTestCase):
    IMPORT_WARNING = (REPEATED_AT, (CHROME_NO_PHASE,), 2, (LINE_AND_COLUMN, 2, 1))

    def setUp(self):
        super().setUp()
        event = json.dumps({"ph": "X", "name": "a", "ts": 0, "dur": 10})
        (self.directory / "in.json").write_text(f'[{event},\n{{"ts": 1}},\n{{"ts": 2}}]')
        self.run_cli("pack", "-o", "import.pvtrace", "in.json")
        self.write_trace("probes.pvtrace", [
            ("process", 7, "app", "host"), ("thread", 0, 7, "main", 0),
            ("end", 0, 100, "", "stray", 3), ("end", 0, 200, "", "stray", 3), ("finish", 300)])

    def read_warnings(self, path):
        return list(reader.read((self.directory / path).read_bytes()).warnings.values())

    def test_pack_keeps_codes(self):
        self.run_cli("pack", "-o", "copy.pvtrace", "import.pvtrace")

        self.assertEqual(self.read_warnings("copy.pvtrace"), [self.IMPORT_WARNING])

    def test_pipes_keep_codes(self):
        self.run_process("sh", "-c", '"$0" pack -o - in.json | "$0" pack -o copy.pvtrace -', PROF_TRACE)

        self.assertEqual(self.read_warnings("copy.pvtrace"), [self.IMPORT_WARNING])

    def test_pack_stores_the_code_of_a_readers_warning(self):
        data = (self.directory / "probes.pvtrace").read_bytes()
        (self.directory / "short").write_bytes(data[:30])
        self.run_cli("pack", "-o", "copy.pvtrace", "short")
        # It is in the index, which the second reader skips. A merge moves it to a definition block.
        self.run_cli("merge", "-o", "both.pvtrace", "copy.pvtrace", "probes.pvtrace")

        self.assertIn((FROM_SOURCE, "copy.pvtrace", (FILE_TRUNCATED, "short", 16)),
                      self.read_warnings("both.pvtrace"))

    def test_merges_and_range_saves_wrap_codes(self):
        self.run_cli("merge", "-o", "both.pvtrace", "import.pvtrace", "probes.pvtrace")
        self.run_cli("export", "--to=9us", "-o", "part.pvtrace", "both.pvtrace")
        stray = (REPEATED, (END_UNMATCHED, "stray", "app.c:3"), 2)

        for expected in [(FROM_SOURCE, "import.pvtrace", self.IMPORT_WARNING),
                         (FROM_SOURCE, "probes.pvtrace", stray)]:
            self.assertIn(expected, self.read_warnings("both.pvtrace"))
            self.assertIn((FROM_SOURCE, (SOURCE_TRACE,), expected), self.read_warnings("part.pvtrace"))

    def test_a_merged_warning_is_translated_like_the_original(self):
        self.run_cli("merge", "-o", "both.pvtrace", "import.pvtrace", "probes.pvtrace")
        german = self.make_locale("de_DE")
        original = self.run_cli("info", "import.pvtrace", env=german).stderr.split(": ", 2)[2]

        self.assertIn("Zeile 2, Spalte 1", original)
        self.assertIn(f"import.pvtrace: {original}", self.run_cli("info", "both.pvtrace", env=german).stderr)


if __name__ == "__main__":
    main()
