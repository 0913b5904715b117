"""docs/limits.md: up to each limit all is kept; past it the user is told, and the rest stays right."""

import csv
import re

from harness import get_event_counts, main, summarize_first_tree, summarize_tree
from scenario import SMALL_POOL, Scenario, SelfRecorded

LATE_END = "its end is named late, at more length than the table can have left"


class Limits(Scenario):
    def read_counts(self):
        """The counts, the losses and the warnings, where the tree is too deep or wide for JSON."""
        result = self.run_cli("report", "--format=csv", "out")
        rows = csv.DictReader(result.stdout.splitlines())
        return ({row["name"]: int(row["count"]) for row in rows},
                self.get_report("--match=afterwards", "out")["lost"], result.stderr)

    def test_a_long_name_is_truncated_at_a_character_boundary(self):
        for name, event, thread in (("n" * 127, "n" * 127, "n" * 127),
                                    ("n" * 8191, "n" * 8191, "n" * 124 + "…"),
                                    ("n" * 8192, "n" * 8188 + "…", "n" * 124 + "…"),
                                    ("€" * 30000, "€" * 2729 + "…", "€" * 41 + "…")):
            report, _ = self.run_scenario("long-name", name)

            self.assert_complete(report)
            self.assertEqual(report["threads"][0]["name"], thread)
            self.assertEqual(summarize_first_tree(report),
                             {event: (1, {"zone": (1, {})}), "afterwards": (1, {})})

    def test_depth(self):
        for n_too_deep in (0, 100):
            self.record(self.program, "deep", 65536 + n_too_deep)
            found, n_lost, warnings = self.read_counts()

            self.assertEqual((found, n_lost), ({"deep": 65536, "afterwards": 1}, n_too_deep))
            self.assertEqual("nested too deeply" in warnings, n_too_deep > 0)
            self.assertNotIn("CAPTURE_BUFFER", warnings)
            self.assertEqual(summarize_first_tree(self.get_report("--match=afterwards", "out")),
                             {"afterwards": (1, {})})

    def test_names_made_at_run_time(self):
        self.record(self.program, "many-names", 250000)
        found, n_lost, warnings = self.read_counts()
        n_kept = sum(name.startswith("name ") for name in found)

        self.assertGreater(n_kept, 150000)
        self.assertEqual((n_kept + found["(too many names)"], found["zone"], n_lost), (250000, 250005, 0))
        self.assertIn("too many names at run time", warnings)

    def test_zones_still_nest_when_the_site_table_is_full(self):
        report, _ = self.run_scenario("many-names", 3000, env=SMALL_POOL)
        tree = summarize_first_tree(report)
        inside = tree["outer"][1][LATE_END][1]
        n_unnamed = inside.pop("(lost zone)")[1]["zone"][0]

        self.assertGreater(min(n_unnamed, len(inside)), 1000)
        self.assertEqual(inside, {f"name {i}": (1, {"zone": (1, {})}) for i in range(3000 - n_unnamed)})
        self.assertEqual((tree["afterwards"], tree["outer"][0], tree["outer"][1]["zone"]),
                         ((2, {}), 1, (5, {})))
        self.assertEqual([report[key] for key in ("lost", "unfinished", "unmatched_ends")],
                         [n_unnamed + 2, 0, 0])
        self.assertIn("more sites than its site table can hold", " ".join(report["warnings"]))

    def test_concurrently_open_async_spans(self):
        report, _ = self.run_scenario("many-open", 2**20 + 10)

        self.assertEqual((get_event_counts(report), report["lost"]), ({"open": 2**20, "afterwards": 1}, 10))
        self.assertIn("too many async spans were open", " ".join(report["warnings"]))
        self.assertNotIn("CAPTURE_BUFFER", " ".join(report["warnings"]))

    def test_data_on_one_span(self):
        for n_values, n_warnings in ((1_000_000, 0), (1_500_000, 1)):
            report, _ = self.run_scenario("much-data", n_values)

            self.assertEqual(get_event_counts(report), {"laden": 1, "afterwards": 1})
            self.assertEqual(["the size limit" in text for text in report["warnings"]], [True] * n_warnings)

    def test_distinct_warnings(self):
        report, _ = self.run_scenario("many-warnings", 1007)

        self.assertEqual((get_event_counts(report), report["unmatched_ends"]), ({"afterwards": 1}, 1007))
        self.assertRegex(report["warnings"][1000], r"its limit of distinct warnings. \(7 times\)")

    def test_zones_in_a_handler_that_interrupts_a_probe(self):
        for n_lost in (0, 552):
            report, _ = self.run_scenario("busy-handler", 448 + n_lost)

            self.assertEqual(summarize_first_tree(report), {"afterwards": (2, {}), "zone": (448, {})})
            self.assertEqual((report["lost"], len(report["warnings"])), (n_lost, n_lost > 0))

    def test_marks_and_values_that_such_a_handler_drops_are_counted(self):
        report, _ = self.run_scenario("busy-handler-signals", 1000)

        for key, kind in (("marks", "marks"), ("counters", "counter_values")):
            self.assertEqual((report[key][0]["count"], report["lost_records_by_kind"][kind]), (448, 552))

    def test_threads_at_once(self):
        report, _ = self.run_scenario("crowd", 300, env={"CAPTURE_BUFFER": "8M"})
        self.assert_complete(report)
        self.assertEqual(get_event_counts(report), {"afterwards": 2, "crowd": 300, "zone": 600})

        report, _ = self.run_scenario("crowd", 600, env={"CAPTURE_BUFFER": "8M"})
        trees = [summarize_tree(thread["tree"]) for thread in report["threads"]]
        self.assertEqual(report["spans"] + report["lost"], 2 + 600 * 3)
        self.assertRegex(report["warnings"][0], re.escape("the buffer was full. Increase CAPTURE_BUFFER"))
        self.assertIn({"afterwards": (2, {})}, trees)
        self.assertGreaterEqual(trees.count({"crowd": (1, {"zone": (2, {})})}), 300)


class SelfRecording(SelfRecorded, Limits):
    # The reader's side of these is the same, and a file has no limit on threads.
    test_depth = test_names_made_at_run_time = test_distinct_warnings = None
    test_concurrently_open_async_spans = test_data_on_one_span = None

    def test_threads_at_once(self):
        report, _ = self.run_scenario("crowd", 600, env=SMALL_POOL)

        self.assert_complete(report)
        self.assertEqual(get_event_counts(report), {"afterwards": 2, "crowd": 600, "zone": 1200})


if __name__ == "__main__":
    main()
