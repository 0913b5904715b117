"""The causes of planted stalls, from recording to `explain`, with perf events and with the /proc poller."""

import json

from harness import BUILD, CliTestCase, main
from planted_stalls import EXPECTED_CAUSES, StallRecorder, get_owner_name, has_perf_events

# A loaded machine can starve the observer for a whole stall, so a stall is repeated with greater lengths.
LENGTHS_MS = 30, 120, 500, 2000, 8000

# Saves its schedstat after it has run and waited in turn.
SCHEDSTAT_SCRIPT = """
for round in 1 2 3 4 5 6 7 8 9 10; do
  count=0
  while [ $count -lt 5000 ]; do count=$((count + 1)); done
  sleep 0.005
done
cat /proc/$$/schedstat > schedstat.txt
sleep 0.02
"""


class CauseCases:
    def setUp(self):
        super().setUp()
        self.recorder = StallRecorder(BUILD, self.directory, self.allows_perf)

    def record_stalls(self, stalls):
        report = self.recorder.record_stalls(stalls)
        if self.allows_perf and not has_perf_events(report):
            self.skipTest("perf_event_open is refused")
        self.assertEqual(has_perf_events(report), self.allows_perf)
        return report

    def assert_causes_are_found(self, predicates):
        """`predicates` maps a kind of stall to a test that one of its causes must pass."""
        missing = dict.fromkeys(predicates)
        for length_ms in LENGTHS_MS:
            self.record_stalls([(kind, length_ms) for kind in missing])
            for kind in list(missing):
                [span] = self.recorder.explain_spans(kind)
                self.assertEqual(sum(cause["time_ns"] for cause in span["causes"]), span["duration_ns"])
                missing[kind] = span["causes"]
                if any(map(predicates[kind], span["causes"])):
                    del missing[kind]
            if not missing:
                return

        self.fail(f"These stalls have other causes: {json.dumps(missing)}")

    def test_each_kind_of_stall_has_its_cause(self):
        self.assert_causes_are_found(EXPECTED_CAUSES)

    def test_a_chain_of_locks_is_followed_to_its_end(self):
        def is_chain(cause):
            text = json.dumps(cause)
            return get_owner_name(cause) == "holder" and '"inner-holder"' in text and '"pipe:[' in text

        self.assert_causes_are_found({"chain": is_chain})


class WithPerf(CauseCases, CliTestCase):
    allows_perf = True


class WithoutPerf(CauseCases, CliTestCase):
    allows_perf = False

    def test_one_warning_says_what_is_missing(self):
        self.assertEqual(len(self.record_stalls([("sleep", 1)])["warnings"]), 1)

    def test_children_are_found_and_renamed_at_exec(self):
        for length_ms in LENGTHS_MS:
            script = "(sleep $0; exec tail -f /dev/null) & sleep $0; sleep $0; kill $!; wait"
            report = self.recorder.record_command("sh", "-c", script, length_ms / 1000)
            names = sorted(process["name"] for process in report["processes"])
            if names == ["sh", "sleep", "sleep", "sleep", "tail"]:
                return

        self.fail(f"The processes are {names}")

    def test_running_time_agrees_with_schedstat(self):
        for _ in range(10):
            threads = self.recorder.record_command("sh", "-c", SCHEDSTAT_SCRIPT)["threads"]
            thread = max(threads, key=lambda thread: thread.get("states", {}).get("running_ns", 0))
            expected_ns = int((self.directory / "schedstat.txt").read_text().split()[0])
            # What ran before the first poll is not observed.
            if 0.8 < thread["states"]["running_ns"] / expected_ns < 1.1:
                return

        self.fail(f"The states are {thread['states']}, but schedstat has {expected_ns} ns of run time")


if __name__ == "__main__":
    main()
