"""Exact neighbour search: propose candidates with a lower bound, verify them, and repeat.

    index           `Index`, which repeats a search until every query is verified
    planner         the choice of a method, with `estimates` from trials on a sample
    folds           `FoldSearch`, one search that serves every fold of a cross-validation
    changed_cells   the neighbours of queries in which one cell has changed
    nearest         exactly k rows for each query
    radius          every row within a distance of each query
    sparse          both of those for sparse rows, through an inverted index
    neighbors       `Neighbors`, the result of a search, and the rule for tied distances
    duplicates      identical rows, merged into one point
    candidates      what a method returns, and the buffers in which it collects them
    verify          exact distances of the candidates, and the test against the lower bound
    threads         running kernels over chunks of queries

The methods, from the simplest:

    brute_force     every point, in float64
    quantized_scan  every point, in int16; with `quantizer`, `codebook` and `integer_loops`
    kd_tree         the near points, in int16 or in float64; with `kd_order`
    filtered_scan   every point, in bytes or by its `projection`, and then the near ones in float64
"""
