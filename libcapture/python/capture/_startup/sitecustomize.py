"""Starts the call tracer in an interpreter whose PYTHONPATH has this directory, and then steps aside."""

import os
import sys

_DIRECTORY = os.path.dirname(os.path.abspath(__file__))


def _import_original() -> None:
    """Runs the sitecustomize module that this one hides, if there is one."""
    own_module = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", own_module)


def _start_tracer(encoded_options: str) -> None:
    # The package may be outside this interpreter's path, or be built for another interpreter.
    sys.path.insert(0, os.path.dirname(os.path.dirname(_DIRECTORY)))
    try:
        import capture
    except ImportError as error:
        print(f"capture: cannot trace the calls of {sys.executable}: {error}", file=sys.stderr)
        return
    finally:
        del sys.path[0]

    capture._tracer.start_at_startup(encoded_options)


sys.path[:] = [path for path in sys.path if os.path.abspath(path) != _DIRECTORY]
try:
    _import_original()
finally:
    if os.environ.get("CAPTURE_PYTHON_CALLS"):
        _start_tracer(os.environ["CAPTURE_PYTHON_CALLS"])
