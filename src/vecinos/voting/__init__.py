"""From sorted neighbours to a prediction: who votes, with what weight, and who wins."""
