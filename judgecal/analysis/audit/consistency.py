"""A judge's consistency with itself: over both orders of a pair, and over repeated calls.

Neither needs a label.
"""

from typing import NamedTuple

import numpy as np

from judgecal.data.items import Items
from judgecal.data.texts import NO_TEXT, text_codes
from judgecal.data.verdicts import ORDER_AB, ORDER_BA, ORDER_BOTH
from judgecal.estimation.study import Study
from judgecal.messages import Message, Notice, count
from judgecal.results.findings import AgentEffect, PositionConsistency
from judgecal.stats.arrays import Bools, Floats, Ints, unique_positions
from judgecal.stats.intervals import PROPORTION, Estimate

# Position


class PositionEffects(NamedTuple):
    """What swapping the order of a pair does to a judge's verdicts.

    Attributes:
        first_slot_lead: The share of wins of the output shown first, minus that of the second.
        by_agent: The same in each agent's comparisons, if there are more than two agents.
    """

    consistency: PositionConsistency
    first_slot_lead: Estimate
    by_agent: tuple[AgentEffect, ...] = ()


def position_effects(study: Study, judge: int, level: float) -> PositionEffects:
    """How a judge's verdicts on pairs change with the order, and whether one slot wins more.

    A judge that answers at random is inconsistent but favours neither slot, so both are reported.
    """
    calls, scored = study.data.verdicts.calls, _scored_calls(study, judge)
    ab, ba = _calls_in_both_orders(study, scored)
    if not len(ab):
        return _position_from_merged_calls(study, scored[calls.order[scored] == ORDER_BOTH])
    items = calls.item[ab]
    # For each of the two orders, the score of the output that was shown first.
    first_slot = np.array([1 - calls.value[ab], calls.value[ba]])
    first_slot_wins, n_ties = first_slot.sum(axis=0), (first_slot == 0.5).sum(axis=0)
    rows = study.design.item_rows(items)

    def share(condition: Bools) -> Estimate:
        return rows.mean(condition.astype(float)).confidence_interval(study.confidence, PROPORTION)

    consistency = PositionConsistency(
        n_pairs=len(unique_positions(items)[0]),
        consistent=share(first_slot_wins == 1),
        first_twice=share(first_slot_wins == 2),
        second_twice=share(first_slot_wins == 0),
        tie_twice=share(n_ties == 2),
        tie_once=share(n_ties == 1),
    )
    lead = (rows.mean(first_slot_wins / 2) * 2 - 1).confidence_interval(level)
    by_agent = _first_slot_lead_by_agent(study, items, first_slot_wins / 2)
    return PositionEffects(consistency, lead, by_agent)


def _calls_in_both_orders(study: Study, scored: Ints) -> tuple[Ints, Ints]:
    """The calls in the order a-b and in the order b-a, matched by item and repeat."""
    calls = study.data.verdicts.calls
    n_repeats = calls.repeat[scored].max(initial=0) + 1
    ab, ba = (scored[calls.order[scored] == order] for order in (ORDER_AB, ORDER_BA))
    ab_keys, ba_keys = (calls.item[each] * n_repeats + calls.repeat[each] for each in (ab, ba))
    _, in_ab, in_ba = np.intersect1d(ab_keys, ba_keys, assume_unique=True, return_indices=True)
    return ab[in_ab], ba[in_ba]


def _first_slot_lead_by_agent(
    study: Study, items: Ints, first_slot_share: Floats
) -> tuple[AgentEffect, ...]:
    """The first slot's wins minus its losses, in each agent's comparisons."""
    if len(study.agents) <= 2:
        return ()
    first, second = (side.codes[items] for side in study.data.items.sides)
    effects = []
    for agent in study.agents:
        involved = (first == agent) | (second == agent)
        if involved.any():
            share = study.design.item_rows(items[involved]).mean(first_slot_share[involved])
            lead = (share * 2 - 1).confidence_interval(study.confidence)
            effects.append(AgentEffect(study.data.agents[agent], lead))
    return tuple(effects)


