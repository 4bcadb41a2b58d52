"""Which rows and columns a fit learns from, and what is wrong with them though they pass the schema."""
