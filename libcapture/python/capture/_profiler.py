"""Profiler: one interval of the recording of this process. Its dependencies are imported on first use."""

from __future__ import annotations

import os

from ._error import Error, require_trace_library
from ._results import Trace

_MAX_FILE_STEM_LENGTH = 48


class Profiler(Trace):
    """Records this process and its descendants, from now until stop() or the end of its `with`.

    Any number may record at once. str() gives the call tree. That, the other reports and query() are
    available at any time, on any thread.
    """

    def __init__(self, name: str = "") -> None:
        if not isinstance(name, str):
            raise TypeError(f"the name must be a str, not {type(name).__name__}")
        require_trace_library("a Profiler")
        from . import _recording

        self.name = name
        self._pid = os.getpid()
        self._trace: Trace | None = None
        self._recording: _recording.Recording | None = None
        self._recording, self._from_ns = _recording.join_recording(self)

    def _get_file_stem(self) -> str:
        stem = "".join(character if character.isalnum() or character in " -_." else "_"
                       for character in self.name[:_MAX_FILE_STEM_LENGTH])
        return stem.lstrip(".") or "trace"

    def _get_handle(self) -> object:
        from . import _recording

        if os.getpid() != self._pid:
            raise Error("this Profiler belongs to the parent process; a forked child must make its own")

        with _recording.lock:
            trace = self._trace
            if self._recording is not None:
                trace = self._recording.read_trace(self._from_ns, self._get_file_stem(), is_final=False)
        if trace is None:
            raise Error("the Profiler is closed, or its recording failed")
        return trace._get_handle()

    def _leave_recording(self, keeps_trace: bool) -> None:
        from . import _recording

        with _recording.lock:
            recording, self._recording = self._recording, None
            if recording is None or os.getpid() != self._pid:
                return

            recording.users.discard(self)
            is_final = not recording.users
            try:
                if keeps_trace:
                    self._trace = recording.read_trace(self._from_ns, self._get_file_stem(), is_final)
            finally:
                if is_final:
                    recording.close()

    def stop(self) -> None:
        """End the interval. Reports remain available."""
        self._leave_recording(keeps_trace=True)

    def close(self) -> None:
        """Stop, and discard the trace."""
        self._leave_recording(keeps_trace=False)
        self._trace = None

    def export_all(self, folder: str | os.PathLike[str], name: str | None = None) -> None:
        """Write every report into the directory `folder`. `name` defaults to the Profiler's."""
        super().export_all(folder, self._get_file_stem() if name is None and self.name else name)

    def __str__(self) -> str:
        return f"{self.name}\n{self.report()}" if self.name else self.report()

    def __exit__(self, *exception: object) -> None:
        self.stop()
