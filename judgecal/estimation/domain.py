"""Some of one agent's items, with all that is known of them before a judge is chosen."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from judgecal.data.dataset import Dataset
from judgecal.data.outcomes.base import Outcome
from judgecal.data.outcomes.errors import NO_VARIATION, Errors
from judgecal.estimation.text_changes import TextChanges
from judgecal.sampling.design import SampleDesign
from judgecal.sampling.identify import CENSUS_SHARE
from judgecal.stats.arrays import Bools, Floats, Ints, mean_by, split_groups, unique_inverse
from judgecal.stats.intervals import UNIT_RANGE, Estimate
from judgecal.stats.means import PostStratifiedSample, WeightedRows
from judgecal.stats.statistic import Statistic

# merged from analysis.estimating.subsets: Some of one agent's items, with all that is known of them before a judge is chosen.


@dataclass(frozen=True, eq=False)
class Subset:
    """Some `items` of one agent. Comparisons are seen from that agent's side.

    Attributes:
        text_changes: Where this agent's texts differ from another's, if the labels were drawn by that.
    """

    data: Dataset
    design: SampleDesign
    agent: int
    items: Ints
    text_changes: TextChanges | None = None

    def where(self, keep: Bools) -> "Subset":
        """Only some of the items."""
        return replace(self, items=self.items[keep])

    def own_values(self, values: Floats, total: float = 1.0) -> Floats:
        """This part of values for every item. A pair's two sides add up to `total`."""
        values = values[self.items]
        if self.data.items.pairwise:
            np.subtract(total, values, out=values, where=self._turned)
        return values

    @cached_property
    def _turned(self) -> Bools:
        """Which comparisons are stored from the opponent's side."""
        turned: Bools = self.data.items.agent.codes[self.items] == self.agent
        return turned

    @property
    def task(self) -> Ints:
        """Each item's task."""
        return self.data.items.task.codes[self.items]

    @property
    def is_changed(self) -> Bools | None:
        """Which items are on a task that `changes` marks."""
        return None if self.text_changes is None else self.text_changes.tasks[self.task]

    @cached_property
    def has_task(self) -> Bools:
        """For every task of the data set, whether there is an item for it here."""
        has_task = np.zeros(len(self.data.items.task.names), bool)
        has_task[self.task] = True
        return has_task

    @cached_property
    def n_tasks(self) -> int:
        """How many tasks there is an item for."""
        return int(np.count_nonzero(self.has_task))

    @cached_property
    def task_set_key(self) -> bytes:
        """Equal for two subsets just if they have the same tasks."""
        return np.packbits(self.has_task).tobytes()

    def _cells(self) -> Ints:
        """A number for each item's task and opponent."""
        items = self.data.items
        if items.series[self.items[0]] == items.series[self.items[-1]]:
            return self.task
        return items.series[self.items] * len(items.task.names) + self.task

    @cached_property
    def rows(self) -> WeightedRows:
        """The items, weighted so that each task counts once (for each opponent)."""
        return WeightedRows.by_task(self.data.items.cluster[self.items], self._cells())

    @cached_property
    def label(self) -> Floats:
        """The people's label for each item, or NaN for none."""
        return self.own_values(self.data.labels.merged)

    @cached_property
    def labelled(self) -> Ints:
        """The positions of the items that have a label."""
        return np.flatnonzero(self.data.labelled[self.items])

    @cached_property
    def votes(self) -> tuple[Floats, Ints]:
        """Each vote, and its item's place among the labelled ones."""
        votes, position = self.data.labels.votes_on(self.items[self.labelled])
        vote = self.data.labels.value[votes]
        if self.data.items.pairwise:
            vote = np.where(self._turned[self.labelled[position]], 1 - vote, vote)
        return vote, position

    @cached_property
    def skipped(self) -> Bools | None:
        """Which items were drawn and not labelled, if any were."""
        skipped = self.data.labels.skipped
        return np.isin(self.items, skipped) if len(skipped) else None

    @cached_property
    def design_weight(self) -> Floats:
        """In proportion to one over each item's chance of a label, or NaN if it had none.

        A draw by text records only the weights of the labelled items. Another changed item weighs
        no more than the heaviest of the changed ones among them.
        """
        weight, changed = self.design.design_weight[self.items], self.is_changed
        if changed is None or not changed[self.labelled].any():
            return weight
        heaviest = weight[self.labelled[changed[self.labelled]]].max()
        return np.where(changed, np.minimum(weight, heaviest), weight)

    @cached_property
    def uncovered_share(self) -> float:
        """The most of these outputs that no label speaks for, and that cannot be picked out."""
        design, unjudged = self.design, self.data.labels.unjudged_share
        if not (design.n_out_of_frame or design.added_run_share or unjudged):
            return 0.0
        series = np.unique(self.data.items.series[self.items]).tolist()
        cells = self._cells()
        n_tasks = len(unique_inverse(cells)[0])
        unlabelled = n_tasks - len(unique_inverse(cells[self.labelled])[0])
        new_tasks = (
            min(sum(design.n_out_of_frame.get(each, 0) for each in series), unlabelled) / n_tasks
        )
        new_runs = max(design.added_run_share.get(each, 0) for each in series)
        return 1 - (1 - new_tasks) * (1 - new_runs) * (1 - unjudged.get(self.agent, 0))


