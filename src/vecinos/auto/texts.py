"""Free text under Auto: its principal components, and what a ridge regression predicts from it.

A training row's prediction comes from a regression that left the row out, with its group. It is
then as good as a new row's will be, so Auto weighs it fairly. Rows of known groups have a setting
of their own, and a second copy of those coordinates, from regressions that part the groups.
"""

import zlib
from dataclasses import replace

import numpy as np

from vecinos import progress
from vecinos.auto.blocks import by_coordinate, with_scalar_columns
from vecinos.auto.order import content_order
from vecinos.auto.trend import Blend, fit_trend
from vecinos.data.checks.quotes import quotes_target
from vecinos.data.columns.base import Column
from vecinos.data.columns.text import TextColumn, block_of, refuse_long_texts
from vecinos.data.dataset import Dataset, Groups
from vecinos.data.embedding.embedding import MOST_TEXTS_LEARNED, Embedding
from vecinos.data.embedding.linear import principal_axes, ridge_slopes
from vecinos.data.embedding.ngrams import Counts, Vocabulary
from vecinos.data.sampling import evenly
from vecinos.data.schema import Schema, Target
from vecinos.data.training.texts import report_phrases
from vecinos.language import N_
from vecinos.model.parameters import Parameters
from vecinos.notices import Notice, record

_COMPONENTS, _FOLDS, _PENALTY = 24, 8, 1.0
_MOST_CLASSES = 32  # Only the commonest classes get a regression, and so a coordinate.
_MOST_ROWS = 2 * MOST_TEXTS_LEARNED
_STANDARD_ERRORS = 2.5  # A useless text passes this in about one table of 150.


def with_useful_texts(dataset: Dataset, start: Parameters, has_known_rows: bool) -> Dataset:
    """Embed the columns of text, and those of phrases that help to predict held-out rows."""
    columns, target = dataset.schema.columns, dataset.schema.y
    unasked = [at for at, c in enumerate(columns) if c.holds_phrases]
    unasked = [at for at in unasked if at not in start.constraints.columns]
    quoting = [at for at in unasked if quotes_target(dataset, at)]
    report_phrases("phrases_quote_target", [columns[at] for at in quoting], target=target.name)
    unasked = [at for at in unasked if at not in quoting]
    tried = [at for at, column in enumerate(columns) if column.is_text or at in unasked]
    if not tried:
        return dataset
    rows, changed = _rows_learned(dataset), {}
    errors = _errors_without_texts(dataset.take(rows), start) if unasked else None
    with progress.task(N_("Reading text"), len(tried)) as advance:
        for at in tried:
            regression = _Regression(dataset, at, rows)
            if columns[at].is_text or regression.explains(errors):
                refuse_long_texts(columns[at].decode(dataset.column(at)))
                changed[at] = regression.embedded(has_known_rows)
            advance(1)
    report_phrases("phrases_did_not_help", [columns[at] for at in tried if at not in changed])
    if used := tuple(columns[at].name for at in changed if at in unasked):
        record(Notice("phrases_helped", "read_as", used))
    return dataset.with_columns(changed)


def with_texts_learned_again(dataset: Dataset, used: np.ndarray) -> Dataset:
    """Return a fold's rows, with regressions that have seen no other row's target."""
    texts = [at for at in used.tolist() if (c := dataset.schema.columns[at]).is_text and c.levels]
    rows = _rows_learned(dataset) if texts else np.empty(0, int)
    return dataset.with_columns({at: _Regression(dataset, at, rows).embedded() for at in texts})


def starting_proportions(schema: Schema, are_known: bool = False) -> tuple[float, ...]:
    """Return each coordinate's proportion, with 0 for the regressions of the other setting."""
    proportions = schema.coordinates.proportions
    for at, column in enumerate(schema.columns):
        if isinstance(column, TextColumn) and column.embedding:
            assert column.embedding.slopes is not None
            count = _count_outputs(schema.y)
            if column.embedding.slopes.shape[1] > count:
                both = proportions[schema.coordinates.place(at)][-2 * count :].reshape(2, count)
                both[0 if are_known else 1] = 0
    return tuple(proportions.tolist())


