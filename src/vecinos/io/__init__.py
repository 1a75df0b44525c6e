"""Tables in, from the files that people have, and predictions out."""
