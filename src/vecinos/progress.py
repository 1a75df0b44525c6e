"""How far long work has got, for whoever listens. By default nobody does."""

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
    """`visit`, advancing by the length of its first argument each time."""

    def counted(items: Any, found: Any) -> None:
        visit(items, found)
        advance(len(items))

    return counted


@contextmanager
def task(description: str, total: int | None) -> Iterator[Advance]:
    """A function to call, from any thread, with each amount of the total that is done."""
    start = listener.get()
    with start(description, total) if start else nullcontext(unheard) as advance:
        yield advance
