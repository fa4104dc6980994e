"""Headless Chromium, driven through the DevTools protocol on a pair of pipes."""

import json
import os
import select
import subprocess
from contextlib import contextmanager

from tests.ops.programs import program
from tests.support import DEADLINE, wait_until

# Resolves to 127.0.0.1, and so stands for a remote gateway or a rebound name.
OTHER_NAME = "gateway.test"

_FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--no-proxy-server",
    f"--host-resolver-rules=MAP {OTHER_NAME} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

_KEY_CODES = {"Tab": 9, "Enter": 13, "End": 35}


class Browser:
    """One tab. `events` holds what the protocol has reported since the last `open`."""

    def __init__(self, profile):
        command = [program("chromium"), *_FLAGS, f"--user-data-dir={profile}"]
        if os.geteuid() == 0:
            command.append("--no-sandbox")
        # Chromium reads commands from descriptor 3 and answers on 4.
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.events = []
        self._unread = b""
        self._last_id = 0
        self._session = {}
        tab = self.call("Target.createTarget", url="about:blank")
        self._tab = tab
        self._session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")

    def close(self):
        self._process.stdin.close()
        try:
            self._process.wait(DEADLINE)
        finally:
            self._process.kill()
            self._process.stdout.close()

    def call(self, method, **params):
        self._last_id += 1
        message = {"id": self._last_id, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while (answer := self._receive()).get("id") != self._last_id:
            self.events.append(answer)
        assert "error" not in answer, answer
        return answer["result"]

    def open(self, url, phone=False):
        self.call("Page.navigate", url="about:blank")
        width, height = (360, 740) if phone else (1280, 900)
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": phone}
        self.call("Emulation.setDeviceMetricsOverride", **screen)
        self.call("Emulation.setTouchEmulationEnabled", enabled=phone)
        self.events.clear()
        self.call("Page.navigate", url=url)

    def evaluate(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def text(self, selector="body"):
        return self.evaluate(f"document.querySelector({selector!r})?.textContent ?? ''")

    def count(self, selector):
        return self.evaluate(f"document.querySelectorAll({selector!r}).length")

    def rows(self, selector):
        """The cells of each matching table row, by their columns' titles."""
        cells = "[...row.cells].map(cell => [cell.dataset.label ?? '', cell.textContent.trim()])"
        rows = f"[...document.querySelectorAll({selector!r})]"
        return self.evaluate(f"{rows}.map(row => Object.fromEntries({cells}))")

    def point(self, selector):
        """Scrolls down to an element, never sideways. Returns its middle, if all of it shows."""
        return self.evaluate(f"""(() => {{
            const node = document.querySelector({selector!r});
            scrollBy(0, node.getBoundingClientRect().top - innerHeight / 2);
            const {{left, right, top, bottom}} = node.getBoundingClientRect();
            const x = (left + right) / 2, y = (top + bottom) / 2;
            const clipped = node.scrollWidth > right - left + 1;
            const whole = left >= 0 && right <= document.documentElement.clientWidth && !clipped;
            return whole && node.contains(document.elementFromPoint(x, y)) ? {{x, y}} : null;
        }})()""")

    def wait_for_text(self, selector, wanted):
        try:
            wait_until(lambda: wanted in self.text(selector), f"{wanted!r} in {selector}")
        except AssertionError as error:
            raise AssertionError(f"{error}: {self.text(selector)!r} {self.errors()}") from None

    def submit(self, selector, text):
        """Types into a field and presses Enter."""
        self.evaluate(f"document.querySelector({selector!r}).focus()")
        self.call("Input.insertText", text=text)
        self.press("Enter")

    def press(self, key):
        which = {"key": key, "windowsVirtualKeyCode": _KEY_CODES[key]}
        text = "\r" if key == "Enter" else ""
        self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **which)
        self.call("Input.dispatchKeyEvent", type="keyUp", **which)

    def tap(self, selector):
        point = self.point(selector)
        assert point, f"{selector} is out of view"
        self.call("Input.dispatchTouchEvent", type="touchStart", touchPoints=[point])
        self.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])

    @contextmanager
    def in_background(self):
        """Puts another tab in front."""
        other = self.call("Target.createTarget", url="about:blank")
        try:
            wait_until(lambda: self.evaluate("document.hidden"), "the tab to be hidden")
            yield
        finally:
            self.call("Target.closeTarget", **other)
            self.call("Target.activateTarget", **self._tab)

    def requests(self):
        return [params["request"]["url"] for params in self._all("Network.requestWillBeSent")]

    def errors(self):
        """Uncaught exceptions, failed loads, and breaches of the content security policy."""
        entries = [params["entry"] for params in self._all("Log.entryAdded")]
        return self._all("Runtime.exceptionThrown") + [e for e in entries if e["level"] == "error"]

    def _all(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], DEADLINE)[0], "Chromium is silent"
            more = self._process.stdout.read(1 << 20)
            assert more, "Chromium has exited"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)
