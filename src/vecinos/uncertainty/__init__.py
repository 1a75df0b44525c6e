"""How far to trust a prediction: intervals, sets of classes, and rows far from training."""
