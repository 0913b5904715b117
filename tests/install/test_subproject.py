"""This project as a Meson subproject, and on its own with the probes alone."""

import shutil

from consuming import BUILD_TIMEOUT_S, Consumer
from harness import BUILD, SOURCE, main, slow

# pkg-config finds nothing at all, and Meson may not ask CMake instead.
NO_GLIB = {"PKG_CONFIG_LIBDIR": "/nonexistent", "CMAKE": shutil.which("false")}


class Subproject(Consumer):
    def setUp(self):
        super().setUp()
        self.run_process("pkg-config", "--exists", "glib-2.0", env=NO_GLIB, status=1)

    def test_needs_no_glib(self):
        self.build_with_meson(env=NO_GLIB)

        self.check_project(has_trace=False)
        self.assertEqual([path for path in self.list_installed("build") if "/bin/" in path], [])

    @slow
    def test_follows_the_projects_kind_of_library_and_its_optimisation(self):
        self.build_with_meson("-Ddefault_library=static", "-Db_lto=true", "-Dbuildtype=release", env=NO_GLIB)

        self.check_hello("build/hello")
        self.check_functions("build/functions")
        self.assert_links_libraries("build/hello")

    @slow
    def test_ignores_the_projects_flags(self):
        self.build_with_meson("-Dc_args=-DCAPTURE_LEVEL=0 -finstrument-functions", env=NO_GLIB)

        self.check_functions("build/functions")
        self.assert_links_libraries("build/hello")


class ProbesAlone(Consumer):
    def test_install_with_no_glib(self):
        self.run_process("meson", "setup", "-Dtrace=disabled", f"--prefix={self.directory}/prefix", "probes",
                         SOURCE,
                         env=NO_GLIB)
        self.run_process("meson", "install", "-C", "probes", timeout=BUILD_TIMEOUT_S)
        self.build_with_cmake(self.directory / "prefix")

        self.check_project(has_trace=False)
        self.assertEqual(list((self.directory / "prefix").rglob("*trace*")), [])

    @slow
    def test_the_python_module_needs_no_glib(self):
        if not list(BUILD.glob("libcapture/python/capture/_probes.*")):
            self.skipTest("the Python module is not built")
        self.run_process("meson", "setup", "-Dtrace=disabled", "-Dpython=enabled", "-Doptimization=0",
                         "probes", SOURCE, env=NO_GLIB)
        self.run_process("ninja", "-C", "probes", "python-module", timeout=BUILD_TIMEOUT_S)
        self.run_cli("record", "-o", "out", "--", "/usr/bin/python3", "-c",
                     "import capture\nwith capture.zone('step'): pass",
                     env={"PYTHONPATH": "probes/libcapture/python"})

        self.assertEqual(self.get_report("out")["spans"], 1)

    def test_a_whole_build_reports_missing_glib(self):
        self.assertIn('"gio-2.0" not found',
                      self.run_process("meson", "setup", "probes", SOURCE, env=NO_GLIB, status=1).stdout)

    @slow
    def test_are_cross_compiled(self):
        self.require("aarch64-linux-gnu-gcc", "qemu-aarch64")
        (self.directory / "cross").write_text(
            "[binaries]\nc = 'aarch64-linux-gnu-gcc'\n[host_machine]\n"
            "system = 'linux'\ncpu_family = 'aarch64'\ncpu = 'aarch64'\nendian = 'little'\n")
        self.run_process("meson", "setup", "-Dtrace=disabled", "--cross-file=cross", "probes", SOURCE)
        self.run_process("ninja", "-C", "probes", timeout=BUILD_TIMEOUT_S)
        self.run_process("aarch64-linux-gnu-gcc", "-static", f"-I{SOURCE}/libcapture/include", "hello.c",
                         "probes/libcapture/probe/libcapture.a", "-o", "hello")
        self.run_process("qemu-aarch64", "hello", env={"CAPTURE_OUTPUT": "out.pvtrace"})

        self.assertEqual(self.get_report("out.pvtrace")["spans"], 101)


if __name__ == "__main__":
    main()
