"""The routes of `vecinos serve`."""

import gc
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import msgspec
from fastapi import FastAPI, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp

from vecinos.atomic import located
from vecinos.io.readers import ReadOptions
from vecinos.language import _
from vecinos.server import documents, guards, running
from vecinos.server.documents import Question
from vecinos.server.replies import new_app, refusal
from vecinos.server.settings import Settings
from vecinos.server.threads import RequestThreads
from vecinos.server.watching import Loaded, WatchedModel
from vecinos.workflows.serving import Reply, Service

_MOST_BYTES_OF_A_ROW = 4096
_OPEN_PATHS = frozenset({"/health"})
_PAGE_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"
# A request gives up the interpreter's lock many times. While a model is built, each would otherwise
# cost it Python's usual 5 ms.
_SECONDS_BETWEEN_THREADS = 0.0002

Job = Callable[[Service, Question], Reply]
_JOBS: dict[str, Job] = {
    "/predict": lambda service, q: service.predict(q.rows, q.coverage, q.flag_far),
    "/explain": lambda service, q: service.explain(q.rows, q.coverage, q.top, q.adjustments),
    "/neighbors": lambda service, q: service.neighbors(q.rows, q.top),
}
_decode = msgspec.json.Decoder(Question).decode


def serve(
    path: str,
    settings: Settings,
    port: int,
    reading: ReadOptions | None,
    n_jobs: int | None,
    when_ready: Callable[[str], None],
) -> None:
    """Serve a model until a signal stops it. `when_ready` is given the server's address.

    The port is taken first, so that a busy one fails at once. Connections wait for the build.
    """
    with running.listen(settings.host, port) as listener:
        # Collecting an old model then skips the libraries' objects, and so pauses for less.
        gc.freeze()
        model = WatchedModel(located(path), partial(Service.open, path, reading, n_jobs))
        server = running.Server(service_app(model, settings), listener)
        sys.setswitchinterval(_SECONDS_BETWEEN_THREADS)
        when_ready(running.address_of(listener))
        server.run()


def service_app(model: WatchedModel, settings: Settings) -> ASGIApp:
    """Return the routes, behind their guards."""
    threads = RequestThreads()

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        with model.watching():
            yield
        threads.close()

    def offered(loaded: Loaded) -> list[str]:
        paths = ["/neighbors"] if loaded.service.facts.task == "search" else _JOBS
        return [path for path in paths if path == "/predict" or settings.gives_rows]

    async def answer(path: str, request: Request) -> Response:
        if path != "/predict" and not settings.gives_rows:
            message = _("this route gives away training rows; start the server with --explain")
            return refusal(403, "route_off", message)
        body, loaded = await request.body(), model.current
        if path not in offered(loaded):
            return refusal(404, "no_target", _("this model has no target; ask for /neighbors"))
        # The body and each of its rows open a brace, so this needs no decoding.
        is_one_row = (
            path == "/predict" and len(body) < _MOST_BYTES_OF_A_ROW and body.count(b"{") == 2
        )
        return await threads.run(partial(_reply, _JOBS[path], loaded, body), is_one_row)

    async def health(_request: Request) -> Response:
        return _json({"status": "stale" if model.is_stale else "ok"})

    async def describe(_request: Request) -> Response:
        loaded = model.current
        facts = msgspec.to_builtins(loaded.service.facts)
        return _json({"version": loaded.version, "routes": offered(loaded)} | facts, loaded)

    def document() -> dict[str, Any]:
        loaded, has_token = model.current, settings.token is not None
        return documents.openapi(loaded.service.facts, loaded.version, offered(loaded), has_token)

    async def openapi(_request: Request) -> Response:
        return _json(document())

    async def docs(_request: Request) -> Response:
        page = documents.page(document(), model.current.service.facts)
        return HTMLResponse(page, headers={"Content-Security-Policy": _PAGE_POLICY})

    async def home(_request: Request) -> Response:
        return RedirectResponse("docs")

    app = new_app(lifespan=lifespan, redirect_slashes=False)
    for path in _JOBS:
        app.add_route(path, partial(answer, path), ["POST"])
    pages = {"/health": health, "/model": describe, "/openapi.json": openapi, "/docs": docs}
    for path, route in (pages | {"/": home}).items():
        app.add_route(path, route, ["GET"])
    guarded: ASGIApp = guards.LimitBody(app, settings.max_body)
    guarded = guards.LimitQueue(guarded, settings.max_queue, _OPEN_PATHS)
    if settings.token is not None:
        guarded = guards.RequireToken(guarded, settings.token, _OPEN_PATHS)
    # A load balancer asks for /health by whatever address it knows.
    return guards.CheckSite(guarded, settings.hosts, _OPEN_PATHS if settings.is_exposed else ())


def _reply(job: Job, loaded: Loaded, body: bytes) -> Response:
    try:
        question = _decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        message = _(
            "the body must be JSON such as {example}: {problem}",
            example='{"rows": [{"column": value}]}',
            problem=str(error),
        )
        return refusal(400, "bad_request", message)
    reply = job(loaded.service, question) if question.rows else Reply([], [])
    return _json(reply._asdict(), loaded)


def _json(data: Any, loaded: Loaded | None = None) -> Response:
    headers = {"Vecinos-Model": loaded.version} if loaded else None
    return Response(msgspec.json.encode(data), headers=headers, media_type="application/json")
