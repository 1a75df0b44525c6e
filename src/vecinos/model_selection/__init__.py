"""From options and rows to a fitted model: folds, cross-validation, tuning and evaluation.

Start reading at `training.train`.
"""
