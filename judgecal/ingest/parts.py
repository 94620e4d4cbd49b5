"""Rows that are the parts of outputs: how they are recognised, completed and rolled up.

`with_part_roles` looks at a table that was just mapped. `complete_parts` then applies the rules for
parts that are missing or worth nothing, and `items_with_parts` gives each item its points.

A part worth 0 is left out. One that only other outputs on the task have is unscored, unless
`parts_of` is `output` or no part is shared. Points may be beside the labels, if those cover every
part. Any other column of the labels or outputs that may hold points is refused, and never ignored.
"""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from judgecal.checks import check_choice
from judgecal.data.items import Items, combined_key, find_items, is_pairwise, row_ids, unique_rows
from judgecal.data.options import ValueOptions
from judgecal.data.outcomes.cells import classify_cell, value_key
from judgecal.data.outcomes.direction import PASS_FAIL_WORDS
from judgecal.data.parts import Parts
from judgecal.ingest.keys import WITHIN_TASK_ROLES, is_unique, n_distinct
from judgecal.ingest.roles import list_columns, rename_columns, set_aside_name, with_columns_notice
from judgecal.ingest.values import ParsedColumn, value_mapping
from judgecal.ingest.weights import columns_only_in, spare_number_columns
from judgecal.io.column_names import has_word, is_id_name, name_words
from judgecal.io.nested_json import SAMPLED_RECORDS
from judgecal.io.sources import ROLES, Source
from judgecal.io.table import Table
from judgecal.io.words import PASSES, parse_number
from judgecal.messages import AmbiguousError, InputError, Message, Notice, Option, count, quoted
from judgecal.stats.arrays import Floats, Ints, sum_by, unique_inverse, unique_positions

POINTS_WORDS = {"points", "point", "pts", "weight", "weights", "worth", "importance", "marks"}
PART_WORDS = {"part", "turn", "claim", "requirement", "checklist", "rubric", "step"}
KEPT_FOR_MISSING_PART = ("task", "agent", "run", "cluster", "judge", "criterion", "weight")
LISTED_FIELD = re.compile(r"""[{,]\s*["']([^"']+)["']:""")
"""The name of a field, in a cell that holds a list of objects."""
NO_POINTS = Option("columns", {"points": ""}, of_source=True)


# Which columns hold the parts and their points


def with_part_roles(table: Table, source: Source) -> Table:
    """Read a checklist's criteria as parts, or ask where the rows may be parts.

    Criteria are parts without a question if they have `points`, and differ from task to task.
    """
    if "verdict" not in table or is_pairwise(table) or source.columns.get("part") == ("",):
        return table
    output = _output_column(table, source)
    part = _column_within_outputs(table, source, output)
    if part == "part":
        _check_grades_are_of_parts(table)
    if part is None or (part == "part" and "points" in table):
        return table
    points = None if "points" in source.columns else _points_column(table, output, part)
    if part == "part" and not points:
        return table
    has_points = points == "points" or any(source.columns.get("points", ()))
    if part == "criterion" and has_points and _differ_by_task(table, part):
        clause = f"{list_columns(table, [part])} names the parts of each output"
        _check_grades_are_of_parts(table)
        return with_columns_notice(rename_columns(table, {part: "part"}), [clause])
    if has_points or points:
        raise _parts_question(table, output, part, points)
    is_unread = output == "task" and part != "criterion"
    if is_unread or (output != "task" and _are_uneven_parts(table, output, part)):
        raise _parts_question(table, output, part, None)
    return table


def _check_grades_are_of_parts(table: Table) -> None:
    """Refuse a grade of the whole output, such as `passed`, beside a column of what is met."""
    grades = [column for column in ("verdict", "label", "met") if column in table]
    names = dict(zip(grades, table.original_names_of(grades), strict=True))
    met = next((column for column in grades if names[column].lower() == "met"), None)
    if met is None:
        return
    _, output = unique_inverse(combined_key(*map(table.coded, ("task", "agent", "run"))))
    for role in ("verdict", "label"):
        is_other = names.get(role, role) != role and role != met
        if (
            is_other
            and table.coded(role).is_constant_within(output)
            and not table.coded(met).is_constant_within(output)
        ):
            raise InputError(
                "{table}: {column} is the same on every part of an output, so it grades no part. "
                "If {met} holds the judge's grades, give {option} in its place.",
                table=table.name,
                column=quoted(names[role]),
                met=quoted(names[met]),
                option=Option("columns", {"verdict": names[met], "label": ""}, of_source=True),
            )


