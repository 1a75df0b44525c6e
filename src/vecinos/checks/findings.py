"""What a check of a table found, as plain data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from vecinos.display import Shown, describe, plain_data
from vecinos.language import using_language

if TYPE_CHECKING:
    import polars as pl

# Findings are listed in the order of these kinds.
Kind = Literal[
    "stray_cell",
    "wild_cell",
    "leak",
    "contradicted_label",
    "far_row",
    "missing_code",
    "empty_column",
    "identifier",
    "copy",
]
_COLUMNS = ("kind", "row", "column", "detail")


@dataclass(frozen=True)
class Finding:
    """One cell, row or column that deserves a look.

    `row` counts from 0, and is None for a whole column. What `expected` and `amount` hold depends
    on the kind:

    - stray_cell: the kind of the notice that says how training reads it, such as "bounds".
    - wild_cell: the (lowest, highest) of the other cells; and how many margins beyond them it is.
    - far_row: the neighbours' value; and the row's distance over the median distance.
    - contradicted_label: the neighbours' prediction; and the proportion of them in that class, or
      for a number the row's error over the median error.
    - leak: the class, if the column is filled almost only for one. If the leak takes two columns,
      `value` names the other.
    - copy: the row that it repeats.
    - missing_code, identifier: as `amount`, the number of coded cells or of distinct values.
    """

    kind: Kind
    row: int | None = None
    column: str | None = None
    value: Any = None
    expected: Any = None
    amount: float | None = None

    @property
    def detail(self) -> str:
        return str(describe(self))

    def renumbered(self, number_of: Callable[[int], int]) -> "Finding":
        """Return the finding with `number_of(row)` in place of each row that it mentions."""
        if self.row is None:
            return self
        expected = number_of(self.expected) if self.kind == "copy" else self.expected
        return replace(self, row=number_of(self.row), expected=expected)


@dataclass(frozen=True, repr=False)
class Findings(Shown):
    """A sequence of `Finding`, by kind, and within a kind the most striking first."""

    findings: tuple[Finding, ...]
    n_rows: int

    def __len__(self) -> int:
        return len(self.findings)

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def __getitem__(self, position: Any) -> Any:
        return self.findings[position]

    def numbered_from(self, first_row: int) -> "Findings":
        """Return the same findings, with the rows counted from `first_row` and not from 0."""
        shifted = (one.renumbered(lambda row: row + first_row) for one in self)
        return replace(self, findings=tuple(shifted))

    @using_language("en")
    def to_dict(self) -> dict[str, Any]:
        listed = [{name: getattr(one, name) for name in _COLUMNS} for one in self]
        return plain_data({"n_rows": self.n_rows, "findings": listed})

    def to_frame(self) -> "pl.DataFrame":
        """Return a row for each finding: `kind`, `row`, `column` and `detail`."""
        import polars as pl

        schema = {name: pl.Int64 if name == "row" else pl.String for name in _COLUMNS}
        return pl.DataFrame(self.to_dict()["findings"], schema)
