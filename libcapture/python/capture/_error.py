"""The package's exception, and the check for its optional extension module."""

from __future__ import annotations


class Error(Exception):
    """A trace could not be recorded, read, queried or written."""


def require_trace_library(feature: str) -> None:
    """Raise Error, with the remedy, unless capture._trace can be imported."""
    try:
        __import__("capture._trace")
    except ModuleNotFoundError:
        raise Error(f"{feature} needs libcapture-trace, which this installation was built without. "
                    "Install GCC 16 and the development files of GLib, zstd, zlib, libdeflate, libdw, "
                    "liblzma and SQLite, and then reinstall. Recording works without them") from None
    except ImportError as error:
        raise Error(f"{feature} needs libcapture-trace, which cannot be loaded: {error}") from None
