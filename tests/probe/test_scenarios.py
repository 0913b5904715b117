"""The probes under edge conditions, with exact counts. The programs are in scenarios-*.c."""

import os
import signal
import time

from harness import EXAMPLES, get_event_counts, main, read_line, slow, summarize_first_tree, summarize_tree
from scenario import SMALL_POOL, Scenario, SelfRecorded


class Macros(Scenario):
    def test_each_is_recorded_and_keeps_errno(self):
        for clock in ("", "monotonic"):
            report, [n_evaluations] = self.run_scenario("every-macro", env={"CAPTURE_CLOCK": clock})

            self.assert_complete(report)
            self.assertEqual(get_event_counts(report),
                             {"every_macro": 1, "scope": 30000, "begun": 30000, "free": 30000})
            self.assertEqual(n_evaluations, 30000)
            self.assertEqual([thread["name"] for thread in report["threads"]], ["second name"])

    def test_the_manuals_example_has_the_expected_events(self):
        self.run_cli("record", "-o", "out", "--", EXAMPLES / "probes")
        report = self.get_report("out")
        [drums] = [event for event in report["events"] if event["name"] == "drums"]

        self.assert_complete(report)
        self.assertEqual(get_event_counts(report), {"fill buffer": 10, "buffer": 10, "drums": 10, "bass": 10})
        self.assertEqual((drums["flops"], drums["bytes"]), (81920, 327680))

    def test_a_recording_of_signals_alone_is_not_called_empty(self):
        result = self.run_cli("record", "-o", "out", "--", self.program, "mark-alone")

        self.assertNotIn("began no span", result.stderr)
        self.assertEqual(self.get_report("out")["marks"], [{"group": "", "name": "mark", "count": 1}])

    def test_arguments_are_not_evaluated_while_idle(self):
        self.assertEqual(self.run_process(self.program, "every-macro").stdout, "0\n")

    def test_a_disabled_program_records_nothing(self):
        report, [n_evaluations] = self.run_scenario("every-macro", env={"CAPTURE_DISABLE": "1"})

        self.assertEqual((report["processes"], n_evaluations), ([], 0))

    def test_a_wrong_buffer_size_is_reported_and_harmless(self):
        for size in ("lots", "1", "-5M", "1.5.1G", "5X"):
            result = self.run_process(self.program, "every-macro", env={"CAPTURE_BUFFER": size})
            self.assertRegex(result.stderr, r'^libcapture: CAPTURE_BUFFER is ".*", which is not a size.*\n$')

    def test_durations_agree_with_the_monotonic_clock(self):
        for clock in ("", "monotonic"):
            report, [least_ns, most_ns] = self.run_scenario("timed", env={"CAPTURE_CLOCK": clock})

            self.assertGreater(report["events"][0]["total_ns"], least_ns * 0.9999)
            self.assertLess(report["events"][0]["total_ns"], most_ns * 1.0001)

    def test_custom_clock_with_an_idle_week_and_a_backward_step(self):
        report, _ = self.run_scenario("silent-week")

        self.assertEqual({event["name"]: event["total_ns"] for event in report["events"]},
                         {"week": 7 * 24 * 3600 * 10**9, "step back": 0})

    def test_async_spans_pair_across_threads(self):
        report, _ = self.run_scenario("hand-over")

        self.assertEqual(get_event_counts(report), {"job": 100000, "consume": 100000})
        self.assertEqual([report[key] for key in ("lost", "unfinished", "unmatched_ends")], [0, 0, 0])


