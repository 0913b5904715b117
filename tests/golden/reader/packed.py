"""Decodes a packed trace file."""

import json
import struct
import subprocess
import zlib

from .model import Site, Span, Thread, Trace, Track, require

HEADER = b"\x89PVTRC\r\n" + struct.pack("<II", 2, 0)
V1_HEADER = b"\x89PVTRC\r\n" + struct.pack("<II", 1, 0)
BLOCK_HEADER = struct.Struct("<4sIIII")
EVENT_KINDS = ["zone", "free", "counter", "mark", "frame", "log",
               "stack_frame", "sample", "thread_state", "stall", "task", "task_run"]
BOOKMARK = 0x9000


def to_signed(number):
    return number - (number >> 63 << 64)


def encode_uint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + encode_uint(number >> 7)


class Fields:
    """Its truth is whether any bytes are left."""

    def __init__(self, data):
        self.data, self.at = data, 0

    def __bool__(self):
        return self.at < len(self.data)

    def take(self, size):
        self.at += size
        require(self.at <= len(self.data), "a field runs past its end")
        return self.data[self.at - size:self.at]

    def uint(self):
        number = shift = 0
        while (byte := self.take(1)[0]) & 128:
            number |= (byte & 127) << shift
            shift += 7
        return number | byte << shift

    def int(self):
        number = self.uint()
        return number >> 1 ^ -(number & 1)

    def real(self):
        return struct.unpack(">d", self.uint().to_bytes(8, "little"))[0]

    def bytes(self):
        return Fields(self.take(self.uint()))

    def text(self):
        return self.bytes().data.decode()

    def diagnostic(self):
        """Returns the code and the arguments as a tuple, or the text if there is no code."""
        text = self.text()
        if not self:
            return text
        values, arguments = [self.uint()], self.bytes()
        while arguments:
            match chr(arguments.uint()):
                case "i" | "n" | "t" | "e":
                    values.append(arguments.int())
                case "s":
                    values.append(arguments.text())
                case "d" | "w":
                    values.append(arguments.bytes().diagnostic())
                case _:
                    break
        return tuple(values)

    def column(self, seen):
        size, stored = self.uint(), self.bytes().data
        seen.add(("column", "plain" if len(stored) == size else "zstd"))
        if len(stored) != size:
            stored = subprocess.run(["zstd", "-dc"], input=stored, capture_output=True, check=True).stdout
        require(len(stored) == size, "a column's size")
        return Fields(stored)

    def sequence(self, length, seen):
        low, high = (self.column(seen), self.column(seen)) if length > 32 else (self, self)

        def read_code():
            byte = low.take(1)[0]
            return byte if byte < 128 else byte - 128 + (high.uint() << 7)

        numbers = [0]
        for first in range(0, length, 128):
            shift, mode = divmod(high.uint(), 4)
            step = high.int() if mode == 3 else None
            for _ in range(min(length - first, 128)):
                code = step if mode == 3 else read_code()
                code = code >> 1 ^ -(code & 1) if mode == 2 else code
                numbers.append(((numbers[-1] if mode else 0) + (code << shift)) % 2**64)
        return numbers[1:]

    def table(self, field_count, seen):
        """Reads a length and then a sequence for each field. Returns the rows."""
        length = self.uint() if self else 0
        return list(zip(*[self.sequence(length, seen) for _ in range(field_count)]))

    def reals(self, length, seen):
        scale = float(10 ** self.uint())
        rows = zip(self.sequence(length, seen), self.sequence(length, seen))
        return [(int.from_bytes(struct.pack("<d", to_signed(scaled) / scale), "little")
                 + (correction >> 1 ^ -(correction & 1))) % 2**64 for scaled, correction in rows]

    def attribute_table(self, seen):
        """Yields a span's index and one of its attributes as a kind and fields."""
        start = self.at
        if self.uint() != 0:
            self.at = start
            for index, attributes in self.column(seen).pairs():
                yield from ((index, *attribute) for attribute in attributes.pairs())
            return
        if not (table := self.bytes()):
            return

        headers, selectors, strings = (table.column(seen) for _ in range(3))
        columns, dictionary, index = [], [], 0
        while headers:
            kind, layout, length = (headers.uint() for _ in range(3))
            prefix = headers.bytes().data
            firsts = table.sequence(length, seen) if layout in (2, 3, 4) else [None] * length
            values = (table.reals if layout in (4, 6) else table.sequence)(length, seen)
            columns.append((kind, layout, prefix, zip(firsts, values)))
        while selectors:
            if (selector := selectors.uint()) == 0:
                index += 1
                continue
            kind, layout, prefix, rows = columns[selector - 1]
            first, value = next(rows)
            if layout in (0, 7):
                dictionary += [] if value else [strings.bytes().data]
                encoded = dictionary[value - 1] + (b"\0" if layout == 7 else b"")
            elif layout in (5, 6):
                encoded = value.to_bytes(8, "little")
            elif layout == 4:
                encoded = encode_uint(int.from_bytes(value.to_bytes(8, "little"), "big"))
            elif layout == 3:
                encoded = encode_uint(to_signed(value) << 1 ^ to_signed(value) >> 63)
            else:
                encoded = encode_uint(value)
            yield index, kind, Fields(prefix + (b"" if first is None else encode_uint(first)) + encoded)

    def named_attribute(self):
        value_type, (key, _, value) = self.take(1)[0], self.data[1:].partition(b"\0")
        if value_type < 2:
            return key.decode(), struct.unpack("<d" if value_type else "<q", value[:8])[0]
        text = value.partition(b"\0")[0].decode()
        return key.decode(), text if value_type == 2 else json.loads(text)

    def pairs(self):
        while self:
            yield self.uint(), self.bytes()


