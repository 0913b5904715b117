"""The causes that only Python programs have: the GIL and garbage collections."""

import json
import os
import platform
import textwrap

from harness import BUILD, PROF_TRACE, CliTestCase, main

PYTHON = os.environ.get("PV_PYTHON", "/usr/bin/python3")
ENV = {"PYTHONPATH": str(BUILD / "libcapture/python"), "PYTHONDONTWRITEBYTECODE": "1"}

COLLECTION = """
    import capture, gc
    gc.disable()
    objects = [[] for _ in range(200000)]
    with capture.zone("work"): gc.collect()
    """


class Causes(CliTestCase):
    def list_causes(self, source, *options):
        self.run_process(PROF_TRACE, "record", "--sample-rate=0", *options, "-o", "out", "--", PYTHON, "-c",
                         textwrap.dedent(source), env=ENV)
        span = json.loads(self.run_cli("explain", "--format=json", "out", "work").stdout)["slowest"][0]

        self.assertEqual(sum(cause["time_ns"] for cause in span["causes"]), span["duration_ns"])
        return span["causes"]

    def test_a_collection_has_its_generation_with_and_without_thread_states(self):
        for options, state in (((), "running"), (("--no-thread-states",), "unknown")):
            causes = self.list_causes(COLLECTION, *options)

            self.assertEqual({cause["generation"] for cause in causes if cause["kind"] == "gc"}, {2})
            self.assertIn(state, {cause["state"] for cause in causes})

        self.assertNotIn("Runnable", self.run_cli("report", "out").stdout)

    def test_a_wait_for_the_gil_names_its_holder_and_other_waits_are_not_one(self):
        has_gil, has_native_id = json.loads(self.run_process(PYTHON, "-c", textwrap.dedent("""
            import json, sys
            print(json.dumps([getattr(sys, "_is_gil_enabled", lambda: True)(), sys.version_info >= (3, 11)]))
            """)).stdout)
        causes = self.list_causes("""
            import capture, sys, threading, time
            def spin():
                capture.mark("spinning")
                while is_running: pass
            is_running = True
            sys.setswitchinterval(0.1)
            thread = threading.Thread(target=spin, name="spinner")
            thread.start()
            with capture.zone("work"):
                for _ in range(4): time.sleep(0.02)
                is_running = False
                thread.join()
                threading.Event().wait(0.2)
            """)
        holders = {cause["owner"]["name"] for cause in causes if cause["kind"] == "gil" and cause["owner"]}

        self.assertIn("wait", {cause["kind"] for cause in causes})
        self.assertEqual("gil" in {cause["kind"] for cause in causes}, has_gil)
        if has_gil and has_native_id and platform.machine() == "x86_64":
            self.assertEqual(holders, {"spinner"})


if __name__ == "__main__":
    main()
