"""A folder of arrays, each named by its digest, and one document that says what they are.

The document is replaced last and in one step, so the folder always holds one whole model.
"""

import hashlib
import json
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from vecinos.atomic import replacing
from vecinos.errors import VecinosError, os_reason
from vecinos.persistence.document import Document, Malformed, header, too_new

FORMAT = "vecinos-shards"
_DOCUMENT, _LOCK = "model.json", ".lock"
_ARRAY = re.compile(r"[0-9a-f]{64}\.array")


def store(folder: Path, array: np.ndarray) -> str:
    """Write an array to the folder, and return the name of its file."""
    if not folder.is_dir():
        raise VecinosError(
            "a worker cannot see {parent!r}; save to a disk that the client and all workers share",
            parent=str(folder.parent),
        )
    data = array.reshape(-1).view(np.uint8).data
    name = _name_of(data)
    with replacing(folder / name) as stream:
        stream.write(data)
    return name


def fetch(folder: Path, name: str) -> bytes:
    """Return the bytes of an array, after checking them against the digest in its name."""
    if not _ARRAY.fullmatch(name):
        raise Malformed("{name!r} is not the name of an array", name=name)
    try:
        data = (folder / name).read_bytes()
    except OSError as error:
        raise Malformed(
            "its file {name} cannot be read ({reason})", name=name, reason=os_reason(error)
        ) from error
    if _name_of(data) != name:
        raise Malformed("its file {name} is cut short or changed", name=name)
    return data


def _name_of(data: bytes | memoryview) -> str:
    return f"{hashlib.sha256(data).hexdigest()}.array"


def _document(folder: Path) -> Document | None:
    try:
        document = json.loads((folder / _DOCUMENT).read_bytes())
    except (OSError, ValueError):
        return None
    return document if isinstance(document, dict) and document.get("format") == FORMAT else None


def read_document(folder: Path) -> Document:
    name, document = repr(str(folder)), _document(folder)
    if document is None:
        if folder.is_dir():
            raise VecinosError(
                "{name} is not a folder of shards: it has no intact {document} of vecinos",
                name=name,
                document=_DOCUMENT,
            )
        raise VecinosError("{name} is not a folder of shards: it is not a folder", name=name)
    try:
        if refusal := too_new(document, name):
            raise VecinosError(refusal)
    except Malformed as error:
        raise VecinosError(
            "the model folder {name} is damaged: {cause}", name=name, cause=error.message
        ) from error
    return document


def check_destination(folder: Path) -> None:
    """Refuse a destination that cannot work, before any long work is spent on it."""
    name = repr(str(folder))
    if not folder.resolve().parent.is_dir():
        raise VecinosError("cannot write {name}: its folder does not exist", name=name)
    if folder.exists() and not folder.is_dir():
        raise VecinosError(
            "cannot write {name}: it is a file, and shards are saved as a folder", name=name
        )
    if folder.exists() and any(folder.iterdir()) and _document(folder) is None:
        raise VecinosError(
            "cannot write {name}: it is a folder that holds something other than a model; choose "
            "another name",
            name=name,
        )


@contextmanager
def drafting(folder: Path) -> Iterator[tuple[Path, Document]]:
    """Yield a temporary folder for the arrays, and a document to fill.

    They replace the model in `folder` only if the block raises no error.
    """
    import locket  # It is installed only with the dask extra.

    check_destination(folder)
    final = folder.resolve()
    draft = final.with_name(f".vecinos-{secrets.token_hex(6)}.part")
    document = header(FORMAT)
    try:
        draft.mkdir()
        if final.exists():
            shutil.copymode(final, draft)  # A private folder must stay private.
        yield draft, document
        text = json.dumps(document, indent=1)
        if _document(final) is None:
            _publish(draft, draft, text)
            draft.replace(final)
        else:
            # Two saves at once would each delete the arrays that the other has just moved in.
            with locket.lock_file(str(final / _LOCK)):
                _publish(draft, final, text)
    except OSError as error:
        raise VecinosError(
            "cannot write {folder!r}: {reason}", folder=str(folder), reason=os_reason(error)
        ) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _publish(draft: Path, home: Path, document: str) -> None:
    """Move the arrays in, then replace the document, and then delete the arrays it does not use."""
    arrays = set(_ARRAY.findall(document))
    for name in arrays:
        (draft / name).replace(home / name)  # This fails if a worker wrote to another disk.
    with replacing(home / _DOCUMENT) as stream:
        stream.write(document.encode())
    for file in home.iterdir():
        if _ARRAY.fullmatch(file.name) and file.name not in arrays:
            file.unlink()
