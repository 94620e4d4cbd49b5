"""One agent's items, and the estimate of its true rate.

A domain is the part of the population that one estimate is about (Särndal, Swensson and Wretman,
1992). The judge grades all of its items, and people label a sample. The corrected rate is

    θ = Σ_h W_h · ȳ_h

where the strata h are the judge's verdicts (pass, fail, unscored), W_h is a stratum's share of all
items, and ȳ_h is the design-weighted mean of its labels. `Domain.sample` sets up the strata, and
`Domain.corrected` takes the mean. All values run from 0 to 1, whatever the user's scale.

A release that has a `reference` may instead take that one's rate, plus the gap between the two.
The more precise of the two estimates is used. s, f and kappa rest on its own labels alone.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from judgecal.data.dataset import Dataset
from judgecal.data.outcomes.base import NO_VARIATION, Outcome
from judgecal.estimation.text_changes import TextChanges
from judgecal.sampling.design import SampleDesign
from judgecal.sampling.recorded import answered_items
from judgecal.sampling.tasks import task_mask
from judgecal.stats.arrays import (
    Bools,
    Floats,
    Ints,
    divide,
    mean_by,
    split_groups,
    unique_positions,
)
from judgecal.stats.intervals import PROPORTION, RESCALED_PROPORTION, Estimand, Estimate
from judgecal.stats.means import PostStratifiedSample, WeightedRows
from judgecal.stats.statistic import Statistic

UNKNOWN_RATE = (0.5, 0.5)
"""The centre and half-width of a rate that could be anything from 0 to 1."""
YOUDEN_CONFIDENCE = 0.95
"""Labels drawn by label bound a rate only if s − f is above zero at this level."""


@dataclass(frozen=True, eq=False)
class Predictor:
    """What predicts the labels: one judge's verdicts, or a model of all judges' verdicts.

    Each array has an entry for every item of the data set, labelled or not.

    Attributes:
        score: A value of `outcome`, or NaN for unscored.
        stratum: The post-stratum, if it does not follow from the score.
        predicted: A model's prediction of the label, if there is a model.
    """

    outcome: Outcome
    score: Floats
    stratum: Ints | None = None
    predicted: Floats | None = None


@dataclass(frozen=True, eq=False)
class Domain:
    """Some of one agent's items, with their verdicts, labels and weights.

    Arrays have an entry for each of `items`. Pairwise comparisons are seen from the agent's side,
    so that 1 is a win for it.

    Attributes:
        agent: The agent's code.
        items: Positions in the data set.
        text_changes: Where the agent's outputs differ from another's, if the draw depended on that.
        reference: All the items of the earlier release that `text_changes` refers to, if the
            agent's rate can be carried from it.
        cache: The statistics that `metrics` has computed for this domain.
    """

    data: Dataset
    design: SampleDesign
    predictor: Predictor
    agent: int
    items: Ints
    text_changes: TextChanges | None = None
    reference: "Domain | None" = None
    cache: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    corrected_estimand: ClassVar[Estimand] = PROPORTION

    # The measured and the corrected rate

    @cached_property
    def measured(self) -> Statistic:
        """The judge's mean over the items that it scored."""
        if reason := self.predictor.outcome.no_mean_reason:
            return Statistic.undefined(reason)
        if not len(self.scored.items):
            return Statistic.undefined(f"the judge scored none of these outputs{self.of_agent}")
        return self.rows.mean(self.score) if self.scored is self else self.scored.measured

    @cached_property
    def corrected(self) -> Statistic:
        """The estimate of the mean label over all items, scored or not."""
        return self._carried if self.is_carried else self.corrected_directly

    @cached_property
    def corrected_directly(self) -> Statistic:
        """The estimate from the domain's own labels."""
        if reason := self.data.labels.outcome.no_mean_reason:
            return Statistic.undefined(reason)
        if not self.n_labelled:
            return Statistic.undefined(f"no output{self.of_agent} here has a label")
        if self.design.withholds_rate(self.items):
            return Statistic.undefined(f"many outputs{self.of_agent} had no chance of a label")
        return self._mean_label()

    def corrected_rate(self, confidence: float) -> Estimate:
        """`corrected` as a score, with its confidence interval."""
        return self.score_interval(self.corrected, confidence, self.corrected_estimand)

    def _mean_label(self) -> Statistic:
        # The labels are followed by each stratum's two pseudo-rows, 0 and 1, which keep the
        # variance above zero when all labels agree.
        values = self.sample.from_labels(self.label[self.labelled])
        if self.predictor.outcome.continuous and self._predicted is not None:
            # For scores the pseudo-rows are the largest possible residuals: the lowest label on
            # the highest prediction, and the reverse.
            predicted = self._predicted[~np.isnan(self.score)]
            if len(predicted):
                values[self.n_labelled] -= predicted.max() - predicted.mean()
                values[self.n_labelled + 1] += predicted.mean() - predicted.min()
        return self.sample.mean(values, self._predicted)

    @cached_property
    def sample(self) -> PostStratifiedSample:
        """The labels, post-stratified by the judge's verdicts and weighted as they were drawn."""
        if self.predictor.stratum is None:
            stratum = self.predictor.outcome.strata(self.score)
        else:
            stratum = self.predictor.stratum[self.items]
        if (is_changed := self.is_changed) is not None:
            stratum = split_groups(stratum, is_changed)
        if self.take_all is not None:
            stratum = split_groups(stratum, self.take_all)
        # Items outside the frame get strata of their own. With no labels, those are unknown.
        out_of_frame = np.isnan(self.design_weight)
        if out_of_frame.any():
            stratum = np.where(out_of_frame, stratum + stratum.max() + 1, stratum)
        skipped = self.data.labels.skipped
        return PostStratifiedSample(
            self.rows,
            stratum,
            self.label,
            self.design_weight,
            skipped=np.isin(self.items, skipped) if len(skipped) else None,
            uncovered_share=self.uncovered_share,
            imputed_value=self.data.labels.outcome.imputed_value,
            coupling=self.design.coupling(self.items),
            is_weighted=self.design.is_weighted,
        )

    @cached_property
    def _predicted(self) -> Floats | None:
        """A prediction of each label, from a model or a fitted slope. The labels correct it."""
        if self.predictor.predicted is not None:
            return self.own_values(self.predictor.predicted)
        return self.predictor.outcome.predict(self.score, self.label, self.design_weight)

    @cached_property
    def residuals(self) -> Floats:
        """For each labelled item, the part of the label that the verdicts do not explain."""
        unexplained = self.label[self.labelled]
        if self._predicted is not None:
            unexplained = unexplained - self._predicted[self.labelled]
        return self.sample.residuals(unexplained)

    # From a mean over parts to the score of outputs. They differ only if there are penalties.

    @cached_property
    def _score_range(self) -> Statistic | None:
        """The mean distance from an output's worst score to its best, or `None` if that is 1."""
        parts = self.data.items.parts
        if parts is None or (counted := parts.in_denominator[self.items]).all():
            return None
        if not counted.any():
            return Statistic.undefined("these parts are all penalties")
        # Every part's points are known, so there is no unseen event for pseudo-counts to cover.
        return Statistic(1.0) / replace(self.rows.mean(counted.astype(float)), extra_terms={})

    def as_score(self, mean: Statistic) -> Statistic:
        """The outputs' mean score, given the weighted mean of their parts' grades."""
        return mean if self._score_range is None else 1 - (1 - mean) * self._score_range

    def as_score_difference(self, difference: Statistic) -> Statistic:
        """The same for a difference between two means over these parts."""
        return difference if self._score_range is None else difference * self._score_range

    def score_interval(
        self, mean: Statistic, confidence: float, estimand: Estimand = PROPORTION
    ) -> Estimate:
        """The interval of `as_score(mean)`: that of a proportion, on the range of the score."""
        if self._score_range is None:
            return mean.confidence_interval(confidence, estimand)
        score, span = self.as_score(mean), self._score_range.value
        if score.reason:
            return Estimate.undefined(score.reason)
        proportion = (1 - (1 - score) / span).clipped(0, 1)
        return proportion.confidence_interval(confidence, estimand).scaled(span, 1 - span)

    def scores_by_task(self, grades: Floats) -> Floats:
        """For every task of the data set, the mean score from the grades that are not NaN."""
        means, parts = self.design.task_means(self.items, grades), self.data.items.parts
        if parts is None or self._score_range is None:
            return means
        counted = np.where(np.isnan(grades), np.nan, parts.in_denominator[self.items])
        return 1 - divide(1 - means, self.design.task_means(self.items, counted))

    @cached_property
    def score_on_changes(self) -> Statistic:
        """`corrected_on_changes` as a part of the score, up to a term that cancels in the gap."""
        if self._score_range is None:
            return self.corrected_on_changes
        return self.as_score_difference(self.corrected_on_changes - self.changed_share)

    # Verdicts and labels

    @cached_property
    def score(self) -> Floats:
        """The judge's score for each item, or NaN for unscored."""
        return self.own_values(self.predictor.score)

    @cached_property
    def label(self) -> Floats:
        """Each item's label, merged from its votes, or NaN if it has none."""
        return self.own_values(self.data.labels.merged)

    @cached_property
    def labelled(self) -> Ints:
        """The positions of the items that have a label."""
        return np.flatnonzero(self.data.labelled[self.items])

    @property
    def n_labelled(self) -> int:
        """The number of items that have a label."""
        return len(self.labelled)

    @cached_property
    def votes(self) -> tuple[Floats, Floats, Ints]:
        """For each vote: the judge's score, the vote, and its item's position in `labelled`."""
        votes, position = self.data.labels.votes_on(self.items[self.labelled])
        vote = self.data.labels.value[votes]
        if self.data.items.pairwise:
            vote = np.where(self._is_reversed[self.labelled[position]], 1 - vote, vote)
        return self.score[self.labelled[position]], vote, position

    def mean_over_votes(self, measure: Callable[[Floats, Floats], Floats | Bools]) -> Floats:
        """For each labelled item, the mean of `measure(score, vote)` over its votes."""
        score, vote, position = self.votes
        return mean_by(position, measure(score, vote).astype(float), self.n_labelled)

    def own_values(self, values: Floats, total: float = 1.0) -> Floats:
        """This domain's part of an array over all items. A pair's two sides add up to `total`."""
        values = values[self.items]
        if self.data.items.pairwise:
            np.subtract(total, values, out=values, where=self._is_reversed)
        return values

    @cached_property
    def _is_reversed(self) -> Bools:
        """Which comparisons are stored from the opponent's side."""
        is_reversed: Bools = self.data.items.agent.codes[self.items] == self.agent
        return is_reversed

    @property
    def comparable(self) -> bool:
        """Whether verdicts and labels are on the same scale."""
        return self.data.same_outcome

    @property
    def name(self) -> str:
        """The agent's name."""
        return self.data.agents[self.agent]

    @property
    def of_agent(self) -> str:
        """' of NAME', to follow a noun in a message. It is empty if there is only one agent."""
        return f" of {self.name}" if len(self.data.agents) > 1 else ""

    # Weights, which all come from the design

    @cached_property
    def rows(self) -> WeightedRows:
        """The items with their clusters, and their weights in a mean."""
        return self.design.rows(self.items)

    @cached_property
    def design_weight(self) -> Floats:
        """Proportional to one over each item's inclusion probability, and NaN where that is 0.

        A draw by text records the weights of the labelled items only. The weight of any other
        changed item is capped at the largest among the changed items that have labels.
        """
        weight, is_changed = self.design.design_weight[self.items], self.is_changed
        if is_changed is None or not is_changed[self.labelled].any():
            return weight
        largest = weight[self.labelled[is_changed[self.labelled]]].max()
        return np.where(is_changed, np.minimum(weight, largest), weight)

    @property
    def take_all(self) -> Bools | None:
        """In a draw by text, the items of the tasks that represent no others."""
        return None if self.design.take_all is None else self.design.take_all[self.items]

    @cached_property
    def label_weight(self) -> Floats:
        """For each labelled item, its row weight times its design weight."""
        return self.rows.weight[self.labelled] * self.design_weight[self.labelled]

    @cached_property
    def uncovered_share(self) -> float:
        """The largest share of the items that had no chance of a label and cannot be identified."""
        unjudged_share = self.data.labels.unjudged_share.get(self.agent, 0.0)
        return self.design.uncovered_share(self.items, self.labelled, unjudged_share)

    @cached_property
    def labelled_fraction(self) -> float:
        """The sampling fraction of a plain mean over the labelled items.

        It is 0 unless the population is finite and they are all of it, or a simple random sample.
        """
        if not (self.design.finite_population and self.n_labelled) or self.uncovered_share:
            return 0.0
        fraction = self.n_labelled / len(self.items)
        is_random = self.design.is_self_weighting and not self.design.depends_on_label
        return fraction if fraction == 1 or is_random else 0.0

    def labelled_mean_score(self, share: Floats) -> Statistic:
        """The judge's weighted mean over the labelled items, each counted in the given share."""
        counted = share > 0
        positions = self.labelled[counted]
        weight = (self.label_weight * share)[counted]
        rows = self.design.sampled_rows(self.items[positions], weight, self.labelled_fraction)
        return rows.mean(self.score[positions], subsample=True)

    # Tasks

    @property
    def task(self) -> Ints:
        """Each item's task."""
        return self.data.items.task.codes[self.items]

    @cached_property
    def task_scores(self) -> Floats:
        """For every task of the data set, the judge's mean score on its runs, or NaN for none."""
        return self.scores_by_task(self.score)

    @cached_property
    def runs_by_task(self) -> Ints:
        """For every task of the data set, the number of its outputs that have an item here."""
        task, parts = self.task, self.data.items.parts
        if parts is not None:
            task = task[unique_positions(parts.output[self.items])[0]]
        return np.bincount(task, minlength=len(self.data.items.task.names))

    @cached_property
    def has_task(self) -> Bools:
        """For every task of the data set, whether the domain has an item on it."""
        return task_mask(self.data.items, self.items)

    @cached_property
    def n_tasks(self) -> int:
        """The number of tasks that the domain has an item on."""
        return int(np.count_nonzero(self.has_task))

    @cached_property
    def task_set_key(self) -> bytes:
        """A key that two domains share if and only if they have the same tasks."""
        return np.packbits(self.has_task).tobytes()

    def with_predictor(self, predictor: Predictor) -> Self:
        """The same items under another predictor. Cached arrays that ignore it are shared."""
        other = replace(self, predictor=predictor)
        for name in vars(self).keys() & {"rows", "design_weight", "label", "labelled", "has_task"}:
            vars(other)[name] = vars(self)[name]
        return other

    # Subdomains

    def where(self, keep: Bools) -> Self:
        """The domain of the items that `keep` marks."""
        return self if keep.all() else replace(self, items=self.items[keep])

    @property
    def scored(self) -> Self:
        """The domain of the items that the judge scored."""
        return self._without_unscored or self

    @cached_property
    def _without_unscored(self) -> Self | None:
        # Caching `self` would make a reference cycle, which delays freeing the arrays.
        unscored = np.isnan(self.score)
        return self.where(~unscored) if unscored.any() else None

    @cached_property
    def unweighted(self) -> "UnweightedDomain":
        """The votes on the scored items, each with the same weight, as one would count by hand."""
        scored = self.scored
        _, vote, position = scored.votes
        items = scored.items[scored.labelled[position]]
        return UnweightedDomain(
            self.data,
            self.design,
            self.predictor,
            self.agent,
            items,
            vote=vote,
            sampling_fraction=scored.labelled_fraction,
        )

    @property
    def is_changed(self) -> Bools | None:
        """With `text_changes`: which items are on a task where the two agents' outputs differ."""
        return None if self.text_changes is None else self.text_changes.tasks[self.task]

    @cached_property
    def changed_part(self) -> Self:
        """The domain of the changed items."""
        assert self.is_changed is not None
        return replace(self, items=self.items[self.is_changed], reference=None)

    @cached_property
    def changed_share(self) -> Statistic:
        """The changed items' share of all items."""
        assert self.is_changed is not None
        return self.rows.mean(self.is_changed.astype(float))

    @cached_property
    def corrected_on_changes(self) -> Statistic:
        """The changed items' contribution to `corrected`. The rest of it cancels in the gap."""
        if self.data.labels.outcome.no_mean_reason:
            return self.corrected_directly
        changed = self.changed_part
        rate = changed.corrected if changed.n_labelled else Statistic.unknown(*UNKNOWN_RATE)
        return self.changed_share * rate

    # The rate of a later release

    @cached_property
    def is_carried(self) -> bool:
        """Whether the reference's rate plus the gap is more precise than the direct estimate."""
        if self.reference is None or not self.paired_reference or not self._carried.defined:
            return False
        direct = self.corrected_directly
        return not direct.defined or _half_width(self._carried) < _half_width(direct)

    @cached_property
    def _carried(self) -> Statistic:
        """The unchanged items' part of the reference's rate, plus the changed items' own."""
        assert self.reference and self.paired_reference
        reference = self.reference.where(self.has_task[self.reference.task])
        unchanged = reference.corrected - self.paired_reference.corrected_on_changes
        is_shared = reference.has_task[self.task]
        if not is_shared.all():
            unchanged *= self.rows.mean(is_shared.astype(float))
        return (unchanged + self.corrected_on_changes).clipped(0, 1)

    @cached_property
    def paired_reference(self) -> "Domain | None":
        """The reference on the shared tasks, with the labels and weights of this agent's draw.

        Which tasks changed may depend on the reference's own sample, so that cannot serve for the
        gap. A task of this draw on which the reference has no label counts as skipped. It is
        `None` if no task is shared, or if the domain has only some of a task's runs.
        """
        assert self.reference
        data, task = self.data, self.data.items.task.codes
        items = self.reference.items[self.has_task[self.reference.task]]
        n_runs = self.has_task[task[data.items.for_agent(self.agent)]].sum()
        if not len(items) or n_runs > len(self.items):
            return None
        answered = answered_items(data)
        drawn = items[task_mask(data.items, self.items[answered[self.items]])[task[items]]]
        has_label = task_mask(data.items, drawn[data.labelled[drawn]])
        labels = data.labels.select(np.isin(data.labels.item, drawn))
        labels = replace(labels, skipped=drawn[~has_label[task[drawn]]])
        return replace(
            self.reference,
            data=replace(data, labels=labels),
            design=self.design.paired_with(items, self.items, answered),
            items=items,
            text_changes=self.text_changes,
            reference=None,
        )


