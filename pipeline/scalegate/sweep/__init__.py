"""Processing each of a pipeline's batches exactly once."""
