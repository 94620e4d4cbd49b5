"""Whether a high grade is good or bad. That is stated, or shown by the file, or else unknown.

`with_directions` gives each side its direction before any cell is parsed, from `higher_is` or else
from `subjects`. `reconcile_sides` then checks the two sides against each other, and asks which is
inverted if they agree far below chance. An analysis that must call something better calls
`require_direction`.

A key of `higher_is` is a criterion, a subject or `*`, for both sides; or `verdict`, `label`,
`CRITERION.label` or a column's name, for one. The words pass and fail keep their meaning unless a
key names their side.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np

from judgecal.checks import check_choice
from judgecal.data.dataset import Dataset
from judgecal.data.options import ValueOptions
from judgecal.data.outcomes.base import Outcome
from judgecal.data.outcomes.cells import GradeCells, grade_names
from judgecal.data.outcomes.direction import Direction, HigherIs
from judgecal.ingest.roles import GRADE_ROLES
from judgecal.ingest.subjects import (
    STRICT_CONFIDENCE,
    Correlation,
    Side,
    subject_words,
)
from judgecal.io import words
from judgecal.io.column_names import normalise_name
from judgecal.io.table import Table
from judgecal.io.verdict_columns import HIGHER_IS, OVERRIDDEN, WAS_DISPUTED
from judgecal.messages import AmbiguousError, InputError, Message, Notice, listing, quoted
from judgecal.stats.arrays import Floats

EVERY_CRITERION = "*"
"""In the `higher_is` option, the key for whatever no other key names."""
AS_WRITTEN: ValueOptions = {"higher_is": {"verdict": "better", "label": "better"}}
"""The options of a command that concludes nothing from the direction, and so does not ask."""
OPPOSITE = {"better": "worse", "worse": "better"}
MAX_INVERTED_CORRELATION = -0.3
"""A judge that lies between this and zero would be of little use either way round."""
CONFIDENCE_TO_CONFIRM = 0.9


# What the user states


def stated_directions(options: ValueOptions) -> dict[str, str]:
    """The `higher_is` option as a mapping."""
    given = options.get("higher_is") or {}
    stated = {EVERY_CRITERION: given} if isinstance(given, str) else dict(given)
    for value in stated.values():
        check_choice(value, "`higher_is`", ("better", "worse"))
    return stated


def _stated_for(names: list[str], options: ValueOptions) -> HigherIs | None:
    """What is stated under the first of these names that the option has."""
    stated = {normalise_name(name): value for name, value in stated_directions(options).items()}
    return cast(
        HigherIs | None, next(filter(None, map(stated.get, map(normalise_name, names))), None)
    )


def _stated_by_side(
    judge: Side, people: Side, options: ValueOptions
) -> dict[Side, HigherIs | None]:
    """What is stated of each side alone: under its role, or under a column that only it has."""
    stated = {}
    for side, other in ((judge, people), (people, judge)):
        own = [name for name in side.names if name not in (*other.names, *GRADE_ROLES)]
        role = side.cells.role
        stated[side] = _stated_for([f"{side.criterion}.{role}", *own, role], options)
    return stated


def check_direction_names(verdicts: Table, labels: Table, options: ValueOptions) -> None:
    """Stop if `higher_is` names something that the tables lack. It would be silently ignored."""
    stated = stated_directions(options)
    if stated.keys() <= {EVERY_CRITERION, *GRADE_ROLES}:
        return
    criteria = verdicts.coded("criterion").names
    names = list(criteria)
    for criterion in criteria:
        names += grade_names(verdicts, "verdict", criterion)
        names += grade_names(labels, "label", criterion)
    known = [
        *names,
        *(" ".join(subject_words(name)) for name in names),
        EVERY_CRITERION,
        *GRADE_ROLES,
    ]
    known += [f"{criterion}.{role}" for criterion in criteria for role in GRADE_ROLES]
    for name in stated:
        if normalise_name(name) not in map(normalise_name, known):
            raise InputError(
                "`higher_is` names {name}, which is no criterion and no column of grades. There "
                "are {names}.",
                name=quoted(name),
                names=listing(map(quoted, dict.fromkeys(filter(None, names))), 12),
            )


def _choice(options: ValueOptions, directions: Mapping[str, str]) -> dict[str, Any]:
    """The `higher_is` option with these directions added."""
    stated = stated_directions(options) | dict(directions)
    return {"higher_is": stated[EVERY_CRITERION] if list(stated) == [EVERY_CRITERION] else stated}


def _side_choice(
    options: ValueOptions, criterion: str | None, directions: Mapping[str, str]
) -> dict[str, Any]:
    """The `higher_is` option with the directions of these roles added, on one criterion."""
    prefix = f"{criterion}." if criterion else ""
    return _choice(options, {prefix + role: value for role, value in directions.items()})


def _either_direction(sides: list[Side], options: ValueOptions) -> list[dict[str, Any]]:
    """The choice that higher is better on these sides of one criterion, and that it is worse."""
    roles = [side.cells.role for side in sides]
    return [
        _side_choice(options, sides[0].criterion, dict.fromkeys(roles, value))
        for value in ("better", "worse")
    ]


# Each side's direction


def with_directions(
    outcomes: tuple[Outcome, Outcome],
    cells: tuple[GradeCells, GradeCells],
    criterion: str | None,
    options: ValueOptions,
) -> tuple[Outcome, Outcome]:
    """The outcomes of the verdicts and the labels, each with its direction."""
    if outcomes[0].no_mean_reason:
        return outcomes
    judge, people = (Side(side, criterion) for side in cells)
    own_subjects = {judge: judge.unknown_subject, people: people.unknown_subject}
    if judge.names_a_winner and people.names_a_winner and not all(own_subjects.values()):
        # Beside a plain `human_winner`, the rest of `winner_after_swap` says how it was found.
        own_subjects = {judge: judge.prompt_subject, people: own_subjects[people]}
    names = judge.names + people.names
    subjects = [" ".join(subject_words(name)) for name in names]
    shared = [name for name in judge.names if name in people.names and name not in GRADE_ROLES]
    for_both = _stated_for([*shared, *filter(None, subjects), EVERY_CRITERION], options)
    if not for_both and "worse" in judge.cells.table.coded(HIGHER_IS).names:
        for_both = "worse"

    stated = _stated_by_side(judge, people, options)

    def direction(side: Side, other: Side) -> Direction:
        # A neutral name, such as `label`, is about whatever the other side's is about.
        is_neutral = not (side.says_pass_fail or side.is_known_good)
        subject = own_subjects[side] or (own_subjects[other] if is_neutral else "")
        reverses_words = side.says_pass_fail or bool(side.prompt_subject)
        if higher_is := stated[side]:
            return Direction(higher_is, subject, reverses_words)
        if side.says_pass_fail:
            return Direction()
        if for_both or subject:
            return Direction(for_both or "unknown", subject, reverses_words)
        return Direction(is_assumed=not (side.is_known_good or other.is_known_good))

    verdict_direction, label_direction = direction(judge, people), direction(people, judge)
    if people.cells.is_empty:
        label_direction = verdict_direction
    elif judge.cells.is_empty:
        verdict_direction = label_direction
    graded = [side for side in (judge, people) if not side.cells.is_empty]
    are_words = graded and all(side.says_pass_fail for side in graded)
    if for_both == "worse" and are_words and not any(stated.values()):
        doubt = Message(
            "`higher_is` says worse, but the grades{on} are the words pass and fail. Does 'pass' "
            "mark the good outputs, or the bad ones?",
            on=_on_criterion(criterion),
        )
        raise AmbiguousError(doubt, _either_direction(graded, options))
    directions = {judge: verdict_direction, people: label_direction}
    reversed_sides = [side for side in graded if directions[side].is_reversed]
    _check_reversed_penalties(reversed_sides, judge.cells.table, options)
    return replace(outcomes[0], direction=verdict_direction), replace(
        outcomes[1], direction=label_direction
    )


def _check_reversed_penalties(sides: list[Side], table: Table, options: ValueOptions) -> None:
    """Ask before reversing grades whose negative points already make a yes count against."""
    unstated = [
        side
        for side in sides
        if not _stated_for([f"{side.criterion}.{side.cells.role}", side.cells.role], options)
    ]
    if not unstated or "part" not in table:
        return
    if any(words.parse_number(text) < 0 for text in table.coded("points").names):
        doubt = Message(
            "`higher_is` says worse, but the negative points in {table} already count a fault "
            "against its output. Does a yes or a 1 mean that a part is met, so that the points "
            "decide (the first choice), or that it is not met?",
            table=table.name,
        )
        raise AmbiguousError(doubt, _either_direction(unstated, options))


def _on_criterion(criterion: str | None) -> str:
    return f" on {quoted(criterion)}" if criterion else ""


# The two sides together


def reconcile_sides(
    data: Dataset,
    cells: tuple[GradeCells, GradeCells],
    options: ValueOptions,
    judges: Collection[int],
) -> Dataset:
    """The data set with a direction that is known for both sides or for neither, and its warning.

    A side whose direction is unknown takes it from the other, if that one is stated or shown and
    the two are positively correlated.

    Raises:
        AmbiguousError: If these judges seem to grade the opposite way to the labels.
    """
    if data.verdicts.outcome.no_mean_reason:
        return data
    judge, people = (Side(side, data.criterion) for side in cells)
    verdict_direction, label_direction = (
        data.verdicts.outcome.direction,
        data.labels.outcome.direction,
    )
    stated = _stated_by_side(judge, people, options)
    # An override disagrees with its verdict whatever the direction.
    items = np.flatnonzero(data.labelled)
    disputes = data.items.table.coded(WAS_DISPUTED).take(data.items.row[items])
    items = items[disputes.codes_in([OVERRIDDEN]) < 0]
    labels = data.labels.merged[items]
    scores = {index: data.verdicts.score[index, items] for index in judges}
    correlations = [Correlation.of(score, labels) for score in scores.values()]
    agrees = [each.sign(CONFIDENCE_TO_CONFIRM) > 0 for each in correlations]

    if not all(stated.values()):
        names_differ = (
            replace(verdict_direction, reverses_words=label_direction.reverses_words)
            != label_direction
        )
        inverted = [j for j, score in scores.items() if _is_inverted(score, labels, names_differ)]
        if inverted and not any(agrees):
            raise _inverted_sides_error(data, options, inverted)
        if inverted:  # Other judges agree with the labels, so these are audited as they are.
            notice = Notice("below_chance", _describe_inversion(data, inverted))
            data = replace(data, notices=(*data.notices, notice))

    if verdict_direction.is_known != label_direction.is_known:
        known = judge if verdict_direction.is_known else people
        unknown = label_direction if verdict_direction.is_known else verdict_direction
        if all(agrees) and (stated[known] or known.is_known_good):
            verdict_direction, label_direction = (
                d if d.is_known else Direction() for d in (verdict_direction, label_direction)
            )
        elif stated[known]:
            role = "label" if known is judge else "verdict"
            choices = [
                _side_choice(options, data.criterion, {role: v}) for v in ("worse", "better")
            ]
            raise AmbiguousError(_describe_unknown_direction(unknown), choices)
        else:
            verdict_direction = label_direction = unknown
        data = data.with_directions(verdict_direction, label_direction)
    return replace(data, notices=(*data.notices, *_direction_warnings(data)))


def _is_inverted(scores: Floats, labels: Floats, names_differ: bool) -> bool:
    """Whether a judge agrees far below chance. If the names differ too, any amount is enough."""
    correlation = Correlation.of(scores, labels)
    if not names_differ or not correlation.n:
        is_far_below = correlation.value <= MAX_INVERTED_CORRELATION
        return is_far_below and correlation.sign(STRICT_CONFIDENCE) < 0
    if correlation.value:
        return correlation.value < 0
    return bool(np.nanmean(np.abs(scores - labels)) > 0.5)


def _inverted_sides_error(
    data: Dataset, options: ValueOptions, inverted: list[int]
) -> AmbiguousError:
    """Offer to reverse either side, or neither. The side that is less certain comes first."""
    directions = {
        "verdict": data.verdicts.outcome.direction,
        "label": data.labels.outcome.direction,
    }
    as_read = {role: "worse" if d.is_reversed else "better" for role, d in directions.items()}
    first, second = sorted(GRADE_ROLES, key=lambda role: directions[role].is_known)
    readings = [as_read | {role: OPPOSITE[as_read[role]]} for role in (first, second)]
    choices = [_side_choice(options, data.criterion, each) for each in (*readings, as_read)]
    order = (
        f" The first choice reverses the {first}s, the second reverses the {second}s, and the "
        "third keeps both as they are."
    )
    return AmbiguousError(_describe_inversion(data, inverted) + order, choices)


def _describe_inversion(data: Dataset, inverted: list[int]) -> Message:
    names = listing(data.judges[judge] for judge in inverted)
    return Message(
        "The verdicts{of} agree with the labels{on} less than chance would, so a high grade may "
        "be good on one side and bad on the other.",
        of=f" of {names}" if len(data.judges) > 1 else "",
        on=_on_criterion(data.criterion),
    )


def _direction_warnings(data: Dataset) -> Iterator[Notice]:
    """Say what the figures are figures of, unless higher is simply better."""
    judge, people = data.verdicts.outcome, data.labels.outcome
    if not people.direction.is_known:
        message = Message(
            "{doubt} So the figures say how much there is, and not who is ahead. State it with "
            "`higher_is`.",
            doubt=_describe_unknown_direction(people.direction),
        )
        yield Notice("unknown_direction", message)
    sides = {"the verdicts": judge, "the labels": people}
    reversed_sides = {name: each for name, each in sides.items() if each.direction.is_reversed}
    if len(reversed_sides) == 2 and judge == people:
        reversed_sides = {"the grades": people}
    for name, outcome in reversed_sides.items():
        subject = outcome.direction.subject
        message = Message(
            "Higher is worse in {side}{of}, so {reversal}.",
            side=name,
            of=f" of {quoted(subject)}" if subject else "",
            reversal=outcome.reversal_text,
        )
        yield Notice("reversed", message)


def _describe_unknown_direction(direction: Direction) -> Message:
    return Message(
        "Nothing shows whether a yes or a high grade for {subject} is good or bad.",
        subject=quoted(direction.subject),
    )


def require_direction(data: Dataset, options: ValueOptions) -> None:
    """Ask for the direction if it is unknown, since it would reverse the conclusion."""
    direction = data.labels.outcome.direction
    if not direction.is_known:
        key = data.criterion or EVERY_CRITERION
        choices = [_choice(options, {key: value}) for value in ("worse", "better")]
        raise AmbiguousError(_describe_unknown_direction(direction), choices)
