"""Failures as replies. Each is JSON: `{"error": a sentence, "kind": a word for programs}`."""

import logging
import traceback
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from vecinos.errors import VecinosError
from vecinos.language import _

log = logging.getLogger("vecinos.server")


def refusal(
    status: int, kind: str, message: str, headers: Mapping[str, str] | None = None
) -> Response:
    # A message may quote a lone surrogate from the request, which UTF-8 cannot hold.
    message = message.encode(errors="backslashreplace").decode()
    return JSONResponse({"error": message, "kind": kind}, status, headers)


def new_app(**options: Any) -> FastAPI:
    """Make an application that answers every failure with a `refusal`.

    FastAPI's own pages of documentation are left out, since they load scripts from the internet.
    So is its telemetry, which would record addresses and the messages of errors.
    """
    options["telemetry"] = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)
    app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None, **options)
    app.add_middleware(_AnswerErrors)
    app.add_exception_handler(HTTPException, _no_such_route)
    app.add_exception_handler(RequestValidationError, _invalid_request)
    return app


def without_message(error: BaseException) -> str:
    """Describe an error for the log by its type and its stack, as its message may quote a cell."""
    return type(error).__name__ + "\n" + "".join(traceback.format_tb(error.__traceback__)).rstrip()


def _reply_to(error: Exception) -> Response:
    if isinstance(error, VecinosError):
        return refusal(422, "invalid_input", str(error))
    if isinstance(error, MemoryError):
        return refusal(413, "out_of_memory", _("there is not enough memory for this request"))
    log.error("a request failed with %s", without_message(error))
    return refusal(500, "internal_error", _("vecinos failed; the server's log says where"))


class _AnswerErrors:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_begun = scope["type"] != "http"

        async def sending(message: Message) -> None:
            nonlocal has_begun
            has_begun = True
            await send(message)

        try:
            await self.app(scope, receive, sending)
        except ClientDisconnect:
            pass  # Nobody is waiting for a reply.
        except Exception as error:
            if has_begun:
                raise
            await _reply_to(error)(scope, receive, send)


async def _no_such_route(request: Request, error: Any) -> Response:
    if error.status_code == 405:
        message = _("this address does not take {method}", method=request.method)
        return refusal(405, "wrong_method", message, error.headers)
    if error.status_code == 404 and error.detail == "Not Found":
        return refusal(404, "not_found", _("there is nothing at this address"))
    return refusal(error.status_code, "refused", str(error.detail), error.headers)


async def _invalid_request(request: Request, error: Any) -> Response:
    first = error.errors()[0]
    problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    return refusal(400, "bad_request", _("the request is not valid: {problem}", problem=problem))
