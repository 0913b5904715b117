"""Sites, chunks and records, which a segment and a raw file have in common."""

import struct
from collections import defaultdict, namedtuple
from fractions import Fraction
from functools import cache
from itertools import takewhile

from .model import Site, Thread, Trace, require
from .pairing import (ATTRIBUTE_ID_INTEGER, ATTRIBUTE_ID_TEXT, ATTRIBUTE_INTEGER, ATTRIBUTE_TEXT, BEGIN, DATA,
                      DATA_ID, DATA_ID_REAL, DATA_REAL, END, FLOW_IN, FLOW_OUT, FUNCTION, LOG, LOG_FORMAT,
                      LOST_ZONE, SCOPE, START, WORK, ProbeRecord, Zones, pair_process, to_signed)
from .payloads import HAS_SCOPE, Payload, format_line, read_attribute, to_real, to_words

CHUNK_HEADER = struct.Struct("<10I6Q40x128s")
Chunk = namedtuple("Chunk", "n_records n_held epoch thread sequence tid flags n_ends n_begins n_values "
                            "base gap end n_lost n_reported checksum_word name words")
DROP_COUNT, HIT, LEAVE, PAYLOAD = range(4)
EXITED, SYSTEM_NAME, FORKED = 1, 2, 4
EVENT_KINDS = {**dict.fromkeys((1, 2, 3, 13), "zone"), **dict.fromkeys(range(4, 13), "free"),
               14: "counter", 15: "mark", 16: "frame", 17: "log", 28: "log",
               **dict.fromkeys((18, 19, 20, 24, 25), "zone"), **dict.fromkeys((21, 22, 23, 26, 27), "free")}


def to_text(data):
    return data.split(b"\0")[0].decode(errors="replace")


def hash_bytes(value, data):
    for byte in data:
        value = (value ^ byte) * 16777619 % 2**32
    return value


def read_chunk(data, offset):
    *numbers, name = CHUNK_HEADER.unpack_from(data, offset)
    words = struct.unpack_from(f"<{numbers[0] + numbers[1]}Q", data, offset + CHUNK_HEADER.size)
    return Chunk(*numbers, to_text(name), words)


def read_site_text(table, number, index):
    size, = struct.unpack_from("<I", table, 16 * number)
    return to_text(bytes(table[16 * number + 16:16 * number + size]).split(b"\0")[index])


def read_site(table, number):
    """Its kind, and what a span shows of it."""
    size, kind, line, key = struct.unpack_from("<4I", table, 16 * number)
    texts = bytes(table[16 * number + 16:16 * number + size]).split(b"\0")
    require(key == hash_bytes(2166136261, texts[0] + b"\0" + texts[1] + b"\0"), "a site's key")
    group, name, file = map(to_text, texts[:3])
    if kind == FUNCTION:
        module = group.rpartition("/")[2]
        return kind, Site("zone", module, f"{module}+{int(name, 16):#x}", "", 0)
    return kind, Site(EVENT_KINDS[kind], "" if kind in (LOG, LOG_FORMAT) else group, name, file, line)


def split_records(words):
    """The ticks, site, kind and payload of each."""
    words = iter(words)
    for word in words:
        flags, length = divmod(next(words), 2**32) if word & 3 == PAYLOAD else (0, 0)
        payload = Payload(next(words) for _ in range(length))
        payload.flags = flags
        yield word >> 24, word >> 2 & 2**22 - 1, word & 3, payload


def make_fixed_rate_clock(frequency, origin):
    return lambda ticks: int(Fraction((ticks - origin) * 10**9, frequency))


