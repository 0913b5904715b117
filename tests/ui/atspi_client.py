"""A minimal AT-SPI client: reads and operates an application's accessible tree over D-Bus.

libatspi makes one blocking round trip per property, through three processes, and a tree has hundreds of
nodes. This client pipelines the calls for each tree level, and caches what it has read for searches. Every
public accessor except Node.role and search() reads the current value. Not thread-safe.
"""

import functools

import gi
from gi.repository import Gio, GLib

gi.require_version("Atspi", "2.0")
from gi.repository import Atspi  # noqa: E402

PREFIX = "org.a11y.atspi."
REGISTRY = PREFIX + "Registry"
ROOT_PATH = "/org/a11y/atspi/accessible/root"
CALL_TIMEOUT_MS = 45000
REMOVED_NODE_ERRORS = ("org.freedesktop.DBus.Error.UnknownMethod", "org.freedesktop.DBus.Error.UnknownObject")

# A request is (interface, method, arguments).
GET_ROLE = (PREFIX + "Accessible", "GetRole", None)
GET_CHILDREN = (PREFIX + "Accessible", "GetChildren", None)
GET_NAME = ("org.freedesktop.DBus.Properties", "Get", GLib.Variant("(ss)", (PREFIX + "Accessible", "Name")))


def call_method(bus, name, path, interface, method, signature="", *arguments):
    """Returns the first result, if any."""
    reply = bus.call_sync(name, path, interface, method, GLib.Variant(f"({signature})", arguments), None, 0,
                          CALL_TIMEOUT_MS)
    return next(iter(reply.unpack()), None)


def get_connection_pid(bus, name):
    """Returns None if the connection has closed."""
    try:
        return call_method(bus, "org.freedesktop.DBus", "/", "org.freedesktop.DBus",
                           "GetConnectionUnixProcessID", "s", name)
    except GLib.Error:
        return None


@functools.cache
def get_bus():
    address = call_method(Gio.bus_get_sync(Gio.BusType.SESSION), "org.a11y.Bus", "/org/a11y/bus",
                          "org.a11y.Bus", "GetAddress")
    flags = Gio.DBusConnectionFlags.AUTHENTICATION_CLIENT | Gio.DBusConnectionFlags.MESSAGE_BUS_CONNECTION
    bus = Gio.DBusConnection.new_for_address_sync(address, flags)

    # Newer GTK emits events only if the registry knows of a listener.
    call_method(bus, REGISTRY, "/org/a11y/atspi/registry", REGISTRY, "RegisterEvent", "sass", "Object", [],
                "")
    return bus


def dispatch_events():
    while GLib.MainContext.default().iteration(False):
        pass


def find_application(pid):
    """Returns the Application of the process, or None if it has not registered."""
    for name, _ in call_method(get_bus(), REGISTRY, ROOT_PATH, PREFIX + "Accessible", "GetChildren"):
        if get_connection_pid(get_bus(), name) == pid:
            return Application(name)
    return None


class Node:
    """An accessible object. There is one Node per object path, which GTK never reuses. The accessors raise
    GLib.Error if the widget no longer exists."""

    def __init__(self, application, path):
        self.application = application
        self.path = path
        self.cache = {}  # method -> decoded reply, or None if the widget no longer exists

    def call(self, interface, method, *arguments):
        return call_method(get_bus(), self.application.bus_name, self.path, PREFIX + interface, method,
                           *arguments)

    def get_property(self, interface, name):
        return call_method(get_bus(), self.application.bus_name, self.path, GET_NAME[0], "Get", "ss",
                           PREFIX + interface, name)

    @property
    def role(self):
        if "GetRole" not in self.cache:
            self.application.fetch([(self, GET_ROLE)])
        return self.cache["GetRole"]

    @property
    def name(self):
        return self.get_property("Accessible", "Name")

    @property
    def description(self):
        return self.get_property("Accessible", "Description")

    @property
    def parent(self):
        """None for the root and for a widget that is not in a tree."""
        path = self.get_property("Accessible", "Parent")[1]
        return None if self.path == ROOT_PATH or path.endswith("/null") else self.application.get_node(path)

    @property
    def children(self):
        return [self.application.get_node(path) for _, path in self.call("Accessible", "GetChildren")]

    def find_ancestor(self, condition):
        node = self.parent
        while node is not None and not condition(node):
            node = node.parent
        return node

    def has_state(self, name):
        low, high = self.call("Accessible", "GetState")
        return bool((high << 32 | low) >> int(getattr(Atspi.StateType, name.upper())) & 1)

    def get_extents(self):
        """Returns (x, y, width, height) relative to the window."""
        return self.call("Component", "GetExtents", "u", int(Atspi.CoordType.WINDOW))

    def get_text(self):
        return self.call("Text", "GetText", "ii", 0, self.get_property("Text", "CharacterCount"))

    def set_text(self, text):
        assert self.call("EditableText", "SetTextContents", "s", text)

    def do_action(self, name=None):
        """Performs the action `name`, by default the first. Returns False if the node has no such action."""
        if name is None:
            return self.call("Action", "DoAction", "i", 0)
        if PREFIX + "Action" not in self.call("Accessible", "GetInterfaces"):
            return False
        return any(self.call("Action", "GetName", "i", index) == name
                   and self.call("Action", "DoAction", "i", index)
                   for index in range(self.get_property("Action", "NActions")))

    def list_subtree(self, leaf_roles=(), use_cache=False):
        """Returns this node and its descendants in depth-first order, without descending into labels or
        `leaf_roles`."""
        children = {}
        level = [self]
        while level:
            self.application.fetch([(node, GET_ROLE) for node in level], use_cache=True)
            level = [node for node in level if node.role not in (None, "label", *leaf_roles)]
            replies = self.application.fetch([(node, GET_CHILDREN) for node in level], use_cache)
            children.update(zip(level, replies))
            level = [child for reply in replies for child in reply or ()]

        nodes, stack = [], [self]
        while stack:
            nodes.append(stack.pop())
            stack += reversed(children.get(nodes[-1]) or ())
        return nodes

    def list_labels(self, leaf_roles=()):
        """Returns the texts of the labels in the subtree."""
        labels = [node for node in self.list_subtree(leaf_roles) if node.role == "label"]
        return [name for name in self.application.get_names(labels) if name is not None]


