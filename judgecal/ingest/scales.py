"""Whether a column of numbers holds scores, and on what scale, given the column beside it."""

import numpy as np

from judgecal.data.outcomes.cells import GradeCells
from judgecal.data.outcomes.scale import Scale
from judgecal.io.words import FAILS, PASSES
from judgecal.messages import AmbiguousError, InputError
from judgecal.stats.arrays import Floats

UNIT = Scale(0, 1)
ENOUGH_TO_TELL = 20
PLAINLY = 0.001
FAR_WIDER = 5


def infer_scale(cells: GradeCells, other: GradeCells) -> Scale | None:
    """The column's scale, or `None` if it does not hold scores."""
    stated = cells.spec.scale
    if cells.has_pass_fail_words:
        return _beside_words(cells, other)
    if not len(cells.numbers):
        return stated if cells.role == "label" or not other.has_pass_fail_words else None
    if not cells.is_score.any():
        return _of_zeros_and_ones(cells, other)
    if stated:
        return stated
    if not other.is_score.any():
        return _alone(cells, other)
    if other.spec.scale:
        return _beside_a_stated_scale(cells, other, other.spec.scale)
    verdicts, labels = (cells, other) if cells.role == "verdict" else (other, cells)
    return _shared(verdicts, labels) or _alone(cells, other)


def _beside_words(cells: GradeCells, other: GradeCells) -> Scale | None:
    """Pass and fail are the ends of a scale only where the user gave other words a fraction."""
    fractions = (
        cells.spec.partial_credit and UNIT.contains(np.r_[cells.numbers, other.numbers]).all()
    )
    if fractions and (cells.is_score.any() or other.is_score.any()):
        return UNIT
    if cells.is_score.any():
        raise cells.mixed_kinds_error(cells.matching(*PASSES, *FAILS), cells.is_score)
    return None


def _of_zeros_and_ones(cells: GradeCells, other: GradeCells) -> Scale | None:
    """These mean fail and pass, unless they are just the low end of a scale."""
    if cells.spec.pass_fail:
        return None
    if stated := cells.spec.scale:
        return stated if stated.contains(cells.numbers).all() else None
    if not other.is_score.any():
        theirs = other.spec.scale if cells.role == "label" else None
        return (
            theirs
            if theirs and theirs.contains(np.r_[cells.numbers, other.numbers]).all()
            else None
        )
    theirs = other.spec.scale or Scale.infer(other.numbers)
    if theirs == UNIT:
        by_the_judge = cells.role == "verdict"
        return theirs if by_the_judge or not theirs.inferred or cells.spec.partial_credit else None
    at_its_low_end = theirs.contains(cells.numbers).all()
    return theirs if at_its_low_end and not _plainly_lower(cells, UNIT, other.numbers) else None


def _beside_a_stated_scale(cells: GradeCells, other: GradeCells, stated: Scale) -> Scale:
    """It is this column's too, unless the numbers plainly say otherwise."""
    own = Scale.infer(cells.numbers)
    mostly_off = stated.contains(cells.numbers).mean() < 0.5
    far_narrower = stated.high >= FAR_WIDER * own.high and _plainly_lower(cells, own, other.numbers)
    far_wider = own.high > stated.high and _plainly_lower(other, stated, cells.numbers)
    return _alone(cells, other) if mostly_off or far_narrower or far_wider else stated


def _shared(verdicts: GradeCells, labels: GradeCells) -> Scale | None:
    """The one scale that both are on, or `None` if they are plainly on two."""
    judge, people = Scale.infer(verdicts.numbers), Scale.infer(labels.numbers)
    if judge.high != people.high:
        (lower, narrow), (higher, wide) = sorted(
            [(verdicts, judge), (labels, people)], key=lambda side: side[1].high
        )
        if wide.contains(lower.numbers).mean() < 0.5 or _plainly_lower(
            lower, narrow, higher.numbers
        ):
            return None
        if len(lower.numbers) >= ENOUGH_TO_TELL:
            highest = higher.example(higher.text_numbers == higher.numbers.max())
            raise AmbiguousError(
                f"The verdicts seem to run from {judge} and the labels from {people}, but they "
                f"could be on one scale ({highest} is the highest).",
                [{"scale": str(wide)}, {"scale": str(judge), "label_scale": str(people)}],
            )
    shared = Scale(min(judge.low, people.low), max(judge.high, people.high), inferred=True)
    could_start_at_one = verdicts.numbers.max() > 3  # Short scales start at 0 as a rule.
    if judge.low < people.low and could_start_at_one and len(labels.numbers) >= ENOUGH_TO_TELL:
        raise _score_or_failure(verdicts, people.low)
    _check_low_end(verdicts, labels, shared)
    return shared


def _alone(cells: GradeCells, other: GradeCells) -> Scale:
    scale = Scale.infer(cells.numbers)
    if cells.role == "verdict":
        _check_low_end(cells, other, scale)
    return scale


def scales_differ(first: Floats, second: Floats, *, one_is_stated: bool) -> bool:
    """Whether two judges' numbers cannot be on one scale: few of either lie in the other's."""
    lower, higher = sorted((first, second), key=lambda numbers: Scale.infer(numbers).high)
    narrow, wide = Scale.infer(lower), Scale.infer(higher)
    if wide.high == narrow.high or (one_is_stated and wide.high < FAR_WIDER * narrow.high):
        return False
    return _chance_of_staying(len(lower), narrow, higher) < PLAINLY


def _plainly_lower(cells: GradeCells, scale: Scale, others: Floats) -> bool:
    """Whether numbers like the `others` would hardly ever stay within this narrow scale."""
    return _chance_of_staying(len(cells.numbers), scale, others) < PLAINLY


def _chance_of_staying(n: int, scale: Scale, others: Floats) -> float:
    within = (int((others <= scale.high).sum()) + 1) / (len(others) + 2)
    return float(within**n)


def _check_low_end(verdicts: GradeCells, labels: GradeCells, scale: Scale) -> None:
    """Harnesses write 0 or −1 for a failed call, so one just under the scale is in doubt."""
    negative = set(verdicts.numbers[verdicts.numbers < 0])
    if scale.low == -1 and negative == {-1} and not (labels.numbers < 0).any():
        raise _score_or_failure(verdicts, 0)
    if scale.low == 1 and (verdicts.numbers == 0).any():
        raise _score_or_failure(verdicts, 1)


def _score_or_failure(verdicts: GradeCells, floor: float) -> InputError:
    """Whatever is off a stated scale is unscored, so the scale settles it."""
    lowest, highest = verdicts.numbers.min(), verdicts.numbers.max()
    top = highest if highest < 5 and highest % 1 == 0 else Scale.infer(np.array([highest])).high
    doubt = (
        f"{verdicts.example(verdicts.text_numbers < floor)} may be a score or may mark a failure."
    )
    ends = (low for low in (lowest, floor) if low < top)
    return AmbiguousError(doubt, [{"scale": f"{low:g} to {top:g}"} for low in ends])
