"""The search methods, and the choice between them.

A method proposes candidates for each query, with a lower bound on the distance of every other
point. `search.candidates` defines that interface. From the simplest:

    brute_force     measures every point in float64
    quantized_scan  measures every point on small integer codes
    kd_tree         measures only the points in nearby boxes, on codes or in float64
    filtered_scan   scans bytes or principal components, then measures the survivors in float64
    sparse          searches sparse rows through an inverted index; it needs no verification

The methods on codes get them from `quantizer`, and compare them with `integer_loops`. The trees
sort their points by `kd_order`. `planner` estimates each method's cost, and builds the cheapest.
"""
