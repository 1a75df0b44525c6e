"""Printing results to standard output, and notices and progress to standard error."""

import io
import json
import sys
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from vecinos import progress
from vecinos.display import as_text, plain_data
from vecinos.errors import VecinosWarning, on_command_line
from vecinos.language import _
from vecinos.notices import listening

if TYPE_CHECKING:
    from vecinos.io.writers import OpenWriter, OutputColumn

_SECONDS_BEFORE_A_BAR = 0.5
command_line: ContextVar[str | None] = ContextVar("command_line", default=None)


def tell(message: str) -> None:
    print(as_text(message), file=sys.stderr, flush=True)


def print_json(result: Any) -> None:
    print(json.dumps(as_json(result), indent=2))


def print_result(result: Any, importance: Any, json_data: Any = None) -> None:
    """Print a result as text or, if `json_data` is given, as JSON. Add the importance, if any."""
    if json_data is None:
        print(result, *([importance] if importance else []), sep="\n\n")
    else:
        print_json(json_data | ({"importance": importance.to_dict()} if importance else {}))


def as_json(value: Any) -> Any:
    return plain_data(value, strict=True)


@contextmanager
def speaking_to_the_terminal() -> Iterator[None]:
    """Print notices and progress bars, and spell options as flags, until the block ends."""
    said: set[str] = set()

    def show(message: object, *where: Any, **more: Any) -> None:
        if str(message) not in said:
            said.add(str(message))
            tell(_("note: {message}", message=message))

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    flag = on_command_line.set(True)
    listener = progress.listener.set(_Bars().task if sys.stderr.isatty() else None)
    try:
        # Other libraries' warnings, and those that a cluster relays, are printed as notes too.
        with listening(show), warnings.catch_warnings(action="always", category=VecinosWarning):
            warnings.showwarning = show
            yield
    finally:
        on_command_line.reset(flag)
        progress.listener.reset(listener)


class _Bars:
    """A bar for each running task, once the work has taken long enough to need one."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import Progress

        self._bars = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
        self._lock = threading.Lock()

    @contextmanager
    def task(self, description: str, total: int | None) -> Iterator[progress.Advance]:
        bar, began = self._bars.add_task(as_text(description), total=total), time.monotonic()

        def advance(amount: int) -> None:
            with self._lock:
                self._bars.advance(bar, amount)
                if time.monotonic() - began > _SECONDS_BEFORE_A_BAR:
                    self._bars.start()

        try:
            yield advance
        finally:
            self._bars.remove_task(bar)
            if not self._bars.tasks and self._bars.live.is_started:
                self._bars.stop()


class _JsonRows:
    """Writes a command's table to standard output as one JSON array, as the rows come."""

    has_sheets, separator = False, "["

    def write(self, columns: Sequence["OutputColumn"], sheet: str) -> None:
        from vecinos.io.writers.columns import as_frame

        for row in as_frame(columns).iter_rows(named=True):
            print(self.separator, json.dumps(as_json(row)), sep="\n", end="")
            self.separator = ","


@contextmanager
def _json_writer(*_: object) -> Iterator[_JsonRows]:
    rows = _JsonRows()
    yield rows
    print("[]" if rows.separator == "[" else "\n]")


def writer_for(output: str | None, wants_json: bool) -> "OpenWriter":
    from vecinos.io.writers import table_writer

    return _json_writer if wants_json and output in (None, "-") else table_writer


def tell_written(what: str, n_rows: int, output: str | None, wants_json: bool) -> None:
    if output not in (None, "-"):
        tell(_("Wrote {what} to {file}", what=what, file=output))
        if wants_json:
            print_json({"n_rows": n_rows, "output": output})
