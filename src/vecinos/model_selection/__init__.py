"""From options and rows to a fitted model: folds, cross-validation, the choice, importance.

`training.train` is the way in. `predicting` has the results that need held-out predictions.
"""
