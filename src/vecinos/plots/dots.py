"""Where the dots of the neighbourhood plot go, so that every voter can be counted."""

from typing import NamedTuple

import numpy as np

from vecinos.data.sampling import sample_rows
from vecinos.plots.plane import Plane, rows_of

_MOST_DOTS = 3000
_MOST_AT_A_SPOT = 8  # more voters than these get one dot and their number
_MOST_MOVED = 200  # more could not be counted anyway
_STEPS = 40
_DOT = 0.028  # a voter's width, as a share of the view's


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
        votes = [0] * len(rows)
        n_others = len(rows)
        for spot in _by_spot(plane, np.intersect1d(shown, voters)):
            drawn = list(spot) if len(spot) <= _MOST_AT_A_SPOT else [_typical(plane, spot)]
            rows += drawn
            votes += [len(spot) // len(drawn)] * len(drawn)
        places = plane.places[rows]
        if len(rows) - n_others <= _MOST_MOVED:
            places[n_others:] += _moves(places[n_others:] / np.diff(view).T) * np.diff(view).T
        return cls(np.array(rows, int), places, np.array(votes, int))


def _by_spot(plane: Plane, rows: np.ndarray) -> list[np.ndarray]:
    spots = np.unique(plane.places[rows], axis=0, return_inverse=True)[1].ravel()
    ends = np.bincount(spots).cumsum()
    return np.split(rows[np.argsort(spots, kind="stable")], ends)[:-1]


def _typical(plane: Plane, rows: np.ndarray) -> int:
    """One of the commonest target. Otherwise the class drawn last would hide all the others."""
    targets = rows_of(plane.model).dataset.y[rows]
    firsts, counts = np.unique(targets, return_index=True, return_counts=True)[1:]
    return rows[firsts[counts.argmax()]]


def _moves(places: np.ndarray) -> np.ndarray:
    """Small shifts after which no dot covers another. One that stands clear stays where it is."""
    # Dots at one spot would have no direction to part in.
    start = places + np.random.default_rng(0).normal(0, 1e-9, places.shape)
    moves = np.zeros_like(start)
    for _ in range(_STEPS):
        gaps = (start + moves)[:, None] - (start + moves)
        lengths = np.linalg.norm(gaps, axis=2, keepdims=True) + 1e-15
        moves += (gaps / lengths * np.maximum(_DOT - lengths, 0)).sum(axis=1) / 3
    return moves
