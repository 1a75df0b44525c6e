"""Chromium and Firefox behind one small interface, and what a PDF that they print holds.

Playwright drives only its own build of Firefox, so the system's is driven through Marionette, the
protocol that is built into it.
"""

import base64
import json
import socket
import subprocess
import time
from contextlib import contextmanager
from typing import NamedTuple

A4_IN_CENTIMETRES = {"width": 21.0, "height": 29.7}
# With these, Firefox looks up no host, and takes any free port for Marionette.
PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "datareporting.policy.dataSubmissionEnabled": False,
}


class Chromium:
    def __init__(self, browse):
        self.browse, self.page = browse, None

    def open(self, path):
        if self.page:
            self.page.close()
        self.page = self.browse(path).page

    def run(self, function, argument=None):
        return self.page.evaluate(function, argument)

    def pdf(self):
        return self.page.pdf(format="A4")


class Firefox:
    def __init__(self, stream):
        self.stream = stream
        self._receive()  # its greeting
        self._ask("WebDriver:NewSession")

    def open(self, path):
        self._ask("WebDriver:Navigate", url=path.as_uri())

    def run(self, function, argument=None):
        script = f"return ({function})(arguments[0])"
        return self._ask("WebDriver:ExecuteScript", script=script, args=[argument])["value"]

    def pdf(self):
        return base64.b64decode(self._ask("WebDriver:Print", page=A4_IN_CENTIMETRES)["value"])

    def _ask(self, command, **parameters):
        message = json.dumps([0, 1, command, parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self._receive()
        assert error is None, error
        return result

    def _receive(self):
        length = b""
        while (byte := self.stream.read(1)) not in (b":", b""):
            length += byte
        return json.loads(self.stream.read(int(length)))


@contextmanager
def firefox(program, profile):
    lines = (f'user_pref("{name}", {json.dumps(value)});' for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("\n".join(lines))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        port, deadline = profile / "MarionetteActivePort", time.monotonic() + 120
        while not (port.exists() and port.read_text()):
            assert process.poll() is None and time.monotonic() < deadline, "Firefox did not start"
            time.sleep(0.1)
        address = "127.0.0.1", int(port.read_text())
        with socket.create_connection(address, 120) as link, link.makefile("rwb") as stream:
            yield Firefox(stream)
    finally:
        process.terminate()
        process.wait()


class Printed(NamedTuple):
    sheets: list[list[str]]  # each sheet's lines, from the top
    smallest_font: float  # in points
    overflow: float  # how far any letter passes the right edge of the paper

    @classmethod
    def of(cls, path):
        import pdfplumber

        with pdfplumber.open(path) as document:
            letters = [c for page in document.pages for c in page.chars if c["text"].strip()]
            sheets = [page.extract_text(use_text_flow=True).split("\n") for page in document.pages]
            sizes = (c["size"] if c["upright"] else c["width"] for c in letters)
            return cls(sheets, min(sizes), max(c["x1"] for c in letters) - document.pages[0].width)

    @property
    def letters(self):
        """All the text with no spaces, in which a cell is found even if it wrapped."""
        return "".join("".join(line.split()) for sheet in self.sheets for line in sheet)
