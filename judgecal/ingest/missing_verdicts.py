"""Detect verdicts that are missing not at random, as when a judge drops the hard outputs.

Labels that match no verdict are the only evidence of such outputs. If they differ from the other
labels, the judged outputs are not a fair sample, and the intervals must allow for the rest.
"""

import numpy as np

from judgecal.data.items import Items, row_ids
from judgecal.data.labels import UnusedLabels
from judgecal.messages import Message, Notice, listing
from judgecal.stats.arrays import ROUNDING_ERROR, Floats, Ints
from judgecal.stats.intervals import critical_value

MISSING_VERDICTS_CONFIDENCE = 0.98
"""The level of the test. A file often holds labels on outputs that were simply never judged, and a
false alarm there would widen every interval."""


def missing_verdict_shares(
    items: Items, item: Ints, vote: Floats, unmatched: UnusedLabels
) -> tuple[dict[int, float], list[Notice]]:
    """By agent, the share of its labels that lack a verdict, where those differ from the rest.

    `item` and `vote` give the labels that do have a verdict. The notices warn of any such share.
    """
    if items.pairwise:
        return {}, []
    names = items.agent.names
    agent = row_ids(unmatched.table).agents[0].codes_in(names)[unmatched.rows]
    if len(names) == 1 and not ("agent" in items.table and "agent" in unmatched.table):
        agent = np.zeros(len(agent), np.intp)

    shares = {}
    for code in np.unique(agent[agent >= 0]).tolist():
        unjudged, judged = unmatched.value[agent == code], vote[items.agent.codes[item] == code]
        if len(judged) and _means_differ(unjudged, judged):
            shares[code] = len(unjudged) / (len(unjudged) + len(judged))
    if not shares:
        return {}, []
    message = Message(
        "The labelled outputs{whose} that have no verdict are unlike the rest, so the verdicts are "
        "not a fair sample. The intervals let that share go either way. Give each a row, "
        "with an empty verdict if the judge failed on it.",
        whose=" of " + listing(names[code] for code in shares) if len(names) > 1 else "",
    )
    return shares, [Notice("verdicts_missing", message)]


def _means_differ(first: Floats, second: Floats) -> bool:
    """A two-sided, two-sample z-test with a pooled variance."""
    standard_error = np.append(first, second).std() * np.sqrt(1 / len(first) + 1 / len(second))
    margin = critical_value(MISSING_VERDICTS_CONFIDENCE) * standard_error
    return bool(abs(first.mean() - second.mean()) > margin + ROUNDING_ERROR)
