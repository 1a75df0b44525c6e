"""JSON documents that hold arrays, and checking their shape."""

from collections.abc import Callable
from typing import Any

import numpy as np

import vecinos

FORMAT_VERSION = 2
_DTYPES = ("<f8", "<f4", "<i8", "<i4", "<i2", "|u1")


class Malformed(Exception):
    """What is wrong with a saved model's content."""


def require(holds: object, part: str) -> None:
    if not holds:
        raise Malformed(f"its {part} cannot be right")


def header(format_name: str) -> dict[str, Any]:
    return {
        "format": format_name,
        "format_version": FORMAT_VERSION,
        "written_by": vecinos.__version__,
    }


def too_new(document: dict[str, Any]) -> str | None:
    """Why a document cannot be read, if a later release wrote it."""
    version = document.get("format_version")
    require(type(version) is int and version >= 1, "format version")
    if document["format_version"] <= FORMAT_VERSION:
        return None
    return (
        f"has format version {version}, from a newer vecinos; this one reads up to version "
        f"{FORMAT_VERSION}, so upgrade vecinos"
    )


def with_arrays_stored(value: Any, store: Callable[[np.ndarray], str]) -> Any:
    """Plain JSON. `store` keeps an array's bytes, and names the place."""
    if isinstance(value, np.ndarray):
        array = np.ascontiguousarray(value, value.dtype.newbyteorder("<"))
        return {"member": store(array), "dtype": array.dtype.str, "shape": array.shape}
    if isinstance(value, dict):
        return {name: with_arrays_stored(item, store) for name, item in value.items()}
    if isinstance(value, tuple | list):
        return [with_arrays_stored(item, store) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def with_arrays_loaded(data: Any, fetch: Callable[[str], bytes]) -> Any:
    if isinstance(data, dict) and data.keys() == {"member", "dtype", "shape"}:
        require(data["dtype"] in _DTYPES, "arrays")
        return np.frombuffer(fetch(data["member"]), data["dtype"]).reshape(data["shape"])
    if isinstance(data, dict):
        return {name: with_arrays_loaded(item, fetch) for name, item in data.items()}
    return [with_arrays_loaded(item, fetch) for item in data] if isinstance(data, list) else data


def conforms(data: Any, shape: Any) -> bool:
    """A shape is a type, or a value; a tuple of alternatives; a list of the items' one shape; a
    dict of each key's shape; or `{str: shape}` for any keys."""
    if isinstance(shape, tuple):
        return any(conforms(data, one) for one in shape)
    if isinstance(shape, list):
        return isinstance(data, list) and all(conforms(item, shape[0]) for item in data)
    if isinstance(shape, dict):
        if not isinstance(data, dict):
            return False
        shapes = dict.fromkeys(data, shape[str]) if str in shape else shape
        return data.keys() == shapes.keys() and all(conforms(data[k], shapes[k]) for k in shapes)
    if isinstance(shape, type):
        return shape is object or type(data) is shape or (shape is float and type(data) is int)
    return type(data) is type(shape) and data == shape