class _Regression:
    """The ridge regressions of the target on one column's texts, in some `rows` of a dataset."""

    def __init__(self, dataset: Dataset, position: int, rows: np.ndarray) -> None:
        column, places = dataset.schema.columns[position], dataset.first_coordinate(position)
        if not isinstance(column, TextColumn):
            column = TextColumn(column.name, column.levels)
        self.dataset, self.column = dataset, column
        self.places = np.nan_to_num(places, nan=-1).astype(np.intp)
        self.is_filled = self.places[rows] >= 0
        self.rows = rows[self.is_filled]
        self.distinct, self.codes = np.unique(self.places[self.rows], return_inverse=True)
        texts = [column.texts[at] for at in self.distinct]
        counts, embedding = Counts.of(texts), column.embedding
        self.vocabulary = embedding.vocabulary if embedding else Vocabulary.of(counts)
        self.features = self.vocabulary.features(counts)
        self.hashes = np.array([zlib.crc32(text.encode(errors="replace")) for text in texts], int)
        self.slopes, self.held_out = self._fitted(dataset.groups)

    def _folds(self, groups: Groups | None) -> np.ndarray:
        """Deal the rows to folds by their texts, so that one row more or less moves few others."""
        order = np.argsort(self.codes, kind="stable")
        turns = np.argsort(order) - np.searchsorted(self.codes[order], self.codes)
        keys = self.hashes[self.codes] + turns
        if groups:
            sums = np.zeros(groups.codes.max() + 1, int)
            np.add.at(sums, groups.codes[self.rows], keys)
            keys = sums[groups.codes[self.rows]]
        return keys % _FOLDS

    def _fitted(self, groups: Groups | None) -> tuple[np.ndarray, np.ndarray]:
        """Return the slopes from all the rows, and each row's prediction from the other folds."""
        from scipy.sparse import csr_array

        outputs, folds = _outputs(self.dataset)[self.rows], self._folds(groups)
        weights = self.dataset.weights[self.rows] / self.dataset.weights.mean()
        trains = weights[:, None] * (folds[:, None] != np.arange(_FOLDS + 1))
        # The rows that share a text are one row of the regression, with their mean output.
        rows = np.arange(len(self.rows))
        by_text = csr_array(
            (np.ones(len(rows)), (self.codes, rows)), (len(self.distinct), len(rows))
        )
        totals, slopes, held_out = (by_text @ trains).astype("f"), [], []
        for output in outputs.T:
            means = (by_text @ (trains * output[:, None])) / np.maximum(totals, 1e-30)
            found = ridge_slopes(self.features, means.astype("f"), totals, _PENALTY)
            slopes.append(found[:, _FOLDS])
            held_out.append((self.features @ found)[self.codes, folds])
        return np.column_stack(slopes), np.column_stack(held_out)

    def explains(self, errors: np.ndarray | None) -> bool:
        """Return whether the held-out predictions follow the other columns' held-out errors."""
        assert errors is not None
        if not len(self.rows):
            return False
        errors, groups = errors[self.is_filled], self.dataset.groups
        centred = (part - part.mean(axis=0) for part in (errors, self.held_out))
        products = np.einsum("ro,ro->r", *centred)
        # The rows of a group repeat one another's evidence, so each group counts once.
        products = np.bincount(groups.codes[self.rows], products) if groups else products
        return bool(products.sum() > _STANDARD_ERRORS * np.linalg.norm(products))

    def embedded(self, has_known_rows: bool = False) -> tuple[Column, np.ndarray]:
        """Return the column with its embedding, and the values of all the dataset's rows."""
        column, slopes, held_out = self.column, self.slopes, self.held_out
        if has_known_rows:
            parted = self._fitted(self.dataset.for_known_groups().groups)[1]
            slopes, held_out = np.hstack([slopes, slopes]), np.hstack([held_out, parted])
        axes = column.embedding.axes if column.embedding else None
        axes = principal_axes(self.features, _COMPONENTS) if axes is None else axes
        embedding = Embedding(self.vocabulary, axes, slopes)
        others = np.setdiff1d(self.places[self.places >= 0], self.distinct)
        coordinates = np.zeros((len(column.levels), embedding.width), np.float32)
        coordinates[self.distinct] = np.hstack([self.features @ axes, self.features @ slopes])
        coordinates[others] = embedding.coordinates([column.texts[at] for at in others])
        values = block_of(np.arange(len(coordinates)), coordinates, self.places)
        values[self.rows, -held_out.shape[1] :] = held_out
        return replace(column, embedding=embedding), values


def _rows_learned(dataset: Dataset) -> np.ndarray:
    order, _ = content_order(dataset, dataset.schema.usable)
    return order[evenly(len(order), _MOST_ROWS)]


def _count_outputs(target: Target) -> int:
    return 1 if target.n_outputs <= 2 else min(target.n_outputs, _MOST_CLASSES)


def _outputs(dataset: Dataset) -> np.ndarray:
    """Return the centred targets, or flags of the commonest classes, as (rows, outputs)."""
    y, target = dataset.y, dataset.schema.y
    if target.has_classes:
        sizes = np.bincount(y, minlength=target.n_outputs)
        outputs = 1.0 * (y[:, None] == np.argsort(-sizes, kind="stable")[: _count_outputs(target)])
    else:
        outputs = y[:, None] / (np.ptp(y) or 1)
    return outputs - np.average(outputs, axis=0, weights=dataset.weights)


def _errors_without_texts(sample: Dataset, start: Parameters) -> np.ndarray:
    """Return the errors of a linear trend, with each row left out of it with its group."""
    parameters, outputs = by_coordinate(start, sample.schema), _outputs(sample)
    if sample.groups and sample.groups.codes.max() == 0:
        return outputs
    sample = with_scalar_columns(sample)
    blend, weights = Blend(sample, parameters), sample.weights
    rows = blend.standardised(sample.values_of(parameters.used))
    return fit_trend(blend, sample, rows, outputs, weights).ridge.influence * len(sample)
