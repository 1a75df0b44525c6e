"""The thresholds that the kinds of column and the checks of a table share."""

LEAST_ROWS = 30  # In a smaller table, it is no surprise if all the values of a column differ.
NEARLY_ALL = 0.9  # This proportion of the cells counts as all of them, allowing for slips.
FEW_VALUES = 10  # With no more distinct values than this, numbers may be codes or classes.
