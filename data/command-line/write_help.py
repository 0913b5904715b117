"""write_help.py OUT PROGRAM…: writes help.txt, from the --help of each program and of its subcommands."""

import os
import subprocess
import sys
from pathlib import Path

import usage


def collect_help(program: Path, *subcommand: str) -> str:
    name = " ".join([program.name, *subcommand])
    text = subprocess.check_output([str(program), *subcommand, "--help"], encoding="utf-8",
                                   env={**os.environ, "LC_ALL": "C.UTF-8", "LANGUAGE": "C"})
    subcommand_texts = [collect_help(program, word) for word in usage.parse(name, text).subcommands]

    return "\n".join([f"$ {name} --help\n{text.rstrip()}\n", *subcommand_texts])


if __name__ == "__main__":
    Path(sys.argv[1]).write_text("\n".join(collect_help(Path(path)) for path in sys.argv[2:]),
                                 encoding="utf-8")
