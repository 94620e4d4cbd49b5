"""Two agents compared on categories: the gap in each class's share."""

from functools import partial

from judgecal.analysis.comparing.paired import PairedGap
from judgecal.analysis.estimating.estimator import Estimator
from judgecal.results.comparison import ClassComparison, Conclusion
from judgecal.stats.estimate import Estimate, bonferroni_level


def class_comparisons(paired: PairedGap) -> tuple[ClassComparison, ...]:
    """A record for each class."""
    confidence = paired.study.confidence
    together = bonferroni_level(confidence, len(paired.classes))
    return tuple(
        ClassComparison(
            class_=name,
            baseline=_share(each, 0),
            candidate=_share(each, 1),
            gap=each.estimate(confidence),
            measured=each.measured(confidence),
            differs=bool(each.estimate(together).side),
        )
        for name, each in paired.classes.items()
    )


def class_conclusion(classes: tuple[ClassComparison, ...], margin: float | None) -> Conclusion:
    """The agents differ if some class does, and are equivalent if every class is."""
    if any(each.differs for each in classes):
        return "different"
    within = margin is not None and all(each.gap.within(margin) for each in classes)
    return "equivalent" if within else "not_known_yet"


def _share(paired: PairedGap, side: int) -> Estimate:
    confidence = paired.study.confidence
    if paired.corrected_view is None:
        return paired.agents.compared[side].measured.rate(confidence)
    return paired.corrected_view.across_designs(partial(_corrected_share, paired, side))


def _corrected_share(paired: PairedGap, side: int, estimator: Estimator) -> Estimate:
    return estimator.pair(*paired.pair).compared[side].corrected_rate(paired.study.confidence)
