"""From the neighbours of a query to its prediction: their weights, and the vote, mean or median."""
