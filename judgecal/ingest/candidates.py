"""Which columns could hold the judge's verdicts, and which the people's labels.

This step only narrows the columns down. `pairing` then sets verdicts against labels.

In one file, words such as `human`, `gold` or `my`, and `judge`, `llm` or a model's name, say whose
a column is. With two files the first is the judge's, even if it is a copy of the people's sheet.
No grade is an id, a remark, a confidence or a cost, a column that only says whether two others are
equal, or the product's own `prediction` with its `gold` answer.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from judgecal.ingest.column_questions import ambiguous_columns
from judgecal.ingest.columns import ColumnProfile, Columns, column_listing, profiles
from judgecal.ingest.roles import RoleColumns, unassigned_columns
from judgecal.io import column_names as vocabulary
from judgecal.io.sources import ROLES
from judgecal.io.table import Table
from judgecal.io.verdict_columns import COMPUTED_COLUMNS

MAY_HOLD_GRADES = {"verdict", "label", "judge", "annotator", "agrees", "overrides"}
ID_NAMES = {
    name for role in vocabulary.ID_ALIASES for tier in vocabulary.alias_tiers(role) for name in tier
}
RESERVED_NAMES = {*ROLES, *ID_NAMES} - MAY_HOLD_GRADES
"""A column with one of these names has another role, and holds no grade."""
NEVER_GRADES = (RESERVED_NAMES | COMPUTED_COLUMNS) - MAY_HOLD_GRADES - {"reference"}
GRADER_NAMES = {
    name
    for role in ("judge", "annotator")
    for tier in ([role], *vocabulary.alias_tiers(role))
    for name in tier
}
"""A column with one of these names may say who graded, or may hold their grades."""


@dataclass(frozen=True)
class ColumnCandidates:
    """The columns that could hold one side's grades.

    Attributes:
        named: Those that the user stated, or whose names point to this side.
        unnamed: Those that hold grades, and whose names point to neither side.
        stated: Whether the user stated `named`.
        has_own_file: Whether this side has a file to itself.
    """

    named: Columns
    unnamed: Columns = field(default_factory=list)
    stated: bool = False
    has_own_file: bool = False

    @property
    def all(self) -> Columns:
        """The named columns, and then the unnamed."""
        return self.named + self.unnamed

    @property
    def likeliest(self) -> Columns:
        """The named columns, or else those with a generic name such as `score`, or else all."""
        generic = [column for column in self.unnamed if column.has_generic_name]
        return self.named or generic or self.unnamed


def eligible_columns(table: Table, roles: RoleColumns) -> Columns:
    """The unassigned columns whose names do not rule out grades."""
    keys = unassigned_columns(table, roles)
    columns = profiles(table, (key for key in keys if key not in RESERVED_NAMES))
    if "length" in keys:
        length = ColumnProfile(table, "length")
        if length.kind == "words":  # A criterion, with grades such as "too long".
            columns.append(length)
    return [column for column in columns if not column.is_metadata]


def grade_columns(table: Table) -> Columns:
    """The columns that could hold either side's grades."""
    return _without_reviews(_holding_grades(eligible_columns(table, {})))


def _without_reviews(columns: Columns) -> Columns:
    return [column for column in columns if not (column.rates_the_judge or column.is_review_mark)]


def _holding_grades(columns: Columns) -> Columns:
    """Those whose cells are grades: not prose, graders' names or a comparison of two others."""
    short = [column for column in columns if column.kind != "prose"]
    graded = [column for column in short if not _holds_grader_names(column, short)]
    return [column for column in graded if not column.is_equality_flag(graded)]


def _holds_grader_names(column: ColumnProfile, columns: Columns) -> bool:
    """Whether a column such as `judge` or `rater` says who graded, and not what they gave."""
    if column.key not in GRADER_NAMES or column.holds_only_grade_words:
        return False
    others = [other for other in columns if other is not column]
    grades_are_elsewhere = any(
        other.named_for_grades
        and other.words[-1:] != column.words[-1:]
        and other.named_for_people == column.named_for_people
        and other.named_for_judge == column.named_for_judge
        for other in others
    )
    if grades_are_elsewhere or ("verdict" if column.named_for_judge else "label") in column.table:
        return True
    is_beside_human = all(other.words == ("human",) for other in others)
    if column.kind == "words" and not (others and is_beside_human):
        return not column.has_same_values_as_any(others)
    return column.kind == "empty"


