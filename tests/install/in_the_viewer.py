"""What installed.py has tests/ui/run.py do with an installed viewer."""

import os


def test_opens_the_trace(fixture):
    viewer = fixture.start_viewer(os.environ["PV_TRACE"])

    viewer.expect_text(" · 101 spans · none lost$")
    assert "100" in viewer.read_row("nap")


def test_finds_the_demo(fixture):
    viewer = fixture.start_viewer("--demo")

    viewer.expect_text(r" · [1-9][\d,]* spans · ")
