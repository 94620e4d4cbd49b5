"""Two files may both hold a fact about each row, such as `difficulty`. That is no criterion."""

from dataclasses import replace

from judgecal.io import hints
from judgecal.io.readings.columns import ColumnProfile
from judgecal.io.readings.sides import ColumnCandidates

Twins = tuple[ColumnProfile, ColumnProfile]


def without_shared_facts(judge: ColumnCandidates, people: ColumnCandidates) -> tuple[ColumnCandidates, ColumnCandidates]:
    """Both sides, less the columns of one name that are facts."""
    people = _without_copied_verdicts(judge, people)
    theirs = {column.key: column for column in people.unnamed}
    twins = [(column, theirs[column.key]) for column in judge.unnamed if column.key in theirs]
    if judge.named and people.named:
        facts = {ours.key for ours, _ in twins}
    else:
        facts = _copies(twins, has_other_grades=bool(judge.named or people.named))

    def without(side: ColumnCandidates) -> ColumnCandidates:
        return replace(side, unnamed=[c for c in side.unnamed if c.key not in facts])

    return without(judge), without(people)


def _without_copied_verdicts(judge: ColumnCandidates, people: ColumnCandidates) -> ColumnCandidates:
    """People often label in a copy of the judge's file, in a column that they add."""
    verdicts = {column.key: column for column in judge.all}
    added = [column for column in people.all if column.key not in verdicts]

    def is_copied(column: ColumnProfile) -> bool:
        ours = verdicts.get(column.key)
        return bool(ours and any(map(column.has_same_values, added)) and _is_copy(ours, column))

    return replace(people, unnamed=[column for column in people.unnamed if not is_copied(column)])


def _copies(twins: list[Twins], *, has_other_grades: bool) -> set[str]:
    """Grades differ somewhere. One that never does counts only beside others of its sort."""
    differing = [ours for ours, theirs in twins if not _is_copy(ours, theirs)]

    def is_a_grade(column: ColumnProfile) -> bool:
        if column in differing:
            return True
        if differing:
            return column.kind != "words" and any(map(column.has_same_values, differing))
        return not has_other_grades and (column.has_word(hints.GRADES) or column.kind != "words")

    return {ours.key for ours, _ in twins if not is_a_grade(ours)}


def _is_copy(ours: ColumnProfile, theirs: ColumnProfile) -> bool:
    """Whether the people's column says of each id, or on each row, what the judge's file does."""
    shared = [ColumnProfile(ours.table, key) for key in ours.table.columns if key in theirs.table]
    ids = [c.key for c in shared if c.key == "task" or c.has_word(hints.IDS) or not c.kind]
    ids = [key for key in ids if hints.REMARKS.isdisjoint(hints.name_words(key))]

    if not ids and ours.counts == theirs.counts and not ours.has_word(hints.GRADES):
        return True  # It may be part of a key, in files that are sorted differently.

    def entries(column: ColumnProfile) -> set[tuple[str, ...]]:
        names = [column.table.coded(key).texts() for key in ids]
        rows = [list(map(str, range(len(column.table))))]
        return set(zip(*names or rows, column.row_grades(), strict=True))

    known = {entry[:-1] for entry in entries(ours)}
    matched = {entry for entry in entries(theirs) if entry[:-1] in known}
    return bool(matched) and matched <= entries(ours)
