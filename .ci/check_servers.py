"""Checks that an installed vecinos serves a model, and opens its app."""

import csv
import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener


def fetch(address: str, body: object = None) -> str:
    data = None if body is None else json.dumps(body).encode()
    with build_opener(ProxyHandler({})).open(address, data, timeout=120) as reply:
        return reply.read().decode()


@contextmanager
def running(*command: object, cwd: Path) -> Iterator[str]:
    """Start a server on a free port of loopback, and yield the address that it prints."""
    words = [*map(str, command), "--port", "0"]
    with subprocess.Popen(words, cwd=cwd, stdout=subprocess.PIPE, encoding="utf-8") as server:
        try:
            address = server.stdout.readline().strip()
            if not address.startswith("http://127.0.0.1:"):
                sys.exit(f"vecinos {words[1]} printed {address!r}, and not its address")
            yield address
        finally:
            server.terminate()


def check_serve(vecinos: Path, folder: Path, expected: list[str]) -> None:
    """Serve the folder's `model`, and compare its predictions for the penguins with `expected`."""
    with (folder / "penguins.csv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table))
    with running(vecinos, "serve", "model", cwd=folder) as address:
        found = json.loads(fetch(f"{address}/predict", {"rows": rows}))["rows"]
        if [row["prediction"] for row in found] != expected:
            sys.exit("vecinos serve and vecinos predict disagree")
        if "Torgersen" not in fetch(f"{address}/docs"):
            sys.exit("the page at /docs lacks the model's columns")


def check_app(vecinos: Path, folder: Path) -> None:
    """Open the app on the penguins, and fetch its page, the files that it links, and its state."""
    with running(vecinos, "app", "penguins.csv", "--no-browser", cwd=folder) as address:
        linked = re.findall(r'"(static/[^"]+)"', fetch(address))
        if "static/main.js" not in linked or not all(fetch(address + name) for name in linked):
            sys.exit("the app's page lacks its script or its styles")
        for _ in range(240):
            if "bill_length_mm" in fetch(f"{address}state"):
                return
            time.sleep(0.5)
        sys.exit("the app never showed the table's columns")
