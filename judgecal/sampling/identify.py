"""How the labelled outputs were drawn: as declared, as a sheet records, or as the labels show."""

from dataclasses import replace

import numpy as np

from judgecal.checks import one_of, pick
from judgecal.data.dataset import Dataset
from judgecal.data.options import LabelOptions
from judgecal.messages import InputError, Notice, listing, quoted
from judgecal.sampling.design import ByLabel, LabelSampling, SampleDesign, SimpleRandom, Stratified
from judgecal.sampling.earlier_draws import pooled_sampling
from judgecal.sampling.recorded import recorded_sampling
from judgecal.sampling.undeclared import (
    EXACT,
    NEAR,
    UNEVEN,
    evenness,
    evenness_by_judge,
    labelled_on_same_tasks,
    selection_z_scores,
)
from judgecal.stats.arrays import Bools, Floats, Ints, mean_by, split_groups, sum_by
from judgecal.stats.intervals import bonferroni_level, critical_value

DECLARABLE_DRAWS = ("random", "by-verdict", "by-label")
CENSUS_SHARE = 0.9
FAR, SOME_SKEW = 0.2, 1.0
VERDICT_BALANCE_ALPHA = 0.02
SELECTION_ALPHA = 0.001
UNCLEAR_NOTICE = Notice(
    "labels_drawn_unclear",
    "It is unclear how the labels were drawn, so the intervals span every way and no judge can be "
    "trusted. Settle it with `labels_drawn`: random, by-verdict or by-label.",
)
DISAGREEMENT_NOTICE = Notice(
    "labels_where_judges_differ",
    "The labels lie where the judges differ more often than chance would put them, so no judge "
    "can be trusted. Outputs on which they agree are unknown unless some of those have labels.",
)
EVEN_LABELS_NOTICE = Notice(
    "even_labels",
    "Exactly half of the labels pass. If they were collected so, TPR and TNR hold, but the pass "
    "rate and the agreement are not those of your outputs at large.",
)
MIN_LABELS_FOR_EVEN_NOTICE = 40


def identify_sampling(data: Dataset, options: LabelOptions) -> LabelSampling:
    """Take the user's word for how labels were drawn, or else read it from the labels."""
    if data.history:
        return _with_earlier(data, options)
    declared, drawn_by = options.get("labels_drawn"), options.get("drawn_by")
    one_of(declared, "`labels_drawn`", DECLARABLE_DRAWS)
    if drawn_by is not None and declared not in (None, "by-verdict"):
        raise InputError(f"`drawn_by` goes with `labels_drawn='by-verdict'`, not with {declared}.")
    if drawn_by is not None:
        stated = _by_verdict(data, pick(data.judges, drawn_by, "judge")[0])
    elif declared == "by-verdict":
        stated = _by_verdict(data, _only_even_judge(data))
    elif declared == "by-label":
        stated = _by_label(data)
    elif data.labels.sheet:
        return recorded_sampling(data, data.labels.sheet)
    elif declared == "random":
        stated = _random(data)
    else:
        return _from_the_labels(data)
    return replace(stated, known_from="user")


def _with_earlier(data: Dataset, options: LabelOptions) -> LabelSampling:
    """Today's labels are a draw of their own, but for those that complete an earlier one."""
    assert data.history is not None
    own = data.history.current
    keep = data.labelled[own.item]
    for panel in () if own.sheet else data.history.panels:
        keep &= panel.weight[data.items.task.codes[own.item]] == 0
    own = own.select(keep)
    today = identify_sampling(replace(data, labels=own, history=None), options)
    return pooled_sampling(data, today, np.union1d(own.item, own.skipped))


def with_certainty_items(
    found: LabelSampling, chosen: Bools, data: Dataset, options: LabelOptions
) -> LabelSampling:
    """The sampling, given that the `chosen` items were to be labelled whatever the draw."""
    if not (chosen & data.labelled).any() or data.labelled.mean() >= CENSUS_SHARE:
        return found
    drawn = identify_sampling(_without_labels_on(chosen, data), options)
    return _with_certain(drawn, chosen)


