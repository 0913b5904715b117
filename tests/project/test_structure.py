"""The rules that keep the tree in shape: which module includes which, and where the platform's calls are."""

import sys

from harness import SOURCE, CliTestCase, main

PROBE = SOURCE / "libcapture/probe"
LINUX_ONLY = r'"/(proc|sys)/|<linux/|\b(madvise|prctl|syscall) \('


class Includes(CliTestCase):
    def check_includes(self, path, *includes, status):
        for header in ["libcapture/include/capture-trace.h", "libcapture/index/capture-index-private.h",
                       "libcapture/writer/capture-writer.h", "libcapture/record/capture-recorder.h",
                       "viewer/session/core/pv-session.h", "viewer/ui/app/pv-window.h", path]:
            (self.directory / header).parent.mkdir(parents=True, exist_ok=True)
            (self.directory / header).touch()
        (self.directory / path).write_text("".join(f"#include {include}\n" for include in includes))
        return self.run_process(sys.executable, SOURCE / ".ci/check-includes.py", path, status=status).stderr

    def test_a_module_may_include_its_dependencies(self):
        self.check_includes("viewer/paint/a.c", '"session/core/pv-session.h"', '"writer/capture-writer.h"',
                            "<cairo.h>", "<glib.h>", "<math.h>", status=0)
        self.check_includes("libcapture/index/a.c", '"capture-index-private.h"', '"capture-trace.h"',
                            status=0)

    def test_each_violation_is_reported_with_its_line(self):
        for path, include, reason in [
            ("viewer/session/core/a.c", '"ui/app/pv-window.h"', "may not include viewer/ui/app"),
            ("viewer/session/core/a.c", '"../../ui/app/pv-window.h"', "may not include viewer/ui/app"),
            ("viewer/cli/a.c", '"session/core/pv-session.h"', "may not include viewer/session/core"),
            ("libcapture/trace/a.h", "<record/capture-recorder.h>", "may not include libcapture/record"),
            ("libcapture/record/a.c", '"index/capture-index-private.h"', "it is private to libcapture/index"),
            ("viewer/paint/a.c", "<gtk/gtk.h>", "viewer/paint may not use GTK"),
            ("libcapture/report/a.c", "<cairo.h>", "libcapture/report may not use cairo"),
            ("libcapture/probe/a.c", "<glib.h>", "libcapture/probe may not use GLib"),
            ("libcapture/probe/a.c", '"capture-trace.h"', "libcapture/probe may not use GLib"),
        ]:
            with self.subTest(path=path, include=include):
                stderr = self.check_includes(path, "<stdio.h>", include, status=1)
                self.assertRegex(stderr, f"^{path}:2: .*{reason}\n$")

    def test_an_unknown_module_is_rejected(self):
        self.assertIn("viewer/attic is not a module", self.check_includes("viewer/attic/a.c", status=1))


class Platform(CliTestCase):
    def compile_as_posix(self, *paths, status):
        """_DEFAULT_SOURCE adds what the BSDs have too, such as MAP_ANONYMOUS and madvise()."""
        return self.run_process("cc", "-fsyntax-only", "-D_DEFAULT_SOURCE", f"-I{SOURCE}/libcapture/include",
                                "-Werror=implicit-function-declaration", *paths, status=status).stderr

    def test_only_the_platform_files_of_the_probes_need_linux(self):
        platform_files = {*PROBE.glob("probe-linux*"), PROBE / "capture-catch-wrapper.c"}
        portable = set(PROBE.glob("*.[ch]")) - platform_files

        self.compile_as_posix(*(path for path in portable if path.suffix == ".c"), status=0)
        self.assertIn("memfd_create", self.compile_as_posix(PROBE / "probe-linux-files.c", status=1))
        for path in portable:
            self.assertNotRegex(path.read_text(), LINUX_ONLY, path.name)


class Examples(CliTestCase):
    def test_the_manual_quotes_each_example_verbatim(self):
        for page, examples in {"instrumenting.md": ["probes.c", "objects.cpp", "timers.c"],
                               "recording.md": ["own-clock.c", "from-inside.c"],
                               "reports.md": ["self-profile.c"], "functions.md": ["functions.c"],
                               "python.md": ["crawler.py"]}.items():
            for example in examples:
                with self.subTest(example):
                    self.assertIn((SOURCE / "libcapture/examples" / example).read_text(),
                                  (SOURCE / "docs" / page).read_text())


if __name__ == "__main__":
    main()
