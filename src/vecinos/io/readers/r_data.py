"""R's .rda, .RData and .rds files."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from vecinos.errors import VecinosError
from vecinos.io.readers.choice import named_table, only_table
from vecinos.io.readers.grid import Chunk, Grid, keys
from vecinos.io.readers.limits import check_width
from vecinos.io.readers.options import ReadOptions

_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86400, "weeks": 604800}


@dataclass(frozen=True)
class _Frame:
    """A data frame as parsed. Its columns are converted only if it is the one chosen."""

    columns: Mapping[str, Any]
    attributes: Mapping[str, Any]


class RGrid(Grid):
    typed_by_hand = False

    def __init__(self, file: Path, label: str, options: ReadOptions) -> None:
        self.label = label
        frame = _chosen_frame(_parse(file, label), label, options.sheet)
        self.header = [str(name) for name in frame.attributes.get("names", ())]
        check_width(label, len(self.header))
        if len(frame.columns) < len(self.header):
            repeated = next(name for name in self.header if self.header.count(name) > 1)
            raise VecinosError(f"{label}: the column name {repeated!r} is repeated; rename one")
        columns = [self._column(str(name), values) for name, values in frame.columns.items()]
        row_names = frame.attributes.get("row.names", ())
        # R stores the default names 1..n as the pair (NA, n).
        if len(row_names) and not np.ma.is_masked(row_names):
            self.header.insert(0, "")
            columns.insert(0, _vector(row_names))
        self._whole = Chunk(pl.DataFrame(dict(zip(keys(len(columns)), columns, strict=True))))

    def _column(self, name: str, values: Any) -> pl.Series:
        if isinstance(values, pl.Series):
            return values
        shape = getattr(values, "shape", ())
        # scale() leaves a matrix of one column.
        if not shape or shape[1:] not in ((), (1,)) or values.dtype.kind == "c":
            raise VecinosError(
                f"{self.label}: column {name!r} is not a plain vector or factor; remove it in R"
            )
        return _vector(np.ma.asarray(values).ravel())

    def whole(self) -> Chunk:
        return self._whole


def _parse(file: Path, label: str) -> Any:
    try:
        import rdata
    except ImportError:
        raise VecinosError(f"reading {label} needs the R extra: pip install 'vecinos[r]'") from None
    constructors: dict[Any, Any] = {
        "data.frame": _Frame,
        "factor": lambda codes, attributes: _labels(codes, attributes).cast(pl.Categorical),
        "ordered": _ordered,
        "Date": lambda days, _: _vector(days).floor().cast(pl.Int32, strict=False).cast(pl.Date),
        "POSIXct": lambda seconds, _: _microseconds(seconds, 1).cast(pl.Datetime("us")),
        "difftime": lambda amounts, attributes: _microseconds(
            amounts, _SECONDS[attributes["units"][0]]
        ).cast(pl.Duration("us")),
    }
    with file.open("rb") as stream:
        extension = ".rda" if stream.read(2) == b"RD" else ".rds"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about classes, such as tibble, that add nothing
            parsed = rdata.parser.parse_file(file, extension=extension)
            return rdata.conversion.convert(parsed, constructors, default_encoding="utf-8")
    except Exception as error:  # the parser has no error type of its own
        raise VecinosError(
            f"{label} is damaged, or holds an R object that cannot be read ({error}); "
            "save the data frame alone, with saveRDS"
        ) from error


def _chosen_frame(content: Any, label: str, wanted: str | None) -> _Frame:
    if isinstance(content, _Frame):
        return content
    objects = content if isinstance(content, dict) else {}
    frames = {str(name): value for name, value in objects.items() if isinstance(value, _Frame)}
    if wanted is None or not frames:
        return frames[only_table(label, "R object", list(frames))]
    return frames[named_table(label, "data frame", wanted, list(frames))]


def _vector(values: Any) -> pl.Series:
    data = np.ma.getdata(values)
    if data.dtype.kind in "OUS":
        return pl.Series([None if cell is None else str(cell) for cell in data], dtype=pl.String)
    column = pl.Series(data.astype(data.dtype.newbyteorder("=")), nan_to_null=True)
    return column.set(pl.Series(np.ma.getmaskarray(values)), None)


def _labels(codes: Any, attributes: Mapping[str, Any]) -> pl.Series:
    return _vector(attributes["levels"]).gather(_vector(codes) - 1)


def _ordered(codes: Any, attributes: Mapping[str, Any]) -> pl.Series:
    return _labels(codes, attributes).cast(pl.Enum(_vector(attributes["levels"]).drop_nulls()))


def _microseconds(amounts: Any, seconds_each: int) -> pl.Series:
    return (_vector(amounts) * (seconds_each * 1e6)).round().cast(pl.Int64, strict=False)
