"""An arm is some of one agent's outputs, as one judge and the people graded them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from judgecal.analysis.drawing import UNSCORED, Draw, verdict_group
from judgecal.stats.arrays import Bools, Floats, Ints
from judgecal.stats.estimate import Estimate
from judgecal.stats.linear import Linear
from judgecal.stats.sample import Rows, Sample
from judgecal.tables.grades import Grades

NEVER_DRAWN = UNSCORED + 1
MOSTLY_KNOWN = 0.1
"""With a larger share of outputs in groups that have no label, s and f are not given."""


@dataclass(frozen=True)
class Errors:
    """How a judge's verdicts follow the labels, on the outputs that it scored.

    Attributes:
        truth: The people's mean on those outputs.
        s: The judge's mean where people give the top grade.
        f: The judge's mean where they give the bottom one.
    """

    truth: Linear
    s: Linear
    f: Linear
    agreement: Linear
    kappa: Linear

    @classmethod
    def undefined(cls, reason: str) -> "Errors":
        """Errors of which nothing is known."""
        return cls(*[Linear.undefined(reason)] * 5)

    @cached_property
    def slope(self) -> Linear:
        """s − f: how much of a true difference the judge shows."""
        return self.s - self.f

    @cached_property
    def bounded_slope(self) -> Linear:
        """s − f, where an s or f that the labels cannot give may be anything from 0 to 1."""
        s, f = (x if x.defined else Linear.unknown(0.5, 0.5) for x in (self.s, self.f))
        return s - f


@dataclass(frozen=True, eq=False)
class Arm:
    """Outputs of one agent, with one judge's scores.

    Attributes:
        name: The agent, for reasons.
        items: Which items of `grades`.
        all_scores: The judge's score for every item of `grades`.
    """

    name: str
    grades: Grades
    draw: Draw
    items: Ints
    all_scores: Floats

    @cached_property
    def score(self) -> Floats:
        """The judge's score for each output, or NaN for unscored."""
        return self.all_scores[self.items]

    @cached_property
    def label(self) -> Floats:
        """The people's mean label for each output, or NaN for none."""
        return self.grades.labels.mean[self.items]

    @cached_property
    def task(self) -> Ints:
        """Each output's task."""
        return self.grades.items.task.codes[self.items]

    @cached_property
    def has_task(self) -> Bools:
        """For every task of `grades`, whether the arm has an output for it."""
        return np.bincount(self.task, minlength=len(self.grades.items.task.names)) > 0

    @cached_property
    def n_labelled(self) -> int:
        """How many outputs have a label."""
        return int((~np.isnan(self.label)).sum())

    def where(self, keep: Bools) -> "Arm":
        """The arm with only some of its outputs."""
        return self if keep.all() else replace(self, items=self.items[keep])

    @cached_property
    def scored(self) -> "Arm":
        """The outputs that the judge scored."""
        return self.where(~np.isnan(self.score))

    @cached_property
    def rows(self) -> Rows:
        """The outputs, weighted so that each task counts once."""
        return Rows.by_task(self.grades.items.unit[self.items], self.task)

    @cached_property
    def sample(self) -> Sample:
        """The labels, grouped by the judge's verdict and weighted as they were drawn."""
        weight, group = self.draw.weight[self.items], verdict_group(self.score)
        never = np.isnan(weight)
        if never.any():
            group[never] += NEVER_DRAWN
        return Sample(self.rows, group, self.label, weight)

    @cached_property
    def measured(self) -> Linear:
        """The judge's mean over what it scored."""
        if not len(self.scored.items):
            return Linear.undefined(f"the judge scored none of these outputs of {self.name}")
        return self.scored.rows.mean(self.scored.score)

    @cached_property
    def corrected(self) -> Linear:
        """The people's mean over every output, scored or not."""
        if not self.n_labelled:
            return Linear.undefined(f"no output of {self.name} here has a label")
        if self.draw.how != "by-label":
            return self.sample.mean(self.sample.extend_label(self.label))
        if self.scored is self:
            return self.errors.truth
        lost = self.rows.mean(np.isnan(self.score).astype(float))
        return (1 - lost) * self.errors.truth + lost * Linear.unknown(0.5, 0.5)

    def corrected_rate(self, confidence: float) -> Estimate:
        """`corrected` with its interval. By label it is a ratio, and not skewed like a count."""
        if self.draw.how == "by-label":
            return self.corrected.interval(confidence, (0.0, 1.0))
        return self.corrected.rate(confidence)

    @cached_property
    def errors(self) -> Errors:
        """How the judge errs on the outputs that it scored."""
        if self.scored is not self:
            return self.scored.errors
        if not self.n_labelled:
            return Errors.undefined(f"no output of {self.name} that the judge scored has a label")
        return _by_label(self) if self.draw.how == "by-label" else _from_joint_table(self)


def _class_rates(arm: Arm, sample: Sample) -> tuple[Linear, Linear]:
    """s and f: the judge's mean where people pass, and where they fail."""
    score, label = sample.extend(arm.score), sample.extend_label(arm.label)

    def among(member: Floats, word: str) -> Linear:
        if not member[: arm.n_labelled].any():
            return Linear.undefined(f"no output of {arm.name} is labelled {word}")
        share = sample.mean(member)
        return (sample.mean(member * score) / share).never_certain(arm.rows.n_units * share.value)

    return among(label, "pass"), among(1 - label, "fail")


def _kappa(arm: Arm, measured: Linear, truth: Linear, agreement: Linear) -> Linear:
    """Cohen's kappa, from the two pass rates and the agreement."""
    labels = arm.label[~np.isnan(arm.label)]
    if not labels.any() or labels.min() == 1:
        return Linear.undefined(f"every label of {arm.name} is the same")
    chance = measured * truth + (1 - measured) * (1 - truth)
    return ((agreement - chance) / (1 - chance)).never_certain(arm.n_labelled)


def _from_joint_table(arm: Arm) -> Errors:
    sample = arm.sample
    score, label = sample.extend(arm.score), sample.extend_label(arm.label)
    agreement = sample.mean(score * label + (1 - score) * (1 - label))
    if sample.unknown_share > MOSTLY_KNOWN:
        reason = f"no output of {arm.name} with one of the judge's verdicts has a label"
        return replace(Errors.undefined(reason), truth=arm.corrected, agreement=agreement)
    kappa = _kappa(arm, sample.mean(score), arm.corrected, agreement)
    return Errors(arm.corrected, *_class_rates(arm, sample), agreement, kappa)


def _by_label(arm: Arm) -> Errors:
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
        s.value <= f.value,
        f"labels drawn by label give no rate unless s is above f, and for {arm.name} it is not",
    )
    truth = ((arm.measured - f) / slope).clipped(0, 1)
    if truth.defined and not slope.interval(0.95).above(0):
        truth += Linear.unknown(0, 1)
    agreement = truth * s + (1 - truth) * (1 - f)
    return Errors(truth, s, f, agreement, _kappa(arm, arm.measured, truth, agreement))


def arm_of(grades: Grades, draw: Draw, judge: int, agent: int) -> Arm:
    """All the outputs of one agent, as one judge scored them."""
    items = grades.items.of_agent(agent)
    return Arm(grades.agents[agent], grades, draw, items, grades.verdicts.score[judge])
