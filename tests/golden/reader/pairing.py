"""Pairs probe records into spans, for each kind of site."""

import math
import struct
from collections import defaultdict, namedtuple

from .model import Site, Span

(SCOPE, BEGIN, END, START, STOP, DATA, START_ID, STOP_ID, DATA_ID, PAUSE, RESUME, CANCEL, WORK, COUNTER, MARK,
 FRAME, LOG) = range(1, 18)
(ATTRIBUTE_INTEGER, ATTRIBUTE_REAL, ATTRIBUTE_TEXT, ATTRIBUTE_ID_INTEGER, ATTRIBUTE_ID_REAL,
 ATTRIBUTE_ID_TEXT, FLOW_OUT, FLOW_IN, DATA_REAL, DATA_ID_REAL, LOG_FORMAT) = range(18, 29)
FUNCTION = 32
LOST_ZONE = Site("zone", "", "(lost zone)", "", 0)

# The payload of a DATA has its decoded value. Any attribute with an id has the kind for an integer, and a
# dictionary after the id.
ProbeRecord = namedtuple("ProbeRecord", "time thread kind site payload n_dropped", defaults=[0])


def to_signed(word):
    return word - (word >> 63 << 64)


class Zones:
    """One thread's. Each is added to `spans` as it begins."""

    def __init__(self, thread, spans):
        self.thread, self.spans = thread, spans
        self.stack = []
        self.time = 0
        self.untimed, self.may_miss_end_zones = set(), set()

    def begin(self, site, time, may_miss_end=False):
        zone = Span(site, self.thread, time, depth=len(self.stack))
        self.stack.append(zone)
        self.spans.append(zone)
        if site == LOST_ZONE:
            self.untimed.add(zone)
        if may_miss_end:
            self.may_miss_end_zones.add(zone)

    def inherit(self, site, time, age):
        self.begin(site, time)
        self.untimed.add(self.stack[-1])
        self.stack[-1].args = {"began_earlier_ns": age}

    def find(self, site):
        return next((zone for zone in reversed(self.stack) if zone.site.event[1:] == site.event[1:]), None)

    def close(self, time, state):
        zone = self.stack.pop()
        zone.close(time, "untimed" if zone in self.untimed else state)

    def lose_end(self, time):
        if self.stack:
            self.close(time, "untimed")

    def end(self, site, time):
        if self.stack and self.stack[-1].site == LOST_ZONE:
            self.lose_end(time)
        elif zone := self.find(site):
            while self.stack[-1] is not zone:
                self.close(time, "cut")
            self.close(time, "finished")

    def resume(self):
        while self.may_miss_end_zones.intersection(self.stack):
            self.lose_end(self.time)

    def add_work(self, flops, n_bytes):
        if self.stack:
            self.stack[-1].flops += flops
            self.stack[-1].bytes += n_bytes


class Process:
    """Its async spans and signals. Those in `dropped` are not output."""

    def __init__(self):
        self.spans, self.dropped = [], set()
        self.open = defaultdict(list)  # by event and id, the oldest first
        self.pauses = {}
        self.latest = {}

    def new_span(self, record):
        self.spans.append(Span(record.site, record.thread, record.time))
        return self.spans[-1]

    def add_async(self, record):
        has_id = record.kind >= START_ID
        candidates = self.open[record.site.event, record.payload[0] if has_id else None]
        own = [span for span in candidates if has_id or span.thread is record.thread]
        if record.kind in (START, START_ID):
            span = self.new_span(record)
            candidates.append(span)
        elif candidates:
            span = own[-1] if own else candidates[0]
        else:
            return

        if record.kind in (DATA, DATA_ID):
            span.data.append(record.payload[has_id])
        if record.kind == ATTRIBUTE_ID_INTEGER:
            span.args.update(record.payload[1])
        if record.kind == PAUSE:
            self.pauses.setdefault(span, record.time)
        if record.kind in (RESUME, STOP_ID):
            span.paused += record.time - self.pauses.pop(span, record.time)
        if record.kind in (STOP, STOP_ID, CANCEL):
            span.close(record.time)
            candidates.remove(span)
        if record.kind == CANCEL or record.n_dropped:
            self.dropped.add(span)

    def add_signal(self, record):
        payload = struct.pack(f"<{len(record.payload)}Q", *record.payload)
        if record.kind == COUNTER and not math.isfinite(value := struct.unpack_from("<d", payload)[0]):
            return

        span, before = self.new_span(record), self.latest.get(record.site.event)
        self.latest[record.site.event] = span
        if record.kind == COUNTER:
            span.value = value
        elif record.kind == LOG:
            span.text = payload.split(b"\0")[0].decode(errors="replace")
        elif record.kind == FRAME:
            self.dropped = self.dropped - {before} | {span}
            if before:
                before.close(record.time)
                before.value = record.payload[0] if record.payload else None


def pair_process(probe_records):
    """The spans that these records produce, given in time order."""
    process = Process()
    for record in probe_records:
        for _ in range(record.n_dropped or 1):
            (process.add_signal if COUNTER <= record.kind <= LOG else process.add_async)(record)
    return [span for span in process.spans if span not in process.dropped]
