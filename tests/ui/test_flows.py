"""Following flows by keyboard, and the critical path in the inspector."""

import json
from pathlib import Path


def make_zone(name, tid, start_us, end_us):
    return {"ph": "X", "name": name, "pid": 1, "tid": tid, "ts": start_us, "dur": end_us - start_us,
            "args": {"zone": name}}


def make_flow(number, source, target):
    return [{"ph": phase, "name": "f", "id": number, "pid": 1, "tid": tid, "ts": time_us, "bp": "e"}
            for phase, (tid, time_us) in zip("sf", (source, target))]


def test_a_fan_out_is_followed_and_its_critical_path_is_listed(fixture):
    Path(fixture.get_path("flows.json")).write_text(json.dumps([
        make_zone("request", 1, 0, 100), make_zone("fast", 2, 10, 20), make_zone("slow", 3, 66, 91),
        *make_flow(1, (1, 4), (2, 11)), *make_flow(2, (1, 5), (3, 67)), *make_flow(3, (3, 90), (1, 95))]))
    viewer = fixture.start_viewer(fixture.get_path("flows.json"))
    viewer.click(viewer.find_row("request"))
    viewer.press_button("Slowest")
    viewer.expect_text("62 % queueing between request and slow")
    viewer.press_keys("o")
    viewer.expect_label_pair("zone", '"fast"')
    viewer.press_keys("shift+o")
    viewer.expect_label_pair("zone", '"slow"')
    viewer.press_keys("i")
    viewer.expect_label_pair("zone", '"request"')