def _stated_candidates(table: Table, roles: RoleColumns, role: str) -> ColumnCandidates | None:
    return ColumnCandidates(profiles(table, roles[role]), stated=True) if role in roles else None


def consensus_columns(annotators: Columns, graded: Columns) -> Columns:
    """Columns such as `final_label`, which hold what several annotators agreed on."""
    return [
        column
        for column in graded
        if not (column.names_a_side or "verdict" in column.words)
        and column.has_word(vocabulary.CONSENSUS)
        and sum(map(column.has_same_values, annotators)) > 1
    ]


def _free_columns(table: Table, roles: RoleColumns) -> Columns:
    """The unassigned columns, other than ids, outputs and those that judgecal writes."""

    def is_id(column: ColumnProfile) -> bool:  # `approved yes/no` only ends as an id does.
        return vocabulary.is_id_name(column.name) and not column.is_partly_graded

    def is_output(column: ColumnProfile) -> bool:
        name = "_".join(word for word in column.words if len(word) > 1)  # `output_2` is one too.
        return bool(vocabulary.columns_for_role("output", [name]))

    keys = [key for key in unassigned_columns(table, roles) if key not in NEVER_GRADES]
    return [column for column in profiles(table, keys) if not (is_id(column) or is_output(column))]


def few_valued_columns(table: Table, roles: RoleColumns) -> Columns:
    """The unassigned columns whose cells could be grades, whatever their names and words."""
    return [column for column in _free_columns(table, roles) if column.has_few_values]


def other_grade_columns(table: Table, roles: RoleColumns, grades: Columns) -> Columns:
    """The unassigned columns that may hold grades too, by their names or by their values.

    Args:
        grades: The columns that are read as verdicts or labels.
    """

    def is_named_so(column: ColumnProfile) -> bool:
        return (
            column.name_suggests_grades
            and not (column.is_metadata or column.key in GRADER_NAMES)
            and not vocabulary.is_text_name(column.key)
            and column.kind not in ("empty", "prose")
        )

    return [
        column
        for column in _free_columns(table, roles)
        if is_named_so(column)
        or column.may_hold_scores
        or column.may_hold_grades_like(grades)
        or column.is_partly_graded
        or column.says_good_or_bad
    ]


def unused_grade_columns(
    table: Table, roles: RoleColumns, grades: Columns, *, lacks_labels: bool
) -> Columns:
    """The columns to report as left out: `other_grade_columns`, and those that both sides have.

    A full column of other words, such as a topic, is reported only if the table `lacks_labels`.
    """
    found = other_grade_columns(table, roles, grades) + _graded_on_both_sides(table, roles, grades)
    found += [
        column
        for column in few_valued_columns(table, roles)
        if not column.is_constant
        and (lacks_labels or (column.names_a_side and column.is_graded_like(grades)))
    ]
    return list({column.key: column for column in found}.values())


def _graded_on_both_sides(table: Table, roles: RoleColumns, grades: Columns) -> Columns:
    """The unassigned columns that have the values of `grades`, and a namesake on the other side.

    A criterion may be named like another fact, as `negative prompt` and `spelling errors` are.
    """
    own = profiles(table, unassigned_columns(table, roles))
    other_tables = [column.table for column in grades if column.table is not table]

    def has_namesake(column: ColumnProfile) -> bool:
        if other_tables:
            return column.key in other_tables[0]
        alike = [other for other in own if other.specific_words == column.specific_words]
        return any(c.named_for_people for c in alike) and any(c.named_for_judge for c in alike)

    return [
        column
        for column in own
        if column.topic
        and not (column.key in ID_NAMES or column.has_word(vocabulary.IDS))
        and has_namesake(column)
        and column.is_graded_like(grades)
    ]


# Both sides in one file


