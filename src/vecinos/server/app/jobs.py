"""The queue of long jobs, which run one at a time and can be cancelled."""

import contextvars
import itertools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vecinos.errors import VecinosError
from vecinos.server.app.worker import Done, Progress, Worker, own_fault
from vecinos.server.replies import without_message

_numbers = itertools.count(1)


class _Cancelled(Exception):
    pass


@dataclass(eq=False)
class Job:
    """Some work, which calls `Jobs.call` for its long part and then `Jobs.finishing`.

    Attributes
    ----------
    kind : a job takes the place of any other of its kind that is waiting, so the queue is short.
    about : what it works on. Asking again for the same, as by a double click, adds no job.
    """

    kind: str
    about: object
    title: str
    work: Callable[[], None]
    on_error: Callable[[VecinosError], None]
    progress: Progress = field(default_factory=Progress)
    is_cancelled: bool = False
    number: int = field(default_factory=lambda: next(_numbers))
    context: contextvars.Context = field(default_factory=contextvars.copy_context)


class Jobs:
    """`lock` guards both the queue and whatever the jobs change. `changed` is called under it."""

    def __init__(self, folder: Path, lock: threading.RLock, changed: Callable[[], None]) -> None:
        self._folder, self._changed, self._lock = folder, changed, threading.Condition(lock)
        self._worker, self._is_closed = Worker(folder), False
        self._waiting: list[Job] = []
        self._running: Job | None = None
        self._thread = threading.Thread(target=self._run_all, daemon=True)
        self._thread.start()

    @property
    def pending(self) -> list[Job]:
        """The job that is running, and then those that wait."""
        with self._lock:
            return [job for job in (self._running, *self._waiting) if job and not job.is_cancelled]

    def submit(self, job: Job) -> None:
        with self._lock:
            alike = [other for other in self.pending if other.kind == job.kind]
            if not alike or alike[-1].about != job.about:
                self._waiting = [*(other for other in self._waiting if other not in alike), job]
                self._changed()
                self._lock.notify()

    def cancel(self) -> None:
        """Stop every job. None of them changes anything after this returns."""
        with self._lock:
            self._waiting = []
            if self._running:
                self._running.is_cancelled = True
                self._worker.kill()
            self._changed()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self.cancel()
            self._worker.kill()
            self._lock.notify()
        self._thread.join(timeout=5)

    def call(self, work: Callable[[], Any]) -> Done:
        """Run part of the current job in the worker."""
        with self.finishing() as job:
            self._revive_worker()
            worker = self._worker
        return worker.call(work, lambda progress: setattr(job, "progress", progress))

    @contextmanager
    def finishing(self) -> Iterator[Job]:
        """Hold the lock while the current job stores its result, unless it has been cancelled."""
        with self._lock:
            if self._running is None or self._running.is_cancelled:
                raise _Cancelled
            yield self._running
            self._changed()

    def _revive_worker(self) -> None:
        if not (self._worker.is_alive or self._is_closed):
            self._worker = Worker(self._folder)

    def _run_all(self) -> None:
        while self._run_next():
            pass

    def _run_next(self) -> bool:
        with self._lock:
            self._lock.wait_for(lambda: self._waiting or self._is_closed)
            if self._is_closed:
                return False
            job = self._running = self._waiting.pop(0)
        failure = job.context.run(_failure_of, job.work)
        with self._lock:
            if failure and not job.is_cancelled:
                job.context.run(job.on_error, failure)
            self._running = None
            self._changed()
            self._revive_worker()  # It takes a while to start, so it is not left to the next job.
        return True


def _failure_of(work: Callable[[], None]) -> VecinosError | None:
    try:
        work()
    except _Cancelled:
        pass
    except VecinosError as error:
        return error
    except Exception as error:
        return own_fault(without_message(error))
    return None
