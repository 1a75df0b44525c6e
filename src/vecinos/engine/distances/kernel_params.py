"""Kernel parameters: one float64 array that tells the compiled loops which distance to take.

Passing an array, and not a function or an object, lets each kernel be compiled once for all
metrics. It has a header of `HEADER_SIZE` numbers, and then `COLUMN_SIZE` numbers for each column.
"""

import numpy as np
from numpy.typing import ArrayLike

# Positions in the header. The arguments of `pack_params` explain them.
LOOP, N_COLUMNS, RTOL, RTOL_OFFSET, FILLS_BLANKS, CONSTANTS = range(6)
HEADER_SIZE = 11  # leaves room for six constants

# Positions among the numbers of one column.
ROLE, FACTOR, WEIGHT, BLANK = range(4)
COLUMN_SIZE = 4

# The values of LOOP, each a branch of `measure.measure`.
EUCLIDEAN, MANHATTAN, CHEBYSHEV, MINKOWSKI, GOWER, BIT_RATIO = range(6)


# The planner's estimates of how many nanoseconds a loop takes for one coordinate of one point.
USUAL_NS_PER_CELL = 0.15
NS_PER_CELL = {MINKOWSKI: 20.0, GOWER: 0.3, BIT_RATIO: 1.0}

# The values of ROLE. PRESENCE is a binary column that does not count if it is 0 in both rows.
NUMBER, CATEGORY, PRESENCE = range(3)

EPSILON = float(np.finfo(np.float64).eps)


def pack_params(
    loop: int,
    roles: np.ndarray,
    factors: ArrayLike,
    weights: ArrayLike,
    blanks: ArrayLike = 0.0,
    constants: tuple[float, ...] = (),
    rtol: float = 2 * EPSILON,
    rtol_offset: float = 0.0,
    fills_blanks: bool = False,
) -> np.ndarray:
    """Build the array. Factors of shape (queries, columns) give one array for each query.

    Parameters
    ----------
    loop : the inner loop to run.
    roles : for each column, NUMBER, CATEGORY or PRESENCE.
    factors : for each column, what the difference of two numbers is multiplied by.
    weights : for each column, what a mismatch of categories costs.
    blanks : for each column, the value that fills a blank if `fills_blanks`, or else its cost.
    constants : whatever else the loop needs.
    rtol, rtol_offset : two points differ by rounding alone, and so are at distance zero, if
        |x - q| <= rtol * (|x| + rtol_offset) in every column. A negative `rtol` turns this off.
    fills_blanks : whether blanks are filled in when candidates are verified. It lets folds with
        different medians share one table of points.
    """
    params = np.zeros((*np.shape(factors)[:-1], HEADER_SIZE + COLUMN_SIZE * len(roles)))
    header = loop, len(roles), rtol, rtol_offset, fills_blanks, *constants
    params[..., : len(header)] = header
    for field, values in enumerate((roles, factors, weights, blanks)):
        column_field(params, field)[:] = values
    return params


def column_field(params: np.ndarray, field: int) -> np.ndarray:
    """Return a view of the ROLE, FACTOR, WEIGHT or BLANK of every column."""
    return params[..., HEADER_SIZE + field :: COLUMN_SIZE]
