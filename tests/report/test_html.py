"""The HTML report, as a real browser shows it."""

import unittest

import harness
from browser import CHROMIUM, Browser
from scripts import MS

MAX_BYTES = 5_000_000
HEAD = [("process", 42, "app", "host"), ("thread", 0, 42, "main", 0)]


def zone(name, start, end, inside=(), group="io"):
    return [("begin", 0, start, group, name, 7), *inside, ("end", 0, end, group, name, 8)]


# 100 ms on a ruler of 1,000 pixels.
KNOWN = [*HEAD,
         *zone("load", 10 * MS, 30 * MS, zone("parse", 12 * MS, 17 * MS)),
         *zone("load", 50 * MS, 90 * MS),
         ("finish", 100 * MS)]


@unittest.skipUnless(CHROMIUM, "chromium is not installed")
class Html(harness.CliTestCase):
    def open_report(self, calls, *options):
        self.write_trace("in.pvtrace", calls)
        self.run_cli("export", "-o", "out.html", *options, "in.pvtrace", env={"LC_ALL": "C.UTF-8"})
        path = self.directory / "out.html"
        self.assertLess(len(path.read_bytes().decode().encode()), MAX_BYTES)

        self.page = Browser(self)
        self.page.open_page(path)
        self.addCleanup(self.assert_no_errors_or_requests, path)
        return self.page

    def assert_no_errors_or_requests(self, path):
        self.page.evaluate("0")
        for method in "Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening":
            self.assertEqual(self.page.list_events(method), [])
        self.assertEqual([event["request"]["url"]
                          for event in self.page.list_events("Network.requestWillBeSent")],
                         [path.as_uri()])

    def get_position(self, lane, x):
        box = self.page.get_box(".lane", lane)
        return self.page.get_box("#bars")["x"] + x, box["y"] + box["height"] / 2

    def get_tooltip(self, lane, x):
        self.page.send_mouse_event("Moved", *self.get_position(lane, x))
        return self.page.get_texts("#tooltip div")

    def get_pixel_color(self, lane, x, down=8):
        y = self.get_position(lane, x)[1] - self.page.get_box("#bars")["y"] + down
        pixel = self.page.evaluate("{ const copy = new OffscreenCanvas(1, 1).getContext('2d');"
                                   f"copy.drawImage(document.querySelector('#bars'), {-x}, {-y});"
                                   "[...copy.getImageData(0, 0, 1, 1).data] }")
        return "rgb({}, {}, {})".format(*pixel) if pixel[3] else None

    def get_swatch_color(self, lane):
        return self.page.evaluate(f"document.querySelectorAll('.lane .swatch')[{lane}].style.backgroundColor")

    def get_notes(self):
        return "\n".join(self.page.get_texts("#notes li"))

    def test_tooltips_show_data_and_attributes_as_text(self):
        details = [("zone-real", 0, 10 * MS, "io", "load", 0.75),
                   ("args", 0, '{"user": "</script><b>ana", "size": 12}')]
        self.open_report([*HEAD, *zone("load", 10 * MS, 30 * MS, details), *zone("load", 50 * MS, 90 * MS),
                          ("finish", 100 * MS)])

        self.assertEqual(self.get_tooltip(0, 200)[2:], ["DATA 0.75", 'user = "</script><b>ana"', "size = 12"])
        self.assertEqual(self.get_tooltip(0, 600)[2:], [])
        self.assertEqual(self.get_notes(), "")

    def test_the_slowest_spans_keep_their_attributes_when_not_all_fit(self):
        calls = [call for i in range(20_000) for call in zone(
            "load", i * 100, i * 100 + (90 if i == 19_000 else 50), [("args", 0, f'{{"url": "{i:060}"}}')])]
        self.open_report([*HEAD, *calls, ("finish", 100 * MS)])

        self.assertIn(f'url = "{19_000:060}"', self.get_tooltip(0, 19))
        self.assertIn("only the slowest spans", self.get_notes())

    def test_lanes_show_their_metrics_and_spans(self):
        page = self.open_report(KNOWN)

        self.assertEqual(page.get_texts(".titles *"), ["app (pid 42)", "100 ms · 3 spans, none lost"])
        self.assertEqual(page.get_texts(".group, .lane .name"), ["io", "load", "parse"])
        self.assertEqual(page.get_texts(".lane .metrics span"),
                         ["20.0 ms", "30.0 ms", "40.0 ms", "2", "5.00 ms", "5.00 ms", "5.00 ms", "1"])
        self.assertEqual(page.get_texts("#ruler span"), [f"{ms} ms" for ms in range(0, 100, 10)])
        load = self.get_swatch_color(0)
        self.assertEqual([self.get_pixel_color(0, x) for x in (95, 105, 295, 305, 505, 895, 905)],
                         [None, load, load, None, load, load, None])
        self.assertEqual(self.get_tooltip(0, 700), ["load  40.0 ms", "at 50.0 ms · io · app.c:7"])
        self.assertEqual(self.get_tooltip(0, 400), [])
        self.assertEqual(self.get_notes(), "")

        page.click("#find")
        page.call("Input.insertText", text="PAR")
        self.assertEqual(page.get_texts(".lane .name"), ["parse"])
        page.click(".group")
        self.assertEqual(page.get_texts(".lane .name"), [])

    def test_zooms_and_pans(self):
        page = self.open_report(KNOWN)

        page.click("#zoom-in")
        self.assertEqual(page.get_texts("#ruler span"), [f"{ms} ms" for ms in range(25, 75, 5)])
        page.send_mouse_event("Pressed", *self.get_position(0, 100), button="left", clickCount=1)
        page.send_mouse_event("Moved", *self.get_position(0, 400), button="left", buttons=1)
        page.send_mouse_event("Released", *self.get_position(0, 400), button="left", clickCount=1)
        self.assertEqual(page.get_texts("#ruler span")[0], "10 ms")
        self.assertEqual(self.get_tooltip(1, 100)[0], "parse  5.00 ms")

        page.click("#zoom-fit")
        page.send_mouse_event("Wheel", *self.get_position(0, 800), deltaX=0, deltaY=-240, modifiers=2)
        harness.wait_until(lambda: page.get_texts("#ruler span")[0] != "0 ms")
        self.assertEqual(page.get_texts("#ruler span"), [f"{ms} ms" for ms in range(40, 90, 5)])

    def test_keys_step_through_the_spans(self):
        page = self.open_report(KNOWN)
        page.evaluate("document.querySelector('#scroller').focus()")

        for key, title in [("Right", "load  20.0 ms"), ("Right", "load  40.0 ms"), ("Down", "parse  5.00 ms"),
                           ("Up", "load  20.0 ms")]:
            page.call("Input.dispatchKeyEvent", type="keyDown", key="Arrow" + key, modifiers=2)
            self.assertEqual(page.get_texts("#tooltip div")[0], title)

    def test_tree_collapses_and_expands(self):
        page = self.open_report(KNOWN)

        self.assertEqual(page.get_texts("#tree tr:nth-child(2) td")[:8],
                         ["load", "60 %", "60.0 ms", "55.0 ms", "2", "20.0 ms", "30.0 ms", "40.0 ms"])
        for names in ["main", "load"], ["main", "load", "parse"]:
            page.click("#tree button", 1)
            self.assertEqual(page.get_texts("#tree td:first-child"), names)

    def test_counters_marks_frames_and_rates_are_shown(self):
        signals = [("counter", 10, "depth", 2), ("frame", 10, "draw", 15 * MS),
                   ("frame", 20, "draw", 15 * MS), ("mark", 30, "flush", 0), ("counter", 40, "depth", 14),
                   ("frame", 60, "draw", 15 * MS), ("counter", 70, "depth", 3.5)]
        page = self.open_report([*HEAD, *zone("sum", 0, MS, [("work", 0, 1, 2_000_000, 3000)]),
                                 *[(call, 0, ms * MS, "io", name, value) for call, ms, name,
                                   value in signals],
                                 ("finish", 100 * MS)])
        depth, draw, flush = map(page.get_texts(".lane .name").index, ["depth", "draw", "flush"])

        self.assertEqual(page.get_texts(".lane .metrics")[depth], "2 … 14, last 3.5")
        self.assertEqual([self.get_tooltip(depth, x)[0] for x in (250, 550, 950)],
                         ["depth  2", "depth  14", "depth  3.5"])
        self.assertEqual([self.get_pixel_color(depth, x, down=0) is not None for x in (250, 550)],
                         [False, True])
        self.assertEqual([self.get_pixel_color(draw, x) for x in (150, 450)],
                         ["rgb(222, 221, 218)", "rgb(246, 97, 81)"])
        self.assertEqual([self.get_pixel_color(draw, x, down=-13) is not None for x in (150, 400)],
                         [False, True])
        self.assertEqual(self.get_tooltip(draw, 450)[::2], ["draw  40.0 ms", "over the budget of 15.0 ms"])
        self.assertEqual(self.get_tooltip(flush, 302), ["flush", "at 30.0 ms · io · app.c:1"])
        self.assertEqual(page.get_texts("#tree tr:nth-child(2) td")[-2:], ["2.00 GFLOP/s", "3.00 MB/s"])

    def test_range_and_filter_apply(self):
        page = self.open_report(KNOWN, "--from=40ms", "--match=load")

        self.assertEqual(page.get_texts(".lane span:not(.swatch)"), ["40.0 ms", "40.0 ms", "40.0 ms", "1"])
        self.assertEqual(page.get_texts("#ruler span")[0], "40 ms")

    def test_empty_trace_gives_a_page(self):
        self.assertEqual(self.open_report([("finish", 0)]).get_texts("h1, .lane, #tree tr"), ["Empty trace"])

    def test_special_characters_in_names_are_escaped(self):
        name = b"</script><!--<script><img src=x onerror=alert(1)>\"'&amp;\\@DATA@%s\n\x1b[1m\xff"
        shown = "</script><!--<script><img src=x onerror=alert(1)>\"'&amp;\\@DATA@%s\\n\\x1b[1m\ufffd"
        page = self.open_report([("process", 1, name, name), ("thread", 0, 1, name, 0),
                                 *zone(name, 0, MS, group=name), ("finish", MS)])

        self.assertEqual(page.get_texts(".group, .name, #tree td:first-child"), [shown] * 4)
        self.assertEqual(page.evaluate("document.title"), f"{shown} (pid 1)")
        self.assertEqual(self.get_tooltip(0, 500)[0], f"{shown}  1.00 ms")
        self.assertEqual(page.evaluate("document.querySelectorAll('img').length"), 0)

    def test_dense_lane_is_merged_but_keeps_its_slow_span(self):
        calls = [call for i in range(300_000) for call in zone("tick", i * 1000, i * 1000 + 300)]
        page = self.open_report([*HEAD, *calls, *zone("tick", 400 * MS, 450 * MS), ("finish", 500 * MS)])

        self.assertIn("Detail was reduced: spans within", self.get_notes())
        self.assertEqual(page.get_texts(".lane .metrics span")[2:], ["50.0 ms", "300,001"])
        self.assertIn("the longest took 300 ns", self.get_tooltip(0, 300))
        self.assertEqual(self.get_tooltip(0, 850)[0], "tick  50.0 ms")

    def test_many_events_keep_the_slowest(self):
        calls = [call for i in range(100_000) for call in zone(f"e{i}", i * 1000, i * 1000 + 300)]
        page = self.open_report([*HEAD, *calls, *zone("slow", 200 * MS, 300 * MS), ("finish", 300 * MS)])

        self.assertRegex(self.get_notes(),
                         r"of 100001 lanes, the page has the 1000 .*\n.*the call tree has only")
        self.assertEqual(page.get_texts(".lane .name")[-1], "slow")
        rows = page.get_texts("#tree td:first-child")
        self.assertEqual(rows[1], "slow")
        self.assertEqual(rows[-1], f"{100_001 - len(rows[1:-1]):,} more, omitted from this page")

    def test_deep_tree_is_truncated(self):
        depth = 40_000
        page = self.open_report([*HEAD, *[("begin", 0, i, "io", "down", 7) for i in range(depth)],
                                 *[("end", 0, MS + i, "io", "down", 8) for i in range(depth)],
                                 ("finish", 2 * MS)])

        self.assertIn("the call tree has only", self.get_notes())
        self.assertEqual(page.get_texts(".lane .metrics span")[-1], "40,000")
        self.assertEqual(page.get_texts("#tree td:first-child")[:3], ["main", "down", "down"])

    def test_huge_names_are_truncated(self):
        calls = [call for i in range(1500) for call in zone(f"{i}" + "<" * 300, i, i + 1, group="<" * 300)]
        page = self.open_report([*HEAD, *calls, *zone("x" * 60_000, 2000, 9000), ("finish", 9000)])

        self.assertIn("names are truncated to 200 characters", self.get_notes())
        self.assertEqual(page.get_texts(".lane .name")[-1], "x" * 200 + "…")


if __name__ == "__main__":
    harness.main()
