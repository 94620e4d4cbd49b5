"""The release, which every result records."""

__version__ = "0.3.0.dev0"
