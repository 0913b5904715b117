"""`export`: format selection, output paths, and cleanup after a failure."""

import ctypes
import os
import shutil
import signal
from pathlib import Path

from harness import BUILD, PROF_TRACE, CliTestCase, limit_file_size, main, wait_until
from scripts import MAIN, MS, ONE_THREAD, SHOP, probe


def log(ms, channel, text, thread=MAIN):
    return ("log", thread, ms * MS, "", channel, text)


class Export(CliTestCase):
    def setUp(self):
        super().setUp()
        self.write_trace("shop.pvtrace", SHOP)
        self.out = self.directory / "out"
        self.out.mkdir()

    def export(self, path, *arguments, trace="shop.pvtrace", **options):
        return self.run_cli("export", "-o", path, *arguments, trace, **options)

    def get_report_text(self, name, *arguments):
        return self.run_cli("report", f"--format={name}", *arguments, "shop.pvtrace").stdout

    def read_outputs(self):
        return {path.name: path.read_text() for path in self.out.iterdir()}


class Files(Export):
    def test_the_format_is_inferred_from_the_suffix(self):
        for path, name in {"a.txt": "tree", "a-table.txt": "table", "a-timers.txt": "timers", "a.CSV": "csv",
                           "a.json": "json", "a.dot": "dot", "a-threads.dot": "dot-threads",
                           "a-data.log": "data-log", "a.log": "data-log"}.items():
            with self.subTest(path):
                self.assertEqual(self.export(path).stdout, "")
                self.assertEqual((self.directory / path).read_text(), self.get_report_text(name))

    def test_a_format_and_filters_can_be_given(self):
        filters = ["--from=5ms", "--thread=main", "--match=io", "--sort=count"]
        self.export("a.json", "--format=csv", *filters)

        self.assertEqual((self.directory / "a.json").read_text(), self.get_report_text("csv", *filters))
        self.assertEqual(self.export("-", "--format=dot", "--per-thread").stdout,
                         self.get_report_text("dot-threads"))

    def test_a_directory_gets_every_report(self):
        self.export("out")
        self.export("new/deeper/", env={"CAPTURE_DOT": "no-such-dot"})
        files = self.read_outputs()

        self.assertLessEqual({f"shop{suffix}" for suffix in (
            ".txt", "-table.txt", "-timers.txt", ".csv", ".json", ".html", ".dot", "-threads.dot", ".svg",
            "-data.log")}, set(files))
        self.assertEqual(files["shop-table.txt"], self.get_report_text("table"))
        self.assertEqual(set(os.listdir(self.directory / "new/deeper")), set(files) - {"shop.svg"})

    def test_a_directory_gets_no_graph_image_of_hundreds_of_events(self):
        calls = [probe(call, MAIN, i, f"zone {i}") for i in range(301) for call in ("begin", "end")]
        self.write_trace("many", [*ONE_THREAD, *calls, ("finish", 301 * MS)])
        self.export("out", "--dot=false", trace="many")

        self.assertIn("many.dot", self.read_outputs())
        self.assertNotIn("many.svg", self.read_outputs())

    def test_a_process_name_cannot_escape_the_directory(self):
        self.write_trace("odd", [("process", 1, "../up", "host"), ("finish", 1)])
        self.export("out", trace="-", feed=(self.directory / "odd").read_bytes())

        self.assertIn("%2E.%2Fup.csv", self.read_outputs())
        self.assertCountEqual(os.listdir(self.directory), ["odd", "out", "shop.pvtrace"])

    def test_the_input_trace_is_never_overwritten(self):
        self.assertIn("is the input trace", self.export("./shop.pvtrace", "--format=csv", status=2).stderr)
        with open(self.directory / "shop.pvtrace", "rb") as trace:
            self.assertIn("is the input trace",
                          self.export("shop.pvtrace", "--to=1ms", trace="-", stdin=trace, status=1).stderr)
        self.assertEqual(self.get_report("shop.pvtrace")["spans"], 14)

    def test_a_directory_export_never_overwrites_the_input_trace(self):
        (self.directory / "shop.pvtrace").rename(self.out / "shop.json")

        self.assertIn("is the input trace", self.export("out", trace="out/shop.json", status=1).stderr)
        self.assertEqual(self.get_report("out/shop.json")["spans"], 14)

    def test_an_unwritable_path_is_reported(self):
        for path, name, cause in (
                ("missing/a.csv", "csv", "No such file"), ("out", "csv", "Is a directory"),
                ("/dev/full", "csv", "No space left"), ("shop.pvtrace/x", "logs", "Not a directory")):
            result = self.export(path, f"--format={name}", status=1)
            self.assertIn(f"Cannot write “{path}”: {cause}", result.stderr)
        self.assertIn("needs a directory", self.export("-", "--format=all", status=1).stderr)

    def test_a_file_size_limit_leaves_existing_files_unchanged(self):
        (self.out / "old.json").write_text("kept")

        for path in ("out/old.json", "out/new.json", "out/new-data.log"):
            self.assertIn("File too large",
                          self.export(path, status=1, preexec_fn=limit_file_size(100)).stderr)
        self.assertEqual(self.read_outputs(), {"old.json": "kept"})


