"""The fitted model, and what follows from it.

A `FittedKNN` reads queries by its `Schema`. Its `NeighborIndex` finds their `Neighbors`, its
`Aggregator` turns those into `Predictions`, and its `Decision` settles the class.
"""
