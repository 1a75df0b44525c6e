"""Choosing k and the other settings by resampling."""
