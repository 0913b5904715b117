"""prof-trace explain: on the example with injected faults, and on traces with fixed times."""

import re

from harness import EXAMPLES, SOURCE, CliTestCase, main
from scripts import zone_ns

START = [("process", 100, "shop", "host"), ("thread", 0, 100, "main", 0), ("thread", 0, 101, "worker", 0)]


def find_source_line(name):
    lines = (SOURCE / "libcapture/examples/stalls.c").read_text().splitlines()
    return 1 + lines.index(f'  CAPTURE_SCOPE ("{name}");')


class Explain(CliTestCase):
    def write_jobs(self, name="job", child="step"):
        """A job each millisecond, on each thread in turn. Its step takes 100 ns, but in the 4th and 7th."""
        calls = list(START)
        for i in range(10):
            at, length = i * 10**6, {3: 5100, 6: 900}.get(i, 100)
            step = zone_ns(i % 2, child, at + 10, at + 10 + length)
            calls += zone_ns(i % 2, name, at, at + length + 20, step)
        self.write_trace("t", calls + [("finish", 10**7)])

    def test_names_the_injected_causes_first(self):
        self.run_cli("record", "-o", "t", "--", EXAMPLES / "stalls", "--simulate")
        report = self.get_json("explain", "t", "request", "--count", 4)
        *stalls, panorama = report["slowest"]

        self.assertEqual((report["count"], len(stalls)), (30000, 3))
        self.assertAlmostEqual(report["typical_ns"] / report["p50_ns"], 1, delta=0.02)
        self.assertEqual(sum(row["count"] for row in report["histogram"]), 30000)
        for span in report["slowest"]:
            self.assertEqual(sum(part["extra_ns"] for part in span["parts"]),
                             span["duration_ns"] - report["typical_ns"])
            self.assertGreater(span["parts"][0]["extra_ns"], 0.99 * span["extra_ns"])
            self.assertEqual([parent["name"] for parent in span["parents"]], ["serve"])

        for span in stalls:
            cause, other = span["parts"][0], span["meanwhile"][0]
            self.assertEqual((cause["event"]["name"], cause["cause"], cause["line"]),
                             ("read cache", "longer", find_source_line("read cache")))
            self.assertEqual(cause["path"], [{"group": "thumbnails", "name": "load image"}])
            self.assertEqual((other["thread"]["name"], other["event"]["name"]), ("janitor", "compact cache"))

        cause = panorama["parts"][0]
        self.assertEqual((cause["event"]["name"], cause["cause"], cause["count"], panorama["data"]),
                         ("scale tile", "more_often", 2000, [2000]))

        text = self.run_cli("explain", "t", "request", "-n", 4).stdout
        self.assertEqual(re.findall(r"typical span\n +\+[\d.]+ ms +(.+?) +(ran [a-z ]+):", text),
                         3 * [("read cache", "ran longer")] + [("scale tile", "ran more often")])

    def test_text_has_every_section(self):
        self.write_jobs()
        self.assertEqual(self.run_cli("explain", "t", "job", "-n", 1).stdout.split("\n\n")[::2], [
            "job: 10 spans, none lost\n"
            "Typical 120 ns, median 120 ns, p90 924 ns, p99 5.12 µs, slowest 5.12 µs",
            "1. 5.12 µs, at 0.003000 s on worker (tid 101)\n"
            "   5.00 µs more than a typical span\n"
            "   +5.00 µs  step  ran longer: 5.10 µs, typically 100 ns  app.c:7\n"
            "   Concurrently, main (tid 100) was in no zone 100 % of the time, usually 100 %\n"])

    def test_options_filter_the_spans(self):
        self.write_jobs()
        for options, durations in [((), [5120, 920, 120]), (("-n", 0), []), (("--to", "1.5ms"), [120, 120]),
                                   (("--from", "4ms", "-n", 1), [920]),
                                   (("--thread", "main", "-n", 2), [920, 120])]:
            with self.subTest(options):
                report = self.get_json("explain", "t", "job", *options)
                self.assertEqual([span["duration_ns"] for span in report["slowest"]], durations)

    def test_unknown_event_gets_suggestions(self):
        self.write_jobs()
        for words, expected in [(("JO",), "Did you mean “job”?"), (("zz",), "The trace has “job”, “step”."),
                                (("job", "--from", "1s"), "No span of “job” ends in the range."),
                                (("job", "--kind=free"), "--group='' --kind=zone")]:
            self.assertIn(expected, self.run_cli("explain", "t", *words, status=1).stderr)

    def test_ambiguous_event_lists_selecting_options(self):
        self.write_trace("t", [
            *START, *zone_ns(0, "a", 0, 10, group="x"), *zone_ns(0, "a", 10, 30, group="y"),
            ("start", 0, 30, "y", "a", 1), ("stop", 0, 70, "y", "a", 2), ("mark", 0, 70, "", "m", 0),
            ("begin", 0, 80, "", "open", 1), ("finish", 100)])

        self.assertIn("--group='x' --kind=zone, --group='y' --kind=zone, --group='y' --kind=free",
                      self.run_cli("explain", "t", "a", status=1).stderr)
        self.assertEqual(self.get_json("explain", "t", "a", "--group=x")["max_ns"], 10)
        self.assertEqual(self.get_json("explain", "t", "a", "--group=y", "--kind=free")["max_ns"], 40)
        self.assertIn("no durations", self.run_cli("explain", "t", "m", status=1).stderr)
        self.assertIn("has finished", self.run_cli("explain", "t", "open", status=1).stderr)

    def test_a_suggested_option_is_safe_to_paste(self):
        group = "it's \"$(echo a)\" `echo b`"
        self.write_trace("t", START + zone_ns(0, "a", 0, 10, group=group) + [("finish", 10)])
        expected = self.run_cli("explain", "t", "a", "--group=other", status=1).stderr
        options = expected.partition("one of: ")[2].rstrip(".\n")

        self.assertEqual(self.run_process("sh", "-c", f"printf '%s\\n' {options}").stdout.splitlines(),
                         [f"--group={group}", "--kind=zone"])

    def test_frame_is_explained_by_its_zones(self):
        calls = list(START)
        for at, length in [(0, 50), (100, 50), (200, 750), (1000, 50)]:
            calls += [("frame", 0, at, "", "render", 0)] + zone_ns(0, "draw", at, at + length)
        self.write_trace("t", calls + [("frame", 0, 1100, "", "render", 0), ("finish", 1100)])

        cause = self.get_json("explain", "t", "render")["slowest"][0]["parts"][0]
        self.assertEqual((cause["event"]["name"], cause["extra_ns"]), ("draw", 700))

    def test_bad_usage_exits_with_2(self):
        for words in [(), ("t", "a", "b"), ("t", "a", "-n", -1), ("t", "a", "--format=csv"),
                      ("t", "a", "--kind=mark"), ("t", "a", "--sort=max"), ("t", "a", "--from=soon")]:
            self.run_cli("explain", *words, status=2)

    def test_names_stay_text(self):
        name, child = 'j"\x1b[2J%s', "s\\\n\u202e"
        self.write_jobs(name, child)
        self.assert_terminal_safe(self.run_cli("explain", "t", name).stdout)
        self.assert_terminal_safe(self.run_cli("explain", "t", "zz", status=1).stderr)
        report = self.get_json("explain", "t", name, env=self.make_german_locale())
        self.assertEqual(report["slowest"][0]["parts"][0]["event"]["name"], child)


if __name__ == "__main__":
    main()
