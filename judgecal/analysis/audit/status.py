"""The rules that turn a judge's estimates into a status."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from judgecal.analysis.audit.estimates import AgentEstimates, GapEstimates
from judgecal.estimation.study import Study
from judgecal.results.judge import Status
from judgecal.stats.intervals import Estimate

POWER_INFLATION = 2.04
"""((1.96 + 0.84) / 1.96)²: from an even chance of settling a question to 80%."""
MIN_MORE_LABELS = 10


@dataclass(frozen=True)
class StatusEvidence:
    """A judge's figures, held to a study's thresholds. Each class of categories has its own."""

    study: Study
    agents: Sequence[AgentEstimates]
    gaps: Sequence[GapEstimates]

    @property
    def meets_thresholds(self) -> bool:
        """Whether every figure is shown to be what trust needs."""
        return self._sharp() and self._on_target() and self._level() and self._whole()

    def failing_status(self) -> Status:
        """The first status that a judge which is not trusted is shown to have."""
        if any(gap.record.favours for gap in self.gaps):
            return "tilted"
        return "weak" if self.weak_on() else "unproven"

    def _sharp(self) -> bool:
        least = self.study.thresholds.min_s_minus_f
        return all(agent.record.s_minus_f.above(least) for agent in self.agents)

    @property
    def _most_offset(self) -> float:
        return self.study.thresholds.max_offset * self.study.verdict_outcome.span

    def _on_target(self) -> bool:
        offsets = (e for agent in self.agents for e in (agent.record.offset, agent.whole_offset))
        return all(offset.within(self._most_offset) for offset in offsets if offset)

    def _level(self) -> bool:
        def is_level(gap: GapEstimates) -> bool:
            measures = gap.record.tilt, gap.record.excess, gap.tilt_without_noise
            return any(measure.within(self.study.bias_tolerance) for measure in measures)

        return all(map(is_level, self.gaps))

    def _whole(self) -> bool:
        """Verdicts that go missing on one agent's failures make a gap as surely as tilt does."""
        return all(effect.within(self._most_effect) for effect in self._unscored_effects())

    @property
    def _most_effect(self) -> float:
        return self.study.thresholds.max_favour * self.study.label_outcome.span

    def _unscored_effects(self) -> list[Estimate]:
        return [gap.record.unscored_effect for gap in self.gaps if gap.record.unscored_effect]

    def weak_on(self) -> tuple[str, ...]:
        """The agents whose s − f is shown to be too low, or their offset too large."""
        weak = (a.record.agent for a in self.agents if self._is_blunt(a) or self._is_off(a))
        return tuple(dict.fromkeys(weak))

    def off_on(self) -> tuple[str, ...]:
        """The agents whose offset is shown to be too large."""
        return tuple(dict.fromkeys(a.record.agent for a in self.agents if self._is_off(a)))

    def _leads(self, agent: AgentEstimates) -> list[Estimate]:
        """How far an agent's s − f lies above its threshold."""
        lead = agent.joint_slope.scaled(1, -self.study.thresholds.min_s_minus_f)
        return _with_any_allowance(lead, agent.lead_without_noise)

    def _is_blunt(self, agent: AgentEstimates) -> bool:
        return all(lead.below(0) for lead in self._leads(agent))

    def _is_off(self, agent: AgentEstimates) -> bool:
        if not agent.joint_offset:
            return False
        offsets = _with_any_allowance(agent.joint_offset, agent.offset_without_noise)
        most = self._most_offset
        return all(e.above(most) for e in offsets) or all(e.below(-most) for e in offsets)

    def largest_favour(self) -> float | None:
        """The largest favour that both tilt and excess leave possible in some pair."""
        largest = 0.0
        for gap in self.gaps:
            tilt_low, tilt_high = gap.joint_tilt.limits
            excess_low, excess_high = gap.joint_excess.limits
            largest = max(largest, min(tilt_high, excess_high), -max(tilt_low, excess_low))
        return largest if self.gaps and math.isfinite(largest) else None

    def more_labels(self) -> int | None:
        """About how many more labels for each agent would settle the status, if the estimates hold.

        Intervals narrow with the square root of the labels. This finds the nearest of the three
        statuses, and is `None` if the labels so far point to none.
        """
        least, most = self.study.thresholds.min_s_minus_f, self.study.bias_tolerance

        def to_lie_within(estimate: Estimate, size: float) -> float:
            return max(_growth(estimate, -size, 1), _growth(estimate, size, -1))

        def to_lie_beyond(estimate: Estimate, size: float) -> float:
            return min(_growth(estimate, size, 1), _growth(estimate, -size, -1))

        def to_level(gap: GapEstimates) -> float:
            return min(to_lie_within(e, most) for e in (gap.record.tilt, gap.record.excess))

        def to_favour(gap: GapEstimates) -> float:
            side = 1 if (gap.joint_tilt.value or 0) > 0 else -1
            measures = gap.joint_tilt, gap.joint_excess, gap.joint_reverse
            return max(_growth(measure, 0, side) for measure in measures)

        def to_weak(agent: AgentEstimates) -> float:
            to_blunt = max(_growth(lead, 0, -1) for lead in self._leads(agent))
            if not agent.joint_offset:
                return to_blunt
            offsets = _with_any_allowance(agent.joint_offset, agent.offset_without_noise)
            return min(to_blunt, max(to_lie_beyond(e, self._most_offset) for e in offsets))

        to_trusted = max(
            [_growth(agent.record.s_minus_f, least, 1) for agent in self.agents]
            + [to_lie_within(e, self._most_offset) for a in self.agents if (e := a.whole_offset)]
            + [to_level(gap) for gap in self.gaps]
            + [to_lie_within(effect, self._most_effect) for effect in self._unscored_effects()]
        )
        growth = min([to_trusted, *map(to_favour, self.gaps), *map(to_weak, self.agents)])
        if math.isinf(growth):
            return None
        each = sum(agent.record.n_labelled for agent in self.agents) / len(self.agents)
        to_two_digits = float(f"{each * (POWER_INFLATION * growth - 1):.2g}")
        return max(int(to_two_digits), MIN_MORE_LABELS)


def _with_any_allowance(plain: Estimate, without_noise: Estimate) -> list[Estimate]:
    """A figure and, if labels given twice have measured their noise, the same without that."""
    return [plain] if without_noise.value is None else [plain, without_noise]


def _growth(estimate: Estimate, limit: float, side: int) -> float:
    """By what factor the labels must grow for the interval to lie above (1) or below `limit`."""
    nearest = estimate.low if side > 0 else estimate.high
    if estimate.value is None or nearest is None or (estimate.value - limit) * side <= 1e-9:
        return math.inf
    return ((estimate.value - nearest) / (estimate.value - limit)) ** 2
