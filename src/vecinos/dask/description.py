"""A sharded model in words: the local description, with the counts of all shards."""

from dataclasses import replace

from vecinos.dask.core import Outline
from vecinos.display import Block, Table, figure
from vecinos.errors import counted
from vecinos.estimators import description


def with_census(blocks: tuple[Block, ...], core: Outline) -> list[Block]:
    """A summary, in which the lines that counted the outline's rows count the real ones."""
    census, target = core.census, core.training.y
    left_out = core.training.rows_given - census.rows
    lines = {"Rows": f"{census.rows:,}" + (f" ({left_out:,} more left out)" if left_out else "")}
    if target.labels is None:
        low, high = figure(census.target_low), figure(census.target_high)
        lines["Target"] = (
            f"from {low} to {high}, with mean {figure(census.target_total / census.rows)}"
        )
    else:
        sizes = zip(target.classes.tolist(), census.class_sizes.tolist(), strict=True)
        named = description._named([f"{label} ({size:,})" for label, size in sizes], 20)
        lines["Classes"] = f"{len(target.labels):,}: {named}"
    if blanks := int(census.blanks[core.setting.used].sum()):
        treated = "charged a typical difference" if core.setting.metric == "gower" else "filled in"
        steps = description.preparation(core).split("; ")
        lines["Preprocessing"] = "; ".join(
            [steps[0], f"{counted(blanks, 'blank')} {treated}", *steps[1:]]
        )
    at, table = next((at, block) for at, block in enumerate(blocks) if isinstance(block, Table))
    rows = [[heading, lines.get(str(heading), text)] for heading, text in table.rows]
    return [*blocks[:at], replace(table, rows=rows), *blocks[at + 1 :]]


def column_table(core: Outline) -> Table:
    table = description.column_table(core)
    at = list(table.header or ()).index("Blank")
    rows = [
        [*row[:at], f"{blanks:,}", *row[at + 1 :]]
        for row, blanks in zip(table.rows, core.census.blanks.tolist(), strict=True)
    ]
    return replace(table, rows=rows)
