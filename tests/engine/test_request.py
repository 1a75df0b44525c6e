"""The index's answer to a request against a plain NumPy loop, under every rule of eligibility."""

import itertools
import pickle

import numpy as np
import pytest

from vecinos.engine.points import Points
from vecinos.engine.search import constrained
from vecinos.engine.search.constrained import Keys
from vecinos.engine.search.index import Index
from vecinos.engine.search.neighbors import count_with_ties
from vecinos.engine.search.request import Eligibility, Request

RULES = ("same", "earlier", "own row", "own group")
COMBINATIONS = [set(some) for n in range(5) for some in itertools.combinations(RULES, n)]


class Problem:
    """A random table, and queries at or near some of its rows, with a few of them skipped."""

    def __init__(self, rules, seed, has_copies):
        random = np.random.default_rng([seed, COMBINATIONS.index(rules)])
        n_rows, self.rules = int(random.choice([40, 400, 900])), rules
        self.values = random.normal(size=(n_rows, 3))
        self.labels = random.choice([-1, 0, 1, 2], n_rows, p=[0.02, 0.7, 0.25, 0.03])
        self.times = np.where(random.random(n_rows) < 0.02, np.nan, random.integers(0, 20, n_rows))
        self.groups = np.minimum(random.integers(0, n_rows // 3, n_rows), n_rows // 4)
        if has_copies:
            self.values = np.rint(self.values) + 0.0
            copied = random.integers(0, n_rows // 8, n_rows)
            for name in ("values", "labels", "times", "groups"):
                setattr(self, name, getattr(self, name)[copied])
        self.rows = random.integers(0, n_rows, 60)
        self.queries = self.values[self.rows] + random.choice([0, 0, 0.5], (60, 3))
        self.skipped = random.random(60) < 0.1
        self.k, self.tolerance = int(random.choice([1, 4, 30])), random.choice([0, 0.05])
        self.radii = random.choice([0.1, 0.9, 2.1, np.inf], 60)

    def keys(self):
        if not self.rules & {"same", "earlier"}:
            return None
        labels = self.labels * ("same" in self.rules)
        return Keys(labels, self.times if "earlier" in self.rules else None)

    def index(self, fitted):
        groups = self.groups if "own group" in self.rules else None
        metric = fitted(self.values, "euclidean")
        return Index(metric, Points(self.values), keys=self.keys(), groups=groups)

    def eligibility(self):
        return Eligibility(
            keys=self.keys() and self.keys().take(self.rows),
            own_rows=self.rows if "own row" in self.rules else None,
            own_groups=self.groups[self.rows] if "own group" in self.rules else None,
        )

    def expected(self, query, by_radius):
        """Return the rows that are the query's neighbours, and its distance from every row."""
        row = self.rows[query]
        masks = {
            "same": (self.labels == self.labels[row]) & (self.labels >= 0),
            "earlier": self.times < self.times[row],
            "own row": np.arange(len(self.values)) != row,
            "own group": self.groups != self.groups[row],
        }
        eligible = np.ones(len(self.values), bool)
        for rule in self.rules:
            eligible &= masks[rule]
        distances = np.linalg.norm(self.values - self.queries[query], axis=1)
        if by_radius:
            reach = self.radii[query]
        else:
            kth = np.sort(distances[eligible])[: self.k].max(initial=0)
            reach = kth * (1 + self.tolerance) ** 0.5 * (1 + 1e-12)
        return np.flatnonzero(eligible & (distances <= reach) & ~self.skipped[query]), distances


def answer(index, request):
    """Return, for each query that is visited, its neighbours as {point: (count, distance)}."""
    answers = {}

    def visit(positions, found):
        if request.radii is None:
            lengths = count_with_ties(found, np.array([request.k]), request.tolerance)
            near = np.arange(found.points.shape[1]) < lengths
        else:
            near = found.distances <= request.radii[positions, None]
        for at, query in enumerate(positions.tolist()):
            assert query not in answers
            points, distances, counts = (
                part[at, near[at] & (found.counts[at] > 0)] for part in found
            )
            answers[query] = dict(zip(points, zip(counts, distances, strict=True), strict=True))

    index.search(request, visit, 2)
    return answers


def assert_equals_the_loop(problem, index, by_radius):
    size = (
        {"radii": problem.radii} if by_radius else {"k": problem.k, "tolerance": problem.tolerance}
    )
    request = Request(
        problem.queries, eligibility=problem.eligibility(), skipped=problem.skipped, **size
    )
    answers, point_of = answer(index, request), index.duplicates.group_of
    assert not problem.skipped[list(answers)].any()
    for query in range(len(problem.queries)):
        rows, distances = problem.expected(query, by_radius)
        points, first, counts = np.unique(point_of[rows], return_index=True, return_counts=True)
        found = answers.get(query, {})
        assert sorted(found) == points.tolist()
        assert [found[point][0] for point in points] == counts.tolist()
        np.testing.assert_allclose([found[point][1] for point in points], distances[rows[first]])


@pytest.mark.parametrize("by_radius", [False, True], ids=["k", "radius"])
@pytest.mark.parametrize("has_copies", [False, True], ids=["distinct", "copies"])
@pytest.mark.parametrize("rules", COMBINATIONS, ids=lambda rules: "+".join(sorted(rules)) or "none")
def test_the_answer_is_the_nearest_eligible_rows(fitted, rules, has_copies, by_radius, monkeypatch):
    for seed in range(3):
        # Without this, such small tables would never give a block a searcher of its own.
        monkeypatch.setattr(constrained, "_PAIRS_WORTH_A_SEARCH", [2**17, 1, 2**17][seed])
        problem = Problem(rules, seed, has_copies)
        index = problem.index(fitted)
        if seed == 1:
            index.build(2)
        assert_equals_the_loop(problem, index, by_radius)


def test_a_pickled_index_gives_the_same_answer(fitted):
    problem = Problem(set(RULES), 0, has_copies=False)
    index = problem.index(fitted)
    assert_equals_the_loop(problem, index, by_radius=False)
    assert_equals_the_loop(problem, pickle.loads(pickle.dumps(index)), by_radius=False)
