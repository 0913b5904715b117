"""Causes in `explain`, states in `report`, `report --locks`, and `diff --by=cpu`."""

import csv
import io

from harness import CliTestCase, main
from scripts import MS

LOCK_NAME = "=lock\x1b[2J"
OWNER_NAME = "<b>journal\n"
ZONES = [("process", 100, "app", "host"), ("thread", 0, 100, "main", 0),
         ("begin", 0, 10 * MS, "", "request", 1), ("end", 0, 60 * MS, "", "request", 2)]
OBSERVED = [*ZONES,
            ("lock-wait", 0, 15 * MS, 55 * MS, LOCK_NAME, 101, OWNER_NAME, "main store:88 libc.so.6!lock"),
            ("finish", 100 * MS)]


class Causes(CliTestCase):
    def setUp(self):
        super().setUp()
        self.write_trace("observed", OBSERVED)
        self.write_trace("plain", [*ZONES, ("finish", 100 * MS)])

    def test_causes_add_up_to_the_duration(self):
        causes = self.get_json("explain", "observed", "request")["slowest"][0]["causes"]
        self.assertEqual(sorted((cause["kind"], cause["time_ns"]) for cause in causes),
                         [("cpu", 5 * MS), ("lock", 40 * MS), ("unknown", 5 * MS)])
        self.assertEqual((causes[0]["syscall"], causes[0]["path"], causes[0]["owner"]),
                         ("futex", None, {"pid": 100, "tid": 101, "name": OWNER_NAME}))
        self.assertEqual(causes[0]["stack"][1],
                         {"function": "store", "module": "/usr/bin/app", "file": "store.c", "line": 88})
        self.assertNotIn("causes", self.get_json("explain", "plain", "request")["slowest"][0])

    def test_text_leads_with_the_sentence(self):
        text = self.run_cli("explain", "observed", "request").stdout
        self.assertRegex(text.splitlines()[0],
                         r"40.0\sms in store \(store.c:88\), waiting for the mutex .* held by")

    def test_self_time_alone_is_not_listed_under_the_causes(self):
        child = [("begin", 0, 11 * MS, "", "parse", 3), ("end", 0, 11 * MS + 100, "", "parse", 4)]
        self.write_trace("nested", [*OBSERVED[:3], *child, *OBSERVED[3:]])
        self.assertNotIn("(self)", self.run_cli("explain", "nested", "request").stdout)

    def test_names_are_escaped(self):
        for arguments in (["explain", "observed", "request"], ["explain", "observed"],
                          ["report", "--locks", "observed"],
                          ["report", "--locks", "--format=csv", "observed"]):
            text = self.run_cli(*arguments).stdout
            self.assert_terminal_safe(text)
            self.assertIn("<b>journal\\n", text)

    def test_explain_without_an_event_lists_stalls(self):
        [stall] = self.get_json("explain", "observed")["stalls"]
        self.assertEqual((stall["start_ns"], stall["end_ns"], stall["causes"][0]["kind"]),
                         (15 * MS, 55 * MS, "lock"))
        self.assertIn("event name", self.run_cli("explain", "plain", status=2).stderr)

    def test_reports_have_states(self):
        report = self.get_full_report("observed")
        self.assertEqual(report["threads"][0]["states"],
                         {"running_ns": 45 * MS, "runnable_ns": 0, "blocked_ns": 40 * MS,
                          "unknown_ns": 15 * MS})
        self.assertEqual(report["events"][0]["running_ns"], 5 * MS)
        text = self.run_cli("report", "--format=csv", "--sort=cpu", "observed").stdout
        [row] = csv.DictReader(io.StringIO(text))
        self.assertEqual(row["blocked_ns"], str(40 * MS))
        self.assertNotIn("states", self.get_full_report("plain")["threads"][0])

    def test_locks_honour_the_range_and_the_match(self):
        [lock] = self.get_json("report", "--locks", "--from=45ms", "--match=store", "observed")["locks"]
        self.assertEqual((lock["name"], lock["total_ns"], lock["count"], lock["longest"]["start_ns"]),
                         (LOCK_NAME, 10 * MS, 1, 45 * MS))
        self.assertEqual(self.get_json("report", "--locks", "--match=other", "observed")["locks"], [])

    def test_missing_states_are_an_error(self):
        self.assertIn("no thread states", self.run_cli("report", "--locks", "plain", status=1).stderr)
        self.assertIn("no thread states",
                      self.run_cli("diff", "--by=cpu", "plain", "observed", status=2).stderr)


if __name__ == "__main__":
    main()
