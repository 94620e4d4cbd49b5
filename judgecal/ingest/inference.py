"""Infer a table's `ColumnMapping`, or ask the user if it can be read in several ways.

The cells show which columns belong together, and the names show which side is which. The package's
docstring lists the steps.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from operator import attrgetter
from pathlib import PurePath
from typing import Any

from judgecal.ingest import candidates, keys, layouts, pairing, setups, wide_tables
from judgecal.ingest.column_questions import ambiguous_columns
from judgecal.ingest.columns import column_listing, profiles
from judgecal.ingest.mapping import SIDE_NAMES, ColumnMapping
from judgecal.ingest.pairing import CriterionColumns, all_columns
from judgecal.ingest.replies import extract_grades, has_embedded_grades
from judgecal.ingest.roles import (
    GRADE_ROLES,
    GRADES,
    MAY_BE_ABSENT,
    RoleColumns,
    assigned_columns,
    check_unique_names,
    has_columns,
    stated_roles,
    unassigned_columns,
    without_absent_roles,
)
from judgecal.ingest.unpaired import check_no_partial_labels, unpaired_columns, verdicts_alone
from judgecal.io import column_names as vocabulary
from judgecal.io.sheets import is_sheet
from judgecal.io.sources import Source
from judgecal.io.table import Table
from judgecal.messages import AmbiguousError, InputError, Message

Choice = Mapping[str, Any]
"""The options that select one reading, as in `AmbiguousError.choices`."""


def infer_mapping(
    table: Table, source: Source, what: str, *, labels_elsewhere: bool = False
) -> ColumnMapping:
    """The one way to read a table of `verdicts`, `labels`, `outputs`, `inventory` or `sheet`.

    A table of verdicts may hold the labels too, and any column that could be them is asked about,
    unless `labels_elsewhere` says that they have a file of their own.

    Raises:
        AmbiguousError: If there are several ways.
        InputError: If there is none, or none that can be offered as a choice.
    """

    def infer_with(choice: Choice) -> list[ColumnMapping]:
        chosen = source.with_choice(choice)
        if what == "verdicts":
            return [_infer_verdicts(table, chosen, labels_elsewhere=labels_elsewhere)]
        if what == "labels" and not is_sheet(table):
            return [_infer_labels(table, chosen)]
        return [ColumnMapping.by_name(table, chosen, "sheet" if what == "labels" else what)]

    [mapping] = _infer_or_ask(infer_with)
    return mapping


def infer_mapping_pair(
    verdicts: Table, verdict_source: Source, labels: Table, label_source: Source
) -> Sequence[ColumnMapping]:
    """Like `infer_mapping`, for a table of each side. Each helps to read the other."""
    return _infer_or_ask(
        lambda choice: _infer_pair(
            verdicts, verdict_source.with_choice(choice), labels, label_source.with_choice(choice)
        )
    )


def _infer_or_ask(
    infer_with: Callable[[Choice], Sequence[ColumnMapping]],
) -> Sequence[ColumnMapping]:
    """Run an inference. If a step raises a question, offer only the choices that would work.

    If none would, the first one's error is raised.
    """
    try:
        return infer_with({})
    except AmbiguousError as question:
        doubt, choices = question.message, question.choices
    offered, refusals = [], []
    for choice in choices:
        try:
            with suppress(AmbiguousError):  # A further question, on another role, is no refusal.
                _check_usable(infer_with(choice))
        except InputError as refusal:
            refusals.append(refusal)
        else:
            offered.append(choice)
    raise AmbiguousError(doubt, offered) if offered else refusals[0]


def _check_usable(mappings: Sequence[ColumnMapping]) -> None:
    """Raise `InputError` unless each mapping applies, and a side's own file yields its grades."""
    for mapping in mappings:
        table = mapping.apply()
        if len(mapping.grade_roles) == 1:
            table.require(*mapping.grade_roles)


def _prepared(table: Table, source: Source, side: str) -> tuple[Table, Source]:
    """The rows of data in long form. A column named for a role that is absent is set aside."""
    table = layouts.drop_summary_row(layouts.drop_comments(table))
    table = without_absent_roles(table, source, MAY_BE_ABSENT)
    return wide_tables.melt_levels(table, source, side)


