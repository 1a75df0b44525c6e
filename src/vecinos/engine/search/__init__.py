"""Exact neighbour search: propose candidates with a lower bound, verify them, and repeat.

    index           `Index`, which chooses a method and repeats until every query is verified
    folds           `FoldSearch`, one search that serves every fold of a cross-validation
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
    kd_tree         the near points, in float64; with `kd_order`
    quantized_scan  every point, in int16; with `quantizer` and `integer_loops`
    pruned_scan     the near points, in int16
"""
