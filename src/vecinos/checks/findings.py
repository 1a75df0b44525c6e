"""What a check of a table found, as plain data."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from vecinos.display import Shown, describe
from vecinos.language import using_language

if TYPE_CHECKING:
    import polars as pl

# In the order in which they are listed.
Kind = Literal[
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
    """`row` counts from 0, or on the command line from 1. It is None for a whole column.

    `expected` is what `value` is set against: the (lowest, highest) of a wild cell's column, the
    neighbours' value for a label or a far row, and for a copy the row that it repeats. For a leak
    it is the one class that the column is filled for, if that is the leak.
    """

    kind: Kind
    row: int | None = None
    column: str | None = None
    value: Any = None
    expected: Any = None
    # Margins beyond the range for a cell; times the usual distance for a row; the neighbours'
    # share for a class, and times the usual error for a number; a count for a code or an id.
    amount: float | None = None

    @property
    def detail(self) -> str:
        return str(describe(self))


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

    @using_language("en")
    def to_dict(self) -> dict[str, Any]:
        listed = [{name: getattr(one, name) for name in _COLUMNS} for one in self]
        return {"n_rows": self.n_rows, "findings": listed}

    @using_language("en")
    def to_frame(self) -> "pl.DataFrame":
        """A row for each finding: `kind`, `row`, `column` and `detail`."""
        import polars as pl

        return pl.DataFrame(
            pl.Series(
                name, [getattr(one, name) for one in self], pl.Int64 if name == "row" else pl.String
            )
            for name in _COLUMNS
        )