class Library(Export):
    """Exports through the shared library's public functions."""

    def setUp(self):
        super().setUp()
        self.library = ctypes.CDLL(str(BUILD / "libcapture/libcapture-trace.so"))
        self.library.capture_trace_open.restype = ctypes.c_void_p
        self.library.capture_trace_report.restype = ctypes.c_char_p
        self.library.g_cancellable_new.restype = ctypes.c_void_p
        self.trace = ctypes.c_void_p(
            self.library.capture_trace_open(bytes(self.directory / "shop.pvtrace"), None, None))
        self.addCleanup(self.library.capture_trace_unref, self.trace)

    def call_export(self, name, path, cancellable=None):
        return self.library.capture_trace_export(self.trace, name, bytes(self.out / path), cancellable, None)

    def test_text_formats_are_returned_as_strings(self):
        for name in ("csv", "json", "data-log"):
            text = self.library.capture_trace_report(self.trace, name.encode(), None, None)
            self.assertEqual(text.decode(), self.get_report_text(name))
        for name in (b"xml", b"graph-png", b"logs"):
            self.assertIsNone(self.library.capture_trace_report(self.trace, name, None, None))

    def test_the_format_is_explicit_or_inferred_from_the_suffix(self):
        done = [self.call_export(b"csv", "a"), self.call_export(None, "b.csv"), self.call_export(None, "c")]

        self.assertEqual(done, [True, True, False])
        self.assertEqual(self.read_outputs(), dict.fromkeys(["a", "b.csv"], self.get_report_text("csv")))

    def test_a_cancelled_export_changes_nothing(self):
        cancellable = ctypes.c_void_p(self.library.g_cancellable_new())
        self.library.g_cancellable_cancel(cancellable)
        (self.out / "a").write_text("kept")

        for name, path in ((b"tree", "a"), (b"data-log", "b"), (b"all", "c")):
            self.assertFalse(self.call_export(name, path, cancellable))
        self.assertEqual(self.read_outputs(), {"a": "kept"})


class Images(Export):
    def export(self, path, *arguments, **options):
        return super().export(path, "--format=graph-" + path[-3:], *arguments, **options)

    def test_graphviz_draws_each_kind(self):
        for path, start in {"a.png": b"\x89PNG", "a.pdf": b"%PDF", "a.svg": b"<?xml"}.items():
            self.export(path)
            self.assertTrue((self.directory / path).read_bytes().startswith(start), path)
        self.assertIn(">5 calls, total 30.0 ms<", (self.directory / "a.svg").read_text())

    def test_the_command_can_be_chosen(self):
        script = self.write_script("my tools/draw", 'echo "$@"; cat')
        self.export("out/a.svg", f"--dot='{script}' -Gdpi=50", env={"CAPTURE_DOT": "false"})
        self.export("out/a.pdf", env={"CAPTURE_DOT": script})

        self.assertEqual(self.read_outputs(), {"a.svg": "-Gdpi=50 -Tsvg\n" + self.get_report_text("dot"),
                                               "a.pdf": "-Tpdf\n" + self.get_report_text("dot")})

    def test_any_image_format_of_the_command_can_be_chosen(self):
        env = {"CAPTURE_DOT": self.write_script("draw", 'echo "$@"')}
        self.run_cli("export", "-o", "out/a.JPG", "shop.pvtrace", env=env)
        self.run_cli("export", "-o", "out/b", "--format=graph-png:gd", "shop.pvtrace", env=env)

        self.assertEqual(self.read_outputs(), {"a.JPG": "-Tjpg\n", "b": "-Tpng:gd\n"})
        for name in "graph-", "graph-x11", "graph-a/b":
            result = self.run_cli("export", "-o", "out/c", f"--format={name}", "shop.pvtrace", status=2)
            self.assertIn("Unknown format", result.stderr)

    def test_graphviz_lists_its_formats_if_it_lacks_one(self):
        if shutil.which("dot") is None:
            self.skipTest("Graphviz is not installed")
        result = self.run_cli("export", "-o", "out/a", "--format=graph-abc", "shop.pvtrace", status=1)
        self.assertRegex(result.stderr,
                         r"^[^\n]*“dot” does not support the format “abc”. It supports: .* svg .*\n$")
        self.run_cli("export", "-o", "out/a.eps", "shop.pvtrace")
        self.assertEqual({name: text[:4] for name, text in self.read_outputs().items()}, {"a.eps": "%!PS"})

    def test_a_missing_or_failing_command_is_reported_and_changes_no_file(self):
        (self.out / "a.png").write_text("kept")
        failing = self.write_script("failing", "echo half; echo out of ink >&2; exit 1")

        self.assertIn("“dot” was not found. Install Graphviz",
                      self.export("out/a.png", status=1, env={"PATH": str(self.out)}).stderr)
        for command, phrase in ((failing, "out of ink"), ("true", "no error message"),
                                ("'dot", "Cannot parse")):
            self.assertIn(phrase, self.export("out/a.png", f"--dot={command}", status=1).stderr)
        self.assertEqual(self.read_outputs(), {"a.png": "kept"})

    def test_a_signal_cancels_it_and_ends_the_command(self):
        (self.out / "a.png").write_text("kept")
        slow = self.write_script("slow", "echo $$ > draft; mv draft pid; exec sleep 1000")
        process = self.start_process(PROF_TRACE, "export", "-o", "out/a.png", "--format=graph-png",
                                     f"--dot={slow}",
                                     "shop.pvtrace")

        wait_until((self.directory / "pid").exists)
        process.send_signal(signal.SIGINT)
        self.wait_for_exit(process, status=128 + signal.SIGINT)
        self.assertEqual(self.read_outputs(), {"a.png": "kept"})
        self.assertFalse(Path("/proc", (self.directory / "pid").read_text().strip()).exists())


