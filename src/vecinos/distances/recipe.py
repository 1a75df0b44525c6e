"""The flat array of numbers that tells the kernels which distance to take, and how.

A header of `HEADER` numbers is followed by `TERM` numbers for each column of the points.
"""

import numpy as np
from numpy.typing import ArrayLike

# The header: which inner step, how many columns, when two numbers count as the same, whether
# blanks are to be filled in, and then the step's own constants.
STEP, COLUMNS, ROUNDING, GRAIN, FILLS, CONSTANTS = range(6)
HEADER = 11
EUCLIDEAN, MANHATTAN, CHEBYSHEV, MINKOWSKI, GOWER, BITS = range(6)

# A column's term: its role, what its difference is multiplied by, what a mismatch costs,
# and the value that fills a blank or, if blanks are not filled in, what one costs.
ROLE, FACTOR, WEIGHT, BLANK = range(4)
TERM = 4
NUMBER, CATEGORY, PRESENCE = range(3)

EPSILON = float(np.finfo(np.float64).eps)


def write_recipe(
    step: int,
    roles: np.ndarray,
    factors: ArrayLike,
    weights: ArrayLike,
    blanks: ArrayLike = 0.0,
    constants: tuple[float, ...] = (),
    rounding: float = 2 * EPSILON,
    grain: float = 0.0,
    fills: bool = False,
) -> np.ndarray:
    """Two points are at distance zero if each |x - q| is at most rounding * (|x| + grain).

    A table of factors, with a line for each query, gives a table of recipes.
    """
    recipe = np.zeros((*np.shape(factors)[:-1], HEADER + TERM * len(roles)))
    header = step, len(roles), rounding, grain, fills, *constants
    recipe[..., : len(header)] = header
    for place, part in enumerate((roles, factors, weights, blanks)):
        part_of(recipe, place)[:] = part
    return recipe


def part_of(recipe: np.ndarray, place: int) -> np.ndarray:
    """One part of every column's term, of one recipe or of a table of them."""
    return recipe[..., HEADER + place :: TERM]
