"""How a judge's verdicts follow the labels, on one arm."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from judgecal.stats.arrays import Floats
from judgecal.stats.linear import Linear
from judgecal.stats.sample import Rows
from judgecal.tables.grades import CLOSE

if TYPE_CHECKING:
    from judgecal.analysis.estimating.arms import Arm

MOSTLY_KNOWN = 0.1
"""With a larger share of outputs in groups that have no label, s and f are not given."""
NO_VARIATION = 1e-9


@dataclass(frozen=True)
class Errors:
    """A judge's errors, on the outputs that it scored.

    Attributes:
        truth: The people's mean on those outputs.
        s: The judge's mean where people give the top grade.
        f: The judge's mean where they give the bottom one.
        without_ties: For pairs, the agreement where neither the judge nor the person ties.
        rank_correlation: For scores, Spearman's.
    """

    truth: Linear
    s: Linear
    f: Linear
    agreement: Linear
    kappa: Linear
    without_ties: Linear
    rank_correlation: Linear

    @classmethod
    def undefined(cls, reason: str) -> "Errors":
        """Errors of which nothing is known."""
        return cls(*[Linear.undefined(reason)] * 7)

    @cached_property
    def slope(self) -> Linear:
        """s − f: how much of a true difference the judge shows."""
        return self.s - self.f

    @cached_property
    def bounded_slope(self) -> Linear:
        """s − f, where an s or f that the labels cannot give may be anything from 0 to 1."""
        s, f = (x if x.defined else Linear.unknown(0.5, 0.5) for x in (self.s, self.f))
        return s - f


def errors_of(arm: "Arm") -> Errors:
    """Estimate the errors on an arm whose items are all scored."""
    if not arm.n_labelled:
        return Errors.undefined(f"no output of {arm.name} that the judge scored has a label")
    if arm.draw.how == "by-label":
        return _by_label(arm)
    errors = _of_scores(arm) if arm.grades.kind == "score" else _from_joint_table(arm)
    if arm.sample.unknown_share > MOSTLY_KNOWN:
        unknown = Linear.undefined(f"no label covers a large group of the outputs of {arm.name}")
        return replace(errors, s=unknown, f=unknown, kappa=unknown)
    return errors


def outcomes(score: Floats) -> list[Floats]:
    """A judge's score on a pair as its shares of a win, a loss and a tie. A flip is a tie."""
    lead = 2 * score - 1
    return [np.maximum(lead, 0), np.maximum(-lead, 0), 1 - np.abs(lead)]


def voted_outcomes(arm: "Arm") -> list[Floats]:
    """The shares of people's votes that are wins, losses and ties, laid out for `Sample.mean`."""
    label = arm.sample.extend_label(arm.label)
    tied = arm.sample.extend_label(arm.grades.labels.tied[arm.items], 0, 0)
    return [label - tied / 2, 1 - label - tied / 2, tied]


def _same_labels(arm: "Arm") -> Linear:
    return Linear.undefined(f"every label of {arm.name} is the same")


def _kappa(arm: "Arm", agreement: Linear, chance: Linear) -> Linear:
    """Cohen's kappa."""
    if np.nanmax(arm.label) == 0 or np.nanmin(arm.label) == 1 or chance.value > 1 - NO_VARIATION:
        return _same_labels(arm)
    return ((agreement - chance) / (1 - chance)).never_certain(arm.n_labelled)


def _from_joint_table(arm: "Arm") -> Errors:
    """Pass/fail is the case of pairs with no tie."""
    sample, pairwise = arm.sample, arm.grades.kind == "pairwise"
    score = sample.extend(arm.score)
    if pairwise:
        judged, voted, words = outcomes(score), voted_outcomes(arm), ("a win", "a loss")
        shares = [sample.mean(voted[0]), sample.mean(voted[1])]
        said = [sample.mean(judged[0]), sample.mean(judged[1])]
    else:
        label, words = sample.extend_label(arm.label), ("pass", "fail")
        judged, voted = [score, 1 - score], [label, 1 - label]
        shares, said = [arm.corrected, 1 - arm.corrected], [sample.mean(score)]
        said.append(1 - said[0])

    def given(outcome: int) -> Linear:
        if not (voted[outcome][: arm.n_labelled] > NO_VARIATION).any():
            return Linear.undefined(f"no output of {arm.name} is labelled {words[outcome]}")
        rate = sample.mean(voted[outcome] * score) / shares[outcome]
        return rate.never_certain(arm.rows.n_units * shares[outcome].value)

    decided = judged[0] * voted[0] + judged[1] * voted[1]
    agreement = sample.mean(decided + judged[2] * voted[2] if pairwise else decided)
    chance, without_ties = said[0] * shares[0] + said[1] * shares[1], agreement
    if pairwise:
        chance += (1 - said[0] - said[1]) * (1 - shares[0] - shares[1])
        neither = (1 - judged[2]) * (1 - voted[2])
        tied = not (neither[: arm.n_labelled] > NO_VARIATION).any()
        without_ties = sample.mean(decided) / sample.mean(neither).unless(tied, "all are ties")
    kappa, no_ranks = _kappa(arm, agreement, chance), Linear.undefined("these are not scores")
    return Errors(arm.corrected, given(0), given(1), agreement, kappa, without_ties, no_ranks)


