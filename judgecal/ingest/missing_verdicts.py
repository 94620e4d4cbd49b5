"""Labelled outputs that have no row among the verdicts, as when a judge drops the hard ones."""

import numpy as np

from judgecal.data.items import Items, row_ids
from judgecal.data.labels import UnusedLabels
from judgecal.messages import Notice, listing
from judgecal.stats.arrays import Floats, Ints
from judgecal.stats.intervals import critical_value

MISSING_VERDICTS_CONFIDENCE = 0.98
CODE = "verdicts_missing"


def missing_verdict_shares(
    items: Items, item: Ints, vote: Floats, unmatched: UnusedLabels
) -> tuple[dict[int, float], list[Notice]]:
    """By agent, the share of its labels that lack a verdict, if they are unlike the others."""
    if items.pairwise:
        return {}, []
    agent = row_ids(unmatched.table).agents[0].codes_in(items.agent.names)[unmatched.rows]
    if len(items.agent.names) == 1 and not ("agent" in items.table and "agent" in unmatched.table):
        agent = np.zeros(len(agent), np.intp)
    shares = {}
    for code in np.unique(agent[agent >= 0]).tolist():
        lost, kept = unmatched.value[agent == code], vote[items.agent.codes[item] == code]
        if len(kept) and _means_differ(lost, kept):
            shares[code] = len(lost) / (len(lost) + len(kept))
    names = items.agent.names
    whose = f" of {listing(names[code] for code in shares)}" if len(names) > 1 else ""
    message = (
        f"The labelled outputs{whose} that have no verdict are unlike the rest, so the verdicts "
        "are no fair sample. The intervals let that share go either way. Give each a row, with "
        "an empty verdict if the judge failed on it."
    )
    return shares, [Notice(CODE, message)] if shares else []


def _means_differ(some: Floats, others: Floats) -> bool:
    error = np.append(some, others).std() * np.sqrt(1 / len(some) + 1 / len(others))
    return bool(
        abs(some.mean() - others.mean())
        > critical_value(MISSING_VERDICTS_CONFIDENCE) * error + 1e-9
    )
