"""The plain rescale by s − f, what it assumes, and why it is sometimes undefined."""

from judgecal.stats.estimate import Estimate
from judgecal.stats.inversion import rogan_gladen_gap, rogan_gladen_rate, mover_sum

SAME_ERRORS = "The judge errs on these outputs as it did on those that gave s and f."
NO_TILT = "Tilt is assumed away: the judge is taken to have the same s and f for both agents."
YOUDEN_NOT_POSITIVE = "s − f is not shown to be above zero, so the judge's figure says nothing of the true one"


def rescale_rate(measured: Estimate, s: Estimate, f: Estimate) -> Estimate:
    """The true pass rate behind a measured one."""
    if measured.value is None:
        return measured
    if not mover_sum((1, s), (-1, f)).above(0):
        return Estimate.undefined(YOUDEN_NOT_POSITIVE)
    return rogan_gladen_rate(measured, s, f) or Estimate.undefined(
        f"s = {s.value:.3g} and f = {f.value:.3g} cannot have produced a measured rate of "
        f"{measured.value:.1%}: such a judge passes between {f.value:.1%} and {s.value:.1%}"
    )


def rescale_gap(measured: Estimate, slope: Estimate) -> Estimate:
    """The true gap behind a measured one, if the judge has no tilt."""
    if measured.value is None:
        return measured
    if not slope.above(0):
        return Estimate.undefined(YOUDEN_NOT_POSITIVE)
    return rogan_gladen_gap(measured, slope) or Estimate.undefined(
        f"s − f = {slope.value:.3g} cannot have produced a measured gap of {measured.value:.1%}: "
        f"without tilt, such a judge shows at most {slope.value:.1%}"
    )
