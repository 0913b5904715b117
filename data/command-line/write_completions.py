"""write_completions.py HELP PROGRAM TEMPLATE OUT: fills in a shell's template with a program's options."""

import shlex
import sys
from pathlib import Path

import usage

# Used by all templates. Prints each process's pid and name, separated by a tab.
LIST_PROCESSES = ("LC_ALL=C.UTF-8 prof-trace list 2>/dev/null | "
                  "LC_ALL=C sed -nE 's/^ *([0-9]+)  +/\\1\\t/; T; s/  .*//; p'")


def write_bash(function: str, commands: list[usage.Usage]) -> list[str]:
    lines = []
    for command in commands:
        values = " ".join(f"[{spelling}]={shlex.quote(' '.join([option.value_kind, *option.choices]))}"
                          for option in command.options if option.value_kind for spelling in option.spellings)
        options = " ".join(f"--{option.name}" for option in command.options)
        lines += [f"    {shlex.quote(command.subcommand)})",
                  f"      subcommands=({' '.join(command.subcommands)})",
                  f"      options=({options})",
                  f"      values=({values})",
                  f"      argument={command.argument_kind}",
                  f"      takes_command={str(command.takes_command).lower()}",
                  "      ;;"]
    return lines


def write_zsh(function: str, commands: list[usage.Usage]) -> list[str]:
    actions = {"file": "_files", "process": f"{function}_processes", "host": "_hosts", "text": " ",
               "program": "_command_names -e"}

    def describe(option: usage.Option, spelling: str) -> str:
        text = option.description.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")
        if not option.value_kind:
            return f"{spelling}[{text}]"
        action = actions.get(option.value_kind, f"({' '.join(option.choices)})")
        return f"*{spelling}{'=' * spelling.startswith('--')}[{text}]:{option.placeholder}:{action}"

    lines = []
    for command in commands:
        specs = [describe(option, spelling) for option in command.options for spelling in option.spellings]
        specs += [f"*:{kind}:{actions[kind]}" for kind in [command.argument_kind] if kind]
        subcommands = [f"{word}:{summary}" for word, summary in command.subcommands.items()]
        lines += [f"    {shlex.quote(command.subcommand)})",
                  f"      subcommands=({shlex.join(subcommands)})",
                  f"      specs=({shlex.join(specs)})",
                  f"      takes_command={str(command.takes_command).lower()}",
                  "      ;;"]
    return lines


def write_fish(function: str, commands: list[usage.Usage]) -> list[str]:
    # Without its first flag, which requires a value, each is also the rule for an operand of that kind.
    values: dict[str, list[str]] = {
        "": [], "text": ["-x"], "file": ["-r", "-F"], "process": ["-x", "-a", f"({function}_processes)"],
        "host": ["-x", "-a", "(__fish_print_hostnames)"],
        "program": ["-x", "-a", "(__fish_complete_command)"]}

    lines = []
    for command in commands:
        start = ["complete", "-c", command.program, "-n", f"{function}_is_at {command.subcommand}".strip()]
        rules = [["-a", word, "-d", summary] for word, summary in command.subcommands.items()]
        rules += [["-s", option.letter] * bool(option.letter) + ["-l", option.name, "-d", option.description]
                  + values.get(option.value_kind, ["-x", "-a", " ".join(option.choices)])
                  for option in command.options]
        rules += [values[kind][1:] for kind in [command.argument_kind] if kind]
        lines += [shlex.join(start + rule) for rule in rules]
    return lines


def main(help_path: str, program: str, template: str, output: str) -> None:
    commands = [command for command in usage.read(Path(help_path)) if command.program == program]
    function = "_" + program.replace("-", "_")
    write = {".bash": write_bash, ".zsh": write_zsh, ".fish": write_fish}[Path(template).suffixes[0]]
    text = Path(template).read_text(encoding="utf-8")

    for key, value in {"PROGRAM": program, "FUNCTION": function, "LIST_PROCESSES": LIST_PROCESSES,
                       "HAS_SUBCOMMANDS": str(len(commands) > 1).lower(),
                       "TABLE": "\n".join(write(function, commands))}.items():
        text = text.replace(f"@{key}@", value)
    Path(output).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