def _of_scores(arm: "Arm") -> Errors:
    """s − f is the slope of the judge's score on the mean label; kappa has quadratic weights."""
    sample, labels = arm.sample, arm.grades.labels
    close = labels.by_item(np.abs(arm.all_scores[labels.item] - labels.value) <= CLOSE + 1e-9)
    agreement = sample.mean(sample.extend_label(close[arm.items]))
    if np.nanmax(arm.label) - np.nanmin(arm.label) < NO_VARIATION:
        same = _same_labels(arm)
        return Errors(arm.corrected, same, same, agreement, same, agreement, same)

    def moments(x: Floats, y: Floats) -> tuple[Linear, Linear, Linear, Linear]:
        """The difference of the means, the two variances and the covariance."""
        first, second = sample.mean(x), sample.mean(y)
        x, y = x - first.value, y - second.value
        return first - second, sample.mean(x * x), sample.mean(y * y), sample.mean(x * y)

    # Pseudo-labels at the ends of the scale would swamp a slope, so they lie where labels were
    # seen. They take the judge's most extreme scores, which a few labelled rows may well miss.
    score = sample.extend_label(arm.score, float(arm.score.min()), float(arm.score.max()))
    centre, deviation = float(np.nanmean(arm.label)), float(np.nanstd(arm.label))
    label = sample.extend_label(arm.label, centre - deviation, centre + deviation)
    offset, judge_variance, label_variance, covariance = moments(score, label)
    # The judge's variance is known from all rows. What the labelled ones lack of it is doubt too.
    unseen = max(float(arm.score.var()) - judge_variance.value, 0) / label_variance.value
    slope = covariance / label_variance + Linear.noise((unseen / arm.n_labelled) ** 0.5)
    slope = slope.never_certain(arm.n_labelled)
    f = arm.measured - slope * arm.corrected
    within = sample.mean(sample.extend_label(labels.spread[arm.items], 0, 0))
    kappa = covariance * 2 / (judge_variance + label_variance + within + offset * offset)

    def ranks(values: Floats, *pseudo: float) -> Floats:
        ranked = pd.Series(np.where(np.isnan(arm.label), np.nan, values)).rank(pct=True)
        return sample.extend_label(np.asarray(ranked, np.float64), *pseudo)

    _, first, second, together = moments(ranks(arm.score, 0.5, 0.5), ranks(arm.label))
    flat = float(np.ptp(score[: arm.n_labelled])) < NO_VARIATION
    product = (first * second).unless(flat, f"the judge gives {arm.name} one score throughout")
    root = product.apply(product.value**0.5, 0.5 / product.value**0.5)
    kappa = kappa.never_certain(arm.n_labelled)
    return Errors(arm.corrected, f + slope, f, agreement, kappa, agreement, together / root)


def _by_label(arm: "Arm") -> Errors:
    """Labels drawn by their own value give s and f directly, and nothing of the pass rate."""

    def among(member: Floats, word: str) -> Linear:
        some = member > 0
        if not some.any():
            return Linear.undefined(f"no output of {arm.name} is labelled {word}")
        unit = arm.grades.items.unit[arm.items]
        weight = (arm.rows.weight * member)[some]
        return Rows(unit[some], weight).mean(arm.score[some], few=True)

    s, f = among(arm.label, "pass"), among(1 - arm.label, "fail")
    slope = (s - f).unless(
        s.value <= f.value + NO_VARIATION,
        f"labels drawn by label give no rate unless s is above f, and for {arm.name} it is not",
    )
    truth = ((arm.measured - f) / slope).clipped(0, 1)
    if truth.defined and not slope.interval(0.95).above(0):
        truth += Linear.unknown(0, 1)
    agreement = truth * s + (1 - truth) * (1 - f)
    kappa = _kappa(arm, agreement, arm.measured * truth + (1 - arm.measured) * (1 - truth))
    return Errors(
        truth, s, f, agreement, kappa, agreement, Linear.undefined("these are not scores")
    )
