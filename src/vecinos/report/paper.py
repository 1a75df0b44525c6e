"""Cutting a table into parts that each fit the width of paper, which cannot scroll."""

from dataclasses import replace

from vecinos.display import Table, in_words

# These are in points, at the sizes of page.css on A4, and allow for a wide typeface.
_PAPER, _LETTER, _PADDING = 525, 5.4, 9
_LONGEST_NAME = 24  # A longer name wraps.


def parts_on_paper(table: Table) -> list[Table]:
    """Deal a table's numbers into parts. Each part repeats the columns that name the rows."""
    if table.header is None:
        return [table]
    n_naming = table.left + (list(table.header[table.left :][:1]) == ["k"]) or 1
    widths = []
    for at, (heading, *cells) in enumerate(zip(table.header, *table.rows, strict=True)):
        letters = max(map(len, [*in_words(heading).split(" "), *map(in_words, cells)]))
        letters = min(letters, _LONGEST_NAME) if at < table.left else letters
        widths.append(_LETTER * letters + _PADDING)
    naming = list(range(n_naming))
    parts = [[*naming]]
    for at in range(n_naming, len(widths)):
        if len(parts[-1]) > n_naming and sum(widths[one] for one in [*parts[-1], at]) > _PAPER:
            parts.append([*naming])
        parts[-1].append(at)
    return [
        replace(
            table,
            header=[table.header[at] for at in part],
            rows=[[row[at] for at in part] for row in table.rows],
        )
        for part in parts
    ]
