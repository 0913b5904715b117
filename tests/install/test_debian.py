"""The packages of `./dev package`, unpacked into a directory. Nothing is installed on this machine."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import installed
from consuming import run_build_step, skip_all
from harness import SOURCE, main


def build(scratch):
    # If ./dev finds something missing after all, it is to fail, and not to install it.
    (scratch / "bin").mkdir()
    for tool in ("apt-get", "sudo"):
        (scratch / "bin" / tool).symlink_to(shutil.which("false"))
    run_build_step(SOURCE / "dev", "package", env={
        **os.environ, "BUILD_DIR": f"{scratch}/build", "PATH": f"{scratch}/bin:{os.environ['PATH']}"})

    return {path.name.split("_")[0]: path for path in (scratch / "build-package").glob("*.deb")
            if "-dbgsym_" not in path.name}


def unpack(packages, root):
    """Does what dpkg and its triggers would, and makes up for the root not being /."""
    for path in packages:
        run_build_step("dpkg-deb", "--extract", path, root)
    run_build_step("glib-compile-schemas", root / "usr/share/glib-2.0/schemas")

    for path in root.rglob("*.pc"):
        path.write_text(path.read_text().replace("prefix=/usr\n", f"prefix={root}/usr\n"))
    os.environ["LD_LIBRARY_PATH"] = str(next(root.rglob("libcapture.so.1")).parent)
    return root / "usr"


class Debian(installed.Installed):
    packages = {}

    def list_dependencies(self, name):
        field = self.run_process("dpkg-deb", "--field", self.packages[name], "Depends").stdout
        return set(re.findall(r"(?:^|[,|] )([\w.+-]+)", field))

    def test_each_part_needs_no_more_than_it_must(self):
        self.assertEqual(self.list_dependencies("libcapture1"), {"libc6"})
        self.assertEqual(self.list_dependencies("libcapture-hooks1"), {"libc6", "libcapture1"})
        self.assertEqual(self.list_dependencies("libcapture-dev"), {"libcapture1", "libcapture-hooks1"})

        for name in self.packages:
            draws = any(re.search("gtk|cairo", needed) for needed in self.list_dependencies(name))
            self.assertEqual(draws, name == "prof-viewer", name)

    def test_apt_could_install_them(self):
        plan = self.run_process("apt-get", "install", "--simulate", "--reinstall", "--no-install-recommends",
                                *self.packages.values()).stdout

        self.assertLessEqual(set(self.packages), set(re.findall(r"(?m)^Inst (\S+)", plan)))

    def test_no_file_is_in_two_packages(self):
        paths = [line.split()[5] for path in self.packages.values()
                 for line in self.run_process("dpkg-deb", "--contents", path).stdout.splitlines()
                 if line[0] != "d"]

        self.assertIn("./usr/bin/prof-trace", paths)
        self.assertEqual(len(paths), len(set(paths)))

    def test_the_probes_packages_are_enough_to_instrument_a_program(self):
        for name in ("libcapture1", "libcapture-hooks1", "libcapture-dev"):
            self.run_process("dpkg-deb", "--extract", self.packages[name], "root")
        self.build_with_cmake(self.directory / "root/usr")

        self.check_project(has_trace=False)

    def test_have_the_programs_version(self):
        version = self.run_process("dpkg-deb", "--field", self.packages["prof-trace"], "Version").stdout

        self.assertEqual(self.run_cli("--version").stdout, f"prof-trace {version}")

    def test_lintian_has_no_warning(self):
        self.require("lintian")
        changes, = self.packages["prof-trace"].parent.glob("*.changes")
        process = self.start_process("lintian", "--allow-root", "--no-cfg", "--fail-on", "error,warning",
                                     changes,
                                     stderr=subprocess.STDOUT)
        findings = process.communicate(timeout=900)[0].decode()

        self.assertEqual(process.returncode, 0, findings)


if __name__ == "__main__":
    if not shutil.which("dpkg-checkbuilddeps") or subprocess.call(["dpkg-checkbuilddeps"], cwd=SOURCE) != 0:
        skip_all("this is not a Debian system with the packages' build dependencies")

    with tempfile.TemporaryDirectory(prefix="prof-viewer-debian-") as directory:
        Debian.packages = build(Path(directory))
        Debian.prefix = unpack(Debian.packages.values(), Path(directory) / "root")
        main()
