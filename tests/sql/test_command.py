"""prof-trace query, and the worked queries of the manual."""

import csv
import io
import json
import re
import signal

from harness import PROF_TRACE, SOURCE, CliTestCase, main, read_line

MS = 1_000_000
ENDLESS = "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers) SELECT n FROM numbers"


def list_calls():
    calls = [("process", 7, "app", "host"), ("thread", 0, 10, "main", 0), ("thread", 0, 11, "worker", 0),
             ("state", 0, 0, "running")]
    for index, (user, length) in enumerate([("ana", 2), ("bo", 4), ("ana", 9)]):
        start = 10 * MS * index
        calls += [("begin", 0, start, "", "request", 1),
                  ("args", 0, json.dumps({"user": user, "rows": index, "ratio": 0.5})),
                  ("zone-data", 0, start, "", "request", 40 + index),
                  ("begin", 0, start, "", "parse", 2), ("end", 0, start + MS, "", "parse", 2),
                  ("log", 0, start + MS, "", "net", f"error {index}"),
                  ("counter", 0, start + MS, "", "queue", index),
                  ("frame", 0, start + MS, "", "draw", 5 * MS), ("mark", 0, start + MS, "", "tick", 0),
                  ("end", 0, start + length * MS, "", "request", 1)]
    return [*calls, ("samples", 0, 20 * MS, 2, "main handle:12 parse_json:42"),
            ("lock-wait", 0, 23 * MS, 28 * MS, "cache_lock", 11, "worker", "main handle lock"),
            ("begin", 1, 30 * MS, "", "stuck", 3), ("finish", 40 * MS)]