def _output_column(table: Table, source: Source) -> str:
    """The tasks or, if an id was found to repeat as a conversation's does, that id."""
    if "part" in table or "criterion" in table or "task" in source.columns:
        return "task"
    if table.original_names.get("cluster", "cluster").lower() != "cluster":
        return "cluster"
    if table.original_names.get("task", "").lower() == "task":
        return "task"
    ids = [key for key, name in table.original_names.items() if key in table and is_id_name(name)]
    is_read_as_part = "task" not in table.original_names or any(map(_is_points_name, table.columns))
    repeating = (key for key in ids if key not in ROLES and _groups_tasks(table, key))
    return next(repeating, "task") if is_read_as_part else "task"


def _groups_tasks(table: Table, column: str) -> bool:
    n_tasks = n_distinct(table, ["task"])
    return 1 < n_distinct(table, [column]) < n_tasks == n_distinct(table, ["task", column])


def _column_within_outputs(table: Table, source: Source, output: str) -> str | None:
    """The column that tells apart the rows of one output, unless the user said what it is."""
    if "part" in table:
        return "part"
    if "criterion" in table:
        is_read = "criterion" in table.original_names and "criterion" not in source.columns
        return "criterion" if is_read else None
    if "cluster" in source.columns:
        return None
    ids = [role for role in (output, *WITHIN_TASK_ROLES) if role in table]
    taken = {*ROLES} - {"task"} | {output}
    free = {key: name for key, name in table.original_names.items() if key in table}
    free = {key: name for key, name in free.items() if key not in taken}
    named = [key for key, name in free.items() if has_word(name, {*PART_WORDS, "item"})]
    if any(map(_is_points_name, table.columns)):
        named += [key for key in free if not _is_points_name(key)]
    if not named or is_unique(table, ids):
        return None
    return next((key for key in named if is_unique(table, [*ids, key])), None)


def _is_points_name(column: str) -> bool:
    return has_word(column, POINTS_WORDS)


def _points_column(table: Table, output: str, part: str) -> str | None:
    """A column named as points whose numbers differ within outputs. Points earned are grades."""
    for column in sorted(filter(_is_points_name, table.columns), key=lambda key: key != "points"):
        numbers = [parse_number(text) for text in table.coded(column).names if text]
        if np.isnan(numbers).any():
            continue
        varies = n_distinct(table, [output, column]) > n_distinct(table, [output])
        n_parts = n_distinct(table, [output, part])
        if varies and n_distinct(table, [output, part, column]) == n_parts:
            return column
    return None


def _differ_by_task(table: Table, column: str) -> bool:
    """Whether a typical value of the column is on under half of the tasks."""
    n_possible = n_distinct(table, ["task"]) * n_distinct(table, [column])
    return 2 * n_distinct(table, ["task", column]) < n_possible


def _are_uneven_parts(table: Table, output: str, column: str) -> bool:
    """Whether rows are named as parts, and their plain mean would weight the outputs unequally."""
    if PART_WORDS.isdisjoint(name_words(table.original_names[column])):
        return False
    _, code = unique_inverse(combined_key(*map(table.coded, ("agent", output, "run"))))
    return bool(np.ptp(np.bincount(code)))


def _parts_question(table: Table, output: str, part: str, points: str | None) -> AmbiguousError:
    roles = {"task": output} if output != "task" else {}
    roles |= {} if part == "part" else {"part": part}
    roles |= {"points": points} if points else {}
    as_parts = {role: table.original_names_of([column]) for role, column in roles.items()}
    doubt = Message(
        "{table}: {part} may name the parts of an output{worth}. Each output would then get one "
        "score.",
        table=table.name,
        part=list_columns(table, [part]),
        worth=f", and {list_columns(table, [points])} their points" if points else "",
    )
    otherwise = {"points" if part == "part" else "part": [""]}
    return AmbiguousError(doubt, [{"columns": as_parts}, {"columns": otherwise}])


