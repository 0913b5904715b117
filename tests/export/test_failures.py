"""An export that fails or is cancelled leaves existing files unchanged."""

import os
import signal

from harness import FIXTURES, PROF_TRACE, limit_file_size, main, wait_until
from samples import FORMATS, ONE_THREAD, Exports


class Failures(Exports):
    def read_outputs(self):
        return {path: path.is_file() and path.read_bytes() for path in self.directory.rglob("*")}

    def write_long_trace(self):
        """Its OTF2 is more than the 4 MB that libotf2 buffers."""
        zones = b"".join(b"begin\t0\t%d\t\tz\t1\nend\t0\t%d\t\tz\t1\n" % (ns, ns + 1)
                         for ns in range(0, 500_000, 2))
        self.run_process(FIXTURES / "write-trace", "long",
                         feed=b"process\t1\tp\th\nthread\t0\t1\tt\t0\n" + zones + b"finish\t500000\n")

    def check_a_full_disk(self, name, trace="all", size=50):
        for is_first in True, False:
            if not is_first:
                self.export(name, "--match=job")
            before = self.read_outputs()
            self.export(name, trace=trace, status=1, preexec_fn=limit_file_size(size))
            self.assertRegex(self.stderr_text,
                             f"^prof-trace: Cannot write “.*out{FORMATS[name]}”: File .*large.*\n$")
            self.assertEqual(self.read_outputs(), before)

    def test_files_on_a_full_disk(self):
        for name in FORMATS.keys() - {"otf2"}:
            self.check_a_full_disk(name)

    def test_a_disk_that_fills_while_a_thread_writes(self):
        self.write_long_trace()
        self.check_a_full_disk("spans-csv", "long", 2_000_000)

    def test_otf2_on_a_disk_that_fills_at_close(self):
        self.require_otf2()
        self.check_a_full_disk("otf2")

    def test_otf2_on_a_disk_that_fills_during_the_export(self):
        self.require_otf2()
        self.write_long_trace()
        self.check_a_full_disk("otf2", "long", 500_000)

    def check_a_signal(self, name):
        path = self.export(name)
        before = self.read_outputs()

        # If the export finishes before the signal arrives, the old output is restored for a retry.
        for _ in range(20):
            process = self.start_process(PROF_TRACE, "export", "-o", path, "long")
            wait_until(lambda: any(self.directory.glob(".pvtrace-*")) or process.poll() is not None)
            process.send_signal(signal.SIGINT)
            process.communicate()
            if process.returncode != 0 and self.read_outputs() == before:
                return
            self.assertEqual(list(self.directory.glob(".pvtrace-*")), [])
            self.export(name)
            before = self.read_outputs()
        self.fail(f"{name} was never cancelled cleanly")

    def test_a_signal_cancels_it(self):
        self.write_long_trace()
        for name in "chrome", "perfetto", "speedscope", "spans-csv":
            self.check_a_signal(name)
        self.require_otf2()
        self.check_a_signal("otf2")

    def test_otf2_replaces_an_archive_atomically(self):
        self.require_otf2()
        self.export("otf2")
        path = self.export("otf2", "--thread=main")

        self.assertCountEqual([str(entry.relative_to(path)) for entry in path.rglob("*")],
                              ["traces", "traces.otf2", "traces.def", "traces/0.evt", "traces/0.def"])
        self.assertCountEqual(os.listdir(self.directory), ["all", "probe.otf2", "out.otf2"])

    def test_otf2_replaces_nothing_else(self):
        self.require_otf2()
        (self.export("otf2") / "traces/notes.txt").write_text("kept")
        (self.directory / "file.otf2").write_text("kept")
        before = self.read_outputs()

        for path, phrase in {"out.otf2": "Cannot replace", "file.otf2": "Cannot replace",
                             ".":  "Cannot replace",
                             "-": "needs a directory", "missing/a.otf2": "No such file"}.items():
            result = self.run_cli("export", "--format=otf2", "-o", path, "all", status=1)
            self.assertIn(phrase, result.stderr)
        self.assertEqual(self.read_outputs(), before)

    def test_otf2_refuses_more_locations_than_a_reader_could_open(self):
        self.require_otf2()
        self.write_trace("crowd", [*ONE_THREAD, *(("start-id", 0, 1, "", "r", i) for i in range(4097)),
                                   ("finish", 2)])

        self.assertFalse(self.export("otf2", trace="crowd", status=1).exists())
        self.assertIn("too many counters or concurrent async spans", self.stderr_text)


if __name__ == "__main__":
    main()
