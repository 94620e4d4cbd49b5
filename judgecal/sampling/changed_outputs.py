"""Find the labels that are no random sample of today's outputs, because those have changed.

People fix the failures that they labelled. Labels from before such a change, or given again on the
same tasks after it, then flatter the release. No weights undo that, so its figures are withheld.

Unless the draw is declared, any of these shows it:

- A sheet's checksum of the texts differs, or over a tenth of an agent's labels are stale.
- A sheet's texts cannot be checked, and its verdicts fail the balance test.
- With no sheet, agents share texts, and the labelled tasks differ from the rest in their number of
  distinct texts or in the change of their verdicts. If the agents share a text on half the tasks,
  any other failed balance test counts too.

Each of the last two adds at most 1% of false alarms. With no texts, or none in common, only the
verdicts can show it. A judge that does not see the fixes leaves a table that a real improvement
would give too, so no test can tell the two apart.
"""

from dataclasses import replace

import numpy as np

from judgecal.data.dataset import Dataset
from judgecal.data.texts import row_hashes, text_codes, text_hashes
from judgecal.messages import Message, Notice
from judgecal.sampling.balance import CENSUS_SHARE, BalanceTest, bonferroni
from judgecal.sampling.design import MAX_SHARE_WITHOUT_CHANCE, LabelSampling, PooledSampling
from judgecal.sampling.recorded import answered_items, series_with_other_texts
from judgecal.sampling.tasks import are_stock_texts
from judgecal.sampling.undeclared import ALPHA
from judgecal.stats.arrays import Bools, Floats, cross_groups, mean_by, sum_by, unique_positions

MIN_UNCHANGED_SHARE = 0.5
"""Agents are taken as releases of one product if they share a text on this share of the tasks."""

STALE = Message("Outputs have changed since the labels were drawn")
UNCHECKED = Message(
    "The verdicts have no texts to check the sheet's against, and on its rows they differ from "
    "the rest by more than chance. So the outputs may have changed since it was drawn"
)
RELABELLED = Message(
    "The agents share outputs, as releases do, and the labelled tasks differ from the rest "
    "by more than chance. So the changes may have followed the labels"
)


def withhold_if_outputs_changed(
    sampling: LabelSampling, data: Dataset, eligible: Bools
) -> LabelSampling:
    """The sampling, without the agents whose outputs may have been changed after the draw."""
    series, answered = data.items.series, answered_items(data)
    if not answered.any() or data.labelled[eligible].mean() >= CENSUS_SHARE:
        return sampling
    changed, evidence = np.isin(series, _stale_series(data, answered)), STALE
    if not changed.any():
        evidence = UNCHECKED if data.labels.sheet else RELABELLED
        is_doubtful = _sheet_is_unbalanced if data.labels.sheet else _changes_may_follow_labels
        if not is_doubtful(sampling, data, eligible):
            return sampling
    if not (changed.any() and sampling.is_clear):
        changed = np.ones(len(series), bool)

    design = sampling.designs[0]
    design = replace(
        design,
        in_frame=np.where(changed, answered, design.in_frame),
        inclusion_probability=np.where(changed, 1.0, design.inclusion_probability),
        scheme="stratified",
        withholds=True,
    )
    message = Message(
        "{evidence}, and the labels are not taken as a random sample. Figures for the labelled "
        "outputs stand. Those for all outputs are withheld, no judge can be trusted and no gate "
        "can pass. Keep each release under its own agent's name, and draw a new sheet with the "
        "first labels as `earlier`. If no output was changed in response to a label, say how they "
        "were drawn, as with `labels_drawn='random'`.",
        evidence=evidence,
    )
    code = "labels_drawn_unclear"
    others = (notice for notice in sampling.notices if notice.code != code)
    return PooledSampling("unclear", (design,), notices=(Notice(code, message), *others))


def _stale_series(data: Dataset, answered: Bools) -> list[int]:
    """The series whose texts are not those that a sheet records, or that many labels do not fit."""
    series, labels = data.items.series, data.labels
    is_stale = np.zeros(len(series), bool)
    for unused in labels.unused:
        if unused.reason == "stale":
            is_stale[unused.item] = True
    is_many = sum_by(series, is_stale) > MAX_SHARE_WITHOUT_CHANCE * sum_by(series, answered)
    recorded = series_with_other_texts(data.items, labels.sheet) if labels.sheet else []
    return [*np.flatnonzero(is_many).tolist(), *recorded]


def _sheet_is_unbalanced(sampling: LabelSampling, data: Dataset, eligible: Bools) -> bool:
    """Where a sheet's texts cannot be checked, only the verdicts can show that they changed."""
    has_texts = text_hashes(data.labels.table, paired=data.items.pairwise) is not None
    if row_hashes(data.items) or not has_texts or not sampling.is_self_weighting:
        return False
    test = BalanceTest(data.items, answered_items(data), eligible, data.items.series)
    scores = [score[test.items] for each in data.per_class for score in each.verdicts.score]
    return _is_unbalanced(test, scores)


def _changes_may_follow_labels(sampling: LabelSampling, data: Dataset, eligible: Bools) -> bool:
    """Among releases, any imbalance may come from the changes, and not from the draw."""
    items = data.items
    # With earlier labels, a new draw may fairly keep to the changed outputs.
    if len(data.agents) < 2 or data.history or row_hashes(items) is None:
        return False
    test = BalanceTest(items, answered_items(data), eligible, items.series)
    among = np.flatnonzero(np.isin(items.task.codes, items.task.codes[test.items]))
    texts = text_codes(items, among)
    if texts is None or not len(among):
        return False
    task, agent = items.task.codes[among], items.agent.codes[among]
    first, cell = unique_positions(cross_groups(task, texts + 1))
    is_shared = (sum_by(cell, agent != agent[first][cell]) > 0)[cell] & (texts >= 0)
    tested = among.searchsorted(test.items)
    unchanged_share = (sum_by(task, is_shared) > 0)[task[tested]].mean()
    if not unchanged_share or are_stock_texts(texts, len(np.unique(task))):
        return False
    if unchanged_share >= MIN_UNCHANGED_SHARE and not sampling.is_clear:
        return True

    n_texts = np.bincount(task[first])[task[tested]].astype(float)
    score = data.per_class[0].verdicts.score[0, among]
    gain = np.where(n_texts > 1, (score - mean_by(task, score)[task])[tested], np.nan)
    return _is_unbalanced(test, [n_texts, gain])


def _is_unbalanced(test: BalanceTest, variables: list[Floats]) -> bool:
    p_values = [p_value for p_value in map(test.p_value, variables) if p_value is not None]
    return bonferroni(p_values) <= ALPHA
