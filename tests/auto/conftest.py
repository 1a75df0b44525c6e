import numpy as np
import pandas as pd
import pytest

from vecinos import AutoKNNClassifier, AutoKNNRegressor


@pytest.fixture
def houses():
    """Mixed columns with blanks and ties, and a price that follows a trend."""
    random, rows = np.random.default_rng(0), 300
    X = pd.DataFrame(
        {
            "area": random.lognormal(4, 0.4, rows),
            "rooms": random.integers(1, 7, rows).astype(float),
            "age": random.uniform(0, 80, rows),
            "district": random.choice(["north", "south", "east", "west"], rows),
            "garden": random.integers(0, 2, rows),
        }
    )
    premium = X["district"].map({"north": 90, "south": 0, "east": 40, "west": 15})
    price = 2 * X["area"] + 20 * X["rooms"] - 1.2 * X["age"] + premium + 50 * X["garden"] + 60
    X.loc[::17, "age"] = np.nan
    return X, (price + random.normal(0, 8, rows)).to_numpy()


@pytest.fixture(params=["classes", "numbers"])
def task(request, houses):
    """An estimator's class, with the houses and a target of its kind."""
    X, price = houses
    if request.param == "numbers":
        return AutoKNNRegressor, X, price
    bands = np.searchsorted(np.quantile(price, [0.45, 0.8]), price)
    return AutoKNNClassifier, X, np.array(["cheap", "fair", "steep"])[bands]


@pytest.fixture
def estimates():
    """A model's probabilities, or its numbers, as (rows, outcomes)."""

    def of(model, X):
        return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)[:, None]

    return of
