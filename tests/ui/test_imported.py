"""What only other tools' files have: args, flows, and no timeline."""

import json
from pathlib import Path


def test_args_are_shown_and_a_flow_is_followed(fixture):
    Path(fixture.get_path("flow.json")).write_text(json.dumps([
        {"ph": "X", "name": "send", "pid": 1, "tid": 1, "ts": 0, "dur": 10, "args": {"to": {"host": "<b>"}}},
        {"ph": "X", "name": "receive", "pid": 1, "tid": 2, "ts": 20, "dur": 5, "args": {"size": 4096}},
        {"ph": "s", "name": "f", "id": 1, "pid": 1, "tid": 1, "ts": 5},
        {"ph": "f", "name": "f", "id": 1, "pid": 1, "tid": 2, "ts": 21, "bp": "e"}]))
    viewer = fixture.start_viewer(fixture.get_path("flow.json"))
    viewer.click(viewer.find_row("send"))
    viewer.press_button("Slowest")
    viewer.expect_label_pair("to.host", '"<b>"')
    viewer.expect_text("16.0 µs later, to receive")
    viewer.press_keys("o")
    viewer.expect_label_pair("size", "4096")


def test_statistics_are_grouped_by_an_attribute(fixture):
    Path(fixture.get_path("users.json")).write_text(json.dumps([
        {"ph": "X", "name": "request", "pid": 1, "tid": 1, "ts": 2000 * i,
         "dur": 1000 + i if i % 25 == 0 else 20, "args": {"user": "<b>" if i % 25 == 0 else 7, "zone_id": i}}
        for i in range(250)]))
    viewer = fixture.start_viewer(fixture.get_path("users.json"))
    viewer.find_row("request")
    viewer.press_button("Statistics")
    viewer.press_button("Ungrouped")
    viewer.press_keys("Down", "Return")
    viewer.wait_until("a row for each value", lambda: [row[0] for row in viewer.read_table("Statistics")]
                      == ["request", '"<b>"', "7"])

    viewer.click(viewer.find_table_body("Statistics").children[1])
    viewer.press_keys("Return")
    viewer.expect_label_pair("zone_id", "225")
    viewer.expect_text('^10 of the 10 slowest have user = "<b>", against 4 % of all$')


def test_folded_stacks_offer_only_weights(fixture):
    Path(fixture.get_path("a.folded")).write_text("main;work 120\nmain 30\n")
    viewer = fixture.start_viewer(fixture.get_path("a.folded"))
    viewer.expect_text("This file has no timeline")
    viewer.expect_tab("Flame Graph")
    assert not {"Call Graph", "Compare", "Whole trace"} & set(viewer.list_texts())
    viewer.press_button("Call Tree")
    viewer.wait_until("the weights of “main”", lambda: viewer.read_row("main") == ["100 %", "150", "30"])
