"""Decodes a raw (self-recorded) file."""

import struct
from collections import namedtuple

from . import records
from .model import require

SIGNATURE = b"\x89PVTRC\r\n" + struct.pack("<II", 1, 1)
HEADER = struct.Struct("<16xIIQIIIIQQIIQQQ4Q4I4Q80x128s128s")
Header = namedtuple("Header", "version header_size size state failure pid clock frequency given_frequency "
                              "rank device n_lost n_unnamed wall origin_ticks origin_ns end_ticks end_ns "
                              "start_sum clock_sum end_sum is_snapshot oldest_ticks "
                              "sidecar_token run_id header_sum name host")
BLOCK_HEADER = struct.Struct("<4I2Q")
SITES, CHUNK = 1, 2
MONOTONIC = 1


def pack_words(*numbers):
    return struct.pack(f"<{len(numbers)}Q", *(number % 2**64 for number in numbers))


def check(checksum, what, *parts):
    value = 1
    for part in parts:
        value = records.hash_bytes(value, part) or 1
    require(checksum in (0, value), what)


def check_header(h):
    check(h.start_sum, "the start", pack_words(h.header_size, h.pid, h.frequency, h.rank, h.device, h.wall,
                                               h.origin_ticks, h.origin_ns), h.name, h.host)
    check(h.clock_sum, "the clock", pack_words(h.clock, h.given_frequency, h.is_snapshot, h.oldest_ticks))
    check(h.end_sum, "the end", pack_words(h.end_ticks, h.end_ns))


def check_chunk_checksum(chunk):
    starts = chunk.epoch << 32 | chunk.thread, chunk.sequence, chunk.tid, chunk.base
    checked_words = chunk.words[:chunk.checksum_word % 2**32]
    sums = (start + sum(checked_words[i::4]) for i, start in enumerate(starts))
    check(chunk.checksum_word >> 32, "a chunk", pack_words(*sums))


def make_sampled_clock(header, clock_samples):
    """Each line is its first ticks, the ticks and time of a point on it, and its slope."""
    lines = [[0, header.origin_ticks, 0, 1e9 / header.frequency]]
    previous_ticks, previous_time, suspended = header.origin_ticks, 0, 0
    for ticks, ns in clock_samples:
        first, start, slope = lines[-1][-3:]
        time = ns - header.origin_ns + suspended
        if ns == 0 or ticks <= previous_ticks:
            continue

        excess = (ticks - first) * slope - (time - start)
        is_step = abs(excess) > 10**7 + max(time - start, 0) / 1000
        if is_step and 0 < time - previous_time < excess:
            lines.append([(previous_ticks + ticks) // 2, ticks, time, slope])
        elif is_step:
            suspended, time = suspended + max(int(excess), 0), time + max(int(excess), 0)
            lines.append([ticks, ticks, time, slope])
        elif time - start >= 2 * 10**7:
            lines[-1][3] = (time - start) / (ticks - first)
            lines.append([ticks, ticks, time, lines[-1][3]])
        previous_ticks, previous_time = ticks, time

    def to_ns(ticks):
        _, first, start, slope = next((line for line in reversed(lines) if line[0] <= ticks), lines[0])
        return start + int((ticks - first) * slope)

    return to_ns


def choose_clock(header, chunks, clock_samples):
    if header.given_frequency:
        return records.make_fixed_rate_clock(header.given_frequency, max(chunks[0].base, header.oldest_ticks))
    if header.clock == MONOTONIC:
        return lambda ticks: ticks - header.origin_ns
    return make_sampled_clock(header, clock_samples + [(header.end_ticks, header.end_ns)])


def read(data):
    header = Header(*HEADER.unpack_from(data))
    require(header.version == 1 and header.size <= len(data), "the file's header")
    check_header(header)
    check(header.header_sum, "the whole header", data[:168], data[176:256])
    table, chunks, clock_samples, seen = bytearray(), [], [], set()
    offset = header.header_size
    while (offset := -(-offset // 64) * 64) < header.size:
        kind, size, table_offset, checksum, *clock_sample = BLOCK_HEADER.unpack_from(data, offset)
        offset += BLOCK_HEADER.size
        sites = data[offset:offset + size] if kind == SITES else b""
        check(checksum, "a block", BLOCK_HEADER.pack(kind, size, table_offset, 0, *clock_sample), sites)
        seen.add(("raw block", kind))
        if kind == SITES:
            table = table.ljust(table_offset + size, b"\0")
            table[table_offset:table_offset + size] = sites
        elif kind == CHUNK:
            chunks.append(records.read_chunk(data, offset))
            check_chunk_checksum(chunks[-1])
            check(struct.unpack_from("<Q", data, offset + 120)[0], "a chunk's header",
                  bytes(4) + data[offset + 4:offset + 120] + bytes(8) + data[offset + 128:offset + 256])
            clock_samples.append(clock_sample)
        offset += size

    trace = records.read(table, chunks, choose_clock(header, chunks, clock_samples),
                         header.oldest_ticks if header.is_snapshot else None)
    trace.origin = header.wall, header.origin_ns
    trace.hosts.add(records.to_text(header.host))
    trace.seen |= seen | {("raw state", header.state), ("clock", header.clock)}
    trace.seen |= {("raw", name) for name in ("failure", "is_snapshot", "oldest_ticks")
                   if getattr(header, name)}
    return trace
