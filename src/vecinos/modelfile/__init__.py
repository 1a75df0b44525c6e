"""Model files: a zip of one JSON document and raw arrays. Nothing in one is ever run."""

import json
import os
import zipfile
from typing import Any

import numpy as np

import vecinos
from vecinos.atomic import located, replacing
from vecinos.errors import VecinosError, listing, notice, spelled
from vecinos.estimators.base import NeighboursEstimator
from vecinos.features.training import Training
from vecinos.modelfile.checks import check
from vecinos.modelfile.codec import Malformed, decode, encode
from vecinos.modelfile.contents import Contents
from vecinos.modelfile.format_1 import migrated

FORMAT, FORMAT_VERSION = "vecinos-model", 2
_DOCUMENT = "model.json"
# We never compress, so only a file made to exhaust memory unpacks to much more than its size.
_MOST_GAINED_BY_UNPACKING = 2**26


def save(model: NeighboursEstimator, path: str | os.PathLike[str]) -> None:
    """Write a fitted model, whole or not at all. The file holds the training rows."""
    if type(model).__module__.startswith("vecinos.dask"):
        raise VecinosError("this model's rows are on a cluster; use vecinos.dask.save")
    contents = Contents.of(model)
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:

        def store(array: np.ndarray) -> str:
            name = f"arrays/{len(archive.filelist)}"
            archive.writestr(zipfile.ZipInfo(name), array.reshape(-1).view(np.uint8).data)
            return name

        header = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "written_by": vecinos.__version__,
        }
        document = json.dumps({**header, "model": encode(contents, store)}, indent=1)
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), document)
    _report_identifiers(contents.training)


def _report_identifiers(training: Training) -> None:
    kept = [training.columns[at].name for at in training.naming_columns]
    others = [c.name for c in training.columns if c.kind == "identifier" and c.name not in kept]
    if kept:
        option = spelled("declare it an identifier in column_types", "pass it to --identifier")
        notice(
            f"the model file keeps {listing(kept)}, to name the neighbours"
            + (f", and not {listing(others)}; to keep another, {option}" if others else "")
        )


def load(path: str | os.PathLike[str]) -> Any:
    """The model that `save` wrote."""
    name = repr(os.fspath(path))
    if located(path).is_dir():
        raise VecinosError(f"{name} is a folder; for a folder of shards, use vecinos.dask.load")
    try:
        with located(path).open("rb") as stream:
            if stream.read(2) != b"PK":
                raise VecinosError(f"{name} is not a vecinos model file")
            return _read(stream, name)
    except OSError as error:
        raise VecinosError(f"cannot read the model {name}: {error.strerror or error}") from None


def _read(stream: Any, name: str) -> Any:
    try:
        with zipfile.ZipFile(stream) as archive:
            refusal = _refusal(archive, os.fstat(stream.fileno()).st_size)
            if refusal is None:
                document = json.loads(archive.read(_DOCUMENT))
                model = (
                    migrated(document["model"])
                    if document["format_version"] == 1
                    else document["model"]
                )
                contents = decode(Contents, model, archive.read)
                check(contents)
                return contents.model()
    except MemoryError:
        raise
    except Exception as error:  # damage surfaces from zip, JSON and NumPy in many types
        cause = (
            error if isinstance(error, Malformed | VecinosError) else "it is cut short or corrupt"
        )
        raise VecinosError(
            f"the model file {name} is damaged: {cause}; train the model again"
        ) from error
    raise VecinosError(f"{name} {refusal}")


def _refusal(archive: zipfile.ZipFile, size: int) -> str | None:
    """Why an intact zip is not one to open."""
    if _DOCUMENT not in archive.namelist():
        return "is not a vecinos model file"
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > size + _MOST_GAINED_BY_UNPACKING:
        return (
            f"unpacks to {unpacked:,} bytes, and the limit for a model is its own size plus 64 MiB"
        )
    document = json.loads(archive.read(_DOCUMENT))
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        return "is not a vecinos model file"
    if document["format_version"] > FORMAT_VERSION:
        return (
            f"has format version {document['format_version']}, from a newer vecinos; this one "
            "reads "
            f"up to version {FORMAT_VERSION}, so upgrade vecinos"
        )
    if document["format_version"] not in range(1, FORMAT_VERSION + 1):
        raise Malformed("its format version cannot be right")
    return None
