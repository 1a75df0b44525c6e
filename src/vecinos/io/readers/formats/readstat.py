"""SPSS and Stata files, with their value labels. Their missing codes are read as blanks."""

from functools import partial
from typing import Any

import polars as pl
import pyreadstat

from vecinos.data.tables.spelling import level_key
from vecinos.errors import VecinosError
from vecinos.io.readers.formats.table_file import TableFile, check_width, refusing_damage
from vecinos.io.readers.grid import Grid, LoadedGrid
from vecinos.io.readers.spellings import as_words
from vecinos.phrase import N_

_DAMAGE = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError)


def read(file: TableFile) -> Grid:
    with file.path.open("rb") as stream:
        start = stream.read(1)
        stream.seek(max(file.path.stat().st_size - 64, 0))
        end = stream.read()
    is_spss = start == b"$"
    reader: Any = pyreadstat.read_sav if is_spss else pyreadstat.read_dta
    load = partial(reader, file.path, encoding=file.options.encoding, output_format="polars")
    with refusing_damage(file.label, *_DAMAGE):
        if start == b"<" and b"</stata_dta>" not in end:
            raise VecinosError(
                N_(
                    "{label} is damaged or cut short: {cause}",
                    label=file.label,
                    cause=N_("its end is missing"),
                )
            )  # pyreadstat would silently lose labels.
        _, metadata = load(metadataonly=True)
        check_width(file.label, metadata.number_columns)
        row_size = 8 * max(metadata.number_columns, 1)
        most = file.most_unpacked // row_size
        # An SPSS file may not state its number of rows, so look for a row beyond the limit.
        rows = metadata.number_rows or most + len(load(row_offset=most, row_limit=1)[0])
        file.check_unpacked(rows * row_size)
        table, metadata = load()
        # SPSS's times are seconds, and pyreadstat would drop their whole days.
        if is_spss and (times := table.select(pl.col(pl.Time)).columns):
            seconds = load(usecols=times, disable_datetime_conversion=True)[0].cast(pl.Float64)
            table = table.with_columns((seconds * 1e6).cast(pl.Int64).cast(pl.Duration("us")))
    columns, codes = table.get_columns(), {}
    for at, column in enumerate(columns):
        labels = metadata.variable_value_labels.get(column.name)
        if labels and not column.dtype.is_temporal():
            is_ordinal = metadata.variable_measure[column.name] == "ordinal"
            columns[at] = _labelled(column, labels, is_ordinal)
            codes[str(at)] = column.cast(pl.Float64, strict=False)
    return LoadedGrid(file.label, columns, codes)


def _labelled(codes: pl.Series, labels: dict[Any, str], is_ordinal: bool) -> pl.Series:
    """Replace codes by their labels, as categories if every code has one.

    Otherwise the column is text, and its type is later decided from the codes.
    """
    words = as_words(codes).replace("", None)
    # Stata's missing codes are letters, among numbers.
    order = sorted(labels, key=lambda code: (isinstance(code, str), code))
    label_of = {level_key(code): labels[code] for code in order}
    cells = words.replace(label_of)
    if words.count() and words.drop_nulls().is_in(list(label_of)).all():
        ordered = pl.Enum(list(dict.fromkeys(label_of.values())))
        cells = cells.cast(ordered if is_ordinal else pl.Categorical)
    return cells
