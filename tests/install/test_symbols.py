"""The libraries export exactly what exported-symbols.txt lists. Run this with --print for today's list."""

import re
import subprocess
import sys
from pathlib import Path

from harness import BUILD, SOURCE, CliTestCase, main

LIST = Path(__file__).with_name("exported-symbols.txt")
ONLY_SHARED = "libcapture.so.1 __cxa_begin_catch@CXXABI_1.3"
ONLY_STATIC = {"libcapture": ["_Exit", "__execve", "_exit", "execve"]}
LIBRARIES = {"libcapture": "probe", "libcapture-hooks": "hooks", "libcapture-trace": "."}


def find(name, suffix):
    return BUILD / "libcapture" / LIBRARIES[name] / f"{name}{suffix}"


def list_globals(path, *options):
    """Without the names of the versions themselves, which are absolute symbols."""
    table = subprocess.check_output(["nm", "--extern-only", "--defined-only", *options, path], text=True)
    return sorted(re.findall(r"(?m)^\w+ [^A] (\S+)$", table))


def describe(name):
    """The library's lines of the list."""
    path = find(name, ".so")
    soname, = re.findall(r"soname: \[(.+)\]", subprocess.check_output(["readelf", "-d", path], text=True))
    return [f"{soname} {symbol}" for symbol in list_globals(path, "--dynamic")]


def read_list(name):
    return [line for line in LIST.read_text().splitlines() if line.startswith(f"{name}.so")]


# The hooks are left out where the C library is too old for them.
BUILT = [name for name in LIBRARIES if name != "libcapture-hooks" or find(name, ".so").exists()]


class Symbols(CliTestCase):
    def test_none_is_removed(self):
        for name in BUILT:
            self.assertEqual(set(read_list(name)) - set(describe(name)), set(), "this would break programs")

    def test_none_is_unlisted(self):
        for name in BUILT:
            self.assertEqual(set(describe(name)) - set(read_list(name)), set(), f"hide it, or see {LIST}")

    def test_a_static_library_has_no_other_names(self):
        for name in BUILT:
            shared = [line.split()[1].partition("@")[0] for line in read_list(name) if line != ONLY_SHARED]
            self.assertEqual(list_globals(find(name, ".a")), sorted(shared + ONLY_STATIC.get(name, [])))

    def test_a_program_may_define_our_private_names(self):
        names = set(re.findall(r"(?m)^\w+ [tdb] (capture_\w+)$",
                               self.run_process("nm", find("libcapture", ".a")).stdout))
        (self.directory / "own.c").write_text("".join(f"int {name} = 1;\n" for name in names))
        self.run_process("cc", f"-I{SOURCE}/libcapture/include", SOURCE / "libcapture/examples/hello.c",
                         "own.c",
                         find("libcapture", ".a"), "-o", "hello")
        self.run_cli("record", "-o", "out", "--", "./hello")

        self.assertGreater(len(names), 10)
        self.assertEqual(self.get_report("out")["spans"], 101)


if __name__ == "__main__":
    if sys.argv[1:] == ["--print"]:
        print(*(line for name in BUILT for line in describe(name)), sep="\n")
    else:
        main()