class Host(Scenario):
    def test_gains_no_thread_no_handler_and_keeps_its_descriptor_numbers(self):
        self.assertEqual(self.run_scenario("footprint")[1], [1, 3])

    def test_eleven_thousand_threads_are_each_their_own(self):
        report, _ = self.run_scenario("many-threads")

        self.assert_complete(report)
        self.assertEqual(get_event_counts(report), {"crowd": 1000, "zone": 10000})
        self.assertEqual(len(report["threads"]), 11000)

    def test_a_thread_exits_inside_a_zone_and_its_destructor_has_one(self):
        [thread] = self.run_scenario("exit-thread")[0]["threads"]

        self.assertEqual((thread["name"], thread["open"]), ("leaver", ["left open"]))
        self.assertEqual(summarize_tree(thread["tree"]), {"left open": (0, {"destructor": (1, {})})})

    def test_longjmp_ends_the_zones_that_it_unwinds(self):
        report, _ = self.run_scenario("longjmp")

        self.assertEqual(summarize_first_tree(report),
                         {"outer": (1, {"middle": (1, {"inner": (1, {})})}), "zone": (1, {})})
        [warning] = report["warnings"]
        self.assertIn("“inner”", warning)

    def run_process_tree(self, *arguments):
        """Returns the report, and its threads with the parent's first."""
        report, _ = self.run_scenario(*arguments)
        return report, sorted(report["threads"], key=lambda thread: thread["process"])

    def assert_fork_records_nothing_twice(self, way, child):
        report, threads = self.run_process_tree(way)

        self.assert_complete(report)
        self.assertEqual([summarize_tree(thread["tree"]) for thread in threads],
                         [{"around": (1, {"zone": (50010, {})})}, child])

    def test_a_forked_child_records_nothing_twice(self):
        self.assert_fork_records_nothing_twice("fork", {"around": (0, {"zone": (70000, {})})})

    def test_a_child_without_fork_handlers_records_nothing_twice(self):
        self.assert_fork_records_nothing_twice("_Fork", {"zone": (70000, {})})

    def test_inherited_zones_are_parents_in_the_child_and_are_counted_once(self):
        report, [_, child] = self.run_process_tree("leave-inherited")

        self.assert_complete(report)
        self.assertEqual(get_event_counts(report), {"outer": 1, "scope": 1, "begun": 1, "zone": 300006})
        self.assertEqual(summarize_tree(child["tree"]), {"outer": (0, {
            "scope": (0, {"begun": (0, {"zone": (3, {})})}), "zone": (1, {})})})

    def test_a_child_that_dies_in_a_zone_shows_its_full_stack(self):
        _, [parent, child] = self.run_process_tree("leave-inherited", "die")

        self.assertEqual((parent["open"], child["open"]), ([], ["outer", "scope", "begun", "last"]))

    def test_threads_fork_while_others_record(self):
        report, threads = self.run_process_tree("fork-from-threads")

        self.assert_complete(report)
        self.assertEqual([summarize_tree(thread["tree"]) for thread in threads],
                         [{"parent": (10, {"zone": (20000, {})})}] * 4
                         + [{"parent": (0, {"zone": (2000, {})})}] * 40)

    def test_a_spawned_program_is_a_process_of_its_own(self):
        report, threads = self.run_process_tree("spawn")

        self.assert_complete(report)
        self.assertEqual([summarize_tree(thread["tree"]) for thread in threads],
                         [{"parent": (1, {"zone": (1000, {})})}] + [{"zone": (1, {})}] * 20)

    def test_zones_in_thread_local_destructors_are_kept(self):
        report, _ = self.run_scenario("thread-destructors")

        self.assert_complete(report)
        self.assertEqual([summarize_tree(thread["tree"]) for thread in report["threads"]],
                         [{"thread_local": (1, {}), "key": (4, {})}] * 10)

    def test_a_daemon_is_recorded_after_its_parent_exits(self):
        report, _ = self.run_scenario("daemon")

        self.assert_complete(report)
        self.assertEqual((get_event_counts(report), len(report["processes"])), ({"zone": 101}, 2))

    def test_a_plain_process_that_is_left_running_is_not_waited_for(self):
        script = self.write_script("leaver", "sleep 600 >/dev/null 2>&1 & echo $!")
        result = self.run_cli("record", "-o", "out", "--", script)
        os.kill(int(result.stdout), signal.SIGKILL)

        self.assertIn("left processes running", result.stderr)

    def test_exec_starts_a_new_process(self):
        report, _ = self.run_scenario("exec")

        self.assertEqual([process["name"] for process in report["processes"]], ["scenarios", "replaced"])
        self.assertEqual(get_event_counts(report), {"zone": 7})

    def test_zones_in_a_signal_handler_are_all_kept(self):
        for clock in ("", "monotonic"):
            report, [n_zones, n_signals] = self.run_scenario("signals", env={"CAPTURE_CLOCK": clock})

            self.assert_complete(report)
            self.assertEqual(get_event_counts(report), {"zone": n_zones, "handler": n_signals})

    def test_recording_continues_after_a_handler_jumps_out_of_a_probe(self):
        tree = summarize_first_tree(self.run_scenario("jump-from-handler")[0])

        self.assertEqual(tree["afterwards"], (5000, {}))

    def test_unloaded_plug_ins_keep_their_names(self):
        report, _ = self.run_scenario("plug-ins", self.plug_ins)

        self.assertEqual([(event["group"], event["name"], event["count"]) for event in report["events"]],
                         [("a", "plug_in_work", 1), ("b", "plug_in_work", 1)])

    def test_closing_every_descriptor_loses_nothing(self):
        self.assertEqual(get_event_counts(self.run_scenario("close-everything")[0]), {"zone": 100005})

    def test_closing_every_descriptor_while_attached_loses_nothing(self):
        program = self.start_process(self.program, "close-everything", "wait")
        read_line(program.stdout)
        recorder = self.attach_recorder(program.pid, "out")
        self.wait_for_exit(program, feed=b"0\n")
        self.wait_for_exit(recorder)

        self.assertEqual(get_event_counts(self.get_report("out")), {"zone": 100005})

    def test_zones_before_and_after_main_are_kept(self):
        report, _ = self.run_scenario("footprint", env={"SCENARIO_OUTSIDE_MAIN": "1"})

        self.assertEqual(get_event_counts(report), {"zone": 12})

    def test_a_file_size_limit_does_not_kill_the_program(self):
        for blocks, expected in ((1, {}), (4096, {"zone": 10})):
            script = self.write_script("limited", f"ulimit -f {blocks}; exec {self.program} footprint")
            self.run_cli("record", "-o", "out", "--", script)

            self.assertEqual(get_event_counts(self.get_report("out")), expected)


