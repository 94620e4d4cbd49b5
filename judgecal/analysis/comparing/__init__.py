"""Two agents compared: over repeated runs, or from a few counts."""
