"""Compare the default models with rightly declared ones, on tables that can be read in two ways.

    python benchmarks/doubts.py TABLES_DIR [--quick] [--only KIND] [--models Tuned Auto] [--seed N]

Each table is a real or a generated one, to which subjects, copies or a time were added. New rows
are drawn for each situation: of known subjects or new ones, and within the period or after it.
"""

import argparse
import itertools
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from accuracy_tables import read_problems
from sklearn.metrics import r2_score, roc_auc_score

import vecinos
from vecinos.metrics.scores import all_scores
from vecinos.model_selection.validation import validated

MODELS = {
    "Tuned": (vecinos.KNNRegressorCV, vecinos.KNNClassifierCV),
    "Auto": (vecinos.AutoKNNRegressor, vecinos.AutoKNNClassifier),
}
SOURCES = ("generated", "concrete", "generated", "biomass", "generated", "car_prices", "Sacramento")
# These are numbers of groups and rows in each, on both sides of the 10 folds that groups are dealt
# to, and of the 30 values from which an id names the neighbours.
SHAPES = ((40, 25), (300, 2), (8, 100), (100, 6), (12, 60), (500, 2), (9, 200), (29, 10))
# These are the score on new rows less the declared model's, the reported score less that on new
# rows, and the same for the declared model, which shows how much of that gap is chance.
GAPS = ("ahead", "flattered", "declared flattered")
N_NEW_ROWS, DAYS, LATER_DAYS = 1500, 1800, 300
TIME_FORMS: dict[str, Callable[[pd.DatetimeIndex], dict[str, Any]]] = {
    "date": lambda days: {"date": days},
    "year and month": lambda days: {"year": days.year, "month": days.month},
    "yyyymmdd": lambda days: {"date": days.strftime("%Y%m%d").astype(int)},
    "month as text": lambda days: {"date": days.strftime("%Y-%m")},
    "epoch": lambda days: {"date": (days - pd.Timestamp(0)) // pd.Timedelta("1s")},
}


class Case(NamedTuple):
    """One table. `subjects` and `time` say what was added to the rows of its `source`."""

    subjects: str | None  # "patients", "products", "catalogue", "rounded" or "relisted"
    time: str | None  # "drift" or "attribute"
    source: str
    shape: tuple[int, int]
    form: str
    has_classes: bool
    seed: int

    @property
    def kind(self) -> str:
        return " with ".join(filter(None, (self.subjects, self.time)))

    @property
    def name(self) -> str:
        shape = "{} x {}".format(*self.shape) if self.subjects else None
        task = "classes" if self.has_classes else None
        return ", ".join(filter(None, (self.source, shape, self.time and self.form, task)))


class Rows(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    subjects: np.ndarray
    days: np.ndarray


class World:
    """Draws the training rows of a case, and new rows for each situation."""

    def __init__(self, case: Case, X: pd.DataFrame, y: np.ndarray) -> None:
        self.case, self.random = case, np.random.default_rng(case.seed)
        order = self.random.permutation(len(y))
        self.X, self.y = X.iloc[order].reset_index(drop=True), ((y - y.mean()) / y.std())[order]
        self.n_for_training = 2 * len(y) // 3  # New rows come from the rest of the source.
        effects = self.random.normal(size=case.shape[0])
        effects = (effects - effects.mean()) / effects.std()
        self.effects = 0.8 * np.append(effects, self.random.normal(size=N_NEW_ROWS))
        walk = self.random.normal(0, 0.04, DAYS + LATER_DAYS).cumsum()
        self.drift = walk - walk[:DAYS].mean()

    def training_rows(self) -> Rows:
        n_groups, size = self.case.shape
        if self.case.subjects in ("rounded", "relisted"):
            rows = self._rows(np.arange(n_groups), is_training=True)
            first, second = rows.X, rows.X.round(2)
            if self.case.subjects == "relisted":
                first, second = rows.X.assign(site="a"), rows.X.assign(site="b")
            X = pd.concat([first, second], ignore_index=True)
            return Rows(X, *(np.tile(part, 2) for part in rows[1:]))
        subjects = np.repeat(np.arange(n_groups), size)
        if self.case.subjects in (None, "products"):  # No row of a real table is used twice.
            subjects = self.random.permutation(subjects)[: self.n_for_training]
        return self._rows(subjects, is_training=True)

    def new_rows(self, are_known: bool, are_later: bool, known: np.ndarray) -> Rows:
        new = self.case.shape[0] + np.arange(N_NEW_ROWS)
        rows = self._rows(self.random.choice(known, N_NEW_ROWS) if are_known else new, are_later)
        return (
            rows._replace(X=rows.X.assign(site="a")) if self.case.subjects == "relisted" else rows
        )

    def _rows(
        self, subjects: np.ndarray, are_later: bool = False, is_training: bool = False
    ) -> Rows:
        case, count, cut = self.case, len(subjects), self.n_for_training
        unused = cut + np.arange(count) % (len(self.y) - cut)
        picked = np.arange(count) if is_training else unused
        if case.subjects not in (None, "products"):  # Each subject is one row of the source.
            picked = np.where(subjects < case.shape[0], subjects % cut, unused)
        X, y = self.X.iloc[picked].reset_index(drop=True), self.y[picked]
        if case.subjects:
            y = y + self.effects[subjects]
        if case.subjects in ("patients", "rounded"):
            numbers = self.X.select_dtypes("number")
            spread = numbers.std()[numbers.nunique() > 10]
            X[spread.index] += self.random.normal(0, 0.1 * spread, (count, len(spread)))
        if case.subjects in ("patients", "products"):
            X["subject_id"] = 1000 + subjects
            y = y + self.random.normal(0, 0.3, count)
        days = self.random.integers(*((DAYS, DAYS + LATER_DAYS) if are_later else (0, DAYS)), count)
        if case.time:
            y = y + (self.drift[days] if case.time == "drift" else 2 * days / DAYS - 1)
            X = X.assign(**TIME_FORMS[case.form](pd.to_datetime(16_436 + days, unit="D")))
        return Rows(X, (y > 0).astype(int) if case.has_classes else y, subjects, days)


def cases(quick: bool, seed: int = 0) -> Iterator[Case]:
    """Yield cases of each kind, with the sources, shapes, forms and tasks taken in turn."""
    kinds = [
        *[("patients", None), ("products", None)] * 2,
        *((copies, None) for copies in ("catalogue", "rounded", "relisted")),
        *itertools.product((None, "patients", "products"), ("drift", "attribute")),
    ]
    forms = list(TIME_FORMS)
    for turn, (at, (subjects, time)) in itertools.product(
        range(1 if quick else 4), enumerate(kinds)
    ):
        shape = SHAPES[(at + 2 * turn) % (5 if quick else len(SHAPES))]
        if subjects not in ("patients", "products"):
            shape = (250, 4 if subjects in (None, "catalogue") else 2)
        source, form = SOURCES[(at + turn) % len(SOURCES)], forms[(at + turn) % len(forms)]
        has_classes = (at + turn) % 4 == 3
        yield Case(subjects, time, source, shape, form, has_classes, 1000 * seed + 100 * turn + at)


def declared(case: Case, model: str, rows: Rows, are_known: bool, are_later: bool) -> Any:
    """Fit the model of a user who knows the situation, and says so."""
    X, types, given = rows.X, {}, {}
    if case.subjects:
        given["groups"] = np.arange(len(X)) if are_known else rows.subjects
    if "subject_id" in X and are_known:
        types["subject_id"] = "nominal"
    else:
        X = X.drop(columns="subject_id", errors="ignore")
    if are_later:
        given["time"] = rows.days
    n_folds = 10 if are_known else min(10, case.shape[0])
    options = {"cv": n_folds, "n_repeats": 5} if model == "Tuned" and not are_later else {}
    estimator = MODELS[model][case.has_classes](column_types=types, n_jobs=1, **options)
    try:
        return estimator.fit(X, rows.y, **given)
    except vecinos.VecinosError:
        # Every subject has rows both early and late, so the user can declare only the groups.
        options = {"cv": n_folds, "n_repeats": 5} if model == "Tuned" else {}
        return estimator.set_params(**options).fit(X, rows.y, groups=rows.subjects)


def score(fitted: Any, rows: Rows, has_classes: bool) -> float:
    if has_classes:
        return roc_auc_score(rows.y, fitted.predict_proba(rows.X)[:, 1])
    return r2_score(rows.y, fitted.predict(rows.X))


def coverage(fitted: Any, rows: Rows, has_classes: bool) -> float:
    if has_classes:
        sets = fitted.predict_set(rows.X, 0.9)
        return np.mean([label in found for label, found in zip(rows.y, sets, strict=True)])
    low, high = fitted.predict_interval(rows.X, 0.9).T
    return ((low <= rows.y) & (rows.y <= high)).mean()


def reported(fitted: Any, are_known: bool, are_later: bool, has_classes: bool) -> float:
    """Return the score of this situation's held-out rows together, as `evaluate_held_out` does."""
    return next(
        float(all_scores(one.cv_result.held_out)["roc_auc" if has_classes else "r2"])
        for situation, one in validated(fitted.fitted_).situations()
        if situation.rows in (None, are_known) and situation.time in (None, not are_later)
    )


def declared_scores(
    case: Case, model: str, training: Rows, new: Rows, *situation: bool
) -> tuple[float, float]:
    """Return the declared model's score on the new rows, and the score that it reports."""
    right = declared(case, model, training, *situation)
    return score(right, new, case.has_classes), reported(right, *situation, case.has_classes)


def measure(case: Case, X: pd.DataFrame, y: np.ndarray, models: list[str]) -> list[dict[str, Any]]:
    warnings.simplefilter("ignore", vecinos.VecinosWarning)
    world = World(case, X, y)
    training, found = world.training_rows(), []
    knowns = (False, True) if case.subjects in ("patients", "products", "catalogue") else (False,)
    situations = itertools.product(knowns, (False, True) if case.time else (False,))
    new = {one: world.new_rows(*one, training.subjects) for one in situations}
    for model in models:
        fitted = MODELS[model][case.has_classes](n_jobs=1).fit(training.X, training.y)
        for (are_known, are_later), rows in new.items():
            own = score(fitted, rows, case.has_classes)
            situation = are_known, are_later
            right, right_reported = declared_scores(case, model, training, rows, *situation)
            words = [
                case.subjects and ("known" if are_known else "new"),
                case.time and ("later" if are_later else "within"),
            ]
            found.append(
                {
                    "model": model,
                    "kind": case.kind,
                    "situation": ", ".join(filter(None, words)),
                    "table": case.name,
                    "score": own,
                    "ahead": own - right,
                    "flattered": reported(fitted, *situation, case.has_classes) - own,
                    "declared flattered": right_reported - right,
                    "covered": coverage(fitted, rows, case.has_classes),
                }
            )
    return found


def generated() -> tuple[pd.DataFrame, np.ndarray]:
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(3000, 4)), columns=list("abcd"))
    return X, (X.a + np.sin(2 * X.b) + random.normal(0, 0.4, len(X))).to_numpy()


