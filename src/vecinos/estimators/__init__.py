"""The textbook method at a given k, in scikit-learn's style."""
