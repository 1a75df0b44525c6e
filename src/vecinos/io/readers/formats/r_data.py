"""R's .rda, .RData and .rds files."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import rdata

from vecinos.errors import Answer, VecinosError, listing, option
from vecinos.io.readers.formats.table_file import TableFile, refusing_damage
from vecinos.io.readers.grid import Grid, LoadedGrid
from vecinos.io.readers.names import find_name
from vecinos.notices import Notice, record
from vecinos.phrase import N_

_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86400, "weeks": 604800}


class _Frame(NamedTuple):
    """A data frame as parsed. Its columns are converted only if it is the one chosen."""

    columns: Mapping[str, Any]
    attributes: Mapping[str, Any]


def read(file: TableFile) -> Grid:
    frame = _chosen_frame(_parse(file), file.label, file.options.sheet)
    names = [str(name) for name in frame.attributes.get("names", ())]
    if len(frame.columns) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise VecinosError(
            "{label}: the column name {repeated!r} is repeated; rename one",
            label=file.label,
            repeated=repeated,
        )
    columns = {str(name): _column(values) for name, values in frame.columns.items()}
    if others := [name for name, column in columns.items() if column is None]:
        record(Notice("unread_r_columns", "left_out", tuple(others), details={"file": file.label}))
    row_names = frame.attributes.get("row.names", ())
    # R stores the default names 1..n as the pair (NA, n).
    if len(row_names) and not np.ma.is_masked(row_names):
        columns = {"": _vector(row_names), **columns}
    vectors = [column.alias(name) for name, column in columns.items() if column is not None]
    return LoadedGrid(file.label, vectors, {})


def _column(values: Any) -> pl.Series | None:
    """Return a vector or a factor as a series, and None for anything else."""
    if isinstance(values, pl.Series):
        return values
    shape = getattr(values, "shape", ())
    # R's scale() leaves a matrix of one column, which is read as a vector.
    if not shape or shape[1:] not in ((), (1,)) or values.dtype.kind == "c":
        return None
    return _vector(np.ma.asarray(values).ravel())


def _parse(file: TableFile) -> Any:
    constructors: dict[Any, Any] = {
        "data.frame": _Frame,
        "factor": lambda codes, attributes: _labels(codes, attributes).cast(pl.Categorical),
        "ordered": _ordered,
        "integer64": _integer64,
        "Date": lambda days, _: _vector(days).floor().cast(pl.Int32, strict=False).cast(pl.Date),
        "POSIXct": lambda seconds, _: _microseconds(seconds, 1).cast(pl.Datetime("us")),
        "difftime": lambda amounts, attributes: _microseconds(
            amounts, _SECONDS[attributes["units"][0]]
        ).cast(pl.Duration("us")),
    }
    # The parser has no error type of its own, and warns about classes, such as tibble.
    or_else = N_("or holds an object that cannot be read (save the data frame alone, with saveRDS)")
    damage = refusing_damage(file.label, Exception, or_else=or_else)
    with damage, warnings.catch_warnings(action="ignore"):
        parsed = rdata.parser.parse_data(file.path.read_bytes())
        encoding = file.options.encoding or parsed.extra.encoding or "utf-8"
        return rdata.conversion.convert(parsed, constructors, default_encoding=encoding)


def _chosen_frame(content: Any, label: str, wanted: str | None) -> _Frame:
    if isinstance(content, _Frame):
        return content
    objects = content if isinstance(content, dict) else {}
    frames = {str(name): value for name, value in objects.items() if isinstance(value, _Frame)}
    if not frames:
        raise VecinosError("{label} has no R object with a table in it", label=label)
    names = list(frames)
    if wanted is not None:
        absent = N_("{label} has no data frame {name!r}; {advice}")
        return frames[find_name(label, absent, wanted, names)]
    if len(names) > 1:
        raise VecinosError(
            "{label} has several R objects that could be the table: {names}; choose one, as in "
            "{sheet}",
            label=label,
            names=listing(names),
            sheet=option("sheet", names[0]),
            question=N_("Which R object holds the table?"),
            answers=[Answer(name, {"sheet": name}) for name in names],
        )
    return frames[names[0]]


def _vector(values: Any) -> pl.Series:
    data = np.ma.getdata(values)
    if data.dtype.kind in "OUS":
        return pl.Series([None if cell is None else str(cell) for cell in data], dtype=pl.String)
    column = pl.Series(data.astype(data.dtype.newbyteorder("=")), nan_to_null=True)
    return column.set(pl.Series(np.ma.getmaskarray(values)), None)


def _labels(codes: Any, attributes: Mapping[str, Any]) -> pl.Series:
    return _vector(attributes["levels"]).gather(_vector(codes).cast(pl.Int64) - 1)


def _ordered(codes: Any, attributes: Mapping[str, Any]) -> pl.Series:
    return _labels(codes, attributes).cast(pl.Enum(_vector(attributes["levels"]).drop_nulls()))


def _integer64(doubles: Any, _: Mapping[str, Any]) -> pl.Series:
    """bit64 keeps each integer in the bytes of a double, and the lowest one stands for NA."""
    integers = pl.Series(np.ma.getdata(doubles).astype(np.float64).view(np.int64))
    return integers.replace(np.iinfo(np.int64).min, None)


def _microseconds(amounts: Any, seconds_each: int) -> pl.Series:
    return (_vector(amounts) * (seconds_each * 1e6)).round().cast(pl.Int64, strict=False)
