"""The gaps between agents, and how a judge distorts them.

Every gap is candidate minus baseline, from −1 to 1. The judge's gap decomposes as

    measured gap = true gap × (s − f) + tilt
    tilt         = t·(s_B − s_A) + (1 − t)·(f_B − f_A)

where s − f and the true rate t are averaged over the two agents. Corrected gaps cover every output.
The measured gap, tilt and excess cover the tasks that the judge scored for both.

`AgentPair` chooses the items behind one gap. `Gaps` holds the formulas, which it evaluates for
many pairs at once as `Contrasts`.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from judgecal.data.outcomes.base import NO_VARIATION
from judgecal.estimation import metrics
from judgecal.estimation.annotators import AnnotatorImbalance
from judgecal.estimation.domain import Domain
from judgecal.stats.arrays import Floats, Real
from judgecal.stats.contrasts import Contrasts
from judgecal.stats.intervals import DOUBLE_DIFFERENCE
from judgecal.stats.statistic import Statistic
from judgecal.stats.variance import ExternalError

Member = TypeVar("Member", bound=Hashable)
Domains = tuple[Domain, ...]

NOTHING_UNSCORED = "nothing is unscored"
MIN_SHARED_FRACTION = 0.5
"""A gap is paired if the agents share this fraction of the tasks of the one that ran fewer."""
MIN_SHARED_TASKS = 30
"""It is also paired if the shared tasks hold this many labels of each agent."""
TASK_SHIFT_CONFIDENCE = 0.99
"""It is also paired if, at this level, the judge's gap on all tasks differs from that on those."""


class AgentPair:
    """The items behind one gap.

    Attributes:
        baseline: The baseline's name.
        candidate: The candidate's name.
        domains: The baseline's outputs and the candidate's. For pairwise verdicts there is one
            domain, the candidate's comparisons with the baseline, and the gap is wins minus losses.
        n_shared: The number of tasks that both agents ran.
        paired: Whether the gap keeps to those tasks. Otherwise it uses all of each agent's.
    """

    def __init__(
        self, baseline: str, candidate: str, domains: Domains, *, always_paired: bool = False
    ) -> None:
        self.baseline, self.candidate, self.domains = baseline, candidate, domains
        first, second = domains[0], domains[-1]
        if _have_same_tasks(domains):
            # The usual case. It skips the work below, since an audit may have 20,000 pairs.
            self.n_shared, self.paired, self.compared = first.n_tasks, first.n_tasks > 0, domains
        else:
            self.n_shared = int(np.count_nonzero(first.has_task & second.has_task))
            self.paired = self.n_shared > 0 and (always_paired or self._should_pair())

    def _should_pair(self) -> bool:
        """Whether the shared tasks are enough to rest on, or the others would bias the gap."""
        fewest_tasks = min(domain.n_tasks for domain in self.domains)
        if self.n_shared >= MIN_SHARED_FRACTION * fewest_tasks:
            return True
        (a, b), (shared_a, shared_b) = self.domains, _on_shared_tasks(self.domains)
        n_usable = self.n_shared
        if a.n_labelled and b.n_labelled:
            n_usable = min(shared_a.n_labelled, shared_b.n_labelled)
        if n_usable >= MIN_SHARED_TASKS:
            return True
        shift = (b.measured - a.measured) - (shared_b.measured - shared_a.measured)
        return bool(shift.confidence_interval(TASK_SHIFT_CONFIDENCE, DOUBLE_DIFFERENCE).side)

    @cached_property
    def compared(self) -> Domains:
        """The items that the gap is taken on."""
        return _on_shared_tasks(self.domains) if self.paired else self.domains

    @cached_property
    def scored(self) -> Domains:
        """Those that the judge scored, on the tasks where it scored both agents."""
        scored = tuple(domain.scored for domain in self.compared)
        return _on_shared_tasks(scored) if self.paired else scored

    @property
    def task_differences(self) -> Floats:
        """For every task, the difference in the judge's mean score, or NaN if it lacks either."""
        if len(self.domains) == 1:
            return 2 * self.domains[0].task_scores - 1
        baseline, candidate = self.domains
        return candidate.task_scores - baseline.task_scores

    @cached_property
    def on_changed_tasks(self) -> Domains | None:
        """The two domains, if the gap is estimated from the tasks whose outputs differ alone."""
        if not self.paired or not any(domain.text_changes for domain in self.domains):
            return None
        for step in (1, -1):
            earlier, later = self.compared[::step]
            if later.reference and later.reference.agent == earlier.agent:
                paired = later.paired_reference
                return (paired, later)[::step] if paired else None
        baseline, candidate = self.compared
        return self.compared if baseline.text_changes is candidate.text_changes else None


