"""Noisy labels make a fair judge seem to overrate whatever goes with quality.

So a finding on length, family or stretch also needs a sign that such noise cannot give. `Gaps` has
the same two signs for every pair of agents.
"""

from collections.abc import Sequence

from judgecal.analysis.estimating.domains import Domain
from judgecal.data.outcomes.errors import NO_VARIATION
from judgecal.stats.estimate import bonferroni_level
from judgecal.stats.intervals import UNBOUNDED
from judgecal.stats.statistic import Statistic

NOISE_COULD_EXPLAIN = "noise in the labels could account for it: have some outputs labelled twice"


def signs_beyond_label_noise(
    on_verdicts: Statistic, on_labels: Statistic, domains: Sequence[Domain], level: float
) -> set[int]:
    """The sides, 1 or −1, on which an effect on the verdicts is more than noisy labels explain."""
    errors = [domain.errors for domain in domains]
    covariance = Statistic.mean([each.covariance for each in errors])
    verdict_variance = Statistic.mean([each.verdict_variance for each in errors])
    reverse_slope = (covariance + NO_VARIATION) / (verdict_variance + NO_VARIATION)
    true_variance = Statistic.mean([each.true_variance for each in errors])
    signs = [on_verdicts * reverse_slope - on_labels]
    if true_variance.value > NO_VARIATION:
        signs.append(on_verdicts * true_variance - on_labels * covariance)
    return {sign.confidence_interval(bonferroni_level(level, len(signs)), UNBOUNDED).side for sign in signs} - {0}
