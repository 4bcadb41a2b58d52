"""config.yaml: its keys, how it is loaded, and its JSON Schema."""
