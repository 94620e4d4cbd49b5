"""Does the order of a pair, or merely asking again, change a verdict? No label is needed."""

import numpy as np

from judgecal.analysis.auditing.findings import AgentEffect, Position
from judgecal.analysis.estimating.scope import Scope
from judgecal.stats.arrays import Bools, Floats, Ints, one_of_each
from judgecal.stats.estimate import Estimate
from judgecal.stats.linear import Linear
from judgecal.stats.sample import Rows
from judgecal.tables.grades import CLOSE
from judgecal.tables.verdicts import FIRST, MERGED, SECOND


def _scored_calls(scope: Scope, judge: int) -> Ints:
    calls = scope.grades.verdicts.calls
    own = np.arange(*np.searchsorted(calls.judge, [judge, judge + 1]))
    return own[~np.isnan(calls.value[own]) & scope.keep[calls.item[own]]]


def _rows(scope: Scope, item: Ints) -> Rows:
    """Each item counts once, however often it was asked."""
    return Rows.by_task(scope.grades.items.unit[item], item)


def position_of(scope: Scope, judge: int) -> tuple[Position, Linear, tuple[AgentEffect, ...]]:
    """The rates; how much more the first slot wins than the second; and that for each agent."""
    calls, own = scope.grades.verdicts.calls, _scored_calls(scope, judge)
    first, second = (own[calls.order[own] == order] for order in (FIRST, SECOND))
    key = calls.item * (calls.repeat.max() + 1) + calls.repeat
    _, i, j = np.intersect1d(key[first], key[second], assume_unique=True, return_indices=True)
    if not len(i):
        return _merged(scope, own[calls.order[own] == MERGED])
    item = calls.item[first[i]]
    # Each order's score for whichever was shown first.
    slots = np.array([1 - calls.value[first[i]], calls.value[second[j]]])
    rows, total, ties = _rows(scope, item), slots.sum(axis=0), (slots == 0.5).sum(axis=0)

    def share(these: Bools) -> Estimate:
        return rows.mean(these.astype(float)).rate(scope.confidence)

    def lead(some: Rows, totals: Floats) -> Linear:
        return some.mean(totals / 2) * 2 - 1

    by_agent = []
    sides = [side.codes[item] for side in scope.grades.items.sides]
    for agent in scope.agents if len(scope.agents) > 2 else []:
        mine = (sides[0] == agent) | (sides[1] == agent)
        if mine.any():
            effect = lead(_rows(scope, item[mine]), total[mine]).interval(scope.confidence)
            by_agent.append(AgentEffect(scope.grades.agents[agent], effect))
    shares = map(share, (total == 1, total == 2, total == 0, ties == 2, ties == 1))
    return Position(len(one_of_each(item)[0]), *shares), lead(rows, total), tuple(by_agent)


def _merged(scope: Scope, merged: Ints) -> tuple[Position, Linear, tuple[AgentEffect, ...]]:
    calls = scope.grades.verdicts.calls
    if not len(merged):
        reason = "no pair was judged in both orders"
        return Position(0, *[Estimate.undefined(reason)] * 5), Linear.undefined(reason), ()
    reason = "merged verdicts do not say which slot won"
    rows, unknown = _rows(scope, calls.item[merged]), Estimate.undefined(reason)
    steady = ~calls.flip[merged]
    consistent, tied = (
        rows.mean(these.astype(float)).rate(scope.confidence)
        for these in (steady, steady & (calls.value[merged] == 0.5))
    )
    n_pairs = len(one_of_each(calls.item[merged])[0])
    return (
        Position(n_pairs, consistent, unknown, unknown, tied, unknown),
        Linear.undefined(reason),
        (),
    )


def repeat_agreement(scope: Scope, judge: int) -> Estimate | None:
    """How often the judge gives the same verdict when it is asked again, if it ever was."""
    calls = scope.grades.verdicts.calls
    if "repeat" not in scope.grades.items.table:
        return None
    own = _scored_calls(scope, judge)
    again = np.flatnonzero((np.diff(calls.item[own]) == 0) & (np.diff(calls.order[own]) == 0))
    if not len(again):
        return None
    same = np.abs(np.diff(calls.value[own])[again]) <= CLOSE + 1e-9
    return _rows(scope, calls.item[own[again]]).mean(same.astype(float)).rate(scope.confidence)
