"""Attributes, flows, timers and decorators in the Python module."""

import csv
import json

from harness import get_event_counts, main, summarize_first_tree
from test_python import LEAF, PYTHON, PythonCase


class ApiCase(PythonCase):
    def record_attributes(self, source):
        """Returns each span's name and attributes, in the order of the names."""
        self.record(source)
        rows = json.loads(self.run_cli("query", "--format=json", "out",
                                       "SELECT name, attributes FROM spans ORDER BY name, start_ns").stdout)
        return [(row["name"], json.loads(row["attributes"] or "{}")) for row in rows]


class Attributes(ApiCase):
    def test_keep_their_types(self):
        values = {"count": -3, "unsigned": 2**63, "wide": -10**40, "ratio": 2.0, "text": "größe", "empty": "",
                  "yes": True, "no": False, "nothing": None}
        spans = self.record_attributes(f"""
            values = {values!r}
            with capture.zone("a zone", group="g", **values): pass
            with capture.span("b span", **values, group="g"): pass
            capture.zone("c function", **values)(abs)(1)
            capture.span("d function", **values)(abs)(1)
            with capture.zone("e method") as zone, capture.span("f method") as span:
                with capture.zone("g innermost"), capture.Timer("h timer") as timer:
                    for key, value in values.items():
                        for owner in (zone, span, capture, timer): owner.attribute(key, value)
            """)

        self.assertEqual([repr(attributes) for name, attributes in spans], [repr(values)] * 8)

    def test_other_objects_run_no_application_code(self):
        (_, attributes), = self.record_attributes("""
            import decimal, enum, pathlib, uuid
            class Query:
                def __repr__(self): print("ran")
                __str__ = __repr__
            class Tensor:
                def __len__(self): print("ran")
                __float__ = __len__
            class Index:
                def __index__(self): return 7
            class Broken:
                def __float__(self): raise KeyError
            Color = enum.Enum("Color", "RED")
            Level = enum.IntEnum("Level", "LOW HIGH")
            with capture.zone("zone", query=Query(), tensor=Tensor(), index=Index(), broken=Broken(),
                              items=[1], color=Color.RED, level=Level.HIGH, path=pathlib.Path("/a"),
                              id=uuid.UUID(int=0),
                              price=decimal.Decimal("1.5"), raw=b"a\\xff", huge=1 << 20000, lone="\\udc80"):
                pass
            """)

        self.assertEqual(attributes, {
            "query": "<Query>", "tensor": "<Tensor>", "index": 7, "broken": "<Broken>", "items": "<list>",
            "color": "RED", "level": 2, "path": "/a", "id": "00000000-0000-0000-0000-000000000000",
            "price": 1.5, "raw": "a\\xff", "huge": hex(1 << 20000), "lone": "\\udc80"})

    def test_numpy_scalars_keep_their_types(self):
        if self.run_python("from importlib import util; print(util.find_spec('numpy'))") == "None\n":
            self.skipTest(f"{PYTHON} has no NumPy")

        (_, attributes), = self.record_attributes("""
            import numpy
            with capture.zone("zone", a=numpy.int16(-2), b=numpy.float32(2), c=numpy.bool_(True),
                              d=numpy.str_("x"), e=numpy.ones(1), f=numpy.complex64(1j), g=numpy.array(3)):
                pass
            """)

        self.assertRegex(repr(list(attributes.values())),
                         r"\[-2, 2.0, True, 'x', '<numpy.ndarray>', '<numpy.complex64>', 3\]")

    def test_an_exception_marks_what_it_leaves(self):
        spans = self.record_attributes("""
            import contextlib
            @capture.zone
            def a(): json.loads("")
            @capture.span("b")
            def fail(): raise KeyError
            @capture.zone
            async def c(): raise OSError
            async def main():
                with contextlib.suppress(OSError):
                    async with capture.span("d"): await c()
            def produce():
                with capture.zone("g"): yield
            with capture.zone("e"):
                check.assertRaises(ValueError, a)
                check.assertRaises(KeyError, fail)
            asyncio.run(main())
            with contextlib.suppress(StopIteration), capture.zone("f"): next(iter(()))
            next(produce())
            with contextlib.suppress(SystemExit), capture.zone("h"), capture.Timer("i"): raise SystemExit
            """)

        self.assertEqual({name: attributes.get("exception") for name, attributes in spans if len(name) == 1},
                         {"a": "json.decoder.JSONDecodeError", "b": "KeyError", "c": "OSError",
                          "d": "OSError", "e": None, "f": None, "g": None, "h": "SystemExit",
                          "i": "SystemExit"})


