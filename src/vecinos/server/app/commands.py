"""A job as a command of vecinos. One description gives both the line to type and the call."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import chdir
from dataclasses import dataclass, field, fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from vecinos import language
from vecinos.errors import as_command, flag_of
from vecinos.io.readers import ReadOptions
from vecinos.server.app.files import File
from vecinos.workflows.columns import Columns

_READING = [one.name for one in fields(ReadOptions) if one.name != "column_types"]
_COLUMNS = {"column_types": "types"} | {one.name: one.name for one in fields(Columns)}


@dataclass(frozen=True)
class Command:
    """`vecinos NAME INPUTS -o OUTPUT`, with `options` under their names in Python."""

    name: str
    inputs: tuple[File, ...]
    options: Mapping[str, Any] = field(default_factory=dict)
    output: str | None = None

    @property
    def files(self) -> list[File]:
        return [*self.inputs, *(one for one in self.options.values() if isinstance(one, File))]

    @property
    def words(self) -> list[str]:
        words = ["vecinos", self.name, *(_as_path(file.name) for file in self.inputs)]
        for name, value in self.options.items():
            words += _flags(name, value)
        if self.output and self.output != self.inputs[0].name:
            words += ["-o", _as_path(self.output)]
        tag = language.current().tag
        return words if tag == "en" else [*words, "--lang", tag]

    @property
    def line(self) -> str:
        return as_command(self.words)

    def run(self, job: Callable[..., Any], kept: File | None = None, **more: Any) -> Any:
        """Call a function of `workflows` as the command would, and move its output to `kept`.

        It runs in a folder that has the files under their users' names, so that messages and
        results name them so. That changes the directory of the whole process.
        """
        with TemporaryDirectory() as folder, chdir(folder):
            for file in self.files:
                shutil.copyfile(file.path, file.name)
            result = job(
                *(_as_path(file.name) for file in self.inputs), **self._arguments(), **more
            )
            if kept and self.output:
                Path(self.output).replace(kept.path)
        return result

    def _arguments(self) -> dict[str, Any]:
        options: dict[str, Any] = {
            name: _as_path(value.name) if isinstance(value, File) else value
            for name, value in self.options.items()
        }
        if reading := {name: options.pop(name) for name in _READING if name in options}:
            options["reading"] = ReadOptions(**reading)
        if columns := {to: options.pop(name) for name, to in _COLUMNS.items() if name in options}:
            options["columns"] = Columns(**columns)
        if self.name == "train" and "n_neighbors" in options:
            options["n_neighbors"] = [options["n_neighbors"]]  # These are the values to try.
        return options | ({"output": _as_path(self.output)} if self.output else {})


def _as_path(name: str) -> str:
    """Keep a name from being taken for an option, for standard input or for a home folder."""
    return f"./{name}" if name.startswith(("-", "~")) else name


def _flags(name: str, value: Any) -> Iterator[str]:
    flag = flag_of(name)
    if isinstance(value, bool):
        yield flag if value else flag.replace("--", "--no-", 1)
    elif isinstance(value, File):
        yield from (flag, _as_path(value.name))
    elif name == "column_types":
        for column, kind in value.items():
            is_named = isinstance(kind, str)
            yield f"--{kind}" if is_named else "--ordinal"
            yield column if is_named else f"{column}={','.join(kind)}"
    elif isinstance(value, Mapping):
        for pair in value.items():
            yield from (flag, "{}={}".format(*pair))
    else:
        for one in value if isinstance(value, tuple) else [value]:
            yield from (flag, str(one))
