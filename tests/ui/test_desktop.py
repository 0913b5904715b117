"""The viewer as part of a desktop: its windows, its stored state, its dialogs, and Wayland."""

import glob
import os
import re
import shutil
import subprocess
from collections import Counter, defaultdict
from unittest import SkipTest

from driver import WHEEL_UP, find_windows, wait_until
from harness import slow
from screen import Screenshot, read_pixels, xdotool
from test_open import FRAME, FRAMES, PARSE, open_plain

# F8 is GTK's own. The rest are key-press handlers: WASD by key code, and two in the search entry.
KEY_PRESS_SHORTCUTS = ["F8", "w", "a", "s", "d", "Return", "<Shift>Return"]


def get_window_size(viewer, title="."):
    window = viewer.wait_until("the window", lambda: find_windows(viewer.process, title))[0]
    return tuple(map(int, re.search(r"(\d+)x(\d+)", xdotool("getwindowgeometry", window)).groups()))


def normalize_accelerator(key):
    *modifiers, name = key.replace("<", "").split(">")
    return "+".join([*sorted(modifiers), name])


def test_shortcuts_window_has_the_real_shortcuts(fixture):
    fixture.env["GSETTINGS_SCHEMA_DIR"] = os.pathsep.join(
        [fixture.get_build_path("data"), fixture.env.get("GSETTINGS_SCHEMA_DIR", "")])
    commands = defaultdict(list)
    for line in fixture.run_tool("tests/ui/list-shortcuts", "plain.pvtrace").splitlines():
        command, _, keys = line.rpartition("\t")
        commands[command] += map(normalize_accelerator, re.split("[| ]", keys))
    listed = Counter(commands.pop("listed"))

    # One key per command suffices. A key that several widgets use is listed for each.
    real = Counter(next((key for key in keys if key in listed), keys[0]) for keys in commands.values())
    real.update(map(normalize_accelerator, KEY_PRESS_SHORTCUTS))
    assert real == listed, f"Not listed: {real - listed}. Not real: {listed - real}"


def test_dialogs_fit_a_small_screen(fixture):
    fixture.set_setting("window-size", "(1024, 600)")
    viewer = fixture.start_viewer()
    for key, title in [("ctrl+question", "Keyboard Shortcuts"), ("ctrl+comma", "Preferences"),
                       ("ctrl+l", "Launch"), ("ctrl+t", "Attach")]:
        viewer.press_keys(key, window="^prof-viewer$")
        width, height = get_window_size(viewer, title)
        assert width <= 1024 and height <= 600, (title, width, height)
        viewer.press_keys("Escape", window=title)
        viewer.wait_until("it to close", lambda: not find_windows(viewer.process, title))


def test_about_gives_the_version(fixture):
    viewer = fixture.start_viewer()
    version = fixture.run_tool("viewer/prof-viewer", "--version").split()[-1]
    viewer.activate_action("app.about")
    viewer.expect_text(f"^{re.escape(version)}$")


def test_preferences_apply_immediately_and_persist(fixture):
    def is_dark():
        return max(read_pixels((lanes.left + 2, lanes.top + lanes.height - 3, 1, 1))) < 80

    viewer, lanes = open_plain(fixture)
    assert not is_dark()
    viewer.press_keys("ctrl+comma")
    viewer.press_button("Dark")
    viewer.toggle_switch("Zoom with the wheel")
    viewer.wait_until("the setting", lambda: fixture.get_setting("wheel-zooms") == "true")
    viewer.wait_until("the dark style", lambda: fixture.get_setting("color-scheme") == "'dark'")
    viewer.press_keys("Escape", window="Preferences")
    viewer.wait_until("dark lanes", lambda: not find_windows(viewer.process, "Preferences") and is_dark())
    viewer.press_keys("ctrl+q")
    viewer.wait_for_exit()

    viewer, lanes = open_plain(fixture)
    assert is_dark()
    lanes.move_pointer(FRAME, 50)
    xdotool("click", WHEEL_UP)
    viewer.expect_description("Time ruler", r"^from 0.01\d+ s")


def test_size_and_panes_are_restored(fixture):
    viewer, lanes = open_plain(fixture)
    xdotool("windowsize", find_windows(viewer.process, ".")[0], 1200, 760)
    lanes = viewer.expect_lanes("a smaller plot", lambda now: now.width < lanes.width)
    xdotool("mousemove", 500, lanes.top + lanes.height + 3, "mousedown", 1, "mousemove_relative", 0, 20,
            "mousemove_relative", 0, 60)
    lanes = viewer.expect_lanes("a higher plot", lambda now: now.height == lanes.height + 80)
    xdotool("mouseup", 1)
    viewer.press_keys("ctrl+q")
    viewer.wait_for_exit()

    viewer = fixture.start_viewer("plain.pvtrace")
    viewer.expect_lanes("the same plot", lambda now: (now.width, now.height) == (lanes.width, lanes.height))
    assert get_window_size(viewer) == (1200, 760)


