"""A study: a data set with everything that was chosen for its analysis.

Every analysis of verdicts makes one, and gets its estimators from it.

In a finite population, a judge's status is about these outputs too, so chance errors that fall on
one agent count as favour. Agreement among people and the sign test between judges are still about
the population of tasks.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from judgecal.checks import select_name, select_names
from judgecal.data.covariates import Covariates
from judgecal.data.dataset import Dataset
from judgecal.data.labels import HOLDOUT, Labels
from judgecal.data.options import LabelOptions
from judgecal.data.outcomes.base import Outcome
from judgecal.estimation.domain import Domain, Predictor
from judgecal.estimation.estimator import Estimator, Pair
from judgecal.estimation.text_changes import TextChanges, find_text_changes
from judgecal.messages import InputError, Notice
from judgecal.sampling.design import LabelSampling, SampleDesign
from judgecal.sampling.identify import identify_sampling, reweight_for_labels
from judgecal.stats.arrays import Bools, Ints
from judgecal.stats.intervals import bonferroni_level
from judgecal.stats.sequential import look_level


@dataclass(frozen=True, eq=False)
class Study:
    """A data set, how its labels were drawn, and the chosen agents, judges and confidence level.

    Agents and judges are given by their codes: their positions in `data.agents` and `data.judges`.

    Attributes:
        pairs: The gaps to estimate, each as (baseline, candidate).
        confidence: The level of every interval. On a sheet with several looks it is that look's
            level, which is stricter than the user's `stated_confidence`.
        restricted_to: The items to use, or `None` for all.
        always_paired: Whether gaps keep to the tasks that both agents ran, however few they are.
        finite_population: Whether claims are about these items, and not the population of tasks.
    """

    data: Dataset
    covariates: Covariates
    sampling: LabelSampling
    agents: list[int]
    pairs: list[Pair]
    judges: list[int]
    confidence: float
    restricted_to: Bools | None = None
    always_paired: bool = False
    stated_confidence: float | None = None
    finite_population: bool = False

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
        """A study of the named judges, or of all, with the sampling that the options imply."""
        sampling = identify_sampling(data, options)
        judges = select_names(data.judges, judge, "judge")
        finite_population = bool(options.get("finite_population"))
        level = _level_at_look(data, confidence, finite_population=finite_population)
        covariates = Covariates(data, None, {})
        return cls(
            data,
            covariates,
            sampling,
            agents,
            pairs,
            judges,
            level,
            stated_confidence=confidence,
            finite_population=finite_population,
        )

    @property
    def design(self) -> SampleDesign:
        """The design that gives point estimates, clusters and weights."""
        return self._designs[0]

    @cached_property
    def _designs(self) -> tuple[SampleDesign, ...]:
        if not self.finite_population:
            return self.sampling.designs
        return tuple(
            design.as_finite_population(self.data.labelled) for design in self.sampling.designs
        )

    @property
    def verdict_outcome(self) -> Outcome:
        """The kind of grade that the judges give."""
        return self.data.verdicts.outcome

    @property
    def label_outcome(self) -> Outcome:
        """The kind of grade that people give."""
        return self.data.labels.outcome

    @property
    def has_one_random_sample(self) -> bool:
        """Whether the labels are people's, and come from a single random draw."""
        data = self.data
        is_random = self.sampling.method == "random" and data.labels.source != "model"
        return is_random and data.history is None and bool(data.labelled.any())

    # Estimators

    @cached_property
    def by_judge(self) -> dict[int, Estimator]:
        """The estimator of each chosen judge."""
        outcome, scores = self.verdict_outcome, self.data.verdicts.score
        return {
            judge: self.estimator(Predictor(outcome, scores[judge], self.data.shared_strata(judge)))
            for judge in self.judges
        }

    def estimator(self, predictor: Predictor) -> Estimator:
        """The estimator that uses this predictor of the labels."""
        return Estimator(
            self.data,
            predictor,
            self.design,
            other_designs=self._designs[1:],
            in_scope=None if self.in_scope.all() else self.in_scope,
            always_paired=self.always_paired,
            text_changes=self.text_changes,
            first_domains=self._first_domains,
        )

    @cached_property
    def _first_domains(self) -> dict[tuple[SampleDesign, int], Domain]:
        return {}

    @cached_property
    def text_changes(self) -> TextChanges | None:
        """Where two agents' outputs differ, if their labels were drawn together by that."""
        changes = find_text_changes(self.data, self.agents) if self.design.by_text else None
        if changes and len(set(map(self.design.draw_order.get, changes.agents))) == 1:
            return changes
        return None

    def simultaneous_level(self, claims: int) -> float:
        """The level for each of `claims` intervals, so that they hold together in every class."""
        n_classes = len(self.data.parent.classes) if self.data.parent else 1
        return bonferroni_level(self.confidence, claims * n_classes)

    def annotator_warnings(self) -> list[Notice]:
        """A warning if some gap is much less certain because of who labelled its two agents."""
        # Categories have no mean to be lenient about, so their first class stands in for them.
        study = next(iter(self.classes.values()), self)
        estimator = study.by_judge[self.judges[0]]
        sides = np.searchsorted(self.agents, self.pairs).reshape(-1, 2)
        return estimator.annotators.warnings(list(map(estimator.domain, self.agents)), sides)

    # Items

    @cached_property
    def in_scope(self) -> Bools:
        """Which items involve only the chosen agents. A single agent keeps all its comparisons."""
        chosen = np.zeros(len(self.data.agents), bool)
        chosen[self.agents] = True
        sides = [chosen[side.codes] for side in self.data.items.sides]
        in_scope: Bools = np.all(sides, axis=0) if self.pairs else np.any(sides, axis=0)
        return in_scope if self.restricted_to is None else in_scope & self.restricted_to

    @cached_property
    def items(self) -> Ints:
        """The items in scope."""
        return np.flatnonzero(self.in_scope)

    @cached_property
    def labelled_items(self) -> Ints:
        """The items in scope that have a label."""
        return np.flatnonzero(self.in_scope & self.data.labelled)

    @cached_property
    def reportable(self) -> Bools:
        """Which items a report may list. Listing a held-out item would leak its label."""
        labels, reportable = self.data.labels, np.ones(len(self.data.items), bool)
        reportable[labels.item[labels.held_out]] = False
        return reportable

    # The same study on other data

    @cached_property
    def classes(self) -> dict[str, "Study"]:
        """For categories: by name, the study of each class against the rest."""
        return {name: replace(self, data=data) for name, data in self.data.classes.items()}

    def with_labels(self, labels: Labels) -> "Study":
        """The study on other labels that were drawn in the same way."""
        data = replace(self.data, labels=labels)
        return replace(self, data=data, sampling=reweight_for_labels(self.sampling, data))

    def with_votes(self, keep: Bools) -> "Study":
        """The study on the votes that `keep` marks."""
        return self.with_labels(self.data.labels.select(keep))

    def in_split(self, split: str | None) -> "Study":
        """The study on the labels of one split: `holdout`, `tune` or `all`."""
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
        """The study without the labels that any of these judges was shown as examples."""
        examples = np.concatenate([self.data.verdicts.examples[judge] for judge in judges])
        shown = np.isin(self.data.labels.item, examples)
        return self.with_votes(~shown) if shown.any() else self

    @cached_property
    def labelled_only(self) -> "Study":
        """The study as if the items without a label did not exist."""
        sampling = LabelSampling("random", (SampleDesign.simple_random(self.data),))
        return replace(self, sampling=sampling, restricted_to=self.in_scope & self.data.labelled)


def _level_at_look(data: Dataset, confidence: float, *, finite_population: bool) -> float:
    if data.look is None:
        return confidence
    sizes, n_planned = data.look.schedule
    # A draw by text may exhaust the changed tasks, which are the population of its gap.
    n_tasks = sizes[-1] if data.look.by_text else max(sizes[-1], len(data.items.task.names))
    population = (n_tasks + 1) / n_planned if finite_population else np.inf
    return look_level(data.look.fractions, confidence, population)


def select_agents_and_pairs(
    data: Dataset, wanted: str | Sequence[str] | None, baseline: str | None
) -> tuple[list[int], list[Pair]]:
    """The named agents, or all; and every pair of them, or each one against the baseline."""
    agents = select_names(data.agents, wanted, "agent")
    if baseline is None:
        return agents, data.items.pairs_among(agents)
    base = select_name(data.agents, baseline, "agent")
    agents = sorted({*agents, base})
    with_base = (pair for pair in data.items.pairs_among(agents) if base in pair)
    return agents, [(base, second if first == base else first) for first, second in with_base]
