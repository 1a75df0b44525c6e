"""The `vecinos` command."""

import atexit
import gc
import os
import sys
from contextlib import ExitStack
from typing import Annotated

import typer

import vecinos
from vecinos.cli import in_the_browser
from vecinos.cli.help import Command, Group, language_asked
from vecinos.cli.model_commands import evaluate, explain, info, predict
from vecinos.cli.options import Lang, with_option_groups
from vecinos.cli.serve import compile, serve
from vecinos.cli.signals import unwinding_on_signals
from vecinos.cli.table_commands import check, impute, neighbors
from vecinos.cli.terminal import command_line, speaking_to_the_terminal, tell
from vecinos.cli.train import train
from vecinos.cli.update import update
from vecinos.errors import VecinosError, as_command, os_reason
from vecinos.language import _, using_language

app = typer.Typer(
    cls=Group,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_ON_FILES = train, predict, evaluate, explain, update, neighbors, check, impute, info
for command in (in_the_browser.app, *_ON_FILES, serve, compile):
    app.command(cls=Command)(with_option_groups(command))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"vecinos {vecinos.__version__}")
        raise typer.Exit


@app.callback()
def overview(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option("--version", metavar="", callback=_print_version, help="Print the version."),
    ] = False,
    lang: Lang = None,
) -> None:
    """k-nearest-neighbours classification and regression for real tables.

    Learn from a table:  vecinos train sold.csv --target price -o price.vecinos
    Predict new rows:    vecinos predict price.vecinos unsold.csv -o prices.csv
    See the options:     vecinos train --help
    """
    context.with_resource(using_language(lang))


def main(arguments: list[str] | None = None) -> None:
    # The libraries leave 200,000 to 400,000 long-lived objects as they load. Collecting garbage
    # only after that, and not at all on exit, saves a tenth of a short command's time.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    arguments = sys.argv[1:] if arguments is None else arguments
    command_line.set(as_command(["vecinos", *arguments]))
    with ExitStack() as in_language:
        try:
            in_language.enter_context(using_language(language_asked(arguments)))
            with unwinding_on_signals(), speaking_to_the_terminal():
                try:
                    app(arguments, prog_name="vecinos")
                finally:
                    sys.stdout.flush()
        except VecinosError as error:
            tell(f"error: {error}")
            sys.exit(2)
        except OSError as error:
            if not isinstance(error, BrokenPipeError):
                tell(_("error: cannot write the output: {reason}", reason=os_reason(error)))
            # Python flushes standard output again as it exits, which would raise the same error.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(2)
        except MemoryError:
            tell(_("error: there is not enough memory for this table; use fewer rows or columns"))
            sys.exit(2)