def _infer_verdicts(table: Table, source: Source, *, labels_elsewhere: bool) -> ColumnMapping:
    """The mapping for a table of verdicts, which may hold the labels too."""
    table, source = _prepared(table, source, "verdict")
    if not labels_elsewhere:
        wide_tables.check_levels_are_clear(table, table, source)
    wide_tables.check_no_side_by_side_agents(table, source)
    if not source.columns:
        table = layouts.split_grades_by_grader(table)
    table = layouts.select_labels_by_criterion(table, source)
    stated = stated_roles(table, source, "verdicts")
    [table] = extract_grades([table], [stated])

    judge, people = candidates.candidates_in_shared_file(table, stated)
    roles = stated
    seeks_labels = not (labels_elsewhere or judge.stated or people.stated)
    if "agrees" in stated or "overrides" in stated:
        criteria = verdicts_alone(table, stated, judge)
    else:
        criteria = pairing.pair_columns(judge, people, has_agents=keys.has_agents(table, stated))
        if not criteria:
            criteria, roles = unpaired_columns(
                table, stated, judge, people, seeks_labels=seeks_labels
            )
    if len(source.columns.get("criterion", ())) > 1:
        paired = {column for each in criteria if each.labels for column in each.verdicts}
        alone = [CriterionColumns([c], [], c.topic) for c in judge.named if c not in paired]
        criteria = [each for each in criteria if each.labels] + alone

    roles = _non_key_roles(table, roles, criteria, "verdicts")
    lacks_labels = not (labels_elsewhere or _has_labels(roles, criteria))
    if seeks_labels and lacks_labels:
        check_no_partial_labels(table, roles, [each.verdicts for each in criteria])
    roles = setups.with_setup_columns(table, roles, criteria, source)
    roles = keys.with_task_key(table, roles)
    if criteria and criteria[0].labels and "agent" not in source.columns:
        keys.check_graders_are_named(table, roles, criteria[0].verdicts[:1], criteria[0].labels[:1])
    return _mapping(table, roles, stated, criteria, GRADE_ROLES, lacks_labels=lacks_labels)


def _has_labels(roles: RoleColumns, criteria: list[CriterionColumns]) -> bool:
    is_filled = any(column.kind != "empty" for each in criteria for column in each.labels)
    return is_filled or "agrees" in roles or "overrides" in roles


def _infer_labels(table: Table, source: Source) -> ColumnMapping:
    """The mapping for a table of labels that is read without verdicts, such as one in a folder."""
    table, source = _prepared(table, source, "label")
    stated = stated_roles(table, source, "labels")
    people = candidates.candidates_in_own_file(table, stated, "label")
    labels = people.likeliest
    if not people.stated:
        pairing.check_are_annotators(labels, [])
    criteria = [CriterionColumns([], labels)] if labels else []
    roles = keys.with_task_key(table, _non_key_roles(table, stated, criteria, "labels"))
    return _mapping(table, roles, stated, criteria, ("label",))


