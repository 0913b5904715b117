"""With -DCAPTURE_SCOREP each zone is a Score-P region too. scorep/SCOREP_User.h is a test double."""

import shutil

from harness import BUILD, SOURCE, CliTestCase, get_event_counts, main, slow

LIBRARY = BUILD / "libcapture/probe"
PROGRAM = SOURCE / "tests/probe/scorep-zones.c"
FLAGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror", "-DCAPTURE_SCOREP",
         f"-I{SOURCE}/libcapture/include", f"-I{SOURCE}/tests/probe", PROGRAM, "-o", "app"]
LIBRARIES = [f"-L{LIBRARY}", f"-Wl,-rpath,{LIBRARY}", "-lcapture"]


def find_line(text):
    return next(number for number, line in enumerate(PROGRAM.read_text().splitlines(), 1) if text in line)


def nest_regions(*regions):
    """The double's output for `regions`, which are (name, type, line), each inside the previous one."""
    return ([f"begin|{name}|{kind}|{line}" for name, kind, line in regions]
            + [f"end|{name}" for name, _, _ in reversed(regions)])


class Regions(CliTestCase):
    def check_compiler(self, *compiler):
        if shutil.which(compiler[0]) is None:
            self.skipTest(f"{compiler[0]} is not installed")
        is_cpp = "-xc++" in compiler
        function = ("int count_down(int)" if is_cpp else "count_down", "function", find_line("_FUNCTION"))
        expected = nest_regions(("scope", "common", find_line('"scope"')),
                                *[(name, "common", "by name") for name in ("name 1", "pair", "name 2")],
                                function, function)
        counts = {"scope": 1, "name 1": 1, "pair": 1, "name 2": 1, "async": 1,
                  "count_down(int)" if is_cpp else "count_down": 2}
        if is_cpp:
            expected += nest_regions(*[(name, "common", "by name")
                                       for name in ("object", "view", "temporary")])
            counts |= {"object": 1, "view": 1, "temporary": 1}

        self.run_process(*compiler, "-DCAPTURE_LEVEL=2", *FLAGS, *LIBRARIES)
        for env in {}, {"CAPTURE_DISABLE": "1"}, {"CAPTURE_OUTPUT": "out"}:
            self.assertEqual(self.run_process("./app", env=env).stdout.splitlines(), [*expected, "3"], env)
        self.assertEqual(get_event_counts(self.assert_complete(self.get_report("out"))), counts)

    def test_c_zones_are_mirrored_in_order_with_or_without_a_recording(self):
        self.check_compiler("gcc", "-std=c11", "-O2")

    def test_cpp_zones_are_mirrored_also_during_unwinding(self):
        self.check_compiler("g++", "-std=c++17", "-xc++", "-DSCOREP_USER_ENABLE")

    @slow
    def test_clang_gives_the_same_regions(self):
        self.check_compiler("clang-22", "-std=c11")
        self.check_compiler("clang++-22", "-std=c++17", "-xc++", "-O2")

    def test_level_0_has_no_regions(self):
        self.run_process("gcc", "-DCAPTURE_LEVEL=0", *FLAGS)
        self.assertEqual(self.run_process("./app").stdout, "0\n")


if __name__ == "__main__":
    main()
