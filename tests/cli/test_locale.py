"""Human-readable output follows the locale. Machine-readable output is identical in every locale."""

import json
import re
import shutil
import unicodedata

from harness import BUILD, FIXTURES, IS_FULL_RUN, SCRIPTED_TARGET, CliTestCase, ScriptedTarget, main
from scripts import MAIN, MS, ONE_THREAD, SHOP, SIGNALS, probe, zone

HUMAN_READABLE = {"tree", "table", "timers", "imbalance", "html", "png", "pdf", "graph-png", "graph-pdf",
                  "all"}
PROF_TRACE_DRAW = BUILD / "viewer/paint/prof-trace-draw"

# Fractions, counts that would be grouped, and a warning of each origin.
BUSY = [
    *SHOP[:-1],
    probe("end", MAIN, 96, "stray"),
    ("loss", MAIN, 96 * MS, 97 * MS, 12345),
    ("counter", MAIN, 97 * MS, "", "depth", 1234.5), ("log", MAIN, 97 * MS, "", "audit", "one"),
    *(call for ms in range(100, 1300) for call in zone(MAIN, "step", ms, ms + 1)),
    ("finish", 1500 * MS),
]
RANKS = [
    *(("process", 10 + rank, "solver", f"node{rank}") for rank in range(3)),
    *(("rank", rank, rank) for rank in range(3)),
    *(("thread", rank, 10 + rank, "main", 0) for rank in range(3)),
    *(call for rank, ms in enumerate((10, 11, 35)) for call in zone(rank, "solve", 0, ms)),
    ("finish", 40 * MS),
]
MALFORMED_CHROME = """[{"ph": "X", "name": "a", "ts": 1.5, "dur": 1000.25, "pid": 1, "tid": 1},
{"ph": "C", "name": "c", "ts": 2.5, "pid": 1, "args": {"v": 0.5}},
{"ts": 3},
{"ph": "P", "ts": 4}, {"ph": "P", "ts": 5},
{"ph": "E", "name": "Quit", "ts": 2000, "pid": 1, "tid": 1}]"""


def get_display_width(text):
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


class Locales(CliTestCase):
    def setUp(self):
        super().setUp()
        self.german, self.chinese = self.make_locale("de_DE", "de"), self.make_locale("zh_CN")
        self.write_trace("busy", BUSY)
        self.write_trace("ranks", RANKS)
        (self.directory / "flawed.json").write_text(MALFORMED_CHROME)

    def assert_same(self, produce):
        """Returns what produce(env) gives in every locale."""
        plain = produce({"LC_ALL": "C"})
        self.assertTrue(plain)
        for env in (self.german, self.chinese):
            self.assertTrue(produce(env) == plain, f"it differs in {env['LC_ALL']}")
        return plain

    def assert_prints_same(self, *arguments):
        with self.subTest(arguments):
            return self.assert_same(lambda env: self.run_cli(*arguments, env=env, binary=True).stdout)

    def assert_writes_same(self, *arguments):
        def write(env):
            out = self.directory / "out"
            self.run_cli(*arguments, "-o", out, env=env)
            if not out.is_dir():
                files = {"": out.read_bytes()}
                out.unlink()
                return files
            files = {path.name: path.read_bytes() for path in out.iterdir()}
            shutil.rmtree(out)
            return files

        with self.subTest(arguments):
            self.assert_same(write)