def _infer_pair(
    verdicts: Table, verdict_source: Source, labels: Table, label_source: Source
) -> tuple[ColumnMapping, ColumnMapping]:
    """The mappings for a table of verdicts and a table of labels."""
    verdicts, verdict_source = _prepared(verdicts, verdict_source, "verdict")
    labels, label_source = _prepared(labels, label_source, "label")
    for source in (verdict_source, label_source):  # Either may say whose columns are whose.
        if _stated_columns_are_swapped(verdicts, labels, source, source):
            grades = {role: source.columns[role] for role in GRADE_ROLES}
            verdict_source, label_source = (
                replace(each, columns={**grades, **each.columns})
                for each in (verdict_source, label_source)
            )
    if "verdict" not in verdict_source.columns and _look_swapped(verdicts, labels):
        raise _swapped_files_error(verdicts, labels)
    if _stated_columns_are_swapped(verdicts, labels, verdict_source, label_source):
        verdicts, labels = labels, verdicts
    if not (verdict_source.columns or label_source.columns):
        verdicts, labels = layouts.melt_single_reports(verdicts, labels)
    verdicts = layouts.unnest_arms(verdicts, labels)
    labels = layouts.melt_labels_by_criterion(labels, verdicts, label_source)
    wide_tables.check_levels_are_clear(verdicts, labels, verdict_source)
    wide_tables.check_no_side_by_side_agents(verdicts, verdict_source)
    verdict_roles = stated_roles(verdicts, verdict_source.without("label"), "verdicts")
    label_roles = stated_roles(labels, label_source.without("verdict"), "labels")
    stated = [verdict_roles, label_roles]
    verdicts, labels = extract_grades([verdicts, labels], stated)

    criteria, verdict_roles = _pair_files(verdicts, verdict_roles, labels, label_roles)
    verdict_roles = _non_key_roles(verdicts, verdict_roles, criteria, "verdicts")
    verdict_roles = setups.with_setup_columns(
        verdicts, verdict_roles, criteria, verdict_source, labels
    )
    label_roles = _non_key_roles(labels, label_roles, criteria, "labels")
    sides = verdicts, verdict_roles, labels, label_roles
    if verdict_source.by_row or label_source.by_row:
        (verdicts, verdict_roles), (labels, label_roles) = keys.with_ids_by_row(*sides)
    else:
        verdict_roles, label_roles = keys.with_join_keys(*sides)
    criterion = verdict_roles.get("criterion")
    if criterion and criterion[0] in labels:
        label_roles.setdefault("criterion", criterion)
    return (
        _mapping(verdicts, verdict_roles, stated[0], criteria, ("verdict",)),
        _mapping(labels, label_roles, stated[1], criteria, ("label",)),
    )


def _pair_files(
    verdicts: Table, verdict_roles: RoleColumns, labels: Table, label_roles: RoleColumns
) -> tuple[list[CriterionColumns], RoleColumns]:
    """Each criterion's columns in the two files, and the roles in the judge's."""
    judge, people = candidates.without_shared_metadata(
        candidates.candidates_in_own_file(verdicts, verdict_roles, "verdict"),
        candidates.candidates_in_own_file(labels, label_roles, "label"),
    )
    if not judge.all:
        judge = candidates.candidates_in_same_sheet(verdicts, verdict_roles, people)
        # The sheet's column for who filled it in names the judge.
        graders = vocabulary.columns_for_role("annotator", verdicts.columns)
        if judge.all and graders and graders[0] not in {column.key for column in judge.all}:
            verdict_roles = {"judge": graders[:1]} | verdict_roles
    for role, side, table in (("verdict", judge, verdicts), ("label", people, labels)):
        if not side.all:
            _ask_for_grades(table, role)
    criteria = pairing.pair_columns(
        judge, people, has_agents=keys.has_agents(verdicts, verdict_roles)
    )
    return criteria or [pairing.only_pair(judge.likeliest, people.likeliest)], verdict_roles


def _ask_for_grades(table: Table, role: str) -> None:
    """In a side's own file where no name points to grades, ask about any column that has them."""
    columns = profiles(table, unassigned_columns(table, {}))
    columns = [c for c in columns if not c.is_metadata and c.key not in candidates.ID_NAMES]
    graded = [c for c in columns if c.kind in ("binary", "number") or has_embedded_grades(c)]
    is_other_sides = attrgetter("named_for_people" if role == "verdict" else "named_for_judge")
    if graded := [c for c in graded if not (is_other_sides(c) or c.key in GRADE_ROLES)]:
        doubt = f"{column_listing(graded)} may hold {SIDE_NAMES[role]} grades, or other facts"
        raise ambiguous_columns(doubt, [{role: [column]} for column in graded])


def _non_key_roles(
    table: Table, stated: RoleColumns, criteria: list[CriterionColumns], what: str
) -> RoleColumns:
    """The stated roles and those within a task, with the columns of grades under `GRADES`."""
    roles = {
        role: columns if role == "task" else columns[:1]
        for role, columns in stated.items()
        if role not in GRADE_ROLES
    }
    roles[GRADES] = [column.key for column in all_columns(criteria) if column.table is table]
    return keys.with_within_task_roles(table, roles, what)


