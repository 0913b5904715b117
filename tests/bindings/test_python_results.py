"""capture.open(): queries and reports."""

import json
import textwrap

from harness import main
from test_python_tracer import TracerCase

ENDLESS_QUERY = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"


class Results(TracerCase):
    def setUp(self):
        super().setUp()
        events = [{"ph": "X", "pid": 1, "tid": 1, "name": name, "ts": start, "dur": duration}
                  for name, start, duration in [("outer", 0, 100), ("größe", 10, 50), ("tiny", 70, 1)]]
        (self.directory / "in.json").write_text(json.dumps(events))

    def evaluate(self, source):
        prelude = "import capture\ntrace = capture.open('in.json')\n"
        return self.run_python("-c", prelude + textwrap.dedent(source)).stdout

    def test_returns_a_list_for_each_column(self):
        self.evaluate("""
            assert trace.query("SELECT name, duration_ns FROM spans ORDER BY start_ns") == {
                "name": ["outer", "größe", "tiny"], "duration_ns": [100000, 50000, 1000]}
            assert trace.query("SELECT name FROM spans WHERE 0") == {"name": []}
            assert trace.query("SELECT 1.5 a, NULL a, x'00ff' a, 'a' || char(0) b, -1 << 63 c") == {
                "a": [1.5], "a:1": [None], "a:2": [b"\\0\\xff"], "b": ["a\\0"], "c": [-2**63]}
            """)

    def test_returns_the_rows_of_every_batch(self):
        self.evaluate("""
            columns = trace.query('''
                WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT 100000)
                SELECT i, 'é' || (i % 30000) AS text, i / 2.0 AS half FROM n''')
            assert columns == {"i": list(range(100000)), "text": [f"é{i % 30000}" for i in range(100000)],
                               "half": [i / 2 for i in range(100000)]}
            """)

    def test_errors_give_their_position(self):
        lines = self.evaluate("""
            sql = "SELECT 'é',\\n  nmae FROM spans"
            try: trace.query(sql)
            except capture.QueryError as error: print(sql[error.offset:], error, sep="\\n")
            """).splitlines()

        self.assertEqual(lines[0], "nmae FROM spans")
        self.assertRegex(lines[1], r"2.*3.*no such column: nmae")
        self.assertEqual(lines[-1].index("^"), lines[-2].index("nmae"))

    def test_failures_raise_errors(self):
        self.evaluate("""
            for call, expected in [(lambda: capture.open("missing"), "missing"),
                                   (lambda: trace.query("DELETE FROM spans"), ""),
                                   (lambda: trace.query("SELECT json('{')"), "JSON"),
                                   (lambda: trace.report(depth=0), "depth"),
                                   (lambda: trace.report(match=1), "match"),
                                   (lambda: trace.report("table", sort="size"), "size"),
                                   (lambda: trace.report("csv", depth=1), "tree"),
                                   (lambda: trace.close() or trace.report(), "closed")]:
                try: call()
                except capture.Error as error: assert expected in str(error), error
                else: raise AssertionError(expected)
            """)

    def test_reports_equal_those_of_the_command(self):
        for arguments, options in [("depth=1", ["--depth=1"]), ("min_share=10", ["--min-share=10"]),
                                   ("'table', sort='self', match='R'", ["--format=table", "--sort=self",
                                                                        "--match=R"])]:
            self.assertEqual(self.evaluate(f"print(trace.report({arguments}), end='')"),
                             self.run_cli("report", *options, "in.json").stdout)

    def test_min_share_hides_the_rows_of_a_table(self):
        rows = self.evaluate("print(trace.report('table', min_share=10), end='')").splitlines()[3:]

        self.assertEqual([row.split()[0] for row in rows], ["outer", "größe"])

    def test_merges_several_files(self):
        self.evaluate("""
            import pathlib
            other = pathlib.Path("other.json")
            other.write_text('[{"ph": "X", "pid": 2, "tid": 2, "name": "other", "ts": 0, "dur": 5}]')
            with capture.open("in.json", other) as merged: merged.save("merged.pvtrace")
            assert capture.open("merged.pvtrace").query("SELECT count(*) n FROM spans") == {"n": [4]}
            """)

    def test_a_forked_child_can_query(self):
        self.evaluate("""
            import os
            expected = str(trace), trace.query("SELECT name FROM spans")
            if os.fork() == 0: os._exit((str(trace), trace.query("SELECT name FROM spans")) != expected)
            assert os.wait()[1] == 0
            """)

    def test_other_threads_run_during_a_query_and_sigint_stops_it(self):
        self.evaluate(f"""
            import os, signal, sys, threading, time
            def interrupt():
                while sys._current_frames()[threading.main_thread().ident].f_code.co_name != "query":
                    time.sleep(0.01)
                os.kill(os.getpid(), signal.SIGINT)
            signal.signal(signal.SIGINT, signal.default_int_handler)
            threading.Thread(target=interrupt).start()
            try: trace.query({ENDLESS_QUERY!r})
            except KeyboardInterrupt: pass
            assert trace.query("SELECT 1 AS one") == {{"one": [1]}}
            """)


if __name__ == "__main__":
    main()