def candidates_in_shared_file(
    table: Table, roles: RoleColumns
) -> tuple[ColumnCandidates, ColumnCandidates]:
    """The judge's candidates and the people's, where only names can tell the sides apart."""
    judge = _stated_candidates(table, roles, "verdict")
    people = _stated_candidates(table, roles, "label")
    columns = eligible_columns(table, roles)
    if judge is None and _verdict_column_is_the_judges(columns):
        judge = ColumnCandidates([ColumnProfile(table, "verdict")])
        if "agent" in table:  # In judgecal's own layout, only labels remain to be found.
            columns = [c for c in columns if c.key == "label" or c.named_for_people]
    graded = _without_reviews(_holding_grades(columns))
    graded = _without_agent_answers(graded, has_judge=judge is not None)

    labels: Columns = []
    if people is None:
        labels = _label_columns(graded, judge.named if judge else None)
        if not labels and judge is None:
            labels = _unprefixed_criteria(graded)
        people = ColumnCandidates(labels)

    rest = [c for c in graded if c not in labels and not c.named_for_people and c.kind != "empty"]
    if judge:
        return judge, people
    rest = _without_labellers_notes(rest, people.named)
    named = [column for column in rest if column.named_for_judge]
    return ColumnCandidates(named, [column for column in rest if column not in named]), people


def _without_labellers_notes(verdicts: Columns, labels: Columns) -> Columns:
    """Beside verdicts on further rows, a column filled only on the labelled rows is people's."""
    if not labels or len(verdicts) < 2:
        return verdicts
    unlabelled = ~np.any([column.filled for column in labels], axis=0)
    wider = [column for column in verdicts if column.filled[unlabelled].any()]
    if not any(c.named_for_judge or c.has_same_values_as_any(labels) for c in wider):
        return verdicts

    def is_a_judges(column: ColumnProfile) -> bool:
        fits = column.kind != "words" or column.has_same_values_as_any(labels)
        return column.named_for_judge and fits

    return [column for column in verdicts if column in wider or is_a_judges(column)]


def _verdict_column_is_the_judges(columns: Columns) -> bool:
    """A column called `verdict` is the judge's, unless another fits the labels better."""
    verdict = next((column for column in columns if column.key == "verdict"), None)
    if verdict is None:
        return False
    if "agent" in verdict.table or "fingerprint" in verdict.table:
        return True
    labels = [c for c in columns if (c.named_for_people or c.key == "label") and c.kind != "prose"]
    rivals = [c for c in columns if c.named_for_judge and c.named_for_grades and c.kind != "prose"]
    if not labels:
        return not rivals
    rival_fits = any(rival.has_same_values_as_any(labels) for rival in rivals)
    return verdict.has_same_values_as_any(labels) or not rival_fits


def _without_agent_answers(graded: Columns, *, has_judge: bool) -> Columns:
    """Beside a judge's column, `prediction` is the agent's answer, and `gold` its reference."""
    answers = [column for column in graded if _is_prediction(column)]
    judges = [column for column in graded if column.named_for_judge and column not in answers]
    if not (has_judge or judges):
        return graded
    references = [
        column
        for column in graded
        if column.has_word(vocabulary.REFERENCES)
        and column.has_same_values_as_any(a for a in answers if a.topic == column.topic)
    ]
    rest = [column for column in graded if column not in answers + references]
    has_other_labels = any(
        column.named_for_people
        or column.has_same_values_as_any(judge for judge in judges if judge is not column)
        for column in rest
    )
    if references and not (has_judge or has_other_labels):
        fitting = [judge for judge in judges if judge.has_same_values(references[0])]
        choices = [{"verdict": each, "label": references} for each in (fitting, answers) if each]
        doubt = f"{column_listing(answers)} could be the judge's, or the product's own answer"
        raise ambiguous_columns(doubt, choices)
    return rest


def _is_prediction(column: ColumnProfile) -> bool:
    is_a_grader = column.has_word({"judge", "grader", "evaluator"}) or column.named_for_people
    return column.has_word(vocabulary.PREDICTIONS) and not is_a_grader


