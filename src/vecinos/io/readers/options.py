"""The options for reading a file, which override what the readers would detect."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from vecinos.data.columns import ColumnType, type_names
from vecinos.data.tables.spelling import level_key
from vecinos.errors import VecinosError, check_choice, spelled
from vecinos.phrase import N_

SEPARATORS = {mark: mark for mark in ",;|:\t "} | {"tab": "\t", "space": " "}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file, where it does not say so itself.

    Parameters
    ----------
    column_types, decimal, encoding, sheet, skip_rows, na, date_order, header, sep, as_is
        As in `read_table`.

    Examples
    --------
    >>> from vecinos import workflows
    >>> reading = workflows.ReadOptions(na=["Torgersen"])
    >>> run = workflows.train("examples/penguins.csv", "species", cv=2, reading=reading)
    >>> run.model.schema.columns[0].levels
    ('Biscoe', 'Dream')
    """

    column_types: Mapping[str, ColumnType] | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    skip_rows: int | None = None
    na: Sequence[str] | None = None
    date_order: str | None = None
    header: bool | None = None
    sep: str | None = None
    as_is: bool = False

    def __post_init__(self) -> None:
        if self.decimal is not None:
            check_choice(N_("decimal mark"), self.decimal, (".", ","))
        if self.date_order is not None:
            check_choice(N_("date order"), self.date_order, ("dmy", "mdy"))
        if self.sep is not None:
            check_choice(N_("separator"), self.sep, SEPARATORS)
        if not isinstance(self.header, bool | None):
            raise VecinosError(
                "header must be True, False or None, not {header!r}", header=self.header
            )
        if self.skip_rows is not None and (type(self.skip_rows) is not int or self.skip_rows < 0):
            option = spelled("skip_rows", "--skip-rows")
            raise VecinosError(
                "{option} must be a whole number from 0, not {skip_rows!r}",
                option=option,
                skip_rows=self.skip_rows,
            )
        if self.encoding is not None:
            try:
                codecs.lookup(self.encoding)
                " ".encode(self.encoding)  # This refuses codecs that are not for text, as zip is.
            except LookupError:
                raise VecinosError(
                    "unknown encoding {encoding!r}; try 'utf-8', 'cp1252' or 'utf-16'",
                    encoding=self.encoding,
                ) from None
        for name, wanted in (self.column_types or {}).items():
            if isinstance(wanted, str):
                check_choice(N_("column type"), wanted, type_names())
            elif not 0 < len(set(map(level_key, wanted))) == len(wanted):
                raise VecinosError(
                    "list each ordered level of column {name!r} once, lowest first", name=name
                )

    @property
    def missing_markers(self) -> list[str]:
        given = [self.na] if isinstance(self.na, str) else self.na or ()
        return [level_key(marker).strip() for marker in given]
