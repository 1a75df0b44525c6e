"""A process for long work. Compiled loops cannot be interrupted, but a process can be killed."""

import importlib
import logging
import multiprocessing
import os
import shutil
import signal
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

from vecinos import language, progress
from vecinos.errors import VecinosError, on_command_line
from vecinos.notices import Notice, collecting
from vecinos.server.replies import log, without_message

_SECONDS_BETWEEN_REPORTS = 0.1
_IMPORTED_AHEAD = ("previewing", "checking", "training", "revising")


class Progress(NamedTuple):
    description: str = ""
    proportion: float | None = None


class Done(NamedTuple):
    value: Any
    notices: tuple[Notice, ...]


class _Crash(NamedTuple):
    where: str


def own_fault(where: str) -> VecinosError:
    """Log where a job failed unexpectedly, and return what the user is told."""
    log.error("a job failed with %s", where)
    return VecinosError("vecinos failed through a fault of its own; your work is kept")


class Worker:
    """Runs one call at a time. Its temporary files go in the app's private `folder`."""

    def __init__(self, folder: Path) -> None:
        self._own_folder = tempfile.mkdtemp(dir=folder)
        processes = multiprocessing.get_context("spawn")  # Forking is not safe beside threads.
        self._pipe, other_end = processes.Pipe()
        self._process = processes.Process(target=_work, args=(other_end, folder, self._own_folder))
        self._process.start()
        other_end.close()

    @property
    def is_alive(self) -> bool:
        return self._process.is_alive()

    def call(self, work: Callable[[], Any], hear: Callable[[Progress], None]) -> Done:
        """Run `work` in the current language, and pass on its progress and its error."""
        try:
            self._pipe.send((work, language.current().tag))
            while isinstance(reply := self._pipe.recv(), Progress):
                hear(reply)
        except (EOFError, OSError):
            self.kill()
            raise VecinosError(
                "the work stopped unexpectedly, perhaps for lack of memory; try again, or with "
                "fewer rows or columns"
            ) from None
        if isinstance(reply, _Crash):
            raise own_fault(reply.where)
        if isinstance(reply, VecinosError):
            raise reply
        return reply

    def kill(self) -> None:
        self._process.kill()
        self._process.join()
        shutil.rmtree(self._own_folder, ignore_errors=True)


def _work(pipe: Connection, folder: Path, own_folder: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the server too, which ends this.
    threading.Thread(target=_end_with_the_server, args=(folder,), daemon=True).start()
    tempfile.tempdir = own_folder
    warnings.simplefilter("ignore")
    on_command_line.set(True)  # What it writes must equal what the command writes.
    for name in _IMPORTED_AHEAD:
        importlib.import_module(f"vecinos.workflows.{name}")
    reporter = _Reporter(pipe)
    progress.listener.set(reporter.task)
    logging.getLogger("vecinos").addHandler(reporter)
    while True:
        try:
            work, tag = pipe.recv()
        except EOFError:
            return _end_with_the_server(folder)
        pipe.send(_outcome(work, tag))


def _outcome(work: Callable[[], Any], tag: str) -> Done | VecinosError | _Crash:
    try:
        with language.using_language(tag), collecting(warns=False) as notices:
            value = work()
        return Done(value, tuple(notices))
    except VecinosError as error:
        return error
    except MemoryError:
        return VecinosError("there is not enough memory for this table; use fewer rows or columns")
    except OSError as error:
        return VecinosError("cannot write a temporary file: {reason}", reason=error.strerror)
    except Exception as error:
        return _Crash(without_message(error))


def _end_with_the_server(folder: Path) -> None:
    """Clean up after a server that was killed outright, or whose console was closed."""
    server = multiprocessing.parent_process()
    assert server is not None
    server.join()
    os.chdir(folder.parent)  # Windows cannot remove the current directory.
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


class _Reporter(logging.Handler):
    """Sends the progress of the outermost task, since those within it start over many times."""

    def __init__(self, pipe: Connection) -> None:
        super().__init__()
        self._pipe, self._lock, self._is_in_a_task = pipe, threading.Lock(), False

    def emit(self, record: logging.LogRecord) -> None:
        """The engine logs that it is being compiled, which makes the very first job a long one."""
        with self._lock:
            self._pipe.send(Progress(record.getMessage()))

    @contextmanager
    def task(self, description: str, total: int | None) -> Iterator[progress.Advance]:
        with self._lock:
            is_inner, self._is_in_a_task = self._is_in_a_task, True
        if is_inner:
            yield progress.unheard
            return
        done, sent_at = 0, 0.0

        def advance(amount: int) -> None:
            nonlocal done, sent_at
            with self._lock:
                done += amount
                if (now := time.monotonic()) - sent_at > _SECONDS_BETWEEN_REPORTS:
                    sent_at = now
                    self._pipe.send(Progress(description, min(done / total, 1) if total else None))

        try:
            advance(0)
            yield advance
        finally:
            with self._lock:
                self._is_in_a_task = False
                self._pipe.send(Progress())
