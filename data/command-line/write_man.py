"""write_man.py HELP PROSE VERSION OUT…: the man pages, from help.txt and prose.man."""

import re
import sys
from pathlib import Path

import usage

DATE = re.compile(r'^\.\\" date (.+)$', re.M)
PAGE = re.compile(r'^\.\\" page (.+)\n', re.M)

ESCAPES = {"\\": r"\e", "-": r"\-", "…": "...", "'": r"\(aq", "“": r"\(lq", "”": r"\(rq", "’": r"\(cq"}


def escape(text: str) -> str:
    escaped = "".join(ESCAPES.get(letter, letter if letter.isascii() else f"\\[u{ord(letter):04X}]")
                      for letter in text)
    return re.sub(r"^\.", r"\\&.", escaped)


def format_synopsis(synopsis: str) -> str:
    """Literal text is bold, and placeholders are italic."""
    def choose_font(match: re.Match[str]) -> str:
        return f"\\f{'I' if match[0][0].isupper() else 'B'}{match[0]}\\fR"

    return re.sub(r"(?:\\-)+[\w\\-]*|\b[A-Z]+\b", choose_font, escape(synopsis))


def get_page_name(command: usage.Usage) -> str:
    return command.name.replace(" ", "-")


def format_reference(page: str) -> str:
    return f".BR {escape(page)} ({3 if page == 'capture' else 1})"


def write_page(command: usage.Usage, prose: str, footer: str) -> str:
    """`prose` is the description, and then any sections that follow the options."""
    name = get_page_name(command)
    description, mark, sections = prose.partition(".SH ")
    purpose = command.summary.split(". ")[0].rstrip(".")
    lines = [f'.TH {escape(name.upper())} 1 {footer} "User Commands"', ".nh", ".ad l",
             ".SH NAME", f"{name} \\- {escape(purpose[0].lower() + purpose[1:])}",
             ".SH SYNOPSIS", f".B {escape(command.name)}", format_synopsis(command.synopsis),
             ".SH DESCRIPTION", description.strip() or escape(purpose + ".")]

    if command.subcommands:
        lines.append(".SH SUBCOMMANDS")
    for word, summary in command.subcommands.items():
        lines += [".TP", format_reference(f"{name}-{word}"), escape(summary + ".")]

    lines.append(".SH OPTIONS")
    for option in command.options:
        value = f"={option.placeholder}" if option.placeholder else ""
        lines += [".TP", format_synopsis(", ".join(option.spellings) + value),
                  escape(option.description + ".")]

    if sections:
        lines.append(mark + sections.strip())
    others = [page for page in ("prof-trace", "prof-viewer", "capture") if page != name]
    return "\n".join([*lines, ".SH SEE ALSO", ",\n".join(map(format_reference, others))]) + "\n"


def main(help_path: str, prose_path: str, version: str, *outputs: str) -> None:
    commands = {get_page_name(command): command for command in usage.read(Path(help_path))}
    opening, *parts = PAGE.split(Path(prose_path).read_text(encoding="utf-8"))
    prose = dict(zip(parts[::2], parts[1::2]))
    footer = f'{DATE.findall(opening)[0]} "prof-viewer {version}"'

    for path in map(Path, outputs):
        path.write_text(write_page(commands[path.stem], prose.get(path.stem, ""), footer), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
