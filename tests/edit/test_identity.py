"""Functions that share a name stay distinct in every output, and options accept their short names."""

import json

from harness import ScriptedTarget, get_event_counts, main
from scripted_probes import SCRIPTED_PROBES, ScriptedProbesTestCase

MS = 1_000_000


class IdentityTestCase(ScriptedProbesTestCase):
    def write_functions(self, path, calls):
        """Writes a speedscope file with one call for each (name, file, line, duration_ms)."""
        events, time_ms = [], 0
        for index, (*_, duration_ms) in enumerate(calls):
            events += [{"type": "O", "frame": index, "at": time_ms},
                       {"type": "C", "frame": index, "at": time_ms + duration_ms}]
            time_ms += duration_ms
        frames = [{"name": name, "file": file, "line": line} for name, file, line, _ in calls]
        (self.directory / path).write_text(json.dumps({
            "shared": {"frames": frames},
            "profiles": [{"type": "evented", "name": "main", "unit": "milliseconds", "startValue": 0,
                          "endValue": time_ms, "events": events}]}))

    def write_zones(self, path, zones):
        """Writes a trace with one zone in app.c for each (group, name, duration_ms)."""
        calls, time_ns = [("process", 7, "app", "a"), ("thread", 0, 7, "main", 0)], 0
        for group, name, duration_ms in zones:
            calls += [("begin", 0, time_ns, group, name, 1),
                      ("end", 0, time_ns + duration_ms * MS, group, name, 1)]
            time_ns += duration_ms * MS
        self.write_trace(path, [*calls, ("finish", time_ns)])

    def get_totals_ms(self, *paths):
        return {event["name"]: event["total_ns"] // MS for event in self.get_report(*paths)["events"]}


class Functions(IdentityTestCase):
    def test_each_gets_the_shortest_distinguishing_suffix_in_any_order(self):
        calls = [("run", "db.py", 10, 1), ("run", "net/util.py", 3, 2), ("run", "disk/util.py", 3, 4),
                 ("run", "web.py", 5, 8), ("run", "web.py", 9, 16), ("main", "app.py", 1, 32),
                 ("run", "./db.py", 10, 64)]
        expected = {"run [db.py]": 65, "run [net/util.py]": 2, "run [disk/util.py]": 4, "run [web.py:5]": 8,
                    "run [web.py:9]": 16, "main": 32}

        for ordered_calls in (calls, calls[::-1]):
            self.write_functions("in.json", ordered_calls)
            self.assertEqual(self.get_totals_ms("in.json"), expected)
        for output in ("packed.pvtrace", "chrome.json", "out.speedscope.json"):
            options = ["--format=chrome"] if output == "chrome.json" else []
            self.run_cli("export", *options, "-o", output, "in.json")
            self.assertEqual(self.get_totals_ms(output), expected)

    def test_a_header_included_by_different_paths_has_one_function(self):
        self.write_functions("in.json", [("clamp", "../include/math.h", 4, 1), ("clamp", "math.h", 4, 2)])
        self.assertEqual(self.get_totals_ms("in.json"), {"clamp": 3})

    def test_a_merge_separates_and_joins_by_function(self):
        self.write_functions("a.json", [("run", "db.py", 10, 1)])
        self.write_functions("b.json", [("run", "web.py", 20, 2)])
        self.write_functions("both.json", [("run", "web.py", 20, 4), ("run", "db.py", 10, 8)])
        self.assertEqual(self.get_totals_ms("a.json", "b.json"), {"run [db.py]": 1, "run [web.py]": 2})
        self.assertEqual(self.get_totals_ms("a.json", "both.json"), {"run [db.py]": 9, "run [web.py]": 4})

    def test_exports_without_groups_keep_the_groups_distinct(self):
        self.write_zones("in", [("one.so", "run", 1), ("two.so", "run", 2), ("one.so", "load", 4)])
        self.run_cli("export", "-o", "out.speedscope.json", "in")

        self.assertEqual(self.get_totals_ms("out.speedscope.json"),
                         {"run [one.so]": 1, "run [two.so]": 2, "load": 4})
        self.assertCountEqual(self.run_cli("export", "--format=folded", "-o", "-", "in").stdout.splitlines(),
                              ["run [one.so] 1000000", "run [two.so] 2000000", "load 4000000"])


class Counters(IdentityTestCase):
    def test_each_process_has_its_own_row(self):
        self.write_trace("in", [("process", 7, "app", "a"), ("thread", 0, 7, "main", 0),
                                ("process", 8, "app", "a"), ("thread", 1, 8, "main", 0),
                                ("counter", 0, 0, "", "memory", 100), ("counter", 1, 0, "", "memory", 1),
                                ("counter", 1, 1, "", "files", 5), ("finish", MS)])

        self.assertEqual({row["name"]: row["max_value"] for row in self.get_report("in")["counters"]},
                         {"memory [pid 7]": 100, "memory [pid 8]": 1, "files": 5})
        self.assertEqual([row["name"] for row in self.get_report("--process=7", "in")["counters"]],
                         ["memory"])
        for format_name in ("tree", "csv"):
            self.assertIn("memory [pid 8]", self.run_cli("report", f"--format={format_name}", "in").stdout)

    def test_the_chrome_export_keeps_the_groups_distinct(self):
        self.write_trace("in", [("process", 7, "app", "a"), ("thread", 0, 7, "main", 0),
                                ("counter", 0, 0, "cpu", "memory", 100),
                                ("counter", 0, 0, "gpu", "memory", 1), ("finish", MS)])
        events = json.loads(self.run_cli("report", "--format=chrome", "in").stdout)["traceEvents"]

        self.assertEqual({event["name"]: event["args"]["value"] for event in events if event["ph"] == "C"},
                         {"memory [cpu]": 100, "memory [gpu]": 1})


class Diff(IdentityTestCase):
    def get_totals_by_side_ms(self):
        return {row["name"]: tuple((row["total_ns"][side] or 0) / MS for side in ("before", "after"))
                for row in self.get_json("diff", "before", "after")["events"]}

    def test_functions_match_when_lines_move_or_a_homonym_appears(self):
        self.write_functions("before", [("run", "/a/db.py", 10, 1), ("f", "/a/x.py", 1, 2),
                                        ("f", "/a/x.py", 5, 3)])
        self.write_functions("after", [("run", "/b/web.py", 10, 7), ("run", "/b/db.py", 12, 4),
                                       ("f", "/b/x.py", 9, 6), ("f", "/b/x.py", 5, 5)])
        self.assertEqual(self.get_totals_by_side_ms(), {"run": (1, 4), "run [web.py]": (0, 7),
                                                        "f [x.py:1]": (2, 5), "f [x.py:5]": (3, 6)})

    def test_unqualified_names_match_the_functions_that_they_stood_for(self):
        self.write_zones("before", [("", "query", 1), ("", "update", 6), ("", "load", 5)])
        self.write_functions("after", [("Index::query(int) const", "moved.c", 1, 2),
                                       ("Audio::update()", "app.c", 2, 3),
                                       ("Physics::update()", "app.c", 3, 4),
                                       ("Net::update()", "net.c", 3, 9),
                                       ("load", "app.c", 4, 1), ("db.load", "app.c", 5, 7)])
        self.assertEqual(self.get_totals_by_side_ms(),
                         {"query": (1, 2), "update": (6, 7), "load": (5, 8), "Net::update()": (0, 9)})


class ShortNames(IdentityTestCase):
    def test_explain_and_focus_accept_a_unique_one_and_list_the_candidates_of_another(self):
        self.write_zones("in", [("", "db::Index::query(int) const", 1), ("", "Audio::update()", 2),
                                ("", "Physics::update()", 3)])

        for name in ("query", "Index::query"):
            self.assertEqual(self.get_json("explain", "in", name)["event"]["name"],
                             "db::Index::query(int) const")
            self.assertEqual([node["name"] for node in
                              self.get_report("--focus", name, "in")["threads"][0]["tree"]],
                             ["db::Index::query(int) const"])
        for arguments in (["explain", "in", "update"], ["report", "--focus=update", "in"]):
            self.assertIn("“Audio::update()”, “Physics::update()”", self.run_cli(*arguments, status=1).stderr)

    def test_a_trigger_watches_every_candidate_and_then_fails(self):
        recorder = self.start_recorder("out", "--trigger", "query>1ms", "--trigger", "update>1ms", "--keep",
                                       "1us", "--", SCRIPTED_PROBES, "--simulate")
        names = ["Index::query(int)", "Audio::update()", "Physics::update()", "render()"]
        ScriptedTarget(recorder).send(*(command for name in names for command in
                                        (f"begin {name}", "tick 2000", f"end {name}", "tick 2000")))
        self.wait_for_exit(recorder, status=1)
        report = self.get_report("out")

        self.assertEqual(get_event_counts(report), dict.fromkeys(names[:3], 1))
        self.assertIn("“update” applied to more than one event: “Audio::update()”, “Physics::update()”",
                      " ".join(report["warnings"]))

    def test_align_accepts_one(self):
        self.write_trace("in", [("process", 7, "app", "a"), ("thread", 0, 7, "main", 0),
                                *(("mark", 0, MS, "", name, 0) for name in ("mpi.sync", "a.done", "b.done")),
                                ("finish", MS)])
        self.run_cli("merge", "--align=sync", "-o", "out", "in")
        self.assertIn("“a.done”, “b.done”",
                      self.run_cli("merge", "--align=done", "-o", "other", "in", status=1).stderr)


if __name__ == "__main__":
    main()
