"""gettext finds every string that is marked for it."""

import re

from harness import SOURCE, CliTestCase, main

MARKED = re.compile(r'\b(N?C?_|ngettext|g_dngettext) ?\(|translatable="yes"')
KEPT = re.compile(r"_(?:add|take)_warning \([^;{]*;")


class Translatable(CliTestCase):
    def test_every_file_with_marked_text_is_listed(self):
        listed = {line for line in (SOURCE / "po/POTFILES").read_text().splitlines() if line[:1] != "#"}
        marked = {str(path.relative_to(SOURCE))
                  for directory in ("libcapture", "viewer") for path in (SOURCE / directory).rglob("*")
                  if path.suffix in (".c", ".h", ".ui") and MARKED.search(path.read_text(encoding="utf-8"))}

        self.assertIn("viewer/ui/app/pv-window.ui", marked)
        self.assertEqual(marked - listed, set())
        self.assertEqual([name for name in listed if not (SOURCE / name).exists()], [])

    def test_no_warning_is_translated_before_a_trace_keeps_it(self):
        calls = [call for path in (SOURCE / "libcapture").rglob("*.c")
                 for call in KEPT.findall(path.read_text(encoding="utf-8"))]

        self.assertGreater(len(calls), 20)
        self.assertEqual([call for call in calls if re.search(r"\b_ ?\(", call)], [])


if __name__ == "__main__":
    main()