def with_parts_named(labels: Table, verdicts: Table) -> Table:
    """The labels, with `part` as the name of the column that has that role in the verdicts."""
    if "part" not in verdicts or "part" in labels:
        return labels
    name = verdicts.original_names.get("part")
    same = [key for key, own in labels.original_names.items() if own == name and key in labels]
    return rename_columns(labels, dict.fromkeys(same[:1], "part"))


def with_points_from(verdicts: Table, other: Table) -> Table:
    """If the verdicts' parts have no points, take those in the labels or outputs, or refuse."""
    is_settled = "points" in (*verdicts.columns, *verdicts.absent_roles, *other.absent_roles)
    if "part" not in verdicts or is_settled:
        return verdicts
    column = _points_elsewhere(other, verdicts)
    if column is None:
        return verdicts
    if column == "points" and "part" in other:
        ids = [role for role in ("task", "part", "criterion") if role in verdicts and role in other]
        known, wanted = (
            pd.DataFrame({role: table.coded(role).texts() for role in ids})
            for table in (other, verdicts)
        )
        known = known.assign(points=_points(other)).drop_duplicates()
        points = wanted.merge(known, how="left")["points"].to_numpy()
        if len(points) == len(verdicts) and not np.isnan(points).any():
            return verdicts.with_columns({"points": points})
    raise InputError(
        "It seems that {other} gives parts their points, in {column}, and {table} does not. Add a "
        "'points' column there, with a number for every part. If each is worth 1, add {option}.",
        other=other.name,
        column=list_columns(other, [column]),
        table=verdicts.name,
        option=NO_POINTS,
    )


def _points_elsewhere(table: Table, verdicts: Table) -> str | None:
    """The column of labels or outputs that has points: one for each part, or in a checklist."""
    if "part" in table and "task" in table:
        if "points" in table and table.coded("points").names not in ([""], ["1"]):
            return "points"
        own = columns_only_in(table, verdicts)
        unnamed = (key for key in _numbers_for_each_part(table, "part") if key in own)
        return _points_column(table, "task", "part") or next(unnamed, None)
    first_rows = np.arange(min(len(table), SAMPLED_RECORDS))
    for column in table.columns:
        is_flattened = column.count(".") > 1 and _is_points_name(column.rpartition(".")[2])
        cells = [] if column in ROLES else table.texts(column, first_rows)
        fields = {
            field for cell in cells if cell[:1] == "[" for field in LISTED_FIELD.findall(cell)
        }
        if is_flattened or any(map(_is_points_name, fields)):
            return column
    return None


def possible_points_columns(items: Items) -> list[str]:
    """If parts have no points: the columns that could hold them, as the file spells them."""
    table = items.table
    if items.rollup is None or "points" in table:
        return []
    part = "part" if items.parts else set_aside_name("part")
    return table.original_names_of(_numbers_for_each_part(table, part))


def _numbers_for_each_part(table: Table, part: str) -> list[str]:
    """The columns with no role that give each part one number, whatever the agent."""
    ids = ["task", part]
    n_parts = n_distinct(table, ids)
    if n_parts == n_distinct(table, [*ids, "agent", "run"]):  # Any column would fit.
        return []
    return [
        column
        for column in spare_number_columns(table, combined_key(*map(table.coded, ids)))
        if column not in ids and n_distinct(table, ["task"]) < n_distinct(table, ["task", column])
    ]


# Parts that are missing or worth nothing


def complete_parts(verdicts: Table, options: ValueOptions) -> tuple[Table, list[Notice]]:
    """Drop the parts that are worth nothing, and add an unscored row for each missing part."""
    check_choice(options.get("rollup"), "`rollup`", ("share", "all"))
    check_choice(options.get("parts_of"), "`parts_of`", ("task", "output"))
    if "part" not in verdicts:
        if options.get("rollup"):
            verdicts.require("part")
        return verdicts, []
    if is_pairwise(verdicts):
        raise InputError(
            "{table} has parts and pairs. Give the pairs a task for each part, and a 'cluster' "
            "column for the output.",
            table=verdicts.name,
        )
    verdicts.ids("part")
    verdicts, notices = _with_missing_parts(verdicts, options.get("parts_of"))
    is_worthless = _points(verdicts) == 0
    if is_worthless.all():
        raise InputError("Every part in {table} has 0 points. Give it some.", table=verdicts.name)
    if is_worthless.any():
        message = Message(
            "Left out, being worth 0 points: {rows} (first at {place}).",
            rows=count(int(is_worthless.sum()), "row"),
            place=verdicts.location(int(is_worthless.argmax())),
        )
        return verdicts.take(~is_worthless), [*notices, Notice("parts_without_points", message)]
    return verdicts, notices