class Application:
    def __init__(self, bus_name):
        self.bus_name = bus_name
        self.nodes = {}
        self.root = self.get_node(ROOT_PATH)
        self.listeners = []  # each is called with (node, signal name, arguments)
        get_bus().signal_subscribe(bus_name, PREFIX + "Event.Object", None, None, None, 0, self.on_event)

    def get_node(self, path):
        return self.nodes.get(path) or self.nodes.setdefault(path, Node(self, path))

    def on_event(self, bus, sender, path, interface, signal, arguments):
        node = self.get_node(path)
        node.cache.pop({"ChildrenChanged": "GetChildren", "PropertyChange": "Get"}.get(signal), None)
        for listener in self.listeners:
            listener(node, signal, arguments)

    def decode_reply(self, method, value):
        if method == "GetRole":
            return Atspi.role_get_name(value.get_uint32())
        if method == "Get":
            return value.get_variant().get_string()
        return [self.get_node(value.get_child_value(index).get_child_value(1).get_string())
                for index in range(value.n_children())]

    def fetch(self, requests, use_cache=False):
        """Sends all (node, request) pairs before it waits. Returns their replies, with None for a widget that
        no longer exists or a node that is None."""
        replies = [node and node.cache.get(request[1]) for node, request in requests]
        pending = {index for index, (node, request) in enumerate(requests)
                   if node and not (use_cache and request[1] in node.cache)}
        errors = []

        def on_reply(bus, result, index):
            node, (_, method, _) = requests[index]
            pending.remove(index)
            try:
                replies[index] = self.decode_reply(method, bus.call_finish(result).get_child_value(0))
            except GLib.Error as error:
                replies[index] = None
                if Gio.DBusError.get_remote_error(error) not in REMOVED_NODE_ERRORS:
                    errors.append(error)
                    return
            node.cache[method] = replies[index]

        for index in sorted(pending):
            node, request = requests[index]
            get_bus().call(self.bus_name, node.path, *request, None, 0, CALL_TIMEOUT_MS, None, on_reply,
                           index)
        while pending:
            GLib.MainContext.default().iteration(True)
        if errors:
            raise errors[0]
        return replies

    def get_names(self, nodes, use_cache=False):
        return self.fetch([(node, GET_NAME) for node in nodes], use_cache)

    def get_first_children(self, nodes):
        return [next(iter(reply or ()), None)
                for reply in self.fetch([(node, GET_CHILDREN) for node in nodes])]

    def search(self, role, condition, leaf_roles, use_cache):
        """Yields (node, name) for each node of `role` (None: any) whose name satisfies `condition`.

        Events invalidate the cache, but GTK does not emit one for every change. So a match is confirmed by
        reading its name and its ancestors again, and a caller that finds none must retry without `use_cache`.
        """
        dispatch_events()
        nodes = self.root.list_subtree(leaf_roles, use_cache)
        parents = {child: node for node in nodes for child in node.cache.get("GetChildren") or ()}
        candidates = [node for node in nodes if role in (None, node.role)]

        for node, name in zip(candidates, self.get_names(candidates, use_cache)):
            if name is None or not condition(name):
                continue
            chain = [node]
            while chain[-1] in parents and parents[chain[-1]] not in chain:
                chain.append(parents[chain[-1]])
            name, *siblings = self.fetch([(node, GET_NAME), *((item, GET_CHILDREN) for item in chain[1:])])
            is_attached = all(child in (children or ()) for child, children in zip(chain, siblings))
            if chain[-1] is self.root and is_attached and name is not None and condition(name):
                yield node, name
