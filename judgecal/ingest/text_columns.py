"""Which columns hold a table's texts: the prompt, the output, the context and the reference.

`with_text_roles` is the last step in reading any table. It names the columns that the user stated
or that their names show, and asks nothing that an audit can do without. A command that shows the
texts to a judge or a person then calls `require_texts`, which asks about the rest.

A pair in one row has two outputs, which become `output_a` and `output_b`.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from judgecal.data.items import Items, is_pairwise
from judgecal.data.outputs import PAIR_OUTPUTS, TEXT_COLUMNS
from judgecal.ingest.columns import SAMPLE_SIZE, ColumnProfile, Columns, profiles
from judgecal.ingest.keys import WITHIN_TASK_ROLES, describes_task, is_unique
from judgecal.ingest.replies import extract_grade
from judgecal.ingest.roles import (
    absent_roles,
    describe_roles,
    rename_columns,
    set_aside_name,
    unassigned_columns,
    with_columns_notice,
    without_absent_roles,
)
from judgecal.io import column_names as vocabulary
from judgecal.io.sheets import is_sheet
from judgecal.io.sources import ROLES, Source
from judgecal.io.table import CodedColumn, Table
from judgecal.io.verdict_columns import COMPUTED_COLUMNS
from judgecal.messages import MAX_CHOICES, AmbiguousError, Message, listing
from judgecal.stats.arrays import evenly_spaced

AUTHOR = r"(chat_?)?bot|assistant|agent|model|ai|llm|system|app|rag|candidate|generated|actual"
ANSWER = r"answer|response|reply|output|completion"
ASKER = r"user|customer|client|student|patient"
QUESTION = r"question|query|prompt|input|request|instruction"
TEXT_NAMES = {
    "prompt": rf"(({ASKER})_(s_)?)?({QUESTION})|({ASKER})_(s_)?(message|text|utterance)",
    "output": rf"(({AUTHOR})_(s_)?)*({ANSWER})|(bot|chat_?bot|assistant)_message|generated_text",
    "context": r"(retriev(ed|al)_)?contexts?|retrieved_(documents?|docs|passages?|chunks)",
    "reference": rf"(expected|reference|ideal|gold(en)?|ground_truth|target)_({ANSWER})",
}
"""Beyond a role's aliases, the names that show it, as words joined by underscores."""
SIDE_NAME = re.compile(r"(?P<stem>.+)_(?P<side>[a-z1-9])")
PAIR_SIDES = (["a", "b"], ["1", "2"])
PHRASE = re.compile(r"[^\W\d]\S*\s+\S|[^\x00-\x7f]{4}")
"""Several words, or a stretch of a script that may have no spaces."""
GRADE_WORD = re.compile(r"\b(pass|fail)(e[sd]|s)?\b|\b((in)?correct|verdict)\b", re.IGNORECASE)
GRADER_WORDS = vocabulary.EITHER_SIDE | vocabulary.EXPLANATIONS | {"judge", "eval", "evaluation"}
N_CHECKED_CELLS = 20
MAX_CATEGORY_VALUES = 10
"""A column with no more short, recurring phrases than this holds categories, not texts."""
ROLE_DESCRIPTIONS = {
    "task": "the task's id",
    "prompt": "the prompt (the question)",
    "output": "the output (the answer to grade)",
}


def source_for_mapping(source: Source) -> Source:
    """The source as `ColumnMapping` takes it: it has no use for a text that is stated as absent.

    The texts come first, so that a column that is stated as the task too keeps that role.
    """
    columns = source.without(*absent_roles(source, TEXT_COLUMNS)).columns
    texts = {role: columns[role] for role in TEXT_COLUMNS if role in columns}
    return replace(source, columns={**texts, **columns})


def with_text_roles(table: Table, source: Source, what: str) -> Table:
    """A mapped table of `verdicts`, `labels` or `outputs`, with its texts named by role too."""
    if what not in ("verdicts", "labels", "outputs") or is_sheet(table):
        return table
    table = without_absent_roles(table, source, TEXT_COLUMNS)
    found: dict[str, str] = {}
    for role in TEXT_COLUMNS:
        if role in source.columns:
            readings = [_stated_columns(table, source.columns[role])]
        else:
            readings = _unambiguous_readings(table, role, is_graded=what != "outputs")
        for columns in readings:
            roles = PAIR_OUTPUTS if role == "output" and len(columns) == 2 else (role,)
            found |= {name: column.key for name, column in zip(roles, columns, strict=False)}

    found = {role: key for role, key in found.items() if role != key}
    if what == "outputs":
        stated = {*source.columns, *(PAIR_OUTPUTS if "output" in source.columns else ())}
        inferred = [role for role in found if role not in stated]
        clauses = describe_roles(table, {role: [found[role]] for role in inferred})
        table = with_columns_notice(table, clauses)
    copies = {role: table.frame[key] for role, key in found.items() if key == "task"}
    table = rename_columns(table, {key: role for role, key in found.items() if key != "task"})
    return table.with_columns(copies) if copies else table


