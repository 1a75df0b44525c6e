"""Turning a training table into a `Schema` and a `Dataset`. See `reading.read_dataset`."""
