"""The columns of a fitted estimator, as its user sees them."""

from vecinos.data.columns.base import Column
from vecinos.display import Shown


class ColumnsTuple(Shown, tuple[Column, ...]):
    """An estimator's `columns_`, which prints a line for each column and not every level."""
