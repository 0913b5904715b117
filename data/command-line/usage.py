"""Parses the --help output of the programs.

It is read from help.txt, and not from the programs, which a cross build cannot run."""

import re
from pathlib import Path
from typing import NamedTuple

OPTION = re.compile(r"^  (?:-(\w), )?--([\w-]+)(?:=(\S+))? {2,}(.+)$", re.M)
SUBCOMMAND = re.compile(r"^  (\w[\w-]*) {2,}(.+)$", re.M)

# A list of words that ends a description, as in "One of: a, b" or "a (the default) or b".
CHOICES = re.compile(r"(?:^|: )([a-z][\w-]*(?:(?:, | or )[a-z][\w-]*)+)$")

VALUE_KINDS = {"FILE": "file", "OUT": "file", "BEFORE": "file", "PID|NAME": "process", "HOST": "host",
               "COMMAND": "program"}


class Option(NamedTuple):
    letter: str  # "" if it has none, and likewise the placeholder
    name: str
    placeholder: str
    description: str

    @property
    def spellings(self) -> list[str]:
        return [f"-{self.letter}"] * bool(self.letter) + [f"--{self.name}"]

    @property
    def choices(self) -> list[str]:
        match = CHOICES.search(re.sub(r" \(.*?\)", "", self.description))
        return re.split(", | or ", match[1]) if match and self.placeholder else []

    @property
    def value_kind(self) -> str:
        """"choice", "text", one of VALUE_KINDS, or "" if it takes no value."""
        if self.choices:
            return "choice"
        return self.placeholder and VALUE_KINDS.get(self.placeholder, "text")


class Usage(NamedTuple):
    program: str
    subcommand: str  # "" for the program itself
    synopsis: str  # without those two
    summary: str
    options: list[Option]
    subcommands: dict[str, str]  # their summaries

    @property
    def name(self) -> str:
        return f"{self.program} {self.subcommand}".strip()

    @property
    def argument_kind(self) -> str:
        """Of the arguments that are no option's value: one of VALUE_KINDS, or ""."""
        words = re.findall(r"[A-Z]+(?:\|[A-Z]+)?", re.sub(r"-[\w-]+ [A-Z|]+", "", self.synopsis))
        return next((VALUE_KINDS[word] for word in words if word in VALUE_KINDS), "")

    @property
    def takes_command(self) -> bool:
        return "-- COMMAND" in self.synopsis


def parse(name: str, text: str) -> Usage:
    program, _, subcommand = name.partition(" ")
    synopsis, summary, tables = text.split("\n\n", 2)

    return Usage(program, subcommand, synopsis.partition(name)[2].strip(), " ".join(summary.split()),
                 [Option(*fields) for fields in OPTION.findall(tables)], dict(SUBCOMMAND.findall(tables)))


def read(path: Path) -> list[Usage]:
    """Each program, followed by its subcommands."""
    parts = re.split(r"(?m)^\$ (.+) --help\n", path.read_text(encoding="utf-8"))

    return [parse(name, text) for name, text in zip(parts[1::2], parts[2::2])]
