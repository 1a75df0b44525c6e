"""Filling the blanks of a table from its nearest rows."""
