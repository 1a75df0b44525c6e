"""`vecinos app`, and the launcher `vecinos-app`, which starts it without a console."""

import os
import sys
from contextlib import suppress
from typing import Annotated

import typer

from vecinos.cli.options import option
from vecinos.cli.signals import unwinding_on_signals
from vecinos.cli.terminal import tell
from vecinos.errors import VecinosError
from vecinos.language import _


def app(
    context: typer.Context,
    file: Annotated[
        str | None, typer.Argument(metavar="FILE", help="A table or a saved model to start with.")
    ] = None,
    port: Annotated[
        int, option(metavar="N", help="The port to listen on. Default: any free one.")
    ] = 0,
    no_browser: Annotated[
        bool, option("--no-browser", help="Only print the address, and open no browser.")
    ] = False,
) -> None:
    """Train and predict in the browser, with no options to type. It needs no network.

    Example: vecinos app sales.xlsx
    """
    from vecinos.server.app.running import run

    def announce(address: str) -> None:
        print(address, flush=True)
        tell(_("The app is at that address. To stop it, choose Quit there, or press Ctrl-C."))

    lang = context.params["lang"] or os.environ.get("VECINOS_LANG")
    run(file, port=port, lang=lang, opens_browser=not no_browser, announce=announce)


def launch() -> None:
    """Start the app on the file that was dropped on the launcher, if any."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # On Windows, a program without a console has neither.
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: PTH123, SIM115
    try:
        with unwinding_on_signals():
            from vecinos.server.app.running import run

            file = sys.argv[1] if sys.argv[1:] else None
            run(file, lang=os.environ.get("VECINOS_LANG"), ends_when_alone=True)
    except VecinosError as error:
        tell(str(error))
        _show_in_a_window(str(error))
        sys.exit(2)


def _show_in_a_window(message: str) -> None:
    with suppress(ImportError):
        from tkinter import TclError, messagebox

        with suppress(TclError):  # There is no screen.
            messagebox.showerror("vecinos", message)
