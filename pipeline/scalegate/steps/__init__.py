"""What is learned from training rows and then done to values: fences, fills, curves and scalers."""
