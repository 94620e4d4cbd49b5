"""Find the sampling design of a data set's labels.

`identify_sampling` is the entry point. It takes the first of these that applies:

1. The user declared a draw by verdict or by label.
2. A sheet records the design (`recorded`).
3. The user declared a random draw.
4. A balance test takes the draw as random, or leaves it unclear (`undeclared`).

Unless it was declared, the draw is unclear if outputs have changed since (`changed_outputs`).
If there are earlier labels, their samples (`earlier_draws`) are pooled with it (`pooled`).
"""

from dataclasses import replace

import numpy as np

from judgecal.checks import check_choice, select_names
from judgecal.data.dataset import Dataset, LabelHistory
from judgecal.data.options import LabelOptions
from judgecal.messages import InputError, listing, quoted
from judgecal.sampling.balance import CENSUS_SHARE
from judgecal.sampling.changed_outputs import withhold_if_outputs_changed
from judgecal.sampling.deleted_rows import adjust_for_deleted_rows
from judgecal.sampling.design import LabelSampling, PooledSampling, SampleDesign
from judgecal.sampling.earlier_draws import earlier_samples, mixed_releases_notice
from judgecal.sampling.pooled import pooled_sampling, withhold_if_uncovered
from judgecal.sampling.recorded import answered_items, may_mix_releases, recorded_sampling
from judgecal.sampling.undeclared import (
    DrawDescription,
    diagnose_draw,
    plausible_designs,
    stratifying_judge,
    verdict_strata,
)
from judgecal.stats.arrays import Bools

DECLARABLE_DRAWS = ("random", "by-verdict", "by-label")


def identify_sampling(
    data: Dataset, options: LabelOptions, set_aside: Bools | None = None
) -> LabelSampling:
    """How the labels were drawn, with the design or designs to estimate under.

    Items that are `set_aside` were no part of the draw, so it is no surprise that it missed them.
    """
    eligible = np.ones(len(data.items), bool) if set_aside is None else ~set_aside
    declared = options.get("labels_drawn")
    check_choice(declared, "`labels_drawn`", DECLARABLE_DRAWS)
    if options.get("drawn_by") is not None and declared not in (None, "by-verdict"):
        raise InputError(
            "`drawn_by` goes with `labels_drawn='by-verdict'`, not with {declared}.",
            declared=declared,
        )
    if data.history is None:
        return _single_sampling(data, options, eligible)
    return _sampling_with_history(data, data.history, options, eligible)


def with_certainty_items(
    sampling: LabelSampling, chosen: Bools, data: Dataset, options: LabelOptions
) -> LabelSampling:
    """The sampling, given that the `chosen` items were to be labelled whatever the draw.

    They form a take-all stratum, and the draw is identified again from the other labels.
    """
    if not (chosen & data.labelled).any() or data.labelled.mean() >= CENSUS_SHARE:
        return sampling
    drawn = identify_sampling(_without_labels(data, chosen), options, set_aside=chosen)
    return _add_certainty_stratum(drawn, chosen)


def reweight_for_labels(sampling: LabelSampling, data: Dataset) -> LabelSampling:
    """The same way of drawing, with weights for another set of labels on the same items."""
    chosen = sampling.certainty_items
    if chosen is not None:
        drawn = replace(sampling, certainty_items=None)
        reweighted = reweight_for_labels(drawn, _without_labels(data, chosen))
        return _add_certainty_stratum(reweighted, chosen)
    if isinstance(sampling, PooledSampling):
        [design] = sampling.designs
        design = replace(design, in_frame=design.in_frame | data.labelled)
        return replace(sampling, designs=(design,))
    if sampling.known_from == "sheet" and data.labels.sheet:
        return adjust_for_deleted_rows(recorded_sampling(data, data.labels.sheet), data)
    return replace(sampling, designs=tuple(design.for_labels(data) for design in sampling.designs))


