"""Every spelling of an option value that has one meaning is accepted."""

from harness import CliTestCase, main
from scripts import ONE_THREAD, SHOP


class Values(CliTestCase):
    def setUp(self):
        super().setUp()
        self.write_trace("shop", SHOP)

    def test_times(self):
        seconds = 10**9
        expected = {"5": 5 * seconds, "5S": 5 * seconds, "0.25": seconds // 4, "2 seconds": 2 * seconds,
                    "1m": 60 * seconds, "1h 2m3.5s": 3723 * seconds + seconds // 2, "1d": 86400 * seconds,
                    "7MS": 7_000_000, "1.5\u00a0µs": 1500, "2e3ns": 2000, "12.5E-6": 12500, "+3usec": 3000}
        self.write_trace("long", [*ONE_THREAD, ("finish", 100_000 * seconds)])

        for text in expected:
            self.run_cli("bookmarks", "--add", text.encode().hex(), "--from", text, "long")
        self.assertEqual({bytes.fromhex(bookmark["note"]).decode(): bookmark["from_ns"]
                          for bookmark in self.get_json("bookmarks", "long")["bookmarks"]}, expected)

    def test_synonyms_give_the_same_output(self):
        for line, canonical in {
            "report --format=JSON shop": "report --format=json shop",
            "report --format=text shop": "report shop",
            "report --format=csv --sort=Avg shop": "report --format=csv --sort=mean shop",
            "report --format=csv --sort=self_ns shop": "report --format=csv --sort=self shop",
            "export --format=Data_Log -o- shop": "report --format=data-log shop",
            "explain -n1 --kind=async shop request": "explain -n 1 --kind=free shop request",
            "explain shop parse -n=2 --format=Json": "explain -n 2 --format=json shop parse",
            "log --kind=Marks --format=JSON shop": "log --kind=mark --format=json shop",
            "diff --format=md shop shop": "diff --format=markdown shop shop",
            "diff --by=Median shop shop": "diff --by=p50 shop shop",
            "diff --by=P99.9 shop shop": "diff --by=p999 shop shop",
            "bookmarks --format=JSON shop": "bookmarks --format=json shop",
        }.items():
            with self.subTest(line):
                self.assertEqual(self.run_cli(*line.split()).stdout, self.run_cli(*canonical.split()).stdout)

    def test_only_options_are_split(self):
        result = self.run_cli("record", "-oout", "--functions", "-other", "sh", "-c",
                              'echo "$CAPTURE_FUNCTIONS" "$0"', "-operand")

        self.assertEqual(result.stdout, "-other -operand\n")
        self.assert_has_index("out")

    def test_other_suffixes_of_a_format(self):
        for path, name in {"out.htm": "html", "out.gv": "dot"}.items():
            self.run_cli("export", "-o", path, "shop")
            self.assertEqual((self.directory / path).read_text(),
                             self.run_cli("export", f"--format={name}", "-o", "-", "shop").stdout)


if __name__ == "__main__":
    main()