class SelfRecording(SelfRecorded):
    """The same scenarios, with no collector."""

    test_each_macro = Macros.test_each_is_recorded_and_keeps_errno
    test_durations = Macros.test_durations_agree_with_the_monotonic_clock
    test_own_clock = Macros.test_custom_clock_with_an_idle_week_and_a_backward_step
    test_footprint = Host.test_gains_no_thread_no_handler_and_keeps_its_descriptor_numbers
    test_many_threads = Host.test_eleven_thousand_threads_are_each_their_own
    test_thread_exit = Host.test_a_thread_exits_inside_a_zone_and_its_destructor_has_one
    test_thread_destructors = Host.test_zones_in_thread_local_destructors_are_kept
    test_longjmp = Host.test_longjmp_ends_the_zones_that_it_unwinds
    test_descriptors = Host.test_closing_every_descriptor_loses_nothing
    test_signal_handlers = Host.test_zones_in_a_signal_handler_are_all_kept
    test_jump_out_of_a_probe = Host.test_recording_continues_after_a_handler_jumps_out_of_a_probe
    test_plug_ins = Host.test_unloaded_plug_ins_keep_their_names
    test_outside_main = Host.test_zones_before_and_after_main_are_kept

    def test_a_child_made_without_fork_handlers_has_its_own_file(self):
        report, _ = self.run_scenario("_Fork")
        [child] = self.directory.glob("out.*")

        self.assertEqual((get_event_counts(report), get_event_counts(self.get_report(child))),
                         ({"around": 1, "zone": 50010}, {"zone": 70000}))

    def test_a_child_that_leaves_inherited_zones_gets_no_warning(self):
        self.run_scenario("leave-inherited")
        [child] = map(self.get_report, self.directory.glob("out.*"))

        self.assert_complete(child)
        self.assertEqual(get_event_counts(child), {"zone": 4})

    def test_zones_around_a_shutdown_and_a_new_init_are_all_recorded(self):
        report, _ = self.run_scenario("pause")

        self.assertEqual(summarize_first_tree(report), {"spans the pause": (1, {
            "ends in the pause": (1, {}), "zone": (105, {}), "by hand": (1, {"zone": (2, {})})})})
        self.assert_complete(report)


