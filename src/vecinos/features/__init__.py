"""From the user's frames and arrays to one table of float64 values. Frames stop here."""
