"""The search methods, and the choice between them.

A method proposes candidates for each query, with a lower bound on the distance of every other
point. `search.candidates` defines that interface. From the simplest:

    brute_force     measures every point in float64
    quantized_scan  measures every point on small integer codes
    kd_tree         measures only the points in nearby boxes, on codes or in float64
    filtered_scan   scans bytes or principal components, then measures the survivors in float64
    sparse          searches sparse rows through an inverted index; it needs no verification

They are built from:

    quantizer       rounds numbers to small integers, with a known error
    codebook        encodes whole rows, with their categories and blanks
    integer_loops   the inner loops over those codes
    kd_order        sorts points into the leaves of a k-d tree
    projection      projects points onto their principal components

`planner` chooses a method for a job, from the costs that `estimates` predicts.
"""
