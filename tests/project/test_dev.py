"""./dev and .ci/run, on a machine made of scripts that only record how they were called."""

import json
import shutil
import sys

from harness import SOURCE, CliTestCase, main

REAL_TOOLS = ["bash", "cat", "dirname", "env", "mkdir", "rm", "sed", "sort", "tr", "nproc"]
BUILD_TOOLS = ["cc", "c++", "meson", "ninja", "pkg-config", "msgfmt", "xmllint"]


class Machine(CliTestCase):
    def setUp(self):
        super().setUp()
        (self.directory / "bin").mkdir()
        for tool in REAL_TOOLS:
            (self.directory / "bin" / tool).symlink_to(shutil.which(tool))

    def mock(self, path, body=""):
        self.write_script(path, f'echo "${{0##*/}} $*" >>"{self.directory}/calls"\n{body}')

    def list_calls(self, tool):
        log = self.directory / "calls"
        lines = log.read_text().splitlines() if log.exists() else []
        return [line for line in lines if line.startswith(tool + " ")]


class Dev(Machine):
    def setUp(self):
        super().setUp()
        for tool in BUILD_TOOLS + ["apt-get"]:
            self.mock(f"bin/{tool}")
        self.mock("bin/cc", "echo 16 __clang_major__")
        self.mock("bin/cmake", "echo cmake version 4.4.0")
        self.mock("bin/id", "echo 0")
        self.mock("build/viewer/prof-viewer")

    def run_dev(self, os_release, *arguments, status=0):
        (self.directory / "os-release").write_text(os_release)
        return self.run_process(SOURCE / "dev", *arguments, status=status, env={
            "PATH": str(self.directory / "bin"), "BUILD_DIR": "build", "OS_RELEASE": "os-release",
            "DISPLAY": ":99", "CC": "cc"})

    def mock_missing_packages(self, *packages):
        self.mock("bin/dpkg-query",
                  f'case $4 in {"|".join(packages)}) echo not-installed ;; *) echo installed ;; esac')

    def test_run_opens_the_demo_and_installs_nothing_that_it_does_not_need(self):
        self.mock_missing_packages("xvfb", "shellcheck")
        self.run_dev("ID=debian", "run")

        self.assertEqual(self.list_calls("apt-get"), [])
        self.assertEqual(self.list_calls("prof-viewer"), ["prof-viewer --demo"])

    def test_run_passes_arguments_on_instead(self):
        self.run_dev("ID=arch", "run", "--attach", "1")

        self.assertEqual(self.list_calls("prof-viewer"), ["prof-viewer --attach 1"])

    def test_installs_exactly_what_is_missing(self):
        self.mock_missing_packages("xvfb", "libzstd-dev", "shellcheck", "chromium", "golang-go", "lintian",
                                   "openmpi-bin", "gcc-aarch64-linux-gnu")
        self.run_dev('ID=linuxmint\nID_LIKE="ubuntu debian"', "test")

        self.assertRegex(self.list_calls("apt-get")[-1],
                         " install -y --no-install-recommends libzstd-dev xvfb$")
        self.assertEqual(self.list_calls("meson")[-1], "meson test -C build --print-errorlogs")

    def test_an_ordinary_user_installs_through_sudo_or_is_told_what_to_ask_for(self):
        self.mock_missing_packages("meson")
        self.mock("bin/id", "echo 1000")
        self.assertIn("As root, run: apt-get install meson\n",
                      self.run_dev("ID=debian", "run", status=1).stderr)

        self.mock("bin/sudo")
        self.run_dev("ID=debian", "run")
        self.assertRegex(self.list_calls("sudo")[-1], "apt-get .* install .* meson$")

    def test_other_distributions_are_told_their_own_packages(self):
        self.mock("bin/pkg-config", '[ "$2" != gtk4 ]')
        (self.directory / "bin/ninja").unlink()

        for os_release, advice in {
            "ID=fedora": "sudo dnf install gtk4-devel ninja-build\n",
            "ID=manjaro\nID_LIKE=arch": "sudo pacman -S --needed gtk4 ninja\n",
            'ID="opensuse-tumbleweed"': "sudo zypper install gtk4-devel ninja\n",
            "ID=void": "  gtk4 (Debian's libgtk-4-dev)\n  ninja (Debian's ninja-build)\n",
        }.items():
            self.assertIn(advice, self.run_dev(os_release, "run", status=1).stderr)
        self.assertEqual(self.list_calls("apt-get") + self.list_calls("meson"), [])

    def test_the_newest_gtk_is_skipped_without_micromamba(self):
        self.assertIn("there is no micromamba", self.run_dev("ID=debian", "newest-gtk", status=77).stderr)
        self.assertEqual(self.list_calls("apt-get") + self.list_calls("meson"), [])

    def test_an_old_compiler_is_rejected_before_the_build(self):
        for macros, message in {"12 __clang_major__": "cc: GCC 12 is too old: version 16 or later",
                                "4 14": "cc: Clang 14 is too old: version 22 or later"}.items():
            self.mock("bin/cc", f"echo {macros}")
            for command in ("run", "test", "lint", "bench"):
                self.mock_missing_packages("none")
                self.assertRegex(self.run_dev("ID=debian", command, status=1).stderr,
                                 f"{message} .* Set CC to")
        self.assertEqual(self.list_calls("meson"), [])

    def test_clang_22_is_accepted(self):
        self.mock("bin/cc", "echo 4 22")
        self.run_dev("ID=arch", "run")

        self.assertEqual(self.list_calls("prof-viewer"), ["prof-viewer --demo"])

    def test_an_old_cmake_is_rejected(self):
        self.mock_missing_packages("none")
        self.mock("bin/cmake", "echo cmake version 3.25.1")

        self.assertIn("CMake 3.25.1 is too old: version 4.4",
                      self.run_dev("ID=debian", "test", status=1).stderr)

    def test_an_unknown_verb_gets_the_usage(self):
        self.assertIn("Usage: ./dev run", self.run_dev("ID=debian", "fly", status=2).stderr)


