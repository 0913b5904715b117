"""The segment, as a program left it. With no collector, it has times only if the program gave a frequency."""

import struct
from collections import namedtuple

from . import records
from .model import require

MAGIC = b"CAPTSEG\0"
Layout = namedtuple("Layout", "size states sites sites_size chunks n_small small_size n_large large_size")
# Offsets in the header.
VERSION, PID, GIVEN_FREQUENCY = 8, 12, 24
ACTIVE_EPOCH, LAST_EPOCH, FLIGHT_TICKS, OLDEST_TICKS = 256, 260, 272, 536
FREE, CLAIMED, ACTIVE, RETIRED, RETAINED = range(5)
COLLECTOR_LOCK, PROGRAM_LOCK = 0, 1


def get(data, offset, size):
    return int.from_bytes(data[offset:offset + size], "little")


def read_layout(data):
    return Layout(*struct.unpack_from("<5Q4I", data, 64))


def get_states(data):
    layout = read_layout(data)
    return data[layout.states:layout.states + layout.n_small + layout.n_large]


def read(data):
    require(get(data, VERSION, 4) == 1, "the segment's version")
    layout = read_layout(data)
    chunks, offset = [], layout.chunks
    for i, state in enumerate(get_states(data)):
        if state >= ACTIVE:
            chunks.append(records.read_chunk(data, offset))
        offset += layout.small_size if i < layout.n_small else layout.large_size
    chunks = sorted((chunk for chunk in chunks if chunk.epoch == get(data, LAST_EPOCH, 4)),
                    key=lambda chunk: (chunk.thread, chunk.sequence))

    oldest_ticks = get(data, OLDEST_TICKS, 8)
    origin = max(min(chunk.base for chunk in chunks), oldest_ticks)
    trace = records.read(data[layout.sites:layout.sites + layout.sites_size], chunks,
                         records.make_fixed_rate_clock(get(data, GIVEN_FREQUENCY, 8), origin),
                         oldest_ticks if get(data, FLIGHT_TICKS, 8) else None)
    trace.seen |= {("state", state) for state in get_states(data)}
    return trace
