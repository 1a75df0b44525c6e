"""What `impute` prints."""

from vecinos.display import Block, Table, Text, figures
from vecinos.errors import first_few
from vecinos.impute.errors import ColumnImputation, Imputation
from vecinos.language import _, ngettext, number


def imputation_text(result: Imputation) -> Text:
    rows = ngettext("{n:,} row", "{n:,} rows", result.n_rows)
    if not result.columns:
        return Text([_("There was no blank to fill in {rows}.", rows=rows)])
    header = [
        _("Column"),
        _("Error as"),
        _("Filled"),
        _("Hidden"),
        _("Neighbours"),
        _("Median or mode"),
    ]
    lines = [_line(column, column.column in result.in_days) for column in result.columns]
    donors = ngettext("the {n:,} nearest row", "the {n:,} nearest rows", result.n_neighbors)
    blocks: list[Block] = [
        ngettext(
            "Filled {n:,} blank in {rows}, each from {donors} with its column.",
            "Filled {n:,} blanks in {rows}, each from {donors} with its column.",
            result.n_filled,
            rows=rows,
            donors=donors,
        ),
        _("The errors are on filled cells that were hidden, and then filled in the same way:"),
        "",
        Table(header, lines, left=2),
    ]
    if no_better := [c.column for c in result.columns if c.error >= c.baseline_error > 0]:
        blocks += [
            "",
            _("No better than the median or mode: {columns}.", columns=first_few(no_better)),
        ]
    return Text(blocks)


def _line(column: ColumnImputation, in_days: bool) -> list[str]:
    errors = column.error, column.baseline_error
    shown, measure = figures(errors, 3), _("mean absolute, days") if in_days else _("mean absolute")
    if column.measure == "error_rate":
        shown, measure = [number(error, ".1%") for error in errors], _("share wrong")
    counts = number(column.n_filled, ","), number(column.n_hidden, ",")
    return [column.column, measure, *counts, *(shown if column.n_hidden else ["-", "-"])]
