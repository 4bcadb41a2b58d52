"""Statistics that merge exactly, so that no result depends on chunk size, order or worker count."""
