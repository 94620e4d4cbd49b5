"""Whether a column of numbers holds scores, and on what scale.

The other side's column is evidence too: verdicts and labels are taken to share a scale unless the
numbers clearly show two. Where the answer is in doubt and matters, the user is asked.

Margins and a judge's limits are shares of the scale. So if the scores do not reach both ends of an
inferred one, an analysis is repeated with each of `plausible_scale_options`, and asks if its answer
changes.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from judgecal.data.dataset import Dataset
from judgecal.data.outcomes.base import Outcome
from judgecal.data.outcomes.cells import GradeCells
from judgecal.data.outcomes.scale import Scale
from judgecal.io.words import FAILS, PASSES
from judgecal.messages import AmbiguousError, Message, quoted
from judgecal.stats.arrays import Floats

UNIT_SCALE = Scale(0, 1)
SCALES_ALPHA = 0.001
"""Two columns are on different scales if their numbers are less likely than this on one."""
MIN_ROWS_TO_ASK = 20
"""With fewer numbers, an end of the scale may be missing by chance, so the user is not asked."""
MIN_SCALE_RATIO = 5
"""To be overruled, a stated scale must end this many times higher than a column's own."""
MAX_ZERO_BASED_SCORE = 3
"""Scales this short usually start at 0, so a 0 on one is not suspected of marking a failure."""


def infer_scale(cells: GradeCells, other: GradeCells) -> Scale | None:
    """The scale of a column, or `None` if it does not hold scores. `other` is the other side's."""
    stated = cells.spec.scale
    if cells.has_pass_fail_words:
        return _scale_with_words(cells, other)
    if not len(cells.numbers):
        return stated if cells.role == "label" or not other.has_pass_fail_words else None
    if not cells.has_scores:
        return _scale_of_zeros_and_ones(cells, other)
    if stated:
        return stated
    if not other.has_scores:
        return _own_scale(cells, other)
    if other.spec.scale:
        fits = _fits_stated_scale(cells, other, other.spec.scale)
        return other.spec.scale if fits else _own_scale(cells, other)
    verdicts, labels = (cells, other) if cells.role == "verdict" else (other, cells)
    return _common_scale(verdicts, labels) or _own_scale(cells, other)


def scales_differ(first: Floats, second: Floats, *, one_is_stated: bool) -> bool:
    """Whether two judges' scores are clearly on different scales."""
    lower, higher = sorted((first, second), key=lambda numbers: Scale.infer(numbers).high)
    narrow, wide = Scale.infer(lower), Scale.infer(higher)
    if wide.high == narrow.high or (one_is_stated and wide.high < MIN_SCALE_RATIO * narrow.high):
        return False
    return _is_clearly_lower(lower, narrow, higher)


def _is_clearly_lower(numbers: Floats, scale: Scale, others: Floats) -> bool:
    """Whether so many draws from `others` would hardly ever all stay within this scale.

    The chance for one draw is estimated by Laplace's rule of succession.
    """
    chance_within = (int((others <= scale.high).sum()) + 1) / (len(others) + 2)
    return bool(chance_within ** len(numbers) < SCALES_ALPHA)


def _holds_both(scale: Scale, first: GradeCells, second: GradeCells) -> bool:
    return bool(scale.contains(first.numbers).all() and scale.contains(second.numbers).all())


def _scale_with_words(cells: GradeCells, other: GradeCells) -> Scale | None:
    """Pass and fail are the ends of a scale only where the user gave other words a fraction."""
    has_fractions = cells.spec.partial_credit and _holds_both(UNIT_SCALE, cells, other)
    if has_fractions and (cells.has_scores or other.has_scores):
        return UNIT_SCALE
    if cells.has_scores:
        raise cells.mixed_kinds_error(cells.matching(*PASSES, *FAILS), cells.is_score)
    return None


def _scale_of_zeros_and_ones(cells: GradeCells, other: GradeCells) -> Scale | None:
    """Zeros and ones mean fail and pass, unless they are just the low end of a scale."""
    if cells.spec.pass_fail:
        return None
    if stated := cells.spec.scale:
        return stated if stated.contains(cells.numbers).all() else None
    if not other.has_scores:
        stated = other.spec.scale if cells.role == "label" else None
        return stated if stated and _holds_both(stated, cells, other) else None
    scale = other.spec.scale or Scale.infer(other.numbers)
    if scale == UNIT_SCALE:  # Beside a judge's probabilities, labels of 0 and 1 are pass/fail.
        is_shared = cells.role == "verdict" or not scale.inferred or cells.spec.partial_credit
    else:
        is_on_scale = bool(scale.contains(cells.numbers).all())
        is_shared = is_on_scale and not _is_clearly_lower(cells.numbers, UNIT_SCALE, other.numbers)
    return scale if is_shared else None


