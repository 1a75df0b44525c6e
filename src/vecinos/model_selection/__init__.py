"""From options and rows to a fitted model: folds, cross-validation, the choice, evaluation.

`training.train` is the way in.
"""
