"""A study is a data set with all that was chosen for its analysis."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from judgecal.checks import pick, pick_one
from judgecal.data.covariates import Covariates
from judgecal.data.dataset import Dataset
from judgecal.data.labels import HOLDOUT, Labels
from judgecal.data.options import LabelOptions
from judgecal.data.outcomes.base import Outcome
from judgecal.estimation.domain import Predictor, Subsets
from judgecal.estimation.estimator import Estimator, JoinedEstimator, Pair
from judgecal.estimation.text_changes import TextChanges, find_text_changes
from judgecal.messages import InputError, Notice
from judgecal.results.audit import Thresholds
from judgecal.sampling.design import LabelSampling, SimpleRandom
from judgecal.sampling.identify import identify_sampling, reweight_for_labels
from judgecal.stats.arrays import Bools, Ints
from judgecal.stats.intervals import bonferroni_level

N_BIAS_CHECKS = 5
"""An audit's checks that share an error rate: three causes, stretch and segments."""


@dataclass(frozen=True, eq=False)
class Study:
    """The work is done from 0 to 1. The two outcomes put a figure on the user's scales.

    Attributes:
        restricted_to: Narrows the study to some items.
        always_paired: Whether gaps keep to the tasks that both agents ran, however few those are.
    """

    data: Dataset
    covariates: Covariates
    sampling: LabelSampling
    agents: list[int]
    pairs: list[Pair]
    judges: list[int]
    confidence: float
    thresholds: Thresholds = field(default_factory=Thresholds)
    restricted_to: Bools | None = None
    always_paired: bool = False

    @classmethod
    def from_options(
        cls,
        data: Dataset,
        agents: list[int],
        pairs: list[Pair],
        judge: str | Sequence[str] | None,
        options: LabelOptions,
        confidence: float,
    ) -> "Study":
        """A study with the usual thresholds and no outputs."""
        sampling, judges = identify_sampling(data, options), pick(data.judges, judge, "judge")
        return cls(data, Covariates(data, None, {}), sampling, agents, pairs, judges, confidence)

    @property
    def verdict_outcome(self) -> Outcome:
        """What the judges give."""
        return self.data.verdicts.outcome

    @property
    def label_outcome(self) -> Outcome:
        """What the people give."""
        return self.data.labels.outcome

    @cached_property
    def in_scope(self) -> Bools:
        """Which items involve only the chosen agents. One agent alone keeps all its comparisons."""
        chosen = np.zeros(len(self.data.agents), bool)
        chosen[self.agents] = True
        sides = [chosen[side.codes] for side in self.data.items.sides]
        keep: Bools = np.all(sides, axis=0) if self.pairs else np.any(sides, axis=0)
        return keep if self.restricted_to is None else keep & self.restricted_to

    @cached_property
    def items(self) -> Ints:
        """Those items."""
        return np.flatnonzero(self.in_scope)

    @cached_property
    def labelled_items(self) -> Ints:
        """Those of them that have a label."""
        return np.flatnonzero(self.in_scope & self.data.labelled)

    def estimator(self, auxiliary: Predictor) -> JoinedEstimator:
        """The estimator that rests on this knowledge of the items."""
        return JoinedEstimator(tuple(Estimator(each, auxiliary) for each in self._subsets))

    @cached_property
    def _subsets(self) -> list[Subsets]:
        keep = None if self.in_scope.all() else self.in_scope
        return [
            Subsets(self.data, design, keep, self.always_paired, self.text_changes)
            for design in self.sampling.designs
        ]

    @cached_property
    def text_changes(self) -> TextChanges | None:
        """Where two agents' texts differ, if the labels were drawn by that."""
        return (
            find_text_changes(self.data, self.agents) if self.sampling.designs[0].by_text else None
        )

    @cached_property
    def by_judge(self) -> dict[int, JoinedEstimator]:
        """The estimator of each chosen judge."""
        outcome, scores = self.verdict_outcome, self.data.verdicts.score
        return {
            judge: self.estimator(Predictor(outcome, scores[judge], self.data.shared_strata(judge)))
            for judge in self.judges
        }

    @cached_property
    def classes(self) -> dict[str, "Study"]:
        """For categories: by name, the study of each class against the rest."""
        return {name: replace(self, data=data) for name, data in self.data.classes.items()}

    def with_votes(self, keep: Bools) -> "Study":
        """The same study on only some of the labels."""
        return self.with_labels(self.data.labels.select(keep))

    def in_split(self, split: str | None) -> "Study":
        """The same study on the `holdout` labels, or on those to `tune` with, or on all."""
        labels = self.data.labels
        if split in (None, "all"):
            return self
        if not labels.held_out.any():
            raise InputError(
                "No label is held out. Write holdout in a 'split' column, or drop `split`. In an "
                "audit, `holdout='30%'` holds out a share of the tasks."
            )
        return self.with_votes(labels.split == HOLDOUT if split == "holdout" else ~labels.held_out)

    def without_examples(self, judges: Sequence[int]) -> "Study":
        """The same study without the labels that any of these judges was shown."""
        examples = np.concatenate([self.data.verdicts.examples[judge] for judge in judges])
        shown = np.isin(self.data.labels.item, examples)
        return self.with_votes(~shown) if shown.any() else self

    @cached_property
    def reportable(self) -> Bools:
        """Which items a report may list. One that is held out would be spent by that."""
        labels, readable = self.data.labels, np.ones(len(self.data.items), bool)
        readable[labels.item[labels.held_out]] = False
        return readable

    def with_labels(self, labels: Labels) -> "Study":
        """The same study on other labels, drawn in the same way."""
        data = replace(self.data, labels=labels)
        return replace(self, data=data, sampling=reweight_for_labels(self.sampling, data))

    @cached_property
    def labelled_only(self) -> "Study":
        """The study as if the items without a label were not there."""
        sampling = LabelSampling("random", (SimpleRandom.of(self.data.labelled),))
        return replace(self, sampling=sampling, restricted_to=self.in_scope & self.data.labelled)

    def annotator_warnings(self) -> list[Notice]:
        """A notice if some gap is much less sure for who labelled its two agents."""
        estimator = self.by_judge[self.judges[0]].main
        first_class = next(iter(self.classes.values()), self)
        annotators = first_class.by_judge[self.judges[0]].main.annotators
        sides = np.searchsorted(self.agents, self.pairs).reshape(-1, 2)
        return annotators.warnings([estimator.domain(agent) for agent in self.agents], sides)

    def simultaneous_level(self, claims: int, confidence: float | None = None) -> float:
        """The level at which this many claims hold together, and do so for every class."""
        n_classes = len(self.data.parent.classes) if self.data.parent else 1
        return bonferroni_level(confidence or self.confidence, claims * n_classes)

    @property
    def bias_check_level(self) -> float:
        """The level for each of an audit's checks."""
        return bonferroni_level(self.confidence, N_BIAS_CHECKS)

    @property
    def bias_tolerance(self) -> float:
        """The favour that a trusted judge may have, on the judge's scale."""
        return self.thresholds.max_favour * self.verdict_outcome.span


def select_agents_and_pairs(
    data: Dataset, wanted: str | Sequence[str] | None, baseline: str | None
) -> tuple[list[int], list[Pair]]:
    """The chosen agents, and every pair of them or each one against the baseline."""
    agents = pick(data.agents, wanted, "agent")
    if baseline is None:
        return agents, data.items.pairs_among(agents)
    base = pick_one(data.agents, baseline, "agent")
    agents = sorted({*agents, base})
    met = (pair for pair in data.items.pairs_among(agents) if base in pair)
    return agents, [(base, second if first == base else first) for first, second in met]
