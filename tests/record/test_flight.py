"""docs/recording.md: the history that CAPTURE_FLIGHT keeps, however it is fetched."""

import errno
import json
import os
import resource
import signal
from collections import Counter
from pathlib import Path

from harness import EXAMPLES, IS_FULL_RUN, ScriptedTarget, get_event_counts, main, summarize_first_tree
from scripted_probes import SCRIPTED_PROBES, ScriptedProbesTestCase

# A step takes five words, and a chunk of 128 kB holds 3,168 of them.
STEPS_IN_A_CHUNK = 3168
INHERITED_ZONES_WARNING = (
    "Zones that began before the flight recorder’s oldest record occupy time, but are not counted.")


class HistoryTests:
    """Each way to fetch the history has to pass these."""

    def test_all_is_there_while_it_fits(self):
        target = self.start_target(CAPTURE_FLIGHT="1M")
        target.send("begin main", "start load", "zones 5000", "stop load", "mark ready", "threads 20")
        report = self.get_report(self.fetch_history(target))

        self.assertEqual(get_event_counts(report), {"main": 0, "step": 5000, "load": 1, "visit": 20})
        self.assertEqual([mark["count"] for mark in report["marks"]], [1])
        self.assertEqual((report["lost"], report["unmatched_ends"], report["warnings"]), (0, 0, []))

    def test_the_latest_records_are_kept_without_a_gap(self):
        for clock in ("", "monotonic"):
            with self.subTest(clock=clock):
                target = self.start_target(CAPTURE_FLIGHT="1M", CAPTURE_CLOCK=clock)
                target.send("begin main", "begin loop", "zones 200000")
                path = self.fetch_history(target)
                numbers, report = self.list_step_numbers(path), self.get_report(path)

                self.assert_consecutive(numbers, last=199999)
                self.assertTrue(6 * STEPS_IN_A_CHUNK < len(numbers) <= 8 * STEPS_IN_A_CHUNK, len(numbers))
                self.assertEqual(summarize_first_tree(report),
                                 {"main": (0, {"loop": (0, {"step": (len(numbers), {})})})})
                self.assertEqual((report["lost"], report["unmatched_ends"], report["warnings"]),
                                 (0, 0, [INHERITED_ZONES_WARNING]))

    def test_a_busy_thread_does_not_evict_an_idle_threads_open_zones(self):
        target = self.start_target(CAPTURE_FLIGHT="256K")
        target.send("block-thread", "zones 100000", "threads 300", "zones 100000")
        report = self.get_report(self.fetch_history(target))

        self.assertEqual({thread["name"]: thread["open"] for thread in report["threads"]},
                         {"parked": ["serve", "wait"], "scripted-probes": []})
        self.assertEqual(set(get_event_counts(report)), {"serve", "wait", "step"})

    def test_times_are_exact_and_an_older_zone_has_its_age(self):
        target = self.start_target("--simulate", CAPTURE_FLIGHT="512K")
        target.send("begin main", "zones 50000", "end main")
        spans = self.list_spans(self.fetch_history(target))
        (parent,) = (span for span in spans if span["name"] == "main")
        last = spans[-1]

        self.assertEqual({span["duration_ns"] for span in spans if span["state"] == "finished"}, {"1000"})
        self.assertEqual((parent["state"], parent["start_ns"], parent["end_ns"]),
                         ("untimed", "0", last["end_ns"]))
        self.assertEqual(json.loads(parent["args"])["began_earlier_ns"] + int(last["end_ns"]), 50_000_000)

    def test_forgotten_and_misspelt_ends_do_not_shift_the_parents(self):
        target = self.start_target(CAPTURE_FLIGHT="256K")
        target.send("begin main", "begin outer", "begin forgotten", "end outer", "end nothing", "begin loop",
                    "zones 50000")

        self.assertEqual(self.get_report(self.fetch_history(target))["threads"][0]["open"], ["main", "loop"])

    def test_a_deep_stack_is_kept(self):
        target = self.start_target(CAPTURE_FLIGHT="1M")
        target.send(*["begin down"] * 300, "zones 50000")

        self.assertEqual(self.get_report(self.fetch_history(target))["threads"][0]["open"], ["down"] * 300)

    def test_zones_deeper_than_the_list_leave_the_outer_ones_right(self):
        target = self.start_target(CAPTURE_FLIGHT="1M")
        target.send("begin main", *["begin down"] * 2100, "zones 50000", *["end down"] * 2099, "zones 1")
        spans = self.list_spans(self.fetch_history(target))
        states = Counter((span["name"], span["state"]) for span in spans if span["name"] != "step")

        # oldest_ticks may fall inside a step.
        self.assertIn(states.pop(("(lost zone)", "untimed")), (54, 55))
        self.assertEqual(states, {("main", "unfinished"): 1, ("down", "unfinished"): 1,
                                  ("down", "untimed"): 2045})

    def test_a_busy_thread_is_read_consistently_and_the_history_is_kept(self):
        target = self.start_target(CAPTURE_FLIGHT="1M")
        target.send("start-load")
        for _ in range(3 if IS_FULL_RUN else 2):
            path = self.fetch_history(target)
            numbers, report = self.list_step_numbers(path), self.get_report(path)

            self.assert_consecutive(numbers)
            self.assertGreater(len(numbers), 5 * STEPS_IN_A_CHUNK)
            self.assertEqual((report["threads"][0]["open"][0], report["lost"], report["warnings"]),
                             ("flood", 0, [INHERITED_ZONES_WARNING]))

    def test_many_short_threads_share_the_buffer(self):
        target = self.start_target(CAPTURE_FLIGHT="512K")
        target.send("zones 50000", "threads 1000")

        # Each takes 4 kB, and the main thread keeps its 128.
        self.assertEqual(get_event_counts(self.get_report(self.fetch_history(target))), {"visit": 96})


