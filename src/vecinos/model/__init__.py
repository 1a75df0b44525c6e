"""The fitted model, and the steps of a prediction.

A `FittedKNN` reads a table as `Queries`. Its index turns those into a `Request` and answers it with
`Neighbors`. A `Collector` of its `Aggregator` turns those into `Predictions`, and its `Decision`
settles the class.
"""
