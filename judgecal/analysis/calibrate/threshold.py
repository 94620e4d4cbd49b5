"""Selective prediction: choose the threshold above which the judge may decide alone.

It follows Learn then Test (Angelopoulos et al., 2021). The hypotheses are fixed before any label is
seen: "on the most confident 2% of outputs, the agreement is high enough", then on 4%, and so on.
Each such *step* is tested in order with Wiens's (2003) fallback procedure: it has a fiftieth of the
error rate, and hands on all that it had if it passes. The test is Clopper and Pearson's at the
effective sample size (Korn and Graubard, 1998).

That is exact for a fixed model. This one is fitted to the same labels, so a label counts with the
verdict and the rank that it gets from models that have not seen its cluster. The final model must
pass the same test, since it may order the outputs a little differently. Skipped labels, and outputs
outside the sampling frame, count as disagreements.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from judgecal.results.calibration import DecidedShare, Promise
from judgecal.stats.arrays import Bools, Floats, Ints
from judgecal.stats.intervals import bonferroni_level
from judgecal.stats.risk_control import last_passing, rate_lower_bound

N_STEPS = 50
LABEL_MULTIPLES = (2, 3, 4, 6, 8, 12, 16)
"""The multiples of the sample's size that are tried, to say how many are needed."""


def steps_by_rank(probability: Floats, eligible: Bools) -> Ints:
    """The first step at which each output is decided: after all that are at least as sure.

    Steps run from 1 to `N_STEPS`. An output that is unscored or not eligible comes after them all.
    """
    ranked = eligible & ~np.isnan(probability)
    n_as_sure = ranked.sum() - np.sort(probability[ranked]).searchsorted(probability)
    return np.where(ranked, -(-n_as_sure * N_STEPS // eligible.sum()), N_STEPS + 1)


class RankedLabels(NamedTuple):
    """For each output of the sample: its step, and whether people agree.

    `agrees` is NaN for an output that was drawn and got no label. It counts as a miss in a bound.
    """

    step: Ints
    agrees: Floats

    def take(self, rows: Ints | Bools) -> "RankedLabels":
        """Some of the outputs."""
        return RankedLabels(self.step[rows], self.agrees[rows])


@dataclass(frozen=True, eq=False)
class RankedOutputs:
    """The outputs in order of confidence, and the sample's agreement with their verdicts.

    Attributes:
        step: Every output's step under the final model.
        grade: Every output's verdict under it.
        item_weight: Every output's weight, as the table states it.
        in_frame: Which outputs could have been drawn.
        uncovered_share: The share of all that could not, and cannot be identified.
        sample: The positions of the outputs that were drawn. The remaining arrays are theirs.
    """

    step: Ints
    grade: Ints
    item_weight: Floats
    in_frame: Bools
    uncovered_share: float
    sample: Ints
    weight: Floats
    cluster: Ints
    cross_validated: RankedLabels
    fitted: RankedLabels

    def subset(self, keep: Bools) -> "RankedOutputs":
        """The same for some of the outputs."""
        rows = keep[self.sample]
        return RankedOutputs(
            self.step[keep],
            self.grade[keep],
            self.item_weight[keep],
            self.in_frame[keep],
            self.uncovered_share,
            (keep.cumsum() - 1)[self.sample[rows]],
            self.weight[rows],
            self.cluster[rows],
            self.cross_validated.take(rows),
            self.fitted.take(rows),
        )

    def share(self, outputs: Bools) -> float:
        """The weighted share of some outputs."""
        part = float(self.item_weight[outputs].sum())
        return part and part / float(self.item_weight.sum())

    def lower_bound(self, step: int, confidence: float, *, if_all_agree: bool = False) -> float:
        """The lower limit on agreement up to a step. Outputs outside the frame disagree."""
        decided = self.step <= step
        covered = self.share(decided & self.in_frame) - self.uncovered_share
        if covered <= 0:
            return 0.0
        bounds = []
        for ranking in (self.cross_validated, self.fitted):
            rows = ranking.step <= step
            agrees = np.ones(rows.sum()) if if_all_agree else np.nan_to_num(ranking.agrees[rows])
            bounds.append(
                rate_lower_bound(agrees, self.weight[rows], self.cluster[rows], confidence)
            )
        return min(bounds) * covered / self.share(decided)

    def upper_bound(self, step: int, confidence: float) -> float:
        """The upper limit on the cross-validated agreement up to a step."""
        rows = self._labelled_rows(step)
        misses = 1 - self.cross_validated.agrees[rows]
        return 1 - rate_lower_bound(misses, self.weight[rows], self.cluster[rows], confidence)

    def decided(self, name: str, step: int, confidence: float) -> DecidedShare:
        """The figures of the outputs up to a step."""
        rows, agreement = self._labelled_rows(step), None
        if rows.any():
            agrees = self.cross_validated.agrees[rows]
            agreement = float(np.average(agrees, weights=self.weight[rows]))
        share = self.share(self.step <= step)
        return DecidedShare(
            name, share, int(rows.sum()), agreement, self.lower_bound(step, confidence)
        )

    def replicated(self, multiple: int) -> "RankedOutputs":
        """A larger sample with the same findings."""
        copy, rows = np.divmod(np.arange(multiple * len(self.sample)), len(self.sample))
        return replace(
            self,
            sample=self.sample[rows],
            weight=self.weight[rows],
            cluster=self.cluster[rows] * multiple + copy,
            cross_validated=self.cross_validated.take(rows),
            fitted=self.fitted.take(rows),
        )

    def _labelled_rows(self, step: int) -> Bools:
        ranking = self.cross_validated
        return (ranking.step <= step) & ~np.isnan(ranking.agrees)


def _last_qualifying_step(groups: Sequence[RankedOutputs], target: float, confidence: float) -> int:
    """The last step at which every group is shown to reach the target, or 0 for none."""
    steps = _distinct_steps(groups)

    def passes(position: int, level: float) -> bool | None:
        step = steps[position]
        deciding = [group for group in groups if (group.step <= step).any()]
        if all(group.lower_bound(step, level) >= target for group in deciding):
            return True
        could_pass = all(g.lower_bound(step, level, if_all_agree=True) >= target for g in deciding)
        return False if could_pass else None

    last = last_passing((np.diff([0, *steps]) / N_STEPS).tolist(), passes, confidence)
    return 0 if last is None else steps[last]


def _distinct_steps(groups: Sequence[RankedOutputs]) -> list[int]:
    """The steps at which the final model decides more outputs."""
    counts = sum(np.bincount(group.step, minlength=N_STEPS + 2) for group in groups)
    return list(map(int, np.flatnonzero(np.asarray(counts)[: N_STEPS + 1])))


def select_threshold(
    ranked: RankedOutputs,
    agents: Mapping[str, Bools],
    verdicts: Mapping[str, int],
    *,
    target: float,
    confidence: float,
    each_agent: bool,
    withheld: str | None,
) -> tuple[Promise, int, list[str]]:
    """The promise, the last step that it covers, and the agents shown to be below the target.

    Args:
        agents: For each agent that has labels, which outputs involve it.
        verdicts: The grade of each verdict to give figures for.
    """
    by_agent = {name: ranked.subset(own) for name, own in agents.items()}
    groups = list(by_agent.values()) if each_agent else [ranked]
    step = 0 if withheld else _last_qualifying_step(groups, target, confidence)
    curve = [ranked.decided("", each, confidence) for each in _distinct_steps([ranked])]

    # If all together reach the target and these agents do not, then the others do without them.
    level = bonferroni_level(confidence, len(agents))
    below_target = [name for name, own in by_agent.items() if own.upper_bound(step, level) < target]
    rows = [own.decided(name, step, confidence) for name, own in by_agent.items()]
    kept = ~np.any(
        [np.zeros(len(ranked.step), bool), *(agents[name] for name in below_target)], axis=0
    )
    remaining = ranked.subset(kept)
    overall = remaining.decided("all", step, confidence)

    labels_needed = share_with_more = None
    if not step and not withheld:
        for multiple in LABEL_MULTIPLES:
            larger = [group.replicated(multiple) for group in groups]
            if reached := _last_qualifying_step(larger, target, confidence):
                labels_needed = multiple * len(ranked.sample)
                share_with_more = ranked.share(ranked.step <= reached)
                break
    promise = Promise(
        min_agreement=target,
        each_agent=each_agent,
        withheld=withheld,
        overall=replace(overall, share=overall.share * ranked.share(kept)),
        agents=tuple(replace(row, share=0.0) if row.name in below_target else row for row in rows),
        verdicts=tuple(
            remaining.subset(remaining.grade == grade).decided(name, step, confidence)
            for name, grade in verdicts.items()
        ),
        curve=() if withheld else tuple(curve),
        labels_needed=labels_needed,
        share_with_more=share_with_more,
    )
    return promise, step, below_target
