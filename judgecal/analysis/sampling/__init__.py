"""Which outputs people should label."""