def _fits_stated_scale(cells: GradeCells, other: GradeCells, stated: Scale) -> bool:
    """Whether the scale that is stated for the other side can be this column's too."""
    own = Scale.infer(cells.numbers)
    if stated.contains(cells.numbers).mean() < 0.5:
        return False
    is_far_narrower = stated.high >= MIN_SCALE_RATIO * own.high
    if is_far_narrower and _is_clearly_lower(cells.numbers, own, other.numbers):
        return False
    return not (own.high > stated.high and _is_clearly_lower(other.numbers, stated, cells.numbers))


def _own_scale(cells: GradeCells, other: GradeCells) -> Scale:
    scale = Scale.infer(cells.numbers)
    if cells.role == "verdict":
        _check_low_end(cells, other, scale)
    return scale


def _common_scale(verdicts: GradeCells, labels: GradeCells) -> Scale | None:
    """The one scale that both sides are on, or `None` if they are clearly on two."""
    judge, people = Scale.infer(verdicts.numbers), Scale.infer(labels.numbers)
    if judge.high != people.high:
        lower, higher = (verdicts, labels) if judge.high < people.high else (labels, verdicts)
        narrow, wide = (judge, people) if judge.high < people.high else (people, judge)
        mostly_off = wide.contains(lower.numbers).mean() < 0.5
        if mostly_off or _is_clearly_lower(lower.numbers, narrow, higher.numbers):
            return None
        if len(lower.numbers) >= MIN_ROWS_TO_ASK:
            doubt = Message(
                "The verdicts seem to run from {judge} and the labels from {people}, but they "
                "could be on one scale ({highest} is the highest).",
                judge=judge,
                people=people,
                highest=higher.example(higher.text_numbers == higher.numbers.max()),
            )
            two_scales = {"scale": str(judge), "label_scale": str(people)}
            raise AmbiguousError(doubt, [{"scale": str(wide)}, two_scales])

    could_start_at_one = verdicts.numbers.max() > MAX_ZERO_BASED_SCORE
    if judge.low < people.low and could_start_at_one and len(labels.numbers) >= MIN_ROWS_TO_ASK:
        raise _score_or_failure_error(verdicts, people.low)
    n_zeros, n_ones = ((labels.numbers == score).sum() for score in (0, 1))
    is_stray_zero = people.low == 0 < judge.low and n_zeros > max(n_ones, 1)
    if is_stray_zero and len(verdicts.numbers) >= MIN_ROWS_TO_ASK:
        raise _score_or_no_label_error(verdicts, labels)
    common = Scale(min(judge.low, people.low), max(judge.high, people.high), inferred=True)
    _check_low_end(verdicts, labels, common)
    return common


def _check_low_end(verdicts: GradeCells, labels: GradeCells, scale: Scale) -> None:
    """Ask about a verdict just under the scale, since scripts write 0 or −1 for a failed call."""
    negative = set(verdicts.numbers[verdicts.numbers < 0])
    if scale.low == -1 and negative == {-1} and not (labels.numbers < 0).any():
        raise _score_or_failure_error(verdicts, 0)
    if scale.low == 1 and (verdicts.numbers == 0).any():
        raise _score_or_failure_error(verdicts, 1)


def _score_or_failure_error(verdicts: GradeCells, floor: float) -> AmbiguousError:
    """Offer a scale with the lowest verdict and one without it, on which it is unscored."""
    lowest, highest = verdicts.numbers.min(), verdicts.numbers.max()
    is_short_scale = highest < 5 and highest % 1 == 0
    top = highest if is_short_scale else Scale.infer(np.array([highest])).high
    doubt = Message(
        "{cell} may be a score or may mark a failure.",
        cell=verdicts.example(verdicts.text_numbers < floor),
    )
    choices = [{"scale": f"{low:g} to {top:g}"} for low in (lowest, floor) if low < top]
    return AmbiguousError(doubt, choices)


