"""Options that several commands share, and the parsing of lists."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from vecinos.atomic import located
from vecinos.errors import VecinosError

if TYPE_CHECKING:
    from vecinos.readers import Source


def option(*names: str, help: str, metavar: str | None = None, panel: str | None = None) -> Any:
    """Only a flag has no `metavar`, and left to itself Typer would show it as taking a <bool>."""
    return typer.Option(*names, help=help, metavar=metavar or "", rich_help_panel=panel)


Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A CSV, TSV, Excel, Parquet or R file, or a folder of Parquet files; "
        "- is standard input.",
    ),
]
ModelPath = Annotated[
    str, typer.Argument(metavar="MODEL", help="A file or folder that train -o wrote.")
]
AsJson = Annotated[bool, option("--json", help="Print the result as JSON.")]
Jobs = Annotated[int | None, option("--jobs", metavar="N", help="Threads; by default, all cores.")]
WithImportance = Annotated[
    bool, option("--importance", help="Rank the columns by shuffling each in held-out rows.")
]
_reading = functools.partial(option, panel="Reading the file")


@dataclasses.dataclass(frozen=True)
class Reading:
    decimal: Annotated[str | None, _reading(metavar="MARK", help="The decimal mark: . or ,")] = None
    encoding: Annotated[str | None, _reading(metavar="NAME", help="Such as utf-8 or cp1252.")] = (
        None
    )
    sheet: Annotated[str | None, _reading(metavar="NAME", help="The sheet, or the R object.")] = (
        None
    )
    skip_rows: Annotated[int | None, _reading(metavar="N", help="Lines above the header.")] = None
    na: Annotated[
        list[str] | None, _reading(metavar="TEXT", help="One more marker of a missing value.")
    ] = None
    date_order: Annotated[
        str | None, _reading(metavar="dmy|mdy", help="How to read a date like 01/02/2024.")
    ] = None

    @contextmanager
    def open(self, data: str, like: Any = None) -> Iterator["Source"]:
        from vecinos.readers import ReadOptions, Source, open_table

        options = ReadOptions(**vars(self))
        if is_folder(data):
            from vecinos.dask.parquet import ParquetFolder

            yield Source(ParquetFolder(located(data)), options, like)
        else:
            with open_table(data, options, like) as source:
                yield source


def is_folder(path: str) -> bool:
    return path != "-" and located(path).is_dir()


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Turn each dataclass among a command's parameters into an option for each of its fields."""
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {
        p.name: p.annotation for p in own if dataclasses.is_dataclass(p.annotation)
    }

    @functools.wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{f.name: given.pop(f.name) for f in dataclasses.fields(group)})
        command(**given)

    flat = [p for p in own if p.name not in groups]
    flat += [p for group in groups.values() for p in inspect.signature(group).parameters.values()]
    flat = [p.replace(kind=inspect.Parameter.KEYWORD_ONLY) for p in flat]
    vars(run)["__signature__"] = inspect.Signature(flat)
    run.__annotations__ = {p.name: p.annotation for p in flat}
    return run


def split_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def split_pair(flag: str, text: str, example: str) -> tuple[str, str]:
    name, equals, value = text.rpartition("=")
    if not equals:
        raise VecinosError(f"{flag} takes the form {example}; got {text!r}")
    return name.strip(), value


def number(flag: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise VecinosError(f"{flag} needs a number, such as 0.5; got {text!r}") from None


def whole_numbers(flag: str, text: str) -> list[int]:
    """1-3,7 is 1, 2, 3 and 7."""
    try:
        spans = [[int(end) for end in item.split("-", 1)] for item in split_list(text)]
    except ValueError:
        spans = []
    if not spans or any(not 0 <= span[-1] - span[0] < 100_000 for span in spans):
        raise VecinosError(
            f"{flag} takes whole numbers and rising ranges, such as 1-10,15; got {text!r}"
        )
    return [n for span in spans for n in range(span[0], span[-1] + 1)]


def load_model(path: str, jobs: int | None) -> Any:
    from vecinos.modelfile import load

    model = load(path)
    if not hasattr(model, "predict"):
        raise VecinosError(
            f"{path!r} holds a {type(model).__name__}, which has no target to predict"
        )
    return model.set_params(n_jobs=jobs)


def model_columns(model: Any, source: "Source", besides: str | None = None) -> list[str]:
    """The columns of a file that a model reads."""
    from vecinos.features.encoding import missing_columns

    if not hasattr(model, "feature_names_in_"):
        return [name for name in source.names if name != besides]
    wanted = [model.columns_[at].name for at in model._fitted.setting.used]
    if missing := [name for name in wanted if name not in source.names]:
        raise missing_columns(missing, [name for name in source.names if name not in wanted])
    return wanted
