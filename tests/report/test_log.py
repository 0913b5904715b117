"""prof-trace log"""

import json

from harness import CliTestCase, main

WARNING = ("The end of “stray” at app.c:9 has no recorded begin, and is excluded from the statistics. "
           "(2 times)")
LINES = [
    "-\t-\t(warning)\t3 spans were lost because the buffer was full. Increase CAPTURE_BUFFER.",
    "0.000000000s\tmain (tid 10)\tnet\tÉcoute",
    "0.000001000s\tworker (tid 11)\tdisk\tfirst\\nsecond\\t\\x1b[2J",
    "0.000001000s\tmain (tid 10)\t(mark)\tcache flushed",
    f"0.000002000s\tworker (tid 11)\t(warning)\t{WARNING}",
    "12.000000001s\tmain (tid 10)\tnet\tclosed",
]


class Log(CliTestCase):
    def setUp(self):
        super().setUp()
        self.write_trace("in.pvtrace", [
            ("process", 7, "app", "host"), ("thread", 0, 10, "main", 0), ("thread", 0, 11, "worker", 0),
            ("log", 0, 0, "", "net", "Écoute\n"), ("counter", 0, 500, "", "depth", 1),
            ("log", 1, 1000, "", "disk", "first\nsecond\t\x1b[2J"), ("mark", 0, 1000, "", "cache flushed", 0),
            ("end", 1, 2000, "", "stray", 9), ("end", 1, 3000, "", "stray", 9), ("loss", 1, 4000, 5000, 3),
            ("log", 0, 12000000001, "", "net", "closed"), ("finish", 13 * 10**9)])

    def run_log(self, *arguments, **options):
        return self.run_cli("log", *arguments, "in.pvtrace", **options)

    def test_prints_everything_in_time_order(self):
        result = self.run_log()

        self.assertEqual(result.stdout.splitlines(), LINES)
        self.assertEqual(result.stderr, "")

    def test_filters(self):
        for arguments, expected in [
            (["--channel=net"], [1, 5]), (["--kind=warning"], [0, 4]), (["--kind=mark"], [3]),
            (["--kind=log"], [1, 2, 5]), (["--thread=worker"], [2, 4]), (["--thread=10"], [1, 3, 5]),
            (["--match=éCOUTE"], [1]), (["--match=DISK"], [2]), (["--match=c", "--channel=net"], [1, 5]),
            (["--from=1us"], [0, 4, 5]), (["--to=0.000001000s"], [0, 1, 2, 3]),
        ]:
            with self.subTest(arguments):
                self.assertEqual(self.run_log(*arguments).stdout.splitlines(), [LINES[i] for i in expected])

    def test_json_has_the_original_text(self):
        log = json.loads(self.run_log("--format=json").stdout)

        self.assertEqual([entry["time_ns"] for entry in log["entries"]],
                         [None, 0, 1000, 1000, 2000, 12000000001])
        self.assertEqual(log["entries"][2], {
            "kind": "log", "time_ns": 1000, "pid": 7, "tid": 11, "thread": "worker", "channel": "disk",
            "text": "first\nsecond\t\x1b[2J", "count": 1, "file": "app.c", "line": 1})
        self.assertEqual([log["entries"][4][key] for key in ("kind", "count", "line")], ["warning", 2, 9])

    def test_an_empty_result_is_reported(self):
        result = self.run_log("--format=json", "--channel=none")

        self.assertEqual(json.loads(result.stdout), {"version": 1, "entries": []})
        self.assertIn("No log line", result.stderr)

    def test_bad_options_are_named(self):
        for option, status in ("--kind=zone", 2), ("--format=xml", 2), ("--from=soon", 2), ("--thread=x9", 1):
            with self.subTest(option):
                self.assertIn(option.split("=")[1], self.run_log(option, status=status).stderr)


if __name__ == "__main__":
    main()