def split_blocks(data):
    """The kind, payload and checksum of each."""
    blocks = Fields(data)
    while blocks:
        header = blocks.take(BLOCK_HEADER.size)
        magic, kind, size, checksum, header_checksum = BLOCK_HEADER.unpack(header)
        require(magic == b"\xfePVb" and zlib.crc32(header[:16]) == header_checksum, "a block's header")
        payload = blocks.take(size)
        require(zlib.crc32(payload) == checksum, "a block's payload")
        yield kind, payload, checksum


def read_statistics_node(fields):
    node = {key: fields.uint() for key in ("parent", "event", "levels", "flags", "first")}
    durations, histogram = fields.bytes(), fields.bytes()
    for key in "extra", "unfinished", "flops", "bytes", "suspended", "lost":
        node[key] = fields.uint()
    node["count"] = durations.uint()
    node["min"] = node["max"] = node["total"] = durations.uint() if node["count"] else 0
    if node["count"] > 1:
        node["max"], node["pivot"] = node["min"] + durations.uint(), node["min"] + durations.uint()
        node["total"], node["squares"] = durations.uint(), durations.real()
        node["histogram"], offset = {}, 0
        while histogram:
            count, gap = divmod(histogram.uint(), 4)
            offset += gap + (histogram.uint() if gap == 3 else 0)
            node["histogram"][offset] = count
        require(sum(node["histogram"].values()) == node["count"], "a histogram contradicts its count")
    if node["flags"] & 2:
        node["values"] = fields.uint(), *(fields.real() for _ in range(4)), fields.uint()
    return node


def read_statistics(fields):
    """Returns the nodes, after skipping the lifetime, the lost time and the open zones."""
    fields.uint(), fields.uint()
    for _ in range(fields.uint()):
        fields.uint()
    nodes = []
    while fields:
        nodes.append(read_statistics_node(fields.bytes()))
    return nodes


def read_bookmarks(data):
    latest = {}
    for kind, payload, _ in split_blocks(data):
        if kind == BOOKMARK:
            fields = Fields(payload)
            _, number, revision, is_removed, start, end = (fields.uint() for _ in range(6))
            latest[number] = max(latest.get(number, ()), (revision, is_removed, start, end, fields.text()))
    return sorted(bookmark[2:] for bookmark in latest.values() if not bookmark[1])


