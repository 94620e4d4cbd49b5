"""Wide tables, in which each agent, criterion or part of a task has columns of its own.

A column's name is then a **stub** and a **level**. In `old.judge`, `old.human`, `new.judge` and
`new.human`, the stubs are `judge` and `human`, and the levels `old` and `new`. Levels could be
agents, criteria or graders, so `check_levels_are_clear` asks, unless words such as `relevance` or
`rater` show it. Once the user has named them for a role, `melt_levels` gives each rows of its own.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pandas as pd

from judgecal.ingest.candidates import few_valued_columns, grade_columns, is_copy
from judgecal.ingest.column_questions import likely_meanings
from judgecal.ingest.columns import (
    ColumnProfile,
    Columns,
    column_listing,
    describe_unused,
    group_by_values,
    profiles,
)
from judgecal.ingest.keys import has_agents, id_columns
from judgecal.ingest.roles import RECORD_COLUMN, file_columns, has_columns, with_columns_notice
from judgecal.io import column_names as vocabulary
from judgecal.io.column_names import has_word
from judgecal.io.families import family_of
from judgecal.io.nested_json import PARENT_ID, PART_NUMBER
from judgecal.io.sources import Source
from judgecal.io.table import Table
from judgecal.messages import AmbiguousError, Message, listing, quoted

LEVEL_ROLES = ("agent", "criterion", "task")
SEPARATORS = "._ :/|-"
TOKEN = re.compile(rf"[^{SEPARATORS}]+")
BRACKETED = re.compile(r"(?<=[(\[])[^()\[\]]+(?=[)\]])")
MAX_TOKENS = 12
PLAIN_WORDS = vocabulary.GRADES | vocabulary.FILLERS | vocabulary.AVERAGES | vocabulary.CONSENSUS
GRADER_WORDS = vocabulary.ANNOTATORS | vocabulary.EITHER_SIDE | vocabulary.RUNS | {"human", "judge"}
OUTPUT_WORDS = vocabulary.REPLIES | {"answer"}

ByLevel = dict[str, ColumnProfile]


class Stub(NamedTuple):
    """What comes before and after a level, in a column's name."""

    before: str
    after: str

    @property
    def name(self) -> str:
        """The column's name without the level."""
        before, after = self
        if before[-1:] + after[:1] in ("()", "[]"):
            before, after = before[:-1], after[1:]
        return (before.rstrip(SEPARATORS) + after).strip(SEPARATORS)

    def level_of(self, column: ColumnProfile) -> str:
        """The level in this column's name, as the file spells it."""
        return column.name.removeprefix(self.before).removesuffix(self.after)


def _splits(name: str) -> Iterator[tuple[Stub, str]]:
    """Each way to take a run of whole words, or what is in brackets, out of a name."""
    tokens = list(TOKEN.finditer(name))[:MAX_TOKENS]
    runs = combinations(range(len(tokens) + 1), 2)
    spans = [(tokens[first].start(), tokens[last - 1].end()) for first, last in runs]
    for start, end in spans + [match.span() for match in BRACKETED.finditer(name)]:
        yield Stub(name[:start], name[end:]), name[start:end]


def _by_stub(table: Table, graded: Columns) -> dict[Stub, ByLevel]:
    """For each stub that several columns of grades share, the column of each level, in lower case.

    `Judge - new prompt` is named like a fact, but counts if it has the values of `Judge - prod`.
    """
    facts = [column for column in few_valued_columns(table, {}) if column.is_metadata]
    stubs: dict[Stub, ByLevel] = defaultdict(dict)
    for column in sorted(graded + facts, key=lambda c: table.columns.index(c.key)):
        for stub, level in _splits(column.name):
            if column not in facts or not has_word(stub.after, vocabulary.NON_GRADES):
                stubs[stub][level.lower()] = column
    for levels in stubs.values():
        for level, column in list(levels.items()):
            others = (other for other in levels.values() if other is not column)
            if column in facts and not column.has_same_values_as_any(others):
                del levels[level]
    return {stub: levels for stub, levels in stubs.items() if len(levels) > 1}


# Asking


