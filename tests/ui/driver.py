"""Drives the real viewer as a user does: reads it through AT-SPI and screenshots, and sends X input events.

The find and expect methods wait for their condition, and fail after TIMEOUT_S.
"""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from itertools import pairwise

from gi.repository import Gio, GLib

from atspi_client import call_method, find_application, get_connection_pid
from screen import Screenshot, send_ping, xdotool

TIMEOUT_S = float(os.environ.get("PV_TEST_TIMEOUT_S", 45))
MIN_POLL_INTERVAL_S, MAX_POLL_INTERVAL_S = 0.02, 0.1
CACHE_LIFETIME_S = 1  # how long a search may fail before it reads the whole tree again
BUTTON_DELAY_S = 0.25  # GTK shows an activated button as pressed for this long before it emits "clicked"
BUTTON_ROLES = ("push button", "toggle button", "button", "page tab")
# Searches of the whole window do not descend into these. Tables are large, and the rest contain no text.
LEAF_ROLES = ("tree table", "table", "image", "scroll bar", "separator")
WHEEL_UP, WHEEL_DOWN, WHEEL_RIGHT = 4, 5, 7


def find_windows(process, title):
    return xdotool("search", "--all", "--onlyvisible", "--pid", process.pid, "--name", title).split()


def wait_until(description, condition, get_details=lambda: ""):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + TIMEOUT_S
    interval_s = MIN_POLL_INTERVAL_S
    while True:
        with contextlib.suppress(GLib.Error):  # A widget was destroyed while it was being read.
            if value := condition():
                return value
        if time.monotonic() > deadline:
            raise AssertionError(f"Timed out waiting for {description}\n{get_details()}")
        time.sleep(interval_s)
        interval_s = min(1.2 * interval_s, MAX_POLL_INTERVAL_S)


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as stat:
            return stat.read().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def activate_button(button):
    """Returns after the button's handler has run, so that no later key or click can overtake it."""
    assert button.do_action()
    time.sleep(BUTTON_DELAY_S)
    # GTK's timeout has expired by now, so it is dispatched before the main loop replies to a second call.
    with contextlib.suppress(GLib.Error):  # The button or the viewer may no longer exist.
        for _ in range(2):
            button.call("Accessible", "GetRole")


class GuiFixture:
    """The temporary directory, settings and processes of one test."""

    def __init__(self, viewer, subject, write_samples, drag_source):
        self.drag_source = drag_source
        self.viewer = viewer
        self.write_samples = write_samples
        self.directory = tempfile.mkdtemp(dir=os.environ["HOME"])
        # Loading Mesa costs more than the rest of a start, and the viewer would not use its software GL.
        self.env = dict(os.environ, XDG_CONFIG_HOME=self.get_path("config"), G_DEBUG="fatal-warnings",
                        XDG_CACHE_HOME=self.get_path("cache"), XDG_DATA_HOME=self.get_path("data"),
                        GDK_DEBUG="gl-disable")
        self.processes = []
        self.viewers = []

        # A unique name, so that attaching by name cannot match another process.
        self.subject_name = "s-" + os.path.basename(self.directory)
        self.subject = self.get_path(self.subject_name)
        os.symlink(subject, self.subject)
        subprocess.run([write_samples], cwd=self.directory, check=True)
        os.makedirs(self.get_path("config/gtk-4.0"))
        with open(self.get_path("config/gtk-4.0/settings.ini"), "w") as settings:
            settings.write("[Settings]\ngtk-enable-animations=false\ngtk-font-name=Cantarell 11\n")

    def __enter__(self):
        return self

    def __exit__(self, failure, *unused):
        crashed = [viewer for viewer in self.viewers if viewer.process.poll() not in (None, 0)]
        for process in self.processes:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        if failure is None and crashed:
            raise AssertionError(crashed[0].read_stderr())
        shutil.rmtree(self.directory, ignore_errors=True)

    def get_path(self, name):
        return os.path.join(self.directory, name)

    def get_build_path(self, name):
        return os.path.join(os.path.dirname(os.path.dirname(self.viewer)), name)

    def run_tool(self, name, *arguments, stdin_text=None):
        """Runs the program `name` of the build directory, and returns its standard output."""
        return subprocess.run([self.get_build_path(name), *arguments], cwd=self.directory, env=self.env,
                              input=stdin_text, text=True, capture_output=True, check=True).stdout

    def write_large_sample(self, name):
        """See write-samples.c. Returns the file's name."""
        subprocess.run([self.write_samples, name], cwd=self.directory, check=True)
        return name + ".pvtrace"

    def set_setting(self, key, value):
        os.makedirs(self.get_path("config/glib-2.0/settings"), exist_ok=True)
        with open(self.get_path("config/glib-2.0/settings/keyfile"), "a") as settings:
            settings.write(f"[org/profviewer/ProfViewer]\n{key}={value}\n")

    def get_setting(self, key):
        """Returns the value in GVariant text format, or None if it was never set."""
        with open(self.get_path("config/glib-2.0/settings/keyfile")) as settings:
            return dict(line.strip().partition("=")[::2] for line in settings).get(key)

    def scale_text(self, factor):
        """Emulates a desktop's large-text setting."""
        self.env["XENVIRONMENT"] = self.get_path("resources")
        with open(self.get_path("resources"), "w") as resources:
            resources.write(f"Xft.dpi: {round(96 * factor)}\n")

    def spawn(self, *argv, **options):
        """The process gets its own process group, which is killed when the test ends."""
        process = subprocess.Popen(argv, **{"cwd": self.directory, "env": self.env, **options},
                                   start_new_session=True)
        self.processes.append(process)
        return process

    def start_subject(self, mode, **variables):
        process = self.spawn(self.subject, mode, stdout=subprocess.PIPE, env={**self.env, **variables})
        assert process.stdout.readline() == b"ready\n"
        return process

    def start_viewer(self, *args, wrapper=()):
        self.viewers.append(Viewer(self, [*wrapper, self.viewer, *map(str, args)]))
        return self.viewers[-1]

    def list_cached_recordings(self):
        directory = self.get_path("cache/prof-viewer")
        return os.listdir(directory) if os.path.isdir(directory) else []


