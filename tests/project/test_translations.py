"""The template matches the source, and each translation is complete and valid."""

import ast
import collections
import re
from xml.etree import ElementTree

from harness import SOURCE, CliTestCase, main

PO = SOURCE / "po"
LANGUAGES = [line for line in (PO / "LINGUAS").read_text().splitlines() if line[:1] != "#"]
REMEDY = "run ./dev translations, and translate what it lists"

# The sections that together form the timeline's context menu.
CONTEXT_MENU_SECTIONS = ("lanes_section", "views_section")


def read_catalog(path):
    """Returns {(context, text, plural): translations}, without the header. A fuzzy entry has none."""
    entries = {}
    for block in path.read_text(encoding="utf-8").split("\n\n")[1:]:
        fields = {key: "".join(map(ast.literal_eval, lines.splitlines()))
                  for key, lines in re.findall(r'(?m)^(msg\S+) ((?:".*"\n?)+)', block)}
        is_fuzzy = re.search(r"(?m)^#,.*fuzzy", block)
        entries[fields.get("msgctxt"), fields["msgid"], fields.get("msgid_plural")] = [
            text for key, text in fields.items() if key.startswith("msgstr") and not is_fuzzy]
    return entries


def list_menus():
    """Returns the labels that are visible together, by menu."""
    menus = collections.defaultdict(list)

    def collect_labels(name, node):
        for child in node:
            if child.get("name") == "label":
                menus[name].append((child.get("context"), child.text, None))
            elif child.tag == "submenu":
                title = child.find("attribute[@name='label']")
                menus[name].append((title.get("context"), title.text, None))
                collect_labels(f"{name}/{title.text}", [part for part in child if part is not title])
            else:
                collect_labels(name, child)

    for path in (SOURCE / "viewer/ui").rglob("*.ui"):
        for menu in ElementTree.parse(path).iter("menu"):
            menu_id = menu.get("id")
            collect_labels("context" if menu_id in CONTEXT_MENU_SECTIONS else f"{path.name}/{menu_id}", menu)
    return menus


class Translations(CliTestCase):
    def read_translations(self):
        self.assertLessEqual({"de", "zh_CN"}, set(LANGUAGES))
        return [(language, read_catalog(PO / f"{language}.po")) for language in LANGUAGES]

    def test_the_template_is_current(self):
        self.run_process(PO / "refresh.sh", "current.pot")
        current = read_catalog(self.directory / "current.pot")

        self.assertIn((None, "%s span", "%s spans"), current)
        self.assertEqual(current.keys() ^ read_catalog(PO / "prof-viewer.pot").keys(), set(), REMEDY)

    def test_translations_are_complete(self):
        for language, entries in self.read_translations():
            translated = {key for key, texts in entries.items() if texts and all(texts)}
            missing = read_catalog(PO / "prof-viewer.pot").keys() - translated
            self.assertEqual(missing, set(), f"{language}: {REMEDY}")

    def test_translations_pass_msgfmt_checks(self):
        for language in LANGUAGES:
            result = self.run_process("msgfmt", "--check", "-o", "out.mo", PO / f"{language}.po")
            self.assertEqual(result.stderr, "")

    def test_flags_variables_markup_and_mnemonics_are_kept(self):
        def list_tokens(text):
            names = re.findall(r"--[a-z][a-z-]+|CAPTURE_[A-Z_]+|</?tt>", text)
            return sorted(names), len(re.findall(r"_", re.sub(r"\w*[A-Z]_[A-Z]{2}\w*|capture_\w+", "", text)))

        for language, entries in self.read_translations():
            for (_, english, _), texts in entries.items():
                for text in filter(None, texts):
                    self.assertEqual(list_tokens(text), list_tokens(english), f"{language}: {text}")

    def test_mnemonics_are_unique_in_each_menu(self):
        menus = list_menus()
        self.assertIn((None, "_Collapse All", None), menus["context"])

        for language, entries in [("en", {}), *self.read_translations()]:
            for name, labels in menus.items():
                texts = {(entries.get(label) or [label[1]])[0] for label in labels}
                keys = [key.lower() for text in texts for key in re.findall(r"_(.)", text)]
                self.assertEqual(len(keys), len(set(keys)), f"{language}: {name}: {texts}")


if __name__ == "__main__":
    main()
