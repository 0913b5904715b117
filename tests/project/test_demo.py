"""The demo and the example have the shape that they are there to show."""

import re
import signal

from harness import EXAMPLES, SOURCE, CliTestCase, get_event_counts, main, read_line, summarize_tree


class Demo(CliTestCase):
    def test_every_request_goes_through_the_whole_pipeline(self):
        self.run_cli("record", "-o", "out", "--", EXAMPLES / "pipeline-demo", "--seconds", "0.3")
        report = self.get_report("out")
        trees = {thread["name"]: summarize_tree(thread["tree"]) for thread in report["threads"]}
        n = get_event_counts(report)["read batch"]

        self.assertEqual(get_event_counts(report), {
            "request": 3 * n, "read batch": n, "prepare picture": 3 * n, "decode": 3 * n,
            "entropy decode": 3 * n, "idct": 3 * n, "resize row": 64 * 3 * n, "infer": n, "matmul": 3 * n,
            "copy out": n})
        self.assertEqual(trees["device"], {"infer": (n, {"matmul": (3 * n, {})}), "copy out": (n, {})})
        self.assertLessEqual(set(trees), {"main", "reader", "worker 1", "worker 2", "worker 3", "device"})
        self.assertEqual({event["group"] for event in report["events"]}, {"server", "input", "device"})
        self.assertEqual([report[key] for key in ("unfinished", "lost", "warnings")], [0, 0, []])

        work = {event["name"]: (event["flops"], event["bytes"]) for event in report["events"]}
        n_weights = 64 * 64 * 256 + 256 * 512 + 512 * 1000
        self.assertEqual(work["matmul"], (n * 3 * 2 * n_weights, n * 4 * n_weights))
        self.assertEqual(work["entropy decode"], work["read batch"])

        [depth], [marks] = report["counters"], report["marks"]
        self.assertEqual((depth["name"], depth["min_value"], depth["last_value"]), ("queue depth", 0, 0))
        self.assertGreaterEqual(depth["max_value"], 3)
        self.assertEqual(sum(frames["count"] for frames in report["frames"]), n - 1)
        self.assertEqual((marks["name"], marks["count"]), ("status printed", 1))

    def test_it_runs_and_reports_until_it_is_stopped(self):
        recorder = self.start_recorder("out", "--", EXAMPLES / "pipeline-demo")

        self.assertRegex(read_line(recorder.stdout), "^3 requests served")
        self.assertRegex(read_line(recorder.stdout), "^183 requests served")
        recorder.terminate()
        self.wait_for_exit(recorder, 128 + signal.SIGTERM)
        report = self.get_report("out")
        self.assertGreaterEqual(get_event_counts(report)["request"], 183)
        self.assertEqual([channel["name"] for channel in report["logs"]], ["notes"])
        self.assertEqual(report["frames"][0]["budget_ns"], 50_000_000)

    def test_it_refuses_other_arguments(self):
        self.assertIn("Usage",
                      self.run_process(EXAMPLES / "pipeline-demo", "--seconds", "x", status=2).stderr)


class Hello(CliTestCase):
    def test_the_readme_shows_it_as_it_is(self):
        blocks = re.findall(r"(?ms)^```c\n(.*?)^```", (SOURCE / "README.md").read_text())

        self.assertIn((SOURCE / "libcapture/examples/hello.c").read_text(), blocks)

    def test_its_naps_take_at_least_as_long_as_it_asked(self):
        self.run_cli("record", "-o", "out", "--", EXAMPLES / "hello")
        tree = self.get_report("out")["threads"][0]["tree"]

        self.assertEqual(summarize_tree(tree), {"main": (1, {"nap": (100, {})})})
        self.assertGreater(tree[0]["children"][0]["min_ns"], 990_000)


if __name__ == "__main__":
    main()
