"""Reads pixels from the X display, and finds the bars in an image of the timeline."""

import ctypes
import functools
import re
import subprocess

Z_PIXMAP = 2
ALL_PLANES = 0xffffff
CLIENT_MESSAGE = 33
SUBSTRUCTURE_NOTIFY_MASK = 1 << 19
MIN_BAR_CHROMA = 45


class XImage(ctypes.Structure):
    """The leading fields of Xlib's struct."""
    _fields_ = [("width", ctypes.c_int), ("height", ctypes.c_int), ("xoffset", ctypes.c_int),
                ("format", ctypes.c_int), ("data", ctypes.c_void_p)]


class XClientMessageEvent(ctypes.Structure):
    """Its data is padded to the size of an XEvent."""
    _fields_ = [("type", ctypes.c_int), ("serial", ctypes.c_ulong), ("send_event", ctypes.c_int),
                ("display", ctypes.c_void_p), ("window", ctypes.c_ulong), ("message_type", ctypes.c_ulong),
                ("format", ctypes.c_int), ("data", ctypes.c_long * 24)]


xlib = ctypes.CDLL("libX11.so.6")
xlib.XOpenDisplay.restype = ctypes.c_void_p
xlib.XDefaultRootWindow.restype = ctypes.c_ulong
xlib.XGetImage.restype = ctypes.POINTER(XImage)
display = ctypes.c_void_p(xlib.XOpenDisplay(None))


def xdotool(*args):
    return subprocess.run(["xdotool", *map(str, args)], capture_output=True, text=True).stdout


def send_ping(window):
    """Returns a function that tells whether the window's client has read all events up to the ping."""
    event = XClientMessageEvent(type=CLIENT_MESSAGE, window=window, format=32,
                                message_type=xlib.XInternAtom(display, b"WM_PROTOCOLS", 0))
    event.data[0] = xlib.XInternAtom(display, b"_NET_WM_PING", 0)
    xlib.XSelectInput(display, ctypes.c_ulong(xlib.XDefaultRootWindow(display)),
                      ctypes.c_long(SUBSTRUCTURE_NOTIFY_MASK))
    xlib.XSendEvent(display, ctypes.c_ulong(window), 0, ctypes.c_long(0), ctypes.byref(event))
    xlib.XFlush(display)
    return lambda: xlib.XCheckTypedEvent(display, CLIENT_MESSAGE, ctypes.byref(event))


def read_pixels(bounds, image_path=None):
    """Returns the RGB bytes of `bounds` (left, top, width, height) on the screen, or in an image file."""
    left, top, width, height = bounds
    if image_path:
        return subprocess.check_output(["convert", image_path, "-crop", f"{width}x{height}+{left}+{top}",
                                        "-depth", "8", "rgb:-"])

    # Xlib would terminate the process on a BadMatch error.
    assert 0 <= left <= xlib.XDisplayWidth(display, 0) - width, bounds
    assert 0 <= top <= xlib.XDisplayHeight(display, 0) - height, bounds
    root = ctypes.c_ulong(xlib.XDefaultRootWindow(display))
    image = xlib.XGetImage(display, root, *bounds, ctypes.c_ulong(ALL_PLANES), Z_PIXMAP)
    bgrx = ctypes.string_at(image.contents.data, 4 * width * height)
    xlib.XDestroyImage(image)

    rgb = bytearray(3 * width * height)
    rgb[0::3], rgb[1::3], rgb[2::3] = bgrx[2::4], bgrx[1::4], bgrx[0::4]
    return bytes(rgb)


@functools.lru_cache(maxsize=1024)
def find_bars(scanline):
    """Memoized, because most scanlines of a plot are identical."""
    width = len(scanline) // 3
    is_colored = bytes(max(pixel) - min(pixel) > MIN_BAR_CHROMA
                       for pixel in zip(scanline[0::3], scanline[1::3], scanline[2::3]))
    return [(round(100 * match.start() / width), round(100 * match.end() / width))
            for match in re.finditer(b"\x01+", is_colored)]


class Screenshot:
    """A rectangle of the screen. `rows` lists (y, bars) from top to bottom, and a bar is (from, to) in
    percent of the width."""

    def __init__(self, bounds, image_path=None):
        self.left, self.top, self.width, self.height = bounds
        self.pixels = read_pixels(bounds, image_path)
        self.rows = []

        # A bar is at least ten pixels high, so its second scanline is below the corners and above any label.
        height = 0
        for y in range(self.height):
            height = height + 1 if self.get_bars_at(y) else 0
            if height == 2:
                self.rows.append((y + 4, self.get_bars_at(y)))

    def get_color(self, x, y):
        offset = 3 * (y * self.width + x)
        return tuple(self.pixels[offset:offset + 3])

    def get_bars_at(self, y):
        return find_bars(self.pixels[3 * y * self.width:3 * (y + 1) * self.width])

    def get_bars(self, row):
        return self.rows[row][1] if row < len(self.rows) else None

    def is_highlighted(self, row, percent):
        red, _, blue = self.get_color(self.width * percent // 100, self.rows[row][0])
        return blue - red > 15

    def move_pointer(self, row, percent):
        xdotool("mousemove", self.left + int(self.width * percent / 100), self.top + self.rows[row][0])