class MachineReadable(Locales):
    def test_every_machine_readable_format_is_the_same(self):
        stderr_text = self.run_cli("export", "--format=?", "-o", "out", "busy", status=2).stderr
        formats = set(re.search(r"Choose one of: (.*)\.", stderr_text)[1].split(", ")) - HUMAN_READABLE
        self.assertLessEqual({"json", "csv", "dot", "svg", "perfetto", "pprof", "pvtrace"}, formats)

        # OTF2 gives each archive a random id.
        for name in sorted(formats - {"otf2"} - (set() if PROF_TRACE_DRAW.exists() else {"svg"})):
            has_every_input = name in ("json", "csv", "chrome") or (IS_FULL_RUN and name != "logs")
            for path in ("busy", "flawed.json", "ranks") if has_every_input else ("busy",):
                self.assert_writes_same("export", f"--format={name}", path)
        self.assert_writes_same("export", "--format=folded", "--per-thread", "ranks")

    def test_every_commands_json_is_the_same(self):
        self.write_trace("shop", SHOP)
        self.write_trace("signals", SIGNALS)
        self.run_cli("bookmarks", "--add", "here", "--from", "1.5ms", "shop", env=self.german)

        for command, *rest in (
                ("report", "signals"), ("report", "ranks"), ("report", "--per-process", "ranks"),
                ("log", "busy"), ("log", "flawed.json"), ("explain", "busy", "parse"),
                ("diff", "shop", "busy"), ("diff", "flawed.json", "busy"), ("bookmarks", "shop")):
            self.assert_prints_same(command, "--format=json", *rest)

    def test_the_list_of_processes_is_the_same(self):
        target = ScriptedTarget(self.start_process(SCRIPTED_TARGET))

        def find(env):
            listed = self.get_json("list", env=env)["processes"]
            return [{**process, "cpu_percent": type(process["cpu_percent"])}
                    for process in listed if process["pid"] == target.pid]

        self.assert_same(find)

    def test_warnings_in_json_are_english_while_those_on_the_terminal_are_not(self):
        done = self.run_cli("report", "--format=json", "busy", env=self.german)

        self.assertIn("12345 spans were lost because the buffer was full.",
                      json.loads(done.stdout)["warnings"][0])
        self.assertIn("Warnung: 12345 Spannen gingen verloren, weil der Puffer voll war.", done.stderr)

    def test_the_format_all_localizes_only_text_reports(self):
        self.run_cli("export", "--format=all", "-o", "all", "busy", env=self.german)

        self.assertIn("1.214 Spannen", (self.directory / "all/busy.txt").read_text())
        for name in ("json", "csv", "dot"):
            self.assertEqual((self.directory / f"all/busy.{name}").read_text(),
                             self.run_cli("report", f"--format={name}", "busy").stdout)

    def test_the_web_pages_data_is_the_same_except_for_translations(self):
        def read(env):
            page = self.run_cli("report", "--format=html", "busy", env=env).stdout
            data = json.loads(re.search(r'type="application/json">(.*?)</script>', page, re.S)[1],
                              parse_float=str)
            words.append([data.pop(key) for key in ("words", "summary", "notes")][0]["tree"])
            return data

        words = []
        self.assertIn("lanes", self.assert_same(read))
        self.assertEqual(words, ["Call Tree", "Aufrufbaum", "调用树"])

    def test_a_packed_import_is_the_same_file(self):
        (self.directory / "stacks").write_text("a;b 1.5\na 2\nbad line\n")

        for path in ("flawed.json", "stacks"):
            self.assert_writes_same("pack", path)

    def test_a_merged_trace_is_the_same_file(self):
        self.assert_writes_same("merge", "busy", "ranks", "flawed.json")

    def test_input_has_a_decimal_point(self):
        report = json.loads(self.assert_prints_same("report", "--format=json", "--from", "1.25s", "busy"))
        self.assertEqual(report["spans"], 50)
        report = json.loads(self.assert_prints_same("report", "--format=json", "flawed.json"))
        self.assertEqual(report["events"][0]["total_ns"], 1_000_250)
        spans = [(edge, 0, 10 * i + time, "", "step", 1)
                 for i in range(50) for edge, time in (("begin", 0), ("end", 5))]
        self.write_trace("steady", [("process", 1, "app", "host"), ("thread", 0, 1, "main", 0), *spans,
                                    ("finish", 500)])
        diff = self.assert_prints_same("diff", "--format=json", "--fail-above=2.5%", "steady", "steady")
        self.assertEqual(json.loads(diff)["fail_above"], 0.025)

        stderr_text = self.run_cli("report", "--from", "1,25s", "busy", env=self.german, status=2).stderr
        self.assertIn("»1,25s« ist keine Zeit für --from", stderr_text)


