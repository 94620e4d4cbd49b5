"""The estimator: every agent's rate and every gap, for one judge or one model of all judges.

It makes a `Domain` for each agent and an `AgentPair` for each gap, keeps what they compute, and
puts the results on the user's scale. The formulas are in `domain` and `gaps`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import attrgetter

import numpy as np

from judgecal.data.dataset import Dataset
from judgecal.estimation.annotators import AnnotatorImbalance
from judgecal.estimation.bounds import clip_to_changed_share, envelope, envelopes
from judgecal.estimation.domain import ByLabelDomain, Domain, Predictor
from judgecal.estimation.gaps import AgentPair, Gaps
from judgecal.estimation.task_differences import DifferenceSummary, intervals, summarise
from judgecal.estimation.text_changes import TextChanges, find_text_changes
from judgecal.sampling.design import SampleDesign
from judgecal.stats.arrays import Bools, Floats, Ints
from judgecal.stats.contrasts import Contrasts, ContrastSummaries
from judgecal.stats.intervals import Estimate

Pair = tuple[int, int]
"""The codes of a baseline and a candidate."""
GapQuantity = Callable[[Gaps], Contrasts]
CORRECTED: GapQuantity = attrgetter("corrected")
MEASURED: GapQuantity = attrgetter("measured")

BATCH_PAIRS, BATCH_ITEMS = 256, 200_000
"""Limits on the pairs that are worked on at once, which bound the memory."""


@dataclass(frozen=True, eq=False)
class Estimator:
    """Estimates from one predictor of the labels.

    Attributes:
        design: The design that gives the point estimates.
        other_designs: Other designs that may have been used. The intervals of `corrected_rate`,
            `corrected_gaps` and `across_designs` span them too.
        in_scope: The items to use, such as a segment, or `None` for all.
        always_paired: Whether gaps keep to the tasks that both agents ran, however few they are.
        text_changes: Where two agents' outputs differ, if they were drawn together by that.
        first_domains: Each agent's domain under the first of a study's predictors to need it. The
            others share its arrays, which saves much time and memory with several judges.
    """

    data: Dataset
    predictor: Predictor
    design: SampleDesign
    other_designs: tuple[SampleDesign, ...] = ()
    in_scope: Bools | None = None
    always_paired: bool = False
    text_changes: TextChanges | None = None
    first_domains: dict[tuple[SampleDesign, int], Domain] = field(default_factory=dict)
    _domains: dict[int, Domain] = field(default_factory=dict, init=False)
    _releases: dict[int, Domain] = field(default_factory=dict, init=False)
    _summaries: dict[tuple[Pair, ...], dict[GapQuantity, ContrastSummaries]] = field(
        default_factory=dict, init=False
    )

    # One agent

    def corrected_rate(self, agent: int, confidence: float) -> Estimate:
        """An agent's corrected rate or mean, on the people's scale."""
        rate = self.across_designs(lambda each: each.domain(agent).corrected_rate(confidence))
        return self.data.labels.outcome.scale_mean(rate)

    def domain(self, agent: int) -> Domain:
        """All of an agent's outputs, or all its comparisons."""
        if agent not in self._domains:
            self._domains[agent] = self._in_scope(self._release(agent))
        return self._domains[agent]

    def _in_scope(self, domain: Domain) -> Domain:
        return domain if self.in_scope is None else domain.where(self.in_scope[domain.items])

    def _release(self, agent: int) -> Domain:
        """All of an agent's items, in scope or not, linked to those of its reference."""
        if agent not in self._releases:
            if first := self.first_domains.get((self.design, agent)):
                domain = first.with_predictor(self._predictor_for(first.items))
            else:
                domain = self._new_domain(agent, self.data.items.for_agent(agent))
                self.first_domains[self.design, agent] = domain
            reference = self.design.references.get(agent)
            if reference is not None:
                changes = find_text_changes(self.data, [reference, agent])
                linked = changes and self._release(reference)
                domain = replace(domain, text_changes=changes, reference=linked)
            self._releases[agent] = domain
        return self._releases[agent]

    def _new_domain(self, agent: int, items: Ints) -> Domain:
        changes = self.text_changes
        if changes and agent not in changes.agents:
            changes = None
        cls = ByLabelDomain if self.design.depends_on_label else Domain
        return cls(self.data, self.design, self._predictor_for(items), agent, items, changes)

    def _predictor_for(self, items: Ints) -> Predictor:
        """A model covers only the study's agents, so a reference may have to use a judge."""
        predicted, verdicts = self.predictor.predicted, self.data.verdicts
        if predicted is not None and np.isnan(predicted[items]).all():
            return Predictor(verdicts.outcome, verdicts.score[0], self.data.shared_strata(0))
        return self.predictor

    # Pairs of agents

    def pair(self, baseline: int, candidate: int) -> AgentPair:
        """The items behind the gap between two agents."""
        names, items = self.data.agents, self.data.items
        if items.pairwise:
            comparisons = self._new_domain(candidate, items.for_pair(candidate, baseline))
            return AgentPair(names[baseline], names[candidate], (self._in_scope(comparisons),))
        domains = self.domain(baseline), self.domain(candidate)
        return AgentPair(
            names[baseline], names[candidate], domains, always_paired=self.always_paired
        )

    def measured_gaps(self, pairs: Sequence[Pair], confidence: float) -> list[Estimate]:
        """The judge's gaps on the tasks that it scored for both agents, on its scale."""
        outcome = self.predictor.outcome
        has_small_steps = outcome.continuous or self.data.items.parts is not None
        summary = np.full((len(DifferenceSummary._fields), len(pairs)), np.nan)
        for positions, differences, tasks in self._task_differences(pairs):
            summary[:, positions] = summarise(
                differences, tasks, self.design, estimate_step=has_small_steps
            )
        is_paired = ~np.isnan(summary[0])
        paired = intervals(DifferenceSummary(*summary[:, is_paired]), confidence, outcome.span)
        if is_paired.all():
            return paired
        # The other gaps are differences of two independent means, or are undefined.
        [summaries] = self.gap_summaries(pairs, MEASURED)
        gaps = summaries.confidence_intervals(confidence, factor=outcome.span)
        for position, gap in zip(np.flatnonzero(is_paired).tolist(), paired, strict=True):
            gaps[position] = gap
        return gaps

    def _task_differences(self, pairs: Sequence[Pair]) -> Iterator[tuple[list[int], Floats, Ints]]:
        """Batches of paired gaps: their positions, their differences by task, and those tasks."""
        if self.predictor.outcome.no_mean_reason:
            return
        groups, others = self._group_pairs(pairs)
        for positions in groups:
            agents, sides = np.unique([pairs[each] for each in positions], return_inverse=True)
            scores = np.array([self.domain(agent).task_scores for agent in agents.tolist()])
            tasks = np.flatnonzero(~np.isnan(scores[0]))
            if not len(tasks):
                continue
            scores, sides = scores[:, tasks], sides.reshape(-1, 2)
            for batch in _slices(len(positions), BATCH_ITEMS // len(tasks) + 1):
                baseline, candidate = sides[batch].T
                yield positions[batch], scores[candidate] - scores[baseline], tasks
        for position in others:
            pair = self.pair(*pairs[position])
            differences = pair.task_differences
            tasks = np.flatnonzero(~np.isnan(differences))
            if pair.paired and len(tasks):
                yield [position], differences[np.newaxis, tasks], tasks

    def corrected_gaps(self, pairs: Sequence[Pair], confidence: float) -> list[Estimate]:
        """The people's gaps, on their scale."""
        return envelopes(each._corrected_gaps(pairs, confidence) for each in self.by_design)

    def _corrected_gaps(self, pairs: Sequence[Pair], confidence: float) -> list[Estimate]:
        [summaries], span = self.gap_summaries(pairs, CORRECTED), self.data.labels.outcome.span
        gaps = summaries.confidence_intervals(confidence, factor=span)
        if self.text_changes is None and not self.design.references:
            return gaps
        for position, pair in enumerate(pairs):
            agents = self.pair(*pair)
            if agents.on_changed_tasks:
                gap = gaps[position].scaled(1 / span)
                gap = clip_to_changed_share(gap, agents.on_changed_tasks, confidence)
                gaps[position] = gap.scaled(span)
        return gaps

    def gap_summaries(
        self, pairs: Sequence[Pair], *quantities: GapQuantity
    ) -> list[ContrastSummaries]:
        """The values and variances of each quantity for all these pairs, under `design`.

        Results are cached. Ask for several quantities in one call, so that they share their work.
        """
        cache = self._summaries.setdefault(tuple(pairs), {})
        missing = [quantity for quantity in dict.fromkeys(quantities) if quantity not in cache]
        if missing:
            cache.update(zip(missing, self._summarise(pairs, missing), strict=True))
        return [cache[quantity] for quantity in quantities]

    def _summarise(
        self, pairs: Sequence[Pair], quantities: list[GapQuantity]
    ) -> list[ContrastSummaries]:
        by_quantity: list[list[ContrastSummaries]] = [[] for _ in quantities]
        positions: list[int] = []
        for batch in self._batches(pairs):
            gaps = Gaps([self.pair(*pairs[position]) for position in batch], self.annotators)
            positions += batch
            for quantity, parts in zip(quantities, by_quantity, strict=True):
                parts.append(quantity(gaps).summaries)
        order = np.argsort(positions)
        return [ContrastSummaries.concatenate(parts, order) for parts in by_quantity]

    def _batches(self, pairs: Sequence[Pair]) -> Iterator[list[int]]:
        """The pairs' positions, in batches.

        Agents that were run and scored on the same tasks use their whole domains in every gap, so
        all their pairs form one batch, whose variances come from one matrix product.
        """
        groups, others = self._group_pairs(pairs)
        yield from groups
        items_per_pair = 2 * len(self.data.items) // len(self.data.items.series_starts)
        size = min(BATCH_ITEMS // items_per_pair + 1, BATCH_PAIRS)
        yield from (others[batch] for batch in _slices(len(others), size))

    def _group_pairs(self, pairs: Sequence[Pair]) -> tuple[list[list[int]], list[int]]:
        """The positions of pairs that were run and scored on the same tasks, and of the rest."""
        if self.data.items.pairwise:
            return [], list(range(len(pairs)))
        groups: dict[tuple[bytes, bytes], int] = {}
        group_of = {}
        for agent in {agent for pair in pairs for agent in pair}:
            domain = self.domain(agent)
            tasks = domain.task_set_key, domain.scored.task_set_key
            group_of[agent] = groups.setdefault(tasks, len(groups))
        by_group, others = defaultdict(list), []
        for position, (baseline, candidate) in enumerate(pairs):
            if group_of[baseline] == group_of[candidate]:
                by_group[group_of[baseline]].append(position)
            else:
                others.append(position)
        return list(by_group.values()), others

    @cached_property
    def annotators(self) -> AnnotatorImbalance:
        """The errors that come from who labelled which agent."""
        return AnnotatorImbalance(self.data)

    # Other designs and other items

    @property
    def by_design(self) -> tuple["Estimator", ...]:
        """This estimator, and then one for each of `other_designs`."""
        return self, *self._others

    @cached_property
    def _others(self) -> list["Estimator"]:
        return [replace(self, design=design, other_designs=()) for design in self.other_designs]

    def across_designs(self, estimate: Callable[["Estimator"], Estimate]) -> Estimate:
        """An estimate under `design`, with an interval that spans every design."""
        return reduce(envelope, map(estimate, self.by_design))

    def within(self, keep: Bools) -> "Estimator":
        """The same estimator on the items that `keep` marks."""
        return replace(self, in_scope=keep if self.in_scope is None else keep & self.in_scope)


def _slices(n: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, n, size))
