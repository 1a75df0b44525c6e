"""Notices: what vecinos decided on its own, or noticed, and the user should know.

The code that finds something calls `record`. A job wraps its work in `collecting`, and keeps the
notices in its result. Only an edge puts them in words: the library warns, the command line prints,
and a page lists them. The words for each kind are in `vecinos.text.notices`.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from vecinos.display import Shown
from vecinos.errors import VecinosWarning, warn

# "none" is for a notice that only warns, and "changed" for a setting or a method.
Action = Literal["none", "left_out", "left_blank", "read_as", "merged", "renamed", "changed"]


@dataclass(frozen=True, repr=False)
class Notice(Shown):
    """One notice, as data that JSON can hold. It prints as a sentence in the current language.

    Attributes
    ----------
    kind : str
        What was found, such as "identifier" or "unseen_levels".
    action : str
        What was done about it.
    columns : tuple of str
    rows : tuple of int
        The first few rows that it concerns, counted from 0.
    count : int
        How many rows or cells it concerns.
    cells : tuple
        The user's cells that it quotes. They are kept apart so that a report can leave them out.
    details : dict
        The other names and figures in its sentence.
    remedy : dict
        The parameters that undo the action or act on the warning, such as `{"threshold": None}`.
    """

    kind: str
    action: Action = "none"
    columns: tuple[str, ...] = ()
    rows: tuple[int, ...] = ()
    count: int = 0
    cells: tuple[Any, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)
    remedy: Mapping[str, Any] = field(default_factory=dict)

    def without_cells(self) -> "Notice":
        """Return a copy that quotes no cell, for a page that must hold none."""
        remedy = {name: ["…"] if name == "na" else value for name, value in self.remedy.items()}
        return replace(self, cells=("…",) * len(self.cells), remedy=remedy)


def typed(column: str, kind: str) -> dict[str, Any]:
    """Return the remedy that declares a column's type."""
    return {"column_types": {column: kind}}


def _warn(notice: Notice) -> None:
    warn(VecinosWarning(str(notice)))


def ignore(notice: Notice) -> None:
    """A listener for work whose notices do not concern the user."""


Listener = Callable[[Notice], None]
# Each thread and each asyncio task has its own listener, so their notices never mix.
_listener: ContextVar[Listener] = ContextVar("notice_listener", default=_warn)


def record(*notices: Notice) -> None:
    """Hand notices to this thread's listener. The library's own gives a `VecinosWarning`."""
    for notice in notices:
        _listener.get()(notice)


@contextmanager
def listening(hear: Listener) -> Iterator[None]:
    """Send the block's notices to `hear`, in place of the current listener."""
    token = _listener.set(hear)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def collecting(warns: bool = True) -> Iterator[list[Notice]]:
    """List the block's notices, each once. They still reach the outer listener as they come.

    With `warns` false, they do not become Python warnings.
    """
    found: list[Notice] = []
    outer = _listener.get()
    outer = ignore if outer is _warn and not warns else outer

    def hear(notice: Notice) -> None:
        if notice not in found:
            found.append(notice)
            outer(notice)

    with listening(hear):
        yield found