class Viewer:
    """A running prof-viewer process."""

    def __init__(self, fixture, argv):
        self.log_path = fixture.get_path(f"stderr-{len(fixture.viewers)}")
        xdotool("mousemove", 1599, 999)
        with open(self.log_path, "w") as log:
            self.process = fixture.spawn(*argv, stdout=log, stderr=log)
        self.border_px = 5
        self.app = None
        self.app = self.wait_until("the viewer to start", lambda: find_application(self.process.pid))
        self.wait_until("its window", self.list_windows)

    def read_stderr(self):
        with open(self.log_path) as log:
            return log.read()

    def wait_until(self, description, condition):
        def check_while_running():
            assert self.process.poll() is None, \
                f"The viewer exited ({self.process.returncode}) before {description}\n{self.read_stderr()}"
            return condition()

        return wait_until(description, check_while_running,
                          lambda: f"{self.app and self.list_texts()}\n{self.read_stderr()}")

    def wait_for_exit(self):
        assert self.process.wait(TIMEOUT_S) == 0, self.read_stderr()

    def list_windows(self):
        return self.app.root.children

    def list_texts(self):
        """Returns the texts of all visible labels outside tables."""
        return self.app.root.list_labels(LEAF_ROLES)

    def wait_for_node(self, description, role, name_condition, convert=lambda node, name: node):
        """Returns the first true convert(node, name) among the nodes of `role` whose name matches."""
        expiry = time.monotonic() + CACHE_LIFETIME_S

        def search():
            nonlocal expiry
            use_cache = time.monotonic() < expiry
            matches = self.app.search(role, name_condition, LEAF_ROLES, use_cache)
            result = next(filter(None, (convert(*match) for match in matches)), None)
            if not use_cache:
                expiry = time.monotonic() + CACHE_LIFETIME_S
            return result

        return self.wait_until(description, search)

    def find(self, role, name):
        """`role` may be None, which matches any role."""
        return self.wait_for_node(f"the {role} “{name}”", role, name.__eq__)

    def find_focused_entry(self):
        """Returns None if no entry has the focus."""
        return next((node for node in self.app.root.list_subtree(LEAF_ROLES)
                     if node.role == "text" and node.has_state("focused")), None)

    def expect_text(self, pattern):
        """Waits for a label that contains the regular expression, and returns the match."""
        search = re.compile(pattern, re.S).search
        return self.wait_for_node(f"the text /{pattern}/", "label", search, lambda node, name: search(name))

    def expect_no_text(self, text):
        self.wait_until(f"“{text}” to disappear", lambda: text not in self.list_texts())

    def expect_pid(self):
        """Returns the process ID in the window's title."""
        return int(self.expect_text(r"\(pid (\d+)\)$")[1])

    def expect_label_pair(self, first, second):
        """Waits for two consecutive labels with one parent, such as a metric's name and value."""
        self.wait_for_node(f"“{first}” to be “{second}”", "label", first.__eq__, lambda label, _: (
            (parent := label.parent) and (first, second) in pairwise(parent.list_labels())))

    def press_button(self, label):
        """Activates the button or tab that contains `label`. Its accessible name may differ from that."""
        activate_button(self.wait_for_node(
            f"the button “{label}”", "label", label.__eq__,
            lambda node, _: node.find_ancestor(lambda ancestor: ancestor.role in BUTTON_ROLES)))

    def press_icon_button(self, name):
        activate_button(self.find("push button", name))

    def toggle_switch(self, name):
        """The role of a switch depends on the versions of GTK and AT-SPI, but its action does not."""
        self.wait_for_node(f"the switch “{name}”", None, name.__eq__, lambda node,
                           _: node.do_action("toggle"))

    def choose_menu_item(self, prefix):
        item = self.wait_for_node(f"the item “{prefix}”", "menu item", lambda name: name.startswith(prefix))
        assert item.do_action()

    def activate_action(self, action, *parameter, window=1):
        """Activates an “app.” action, or a “win.” action of the nth window opened, as a menu item does."""
        scope, action = action.split(".")
        path = "/org/profviewer/ProfViewer" + (f"/window/{window}" if scope == "win" else "")
        values = [GLib.Variant.parse(None, text) for text in parameter]
        bus = Gio.bus_get_sync(Gio.BusType.SESSION)

        def try_to_activate():
            for name in call_method(bus, "org.freedesktop.DBus", "/", "org.freedesktop.DBus", "ListNames"):
                if get_connection_pid(bus, name) == self.process.pid:
                    call_method(bus, name, path, "org.gtk.Actions", "Activate", "sava{sv}", action, values,
                                {})
                    return True
            return False

        wait_until(f"the action {action}", try_to_activate)

    def set_text(self, name, text):
        self.find("text", name).set_text(text)

    def tab_until_focused(self, name, find_node):
        self.wait_until(f"the focus to reach “{name}”",
                        lambda: (node := find_node()) and node.has_state("focused") or self.press_keys("Tab"))

    def filter_programs(self, text, window_index=0):
        """Other programs' rows appear and disappear at any time, even while they have the focus."""
        def find_entry():
            return next((node for window in self.list_windows()[window_index:][:1]
                         for node in window.list_subtree(LEAF_ROLES)
                         if node.name == "Filter programs" and node.role != "label"), None)

        self.wait_until("the filter", find_entry).set_text(str(text))

    def choose_program(self, pid):
        self.filter_programs(pid)
        self.tab_until_focused(f"pid {pid}", lambda: self.wait_for_node(
            f"the row of pid {pid}", "label", lambda name: name.endswith(f"· pid {pid}"),
            lambda node, _: node.find_ancestor(lambda above: above.role == "list item")))
        self.press_keys("Return")

    def activate_row(self, label):
        """Uses the keyboard, because a row can move between being found and being clicked."""
        self.tab_until_focused(
            label, lambda: self.find("label", label).find_ancestor(lambda node: node.role == "list item"))
        self.press_keys("Return")

    def toggle_check_box(self, name):
        self.tab_until_focused(name, lambda: self.find("check box", name))
        self.press_keys("space")

    def press_keys(self, *keys, window="."):
        windows = self.wait_until(f"the window /{window}/", lambda: find_windows(self.process, window))
        xdotool("windowfocus", "--sync", windows[0])
        xdotool("key", *keys)

    def release_mouse_button(self, button):
        """Ends a drag once the viewer has read it. After a layout, GTK synthesizes a motion event from the
        pointer's current state, which cancels the drag if the button is already up."""
        self.wait_until("the drag to be read", send_ping(int(find_windows(self.process, ".")[0])))
        xdotool("mouseup", button)

    def choose_file(self, title, path, replace=False):
        self.press_keys("ctrl+a" if "Save" in title else "ctrl+l", window=title)
        entry = self.wait_for_node("the file name entry", "text", lambda name: True,
                                   lambda node, _: node.has_state("focused") and node)
        entry.set_text(path)
        chooser = entry.find_ancestor(lambda node: node.parent is self.app.root)
        accept_button = [node for node in chooser.list_subtree(LEAF_ROLES, use_cache=True)
                         if node.role in BUTTON_ROLES][-1]

        # The chooser ignores its button until it has read the directory, so this retries. Return is not an
        # alternative: a surplus key press would reach the parent window.
        def try_to_accept():
            if not find_windows(self.process, title):
                return True
            if replace and "Replace" in self.list_texts():
                self.press_button("Replace")
                return wait_until("the file to be replaced", lambda: not find_windows(self.process, title))
            activate_button(accept_button)

        wait_until("the file chooser to close", try_to_accept)

    def get_bounds(self, node):
        """Returns (left, top, width, height) on the screen. The main window is at the screen's origin."""
        def measure_node():
            x, y, width, height = node.get_extents()
            # Some versions of GTK subtract the border twice, even for the window itself.
            origin_x, origin_y, _, _ = self.list_windows()[0].get_extents()
            return width > 0 and (x - origin_x + self.border_px, y - origin_y + self.border_px, width, height)

        return self.wait_until("a widget to be allocated", measure_node)

    def click(self, node):
        left, top, width, height = self.get_bounds(node)
        xdotool("mousemove", left + width // 2, top + height // 2, "click", 1)

    def find_table_body(self, name):
        """Returns the list that is the parent of the table's rows."""
        return self.wait_for_node(f"the table “{name}”", "tree table", name.__eq__, lambda table, _: next(
            (part for part in table.children if part.role == "list"), None))

    def read_table(self, name):
        """Returns the cell texts of each row that has a widget."""
        return [row.list_labels() for row in self.find_table_body(name).children]

    def get_tree_rows(self):
        """Maps the name of each row of the call tree to its node, from top to bottom."""
        rows = self.find_table_body("Call tree").children
        # A row's first child is a cell, whose first child is the label.
        names = self.app.get_names(self.app.get_first_children(self.app.get_first_children(rows)))
        return {name: row for name, row in zip(names, rows) if name is not None}

    def find_row(self, name):
        return self.wait_until(f"the row “{name}”", lambda: self.get_tree_rows().get(name))

    def read_row(self, name):
        """Returns the texts of a call tree row's cells after the name."""
        return self.wait_until(f"the cells of “{name}”", lambda: (
            (texts := self.find_row(name).list_labels())[:1] == [name] and texts[1:]))

    def expect_rows(self, *names):
        wait_until(f"the rows {names}", lambda: tuple(self.get_tree_rows()) == names,
                   lambda: list(self.get_tree_rows()))

    def expect_measured_rows(self, *names):
        """As expect_rows(), but ignores sampled functions, which differ from one recording to the next."""
        def list_names():
            return tuple(dict.fromkeys(
                cells[0] for cells in self.read_table("Call tree")
                if cells and not any(text.startswith(("~", "–")) for text in cells[1:3])))

        wait_until(f"the rows {names}", lambda: list_names() == names, list_names)

    def expect_selected(self, name):
        self.wait_until(f"the row “{name}” to be selected", lambda: [
            text for text, row in self.get_tree_rows().items() if row.has_state("selected")] == [name])

    def expect_tab(self, name):
        self.wait_until(f"the tab “{name}”", lambda: self.find("page tab", name).has_state("selected"))

    def find_name_cell(self, name):
        return next(node for node in self.find_row(name).list_subtree() if node.role == "label")

    def toggle_row(self, name):
        assert self.find_name_cell(name).do_action("cell.toggle-open")

    def expect_description(self, name, pattern):
        image = self.find("image", name)
        return wait_until(f"the description of “{name}” to match /{pattern}/",
                          lambda: re.search(pattern, image.description), lambda: image.description)

    def stop_following(self):
        """A view that follows is redrawn continuously, which delays each AT-SPI reply by a frame."""
        self.find("image", "Event lanes")
        self.press_button("Follow")
        self.expect_description("Time ruler", "^from ")

    def capture_lanes(self):
        return Screenshot(self.get_bounds(self.find("image", "Event lanes")))

    def expect_lanes(self, description, condition):
        """Waits until condition(Screenshot of the plot) holds, and returns that Screenshot."""
        return wait_until(description, lambda: condition(lanes := self.capture_lanes()) and lanes,
                          lambda: self.capture_lanes().rows)
