"""Starting the app, opening the browser on it, and leaving nothing behind."""

import secrets
import tempfile
import threading
import webbrowser
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from vecinos import language
from vecinos.atomic import located
from vecinos.server.app.files import File
from vecinos.server.app.routes import Speaking, application
from vecinos.server.app.workspace import Workspace
from vecinos.server.guards import CheckSite, LimitQueue, RequireSecret, is_same
from vecinos.server.running import Server, address_of, listen

MOST_REQUESTS = 32
# With no console to close, the app ends by itself once no page has called for this long.
MINUTES_ALONE, MINUTES_ALONE_IF_UNSAVED = 60, 24 * 60


def run(
    file: str | None = None,
    *,
    port: int = 0,
    lang: str | None = None,
    opens_browser: bool = True,
    ends_when_alone: bool = False,
    announce: Callable[[str], None] = print,
) -> None:
    """Serve the app on the loopback address until Quit or a signal.

    `announce` is given its address. Without `lang`, it speaks the browser's language.
    """
    with ExitStack() as stack:
        listener = stack.enter_context(listen("127.0.0.1", port))
        # Only its owner can enter such a folder.
        temporary = tempfile.TemporaryDirectory(prefix="vecinos-app-", ignore_cleanup_errors=True)
        folder = Path(stack.enter_context(temporary))
        given = File.copy_of(folder, located(file)) if file else None
        work = Workspace(folder, lang and language.current().tag)
        stack.callback(work.jobs.close)
        if given:
            work.take(given, "table")
            del given  # It is deleted once the workspace has no use for it.

        def stop() -> None:
            server.stop()

        secret = secrets.token_urlsafe(24)
        door = _Door(RequireSecret(LimitQueue(application(work, stop), MOST_REQUESTS), secret))
        server = Server(Speaking(CheckSite(door), work), listener)
        if ends_when_alone:
            threading.Thread(target=door.watch, args=(work, stop), daemon=True).start()
        announce(f"{address_of(listener)}/{secret}/")
        if opens_browser:
            address = address_of(listener) + door.ticket
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        server.run()


class _Door:
    """Lets the browser in with a ticket that works once, and notes when a page last called.

    Other users can see the address that a browser is started with, so that must not be the secret.
    """

    def __init__(self, app: RequireSecret) -> None:
        self._app, self._minutes_alone, self._is_used = app, 0, False
        self.ticket = f"/open-{secrets.token_urlsafe(24)}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, app = scope.get("path", ""), self._app
        answer: ASGIApp = app
        if not self._is_used and is_same(path, self.ticket):
            self._is_used, answer = True, RedirectResponse(f"/{app.secret}/")
        if is_same(path[1 : len(app.secret) + 1], app.secret):
            self._minutes_alone = 0
        await answer(scope, receive, send)

    def watch(self, work: Workspace, stop: Callable[[], None], minute: float = 60) -> None:
        """Minutes are counted one by one, so that those in which the computer sleeps are not."""
        while self._minutes_alone < (
            MINUTES_ALONE_IF_UNSAVED if work.is_unsaved else MINUTES_ALONE
        ):
            threading.Event().wait(minute)
            self._minutes_alone += 1
        stop()
