"""open(): queries and reports of a trace. _trace loads GLib, so it is imported only where it is used."""

from __future__ import annotations

import os

from ._error import Error, require_trace_library

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any as _Any, TypeVar as _TypeVar

    _Self = _TypeVar("_Self", bound="Trace")


class QueryError(Error):
    """A statement is invalid. `offset` is the index of the error in its text, or None."""

    def __init__(self, message: str, offset: int | None = None) -> None:
        super().__init__(message)
        self.offset = offset


class Trace:
    """A trace from open(). Its methods release the GIL, may run on any thread, and stop on Ctrl+C."""

    def __init__(self, *paths: str | os.PathLike[str], align_mark: str | None = None) -> None:
        if not paths:
            raise TypeError("a Trace needs at least one path")

        self._handle: object = None
        self._paths = tuple(os.fsencode(path) for path in paths)
        self._align_mark = align_mark
        self._open_files()
        self._paths = tuple(os.path.abspath(path) for path in self._paths)

    def _open_files(self) -> None:
        require_trace_library("capture.open()")
        from . import _trace

        self._handle = _trace.open_trace(self._paths, self._align_mark)
        self._pid = os.getpid()

    def _get_handle(self) -> object:
        # A forked child lacks the trace's threads.
        if self._handle is not None and self._pid != os.getpid():
            self._open_files()

        handle = self._handle
        if handle is None:
            raise Error("the trace is closed")
        return handle

    def query(self, sql: str) -> dict[str, list[_Any]]:
        """Run one SELECT, and return each column's values by name, as pandas.DataFrame() takes them.

        A value is an int, a float, a str, bytes or None. A repeated name gets a suffix, as in "name:1".
        """
        from . import _trace

        columns: dict[str, list[_Any]] = {}
        for name, values in _trace.query_trace(self._get_handle(), sql):
            unique_name, suffix = name, 0
            while unique_name in columns:
                suffix += 1
                unique_name = f"{name}:{suffix}"
            columns[unique_name] = values
        return columns

    def report(self, format: str = "tree", *, depth: int | None = None, min_share: float | None = None,
               match: str | None = None, focus: str | None = None, sort: str | None = None,
               thread: str | int | None = None, process: str | int | None = None, from_ns: int | None = None,
               to_ns: int | None = None, reverse: bool = False, per_process: bool = False,
               merge_threads: bool = False, bottom_up: bool = False, hot_path: bool = False,
               percentiles: bool = False, samples: bool = False) -> str:
        """A text format such as "tree", "table", "json" or "html", with the options of prof-trace report."""
        from . import _trace

        options = {
            "depth": depth, "min_share": None if min_share is None else float(min_share), "match": match,
            "focus": focus, "sort": sort, "thread": None if thread is None else str(thread),
            "process": None if process is None else str(process),
            "from_ns": None if from_ns is None else int(from_ns),
            "to_ns": None if to_ns is None else int(to_ns), "reverse": reverse, "per_process": per_process,
            "merge_threads": merge_threads, "bottom_up": bottom_up, "hot_path": hot_path,
            "percentiles": percentiles, "samples": samples}
        return _trace.report_trace(self._get_handle(), format,
                                   {key: value for key, value in options.items() if value is not None})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a trace for prof-viewer to open."""
        from . import _trace

        _trace.save_trace(self._get_handle(), os.fsencode(path))

    def export(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Write one report. By default the path's extension selects the format."""
        from . import _trace

        _trace.export_trace(self._get_handle(), os.fsencode(path), format)

    def export_all(self, directory: str | os.PathLike[str], /, name: str | None = None) -> None:
        """Write every report into `directory`, as NAME.txt, NAME.csv and so on."""
        from . import _trace

        _trace.export_all_reports(self._get_handle(), os.fsencode(directory), name)

    def close(self) -> None:
        """Release the files, once the calls that are running have returned."""
        self._handle = None

    def __str__(self) -> str:
        return self.report()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def open(*paths: str | os.PathLike[str], align_mark: str | None = None) -> Trace:
    """Open any file that `prof-trace report` opens. Several files, or a directory, are merged.

    `align_mark` names a mark that all of them recorded at the same time; by default their clocks align them.
    """
    return Trace(*paths, align_mark=align_mark)
