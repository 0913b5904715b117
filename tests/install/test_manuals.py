"""The man pages say what the programs and the header have."""

import re
import shutil
import sys

from harness import BUILD, PROF_TRACE, SOURCE, CliTestCase, main

DIRECTORY = SOURCE / "data/command-line"
PAGES = BUILD / "data/command-line"
PROBES_PAGE = SOURCE / "libcapture/install/capture.3"
PROGRAMS = [path for path in (PROF_TRACE, BUILD / "viewer/prof-viewer") if path.exists()]
FLAG = re.compile(r"(?<![\w-])--[a-z][\w-]*")


class Manuals(CliTestCase):
    def read_help(self):
        """What each command says, by the name of its page."""
        self.run_process(sys.executable, "-B", DIRECTORY / "write_help.py", "help.txt", *PROGRAMS)
        parts = re.split(r"(?m)^\$ (.+) --help\n", (self.directory / "help.txt").read_text())
        return {name.replace(" ", "-"): text for name, text in zip(parts[1::2], parts[2::2])}

    def render(self, path):
        if not shutil.which("mandoc"):
            self.skipTest("mandoc is not installed")
        return re.sub(".\b", "",
                      self.run_process("mandoc", "-Wwarning", "-Tutf8", "-Owidth=900", path).stdout)

    def test_help_txt_matches_the_programs_help(self):
        self.read_help()
        actual = (self.directory / "help.txt").read_text()
        kept = (DIRECTORY / "help.txt").read_text()

        self.assertTrue(actual == (kept if len(PROGRAMS) == 2 else kept[:len(actual)]),
                        "help.txt is out of date. Run: ninja -C build update-help")

    def test_every_command_has_a_page_with_every_option(self):
        helps = self.read_help()
        self.assertIn("prof-trace-record", helps)

        for name, text in helps.items():
            page = self.render(PAGES / f"{name}.1")
            options = page.partition("\nOPTIONS\n")[2]
            self.assertLessEqual(set(FLAG.findall(text)), set(FLAG.findall(options)), name)
            for description in re.findall(r"(?m)^  -.*?  +(.+)$", text):
                self.assertIn(description, options)

    def test_the_prose_names_no_flag_or_command_that_is_not_there(self):
        helps = self.read_help()
        for name, text in helps.items():
            known = "".join(helps.values()) if name == "prof-trace" else text
            page = self.render(PAGES / f"{name}.1")
            self.assertLessEqual(set(FLAG.findall(page)), set(FLAG.findall(known)), name)

        described = re.findall(r'(?m)^\.\\" page (prof-trace.*)', (DIRECTORY / "prose.man").read_text())
        self.assertLessEqual(set(described), set(helps))

    def test_the_probes_page_has_every_probe_function_and_variable(self):
        header = "".join((SOURCE / "libcapture/include" / name).read_text()
                         for name in ("capture.h", "capture-task.h"))
        library = "".join(path.read_text() for path in SOURCE.glob("libcapture/probe/*.[ch]"))
        names = {*re.findall(r"#define (CAPTURE_\w+)[( ]", header),
                 *re.findall(r"CAPTURE_IMPL_API .*?(capture_\w+) \(", header),
                 *re.findall(r'"(CAPTURE_[A-Z_]+)"', library)}

        self.assertLessEqual({"CAPTURE_SCOPE", "capture_init", "CAPTURE_OUTPUT"}, names)
        self.assertEqual(set(re.findall(r"\b(?:CAPTURE|capture)_\w+", self.render(PROBES_PAGE))), names)


if __name__ == "__main__":
    main()
