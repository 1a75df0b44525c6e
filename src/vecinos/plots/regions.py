"""The textbook's picture: a new point and its neighbourhoods, over the decision regions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.lines import Line2D

from vecinos.data.sampling import sample_rows
from vecinos.data.schema import Column
from vecinos.errors import counted
from vecinos.model.fitted import fitted_model
from vecinos.plots import canvas
from vecinos.plots.palette import COLOURS, INK, MARKERS, MUTED
from vecinos.plots.plane import MOST_LEVELS, Neighbourhood, Plane, rows_of

_REGION_STEPS, _OUTLINE_STEPS = 200, 500
_MOST_DOTS = 3000
_MOST_CLASSES = 20
_SHADE = 0.2

Entry = tuple[Artist, str]


def neighbourhoods(
    model: Any,
    columns: Sequence[str | int] | None = None,
    point: Any = None,
    ks: Sequence[int] | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """A new point and the rows that vote for it at two values of k, over the decision regions.

    Parameters
    ----------
    model : fitted estimator
    columns : two names or positions, optional
        By default, the numeric columns that tell most.
    point : two values, or a table of one row, optional
        With two values, by default the means, the model's distance, scaling and vote apply to
        these columns alone. With a whole row, the voters are the whole model's, and the regions
        hold the other columns at that row's values.
    ks : two ints, optional
        By default the model's k, and one that is three times smaller or larger.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import vecinos
    >>> table = vecinos.read_table("examples/penguins.csv")
    >>> model = vecinos.KNNClassifierCV(cv=3).fit(table.drop("species"), table["species"])
    >>> vecinos.plots.neighbourhoods(model, ks=(5, 30)).figure.savefig("neighbourhoods.png")
    """
    plane = Plane.of(fitted_model(model), columns, point)
    found = plane.neighbourhoods(ks)
    view = plane.view(found[-1])
    regions = plane.outcomes(plane.grid(view, _REGION_STEPS)[2]).reshape(_REGION_STEPS, -1)
    inside = np.flatnonzero(((plane.places >= view[:, 0]) & (plane.places <= view[:, 1])).all(1))
    voters = np.intersect1d(found[-1].rows, inside)
    rows = np.union1d(*(some[sample_rows(len(some), _MOST_DOTS)] for some in (inside, voters)))

    ax = canvas.axes(ax, 4.8)
    paint = _paint_values if plane.model.schema.y.labels is None else _paint_classes
    entries = paint(ax, plane, rows, regions, view)
    (star,) = ax.plot(*plane.query[plane.drawn], "*", color=INK, mec="white", ms=13, zorder=6)
    entries.append((star, "New point"))
    for neighbourhood, style in zip(found, ("solid", "dashed"), strict=False):
        entries.append(_outline(ax, plane, neighbourhood, view, style))
    ax.set(xlim=view[0], ylim=view[1])
    for axis, column, limits in zip((ax.xaxis, ax.yaxis), plane.columns, view, strict=True):
        _mark_values(axis, column, limits)
    across, up = (column.name for column in plane.columns)
    canvas.caption(ax, "A new point and its neighbours", _note(plane, len(rows)), across, up)
    canvas.legend(ax, entries)
    return ax


def _note(plane: Plane, rows_drawn: int) -> str:
    parameters = plane.model.parameters
    note = (
        f"Shading: the prediction at k = {parameters.n_neighbors}, by {parameters.metric} distance"
    )
    if len(parameters.used) > 2:
        note += f" on all {len(parameters.used):,} columns, the others held at the point's values"
    elif not plane.is_whole:
        note += " on these two columns alone"
    if rows_drawn < len(plane.places):
        note += f"; {rows_drawn:,} of {len(plane.places):,} rows drawn"
    return note


def _shade(ax: Axes, image: np.ndarray, view: np.ndarray, **style: Any) -> None:
    extent = tuple(view.ravel())
    ax.imshow(image, extent=extent, origin="lower", aspect="auto", interpolation="none", **style)


def _commonest_at_each_spot(plane: Plane, rows: np.ndarray) -> np.ndarray:
    """One row for each spot. Otherwise the class drawn last would hide all the others there."""
    marks = np.column_stack([plane.places[rows], rows_of(plane.model).dataset.y[rows]])
    _, firsts, counts = np.unique(marks, axis=0, return_index=True, return_counts=True)
    ranked = rows[firsts[np.argsort(-counts, kind="stable")]]
    return ranked[np.unique(plane.places[ranked], axis=0, return_index=True)[1]]


def _paint_classes(
    ax: Axes, plane: Plane, rows: np.ndarray, regions: np.ndarray, view: np.ndarray
) -> list[Entry]:
    target = plane.model.schema.y
    rows = _commonest_at_each_spot(plane, rows)
    labels, classes = target.classes.tolist(), rows_of(plane.model).dataset.y[rows]
    commonest = np.argsort(-np.bincount(classes, minlength=len(labels)), kind="stable")
    named = np.array(target.shown)[np.isin(target.shown, commonest[:_MOST_CLASSES])]
    colours = np.repeat(to_rgba_array(MUTED), len(labels), axis=0)
    colours[named] = np.resize(to_rgba_array(COLOURS), (len(named), 4))
    _shade(ax, colours[regions], view, alpha=_SHADE)

    def dots(chosen: np.ndarray, colour: Any, marker: str) -> Line2D:
        style: dict[str, Any] = {"color": colour, "ms": 4.5, "mec": "white", "mew": 0.4}
        return ax.plot(*plane.places[rows[chosen]].T, marker, rasterized=True, **style)[0]

    entries: list[Entry] = [
        (dots(classes == at, colours[at], MARKERS[nth % len(MARKERS)]), str(labels[at]))
        for nth, at in enumerate(named)
    ]
    if len(named) < len(labels):
        rest = counted(len(labels) - len(named), "more class", "more classes")
        entries.append((dots(~np.isin(classes, named), MUTED, "o"), rest))
    return entries


def _paint_values(
    ax: Axes, plane: Plane, rows: np.ndarray, regions: np.ndarray, view: np.ndarray
) -> list[Entry]:
    target = plane.model.schema.y
    values = rows_of(plane.model).dataset.y[rows]
    scale: dict[str, Any] = {
        "cmap": "viridis",
        "norm": Normalize(*np.quantile(values, [0.01, 0.99])),
    }
    _shade(ax, regions, view, alpha=2 * _SHADE, **scale)
    x, y = plane.places[rows].T
    dots = ax.scatter(x, y, s=18, c=values, ec="white", lw=0.4, rasterized=True, **scale)
    bar = canvas.figure_of(ax).colorbar(dots, ax=ax, extend="both", aspect=30)
    bar.set_label(canvas.wrapped(target.name or "Target", 42), **canvas.AS_TYPED)
    bar.ax.tick_params(labelsize=canvas.SMALL)
    return []


def _outline(ax: Axes, plane: Plane, found: Neighbourhood, view: np.ndarray, style: Any) -> Entry:
    places = plane.places[found.rows]
    blank = np.isnan(places).any(axis=1)
    line: dict[str, Any] = {"color": INK, "linestyle": style, "linewidth": 1.3}
    if len(plane.query) == 2:
        across, up, queries = plane.grid(view, _OUTLINE_STEPS)
        distances = plane.distances(queries).reshape(len(up), len(across))
        if distances.min() < found.radius < distances.max():
            ax.contour(
                across, up, distances, [found.radius], colors=INK, linestyles=style, linewidths=1.3
            ).set_zorder(5)
    else:
        # Nearness in all columns has no outline in two of them, so a spoke goes to each voter.
        ends = np.unique(places[~blank], axis=0)
        spokes = np.stack(np.broadcast_arrays(plane.query[plane.drawn], ends, np.nan), axis=1)
        line["linewidth"] = 1.3 if style == "solid" else 0.7
        ax.plot(*spokes.reshape(-1, 2).T, zorder=1.5, **line)

    target = plane.model.schema.y
    outcome = (
        canvas.amount(found.outcome)
        if target.labels is None
        else target.classes[int(found.outcome)]
    )
    remarks = [f"{len(found.rows):,} rows with ties"] * (len(found.rows) > found.k)
    remarks += [f"{blank.sum():,} blank here"] * bool(blank.any())
    aside = f" ({', '.join(remarks)})" if remarks else ""
    return Line2D([], [], **line), f"k = {found.k}{aside} predicts {outcome}"


def _mark_values(axis: Axis, column: Column, limits: np.ndarray) -> None:
    if column.levels:
        codes = [at for at in range(len(column.levels)) if limits[0] < at < limits[1]]
        codes = codes[:: 1 + (len(codes) - 1) // MOST_LEVELS]
        names = [canvas.wrapped(column.levels[at], max(6, 48 // len(codes))) for at in codes]
        axis.set_ticks(codes, names, **canvas.AS_TYPED)
    elif column.unit == "date":  # days since 1970, as Matplotlib's are
        locator = dates.AutoDateLocator(maxticks=7)
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator))
