"""An arm is some of one agent's outputs or comparisons, as one judge and the people graded them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from judgecal.analysis.estimating.drawing import UNSCORED, Draw, verdict_group
from judgecal.analysis.estimating.errors import Errors, errors_of
from judgecal.stats.arrays import Bools, Floats, Ints
from judgecal.stats.estimate import Estimate
from judgecal.stats.linear import Linear
from judgecal.stats.sample import Rows, Sample
from judgecal.tables.grades import Grades

NEVER_DRAWN = UNSCORED + 1
FEWEST_FOR_A_SLOPE = 8


@dataclass(frozen=True, eq=False)
class Arm:
    """Items of one agent, with one judge's scores. Comparisons are seen from that agent's side.

    Attributes:
        items: Which items of `grades`.
        all_scores: The judge's score for every item of `grades`.
        all_predictions: A model's prediction of every item's label, if there is one.
    """

    agent: int
    grades: Grades
    draw: Draw
    items: Ints
    all_scores: Floats
    all_predictions: Floats | None = None

    @property
    def name(self) -> str:
        """The agent's name."""
        return self.grades.agents[self.agent]

    def own_side(self, values: Floats, total: float = 1.0) -> Floats:
        """The arm's part of values for every item. For a pair, the two sides add up to `total`."""
        values = values[self.items]
        if self.grades.kind != "pairwise":
            return values
        return np.where(
            self.grades.items.agent.codes[self.items] == self.agent, total - values, values
        )

    @cached_property
    def score(self) -> Floats:
        """The judge's score for each item, or NaN for unscored."""
        return self.own_side(self.all_scores)

    @cached_property
    def label(self) -> Floats:
        """The people's mean label for each item, or NaN for none."""
        return self.own_side(self.grades.labels.mean)

    @cached_property
    def task(self) -> Ints:
        """Each item's task."""
        return self.grades.items.task.codes[self.items]

    @cached_property
    def has_task(self) -> Bools:
        """For every task of `grades`, whether the arm has an item for it."""
        return np.bincount(self.task, minlength=len(self.grades.items.task.names)) > 0

    @cached_property
    def n_labelled(self) -> int:
        """How many items have a label."""
        return int(self.grades.labelled[self.items].sum())

    def where(self, keep: Bools) -> "Arm":
        """The arm with only some of its items."""
        return self if keep.all() else replace(self, items=self.items[keep])

    @property
    def scored(self) -> "Arm":
        """The items that the judge scored."""
        return self._fewer or self

    @cached_property
    def _fewer(self) -> "Arm | None":
        lost = np.isnan(self.score)
        return self.where(~lost) if lost.any() else None

    @cached_property
    def rows(self) -> Rows:
        """The items, weighted so that each task counts once (for each opponent)."""
        items, task = self.grades.items, self.task
        if self.grades.kind == "pairwise":
            task = items.series[self.items] * len(items.task.names) + task
        return Rows.by_task(items.unit[self.items], task)

    @cached_property
    def sample(self) -> Sample:
        """The labels, grouped by the judge's verdict and weighted as they were drawn."""
        weight, group = self.draw.weight[self.items], verdict_group(self.score)
        if self.grades.kind == "score":  # Scores enter through a slope, and not as groups.
            group = (group == UNSCORED).astype(np.intp)
        never = np.isnan(weight)
        if never.any():
            group[never] += NEVER_DRAWN
        skips = self.grades.labels.skipped
        return Sample(
            self.rows, group, self.label, weight, np.isin(self.items, skips) if len(skips) else None
        )

    @cached_property
    def _predicted(self) -> Floats | None:
        """The model's prediction; or for scores, the judge's own, up to a constant."""
        if self.all_predictions is not None:
            return self.own_side(self.all_predictions)
        if self.grades.kind != "score":
            return None
        scored = ~np.isnan(self.score)
        both = scored & ~np.isnan(self.label)
        if both.sum() < FEWEST_FOR_A_SLOPE:
            return None
        weight = self.draw.weight[self.items][both]
        (spread, covariance), _ = np.cov(self.score[both], self.label[both], aweights=weight)
        # The larger variance keeps a slope from being stretched past the scores that were labelled.
        spread = max(spread, self.score[scored].var(), 1e-9)
        return np.where(scored, max(covariance / spread, 0) * self.score, 0)

    def _labels_and_pseudo_rows(self) -> Floats:
        """For scores, the pseudo-rows are the worst misses: the lowest label on the highest
        prediction, and the other way round. Groups do that for the other kinds."""
        values, scored = self.sample.extend_label(self.label), ~np.isnan(self.score)
        if self.grades.kind == "score" and self._predicted is not None and scored.any():
            predicted, first = self._predicted[scored], len(self.sample.labelled)
            values[first : first + 2] += predicted.mean() - np.array(
                [predicted.max(), predicted.min()]
            )
        return values

    @cached_property
    def measured(self) -> Linear:
        """The judge's mean over what it scored."""
        if not len(self.scored.items):
            return Linear.undefined(f"the judge scored none of these outputs of {self.name}")
        return self.scored.rows.mean(self.scored.score)

    @cached_property
    def corrected(self) -> Linear:
        """The people's mean over every item, scored or not."""
        if not self.n_labelled:
            return Linear.undefined(f"no output of {self.name} here has a label")
        if self.draw.how != "by-label":
            return self.sample.mean(self._labels_and_pseudo_rows(), self._predicted)
        if self.scored is self:
            return self.errors.truth
        lost = self.rows.mean(np.isnan(self.score).astype(float))
        return (1 - lost) * self.errors.truth + lost * Linear.unknown(0.5, 0.5)

    @cached_property
    def residuals(self) -> Floats:
        """On the labelled items, the part of the label that the judge does not account for."""
        left = self.label if self._predicted is None else self.label - self._predicted
        return self.sample.residuals(left[self.sample.labelled])

    def corrected_rate(self, confidence: float) -> Estimate:
        """`corrected` with its interval. By label it is a ratio, and not skewed like a count."""
        if self.draw.how == "by-label":
            return self.corrected.interval(confidence, (0.0, 1.0))
        return self.corrected.rate(confidence)

    @cached_property
    def errors(self) -> Errors:
        """How the judge errs on the items that it scored."""
        return errors_of(self) if self.scored is self else self.scored.errors
