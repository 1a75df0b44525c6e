"""Colours that colour-blind readers can tell apart (Okabe and Ito's), and the guide line."""

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c6d31")
MAIN, ACCENT = COLOURS[0], COLOURS[5]
MUTED = "#b8b8b8"  # for those beyond the colours
INK = "#222222"
MARKERS = "os^Dv"  # with the colours, 35 classes that all look different


def diagonal(ax: Axes) -> Line2D:
    return ax.axline((0, 0), slope=1, color="grey", linestyle="--", linewidth=1, zorder=1.5)
