"""Whether a batch is out of the ordinary."""
