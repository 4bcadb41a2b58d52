"""Scalers: an optional curve that reshapes a column, then a centre and a scale."""
