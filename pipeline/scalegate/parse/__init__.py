"""From cells as people write them to typed values."""