def reweight_for_labels(sampling: LabelSampling, data: Dataset) -> LabelSampling:
    """The same way of drawing, weighted for other labels on the same items."""
    if (chosen := sampling.certainty_items) is not None:
        drawn = replace(sampling, certainty_items=None)
        return _with_certain(reweight_for_labels(drawn, _without_labels_on(chosen, data)), chosen)
    if data.history:
        [design] = sampling.designs
        return replace(
            sampling, designs=(replace(design, in_frame=design.in_frame | data.labelled),)
        )
    if sampling.known_from == "sheet" and data.labels.sheet:
        return recorded_sampling(data, data.labels.sheet)
    designs = (design.of(data.labelled, design.stratum) for design in sampling.designs)
    return replace(sampling, designs=tuple(designs))


def _without_labels_on(chosen: Bools, data: Dataset) -> Dataset:
    return replace(data, labels=data.labels.select(~chosen[data.labels.item]))


def _with_certain(drawn: LabelSampling, chosen: Bools) -> LabelSampling:
    designs = tuple(design.with_certainty_items(chosen) for design in drawn.designs)
    return replace(drawn, designs=designs, certainty_items=chosen)


def _from_the_labels(data: Dataset) -> LabelSampling:
    binary, n_labelled = data.labels.outcome.binary, np.count_nonzero(data.labelled)
    if not n_labelled or data.labelled.mean() >= CENSUS_SHARE:
        many = binary and len(data.agents) == 1 and n_labelled >= MIN_LABELS_FOR_EVEN_NOTICE
        even = many and evenness(data, data.labels.merged) == EXACT
        return replace(_random(data), notices=(EVEN_LABELS_NOTICE,) if even else ())
    if binary and not labelled_on_same_tasks(data):
        likeliest = _infer(data)
    else:
        likeliest = _random_unless_denied(data)
    return _by_dispute(data, likeliest) or likeliest


def _by_dispute(data: Dataset, likeliest: LabelSampling) -> LabelSampling | None:
    """The design, if labels lie where judges differ more often than the `likeliest` explains."""
    scores, design = data.verdicts.score, likeliest.designs[0]
    if len(scores) < 2:
        return None
    spread = np.fmax.reduce(scores) - np.fmin.reduce(scores)
    disputed = spread > min(data.verdicts.outcome.disagreement_threshold, 0.5 - 1e-9)
    if not data.items.pairwise and labelled_on_same_tasks(data):
        disputed = (sum_by(data.items.task.codes, disputed) > 0)[data.items.task.codes]
    # Labels that were drawn by label fall on disputes more or less often by nature.
    nearly_only = disputed[data.labelled].mean() >= CENSUS_SHARE
    explained = np.zeros_like(design.stratum) if nearly_only else design.stratum
    beyond = disputed - mean_by(explained, disputed.astype(float))[explained]
    z = selection_z_scores(data, beyond)
    plainly = (
        z.max() > critical_value(bonferroni_level(1 - SELECTION_ALPHA, z.size))
        and beyond[data.labelled].mean() > 0
    )
    if not plainly or (design.depends_on_label and not nearly_only):
        return None
    stratum = split_groups(explained, disputed) * (data.items.series.max() + 1) + data.items.series
    return LabelSampling(
        "unclear", (Stratified.of(data.labelled, stratum),), notices=(DISAGREEMENT_NOTICE,)
    )


def _random(data: Dataset) -> LabelSampling:
    if data.items.pairwise:  # Some pairs of agents may be labelled more than others.
        return LabelSampling("random", (Stratified.of(data.labelled, data.items.series),))
    return LabelSampling("random", (SimpleRandom.of(data.labelled),))


def _by_label(data: Dataset) -> LabelSampling:
    if not data.labels.outcome.binary:
        raise InputError("Only pass/fail labels can be drawn by label. Draw these at random.")
    return LabelSampling("by-label", (ByLabel.of(data.labelled),))