class Reader:
    def __init__(self):
        self.trace = Trace()
        self.seen = self.trace.seen
        self.events, self.sites, self.threads = {}, {}, {}
        self.open_zones = {}  # by kind of block and owner
        self.open_spans = {}  # by kind of block, process, site and slot
        self.chain = self.extension_chain = 0

    def define(self, kind, fields):
        self.seen.add(("entry", kind))
        if kind == 20:
            stream = fields.uint(), fields.uint()
            fields.uint(), fields.uint()
            self.trace.statistics[stream] = read_statistics(fields.bytes())
            return
        first = fields.int() if kind in (5, 8) else fields.uint()
        if kind == 1:
            self.seen.add(("event", event_kind := fields.uint()))
            self.events[first] = EVENT_KINDS[event_kind], fields.text(), fields.text()
        elif kind == 2:
            self.sites[first] = Site(*self.events[fields.uint()], fields.text(), fields.uint())
        elif kind == 3:
            _, _, host = fields.int(), fields.text(), fields.text()
            self.trace.hosts.add(host)
        elif kind == 4:
            thread = self.threads.setdefault(first, Thread())
            _, thread.tid, thread.name = fields.uint(), fields.int(), fields.text()
            _, _ = fields.uint(), fields.int()
            thread.probe_order = fields.uint() if fields else first + 1
        elif kind == 6:
            self.seen.add(("warning", warning_kind := fields.uint()))
            _, _, _, _, _ = (fields.uint() for _ in range(5))
            diagnostic = fields.diagnostic()
            self.trace.warnings[first] = diagnostic if warning_kind == 0 else (warning_kind,)
        elif kind == 7:
            _, _, chain = fields.uint(), fields.uint(), fields.uint()
            require(chain == self.chain, "the chain")
            if fields:
                self.seen.add(("chain", "extension"))
            require((fields.uint() if fields else 0) == self.extension_chain, "the extension chain")
        elif kind == 8:
            self.trace.origin = first, fields.int()
        elif kind == 9:
            self.seen.add(("weight", first))
        elif kind == 10:
            self.trace.tracks[first] = Track(fields.uint(), fields.int(), fields.int(), fields.text(),
                                             fields.uint(), fields.int())
        elif kind == 11:
            self.events[first] = *self.events[first][:2], fields.text()
        elif kind == 15:
            self.sites[first] = self.sites[fields.uint()]._replace(parent=self.sites[fields.uint()])
        elif kind == 12:
            self.trace.stalls[first] = (
                fields.uint(), fields.text(), fields.text(), fields.uint(), fields.text(), fields.text(),
                *((fields.int(), fields.int(), fields.text()) for _ in range(2)))

    def get_span_list(self, block_kind, owner):
        if block_kind in (6, 7):
            return self.trace.observed_spans.setdefault((block_kind, owner), [])
        return self.trace.track_spans.setdefault(owner, []) if block_kind == 5 else self.trace.spans

    def annotate_all(self, spans, fields):
        for index, *attribute in fields.attribute_table(self.seen):
            self.annotate(spans[index], [attribute])

    def annotate(self, span, attributes):
        for kind, fields in attributes:
            self.seen.add(("attribute", kind))
            if kind in (1, 3, 12):
                fields.uint()
            if kind == 1:
                span.data.append(fields.int())
            elif kind == 2:
                span.flops += fields.uint()
                span.bytes += fields.uint()
            elif kind in (3, 4):
                span.paused += fields.uint()
            elif kind == 16:
                span.task = fields.uint()
            elif kind == 17:
                span.suspended, time = fields.uint(), span.start
                while fields:
                    time, length, _ = time + fields.uint(), fields.uint() - 1, fields.uint()
                    length = length if length >= 0 else (span.end or time) - time
                    span.suspended, time = span.suspended + length, time + length
            elif kind == 5:
                span.value = fields.real()
            elif kind == 6:
                span.text = fields.data.decode(errors="replace")
            elif kind == 7 and span.end is not None:
                span.state = "untimed"
            elif kind == 8:
                span.args.update(json.loads(fields.data))
            elif kind == 11:
                span.args.update([fields.named_attribute()])
            elif kind == 12:
                span.data.append(fields.real())
            elif kind == 9:
                span.flows.append(
                    (span.start + fields.uint(), fields.uint(), fields.uint(), span.start + fields.int()))

    def read_zones(self, block_kind, owner, time, n_finished, fields):
        thread = self.threads[owner] if block_kind != 5 else None
        n_open, n_begins = fields.uint(), fields.uint()
        opened, opcodes, low, high = (fields.column(self.seen) for _ in range(4))
        stack, ended, start = [], [], 0
        for depth in range(n_open):
            self.seen.add(("open span", "zone"))
            site, start = self.sites[opened.uint()], start + opened.uint()
            stack.append(Span(site, thread, start, depth=depth))

        while opcodes:
            opcode, step = opcodes.uint(), low.take(1)[0]
            time += step if step < 128 else step - 128 + (high.uint() << 7)
            self.seen.add(("opcode", min(opcode, 8)))
            if opcode >= 8:
                stack.append(Span(self.sites[opcode - 8], thread, time, depth=len(stack)))
            else:
                ended.append(stack.pop())
                ended[-1].close(time, {1: "cut", 2: "untimed"}.get(opcode, "finished"))

        require(n_open + n_begins == len(ended) + len(stack), "the number of begins")
        require(n_finished == sum(span.state != "untimed" for span in ended), "the number of finished zones")
        self.annotate_all(ended + stack, fields)
        self.get_span_list(block_kind, owner).extend(ended)
        self.open_zones[block_kind, owner] = stack

    def read_v1_async_spans(self, owner, n_finished, fields):
        closed, opened, ids, ends, durations = (fields.column(self.seen) for _ in range(5))
        while closed:
            self.seen.add(("open span", "free"))
            del self.open_spans[owner, closed.uint(), closed.uint()]
        while opened:
            site, slot, thread, start = (opened.uint() for _ in range(4))
            self.open_spans[owner, site, slot] = span = Span(self.sites[site], self.threads[thread], start)
            self.annotate(span, opened.bytes().pairs())

        ended, end = [], 0
        for _ in range(n_finished):
            site, _, thread, _ = (ids.uint() for _ in range(4))
            end += ends.int()
            ended.append(Span(self.sites[site], self.threads[thread], end - durations.uint()))
            ended[-1].close(end)
        self.annotate_all(ended, fields)
        self.trace.spans += ended

    def apply_span_lists(self, owner, closed, opened):
        for site, slot in closed.table(2, self.seen):
            self.seen.add(("open span", "free"))
            del self.open_spans[owner, site, slot]
        rows = opened.table(5, self.seen)
        attributes = opened.column(self.seen) if rows else None
        for site, slot, thread, start, size in rows:
            self.open_spans[owner, site, slot] = span = Span(self.sites[site], self.threads[thread], start)
            self.annotate(span, Fields(attributes.take(size)).pairs())

    def read_async_spans(self, owner, base, n_finished, fields):
        self.apply_span_lists(owner, fields.bytes(), fields.bytes())
        if n_finished == 0:
            return

        series = fields.table(4, self.seen)
        indexes = fields.sequence(n_finished, self.seen) if len(series) > 1 else [0] * n_finished
        ends, durations, _, _ = (fields.sequence(n_finished, self.seen) for _ in range(4))
        grouped = sorted(range(n_finished), key=indexes.__getitem__)
        durations = dict(zip(grouped, durations))
        with_values = [index for index in grouped if series[indexes[index]][2] >= 2]
        values = dict(zip(with_values, fields.sequence(len(with_values), self.seen)))
        texts = fields.column(self.seen)

        ended, last_ends = [], {}
        for index, series_index in enumerate(indexes):
            site, thread, value_type, link = series[series_index]
            end, duration = base + ends[index], durations[index]
            start = end - duration
            if link:
                start = start + 1 if duration else last_ends.get(series_index + 1 - link, 0)
                last_ends[series_index + 1 - link] = end
            ended.append(span := Span(self.sites[site], self.threads[thread], start))
            span.close(end)
            if value_type == 1:
                span.text = texts.bytes().data.decode(errors="replace")
            elif value_type >= 2:
                value, = struct.unpack("<d" if value_type == 2 else "<q", values[index].to_bytes(8, "little"))
                span.value = float(value) / 10 ** max(value_type - 3, 0)
        self.annotate_all(ended, fields)
        self.trace.spans += ended

    def read_flow_ends(self, thread, n_ends, fields):
        min_id, id_range, _ = fields.uint(), fields.uint(), fields.bytes()
        codes, times, ids, offsets = (fields.column(self.seen) for _ in range(4))
        time, last_ids = 0, [0, 0]
        for _ in range(n_ends):
            code = codes.uint()
            time += times.int()
            flow_id = last_ids[code & 1] = (last_ids[code & 1] + ids.int()) % 2**64
            require(0 <= flow_id - min_id <= id_range, "the range of flow ids")
            span = (self.sites[(code >> 2) - 1].name, time - offsets.uint()) if code >> 2 else None
            self.trace.flow_ends.append((time, code & 1, flow_id, self.threads[thread].tid, span))

    def read_block(self, kind, fields):
        if kind == 1:
            for entry in fields.column(self.seen).pairs():
                self.define(*entry)
            return

        owner, start, _, _ = fields.uint(), fields.uint(), fields.int(), fields.int()
        if kind in (2, 5, 6, 7):
            self.read_zones(kind, owner, start, fields.uint(), fields)
        elif kind in (10, 11):
            self.read_async_spans((kind, owner), start, fields.uint(), fields)
        elif kind == 14:
            self.read_flow_ends(owner, fields.uint(), fields)
        else:
            self.read_v1_async_spans((kind, owner), fields.uint(), fields)


def read(data):
    require(data.startswith((HEADER, V1_HEADER)), "the file's header")
    reader = Reader()
    for kind, payload, checksum in split_blocks(data[len(HEADER):]):
        reader.seen.add(("block", kind))
        if 1 <= kind <= 7 or kind in (10, 11, 14):
            reader.read_block(kind, Fields(payload))
        if 1 <= kind <= 4:
            reader.chain = (reader.chain * 31 + checksum) % 2**32
        elif kind < 0x8000:
            reader.extension_chain = (reader.extension_chain * 31 + checksum) % 2**32

    for stream, spans in reader.open_zones.items():
        reader.get_span_list(*stream).extend(spans)
    reader.trace.spans += reader.open_spans.values()
    reader.trace.bookmarks = read_bookmarks(data[len(HEADER):])
    return reader.trace