def check_levels_are_clear(verdicts: Table, labels: Table, source: Source) -> None:
    """Ask what the levels are that both sides' names share, unless the names show it."""
    is_stated = source.columns.keys() & {"verdict", "label", "agrees", "overrides"}
    if is_stated or "verdict" in verdicts or "label" in labels:
        return
    if labels is verdicts:
        judged, labelled = _sides_in_one_file(verdicts)
    else:
        judged, labelled = (_by_stub(each, grade_columns(each)) for each in (verdicts, labels))
    groups = [_level_columns(stub, judged[stub], labelled) for stub in judged]
    n_stubs = Counter(frozenset(group.pairs) for group in groups)

    def order(group: LevelColumns) -> tuple[int, int, int, bool]:
        """Levels under many stubs come first: others may join an agent to a criterion."""
        levels, n_others = _specific(group.pairs), n_stubs[frozenset(group.pairs)] - 1
        names_a_judge = all(verdict.named_for_judge for verdict, _ in group.pairs.values())
        return -len(levels) * n_others, -len(levels), sum(map(len, levels)), not names_a_judge

    # Such as `judge_winner` with `human_winner`, beside a score for each of two answers.
    overall = {p: pair for group in groups for p, pair in group.pairs.items() if not _specific([p])}
    for group in sorted((group for group in groups if group.pairs), key=order):
        if _is_unambiguous(group) or any(group.pairs.keys() < each for each in n_stubs):
            continue
        is_graded = sum(v.key != h.key or not is_copy(v, h) for v, h in group.pairs.values()) > 1
        if is_graded and len(choices := _choices(group, source)) > 1:
            example = list(next(iter(group.pairs.values())))
            sides = _unnamed_sides(group) if labels is verdicts else {}
            meanings = likely_meanings([column for pair in group.pairs.values() for column in pair])
            options = [
                {"columns": choice if "verdict" in choice else choice | sides} | meanings
                for choice in choices
            ]
            options += [
                {"columns": {"verdict": [v.name], "label": [h.name]}} for v, h in overall.values()
            ]
            raise AmbiguousError(_levels_doubt(example, group.levels), options)


def _levels_doubt(columns: Columns, levels: list[str]) -> Message:
    return Message(
        "{table}: in names such as {columns}, it is not clear what {levels} stand for.",
        table=columns[0].table.name,
        columns=column_listing({column.name: column for column in columns}.values()),
        levels=listing(map(quoted, _specific(levels))),
    )


def check_no_side_by_side_agents(table: Table, source: Source) -> None:
    """Ask if each of a judge's columns has an output of its own, even where none has labels."""
    is_stated = source.columns.keys() & {"verdict", "agent", "criterion", "output"}
    if is_stated or "verdict" in table or has_agents(table, {}):
        return
    if sum(c.has_word(OUTPUT_WORDS) for c in profiles(table, table.columns)) < 2:
        return  # This spares the reading of any cells.
    stubs = _by_stub(table, grade_columns(table))
    for stub, by_level in sorted(stubs.items(), key=lambda each: -len(each[1])):
        columns = list(by_level.values())
        levels = [stub.level_of(column) for column in columns]
        are_verdicts = all(c.name_suggests_grades and not c.named_for_people for c in columns)
        # Outputs `a` and `b` are rather the two sides of a pair.
        if are_verdicts and not _is_numbering(levels) and _has_outputs(table, levels):
            choices = [{"agent": levels}, {"verdict": [column.name for column in columns]}]
            raise AmbiguousError(_levels_doubt(columns, levels), [{"columns": c} for c in choices])


def _sides_in_one_file(table: Table) -> tuple[dict[Stub, ByLevel], dict[Stub, ByLevel]]:
    """The stubs that could be the judge's, and the people's."""
    graded = grade_columns(table)
    stubs = _by_stub(table, graded)
    columns = graded + [column for levels in stubs.values() for column in levels.values()]
    if any(column.named_for_people for column in columns):
        judged = {s: p for s, p in stubs.items() if not all(c.named_for_people for c in p.values())}
        return judged, {s: p for s, p in stubs.items() if has_word(s.name, vocabulary.PEOPLE)}
    # Beside a judge's name, a grader or a label may be a person's.
    judges = vocabulary.JUDGES - vocabulary.EITHER_SIDE
    judged = {s: p for s, p in stubs.items() if has_word(s.name, judges) or family_of(s.name)}
    others = {s: p for s, p in stubs.items() if s not in judged}
    people = vocabulary.EITHER_SIDE | {"label"}
    labelled = {s: p for s, p in others.items() if has_word(s.name, people)}
    if judged and labelled:
        return judged, labelled
    # Whatever they are called, it is people who grade only some of the rows.
    partial = _stubs_where(others, attrgetter("is_partly_graded"))
    if not judged:
        judged = _stubs_where(others, lambda column: not column.is_partly_graded)
    elif not partial:
        partial = _stubs_where(others, attrgetter("says_good_or_bad"))
    return judged, _stubs_where(partial, attrgetter("holds_only_grade_words")) or partial


