"""Scores and statistics of predictions. An undefined one is NaN."""