class Query(CliTestCase):
    def setUp(self):
        super().setUp()
        self.write_trace("run.pvtrace", list_calls())

    def get_rows(self, sql, trace="run.pvtrace"):
        return [tuple(row.values()) for row in self.get_json("query", trace, sql)]

    def get_error(self, sql):
        result = self.run_cli("query", "run.pvtrace", sql, status=1)
        self.assertEqual(result.stdout, "")
        return result.stderr

    def test_tables(self):
        for sql, expected in {
            "SELECT attributes FROM spans LIMIT 2": [("{}",), ('{"user":"ana","rows":0,"ratio":0.5}',)],
            "SELECT position, time_ns, value FROM span_data":
                [(0, 0, 40), (0, 10 * MS, 41), (0, 20 * MS, 42)],
            "SELECT time_ns, value FROM counters": [(MS, 0.0), (11 * MS, 1.0), (21 * MS, 2.0)],
            "SELECT channel, tid, text FROM logs WHERE time_ns > 2e7": [("net", 10, "error 2")],
            "SELECT count(*) FROM marks": [(3,)],
            "SELECT duration_ns, budget_ns FROM frame_spans WHERE duration_ns > 0": [(10 * MS, 5 * MS)] * 2,
            "SELECT start_ns, duration_ns FROM thread_states WHERE state = 'blocked'": [(23 * MS, 5 * MS)],
            "SELECT cause, lock_name, owner_tid FROM stalls": [("lock", "cache_lock", 11)],
            "SELECT time_ns, function, line FROM samples":
                [(21 * MS, "parse_json", 42), (22 * MS, "parse_json", 42)],
            "SELECT function, line FROM frames WHERE sample_id = (SELECT min(id) FROM samples)":
                [("parse_json", 42), ("handle", 12), ("main", 10)],
            "SELECT function FROM frames WHERE stall_id IN (SELECT id FROM stalls)":
                [("lock",), ("handle",), ("main",)],
            "SELECT t.name, p.name, t.tid FROM threads t JOIN processes p ON p.id = process_id":
                [("main", "app", 10), ("worker", "app", 11)],
            "SELECT count(*) FROM THREADS": [(2,)],
        }.items():
            with self.subTest(sql):
                self.assertEqual(self.get_rows(sql), expected)

    def test_functions(self):
        numbers = "FROM json_each('[1, 2, 2, 10, null]')"
        self.assertEqual(self.get_rows(
            "SELECT median(value), percentile(value, 75), percentile_cont(value, 1), "
            f"percentile_disc(value, 0.76), round(variance(value), 6) {numbers}"),
            [(2, 4, 10, 10, 17.583333)])
        self.assertEqual(self.get_rows(f"SELECT median(value) OVER (ROWS 1 PRECEDING) {numbers}"),
                         [(1,), (1.5,), (2,), (6,), (10,)])
        self.assertEqual(self.get_rows("SELECT format_duration(1500), 'abc' REGEXP '^a.c$'"),
                         [("1.50 µs", 1)])
        self.assertIn("from 0 to 100", self.get_error(f"SELECT percentile(value, 101) {numbers}"))
        self.assertIn("expects numbers", self.get_error("SELECT median(name) FROM spans"))

    def test_attribute_operator_matches_sqlite(self):
        arguments = ('{"a":1,"b":"x\\"y\\u00e9","c":{"a":[5,6],"z":"}"},"d":-1.5e3,"e":true,"f":null,"":2,'
                     '"g.h":3,"i":18446744073709551615,"j":"","k":"é","a":-7,"ab":"a"}')
        self.write_trace("odd.pvtrace", [("process", 7, "app", "host"), ("thread", 0, 10, "main", 0),
                                         ("begin", 0, 0, "", "a", 1), ("args", 0, arguments), ("finish", 9)])
        keys = [f"'{key}'" for key in (*"abcdefijkz", "ab", "g.h", "$.c.a[1]", "c.z", '$."g.h"')]
        keys += ["0", "NULL"]
        actual, expected = (
            self.get_rows(f"SELECT {', '.join(f'quote({column} ->> {key})' for key in keys)} FROM spans",
                          "odd.pvtrace")
            for column in ("attributes", "(attributes || '')"))

        self.assertEqual(actual, expected)
        self.assertEqual(actual[0][0], "-7")
        self.assertEqual(self.get_rows("SELECT attributes ->> 'user', attributes ->> 'rows', attributes ->> "
                                       "'ratio', attributes ->> 'use' FROM spans WHERE end_ns > 2e7"),
                         [(None, None, None, None), ("ana", 2, 0.5, None)])

    def test_formats(self):
        sql = "SELECT '=a' || char(27) AS text, 0.5 AS n, NULL AS n, x'00ff' AS \"a,b\", -12 AS number"

        self.assertEqual(self.run_cli("query", "run.pvtrace", sql).stdout,
                         "text      n  n     a,b   number\n=a\\x1b  0.5  NULL  00ff     -12\n")
        text = self.run_cli("query", "--format=csv", "run.pvtrace", sql).stdout
        self.assertEqual(list(csv.reader(io.StringIO(text))),
                         [["text", "n", "n", "a,b", "number"], ["'=a\\x1b", "0.5", "", "00ff", "-12"]])
        self.assertEqual(self.get_json("query", "run.pvtrace", sql),
                         [{"text": "=a\x1b", "n": 0.5, "n:1": None, "a,b": "00ff", "number": -12}])
        self.assertEqual(self.get_json("query", "run.pvtrace", "SELECT 1 WHERE 0"), [])

    def test_errors_have_a_position_and_the_valid_names(self):
        self.assertRegex(self.get_error("SELECT 1,\n\t'é', nmae FROM spans"),
                         r"Line 2, column 7: no such column: nmae\. The columns of spans are: id, .*\n"
                         r" 'é', nmae FROM spans\n {6}\^\n")
        self.assertRegex(self.get_error("SELECT 'span' FROM span"),
                         r"column 20: no such table: span\. The tables are: spans, .*threads")
        self.assertIn("single quotes", self.get_error('SELECT * FROM spans WHERE name = "parse"'))
        self.assertIn("column 11: A query is one statement", self.get_error("SELECT 1; SELECT 2"))
        self.assertIn("column 14: incomplete input", self.get_error("SELECT * FROM\n"))
        self.assertIn("empty", self.get_error("/* nothing */"))

    def test_unicode_spaces_separate_tokens_outside_strings(self):
        sql = "SELECT\u00a0length('a\u00a0b')\u202f-- it's\nAS\u3000\u200bsize"
        self.assertEqual(self.get_json("query", "run.pvtrace", sql), [{"size": 3}])
        self.assertIn("column 8: no such column: absent", self.get_error("SELECT\u00a0absent"))
        self.assertIn("single quotes", self.get_error("SELECT * FROM spans WHERE name = \u2018parse\u2019"))

    def test_is_read_only(self):
        for sql in ("DELETE FROM spans", "DELETE FROM threads", "CREATE TABLE a(b)", "ATTACH 'new.db' AS a",
                    "VACUUM INTO 'new.db'", "PRAGMA temp_store_directory = '.'", "DROP TABLE spans", "BEGIN",
                    "SELECT load_extension('absent')", "UPDATE sqlite_master SET sql = ''"):
            with self.subTest(sql):
                self.assertIn("read-only", self.get_error(sql))
        self.assertEqual([path.name for path in self.directory.iterdir()], ["run.pvtrace"])

    def test_reads_a_saved_query(self):
        sql = "-- A comment\nSELECT 'é\n' AS a; -- another\n"
        for data in (sql.encode(), sql.replace("\n", "\r\n").encode("utf-8-sig"), sql.encode("utf-16"),
                     sql.replace("\n", "\r").encode("latin-1")):
            (self.directory / "saved.sql").write_bytes(data)
            for arguments in ["saved.sql"], ["--file=saved.sql"], ["-"], []:
                self.assertEqual(self.get_json("query", "run.pvtrace", *arguments, feed=data), [{"a": "é\n"}])

        self.assertEqual(self.get_json("query", "run.pvtrace", sql), [{"a": "é\n"}])
        self.assertIn("absent.sql", self.get_error("absent.sql"))

    def test_reads_an_import_from_standard_input(self):
        events = json.dumps([{"ph": "X", "name": "a", "pid": 1, "tid": 1, "ts": 0, "dur": 2}]).encode()

        self.assertEqual(self.get_json("query", "-", "SELECT duration_ns FROM spans", feed=events),
                         [{"duration_ns": 2000}])

    def test_flows(self):
        (self.directory / "flows.json").write_text(json.dumps([
            {"ph": "X", "name": "send", "pid": 1, "tid": 1, "ts": 0, "dur": 2},
            {"ph": "X", "name": "take", "pid": 1, "tid": 2, "ts": 5, "dur": 2},
            {"ph": "s", "name": "job", "id": 1, "pid": 1, "tid": 1, "ts": 1},
            {"ph": "f", "name": "job", "id": 1, "pid": 1, "tid": 2, "ts": 6, "bp": "e"}]))

        self.assertEqual(self.get_rows("SELECT out_name, in_name, in_start_ns, delay_ns FROM flows",
                                       "flows.json"), [("send", "take", 5000, 5000)])

    def test_streams_until_interrupted(self):
        process = self.start_process(PROF_TRACE, "query", "run.pvtrace", ENDLESS)

        self.assertEqual(read_line(process.stdout).strip(), "n")
        process.send_signal(signal.SIGINT)
        self.wait_for_exit(process, -signal.SIGINT)

    def test_runs_the_queries_of_the_manual(self):
        page = (SOURCE / "docs/queries.md").read_text()
        for sql in re.findall(r"(?ms)^```sql\n(.*?)^```$", page):
            with self.subTest(sql):
                rows = self.get_rows(sql)
                self.assertTrue(rows or re.search(r"task_id|\bflows\b", sql))

    def test_the_manual_lists_every_column(self):
        page = (SOURCE / "docs/queries.md").read_text()
        for table, column in self.get_rows("SELECT t.name, c.name FROM sqlite_schema t, "
                                           "pragma_table_info(t.name) c WHERE t.type = 'table'"):
            self.assertIn(f"`{table}`", page)
            self.assertIn(f"`{column}`", page)


if __name__ == "__main__":
    main()
