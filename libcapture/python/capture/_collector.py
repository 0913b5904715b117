"""Finds the prof-trace that belongs with this package."""

from __future__ import annotations

import os

from ._tracer import PACKAGE_DIRECTORY


def _find_in_directories(directories: list[str]) -> str | None:
    paths = (os.path.normpath(os.path.join(os.path.abspath(directory), "prof-trace"))
             for directory in directories)
    return next((path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)), None)


def find_prof_trace() -> str | None:
    """Looks in the build tree, then in the prefix that has this package, and then on PATH."""
    path = _find_in_directories([os.path.join(PACKAGE_DIRECTORY, "../../../viewer/cli"),
                                 os.path.join(PACKAGE_DIRECTORY, "../../../../bin")])
    if path is not None:
        return path

    import sysconfig

    return _find_in_directories([sysconfig.get_path("scripts"), *os.get_exec_path()])
