"""A pytest plugin that puts our classes in `sklearn.neighbors`, for scikit-learn's own tests."""

import pytest
import sklearn.neighbors

import vecinos.neighbors

EXPECTED_FAILURES = {}

for name in vecinos.neighbors.__all__:
    setattr(sklearn.neighbors, name, getattr(vecinos.neighbors, name))
