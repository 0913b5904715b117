"""Scripts for CliTestCase.write_trace(): traces with fixed times that several suites share."""

MS = 1_000_000
MAIN, WORKER = 0, 1


def probe(kind, thread, ms, name, line=1):
    group, _, name = name.rpartition("/")
    return (kind, thread, ms * MS, group, name, line)


def zone(thread, name, from_ms, to_ms, *inside):
    return [probe("begin", thread, from_ms, name), *sum(inside, []), probe("end", thread, to_ms, name)]


def zone_ns(thread, name, start_ns, end_ns, *inside, group=""):
    """A zone at app.c:7, with times in nanoseconds. If `end_ns` is None, it is left open."""
    ends = [("end", thread, end_ns, group, name, 7)] if end_ns is not None else []
    return [("begin", thread, start_ns, group, name, 7), *sum(inside, []), *ends]


ONE_THREAD = [("process", 100, "shop", "till"), ("thread", 0, 100, "main", 0)]
SHOP = [
    *ONE_THREAD,
    ("thread", 0, 101, "worker", 0),
    probe("begin", MAIN, 0, "run"),
    *zone(WORKER, "tick", 0, 0),
    *zone(WORKER, "io/parse", 1, 3),
    probe("start", MAIN, 5, "net/request"),
    *zone(MAIN, "io/load", 10, 30,
          zone(MAIN, "io/parse", 12, 16), [probe("start", MAIN, 17, "net/request")],
          zone(MAIN, "io/parse", 20, 28)),
    *zone(WORKER, "io/load", 20, 60,
          [probe("stop", WORKER, 25, "net/request")], zone(WORKER, "io/parse", 30, 40)),
    *zone(MAIN, "io/load", 40, 50, zone(MAIN, "io/parse", 41, 47)),
    probe("stop", WORKER, 67, "net/request"),
    probe("start", WORKER, 70, "flush"),
    probe("stop", WORKER, 71, "flush"),
    ("exit", WORKER, 80 * MS),
    *zone(MAIN, "gfx/draw", 55, 90, zone(MAIN, "gfx/draw", 70, 80)),
    probe("start", MAIN, 95, "net/request"),
    ("finish", 100 * MS),
]


def signal(kind, ms, name, value=0):
    return (kind, MAIN, ms * MS, "", name, value)


def work(ms, flops, size):
    return [("work", MAIN, ms * MS, flops, size)]


SOLVER = [
    *ONE_THREAD,
    *zone(MAIN, "solve", 0, 2000,
          work(0, 500, 0),
          zone(MAIN, "gemm", 0, 500, work(1, 10**9, 400_000)),
          zone(MAIN, "gemm", 500, 1000, work(501, 1500 * 10**6, 624_000)),
          zone(MAIN, "copy", 1000, 1500, zone(MAIN, "dma", 1000, 1499, work(1001, 0, 499 * 10**10))),
          zone(MAIN, "noop", 1600, 1600, work(1600, 7, 0))),
    ("finish", 2000 * MS),
]

SIGNALS = [
    *ONE_THREAD,
    signal("counter", 0, "depth", 4), signal("frame", 0, "render"), signal("mark", 5, "flushed"),
    signal("frame", 10, "render", 16 * MS), signal("log", 11, "audit", "one"), signal("mark", 15, "flushed"),
    signal("frame", 20, "render", 16 * MS), signal("counter", 75, "depth", -1.5),
    signal("frame", 90, "render", 16 * MS), ("finish", 100 * MS),
]
