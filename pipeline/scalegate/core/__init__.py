"""The plain values that every stage shares."""
