"""From the user's frames and arrays to a `Schema` and a `Dataset` of float64 values.

`reading.read_dataset` is the one gate for training rows, and `queries.QueryReader` for later ones.
`checks` holds what is looked for in a table, and `cleaning` and `grouping` apply it.
"""
