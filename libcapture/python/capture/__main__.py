"""python -m capture: runs a program with the call tracer.

It replaces itself with a new interpreter, so that the program has the __main__, sys.argv, sys.path and
tracebacks that it would have alone.
"""

from __future__ import annotations

import argparse
import os
import signal
import sys

from . import _probes, _tracer
from ._collector import find_prof_trace
from ._error import Error

# Importing typing would add to the start-up time of every traced program.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn as _NoReturn

# Native stacks would show only the interpreter below each Python call.
_RECORD_OPTIONS = ["--sample-rate=0"]


def _create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m capture", allow_abbrev=False,
        usage="%(prog)s [OPTION…] (SCRIPT | -m MODULE | -c CODE) [ARG…]\n"
              "       %(prog)s [OPTION…] --attach PID",
        description="Record each Python and C call of a program as a zone.")
    parser.add_argument("-o", "--output", metavar="FILE",
                        help="the trace to write; by default NAME.pvtrace, unless prof-viewer or prof-trace "
                             "has launched this command")
    parser.add_argument("--attach", metavar="PID", type=int,
                        help="trace a running interpreter until Ctrl+C; needs Python 3.14")
    parser.add_argument("--duration", metavar="TIME", help="with --attach, stop after this time, such as 5s")
    parser.add_argument("--include", metavar="PATTERNS", action="append", default=[],
                        help="trace only these modules, functions or paths, such as app,lib.db.*,./src")
    parser.add_argument("--exclude", metavar="PATTERNS", action="append", default=[],
                        help="do not trace these; their time counts for their callers")
    parser.add_argument("--max-depth", "--depth", metavar="N", type=int, help="omit calls nested deeper")
    parser.add_argument("--min-duration", metavar="TIME", default=0, help="omit shorter calls, as in 10us")
    parser.add_argument("--version", action="version", version=f"capture {_probes.__version__}")
    return parser


def _split_arguments(parser: argparse.ArgumentParser, arguments: list[str]) -> tuple[list[str], list[str]]:
    """Returns our options, and the program's command line, which starts at its script, -m or -c."""
    options_with_values = {option for action in parser._actions if action.nargs != 0
                           for option in action.option_strings}
    index = 0
    while index < len(arguments) and arguments[index].startswith("-") and arguments[index] != "-":
        if arguments[index] == "--":
            return arguments[:index], arguments[index + 1:]
        if arguments[index].startswith(("-m", "-c")):
            break
        index += 2 if arguments[index] in options_with_values else 1

    return arguments[:index], arguments[index:]


def _get_default_output(program: list[str]) -> str:
    if program[0].startswith("-m"):
        return f"{''.join(program[:2])[2:] if program[0] == '-m' else program[0][2:]}.pvtrace"

    name = "" if program[0].startswith("-") else os.path.basename(os.path.abspath(program[0]))
    return f"{os.path.splitext(name)[0] or 'python'}.pvtrace"


def _list_interpreter_options() -> list[str]:
    if sys.flags.ignore_environment or sys.flags.no_site:
        raise Error("cannot trace an interpreter that has -E, -I or -S. Use capture.trace_calls() there")

    # Python 3.9 lacks orig_argv.
    command = getattr(sys, "orig_argv", [])
    options = command[1:len(command) - len(sys.argv) + 1]
    if options[-1:] == ["capture"]:
        options.pop()
    # What remains of the last word, such as -u of -um, precedes the m.
    flags = options.pop().partition("m")[0] if options else "-"
    return options + ([flags] if flags != "-" else [])


def _execute(command: list[str], environment: dict[str, str]) -> _NoReturn:
    # Python ignores these, which the command would inherit.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execve(command[0], command, {**os.environ, **environment})


def _launch(program: list[str], output: str | None, options: _tracer.Options) -> _NoReturn:
    if not program[0].startswith("-") and not os.path.exists(program[0]):
        raise Error(f"cannot open “{program[0]}”: there is no such file")

    command = [sys.executable, *_list_interpreter_options(), *program]
    environment = _tracer.get_child_environment(options)
    if output is None and _probes.is_recording():
        _execute(command, environment)

    output = output or _get_default_output(program)
    prof_trace = find_prof_trace()
    if prof_trace is not None:
        _execute([prof_trace, "record", f"--output={output}", *_RECORD_OPTIONS, "--", *command], environment)

    print(f"capture: recording to {output}, and each child process to a file beside it. "
          "Reports need prof-trace or prof-viewer.", file=sys.stderr, flush=True)
    _execute(command, {**environment, "CAPTURE_OUTPUT": os.path.abspath(output).replace("%", "%%")})


def _attach_to(pid: int, output: str | None, duration: str | None, options: _tracer.Options) -> _NoReturn:
    from . import _attach

    prof_trace = find_prof_trace()
    if prof_trace is None:
        raise Error("--attach needs prof-trace, which is not installed")

    _attach.start_remote_tracer(pid, options)
    _execute([prof_trace, "record", f"--output={output or f'python.{pid}.pvtrace'}", f"--attach={pid}",
              *_RECORD_OPTIONS, *([f"--duration={duration}"] if duration else [])], {})


def main() -> None:
    parser = _create_parser()
    own_arguments, program = _split_arguments(parser, sys.argv[1:])
    arguments = parser.parse_args(own_arguments)

    if bool(program) == (arguments.attach is not None):
        parser.error("give either a script, -m MODULE or -c CODE, or else --attach PID")
    if program and arguments.duration is not None:
        parser.error("--duration requires --attach")

    try:
        options = _tracer.parse_options(arguments.include, arguments.exclude, arguments.max_depth,
                                        arguments.min_duration)
    except ValueError as error:
        parser.error(str(error))

    try:
        if program:
            _launch(program, arguments.output, options)
        _attach_to(arguments.attach, arguments.output, arguments.duration, options)
    except Error as error:
        sys.exit(f"capture: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


if __name__ == "__main__":
    main()
