"""Does the order of a pair, or merely asking again, change a verdict? No label is needed."""

import numpy as np

from judgecal.analysis.estimating.study import Study
from judgecal.data.verdicts import ORDER_AB, ORDER_BOTH, ORDER_BA
from judgecal.results.findings import AgentEffect, PositionConsistency
from judgecal.stats.arrays import Bools, Floats, Ints, unique_positions
from judgecal.stats.estimate import Estimate
from judgecal.stats.means import WeightedRows
from judgecal.stats.statistic import Statistic


def _scored_calls(study: Study, judge: int) -> Ints:
    calls = study.data.verdicts.calls
    own = np.arange(*np.searchsorted(calls.judge, [judge, judge + 1]))
    return own[~np.isnan(calls.value[own]) & study.in_scope[calls.item[own]]]


def _rows(study: Study, item: Ints) -> WeightedRows:
    """Each item counts once, however often it was asked."""
    return WeightedRows.by_task(study.data.items.cluster[item], item)


def position_effects(study: Study, judge: int) -> tuple[PositionConsistency, Statistic, tuple[AgentEffect, ...]]:
    """The rates; how much more the first slot wins than the second; and that for each agent."""
    calls, own = study.data.verdicts.calls, _scored_calls(study, judge)
    first, second = (own[calls.order[own] == order] for order in (ORDER_AB, ORDER_BA))
    n_repeats = calls.repeat[own].max(initial=0) + 1
    one, other = (calls.item[these] * n_repeats + calls.repeat[these] for these in (first, second))
    _, i, j = np.intersect1d(one, other, assume_unique=True, return_indices=True)
    if not len(i):
        return _merged(study, own[calls.order[own] == ORDER_BOTH])
    item = calls.item[first[i]]
    # Each order's score for whichever was shown first.
    slots = np.array([1 - calls.value[first[i]], calls.value[second[j]]])
    rows, total, ties = _rows(study, item), slots.sum(axis=0), (slots == 0.5).sum(axis=0)

    def share(these: Bools) -> Estimate:
        return rows.mean(these.astype(float)).rate(study.confidence)

    def lead(some: WeightedRows, totals: Floats) -> Statistic:
        return some.mean(totals / 2) * 2 - 1

    by_agent = []
    sides = [side.codes[item] for side in study.data.items.sides]
    for agent in study.agents if len(study.agents) > 2 else []:
        mine = (sides[0] == agent) | (sides[1] == agent)
        if mine.any():
            effect = lead(_rows(study, item[mine]), total[mine]).confidence_interval(study.confidence)
            by_agent.append(AgentEffect(study.data.agents[agent], effect))
    shares = map(share, (total == 1, total == 2, total == 0, ties == 2, ties == 1))
    return PositionConsistency(len(unique_positions(item)[0]), *shares), lead(rows, total), tuple(by_agent)


def _merged(study: Study, merged: Ints) -> tuple[PositionConsistency, Statistic, tuple[AgentEffect, ...]]:
    calls = study.data.verdicts.calls
    if not len(merged):
        reason = "no pair was judged in both orders"
        return PositionConsistency(0, *[Estimate.undefined(reason)] * 5), Statistic.undefined(reason), ()
    reason = "merged verdicts do not say which slot won"
    rows, unknown = _rows(study, calls.item[merged]), Estimate.undefined(reason)
    steady = ~calls.flip[merged]
    consistent, tied = (
        rows.mean(these.astype(float)).rate(study.confidence)
        for these in (steady, steady & (calls.value[merged] == 0.5))
    )
    n_pairs = len(unique_positions(calls.item[merged])[0])
    return (
        PositionConsistency(n_pairs, consistent, unknown, unknown, tied, unknown),
        Statistic.undefined(reason),
        (),
    )


def repeat_agreement(study: Study, judge: int) -> Estimate | None:
    """How often the judge gives the same verdict when it is asked again, if it ever was."""
    calls = study.data.verdicts.calls
    if "repeat" not in study.data.items.table:
        return None
    own = _scored_calls(study, judge)
    again = np.flatnonzero((np.diff(calls.item[own]) == 0) & (np.diff(calls.order[own]) == 0))
    if not len(again):
        return None
    same = study.verdict_outcome.agree(calls.value[own[again]], calls.value[own[again + 1]])
    return _rows(study, calls.item[own[again]]).mean(same.astype(float)).rate(study.confidence)
