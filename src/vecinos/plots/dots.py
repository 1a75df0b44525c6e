"""Where the dots of the neighbourhood plot go, so that every voter can be counted."""

from typing import NamedTuple

import numpy as np

from vecinos.data.sampling import sample_rows
from vecinos.plots.plane import Plane, rows_of

_MOST_DOTS = 3000
_MOST_FANNED = 8  # voters at one spot; more than these get one dot and their number
_DOT = 0.027  # a voter's width, as a share of the view's


class Dots(NamedTuple):
    rows: np.ndarray
    places: np.ndarray  # (rows, 2)
    votes: np.ndarray  # how many voters each stands for: 0 if it does not vote

    @classmethod
    def of(cls, plane: Plane, voters: np.ndarray, view: np.ndarray) -> "Dots":
        """The other rows come first, to be drawn underneath."""
        shown = np.flatnonzero(((plane.places >= view[:, 0]) & (plane.places <= view[:, 1])).all(1))
        others = np.setdiff1d(shown, voters)
        others = others[sample_rows(len(others), _MOST_DOTS)]
        rows = [_typical(plane, spot) for spot in _by_spot(plane, others)]
        places, votes = list(plane.places[rows]), [0] * len(rows)
        for spot in _by_spot(plane, np.intersect1d(shown, voters)):
            fanned = spot if len(spot) <= _MOST_FANNED else [_typical(plane, spot)]
            rows += list(fanned)
            places += list(plane.places[spot[0]] + _ring(len(fanned)) * np.diff(view).T)
            votes += [len(spot) // len(fanned)] * len(fanned)
        return cls(np.array(rows, int), np.reshape(places, (-1, 2)), np.array(votes, int))


def _by_spot(plane: Plane, rows: np.ndarray) -> list[np.ndarray]:
    spots = np.unique(plane.places[rows], axis=0, return_inverse=True)[1].ravel()
    ends = np.bincount(spots).cumsum()
    return np.split(rows[np.argsort(spots, kind="stable")], ends)[:-1]


def _typical(plane: Plane, rows: np.ndarray) -> int:
    """One of the commonest target. Otherwise the class drawn last would hide all the others."""
    targets = rows_of(plane.model).dataset.y[rows]
    firsts, counts = np.unique(targets, return_index=True, return_counts=True)[1:]
    return rows[firsts[counts.argmax()]]


def _ring(count: int) -> np.ndarray:
    """Offsets at which that many dots just touch."""
    radius = _DOT / (2 * np.sin(np.pi / count)) if count > 1 else 0
    angles = 2 * np.pi * np.arange(count) / count
    return radius * np.column_stack([np.cos(angles), np.sin(angles)])
