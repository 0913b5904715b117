"""Where the probes do not work, the headers compile to nothing and need no library. Android stands for such
systems, by way of the macro that identifies it."""

import re

from consuming import Consumer, list_sonames
from harness import SOURCE, main

CROSS_FILE = """[binaries]
c = ['cc', '-D__ANDROID__']
cpp = ['c++', '-D__ANDROID__']
[host_machine]
system = 'android'
cpu_family = 'x86_64'
cpu = 'x86_64'
endian = 'little'
"""
STRICT = ["-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Wconversion", "-Wundef", "-Werror",
          f"-I{SOURCE}/libcapture/include"]
EVERY_MACRO = SOURCE / "tests/probe/every-macro.c"
PROGRAMS = {f"{name}{suffix}" for name in ("hello", "objects", "timers", "functions")
            for suffix in ("", "_static")}


class Unsupported(Consumer):
    def setUp(self):
        super().setUp()
        (self.directory / "cross").write_text(CROSS_FILE)

    def assert_links_only_system_libraries(self, program):
        self.assertEqual(re.findall("capture", " ".join(list_sonames(self.directory / program))), [])

    def check_programs(self):
        for name in PROGRAMS:
            self.assert_links_only_system_libraries(f"build/{name}")
        self.assertNotIn(b"capture_", (self.directory / "build/hello").read_bytes())
        self.assertEqual(list(self.directory.rglob("libcapture*.*")), [])

    def test_every_probe_leaves_nothing(self):
        for compiler in (["cc", "-std=c11"], ["c++", "-std=c++17", "-xc++"]):
            self.run_process(*compiler, "-D__ANDROID__", *STRICT, EVERY_MACRO, "-o", "app")

            self.assertNotRegex((self.directory / "app").read_bytes(), b"capture_|innermost")
            self.assert_links_only_system_libraries("app")

    def test_the_subproject_is_the_headers(self):
        self.build_with_meson("--cross-file=cross")
        self.check_programs()

    def test_an_installation_is_the_headers(self):
        prefix = self.directory / "prefix"
        self.run_process("meson", "setup", "--cross-file=cross", f"--prefix={prefix}", "probes", SOURCE)
        self.run_process("meson", "install", "-C", "probes")
        flags = self.run_process("pkg-config", "--cflags", "--libs", "--static", "capture", "capture-hooks",
                                 env={"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}).stdout
        self.assertEqual(flags.split(), [f"-I{prefix}/include"])

        self.build_with_cmake(prefix, "-DCMAKE_C_FLAGS=-D__ANDROID__", "-DCMAKE_CXX_FLAGS=-D__ANDROID__")
        self.check_programs()

    def test_asking_for_the_programs_is_refused(self):
        result = self.run_process("meson", "setup", "--cross-file=cross", "-Dtrace=enabled", "probes", SOURCE,
                                  status=1)

        self.assertIn("need Linux", result.stdout)


class PlainC(Consumer):
    def test_the_stopwatch_runs_with_neither_linux_nor_posix(self):
        source = b"""#include <capture-timer.h>
            int main (void) {
              CaptureTimer timer = CAPTURE_TIMER_INIT ("wait");
              const uint64_t start = capture_clock_get_ticks ();
              capture_timer_start (&timer);
              while (capture_timer_get_current_lap_ns (&timer) < 1000000) { CAPTURE_SCOPE ("spin"); }
              return capture_timer_stop (&timer) < 1000000 || capture_clock_get_ticks () - start < 1000000;
            }"""
        for system in ("-U__linux__", "-D__ANDROID__"):
            self.run_process("cc", "-std=c11", system, *STRICT, "-xc", "-", "-o", "app", feed=source)
            self.run_process("./app")


if __name__ == "__main__":
    main()
