"""The JSON document of a saved model: its header, its arrays, and checking its keys and types."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
import numpy as np

import vecinos
from vecinos.errors import VecinosError
from vecinos.phrase import N_

FORMAT_VERSION = 3
_DTYPES = ("<f8", "<f4", "<i8", "<i4", "<i2", "|u1")

Document = dict[str, Any]
Part = TypeVar("Part", bound=msgspec.Struct)


class Malformed(VecinosError):
    """What is wrong with a saved model's content."""


def require(holds: object, part: str) -> None:
    if not holds:
        raise Malformed("its {part} cannot be right", part=part)


def header(format_name: str) -> Document:
    return {
        "format": format_name,
        "format_version": FORMAT_VERSION,
        "written_by": vecinos.__version__,
    }


def too_new(document: Document, name: str) -> str | None:
    """Return why the document cannot be read if a later release wrote it, and otherwise None."""
    version = document.get("format_version")
    require(type(version) is int and version >= 1, "format version")
    if document["format_version"] <= FORMAT_VERSION:
        return None
    return N_(
        "{name} has format version {version}, from a newer vecinos; this one reads up to version "
        "{latest}, so upgrade vecinos",
        name=name,
        version=version,
        latest=FORMAT_VERSION,
    )


def with_arrays_stored(content: Any, store: Callable[[np.ndarray], str]) -> Any:
    """Return the content as plain JSON data. `store` saves an array and returns its name."""

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            array = np.ascontiguousarray(value, value.dtype.newbyteorder("<"))
            return {"member": store(array), "dtype": array.dtype.str, "shape": array.shape}
        return value.item() if isinstance(value, np.generic) else str(value)

    return msgspec.to_builtins(content, enc_hook=encode)


def with_arrays_loaded(data: Any, fetch: Callable[[str], bytes]) -> Any:
    """Return JSON data with its arrays in place. `fetch` returns the bytes of a named array."""
    if isinstance(data, dict) and data.keys() == {"member", "dtype", "shape"}:
        require(data["dtype"] in _DTYPES, "arrays")
        return np.frombuffer(fetch(data["member"]), data["dtype"]).reshape(data["shape"])
    if isinstance(data, dict):
        return {name: with_arrays_loaded(item, fetch) for name, item in data.items()}
    return [with_arrays_loaded(item, fetch) for item in data] if isinstance(data, list) else data


def parsed(data: Any, struct: type[Part], name: str) -> Part:
    """Return the data as a `struct`. An error names the key that is wrong, or else `name`."""
    try:
        return msgspec.convert(data, struct)
    except msgspec.ValidationError as error:
        key = re.search(r"`\$\.(\w+)[^`]*`$", str(error))
        part = key[1].replace("_", " ") if key else name
        raise Malformed("its {part} cannot be right", part=part) from error
