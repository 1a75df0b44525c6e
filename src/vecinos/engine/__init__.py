"""The engine: exact nearest-neighbour search on arrays. It knows no frames or targets.

    distances  fits a `Metric` from a `MetricSpec` and column statistics, and measures with it
    search     finds `Neighbors` with an `Index`, or for cross-validation with a `FoldSearch`
    points     `Points`, the training rows in as narrow a type as they came in
    simd       vector operations for Numba, and how kernels are compiled and cached

Design
------
A search has three steps, which know little of one another.

1. A method proposes *candidates* for each query, with a *lower bound*: every point that is not
   a candidate is at least that far away.
2. The candidates are *verified*: measured in float64, by the same loop whatever the method, and
   sorted.
3. If the k-th neighbour and all that tie with it are nearer than the lower bound, none can be
   missing. Otherwise the query is searched again for more candidates, and in the end for all.

So a method may round, guess and skip as it likes, provided that its lower bound is true. The
choice of method changes the time and never the answer, and no distance matrix is ever held.

Words
-----
values            rows as the caller encodes them: a category is a code, and a blank is NaN
point             a row after `Metric.embed`; in an index, one point stands for all its duplicates
reduced distance  a cheaper number that sorts as the distance does, such as its square
panel             a few points stored column by column, so that a vector load reads one column
strip             32 points, or boxes, laid out in the same way: a leaf, or a node of a tree
pilot             a query that is searched in order to count a method's work

To add a distance, see the docstring of `distances`.
"""
