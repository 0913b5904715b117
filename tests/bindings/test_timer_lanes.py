"""A named timer in a recording, and the timer's header under each compiler."""

from harness import BUILD, EXAMPLES, PROF_TRACE, SOURCE, CliTestCase, ScriptedTarget, get_event_counts, main

LANES = BUILD / "tests/bindings/timer-lanes"
SLEEP_NS = 20_000_000
SUMMARIES = r"\Aall .* 100.0 % +1 call .*\nsolve .* [\d.]+ % +10 calls .*/call  min .* max .*\n\Z"


class Lanes(CliTestCase):
    def record(self, commands):
        self.run_cli("record", "-o", "out", "--", LANES, feed=commands.encode())
        return self.assert_complete(self.get_report("out"))

    def test_each_sample_is_one_async_span(self):
        report = self.record("start pause continue pause continue stop unnamed start pause stop stop")
        event, = report["events"]

        self.assertEqual((event["group"], event["name"], event["kind"], event["count"]),
                         ("watch", "solve", "free", 2))

    def test_a_pause_is_not_counted(self):
        report = self.record("start nap pause nap nap continue stop")
        event, = report["events"]

        self.assertGreater(event["total_ns"], SLEEP_NS * 0.99)
        self.assertLess(event["total_ns"], report["duration_ns"] - 2 * SLEEP_NS * 0.99)

    def test_a_discarded_sample_leaves_no_span(self):
        self.assertEqual(get_event_counts(self.record("start reset start pause start stop")), {"solve": 1})

    def test_timers_with_the_same_name_keep_their_own_spans(self):
        event, = self.record("start nap namesake nap stop")["events"]

        self.assertEqual(event["count"], 2)
        self.assertGreater(event["max_ns"], 2 * SLEEP_NS * 0.99)

    def test_a_forked_child_leaves_the_sample_to_its_parent(self):
        self.assertEqual(get_event_counts(self.record("start fork stop")), {"solve": 2})

    def test_a_recording_that_begins_in_a_sample_starts_with_the_next(self):
        target = ScriptedTarget(self.start_process(LANES))
        target.send("start")
        recorder = self.attach_recorder(target.pid, "first")
        target.send("pause", "continue", "stop", "start")
        self.stop_recorder(recorder)
        recorder = self.attach_recorder(target.pid, "out")
        target.send("pause", "stop", "start", "stop")

        self.assertEqual(self.wait_for_exit(target.process).stdout, "3\n")
        self.wait_for_exit(recorder)
        self.assertEqual(get_event_counts(self.assert_complete(self.get_report("out"))), {"solve": 1})
        first = self.get_report("first")
        self.assertEqual((first["spans"], first["unfinished"], first["unmatched_ends"]), (0, 1, 0))

    def test_the_example_prints_the_same_recorded_or_not(self):
        for launcher in ([], [PROF_TRACE, "record", "-o", "out", "--"]):
            self.assertRegex(self.run_process(*launcher, EXAMPLES / "timers").stdout, SUMMARIES)

        self.assertEqual(get_event_counts(self.assert_complete(self.get_report("out"))),
                         {"all": 1, "solve": 10})

    def test_strict_c_at_level_0_measures_with_nothing_linked(self):
        source = b"""#include <stdio.h>
            #include <capture-timer.h>
            int main(void) {
              CaptureTimer timer = CAPTURE_TIMER_INIT("t");
              capture_timer_start(&timer);
              while (capture_timer_get_current_lap_ns(&timer) < 1000) continue;
              capture_timer_reset(&timer);
              for (int i = 1; i <= 3; i++) capture_timer_add_sample(&timer, 10 * i);
              printf("%g ", capture_timer_get_stddev_ns(&timer));
              capture_timer_print(&timer, &timer, stdout);
            }\n"""
        for compiler in ("gcc", "clang-22"):
            flags = [compiler, "-std=c11", "-O2", "-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Wconversion",
                     "-Wundef", "-Werror", f"-I{SOURCE}/libcapture/include", "-xc", "-"]
            self.run_process(*flags, "-fsyntax-only", feed=source)
            self.run_process(*flags, "-DCAPTURE_LEVEL=0", "-o", "app", feed=source)

            self.assertRegex(self.run_process("./app").stdout,
                             r"\A10 t +60 ns +100.0 % +3 calls +20 ns /call")


if __name__ == "__main__":
    main()