def show(results: pd.DataFrame) -> None:
    gaps = "Gap to declared | Gap to reported | Declared model's own"
    print(f"| Model | Table | New rows | Score | {gaps} | Covered |")
    print("| --- | --- | --- | ---: | ---: | ---: | ---: | ---: |")
    for keys, part in results.groupby(["model", "kind", "situation"]):
        gaps = (f"{abs(part[name]).mean():.3f} ({part[name].mean():+.3f})" for name in GAPS)
        cells = (*keys, f"{part.score.mean():.3f}", *gaps, f"{part.covered.mean():.1%}")
        print("|", " | ".join(cells), "|")
    print()
    worst = (results.ahead.idxmin(), results.flattered.abs().idxmax(), results.covered.idxmin())
    for name, at in zip((*GAPS[:2], "covered"), worst, strict=True):
        row = results.loc[at]
        where = f"{row.model} on {row.kind} ({row.table}), {row.situation}"
        print(f"Worst {name}: {row[name]:.3f}, {where}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--quick", action="store_true", help="run a quarter of the tables")
    parser.add_argument("--only", help="run the kinds of table whose names contain this")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--seed", type=int, default=0, help="draw other tables")
    arguments = parser.parse_args()
    sources = {one.name: (one.X, one.y) for one in read_problems(arguments.folder)}
    sources["generated"] = generated()
    drawn = cases(arguments.quick, arguments.seed)
    chosen = [case for case in drawn if (arguments.only or "") in case.kind]
    found = [measure(case, *sources[case.source], arguments.models) for case in chosen]
    show(pd.DataFrame([row for rows in found for row in rows]))


if __name__ == "__main__":
    main()
