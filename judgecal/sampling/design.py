"""The sample design: the one source of clusters, weights and the uncovered share.

An estimate rests on four facts about its rows, and asks a `SampleDesign` for each:

- `clusters`: which rows are independent of each other.
- `rows`: how much each row counts in a mean. Unweighted figures ask for `equal_rows`.
- `design_weight`: how many rows a labelled one stands for.
- `uncovered_share`: how much of the population had no chance of a label.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from judgecal.data.dataset import Dataset
from judgecal.data.items import Items
from judgecal.messages import Notice
from judgecal.stats.arrays import (
    Bools,
    Floats,
    Ints,
    cross_groups,
    divide,
    mean_by,
    sum_by,
    unique_inverse,
    unique_positions,
)
from judgecal.stats.means import WeightedRows
from judgecal.stats.paired import PairedDifferences

SamplingMethod = Literal["random", "by-verdict", "by-label", "unclear"]
MAX_EQUAL_PROBABILITY_RATIO = 1.1
"""Inclusion probabilities that lie within this ratio of each other count as equal."""
MAX_SHARE_WITHOUT_CHANCE = 0.1
"""A design that `withholds` gives no rate if more of the items had no chance of a label."""


@dataclass(frozen=True, eq=False)
class SampleDesign:
    """A population of items, and how the labelled ones were drawn from it.

    Each array has an entry for every item. A series is an agent, or for pairwise verdicts a pair
    of agents.

    Attributes:
        in_frame: Which items were in the sampling frame. The sample does not cover the others.
        stratum: Each item's sampling stratum.
        inclusion_probability: Each item's probability of getting a label.
        n_out_of_frame: By series, the number of tasks that are outside the frame but cannot be
            identified.
        added_run_share: By series, the share of runs that were added after the draw.
        by_text: Whether the probabilities depend on which outputs have changed. The changed
            outputs are then a stratum.
        scheme: Under `by-label`, a set number of true passes and of true fails was drawn, so the
            probabilities are unknown, and equal only within each of the two.
        withholds: Whether the strata are a guess at an undeclared draw. If many items then had no
            chance of a label, their rate is withheld rather than bounded.
        take_all: In a draw by text, the items of the tasks that represent no others. They may have
            been labelled for any reason, so they are post-strata of their own.
        draw_order: In a draw by text, for each agent with a sample, a number that is higher if the
            sample is later. Later outputs may depend on an earlier sample's labels.
        references: By agent, the earlier release from which its rate can be carried.
        finite_population: Whether the items are the whole population, and not a sample of it.
        series_coupling: In that case, each series' `coupling`.
    """

    items: Items
    in_frame: Bools
    stratum: Ints
    inclusion_probability: Floats
    n_out_of_frame: Mapping[int, float] = field(default_factory=dict)
    added_run_share: Mapping[int, float] = field(default_factory=dict)
    by_text: bool = False
    scheme: Literal["simple", "stratified", "by-label"] = "stratified"
    withholds: bool = False
    take_all: Bools | None = None
    draw_order: Mapping[int, int] = field(default_factory=dict)
    references: Mapping[int, int] = field(default_factory=dict)
    finite_population: bool = False
    series_coupling: Floats | None = None

    @classmethod
    def census(cls, items: Items) -> Self:
        """The design in which every item is observed. It serves analyses that use no labels."""
        return cls._with_one_probability(items, 1.0)

    @classmethod
    def simple_random(cls, data: Dataset) -> Self:
        """The design in which every item had the same probability of a label."""
        return cls._with_one_probability(data.items, float(data.labelled.mean()))

    @classmethod
    def by_label(cls, data: Dataset) -> Self:
        """The case-control design, in which items were drawn according to their labels."""
        return replace(cls.simple_random(data), scheme="by-label")

    @classmethod
    def stratified(cls, data: Dataset, stratum: Ints) -> Self:
        """A random draw within strata. A stratum's probability is its share of labelled items."""
        stratum = unique_inverse(stratum)[1]
        probability = sum_by(stratum, data.labelled) / np.bincount(stratum)
        return cls(data.items, np.ones(len(data.items), bool), stratum, probability[stratum])

    @classmethod
    def _with_one_probability(cls, items: Items, probability: float) -> Self:
        n = len(items)
        in_frame, stratum = np.ones(n, bool), np.zeros(n, np.intp)
        return cls(items, in_frame, stratum, np.full(n, probability), scheme="simple")

    def for_labels(self, data: Dataset) -> Self:
        """The same scheme and strata, with the probabilities that other labels imply."""
        if self.scheme == "stratified":
            return replace(self.stratified(data, self.stratum), withholds=self.withholds)
        return replace(self.simple_random(data), scheme=self.scheme)

    def with_certainty_items(self, chosen: Bools) -> Self:
        """This design plus some items that were chosen by hand, each of which has probability 1."""
        if self.depends_on_label:  # Such labels give only s and f, which the choice leaves alone.
            return self
        return replace(
            self,
            in_frame=self.in_frame | chosen,
            stratum=np.where(chosen, self.stratum.max() + 1, self.stratum),
            inclusion_probability=np.where(chosen, 1.0, self.inclusion_probability),
            scheme="stratified",
            take_all=None if self.take_all is None else self.take_all | chosen,
        )

    def as_finite_population(self, labelled: Bools) -> Self:
        """This design, for claims about its own items, of which these are labelled."""
        coupling = _series_coupling(self.items, self.stratum, labelled)
        return replace(self, finite_population=True, series_coupling=coupling)

    def paired_with(self, items: Ints, later: Ints, answered: Bools) -> Self:
        """The design in which one agent's `items` are weighted by the draw of the `later` ones.

        Only items on that draw's tasks are in its sample. The caller must ignore other labels.
        """
        assert self.take_all is not None
        task, n_tasks = self.items.task.codes, len(self.items.task.names)
        later_weight = np.nan_to_num(self.design_weight[later])
        n_runs = np.bincount(task[later], minlength=n_tasks)
        drawn_weight = divide(sum_by(task[later], later_weight * answered[later], n_tasks), n_runs)
        any_weight = divide(sum_by(task[later], later_weight, n_tasks), n_runs**2, 0)
        task_weight = np.where(drawn_weight > 0, drawn_weight, any_weight)[task[items]]
        n_answered = np.maximum(sum_by(task[items], answered[items]), 1)
        weight = task_weight * (np.bincount(task[items]) / n_answered)[task[items]]

        in_frame, take_all = self.in_frame.copy(), self.take_all.copy()
        probability = self.inclusion_probability.copy()
        in_frame[items] = weight > 0
        take_all[items] = sum_by(task[later], take_all[later], n_tasks)[task[items]] > 0
        probability[items] = divide(np.ones(len(items)), weight, 1)
        own, other = self.items.series[[items[0], later[0]]].tolist()
        return replace(
            self,
            in_frame=in_frame,
            inclusion_probability=probability,
            take_all=take_all,
            n_out_of_frame={own: self.n_out_of_frame.get(other, 0)},
            added_run_share={own: self.added_run_share.get(other, 0)},
        )

    @property
    def depends_on_label(self) -> bool:
        """Whether an item's label affected its probability of being drawn."""
        return self.scheme == "by-label"

    # Clusters and row weights. The argument `items` gives the item of each row.

    def clusters(self, items: Ints) -> Ints:
        """Each row's independent unit: its cluster if the table has any, and otherwise its task."""
        return self.items.cluster[items]

    @cached_property
    def task_clusters(self) -> Ints:
        """The cluster of every task."""
        clusters = np.zeros(len(self.items.task.names), np.intp)
        clusters[self.items.task.codes] = self.items.cluster
        return clusters

    def rows(self, items: Ints) -> WeightedRows:
        """Rows for a mean over tasks: the runs of a task share its weight equally.

        A part has its run's weight times its share of the score.
        """
        weight, task = self.item_weight[items], self._series_task(items)
        if self.items.parts is None:
            weight = _weight_per_row(weight, task)
        else:
            last_part, output = unique_positions(self.items.parts.output[items])
            weight = weight * _weight_per_row(np.ones(len(last_part)), task[last_part])[output]
        return WeightedRows(self.clusters(items), weight, self.finite_population)

    def task_rows(self, tasks: Ints) -> WeightedRows:
        """Rows for a mean over tasks, where each row is a whole task."""
        weight = self.task_weight(tasks)
        return WeightedRows(self.task_clusters[tasks], weight, self.finite_population)

    def task_weight(self, tasks: Ints) -> Floats:
        """How much each task counts in a mean over tasks."""
        weight = self.items.task_weight
        return np.ones(len(tasks)) if weight is None else weight[tasks]

    @cached_property
    def item_weight(self) -> Floats:
        """Every item's weight as the user states it, however many runs its task has."""
        weight = self.task_weight(self.items.task.codes)
        return weight if self.items.parts is None else weight * self.items.parts.share

    @property
    def is_weighted(self) -> bool:
        """Whether the stated weights differ, so that plain counts do not estimate a mean."""
        return self.items.task_weight is not None or self.items.parts is not None

    def task_means(self, items: Ints, values: Floats) -> Floats:
        """For every task, the weighted mean of one series' values that are not NaN, or NaN."""
        task, n_tasks = self.items.task.codes[items], len(self.items.task.names)
        if not self.is_weighted or not len(items):
            return mean_by(task, values, n_tasks)
        weight = self.rows(items).weight * ~np.isnan(values)
        share = divide(weight, sum_by(task, weight)[task], 0)
        totals = sum_by(task, share * np.nan_to_num(values), n_tasks)
        return np.where(sum_by(task, weight, n_tasks) > 0, totals, np.nan)

    def paired_differences(self, tasks: Ints, differences: Floats) -> PairedDifferences:
        """A difference on each of these tasks, with their clusters and weights."""
        clusters, weight = self.task_clusters[tasks], self.task_weight(tasks)
        return PairedDifferences(differences, clusters, self.finite_population, weight)

    def equal_rows(self, items: Ints, sampling_fraction: float = 0.0) -> WeightedRows:
        """Rows for an unweighted mean. An item may have several rows, such as one for each vote."""
        return WeightedRows(self.clusters(items), np.ones(len(items)), sampling_fraction)

    def item_rows(self, items: Ints) -> WeightedRows:
        """Rows for a mean over items: the rows of an item share its weight equally."""
        return WeightedRows(self.clusters(items), _weight_per_row(self.item_weight[items], items))

    def sampled_rows(
        self, items: Ints, weight: Floats, sampling_fraction: float = 0.0
    ) -> WeightedRows:
        """Labelled rows, given the share of the population that each one stands for."""
        return WeightedRows(self.clusters(items), weight, sampling_fraction)

    def _series_task(self, items: Ints) -> Ints:
        """A key for each row's series and task. The items must be grouped by series."""
        series, task = self.items.series, self.items.task
        if series[items[0]] == series[items[-1]]:
            return task.codes[items]
        return series[items] * len(task.names) + task.codes[items]

    # What the labels stand for

    @cached_property
    def design_weight(self) -> Floats:
        """Proportional to one over each item's inclusion probability, and NaN where that is 0."""
        ones = np.ones(len(self.in_frame))
        if self.scheme != "stratified":
            return ones
        return divide(ones, self.inclusion_probability * self.in_frame)

    def coupling(self, items: Ints) -> float:
        """How far these items' labels were drawn together with other series', from 0 to 1.

        Two agents' errors on a task may be alike. In a finite population they cancel in a gap
        only as far as the same tasks were drawn for both: overlap by chance cancels nothing.
        """
        if self.series_coupling is None:
            return 1.0
        return float(self.series_coupling[self.items.series[items]].min(initial=1))

    def withholds_rate(self, items: Ints) -> bool:
        """Whether too many of these items had no chance of a label for their rate to be given."""
        if not self.withholds:
            return False
        share = np.average(np.isnan(self.design_weight[items]), weights=self.item_weight[items])
        return bool(share > MAX_SHARE_WITHOUT_CHANCE)

    def uncovered_share(self, items: Ints, labelled: Ints, unjudged_share: float = 0.0) -> float:
        """The largest share of these items that had no chance of a label and cannot be identified.

        Items that are known to be outside the frame are not counted: their `design_weight` is NaN.

        Args:
            items: One agent's items.
            labelled: The positions of the labelled ones among them.
            unjudged_share: The share of the agent's outputs that is missing from the verdicts.
        """
        if not (self.n_out_of_frame or self.added_run_share or unjudged_share):
            return 0.0
        series = np.unique(self.items.series[items]).tolist()
        last_row, task = unique_positions(self._series_task(items))
        weight = self.task_weight(self.items.task.codes[items[last_row]])
        # At worst, the tasks outside the frame are the heaviest of those with no label.
        unlabelled = np.sort(np.delete(weight, task[labelled]))[::-1]
        n_new = sum(self.n_out_of_frame.get(each, 0) for each in series)
        new_weight = unlabelled @ np.clip(n_new - np.arange(len(unlabelled)), 0, 1)
        added_runs = max(self.added_run_share.get(each, 0) for each in series)
        return 1 - float(1 - new_weight / weight.sum()) * (1 - added_runs) * (1 - unjudged_share)

    @property
    def is_self_weighting(self) -> bool:
        """Whether the frame holds every item, and the inclusion probabilities are about equal."""
        if not self.in_frame.all() or self.n_out_of_frame or self.added_run_share:
            return False
        positive = self.inclusion_probability[self.inclusion_probability > 0]
        if not len(positive):
            return True
        return bool(positive.max() <= MAX_EQUAL_PROBABILITY_RATIO * positive.min())