class FromInside(HistoryTests, ScriptedProbesTestCase):
    def fetch_history(self, target):
        self.assertEqual(self.save_snapshot(target, "past.pvtrace"), 0)
        return "past.pvtrace"

    def test_a_crash_handler_can_save(self):
        target = self.start_target(CAPTURE_FLIGHT="1M")
        target.send("begin main", "zones 7")
        self.wait_for_exit(target.process, 77, feed=b"crash last.pvtrace\n")
        report = self.get_report("last.pvtrace")

        self.assertEqual((get_event_counts(report)["step"], report["threads"][0]["open"]), (7, ["main"]))

    def test_a_forked_child_has_its_own_history_inside_its_parents_zones(self):
        target = self.start_target(CAPTURE_FLIGHT="256K")
        target.send("begin main", "zones 3", "fork 5 few.pvtrace", "fork 50000 many.pvtrace")

        self.assertEqual(summarize_first_tree(self.get_report("few.pvtrace")),
                         {"main": (0, {"step": (5, {})})})
        self.assertEqual(list(summarize_first_tree(self.get_report("many.pvtrace"))), ["main"])
        self.assertEqual(self.list_step_numbers(self.fetch_history(target)), [0, 1, 2])

    def test_a_child_has_one_though_the_environment_has_been_cleared(self):
        target = self.start_target(CAPTURE_FLIGHT="1M")
        target.send("zones 3", "clearenv", "fork 2 child.pvtrace")

        self.assertEqual(self.list_step_numbers("child.pvtrace"), [3, 4])

    def test_an_overflowed_thread_reports_its_losses_and_its_stack(self):
        target = self.start_target(CAPTURE_FLIGHT="256K", CAPTURE_BUFFER="256K")
        self.attach_recorder(target.pid).send_signal(signal.SIGSTOP)
        target.send("begin early", "zones 100000", "end early", "begin late")
        report = self.get_report(self.fetch_history(target))

        self.assertEqual((get_event_counts(report)["step"] + report["lost"], report["threads"][0]["open"]),
                         (100000, ["late"]))

    def test_failures_are_reported_and_keep_the_existing_file(self):
        target = self.start_target(CAPTURE_FLIGHT="1M")
        target.send("zones 50000")
        (self.directory / "old").write_text("kept")
        (self.directory / "link").symlink_to("old")

        self.assertEqual([self.save_snapshot(target, path) for path in ("no/such", ".", "link", "", "old")],
                         [errno.ENOENT, errno.EISDIR, errno.ENODEV, errno.ENOENT, errno.EEXIST])
        resource.prlimit(target.pid, resource.RLIMIT_FSIZE, (400_000, resource.RLIM_INFINITY))
        self.assertEqual(self.save_snapshot(target, "old"), errno.EFBIG)
        self.assertEqual((sorted(os.listdir(self.directory)), (self.directory / "old").read_text()),
                         (["link", "old"], "kept"))
        self.assertEqual(self.save_snapshot(self.start_target(), "new"), errno.ENOTSUP)

    def test_an_earlier_snapshot_is_kept(self):
        target = self.start_target(CAPTURE_FLIGHT="1M")
        for _ in range(2):
            target.send("zones 5")
            self.assertEqual(self.save_snapshot(target, "out"), 0)

        self.assertEqual([get_event_counts(self.get_report(path))["step"] for path in ("out.old", "out")],
                         [5, 10])

    def test_it_works_while_a_collector_is_there(self):
        recorder = self.start_recorder("all.pvtrace", "--", SCRIPTED_PROBES, env={"CAPTURE_FLIGHT": "512K"})
        target = ScriptedTarget(recorder)
        target.send("zones 100000")
        self.fetch_history(target)
        self.wait_for_exit(recorder)

        self.assert_consecutive(self.list_step_numbers("past.pvtrace"), last=99999)
        self.assertEqual(self.list_step_numbers("all.pvtrace"), list(range(100000)))

    def test_the_example_saves_its_slow_frame(self):
        self.run_process(EXAMPLES / "flight", env={"CAPTURE_FLIGHT": "1M"})

        self.assertEqual(get_event_counts(self.get_report("slow-frame.pvtrace")),
                         {"main": 0, "frame": 151, "draw": 151, "load texture": 1})


