"""The library's environment variables: switches, sizes and ranks."""

from pathlib import Path

from harness import SCRIPTED_TARGET, CliTestCase, ScriptedTarget, main

MIB = 2**20


class Values(CliTestCase):
    def measure_segment(self, **environment):
        """Returns the segment's size in MiB, or None if there is none, and the standard error."""
        target = ScriptedTarget(self.start_process(SCRIPTED_TARGET, env=environment))
        sizes = [link.stat().st_size / MIB for link in Path(f"/proc/{target.pid}/fd").iterdir()
                 if "memfd:libcapture" in str(link.readlink())]
        return round(sizes[0]) if sizes else None, self.wait_for_exit(target.process).stderr

    def test_only_a_true_value_disables(self):
        for value in ("", "0", "false", "False", "NO", "off", " n "):
            self.assertEqual(self.measure_segment(CAPTURE_DISABLE=value), (256, ""), value)
        for value in ("1", "true", "YES", "on"):
            self.assertEqual(self.measure_segment(CAPTURE_DISABLE=value), (None, ""), value)

    def test_a_size_may_have_a_fraction_spaces_and_any_case(self):
        for value, expected in {"0.75G": 768, ".5g": 512, "64mb": 64, " 64 MiB ": 64, "32Mi": 32, "4096K": 4,
                                str(8 * MIB): 8}.items():
            self.assertEqual(self.measure_segment(CAPTURE_BUFFER=value), (expected, ""), value)

    def test_a_size_out_of_range_becomes_the_nearest_valid_one(self):
        for value, expected, reason in (("1T", 16384, "too large"), ("9" * 40 + "G", 256, "not a size"),
                                        ("1K", 0, "too small")):
            size, stderr = self.measure_segment(CAPTURE_BUFFER=value)

            self.assertEqual(size, expected)
            self.assertIn(reason, stderr)

    def test_the_flight_recorder_takes_a_switch_or_a_size(self):
        for value, same_as in (("off", ""), ("false", ""), ("1", "64M"), ("True", "64M"), ("0.25G", "256M")):
            size, _ = self.measure_segment(CAPTURE_FLIGHT=same_as)

            self.assertEqual(self.measure_segment(CAPTURE_FLIGHT=value), (size, ""), value)


class Ranks(CliTestCase):
    def test_the_innermost_launcher_gives_the_rank(self):
        for variables in ("PALS_RANKID=3", "PALS_RANKID=3 SLURM_PROCID=0", "FLUX_TASK_RANK=3 SLURM_PROCID=0",
                          "RANK=3 SLURM_PROCID=0",
                          "RANK=3 WORLD_SIZE=4 SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_STEP_NUM_TASKS=1",
                          "RANK=3 WORLD_SIZE=8 OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2 PMIX_RANK=0",
                          "RANK=0 WORLD_SIZE=2 OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=8",
                          "RANK=0 WORLD_SIZE=1 PALS_RANKID=3",
                          "PMI_RANK=0 PMI_SIZE=2 SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=4",
                          "RANK=-1 PMI_RANK=3"):
            with self.subTest(variables):
                self.run_cli("record", "-o", "run-%r", "--", SCRIPTED_TARGET,
                             env=dict(word.split("=") for word in variables.split()))

                self.assertEqual([process["rank"] for process in self.get_report("run-3")["processes"]], [3])
                (self.directory / "run-3").unlink()


if __name__ == "__main__":
    main()
