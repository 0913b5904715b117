"""The data model that all three decoders produce."""

from dataclasses import dataclass, field
from typing import NamedTuple


class CorruptData(Exception):
    pass


def require(condition, what):
    if not condition:
        raise CorruptData(what)


class Site(NamedTuple):
    kind: str
    group: str
    name: str
    file: str
    line: int
    parent: "Site | None" = None  # in a task

    @property
    def event(self):
        return self[:3]


@dataclass(eq=False)
class Thread:
    tid: int = 0
    name: str = ""
    probe_order: int = 0


class Track(NamedTuple):
    kind: int
    process: int
    number: int
    name: str
    start: int
    end: int


@dataclass(eq=False)
class Span:
    site: Site
    thread: Thread | None  # None on a track
    start: int
    end: int | None = None
    depth: int | None = None
    state: str = "unfinished"
    paused: int = 0
    task: int | None = None
    suspended: int = 0
    flops: int = 0
    bytes: int = 0
    value: float | None = None
    text: str = ""
    data: list = field(default_factory=list)
    args: dict = field(default_factory=dict)
    flows: list = field(default_factory=list)  # time, whether it arrives, the other thread's id, its time

    def close(self, end, state="finished"):
        self.end, self.state = end, state


@dataclass
class Trace:
    spans: list = field(default_factory=list)
    tracks: dict = field(default_factory=dict)  # by id
    flow_ends: list = field(default_factory=list)  # time, whether it arrives, id, tid, span name and start
    track_spans: dict = field(default_factory=dict)  # a list for each track id
    observed_spans: dict = field(default_factory=dict)  # a list for each kind of block and thread id
    stalls: dict = field(default_factory=dict)  # the fields of each, by event id
    statistics: dict = field(default_factory=dict)  # a list of nodes for each kind of block and owner
    bookmarks: list = field(default_factory=list)  # from, to, note
    origin: tuple = (0, 0)  # by CLOCK_REALTIME and CLOCK_MONOTONIC
    hosts: set = field(default_factory=set)
    warnings: dict = field(default_factory=dict)  # by id; see packed.Fields.diagnostic()
    seen: set = field(default_factory=set)  # each kind that was decoded, such as ("attribute", 4)
