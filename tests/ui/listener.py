"""Observes the viewer as a screen reader does: through the events that it emits on the accessibility bus."""

import re

from atspi_client import dispatch_events
from driver import wait_until
from screen import xdotool

MAX_TAB_STOPS = 80


class Listener:
    """A context manager. `events` lists (node, signal name, detail)."""

    def __init__(self, viewer):
        self.viewer = viewer
        self.events = []
        self.focus = None
        self.focus_change_count = 0

    def __enter__(self):
        # The reply to a call follows all earlier events, which are then discarded.
        self.viewer.list_windows()
        dispatch_events()
        self.viewer.app.listeners.append(self.on_event)
        return self

    def __exit__(self, *unused):
        self.viewer.app.listeners.remove(self.on_event)

    def on_event(self, node, signal, arguments):
        detail, is_set = arguments[0], arguments[1]
        self.events.append((node, signal, detail))
        if (signal, detail) == ("StateChanged", "focused") and is_set:
            self.focus = node
            self.focus_change_count += 1

    def get_speech(self):
        """Returns the name of the focused node, followed by the lines of its description."""
        dispatch_events()
        return f"{self.focus.name}\n{self.focus.description}".strip() if self.focus else ""

    def expect_speech(self, keys, pattern):
        """Presses `keys`, which must move the focus to a node whose speech matches `pattern`."""
        dispatch_events()
        count_before = self.focus_change_count
        self.viewer.press_keys(*keys.split())
        wait_until(f"/{pattern}/ after {keys}",
                   lambda: re.search(pattern, self.get_speech(), re.S)
                   and self.focus_change_count > count_before,
                   lambda: f"Last speech: {self.get_speech()!r}\n{self.viewer.read_stderr()}")

    def move_focus(self, key):
        """Presses `key`, and returns the node that receives the focus."""
        dispatch_events()
        count_before = self.focus_change_count
        xdotool("key", key)
        wait_until(f"{key} to move the focus",
                   lambda: dispatch_events() or self.focus_change_count > count_before,
                   lambda: f"It stays on {self.get_speech()!r}\n{self.viewer.read_stderr()}")
        return self.focus

    def tab_to(self, pattern):
        """Presses Tab until the name of the focused node, or of its parent, matches `pattern`."""
        for _ in range(MAX_TAB_STOPS):
            node = self.move_focus("Tab")
            if re.search(pattern, node.name) or re.search(pattern, node.parent.name):
                return node
        raise AssertionError(f"Tab does not reach /{pattern}/")
