"""CAPTURE_OUTPUT with following, packing, labels, the clock, and profiling from inside."""

import os
import random
import signal
import socket
import struct
import subprocess

from harness import (EXAMPLES, FIXTURES, PROF_TRACE, SCRIPTED_TARGET, CliTestCase, ScriptedTarget,
                     get_event_counts, limit_file_size, main, read_line)

PROGRAM = FIXTURES / "self-recorder"
TO_OUT = {"CAPTURE_OUTPUT": "out.pvtrace"}


class OutputCase(CliTestCase):
    def record_itself(self, *arguments, env=TO_OUT, **options):
        return self.run_process(PROGRAM, *arguments, env=env, **options)

    def start_target(self):
        return ScriptedTarget(self.start_process(SCRIPTED_TARGET, env=TO_OUT))

    def count_zones_by_file(self, pattern="[!.]*"):
        return {path.name: self.get_report(path)["spans"] for path in self.directory.glob(pattern)}

    def assert_clean(self, report, expected):
        self.assertEqual((get_event_counts(report), report["warnings"], report["lost"]), (expected, [], 0))


class Output(OutputCase):
    def test_records_silently_with_nothing_else_running(self):
        self.assertEqual(self.record_itself("zones", 100000).stderr, "")
        report = self.get_report("out.pvtrace")

        self.assert_clean(report, {"zone": 100000})
        self.assertEqual([(process["name"], process["host"]) for process in report["processes"]],
                         [("self-recorder", socket.gethostname())])

    def test_a_program_with_no_probe_run_leaves_an_empty_trace(self):
        self.record_itself("zones", 0)
        self.assert_clean(self.get_report("out.pvtrace"), {})

    def test_sigkill_loses_nothing(self):
        target = self.start_target()
        target.send("begin", "zones 54321")
        target.process.kill()
        self.wait_for_exit(target.process, -signal.SIGKILL)
        report = self.get_report("out.pvtrace")

        self.assertEqual((get_event_counts(report)["zone"], report["threads"][0]["open"]), (54321, ["held"]))

    def test_async_spans_pair_across_threads(self):
        self.record_itself("jobs")
        self.assert_clean(self.get_report("out.pvtrace"), {"job": 20000, "zone": 400000})

    def test_memory_stays_flat(self):
        few, many = (int(self.record_itself("zones", n).stdout) for n in (100000, 3000000))

        self.assertGreater((self.directory / "out.pvtrace").stat().st_size, 48e6)
        self.assertLess(many - few, 4000)

    def test_a_file_in_use_is_left_alone(self):
        target = self.start_target()
        target.send("zones 7")
        second = self.start_process(PROGRAM, "zones", 5, env=TO_OUT)
        self.wait_for_exit(second)

        self.assertEqual(self.count_zones_by_file(), {"out.pvtrace": 7, f"out.{second.pid}.pvtrace": 5})

    def test_children_get_files_of_their_own(self):
        self.record_itself("family")
        zones = self.count_zones_by_file()

        self.assertEqual((zones["out.pvtrace"], sorted(zones.values())), (3, [3, 10, 100]))

    def test_exec_keeps_the_earlier_programs_file(self):
        for pattern, names in (("a.x", ("a.x", "a.{}.x")), ("b%p.x", ("b{}.x", "b{}-2.x"))):
            process = self.start_process(PROGRAM, "exec", env={"CAPTURE_OUTPUT": pattern})
            self.wait_for_exit(process)

            self.assertEqual(self.count_zones_by_file(pattern[0] + "*"),
                             {names[0].format(process.pid): 3, names[1].format(process.pid): 100})

    def test_a_directory_gets_one_file_per_process(self):
        (self.directory / "traces").mkdir()
        self.record_itself("family", env={"CAPTURE_OUTPUT": "traces"})

        self.assertEqual(sorted(self.count_zones_by_file("traces/self-recorder.*.pvtrace").values()),
                         [3, 10, 100])

    def test_the_name_is_filled_in(self):
        env = {"CAPTURE_OUTPUT": "%p %h %r %d %% %x %", "PMI_RANK": "12", "CAPTURE_DEVICE_ID": "3"}
        process = self.start_process(PROGRAM, "zones", 1, env=env)
        self.wait_for_exit(process)

        self.assertEqual(self.count_zones_by_file(), {f"{process.pid} {socket.gethostname()} 12 3 % %x %": 1})

    def test_a_bad_path_gets_one_line_and_the_program_runs_on(self):
        os.mkfifo(self.directory / "pipe")
        (self.directory / "link").symlink_to("pipe")
        (self.directory / "plain").touch()

        for path, cause in (("missing/out", "No such file"), ("missing/", "No such file"),
                            ("x" * 300, "too long"), ("x/" * 5000, "too long"),
                            ("plain/\n", "Not a directory"), ("pipe", "a pipe"), ("link", "a link")):
            with self.subTest(path=path[:20]):
                result = self.record_itself("zones", 10, env={"CAPTURE_OUTPUT": path})

                self.assertRegex(result.stderr, rf'\Alibcapture: cannot record to ".*": .*{cause}.*\n\Z')
                self.assertRegex(result.stdout, r"^\d+$")
        self.assertEqual(sorted(os.listdir(self.directory)), ["link", "pipe", "plain"])

    def test_a_warning_to_a_closed_pipe_raises_no_signal(self):
        reader, writer = os.pipe()
        os.close(reader)
        result = self.record_itself("zones", 10, env={"CAPTURE_OUTPUT": "missing/out"}, stderr=writer)
        os.close(writer)

        self.assertRegex(result.stdout, r"^\d+$")

    def assert_stopped_early(self, result, path, cause, n_zones=range(40001, 70000)):
        report = self.get_report(path)

        self.assertRegex(result.stderr, rf'\Alibcapture: stopped recording to ".*": {cause}\n\Z')
        self.assertIn(get_event_counts(report)["zone"], n_zones)
        self.assertIn(cause, " ".join(report["warnings"]))

    def test_a_limit_on_file_size_stops_it_with_one_line(self):
        result = self.record_itself("zones", 1000000, preexec_fn=limit_file_size(1 << 20))
        self.assert_stopped_early(result, "out.pvtrace", "File too large")

    def test_a_full_disk_stops_it_with_one_line(self):
        self.fill_a_disk("1m")

    def test_a_disk_that_fills_during_huge_chunks_does_too(self):
        self.fill_a_disk("7m", n_zones=range(380000, 6 * 2**20 // 16))

    def fill_a_disk(self, size, **expected):
        (self.directory / "disk").mkdir()
        script = self.write_script("small", f'mount -t tmpfs -o size={size} none disk && "$@"')
        on_small_disk = ["unshare", "-rm", script]
        if subprocess.run([*on_small_disk, "true"], cwd=self.directory, capture_output=True).returncode != 0:
            self.skipTest("this user may not mount a small disk")

        result = self.run_process(*on_small_disk, "sh", "-c", '"$0" zones 1000000 && cp disk/out .', PROGRAM,
                                  env={"CAPTURE_OUTPUT": "disk/out"})
        self.assert_stopped_early(result, "out", "No space left on device", **expected)

    def test_the_last_shutdown_completes_the_file_and_recording_continues(self):
        process = self.start_process(PROGRAM, "counted", env=TO_OUT)
        self.assertEqual(read_line(process.stdout), "finished")
        [sidecar] = self.directory.glob(".*")
        sidecar.rename(self.directory / "moved")
        self.assert_clean(self.get_report("out.pvtrace"), {"zone": 11})
        (self.directory / "moved").rename(sidecar)

        process.stdin.write(b"\n")
        self.assertEqual(read_line(process.stdout), "continued")
        report = self.get_report("out.pvtrace")
        self.assertEqual(report["spans"], 111)
        self.assertIn("still being written", report["warnings"][0])

        self.wait_for_exit(process)
        self.assert_clean(self.get_report("out.pvtrace"), {"zone": 1111})

    def test_a_launching_collector_comes_first(self):
        result = self.run_cli("record", "-o", "launched", "--", PROGRAM, "zones", 9, env=TO_OUT)

        self.assertIn("since a collector launched this process", result.stderr)
        self.assertEqual(self.count_zones_by_file(), {"launched": 9})

    def test_attach_names_the_file(self):
        target = self.start_target()
        result = self.run_cli("record", "-o", "other", "--attach", target.pid, status=1)

        self.assertIn(f"recording itself to “{self.directory.resolve()}/out.pvtrace”", result.stderr)
        self.assertRegex(self.run_cli("list").stdout, rf"{target.pid} +scripted-target +recording")


class Reading(OutputCase):
    def test_following_keeps_up_and_ends_with_the_program(self):
        target = self.start_target()
        target.send("zones 5")
        follower = self.start_process(FIXTURES / "follow-file", "out.pvtrace", "followed")
        self.assertEqual(read_line(follower.stdout), "growing")

        for command, n_spans in (("begin", 5), ("zones 900000", 900005), ("end", 900006)):
            target.send(command)
            follower.stdin.write(b"\n")
            self.assertEqual(int(read_line(follower.stdout)), n_spans)

        target.process.kill()
        self.wait_for_exit(follower)
        self.assert_clean(self.get_report("followed"), {"zone": 900005, "held": 1})
        self.assertEqual(self.run_process(FIXTURES / "follow-file", "out.pvtrace", "again").stdout, "still\n")
        self.assertIn("cannot be followed",
                      self.run_process(FIXTURES / "follow-file", "again", "x", status=1).stderr)

    def test_pack_keeps_every_metric_and_works_in_place(self):
        self.record_itself("jobs")
        path = self.directory / "out.pvtrace"
        before, raw_size = self.get_report(path), path.stat().st_size
        self.assertEqual(self.get_report("-", feed=path.read_bytes()), before)

        for _ in range(2):
            self.run_cli("pack", "-o", path, path)
            self.assertEqual(self.get_report(path), before)
            self.assertLess(path.stat().st_size, raw_size / 4)
        self.assert_has_index(path)

    def test_pack_will_not_replace_a_growing_file(self):
        self.start_target().send("zones 3")

        self.assertIn("still recording",
                      self.run_cli("pack", "-o", "out.pvtrace", "out.pvtrace", status=1).stderr)
        self.assertIn("still being written", self.run_cli("pack", "-o", "copy", "out.pvtrace").stderr)
        self.assertEqual(get_event_counts(self.get_report("copy")), {"zone": 3})
        self.run_cli("pack", "out.pvtrace", status=2)

    def test_a_truncated_file_opens_up_to_its_end(self):
        self.record_itself("zones", 20000)
        whole = (self.directory / "out.pvtrace").read_bytes()
        reports = [self.get_report("-", feed=whole[:size]) for size in (512, 560, 3000, 100000, 100016)]

        for report in reports:
            self.assertRegex(" ".join(report["warnings"]), "truncated")
        self.assertEqual(reports[4]["spans"] - reports[3]["spans"], 1)
        self.assertGreater(reports[3]["spans"], 5000)
        self.assertIn("512-byte header", self.run_cli("info", "-", feed=whole[:100], status=1).stderr)

    def test_a_later_version_is_refused(self):
        self.record_itself("zones", 1)
        whole = (self.directory / "out.pvtrace").read_bytes()
        later = whole[:16] + struct.pack("=I", 3) + whole[20:]

        self.assertIn("newer prof-viewer", self.run_cli("info", "-", feed=later, status=1).stderr)

    def test_corruption_never_crashes_the_reader(self):
        self.record_itself("zones", 600)
        whole = (self.directory / "out.pvtrace").read_bytes()
        generator = random.Random(1)

        for attempt in range(int(os.environ.get("PV_N_DAMAGED", 60))):
            corrupt_bytes = bytearray(whole)
            for _ in range(6):
                at = generator.randrange(20, generator.choice((256, 1200, 10000)))
                corrupt_bytes[at:at + 4] = generator.choice((generator.randbytes(4), bytes(4), b"\xff" * 4))
            process = self.start_process(PROF_TRACE, "report", "-", env={"G_DEBUG": "fatal-criticals"})
            process.communicate(bytes(corrupt_bytes), 120)

            self.assertIn(process.returncode, (0, 1), attempt)


class EveryKindOfRecording(OutputCase):
    def generate_reports(self, *arguments, env={}):
        """Records a program that waits for a line before and after its probes. Yields its two lines too."""
        for mode in ("itself", "launched", "attached"):
            launcher = [PROF_TRACE, "record", "-o", mode, "--"] if mode == "launched" else []
            process = self.start_process(*launcher, PROGRAM, *arguments,
                                         env={**env, "CAPTURE_OUTPUT": mode if mode == "itself" else ""})
            lines = [read_line(process.stdout)]
            recorder = self.attach_recorder(process.pid, mode) if mode == "attached" else None
            lines += self.wait_for_exit(process).stdout.splitlines()
            if recorder:
                self.wait_for_exit(recorder)

            yield lines, self.get_report(mode)

    def test_a_fake_clock_gives_exactly_its_own_durations(self):
        for frequency in (1, 1000, 3000000000):
            for lines, report in self.generate_reports("fake-clock", frequency):
                lengths = {event["name"]: (event["min_ns"], event["max_ns"]) for event in report["events"]}

                self.assertEqual(lines, ["0 1", f"0 {frequency}"])
                self.assert_clean(report, {"outer": 30000, "inner": 30000, "free": 30000})
                self.assertEqual(lengths, {name: (ticks * 10**9 // frequency,) * 2
                                           for name, ticks in (("outer", 12), ("inner", 6), ("free", 9))})

    def test_rank_and_device_label_the_process(self):
        env = {"CAPTURE_DEVICE_ID": "0", "OMPI_COMM_WORLD_RANK": "7", "SLURM_PROCID": "1"}

        for _, report in self.generate_reports("fake-clock", 1000, env=env):
            self.assertEqual([(each["rank"], each["device"]) for each in report["processes"]], [(7, 0)])

    def test_each_rank_variable_is_read_and_a_bad_device_is_not(self):
        for name in ("PMI_RANK", "PMIX_RANK", "SLURM_PROCID"):
            result = self.record_itself("zones", 1, env={**TO_OUT, name: "4", "CAPTURE_DEVICE_ID": "gpu"})
            process = self.get_report("out.pvtrace")["processes"][0]

            self.assertEqual((process["rank"], process["device"]), (4, None))
            self.assertRegex(result.stderr, r'\Alibcapture: CAPTURE_DEVICE_ID is "gpu".*\n\Z')

    def test_times_are_true_however_early_the_program_dies(self):
        for clock in ("", "monotonic"):
            result = self.record_itself("timed", 0, env={**TO_OUT, "CAPTURE_CLOCK": clock})
            least_ns, most_ns, n_ticks, _, frequency = map(int, result.stdout.split())

            for length_ns in (self.get_report("out.pvtrace")["events"][0]["total_ns"],
                              n_ticks * 1e9 / frequency):
                self.assertTrue(least_ns * 0.99 < length_ns < most_ns * 1.01, (least_ns, length_ns, most_ns))

    def test_a_frequency_alone_scales_the_built_in_clock(self):
        _, _, least, most, frequency = map(int, self.record_itself("timed", 10**6).stdout.split())

        self.assertEqual(frequency, 10**6)
        self.assertTrue(least * 999 <= self.get_report("out.pvtrace")["events"][0]["total_ns"] <= most * 1001)

    def test_the_example_is_profiled_in_simulated_time(self):
        self.run_process(EXAMPLES / "own-clock", env=TO_OUT)
        report = self.get_report("out.pvtrace")

        self.assertEqual((report["duration_ns"], report["events"][0]["total_ns"]), (15 * 10**9,) * 2)


class FromInside(OutputCase):
    SNAPSHOTS = ["job=1 during=300000 warnings=0"] + ["job=2 during=300001 warnings=0"] * 2
    EVERYTHING = {"before": 1000, "job": 2, "during": 300001, "after": 7}

    def assert_snapshots(self, *argv, **options):
        self.assertEqual(self.run_process(*argv, **options).stdout.splitlines(), self.SNAPSHOTS)

    def test_a_snapshot_holds_all_since_the_start(self):
        self.assert_snapshots(FIXTURES / "profile-itself")

    def test_works_in_a_forked_child(self):
        self.assert_snapshots(FIXTURES / "profile-itself", "fork")

    def test_shares_a_launched_recording(self):
        self.assert_snapshots(PROF_TRACE, "record", "-o", "out", "--", FIXTURES / "profile-itself")
        self.assert_clean(self.get_report("out"), self.EVERYTHING)

    def test_shares_the_output_file(self):
        self.assert_snapshots(FIXTURES / "profile-itself", env=TO_OUT)
        self.assert_clean(self.get_report("out.pvtrace"), self.EVERYTHING)

    def test_reports_why_it_cannot_start(self):
        result = self.run_process(FIXTURES / "profile-itself", env={"CAPTURE_DISABLE": "1"}, status=1)
        self.assertIn("CAPTURE_DISABLE", result.stdout)

    def test_the_example_saves_its_own_trace(self):
        self.run_process(EXAMPLES / "from-inside")
        self.assertEqual(get_event_counts(self.get_report("steps.pvtrace")), {"step": 3})


if __name__ == "__main__":
    main()
