"""ASGI middleware that refuses a request before the application works on it.

Wrap an application in `LimitBody`, then `LimitQueue`, then a token or a secret, and last
`CheckSite`. The last to be added is the first to run, so a stranger takes no place in the queue.
"""

import asyncio
import hmac
import re
from collections.abc import Collection
from dataclasses import dataclass, field

from starlette.datastructures import Headers
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from vecinos.language import _
from vecinos.server.replies import refusal

LOOPBACK_NAMES = frozenset({"localhost", "127.0.0.1", "::1"})
_HOST = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[\w.-]+))(?::\d*)?")


@dataclass
class _Guard:
    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self.check if scope["type"] == "http" else self.app)(scope, receive, send)

    async def check(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self.refuse(scope) or self.app)(scope, receive, send)

    def refuse(self, scope: Scope) -> Response | None:
        raise NotImplementedError


@dataclass
class CheckSite(_Guard):
    """Refuse what another site's page sends through the user's browser.

    Such a page either names itself in `Origin`, or points its own name at this address (DNS
    rebinding), and then names itself in `Host`. With `hosts=None`, any `Host` will do.
    """

    hosts: Collection[str] | None = LOOPBACK_NAMES
    open_paths: Collection[str] = ()

    def refuse(self, scope: Scope) -> Response | None:
        if scope["path"] in self.open_paths:
            return None
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        parts = _HOST.fullmatch(host)
        name = parts and (parts["ipv6"] or parts["name"])
        if self.hosts is not None and name not in self.hosts:
            message = _("this server does not answer to the name in the Host header")
            return refusal(403, "wrong_host", message)
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return refusal(403, "wrong_origin", _("this server does not answer other sites' pages"))
        return None


@dataclass
class RequireToken(_Guard):
    """Ask for the header `Authorization: Bearer TOKEN`, except at `open_paths`."""

    token: str = field(repr=False)
    open_paths: Collection[str] = ()

    def refuse(self, scope: Scope) -> Response | None:
        scheme, _space, given = Headers(scope=scope).get("authorization", "").partition(" ")
        is_right = scheme.lower() == "bearer" and is_same(given.strip(), self.token)
        if is_right or scope["path"] in self.open_paths:
            return None
        message = _("send this server's token in the header Authorization: Bearer TOKEN")
        return refusal(401, "wrong_token", message, {"WWW-Authenticate": "Bearer"})


@dataclass
class RequireSecret(_Guard):
    """Serve the application under `/SECRET/` only. Its routes leave that prefix out."""

    secret: str = field(repr=False)

    async def check(self, scope: Scope, receive: Receive, send: Send) -> None:
        given, slash, _rest = scope["path"][1:].partition("/")
        answer = self.app
        if not is_same(given, self.secret):
            message = _("open the whole address that vecinos printed when it started")
            answer = refusal(403, "wrong_secret", message)
        elif not slash:
            answer = RedirectResponse(f"/{self.secret}/")
        await answer({**scope, "root_path": f"/{self.secret}"}, receive, send)


def is_same(given: str, secret: str) -> bool:
    """Compare in constant time, so that the time of a refusal says nothing about the secret."""
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


@dataclass
class LimitQueue(_Guard):
    """Refuse a request while `most` others are running or waiting, except at `open_paths`."""

    most: int
    open_paths: Collection[str] = ()
    _n_inside: int = field(default=0, init=False)

    async def check(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] in self.open_paths:
            return await self.app(scope, receive, send)
        if self._n_inside >= self.most:
            message = _("the server's queue of {n:,} requests is full; try again", n=self.most)
            return await refusal(503, "busy", message, {"Retry-After": "1"})(scope, receive, send)
        self._n_inside += 1
        try:
            await self.app(scope, receive, send)
        finally:
            self._n_inside -= 1


@dataclass
class LimitBody(_Guard):
    """Refuse a body of over `most` bytes, or one that stalls and so holds a place in the queue.

    The bytes are counted as they arrive, since a chunked body states no length.
    """

    most: int
    seconds_of_silence: float = 30

    async def check(self, scope: Scope, receive: Receive, send: Send) -> None:
        stated = Headers(scope=scope).get("content-length", "")
        if stated.isdecimal() and float(stated) > self.most:
            return await self._too_large()(scope, receive, send)
        n_bytes, is_whole, is_refused, has_replied = 0, False, False, False

        async def receiving() -> Message:
            nonlocal n_bytes, is_whole, is_refused
            if is_refused:
                return {"type": "http.disconnect"}
            try:
                async with asyncio.timeout(None if is_whole else self.seconds_of_silence):
                    message = await receive()
            except TimeoutError:
                reply = refusal(408, "stalled", _("the rest of the request never arrived"))
            else:
                n_bytes += len(message.get("body", b""))
                is_whole = not message.get("more_body")
                if n_bytes <= self.most:
                    return message
                reply = self._too_large()
            is_refused = True
            if not has_replied:
                await reply(scope, receive, send)
            # The application stops reading, and cleans up, as it does when a client leaves.
            return {"type": "http.disconnect"}

        async def sending(message: Message) -> None:
            nonlocal has_replied
            if not is_refused:
                has_replied = True
                await send(message)

        await self.app(scope, receiving, sending)

    def _too_large(self) -> Response:
        limit = self.most / 1e6
        return refusal(413, "too_large", _("the request is over the limit of {n:g} MB", n=limit))
