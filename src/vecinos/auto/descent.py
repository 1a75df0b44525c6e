"""Learning kriging's distance and covariance, by gradient descent on the leave-one-out error.

The neighbours are searched for again every few steps. Between searches only their weights change.
"""

from dataclasses import replace

import numpy as np

from vecinos import progress
from vecinos.auto.kriged import USUAL_K, LearnedKriging
from vecinos.auto.left_out import Batch, LeftOut
from vecinos.data.dataset import Dataset, usual_group_size
from vecinos.engine.kriging import Covariance
from vecinos.engine.search.threads import slices
from vecinos.language import N_
from vecinos.metrics.counts import effective_rows

# The descent's k stays in this range. One neighbour has the same weight at any distance, so it
# gives no gradient, and many neighbours take long.
_LEAST_K, _MOST_K = 5, 128
_SEARCHES, _STEPS_A_SEARCH, _BATCH = 10, 4, 128
_RATE = 0.3
# A gradient that is shorter than about this takes a shorter step. Adam alone would take full steps
# along the flattest directions too, where one row can turn the gradient around.
_DAMPING = 0.22
# The parameters are one vector, with these positions. SCALE (of all the weights), NOISE and RATE
# are logarithms, and MIX is a logit. STRENGTH, and the TREND's weight beside the voters, are not
# transformed. WEIGHTS holds, for each coordinate, the logarithm of its weight divided by its start.
SCALE, NOISE, RATE, MIX, STRENGTH, TREND, WEIGHTS = *range(6), slice(6, None)
_START_FOR_NUMBERS = 0.0, -1.5, 0.7, 0.0, 0.6, 0.0
_START_FOR_CLASSES = 0.0, -1.0, 0.7, 0.0, 0.6, 0.3
# A penalty pulls the parameters toward their start. To move one by 1, the fit must improve by the
# mean loss of this many rows.
_PULL = 4.0
_FIRST_REACH = 0.7  # The weights start at the scale that makes this the last neighbour's distance.
_LEAST_NOISE = 1e-4
_SOFTENING = 0.1  # An error whose square is ten times the usual one gets half the weight.
_NO_ERROR = 1e-14  # A mean square below this, in units of the target's range, is only rounding.


