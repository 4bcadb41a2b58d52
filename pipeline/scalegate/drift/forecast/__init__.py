"""What to expect of the next batch, and of each segment in it."""
