"""Listening on a socket, and running an application on it until it is told to stop."""

import contextvars
import errno
import ipaddress
import logging
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from vecinos.errors import VecinosError
from vecinos.language import N_, current, using_language
from vecinos.server.replies import log, without_message

_SECONDS_TO_FINISH = 10


def is_loopback(host: str) -> bool:
    """Return whether only this computer can reach `host`. Any name but localhost may lead out."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def listen(host: str = "127.0.0.1", port: int = 0) -> socket.socket:
    """Open a socket, on any free port if `port` is 0. Connections wait there until `run`."""
    if not 0 <= port <= 65535:
        raise VecinosError("--port must be from 0 to 65535; got {port}", port=port)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            message = N_(
                "port {port} is in use; choose another with --port, or any free one with --port 0",
                port=port,
            )
        else:
            reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
            message = N_(
                "cannot listen on {host}, port {port}: {reason}",
                host=host,
                port=port,
                reason=reason,
            )
        raise VecinosError(message) from None
    # Connections inherit this. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class Server:
    """Serves an application on a socket. Requests are not logged: an address may hold a secret."""

    def __init__(self, app: ASGIApp, listener: socket.socket) -> None:
        config = uvicorn.Config(
            app,
            interface="asgi3",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        self._server, self._listener = uvicorn.Server(config), listener

    def run(self) -> None:
        """Serve until `stop`, Ctrl-C, SIGTERM or SIGHUP. Then finish the open requests, and return.

        Requests start from an empty context, since the command's own would print their notices,
        which quote cells. So they keep its language, but spell options as Python does.
        """

        def serve(language: str) -> None:
            with using_language(language):
                self._server.run([self._listener])

        with self._listener, _logging(), self._stopping_on_signals():
            contextvars.Context().run(serve, current().tag)

    def stop(self, *_signal: object) -> None:
        """Ask `run` to return. Any thread may call this."""
        self._server.should_exit = True

    @contextmanager
    def _stopping_on_signals(self) -> Iterator[None]:
        """Take the signals that uvicorn raises again once it has stopped, as that is no failure."""
        names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
        is_main = threading.current_thread() is threading.main_thread()
        numbers = [getattr(signal, name) for name in names if is_main and hasattr(signal, name)]
        # Under nohup, SIGHUP is ignored and must stay so.
        numbers = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
        before = {number: signal.signal(number, self.stop) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


class _Formatter(logging.Formatter):
    def formatException(self, ei: tuple) -> str:
        return without_message(ei[1])


@contextmanager
def _logging() -> Iterator[None]:
    """Log our own events, and the errors of uvicorn and asyncio, to standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
    levels = {log: logging.INFO} | {
        logging.getLogger(name): logging.ERROR for name in ("uvicorn.error", "asyncio")
    }
    for logger, level in levels.items():
        logger.setLevel(level)
        logger.addHandler(handler)
    try:
        yield
    finally:
        for logger in levels:
            logger.removeHandler(handler)
