"""The search methods, and the choice between them.

A method proposes candidates for each query, with a lower bound on the distance of every other
point. `search.candidates` defines that interface.

    brute_force    measures every point in float64
    kd_tree        searches a tree whose leaves hold small integer codes
    planner        decides whether the queries repay a tree, and how it should hold its points
    sparse         searches sparse rows through an inverted index; it needs no verification

A tree's points may first go through a `rotation`. `tree_building` sorts them by `kd_order`, and
encodes them with the `quantizer`. `traversal` takes queries to the blocks that they need, and
`block_search` searches one block with the `integer_loops`, and offers its `hits`. `tree_arrays` has
the types that those share.
"""
