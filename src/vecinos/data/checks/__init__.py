"""The checks of a table: what in it would flatter a score, or mislead a model.

Each check judges values and names, never the order of the rows, and returns what it found. A check
of one column takes its distinct values and their counts, which can be added up across partitions.
"""