def _score_or_no_label_error(verdicts: GradeCells, labels: GradeCells) -> AmbiguousError:
    """People write 0 for 'does not apply'. It then occurs often, and only on their side."""
    numbers = np.concatenate([verdicts.numbers, labels.numbers])
    top = Scale.infer(numbers).narrowed(numbers.max()).high
    doubt = Message(
        "{cell} may be a score or may mean no label: the judge never gives 0.",
        cell=labels.example(labels.text_numbers == 0),
    )
    no_label = {"scale": f"1 to {top:g}", "value": {"0": "none"}}
    return AmbiguousError(doubt, [no_label, {"scale": f"0 to {top:g}"}])


# Scales whose ends do not occur


def narrowest_likely_scale(scale: Scale, cells: Sequence[GradeCells]) -> Scale:
    """An inferred scale, cut at a usual top that many scores on both sides do not pass."""
    if any(len(side.numbers) < MIN_ROWS_TO_ASK for side in cells):
        return scale
    return scale.narrowed(max(side.numbers.max() for side in cells))


def plausible_scale_options(data: Dataset) -> list[dict[str, Any]]:
    """The options that state a data set's scales as they were read, and then each plausible other.

    There is no other if the scales were stated, or if the scores reach both of their ends.
    """
    judge, people = data.verdicts.outcome, data.labels.outcome
    scores = {
        "scale": _extreme_scores(judge, data.verdicts.calls.value),
        "label_scale": _extreme_scores(people, data.labels.all_votes.value),
    }
    scales = {"scale": judge.scale, "label_scale": people.scale}
    if data.same_outcome:
        scores["scale"] += scores.pop("label_scale")
        if not all(scale and scale.inferred for scale in scales.values()):
            return [{}]
    as_read = {option: str(scales[option]) for option in scores if scales[option]}
    options = [as_read]
    for option, seen in scores.items():
        if (scale := scales[option]) and seen:
            others = scale.alternatives(min(seen), max(seen))
            options += [as_read | {option: str(other)} for other in others]
    return options


def _extreme_scores(outcome: Outcome, values: Floats) -> list[float]:
    """The lowest and the highest score as they were written, if there are any."""
    if outcome.scale is None or np.isnan(values).all():
        return []
    return [float(outcome.result_value(end)) for end in (np.nanmin(values), np.nanmax(values))]


def unknown_scale_error(
    data: Dataset, criteria: Sequence[Dataset], choices: list[dict[str, Any]], what: str
) -> AmbiguousError:
    """The question for one of the `criteria`, whose scale matters to `what`."""

    def read_as(each: Dataset) -> tuple[Outcome, Outcome]:
        return each.verdicts.outcome, each.labels.outcome

    if len(criteria) > 1:  # A stated scale holds for every criterion that is read.
        *others, as_read = [{"criterion": data.criterion} | choice for choice in choices]
        numeric = [each for each in criteria if not each.verdicts.outcome.categories]
        all_alike = all(read_as(each) == read_as(data) for each in numeric)
        choices = [choices[-1] if all_alike else as_read, *others]
    else:
        choices = sorted(choices, key=_total_span)
    return AmbiguousError(_describe_unknown_scale(data.criterion, what), choices)


def _total_span(scale_options: dict[str, Any]) -> float:
    return sum(Scale.parse(scale, name).span for name, scale in scale_options.items())


def require_shown_scale(verdicts: GradeCells, scale: Scale | None, criterion: str | None) -> None:
    """Ask for the scale of the verdicts that a sheet is drawn from, if it is in doubt."""
    if scale is None or not len(verdicts.numbers):
        return
    if others := scale.alternatives(verdicts.numbers.min(), verdicts.numbers.max()):
        only_this = {"criterion": criterion} if criterion else {}
        choices = [only_this | {"scale": str(each)} for each in (*others, scale)]
        raise AmbiguousError(_describe_unknown_scale(criterion, "sheet"), choices)


def _describe_unknown_scale(criterion: str | None, what: str) -> Message:
    return Message(
        "The scores{on} do not reach both ends of a usual scale, and the {what} depends on what "
        "their range is.{column}",
        on=f" on {quoted(criterion)}" if criterion else "",
        what=what,
        column=" A 'scale' column can give each criterion's, as in 1 to 5." if criterion else "",
    )
