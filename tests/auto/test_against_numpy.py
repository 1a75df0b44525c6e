"""The recipe, written out plainly."""

import numpy as np
import oracle
import pytest
from scipy.special import expit
from scipy.stats import chi2_contingency, rankdata
from sklearn.linear_model import Ridge

from vecinos import AutoKNNClassifier, AutoKNNRegressor
from vecinos.auto import relevance
from vecinos.auto.ridge import PENALTIES, fit_ridge


def z_and_rank(trained, cells):
    known = np.sort(trained[~np.isnan(trained)])
    cells, ranks = np.where(np.isnan(cells), np.median(known), cells), rankdata(known)
    rank = (np.interp(cells, known, ranks) - ranks.mean()) / ranks.std(ddof=1)
    return (cells - known.mean()) / known.std(ddof=1), rank


def gaps_of(X, queries, names):
    """(queries, rows, columns) gaps."""
    gaps, rows = [], len(X)
    for name in names:
        cells = np.concatenate([X[name], queries[name]])
        if name == "district":
            gaps.append(cells[rows:, None] != cells[:rows])
        else:
            z, rank = z_and_rank(cells[:rows].astype(float), cells.astype(float))
            gaps.append(abs((z + rank)[rows:, None] - (z + rank)[:rows]) / 2)
    return np.stack(gaps, axis=-1)


def vote_shares(distances, k, kernel, row_weights):
    ordered = np.sort(distances, axis=1)
    shares = (distances <= ordered[:, [k - 1]] * 1.0001**0.5 * (1 + 1e-12)) * row_weights
    if kernel == "quadratic":
        width = np.where(ordered[:, [k]] > 0, ordered[:, [k]], 1)
        shares = shares * (1 - np.minimum(distances / width, 1 - 1e-6)) ** 2
    return shares / shares.sum(axis=1, keepdims=True)


def ridge_without(row, terms, outcomes, row_weights, penalty):
    kept = np.arange(len(terms)) != row
    return Ridge(penalty * row_weights.sum()).fit(terms[kept], outcomes[kept], row_weights[kept])


def best_penalty(terms, outcomes, row_weights):
    design = np.column_stack([np.ones(len(terms)), terms])
    weighted, losses = design.T * row_weights, []
    for penalty in PENALTIES:
        shrinking = np.diag([0] + [penalty * row_weights.sum()] * terms.shape[1])
        hat = design @ np.linalg.solve(weighted @ design + shrinking, weighted)
        errors = (outcomes - hat @ outcomes) / (1 - hat.diagonal())[:, None]
        losses.append(row_weights @ (errors**2).sum(axis=1))
    worse = len(terms) / 2 * np.log(losses / np.min(losses))
    return np.exp(np.average(np.log(PENALTIES), weights=np.maximum(4 - worse, 0) ** 4))


@pytest.mark.parametrize("weighted", [True, False])
def test_the_vote(task, estimates, weighted):
    kind, X, y = task
    X, y, queries = X[:240], y[:240], X[240:].assign(area=X["area"][240:] * 1.5)
    row_weights = np.random.default_rng(1).uniform(0.5, 2, 240) if weighted else np.ones(240)
    model = kind(adjust=False).fit(X, y, row_weights)
    assert not model.adjusted_
    is_classifier = kind is AutoKNNClassifier
    (k, _, _, kernel, _) = model.best_params_.values()
    outcomes = (y[:, None] == model.classes_) * 1.0 if is_classifier else y[:, None]
    weights = {name: weight for name, weight in model.column_weights_.items() if weight}
    gaps = gaps_of(X, queries, weights)
    # Few rows lack an age, so each is charged for its blank, even by a query that lacks one too.
    gaps += 0.8 * X[list(weights)].isna().to_numpy()

    weights = np.array(list(weights.values()))
    expected = vote_shares(gaps @ weights, k, kernel, row_weights) @ outcomes
    if is_classifier:
        expected += 0.1 / (k + 0.5) * (np.average(outcomes, axis=0, weights=row_weights) - expected)

    np.testing.assert_allclose(estimates(model, queries), expected, rtol=1e-7, atol=1e-9)
    np.testing.assert_allclose(model.kneighbors(queries, 3)[0], np.sort(gaps @ weights)[:, :3])


