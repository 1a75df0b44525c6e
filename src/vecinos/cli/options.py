"""Options that several commands share, and the parsing of lists."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

import vecinos
from vecinos.cli.terminal import command_line, tell
from vecinos.errors import VecinosError
from vecinos.language import _, ngettext, using_language

if TYPE_CHECKING:
    from vecinos import workflows


def option(*names: str, help: str, metavar: str | None = None, panel: str | None = None) -> Any:
    """Declare an option. A flag's `metavar` is empty, or Typer would show it as <bool>."""
    return typer.Option(*names, help=help, metavar=metavar or "", rich_help_panel=panel)


Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="The table: a CSV, text, Excel, Parquet, R, SPSS, Stata or ARFF file, or a folder of "
        "Parquet files. Give - to read standard input.",
    ),
]
ModelPath = Annotated[
    str, typer.Argument(metavar="MODEL", help="The model that vecinos train -o saved.")
]
Lang = Annotated[
    str | None,
    option(
        "--lang",
        metavar="en|es",
        help="The language of results, errors and help. Default: VECINOS_LANG, or en.",
    ),
]
AsJson = Annotated[bool, option("--json", help="Print the result as JSON.")]
Jobs = Annotated[
    int | None, option("--jobs", metavar="N", help="How many cores to use. Default: all.")
]
Output = Annotated[
    str | None,
    option(
        "--output",
        "-o",
        metavar="FILE",
        help="Write to this .csv, .tsv, .xlsx or .parquet file. Default: print CSV.",
    ),
]
Coverage = Annotated[
    str | None,
    option(
        "--coverage",
        metavar="SHARE",
        help="Add an interval, or a set of classes, that holds the true value this often, "
        "such as 0.9 or 90%.",
    ),
]
Keep = Annotated[
    list[str] | None,
    option(
        "--keep", metavar="A,B", help="Copy only these columns of the input beside the results."
    ),
]
WithImportance = Annotated[
    bool,
    option(
        "--importance",
        help="Also rank the columns by how much the score falls when each is shuffled.",
    ),
]
_reading = functools.partial(option, panel="Reading the file (only if the defaults misread it)")


@dataclasses.dataclass(frozen=True)
class Reading:
    decimal: Annotated[
        str | None, _reading(metavar="MARK", help="The decimal mark: '.' or ','.")
    ] = None
    encoding: Annotated[
        str | None, _reading(metavar="NAME", help="The text's encoding, such as cp1252.")
    ] = None
    sheet: Annotated[
        str | None, _reading(metavar="NAME", help="The Excel sheet, or the R object, to read.")
    ] = None
    skip_rows: Annotated[
        int | None, _reading(metavar="N", help="Skip N lines above the table.")
    ] = None
    na: Annotated[
        list[str] | None,
        _reading(metavar="TEXT", help="Read this text as a blank. Repeat the option for several."),
    ] = None
    date_order: Annotated[
        str | None,
        _reading(metavar="dmy|mdy", help="Whether 01/02/2024 has the day or the month first."),
    ] = None
    header: Annotated[
        bool | None,
        _reading(
            "--header/--no-header",
            help="Whether the first row holds the columns' names. If not, they are called "
            "column_1, column_2 and so on.",
        ),
    ] = None
    sep: Annotated[
        str | None,
        _reading(metavar="MARK", help="The separator: ',', ';', '|', ':', tab or space."),
    ] = None
    as_is: Annotated[
        bool, _reading("--as-is", help="Accept what looks like a mistake, such as a row of totals.")
    ] = False

    def options(self) -> "workflows.ReadOptions":
        return vecinos.workflows.ReadOptions(**vars(self))


_reporting = functools.partial(option, panel="Report and plots")


@dataclasses.dataclass(frozen=True)
class Reporting:
    report: Annotated[
        str | None,
        _reporting(metavar="HTML", help="Write the results as one web page."),
    ] = None
    plots: Annotated[
        str | None, _reporting(metavar="DIR", help="Save the plots in this folder, as PNG files.")
    ] = None

    def reports(self) -> "workflows.Reports":
        return vecinos.workflows.Reports(self.report, self.plots, command_line.get())

    def tell(self, n_plots: int) -> None:
        if self.plots is not None:
            tell(
                ngettext(
                    "Saved {n:,} plot in {folder}",
                    "Saved {n:,} plots in {folder}",
                    n_plots,
                    folder=self.plots,
                )
            )
        if self.report is not None:
            tell(_("Wrote the report to {file}", file=self.report))


_cluster = functools.partial(option, panel="Cluster (for very large tables; needs the dask extra)")


@dataclasses.dataclass(frozen=True)
class ClusterOptions:
    workers: Annotated[
        int | None, _cluster(metavar="N", help="Start N worker processes on this machine.")
    ] = None
    scheduler: Annotated[
        str | None,
        _cluster(metavar="ADDRESS", help="Use the running Dask cluster at this address."),
    ] = None

    def cluster(self) -> "workflows.Cluster":
        return vecinos.workflows.Cluster(self.workers, self.scheduler)


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Turn each dataclass among a command's parameters into an option for each of its fields.

    Every command also gains --lang.
    """
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {
        p.name: p.annotation for p in own if dataclasses.is_dataclass(p.annotation)
    }

    @functools.wraps(command)
    def run(lang: str | None, **given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{f.name: given.pop(f.name) for f in dataclasses.fields(group)})
        with using_language(lang):
            command(**given)

    flat = [p for p in own if p.name not in groups]
    flat.append(
        inspect.Parameter("lang", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Lang)
    )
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
        raise VecinosError(
            "{flag} takes the form {example}; got {text!r}", flag=flag, example=example, text=text
        )
    return name.strip(), value


def number(flag: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise VecinosError(
            "{flag} needs a number, such as 0.5; got {text!r}", flag=flag, text=text
        ) from None


def share(flag: str, text: str | None) -> float | None:
    """Parse a proportion that is written as 0.9 or as 90%."""
    if text is None:
        return None
    try:
        return float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        raise VecinosError(
            "{flag} needs a share, such as 0.9 or 90%; got {text!r}", flag=flag, text=text
        ) from None


def whole_numbers(flag: str, text: str) -> list[int]:
    """Parse whole numbers and ranges, so that 1-3,7 gives 1, 2, 3 and 7."""
    try:
        spans = [[int(end) for end in item.split("-", 1)] for item in split_list(text)]
    except ValueError:
        spans = []
    if not spans or any(not 0 <= span[-1] - span[0] < 100_000 for span in spans):
        raise VecinosError(
            "{flag} takes whole numbers and rising ranges, such as 1-10,15; got {text!r}",
            flag=flag,
            text=text,
        )
    return [n for span in spans for n in range(span[0], span[-1] + 1)]
