"""A command's table as one JSON array on standard output, written as the rows come."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from vecinos.cli.terminal import as_json, print_json, tell
from vecinos.language import _

if TYPE_CHECKING:
    from vecinos.io.writers import OpenWriter, OutputColumn


class _JsonRows:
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