class Reader:
    def __init__(self, table, to_ns):
        self.trace = Trace()
        self.seen = self.trace.seen
        self.get_site = cache(lambda number: read_site(table, number) if number else (SCOPE, LOST_ZONE))
        self.get_site_text = cache(lambda number, index: read_site_text(table, number, index))
        self.tails = {}  # by thread
        self.to_ns = to_ns
        self.probe_records = []
        self.started = set()

    def add_zone_record(self, zones, number, record_kind, time):
        kind, site = self.get_site(number)
        if record_kind == LEAVE and number == 0:
            zones.lose_end(time)
        elif record_kind == LEAVE or kind == END:
            zones.end(site, time)
        else:
            zones.begin(site, time, may_miss_end=kind in (BEGIN, FUNCTION))

    def decode_payload(self, number, kind, payload):
        """Returns the kind and the payload as a ProbeRecord has them."""
        if kind in (DATA, DATA_REAL):
            return DATA, [(to_signed if kind == DATA else to_real)(payload[0])]
        if kind in (DATA_ID, DATA_ID_REAL):
            return DATA_ID, [payload[0], (to_signed if kind == DATA_ID else to_real)(payload[1])]
        if ATTRIBUTE_ID_INTEGER <= kind <= ATTRIBUTE_ID_TEXT:
            value = read_attribute(kind - ATTRIBUTE_ID_INTEGER, payload[1:], payload.flags)
            return ATTRIBUTE_ID_INTEGER, [payload[0], {self.get_site_text(number, 3): value}]
        if kind == LOG_FORMAT:
            return LOG, to_words(format_line(self.get_site_text(number, 4), payload).encode())
        return kind, payload

    def set_zone_attribute(self, zones, kind, key, payload):
        zone, words = zones.stack[-1] if zones.stack else None, payload
        if payload.flags & HAS_SCOPE:
            zone, words = zones.find(self.get_site(payload[1] % 2**32 >> 2)[1]), payload[2:]
        if zone:
            zone.args[key] = read_attribute(kind - ATTRIBUTE_INTEGER, words, payload.flags)

    def add_records(self, zones, base, records):
        for ticks, number, record_kind, payload in records:
            kind, site = self.get_site(number)
            self.seen |= {("record", record_kind), ("site", kind if number else 0)}
            if record_kind == DROP_COUNT:
                self.probe_records.append(ProbeRecord(zones.time, zones.thread, kind, site, [], ticks))
                continue

            zones.time = max(zones.time, self.to_ns(base + ticks))
            if n_tail_words := payload.flags >> 8:
                if len(tail := self.tails.pop(zones.thread, [])) != n_tail_words:
                    continue
                payload += tail
            kind, payload = self.decode_payload(number, kind, payload)
            if number == 0 and record_kind == PAYLOAD:
                self.seen.add(("control", payload[0]))
                if payload[0] == 4:
                    self.tails[zones.thread] = self.tails.get(zones.thread, [])[:payload[1]] + payload[2:]
            elif ATTRIBUTE_INTEGER <= kind <= ATTRIBUTE_TEXT:
                self.set_zone_attribute(zones, kind, site.name, payload)
            elif kind in (FLOW_OUT, FLOW_IN):
                zone = (zones.stack[-1].site.name, zones.stack[-1].start) if zones.stack else (None, None)
                self.trace.flow_ends.append((zones.time, kind == FLOW_IN, payload[0], zones.thread.tid,
                                             *zone))
            elif kind in (SCOPE, BEGIN, END, FUNCTION):
                self.add_zone_record(zones, number, record_kind, zones.time)
            elif kind == WORK:
                zones.add_work(*(max(to_signed(word), 0) for word in payload[:2]))
            elif kind == DATA and site.event not in self.started and (zone := zones.find(site)):
                zone.data.append(payload[0])
            else:
                self.started |= {site.event} if kind == START else set()
                self.probe_records.append(ProbeRecord(zones.time, zones.thread, kind, site, payload))

    def skip_expired_records(self, zones, chunk, records, oldest_ticks):
        """Returns the records after `oldest_ticks`, and opens the zones that were open then."""
        past = Zones(zones.thread, [])
        if records and records[0][:3] == (0, 0, PAYLOAD) and records[0][3][0] == 3:
            self.seen.add(("control", 3))
            _, counts, *listed = records.pop(0)[3]
            for i in range(counts % 2**32):
                past.begin(self.get_site(listed[2 * i] % 2**32)[1], listed[2 * i + 1])

        n_past = len(list(takewhile(lambda record: chunk.base + record[0] <= oldest_ticks, records)))
        for ticks, number, record_kind, _ in records[:n_past]:
            if record_kind != PAYLOAD and self.get_site(number)[0] in (SCOPE, BEGIN, END, FUNCTION):
                self.add_zone_record(past, number, record_kind, chunk.base + ticks)

        start = max(chunk.base, oldest_ticks)
        for zone in past.stack:
            age = self.to_ns(start + (start - zone.start)) - self.to_ns(start)
            zones.inherit(zone.site, self.to_ns(start), age)
        return records[n_past:]

    def add_gap(self, zones, chunk):
        self.seen |= {("gap", part) for part in ("n_held", "n_ends", "n_begins", "n_values", "n_lost")
                      if getattr(chunk, part)}
        zones.time = max(zones.time, self.to_ns(chunk.gap))
        self.add_records(zones, chunk.base, split_records(chunk.words[chunk.n_records:]))
        for _ in range(chunk.n_ends):
            zones.lose_end(zones.time)
        for _ in range(chunk.n_begins):
            zones.begin(LOST_ZONE, max(zones.time, self.to_ns(chunk.end)))

    def add_thread(self, chunks, oldest_ticks):
        thread = Thread(chunks[0].tid)
        thread.name = max(reversed(chunks), key=lambda chunk: not chunk.flags & SYSTEM_NAME).name
        zones = Zones(thread, self.trace.spans)
        for i, chunk in enumerate(chunks):
            self.seen |= {("flag", flag) for flag in (EXITED, SYSTEM_NAME, FORKED) if chunk.flags & flag}
            records = list(split_records(chunk.words[:chunk.n_records]))
            if i == 0 and oldest_ticks is not None:
                records = self.skip_expired_records(zones, chunk, records, oldest_ticks)
            if i > 0 and chunk.epoch != chunks[i - 1].epoch:
                self.seen.add(("epoch", "another"))
                zones.resume()
            self.add_records(zones, chunk.base, records)
            if chunk.gap:
                self.add_gap(zones, chunk)


def read(table, chunks, to_ns, oldest_ticks):
    """`chunks` has each thread's in order. `oldest_ticks` is None except for a flight recorder."""
    reader = Reader(table, to_ns)
    threads = defaultdict(list)
    for chunk in chunks:
        if not 0 < chunk.end <= (oldest_ticks or 0):
            threads[chunk.thread].append(chunk)
    for own in threads.values():
        reader.add_thread(own, oldest_ticks)

    reader.trace.spans += pair_process(sorted(reader.probe_records, key=lambda record: record.time))
    return reader.trace
