"""A table of verdicts in which `pairing` found no labels to set against them.

An audit without labels that the file does have would mislead. So before going on without them, the
user is asked about any column that has the verdicts' values or says pass and fail, about `grader_1`
beside `gpt_4o`, about `human_verified` or `override`, and about any partly filled column of a few
values, whatever its name and words. Naming the verdicts says there are none.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations

from judgecal.ingest import candidates, keys
from judgecal.ingest.candidates import ColumnCandidates
from judgecal.ingest.column_questions import (
    RoleChoice,
    ambiguous_columns,
    choice_for_each,
    role_choice,
)
from judgecal.ingest.columns import (
    ColumnProfile,
    Columns,
    column_listing,
    group_by_values,
    without_averages,
)
from judgecal.ingest.pairing import CriterionColumns, choose_judges
from judgecal.ingest.roles import GRADES, RECORD_COLUMN, RoleColumns
from judgecal.io import column_names as vocabulary
from judgecal.io.table import Table
from judgecal.messages import InputError, Message, quoted

MAX_COMPARED = 20
MAX_OFFERED_PAIRS = 3
NAME_ONLY_VERDICTS = Message("name just the verdicts with `source(columns={'verdict': 'NAME'})`")

NEARLY_FULL = 0.9
"""A column of numbers on this share of the rows is a measurement with gaps, such as a guardrail."""


def unpaired_columns(
    table: Table,
    stated: RoleColumns,
    judge: ColumnCandidates,
    people: ColumnCandidates,
    *,
    seeks_labels: bool,
) -> tuple[list[CriterionColumns], RoleColumns]:
    """The grades of a table in which no verdicts could be paired with labels, and its roles.

    It has labels alone, verdicts alone, or verdicts and a column for whether people agree.
    """
    if people.named and not judge.all:
        return [CriterionColumns([], people.named)], stated
    reviews = candidates.review_columns(table, stated)
    review_keys = {column.key for column in reviews}

    def without_reviews(columns: Columns) -> Columns:
        return [column for column in columns if column.key not in review_keys]

    rest = replace(
        judge, named=without_reviews(judge.named), unnamed=without_reviews(judge.unnamed)
    )
    agreement = [c.key for c in reviews if c.named_for_people and c.rates_the_judge]
    if len(agreement) == 1 and judge.all:
        reviewed = verdicts_alone(table, stated, rest if rest.all else judge)
        return reviewed, stated | {"agrees": agreement}

    def others_like(verdicts: Columns) -> Columns:
        taken = stated | {GRADES: [column.key for column in verdicts + reviews]}
        roles = keys.with_within_task_roles(table, taken, "verdicts")
        others = candidates.other_grade_columns(table, roles, verdicts)
        return [c for c in others if c.holds_pass_fail or not keys.describes_task(table, c.key)]

    if seeks_labels:
        if rest.named:
            _check_no_possible_labels(rest.named, others_like(rest.named), reviews)
        _check_no_unread_labels(without_reviews(candidates.eligible_columns(table, stated)))
        if not (rest.named or any(c.has_generic_name or c.holds_pass_fail for c in rest.unnamed)):
            _check_no_alike_columns(rest.unnamed)
            full = [c for c in rest.unnamed if c.has_few_values and not c.is_partly_graded]
            roles = keys.with_within_task_roles(table, stated, "verdicts")
            check_no_partial_labels(table, roles, [[column] for column in full])
    criteria = verdicts_alone(table, stated, rest if rest.named else judge)
    if criteria and not (judge.stated or rest.named):
        verdicts = criteria[0].verdicts
        _check_side_is_clear(verdicts[0], others_like(verdicts))
    return criteria, stated


def verdicts_alone(
    table: Table, stated: RoleColumns, judge: ColumnCandidates
) -> list[CriterionColumns]:
    """The judges' columns as one criterion without labels, if there are any."""
    verdicts = choose_judges(judge.all, [], judge, has_agents=keys.has_agents(table, stated))
    return [CriterionColumns(verdicts, [])] if verdicts else []


def check_no_partial_labels(table: Table, roles: RoleColumns, verdict_sets: list[Columns]) -> None:
    """Before going on without labels, ask about every partly filled column of a few values."""
    verdicts = [column for each in verdict_sets for column in each]
    if not verdicts:
        return
    taken = roles | {"verdict": [column.key for column in verdicts]}
    partial = [c for c in candidates.few_valued_columns(table, taken) if c.is_partly_graded]
    possible = _possible_labels(partial, verdicts)
    if possible:
        choices = [role_choice(each, [label]) for label in possible for each in verdict_sets]
        choices += [role_choice(each, []) for each in verdict_sets]
        raise _labels_question(possible, choices)


