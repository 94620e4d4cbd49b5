"""Which columns could be the judge's, and which the people's."""

from dataclasses import dataclass, field, replace
from pathlib import PurePath

from judgecal.ingest.columns import ColumnProfile, ambiguous_columns, column_listing
from judgecal.ingest.roles import RoleColumns, unassigned_columns
from judgecal.io import column_names as hints
from judgecal.io.sources import ROLES
from judgecal.io.table import Table

# merged from io.readings.sides: Which columns could be the judge's, and which the people's.

MAY_HOLD_GRADES = ("verdict", "label", "judge", "annotator", "agrees", "overrides")
"""A column with one of the other roles' names has that role."""


@dataclass(frozen=True)
class ColumnCandidates:
    """The candidates for one side. The user `stated` them, or their names or file suggest them.

    Attributes:
        unnamed: Columns of grades whose names point to neither side.
        spare: Such columns that could be the people's, if none is named so.
    """

    named: list[ColumnProfile]
    unnamed: list[ColumnProfile]
    stated: bool = False
    in_its_own_file: bool = False
    spare: list[ColumnProfile] = field(default_factory=list)

    @property
    def likeliest(self) -> list[ColumnProfile]:
        """The columns named for this side, or else those named just as grades, or else all."""
        return self.named or [c for c in self.unnamed if c.has_generic_name] or self.unnamed

    @property
    def all(self) -> list[ColumnProfile]:
        """Both sorts."""
        return self.named + self.unnamed


def candidates(table: Table, found: RoleColumns) -> list[ColumnProfile]:
    """The columns that nothing rules out, by their names alone."""
    keys = unassigned_columns(table, found)
    roles = {*ROLES, *" ".join(hints.ID_ALIASES.values()).replace(";", "").split()}
    columns = [
        ColumnProfile(table, key) for key in keys if key not in roles or key in MAY_HOLD_GRADES
    ]
    if "length" in keys and ColumnProfile(table, "length").kind == "words":
        columns.append(ColumnProfile(table, "length"))
    return [column for column in columns if not column.is_metadata]


def holding_grades(columns: list[ColumnProfile]) -> list[ColumnProfile]:
    """Those whose cells are grades: no prose, no names, and no mere comparison of two others."""
    graded = [column for column in columns if column.kind]
    graded = [c for c in graded if not _holds_names(c, graded)]
    return [c for c in graded if not c.is_equality_flag(graded)]


def _holds_names(column: ColumnProfile, others: list[ColumnProfile]) -> bool:
    """A column called just `judge` or `rater` says who graded, unless its cells are grades."""
    says_who = " ".join(hints.OTHER_ALIASES[role] for role in ("judge", "annotator")).split()
    if column.key not in ("judge", "annotator", *says_who):
        return False
    side = "verdict" if column.named_for_judge else "label"
    same_side = [c for c in others if c is not column and c.words[-1:] != column.words[-1:]]
    if side in column.table or any(
        c.has_word(hints.GRADES) and _one_side(c, column) for c in same_side
    ):
        return True
    like_another = any(column.has_same_values(other) for other in others if other is not column)
    return column.kind == "empty" or (column.kind == "words" and not like_another)


def _one_side(first: ColumnProfile, second: ColumnProfile) -> bool:
    return (first.named_for_people, first.named_for_judge) == (
        second.named_for_people,
        second.named_for_judge,
    )


def stated_side(table: Table, found: RoleColumns, role: str) -> ColumnCandidates | None:
    """The columns that the user named for a role."""
    if role not in found:
        return None
    return ColumnCandidates([ColumnProfile(table, key) for key in found[role]], [], stated=True)


