"""holder.py FILE: impersonates the program that wrote this segment, so that a real collector can record it.

Launched by a collector, it registers and ends. Otherwise it prints a line, and ends when its input does."""

import fcntl
import mmap
import os
import socket
import struct
import sys
import time

from reader import segment


def lock(fd, byte):
    fcntl.fcntl(fd, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, byte, 1, 0))


def put(memory, offset, number):
    struct.pack_into("<I", memory, offset, number)


def share(data):
    fd = os.memfd_create("libcapture", os.MFD_ALLOW_SEALING)
    os.write(fd, data)
    fcntl.fcntl(fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL)
    lock(fd, segment.PROGRAM_LOCK)
    # This duplicates the descriptor, as any program might, and the collector must see that the two are one.
    memory = mmap.mmap(fd, len(data))
    put(memory, segment.PID, os.getpid())
    return fd, memory


def register(fd, path):
    collectors = os.open(f"/proc/self/fd/{fd}", os.O_RDWR)
    lock(collectors, segment.COLLECTOR_LOCK)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as session:
        session.connect(path)
        socket.send_fds(session, [b"\0"], [collectors])


def wait_for_attach(memory):
    """Resets the segment to idle. Its chunks are marked active, or the collector would free them."""
    states, first = segment.get_states(memory), segment.read_layout(memory).states
    memory[first:first + len(states)] = bytes(min(state, segment.ACTIVE) for state in states)
    put(memory, segment.ACTIVE_EPOCH, 0)
    put(memory, segment.LAST_EPOCH, 0)
    print("ready", flush=True)

    while segment.get(memory, segment.ACTIVE_EPOCH, 4) == 0:
        time.sleep(0.002)
    memory[first:first + len(states)] = states


def main():
    with open(sys.argv[1], "rb") as file:
        fd, memory = share(file.read())

    if "CAPTURE_SESSION" in os.environ:
        register(fd, os.environ["CAPTURE_SESSION"])
        return

    if segment.get(memory, segment.FLIGHT_TICKS, 8):
        print("ready", flush=True)
    else:
        wait_for_attach(memory)
    sys.stdin.read()


if __name__ == "__main__":
    main()
