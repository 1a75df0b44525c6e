"""The estimators: thin wrappers, in scikit-learn's style, around a `FittedKNN`."""
