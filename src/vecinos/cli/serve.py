"""`vecinos serve` and `vecinos compile`"""

import os
from typing import Annotated

import vecinos
from vecinos.atomic import located
from vecinos.cli.options import Jobs, ModelPath, option
from vecinos.cli.terminal import tell
from vecinos.errors import VecinosError
from vecinos.language import _


def serve(
    model_path: ModelPath,
    host: Annotated[
        str,
        option(metavar="ADDRESS", help="Where to listen. Any address but loopback needs a token."),
    ] = "127.0.0.1",
    port: Annotated[int, option(metavar="N", help="The port. Give 0 for any free one.")] = 8000,
    token_file: Annotated[
        str | None,
        option(
            metavar="FILE",
            help="Ask every request for the token in this file. Default: VECINOS_TOKEN, if set.",
            panel="Access",
        ),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        option(
            metavar="NAME",
            help="Answer to this name in the Host header, as behind a proxy. It needs a token.",
            panel="Access",
        ),
    ] = None,
    explain: Annotated[
        bool | None,
        option(
            "--explain/--no-explain",
            help="Offer /explain and /neighbors, which give away training rows. Default: only if "
            "no other computer can connect.",
            panel="Access",
        ),
    ] = None,
    max_body: Annotated[
        float, option(metavar="MB", help="Refuse a larger request.", panel="Limits")
    ] = 10,
    max_queue: Annotated[
        int,
        option(metavar="N", help="Refuse a request while this many are waiting.", panel="Limits"),
    ] = 64,
    decimal: Annotated[
        str | None,
        option(metavar="MARK", help="The decimal mark: '.' or ','.", panel="Text in cells"),
    ] = None,
    date_order: Annotated[
        str | None,
        option(
            metavar="dmy|mdy",
            help="Whether 01/02/2024 has the day or the month first.",
            panel="Text in cells",
        ),
    ] = None,
    na: Annotated[
        list[str] | None,
        option(
            metavar="TEXT",
            help="Read this text as a blank. Repeat the option for several.",
            panel="Text in cells",
        ),
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Answer requests for a model's predictions over HTTP, and follow its file as it changes.

    Example: vecinos serve penguins.vecinos --port 8000
    """
    from vecinos.server import api
    from vecinos.server.settings import TOKEN_VARIABLE, Settings

    for flag, limit in (("--max-body", max_body), ("--max-queue", max_queue)):
        if not 0 < limit < 10**9:
            raise VecinosError("{option} must be above 0; got {value}", option=flag, value=limit)
    token = _token_in(token_file) if token_file else os.environ.get(TOKEN_VARIABLE)
    settings = Settings(host, token, allow_host or (), explain, round(max_body * 1e6), max_queue)
    reading = vecinos.workflows.ReadOptions(decimal=decimal, date_order=date_order, na=na)

    def when_ready(address: str) -> None:
        print(address, flush=True)
        tell(
            _(
                "Serving {file}. Its routes are at {address}/docs. Press Ctrl-C to stop.",
                file=model_path,
                address=address,
            )
        )

    api.serve(model_path, settings, port, reading, jobs, when_ready)


def _token_in(path: str) -> str:
    try:
        return located(path).read_text("utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise VecinosError(
            "cannot read the token in {name!r}: {reason}", name=path, reason=error.strerror
        ) from None


def compile() -> None:
    """Compile the engine for this processor now, so that no later command waits for it.

    Example: vecinos compile
    """
    from vecinos.engine.simd.compiler import compile_ahead

    if not compile_ahead():
        raise VecinosError(
            "the compiled engine was not saved; set NUMBA_CACHE_DIR to a writable folder"
        )
    tell(_("The engine is compiled."))
