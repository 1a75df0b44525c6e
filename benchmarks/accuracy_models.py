"""The models that `accuracy.py` compares. Each runs on one thread."""

from collections.abc import Callable
from typing import Any

from catboost import CatBoostClassifier, CatBoostRegressor
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import vecinos

KS = [1, 3, 5, 7, 11, 15, 21, 31, 51]


def prepared(model: Any) -> Any:
    """Return a pipeline that imputes, standardises and one-hot encodes before the model."""
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = [
        ("numbers", numbers, make_column_selector(dtype_include="number")),
        ("categories", categories, make_column_selector(dtype_exclude="number")),
    ]
    return make_pipeline(ColumnTransformer(columns), model)


def auto(classes: bool, **options: Any) -> Any:
    kind = vecinos.AutoKNNClassifier if classes else vecinos.AutoKNNRegressor
    return kind(n_jobs=1, **options)


def pure_vote(classes: bool) -> Any:
    return auto(classes, adjust=False)


def twelve_neighbors(classes: bool) -> Any:
    return auto(classes, n_neighbors=12)


def forest(classes: bool) -> Any:
    kind = RandomForestClassifier if classes else RandomForestRegressor
    return prepared(kind(300, random_state=0))


def boosting(classes: bool) -> Any:
    kind = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
    return prepared(kind(random_state=0))


class CatBoost:
    """CatBoost with its default parameters, given the names of the categorical columns."""

    def __init__(self, classes: bool) -> None:
        kind = CatBoostClassifier if classes else CatBoostRegressor
        self.model = kind(thread_count=1, verbose=False, allow_writing_files=False)

    def fit(self, X: Any, y: Any) -> Any:
        self.categories = X.select_dtypes(exclude="number").columns.tolist()
        self.model.fit(self._as_text(X), y, cat_features=self.categories)
        return self

    def predict(self, X: Any) -> Any:
        return self.model.predict(self._as_text(X), thread_count=1)

    def predict_proba(self, X: Any) -> Any:
        return self.model.predict_proba(self._as_text(X), thread_count=1)

    @property
    def classes_(self) -> Any:
        return self.model.classes_

    def _as_text(self, X: Any) -> Any:
        return X.assign(**{name: X[name].fillna("").astype(str) for name in self.categories})


def linear(classes: bool) -> Any:
    penalties = [0.01, 0.1, 1, 10, 100, 1000]
    return prepared(LogisticRegression(max_iter=1000) if classes else RidgeCV(penalties))


def tuned_knn(classes: bool) -> Any:
    model = KNeighborsClassifier() if classes else KNeighborsRegressor()
    folds = KFold(5, shuffle=True, random_state=0)
    return prepared(GridSearchCV(model, {"n_neighbors": KS}, cv=folds))


MODELS: dict[str, Callable[[bool], Any]] = {
    "Auto": auto,
    "k=12": twelve_neighbors,
    "adjust=False": pure_vote,
    "CatBoost": CatBoost,
    "Forest": forest,
    "Boosting": boosting,
    "Linear": linear,
    "sklearn kNN": tuned_knn,
}
