"""No subcommand loses a file to a mistyped -o or to a second run."""

import os
import shutil

from harness import SCRIPTED_TARGET, CliTestCase, ScriptedTarget, get_event_counts, main, read_line
from scripts import SHOP

SOURCE_TEXT = b"int main (void) { return 0; }\n"


class OutputTestCase(CliTestCase):
    def setUp(self):
        super().setUp()
        self.write_trace("shop", SHOP)
        self.out = self.directory / "out"

    def list_trace_writers(self):
        """Returns each subcommand that writes a trace, with its arguments other than -o."""
        target = ScriptedTarget(self.start_process(SCRIPTED_TARGET, env={"CAPTURE_FLIGHT": "1M"}))
        return [["record", "--", "true"], ["record", "--trigger=zone>1s", "--", "true"],
                ["snapshot", target.pid], ["pack", "shop"], ["merge", "shop"],
                ["export", "--format=pvtrace", "shop"]]

    def record_zones(self, path, count):
        self.run_cli("record", "-o", path, "--", SCRIPTED_TARGET, feed=f"zones {count}\n".encode())

    def count_zones(self, path):
        return get_event_counts(self.get_report(path))["zone"]


class OtherFiles(OutputTestCase):
    def test_only_force_replaces_a_file_that_is_not_a_trace(self):
        for subcommand, *arguments in self.list_trace_writers():
            with self.subTest(subcommand, arguments=arguments):
                self.out.write_bytes(SOURCE_TEXT)
                self.assertIn("--force", self.run_cli(subcommand, "-o", "out", *arguments, status=1).stderr)
                self.assertEqual(self.out.read_bytes(), SOURCE_TEXT)

                self.run_cli(subcommand, "--force", "-o", "out", *arguments)
                self.assert_has_index("out")
                self.assertCountEqual(os.listdir(self.directory), ["out", "shop"])

    def test_a_report_replaces_an_earlier_report_but_no_program_or_source(self):
        for name, content in {"main.c": SOURCE_TEXT, "app": SCRIPTED_TARGET.read_bytes()}.items():
            (self.directory / name).write_bytes(content)
            self.run_cli("export", "--format=csv", "-o", name, "shop", status=1)
            self.assertEqual((self.directory / name).read_bytes(), content)
            self.run_cli("export", "--format=csv", "--force", "-o", name, "shop")
        self.run_cli("export", "--format=json", "-o", "app", "shop")

    def test_the_launched_program_is_kept_and_not_started(self):
        shutil.copy(SCRIPTED_TARGET, self.out)

        self.assertEqual(self.run_cli("record", "-o", "out", "--", "./out", status=1).stdout, "")
        self.assertEqual(self.out.read_bytes(), SCRIPTED_TARGET.read_bytes())

    def test_a_file_that_appears_during_a_wait_is_kept(self):
        name = f"w{os.getpid()}"
        (self.directory / name).symlink_to(SCRIPTED_TARGET)
        recorder = self.start_recorder("out", "--attach", name, "--wait")
        self.assertIn("Waiting for", read_line(recorder.stderr))
        self.out.write_bytes(SOURCE_TEXT)
        self.start_process(f"./{name}")

        self.assertIn("Recording process", read_line(recorder.stderr))
        self.stop_recorder(recorder)
        self.assertEqual((self.directory / "out.old").read_bytes(), SOURCE_TEXT)

    def test_a_trace_is_not_written_under_the_suffix_of_another_format(self):
        for path in ("x.json", "x.HTML", "x.pvtrace.gz"):
            for subcommand, *arguments in (["record", "--", "true"], ["snapshot", "name"], ["pack", "shop"],
                                           ["merge", "shop"]):
                result = self.run_cli(subcommand, "-o", path, *arguments, status=2)
                self.assertIn("prof-trace export", result.stderr)
        self.assertEqual(os.listdir(self.directory), ["shop"])

    def test_opening_a_json_report_names_the_format_that_can_be_opened(self):
        self.run_cli("export", "-o", "trace.json", "shop")

        self.assertRegex(self.run_cli("report", "trace.json", status=1).stderr, "statistics.*--format=chrome")

    def test_a_failed_write_to_standard_output_names_its_cause(self):
        self.write_trace("long", [*SHOP[:2], *[("log", 0, 1, "", "c", "x" * 1023)] * 64, ("finish", 2)])

        with open("/dev/full", "wb") as full:
            for arguments in (["log", "long"], ["report", "--format=chrome", "long"], ["record", "--help"],
                              ["report", "--match=nothing", "shop"]):
                self.assertIn("No space left", self.run_cli(*arguments, stdout=full, status=1).stderr)


class EarlierTraces(OutputTestCase):
    def test_an_earlier_trace_is_kept_and_so_is_its_mode(self):
        self.record_zones("out", 3)
        self.out.chmod(0o600)

        for subcommand, *arguments in [*self.list_trace_writers(), ["export", "--format=csv", "shop"]]:
            with self.subTest(subcommand, arguments=arguments):
                earlier = self.out.read_bytes()
                self.run_cli(subcommand, "-o", "out", *arguments)
                self.assertEqual((self.directory / "out.old").read_bytes(), earlier)
                self.assertEqual(self.out.stat().st_mode & 0o777, 0o600)
                self.assertCountEqual(os.listdir(self.directory), ["out", "out.old", "shop"])

    def test_an_empty_file_displaces_no_backup(self):
        self.record_zones("out.old", 1)
        self.out.touch()
        self.record_zones("out", 2)

        self.assertEqual((self.count_zones("out.old"), self.count_zones("out")), (1, 2))

    def test_a_backup_replaces_no_other_file(self):
        (self.directory / "out.old").write_bytes(SOURCE_TEXT)
        self.record_zones("out", 1)
        self.record_zones("out", 2)

        self.assertEqual((self.directory / "out.old").read_bytes(), SOURCE_TEXT)
        self.assertEqual(self.count_zones("out.old.2"), 1)

    def test_a_backup_replaces_no_input(self):
        self.record_zones("out", 1)
        self.record_zones("out", 2)
        self.run_cli("export", "--format=pvtrace", "--to=1ns", "-o", "out", "out.old")

        self.assertEqual((self.count_zones("out.old"), self.count_zones("out.old.2")), (1, 2))

    def test_packing_in_place_displaces_no_backup(self):
        self.record_zones("out", 1)
        self.record_zones("out", 2)
        self.run_cli("pack", "-o", "out", "out")

        self.assertEqual((self.count_zones("out.old"), self.count_zones("out")), (1, 2))

    def test_bookmarks_beside_a_trace_move_with_it(self):
        self.run_process(SCRIPTED_TARGET, env={"CAPTURE_OUTPUT": "out"}, feed=b"zones 1\n")
        self.run_cli("bookmarks", "--add=note", "out")
        self.record_zones("out", 2)

        self.assertEqual([each["note"] for each in self.get_json("bookmarks", "out.old")["bookmarks"]],
                         ["note"])


if __name__ == "__main__":
    main()