def _weight_per_row(weight: Floats, group: Ints) -> Floats:
    """Divide each row's weight by the number of rows in its group."""
    groups, group = unique_inverse(group)
    return weight if len(groups) == len(group) else weight / np.bincount(group)[group]


def _series_coupling(items: Items, stratum: Ints, labelled: Bools) -> Floats:
    """For each series a, (1 − π_a·π_b / π_ab) / (1 − π_a), pooled over the other series b.

    The numerator is the weight of a cross-product in Horvitz and Thompson's (1952) variance, and
    the denominator that of a square. Each π is the share of tasks that have a label.
    """
    first, series_task = unique_positions(items.series_task)
    series, task = items.series[first], items.task.codes[first]
    drawn = (sum_by(series_task, labelled) > 0).astype(float)
    _, cell = unique_inverse(cross_groups(series, stratum[first]))
    chance = mean_by(cell, drawn)[cell]
    observed = sum_by(series, drawn * (sum_by(task, drawn)[task] - drawn))
    by_chance = sum_by(series, chance * (sum_by(task, chance)[task] - chance))
    not_drawn = 1 - divide(sum_by(series, chance**2), sum_by(series, chance), 1)
    coupling = divide(observed - by_chance, observed * not_drawn, 1)
    return coupling.round(9).clip(0, 1)