def _have_same_tasks(domains: Domains) -> bool:
    return len(domains) == 1 or domains[0].task_set_key == domains[1].task_set_key


def _on_shared_tasks(domains: Domains) -> Domains:
    if _have_same_tasks(domains):
        return domains
    first, second = domains
    return first.where(second.has_task[first.task]), second.where(first.has_task[second.task])


class PairSides(Generic[Member]):
    """What is on each side of some pairs, such as a domain. Each is evaluated only once.

    Attributes:
        members: The distinct members.
        index: A row for each pair, with the position in `members` of each of its sides.
    """

    def __init__(self, pairs: Sequence[tuple[Member, ...]]) -> None:
        position: dict[Member, int] = {}
        index = [position.setdefault(member, len(position)) for pair in pairs for member in pair]
        self.index = np.reshape(index, (len(pairs), -1))
        self.members = list(position)

    def each(self, statistic: Callable[[Member], Statistic]) -> list[Contrasts]:
        """A statistic of each side."""
        return Contrasts.for_each_side(list(map(statistic, self.members)), self.index)

    def mean(self, statistic: Callable[[Member], Statistic]) -> Contrasts:
        """The mean of a statistic over the sides."""
        sides = self.each(statistic)
        return sides[0] if len(sides) == 1 else (sides[0] + sides[1]) / 2

    def gap(self, statistic: Callable[[Member], Statistic], total: float = 1.0) -> Contrasts:
        """Candidate minus baseline. For pairwise verdicts the two sides add up to `total`."""
        sides = self.each(statistic)
        return sides[0] * 2 - total if len(sides) == 1 else sides[1] - sides[0]


