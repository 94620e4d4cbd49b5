"""An estimator gives agents' domains and their gaps, from one judge and one sampling design."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import attrgetter

import numpy as np

from judgecal.data.dataset import Dataset
from judgecal.estimation.annotators import AnnotatorImbalance
from judgecal.estimation.bounds import clip_to_changed_share
from judgecal.estimation.domain import ByLabelDomain, Domain, Predictor, Subsets
from judgecal.estimation.gaps import AgentPair, Gaps
from judgecal.stats.arrays import Bools
from judgecal.stats.contrasts import Contrasts, ContrastSummaries
from judgecal.stats.intervals import Estimate

Pair = tuple[int, int]
"""A baseline and a candidate."""
GapQuantity = Callable[[Gaps], Contrasts]
CORRECTED: GapQuantity = attrgetter("corrected")
MEASURED: GapQuantity = attrgetter("measured")
BATCH_PAIRS, BATCH_ITEMS = 256, 200_000
"""Pairs that need domains of their own are taken this many at a time, to bound the memory."""


@dataclass(frozen=True, eq=False)
class Estimator:
    """It makes each agent's domain once, and each set of gaps."""

    subsets: Subsets
    predictor: Predictor
    _domains: dict[int, Domain] = field(default_factory=dict, init=False)
    _summaries: dict[tuple[Pair, ...], dict[GapQuantity, ContrastSummaries]] = field(
        default_factory=dict, init=False
    )

    @property
    def data(self) -> Dataset:
        """The whole data set."""
        return self.subsets.data

    @cached_property
    def annotators(self) -> AnnotatorImbalance:
        """The people behind the labels."""
        return AnnotatorImbalance(self.data)

    def _domain(self, agent: int, opponent: int | None = None) -> Domain:
        kind = ByLabelDomain if self.subsets.design.depends_on_label else Domain
        return kind(self.subsets.of(agent, opponent), self.predictor)

    def domain(self, agent: int) -> Domain:
        """All of an agent's outputs, or all its comparisons."""
        if agent not in self._domains:
            self._domains[agent] = self._domain(agent)
        return self._domains[agent]

    def pair(self, baseline: int, candidate: int) -> AgentPair:
        """The rows behind the gap between two agents."""
        names, items = self.data.agents, self.data.items
        if items.pairwise:
            met = self._domain(candidate, baseline)
            return AgentPair(names[baseline], names[candidate], (met,))
        both = self.domain(baseline), self.domain(candidate)
        return AgentPair(names[baseline], names[candidate], both, self.subsets.always_paired)

    def gap_summaries(
        self, pairs: Sequence[Pair], *quantities: GapQuantity
    ) -> list[ContrastSummaries]:
        """Each quantity for all these pairs. What was worked out before is not done again."""
        known = self._summaries.setdefault(tuple(pairs), {})
        parts: dict[GapQuantity, list[ContrastSummaries]] = {
            q: [] for q in quantities if q not in known
        }
        order: list[int] = []
        for positions in self._batches(pairs) if parts else ():
            gaps = Gaps([self.pair(*pairs[i]) for i in positions], self.annotators)
            order += positions
            for quantity, found in parts.items():
                found.append(quantity(gaps).summaries)
        known |= {
            q: ContrastSummaries.concatenate(found, np.argsort(order)) for q, found in parts.items()
        }
        return [known[quantity] for quantity in quantities]

    def corrected_gaps(self, pairs: Sequence[Pair], confidence: float) -> list[Estimate]:
        """The people's gaps, on their scale. None is larger than the share of changed tasks."""
        [summaries], span = self.gap_summaries(pairs, CORRECTED), self.data.labels.outcome.span
        found = summaries.confidence_intervals(confidence, factor=span)
        for position, pair in enumerate(pairs) if self.subsets.text_changes else ():
            if (agents := self.pair(*pair)).on_changed_tasks:
                gap = found[position].scaled(1 / span)
                found[position] = clip_to_changed_share(gap, agents.compared, confidence).scaled(
                    span
                )
        return found

    def _batches(self, pairs: Sequence[Pair]) -> Iterator[list[int]]:
        """The pairs' positions, in batches.

        Agents that were scored on the same tasks use their own domains in every gap, so all their
        pairs make one batch and one matrix product.
        """
        agents = {agent for pair in pairs for agent in pair}
        kinds: dict[tuple[bytes, bytes], int] = {}
        kind_of = {}
        for agent in () if self.data.items.pairwise else agents:
            domain = self.domain(agent)
            tasks = domain.subset.task_set_key, domain.scored.subset.task_set_key
            kind_of[agent] = kinds.setdefault(tasks, len(kinds))
        alike, others = defaultdict(list), []
        for position, (baseline, candidate) in enumerate(pairs):
            if kind_of and kind_of[baseline] == kind_of[candidate]:
                alike[kind_of[baseline]].append(position)
            else:
                others.append(position)
        yield from alike.values()
        items_each = 2 * len(self.data.items) // len(self.data.items.series_starts)
        size = min(BATCH_ITEMS // items_each + 1, BATCH_PAIRS)
        yield from (others[start : start + size] for start in range(0, len(others), size))

    def within(self, keep: Bools) -> "Estimator":
        """The same estimator on fewer items."""
        return Estimator(self.subsets.within(keep), self.predictor)


@dataclass(frozen=True)
class JoinedEstimator:
    """An estimator for each design by which the labels may have been drawn."""

    by_design: tuple[Estimator, ...]

    @property
    def main(self) -> Estimator:
        """The one that gives the value."""
        return self.by_design[0]

    def across_designs(self, through: Callable[[Estimator], Estimate]) -> Estimate:
        """An estimate whose interval spans every design."""
        return reduce(envelope, map(through, self.by_design))

    def corrected_rate(self, agent: int, confidence: float) -> Estimate:
        """An agent's corrected figure, on the people's scale."""
        rate = self.across_designs(lambda each: each.domain(agent).corrected_rate(confidence))
        return self.main.data.labels.outcome.scale_mean(rate)

    def corrected_gaps(self, pairs: Sequence[Pair], confidence: float) -> list[Estimate]:
        """The corrected gaps, on the people's scale."""
        return envelopes(each.corrected_gaps(pairs, confidence) for each in self.by_design)

    def within(self, keep: Bools) -> "JoinedEstimator":
        """The same estimators on fewer items."""
        return JoinedEstimator(tuple(each.within(keep) for each in self.by_design))


def envelope(main: Estimate, other: Estimate) -> Estimate:
    """The main design's value, with an interval that covers both designs."""
    if main.value is None:
        return main
    if other.value is None:
        return Estimate(main.value, reason=f"if the labels were drawn by label, {other.reason}")
    lows, highs = zip(main.limits, other.limits, strict=True)
    return main.with_limits(min(lows), max(highs))


def envelopes(by_design: Iterable[list[Estimate]]) -> list[Estimate]:
    """Lists of estimates, one for each design, joined entry by entry."""
    return reduce(lambda main, other: list(map(envelope, main, other)), by_design)