def in_one_file(table: Table, found: RoleColumns) -> tuple[ColumnCandidates, ColumnCandidates]:
    """The judge's candidates and the people's, where only names can tell them apart."""
    judge, people = (stated_side(table, found, role) for role in ("verdict", "label"))
    columns = candidates(table, found)
    if not judge and _has_its_own_verdict(columns):
        judge = ColumnCandidates([ColumnProfile(table, "verdict")], [])
        columns = [
            c for c in columns if c.key == "label" or c.named_for_people or "agent" not in table
        ]
    graded = _of_outputs(holding_grades(columns))
    graded = _without_the_products_answers(graded, has_judge=judge is not None)
    of_people = [] if people else _peoples(graded, judge.named if judge else None)
    if not (people or judge or of_people):
        of_people = _bare_criteria(graded)
    rest = [
        c for c in graded if c not in of_people and not c.named_for_people and c.kind != "empty"
    ]
    named = [c for c in rest if c.named_for_judge]
    unnamed = [c for c in rest if c not in named and not (judge and c.key == "verdict")]
    if judge:
        return replace(judge, spare=unnamed), people or ColumnCandidates(of_people, [])
    return ColumnCandidates(named, unnamed, spare=unnamed), people or ColumnCandidates(
        of_people, []
    )


def _of_outputs(columns: list[ColumnProfile]) -> list[ColumnProfile]:
    return [column for column in columns if not (column.rates_the_judge or column.is_review_mark)]


def _has_its_own_verdict(columns: list[ColumnProfile]) -> bool:
    """A column called `verdict` is the judge's, unless another is plainly the judge's instead."""
    verdict = next((column for column in columns if column.key == "verdict"), None)
    if verdict is None or "agent" in verdict.table:
        return verdict is not None
    people = [c for c in columns if (c.named_for_people or c.key == "label") and c.kind]
    rivals = [c for c in columns if c.named_for_judge and c.has_word(hints.GRADES) and c.kind]
    if not people:
        return not rivals
    return any(map(verdict.has_same_values, people)) or not any(
        r.has_same_values(p) for r in rivals for p in people
    )


def _without_the_products_answers(
    graded: list[ColumnProfile], *, has_judge: bool
) -> list[ColumnProfile]:
    """Beside a judge's column, `prediction` is the product's answer, and `gold` its right one."""
    answers = [c for c in graded if _is_a_prediction(c)]
    judges = [c for c in graded if c.named_for_judge and c not in answers]
    if not (has_judge or judges):
        return graded
    references = [c for c in graded if c.has_word(hints.REFERENCES)]
    right = [
        c for c in references if any(c.has_same_values(a) and c.topic == a.topic for a in answers)
    ]
    rest = [column for column in graded if column not in answers + right]
    could_be_labels = [
        c
        for c in rest
        if c.named_for_people or any(c.has_same_values(j) for j in judges if j is not c)
    ]
    if right and not (has_judge or could_be_labels):
        alike = [judge for judge in judges if judge.has_same_values(right[0])]
        choices = [
            {"verdict": verdicts, "label": right} for verdicts in (alike, answers) if verdicts
        ]
        raise ambiguous_columns(
            f"{column_listing(answers)} could be the judge's, or the product's own answer", choices
        )
    return rest


def _is_a_prediction(column: ColumnProfile) -> bool:
    if column.has_word(frozenset({"judge", "grader", "evaluator"})) or column.named_for_people:
        return False
    return column.has_word(hints.PREDICTIONS)


def _bare_criteria(graded: list[ColumnProfile]) -> list[ColumnProfile]:
    """`tone` beside `judge_tone` is the people's, if other criteria come in such pairs too."""

    def subject(column: ColumnProfile) -> frozenset[str]:
        return frozenset(column.words) - hints.JUDGES - hints.GRADES

    judged = {subject(column) for column in graded if column.named_for_judge}
    bare = [c for c in graded if not c.named_for_judge and subject(c) and subject(c) in judged]
    return bare if len(bare) > 1 else []


