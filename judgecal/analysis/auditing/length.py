"""Does a judge favour longer outputs, beyond what people do?

Only differences in length within an agent (or pair) count, so that a liking for one agent is not
taken for a liking for its length. As with favour there are two slopes, and a finding needs both.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from judgecal.analysis.estimating.domains import Domain
from judgecal.analysis.estimating.estimator import Estimator
from judgecal.analysis.estimating.gaps import Gaps
from judgecal.stats.arrays import Floats, Ints, unique_inverse, divide
from judgecal.stats.contrasts import Contrasts
from judgecal.stats.regression import TOO_FEW_FOR_SLOPE, partial_out, clustered_slope
from judgecal.stats.statistic import Statistic


@dataclass(frozen=True, eq=False)
class LengthFit:
    """What twice the length does to the judge's score.

    Attributes:
        given_label: Among outputs with the same label. Noisy labels inflate this one.
        over_label: To the score minus the label. A judge that shrinks gaps deflates this one.
        per_label: How many doublings longer the top label's outputs are than the bottom one's.
        leverage: How much the lengths vary.
        on_label: What twice the length does to the label. With `over_label` it gives the score's.
    """

    log_length: Floats
    given_label: Statistic
    over_label: Statistic
    per_label: float
    leverage: float
    on_label: Statistic

    @property
    def usable(self) -> bool:
        """Whether both slopes are defined."""
        return self.given_label.defined and self.over_label.defined

    @classmethod
    def pooled(cls, fits: Sequence["LengthFit"]) -> "LengthFit":
        """One fit from those of several agents, weighted as one regression would weigh them."""
        usable = [fit for fit in fits if fit.usable]
        if len(usable) < 2:
            return (usable or fits)[0]
        total = sum(fit.leverage for fit in usable)
        shares = [(fit, len(usable) * fit.leverage / total) for fit in usable]
        return cls(
            usable[0].log_length,
            Statistic.mean([fit.given_label * share for fit, share in shares]),
            Statistic.mean([fit.over_label * share for fit, share in shares]),
            sum(fit.per_label * share for fit, share in shares) / len(usable),
            total,
            Statistic.mean([fit.on_label * share for fit, share in shares]),
        )

    def mean_length(self, domain: Domain) -> float:
        """The mean log length of a domain's scored items."""
        lengths = domain.scored.subset.own_values(self.log_length, 0)
        known = lengths[~np.isnan(lengths)]
        return float(known.mean()) if len(known) else 0.0

    def in_tilt(self, domain: Domain) -> Statistic:
        """What length adds to the judge's mean for a domain, with its quality taken out."""
        truth = domain.errors.truth
        if not truth.defined:
            return truth
        centre = 0.5 if domain.data.items.pairwise else 0.0
        return self.given_label * (
            self.mean_length(domain) - self.per_label * (truth.value - centre)
        )


def fit_length(
    estimator: Estimator, log_length: Floats, items: Ints, *, by_label: bool
) -> LengthFit:
    """Fit both slopes on the labelled, scored items among these."""
    data, scores = estimator.data, estimator.predictor.score
    item = items[data.labelled[items] & ~np.isnan(scores[items] + log_length[items])]
    groups, group = unique_inverse(data.items.series[item])
    weight, unit = estimator.subsets.design.design_weight[item], data.items.cluster[item]
    length, score, label = log_length[item], scores[item], data.labels.merged[item]
    x, y = (partial_out(values, group, weight, label) for values in (length, score))
    given = clustered_slope(x, y, weight, unit, 2 * len(groups))
    length, label, score = (partial_out(values, group, weight) for values in (length, label, score))
    # Labels drawn by their own value say nothing of the score minus the label.
    over = given if by_label else clustered_slope(length, score - label, weight, unit, len(groups))
    per_label = clustered_slope(label, length, weight, unit, len(groups))
    longer = per_label.value if per_label.defined else 0.0
    on_label = clustered_slope(length, label, weight, unit, len(groups))
    return LengthFit(log_length, given, over, longer, float(weight @ x**2), on_label)


def tilt_from_length(fit_of: Callable[[Domain], LengthFit], gaps: Gaps) -> Contrasts:
    """`LengthFit.in_tilt` for every gap, with each pair's two fits pooled."""
    sides = gaps.scored
    fits = {domain: fit_of(domain) for domain in sides.members}

    def by_side(number: Callable[[LengthFit], float]) -> Floats:
        numbers: Floats = np.array([number(fit) for fit in fits.values()])[sides.index]
        return numbers

    leverage = by_side(lambda fit: fit.leverage if fit.usable else 0.0)
    total = leverage.sum(axis=1, keepdims=True)
    share = divide(leverage, np.broadcast_to(total, leverage.shape), 0)
    slopes = sides.each(lambda d: fits[d].given_label if fits[d].usable else Statistic(0.0))
    slope = slopes[0] * share[:, 0]
    if len(slopes) == 2:
        slope += slopes[1] * share[:, 1]
    per_label = (by_side(lambda fit: fit.per_label) * share).sum(axis=1)

    longer = sides.gap(lambda d: Statistic(fits[d].mean_length(d)), total=0).value
    beyond_quality = longer - per_label * gaps.corrected_on_scored.value
    slope = slope.undefined_if(np.isnan(gaps.corrected_on_scored.value), gaps.corrected_on_scored.reason)
    part: Contrasts = slope.undefined_if(total[:, 0] == 0, TOO_FEW_FOR_SLOPE) * beyond_quality
    return part.undefined_if(np.abs(part.value) < 1e-12, "the lengths do not differ")