def _label_columns(graded: Columns, verdicts: Columns | None) -> Columns:
    """The columns that are named for people. A bare `label` or `gold` yields to a clearer name."""
    named = [c for c in graded if c.named_for_people and not _may_be_other_fact(c, graded)]
    named += consensus_columns(named, graded)
    clear = [c for c in named if not c.has_word(vocabulary.REFERENCES) and c.kind != "empty"]
    if len(clear) == 1:  # Only beside several annotators is `gold` their consensus.
        named = [column for column in named if column in clear or column.topic]
    label = next((column for column in graded if column.key == "label"), None)
    if label is None:
        return named
    if not named:
        return [label]

    verdicts = verdicts or [column for column in graded if column.named_for_judge]
    if not verdicts:
        if all(column.has_word(vocabulary.POSSESSIVES) for column in named):
            doubt = f"either of {column_listing([*named, label])} could be the judge's"
            choices = [{"verdict": named, "label": [label]}, {"verdict": [label], "label": named}]
            raise ambiguous_columns(doubt, choices)
        return named
    if "agent" in label.table and label.kind != "empty":
        return [label]
    fitting = [c for c in [*clear, label] if not c.topic and c.has_same_values_as_any(verdicts)]
    if label not in fitting:
        return named
    if len({tuple(column.row_grades()) for column in fitting}) > 1:
        doubt = f"{column_listing(fitting)} could each be the people's"
        raise ambiguous_columns(doubt, [{"label": [column]} for column in fitting])
    return [label]


def _may_be_other_fact(column: ColumnProfile, graded: Columns) -> bool:
    """Whether it is like `expected_refusal`: a reference, on a topic that no other column has."""
    if column.has_word(vocabulary.PEOPLE - vocabulary.REFERENCES) or not column.topic:
        return False
    others = [other for other in graded if not other.named_for_people]
    return not any(other.shared_topic(column) == column.topic for other in others)


def _unprefixed_criteria(graded: Columns) -> Columns:
    """`tone` beside `judge_tone` is the people's, if other criteria come in such pairs too."""

    def criterion(column: ColumnProfile) -> frozenset[str]:
        return frozenset(column.words) - vocabulary.JUDGES - vocabulary.GRADES

    judged = {criterion(column) for column in graded if column.named_for_judge} - {frozenset()}
    unprefixed = [c for c in graded if not c.named_for_judge and criterion(c) in judged]
    return unprefixed if len(unprefixed) > 1 else []


def review_columns(table: Table, roles: RoleColumns) -> Columns:
    """Columns that may comment on the verdict: `human_agrees`, `verified`, `judge_correct`."""

    def may_say_judge_is_right(column: ColumnProfile) -> bool:
        is_named_so = column.has_word({"correct", "right"}) and column.topic <= {"right"}
        is_a_criterion = column.named_for_judge and any(
            other.named_for_judge and not (other is column or other.is_judge_variant)
            for other in _holding_grades(columns)
        )
        return is_named_so and column.kind == "binary" and not is_a_criterion

    columns = eligible_columns(table, roles)
    return [
        column
        for column in columns
        if column.rates_the_judge or column.is_review_mark or may_say_judge_is_right(column)
    ]


# A file for each side


def candidates_in_own_file(table: Table, roles: RoleColumns, role: str) -> ColumnCandidates:
    """The candidates for `verdict` or `label` in that side's file, which may copy the other's."""
    if stated := _stated_candidates(table, roles, role):
        return stated
    columns = eligible_columns(table, roles)
    if any(column.key == role for column in columns):
        return ColumnCandidates([ColumnProfile(table, role)])
    graded = [column for column in _holding_grades(columns) if not column.rates_the_judge]
    unnamed = [c for c in graded if not c.names_a_side]
    if role == "verdict":
        named = [column for column in graded if column.named_for_judge]
    else:
        named = [column for column in graded if column.named_for_people]
        # Beside a clearer name, `gold` is a reference answer.
        named = [c for c in named if not c.has_word(vocabulary.REFERENCES)] or named
        named += consensus_columns(named, graded)
        if len(named) > 1:  # Their consensus may be on a coarser scale.
            finals = [c for c in unnamed if c.has_word(vocabulary.CONSENSUS) and c not in named]
            named += [column for column in finals if column.has_generic_name]
    unnamed = [column for column in unnamed if column not in named and column.kind != "empty"]
    return ColumnCandidates(named, unnamed, has_own_file=True)


