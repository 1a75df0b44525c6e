"""The app's addresses. Under the secret, they are all that the page asks for."""

import mimetypes
from collections.abc import Callable
from importlib.resources import files
from typing import Annotated, Any

from fastapi import Body, FastAPI, HTTPException, Request
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from vecinos import language, locales
from vecinos.display import as_text
from vecinos.errors import VecinosError, on_command_line, os_reason
from vecinos.language import _
from vecinos.notices import ignore, listening
from vecinos.server.app import downloads, pages, rows
from vecinos.server.app.actions import ACTIONS, Stale
from vecinos.server.app.files import File
from vecinos.server.app.messages import plainly
from vecinos.server.app.workspace import Workspace
from vecinos.server.guards import LimitBody
from vecinos.server.replies import new_app, refusal

MOST_FILE_BYTES, MOST_ACTION_BYTES = 500 * 10**6, 2 * 10**6
_ALWAYS = "default-src 'none'; base-uri 'none'; form-action 'none'"
_OWN = "; ".join(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect", "frame"))
_HEADERS = {
    "Content-Security-Policy": f"{_ALWAYS}; {_OWN}; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
# The report has styles of its own and no script.
_REPORT_POLICY = f"{_ALWAYS}; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'"
# Windows' registry often gives a wrong type for scripts, so it is not asked.
_TYPES = mimetypes.MimeTypes().types_map[True] | {".js": "text/javascript"}
# Any other action starts something new, and so puts away the last problem.
_KEEP_THE_PROBLEM = ("language", "dismiss", "cancel", "set_training", "set_typed", "set_similar")


def application(work: Workspace, stop: Callable[[], None]) -> FastAPI:
    app, static = new_app(), files("vecinos.server.app") / "static"
    assets = {one.name: one.read_text("utf-8") for one in static.iterdir()}
    assets |= {"report.js": pages.report_script(), "report.css": pages.report_styles()}

    @app.get("/")
    def page(request: Request) -> Response:
        tags = _languages(request.headers)
        html = pages.render_work("index.html", work, languages=tags, most_bytes=MOST_FILE_BYTES)
        return HTMLResponse(html)

    @app.get("/static/{name}")
    async def asset(name: str) -> Response:
        if name not in assets:
            raise HTTPException(404)
        return Response(assets[name], media_type=_TYPES.get(name[name.rindex(".") :]))

    @app.get("/state")
    def state(since: int = -1) -> Response:
        return _state(work, since)

    @app.post("/actions/{name}")
    def act(name: str, values: Annotated[dict[str, Any], Body()]) -> Response:
        if name not in ACTIONS:
            raise HTTPException(404)
        with work.lock:
            problem = work.problem
            ACTIONS[name](work, **values)
            if work.problem is problem and name not in _KEEP_THE_PROBLEM:
                work.problem = None
            work.changed()
            return _state(work)

    @app.post("/files/{role}")
    async def upload(role: str, name: str, request: Request) -> Response:
        file = File.new(work.folder, name)
        try:
            with file.path.open("wb") as content:
                async for chunk in request.stream():
                    content.write(chunk)
        except OSError as error:
            raise VecinosError(
                "cannot write a temporary file: {reason}", reason=os_reason(error)
            ) from None
        return await run_in_threadpool(_take, work, file, role)

    @app.get("/downloads/{name}")
    def download(name: str) -> Response:
        with work.lock:
            file = downloads.ready(work, name)
        return _Sending(file) if file else Response(status_code=204)

    @app.post("/saved")
    def saved(about: Annotated[str, Body(embed=True)]) -> Response:
        with work.lock:
            for model in filter(None, (work.model, work.earlier_model)):
                model.is_saved |= model.file.key == about
            work.changed()
            return _state(work)

    @app.get("/report")
    def report() -> Response:
        if "report" not in work.made:
            raise HTTPException(404)
        html = work.made["report"][1].path.read_bytes()
        return HTMLResponse(html, headers={"Content-Security-Policy": _REPORT_POLICY})

    @app.get("/table")
    def table(about: str) -> Response:
        return JSONResponse(rows.table_data(work, about))

    @app.post("/row")
    def row(asked: rows.RowRequest) -> Response:
        return JSONResponse(rows.row_data(work, asked))

    @app.post("/quit")
    def quit() -> Response:
        stop()
        return Response(status_code=204)

    app.add_exception_handler(Stale, _stale)
    app.add_exception_handler(VecinosError, _refused)
    app.add_exception_handler(ValidationError, _invalid)
    app.add_middleware(_LimitBodies)
    return app


def _state(work: Workspace, since: int = -1) -> Response:
    """Say what is running and, if anything has changed `since` a version, what the page shows."""
    with work.lock:
        jobs = [
            {
                "number": job.number,
                "title": as_text(job.title),
                "stage": as_text(job.progress.description),
                "proportion": job.progress.proportion,
            }
            for job in work.jobs.pending[:1]
        ]
        return JSONResponse(
            {
                "version": work.version,
                "language": work.language,
                "isUnsaved": work.is_unsaved,
                "atRisk": [{"key": one.key, "name": one.name} for one in downloads.at_risk(work)],
                "job": jobs[0] if jobs else None,
                "html": None if since == work.version else pages.render_work("steps.html", work),
            }
        )


def _take(work: Workspace, file: File, role: str) -> Response:
    with work.lock:
        work.problem = None
        work.take(file, role)
        return _state(work)


class _Sending(FileResponse):
    """It refers to the file until it is sent, so that the file is not deleted."""

    def __init__(self, file: File) -> None:
        super().__init__(file.path, media_type="application/octet-stream")
        self._file = file


async def _stale(*_request_and_error: object) -> Response:
    message = _("This had changed in the meantime, perhaps in another tab. It is now up to date.")
    return refusal(409, "stale", message)


async def _refused(_request: Request, error: Exception) -> Response:
    return refusal(422, "invalid_input", plainly(error))


async def _invalid(*_request_and_error: object) -> Response:
    return refusal(400, "bad_request", _("One of these values cannot be used."))


class _LimitBodies:
    def __init__(self, app: ASGIApp) -> None:
        self._files, self._others = (
            LimitBody(app, MOST_FILE_BYTES),
            LimitBody(app, MOST_ACTION_BYTES),
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_a_file = scope.get("path", "").startswith(f"{scope.get('root_path', '')}/files/")
        await (self._files if is_a_file else self._others)(scope, receive, send)


class Speaking:
    """Answer in the workspace's language, or else the browser's, and with the safety headers."""

    def __init__(self, app: ASGIApp, work: Workspace) -> None:
        self._app, self._work = app, work

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        preferred = _languages(Headers(raw=scope.get("headers", [])))
        on_command_line.set(True)  # Rows count from 1, and `plainly` knows flags when it sees them.
        with (
            language.using_language(self._work.language or next(iter(preferred.values()))),
            listening(ignore),
        ):
            await self._app(scope, receive, sending)


def _languages(headers: Headers) -> dict[str, str]:
    """Map each language to its tag, with the browser's region, and the browser's choice first."""
    found: dict[str, str] = {}
    asked = [one.partition(";")[0] for one in headers.get("accept-language", "").split(",")]
    for spoken in filter(None, map(locales.load, [*asked[:10], "en", *locales.codes()])):
        found.setdefault(spoken.tag.partition("-")[0], spoken.tag)
    return found
