"""Adding and removing training rows, while all that was learned stays as it is."""
