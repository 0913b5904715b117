"""`report --samples`, the limits on the call tree, and samples in merged, cut and packed files."""

from harness import CliTestCase, main
from scripts import MS, SHOP

ORIGIN = ("origin", 1_700_000_000 * 10**9, 5000 * MS)
THREAD = [ORIGIN, ("process", 100, "app", "host"), ("thread", 0, 100, "main", 0)]
SAMPLES = [("samples", 0, 0, 10, "main setup"),
           ("samples", 0, 10 * MS, 15, "main parse libz.so!inflate"),
           ("samples", 0, 25 * MS, 5, "main parse")]
UNINSTRUMENTED = [*THREAD, *SAMPLES, ("finish", 40 * MS)]
INSTRUMENTED = [*THREAD, ("begin", 0, 10 * MS, "", "load", 1), ("end", 0, 30 * MS, "", "load", 2), *SAMPLES,
                ("finish", 40 * MS)]
ALL_COUNTS = {"inflate": (15, 15), "setup": (10, 10), "parse": (5, 20), "main": (0, 30)}


def get_counts(report):
    return {function["name"]: (function["self_count"], function["total_count"])
            for function in report["samples"]["functions"]}


def summarize_samples(nodes):
    return {node["name"]: (node["samples"], summarize_samples(node["children"])) for node in nodes}


class Samples(CliTestCase):
    def setUp(self):
        super().setUp()
        self.write_trace("zones", INSTRUMENTED)

    def get_rows(self, *arguments):
        return [" ".join(line.split()) for line in self.run_cli("report", *arguments).stdout.splitlines()]

    def test_json_lists_functions_but_not_as_spans(self):
        report = self.get_full_report("zones")
        self.assertEqual((report["spans"], [event["name"] for event in report["events"]]), (1, ["load"]))
        self.assertEqual(report["threads"][0]["tree"][0]["children"], [])
        self.assertEqual(report["samples"]["count"], 30)
        self.assertEqual(list(get_counts(report).items()), list(ALL_COUNTS.items()))
        self.assertEqual(report["samples"]["functions"][0]["module"], "/usr/lib/libz.so")

    def test_functions_follow_the_filters(self):
        self.assertEqual(get_counts(self.get_full_report("--from=20ms", "--to=27ms", "zones")),
                         {"inflate": (5, 5), "parse": (2, 7), "main": (0, 7)})
        self.assertEqual(get_counts(self.get_full_report("--match=LIBZ", "zones")), {"inflate": (15, 15)})

    def test_joined_tree_marks_estimates(self):
        tree = self.get_full_report("--samples", "zones")["threads"][0]["tree"]
        self.assertEqual(summarize_samples(tree), {"load": (20, {"parse": (20, {"inflate": (15, {})})}),
                                                   "main": (10, {"setup": (10, {})})})
        self.assertEqual((tree[0]["self_ns"], "estimated" in tree[0]), (20 * MS, False))
        self.assertIs(tree[0]["children"][0]["estimated"], True)

        rows = self.get_rows("--samples", "zones")
        self.assertIn("inflate libz.so ~0.015000 37.5 % 15", rows)
        self.assertIn("inflate libz.so 15 50.0 % 15 50.0 %", rows)

    def test_focus_and_match_accept_sampled_functions(self):
        for option, expected in [("--focus=parse", {"parse": (20, {"inflate": (15, {})})}),
                                 ("--match=setup", {"main": (10, {"setup": (10, {})})})]:
            tree = self.get_full_report("--samples", option, "zones")["threads"][0]["tree"]
            self.assertEqual(summarize_samples(tree), expected)

    def test_default_report_has_samples_only_without_spans(self):
        self.write_trace("plain", UNINSTRUMENTED)
        self.write_trace("unsampled", [call for call in INSTRUMENTED if call[0] != "samples"])
        for option in ("--format=tree", "--format=table"):
            self.assertEqual(self.get_rows(option, "zones"), self.get_rows(option, "unsampled"))
            self.assertIn("inflate libz.so 15 50.0 % 15 50.0 %", self.get_rows(option, "plain"))

        self.run_cli("export", "--format=all", "-o", "reports", "plain")
        self.assertIn("inflate", (self.directory / "reports/plain.txt").read_text())
        self.assertNotIn("samples", self.get_full_report("unsampled"))
        self.assertIn("no stack samples", self.run_cli("report", "--samples", "unsampled").stderr)

    def test_rare_functions_are_hidden_from_the_text_tree_by_default(self):
        self.write_trace("rare", [*THREAD, ("samples", 0, 0, 500, "main hot"),
                                  ("samples", 0, 500 * MS, 1, "main rare"), ("finish", 501 * MS)])
        self.assertNotIn("rare app ~0.001000 0.2 % 1", self.get_rows("rare"))
        self.assertIn("rare app ~0.001000 0.2 % 1", self.get_rows("--min-share=0", "rare"))

    def test_depth_and_min_share_prune_any_tree(self):
        tree = self.get_full_report("--samples", "--depth=2", "--min-share=30", "zones")["threads"][0]["tree"]
        self.assertEqual(summarize_samples(tree), {"load": (20, {"parse": (20, {})})})

        self.write_trace("shop", SHOP)
        threads = self.get_full_report("--depth=1", "shop")["threads"]
        self.assertEqual({len(node["children"]) for thread in threads for node in thread["tree"]}, {0})

    def test_invalid_options_are_usage_errors(self):
        for options in (["--depth=0"], ["--depth=x"], ["--min-share=101"], ["--min-share=nan"],
                        ["--min-share="], ["--format=csv", "--depth=1"], ["--format=csv", "--samples"]):
            with self.subTest(options):
                self.run_cli("report", *options, "zones", status=2)

    def test_info_counts_samples(self):
        self.assertRegex(self.run_cli("info", "zones").stdout, r"\nSamples +30\n")

    def test_copies_keep_every_sample_once(self):
        self.run_cli("pack", "-o", "packed.pvtrace", "zones")
        self.run_cli("export", "--to=17500us", "-o", "early.pvtrace", "zones")
        self.run_cli("export", "--from=17500us", "-o", "late.pvtrace", "zones")
        self.run_cli("merge", "-o", "twice.pvtrace", "zones", "packed.pvtrace")
        self.run_cli("merge", "-o", "joined.pvtrace", "early.pvtrace", "late.pvtrace")

        self.assertEqual(self.get_full_report("early.pvtrace")["samples"]["count"], 17)
        self.assertEqual(self.get_full_report("late.pvtrace")["samples"]["count"], 13)
        for name in ("packed.pvtrace", "twice.pvtrace", "joined.pvtrace"):
            self.assertEqual(get_counts(self.get_full_report(name)), ALL_COUNTS, name)


if __name__ == "__main__":
    main()
