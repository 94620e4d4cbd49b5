"""The question for a table whose columns of grades can be read in several ways.

Each reading is offered as the options that select it. None is offered that takes a constant, such
as `max_score`, for the judge, swaps the sides, or sets numbers against a full column of words.
"""

from collections.abc import Sequence

from judgecal.ingest.columns import MODEL_NAME_STRENGTH, ONLY_PEOPLE, ColumnProfile, Columns
from judgecal.ingest.roles import check_unique_names
from judgecal.io import words
from judgecal.messages import AmbiguousError, InputError, Message, listing

RoleChoice = dict[str, Columns]
"""The columns that one reading of a table gives to each role."""


def role_choice(verdicts: Columns, labels: Columns) -> RoleChoice:
    """The reading with these verdicts and labels. It leaves open a side that has no columns."""
    return {role: each for role, each in (("verdict", verdicts), ("label", labels)) if each}


def choice_for_each(verdicts: Columns, labels: Columns) -> list[RoleChoice]:
    """A reading for each of these columns as the only verdicts."""
    return [role_choice([column], labels) for column in verdicts]


def ambiguous_columns(doubt: str, choices: Sequence[RoleChoice]) -> InputError:
    """The question that offers the plausible `choices`. `doubt` is a clause that says why."""
    columns = [column for choice in choices for each in choice.values() for column in each]
    for column in dict.fromkeys(columns):
        check_unique_names(column.table, [column.key])
    tables = dict.fromkeys(column.table.name for column in columns)
    message = Message("{tables}: {doubt}.", tables=listing(tables), doubt=doubt)
    plausible = [choice for choice in choices if not _swaps_sides(choice)]
    fitting = [c for c in plausible if _has_comparable_sides(c) or _has_partial_labels(c)]
    plausible = fitting or plausible
    if plausible and all(map(_sets_numbers_against_categories, plausible)):
        return InputError(
            "{doubt} One side has numbers and the other words. Name the columns with "
            "`source(columns)`, and say what each word means with `value`.",
            doubt=message,
        )
    plausible = [c for c in plausible if not _sets_numbers_against_categories(c)]
    if any("label" in choice and not _sets_against_copy(choice) for choice in plausible):
        plausible = [choice for choice in plausible if not _sets_against_copy(choice)]
    varied = [c for c in plausible if not any(each.is_constant for each in c.get("verdict", []))]
    # A judge that passes everything is worth auditing, if it is clear that it is the judge.
    named = [c for c in plausible if all(each.judge_name_strength for each in c.get("verdict", []))]
    if varied or named:
        return AmbiguousError(message, [_options_for(choice) for choice in varied or named])
    return InputError(
        "{doubt} But each has one value on every row, or is named for people. To audit one all the "
        "same, name it with `source(columns={{'verdict': 'NAME'}})`.",
        doubt=message,
    )


def _has_comparable_sides(choice: RoleChoice) -> bool:
    """Whether each column of verdicts can be set against some labels, with no word to explain."""

    def is_numeric(column: ColumnProfile) -> bool:
        return column.kind != "words" or column.counts.keys() <= words.LIKELY_PASS_FAIL.keys()

    labels = choice.get("label", [])
    return not labels or all(
        any(is_numeric(v) == is_numeric(label) or v.has_same_values(label) for label in labels)
        for v in choice.get("verdict", [])
    )


def _sets_numbers_against_categories(choice: RoleChoice) -> bool:
    """Whether its sides cannot be compared, even if two words are taken for pass and fail."""
    graded = choice.get("verdict", []) + choice.get("label", [])
    has_categories = any(column.kind == "words" and len(column.counts) > 2 for column in graded)
    return has_categories and not (_has_comparable_sides(choice) or _has_partial_labels(choice))


def _has_partial_labels(choice: RoleChoice) -> bool:
    """Whether its labels are on only some rows. They are then offered whatever their words."""
    return any(column.is_partly_graded for column in choice.get("label", []))


def _swaps_sides(choice: RoleChoice) -> bool:
    """Whether it takes people for the judge, or a clearly named judge for people."""
    verdicts, labels = choice.get("verdict", []), choice.get("label", [])
    if any(column.has_word(ONLY_PEOPLE) for column in verdicts):
        return True
    if labels and not any(column.judge_name_strength for column in verdicts):
        n_labelled = min(column.counts.total() for column in labels)
        if any(2 * column.counts.total() < n_labelled for column in verdicts):
            return True  # It is people who grade only some of the rows.
    return bool(verdicts) and any(
        column.judge_name_strength == MODEL_NAME_STRENGTH for column in labels
    )


def _sets_against_copy(choice: RoleChoice) -> bool:
    """Whether the labels repeat the verdicts on every row, and are not named for people."""
    verdicts, labels = choice.get("verdict", []), choice.get("label", [])
    if len(verdicts) != 1 or len(labels) != 1 or labels[0].named_for_people:
        return False
    return (
        verdicts[0].table is labels[0].table and verdicts[0].row_grades() == labels[0].row_grades()
    )


def _options_for(choice: RoleChoice) -> dict[str, object]:
    """The options that select a reading."""
    names = {role: [column.name for column in columns] for role, columns in choice.items()}
    return {"columns": names} | likely_meanings(choice.get("verdict", []) + choice.get("label", []))


def likely_meanings(graded: Columns) -> dict[str, object]:
    """The `value` option, if words such as `good` stand against numbers or pass and fail.

    As a part of a choice, it saves the user a second question.
    """
    worded = [column for column in graded if column.kind != "number"]
    other_words = {grade for column in worded for grade in column.counts} - {"0", "1"}
    has_numbers = any(column.kind in ("binary", "number") for column in graded)
    if has_numbers and other_words and other_words <= words.LIKELY_PASS_FAIL.keys():
        meanings = {word: words.LIKELY_PASS_FAIL[word] for word in sorted(other_words)}
        return {"value": meanings}
    return {}
