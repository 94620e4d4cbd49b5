"""Scores cut into pass and fail, at the marks that the user gives."""

from dataclasses import replace

import numpy as np

from judgecal.data.options import ValueOptions
from judgecal.data.outcomes import PassFail
from judgecal.data.values import ParsedColumn
from judgecal.messages import InputError, quoted


def pass_mark(options: ValueOptions) -> float | None:
    """The judge's threshold, which must be a number by the time that values are read."""
    pass_at = options.get("pass_at")
    if isinstance(pass_at, str):
        raise InputError(f"`pass_at` is {quoted(pass_at)}. Give a number. An audit can pick one.")
    return pass_at


def apply_pass_marks(verdicts: ParsedColumn, labels: ParsedColumn, options: ValueOptions) -> tuple[ParsedColumn, ParsedColumn]:
    """Scores as pass/fail. Across two scales, `pass_at` alone cuts the one that it lies on."""
    pass_at, label_pass_at = pass_mark(options), options.get("label_pass_at")
    if label_pass_at is not None:
        return _cut(verdicts, pass_at, "pass_at"), _cut(labels, label_pass_at, "label_pass_at")
    scales = [*dict.fromkeys(s.outcome.scale for s in (verdicts, labels) if s.outcome.scale)]
    if pass_at is None or not scales:
        return verdicts, labels
    fitting = [scale for scale in scales if scale.low < pass_at <= scale.high] or scales[:1]
    if len(fitting) > 1:
        raise InputError(
            f"`pass_at` is {pass_at:g}, which lies on the judge's scale ({scales[0]}) and on the "
            f"people's ({scales[1]}). Give the judge's threshold there, and the people's with "
            "`label_pass_at`."
        )
    first, second = (
        _cut(side, pass_at, "pass_at") if side.outcome.scale in fitting else side
        for side in (verdicts, labels)
    )
    return first, second


def _cut(side: ParsedColumn, threshold: float | None, option: str) -> ParsedColumn:
    scale = side.outcome.scale
    if threshold is None or scale is None:
        return side
    if not scale.low < threshold <= scale.high:
        raise InputError(f"`{option}` is {threshold:g}, off the scale of {scale}. Check both.")
    passed = np.where(np.isnan(side.values), np.nan, side.values >= scale.normalise(threshold))
    return replace(side, outcome=PassFail(), values=passed)