class Ci(Machine):
    def assert_last_line(self, line, programs, failures=(), test_status=0, lint_status=0,
                         sanitizer_tap="ok 1 a"):
        """The sanitizer's run adds one case to those of `programs`."""
        shutil.copytree(SOURCE / ".ci", self.directory / ".ci")
        (self.directory / "bin/python3").symlink_to(sys.executable)
        script = f'[ "$1" = lint ] && exit {lint_status}\n'

        for words, build, status, log in (("test", "build", test_status, programs),
                                          ("sanitize address", "build-address", 0, [("OK", sanitizer_tap)])):
            (self.directory / build / "meson-logs").mkdir(parents=True, exist_ok=True)
            (self.directory / f"{words}.log").write_text(
                "".join(json.dumps({"name": f"program-{number}", "result": result, "stdout": tap}) + "\n"
                        for number, (result, tap) in enumerate(log, 1)))
            write_log = f"cat '{words}.log' >{build}/meson-logs/testlog.json" if log else ":"
            script += f'[ "$*" = "{words}" ] && {write_log} && exit {status}\n'
        self.mock("dev", script)

        result = self.run_process("bash", ".ci/run", status=int(" 0 failed" not in line),
                                  env={"PATH": str(self.directory / "bin"), "BUILD_DIR": "build"})
        self.assertEqual(result.stdout.splitlines(), [*(f"Failed: ./dev {name}" for name in failures), line])

    def test_counts_cases_rather_than_programs(self):
        self.assert_last_line("4 passed, 0 failed, 1 skipped",
                              [("OK", "1..3\nok 1 a\nok 2 b # SKIP why\nok 3 c\n"), ("OK", "no TAP")])

    def test_a_failed_case_and_a_crash_each_count_once(self):
        self.assert_last_line("3 passed, 2 failed, 0 skipped",
                              [("FAIL", "ok 1 a\nnot ok 2 b\n"), ("ERROR", "1..2\nok 1 a\n")],
                              ["test: program-1 b", "test: program-2 (ERROR)"], test_status=1)

    def test_a_failed_build_is_a_failure(self):
        self.assert_last_line("1 passed, 1 failed, 0 skipped", [], ["test"], test_status=1)

    def test_a_sanitizers_failed_case_counts(self):
        self.assert_last_line("1 passed, 1 failed, 0 skipped", [("OK", "ok 1\n")],
                              ["sanitize address: program-1"], sanitizer_tap="not ok 1")

    def test_a_failed_linter_is_a_failure(self):
        self.assert_last_line("2 passed, 1 failed, 0 skipped", [("OK", "ok 1 a\n")], ["lint"], lint_status=1)


if __name__ == "__main__":
    main()
