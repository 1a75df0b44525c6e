"""Reporting the progress of long work to a listener, such as the command line's progress bar."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

Advance = Callable[[int], None]
Listener = Callable[[str, int | None], AbstractContextManager[Advance]]

listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def unheard(_: int) -> None:
    pass


def counting(visit: Callable[[Any, Any], None], advance: Advance) -> Callable[[Any, Any], None]:
    """Wrap `visit` so that each call also advances the progress by the number of its items."""

    def counted(items: Any, found: Any) -> None:
        visit(items, found)
        advance(len(items))

    return counted


@contextmanager
def task(description: str, total: int | None) -> Iterator[Advance]:
    """Start a task, and yield a function that any thread can call with the amount it has done."""
    start = listener.get()
    with start(description, total) if start else nullcontext(unheard) as advance:
        yield advance
