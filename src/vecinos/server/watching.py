"""Following a model's file, so that a new model is served once it is ready."""

import gc
import hashlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from pathlib import Path
from typing import NamedTuple

from vecinos.errors import VecinosError
from vecinos.language import _
from vecinos.server.replies import log, without_message
from vecinos.workflows.serving import Service

SECONDS_BETWEEN_LOOKS = 0.5


class Loaded(NamedTuple):
    service: Service
    version: str  # the start of the SHA-256 of its file


class WatchedModel:
    """A request reads `current` once, and so is answered wholly by one model."""

    def __init__(self, path: Path, open_model: Callable[[], Service]) -> None:
        self._path, self._open = path, open_model
        self.is_stale = False  # The file has changed, and could not be opened.
        self._stamp = self._look()
        version = self._version()
        self.current = Loaded(open_model(), version)

    def _look(self) -> tuple[int, ...] | None:
        try:
            found = self._path.stat()
        except OSError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns

    def _version(self) -> str:
        try:
            with self._path.open("rb") as stream:
                return hashlib.file_digest(stream, "sha256").hexdigest()[:12]
        except OSError:
            return ""  # Opening the model says why.

    def refresh(self) -> bool:
        """Build the file's model if it has changed, and return whether that one is now served.

        A file that changes again meanwhile has another stamp, so the next call sets that right.
        """
        if (stamp := self._look()) == self._stamp:
            return False
        self._stamp, version = stamp, self._version()
        if version == self.current.version:
            self.is_stale = False
            return False
        try:
            self.current, self.is_stale = Loaded(self._open(), version), False
        except Exception as error:
            self.is_stale = True
            kept = _(
                "the model's file has changed and cannot be opened, so model {version} still "
                "answers; vecinos info says why",
                version=self.current.version,
            )
            log.error(
                kept if isinstance(error, VecinosError) else f"{kept}\n{without_message(error)}"
            )
            return False
        log.info(_("now serving model {version}", version=version))
        return True

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Call `refresh` from another thread, until the block ends."""
        has_ended = threading.Event()

        def watch() -> None:
            has_old_model = False
            while not has_ended.wait(SECONDS_BETWEEN_LOOKS):
                if has_old_model:  # A model's caches refer back to it, so only this frees it.
                    gc.collect()
                has_old_model = self.refresh()

        # It is a daemon, so that stopping never waits for a build.
        threading.Thread(target=copy_context().run, args=[watch], daemon=True).start()
        try:
            yield
        finally:
            has_ended.set()
