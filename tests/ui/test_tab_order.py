"""Traverses the whole window with Tab, on every page and tab. Fails on a focus trap, on a tab stop that
emits no focus event or has no name, and on a control that is never reached."""

import re

from driver import LEAF_ROLES
from harness import slow
from listener import Listener
from test_compare import write_frames_trace
from test_ranks import write_job

MAX_STOPS = 70
CONTROLS = ("push button", "button", "toggle button", "check box", "radio button", "text", "entry",
            "page tab", "list item", "table row", "link", "slider", "spin button", "switch")

# These are not focusable, because the desktop has shortcuts for them.
WINDOW_BUTTONS = ("Minimize", "Maximize", "Close")


def get_tab_stop(node):
    """A table, or the cursor of a painted view, is one stop, whichever of its parts has the focus."""
    is_part = node.role == "table row" or (node.role == "list item" and not node.children)
    return node.parent.path if is_part else node.path


def describe_node(node):
    return f"the {node.role} “{node.name}” in “{node.parent.name}”"


def is_named(node):
    return node.name.strip() != "" and not re.search(r"\b(Gtk|Adw|Pv)[A-Z]|\b_[A-Z]", node.name)


def is_usable(node):
    return node.has_state("focusable") and node.has_state("sensitive") and node.get_extents()[2] > 0


class FocusTraversal:
    def __init__(self, viewer, listener):
        self.viewer = viewer
        self.listener = listener
        self.reached = set()

    def traverse(self, key="Tab", window="."):
        """Returns the stops in order."""
        self.viewer.press_keys("shift", window=window)
        stops = {}
        for _ in range(MAX_STOPS):
            node = self.listener.move_focus(key)
            if get_tab_stop(node) == next(iter(stops), None):
                self.reached.update(stops)
                return list(stops)

            assert is_named(node), f"{describe_node(node)} has no name"
            stops[get_tab_stop(node)] = node
        raise AssertionError(f"{key} does not wrap around: {list(map(describe_node, stops.values()))}")

    def check_all_reached(self):
        missed = [describe_node(node)
                  for node in self.viewer.app.root.list_subtree(("table row", "combo box"))
                  if node.role in CONTROLS and node.name not in WINDOW_BUTTONS
                  and is_usable(node) and get_tab_stop(node) not in self.reached]
        assert not missed, f"Tab never reaches {missed}"


def test_start_page_and_its_dialogs(fixture):
    fixture.start_subject("serve")
    viewer = fixture.start_viewer()
    viewer.filter_programs(fixture.subject_name)
    viewer.expect_text(fixture.subject_name)

    with Listener(viewer) as listener:
        traversal = FocusTraversal(viewer, listener)
        traversal.traverse()
        traversal.check_all_reached()

        for key, title in ("ctrl+l", "^Launch"), ("ctrl+t", "^Attach"):
            viewer.press_keys(key)
            if title == "^Attach":
                viewer.filter_programs(fixture.subject_name, window_index=1)
            traversal.traverse(window=title)
            traversal.check_all_reached()
            viewer.press_keys("Escape", window=title)
            viewer.wait_until("the dialog to close", lambda: len(viewer.list_windows()) == 1)


@slow
def test_every_tab_of_a_trace(fixture):
    viewer = fixture.start_viewer("faulty.pvtrace")
    viewer.find_row("outer")

    with Listener(viewer) as listener:
        traversal = FocusTraversal(viewer, listener)
        traversal.traverse()
        listener.tab_to("^Lanes$")
        listener.expect_speech("Down ctrl+Right", "^outer ")
        viewer.find("image", "Histogram of durations")
        viewer.press_keys("b")
        viewer.find("page tab", "Bookmarks")

        for tab in [node.name for node in viewer.app.root.list_subtree(LEAF_ROLES)
                    if node.role == "page tab"]:
            viewer.press_button(tab)
            stops = traversal.traverse()
            if tab == "Call Tree":
                backwards = traversal.traverse("shift+Tab")
                offset = backwards.index(stops[-1])
                assert backwards[offset:] + backwards[:offset] == stops[::-1]

        traversal.check_all_reached()


def test_comparison(fixture):
    write_frames_trace(fixture, "old.pvtrace", 10000)
    write_frames_trace(fixture, "new.pvtrace", 12000)
    viewer = fixture.start_viewer("new.pvtrace")
    viewer.press_keys("F9")
    viewer.press_button("Compare")
    viewer.press_button("Another Trace…")
    viewer.choose_file("Open a Trace", fixture.get_path("old.pvtrace"))
    viewer.expect_text("^Main change: parse")

    with Listener(viewer) as listener:
        rows = viewer.find_table_body("Changes")
        assert rows.path in FocusTraversal(viewer, listener).traverse()


def test_ranks(fixture):
    viewer = fixture.start_viewer(write_job(fixture, [20, 80]))
    viewer.press_button("Imbalance")
    viewer.expect_text("^The straggler is rank 1")

    with Listener(viewer) as listener:
        rows = viewer.find_table_body("Imbalance")
        assert rows.path in FocusTraversal(viewer, listener).traverse()

        verdict = listener.tab_to("^The straggler is rank 1: .* than the mean.$").name
        listener.expect_speech("ctrl+F1", f"^{re.escape(verdict)}$")


def test_launched_program(fixture):
    viewer = fixture.start_viewer("--", "sh", "-c", "echo hello")
    viewer.find("image", "Thread lanes")

    # Which tab the window shows depends on whether the program was sampled.
    viewer.expect_text("^Program ended")
    viewer.press_button("Call Tree")

    with Listener(viewer) as listener:
        traversal = FocusTraversal(viewer, listener)
        traversal.traverse()
        viewer.press_button("Output")
        assert viewer.find("text", "Program output").path in traversal.traverse()
        traversal.check_all_reached()
