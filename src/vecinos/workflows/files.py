"""Opening and guarding the paths of a job, each of which may be a file or a folder."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from vecinos.atomic import located
from vecinos.data.encoding import missing_columns
from vecinos.errors import VecinosError, listing, option_name
from vecinos.io.readers import ReadOptions, Source, open_table
from vecinos.io.writers import refuse_overwriting
from vecinos.model.fitted import FittedKNN
from vecinos.phrase import Nn_

FilePath = str | os.PathLike[str]


def is_folder(path: FilePath) -> bool:
    return path != "-" and located(path).is_dir()


def files_of(*paths: FilePath) -> list[FilePath]:
    """List the paths, and every file in those that are folders."""
    return [*paths, *(str(file) for p in paths if is_folder(p) for file in located(p).rglob("*"))]


def check_output(output: FilePath | None, data: FilePath, *others: FilePath | None) -> None:
    """Refuse to write over an input, or into the folder that the table is."""
    refuse_overwriting(output, files_of(*filter(None, others), data))
    if output and is_folder(data) and located(data).resolve() in located(output).resolve().parents:
        raise VecinosError(
            "{path!r} would become part of the table {table!r}; write it elsewhere",
            path=os.fspath(output),
            table=os.fspath(data),
        )


def refuse_for_shards(path: FilePath, **options: object) -> None:
    """If `path` is a folder, refuse those of the options that were given."""
    for name, value in options.items():
        if value is not None and value is not False and is_folder(path):
            raise VecinosError(
                "{option} is not available for a model whose rows are in shards, and {path!r} is "
                "a folder",
                option=option_name(name),
                path=os.fspath(path),
            )


@contextmanager
def open_data(
    path: FilePath,
    options: ReadOptions | None,
    like: FittedKNN | None = None,
    names: Iterable[str] = (),
) -> Iterator[Source]:
    if is_folder(path):
        from vecinos.dask.parquet import ParquetFolder

        yield Source(ParquetFolder(located(path)), options or ReadOptions(), like)
    else:
        with open_table(path, options, like, names) as source:
            yield source


def sheet_names(path: FilePath) -> list[str]:
    """Name a workbook's sheets. Any other file has none."""
    if not os.fspath(path).lower().endswith((".xlsx", ".xlsm", ".xls")):
        return []
    from python_calamine import CalamineError, CalamineWorkbook

    # The reader of tables will say what is wrong with a file that cannot be opened.
    with suppress(CalamineError, OSError), CalamineWorkbook.from_path(str(located(path))) as book:
        return book.sheet_names
    return []


def model_columns(model: FittedKNN, source: Source, besides: str | None = None) -> list[str]:
    """List the columns of a file that a model reads, and refuse a file that lacks one."""
    if not model.schema.named:
        return [name for name in source.names if name != besides]
    columns = [model.schema.columns[at] for at in model.parameters.input_columns]
    lacking = [one for one in columns if one.name not in source.names]
    optional = {one.name for one in lacking if one.is_subject or one.name in model.reader.optional}
    wanted = [one.name for one in columns if one.name not in optional]
    if missing := [name for name in wanted if name not in source.names]:
        raise missing_columns(missing, [name for name in source.names if name not in wanted])
    identifier = model.reader.identifier
    return wanted + [name for name in source.names if identifier and name == identifier.name]


def known_target(source: Source, name: str) -> str:
    """Find a model's target in a file of further rows. The nearest name may be a predictor's."""
    try:
        return source.find(name)
    except VecinosError:
        raise VecinosError(
            "{label} has no column {target!r}, only {names}; these rows need their known target, "
            "and predict is for rows without it",
            label=source.grid.label,
            target=name,
            names=listing(source.names),
        ) from None


def explained_columns(model: FittedKNN, source: Source) -> list[str]:
    """List the `model_columns`, and those of the location if the file has them."""
    places = [model.schema.names[at] for at in model.location or ()]
    shown = [name for name in places if name in source.names]
    return list(dict.fromkeys([*model_columns(model, source), *shown]))


def check_rows(rows: Sequence[int], n_rows: int, source: Source) -> None:
    for number in rows:
        if not 1 <= number <= n_rows:
            raise VecinosError(
                Nn_(
                    "there is no row {number}: {label} has {n:,} row, numbered from 1",
                    "there is no row {number}: {label} has {n:,} rows, numbered from 1",
                    n_rows,
                    number=number,
                    label=source.grid.label,
                )
            )