class Signals(ApiCase):
    def test_real_data_flows_and_long_lines(self):
        self.record("""
            def consume():
                with capture.zone("consume"):
                    capture.flow_in(2**64 - 1); capture.flow_in("job")
            with capture.zone("produce") as zone, capture.span("span") as span:
                zone.data(0.25); capture.data("produce", 0.5); span.data(0.75)
                capture.flow_out(-1); capture.flow_out("job")
            thread = threading.Thread(target=consume)
            thread.start(); thread.join()
            capture.log("notes", "%s", "é" * 30000, group="g")
            """)
        flows = self.run_cli("query", "--format=csv", "out", "SELECT count(*) FROM flows").stdout

        self.assertEqual(list(csv.reader(flows.splitlines()))[1], ["2"])
        self.assertRegex(self.run_cli("report", "--format=data-log", "out").stdout,
                         r"(?s)DATA +0.25 .*DATA +0.5 .*DATA +0.75 ")
        self.assertIn("é" * 30000, self.run_cli("log", "out").stdout)

    def test_invalid_arguments_raise_also_when_idle(self):
        self.record("""
            for call in ("zone()", "zone(1)", "zone('a', group=1, b=2)", "span('a', 'b')", "span(name='a')",
                         "mark('a', 'b')", "mark('a', other=1)", "counter('a')", "counter('a', 'b')",
                         "work(1, flops=2)", "frame('a', budget_ns='b')", "log('a')", "log('a', 1)",
                         "data('a', 'b')", "attribute(1, 2)", "attribute('a')", "flow_in(1.5)", "Timer(1)",
                         "Timer().merge(1)", "zone('a')(int)"):
                check.assertRaises(TypeError, eval, "capture." + call, globals())
            check.assertRaises(OverflowError, capture.data, "a", 2**63)
            capture.mark("valid")
            """)


class Timers(ApiCase):
    def test_measure_with_or_without_a_recording(self):
        report = self.record("""
            import pickle, statistics
            now = 0
            def read_clock(): return now
            timer = capture.Timer("solve", clock=read_clock)
            with timer:
                now += 100
                with timer.paused():
                    now += 5000
                    check.assertEqual(timer.state, "paused")
                now += 20
                check.assertEqual((timer.current_lap_ns, timer.current_total_ns), (20, 120))
                check.assertEqual([timer.elapsed_ns, timer.cumulative_ns, timer.accumulated_ns],
                                  [120, 120, 100])
            timer.start(); now += 9; timer.cancel()
            timer.start(); now += 300
            check.assertEqual([timer.stop(), timer.stop()], [300, 0])
            other = capture.Timer()
            other.add_sample(1.5e3)
            timer.merge(pickle.loads(pickle.dumps(other)))
            check.assertEqual((timer.n_samples, timer.total_ns, timer.min_ns, timer.max_ns, timer.mean_ns),
                              (3, 1920, 120, 1500, 640))
            check.assertAlmostEqual(timer.stddev_ns, statistics.stdev([120, 300, 1500]))
            check.assertRegex(timer.summary(other), r"^solve .* 1.92 µs +128.0 % +3 +calls")
            check.assertEqual((str(timer), timer.format_total()), (timer.summary(), "1.92 µs"))
            timer.reset()
            with other: pass
            check.assertEqual((timer.n_samples, other.n_samples), (0, 2))
            check.assertRaises(ZeroDivisionError, capture.Timer(clock=lambda: 1 / 0).start)
            """)

        self.assertEqual(get_event_counts(report), {"solve": 2})


