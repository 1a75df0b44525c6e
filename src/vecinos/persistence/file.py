"""A model as one file: a zip of its document and its arrays."""

import json
import os
import zipfile
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from vecinos.atomic import located, replacing
from vecinos.data.dataset import Dataset
from vecinos.data.schema import Schema
from vecinos.errors import VecinosError, os_reason
from vecinos.model.fitted import FittedKNN, Learned
from vecinos.model.options import Options
from vecinos.model.parameters import Parameters
from vecinos.notices import Notice, record
from vecinos.persistence import migration
from vecinos.persistence.document import (
    Document,
    header,
    require,
    too_new,
    with_arrays_loaded,
    with_arrays_stored,
)
from vecinos.persistence.reading import read_model, read_rows
from vecinos.persistence.writing import write_model, write_rows
from vecinos.phrase import N_

FORMAT, _DOCUMENT = "vecinos-model", "model.json"
# We never compress, so only a file made to exhaust memory unpacks to much more than its size.
_MOST_GAINED_BY_UNPACKING = 2**26


def save_file(model: FittedKNN, path: str | os.PathLike[str]) -> None:
    """Write the model to one file. If that fails, an earlier file of that name is left intact."""
    if not model.data.is_local:
        raise VecinosError("this model's rows are on a cluster; use vecinos.dask.save")
    # The groups are saved, since the identifier that they were found by may not be.
    dataset = replace(model.dataset, groups=model.groups)
    kept, unread = dataset.naming_columns, dataset.schema.unread_ids(model.parameters.used)
    erased = [at for at in unread if at not in kept]
    saved = dataset.without_names(erased)
    content = {
        "model": write_model(model, saved.schema),
        "rows": write_rows(saved),
    }
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:

        def store(array: np.ndarray) -> str:
            name = f"arrays/{len(archive.filelist)}"
            archive.writestr(zipfile.ZipInfo(name), array.reshape(-1).view(np.uint8).data)
            return name

        document = header(FORMAT) | with_arrays_stored(content, store)
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), json.dumps(document, indent=1))
    _report_identifiers(dataset, kept, erased)


def _report_identifiers(dataset: Dataset, kept: list[int], erased: list[int]) -> None:
    names = dataset.schema.names
    if texts := [at for at in dataset.schema.texts if at not in kept + erased]:
        record(Notice("text_saved", columns=tuple(names[at] for at in texts)))
    others = (at for at in dataset.schema.subjects if at not in kept + erased + texts)
    if subjects := tuple(names[at] for at in others):
        record(
            Notice(
                "subjects_saved",
                columns=subjects,
                remedy={"column_weights": dict.fromkeys(subjects, 0)},
            )
        )
    if dataset.row_names is not None and dataset.row_names.dtype == object:
        record(Notice("index_saved"))
    if kept:
        columns, details = tuple(names[at] for at in kept), {"others": [names[at] for at in erased]}
        record(Notice("identifier_saved", columns=columns, details=details))


def is_model_file(path: str | os.PathLike[str]) -> bool:
    """Judge by the extension or, since a model file may have any name, by its content."""
    if os.fspath(path).lower().endswith(".vecinos"):
        return True
    if path == "-" or not located(path).is_file():  # A pipe can be read only once.
        return False
    try:
        with zipfile.ZipFile(located(path)) as archive:
            return _DOCUMENT in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def load_file(path: str | os.PathLike[str]) -> FittedKNN:
    name = repr(os.fspath(path))
    if located(path).is_dir():
        raise VecinosError(
            "{name} is a folder; for a folder of shards, use vecinos.dask.load", name=name
        )
    try:
        with located(path).open("rb") as stream:
            if stream.read(2) != b"PK":
                raise VecinosError("{name} is not a vecinos model file", name=name)
            return _read(stream, name)
    except OSError as error:
        raise VecinosError(
            "cannot read the model {name}: {reason}", name=name, reason=os_reason(error)
        ) from None


def _read(stream: BinaryIO, name: str) -> FittedKNN:
    try:
        with zipfile.ZipFile(stream) as archive:
            found = _document(archive, os.fstat(stream.fileno()).st_size, name)
            if not isinstance(found, str):
                return _model(with_arrays_loaded(found, archive.read))
    except MemoryError:
        raise
    except Exception as error:  # Zip, JSON and NumPy report damage with many types of error.
        cause = (
            error.message if isinstance(error, VecinosError) else N_("it is cut short or corrupt")
        )
        raise VecinosError(
            "the model file {name} is damaged: {cause}; train the model again",
            name=name,
            cause=cause,
        ) from error
    raise VecinosError(found)


def _document(archive: zipfile.ZipFile, size: int, name: str) -> Document | str:
    """Return the zip's document, or the reason why an intact zip cannot be opened as a model."""
    if _DOCUMENT not in archive.namelist():
        return N_("{name} is not a vecinos model file", name=name)
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > size + _MOST_GAINED_BY_UNPACKING:
        return N_(
            "{name} unpacks to {unpacked:,} bytes, and the limit for a model is its own size plus "
            "64 MiB",
            name=name,
            unpacked=unpacked,
        )
    document = json.loads(archive.read(_DOCUMENT))
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        return N_("{name} is not a vecinos model file", name=name)
    return too_new(document, name) or document


def _model(document: Document) -> FittedKNN:
    document = migration.upgraded(document)

    def with_rows(
        options: Options, parameters: Parameters, schema: Schema, learned: Learned | None
    ) -> FittedKNN:
        dataset = read_rows(document["rows"], schema)
        if schema.target and schema.target.has_classes:
            require(len(np.unique(dataset.y)) == schema.target.n_outputs, "classes")
        return FittedKNN.of(options, parameters, dataset, learned)

    return migration.with_derived_notices(read_model(document["model"], with_rows), document)