def _labels_question(possible: Columns, choices: list[RoleChoice]) -> InputError:
    doubt = f"{column_listing(_in_file_order(possible))} may hold the people's labels. "
    if unsplit := list(filter(_is_copied_to_each_level, possible)):
        doubt += (
            f"To use {column_listing(unsplit)}, add the agent or criterion to the name, spelled "
            "as in the judge's columns. "
        )
        choices = [each for each in choices if set(unsplit).isdisjoint(each.get("label", []))]
    remedy = "If there are no labels, " if unsplit else "If not, "
    return ambiguous_columns(doubt + remedy + NAME_ONLY_VERDICTS, choices)


def _is_copied_to_each_level(column: ColumnProfile) -> bool:
    """Whether it was a wide table's column for the whole row. As labels, it would count twice."""
    table = column.table
    if RECORD_COLUMN not in table:
        return False
    n_records = keys.n_distinct(table, [RECORD_COLUMN])
    return keys.n_distinct(table, [RECORD_COLUMN, column.key]) == n_records


def _check_no_possible_labels(verdicts: Columns, others: Columns, reviews: Columns) -> None:
    """Ask if a column that has the verdicts' values, or one that reviews them, may be labels.

    Args:
        verdicts: The columns that are named for a judge. Beside `gpt_4o`, `grader_1` may be a
            person, so those with the less certain names are asked about too.
        others: The other columns that may hold grades.
    """
    strongest = max(column.judge_name_strength for column in verdicts)
    judges = [column for column in verdicts if column.judge_name_strength == strongest]
    possible = _possible_labels([c for c in verdicts if c not in judges] + others, judges)
    choices: list[RoleChoice] = [
        {"verdict": _verdicts_for(labels, judges), "label": labels}
        for labels in _label_sets(possible, judges)
    ]
    for column in reviews:
        roles = _review_roles(column, verdicts[0])
        choices += [{"verdict": verdicts[:1], role: [column]} for role in roles]
    if not choices:
        return
    if all(c.is_judge_variant and c.has_same_values(verdicts[0]) for c in verdicts):
        choices.append({"verdict": verdicts})
    else:
        choices += choice_for_each(judges, [])
    raise _labels_question(possible + reviews, choices)


def _possible_labels(columns: Columns, verdicts: Columns) -> Columns:
    """Those that have the verdicts' values or are partly graded, the likeliest labels first."""

    def has_grades(column: ColumnProfile) -> bool:
        return column.says_good_or_bad or column.may_hold_grades_like(verdicts)

    def likelihood(column: ColumnProfile) -> tuple[bool, bool, bool, float]:
        agreement = max(map(column.agreement_with, verdicts))
        return has_grades(column), not column.is_metadata, _looks_graded(column), agreement

    def is_surely_a_judge(column: ColumnProfile) -> bool:
        strength = verdicts[0].judge_name_strength
        return column.named_for_judge and column.judge_name_strength >= strength

    def is_measurement(column: ColumnProfile) -> bool:
        return column.kind == "number" and bool(column.filled.mean() >= NEARLY_FULL)

    fitting = [
        column
        for column in columns
        if not (is_surely_a_judge(column) or column.key in ("weight", "points"))
        and (has_grades(column) or (column.is_partly_graded and not is_measurement(column)))
        and not (column.is_constant or (column.is_metadata and len(column.counts) == 1))
    ]
    return sorted(fitting, key=likelihood, reverse=True)


def _looks_graded(column: ColumnProfile) -> bool:
    return column.has_grade_words or column.named_for_grades or column.named_for_judge


def _in_file_order(columns: Iterable[ColumnProfile]) -> Columns:
    return sorted(columns, key=lambda column: column.table.columns.index(column.key))


