"""A kNN that learns its own distance and vote. `learning` lists the steps."""
