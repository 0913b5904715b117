"""Recorded flows between two processes, in `explain` and in exports."""

from harness import FIXTURES, CliTestCase, main
from scripts import MS


class RemoteCalls(CliTestCase):
    def record(self):
        self.run_cli("record", "--no-thread-states", "-o", "calls.pvtrace", "--", FIXTURES / "remote-call")

    def list_queueing(self, path):
        """Checks the path of each call, and returns the lengths of its queueing segments."""
        spans = self.get_json("explain", path, "call")["slowest"]
        self.assertEqual(len(spans), 3)
        lengths = []
        for span in spans:
            segments = span["critical_path"]["segments"]
            self.assertEqual([span["start_ns"], *(segment["end_ns"] for segment in segments)],
                             [*(segment["start_ns"] for segment in segments), span["end_ns"]])

            request, reply = (segment for segment in segments if segment["kind"] == "queueing")
            steps = request["source"], request, reply["source"], reply
            self.assertEqual([step["zone"]["name"] for step in steps], ["call", "handle", "handle", "call"])
            self.assertNotEqual(request["thread"]["pid"], span["thread"]["pid"])
            self.assertGreater(request["end_ns"] - request["start_ns"], 9 * MS)
            lengths += [segment["end_ns"] - segment["start_ns"] for segment in (request, reply)]
        return sorted(lengths)

    def test_exports_keep_the_path(self):
        self.record()
        expected = self.list_queueing("calls.pvtrace")
        for name in ("chrome", "perfetto"):
            self.run_cli("export", "--format", name, "-o", name, "calls.pvtrace")
            self.assertEqual(self.list_queueing(name), expected, name)

    def test_flows_pair_between_self_recorded_files(self):
        self.run_process(FIXTURES / "remote-call", env={"CAPTURE_OUTPUT": "%p.raw"})
        self.run_cli("merge", "-o", "merged.pvtrace", *self.directory.glob("*.raw"))
        self.list_queueing("merged.pvtrace")

    def test_a_time_selects_one_span(self):
        self.record()
        last = self.get_json("explain", "calls.pvtrace", "call")["slowest"][-1]
        at = f"--at={last['start_ns'] + MS}ns"

        self.assertEqual(self.get_json("explain", at, "calls.pvtrace", "call")["slowest"], [last])
        self.run_cli("explain", "--at=1h", "calls.pvtrace", "call", status=1)


if __name__ == "__main__":
    main()
