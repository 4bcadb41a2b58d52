"""Validation by pandera: its schemas in, its checks as the judge, every failing row out."""