class FromOutside(HistoryTests, ScriptedProbesTestCase):
    def fetch_history(self, target):
        self.run_cli("snapshot", target.pid, "-o", "past.pvtrace")
        return "past.pvtrace"

    def test_a_process_without_a_flight_recorder_gives_an_error_with_the_remedy(self):
        target = self.start_target()
        stderr = self.run_cli("snapshot", target.pid, "-o", "past.pvtrace", status=1).stderr

        self.assertIn("CAPTURE_FLIGHT=64M", stderr)
        self.assertEqual(os.listdir(self.directory), [])

    def test_a_bad_size_is_named(self):
        for size in ("12", "lots", "5X"):
            stderr = self.run_process(SCRIPTED_PROBES, env={"CAPTURE_FLIGHT": size}).stderr
            self.assertIn(f'CAPTURE_FLIGHT is "{size}", which is not a size', stderr)


class Attached(HistoryTests, ScriptedProbesTestCase):
    def fetch_history(self, target):
        self.stop_recorder(self.attach_recorder(target.pid))
        return "out.pvtrace"

    def get_shared_kb(self, target):
        (link,) = (fd for fd in Path(f"/proc/{target.pid}/fd").iterdir() if "libcapture" in os.readlink(fd))
        return link.stat().st_blocks // 2

    def test_the_history_is_shown_at_once_and_joins_the_live_records(self):
        target = self.start_target(CAPTURE_FLIGHT="512K")
        target.send("block-thread", "zones 50000")
        recorder = self.attach_recorder(target.pid)
        self.wait_for_trace("out.pvtrace", lambda: self.list_step_numbers("out.pvtrace")[-1:] == [49999])
        n_history = len(self.list_step_numbers("out.pvtrace"))
        target.send("zones 100000", "unblock-thread")
        self.stop_recorder(recorder)
        report = self.get_report("out.pvtrace")

        self.assertEqual(self.list_step_numbers("out.pvtrace"), list(range(50000 - n_history, 150000)))
        self.assertEqual((report["unfinished"], report["unmatched_ends"]), (0, 0))

    def test_it_shrinks_to_its_size_after_a_collector_stalls_and_is_killed(self):
        target = self.start_target(CAPTURE_FLIGHT="512K", CAPTURE_BUFFER="2M")
        target.send("begin main")
        recorder = self.attach_recorder(target.pid)
        recorder.send_signal(signal.SIGSTOP)
        target.send("zones 200000", "begin late")
        self.assertGreater(self.get_shared_kb(target), 1500)

        recorder.kill()
        recorder.wait()
        target.send("zones 200000")
        self.assertLess(self.get_shared_kb(target), 700)
        self.assert_consecutive(self.list_step_numbers(self.fetch_history(target)), last=399999)
        self.assertEqual(self.get_report("out.pvtrace")["threads"][0]["open"], ["main", "late"])


if __name__ == "__main__":
    main()