@pytest.mark.parametrize("k", [None, 1, 5])
@pytest.mark.parametrize("names", [["area", "rooms", "age", "district"], ["rooms", "garden"]])
@pytest.mark.usefixtures("quietly")
def test_kriging(houses, names, k):
    X, y = houses[0][names][:240], houses[1][:240]
    queries = houses[0].assign(area=houses[0]["area"] * 1.5)[names][240:]
    row_weights = np.random.default_rng(1).uniform(0.5, 2, 240)
    model = AutoKNNRegressor(n_neighbors=k).fit(X, y, row_weights)
    k = k or model.best_params_["n_neighbors"]
    learned, trend, gaps = model.fitted_.learned, np.zeros(300), []
    slopes = iter(learned.trend.slopes[:, 0])
    numbers = [np.append(X[name], queries[name]) for name in names if name != "district"]
    scaled = [z_and_rank(cells[:240], cells) for cells in numbers]
    trend += sum(np.clip(z, z[:240].min(), z[:240].max()) * next(slopes) for z, _ in scaled)
    trend += sum(rank * next(slopes) for _, rank in scaled)
    for cells, (z, rank), weights in zip(numbers, scaled, learned.weights.T, strict=False):
        flags = np.isnan(cells) * (np.arange(300) < 240) * 1.0  # A rare blank matches no query's.
        coordinates = zip((z, rank, flags), weights, strict=True)
        gaps += [weight * abs(x[:, None] - x) for x, weight in coordinates]
    if "district" in names:
        districts = np.append(X["district"], queries["district"])
        trend += sum((districts == level) * next(slopes) for level in sorted(set(districts)))
        gaps.append(learned.weights[0, -1] * (districts[:, None] != districts))
    gaps.append(learned.trend_weight * abs(trend[:, None] - trend) / learned.trend_spread)
    distances, expected = np.sum(gaps, axis=0), []
    covariances = oracle.covariance(np.stack(gaps, axis=-1), learned.rate, learned.mix)

    for query, apart in enumerate(distances[240:, :240], 240):
        near = np.flatnonzero(apart <= np.sort(apart)[k - 1] * 1.0001**0.5 + 1e-12)
        noises = learned.noise * row_weights.mean() / row_weights[near]
        among = covariances[np.ix_(near, near)] + np.diag(noises)
        shares = oracle.kriging_weights(among, covariances[query, near])
        expected.append(shares @ (y[near] + learned.trend.strength * (trend[query] - trend[near])))
    np.testing.assert_allclose(model.predict(queries), expected, rtol=1e-8)
    nearest = np.sort(distances[240:, :240])[:, :3]
    np.testing.assert_allclose(model.kneighbors(queries, 3)[0], nearest, atol=1e-12)