def without_dropped_parts(labels: Table, verdicts: Table) -> Table:
    """The labels, less those on the parts that `complete_parts` drops from these verdicts."""
    if "part" not in labels or (_points(verdicts) != 0).all():
        return labels
    item, _ = find_items(verdicts.take(_points(verdicts) == 0)).match(labels)
    return labels.take(item < 0)


def _with_missing_parts(table: Table, parts_of: str | None) -> tuple[Table, list[Notice]]:
    """A part is missing from an output if another output on its task has it."""
    ids = row_ids(table)
    output_row, output = unique_positions(combined_key(*ids.agents, ids.task, ids.run))
    part_row, part = unique_positions(combined_key(ids.task, ids.part))
    present, _ = unique_inverse(output * len(part_row) + part)
    n_parts = np.bincount(ids.task.codes[part_row])
    output_task = ids.task.codes[output_row]
    is_incomplete = np.bincount(present // len(part_row)) < n_parts[output_task]
    none_is_shared = len(present) == len(part_row)
    if parts_of == "output" or not is_incomplete.any() or (none_is_shared and not parts_of):
        return table, []
    n_uneven = len(np.unique(output_task[is_incomplete]))
    if not parts_of and "points" not in table and 2 * n_uneven > len(n_parts):
        doubt = Message(
            "{table}: on {tasks}, the outputs have different parts. Each output may have its own, "
            "as with claims, or some rows may be missing from the task's checklist.",
            table=table.name,
            tasks=count(n_uneven, "task"),
        )
        raise AmbiguousError(doubt, [{"parts_of": "output"}, {"parts_of": "task"}])

    outputs = pd.DataFrame({"task": output_task, "output": np.arange(len(output_row))})
    parts = pd.DataFrame({"task": ids.task.codes[part_row], "part": np.arange(len(part_row))})
    due = outputs[is_incomplete].merge(parts)
    missing = due[~np.isin(due["output"] * len(part_row) + due["part"], present)]
    of_output, of_part = output_row[missing["output"]], part_row[missing["part"]]
    frame = table.frame
    added = frame.iloc[of_part].drop(columns=_columns_that_vary(table, part))
    for column in table.columns:
        if column in KEPT_FOR_MISSING_PART or column not in added:
            is_kept = column in KEPT_FOR_MISSING_PART or table.coded(column).is_constant_within(
                output
            )
            if is_kept and column not in ("verdict", "label"):
                added[column] = frame[column].array.take(of_output)
    message = Message(
        "Counted as unscored: {parts} that other outputs on the task have, such as {part} for the "
        "output at {place}. If each output has its own parts, as with claims, add "
        "`parts_of='output'`.",
        parts=count(len(missing), "missing part"),
        part=quoted(ids.part[int(of_part[0])]),
        place=table.location(int(of_output[0])),
    )
    added = added.set_axis(frame.index[of_output])
    return table.replace(frame=pd.concat([frame, added])), [Notice("missing_parts", message)]


def _columns_that_vary(table: Table, part: Ints) -> list[str]:
    """The columns that a missing part cannot take from the same part of another output."""
    return [
        column
        for column in table.columns
        if column in ("verdict", "label")
        or (column != "points" and not table.coded(column).is_constant_within(part))
    ]


def _points(table: Table) -> Floats:
    """Each row's points, which are 1 if the table has none."""
    column = table.coded("points", "1")
    points = column.numbers()
    if not np.isfinite(points).all():
        row = int(np.isfinite(points).argmin())
        raise InputError(
            "{place}: the points are {cell}. Write a number, which is negative for a penalty.",
            place=table.location(row),
            cell=quoted(column[row]) if column[row] else "empty",
        )
    return points


# Items


def items_with_parts(verdicts: ParsedColumn) -> Items:
    """The items of a table of verdicts, with their points if they are parts."""
    items, table = find_items(verdicts.table), verdicts.table
    if "part" not in table:
        return items
    points = _points(table)
    points = points[unique_rows(table, items.item_of_row, points, "points", "part")]
    _, output = unique_inverse(combined_key(items.agent, items.task, items.run))
    if verdicts.outcome.no_mean_reason:
        raise InputError(
            "The parts in {table} are graded in categories, which add up to no score. Say what "
            "each means with `value={{'WORD': 'MEANING'}}`.",
            table=table.name,
        )
    return replace(items, parts=Parts(output, points), rollup="share")


def require_clear_penalties(items: Items, table: Table, role: str, options: ValueOptions) -> None:
    """Ask if a penalty is graded with a word such as pass, which may mean met or avoided."""
    if items.parts is None or not items.parts.is_penalty.any() or role not in table:
        return
    cells, stated = table.coded(role), value_mapping(options.get("value") or {})
    words = [value_key(classify_cell(name).text) for name in cells.names]
    unclear = sorted(PASS_FAIL_WORDS.intersection(words) - stated.keys())
    if not unclear:
        return
    is_unclear = np.isin(words, unclear)[cells.codes] & items.match(table)[1]
    if is_unclear.any():
        row = int(is_unclear.argmax())
        doubt = Message(
            "{place}: a penalty is graded {word}, and a pass may mean that the fault is there or "
            "that it was avoided. If avoided, write 'not met' for it, and 'met' for a fault.",
            place=table.location(row),
            word=quoted(cells[row]),
        )
        as_met = {word: "met" if word in PASSES else "not met" for word in unclear}
        raise AmbiguousError(doubt, [{"value": as_met}])


def part_notices(parts: Parts | None) -> list[Notice]:
    """A warning for outputs that have no positive points."""
    if parts is None or not (is_alone := parts.is_penalty & parts.in_denominator).any():
        return []
    message = Message(
        "{outputs} with penalties and no positive points. Each scores 1 less the share of its "
        "penalty points that it incurs.",
        outputs=count(len(np.unique(parts.output[is_alone])), "output"),
    )
    return [Notice("no_positive_points", message)]


# One grade for each output


def whole_outputs(table: Table) -> Table:
    """The same rows, as if each were about its whole output."""
    return table.rename({"part": set_aside_name("part")})


def all_met(items: Items, column: ParsedColumn, role: str, whole: Table) -> ParsedColumn:
    """On each row: whether its grader found every positive part of the output met, and no penalty.

    A judge fails an output on any one part. An output that people labelled in part counts as
    skipped, since those that they failed early are no random sample.

    Args:
        whole: The `whole_outputs` of the column's table.
    """
    table, parts = column.table, items.parts
    if parts is None or "part" not in table or not len(column.values):
        return replace(column, table=whole)
    if not column.outcome.binary:
        raise InputError(
            "`rollup='all'` needs each part to be met or not. Say which scores count as met with "
            "`pass_at`."
        )
    item, is_penalty = items.match(table)
    grade = np.where(item < 0, np.nan, np.where(is_penalty, 1 - column.values, column.values))
    graders = ("judge", "repeat") if role == "verdict" else ("annotator",)
    _, group = unique_inverse(combined_key(*map(table.coded, ("agent", "task", "run", *graders))))
    rows = unique_rows(table, group * (len(items) + 1) + item + 1, grade, role, "part")
    n_graded = sum_by(group[rows], ~np.isnan(grade[rows]))[group]
    has_failed = sum_by(group, grade < 1)[group] > 0
    is_whole = (item >= 0) & (n_graded == np.bincount(parts.output)[parts.output[item]])
    is_known = is_whole | has_failed if role == "verdict" else is_whole
    is_begun = sum_by(group, column.declined | ~np.isnan(column.values))[group] > 0
    notices = column.notices
    if role == "label" and (is_begun & ~is_known).any():
        message = Message("`rollup='all'` skips the outputs on which some part has no label.")
        notices += (Notice("partly_labelled", message),)
    values = np.where(is_known, ~has_failed, np.nan)
    return ParsedColumn(whole, column.outcome, values, is_begun & ~is_known, notices)
