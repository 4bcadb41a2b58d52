"""What is wrong with a training table though it passes its schema: copies, broken periods, marks for missing."""
