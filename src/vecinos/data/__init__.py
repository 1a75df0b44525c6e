"""From the user's frames and arrays to a `Schema` and a `Dataset` of float values.

- `tables` gives one view of the user's tables, their cells, and what their names and labels say.
- `columns` has a class for each kind of column.
- `training` types, encodes and cleans the training rows. `read_dataset` is its entry point.
- `checks` finds what in a table would flatter a score or mislead a model.

The modules here hold what a model keeps (`schema`, `dataset`, `partitions`, `folds`), and read
later rows in the same terms (`encoding`, `queries`, `query_notices`, `constraints`).
"""