@dataclass(frozen=True, eq=False)
class LabelSampling:
    """What is known of how the labels were drawn.

    Attributes:
        designs: Every design that may have been used. The first gives point estimates, and
            intervals span all of them.
        judge: The judge whose verdicts the draw was stratified by, if any.
        known_from: The source of this knowledge: the user, a sheet, or the pattern of the labels.
        certainty_items: The items that were chosen by hand in addition to the draw, if any.
    """

    method: SamplingMethod
    designs: tuple[SampleDesign, ...]
    judge: str | None = None
    notices: tuple[Notice, ...] = ()
    known_from: Literal["user", "sheet", "labels"] = "labels"
    certainty_items: Bools | None = None

    @property
    def is_clear(self) -> bool:
        """Whether the draw is known well enough to support a finding."""
        return self.method != "unclear"

    @property
    def is_self_weighting(self) -> bool:
        """Whether unweighted counts of the labels are unbiased for all items."""
        return self.method == "random" and self.designs[0].is_self_weighting

    @property
    def probabilities_known(self) -> bool:
        """Whether the labelled items, once weighted, represent all the others."""
        return self.is_clear and not self.designs[0].depends_on_label


class PooledSampling(LabelSampling):
    """The sampling of labels from several draws. Its weights cannot be read back from one sheet."""
