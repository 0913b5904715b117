"""check-includes.py FILE…: fails if an include violates the module order of docs/architecture.md.

Run it from the root of the source tree."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class Module(NamedTuple):
    dependencies: set[str]  # the other modules that it may include
    libraries: set[str]


# In each list, a module may include only the modules before it.
TRACE_MODULES = [f"libcapture/{name}" for name in (
    "base", "format", "index", "trace", "writer", "query", "analysis", "sql", "edit", "symbols", "remote",
    "observe", "record", "import", "load", "report", "export")]
SESSION_MODULES = [f"viewer/session/{name}" for name in ("core", "source", "timeline", "tabs", "inspector")]
UI_MODULES = [f"viewer/ui/{name}" for name in (
    "accessibility", "widgets", "timeline", "inspector", "tabs", "start", "app")]

PUBLIC_HEADERS = "libcapture/include"
PROBE = "libcapture/probe"
LIBCAPTURE = {PUBLIC_HEADERS, *TRACE_MODULES}

LIBRARY_PATTERNS = {
    "GLib": r"gio/|glib|gobject/|gmodule",
    "compression": r"zstd|zlib\.|libdeflate|lzma\.",
    "elfutils": r"elfutils/|dwarf\.|gelf\.|libelf",
    "OTF2": r"otf2/",
    "SQLite": r"sqlite3",
    "cairo": r"cairo|pango/",
    "GTK": r"gtk|gdk|gsk|adwaita|epoxy/",
    "Python": r"Python\.|frameobject",
    "MPI": r"mpi\.",
}

# The public header of libcapture-trace needs GLib, so the libc-only modules may not include it.
TRACE_HEADER = Path(PUBLIC_HEADERS, "capture-trace.h")
LIBC_MODULES = {PUBLIC_HEADERS, PROBE, "libcapture/hooks"}

INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')


def create_layers(names: list[str], dependencies: set[str], libraries: set[str]) -> dict[str, Module]:
    return {name: Module(dependencies | set(names[:index]), set(libraries))
            for index, name in enumerate(names)}


MODULES = {
    PUBLIC_HEADERS: Module(set(), set()),
    PROBE: Module({PUBLIC_HEADERS}, set()),
    "libcapture/hooks": Module({PUBLIC_HEADERS, PROBE}, set()),
    "libcapture/python": Module({PUBLIC_HEADERS}, {"Python"}),
    "libcapture/examples": Module({PUBLIC_HEADERS}, {"MPI", "compression"}),
    **create_layers(TRACE_MODULES, {PUBLIC_HEADERS}, {"GLib", "compression"}),
    "viewer/cli": Module(LIBCAPTURE, {"GLib"}),
    **create_layers(SESSION_MODULES, LIBCAPTURE, {"GLib"}),
    "viewer/paint": Module({*LIBCAPTURE, *SESSION_MODULES}, {"GLib", "cairo"}),
    **create_layers(UI_MODULES, {*LIBCAPTURE, *SESSION_MODULES, "viewer/paint"}, {"GLib", "cairo", "GTK"}),
}
MODULES["libcapture/sql"].libraries.add("SQLite")
MODULES["libcapture/symbols"].libraries.add("elfutils")
MODULES["libcapture/symbols"].dependencies.add(PROBE)
MODULES["libcapture/record"].dependencies.add(PROBE)
MODULES["libcapture/export"].libraries.add("OTF2")


def find_module(path: Path) -> str | None:
    """A subdirectory that is no module itself belongs to the module that contains it."""
    return next((str(parent) for parent in path.parents if str(parent) in MODULES), None)


def find_header(name: str, includer: Path) -> Path | None:
    for directory in (includer.parent, Path(PUBLIC_HEADERS), Path("libcapture"), Path("viewer")):
        if (directory / name).is_file():
            return (directory / name).resolve().relative_to(Path.cwd())
    return None


def find_violation(path: Path, module: str, name: str) -> str | None:
    """Returns the reason why `path`, a file of `module`, may not include `name`, or None if it may."""
    header = find_header(name, path)

    if header is None:
        for library, pattern in LIBRARY_PATTERNS.items():
            if re.match(pattern, name) and library not in MODULES[module].libraries and path != TRACE_HEADER:
                return f"{module} may not use {library}"
    elif header == TRACE_HEADER and module in LIBC_MODULES:
        return f"{module} may not use GLib"
    elif (owner := find_module(header)) != module:
        if owner not in MODULES[module].dependencies:
            return f"{module} may not include {owner}"
        if header.name.endswith("-private.h"):
            return f"it is private to {owner}"
    return None


def list_violations(path: Path) -> Iterator[str]:
    module = find_module(path)
    if module is None:
        yield f"{path}: {path.parent} is not a module: add it to {Path(__file__).name}"
        return

    for line_number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        match = INCLUDE.match(line)
        if match and (reason := find_violation(path, module, match[1])):
            yield f"{path}:{line_number}: {match[1]}: {reason}"


def main() -> None:
    violations = [violation for name in sys.argv[1:] for violation in list_violations(Path(name))]
    sys.exit("\n".join(violations) or 0)


if __name__ == "__main__":
    main()
