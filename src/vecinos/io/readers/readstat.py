"""SPSS and Stata files, with their value labels. Their missing codes are read as blanks."""

from typing import Any

import polars as pl
import pyreadstat

from vecinos.data.schema import level_key
from vecinos.io.readers import limits
from vecinos.io.readers.grid import Grid, LoadedGrid, TableFile, refusing_damage
from vecinos.io.readers.text import as_words

_DAMAGE = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError)


def read(file: TableFile) -> Grid:
    with file.path.open("rb") as stream, refusing_damage(file.label, *_DAMAGE):
        reader: Any = pyreadstat.read_sav if stream.read(1) == b"$" else pyreadstat.read_dta
        options = {"encoding": file.options.encoding, "output_format": "polars"}
        _, about = reader(file.path, metadataonly=True, **options)
        limits.check_width(file.label, about.number_columns)
        cells = about.number_columns * (about.number_rows or 0)
        limits.check_unpacked(file.label, file.path, 8 * cells)
        table, about = reader(file.path, **options)
    columns, codes = table.get_columns(), {}
    for at, column in enumerate(columns):
        labels = about.variable_value_labels.get(column.name)
        if labels and not column.dtype.is_temporal():
            columns[at] = _labelled(
                column, labels, about.variable_measure[column.name] == "ordinal"
            )
            codes[str(at)] = column.cast(pl.Float64, strict=False)
    return LoadedGrid(file.label, columns, codes)


def _labelled(codes: pl.Series, labels: dict[Any, str], is_ordinal: bool) -> pl.Series:
    """Categories if every value has a label; else text, which is typed by its codes."""
    words = as_words(codes).replace("", None)
    # Stata's missing codes are letters, among numbers.
    order = sorted(labels, key=lambda code: (isinstance(code, str), code))
    label_of = {level_key(code): labels[code] for code in order}
    cells = words.replace(label_of)
    if words.count() and words.drop_nulls().is_in(list(label_of)).all():
        ordered = pl.Enum(list(dict.fromkeys(label_of.values())))
        cells = cells.cast(ordered if is_ordinal else pl.Categorical)
    return cells
