"""trace_calls(): the tracer's options, and their inheritance by child interpreters."""

from __future__ import annotations

import _thread
import marshal
import os
import sys

from . import _probes
from ._error import Error

# Importing typing and collections would take several times as long as importing this package.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable as _Iterable

# The include and exclude globs, the depth limit, and the minimum duration in seconds.
Options = tuple[tuple[bytes, ...], tuple[bytes, ...], int, float]

OPTIONS_VARIABLE = "CAPTURE_PYTHON_CALLS"
PACKAGE_DIRECTORY = os.path.dirname(os.path.abspath(__file__))
STARTUP_DIRECTORY = os.path.join(PACKAGE_DIRECTORY, "_startup")

_OWN_GLOBS = (b"capture._*", b"capture.Zone.*", b"capture.Span.*", b"capture.Timer.*")

# The options of the blocks that are active. The last one applies.
_active_options: list[Options] = []
_lock = _thread.allocate_lock()
_saved_environment: dict[str, str | None] = {}


def _escape_glob(text: str) -> str:
    return "".join(f"\\{character}" if character in "*?[\\" else character for character in text)


def _expand_pattern(pattern: str) -> list[str]:
    """A name also stands for the names within it, and a directory for its files."""
    if "/" not in pattern:
        return [f"*/{pattern}"] if pattern.endswith(".py") else [pattern, f"{pattern}.*"]

    if not pattern.startswith(("/", "*")):
        pattern = os.path.normpath(os.path.join(_escape_glob(os.getcwd()), os.path.expanduser(pattern)))
    return [pattern, f"{pattern.rstrip('/')}/*"]


def _parse_patterns(
        patterns: str | os.PathLike[str] | _Iterable[str | os.PathLike[str]]) -> tuple[bytes, ...]:
    texts = [patterns] if isinstance(patterns, (str, os.PathLike)) else patterns
    parts = [part.strip() for text in texts for part in (
        text.split(",") if isinstance(text, str) else [_escape_glob(os.path.abspath(text))])]
    return tuple(glob.encode(errors="backslashreplace") for part in parts if part
                 for glob in _expand_pattern(part))


def _parse_duration(duration: float | str) -> float:
    if not isinstance(duration, str):
        return float(duration)

    units = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1.0}
    text = duration.strip().lower()
    unit = next((unit for unit in units if text.endswith(unit)), "")
    try:
        return float(text[:-len(unit)]) * units[unit] if text != "0" else 0
    except ValueError:
        raise ValueError(f"the minimum duration needs a number and a unit (ns, us, ms or s), as in 10us, "
                         f"not {duration!r}") from None


def parse_options(include: str | _Iterable[str], exclude: str | _Iterable[str], max_depth: int | None,
                  min_duration: float | str) -> Options:
    min_duration_s = _parse_duration(min_duration)
    if max_depth is not None and max_depth < 1:
        raise ValueError(f"the depth limit must be at least 1, not {max_depth}")
    if not 0 <= min_duration_s <= 86400:
        raise ValueError(f"the minimum duration must be between 0 and a day, not {min_duration!r}")

    own_files = (f"{_escape_glob(PACKAGE_DIRECTORY)}/*".encode(errors="backslashreplace"),)
    return (_parse_patterns(include), _parse_patterns(exclude) + own_files + _OWN_GLOBS,
            min(max_depth or sys.maxsize, sys.maxsize), min_duration_s)


def encode_options(options: Options) -> str:
    # Every interpreter reads version 2.
    return marshal.dumps(options, 2).hex()


def decode_options(text: str) -> Options:
    options: Options = marshal.loads(bytes.fromhex(text))
    return options


def get_child_environment(options: Options) -> dict[str, str]:
    """The variables that make an interpreter start tracing, through _startup/sitecustomize.py."""
    paths = [path for path in [os.environ.get("PYTHONPATH", "")] if path]
    if STARTUP_DIRECTORY not in "".join(paths).split(os.pathsep):
        paths.insert(0, STARTUP_DIRECTORY)
    return {OPTIONS_VARIABLE: encode_options(options), "PYTHONPATH": os.pathsep.join(paths)}


def _update_environment() -> None:
    for name, value in _saved_environment.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    _saved_environment.clear()

    if _active_options:
        variables = get_child_environment(_active_options[-1])
        _saved_environment.update({name: os.environ.get(name) for name in variables})
        os.environ.update(variables)


def _start(options: Options, waits_for_program: bool = False, is_attached: bool = False) -> None:
    try:
        _probes._start_tracing(*options, waits_for_program, is_attached)
    except RuntimeError as error:
        raise Error(f"cannot trace calls: {error}") from None


def start_at_startup(encoded_options: str) -> None:
    import atexit

    _active_options.append(decode_options(encoded_options))
    atexit.register(_probes._stop_tracing)
    _start(_active_options[-1], waits_for_program=True)


def start_attached(encoded_options: str) -> None:
    """Trace until the recording ends. A program that traces itself keeps its own options."""
    if not _active_options:
        _start(decode_options(encoded_options), is_attached=True)


def _replace_lock() -> None:
    global _lock
    _lock = _thread.allocate_lock()


os.register_at_fork(after_in_child=_replace_lock)


class trace_calls:
    """A block in which each Python and C call, on any thread and in child interpreters, is a zone.

    `include` and `exclude` are globs of names, such as "json" or "app.db.*", or of paths. Calls deeper than
    `max_depth` are omitted, as are those shorter than `min_duration`, which is in seconds or like "10us".
    """

    def __init__(self, *, include: str | _Iterable[str] = (), exclude: str | _Iterable[str] = (),
                 max_depth: int | None = None, min_duration: float | str = 0) -> None:
        self._options = parse_options(include, exclude, max_depth, min_duration)

    def __enter__(self) -> trace_calls:
        with _lock:
            # The tracer is stopped while os.environ runs, so that its calls are not traced.
            _probes._stop_tracing()
            _active_options.append(self._options)
            _update_environment()
            try:
                _start(self._options)
            except Error:
                _active_options.pop()
                _update_environment()
                raise
        return self

    def __exit__(self, *exception: object) -> None:
        with _lock:
            _probes._stop_tracing()
            _active_options.reverse()
            _active_options.remove(self._options)
            _active_options.reverse()
            _update_environment()
            if _active_options:
                _start(_active_options[-1])