def _half_width(statistic: Statistic) -> float:
    """About half the width of a 95% interval, which does not depend on how near a bound it is."""
    return float(2 * statistic.variance.total**0.5 + statistic.variance.bias_bound)


class ByLabelDomain(Domain):
    """A domain whose labels were drawn according to their values, as in a case-control study.

    Such labels give s and f directly, but not the rate. That is (measured − f) / (s − f), after
    Rogan and Gladen (1978). It is a ratio and not a count, so it gets a t interval.
    """

    corrected_estimand = RESCALED_PROPORTION

    @cached_property
    def s_and_f(self) -> tuple[Statistic, Statistic]:
        """The judge's mean on the items labelled pass, and on those labelled fail."""
        passes = self.label[self.labelled]
        return self._mean_score(passes, "pass"), self._mean_score(1 - passes, "fail")

    def _mean_score(self, share: Floats, label_name: str) -> Statistic:
        if not share.any():
            return Statistic.undefined(f"no output{self.of_agent} is labelled {label_name}")
        return self.labelled_mean_score(share)

    def _mean_label(self) -> Statistic:
        if self.scored is not self:
            unscored = self.rows.mean(np.isnan(self.score).astype(float))
            unknown = unscored * Statistic.unknown(*UNKNOWN_RATE)
            return (1 - unscored) * self.scored.corrected + unknown
        s, f = self.s_and_f
        s_minus_f = (s - f).undefined_if(
            s.value - f.value <= NO_VARIATION,
            "labels drawn by label give no rate unless s is above f, and on the "
            f"outputs{self.of_agent} it is not",
        )
        rate = ((self.measured - f) / s_minus_f).clipped(0, 1)
        if rate.defined and not s_minus_f.confidence_interval(YOUDEN_CONFIDENCE).above(0):
            rate += Statistic.unknown(0, 1)
        return rate


@dataclass(frozen=True, eq=False, kw_only=True)
class UnweightedDomain(Domain):
    """A row for each vote, all with equal weights. It describes the labelled items alone.

    Attributes:
        vote: Each row's vote. An item with several votes appears in `items` once for each.
        sampling_fraction: The `labelled_fraction` of the domain that the votes are from.
    """

    vote: Floats
    sampling_fraction: float = 0.0

    @cached_property
    def labelled_fraction(self) -> float:
        return self.sampling_fraction

    @cached_property
    def rows(self) -> WeightedRows:
        return self.design.equal_rows(self.items, self.sampling_fraction)

    @cached_property
    def design_weight(self) -> Floats:
        return self.rows.weight

    @property
    def take_all(self) -> None:
        return None

    @cached_property
    def uncovered_share(self) -> float:
        return 0.0

    @cached_property
    def label(self) -> Floats:
        return self.vote

    @cached_property
    def votes(self) -> tuple[Floats, Floats, Ints]:
        return self.score, self.vote, self.labelled

    def where(self, keep: Bools) -> Self:
        return replace(self, items=self.items[keep], vote=self.vote[keep])
