"""Mark a program's work for prof-viewer.

    with capture.zone("parse"):
        ...

Nothing is recorded until prof-viewer, prof-trace, CAPTURE_OUTPUT or a Profiler asks for it.
"""

from ._error import Error
from ._probes import __version__ as __version__  # noqa: F401
from ._probes import (Span, Timer, Zone, attribute, counter, data, flow_in, flow_out, frame, is_recording,
                      log, mark, set_thread_name, snapshot, work, zone)
from ._profiler import Profiler
from ._results import QueryError, Trace
from ._results import open as open  # noqa: F401
from ._tracer import trace_calls

__all__ = ["Error", "Profiler", "QueryError", "Span", "Timer", "Trace", "Zone", "attribute", "counter",
           "data", "flow_in", "flow_out", "frame", "is_recording", "log", "mark", "set_thread_name",
           "snapshot", "span", "trace_calls", "work", "zone"]

span = Span
