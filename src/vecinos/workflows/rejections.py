"""The files of `--exclude` and `--only`, and the columns of a workbook that let it be one."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np
import polars as pl

from vecinos.data.choices import Choices
from vecinos.data.tables.frames import as_frame
from vecinos.data.tables.spelling import level_key, yes_or_no
from vecinos.errors import VecinosError, option_name
from vecinos.io.readers import ReadOptions, Source, open_table
from vecinos.io.writers import OutputColumn, computed
from vecinos.language import _, using_language
from vecinos.locales import codes
from vecinos.model.fitted import FittedKNN
from vecinos.model.identity import model_id
from vecinos.model.pairs import Coded, Naming, choices_of, require_rows_in_memory
from vecinos.model.row_frames import identifiers_among
from vecinos.notices import ignore, listening
from vecinos.workflows.batches import with_free_names
from vecinos.workflows.files import FilePath, sheet_names

MARK = "x"
_ROLES = "query", "neighbor"


def read_choices(
    model: FittedKNN, source: Source, exclude: FilePath | None, only: FilePath | None
) -> Choices | None:
    """Return what the two files ask for the rows of `source`, or None if there is neither."""
    if exclude is None and only is None:
        return None
    require_rows_in_memory(model, exclude, only)
    paths = {"exclude": exclude, "only": only}
    given = {name: None if at is None else _pairs(model, at, name) for name, at in paths.items()}
    names = identifiers_among(model, source.names)
    identifiers = {name: partial(_identifiers, source, name) for name in names}
    count = sum(len(chunk.cells) for chunk in source.grid.chunks())
    return choices_of(model, Naming("query", count, 1, None, identifiers), given)


def _identifiers(source: Source, name: str) -> Coded:
    cells = pl.concat(chunk.cells[source.keys[name]] for chunk in source.grid.chunks())
    return as_frame(_texts(cells).to_frame()).cells(0).coded


def _texts(cells: pl.Series) -> pl.Series:
    """Return cells as the text that names a row, in which 7.0 is 7, and a blank is null."""
    if cells.dtype != pl.String:
        keys = (None if cell is None or cell != cell else level_key(cell) for cell in cells)
        cells = pl.Series(cells.name, keys, pl.String)
    return cells.str.strip_chars().replace("", None)


def _pairs(model: FittedKNN, path: FilePath, option: str) -> pl.DataFrame:
    """Return the pairs of a file, with their columns under their English names.

    In a table with a column of marks, `exclude` takes the marked lines, and `only` the others.
    """
    parts = []
    sheets: Sequence[str | None] = _our_sheets(path)
    for sheet in sheets or [None]:
        reading = ReadOptions(sheet=sheet, header=True, as_is=True)
        with listening(ignore), open_table(path, reading) as file:
            cells, label = file.grid.whole().cells, file.grid.label
            columns = {
                name: _texts(cells[key]) if len(cells) else pl.Series(dtype=pl.String)
                for name, key in file.keys.items()
            }
        # Our two columns never take the name of one of the model's own.
        own = {name.casefold() for name in model.schema.all_names}
        others = [name for name in columns if name.casefold() not in own]
        table = pl.DataFrame(_naming_columns(columns))
        if lacking := [role for role in _ROLES if not any(map(_is_for(role), table.columns))]:
            raise VecinosError(
                "{label} has no column {lacking!r}; {option} takes a table with the columns "
                "'query' and 'neighbor', or a workbook of comparables",
                label=label,
                lacking=lacking[0],
                option=option_name(option),
            )
        if (made_for := _first_called("model_id", others)) and len(table):
            _check_model(model, columns[made_for], label)
        if marks := _first_called("reject", others):
            is_marked = _is_marked(columns[marks])
            _check_marks(table.filter(is_marked), label)
            table = table.filter(is_marked if option == "exclude" else ~is_marked)
        elif made_for:
            raise VecinosError(
                "{label} has lost its column 'reject', so no line is marked", label=label
            )
        parts.append(table)
    return pl.concat(parts, how="diagonal")


def _our_sheets(path: FilePath) -> list[str]:
    """Name the sheets of comparables and of earlier rejections, if the file is such a workbook."""
    ours = {*_spellings("comparables"), *_spellings("rejected")}
    return [name for name in sheet_names(path) if name.casefold() in ours]


@cache
def _spellings(word: str) -> tuple[str, ...]:
    """Return a heading in every language, since a workbook may have been written in any."""
    found = [word, word.replace("neighbor", "neighbour")]
    for code in codes():
        with using_language(code):
            found.append(_(word).casefold())
    return tuple(found)


def _first_called(word: str, names: Sequence[str]) -> str | None:
    """Find one of our columns, which has gained a number if its name was taken."""
    pattern = f"({'|'.join(map(re.escape, _spellings(word)))})(_[0-9]+)?"
    return next((name for name in names if re.fullmatch(pattern, name.casefold())), None)


def _is_for(role: str) -> Callable[[str], bool]:
    return lambda name: name.partition("_")[0] == role


def _naming_columns(columns: dict[str, pl.Series]) -> dict[str, pl.Series]:
    found: dict[str, pl.Series] = {}
    for role in _ROLES:
        if name := _first_called(role, list(columns)):
            found[role] = columns[name]
        for other, cells in columns.items():
            prefix, _underscore, rest = other.partition("_")
            if rest and prefix.casefold() in _spellings(role):
                found.setdefault(f"{role}_{rest}", cells)
    return found


def _is_marked(cells: pl.Series) -> pl.Series:
    """Anything is a mark, but for a blank and for a word that says no."""
    words = cells.drop_nulls().unique().to_list()
    marks = [word for word in words if yes_or_no(word) is not False and word not in ("0", "-")]
    return cells.is_in(marks).fill_null(False)


def _check_marks(marked: pl.DataFrame, label: str) -> None:
    names = filter(_is_for("neighbor"), marked.columns)
    if marked.select(pl.all_horizontal(pl.col(*names).is_null()).any()).item():
        raise VecinosError(
            "{label} has a mark on a line that is no neighbour, but stands for the rest of them; "
            "to mark those, list them with a larger {top}",
            label=label,
            top=option_name("top"),
        )


def _check_model(model: FittedKNN, made_for: pl.Series, label: str) -> None:
    if (made_for.drop_nulls() != model_id(model)).any():
        raise VecinosError(
            "{label} was made for another model, in which its row numbers may be other rows; give "
            "the model that wrote it, or write the comparables again and mark those",
            label=label,
        )


def with_marks(
    columns: list[OutputColumn], model: FittedKNN, mark: str | None = None
) -> list[OutputColumn]:
    """Add to some lines of comparables the column in which to reject one, and the model's id."""
    count, names = len(columns[0].values), [column.values.name for column in columns]
    added = pl.select(
        reject=pl.repeat(mark, count, dtype=pl.String), model_id=pl.repeat(model_id(model), count)
    )
    marks, made_for = with_free_names(computed(added, ()), columns, model.schema.all_names)
    at = names.index("neighbor") + 1
    return [*columns[:at], marks, *columns[at:], made_for]


def rejected_lines(choices: Choices) -> pl.DataFrame:
    """Return a line for each rejection, where `query` is a position among these queries.

    A workbook lists them, marked, so that giving it back keeps them.
    """
    lists = choices.named("excluded")
    queries = np.repeat(np.arange(len(lists)), list(map(len, lists)))
    return pl.DataFrame({"query": queries, "neighbor": [one for own in lists for one in own]})