class Descent:
    def __init__(self, left_out: LeftOut, start: LearnedKriging) -> None:
        """The rows must be indexed under the metric of `start`."""
        self.left_out, self.index, self.metric = left_out, left_out.index, left_out.metric
        self.start, sample = start, left_out.sample
        self.k = min(
            int(np.clip(self.index.parameters.n_neighbors, _LEAST_K, _MOST_K)), len(sample) - 1
        )
        self.has_classes = sample.schema.y.has_classes
        self._usual_square: float | None = None

    def run(self) -> LearnedKriging:
        usable = self.index.rows_with_neighbors()
        # A row with many neighbours takes long to krige, so a batch then has fewer rows.
        size, steps = min(_BATCH, _BATCH * USUAL_K // self.k), _SEARCHES * _STEPS_A_SEARCH
        if len(usable) <= 2 * size:  # One batch makes the rows' order irrelevant, and costs little.
            size = len(usable)
        # Every pass has the same batches, so one row more or less changes few of their rows.
        batches = np.array_split(usable[: steps * size], min(-(-len(usable) // size), steps))

        first = _START_FOR_CLASSES if self.has_classes else _START_FOR_NUMBERS
        start = np.append(first, np.zeros(len(self.metric.weights)))
        start[SCALE] = self._first_scale(usable[:_BATCH])
        pull, adam, vector = 2 * _PULL / _effective_size(self.index.dataset), _Adam(), start
        with progress.task(N_("Learning the distance"), steps) as advance:
            for part in slices(steps, _STEPS_A_SEARCH):
                some = [batches[step % len(batches)] for step in range(steps)[part]]
                rows = np.unique(np.concatenate(some))
                found = self.left_out.batch(self._covariance(vector).weights, rows, self.k)
                for at in map(rows.searchsorted, some):
                    gradient = self.gradient(vector, found.take(at)) + pull * (vector - start)
                    rate = _RATE * min(1, 1.6 * (1 - adam.steps / steps))
                    vector = vector - rate * adam.direction(gradient)
                    vector[[STRENGTH, TREND]] = vector[[STRENGTH, TREND]].clip(0, (1, 0.95))
                    advance(1)
        return self._learned(vector)

    def gradient(self, vector: np.ndarray, batch: Batch) -> np.ndarray:
        """Return the gradient of the batch's mean squared error, relative to its running mean."""
        covariance, noise, voted = self._covariance(vector), _noise(vector), 1 - vector[TREND]
        adjusted = batch.targets + vector[STRENGTH] * batch.gaps
        kriging = self.left_out.solve(covariance, noise, batch, adjusted[..., 0])
        weights = kriging.weights[:, None]
        # The targets are relative to the left-out row's, so each estimate is its own error.
        of_voters = (weights @ adjusted)[:, 0]
        errors = voted * of_voters + vector[TREND] * batch.trend_errors
        by_error = self._loss_derivatives(errors, self.index.dataset.weights[batch.rows])
        if errors.shape[1] <= 2:  # The error in a second class mirrors that in the first.
            by_estimate = voted * (by_error[:, 0] - by_error[:, 1:].sum(axis=1))
        else:
            # An estimate is linear in the targets, so one blend of them serves for all the classes.
            blended = (adjusted @ by_error[..., None])[..., 0]
            kriging = self.left_out.solve(covariance, noise, batch, blended)
            by_estimate = np.full(len(errors), voted)
        partials = kriging.gradient()
        gradient = np.empty(len(vector))
        gradient[WEIGHTS] = by_estimate @ partials.weights
        gradient[SCALE] = gradient[WEIGHTS].sum()
        gradient[NOISE] = by_estimate @ partials.noise * (1 - _LEAST_NOISE / noise)
        gradient[RATE] = by_estimate @ partials.rate
        gradient[MIX] = by_estimate @ partials.mix * covariance.mix * (1 - covariance.mix)
        gradient[STRENGTH] = voted * np.vdot(by_error, weights @ batch.gaps)
        gradient[TREND] = self.has_classes * np.vdot(by_error, batch.trend_errors - of_voters)
        return gradient

    def _loss_derivatives(self, errors: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
        """Return the loss's derivative by each error. A number's outliers are weighted down."""
        proportions, squares = row_weights / row_weights.sum(), np.square(errors).sum(axis=1)
        square = proportions @ squares + _NO_ERROR
        self._usual_square = 0.8 * (self._usual_square or square) + 0.2 * square
        if not self.has_classes:
            proportions /= 1 + _SOFTENING * squares / self._usual_square
            proportions *= square / (proportions @ squares + _NO_ERROR)
        return 2 * proportions[:, None] * errors / self._usual_square

    def _covariance(self, vector: np.ndarray) -> Covariance:
        weights = self.metric.weights * np.exp(vector[SCALE] + vector[WEIGHTS])
        rate, mix = np.exp(vector[RATE]), 1 / (1 + np.exp(-vector[MIX]))
        return Covariance(weights, self.metric.n_numbers, float(rate), float(mix))

    def _first_scale(self, rows: np.ndarray) -> float:
        voters = self.left_out.batch(self.metric.weights, rows, self.k).voters
        reaches = np.where(voters.counts > 0, voters.distances, 0).max(axis=1)
        # An outlier's neighbours are very far, and a copy's are at 0, so both ends are clipped.
        reach = np.minimum(reaches, np.quantile(reaches, 0.9)).mean()
        return float(np.log(_FIRST_REACH / max(reach, 0.02 * self.metric.weights.sum())))

    def _learned(self, vector: np.ndarray) -> LearnedKriging:
        covariance, weights = self._covariance(vector), np.zeros_like(self.start.weights)
        weights[self.metric.kinds, self.metric.columns] = covariance.weights[self.metric.n_trends :]
        return replace(
            self.start,
            weights=weights,
            trend=replace(self.start.trend, strength=float(vector[STRENGTH])),
            trend_weight=float(covariance.weights[0]) * self.metric.n_trends,
            rate=covariance.rate,
            mix=covariance.mix,
            noise=_noise(vector),
        )


def _noise(vector: np.ndarray) -> float:
    return float(np.exp(vector[NOISE])) + _LEAST_NOISE


def _effective_size(sample: Dataset) -> float:
    """Return the effective sample size, given that a group's rows partly repeat one another."""
    size = usual_group_size(sample.groups.codes) if sample.groups else 1
    return effective_rows(sample.weights) / size**0.5


class _Adam:
    """Kingma and Ba's method, with a short memory that suits few steps."""

    def __init__(self) -> None:
        self.steps, self._mean, self._square = 0, np.zeros(1), np.zeros(1)

    def direction(self, gradient: np.ndarray) -> np.ndarray:
        self.steps += 1
        self._mean = 0.8 * self._mean + 0.2 * gradient
        self._square = 0.95 * self._square + 0.05 * gradient**2
        spread = np.sqrt(self._square / (1 - 0.95**self.steps))
        return self._mean / (1 - 0.8**self.steps) / (spread + _DAMPING / len(gradient) ** 0.5)
