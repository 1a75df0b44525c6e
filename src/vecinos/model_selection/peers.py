"""scikit-learn's models, on a table of any kinds of column.

Whatever a model needs to learn in order to read the columns, such as medians, scales, levels and
words, it learns from the rows that it is fitted to, and so anew in each fold.
"""

import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from threadpoolctl import ThreadpoolController

from vecinos.data.columns.coordinates import Coordinates
from vecinos.data.dataset import Dataset
from vecinos.data.encoding import Encoder
from vecinos.data.queries import QueryReader
from vecinos.data.tables.frames import Frame
from vecinos.engine.distances.base import UNSEEN
from vecinos.metrics.predictions import Predictions
from vecinos.model.parameters import Parameters

_MOST_CATEGORIES = 255  # This is gradient boosting's limit. The rarest levels are pooled.
_TEXT_COMPONENTS = 32
_CELLS_FOR_THREADS = 200_000  # On a smaller table, boosting's threads cost more than they save.
_CELLS_DENSE = 2**24
_BLANK = -1.0  # As a level of a nominal column.


class PeerTable:
    """Some columns of the training rows, as numbers, levels and the words of any texts.

    `values` has the coordinates of the other columns, and then one for each text, which is its
    row in that column's `words`.
    """

    def __init__(self, dataset: Dataset, used: Sequence[int], parameters: Parameters) -> None:
        self.dataset, columns = dataset, dataset.schema.columns
        self._texts = [at for at in used if columns[at].is_text or columns[at].holds_phrases]
        self._others = [at for at in used if at not in self._texts]
        self._scalars = Coordinates([columns[at] for at in self._others]).scalars
        self.is_nominal = np.array([c.measured_as == "nominal" for c in self._scalars], bool)
        self.words: list[Any] = [None] * len(self._texts)
        texts = [dataset.decoded_column(at) for at in self._texts]
        self.values = self._joined(dataset.values_in(np.arange(len(dataset)), self._others), texts)
        self.weights = _row_weights(dataset, parameters)

    def read(self, frame: Frame, reader: QueryReader) -> np.ndarray:
        """Return the `values` of other rows."""
        columns, values = self.dataset.schema.columns, np.empty((len(frame), 0))
        if self._others:
            encoder = Encoder([columns[at] for at in self._others])
            values = encoder.table(frame, reader.positions(frame, self._others))
        return self._joined(values, list(map(frame.cells, reader.positions(frame, self._texts))))

    def _joined(self, values: np.ndarray, texts: list[Any]) -> np.ndarray:
        # A level that training never saw has no place among numbers or ordered levels.
        values = np.where(values == UNSEEN, np.where(self.is_nominal, _BLANK - 1, np.nan), values)
        values = np.where(np.isnan(values) & self.is_nominal, _BLANK, values)
        places = []
        for at, cells in enumerate(texts):
            codes, levels = cells.coded
            counts, known = _counted_words([*map(str, levels), ""]), self.words[at]
            first = 0 if known is None else known.shape[0]
            self.words[at] = counts if known is None else sparse.vstack([known, counts], "csr")
            places.append(first + np.where(codes < 0, len(levels), codes))
        return np.column_stack([values, *places])


def _counted_words(texts: list[str]) -> Any:
    """Count words and pairs of words. Hashing them learns nothing, so it can be done once."""
    options = {"strip_accents": "unicode", "ngram_range": (1, 2), "token_pattern": r"\w+"}
    return HashingVectorizer(alternate_sign=False, norm=None, **options).transform(texts)


def _row_weights(dataset: Dataset, parameters: Parameters) -> np.ndarray:
    """Return the weights that kNN votes with. Their mean is 1, as the default penalties assume."""
    weights = dataset.weights
    if parameters.balanced:
        weights = weights / dataset.class_sizes[dataset.y]
    elif parameters.class_weights:
        weights = weights * np.array(parameters.class_weights)[dataset.y]
    return weights / weights.mean()


