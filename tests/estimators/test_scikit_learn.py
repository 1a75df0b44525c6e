import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import vecinos

pytestmark = pytest.mark.usefixtures("quietly")


def declared_failures(estimator):
    failures = {"check_sample_weight_equivalence_on_dense_data": "no fixed k has it"}
    if getattr(estimator, "weights", None) == "uniform":
        failures["check_classifiers_train"] = "a split vote goes to the nearer class, not the first"
    return failures


@parametrize_with_checks(
    [
        vecinos.KNNClassifier(),
        vecinos.KNNClassifier(weights="distance"),
        vecinos.KNNRegressor(),
        vecinos.KNNClassifierCV(weights="distance", n_repeats=1),
        vecinos.KNNRegressorCV(n_repeats=1),
        vecinos.NearestNeighbors(),
    ],
    expected_failed_checks=declared_failures,
)
@pytest.mark.slow
def test_the_estimator_contract(estimator, check):
    check(estimator)


def test_grid_search_and_cross_validation_take_a_mixed_frame(penguins):
    X, y = (part.to_pandas() for part in penguins)
    search = GridSearchCV(
        vecinos.KNNClassifier(), {"n_neighbors": [5, 250]}, scoring="roc_auc_ovr"
    ).fit(X, y)
    assert search.best_params_ == {"n_neighbors": 5}
    assert cross_val_score(vecinos.KNNClassifierCV(cv=3), X, y, cv=3).mean() > 0.9


def test_in_a_pipeline_it_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(200, 4)), random.integers(3, size=200)
    X[::9, 0] = np.nan
    ours, theirs = (
        make_pipeline(SimpleImputer(), StandardScaler(), last)
        .fit(X[:150], y[:150])
        .predict_proba(X[150:])
        for last in (
            vecinos.KNNClassifier(weights="distance", tie_tolerance=0),
            KNeighborsClassifier(weights="distance"),
        )
    )
    np.testing.assert_allclose(ours, theirs)


@pytest.mark.parametrize("scale", ["standard", "rank"])
def test_a_used_model_pickles_and_clones(penguins, scale):
    model = vecinos.KNNClassifierCV(cv=3, scale=scale).fit(*penguins)
    expected = model.predict_proba(penguins[0])
    for copy in (pickle.loads(pickle.dumps(model)), clone(model).fit(*penguins)):
        np.testing.assert_array_equal(copy.predict_proba(penguins[0]), expected)
        assert copy.summary() == model.summary()
