"""Several files' tables as one, in which each row still tells its file."""

from collections.abc import Sequence
from dataclasses import replace
from os.path import commonpath
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from judgecal.io.sheets import is_sheet
from judgecal.io.table import Table
from judgecal.messages import count


def concat_tables(name: str, tables: Sequence[Table], places: Sequence[list[str]]) -> Table:
    """The rows of several tables. `places` has, for each table, where each of its rows is from."""
    frames = [
        table.frame.astype(object).set_axis(own) for table, own in zip(tables, places, strict=True)
    ]
    spelled = {key: text for table in tables for key, text in table.original_names.items()}
    return Table(name, pd.concat(frames), original_names=spelled)


def stack_files(name: str, tables: list[Table], what: str, each_file: str) -> Table:
    """The tables, one below another. `each_file` is the role that a file's name has."""
    files = list(zip(tables, _stems(tables), strict=True))
    named = [_named_rows(table, stem, what, each_file) for table, stem in files]
    whole = concat_tables(name, named, [_places(table, stem) for table, stem in files])
    notices = tuple(notice for table in tables for notice in table.notices)
    message = f"{name} holds {count(len(tables), 'table')}, read as one."
    if each_file == "annotator":
        message += " The verdicts name no agent, so a file that names no annotator is one person's."
    return replace(whole, notices=notices).with_notice("files", message)


def _stems(tables: list[Table]) -> list[str]:
    """The files' names without their endings, and with their folders if two are alike."""
    stems = [Path(table.name).stem for table in tables]
    if len(set(stems)) == len(stems):
        return stems
    paths = [Path(table.name).absolute() for table in tables]
    root = commonpath([path.parent for path in paths])
    return [path.relative_to(root).with_suffix("").as_posix() for path in paths]


def _named_rows(table: Table, stem: str, what: str, each_file: str) -> Table:
    named: dict[str, Any] = {}
    if not (each_file in table or "agent_a" in table):
        named[each_file] = stem
    if what == "labels" and is_sheet(table):  # Each person fills in a copy of the sheet.
        nameless = {"": stem, "second": f"{stem}, second"}
        people = table.texts("annotator", np.arange(len(table)))
        named["annotator"] = [nameless.get(person, person) for person in people]
    return replace(table, frame=table.frame.assign(**named))


def _places(table: Table, stem: str) -> list[str]:
    return [f"{row} of {stem}{Path(table.name).suffix}" for row in table.frame.index]
