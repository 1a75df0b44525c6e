"""The check of a whole table, which lists the cells, rows and columns that deserve a look."""