def _single_sampling(data: Dataset, options: LabelOptions, eligible: Bools) -> LabelSampling:
    """The sampling of labels that all come from one draw."""
    declared = _declared_draw(data, options)
    if data.labels.sheet and (declared is None or declared.method == "random"):
        sampling = adjust_for_deleted_rows(recorded_sampling(data, data.labels.sheet), data)
        if declared:
            return sampling
        if not may_mix_releases(data.labels.sheet.drawn):
            return withhold_if_outputs_changed(sampling, data, eligible)
        n_tasks = dict.fromkeys(range(len(data.agents)), len(data.items.task.names))
        design = replace(sampling.designs[0], n_out_of_frame=n_tasks)
        notice = mixed_releases_notice(data.labels.table.name, can_declare=True)
        notices = (notice, *sampling.notices)
        return PooledSampling("random", (design,), notices=notices, known_from="sheet")
    draw = declared or diagnose_draw(data, eligible, answered_items(data))
    sampling = LabelSampling(
        draw.method,
        _designs_for(draw, data),
        judge=None if draw.judge is None or draw.unbalanced else data.judges[draw.judge],
        notices=draw.notices,
        known_from="user" if declared else "labels",
    )
    return sampling if declared else withhold_if_outputs_changed(sampling, data, eligible)


def _declared_draw(data: Dataset, options: LabelOptions) -> DrawDescription | None:
    """The draw that `labels_drawn` and `drawn_by` state, if they are given."""
    method, judge_name = options.get("labels_drawn"), options.get("drawn_by")
    if judge_name is not None:
        return DrawDescription("by-verdict", select_names(data.judges, judge_name, "judge")[0])
    if method == "by-verdict":
        judge = stratifying_judge(data)
        if judge is None:
            raise InputError(
                "Whose verdicts were the labels drawn by? Add `drawn_by` with one of {judges}.",
                judges=listing(map(quoted, data.judges), 30),
            )
        return DrawDescription("by-verdict", judge)
    if method == "by-label":
        if not data.labels.outcome.binary:
            raise InputError("Only pass/fail labels can be drawn by label. Draw these at random.")
        return DrawDescription("by-label")
    return DrawDescription("random") if method == "random" else None


def _designs_for(draw: DrawDescription, data: Dataset) -> tuple[SampleDesign, ...]:
    """The design of a draw or, if it is unclear, every design that it may have had."""
    if draw.method == "unclear":
        return plausible_designs(data, draw)
    if draw.judge is not None:
        return (SampleDesign.stratified(data, verdict_strata(data, draw.judge)),)
    if draw.method == "by-label":
        return (SampleDesign.by_label(data),)
    if data.items.pairwise:  # Some pairs of agents may be labelled more than others.
        return (SampleDesign.stratified(data, data.items.series),)
    return (SampleDesign.simple_random(data),)


def _sampling_with_history(
    data: Dataset, history: LabelHistory, options: LabelOptions, eligible: Bools
) -> LabelSampling:
    """The current draw pooled with the earlier ones, unless those add nothing to it."""
    earlier, current = earlier_samples(data, options), history.current
    notices = earlier.notices
    adds_nothing = not earlier.by_agent and np.isin(data.labels.item, current.item).all()
    if current.sheet and adds_nothing:
        sampling, notices = _single_sampling(data, options, eligible), []
    else:
        if not current.sheet:
            # A label on a task that had an earlier one follows that up, and is no new draw.
            for file in history.earlier:
                eligible = eligible & ~np.isin(data.items.task.codes, file.task[file.answered])
        current = current.select((data.labelled & eligible)[current.item])
        new_draw = replace(data, labels=current)
        eligible = eligible & (new_draw.labelled | ~data.labelled)
        current_sampling = _single_sampling(new_draw, options, eligible)
        current_items = np.union1d(current.item, current.skipped)
        sampling = pooled_sampling(earlier, current_sampling, current_items)
        if not (options.get("labels_drawn") or options.get("drawn_by")):
            sampling = withhold_if_uncovered(sampling, data, history)
    return replace(sampling, notices=(*notices, *sampling.notices))


def _without_labels(data: Dataset, items: Bools) -> Dataset:
    return replace(data, labels=data.labels.select(~items[data.labels.item]))


def _add_certainty_stratum(sampling: LabelSampling, chosen: Bools) -> LabelSampling:
    designs = tuple(design.with_certainty_items(chosen) for design in sampling.designs)
    return replace(sampling, designs=designs, certainty_items=chosen)