def _stubs_where(
    stubs: dict[Stub, ByLevel], holds: Callable[[ColumnProfile], bool]
) -> dict[Stub, ByLevel]:
    return {stub: levels for stub, levels in stubs.items() if all(map(holds, levels.values()))}


class LevelColumns(NamedTuple):
    """For each level, a column of verdicts and one of labels. The verdicts' stub comes first."""

    pairs: dict[str, tuple[ColumnProfile, ColumnProfile]]
    stubs: list[Stub]

    @property
    def levels(self) -> list[str]:
        """The levels as the file spells them."""
        return [self.stubs[0].level_of(verdict) for verdict, _ in self.pairs.values()]


def _level_columns(stub: Stub, own: ByLevel, labelled: dict[Stub, ByLevel]) -> LevelColumns:
    stubs = [other for other, columns in labelled.items() if len(columns.keys() & own.keys()) > 1]
    labels = {level: column for each in stubs[::-1] for level, column in labelled[each].items()}
    return LevelColumns({p: (own[p], labels[p]) for p in own if p in labels}, [stub, *stubs])


def _specific(levels: Iterable[str]) -> list[str]:
    """The levels that say more than a kind of grade, such as `score`."""
    return [level for level in levels if not PLAIN_WORDS.issuperset(vocabulary.name_words(level))]


def _is_numbering(levels: Sequence[str]) -> bool:
    return all(level.isdigit() or len(level) == 1 for level in levels)


def _unnamed_sides(group: LevelColumns) -> dict[str, list[str]]:
    """The stubs of the verdicts and the labels, if only the empty cells show which is which."""
    judge, *people = (stub.name for stub in group.stubs)
    if any(
        has_word(name, vocabulary.PEOPLE | vocabulary.EITHER_SIDE | {"label"}) for name in people
    ):
        return {}
    table = next(iter(group.pairs.values()))[0].table
    columns = _columns_with_levels(table, group.levels, "verdict")
    labels = profiles(table, (key for name in people for key in columns.get(name, {}).values()))
    are_alike = len(group_by_values(labels)) == 1  # If not, a further question says which.
    return {"verdict": [judge], "label": people} if judge and all(people) and are_alike else {}


def _has_outputs(table: Table, levels: list[str]) -> bool:
    """Whether each level has a column of its own for the output."""
    return len(_specific(levels)) == len(levels) and any(
        len(keys) == len(levels)
        and _names_an_output(name)
        and all(column.kind == "prose" for column in profiles(table, keys.values()))
        for name, keys in _columns_with_levels(table, levels, "verdict").items()
    )


def _names_an_output(stub: str) -> bool:
    is_the_judges = has_word(stub, vocabulary.GRADES | vocabulary.EITHER_SIDE | {"judge"})
    last = vocabulary.name_words(stub)[-1:]
    return not (is_the_judges or OUTPUT_WORDS.isdisjoint(last))


def _suggests_agents(group: LevelColumns) -> bool:
    """Whether the levels are named like models or versions, or each has an output of its own."""
    table = next(iter(group.pairs.values()))[0].table
    stubs = _columns_with_levels(table, _specific(group.levels), "verdict")
    return any(map(_names_an_output, stubs)) or any(
        family_of(level + "1") or has_word(level, vocabulary.VERSIONS) for level in group.levels
    )


def _is_unambiguous(group: LevelColumns) -> bool:
    """Whether the levels are kinds of grade, or are named as criteria, graders or calls."""
    levels = group.levels
    are_graders = 2 * sum(has_word(level, GRADER_WORDS) for level in levels) >= len(levels)
    if len(_specific(levels)) < 2 or are_graders:
        return True
    if any(map(vocabulary.names_a_criterion, levels)) and not _suggests_agents(group):
        return True
    headings = {word for stub in group.stubs for word in vocabulary.name_words(stub.before)[-1:]}
    counted = GRADER_WORDS - {"human", "judge"} if _is_numbering(levels) else frozenset()
    return not headings.isdisjoint(vocabulary.CRITERIA | counted)


