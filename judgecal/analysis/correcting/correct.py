"""Correct a number that someone reported, or a new batch, with s and f from elsewhere."""

from collections.abc import Sequence
from typing import Unpack

from judgecal.analysis.correcting.batch import correct_batch
from judgecal.analysis.correcting.rescale import NO_TILT, SAME_ERRORS, rescale_gap, rescale_rate
from judgecal.checks import confidence_level, passes_of, proportion
from judgecal.data.options import ValueOptions
from judgecal.io.read import TableSource
from judgecal.messages import InputError, Notice
from judgecal.results.correction import BatchCorrection, Correction
from judgecal.results.loading import ResultSource
from judgecal.results.provenance import recorded
from judgecal.stats.estimate import Estimate, proportion_interval
from judgecal.stats.inversion import mover_sum

Number = float | str
GIVEN_AS_EXACT = "it was given without counts or an interval"


@recorded("verdicts", "calibration")
def correct(
    verdicts: TableSource | None = None,
    *,
    gap: Number | None = None,
    rate: Number | None = None,
    interval: Sequence[Number] | None = None,
    s: Number | None = None,
    f: Number | None = None,
    calibration: ResultSource | None = None,
    judge: str | None = None,
    baseline: str | None = None,
    confidence: Number = 0.95,
    **options: Unpack[ValueOptions],
) -> Correction | BatchCorrection:
    """Correct a reported gap or rate, or a batch of verdicts that has no labels.

    Give either `gap` or `rate`, with `s` and `f`; or `verdicts`, with `calibration`.

    Args:
        verdicts: A new batch of verdicts: a path or a DataFrame.
        gap: The reported gap, as `0.051` or `"5.1%"`.
        rate: The reported pass rate, or its counts, as in `"412/500"`.
        interval: The low and high limits that were reported with the gap or rate.
        s: How often the judge passes what people pass, or its counts, as in `"57/60"`.
        f: How often the judge passes what people fail, or its counts.
        calibration: An earlier audit of the same judge: the result, or its JSON file. An agent
            that it gives no s and f for is not corrected, and neither are that agent's gaps.
        judge: Which judge's verdicts to correct, if there are several.
        baseline: Compare every agent with this one, instead of every pair.
        confidence: The level of every interval, given or returned.
        options: See `ValueOptions`. Give those that the audit had.

    Returns:
        A `Correction` of a reported figure, or a `BatchCorrection` of verdicts.

    Raises:
        InputError: If the inputs are incomplete, or cannot all be true.

    References:
        Rogan and Gladen (1978), for the correction. Fieller (1954), and Zou and Donner (2008), for
        its interval.

    Example:
        >>> round(judgecal.correct(gap="5.1%", s=0.95, f=0.10).corrected.value, 3)
        0.06
    """
    level = confidence_level(confidence)
    stated = any(value is not None for value in (gap, rate, interval, s, f))
    if verdicts is not None and calibration is not None and not stated:
        return correct_batch(verdicts, calibration, judge, baseline, level, options)
    batch = any(value is not None for value in (verdicts, calibration, judge, baseline))
    if batch or s is None or f is None or (gap is None) == (rate is None):
        raise InputError(
            "Give either `gap` or `rate`, with `s` and `f`; or give verdicts, with `calibration`. "
            "For example: `gap='5.1%'` `s='57/60'` `f='6/60'`"
        )
    if gap is not None:
        measured = Estimate(proportion(gap, "`gap`", -1), reason=GIVEN_AS_EXACT)
    else:
        assert rate is not None
        measured = _rate(rate, "`rate`", level)
    if interval is not None:
        measured = _with_interval(measured, interval, -1 if rate is None else 0, level)
    return _correct_number(
        measured, rate is None, _rate(s, "`s`", level), _rate(f, "`f`", level), level
    )


def _correct_number(
    measured: Estimate, is_gap: bool, s: Estimate, f: Estimate, confidence: float
) -> Correction:
    of = "gap" if is_gap else "rate"
    slope = mover_sum((1, s), (-1, f))
    corrected = rescale_gap(measured, slope) if is_gap else rescale_rate(measured, s, f)
    if corrected.value is None and slope.above(0):
        raise InputError(f"{corrected.reason}. Check the three numbers.")
    exact = [name for name, e in {f"the {of}": measured, "s": s, "f": f}.items() if e.low is None]
    warnings = []
    if len(exact) == 3 and corrected.value is not None:
        corrected = Estimate(corrected.value, reason="no counts or interval were given")
    elif exact and corrected.value is not None:
        message = f"The interval is too narrow, since it takes {' and '.join(exact)} as exact."
        warnings.append(Notice("taken_as_exact", message))
    return Correction(
        of=of,
        confidence=confidence,
        measured=measured,
        s=s,
        f=f,
        corrected=corrected,
        tilt_to_erase=measured.value if is_gap else None,
        assumptions=(SAME_ERRORS, NO_TILT) if is_gap else (SAME_ERRORS,),
        warnings=tuple(warnings),
    )


def _rate(value: Number, name: str, confidence: float) -> Estimate:
    if isinstance(value, str) and "/" in value:
        return proportion_interval(*passes_of(value, name), confidence)
    return Estimate(proportion(value, name), reason=GIVEN_AS_EXACT)


def _with_interval(
    measured: Estimate, interval: Sequence[Number], floor: float, confidence: float
) -> Estimate:
    limits = [proportion(limit, "`interval`", floor) for limit in interval]
    assert measured.value is not None
    if len(limits) != 2 or not limits[0] <= measured.value <= limits[1] or limits[0] == limits[1]:
        raise InputError(
            f"`interval` is {' '.join(map(str, interval))}. Give a low and a high limit that lie "
            f"around the reported {measured.value:.1%}."
        )
    return Estimate.reported(measured.value, limits[0], limits[1], confidence)
