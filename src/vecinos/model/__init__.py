"""The fitted model, and the steps of a prediction.

A `FittedKNN` reads a table as `Queries`. Its index turns those into a `Request` and answers it with
`Neighbors`. A `Collector` of its `Aggregator` turns those into `Predictions`, and its `Decision`
settles the class.
"""

from collections.abc import Callable
from typing import Any

# The package's __init__ sets this to import `vecinos.explain.ahead`, which lies above the model.
load_builder: Callable[[], Any] = object
