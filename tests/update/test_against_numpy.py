"""Any sequence of adding, removing, saving and loading, against a plain NumPy loop.

The loop measures each row on its own, with the scales of the table that was trained on.
"""

import numpy as np
import oracle
import polars as pl
import pytest

import vecinos

pytestmark = pytest.mark.usefixtures("quietly")
LEVELS = np.array(list("abcdefghij"))


def table(random, rows, n_levels=4, blank=0.0, spread=1.0):
    """Return three numbers and a category's code, with NaN for a blank."""
    values = random.normal(size=(rows, 4)) * [1, 10, 100, 0] * spread
    values[:, 3] = random.integers(n_levels, size=rows)
    values[:, 1:][random.random((rows, 3)) < blank] = np.nan
    return values


def as_frame(values, ids=None):
    zones = [None if code != code else LEVELS[int(code)] for code in values[:, 3]]
    columns = dict(zip("xyz", values.T, strict=False)) | {"zone": pl.Series(zones, dtype=pl.String)}
    return pl.DataFrame(columns if ids is None else columns | {"id": ids})


def scaled(trained, values, scale):
    """Fill and scale the numbers of some rows, by those of the trained rows alone."""
    found = np.empty((len(values), 3))
    for j in range(3):
        known = np.sort(trained[~np.isnan(trained[:, j]), j])
        cells = np.where(np.isnan(values[:, j]), np.median(known), values[:, j])
        quartiles = np.quantile(known, [0.25, 0.75])
        found[:, j] = {
            "standard": cells / known.std(ddof=1),
            "range": cells / np.ptp(known),
            "robust": cells / np.ptp(quartiles),
            "rank": np.interp(cells, known, np.linspace(0, 1, len(known))),
        }[scale]
    return found


def distances(trained, rows, queries, metric, scale):
    matrix = np.empty((len(queries), len(rows)))
    if metric == "gower":
        known = [cells[~np.isnan(cells)] for cells in trained.T]
        spans = np.array([*map(np.ptp, known[:3]), 1])
        pairs = [abs(cells[:, None] - cells) for cells in known]
        pairs[3] = pairs[3] > 0
        usual = np.array([one.sum() / (len(one) * (len(one) - 1)) for one in pairs]) / spans
        for at, query in enumerate(queries):
            gaps = abs(rows - query) / spans
            gaps[:, 3] = gaps[:, 3] > 0
            matrix[at] = np.where(np.isnan(rows), usual, gaps)[:, ~np.isnan(query)].mean(axis=1)
        return matrix
    points, asked = scaled(trained, rows, scale), scaled(trained, queries, scale)
    if metric == "mahalanobis":
        factor = np.linalg.cholesky(np.linalg.inv(np.cov(scaled(trained, trained, scale).T)))
        points, asked = points @ factor, asked @ factor
    p = 1 if metric == "manhattan" else 2
    for at, query in enumerate(queries):
        differs = np.nan_to_num(rows[:, 3], nan=-1) != np.nan_to_num(query[3], nan=-1)
        matrix[at] = ((abs(points - asked[at]) ** p).sum(axis=1) + differs) ** (1 / p)
    return matrix


DISTANCES = [
    ("euclidean", "standard"),
    ("manhattan", "robust"),
    ("euclidean", "range"),
    ("manhattan", "rank"),
    ("gower", "range"),
    ("mahalanobis", "standard"),
]


@pytest.mark.parametrize("seed", range(24))
def test_any_sequence_of_changes_matches_a_numpy_loop(seed, tmp_path):
    random, (metric, scale) = np.random.default_rng(seed), DISTANCES[seed % 6]
    has_ids, has_classes, is_weighted, is_tuned = random.random(4) < 0.5
    rows = trained = table(random, 80, blank=0.1 * (seed % 4 > 1))
    queries, numbers = table(random, 40, n_levels=8, blank=0.1, spread=1.5), np.arange(80)

    def beside(count):
        y = random.choice(3, count, p=[0.5, 0.3, 0.2]) if has_classes else random.normal(size=count)
        return y, random.uniform(0.5, 2, count) if is_weighted else np.ones(count)

    def ids(numbers):
        return [f"R{number}" for number in numbers] if has_ids else None

    y, weights = beside(80)
    sizes = np.bincount(y, weights) if has_classes else None
    options = {"metric": metric, "scale": scale, "weights": "distance"}
    options |= {"class_weight": "balanced"} if has_classes else {}
    options |= {"n_neighbors": [3, 6], "cv": 3, "n_repeats": 1} if is_tuned else {"n_neighbors": 4}
    options |= {"threshold": None} if is_tuned and has_classes else {}
    name = f"KNN{'Classifier' if has_classes else 'Regressor'}{'CV' * bool(is_tuned)}"
    model = getattr(vecinos, name)(**options)
    model.fit(as_frame(rows, ids(numbers)), y, weights if is_weighted else None)
    k, n_given = model.n_neighbors_, 80

    for step in random.choice(["add", "remove", "save"], 9):
        if step == "add":
            new = table(random, count := random.integers(1, 15), n_levels=7, blank=0.15, spread=2)
            (new_y, new_weights), own = beside(count), n_given + np.arange(count)
            model.add_rows(as_frame(new, ids(own)), new_y, new_weights if is_weighted else None)
            rows, numbers, n_given = np.vstack([rows, new]), np.append(numbers, own), own[-1] + 1
            y, weights = np.append(y, new_y), np.append(weights, new_weights)
        elif step == "remove":
            # Taking every row of a zone takes its level too, and moves the codes of the others.
            is_gone = random.random(len(rows)) < 0.04
            is_gone |= (rows[:, 3] == random.integers(7)) & (len(rows) > 70)
            model.remove_rows(ids(numbers[is_gone]) if has_ids else numbers[is_gone])
            rows, numbers, y, weights = (one[~is_gone] for one in (rows, numbers, y, weights))
        else:
            vecinos.save(model, tmp_path / "model")
            model = vecinos.load(tmp_path / "model")

        matrix = distances(trained, rows, queries, metric, scale)
        found, neighbors = model.kneighbors(as_frame(queries))
        np.testing.assert_allclose(found, np.sort(matrix)[:, :k], atol=1e-9)
        listed = np.take_along_axis(matrix, numbers.searchsorted(neighbors), axis=1)
        assert np.isin(neighbors, numbers).all()
        np.testing.assert_allclose(listed, found, atol=1e-9)
        votes = np.array([oracle.vote_weights(line, k, "distance") for line in matrix]) * weights
        if has_classes:
            expected, predicted = votes @ (np.eye(3)[y] / sizes), model.predict_proba
            expected /= expected.sum(axis=1, keepdims=True)
        else:
            expected, predicted = votes @ y / votes.sum(axis=1), model.predict
        np.testing.assert_allclose(predicted(as_frame(queries)), expected, atol=1e-7)
