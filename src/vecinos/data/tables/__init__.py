"""Tables as users give them: frames, cells, column names and the spellings of labels."""