class HumanReadable(Locales):
    def test_help_and_errors_are_translated(self):
        for env, usage, error in ((self.german, "Aufruf: prof-trace UNTERBEFEHL", "»x« existiert nicht."),
                                  (self.chinese, "用法：prof-trace 子命令", "“x”不存在。")):
            self.assertIn(usage, self.run_cli("--help", env=env).stdout)
            self.assertIn(error, self.run_cli("report", "--format=json", "x", env=env, status=1).stderr)

    def test_a_failed_write_of_plain_text_is_reported_in_the_users_language(self):
        stderr_text = self.run_cli("export", "--format=dot", "-o", "/dev/full", "busy", env=self.german,
                                   status=1)

        self.assertIn("»/dev/full« kann nicht geschrieben werden", stderr_text.stderr)

    def test_numbers_and_plurals_follow_the_language(self):
        for env, heading in ((self.german, "1,50 s: 1.214 Spannen, 2 unbeendet, 12.345 verloren, 1 Ende "),
                             (self.chinese, "1.50 s：1,214 个跨度，2 个未结束，丢失 12,345 个，1 个未匹配")):
            self.assertIn(heading, self.run_cli("report", "busy", env=env).stdout)

    def test_columns_line_up_under_wide_headings(self):
        lines = self.run_cli("report", "--format=table", "busy", env=self.chinese).stdout.splitlines()
        heading = next(line for line in lines if "次数" in line)
        row = next(line for line in lines if "1,200" in line)

        self.assertEqual(get_display_width(heading.partition("次数")[0] + "次数"),
                         get_display_width(row.partition("1,200")[0]) + 5)

    def test_stored_warnings_come_out_in_the_readers_language(self):
        self.run_cli("pack", "-o", "packed", "flawed.json", env=self.chinese)

        self.assertEqual(self.run_cli("info", "packed", env=self.german).stderr.splitlines(), [
            "prof-trace: Warnung: Ein Ereignis ohne »ph« wurde übersprungen. (Zeile 3, Spalte 1)",
            "prof-trace: Warnung: Ein Ereignis eines Sampling-Profilers (Phase P) wurde übersprungen."
            " (2-mal; zuerst: Zeile 4, Spalte 1)",
            "prof-trace: Warnung: Ein Ende passte zu keinem offenen Anfang und wurde ignoriert."
            " (»Quit«)"])

    def test_a_warning_keeps_its_arguments_through_a_slice(self):
        # The file's name is also a word with a translation.
        self.write_trace("Save",
                         [*ONE_THREAD, *zone(MAIN, "a", 0, 30, zone(MAIN, "b", 10, 20)), ("finish", 30 * MS)])
        (self.directory / "Save").write_bytes((self.directory / "Save").read_bytes() * 2)
        self.run_cli("export", "--from", "15ms", "-o", "part.pvtrace", "Save")
        stderr_text = self.run_cli("info", "part.pvtrace", env=self.german).stderr

        self.assertIn("2 Spannen begannen vor diesem Teil des Traces", stderr_text)
        self.assertRegex(stderr_text,
                         r"ursprünglichen Trace: »Save« enthält Daten nach dem Ende .* ab Byte \d+ werden")


class Hosts(Locales):
    def test_probes_record_the_same_in_a_program_that_set_its_locale(self):
        env = {**self.german, "CAPTURE_OUTPUT": "own.pvtrace"}
        self.assertEqual(self.run_process(FIXTURES / "in-a-locale", env=env).stdout, "1,5\n1,5\n")
        self.run_cli("record", "-o", "launched.pvtrace", "--", FIXTURES / "in-a-locale", env=self.german)

        for path in ("own.pvtrace", "launched.pvtrace"):
            report = self.get_report(path)
            self.assertEqual([(e["name"], e["count"], e["flops"]) for e in report["events"]],
                             [("Größe", 1, 1234567)])
            self.assertEqual(report["counters"][0]["last_value"], 1234.5)
            # A log line is the program's own printf().
            self.assertRegex(self.run_cli("log", path).stdout, r"\tnotes\t2,5\n")

    def test_the_library_has_its_own_translations_and_leaves_the_locale_alone(self):
        def run_fixture(path):
            return self.run_process(FIXTURES / "in-a-locale", BUILD / "po", path, env=self.german).stdout

        self.assertEqual(run_fixture("x"), "1,5\n»x« existiert nicht.1,5\n")
        english = self.run_cli("report", "--format=json", "busy").stdout
        self.assertEqual(run_fixture("busy"), f"1,5\n{english}1,5\n")


if __name__ == "__main__":
    main()
