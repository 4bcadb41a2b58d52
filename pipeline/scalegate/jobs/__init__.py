"""The two jobs, fitting and judging a batch, and their forms for data in memory."""
