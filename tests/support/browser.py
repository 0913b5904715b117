"""Drives a headless Chromium through a pair of pipes, so that nothing listens on a port."""

import base64
import fcntl
import json
import os
import select
import shutil

from harness import TIMEOUT_S

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--remote-debugging-pipe",
         "--lang=en-US"]


class Browser:
    """One tab, which lasts as long as `case`."""

    def __init__(self, case):
        command_fd, self.command_fd = os.pipe()
        self.response_fd, response_fd = os.pipe()

        def pass_pipes():
            duplicates = [fcntl.fcntl(end, fcntl.F_DUPFD, 10) for end in (command_fd, response_fd)]
            for number, end in enumerate(duplicates, 3):
                os.dup2(end, number)

        # It refuses to start as root with its sandbox on.
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        with open(case.directory / "chromium.log", "wb") as log:
            case.start_process(CHROMIUM, *FLAGS, *as_root, f"--user-data-dir={case.directory}/profile",
                               "about:blank",
                               env={"LANGUAGE": "en_US", "TMPDIR": str(case.directory)},
                               preexec_fn=pass_pipes, close_fds=False, stdout=log, stderr=log)
        for end in command_fd, response_fd:
            os.close(end)
        for end in self.command_fd, self.response_fd:
            case.addCleanup(os.close, end)

        self.buffer = b""
        self.events = []
        self.n_calls = 0
        self.session = {}
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in "Page", "Runtime", "Network", "Log":
            self.call(f"{domain}.enable")
        self.call("Emulation.setDeviceMetricsOverride", width=1340, height=860, deviceScaleFactor=1,
                  mobile=False)

    def receive_message(self):
        while b"\0" not in self.buffer:
            if not select.select([self.response_fd], [], [], TIMEOUT_S)[0]:
                raise TimeoutError("the browser did not respond before the timeout")
            chunk = os.read(self.response_fd, 1 << 20)
            if not chunk:
                raise EOFError("the browser closed its pipe")
            self.buffer += chunk
        message, self.buffer = self.buffer.split(b"\0", 1)
        message = json.loads(message)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        self.n_calls += 1
        request = {"id": self.n_calls, "method": method, "params": params, **self.session}
        os.write(self.command_fd, json.dumps(request).encode() + b"\0")
        while (response := self.receive_message()).get("id") != self.n_calls:
            pass
        if "error" in response or "exceptionDetails" in response["result"]:
            raise AssertionError(f"{request} returned {response}")
        return response["result"]

    def list_events(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def open_page(self, path):
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.evaluate("location.protocol === 'file:' && document.readyState === 'complete'"):
            pass

    def evaluate(self, expression):
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True)["result"].get("value")

    def get_texts(self, selector):
        """Returns the text of the visible elements that match `selector`."""
        return self.evaluate(f"[...document.querySelectorAll({selector!r})]"
                             ".filter(e => e.checkVisibility()).map(e => e.innerText)")

    def get_box(self, selector, index=0):
        return self.evaluate(
            f"document.querySelectorAll({selector!r})[{index}].getBoundingClientRect().toJSON()")

    def send_mouse_event(self, kind, x, y, **details):
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, **details)

    def click(self, selector, index=0):
        box = self.get_box(selector, index)
        for kind in "Pressed", "Released":
            self.send_mouse_event(kind, box["x"] + box["width"] / 2, box["y"] + box["height"] / 2,
                                  button="left",
                                  clickCount=1)

    def save_screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
