"""Each output's own checklist, read from a column, so that a judge grades one item at a time.

A cell has one item on each line, or is a list of texts or of objects. An object's text is under one
of `TEXT_FIELDS`, as `criterion` is in HealthBench, and its points under one of `POINTS_FIELDS`. An
item with no points is worth 1. The judge is not shown the points.
"""

import ast
import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from judgecal.data.outputs import Outputs
from judgecal.io.column_names import normalise_name
from judgecal.io.table import as_text
from judgecal.io.verdict_columns import is_annotation_column
from judgecal.io.words import parse_number
from judgecal.io.write import unescape_formula
from judgecal.messages import InputError, Message, Notice, listing, quoted
from judgecal.runner.prompts import column_names
from judgecal.stats.arrays import unique_positions

CHECKLIST_RUBRIC = "checklist-item"
TEXT_FIELDS = (
    "text",
    "criterion",
    "criteria",
    "requirement",
    "claim",
    "description",
    "item",
    "part",
)
POINTS_FIELDS = ("points", "weight")
ID_FIELD = re.compile(r"(\w+_)?(id|index|number)")
SERIALISED = re.compile(r"""\[\s*(["'{]|\]$)|\{""")
"""The start of JSON, or of a list as Python prints it. A line may start with '[ ]' or '[a]'."""


def split_by_checklist(outputs: Outputs, name: str) -> tuple[Outputs, list[Notice]]:
    """The outputs once for each item of their checklists, with the columns `part` and `points`."""
    items, table = outputs.items, outputs.items.table
    columns = {normalise_name(each): column for each, column in column_names(table).items()}
    column = columns.get(normalise_name(name))
    if column is None:
        raise InputError(
            "`checklist` names {name}, and {table} has no such column. Its columns are {columns}.",
            name=quoted(name),
            table=table.name,
            columns=table.column_list,
        )
    checklists = []
    for item, row in enumerate(items.row.tolist()):
        try:
            checklists.append(_read_checklist(outputs.cell(column, item)))
        except InputError as error:
            raise InputError(
                "{place}, column {name}: {problem}",
                place=table.location(row),
                name=quoted(name),
                problem=error.message,
            ) from None

    # A label on a whole output, if it were copied, would be read as each of its items'.
    left_out = [
        each
        for each in table.columns
        if each != column and (each in ("part", "points") or is_annotation_column(each))
    ]
    n_parts = np.array([len(checklist) for checklist in checklists])
    output = np.repeat(np.arange(len(items)), n_parts)
    parts_of_output = np.split(np.arange(len(output)), n_parts.cumsum()[:-1])
    # The table keeps the input's order, and the items are sorted.
    in_order = items.item_of_row.tolist()
    part_of_row = np.concatenate([parts_of_output[item] for item in in_order])
    input_rows = np.repeat(np.arange(len(table)), n_parts[in_order])
    frame = table.frame.drop(columns=[column, *left_out]).iloc[input_rows]
    names = {key: each for key, each in table.original_names.items() if key in frame}
    frame = frame.assign(
        part=[text for item in in_order for text in checklists[item]],
        points=[as_text(points) for item in in_order for points in checklists[item].values()],
    )
    rows = unique_positions(part_of_row)[0]
    by_part = table.replace(frame=frame, original_names=names)
    parts = replace(
        items,
        table=by_part,
        item_of_row=part_of_row,
        swapped=np.zeros(len(frame), bool),
        row=rows,
        sides=[items.agent.take(output)],
        task=items.task.take(output),
        run=items.run.take(output),
        part=by_part.coded("part").take(rows),
    )
    message = Message(
        "Not copied from {table}, as they are of whole outputs and not of items: {names}.",
        table=table.name,
        names=listing(map(quoted, table.original_names_of(left_out))),
    )
    return Outputs(parts), [Notice("not_copied", message)] if left_out else []


def _read_checklist(cell: Any) -> dict[str, float]:
    """Each item's points, by its text. An item that is listed twice counts twice."""
    checklist: dict[str, float] = {}
    for text, points in map(_read_item, _entries(cell)):
        if checklist.get(text, 0) * points < 0:
            raise InputError("{text} both earns and loses points. Keep one.", text=quoted(text))
        checklist[text] = checklist.get(text, 0) + points
    if not checklist:
        raise InputError("the checklist is empty. Fill it in, or take out the row.")
    return checklist


def _entries(cell: Any) -> list[Any]:
    """A cell's list, or else its lines."""
    if isinstance(cell, list | tuple | np.ndarray):
        return list(cell)
    text = unescape_formula(as_text(cell))
    if not SERIALISED.match(text):
        return [line for line in text.splitlines() if line.strip()]
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(entries := parse(text), list):
                return entries
    raise InputError(
        "{text} is not a JSON list. Fix it, or write one item on each line.", text=quoted(text)
    )


def _read_item(entry: Any) -> tuple[str, float]:
    """An item's text and its points."""
    fields = entry if isinstance(entry, Mapping) else {"text": entry}
    fields = {normalise_name(str(key)): each for key, each in fields.items() if each is not None}
    text = next((fields[key] for key in TEXT_FIELDS if key in fields), None)
    if not isinstance(text, str) or not text.strip():
        raise InputError(
            "the item {entry} has no text. Give a text, or an object with 'text' and 'points'.",
            entry=quoted(entry),
        )
    stated = next((fields[key] for key in POINTS_FIELDS if key in fields), None)
    if stated is None:
        _refuse_unnamed_points(fields, text)
    points = 1.0 if stated is None else parse_number(as_text(stated))
    if not math.isfinite(points):
        raise InputError(
            "the item {text} has the points {stated}. Write a number, negative for a penalty.",
            text=quoted(text),
            stated=quoted(stated),
        )
    return as_text(text), points


def _refuse_unnamed_points(fields: Mapping[str, Any], text: str) -> None:
    """Raise if an item with no points has a number that may be meant as its points."""
    for key, value in fields.items():
        is_number = value is not text and math.isfinite(parse_number(as_text(value)))
        if is_number and not ID_FIELD.fullmatch(key):
            raise InputError(
                "the item {text} has no 'points', and {key} may be meant. Rename that field, or "
                "add 'points'.",
                text=quoted(text),
                key=quoted(key),
            )