class Logs(Export):
    def export_logs(self, calls, *arguments, **options):
        self.write_trace("logs", [*ONE_THREAD, *calls, ("finish", 100 * MS)])
        return self.export("out", "--format=logs", *arguments, trace="logs", **options)

    def test_each_channel_and_device_has_a_file_that_is_appended_to(self):
        (self.out / "net_0.txt").write_text("before")
        calls = [("process", 200, "shop", "till"), ("thread", 1, 200, "main", 0), ("device", 1, 7),
                 log(0, "net", "up"), log(1, "disk", "full"), log(1, "net", "b"), log(1, "net", "a"),
                 log(2, "net", "seven", thread=1)]
        self.export_logs(calls)

        self.assertEqual(self.read_outputs(),
                         {"net_0.txt": "before\nup\nb\na\n", "disk_0.txt": "full\n",
                          "net_7.txt": "seven\n"})

    def test_repeated_exports_give_each_line_once(self):
        calls = [log(1, "c", "a"), log(2, "c", "same"), log(2, "c", "same"), log(3, "c", "b")]
        self.export_logs(calls, "--to=1ms")
        self.export_logs(calls, "--to=2ms")
        self.export_logs(calls)
        self.export_logs(calls)
        self.export_logs(calls, "--from=1ms", "--match=c")

        self.assertEqual(self.read_outputs(), {"c_0.txt": "a\nsame\nsame\nb\n"})

    def test_another_trace_is_appended_once(self):
        for text in ("first", "second", "first", "second"):
            self.export_logs([log(1, "c", "start"), log(2, "c", text)])

        self.assertEqual(self.read_outputs(), {"c_0.txt": "start\nfirst\nstart\nsecond\n"})

    def test_a_truncated_file_is_written_again(self):
        self.export_logs([log(1, "c", "line")])
        (self.out / "c_0.txt").write_text("other text\n")
        self.export_logs([log(1, "c", "line")])

        self.assertEqual(self.read_outputs(), {"c_0.txt": "other text\nline\n"})

    def test_a_history_too_large_for_an_extended_attribute_is_kept(self):
        calls = [call for i in range(1, 5000)
                 for call in (("thread", 0, 1000 + i, "worker", 0), log(1, "c", "x", thread=i))]
        self.export_logs(calls)
        self.export("out", "--format=logs", trace="logs")

        self.assertEqual((self.out / "c_0.txt").read_text(), "x\n" * 4999)

    def test_a_record_is_one_line(self):
        self.export_logs([log(1, "c", "two\nlines\n"), log(2, "c", b"a\tb\x1b[2J\xff"), log(3, "c", "\n")])

        self.assertEqual(self.read_outputs(), {"c_0.txt": "two\\nlines\na\tb\\x1b[2J\ufffd\n\n"})

    def test_a_channel_name_cannot_escape_the_directory(self):
        channels = ["../up", f"{self.directory}/root", "a/b", "a%2Fb", "..", "new\nline", "x" * 300,
                    "x" * 301]
        self.export_logs([log(1, channel, f"line {i}") for i, channel in enumerate(channels)])
        files = self.read_outputs()

        self.assertCountEqual(files.values(), [f"line {i}\n" for i in range(len(channels))])
        self.assertEqual((files["%2E.%2Fup_0.txt"], files["new%0Aline_0.txt"]), ("line 0\n", "line 5\n"))
        self.assertCountEqual(os.listdir(self.directory), ["logs", "out", "shop.pvtrace"])

    def test_a_link_is_not_followed(self):
        (self.directory / "outside").write_text("kept")
        (self.out / "c_0.txt").symlink_to("../outside")

        self.assertIn("c_0.txt”: it is a symbolic link",
                      self.export_logs([log(1, "c", "x")], status=1).stderr)
        self.assertEqual((self.directory / "outside").read_text(), "kept")

    def test_a_failure_rolls_back_every_line(self):
        (self.out / "big_0.txt").write_text("kept\n")
        calls = [log(1, channel, "x") for channel in "abcdefgh"] + [log(2, "big", "y" * 500)]

        self.assertIn("File too large",
                      self.export_logs(calls, status=1, preexec_fn=limit_file_size(100)).stderr)
        self.assertEqual(self.read_outputs(), {"big_0.txt": "kept\n"})


if __name__ == "__main__":
    main()
