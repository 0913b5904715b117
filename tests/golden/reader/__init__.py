"""A second reader of traces, raw files and segments. It shares no code with the first, and follows
docs/formats.md, so it shows that the page is enough. It takes only intact, little-endian input."""

from . import packed, raw, segment


def read(data):
    """The model.Trace in these bytes."""
    if data.startswith(segment.MAGIC):
        return segment.read(data)
    return raw.read(data) if data.startswith(raw.SIGNATURE) else packed.read(data)
