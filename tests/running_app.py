"""`vecinos app` as a process of its own, for the tests and the benchmark of the app."""

import html
import os
import re
import shlex
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

SECONDS = 240  # The first job of all may have to compile the engine.


def until(condition):
    deadline = time.monotonic() + SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


@dataclass
class App:
    process: subprocess.Popen
    address: str
    temporary: Path
    log: Path
    http: httpx.Client

    def state(self):
        return self.http.get("state").raise_for_status().json()

    def settled(self):
        """Wait for the jobs, and return the HTML of the steps."""
        until(lambda: not self.state()["job"])
        return self.state()["html"]

    def act(self, action, /, **values):
        reply = self.http.post(f"actions/{action}", json=values)
        assert reply.status_code == 200, reply.text
        return self.settled()

    def give(self, role, name, content):
        self.http.post(f"files/{role}", params={"name": name}, content=content).raise_for_status()
        return self.settled()

    def about(self, action):
        """The key that the page would send with an action."""
        return re.search(rf'="{action}" data-values=\'{{"about": "(.+?)"', self.settled())[1]

    def download(self, kind):
        self.act("make", kind=kind)
        return self.http.get(f"downloads/{kind}").content

    def commands(self, step):
        """Return a step's commands, after writing the files that it offers in this directory."""
        fold = re.search(rf'id="{step}-command">(.+?)</details>', self.settled(), re.S)[1]
        for key, name in re.findall(r'data-download="(.+?)" data-name="(.+?)"', fold):
            Path(html.unescape(name)).write_bytes(self.http.get(f"downloads/{key}").content)
        lines = html.unescape(re.search(r"<pre.*?>(.+?)</pre>", fold, re.S)[1]).splitlines()
        return [shlex.split(line)[1:] for line in lines]

    def workers(self):
        """The ids of the processes that run its jobs."""
        listed = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        children = [child for path in listed for child in path.read_text().split()]
        return [
            one for one in children if b"spawn_main" in Path(f"/proc/{one}/cmdline").read_bytes()
        ]


@contextmanager
def started(folder, *arguments, program=("-m", "vecinos", "app", "--no-browser"), **environment):
    temporary, log = folder / "temporary", folder / "log"
    temporary.mkdir()
    with (
        log.open("w") as errors,
        subprocess.Popen(
            [sys.executable, *program, *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            env=os.environ | {"TMPDIR": str(temporary), "PYTHONUNBUFFERED": "1"} | environment,
        ) as process,
    ):
        try:
            address = process.stdout.readline().strip()
            assert address, log.read_text()
            with httpx.Client(base_url=address, timeout=SECONDS, trust_env=False) as http:
                yield App(process, address, temporary, log, http)
        finally:
            process.terminate()


def sheets_of(path):
    """Every value and formula of a workbook. Its bytes also hold the time when it was written."""
    import openpyxl

    return {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(path)}