class Decorators(ApiCase):
    def test_keep_attributes_and_binding(self):
        for decorator in ("zone", "span"):
            report = self.record(f"""
            import functools
            probe = capture.{decorator}
            @probe
            @functools.lru_cache
            def square(x): return x * x
            class Counter:
                calls = 0
                def __call__(self): self.calls += 1
            class Shape:
                count = probe(Counter())
                add = probe("add")(functools.partial(max, 1))
                @probe
                @functools.lru_cache
                def area(self): return 4
                @probe
                @property
                def size(self): return self._size
                @probe
                @size.setter
                def size(self, value): self._size = value
                @probe
                @functools.cached_property
                def hull(self): return []
                @probe
                def __init_subclass__(cls): cls.is_derived = True
                @probe
                @functools.singledispatchmethod
                def scale(self, factor): return "any"
                @scale.register(int)
                def _(self, factor): return "int"
            class Square(Shape): pass
            shape = Square()
            check.assertEqual([square(3), square(3), square.cache_info().hits], [9, 9, 1])
            check.assertEqual([shape.area(), shape.area(), shape.area.cache_info().hits], [4, 4, 1])
            shape.area.cache_clear()
            shape.count.calls = 5
            shape.count()
            shape.size = 2
            check.assertEqual([shape.count.calls, Shape.add(2), shape.size, shape.scale(1)], [6, 2, 2, "int"])
            assert shape.hull is shape.hull and Square.is_derived and Shape.area.cache_info().hits == 0
            """)

            self.assertEqual(get_event_counts(report), {
                "square": 2, "Shape.area": 2, "Counter": 1, "add": 1, "Shape.size": 1, "Shape.size.setter": 1,
                "Shape.hull": 1, "Shape.__init_subclass__": 1, "Shape.scale": 1})

    def test_cover_the_block_of_a_context_manager(self):
        report = self.record("""
            import contextlib
            @capture.zone
            @contextlib.contextmanager
            def manage(value):
                with contextlib.suppress(KeyError): yield value
            @capture.zone
            @contextlib.asynccontextmanager
            async def connect(): yield "connection"
            async def main():
                async with connect() as connection:
                    with capture.zone(connection): pass
            with manage(1) as value, capture.zone("body"): raise KeyError(value)
            manage(2)(capture.zone("body")(abs))(1)
            coroutine = main()
            check.assertRaises(StopIteration, coroutine.send, None)
            """)

        self.assertEqual(summarize_first_tree(report),
                         {"manage": (2, {"body": (2, {})}), "connect": (1, {"connection": LEAF})})

    def test_are_functions_to_inspect_pickle_and_warnings(self):
        report = self.record("""
            import copy, functools, pickle, warnings, weakref
            @capture.zone
            def warn(): warnings.warn("deprecated", stacklevel=2)
            class Job:
                @capture.span("run")
                def run(self): return 1
            assert inspect.isfunction(warn) and weakref.ref(warn)() is warn and copy.deepcopy(warn) is warn
            check.assertIs(pickle.loads(pickle.dumps(warn)), warn)
            check.assertEqual(pickle.loads(pickle.dumps(Job().run))(), 1)
            partial = capture.zone("max", a=1)(functools.partial(max, 1))
            check.assertEqual(pickle.loads(pickle.dumps(partial))(2), 2)
            with warnings.catch_warnings(record=True) as caught: warn()
            check.assertEqual(caught[0].filename, __file__)
            """)

        self.assertEqual(get_event_counts(report), {"run": 1, "max": 1, "warn": 1})


if __name__ == "__main__":
    main()
