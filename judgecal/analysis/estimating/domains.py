"""A domain is the rows that one estimate is about: some of one agent's outputs or comparisons."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from judgecal.analysis.estimating.subsets import Subset
from judgecal.data.dataset import Dataset
from judgecal.data.design_inference import CENSUS_SHARE
from judgecal.data.outcomes import Outcome
from judgecal.data.outcomes.errors import Errors
from judgecal.stats.arrays import Bools, Floats, Ints, mean_by, split_groups
from judgecal.stats.estimate import Estimate
from judgecal.stats.means import PostStratifiedSample, WeightedRows
from judgecal.stats.statistic import Statistic

MIN_DOUBLE_LABELLED = 10


@dataclass(frozen=True, eq=False)
class Predictor:
    """What is known of every item, labelled or not: one judge's verdicts, or all judges' together.

    Attributes:
        score: A value of `outcome` for every item, or NaN for unscored.
        stratum: Each item's post-stratum, if that does not follow from its score.
        predicted: A model's prediction of every item's label, if there is one.
    """

    outcome: Outcome
    score: Floats
    stratum: Ints | None = None
    predicted: Floats | None = None


@dataclass(frozen=True, eq=False)
class Domain:
    """A subset of items with what a judge says of them. Its estimates run from 0 to 1."""

    subset: Subset
    predictor: Predictor

    @property
    def data(self) -> Dataset:
        """The whole data set."""
        return self.subset.data

    @property
    def items(self) -> Ints:
        """The domain's items."""
        return self.subset.items

    @property
    def agent(self) -> int:
        """The agent's code."""
        return self.subset.agent

    @property
    def name(self) -> str:
        """The agent's name."""
        return self.data.agents[self.agent]

    @property
    def of_agent(self) -> str:
        """Whose outputs these are, after a noun. One product alone needs no name."""
        return f" of {self.name}" if len(self.data.agents) > 1 else ""

    @property
    def comparable(self) -> bool:
        """Whether verdicts and labels are on one scale."""
        return self.data.same_outcome

    @property
    def rows(self) -> WeightedRows:
        """The items with their weights."""
        return self.subset.rows

    @property
    def label(self) -> Floats:
        """The people's label for each item, or NaN for none."""
        return self.subset.label

    @property
    def labelled(self) -> Ints:
        """The positions of the items that have a label."""
        return self.subset.labelled

    @property
    def n_labelled(self) -> int:
        """How many items have a label."""
        return len(self.subset.labelled)

    @cached_property
    def score(self) -> Floats:
        """The judge's score for each item, or NaN for unscored."""
        return self.subset.own_values(self.predictor.score)

    def where(self, keep: Bools) -> Self:
        """The domain with only some of its items."""
        return self if keep.all() else replace(self, subset=self.subset.where(keep))

    @property
    def scored(self) -> Self:
        """The items that the judge scored."""
        return self._without_unscored or self

    @cached_property
    def _without_unscored(self) -> Self | None:
        unscored = np.isnan(self.score)
        return self.where(~unscored) if unscored.any() else None

    @property
    def votes(self) -> tuple[Floats, Floats, Ints]:
        """For each vote: the judge's score, the vote, and its place among the labelled items."""
        vote, position = self.subset.votes
        return self.score[self.labelled[position]], vote, position

    def mean_over_votes(self, measure: Callable[[Floats, Floats], Floats | Bools]) -> Floats:
        """For each labelled item, the mean over its votes of a measure of verdict and vote."""
        score, vote, position = self.votes
        return mean_by(position, measure(score, vote).astype(float), self.n_labelled)

    @cached_property
    def sample(self) -> PostStratifiedSample:
        """The labels, in the strata of the judge's verdicts, weighted as they were drawn."""
        known = self.predictor
        if known.stratum is None:
            stratum = known.outcome.strata(self.score)
        else:
            stratum = known.stratum[self.items]
        if (changed := self.subset.is_changed) is not None:
            stratum = split_groups(stratum, changed)
        no_chance = np.isnan(self.subset.design_weight)
        if no_chance.any():
            stratum = np.where(no_chance, stratum + stratum.max() + 1, stratum)
        return PostStratifiedSample(
            self.rows,
            stratum,
            self.label,
            self.subset.design_weight,
            skipped=self.subset.skipped,
            strays=self.subset.uncovered_share,
            guess=self.data.labels.outcome.imputed_value,
        )

    @cached_property
    def _predicted(self) -> Floats | None:
        if self.predictor.predicted is not None:
            return self.subset.own_values(self.predictor.predicted)
        return self.predictor.outcome.predict(self.score, self.label, self.subset.design_weight)

    def _labels_and_pseudo_rows(self) -> Floats:
        """The pseudo-rows are the worst misses, which for verdicts in strata are just 0 and 1.

        For scores they are the lowest label on the highest prediction, and the other way round.
        """
        values = self.sample.from_labels(self.label[self.labelled])
        if self.predictor.outcome.continuous and self._predicted is not None:
            predicted = self._predicted[~np.isnan(self.score)]
            if len(predicted):
                values[self.n_labelled] -= predicted.max() - predicted.mean()
                values[self.n_labelled + 1] += predicted.mean() - predicted.min()
        return values

    @cached_property
    def measured(self) -> Statistic:
        """The judge's mean over what it scored."""
        if no_mean := self.predictor.outcome.no_mean_reason:
            return Statistic.undefined(no_mean)
        if not len(self.scored.items):
            return Statistic.undefined(f"the judge scored none of these outputs{self.of_agent}")
        return self.rows.mean(self.score) if self.scored is self else self.scored.measured

    @cached_property
    def corrected(self) -> Statistic:
        """The people's mean over every item, scored or not."""
        if no_mean := self.data.labels.outcome.no_mean_reason:
            return Statistic.undefined(no_mean)
        if not self.n_labelled:
            return Statistic.undefined(f"no output{self.of_agent} here has a label")
        return self._corrected()

    def _corrected(self) -> Statistic:
        return self.sample.mean(self._labels_and_pseudo_rows(), self._predicted)

    @cached_property
    def changed_part(self) -> Self:
        """The items whose texts are not the other agent's."""
        assert self.subset.is_changed is not None
        return self.where(self.subset.is_changed)

    @cached_property
    def changed_share(self) -> Statistic:
        """Their share of all items."""
        assert self.subset.is_changed is not None
        return self.rows.mean(self.subset.is_changed.astype(float))

    @cached_property
    def corrected_on_changes(self) -> Statistic:
        """The part of `corrected` that comes from them. The rest cancels in the gap."""
        if self.data.labels.outcome.no_mean_reason or not self.n_labelled:
            return self.corrected
        rate = self.changed_part.corrected if self.changed_part.n_labelled else Statistic.unknown(0.5, 0.5)
        return self.changed_share * rate

    def corrected_rate(self, confidence: float) -> Estimate:
        """`corrected` with its interval."""
        return self.corrected.rate(confidence)

    @cached_property
    def residuals(self) -> Floats:
        """On the labelled items, the part of the label that the judge does not account for."""
        left = self.label[self.labelled]
        if self._predicted is not None:
            left = left - self._predicted[self.labelled]
        return self.sample.residuals(left)

    def labelled_mean_score(self, share: Floats) -> Statistic:
        """The judge's mean over the labelled items, each counted by this share."""
        these = self.labelled[share > 0]
        weight = self.rows.weight[these] * self.subset.design_weight[these] * share[share > 0]
        rows = WeightedRows(self.data.items.cluster[self.items[these]], weight)
        return rows.mean(self.score[these], few=True)

    @cached_property
    def label_noise_variance(self) -> Statistic:
        """The labels' own noise: the variance of the votes on one item, where it has several."""
        return self._among_votes()

    def _among_votes(self) -> Statistic:
        voted = self.data.labels.annotator_votes  # A review would hide just the votes that differ.
        votes, position = voted.votes_on(self.items[self.labelled])
        n_votes = np.bincount(position, minlength=self.n_labelled)
        several = n_votes > 1
        if np.count_nonzero(several) < MIN_DOUBLE_LABELLED:
            return Statistic.undefined(f"too few outputs{self.of_agent} were labelled twice")
        if self._second_votes_follow_the_judge(several):
            return Statistic.undefined("second labels were given only where the judge differed")
        these = self.labelled[several]
        mean, square = (mean_by(position, voted.value[votes] ** n, len(several)) for n in (1, 2))
        squares = (square - mean**2)[several]
        variances = squares * n_votes[several] / (n_votes[several] - 1)
        weight = self.rows.weight[these] * self.subset.design_weight[these]
        rows = WeightedRows(self.data.items.cluster[self.items[these]], weight)
        # Two votes differ rarely, and then by much, so a few pairs may show too little of it.
        spread = self.subset.votes[0].var() if self.data.labels.outcome.continuous else 0.25
        unseen = Statistic.noise(4 * spread / rows.n_units)
        return rows.mean(variances, (0.0, 2 * spread), few=True) + unseen

    def _second_votes_follow_the_judge(self, several: Bools) -> bool:
        """Where the judge differed, a first label is wrong far more often than elsewhere."""
        far = self.data.labels.outcome.disagreement_threshold
        differs = self.mean_over_votes(lambda score, vote: np.abs(score - vote) > far) > 0
        return bool(not several.all() and differs[several].mean() >= CENSUS_SHARE)

    @cached_property
    def errors(self) -> Errors:
        """How the judge errs on the items that it scored."""
        return self._errors() if self.scored is self else self.scored.errors

    def _errors(self) -> Errors:
        return self.data.labels.outcome.errors(self)