@dataclass(frozen=True, eq=False)
class Gaps:
    """The gaps of some pairs of agents."""

    pairs: Sequence[AgentPair]
    annotators: AnnotatorImbalance

    @cached_property
    def compared(self) -> PairSides[Domain]:
        """Every pair's items."""
        return PairSides([pair.compared for pair in self.pairs])

    @cached_property
    def scored(self) -> PairSides[Domain]:
        """Every pair's scored items."""
        return PairSides([pair.scored for pair in self.pairs])

    @cached_property
    def measured(self) -> Contrasts:
        """The judge's gap, on the tasks that it scored for both agents."""
        return self.scored.gap(lambda domain: domain.as_score(domain.measured))

    @cached_property
    def corrected(self) -> Contrasts:
        """The people's gap, over all items."""
        if any(pair.on_changed_tasks for pair in self.pairs):
            return self._corrected_on_changed_tasks()
        gap = self.compared.gap(lambda domain: domain.as_score(domain.corrected))
        return self._with_annotator_error(gap)

    def _corrected_on_changed_tasks(self) -> Contrasts:
        """Where a pair allows it: the share of changed tasks times the gap on those tasks."""

        def contribution(side: tuple[Domain, bool]) -> Statistic:
            domain, changed_only = side
            return domain.score_on_changes if changed_only else domain.as_score(domain.corrected)

        sides = PairSides(
            [
                tuple(
                    (domain, bool(pair.on_changed_tasks))
                    for domain in pair.on_changed_tasks or pair.compared
                )
                for pair in self.pairs
            ]
        )
        gap = sides.gap(contribution)
        counted = [
            domain.changed_part if changed_only else domain
            for domain, changed_only in sides.members
        ]
        error = self.annotators.gap_error(counted, sides.index)
        if error is None:
            return gap
        shares = [
            pair.on_changed_tasks[0].changed_share.value if pair.on_changed_tasks else 1.0
            for pair in self.pairs
        ]
        return replace(gap, external_error=error.scaled(np.array(shares)))

    @cached_property
    def corrected_on_scored(self) -> Contrasts:
        """The people's gap, on the same tasks as `measured`."""
        return self.scored.gap(lambda domain: domain.as_score(metrics.corrected_on_scored(domain)))

    @cached_property
    def s_minus_f(self) -> Contrasts:
        """The mean of the two agents' s − f."""
        return self.scored.mean(metrics.s_minus_f)

    def rescaled(self, confidence: float) -> Contrasts:
        """The measured gap divided by s − f. It equals the true gap only if there is no tilt."""
        not_positive = self.s_minus_f.summaries.signs(confidence) <= 0
        reason = "s − f is not shown to be above zero"
        return self.measured / self.s_minus_f.undefined_if(not_positive, reason)

    @property
    def tilt(self) -> Contrasts:
        """The gap that the judge would show between two equally good agents."""
        s_minus_f = self.scored.mean(metrics.bounded_s_minus_f)
        tilt = self.measured - self.corrected_on_scored * s_minus_f
        return self._with_annotator_error(tilt, s_minus_f.value)

    @property
    def excess(self) -> Contrasts:
        """The judge's gap minus the people's."""
        return self._with_annotator_error(self.measured - self.corrected_on_scored)

    @property
    def reverse_tilt(self) -> Contrasts:
        """How much better people rate the baseline, among outputs with the same verdict."""
        variance = self.scored.mean(metrics.verdict_variance)
        # The slope of the label on the verdict. It is 1 if the verdicts never vary within an
        # agent, and the reverse tilt is then the excess.
        slope = (self._covariance + NO_VARIATION) / (variance + NO_VARIATION)
        return self._with_annotator_error(self.measured * slope - self.corrected_on_scored)

    @property
    def tilt_without_noise(self) -> Contrasts:
        """The tilt at the s − f that labels without noise would give."""
        variance = self.scored.mean(metrics.true_variance)
        if np.isnan(variance.value).all():
            return variance
        reason = "two labels agree no more than by chance"
        variance = variance.undefined_if(variance.value < NO_VARIATION, reason)
        # s − f is covariance / variance. Multiplying through avoids a ratio of two estimates, so
        # that the test of zero holds with few labels (Fieller, 1954).
        scaled_tilt = self.measured * variance - self.corrected_on_scored * self._covariance
        s_minus_f = self._covariance.value / variance.value
        return self._with_annotator_error(scaled_tilt / variance.value, s_minus_f)

    @property
    def unscored_effect(self) -> Contrasts:
        """How far the items that the judge left unscored move the people's gap."""

        def effect_on_mean(side: tuple[Domain, Domain]) -> Statistic:
            every_item, scored = side
            on_scored = scored.as_score(metrics.corrected_on_scored(scored))
            return every_item.as_score(every_item.corrected) - on_scored

        all_scored = np.array([pair.scored == pair.compared for pair in self.pairs])
        if all_scored.all():
            return self.compared.gap(lambda _: Statistic.undefined(NOTHING_UNSCORED))
        sides = PairSides(
            [tuple(zip(pair.compared, pair.scored, strict=True)) for pair in self.pairs]
        )
        effect = sides.gap(effect_on_mean, total=0)
        value = np.where(all_scored, np.nan, effect.value)
        reason = np.where(all_scored, NOTHING_UNSCORED, effect.reason)
        return replace(effect, value=value, reason=reason)

    @cached_property
    def _covariance(self) -> Contrasts:
        return self.scored.mean(metrics.covariance)

    @cached_property
    def _annotator_error(self) -> ExternalError | None:
        return self.annotators.gap_error(self.compared.members, self.compared.index)

    def _with_annotator_error(self, contrasts: Contrasts, factor: Real = 1.0) -> Contrasts:
        """Add the annotators' error to a figure that contains `factor` times the people's gap."""
        if self._annotator_error is None:
            return contrasts
        return replace(contrasts, external_error=self._annotator_error.scaled(factor))
