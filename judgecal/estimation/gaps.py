"""The gaps between agents, split as: measured = true × (s − f) + tilt."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from judgecal.data.outcomes.errors import LABELS_ARE_NOISE, NO_VARIATION
from judgecal.estimation.annotators import AnnotatorImbalance
from judgecal.estimation.domain import Domain
from judgecal.stats.arrays import Real
from judgecal.stats.contrasts import Contrasts
from judgecal.stats.intervals import DOUBLE_DIFFERENCE
from judgecal.stats.statistic import Statistic
from judgecal.stats.variance import ExternalError

Member = TypeVar("Member", bound=Hashable)
Domains = tuple[Domain, ...]
NOTHING_UNSCORED = "nothing is unscored"
MIN_SHARED_FRACTION, MIN_SHARED_TASKS = 0.5, 30
TASK_SHIFT_CONFIDENCE = 0.99


@dataclass(frozen=True, eq=False)
class AgentPair:
    """The rows behind one gap: candidate minus baseline.

    `domains` holds the two agents' outputs, which are compared on the tasks that both ran, or on
    all if they share few. For pairs it holds one domain, the candidate's comparisons with the
    baseline, and the gap is wins minus losses.
    """

    baseline: str
    candidate: str
    domains: Domains
    always_paired: bool = False

    @cached_property
    def n_shared(self) -> int:
        """How many tasks both agents ran."""
        first, second = self.domains[0].subset, self.domains[-1].subset
        if first.task_set_key == second.task_set_key:
            return first.n_tasks
        return int(np.count_nonzero(first.has_task & second.has_task))

    @cached_property
    def paired(self) -> bool:
        """Whether the gap keeps to the shared tasks.

        With few of them, and few labels there, it does so only if the others tell another story.
        """
        fewest = min(domain.subset.n_tasks for domain in self.domains)
        if not self.n_shared or self.always_paired or self.n_shared >= MIN_SHARED_FRACTION * fewest:
            return self.n_shared > 0
        (a, b), (shared_a, shared_b) = self.domains, self._on_shared_tasks(self.domains)
        n_checked = min(shared_a.n_labelled, shared_b.n_labelled)
        if (n_checked if a.n_labelled and b.n_labelled else self.n_shared) >= MIN_SHARED_TASKS:
            return True
        change = (b.measured - a.measured) - (shared_b.measured - shared_a.measured)
        return bool(change.confidence_interval(TASK_SHIFT_CONFIDENCE, DOUBLE_DIFFERENCE).side)

    @staticmethod
    def _on_shared_tasks(domains: Domains) -> Domains:
        first, second = domains[0].subset, domains[-1].subset
        if first is second or first.task_set_key == second.task_set_key:
            return domains
        kept = second.has_task[first.task], first.has_task[second.task]
        return domains[0].where(kept[0]), domains[1].where(kept[1])

    @cached_property
    def compared(self) -> Domains:
        """The items on those tasks."""
        return self._on_shared_tasks(self.domains) if self.paired else self.domains

    @property
    def on_changed_tasks(self) -> bool:
        """Whether the gap is taken on the tasks whose texts differ, as the others add nothing."""
        return all(domain.subset.text_changes for domain in self.domains) and self.paired

    @cached_property
    def scored(self) -> Domains:
        """The scored items, on the tasks that the judge scored for both agents."""
        scored = tuple(domain.scored for domain in self.compared)
        return self._on_shared_tasks(scored) if self.paired else scored


class PairSides(Generic[Member]):
    """The distinct members of some pairs, and which of them is on each side of each pair."""

    def __init__(self, pairs: Sequence[tuple[Member, ...]]) -> None:
        position: dict[Member, int] = {}
        self.index = np.array([[position.setdefault(m, len(position)) for m in p] for p in pairs])
        self.members = list(position)

    def each(self, statistic: Callable[[Member], Statistic]) -> list[Contrasts]:
        """A statistic on each side."""
        return Contrasts.for_each_side(list(map(statistic, self.members)), self.index)

    def mean(self, statistic: Callable[[Member], Statistic]) -> Contrasts:
        """Its mean over the sides."""
        sides = self.each(statistic)
        return sides[0] if len(sides) == 1 else (sides[0] + sides[1]) / 2

    def gap(self, statistic: Callable[[Member], Statistic], total: float = 1.0) -> Contrasts:
        """The candidate's less the baseline's. In a comparison, the two add up to `total`."""
        sides = self.each(statistic)
        return sides[0] * 2 - total if len(sides) == 1 else sides[1] - sides[0]


@dataclass(frozen=True, eq=False)
class Gaps:
    """The gaps of some pairs of agents, all at once. Each runs from −1 to 1."""

    pairs: Sequence[AgentPair]
    annotators: AnnotatorImbalance

    def _with_annotators(self, gap: Contrasts, factor: Real = 1.0) -> Contrasts:
        """A figure that holds `factor` times the people's gap, with their own differences."""
        return replace(gap, external_error=self._doubt.scaled(factor)) if self._doubt else gap

    @cached_property
    def _doubt(self) -> ExternalError | None:
        return self.annotators.gap_error(self.compared.members, self.compared.index)

    @cached_property
    def compared(self) -> PairSides[Domain]:
        """Every pair's items."""
        return PairSides([pair.compared for pair in self.pairs])

    @cached_property
    def scored(self) -> PairSides[Domain]:
        """Every pair's scored items."""
        return PairSides([pair.scored for pair in self.pairs])

    @cached_property
    def corrected(self) -> Contrasts:
        """The people's gap over every item."""
        if not any(pair.on_changed_tasks for pair in self.pairs):
            return self._with_annotators(self.compared.gap(lambda domain: domain.corrected))
        sides = PairSides(
            [tuple((d, pair.on_changed_tasks) for d in pair.compared) for pair in self.pairs]
        )
        gap = sides.gap(lambda side: side[0].corrected_on_changes if side[1] else side[0].corrected)
        counted = [d.changed_part if on_changes else d for d, on_changes in sides.members]
        doubt = self.annotators.gap_error(counted, sides.index)
        share = [p.compared[0].changed_share.value if p.on_changed_tasks else 1 for p in self.pairs]
        return replace(gap, external_error=doubt.scaled(np.array(share))) if doubt else gap

    @cached_property
    def measured(self) -> Contrasts:
        """The judge's gap, on the tasks that it scored for both agents."""
        return self.scored.gap(lambda domain: domain.measured)

    @cached_property
    def corrected_on_scored(self) -> Contrasts:
        """The people's gap on those same tasks."""
        return self.scored.gap(lambda domain: domain.errors.truth)

    @cached_property
    def slope(self) -> Contrasts:
        """The mean s − f."""
        return self.scored.mean(lambda domain: domain.errors.slope)

    @property
    def tilt(self) -> Contrasts:
        """The gap that the judge would show between two equally good agents."""
        slope = self.scored.mean(lambda domain: domain.errors.bounded_slope)
        return self._with_annotators(self.measured - self.corrected_on_scored * slope, slope.value)

    @property
    def excess(self) -> Contrasts:
        """How much larger the judge's gap is than the people's."""
        return self._with_annotators(self.measured - self.corrected_on_scored)

    @cached_property
    def _covariance(self) -> Contrasts:
        return self.scored.mean(lambda domain: domain.errors.covariance)

    @property
    def reverse_tilt(self) -> Contrasts:
        """How much better the people rate the baseline, among outputs with the same verdict."""
        variance = self.scored.mean(lambda domain: domain.errors.verdict_variance)
        # Verdicts that never vary within an agent get a slope of 1, which leaves the excess.
        slope = (self._covariance + NO_VARIATION) / (variance + NO_VARIATION)
        return self._with_annotators(self.measured * slope - self.corrected_on_scored)

    @property
    def tilt_without_noise(self) -> Contrasts:
        """The tilt, with the s − f that labels without noise would give."""
        variance = self.scored.mean(lambda domain: domain.errors.true_variance)
        if np.isnan(variance.value).all():
            return variance
        variance = variance.undefined_if(variance.value < NO_VARIATION, LABELS_ARE_NOISE)
        # This form has no ratio of estimates, so its test of zero holds with few labels (Fieller).
        tilt = (
            self.measured * variance - self.corrected_on_scored * self._covariance
        ) / variance.value
        return self._with_annotators(tilt, self._covariance.value / variance.value)

    @property
    def unscored_effect(self) -> Contrasts:
        """How far the items that the judge left unscored move the people's gap."""
        complete = np.array([pair.scored == pair.compared for pair in self.pairs])
        if complete.all():
            return self.compared.gap(lambda _: Statistic.undefined(NOTHING_UNSCORED))
        both = PairSides([tuple(zip(p.compared, p.scored, strict=True)) for p in self.pairs])
        effect = both.gap(lambda member: member[0].corrected - member[1].errors.truth, total=0)
        value = np.where(complete, np.nan, effect.value)
        reason = np.where(complete, NOTHING_UNSCORED, effect.reason)
        return replace(effect, value=value, reason=reason)

    def rescaled(self, confidence: float) -> Contrasts:
        """The measured gap over s − f, which is right only if there is no tilt."""
        not_shown = self.slope.summaries.signs(confidence) <= 0
        return self.measured / self.slope.undefined_if(
            not_shown, "s − f is not shown to be above zero"
        )
