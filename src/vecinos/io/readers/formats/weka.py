"""Weka's ARFF files."""

import re

import arff
import polars as pl

from vecinos.errors import VecinosError
from vecinos.io.readers.formats.table_file import TableFile, check_width, refusing_damage
from vecinos.io.readers.grid import Grid, LoadedGrid
from vecinos.phrase import N_

_WORD = r"""(?:'(?:\\.|[^'\n])*+'|"(?:\\.|[^"\n])*+"|[^\s{},]++)"""
# Only well-formed levels reach liac-arff, whose own pattern may take hours on malformed ones.
_LEVELS = rf"\{{(?:[ \t]*{_WORD}[ \t]*(?:,|(?=\}})))*+\}}"
_ATTRIBUTE = re.compile(rf"(?im)^[ \t]*@attribute[ \t]+({_WORD})[ \t]*(\w+|{_LEVELS})?.*")
# liac-arff refuses dates, and rounds the fractions that Weka allows an "integer".
_READ_AS = {"date": "string", "integer": "numeric"}
_DTYPES = {"STRING": pl.String, "NUMERIC": pl.Float64, "REAL": pl.Float64}
_FAULTS = {
    arff.BadNominalValue: N_("a value is not among the levels that its attribute declares"),
    arff.BadNumericalValue: N_("a numeric attribute holds text"),
    arff.BadDataFormat: N_("the row has too many or too few values"),
}


def read(file: TableFile) -> Grid:
    with file.open_text() as read_lines:
        text = "".join(iter(lambda: read_lines(1 << 20), ""))
    if not (data := re.search(r"(?im)^[ \t]*@data\b", text)):
        raise VecinosError(
            "{label} is damaged or cut short: it has no @data line", label=file.label
        )
    header, width = _ATTRIBUTE.subn(_plain_attribute, text[: data.start()])
    check_width(file.label, width)
    file.check_unpacked(8 * width * text.count("\n", data.end()))
    # Weka ignores a comma at the end of a row.
    rows = re.sub(r"(?m),[ \t]*$", "", text[data.start() :])
    with refusing_damage(file.label, ValueError, LookupError):
        try:
            content = arff.loads(header + rows)
        except arff.ArffException as error:
            fault = _FAULTS.get(type(error), N_("this is not valid ARFF"))
            raise VecinosError(
                "{label}, line {line}: {fault}; the file may be damaged or cut short",
                label=file.label,
                line=error.line,
                fault=fault,
            ) from None
    columns = []
    for at, (name, kind) in enumerate(content["attributes"]):
        dtype = pl.Categorical if isinstance(kind, list) else _DTYPES[kind]
        columns.append(pl.Series(name, [row[at] for row in content["data"]], dtype))
    return LoadedGrid(file.label, columns, {})


def _plain_attribute(found: re.Match[str]) -> str:
    name, kind = found.groups("unknown")
    return f"@attribute {name} {_READ_AS.get(kind.lower(), kind)}"
