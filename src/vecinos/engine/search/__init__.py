"""Exact neighbour search: propose candidates with a lower bound, verify them, and repeat.

request         `Request`: the queries, k or a radius, and the `Eligibility` of the training rows
index           `Index`, which answers a request
rounds          `Searcher`, which searches again for any query that is not verified
grouped         the same outside the query's own group
constrained     the same among the rows that have a query's label, and an earlier time
limited         the same within the query's limits, by a scan of its window or by a filtered search
windows         the limits as intervals, and a tree that finds the rows within them
methods         the ways to propose candidates, and the planner that chooses one
folds           `FoldSearch`, one search that serves every fold of a cross-validation
changed_cells   the neighbours of queries in which one cell has changed
nearest         exactly k rows for each query, or every row within a radius
neighbors       `Neighbors`, the result of a search, and the rule for tied distances
duplicates      identical rows, merged into one point
candidates      what a method returns, and the buffers in which it collects them
verify          exact distances of the candidates, and the test against the lower bound
threads         splitting work into batches, and running them in threads
"""