def _mapping(
    table: Table,
    roles: RoleColumns,
    stated: RoleColumns,
    criteria: list[CriterionColumns],
    grade_roles: tuple[str, ...],
    *,
    lacks_labels: bool = False,
) -> ColumnMapping:
    check_unique_names(table, assigned_columns(roles) - set(roles.get("explanation", [])))
    # Where each side has a file, `inputs` and `labels` check a copy of the other side's column.
    checked_later = set(GRADE_ROLES) - set(grade_roles)
    grades = all_columns(criteria)
    others = candidates.unused_grade_columns(table, roles, grades, lacks_labels=lacks_labels)
    unused = tuple(column for column in others if column.key not in checked_later)
    roles = {role: columns for role, columns in roles.items() if columns and role != GRADES}
    return ColumnMapping(table, roles, criteria, grade_roles, unused, stated)


# Files that are given the wrong way round


def _look_swapped(verdicts: Table, labels: Table) -> bool:
    """Whether the names of the columns, or else of the files, suggest that the two are swapped."""
    if "verdict" in verdicts:
        return False
    return _hints_are_swapped(_table_hints(verdicts), _table_hints(labels))


def names_look_swapped(verdicts: str, labels: str) -> bool:
    """Whether the names of a column of verdicts and one of labels suggest that they are swapped."""
    first, second = (_side_hints(set(vocabulary.name_words(n)), set()) for n in (verdicts, labels))
    return _hints_are_swapped(first, second)


def _hints_are_swapped(first: list[int], second: list[int]) -> bool:
    if first[0] == second[0]:  # As in two copies of one sheet, the columns tell nothing.
        first, second = first[1:], second[1:]
    return next(filter(None, first), 0) < 0 < next(filter(None, second), 0)


def _table_hints(table: Table) -> list[int]:
    graded = [
        column for column in candidates.eligible_columns(table, {}) if column.named_for_grades
    ]
    column_words = {word for column in graded for word in column.words}
    return _side_hints(column_words, set(vocabulary.name_words(PurePath(table.name).stem)))


def _side_hints(column_words: set[str], file_words: set[str]) -> list[int]:
    """1 for each sign of a judge's table, and −1 for the people's, the strongest sign first."""
    side_words = (vocabulary.JUDGES, vocabulary.PEOPLE - vocabulary.REFERENCES)
    role_words = ({"verdict", "verdicts"}, {"label", "labels"})
    return [
        bool(words & for_judge) - bool(words & for_people)
        for for_judge, for_people in (side_words, role_words)
        for words in (column_words, file_words)
    ]


def _stated_columns_are_swapped(
    first: Table, second: Table, verdict_source: Source, label_source: Source
) -> bool:
    """Whether the columns that the user named exist only with the files the other way round."""
    verdicts, labels = verdict_source.columns.get("verdict"), label_source.columns.get("label")
    if not verdicts or not labels or is_sheet(first):
        return False
    fit_as_given = has_columns(first, verdicts) and has_columns(second, labels)
    return not fit_as_given and has_columns(second, verdicts) and has_columns(first, labels)


def _swapped_files_error(first: Table, second: Table) -> InputError:
    """Offer to read the files the other way round, if their columns' names can say so."""
    doubt = Message(
        "{first} looks like the people's file, and {second} like the judge's. Give the judge's "
        "first, or say whose columns are whose.",
        first=first.name,
        second=second.name,
    )
    judge, people = candidates.without_shared_metadata(
        candidates.candidates_in_own_file(second, {}, "verdict"),
        candidates.candidates_in_own_file(first, {}, "label"),
    )
    criteria = []
    with suppress(InputError):
        criteria = pairing.pair_columns(judge, people, has_agents=keys.has_agents(second, {}))
    columns = {role: [c.name for each in criteria for c in each.of(role)] for role in GRADE_ROLES}
    choice = {"columns": columns}
    source = Source("").with_choice(choice)
    if _stated_columns_are_swapped(first, second, source, source):
        return AmbiguousError(doubt, [choice])
    return InputError(
        "{doubt} If the first is the judge's, add `source(columns={{'verdict': 'NAME'}})`.",
        doubt=doubt,
    )
