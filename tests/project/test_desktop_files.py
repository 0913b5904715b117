"""What a desktop is told of the viewer: its launcher, its AppStream metadata and the type of its files."""

import os
import shutil
import subprocess
from xml.etree import ElementTree

from harness import BUILD, EXAMPLES, PROF_TRACE, SOURCE, CliTestCase, main

APP_ID = "org.profviewer.ProfViewer"
LAUNCHER = BUILD / f"data/{APP_ID}.desktop"
METADATA = BUILD / f"data/{APP_ID}.metainfo.xml"
TYPE = "application/x-pvtrace"


class DesktopFiles(CliTestCase):
    def tool(self, name, *args, **variables):
        if shutil.which(name) is None:
            self.skipTest(f"{name} is not installed")
        done = subprocess.run([name, *args], capture_output=True, text=True, cwd=self.directory,
                              env={**os.environ, **variables})
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def test_launcher_is_valid_without_a_hint(self):
        self.assertEqual(self.tool("desktop-file-validate", LAUNCHER), "")

    def test_metadata_is_valid(self):
        self.tool("appstreamcli", "validate", "--no-net", METADATA)

    def test_metadata_names_what_is_built(self):
        metadata = ElementTree.parse(METADATA)
        self.assertEqual(metadata.findtext("launchable"), LAUNCHER.name)
        self.assertEqual(metadata.findtext("provides/mediatype"), TYPE)
        self.assertEqual(metadata.find("releases/release").get("version"),
                         self.tool(PROF_TRACE, "--version").split()[-1])
        self.assertIn(f"\nIcon={APP_ID}\n", LAUNCHER.read_text(encoding="utf-8"))
        self.assertTrue((SOURCE / f"data/icons/{APP_ID}.svg").exists())

    def test_trace_is_known_by_content_or_suffix_and_opens_in_the_viewer(self):
        share = self.directory / "share"
        for directory, file in ("mime/packages", BUILD / f"data/{APP_ID}.xml"), ("applications", LAUNCHER):
            (share / directory).mkdir(parents=True)
            shutil.copy(file, share / directory)
        desktop = {"XDG_DATA_HOME": str(share), "XDG_DATA_DIRS": str(share), "XDG_CONFIG_HOME": str(share),
                   "GIO_USE_VFS": "local", "PATH": f"{BUILD / 'viewer'}:{os.environ['PATH']}"}
        self.tool("update-mime-database", share / "mime", **desktop)
        self.tool("update-desktop-database", share / "applications")

        self.tool(EXAMPLES / "hello", CAPTURE_OUTPUT=str(self.directory / "raw.pvtrace"))
        self.tool(PROF_TRACE, "pack", "-o", "packed.pvtrace", "raw.pvtrace")
        for name in "raw", "packed":
            (self.directory / f"{name}.pvtrace").rename(self.directory / name)
        for name in "named.pvtrace", "other":
            (self.directory / name).write_bytes(b"\x89PVTRX\r\n\0")

        known = {name for name in ("raw", "packed", "named.pvtrace", "other")
                 if TYPE in self.tool("gio", "info", "-a", "standard::content-type", name, **desktop)}
        self.assertEqual(known, {"raw", "packed", "named.pvtrace"})
        self.assertIn(LAUNCHER.name, self.tool("gio", "mime", TYPE, **desktop))


if __name__ == "__main__":
    main()
