"""What is learned about ordinary data."""
