"""A pytest plugin that puts our classes in `sklearn.neighbors`, for scikit-learn's own tests."""

import pytest
import sklearn.neighbors

import vecinos.neighbors
from vecinos.neighbors import searches

EXPECTED_FAILURES = {
    "test_auto_algorithm[X3-euclidean-None-kd_tree]": (
        "it reads the private `_fit_method`, and no k-d tree of scikit-learn's is built"
    ),
}

for name in vecinos.neighbors.__all__:
    setattr(sklearn.neighbors, name, getattr(vecinos.neighbors, name))

on_the_engine = set()


@pytest.fixture(autouse=True)
def note_whether_the_engine_searches(request, monkeypatch):
    def noting(search):
        def noted(*arguments):
            on_the_engine.add(request.node.nodeid)
            return search(*arguments)

        return noted

    for kind in searches.DenseSearch, searches.SparseSearch:
        for method in "nearest", "within":
            monkeypatch.setattr(kind, method, noting(getattr(kind, method)))


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := EXPECTED_FAILURES.get(item.name):
            item.add_marker(pytest.mark.xfail(reason=reason, strict=True))


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"{len(on_the_engine)} on the engine")
