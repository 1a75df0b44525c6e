"""The estimators, with the local ones' parameters, on Dask frames and arrays."""

from functools import partial
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from dask.delayed import Delayed

from vecinos.dask.core import Outline, ShardedCore, compile_engine, outline, refuse
from vecinos.dask.lazy import lazy_predictions
from vecinos.dask.shards import Shards, read_shards
from vecinos.dask.survey import Layout
from vecinos.dask.tasks import compute, later, sent
from vecinos.dask.tuning import ShardedResampling
from vecinos.errors import VecinosError
from vecinos.estimators import classifier, regressor
from vecinos.estimators.core import Core
from vecinos.estimators.setting import resolve
from vecinos.estimators.supervised import SupervisedEstimator
from vecinos.features.census import Census, add_up, count_rows
from vecinos.features.frames import aligned
from vecinos.schema.words import marked_value
from vecinos.search.threads import thread_count
from vecinos.tuning import estimators as tuned
from vecinos.tuning.tuner import report_choices, tune_over


class ShardedEstimator(SupervisedEstimator):
    local: ClassVar[type[SupervisedEstimator]]  # the estimator whose answers this one gives
    _core: ShardedCore

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a Dask frame or array. Its rows stay on the workers, as shards."""
        shards, layout, census, positive = self._read_shards(X, y, sample_weight)
        training = outline(layout, census)
        setting = resolve(self.get_params(deep=False), training)
        return self._install(ShardedCore(training, setting, census, shards), positive)

    def _read_shards(self, X: Any, y: Any, weights: Any) -> tuple[Shards, Layout, Census, int]:
        if y is None:
            raise VecinosError(f"{type(self).__name__} needs a target, and y is None")
        classifies = isinstance(self, classifier.Classifier)
        shards, layout = read_shards(X, y, weights, classifies, self.column_types)
        (census,) = compute(later(add_up, shards.each(count_rows)))
        asked = getattr(self, "positive", None)
        compile_engine()
        if layout.target.labels and asked is None:
            positive = marked_value(layout.target.labels, census.class_sizes.tolist())
        else:
            positive = layout.target.positive(asked)
        return shards, layout, census, positive

    def _install(self, core: Core, positive: int = 0) -> Self:
        assert isinstance(core, Outline)
        super()._install(core, positive)
        self.n_samples_fit_ = core.census.rows
        self._reader: Delayed | None = None
        return self

    @property
    def _threads(self) -> int:
        """Dask runs a task on each of a worker's threads, so a task takes one by default."""
        return thread_count(1 if self.n_jobs is None else self.n_jobs)

    def _without_shards(self) -> SupervisedEstimator:
        """A local estimator that can do all that this one does but search."""
        core, model = self._core, self.local()
        model._install(Outline(core.training, core.setting, core.census), self._positive)
        model._decision = self._decision
        return model

    def _queries(self, X: Any, for_prediction: bool = True) -> np.ndarray:
        return super()._queries(aligned(X)[0], for_prediction)

    def _lazily(self, X: Any, as_shares: bool, keep_columns: bool = False) -> Any:
        self._fitted  # noqa: B018
        if self._reader is None:
            self._reader = sent(self._without_shards())
        search = partial(self._core.predict_later, threads=self._threads)
        return lazy_predictions(self, self._reader, X, search, as_shares, keep_columns)

    def predict(self, X: Any) -> Any:
        """A lazy Dask series for a Dask frame, and otherwise a Dask array, in the rows' order."""
        return self._lazily(X, as_shares=False)

    def explain(self, X: Any) -> NoReturn:
        refuse("explain")


class _Classifier(ShardedEstimator):
    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the vote, lazily: a Dask frame for a Dask frame, else an array."""
        return self._lazily(X, as_shares=True)


class _Tuned(ShardedEstimator):
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Tune, with the folds that the local estimator would draw, then index all rows."""
        if time is not None:
            refuse("validation forward in time")
        shards, layout, census, positive = self._read_shards(X, y, sample_weight)
        params = self.get_params(deep=False)
        resampling = ShardedResampling(params, shards, layout, census, groups, self._threads)
        setting, tuning = tune_over(params, resampling, positive)
        report_choices(params, setting, tuning, resampling.training, positive)
        self._install(ShardedCore(resampling.training, setting, census, shards), positive)
        return self._install_tuning(tuning)


class KNNClassifier(_Classifier, classifier.KNNClassifier):
    """`vecinos.KNNClassifier`, with its training rows on a cluster."""

    local = classifier.KNNClassifier


class KNNRegressor(ShardedEstimator, regressor.KNNRegressor):
    """`vecinos.KNNRegressor`, with its training rows on a cluster."""

    local = regressor.KNNRegressor


class KNNClassifierCV(_Tuned, _Classifier, tuned.KNNClassifierCV):
    """`vecinos.KNNClassifierCV`, with its training rows on a cluster."""

    local = tuned.KNNClassifierCV


class KNNRegressorCV(_Tuned, tuned.KNNRegressorCV):
    """`vecinos.KNNRegressorCV`, with its training rows on a cluster."""

    local = tuned.KNNRegressorCV
