"""What every plot shares: its axes, the colours, and the text on them."""

import io
import re
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import ScalarFormatter

from vecinos.display import as_text
from vecinos.errors import VecinosError
from vecinos.language import current, number, using_language, with_marks

# These are Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c6d31")
MAIN, ACCENT = COLOURS[0], COLOURS[5]
MUTED = "#b8b8b8"  # Lines and classes are drawn in this once the colours run out.
INK = "#222222"
MARKERS = "os^Dv"  # With the seven colours, these give 35 classes that all look different.

# These keep a name such as `$a_$` from being parsed as a formula. They are set on each text, since
# changing rcParams would change the user's own plots.
AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}
WIDTH = 5.2  # At this many inches, ten-point text is still legible on a phone.
LINE = 0.17  # A line of small text is this many inches high.
SMALL = 9  # Small text has this size, in points.
_DPI = 150
_LETTERS_PER_INCH, _TITLE_LETTERS_PER_INCH = 14, 10.5
_LEGEND_LETTERS = 62
_MOST_LINES = 4
_is_off_screen = ContextVar("is_off_screen", default=False)


class OwnAxes(Axes):
    """Axes that the user did not give, so that their figure may be resized."""


class NumberTicks(ScalarFormatter):
    """Tick labels in the language that was current when the plot was made, not when it is drawn."""

    def __init__(self) -> None:
        super().__init__(useOffset=False, useMathText=False, useLocale=False, usetex=False)
        self.set_powerlimits((-5, 9))
        self._language = current().tag

    def __call__(self, x: float, pos: int | None = None) -> str:
        whole, point, decimals = super().__call__(x, pos).partition(".")
        # Smaller numbers get no thousands mark, since they may be years.
        if self.axis and max(map(abs, self.axis.get_view_interval())) >= 10_000:
            whole = re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", whole)
        with using_language(self._language):
            return with_marks(whole + point + decimals)


def axes(ax: Axes | None, height: float = 4.0, width: float = WIDTH) -> Axes:
    """Return the user's axes, or new ones of this size in inches."""
    if not isinstance(ax, Axes | None):
        raise VecinosError("ax must be one Matplotlib Axes; got a {type}", type=type(ax).__name__)
    if ax is None:
        ax = _new_figure(width, height).add_subplot(axes_class=OwnAxes)
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize=SMALL)
    for axis in (ax.xaxis, ax.yaxis):
        if axis.isDefault_majfmt and axis.get_scale() == "linear":
            axis.set_major_formatter(NumberTicks())
    return ax


def _new_figure(width: float, height: float) -> Figure:
    if _is_off_screen.get():
        return Figure((width, height), _DPI, layout="constrained")
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, height), layout="constrained")


@contextmanager
def off_screen() -> Iterator[None]:
    """Keep new figures from pyplot, which would show them, hold them, and need the main thread."""
    token = _is_off_screen.set(True)
    try:
        yield
    finally:
        _is_off_screen.reset(token)


def figure_of(ax: Axes) -> Figure:
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure


def as_png(ax: Axes) -> bytes:
    stream = io.BytesIO()
    figure_of(ax).savefig(stream, format="png", dpi=_DPI, bbox_inches="tight")
    return stream.getvalue()


def wrapped(value: object, letters: int) -> str:
    """Wrap a name into a few lines of `letters` characters, breaking within snake_case too.

    A name that is too long for them loses its middle, since names mostly differ at their ends.
    """
    text, most = as_text(value), letters * _MOST_LINES
    if len(text) > most:
        text = f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"
    lines = [""]
    for word in re.findall(rf"[^ _.-]{{1,{letters}}}[ _.-]?|.", text):
        if len((lines[-1] + word).rstrip()) > letters and lines[-1]:
            lines.append("")
        lines[-1] += word
    return "\n".join(line.rstrip() for line in lines)


def amount(value: float) -> str:
    """Format a number with about four significant digits."""
    return number(value, ",.0f" if 1000 <= abs(value) < 1e12 else "#.4g")


def line_count(texts: Sequence[str]) -> int:
    """Return the most lines that any of the texts has."""
    return 1 + max(text.count("\n") for text in texts)


def caption(ax: Axes, title: str, note: str, x: str, y: str = "", inches: float = 4.3) -> None:
    """Label the axes, and set a title with a note below it, both wrapped to `inches`."""
    # The note is the label of a top axis, so it stays clear of any title that the user sets.
    above = ax.secondary_xaxis("top")
    above.tick_params(which="both", top=False, labeltop=False)
    above.spines["top"].set_visible(False)
    note = textwrap.fill(as_text(note), int(inches * _LETTERS_PER_INCH))
    above.set_xlabel(note, size=SMALL, alpha=0.75, labelpad=5, **AS_TYPED)
    ax.set_title(
        textwrap.fill(title, int(inches * _TITLE_LETTERS_PER_INCH)), fontsize=11, fontweight="bold"
    )
    ax.set_xlabel(wrapped(x, int(inches * 13)), **AS_TYPED)
    ax.set_ylabel(wrapped(y, 42), **AS_TYPED)


def name_ticks(axis: Axis, names: Sequence[str]) -> None:
    axis.set_ticks(range(len(names)), names, **AS_TYPED)


def legend(ax: Axes, entries: Sequence[tuple[Artist, str]]) -> None:
    """Draw a legend below the axes, where it hides nothing. Our own figure grows to hold it."""
    names = [wrapped(name, 52) for _, name in entries]
    widths = [len(name) + 6 for name in names]  # The symbol is about six letters wide.
    total_widths = {n: sum(map(max, np.array_split(widths, n))) for n in range(1, len(names) + 1)}
    columns = max((n for n, total in total_widths.items() if total <= _LEGEND_LETTERS), default=1)
    drawn = ax.legend(
        [artist for artist, _ in entries],
        names,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=2.7 + 1.3 * line_count([ax.get_xlabel()]),
        ncols=columns,
        columnspacing=1.2,
        handletextpad=0.5,
        fontsize=SMALL,
        frameon=False,
    )
    for text in drawn.get_texts():
        text.set(**AS_TYPED)
    if isinstance(ax, OwnAxes):
        lines = sum(line_count([name]) + 0.2 for name in names) / columns
        figure_of(ax).set_figheight(figure_of(ax).get_figheight() + LINE * lines)


def diagonal(ax: Axes) -> Line2D:
    """Draw the guide line y = x."""
    return ax.axline((0, 0), slope=1, color="grey", linestyle="--", linewidth=1, zorder=1.5)
