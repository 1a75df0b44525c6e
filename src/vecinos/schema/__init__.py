"""What a column is, for readers and features alike."""