@dataclass(frozen=True, eq=False)
class Subsets:
    """Each agent's subset under one design, made once for all judges.

    Attributes:
        keep: Narrows them to some items, such as a segment.
        always_paired: Whether gaps keep to the tasks that both agents ran, however few those are.
    """

    data: Dataset
    design: SampleDesign
    keep: Bools | None = None
    always_paired: bool = False
    text_changes: TextChanges | None = None
    _made: dict[tuple[int, int | None], Subset] = field(default_factory=dict, init=False)

    def of(self, agent: int, opponent: int | None = None) -> Subset:
        """All of an agent's items, or its comparisons with one opponent."""
        if (agent, opponent) not in self._made:
            every = self.data.items
            items = every.for_agent(agent) if opponent is None else every.for_pair(agent, opponent)
            kept = items if self.keep is None else items[self.keep[items]]
            changes = (
                self.text_changes
                if self.text_changes and agent in self.text_changes.agents
                else None
            )
            self._made[agent, opponent] = Subset(self.data, self.design, agent, kept, changes)
        return self._made[agent, opponent]

    def within(self, keep: Bools) -> "Subsets":
        """The same on fewer items."""
        return replace(self, keep=keep if self.keep is None else keep & self.keep)


# merged from analysis.estimating.domains: A domain is the rows that one estimate is about: some of one agent's outputs or comparisons.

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
        rate = (
            self.changed_part.corrected
            if self.changed_part.n_labelled
            else Statistic.unknown(0.5, 0.5)
        )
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


# merged from analysis.estimating.by_label: Labels drawn by their own value give s and f directly, and the pass rate only through them.

YOUDEN_CONFIDENCE = 0.95


class ByLabelDomain(Domain):
    """Its corrected rate is (measured − f) / (s − f), after Rogan and Gladen (1978)."""

    def _corrected(self) -> Statistic:
        if self.scored is self:
            return self.errors.truth
        unscored = self.rows.mean(np.isnan(self.score).astype(float))
        return (1 - unscored) * self.errors.truth + unscored * Statistic.unknown(0.5, 0.5)

    def corrected_rate(self, confidence: float) -> Estimate:
        """It is a ratio, and not skewed like a count."""
        return self.corrected.confidence_interval(confidence, UNIT_RANGE)

    def _among_votes(self) -> Statistic:
        return Statistic.undefined("labels drawn by label do not show their own noise")

    def _errors(self) -> Errors:
        return ByLabelErrors(self)


class ByLabelErrors(Errors):
    """Everything follows from s, f and the measured rate."""

    def _unknown_share(self) -> float:
        return 0.0

    def _s_and_f(self) -> tuple[Statistic, Statistic]:
        passes = self.scored.label[~np.isnan(self.scored.label)]
        return self._mean_score(passes, "pass"), self._mean_score(1 - passes, "fail")

    def _mean_score(self, share: Floats, word: str) -> Statistic:
        if not share.any():
            return Statistic.undefined(f"no output{self.scored.of_agent} is labelled {word}")
        return self.scored.labelled_mean_score(share)

    def _truth(self) -> Statistic:
        slope = self.slope.undefined_if(
            self.slope.value <= NO_VARIATION,
            "labels drawn by label give no rate unless s is above f, and on the "
            f"outputs{self.scored.of_agent} it is not",
        )
        truth = ((self.scored.measured - self.f) / slope).clipped(0, 1)
        if truth.defined and not slope.confidence_interval(YOUDEN_CONFIDENCE).above(0):
            truth += Statistic.unknown(0, 1)
        return truth

    def _covariance(self) -> Statistic:
        return self.slope * self.truth * (1 - self.truth)

    def _agreement(self) -> Statistic:
        return self.truth * self.s + (1 - self.truth) * (1 - self.f)

    def _kappa(self) -> Statistic:
        measured = self.scored.measured
        return self._cohens_kappa(measured * self.truth + (1 - measured) * (1 - self.truth))