def _label_sets(possible: Columns, verdicts: Columns) -> list[Columns]:
    """The sets of columns that could together be the labels: of criteria, or of several people."""
    in_file_order = _in_file_order(without_averages(possible))
    on_topic = [c for c in in_file_order if any(v.shared_topic(c) for v in verdicts)]
    rest = [column for column in in_file_order if column not in on_topic]
    people = list(filter(_looks_graded, rest)) or rest
    # Such as alice and bob, or grader_1_score and grader_2_score.
    are_alike = len({column.named_for_grades and column.topic for column in people}) == 1
    are_alike = are_alike and len(group_by_values(people)) == 1
    sets = [on_topic, people if are_alike else []]
    is_one_criterion = sum(any(map(v.shared_topic, on_topic)) for v in verdicts) == 1
    sets += [[column] for column in possible if column in rest or is_one_criterion]
    return [list(labels) for labels in dict.fromkeys(map(tuple, sets)) if labels]


def _verdicts_for(labels: Columns, verdicts: Columns) -> Columns:
    """The verdicts that these labels would be set against."""
    on_topic = [verdict for verdict in verdicts if any(map(verdict.shared_topic, labels))]
    return on_topic or [c for c in verdicts if c.has_same_values_as_any(labels)] or verdicts[:1]


def _review_roles(review: ColumnProfile, verdict: ColumnProfile) -> list[str]:
    if review.has_word(vocabulary.OVERRIDES):
        return ["overrides"]
    if review.has_word(vocabulary.AGREES | vocabulary.JUDGES) or verdict.kind == "words":
        return ["agrees"]
    return ["agrees", "label"]


def _check_side_is_clear(verdict: ColumnProfile, others: Columns) -> None:
    """If no name says whose `verdict` is, ask about any other column that has its values."""
    possible = _possible_labels(others, [verdict])
    if not possible:
        return
    graded = [verdict, *(_in_file_order(filter(_looks_graded, possible)) or possible[:1])]
    columns = sorted(graded, key=lambda column: column.has_word(vocabulary.CONSENSUS))
    choices: list[RoleChoice] = []
    for judged in columns:
        rest = [column for column in columns if column is not judged]
        consensus = [column for column in rest if column.has_word(vocabulary.CONSENSUS)]
        choices.append({"verdict": [judged], "label": consensus or rest})
    choices += [{"verdict": [verdict], "label": [c]} for c in possible if c not in graded]
    doubt = f"any of {column_listing([verdict, *possible])} could be the judge's, or the people's"
    raise ambiguous_columns(doubt, [*choices, {"verdict": [verdict]}])


def _check_no_alike_columns(columns: Columns) -> None:
    """If no name points to grades, ask about the columns that share values, the closest first."""
    varied = [column for column in columns if len(column.counts) > 1]
    alike = [(a, b) for a, b in combinations(varied[:MAX_COMPARED], 2) if a.has_same_values(b)]
    criteria = [(first, second) for first, second in alike if first.shared_topic(second)]
    alike.sort(key=lambda pair: -pair[0].agreement_with(pair[1]))
    sides = [([first], [second]) for first, second in alike[:MAX_OFFERED_PAIRS]]
    if len({column for pair in criteria for column in pair}) == 2 * len(criteria) > 2:
        # Such as `j_tone` and `h_tone`, with `j_style` and `h_style`.
        sides = [([first for first, _ in criteria], [second for _, second in criteria])]
    if sides:
        listed = column_listing(
            _in_file_order({c for first, second in sides for c in first + second})
        )
        choices = [role_choice(*order) for pair in sides for order in (pair, pair[::-1])]
        choices += choice_for_each(varied, [])
        raise ambiguous_columns(f"any of {listed} could be the judge's, or the people's", choices)


def _check_no_unread_labels(columns: Columns) -> None:
    """Stop at a column that is clearly named for people's grades, and is filled in."""
    for column in columns:
        is_named_so = (
            column.named_for_people
            and column.has_word(vocabulary.GRADES | {"annotations"})
            and not column.has_word(vocabulary.REFERENCES)
        )
        if not is_named_so or column.kind == "empty":
            continue
        table = column.table
        if column.kind != "prose":
            raise InputError(
                "{table}: it is not clear which verdicts go with {column}. Name them with "
                "`source(columns={{'verdict': 'NAME'}})`. It has {columns}.",
                table=table.name,
                column=quoted(column.name),
                columns=table.column_list,
            )
        cells = table.coded(column.key).texts()
        longest = max(cells, key=len)
        raise InputError(
            "{place}: {cell} is not a label, though {column} is named for them. Put a grade in "
            "each cell, or {alternative}.",
            place=table.location(cells.index(longest)),
            cell=quoted(longest),
            column=quoted(column.name),
            alternative=NAME_ONLY_VERDICTS,
        )
