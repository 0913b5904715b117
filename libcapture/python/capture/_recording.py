"""The recording that a process's Profilers share. viewer/cli/pv-profiler-agent.h specifies the protocol."""

from __future__ import annotations

import contextlib
import os
import socket
import subprocess
import tempfile
import threading
import weakref

from . import _probes
from ._collector import find_prof_trace
from ._error import Error
from ._results import Trace

_SEGMENT_LINK = "/memfd:libcapture (deleted)"
_MAX_REPLY_SIZE = 65536

# The start time of the Profiler that started the recording.
_BEGINNING_NS = -1

# Serializes the requests.
lock = threading.RLock()

_current: weakref.ref[Recording] | None = None


def _open_segments(stack: contextlib.ExitStack) -> list[int]:
    """The collector cannot open them itself if this process has changed its user."""
    # A forked child has no segment until it reaches a probe.
    _probes.is_recording()

    descriptors = []
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            if os.readlink(f"/proc/self/fd/{name}") == _SEGMENT_LINK:
                descriptors.append(os.open(f"/proc/self/fd/{name}", os.O_RDWR))
                stack.callback(os.close, descriptors[-1])
    return descriptors


class Recording:
    """A connection to a collector, which exits when this is closed or freed. Hold `lock` to use it."""

    def __init__(self) -> None:
        self.users: weakref.WeakSet[object] = weakref.WeakSet()
        self._pid = os.getpid()
        self._request_number = 0
        self._socket, peer = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._socket.settimeout(None)

        with peer, contextlib.ExitStack() as stack:
            program = find_prof_trace()
            if program is None:
                raise Error("a Profiler needs prof-trace, which is neither beside this package nor on PATH")
            try:
                subprocess.run([program, "--profiler", str(os.getpid())], stdin=peer.fileno(), check=True,
                               stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True,
                               cwd="/", pass_fds=_open_segments(stack),
                               env={**os.environ, "CAPTURE_DISABLE": "1"})
            except (OSError, subprocess.CalledProcessError) as error:
                raise Error(f"cannot start the Profiler's collector: {error}") from None
        self._exchange(None)

    def _receive_reply(self) -> int:
        # A KeyboardInterrupt may have left the reply to an earlier request.
        while True:
            reply = self._socket.recv(_MAX_REPLY_SIZE).decode(errors="replace")
            if not reply:
                raise ConnectionResetError

            number, status, result = reply.split(" ", 2)
            if int(number) == self._request_number:
                if status != "+":
                    raise Error(result)
                return int(result)

    def _exchange(self, request: str | None) -> int:
        try:
            if request is not None:
                self._request_number += 1
                self._socket.send(os.fsencode(f"{self._request_number} {request}"), socket.MSG_NOSIGNAL)
            return self._receive_reply()
        except OSError:
            self.disconnect()
            raise Error("the Profiler's collector has exited") from None

    def read_trace(self, from_ns: int, name: str, is_final: bool) -> Trace:
        """Returns what was recorded after `from_ns`. With `is_final`, ends the recording."""
        with tempfile.TemporaryDirectory(prefix="capture-") as directory:
            path = os.path.join(directory, f"{name}.pvtrace")
            self._exchange(f"{'finish' if is_final else 'save'} {from_ns} {path}")
            return Trace(path)

    def read_time_ns(self) -> int:
        return self._exchange("sync 0 ")

    def is_open(self) -> bool:
        return self._socket.fileno() >= 0

    def disconnect(self) -> None:
        self._socket.close()

    def close(self) -> None:
        """Waits until the collector has released the segment, so that another can attach."""
        try:
            # A forked child shares the connection with its parent.
            if os.getpid() == self._pid:
                self._socket.shutdown(socket.SHUT_WR)
                while self._socket.recv(_MAX_REPLY_SIZE):
                    pass
        except OSError:
            pass
        finally:
            self.disconnect()

    def __del__(self) -> None:
        if hasattr(self, "_socket") and self.is_open():
            self.close()


def join_recording(user: object) -> tuple[Recording, int]:
    """Returns the recording, which it starts if there is none, and the present time in it."""
    global _current
    with lock:
        recording = _current() if _current is not None else None
        if recording is not None and recording.is_open():
            from_ns = recording.read_time_ns()
        else:
            recording, from_ns = Recording(), _BEGINNING_NS
            _current = weakref.ref(recording)
        recording.users.add(user)
        return recording, from_ns


def _reset_in_child() -> None:
    global lock
    lock = threading.RLock()
    recording = _current() if _current is not None else None
    if recording is not None:
        recording.disconnect()


os.register_at_fork(after_in_child=_reset_in_child)