class Pool(Scenario):
    def test_overflow_counts_the_loss_and_keeps_the_tree(self):
        report, _ = self.run_scenario("overflow", env=SMALL_POOL)
        n_kept = get_event_counts(report)["zone"] - 7

        self.assertGreater(report["lost"], 100000)
        self.assertEqual(report["spans"] + report["lost"], 200007 + 1000 + 4)
        self.assertEqual(get_event_counts(report)["stops in the gap"], 1)
        self.assertEqual((report["unfinished"], report["unmatched_ends"]), (0, 0))
        self.assertEqual(summarize_first_tree(report), {"outer": (1, {
            "ends in the gap": (1, {"zone": (n_kept, {})}), "begins in the gap": (1, {"zone": (7, {})})})})

    def test_overflow_in_deep_recursion_mispairs_nothing(self):
        self.run_cli("record", "-o", "out", "--", self.program, "overflow-deeply", env=SMALL_POOL)
        report = self.get_report("--match=outer", "out")
        info_text = self.run_cli("info", "out").stdout

        self.assertEqual(get_event_counts(report), {"outer": 1})
        self.assertRegex(info_text, rf"(?m)^Spans +{200000 + 2000 + 1 - report['lost']}\b")

    def test_stops_of_dropped_starts_pair_with_no_other(self):
        report, _ = self.run_scenario("overflow-with-starts", env=SMALL_POOL)

        self.assertEqual(report["spans"] + report["lost"], 200000 + 5001)
        self.assertEqual(get_event_counts(report)["job"] + report["unmatched_ends"], 5001)
        self.assertGreater(report["unmatched_ends"], 0)
        self.assertEqual(report["unfinished"], 0)

    def test_threads_that_find_no_chunk_are_counted(self):
        report, _ = self.run_scenario("overflow-with-threads", env=SMALL_POOL)

        self.assertEqual(report["spans"] + report["lost"], 200001 + 100 * 1001)
        self.assertLess(len(report["threads"]), 101)

    def test_every_kind_of_dropped_record_is_counted(self):
        report, _ = self.run_scenario("overflow-with-signals", env=SMALL_POOL)

        self.assertEqual(report["lost_records_by_kind"], {
            "counter_values": 2000, "marks": 2000, "frames": 1000, "log_lines": 3000, "data": 4000,
            "other": 0})
        self.assertEqual((report["lost_records"], report["spans"] + report["lost"]), (12000, 201000))
        self.assertIn("2000 counter values lost, 2000 marks lost, 1000 frames lost, 3000 log lines lost, "
                      "4000 data values lost\n", self.run_cli("report", "out").stdout)

        self.run_cli("merge", "-o", "merged", "out")
        for report in (report, self.get_report("merged")):
            self.assertEqual(report["lost_records"], 12000)
            self.assertEqual({counter["name"]: counter["last_value"] for counter in report["counters"]},
                             {"constant": 7, "stale": None, "refreshed": -1})
            self.assertEqual(report["frames"][0]["count"], 1)
            self.assertGreater(report["threads"][0]["lost_ns"], 0)

    def test_records_of_threads_that_find_no_chunk_are_counted(self):
        report, _ = self.run_scenario("overflow-with-signal-threads", env=SMALL_POOL)

        for key, kind, n_each in (("counters", "counter_values", 2), ("marks", "marks", 2),
                                  ("logs", "log_lines", 3)):
            self.assertEqual(sum(event["count"] for event in report[key])
                             + report["lost_records_by_kind"][kind], 100 * 1000 * n_each)
        self.assertEqual({counter["last_value"] for counter in report["counters"]}, {None})

    def test_no_last_value_is_stale_when_many_counters_are_dropped(self):
        report, _ = self.run_scenario("overflow-with-many-counters", env=SMALL_POOL)

        self.assertEqual([counter["last_value"] for counter in report["counters"]], [None] * 200)

    def test_an_overflow_is_lost_time_until_the_collector_sees_the_exit(self):
        recorder = self.start_recorder("out", "--", self.program, "overflow-until-exit", env=SMALL_POOL)
        read_line(recorder.stdout)
        time.sleep(0.2)
        recorder.send_signal(signal.SIGCONT)
        self.wait_for_exit(recorder)
        report = self.get_report("out")

        self.assertEqual(report["spans"] + report["lost"], 200000)
        self.assertGreaterEqual(report["threads"][0]["lost_ns"], 200_000_000)

    def test_children_forked_behind_a_backlog_start_inside_their_parent(self):
        report, _ = self.run_scenario("fork-behind-backlog")

        self.assert_complete(report)
        self.assertEqual([summarize_tree(thread["tree"]) for thread in report["threads"]],
                         [{"zone": (500000, {}), "forks": (1, {})}, *[{"forks": (0, {"zone": (5, {})})}] * 3])

    @slow
    def test_twelve_busy_threads_lose_nothing(self):
        report, _ = self.run_scenario("busy-threads", timeout=600)

        self.assertEqual(self.assert_complete(report)["spans"], 120_000_000)

    def test_a_program_goes_idle_when_its_collector_dies(self):
        result = self.run_cli("record", "-o", "out", "--", self.program, "kill-collector",
                              env={**SMALL_POOL, "XDG_RUNTIME_DIR": str(self.directory)},
                              status=-signal.SIGKILL)

        self.assertEqual(result.stdout, "idle\n")

    def test_garbage_in_the_segment_crashes_neither_side(self):
        for seed in range(12):
            result = self.run_cli("record", "-o", "out", "--", self.program, "scribble", seed,
                                  env=SMALL_POOL)

            self.assertIn("Skipped corrupt records", result.stderr)
            self.assertTrue("scope" in self.run_cli("report", "out").stdout)


if __name__ == "__main__":
    main()