def _peoples(
    graded: list[ColumnProfile], verdicts: list[ColumnProfile] | None
) -> list[ColumnProfile]:
    """The columns named for people. A bare `label` or `gold` gives way to a plainer name."""
    named = [column for column in graded if column.named_for_people]
    named += settled_among(named, graded)
    label = [column for column in graded if column.key == "label"]
    plainer = [c for c in named if not c.has_word(hints.REFERENCES) and c.kind != "empty"]
    if len(plainer) == 1:  # Beside several people's, `gold` is the label that they settled on.
        named = [c for c in named if c in plainer or c.topic]
    verdicts = verdicts or [column for column in graded if column.named_for_judge]
    if not (label and named):
        return named or label
    if not verdicts:
        if all(column.has_word(hints.POSSESSIVES) for column in named):
            both_ways = [{"verdict": a, "label": b} for a, b in ((named, label), (label, named))]
            raise ambiguous_columns(
                f"either of {column_listing(named + label)} could be the judge's", both_ways
            )
        return named
    if "agent" in label[0].table and label[0].kind != "empty":
        return label
    alike = [c for c in plainer + label if not c.topic and any(map(c.has_same_values, verdicts))]
    if label[0] in alike and len({tuple(column.row_grades()) for column in alike}) > 1:
        raise ambiguous_columns(
            f"{column_listing(alike)} could each be the people's", [{"label": [c]} for c in alike]
        )
    return label if label[0] in alike else named


def settled_among(people: list[ColumnProfile], graded: list[ColumnProfile]) -> list[ColumnProfile]:
    """Beside several people's columns, `final_label` is what they settled on."""
    unnamed = [
        c for c in graded if not (c.named_for_people or c.named_for_judge or "verdict" in c.words)
    ]
    settled = [column for column in unnamed if column.has_word(hints.CONSENSUS)]
    return [column for column in settled if sum(map(column.has_same_values, people)) > 1]


def in_its_own_file(table: Table, found: RoleColumns, role: str) -> ColumnCandidates:
    """The candidates in a file of verdicts, or of labels. It may hold a copy of the other side."""
    if stated := stated_side(table, found, role):
        return stated
    columns = candidates(table, found)
    if role in [column.key for column in columns]:
        return ColumnCandidates([ColumnProfile(table, role)], [])
    graded = [c for c in holding_grades(columns) if not c.rates_the_judge]
    of_people, of_a_judge = (
        [c for c in graded if c.named_for_people],
        [c for c in graded if c.named_for_judge],
    )
    own, other = (of_people, of_a_judge) if role == "label" else (of_a_judge, of_people)
    if role == "label" and not all(column.has_word(hints.REFERENCES) for column in own):
        other += [column for column in own if column.has_word(hints.REFERENCES)]
    own = [column for column in own if column not in other]
    if role == "label":
        own += settled_among(own, graded)
    unnamed = [c for c in graded if c not in own + other and c.kind != "empty"]
    return ColumnCandidates(own, unnamed, in_its_own_file=True)


def look_reversed(judged: Table, labelled: Table) -> bool:
    """Whether the names of the columns, or else of the files, put the people's first."""

    def hint(words: set[str]) -> int:
        return bool(words & hints.JUDGES) - bool(words & hints.PEOPLE - hints.REFERENCES)

    def leaning(table: Table) -> int:
        graded = [column for column in candidates(table, {}) if column.has_word(hints.GRADES)]
        by_columns = hint({word for column in graded for word in column.words})
        return by_columns or hint(set(hints.name_words(PurePath(table.name).stem)))

    return "verdict" not in judged and leaning(judged) < 0 < leaning(labelled)


def notes_on_the_judge(table: Table, found: RoleColumns) -> list[ColumnProfile]:
    """Columns such as `human_agrees`, `verified`, `override`, or `judge_correct` by a verdict."""

    def may_be_one(column: ColumnProfile) -> bool:
        is_right = column.has_word(frozenset({"correct", "right"})) and column.topic <= {"right"}
        return (
            column.rates_the_judge
            or column.is_review_mark
            or (is_right and column.kind == "binary")
        )

    return list(filter(may_be_one, candidates(table, found)))


# merged from io.readings.shared_facts: Two files may both hold a fact about each row, such as `difficulty`. That is no criterion.

Twins = tuple[ColumnProfile, ColumnProfile]


def without_shared_facts(
    judge: ColumnCandidates, people: ColumnCandidates
) -> tuple[ColumnCandidates, ColumnCandidates]:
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
