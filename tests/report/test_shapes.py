"""`report` with the call tree merged, bottom-up, focused or pruned to its hot path."""

from harness import CliTestCase, main, summarize_tree
from scripts import MAIN, MS, ONE_THREAD, SHOP, probe


class Shapes(CliTestCase):
    def setUp(self):
        super().setUp()
        self.write_trace("shop", SHOP)

    def get_tree(self, *options):
        threads = self.get_report("--merge-threads", *options, "shop")["threads"]
        self.assertEqual([(thread["tid"], thread["name"]) for thread in threads], [(None, None)])
        return threads[0]["tree"]

    def get_rows(self, *options):
        text = self.run_cli("report", *options, "shop").stdout
        return [" ".join(line.split()) for line in text.splitlines()]

    def test_focus_merges_all_calls_of_an_event(self):
        [load] = self.get_tree("--focus=io/load", "--percentiles")
        self.assertEqual(summarize_tree([load]), {"load": (3, {"parse": (4, {})})})
        self.assertEqual((load["time_ns"], load["self_ns"], load["p99_ns"]), (70 * MS, 42 * MS, 40 * MS))
        self.assertAlmostEqual(load["p50_ns"], 20 * MS, delta=0.2 * MS)
        self.assertEqual(self.get_rows("--merge-threads", "--focus=load")[4:8], [
            "All threads 0.070000",
            "load io 0.070000 100.0 % 3 10.0 ms 23.3 ms 40.0 ms",
            "parse io 0.028000 40.0 % 4 4.00 ms 7.00 ms 10.0 ms",
            "Self 0.042000 60.0 %"])

    def test_bottom_up_counts_recursion_once(self):
        tree = self.get_tree("--bottom-up")
        self.assertEqual([(node["name"], node["self_ns"] // MS) for node in tree],
                         [("load", 42), ("run", 35), ("draw", 35), ("parse", 30), ("tick", 0)])
        self.assertEqual(summarize_tree([tree[2]]),
                         {"draw": (2, {"run": (1, {}), "draw": (1, {"run": (1, {})})})})
        self.assertEqual(tree[2]["time_ns"], 35 * MS)

    def test_match_picks_events_and_keeps_their_callers(self):
        self.assertEqual(summarize_tree(self.get_tree("--bottom-up", "--match=parse")),
                         {"parse": (5, {"load": (4, {"run": (3, {})})})})

    def test_thread_filters_the_merged_tree(self):
        self.assertEqual(summarize_tree(self.get_tree("--thread=worker")),
                         {"load": (1, {"parse": (1, {})}), "parse": (1, {}), "tick": (1, {})})

    def test_hot_path_is_one_branch_a_thread(self):
        threads = self.get_report("--hot-path", "shop")["threads"]
        self.assertEqual([summarize_tree(thread["tree"]) for thread in threads],
                         [{"run": (0, {"draw": (1, {})})}, {"load": (1, {})}])

    def test_percentiles_are_columns(self):
        self.assertIn("Max p50 p90 p99", self.get_rows("--percentiles")[2])

    def test_merged_report_lists_open_zones_by_thread(self):
        self.assertIn("main (tid 100) run", self.get_rows("--merge-threads"))

    def test_deep_recursion_is_truncated_with_a_note(self):
        self.write_trace("shop", [*ONE_THREAD, *[probe("begin", MAIN, i, "again") for i in range(10_000)],
                                  ("finish", 10_000 * MS)])
        rows = [row for row in self.get_rows("--bottom-up") if "100.0 %" in row or "omitted" in row]
        self.assertRegex(rows[0], r"^again 10\.000000 100\.0 %")
        self.assertRegex(rows[-1], "callers omitted$")

    def test_invalid_options_are_reported(self):
        self.assertIn("No zone named “lod”",
                      self.run_cli("report", "--focus=lod", "shop", status=1).stderr)
        self.assertIn("“tree” and “json”",
                      self.run_cli("report", "--bottom-up", "--format=csv", "shop", status=2).stderr)
        self.assertIn("--focus",
                      self.run_cli("report", "--hot-path", "--match=a", "shop", status=2).stderr)


if __name__ == "__main__":
    main()
