"""The local page on which people label a sheet."""
