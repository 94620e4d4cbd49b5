"""The journal in which the labelling page keeps every label."""

from os import PathLike
from pathlib import Path


def journal_of(sheet: str | PathLike[str]) -> Path:
    """Where the labelling page keeps a sheet's labels, unless it is told otherwise."""
    return Path(sheet).with_suffix(".labels.jsonl")
