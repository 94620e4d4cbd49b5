"""The `Dataset` and its parts: checked, integer-coded records. `ingest` builds them from files."""
