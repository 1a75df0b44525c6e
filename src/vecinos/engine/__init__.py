"""The engine: exact nearest-neighbour search on arrays. It knows nothing of frames or targets.

    distances  fits a `Metric` from a `MetricSpec` and column statistics, and measures with it
    search     answers a `Request` with `Neighbors`; a `FoldSearch` serves cross-validation
    points     `Points`, which stores the training rows in the narrow type that they came in
    kriging    solves each query's kriging weights, for the Auto regressor
    simd       vector operations for Numba, and how kernels are compiled and cached

Design
------
A search has three independent steps.

1. A method proposes *candidates* for each query, with a *lower bound*: every point that is not
   a candidate is at least that far away.
2. The candidates are *verified*: measured in float64, by the same loop whatever the method, and
   sorted.
3. If the k-th neighbour and all that tie with it are nearer than the lower bound, none can be
   missing. Otherwise the query is searched again, within the distance of its k-th candidate.

So a method is free to round, guess and skip, provided that its lower bound is true. The choice of
method changes the time and never the answer, and no distance matrix is ever held.

Glossary
--------
values            rows as the caller encodes them: a category is a code, and a blank is NaN
point             a row after `Metric.embed`; in an index, one point stands for all its duplicates
reduced distance  a cheaper number that sorts as the distance does, such as its square
coarse distance   a plain norm that integer loops can compute, and that bounds the true distance
code              a coordinate rounded to a small integer; one unit of a code is a *step*
score             a method's integer stand-in for a distance, by which it ranks its candidates
kernel            a compiled function that Python calls; see `simd.compiler`
lane              one element of a vector register; each lane works on a different point
panel             a few points stored column by column, so that a vector load reads one column
strip             32 points or boxes stored in the same way, as codes
tile              the scores of two queries against one strip, held in registers
leaf, block       a tree's strip of points, and 32 of those, which share a frame
frame             the origin and the step from which a block's codes are taken
hit               a point that its codes cannot rule out
pilot             a sample query, measured only in order to plan a tree

To add a distance, see the docstring of `distances`.
"""