class PeerModel:
    """One of scikit-learn's models, with its default settings."""

    def __init__(self, name: str, table: PeerTable, threads: int) -> None:
        self.table, self.is_linear, self.target = table, name == "linear", table.dataset.schema.y
        self.threads = threads if table.values.size >= _CELLS_FOR_THREADS else 1

    def predict(self, train: np.ndarray, queries: np.ndarray) -> Predictions:
        """Fit to some training rows, and predict others from their `PeerTable.values`."""
        target, y, weights = self.target, self.table.dataset.y[train], self.table.weights[train]
        estimates = np.zeros((len(queries), target.n_outputs))
        if len(queries):
            with _thread_pools().limit(limits=self.threads), warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                outputs = np.unique(y) if target.has_classes else [0]
                estimates[:, outputs] = self._estimates(
                    self.table.values[train], y, weights, queries
                )
        if not target.has_classes:
            return Predictions(estimates)
        return Predictions(estimates, estimates.argmax(axis=1).astype(np.int32), target.positive)

    def _estimates(
        self, values: np.ndarray, y: np.ndarray, weights: np.ndarray, queries: np.ndarray
    ) -> np.ndarray:
        has_classes = self.target.has_classes
        X, later, is_category = self._prepared(values, queries)
        if not np.ptp(y) or not X.shape[1]:
            sizes = np.bincount(y, weights)[np.unique(y)] if has_classes else None
            return np.average(y, weights=weights) if sizes is None else sizes / sizes.sum()
        if self.is_linear:
            model = LogisticRegression(max_iter=1000) if has_classes else Ridge()
        else:
            kind = HistGradientBoostingClassifier if has_classes else HistGradientBoostingRegressor
            model = kind(categorical_features=is_category, random_state=0)
            if has_classes and np.unique(y, return_counts=True)[1].min() < 2:
                model.set_params(early_stopping=False)  # Its own split needs two rows of a class.
        model.fit(X, y, sample_weight=weights if np.ptp(weights) else None)
        return model.predict_proba(later) if has_classes else model.predict(later)[:, None]

    def _prepared(self, values: np.ndarray, queries: np.ndarray) -> tuple[Any, Any, np.ndarray]:
        """Return both tables as the model takes them, and a mask of boosting's categories."""
        table, n = self.table, len(self.table.is_nominal)
        both = np.vstack([values, queries])
        # A column that is blank throughout these rows has nothing to teach.
        is_number = ~table.is_nominal & ~np.isnan(values[:, :n]).all(axis=0)
        parts = [(np.empty((len(both), 0)), False)]
        if is_number.any():
            numbers = both[:, :n][:, is_number]
            parts.append((self._numbers(numbers, len(values)), False))
        if table.is_nominal.any():
            parts.append((self._levels(both[:, :n][:, table.is_nominal], len(values)), True))
        for words, places in zip(table.words, both[:, n:].T.astype(np.intp), strict=True):
            if (seen := np.unique(words[places[: len(values)]].indices)).size:
                parts.append((self._words(words[places][:, seen], len(values)), False))
        blocks, kinds = zip(*parts, strict=True)
        widths = [block.shape[1] for block in blocks]
        if not any(map(sparse.issparse, blocks)) or len(both) * sum(widths) <= _CELLS_DENSE:
            X = np.hstack([b.toarray() if sparse.issparse(b) else b for b in blocks])
        else:
            X = sparse.hstack(list(map(sparse.csr_matrix, blocks)), "csr")
        return X[: len(values)], X[len(values) :], np.repeat(kinds, widths)

    def _numbers(self, numbers: np.ndarray, n_train: int) -> np.ndarray:
        """Trees take blanks and any scale. A linear model gets medians, flags and z-scores."""
        if not self.is_linear:
            return numbers
        steps = make_pipeline(
            SimpleImputer(strategy="median", add_indicator=True), StandardScaler()
        )
        return steps.fit(numbers[:n_train]).transform(numbers)

    def _levels(self, codes: np.ndarray, n_train: int) -> Any:
        encoder = OneHotEncoder(handle_unknown="ignore")
        if not self.is_linear:
            encoder = OrdinalEncoder(
                handle_unknown="use_encoded_value",
                unknown_value=np.nan,
                max_categories=_MOST_CATEGORIES,
            )
        return encoder.fit(codes[:n_train]).transform(codes)

    def _words(self, counts: Any, n_train: int) -> Any:
        """Return TF-IDF or, for trees, which need few and dense columns, its main components."""
        tf_idf = TfidfTransformer(sublinear_tf=True).fit(counts[:n_train]).transform(counts)
        if self.is_linear:
            return tf_idf
        if counts.shape[1] <= _TEXT_COMPONENTS:
            return tf_idf.toarray()
        return (
            TruncatedSVD(_TEXT_COMPONENTS, random_state=0).fit(tf_idf[:n_train]).transform(tf_idf)
        )


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
