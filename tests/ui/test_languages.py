"""The window in German and in Chinese. The samples are described in tests/session/sample.h."""

import re
import subprocess
from unittest import SkipTest

import locales
from driver import find_windows
from screen import xdotool


def set_locale(fixture, name):
    env = locales.make(name)
    if env is None:
        raise SkipTest(f"localedef cannot make {name} here")
    fixture.env.update(env)


def test_german_has_translations_plurals_and_decimal_comma(fixture):
    set_locale(fixture, "de_DE")
    viewer = fixture.start_viewer("plain.pvtrace")

    viewer.expect_text("11 Spannen · keine verloren")
    viewer.expect_tab("Aufrufbaum")
    viewer.press_button("Statistik")
    table = viewer.find("tree table", "Statistik")
    viewer.wait_until("a decimal comma",
                      lambda: any(re.fullmatch(r"\d+,\d+ ms", text) for text in table.list_labels()))


def test_chinese_translates_library_errors(fixture):
    set_locale(fixture, "zh_CN")
    viewer = fixture.start_viewer("missing.pvtrace")

    viewer.expect_text("missing.pvtrace”不存在。")
    viewer.expect_text("^看清时间花在何处及其原因$")


def test_json_from_a_german_window_is_that_of_an_english_command(fixture):
    prof_trace = fixture.get_build_path("viewer/cli/prof-trace")
    expected = subprocess.run([prof_trace, "report", "--format=json", fixture.get_path("faulty.pvtrace")],
                              capture_output=True, check=True).stdout
    assert b"The end of" in expected
    set_locale(fixture, "de_DE")
    viewer = fixture.start_viewer("faulty.pvtrace")

    viewer.click(viewer.find("label", "Export"))
    viewer.choose_menu_item("JSON")
    viewer.choose_file("Export speichern", fixture.get_path("a.json"))
    viewer.expect_text("^Nach »a.json« exportiert$")
    with open(fixture.get_path("a.json"), "rb") as report:
        assert report.read() == expected


def test_a_german_recording_fits_a_small_screen(fixture):
    set_locale(fixture, "de_DE")
    viewer = fixture.start_viewer("--", fixture.subject, "serve")
    viewer.find("label", "Stopp")
    [window] = viewer.wait_until("the window", lambda: find_windows(viewer.process, "."))
    frame = next(node for node in viewer.list_windows() if node.role == "frame")

    # The header hides buttons as it narrows, so resize repeatedly, as a drag does. GTK never makes a window
    # narrower than its widgets need. The border is 5 pixels.
    def resize_and_check():
        xdotool("windowsize", window, 1024 + 10, 600 + 10)
        return viewer.get_bounds(frame)[2] <= 1024 + 10

    viewer.wait_until("the window to fit", resize_and_check)
    viewer.press_keys("ctrl+e")
    viewer.find("label", "Erneut verbinden")
    viewer.wait_until("the window to fit once stopped", resize_and_check)
