"""The limits that several checks share."""

LEAST_ROWS = 30  # in fewer, values that all differ are no surprise
NEARLY_ALL = 0.9
FEW_VALUES = 10