def test_window_is_no_larger_than_the_screen(fixture):
    fixture.set_setting("window-size", "(9000, 9000)")
    assert get_window_size(fixture.start_viewer()) == tuple(map(int, xdotool("getdisplaygeometry").split()))


def test_quit_asks_about_each_recording_in_turn(fixture):
    def expect_confirmation_for(subject):
        viewer.wait_until("one question", lambda: [
            text.count(f"(pid {subject.pid})") for text in viewer.list_texts()
            if "will be lost" in text] == [1])

    subjects = [fixture.start_subject("serve") for _ in range(2)]
    viewer = fixture.start_viewer("plain.pvtrace")
    for number, subject in enumerate(subjects, 2):
        viewer.press_keys("ctrl+n", window="plain.pvtrace")
        viewer.activate_action("win.attach", f"(['{subject.pid}'], '', '')", window=number)
        viewer.wait_until("spans in the recording", lambda: any(
            re.match(r"Recording · .* · [1-9]\d* spans", text) for text in viewer.list_texts()))
        viewer.activate_action("win.stop", window=number)
        viewer.wait_until("it to stop",
                          lambda: not any(text.startswith("Recording") for text in viewer.list_texts()))
    viewer.expect_text("^100 ms · 11 spans")

    viewer.press_keys("ctrl+q", window=f"pid {subjects[1].pid}")
    expect_confirmation_for(subjects[1])
    viewer.press_button("Discard")
    expect_confirmation_for(subjects[0])

    # A confirmation dialog blocks only its own window.
    viewer.press_keys("ctrl+w", window="plain.pvtrace")
    viewer.expect_text("^See where the time goes, and why$")
    viewer.press_button("Cancel")
    viewer.wait_until("two windows to stay", lambda: len(viewer.list_windows()) == 2
                      and len(fixture.list_cached_recordings()) == 1)

    viewer.press_keys("ctrl+q", window="^prof-viewer$")
    expect_confirmation_for(subjects[0])
    viewer.press_button("Discard")
    viewer.wait_for_exit()
    assert fixture.list_cached_recordings() == []


@slow
def test_trace_is_drawn_on_wayland(fixture):
    if not (shutil.which("weston") and shutil.which("weston-screenshooter")):
        raise SkipTest("weston is not installed")

    del fixture.env["DISPLAY"]
    socket = os.path.join(fixture.env["XDG_RUNTIME_DIR"], "wayland-test")
    with open(fixture.get_path("weston.ini"), "w") as settings:
        settings.write("[shell]\npanel-position=none\nstartup-animation=none\nlocking=false\n")
    fixture.spawn("weston", "--backend=headless-backend.so", "--use-pixman", "--debug",
                  "--socket=wayland-test",
                  "--config=" + fixture.get_path("weston.ini"), "--width=1280", "--height=800",
                  "--idle-time=0")
    wait_until("weston to start", lambda: os.path.exists(socket))
    fixture.env.update(WAYLAND_DISPLAY=socket, GDK_BACKEND="wayland")

    def is_drawn():
        subprocess.run(["weston-screenshooter"], cwd=fixture.directory, env=fixture.env, check=True)
        image, = glob.glob(fixture.get_path("wayland-screenshot*.png"))
        lanes = Screenshot(viewer.get_bounds(viewer.find("image", "Event lanes")), image)
        os.remove(image)
        return lanes.get_bars(FRAME) == FRAMES and lanes.get_bars(PARSE) == [(1, 4), (21, 24), (41, 44)]

    # Maximized, it lies at the compositor's origin and has no border.
    fixture.set_setting("window-size", "(900, 600)")
    fixture.set_setting("window-maximized", "true")
    viewer = fixture.start_viewer("plain.pvtrace")
    viewer.border_px = 0
    viewer.wait_until("the spans in the compositor's picture", is_drawn)
    assert viewer.read_row("frame")[:2] == ["50 %", "50.0 ms"]

    viewer.activate_action("app.quit")
    viewer.wait_for_exit()
    assert (fixture.get_setting("window-maximized"), fixture.get_setting("window-size")) == ("true",
                                                                                             "(900, 600)")
