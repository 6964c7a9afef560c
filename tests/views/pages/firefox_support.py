"""Driving the system's Firefox by its own protocol, Marionette. Playwright works only with its own patched build."""

import json
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support import eventually

# WebDriver's codes for keys, and the key under which it gives an element.
TAB, ENTER, HOME, RIGHT = "\ue004", "\ue007", "\ue011", "\ue014"
_ELEMENT = "element-6066-11e4-a52e-4f735466cecf"
_PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True, "fission.autostart": False}


class Firefox:
    """A message is its length, a colon, and JSON."""

    def __init__(self, stream):
        self._stream = stream
        self._receive()  # its greeting
        self.call("NewSession")

    def call(self, command, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert error is None, error
        return result and result.get("value")

    def text(self, selector):
        """What the user can see of the first match."""
        return self.call("GetElementText", id=self._find(selector))

    def click(self, selector):
        self.call("ElementClick", id=self._find(selector))

    def press(self, *keys):
        actions = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.call("PerformActions", actions=[{"type": "key", "id": "keyboard", "actions": actions}])

    def _find(self, selector):
        return self.call("FindElement", using="css selector", value=selector)[_ELEMENT]

    def _receive(self):
        length = b""
        while (byte := self._stream.read(1)) != b":":
            assert byte, "Firefox has closed the connection"
            length += byte
        return json.loads(self._stream.read(int(length)))


@contextmanager
def running_firefox():
    profile = Path("profile").resolve()
    profile.mkdir()
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in _PREFERENCES.items()]
    (profile / "user.js").write_text("".join(lines))
    port_file = profile / "MarionetteActivePort"
    with subprocess.Popen(
        ["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", profile]
    ) as process:
        try:
            port = int(eventually(lambda: port_file.exists() and port_file.read_text(), seconds=120))
            with socket.create_connection(("127.0.0.1", port), timeout=120) as link, link.makefile("rwb") as stream:
                yield Firefox(stream)
        finally:
            process.terminate()