def _position_from_merged_calls(study: Study, merged: Ints) -> PositionEffects:
    """The same, where a row holds both orders' verdicts and says only whether they differed."""
    calls = study.data.verdicts.calls
    if len(merged):
        reason = "merged verdicts do not say which slot won"
        rows, steady = study.design.item_rows(calls.item[merged]), ~calls.flip[merged]
        tied = steady & (calls.value[merged] == 0.5)
        consistent = rows.mean(steady.astype(float)).confidence_interval(
            study.confidence, PROPORTION
        )
        tie_twice = rows.mean(tied.astype(float)).confidence_interval(study.confidence, PROPORTION)
    else:
        reason = "no pair was judged in both orders"
        consistent = tie_twice = Estimate.undefined(reason)
    unknown = Estimate.undefined(reason)
    consistency = PositionConsistency(
        n_pairs=len(np.unique(calls.item[merged])),
        consistent=consistent,
        first_twice=unknown,
        second_twice=unknown,
        tie_twice=tie_twice,
        tie_once=unknown,
    )
    return PositionEffects(consistency, unknown)


# Repeats


def repeat_agreement(study: Study, judge: int) -> Estimate | None:
    """How often the judge gives the same verdict when it is asked again, if it ever was."""
    items = study.data.items
    if "repeat" in items.table:
        output = np.arange(len(items))
    elif _runs_are_one_output(items):
        output = items.series_task
    else:
        return None
    calls, scored = study.data.verdicts.calls, _scored_calls(study, judge)
    is_repeated = (np.diff(output[calls.item[scored]]) == 0) & (np.diff(calls.order[scored]) == 0)
    if not is_repeated.any():
        return None
    earlier, later = scored[:-1][is_repeated], scored[1:][is_repeated]
    agree = study.verdict_outcome.agree(calls.value[earlier], calls.value[later])
    rows = study.design.item_rows(calls.item[earlier])
    return rows.mean(agree.astype(float)).confidence_interval(study.confidence, PROPORTION)


def trial_notices(study: Study) -> list[Notice]:
    """A warning if the runs are trials of the judge, so that a label is counted with each."""
    labelled = study.labelled_items
    if not _runs_are_one_output(study.data.items):
        return []
    n_outputs = len(np.unique(study.data.items.series_task[labelled]))
    if n_outputs == len(labelled):
        return []
    message = Message(
        "A task's runs have the same text, so they are trials of the judge: the {n_labelled:,} "
        "labelled runs are only {outputs}. Counts include every trial. Intervals allow for that.",
        n_labelled=len(labelled),
        outputs=count(n_outputs, "distinct output"),
    )
    return [Notice("runs_are_trials", message)]


def _runs_are_one_output(items: Items) -> bool:
    """Whether all runs of a task have the same text, so that they are trials of the judge.

    `run` grades a text once and stores the verdict, so its tables say nothing of consistency.
    """
    if items.pairwise or items.parts or len(items.run.names) < 2 or "fingerprint" in items.table:
        return False
    later = np.flatnonzero((np.diff(items.task.codes) == 0) & (np.diff(items.series) == 0)) + 1
    for runs in (later[:1], later):  # Most files are told by their first two runs.
        codes = text_codes(items, np.concatenate([runs - 1, runs])) if len(runs) else None
        if codes is None or NO_TEXT in codes or np.diff(codes.reshape(2, -1), axis=0).any():
            return False
    return True


def _scored_calls(study: Study, judge: int) -> Ints:
    """The positions of a judge's calls that gave a verdict on one of the study's items."""
    calls = study.data.verdicts.calls
    own = np.arange(*np.searchsorted(calls.judge, [judge, judge + 1]))
    return own[~np.isnan(calls.value[own]) & study.in_scope[calls.item[own]]]