def _by_verdict(data: Dataset, judge: int) -> LabelSampling:
    items, verdicts = data.items, data.verdicts
    stratum = verdicts.outcome.sampling_strata(verdicts.score[judge])
    if not items.pairwise and labelled_on_same_tasks(data):
        stratum = _by_task(data, judge, stratum)
    design = Stratified.of(data.labelled, items.series * (stratum.max() + 1) + stratum)
    return LabelSampling("by-verdict", (design,), data.judges[judge])


def _unclear(data: Dataset, judge: int) -> LabelSampling:
    designs: tuple[SampleDesign, ...] = _by_verdict(data, judge).designs
    if data.labels.outcome.binary:
        designs += _by_label(data).designs
    return LabelSampling("unclear", designs, data.judges[judge], (UNCLEAR_NOTICE,))


def _by_task(data: Dataset, judge: int, stratum: Ints) -> Ints:
    """Where whole tasks were drawn, their strata are the verdicts of the two most skewed agents."""
    items, task = data.items, data.items.task.codes
    skew = np.max(
        [selection_z_scores(data, part.verdicts.score[judge]) for part in data.parts], axis=0
    )
    pattern = np.zeros(len(items.task.names), np.intp)
    for agent in np.argsort(-skew, kind="stable")[:2].tolist():
        own = items.for_agent(agent)
        typical = mean_by(task[own], stratum[own].astype(float), len(pattern))
        pattern = pattern * (stratum.max() + 1) + np.nan_to_num(typical).round().astype(np.intp)
    by_item: Ints = pattern[task]
    return by_item


def _random_unless_denied(data: Dataset) -> LabelSampling:
    """Random, unless the verdicts on labelled items, or how they stray from the task's, differ."""
    task = data.items.task.codes

    def z_scores(judge: int) -> Floats:
        found = []
        for part in data.parts:
            score = part.verdicts.score[judge]
            found += [
                selection_z_scores(data, score),
                selection_z_scores(data, np.abs(score - mean_by(task, score)[task])),
            ]
        return np.concatenate(found)

    z = np.array([z_scores(judge) for judge in range(len(data.judges))])
    if z.max() > critical_value(bonferroni_level(1 - SELECTION_ALPHA, z.size)):
        return _unclear(data, int(z.max(axis=1).argmax()))
    return _random(data)


def _infer(data: Dataset) -> LabelSampling:
    z = np.array([selection_z_scores(data, score) for score in data.verdicts.score])
    verdicts_differ = z.max() > critical_value(bonferroni_level(1 - VERDICT_BALANCE_ALPHA, z.size))
    by_judge = evenness_by_judge(data)
    by_verdict, by_label = by_judge.max(), evenness(data, data.labels.merged)
    # Labels near a half say little, unless the judge's rate is far from it and leans that way.
    far_from_half = np.abs(np.nan_to_num(data.verdicts.score - 0.5).mean(axis=1)) > FAR
    suspect = by_label == NEAR and (far_from_half & (z.max(axis=1) > SOME_SKEW)).any()
    if not (verdicts_differ or by_label == EXACT or suspect):
        return _random(data)
    if verdicts_differ and by_label > by_verdict:
        return _by_label(data)
    skews = (z**2).sum(axis=1)
    likeliest = int(np.where(by_judge == by_verdict, skews, -1).argmax())
    if verdicts_differ and by_verdict > by_label:
        return _by_verdict(data, likeliest)
    return _unclear(data, likeliest)


def _only_even_judge(data: Dataset) -> int:
    even = np.flatnonzero(evenness_by_judge(data.parts[0]) > UNEVEN)
    if len(data.judges) > 1 and (len(even) != 1 or len(data.parts) > 2):
        raise InputError(
            "Whose verdicts were the labels drawn by? Add `drawn_by` with one of "
            f"{listing(map(quoted, data.judges), 30)}."
        )
    return int(even[0]) if len(even) else 0
