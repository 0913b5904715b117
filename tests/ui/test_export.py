"""The Export menu. The samples are described in tests/session/sample.h."""

import json
import os

from driver import is_running, wait_until


def export_file(viewer, title, path, dialog="Save the Export"):
    viewer.click(viewer.find("label", "Export"))
    viewer.choose_menu_item(title)
    viewer.choose_file(dialog, path)


def test_json_export_contains_the_span_count(fixture):
    viewer = fixture.start_viewer("plain.pvtrace")

    export_file(viewer, "JSON", fixture.get_path("<a&b>.json"))
    viewer.expect_text("^Exported to “<a&b>.json”$")
    with open(fixture.get_path("<a&b>.json")) as report:
        assert json.load(report)["spans"] == 11


def test_other_tools_have_a_menu_of_their_own(fixture):
    viewer = fixture.start_viewer("plain.pvtrace")

    viewer.click(viewer.find("label", "Export"))
    viewer.choose_menu_item("For Other Tools")
    viewer.choose_menu_item("Chrome Trace")
    viewer.choose_file("Save the Export", fixture.get_path("a.trace.json"))
    viewer.expect_text("^Exported to “a.trace.json”$")
    with open(fixture.get_path("a.trace.json")) as trace:
        assert sum(event["ph"] in "Xe" for event in json.load(trace)["traceEvents"]) == 11


def test_log_channels_are_exported_to_a_directory(fixture):
    viewer = fixture.start_viewer("signals.pvtrace")
    os.mkdir(fixture.get_path("logs"))

    export_file(viewer, "Log Channels", fixture.get_path("logs"), dialog="Choose a Folder")
    viewer.expect_text("^Exported to “logs”$")
    [name] = os.listdir(fixture.get_path("logs"))
    with open(fixture.get_path("logs/" + name)) as log:
        assert name.startswith("notes_") and "<b>slow</b>" in log.read()


def test_missing_dot_is_explained(fixture):
    fixture.env["CAPTURE_DOT"] = "no-such-dot"
    viewer = fixture.start_viewer("plain.pvtrace")

    export_file(viewer, "Call Graph (SVG)", fixture.get_path("graph.svg"))
    viewer.expect_text("no-such-dot")
    assert not os.path.exists(fixture.get_path("graph.svg"))


def test_slow_export_leaves_the_window_usable_and_is_cancelled(fixture):
    fixture.env["CAPTURE_DOT"] = fixture.get_path("slow-dot")
    with open(fixture.get_path("slow-dot"), "w") as script:
        script.write("#!/bin/sh\necho $$ > pid.new && mv pid.new pid\nexec sleep 600\n")
    os.chmod(fixture.get_path("slow-dot"), 0o755)
    viewer = fixture.start_viewer("plain.pvtrace")

    export_file(viewer, "Call Graph (SVG)", fixture.get_path("graph.svg"))
    viewer.wait_until("dot to start", lambda: os.path.exists(fixture.get_path("pid")))
    viewer.click(viewer.find_row("compress"))
    viewer.expect_description("Lane labels", "^compress: ")

    viewer.press_button("Cancel")
    with open(fixture.get_path("pid")) as file:
        pid = int(file.read())
    wait_until("dot to be ended", lambda: not is_running(pid))
    assert not os.path.exists(fixture.get_path("graph.svg"))
