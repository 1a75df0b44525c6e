"""Exact neighbour search, in three steps that know little of one another.

1. A method shortlists some rows for each query, and gives a floor: every row left off the
   list is at least that far away. `screen` compares 16-bit sketches of all rows, and `boxes`
   lets it skip far ones. In float64, `tree` visits the near rows and `scan` every row.
2. `ranking` measures the listed rows in float64 and sorts them.
3. `index` accepts a query when all that could vote lie below its floor. The others go round
   again with a longer list, and in the end with a list of every row.

So a method may guess, round and cut corners as it likes, as long as its floor is true, and
the answer never depends on which method ran.
"""
