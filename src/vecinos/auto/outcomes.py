"""The target as numbers that can be averaged: itself, or a 0 or 1 for each class."""

import numpy as np

from vecinos.estimators.core import Core, Predictions
from vecinos.voting.ties import ROUNDING


class Outcomes:
    """Of a model's training rows, whose `masses` hold their row and class weights."""

    def __init__(self, core: Core) -> None:
        target, masses = core.training.y, core.ballots.row_masses(np.arange(len(core.training)))
        self.values, self.masses = target.values, masses / masses.mean()
        self.are_classes, self.width = target.labels is not None, len(target.labels or "1")
        self.mean = self.weighted_sum(np.arange(len(masses)), masses / masses.sum())
        self._lowest = 0.0 if self.values.min() >= 0 else -np.inf
        # Errors are squared in this unit, so that no size of target overflows or vanishes.
        self.unit = 1.0 if self.are_classes else float(np.ptp(self.values)) or 1.0

    def table(self, rows: np.ndarray) -> np.ndarray:
        """(rows, width)"""
        values = self.values[rows, None]
        return (values == np.arange(self.width)).astype(float) if self.are_classes else values

    def weighted_sum(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if self.are_classes:
            return np.bincount(self.values[rows], weights, minlength=self.width)
        return weights @ self.table(rows)

    def clipped(self, estimates: np.ndarray) -> np.ndarray:
        """Nothing negative, unless some target was; and shares that sum to 1."""
        kept = np.maximum(estimates, self._lowest)
        return kept / kept.sum(axis=-1, keepdims=True) if self.are_classes else kept

    def smoothed(self, estimates: np.ndarray, k: int) -> np.ndarray:
        """Mixed with the class shares, since k voters cannot prove that a class is impossible."""
        share = 0.1 / (k + 0.5) if self.are_classes else 0.0
        return estimates + share * (self.mean - estimates)

    def losses(self, estimates: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """For (candidates, rows, width): the squared error, or Brier's score plus half the
        log-loss, which keeps a small k from winning by being sure."""
        errors = (estimates - self.table(rows)) / self.unit
        losses = np.einsum("crw,crw->cr", errors, errors)
        if self.are_classes:
            losses -= np.log(estimates[:, np.arange(len(rows)), self.values[rows]]) / 2
        return losses @ self.masses[rows] / len(rows)

    def predictions(self, estimates: np.ndarray) -> Predictions:
        """Of equally likely classes, the first wins."""
        leading = estimates >= estimates.max(axis=1, keepdims=True) - ROUNDING
        return Predictions(estimates, leading.argmax(axis=1).astype(np.int32))
