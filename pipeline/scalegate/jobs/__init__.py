"""The two jobs, fitting and judging a batch, and the engine that maps their scans over a table."""
