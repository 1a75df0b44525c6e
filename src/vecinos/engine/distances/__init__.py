"""The distances. A distance's file holds both what it learns and the loop that measures it.

    base           `MetricSpec`, the user's choices; `Metric` and `CoarseMetric`, the interfaces
    registry       `METRICS`, the table of names, and `fit_metric`
    statistics     the column statistics that a metric is fitted from
    scaling        `SCALINGS`, the ways to put columns on one scale
    kernel_params  the array through which a metric configures the compiled loops
    measure        the one place that runs those loops
    minkowski, gower, binary, embedded: the metrics

Adding a distance
-----------------
Many distances are Euclidean once each row is mapped to other coordinates. Write such a one in
`embedded.py`, as a subclass of `EmbeddedEuclidean` with one method. This one
compares the signed square roots of the values:

>>> import numpy as np
>>> from vecinos.engine.distances.embedded import EmbeddedEuclidean
>>> class Roots(EmbeddedEuclidean):
...     def coordinates(self, scaled: np.ndarray) -> np.ndarray:
...         return np.sign(scaled) * np.sqrt(abs(scaled) * self.spec.weights)

Then give it a line in `registry.METRICS`:

    "roots": MetricEntry(Roots, "Euclidean, between the square roots of the values"),

No other code changes. Blanks, scaling, every search method, cross-validation and explanations
work with it. `Cosine` is a real example, and the tests ask for a line in docs/method.md.

By default the columns are standardised first. A distance that needs them as they are, such as one
between proportions, sets `spoilt_by_scaling = "proportions"`. For values that it cannot take,
`coordinates` raises a `VecinosError`.

Any other distance needs its own loop over the columns, as in `binary.py`. Subclass
`base.Metric`, write the loop beside it, give the loop a number in `kernel_params.py` and a
branch in `measure.measure`. It is then searched by brute force. The rest of `Metric` is
optional, and lets faster methods serve it.
"""