def _choices(group: LevelColumns, source: Source) -> list[dict[str, list[str]]]:
    """The roles that the levels could have. Numbers may also count graders or a task's parts."""
    verdicts, labels = zip(*group.pairs.values(), strict=True)
    levels, columns = _specific(group.levels), verdicts[0].table.columns
    choices = [{"criterion": group.levels}, {"agent": levels}]
    if _suggests_agents(group) or _is_numbering(levels):
        choices.reverse()
    choices = [
        choice
        for choice in choices
        for role in choice
        if role not in source.columns and not vocabulary.columns_for_role(role, columns)
    ]
    if not _is_numbering(levels):
        return choices
    graders = {"verdict": [c.name for c in verdicts], "label": [c.name for c in labels]}
    return [graders, {"task": levels}, *choices] if levels[0].isdigit() else [*choices, graders]


# Melting


def melt_levels(table: Table, source: Source, whole_name: str) -> tuple[Table, Source]:
    """Give a row to each level that is stated for a role, and take those out of the source.

    Args:
        whole_name: The role of a column whose whole name is a level.
    """
    for role in LEVEL_ROLES:
        levels = source.columns.get(role, ())
        if len(levels) < 2 or (role != "agent" and has_columns(table, levels)):
            continue
        if stubs := _columns_with_levels(table, levels, whole_name):
            table, source = _melt(table, role, levels, stubs), source.without(role)
    return table, source


def _columns_with_levels(
    table: Table, levels: Sequence[str], whole_name: str
) -> dict[str, dict[str, str]]:
    """For each stub's name, the column of each level. Empty unless every level has a column."""
    wanted = {vocabulary.normalise_name(level): level for level in levels}
    stubs: dict[str, dict[str, str]] = defaultdict(dict)
    found: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for column in profiles(table, file_columns(table)):
        for stub, text in _splits(column.name):
            if level := wanted.get(vocabulary.normalise_name(text)):
                stubs[stub.name or whole_name][level] = column.key
                found[column.key].append((stub.name or whole_name, level))
    melted: dict[str, dict[str, str]] = defaultdict(dict)
    for key, readings in found.items():  # `gpt_kg.score` holds both `gpt_kg` and `gpt`.
        name, level = max(readings, key=lambda each: (len(stubs[each[0]]), len(each[1])))
        if len(stubs[name]) > 1 or not _is_numbering(levels):
            melted[name][level] = key
    has_all = {level for columns in melted.values() for level in columns} == set(levels)
    return melted if has_all else {}


def _melt(
    table: Table, role: str, levels: Sequence[str], stubs: dict[str, dict[str, str]]
) -> Table:
    """Stack the levels. A grade of the whole row is left out, as it would count once for each."""
    melted = {key for columns in stubs.values() for key in columns.values()}
    names = {vocabulary.column_key(name): name for name in stubs}
    left_out = [
        column
        for column in grade_columns(table)
        if column.key not in melted and column.name_suggests_grades
    ]
    dropped = melted | {column.key for column in left_out}
    kept = [key for key in table.columns if key not in dropped]
    shared = table.frame[kept]
    if RECORD_COLUMN not in table:
        shared = shared.assign(**{RECORD_COLUMN: np.arange(1, len(table) + 1)})
    if role == "task" and not id_columns(table, {}):
        shared = shared.assign(**{PARENT_ID: shared[RECORD_COLUMN]})
    # With `model_a` and `model_b`, the cells name the agents.
    is_named = role == "agent" and vocabulary.columns_for_role(role, list(names))
    frames = []
    for level in levels:
        cells = {
            key: table.frame[stubs[name][level]].astype(object) if level in stubs[name] else None
            for key, name in names.items()
        }
        ids = {} if is_named else {PART_NUMBER if role == "task" else role: level}
        frames.append(shared.assign(**cells, **ids))
    frame = pd.concat(frames)
    spelled = {**table.original_names, **names}
    stacked = table.replace(frame=frame, original_names={})
    original_names = {key: spelled.get(key, key) for key in file_columns(stacked)}
    return with_columns_notice(
        stacked.replace(original_names=original_names), describe_unused(left_out)
    )