@pytest.mark.parametrize("cuts", [[0.7], [0.45, 0.8]])
@pytest.mark.parametrize("names", [["area", "rooms", "age", "district"], ["rooms", "garden"]])
@pytest.mark.usefixtures("quietly")
def test_kriged_classes(houses, names, cuts):
    X, y = houses[0][names], np.searchsorted(np.quantile(houses[1], cuts), houses[1])[:240]
    X = X.assign(age=X["age"].mask(X.index % 7 == 0)) if "age" in names else X
    row_weights, flags = np.random.default_rng(1).uniform(0.5, 2, 240), np.eye(len(cuts) + 1)[y]
    model = AutoKNNClassifier(n_neighbors=9, class_weight={1: 3}).fit(X[:240], y, row_weights)
    learned, gaps, terms = model.fitted_.learned, [], [[] for _ in range(8)]
    assert not model.ignored_columns_
    for name, weights in zip(names, learned.weights.T, strict=True):
        cells = X[name].to_numpy()
        if name == "district":
            gaps.append(weights[0] * (cells[:, None] != cells))
            terms[7] += [cells == level for level in sorted(set(cells))]
            continue
        z, rank = z_and_rank(cells[:240] * 1.0, cells * 1.0)
        coordinates = zip((z, rank, np.isnan(cells) * 1.0), weights, strict=True)
        gaps += [weight * abs(x[:, None] - x) for x, weight in coordinates]
        terms[0].append(np.clip(z, z[:240].min(), z[:240].max()))
        terms[1].append(rank)
        if name != "garden":
            knots = np.linspace(rank[:240].min(), rank[:240].max(), 6)
            for knot in range(1, 5):
                terms[1 + knot].append(np.interp(rank, knots, np.eye(6)[knot]))
        terms[6] += [np.isnan(cells)] * (name == "age")
    terms = np.column_stack([term for kind in terms for term in kind])
    trend = expit(terms @ learned.trend.slopes + learned.trend.intercepts)
    trend /= trend.sum(axis=1, keepdims=True)
    covariances = oracle.covariance(np.stack(gaps, axis=-1), learned.rate, learned.mix)

    voted, steps = [], learned.calibration
    for query, apart in enumerate(np.sum(gaps, axis=0)[240:, :240], 240):
        near = np.flatnonzero(apart <= np.sort(apart)[8] * 1.0001**0.5 + 1e-12)
        fading = np.minimum(rankdata(-apart[near].round(12)) / 4.5, 1)
        noises = learned.noise * row_weights.mean() / (row_weights[near] * fading)
        among = covariances[np.ix_(near, near)] + np.diag(noises)
        shares = oracle.kriging_weights(among, covariances[query, near])
        voted.append(shares @ (flags[near] + learned.adjustment * (trend[query] - trend[near])))

    def rescaled(amounts):
        return amounts / amounts.sum(axis=1, keepdims=True)

    voted = rescaled(np.maximum(voted, 0))
    mixed = (1 - steps.trend_weight) * voted + steps.trend_weight * trend[240:]
    prior = np.average(flags, axis=0, weights=row_weights)
    proba = (1 - steps.smoothing) * rescaled(mixed**steps.power) + steps.smoothing * prior
    expected = rescaled(proba * [1, 3, 1][: len(prior)])
    np.testing.assert_allclose(model.predict_proba(X[240:]), expected, rtol=1e-7)


def test_a_wide_ridge_equals_scikit_learns():
    random = np.random.default_rng(0)
    terms, row_weights = random.normal(size=(20, 3)) @ random.normal(size=(3, 50)), np.ones(20)
    terms += random.normal(0, 0.1, terms.shape)
    outcomes = terms[:, :2] + random.normal(size=(20, 2))
    expected = ridge_without(
        None, terms, outcomes, row_weights, best_penalty(terms, outcomes, row_weights)
    )
    np.testing.assert_allclose(
        fit_ridge(terms, outcomes, row_weights, 3.0).slopes, expected.coef_.T
    )


def test_weights_are_the_root_of_mutual_information_less_its_bias(monkeypatch):
    monkeypatch.setattr(relevance, "_MOST_PAIRED", 0)
    monkeypatch.setattr(relevance, "_g_of_amounts", lambda *_: 0.0)
    random = np.random.default_rng(0)
    X = random.normal(size=(1000, 3))
    y = X @ [0.9, 0.6, 0.3] + random.normal(size=1000)

    def shared(cells):
        return np.maximum(1 - abs((rankdata(cells)[:, None] - 0.5) / 1000 * 12 - np.arange(13)), 0)

    freedom = ((shared(y) ** 2 / shared(y).sum(axis=0)).sum() - 1) ** 2
    tables = [shared(x).T @ shared(y) for x in X.T]
    g = np.array([chi2_contingency(table, lambda_=0).statistic for table in tables]) - freedom
    roots = g / np.sqrt(g + np.sqrt(2 * freedom))
    weights = list(AutoKNNRegressor(adjust=False).fit(X, y).column_weights_.values())
    np.testing.assert_allclose(weights, roots / roots.max())
