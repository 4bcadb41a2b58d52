"""Every source becomes the same schema-typed chunks."""