def _stated_columns(table: Table, names: Sequence[str]) -> Columns:
    by_name = {vocabulary.normalise_name(c.name): c for c in profiles(table, table.columns)}
    return [by_name[name] for name in map(vocabulary.normalise_name, names) if name in by_name]


# What names show


def _unambiguous_readings(table: Table, role: str, *, is_graded: bool) -> list[Columns]:
    """The role's column and the two of a pair, each only if there is no doubt about it."""
    named = _named_columns(table, role)
    pair = _named_pair(table) if role == "output" else []
    if not is_graded:
        readings = [[column] for column in named] + ([pair] if pair else [])
        if role in table and ColumnProfile(table, role).words == (role,):
            return []
        if role == "output" and len(readings) > 1:
            raise _question(table, {role: readings})
        return readings if len(readings) == 1 else []
    if role == "output" and "text_hash" in table:  # The texts that were judged are elsewhere.
        return []
    is_clear = role not in table and len(named) == 1 and _fits_beside_grades(named[0], role)
    return [named, pair] if is_clear else [pair]


def _free_columns(table: Table) -> Columns:
    """The file's columns that have no role."""
    graded = {column.name for column in table.grade_columns}
    taken = {*ROLES, *COMPUTED_COLUMNS, *PAIR_OUTPUTS, *map(set_aside_name, TEXT_COLUMNS)}
    keys = [key for key in unassigned_columns(table, {}) if key not in taken]
    return [column for column in profiles(table, keys) if column.name not in graded]


def _is_name_for(role: str, name: str) -> bool:
    name = name.removesuffix("_text") if name != "generated_text" else name
    is_alias = name in vocabulary.alias_tiers(role)[0]
    return is_alias or bool(re.fullmatch(TEXT_NAMES[role], name))


def _named_columns(table: Table, role: str) -> Columns:
    """The columns whose names suggest a role. The prompt may be serving as the task's id."""
    own = [key for key in (role, "task" if role == "prompt" else "") if key in table]
    columns = profiles(table, own) + _free_columns(table)
    return [c for c in columns if c.key == role or _is_name_for(role, "_".join(c.words))]


def _named_pair(table: Table) -> Columns:
    """Two columns such as `answer_a` and `answer_b`. With a third, they are not a pair."""
    by_side = []
    for column in profiles(table, [key for key in PAIR_OUTPUTS if key in table]):
        by_side.append((column.key[-1], column))
    for column in _free_columns(table):
        match = SIDE_NAME.fullmatch("_".join(column.words))
        if match and _is_name_for("output", match["stem"]):
            by_side.append((match["side"], column))
    by_side.sort(key=lambda entry: entry[0])
    is_pair = [side for side, _ in by_side] in PAIR_SIDES
    return [column for _, column in by_side] if is_pair else []


# What cells show


def _fits_beside_grades(column: ColumnProfile, role: str) -> bool:
    """Whether a column is what its name says, and not a label or the judge's own reply."""
    table = column.table
    grades = profiles(table, [key for key in ("verdict", "label") if key in table])
    if role == "reference":
        return not column.may_hold_grades_like(grades)
    if role != "output":
        return True
    names_the_judge = any(column.has_word(vocabulary.JUDGES & set(g.words)) for g in grades)
    could_be_other = names_the_judge or _reads_as_reply(column) or _is_same_for_agents(column)
    return _holds_phrases(column) and not could_be_other