def candidates_in_same_sheet(
    table: Table, roles: RoleColumns, people: ColumnCandidates
) -> ColumnCandidates:
    """The judge's candidates if it filled in a copy of the people's sheet, whatever their names.

    There are none if every cell is the same, as the file is then the labels over again.
    """
    free = unassigned_columns(table, roles)
    copies = {ColumnProfile(table, c.key): c for c in people.named if c.key in free}
    filled = [column for column in copies if column.kind != "empty"]
    if all(is_copy(column, copies[column]) for column in filled):
        filled = []
    return ColumnCandidates(filled, has_own_file=True)


def without_shared_metadata(
    judge: ColumnCandidates, people: ColumnCandidates
) -> tuple[ColumnCandidates, ColumnCandidates]:
    """Drop the columns that both files hold as a fact about each row, such as `difficulty`."""
    people = _without_copied_verdicts(judge, people)
    in_labels = {column.key: column for column in people.unnamed}
    shared = {column: in_labels[column.key] for column in judge.unnamed if column.key in in_labels}
    metadata = {column.key for column in shared}
    if not (judge.named and people.named):
        each_has_more = min(len(judge.unnamed), len(people.unnamed)) > len(shared)
        has_other_grades = bool(judge.named or people.named or each_has_more)
        grades = _shared_grades(shared, has_other_grades=has_other_grades)
        metadata -= {column.key for column in grades}

    def without_metadata(side: ColumnCandidates) -> ColumnCandidates:
        return replace(side, unnamed=[c for c in side.unnamed if c.key not in metadata])

    return without_metadata(judge), without_metadata(people)


def _without_copied_verdicts(judge: ColumnCandidates, people: ColumnCandidates) -> ColumnCandidates:
    """People often label in a copy of the judge's file, in a column that they add."""
    verdicts = {column.key: column for column in judge.all}
    added = [column for column in people.all if column.key not in verdicts]
    shared = [c for c in people.unnamed if c.key in verdicts and c.has_same_values_as_any(added)]
    copies = [column for column in shared if is_copy(verdicts[column.key], column)]
    # Beside one that people changed, an unchanged column is a criterion on which they agree.
    changed = [column for column in shared if column not in copies]
    copies = [column for column in copies if not column.has_same_values_as_any(changed)]
    return replace(people, unnamed=[column for column in people.unnamed if column not in copies])


def _shared_grades(
    shared: dict[ColumnProfile, ColumnProfile], *, has_other_grades: bool
) -> Columns:
    """Of the judge's columns that the people's file has too, those that hold grades.

    Grades differ somewhere between the files. A column that never does counts only if it is like
    one that does, or if nothing else could hold the grades.
    """
    differing = [column for column, copy in shared.items() if not is_copy(column, copy)]
    if differing:
        return [
            column
            for column in shared
            if column in differing
            or (column.kind != "words" and column.has_same_values_as_any(differing))
        ]
    if has_other_grades:
        return []
    return [column for column in shared if column.named_for_grades or column.kind != "words"]


def is_copy(original: ColumnProfile, copy: ColumnProfile) -> bool:
    """Whether the people's column repeats the judge's, for each id or else row by row."""
    shared = profiles(original.table, (key for key in original.table.columns if key in copy.table))
    ids = [
        column.key
        for column in shared
        if (column.key == "task" or column.has_word(vocabulary.IDS) or column.kind == "prose")
        and vocabulary.REMARKS.isdisjoint(vocabulary.name_words(column.key))
    ]
    if not ids and original.counts == copy.counts and not original.named_for_grades:
        return True  # It may be a part of the key, in files that are sorted differently.

    def keyed_grades(column: ColumnProfile) -> set[tuple[object, str]]:
        id_cells = [column.table.coded(key).texts() for key in ids]
        keys = zip(*id_cells, strict=True) if ids else range(len(column.table))
        return set(zip(keys, column.row_grades(), strict=True))

    originals = keyed_grades(original)
    known_keys = {key for key, _ in originals}
    matched = {(key, grade) for key, grade in keyed_grades(copy) if key in known_keys}
    return bool(matched) and matched <= originals
