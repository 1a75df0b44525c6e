"""The textbook's picture: a new point and its neighbourhoods, over the decision regions."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from vecinos.data.columns.base import Column
from vecinos.data.sampling import sample_rows
from vecinos.display import as_text
from vecinos.errors import first_few
from vecinos.language import _, ngettext, number
from vecinos.model.fitted import fitted_model
from vecinos.plots import canvas
from vecinos.plots.canvas import COLOURS, INK, MARKERS, MUTED
from vecinos.plots.plane import MOST_LEVELS, Neighbourhood, Plane
from vecinos.text.model import distance_name

_REGION_STEPS, _OUTLINE_STEPS = 200, 500
_MOST_CLASSES = 20
_SHADE = 0.2
_VOTER, _OTHER = 7, 4.5  # the widths of dots, in points
_MOST_TALLIED = 4
_MOST_DOTS = 3000
_MOST_AT_A_SPOT = 8  # More voters than this at one spot are drawn as one dot and their count.
_MOST_COUNTED = 100  # With more voters, all that share a spot are drawn so.
_COUNT_SIZE = (0.017, 0.042)  # A letter of a count takes these proportions of the view.
_MOST_MOVED = 200  # More voters than this could not be counted, so they are not moved apart.
_SPREADING_STEPS = 40
_VOTER_SIZE = 0.028  # A voter's dot takes this proportion of the view's width.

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
    dots = _Dots.of(plane, found[-1].rows, view)

    ax = canvas.axes(ax, 5.0)
    paint = _paint_values if plane.model.schema.y.labels is None else _paint_classes
    entries = paint(ax, plane, dots, regions, view)
    _count_stacks(ax, dots, view)
    (star,) = ax.plot(*plane.query[plane.drawn], "*", color=INK, mec="white", ms=17, zorder=5.5)
    entries.append((star, _("New point")))
    for neighbourhood, style in zip(found, ("solid", "dashed"), strict=False):
        entries.append(_outline(ax, plane, neighbourhood, view, style))
    ax.set(xlim=view[0], ylim=view[1])
    for axis, column, limits in zip((ax.xaxis, ax.yaxis), plane.columns, view, strict=True):
        _mark_values(axis, column, limits)
    inches = 3.9 if plane.model.schema.y.has_classes else 3.4  # A colour bar takes some room.
    across, up = (column.name for column in plane.columns)
    canvas.caption(ax, _("A new point and its neighbours"), _note(plane, dots), across, up, inches)
    canvas.legend(ax, entries)
    return ax


class _Dots(NamedTuple):
    """The training rows that are drawn, placed so that every voter can be counted."""

    rows: np.ndarray
    coordinates: np.ndarray  # (rows, 2)
    votes: np.ndarray  # how many voters each dot stands for; 0 if its row does not vote

    @classmethod
    def of(cls, plane: Plane, voters: np.ndarray, view: np.ndarray) -> "_Dots":
        """The rows that do not vote come first, so that they are drawn under the voters."""
        low, high = view.T
        shown = np.flatnonzero(((plane.coordinates >= low) & (plane.coordinates <= high)).all(1))
        others = np.setdiff1d(shown, voters)
        others = others[sample_rows(len(others), _MOST_DOTS)]
        rows = [_typical_row(plane, spot) for spot in _by_spot(plane, others)]
        votes = [0] * len(rows)
        n_others = len(rows)
        for spot in _by_spot(plane, np.intersect1d(shown, voters)):
            is_countable = len(spot) <= (_MOST_AT_A_SPOT if len(voters) <= _MOST_COUNTED else 1)
            drawn = list(spot) if is_countable else [_typical_row(plane, spot)]
            rows += drawn
            votes += [len(spot) // len(drawn)] * len(drawn)
        coordinates = plane.coordinates[rows]
        if len(rows) - n_others <= _MOST_MOVED:
            widths = high - low
            coordinates[n_others:] += _spreading_shifts(coordinates[n_others:] / widths) * widths
        return cls(np.array(rows, int), coordinates, np.array(votes, int))


def _by_spot(plane: Plane, rows: np.ndarray) -> list[np.ndarray]:
    """Group the rows that have the same two coordinates and class, so that no class is hidden."""
    keys = plane.coordinates[rows]
    if plane.model.schema.y.has_classes:
        keys = np.column_stack([keys, plane.targets[rows]])
    spots = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    ends = np.bincount(spots).cumsum()
    return np.split(rows[np.argsort(spots, kind="stable")], ends)[:-1]


def _typical_row(plane: Plane, rows: np.ndarray) -> int:
    """Return a row with the commonest target."""
    targets = plane.targets[rows]
    firsts, counts = np.unique(targets, return_index=True, return_counts=True)[1:]
    return rows[firsts[counts.argmax()]]


def _spreading_shifts(coordinates: np.ndarray) -> np.ndarray:
    """Return small shifts after which no dot covers another. A dot that is clear does not move."""
    # A little noise gives dots at the same spot a direction to separate in.
    start = coordinates + np.random.default_rng(0).normal(0, 1e-9, coordinates.shape)
    shifts = np.zeros_like(start)
    for _step in range(_SPREADING_STEPS):
        gaps = (start + shifts)[:, None] - (start + shifts)
        lengths = np.linalg.norm(gaps, axis=2, keepdims=True) + 1e-15
        shifts += (gaps / lengths * np.maximum(_VOTER_SIZE - lengths, 0)).sum(axis=1) / 3
    return shifts


def _count_stacks(ax: Axes, dots: _Dots, view: np.ndarray) -> None:
    """Write how many voters each dot stands for, the most first, wherever there is room."""
    widths = np.diff(view).ravel()
    places = (dots.coordinates - view[:, 0]) / widths
    taken = [(place, np.full(2, _VOTER_SIZE / 2)) for place in places[dots.votes > 0]]
    for at in np.argsort(-dots.votes, kind="stable")[: np.count_nonzero(dots.votes > 1)]:
        text = f"x{number(dots.votes[at], ',')}"
        half = np.multiply(_COUNT_SIZE, [len(text), 1]) * [0.6, 0.5]
        centres, halves = map(np.array, zip(*taken, strict=True))
        for step in (1, -1, 2, -2, 3, -3):
            centre = places[at] + [0, step * _COUNT_SIZE[1]]
            is_inside = ((centre > half) & (centre < 1 - half)).all()
            if is_inside and not (abs(centres - centre) < halves + half).all(axis=1).any():
                taken.append((centre, half))
                line = {"arrowstyle": "-", "linewidth": 0.5, "color": INK, "shrinkA": 0}
                ax.annotate(
                    text,
                    dots.coordinates[at],
                    view[:, 0] + centre * widths,
                    ha="center",
                    va="center",
                    size=canvas.SMALL,
                    zorder=5.8,
                    arrowprops=line,
                    bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5},
                )
                break


def _note(plane: Plane, dots: _Dots) -> str:
    parameters = plane.model.parameters
    vote = {"k": parameters.n_neighbors, "metric": distance_name(parameters)}
    if len(parameters.used) > 2:
        shading = _(
            "Shading: the prediction at k = {k}, by {metric} distance on all {n:,} columns, the "
            "others held at the point's values.",
            n=len(parameters.used),
            **vote,
        )
    elif plane.is_whole:
        shading = _("Shading: the prediction at k = {k}, by {metric} distance.", **vote)
    else:
        shading = _(
            "Shading: the prediction at k = {k}, by {metric} distance on these two columns alone.",
            **vote,
        )
    if (dots.votes > 1).any():
        return f"{shading} " + _("Large dots vote, and one may stand for several rows of a spot.")
    if (dots.coordinates != plane.coordinates[dots.rows]).any():
        return f"{shading} " + _("Large dots vote; those that overlap are moved apart.")
    return f"{shading} " + _("Large dots vote.")


def _shade(ax: Axes, image: np.ndarray, view: np.ndarray, **style: Any) -> None:
    extent = tuple(view.ravel())
    ax.imshow(image, extent=extent, origin="lower", aspect="auto", interpolation="none", **style)


def _paint_classes(
    ax: Axes, plane: Plane, dots: _Dots, regions: np.ndarray, view: np.ndarray
) -> list[Entry]:
    target = plane.model.schema.y
    labels, classes = target.classes.tolist(), plane.targets[dots.rows]
    commonest = np.argsort(-np.bincount(classes, minlength=len(labels)), kind="stable")
    named = np.array(target.shown)[np.isin(target.shown, commonest[:_MOST_CLASSES])]
    colours = np.repeat(to_rgba_array(MUTED), len(labels), axis=0)
    colours[named] = np.resize(to_rgba_array(COLOURS), (len(named), 4))
    _shade(ax, colours[regions], view, alpha=_SHADE)

    sizes = np.bincount(plane.targets, minlength=len(labels))

    def draw(chosen: np.ndarray, colour: Any, marker: str) -> Line2D:
        others = dots.coordinates[chosen & (dots.votes == 0)].T
        voters = dots.coordinates[chosen & (dots.votes > 0)].T
        rise = 0.4 / sizes[classes[chosen]].max(
            initial=1
        )  # A rarer class lies over a commoner one.
        faint: dict[str, Any] = {"mew": 0, "alpha": 0.6, "rasterized": True, "zorder": 2 + rise}
        ax.plot(*others, marker, color=colour, ms=_OTHER, **faint)
        edged: dict[str, Any] = {"mec": INK, "mew": 0.7, "zorder": 6 + rise}
        return ax.plot(*voters, marker, color=colour, ms=_VOTER, **edged)[0]

    entries: list[Entry] = [
        (draw(classes == at, colours[at], MARKERS[nth % len(MARKERS)]), str(labels[at]))
        for nth, at in enumerate(named)
    ]
    if unnamed := len(labels) - len(named):
        rest = ngettext("{n:,} more class", "{n:,} more classes", unnamed)
        entries.append((draw(~np.isin(classes, named), MUTED, "o"), rest))
    return entries


def _paint_values(
    ax: Axes, plane: Plane, dots: _Dots, regions: np.ndarray, view: np.ndarray
) -> list[Entry]:
    target = plane.model.schema.y
    values, votes = plane.targets[dots.rows], dots.votes > 0
    norm = Normalize(*np.quantile(values if len(values) else regions, [0.01, 0.99]))
    scale: dict[str, Any] = {"cmap": "viridis", "norm": norm}
    _shade(ax, regions, view, alpha=2 * _SHADE, **scale)
    x, y = dots.coordinates.T
    ax.scatter(x[~votes], y[~votes], _OTHER**2, values[~votes], lw=0, rasterized=True, **scale)
    voters = ax.scatter(
        x[votes], y[votes], _VOTER**2, values[votes], ec=INK, lw=0.7, zorder=6, **scale
    )
    bar = canvas.figure_of(ax).colorbar(
        voters, ax=ax, extend="both", aspect=30, format=canvas.NumberTicks()
    )
    bar.set_label(canvas.wrapped(target.name or _("Target"), 42), **canvas.AS_TYPED)
    bar.ax.tick_params(labelsize=canvas.SMALL)
    return []


def _outline(ax: Axes, plane: Plane, found: Neighbourhood, view: np.ndarray, style: Any) -> Entry:
    """Draw the edge of a neighbourhood, and return its entry in the legend."""
    coordinates = plane.coordinates[found.rows]
    blank = np.isnan(coordinates).any(axis=1)
    line: dict[str, Any] = {"color": INK, "linestyle": style, "linewidth": 1.3}
    if len(plane.query) == 2:
        across, up, queries = plane.grid(view, _OUTLINE_STEPS)
        distances = plane.distances(queries).reshape(len(up), len(across))
        if distances.min() < found.radius < distances.max():
            ax.contour(
                across, up, distances, [found.radius], colors=INK, linestyles=style, linewidths=1.3
            ).set_zorder(5)
    else:
        # A distance in more than two columns has no outline here, so a line goes to each voter.
        ends = np.unique(coordinates[~blank], axis=0)
        spokes = np.stack(np.broadcast_arrays(plane.query[plane.drawn], ends, np.nan), axis=1)
        line["linewidth"] = 1.3 if style == "solid" else 0.7
        ax.plot(*spokes.reshape(-1, 2).T, zorder=1.5, **line)
    return Line2D([], [], **line), _legend_text(plane, found, int(blank.sum()))


def _legend_text(plane: Plane, found: Neighbourhood, n_blank: int) -> str:
    """Say what a neighbourhood predicts and, for classes, how many voters each class has."""
    remarks = [_("{n:,} rows with ties", n=len(found.rows))] * (len(found.rows) > found.k)
    if n_blank:
        remarks.append(
            ngettext("{n:,} not drawn, having a blank", "{n:,} not drawn, having a blank", n_blank)
        )
    k = f"k = {found.k} ({', '.join(remarks)})" if remarks else f"k = {found.k}"
    target = plane.model.schema.y
    if not target.has_classes:
        return _("{k} predicts {outcome}", k=k, outcome=canvas.amount(found.outcome))
    votes = Counter(target.classes[plane.targets[found.rows]].tolist())
    tally = [
        f"{label}:\N{NO-BREAK SPACE}{number(count, ',')}" for label, count in votes.most_common()
    ]
    outcome = target.classes.tolist()[int(found.outcome)]
    text = _("{k} predicts {outcome}", k=k, outcome=outcome)
    text += f" ({as_text(first_few(tally, _MOST_TALLIED))})"
    if votes[outcome] == max(votes.values()):
        return text
    if (cutoff := plane.model.decision.cutoff) is not None:
        return _("{result}, at a cut-off of {cutoff:.4g}", result=text, cutoff=cutoff)
    return _("{result}, since the votes do not count equally", result=text)


def _mark_values(axis: Axis, column: Column, limits: np.ndarray) -> None:
    if column.levels:
        codes = [at for at in range(len(column.levels)) if limits[0] < at < limits[1]]
        codes = codes[:: 1 + (len(codes) - 1) // MOST_LEVELS]
        names = [canvas.wrapped(column.levels[at], max(6, 48 // len(codes))) for at in codes]
        axis.set_ticks(codes, names, **canvas.AS_TYPED)
    elif column.is_date:  # Matplotlib also counts days since 1970.
        locator = dates.AutoDateLocator(minticks=2, maxticks=5)
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.AutoDateFormatter(locator))  # Digits need no translation.
    else:
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
