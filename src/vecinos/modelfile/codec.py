"""Dataclasses to JSON and raw arrays, and back. Only the types that annotations name are built."""

import dataclasses
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

_DTYPES = ("<f8", "<i8", "<i4")


class Malformed(Exception):
    """What is wrong with a model file's content."""


def encode(value: Any, store: Callable[[np.ndarray], str]) -> Any:
    """`store` keeps an array's bytes, and names the place."""
    if isinstance(value, np.ndarray):
        array = np.ascontiguousarray(value, value.dtype.newbyteorder("<"))
        return {"member": store(array), "dtype": array.dtype.str, "shape": array.shape}
    if dataclasses.is_dataclass(value):
        return {f.name: encode(getattr(value, f.name), store) for f in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {name: encode(item, store) for name, item in value.items()}
    if isinstance(value, tuple):
        return [encode(item, store) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def decode(kind: Any, data: Any, fetch: Callable[[str], bytes]) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any or (origin is Literal and data in arguments):
        return data
    if origin in (Union, UnionType):
        if type(data) in arguments:
            return data
        return decode(next(k for k in arguments if k is not NoneType), data, fetch)
    if origin is tuple and isinstance(data, list):
        return tuple(decode(arguments[0], item, fetch) for item in data)
    if origin is dict and isinstance(data, dict):
        return {name: decode(arguments[1], item, fetch) for name, item in data.items()}
    if kind is np.ndarray and data["dtype"] in _DTYPES:
        return np.frombuffer(fetch(data["member"]), data["dtype"]).reshape(data["shape"])
    if dataclasses.is_dataclass(kind) and isinstance(kind, type) and isinstance(data, dict):
        hints = get_type_hints(kind)
        return kind(**{name: decode(hints[name], item, fetch) for name, item in data.items()})
    if type(data) is kind or (kind is float and type(data) is int):
        return data
    raise Malformed(f"expected {getattr(kind, '__name__', kind)}, found {str(data)[:40]!r}")
