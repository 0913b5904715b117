"""Starts the call tracer in another interpreter, through sys.remote_exec()."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
import time

from ._error import Error
from ._tracer import PACKAGE_DIRECTORY, Options, encode_options

_POLL_INTERVAL_S = 0.01
_NOTICE_DELAY_S = 2

# Runs in the target, and reports through a file so that the target prints nothing.
_SCRIPT = """\
def start():
    import os, sys
    sys.path.append({parent!r})
    try:
        import capture._tracer
        capture._tracer.start_attached({options!r})
        status = ""
    except Exception as error:
        status = f"{{type(error).__name__}}: {{error}}"
    finally:
        sys.path.pop()
    try:
        with open({status_path!r} + ".new", "w", errors="replace") as file:
            file.write(status)
        os.rename({status_path!r} + ".new", {status_path!r})
    except OSError:
        pass
start()
"""


def _wait_for_status(pid: int, path: str) -> str:
    notice_time = time.monotonic() + _NOTICE_DELAY_S
    while not os.path.exists(path):
        if not os.path.exists(f"/proc/{pid}/exe"):
            raise Error(f"process {pid} has exited")
        if time.monotonic() > notice_time:
            print(f"capture: waiting for the main thread of pid {pid} to run Python code", file=sys.stderr)
            notice_time = float("inf")
        time.sleep(_POLL_INTERVAL_S)

    with open(path) as file:
        return file.read()


def start_remote_tracer(pid: int, options: Options) -> None:
    """Returns once the tracer runs. It stops by itself when a recording of the process ends."""
    remote_exec = getattr(sys, "remote_exec", None)
    if remote_exec is None:
        raise Error(f"--attach needs Python 3.14 or later, not {sys.version.split()[0]}, on both sides. "
                    f"“prof-trace record --attach {pid}” gives native stack samples of any process")

    directory = tempfile.mkdtemp(prefix="capture-attach-")
    script_path = os.path.join(directory, "start.py")
    status_path = os.path.join(directory, "status")
    with open(script_path, "w", encoding="utf-8") as script:
        script.write(_SCRIPT.format(parent=os.path.dirname(PACKAGE_DIRECTORY), status_path=status_path,
                                    options=encode_options(options)))

    try:
        owner = os.stat(f"/proc/{pid}").st_uid
        if os.geteuid() == 0:
            os.chown(script_path, owner, -1)
            os.chown(directory, owner, -1)
        remote_exec(pid, script_path)
        status = _wait_for_status(pid, status_path)
    except KeyboardInterrupt:
        # The request cannot be withdrawn, and the target would print an error for a missing script.
        os.close(os.open(script_path, os.O_WRONLY | os.O_TRUNC | os.O_NOFOLLOW))
        raise
    except FileNotFoundError:
        status = "there is no such process"
    except (OSError, RuntimeError, Error) as error:
        status = str(error)

    shutil.rmtree(directory, ignore_errors=True)
    if status:
        raise Error(f"cannot attach to process {pid}: {status}")