def _mostly(column: ColumnProfile, test: Callable[[str], object]) -> bool:
    """Whether most of some evenly spaced, filled cells pass a test."""
    cells = [cell for cell in column.sample if cell]
    cells = cells[:: max(len(cells) // N_CHECKED_CELLS, 1)]
    return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)


def _holds_phrases(column: ColumnProfile) -> bool:
    return _mostly(column, PHRASE.search)


def _reads_as_reply(column: ColumnProfile) -> bool:
    """Whether its cells give a grade, or use the words of the verdicts."""
    verdicts = {cell.lower() for cell in ColumnProfile(column.table, "verdict").sample}
    words = {word for word in verdicts if len(word) > 1 and not word.isdigit()}

    def gives_grade(cell: str) -> object:
        has_word = not words.isdisjoint(re.findall(r"\w+", cell.lower()))
        return has_word or GRADE_WORD.search(cell) or extract_grade(cell)

    return _mostly(column, gives_grade)


def _is_same_for_agents(column: ColumnProfile) -> bool:
    """Whether it never differs between the agents on a task, as a reference answer would not."""
    table = column.table
    if "task" not in table or len(table.coded("agent").names) < 2:
        return False
    return describes_task(_some_tasks(table, table.coded("task")), column.key)


def _some_tasks(table: Table, tasks: CodedColumn) -> Table:
    """All the rows of some evenly spaced tasks. `tasks` has each row's task."""
    return table.take(np.isin(tasks.codes, evenly_spaced(len(tasks.names), SAMPLE_SIZE)))


# Asking


def require_texts(table: Table, needed: Sequence[str] = (), optional: Sequence[str] = ()) -> None:
    """Ask which columns have these roles, if that is neither stated nor shown.

    Args:
        needed: `task` and any texts that the table must have.
        optional: Texts that it may lack. One is asked about only if some column could be it.

    Raises:
        AmbiguousError: With a choice for each way to read the table.
        InputError: If no column could have a needed role.
    """
    wanted = [*needed, *(role for role in optional if role not in table.absent_roles)]
    missing = [role for role in wanted if not _has(table, role)]
    readings = {role: found for role in missing if (found := _possible_readings(table, role))}
    # Once the prompt is known, it may serve as the task's id.
    can_be_answered = all(role in readings or role in ("task", *optional) for role in missing)
    if readings and can_be_answered:
        raise _question(table, {r: [*c, []] if r in optional else c for r, c in readings.items()})
    if "task" in needed:
        table.require_ids()
    table.require(*(role for role in missing if role in needed))


def likeliest_columns(items: Items) -> dict[str, str]:
    """The likeliest answer to what `sample` would ask of a table of verdicts, by role.

    It is for a suggested command, in which the user sees it. No output is proposed that could be
    the judge's reply or is the same for every agent, so `sample` still asks about those.
    """
    table = items.table
    has_own_texts = "output" in table or "text_hash" not in table
    roles = ("task", "output", "prompt") if has_own_texts and not is_pairwise(table) else ("task",)
    found: dict[str, str] = {}
    for role in roles:
        if _has(table, role) or role in table.absent_roles:
            continue
        # An id must be unique throughout.
        rows = table if role == "task" else _some_tasks(table, items.task.take(items.item_of_row))
        possible = [column for [column] in _possible_readings(rows, role)]
        unused = [c for c in possible if c.name not in found.values()]
        if fitting := [column for column in unused if _fits_beside_grades(column, role)]:
            found[role] = fitting[0].name
        elif possible and role == "output":
            break
    return found


def _has(table: Table, role: str) -> bool:
    if role == "output" and (is_pairwise(table) or role not in table):
        return all(name in table for name in PAIR_OUTPUTS)
    return role in table and not (role == "task" and table.has_positional_ids)


def _possible_readings(table: Table, role: str) -> list[Columns]:
    """The columns that could have a role, the likeliest first. A pair's outputs come in twos."""
    if role == "task":
        return [[column] for column in _possible_ids(table)]
    named = _named_columns(table, role)
    if role in ("context", "reference"):
        return [[column] for column in named] if len(named) > 1 else []
    others = [column for column in unused_texts(table) if not _is_named_for_a_text(column)]
    if role == "output" and is_pairwise(table):
        return [list(two) for two in combinations(others, 2)][::-1]
    # An answer usually follows its question.
    return [[column] for column in named + (others[::-1] if role == "output" else others)]


def _is_named_for_a_text(column: ColumnProfile) -> bool:
    return any(_is_name_for(role, "_".join(column.words)) for role in TEXT_COLUMNS)


def _possible_ids(table: Table) -> Columns:
    within_task = [role for role in WITHIN_TASK_ROLES if role in table]
    columns = [column for column in _free_columns(table) if not _holds_phrases(column)]
    columns += profiles(table, ["prompt"] if "prompt" in table else [])
    return [
        column
        for column in columns
        if not table.coded(column.key).blank.any() and is_unique(table, [column.key, *within_task])
    ]


def unused_texts(table: Table) -> Columns:
    """The columns of prose that have no role, other than what a judge or a person remarked."""
    return [
        column
        for column in _free_columns(table)
        if not (column.is_metadata or column.named_for_people or column.has_word(GRADER_WORDS))
        and _holds_phrases(column)
        and (column.kind == "prose" or len(column.counts) > MAX_CATEGORY_VALUES)
        and not ("verdict" in table and _reads_as_reply(column))
    ]


def _question(table: Table, readings: dict[str, list[Columns]]) -> AmbiguousError:
    """The question on all these roles, or on the first if the choices would be too many."""
    choices = []
    for each in product(*(options[:MAX_CHOICES] for options in readings.values())):
        choice = dict(zip(readings, each, strict=True))
        texts = {role: columns for role, columns in choice.items() if role != "task"}
        keys = [column.key for columns in texts.values() for column in columns]
        if len(set(keys)) == len(keys) and (texts.get("output") != [] or not keys):
            choices.append(choice)
    if len(readings) > 1 and not 0 < len(choices) <= MAX_CHOICES:
        role, options = next(iter(readings.items()))
        choices = [{role: columns} for columns in options]
    doubt = Message(
        "{table}: it is not clear which column is {roles}. Its columns are {columns}.",
        table=table.name,
        roles=listing(ROLE_DESCRIPTIONS.get(role, f"the {role}") for role in readings),
        columns=table.column_list,
    )
    if any([] in options for options in readings.values()):
        doubt += " An empty name says that none is."
    names = [{role: [c.name for c in own] or [""] for role, own in c.items()} for c in choices]
    return AmbiguousError(doubt, [{"columns": each} for each in names])
