"""asyncio's tasks, with manual probes and under the call tracer."""

import json
import os
import textwrap

from harness import BUILD, PROF_TRACE, CliTestCase, main, summarize_tree

PYTHON = os.environ.get("PV_PYTHON", "/usr/bin/python3")
ENV = {"PYTHONPATH": str(BUILD / "libcapture/python"), "PYTHONDEVMODE": "1", "PYTHONDONTWRITEBYTECODE": "1"}
LEAF = (1, {})

REQUESTS = """
    import asyncio, contextlib, capture
    @contextlib.contextmanager
    def open_session():
        with capture.PROBE("session"): yield
    async def query(delay):
        with capture.PROBE("db"): await asyncio.sleep(delay)
    async def handle(delay):
        with capture.PROBE("request"):
            await asyncio.sleep(0)
            with open_session(): await query(delay)
    async def main():
        await asyncio.gather(*(handle(0) for _ in range(9)))
        await asyncio.create_task(handle(0.2))
    def run(): asyncio.run(main())
    if __name__ == "__main__": run()
    """


class AsyncioCase(CliTestCase):
    def record(self, source, *launcher):
        """The program must print the same whether or not it is recorded."""
        (self.directory / "app.py").write_text(textwrap.dedent(source))
        expected = self.run_process(PYTHON, "app.py", env=ENV).stdout
        result = self.run_process(PROF_TRACE, "record", "--sample-rate=0", "-o", "out", "--", PYTHON,
                                  *launcher, "app.py", env=ENV)

        self.assertEqual(result.stdout, expected)
        return self.assert_complete(self.get_report("out"))

    def get_task_trees(self, report):
        trees = summarize_tree([{**task, "children": task["tree"]} for task in report["tasks"]])
        return {name: tree for name, tree in trees.items() if not name.startswith("asyncio.")}


class Tasks(AsyncioCase):
    def test_blocks_nest_across_awaits_and_explain_names_the_inner_one(self):
        for probe in ("zone", "span"):
            report = self.record(REQUESTS.replace("PROBE", probe))
            text = self.run_cli("explain", "-n", "1", "out", "request").stdout

            self.assertEqual(self.get_task_trees(report), {
                "main": LEAF, "handle": (10, {"request": (10, {"session": (10, {"db": (10, {})})})})})
            self.assertRegex(text, r"By zone:\n +\+[\d.]+ m?s +db ")

    def test_a_task_has_its_given_name_or_else_its_coroutines(self):
        report = self.record("""
            import asyncio, capture
            async def work(): await asyncio.sleep(0)
            async def main():
                await asyncio.gather(asyncio.create_task(work(), name="reader"), work())
            asyncio.run(main())
            """)
        rows = self.run_cli("export", "--format=spans-csv", "-o", "-", "out").stdout

        self.assertEqual(self.get_task_trees(report), {"main": LEAF, "reader": LEAF, "work": LEAF})
        self.assertRegex(rows, r'work.*""task"": ?""Task-\d+"", ?""parent_task"": ?""Task-1""')

    def test_the_critical_path_leads_into_the_child_that_was_awaited(self):
        for wait in ("asyncio.create_task(query())", "asyncio.gather(asyncio.sleep(0), query())",
                     "asyncio.wait([asyncio.create_task(query())])"):
            self.record(f"""
                import asyncio, capture
                async def query():
                    with capture.zone("db"): await asyncio.sleep(0.1)
                async def handle():
                    with capture.zone("request"): await {wait}
                asyncio.run(handle())
                """)

            self.assertIn("suspended in db", self.run_cli("explain", "out", "request").stdout)

    def test_factories_eager_tasks_cancellation_and_tracebacks_are_unchanged(self):
        report = self.record("""
            import asyncio, capture, traceback
            class Custom(asyncio.Task):
                def __init__(self, coroutine, **options): super().__init__(coroutine, **options)
            async def fail():
                with capture.zone("failing"):
                    await asyncio.sleep(0)
                    raise KeyError
            async def hang():
                with capture.zone("hanging"): await asyncio.Event().wait()
            async def main():
                for factory in (None, lambda loop, coroutine, **options: Custom(coroutine, loop=loop),
                                getattr(asyncio, "eager_task_factory", None)):
                    asyncio.get_running_loop().set_task_factory(factory)
                    with capture.zone("round"):
                        hanging = asyncio.create_task(hang())
                        try: await asyncio.create_task(fail())
                        except KeyError as error:
                            assert [frame.name for frame in traceback.extract_tb(error.__traceback__)] == [
                                "main", "fail"]
                        hanging.cancel()
                        await asyncio.wait([hanging])
                        print(type(hanging).__name__, hanging.cancelled())
            asyncio.run(main())
            """)

        self.assertEqual(self.get_task_trees(report), {
            "main": (1, {"round": (3, {})}), "fail": (3, {"failing": (3, {})}),
            "hang": (3, {"hanging": (3, {})})})

    def test_a_decorated_coroutine_is_one_zone_and_a_generator_keeps_its_inner_block(self):
        report = self.record("""
            import asyncio, capture
            @capture.zone
            async def stream():
                with capture.zone("read"): await asyncio.sleep(0)
                yield
            @capture.zone
            async def handle():
                with capture.span("db") as span:
                    await asyncio.sleep(0)
                    span.cancel()
            async def main():
                await handle()
                async for _ in stream(): pass
            asyncio.run(main())
            """)

        self.assertEqual(self.get_task_trees(report),
                         {"main": (1, {"handle": (1, {"db": LEAF}), "stream": (2, {"read": LEAF})})})

    def test_a_recording_may_start_inside_a_running_task(self):
        (self.directory / "app.py").write_text(textwrap.dedent("""
            import asyncio, capture
            async def serve(event):
                await event.wait()
                with capture.zone("late"): await asyncio.sleep(0)
            async def main():
                event = asyncio.Event()
                server = asyncio.create_task(serve(event))
                await asyncio.sleep(0)
                with capture.Profiler() as profiler, capture.zone("request"):
                    event.set()
                    with capture.zone("db"): await server
                profiler.save("out")
            asyncio.run(main())
            """))
        self.run_process(PYTHON, "app.py", env=ENV)

        self.assertEqual(self.get_task_trees(self.get_report("out")),
                         {"main": (0, {"request": (1, {"db": LEAF})}), "serve": (1, {"late": LEAF})})


class Tracer(AsyncioCase):
    def test_a_block_keeps_its_parent_and_counts_equal_those_of_cprofile(self):
        report = self.record(REQUESTS.replace("PROBE", "zone"), "-m", "capture", "--include=__main__")
        expected = json.loads(self.run_process(PYTHON, "-c", textwrap.dedent("""
            import app, cProfile, json
            profile = cProfile.Profile()
            profile.runcall(app.run)
            print(json.dumps({entry.code.co_name: entry.callcount for entry in profile.getstats()
                              if getattr(entry.code, "co_name", "") in ("handle", "query", "open_session")}))
            """), env=ENV).stdout)
        counts = {event["name"]: event["count"] for event in report["events"] if event["kind"] == "zone"}
        tree = self.get_task_trees(report)["handle"]

        self.assertEqual({name: counts[name] for name in ("handle", "query", "open_session")}, expected)
        for name in ("handle", "request", "open_session", "session", "query", "db"):
            tree = tree[1][name]
            self.assertEqual(tree[0], 10)


if __name__ == "__main__":
    main()
