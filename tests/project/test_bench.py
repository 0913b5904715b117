"""The benchmark runs, at a size too small for its figures to mean anything."""

import os
from unittest import mock

from harness import BUILD, CliTestCase, main

BENCH = BUILD / "tests/bench/bench"
VERDICT = r": (met|MISSED)"


class Bench(CliTestCase):
    def bench(self, part, *arguments):
        text = self.run_process(BENCH, f"--only={part}", "--zones=2000", "--directory=.", *arguments).stdout

        self.assertEqual(os.listdir(self.directory), [])
        return text

    def test_probes(self):
        text = self.bench("probes")

        self.assertRegex(text, r"two bare counter reads +[\d.]+ +[\d.]+\n")
        for target in ["1.15 × the reads", "1.5 × the reads", "0.5 ns", "2 × the reads, if empty",
                       "1.75 bytes, if jittered", "15 %, if jittered"]:
            self.assertRegex(text, f"at most {target}{VERDICT}")
        self.assertRegex(text, r"99.99 %.*\n.*\n +recording( +\d+){4}\n +self-recording( +\d+){4}\n")

    def test_kinds(self):
        text = self.bench("kinds")

        self.assertRegex(text, r"with DATA.*\n +c +regular +\d+ +[\d.]+( +-?[\d.]+ (met|MISSED) *){3}\n")
        self.assertRegex(text, r"among 100,000.*\n(.*\n)+ +c\+\+ +regular ")

    def test_windows(self):
        text = self.bench("windows")
        if "not measured" in text:
            self.skipTest(text.splitlines()[-1])

        self.assertRegex(text, r"static +self-recording( +[\d.]+){3} (met|MISSED)\n")

    def bench_viewer(self, part):
        """On an Xvfb of its own, and not on the user's desktop."""
        with mock.patch.dict(os.environ, DISPLAY="", WAYLAND_DISPLAY=""):
            text = self.bench(part, "--spans=30000")
        if "not measured" in text:
            self.skipTest(text.splitlines()[-1])

        return text

    def test_paint(self):
        text = self.bench_viewer("paint")

        for view in "Events", "Threads":
            self.assertRegex(text, view + r" +30000( +[\d.]+ (met|MISSED)){3}\n")

    def test_window(self):
        text = self.bench_viewer("window")

        self.assertIn("1920×1080", text)
        for row in "an empty window, all redrawn", "Events, 30000", "Threads, 30000":
            self.assertRegex(text, row + r"( +[\d.]+){4}  (met|MISSED)\n")
        self.assertRegex(text, r"first full frame [1-9]\d* ms, at most 1000" + VERDICT)
        self.assertRegex(text, r"nothing happening .* \d+ redraws .*" + VERDICT)

    def test_live(self):
        self.assertRegex(self.bench_viewer("live"), r"resident, in MB:( [1-9]\d*){5}, .*" + VERDICT)

    def test_shapes(self):
        self.assertEqual(self.bench_viewer("shapes").count("first full frame"), 6)

    def test_idle(self):
        text = self.bench("idle")

        self.assertRegex(text, f"at most 0.2 ms{VERDICT}")
        self.assertRegex(text, r"KB resident( +\d{3,}){2} .* at most 256 KB" + VERDICT)
        self.assertRegex(text, r"threads +1 +1 +0 ")

    def test_soak(self):
        text = self.bench("soak", "--seconds=0.1")

        self.assertRegex(text, r"zones lost +\d+ +at most 0" + VERDICT)
        self.assertRegex(text, r"the collector( +[\d.]+){4} .* growth" + VERDICT)

    def test_each_peer_records_every_zone_or_is_skipped_with_a_note(self):
        text = self.bench("peers")

        self.assertIn("libcapture recorded every zone", text)
        for peer in ["Tracy", "LTTng-UST", "sysprof-capture", "libcapture-hooks", "uftrace"]:
            self.assertRegex(text, rf"{peer} is skipped: \w|{peer}( +-?[\d.]+){{6}}\n")

    def mock_peers(self, uftrace):
        (self.directory / "bin").mkdir()
        for tool, script in [("pkg-config", "exit 1"), ("unshare", "exit 1"), ("uftrace", uftrace)]:
            self.write_script(f"bin/{tool}", script)

        return {"PATH": f"{self.directory}/bin:{os.environ['PATH']}"}

    def test_peers_that_cannot_run_are_skipped_and_one_that_lacks_zones_fails(self):
        env = self.mock_peers('if [ $1 = record ]; then shift 5; exec "$@"; else echo " 20  empty"; fi')
        result = self.run_process(BENCH, "--only=peers", "--zones=2000", "--directory=.", env=env, status=1)

        for peer in ["Tracy", "LTTng-UST", "sysprof-capture"]:
            self.assertIn(f"{peer} is skipped: ", result.stdout)
        self.assertIn("uftrace recorded 20 of 21 zones", result.stderr)
        self.assertEqual(os.listdir(self.directory), ["bin"])

    def test_python(self):
        self.assertRegex(self.bench("python"),
                         f"a zone, recording .* at most 250 ns{VERDICT}|module was not built")

    def test_queries(self):
        text = self.bench("queries", "--spans=30000")

        self.assertRegex(text, r"statistics of a random range( +[\d.]+){2} +at most 50 ms.*" + VERDICT)
        self.assertRegex(text, r"the slowest span +[\d.]+ +[\d.]+")

    def test_sql(self):
        text = self.bench("sql", "--spans=30000")

        self.assertRegex(text, r"one event above a duration( +[\d.]+){2} +at most 100 ms" + VERDICT)
        self.assertRegex(text, f"at least 2 ×{VERDICT}\n.*at least 10 ×{VERDICT}|Perfetto is skipped")

    def test_import(self):
        text = self.bench("import", "--megabytes=2")

        self.assertRegex(text, r"a whole import( +[\d.]+){3}\n")
        self.assertRegex(text, f"at least 5 ×{VERDICT}\n.*at least 10 ×{VERDICT}|Node is skipped")

    def test_observe(self):
        self.directory.chmod(0o755)
        text = self.bench("observe", "--seconds=0.5", "--spans=30000")

        self.assertRegex(text, f"200-deep recursion .* at least 99 %{VERDICT}|perf_event_open is refused")
        self.assertRegex(text, r"statistics of a random range( +[\d.]+){2} +at most 50 ms.*" + VERDICT)

    def test_stalls(self):
        self.directory.chmod(0o755)

        self.assertRegex(self.bench("stalls"), r"with perf refused +\d+/35 .* at least 95 %" + VERDICT)

    def test_several_parts_share_a_run(self):
        text = self.bench("rebuild,report", "--spans=30000")

        self.assertRegex(text, r"[\d.]+ M spans a second .* at least 50" + VERDICT)
        self.assertRegex(text, r"prof-trace report +[\d.]+ ms\n")
        self.assertRegex(text, f"at least 100 ×{VERDICT}|uftrace is skipped: ")

    def test_refuses_a_part_that_does_not_exist(self):
        self.assertIn("unknown part flying", self.run_process(BENCH, "--only=idle,flying", status=2).stderr)

    def test_refuses_a_trace_larger_than_the_free_space(self):
        result = self.run_process(BENCH, "--only=queries", f"--spans={10**16}", "--directory=.", status=1)

        self.assertIn("free", result.stderr)
        self.assertEqual(os.listdir(self.directory), [])


if __name__ == "__main__":
    main()
