"""What `impute` prints."""

from vecinos.display import Block, Table, Text, figure
from vecinos.errors import counted
from vecinos.model.imputation import ColumnImputation, Imputation
from vecinos.text.phrases import first_few


def imputation_text(result: Imputation) -> Text:
    if not result.columns:
        return Text([f"There was no blank to fill in {counted(result.n_rows, 'row')}."])
    header = ["Column", "Error as", "Filled", "Hidden", "Neighbours", "Median or mode"]
    lines = [_line(column, column.column in result.in_days) for column in result.columns]
    blocks: list[Block] = [
        f"Filled {counted(result.n_filled, 'blank')} in {counted(result.n_rows, 'row')}, each "
        f"from the {counted(result.n_neighbors, 'nearest row')} with its column.",
        "The errors are on filled cells that were hidden, and then filled in the same way:",
        "",
        Table(header, lines, left=2),
    ]
    if no_better := [c.column for c in result.columns if c.error >= c.baseline_error > 0]:
        blocks += ["", f"No better than the median or mode: {first_few(no_better)}."]
    return Text(blocks)


def _line(column: ColumnImputation, in_days: bool) -> list[str]:
    errors, measure = (column.error, column.baseline_error), "mean absolute" + ", days" * in_days
    shown = [figure(error, 3) for error in errors]
    if column.measure == "error_rate":
        shown, measure = [f"{error:.1%}" for error in errors], "share wrong"
    counts = f"{column.n_filled:,}", f"{column.n_hidden:,}"
    return [column.column, measure, *counts, *(shown if column.n_hidden else ["-", "-"])]
