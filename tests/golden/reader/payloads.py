"""Decodes the values in a record's payload."""

import json
import re
import struct

from .pairing import to_signed

IS_UNSIGNED, IS_JSON, HAS_SCOPE = 1, 2, 4
CONVERSION = re.compile(r"%([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?[hljzt]*(.)")


class Payload(list):
    """The words, and the high half of the length word."""
    flags = 0


def to_bytes(words):
    return struct.pack(f"<{len(words)}Q", *words)


def to_words(data):
    data += bytes(-len(data) % 8)
    return struct.unpack(f"<{len(data) // 8}Q", data)


def to_real(word):
    return struct.unpack("<d", to_bytes([word]))[0]


def read_attribute(type_index, words, flags):
    """`type_index` is 0 for an integer, 1 for a real and 2 for text."""
    if type_index == 0:
        return words[0] if flags & IS_UNSIGNED else to_signed(words[0])
    if type_index == 1:
        return to_real(words[0])

    text = to_bytes(words).split(b"\0")[0].decode(errors="replace")
    return json.loads(text) if flags & IS_JSON else text


def format_line(format_text, payload):
    words = iter(payload)

    def format_conversion(match):
        flags, width, precision, specifier = match.groups()
        if specifier == "%":
            return "%"

        width, precision = (str(to_signed(next(words))) if part == "*" else part
                            for part in (width, precision))
        value = next(words)
        if specifier == "s":
            value = to_bytes([next(words) for _ in range((value + 7) // 8)])[:value].decode(errors="replace")
        elif specifier == "p":
            specifier, value = "s", hex(value)
        elif specifier in "di":
            value = to_signed(value)
        elif specifier in "eEfFgG":
            value = to_real(value)
        precision = "" if precision is None or precision.startswith("-") else f".{precision}"
        return f"%{flags}{width}{precision}{specifier}" % value

    return CONVERSION.sub(format_conversion, format_text)
