"""`Predictions`, and the scores and statistics of them. An undefined one is NaN."""
