"""The distances. Each file holds one whole: what it learns, its inner step and its sketch.

To add one, subclass `base.Distance` and name it in `catalogue.METRICS`. Most need no new
step, since `embed` can reduce them to one that `measure` already has.
"""
