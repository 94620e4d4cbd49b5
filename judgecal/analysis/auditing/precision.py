"""What labels buy: how much of a gap's variance the judges leave for them to settle."""

import numpy as np

from judgecal.analysis.estimating.domains import Domain
from judgecal.analysis.estimating.estimator import Estimator
from judgecal.analysis.estimating.headline import CombinedEstimator
from judgecal.analysis.estimating.study import Study
from judgecal.results.audit import LabelEfficiency
from judgecal.stats.arrays import Floats, unique_inverse, sum_by

MAX_PRECISION_PAIRS = 50
MIN_PRECISION_LABELS = 10


def label_efficiency(study: Study, headline: CombinedEstimator) -> LabelEfficiency | None:
    """It needs labels whose chances are known. For categories it is the hardest class's."""
    if not study.sampling.probabilities_known:
        return None
    estimators = headline.classes.values() or [headline.estimator]
    found = filter(None, (_precision(study, each.main) for each in estimators))
    return max(found, key=lambda precision: precision.residual_variance, default=None)


def _precision(study: Study, estimator: Estimator) -> LabelEfficiency | None:
    """The mean over gaps, or the figure for a single agent."""
    some_pairs = study.pairs[:: len(study.pairs) // MAX_PRECISION_PAIRS + 1]
    groups = [estimator.pair(*pair).compared for pair in some_pairs]
    groups = groups or [(estimator.domain(study.agents[0]),)]
    groups = [group for group in groups if all(d.n_labelled >= MIN_PRECISION_LABELS for d in group)]
    if not groups:
        return None
    unit_variance = study.label_outcome.gap_span**2
    alone, left = unit_variance * np.mean([_variances(group) for group in groups], axis=0)
    if alone < 1e-12:
        return None
    n = float(np.mean([domain.n_labelled for group in groups for domain in group]))
    outputs = float(np.mean([len(domain.items) for group in groups for domain in group]))
    unseen_errors = unit_variance / n
    with_judges = (left + unseen_errors) / n + max(alone - left, 0) / outputs
    worth = min(max((alone + unseen_errors) / with_judges, n), outputs)
    saved = round((worth / n - 1) * len(study.labelled_items))
    return LabelEfficiency(round(n), round(outputs), float(alone), float(left), saved)


def _variances(domains: tuple[Domain, ...]) -> tuple[float, float]:
    """n times the variance of the labels' own gap, and of the gap in what the judges miss."""
    units = [d.data.items.cluster[d.items[d.labelled]] for d in domains]
    unit = unique_inverse(np.concatenate(units))[1]
    n = float(np.mean([domain.n_labelled for domain in domains]))

    def variance(values: list[Floats]) -> float:
        terms = []
        for sign, domain, own in zip((1, -1), domains, values, strict=False):
            weight = (
                domain.rows.weight[domain.labelled] * domain.subset.design_weight[domain.labelled]
            )
            terms.append(sign * (own - np.average(own, weights=weight)) * weight / weight.sum())
        return n * float(np.square(sum_by(unit, np.concatenate(terms))).sum())

    alone = variance([domain.label[domain.labelled] for domain in domains])
    left = variance([domain.residuals for domain in domains])
    return alone * n / (n - 1), left * n / (n - 2)
