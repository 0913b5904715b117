"""Builds of their own that have no viewer, and so need no GTK."""

import shutil

from consuming import BUILD_TIMEOUT_S, Consumer
from harness import SOURCE, get_event_counts, main


class Checkout(Consumer):
    def test_builds_without_gtk_installs_and_runs_with_no_display(self):
        no_gtk = self.write_script("pkg-config-without-gtk",
                                   'case "$*" in *gtk4* | *adwaita* | *cairo*) exit 1 ;; esac\n'
                                   f'exec {shutil.which("pkg-config")} "$@"')
        self.run_process("meson", "setup", "-Dviewer=false", "-Dtests=false",
                         f"--prefix={self.directory}/prefix",
                         "--buildtype=plain", "build", SOURCE, env={"PKG_CONFIG": no_gtk},
                         timeout=BUILD_TIMEOUT_S)
        self.run_process("meson", "install", "-C", "build", timeout=BUILD_TIMEOUT_S)

        with self.subTest("./dev run"):
            self.check_dev_run()
        shutil.rmtree(self.directory / "build")
        with self.subTest("installed"):
            self.check_installation(self.directory / "prefix")

    def check_dev_run(self):
        # Whatever this machine has, nothing is to be installed on it.
        self.write_script("dpkg-query", "echo installed")
        (self.directory / "os-release").write_text("ID=debian\n")
        result = self.run_process("sh", "-c", 'PATH=$PWD:$PATH "$0" run', SOURCE / "dev", env={
            "BUILD_DIR": "build", "OS_RELEASE": "os-release", "DISPLAY": "", "WAYLAND_DISPLAY": ""})

        self.assertIn("there is no display", result.stderr)
        self.assertRegex(result.stdout, r"\Apipeline-demo \(pid \d+\), .* none lost\n")
        self.assertRegex(result.stdout, r"\n  prepare picture .*\n    decode .*\n      ")

    def check_installation(self, prefix):
        self.prof_trace_path = prefix / "bin/prof-trace"
        demo = self.record(prefix / "libexec/prof-viewer/pipeline-demo", "--seconds", "0.5")

        self.assertIn("decode", get_event_counts(demo))
        self.assertNotRegex(self.run_process("ldd", self.prof_trace_path).stdout,
                            "libgtk|libadwaita|libcairo")
        # The translations are those of prof-trace too.
        self.assertEqual({path.name for path in prefix.rglob("*prof-viewer*") if not path.is_dir()},
                         {"prof-viewer.mo"})

    def test_a_subproject_gives_the_trace_library_on_request(self):
        self.build_with_meson("-Dprof-viewer:trace=enabled")

        self.check_project(has_trace=True)


if __name__ == "__main__":
    main()
