"""Diagnose how labels were drawn when no sheet records it and the user has not said.

The evidence is of two kinds. `selection_z_scores` tests whether the labelled items' verdicts are
balanced against the rest, as they are in a random sample. `evenness` spots a quota of half passes
and half fails, among either the labels or the verdicts. `diagnose_draw` turns these into a method.

A false alarm costs width, since an unclear draw gets the union of several designs' intervals. A
miss costs coverage. The thresholds are heuristics, calibrated by simulation.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from judgecal.data.dataset import Dataset
from judgecal.messages import Message, Notice
from judgecal.sampling.design import SamplingMethod
from judgecal.stats.arrays import (
    Bools,
    Floats,
    Ints,
    divide,
    mean_by,
    split_groups,
    sum_by,
    unique_inverse,
)
from judgecal.stats.intervals import bonferroni_level, critical_value

CENSUS_SHARE = 0.9
"""With this share of the items labelled, how they were chosen can do little harm."""
SELECTION_ALPHA = 0.001
"""The family-wise false alarm rate of a balance test where a non-random draw is unusual."""
VERDICT_BALANCE_ALPHA = 0.02
"""The same for pass/fail labels on each agent's own tasks, where quotas are common."""
SHARED_TASKS_SHARE = 0.9
"""Agents count as labelled on the same tasks if this share of them are, for this share of the
labels. With many agents, chance alone often puts two of them on one task."""
NEAR_HALF_TOLERANCE = 0.05
"""A pass rate this near to a half may be a quota from which a few labels were lost."""
LOPSIDED_VERDICT_MARGIN = 0.2
"""Labels near a half are suspect only if a judge's pass rate is more than this far from a half…"""
WEAK_IMBALANCE_Z = 1.0
"""…and its verdicts on the labelled items differ from the rest by more than this z-score."""
DISAGREEMENT_ONLY_SHARE = 0.9
"""If judges disagree on this share of the labelled items, no other design explains the choice."""
MIN_LABELS_FOR_EVEN_NOTICE = 40
"""With fewer labels, exactly half pass too often by chance to deserve a warning."""
N_STRATIFYING_AGENTS = 2
"""Whole tasks are stratified by this many agents' verdicts. More would leave strata empty."""
ROUNDING_ERROR = 1e-9

UNCLEAR_NOTICE = Notice(
    "labels_drawn_unclear",
    Message(
        "It is unclear how the labels were drawn, so the intervals span every way and no judge can "
        "be trusted. Settle it with `labels_drawn`: random, by-verdict or by-label."
    ),
)
DISAGREEMENT_NOTICE = Notice(
    "labels_where_judges_differ",
    Message(
        "The labels lie where the judges differ more often than chance would put them, so no judge "
        "can be trusted. Outputs on which they agree are unknown unless some of those have labels."
    ),
)
EVEN_LABELS_NOTICE = Notice(
    "even_labels",
    Message(
        "Exactly half of the labels pass. If they were collected so, TPR and TNR hold, but the "
        "pass rate and the agreement are not those of your outputs at large."
    ),
)


@dataclass(frozen=True, eq=False)
class DrawDescription:
    """How a set of labels was drawn, as declared or diagnosed.

    Attributes:
        judge: For a draw that was or may have been by verdict, whose verdicts it followed.
        disagreement_strata: Each item's stratum, if the labels favour items on which judges differ.
    """

    method: SamplingMethod
    judge: int | None = None
    disagreement_strata: Ints | None = None
    notices: tuple[Notice, ...] = ()


class Evenness(IntEnum):
    """How near a set of pass/fail values is to half passes and half fails."""

    UNEVEN = 0
    NEAR = 1
    EXACT = 2


def diagnose_draw(data: Dataset) -> DrawDescription:
    """The likeliest way in which the labels were drawn, judged from the data alone."""
    if not data.labelled.any() or data.labelled.mean() >= CENSUS_SHARE:
        return DrawDescription("random", notices=_even_census_notices(data))
    if data.labels.outcome.binary and not labelled_on_same_tasks(data):
        likeliest = _check_for_quotas(data)
    else:
        likeliest = _check_balance(data)
    return _check_for_disagreements(data, likeliest) or likeliest


def _even_census_notices(data: Dataset) -> tuple[Notice, ...]:
    """A fully labelled file with exactly half passes may itself have been collected by label."""
    is_suspect = (
        data.labels.outcome.binary
        and len(data.agents) == 1
        and np.count_nonzero(data.labelled) >= MIN_LABELS_FOR_EVEN_NOTICE
        and evenness(data, data.labels.merged) == Evenness.EXACT
    )
    return (EVEN_LABELS_NOTICE,) if is_suspect else ()


def _check_for_quotas(data: Dataset) -> DrawDescription:
    """For pass/fail labels: random, a quota on the labels or on a judge's verdicts, or unclear."""
    scores = data.verdicts.score
    z = np.array([selection_z_scores(data, score) for score in scores])
    is_imbalanced = _any_significant(z, VERDICT_BALANCE_ALPHA)
    judge_evenness = evenness_by_judge(data)
    verdict_evenness, label_evenness = judge_evenness.max(), evenness(data, data.labels.merged)

    is_lopsided = np.abs(np.nan_to_num(scores - 0.5).mean(axis=1)) > LOPSIDED_VERDICT_MARGIN
    has_weak_evidence = (is_lopsided & (z.max(axis=1) > WEAK_IMBALANCE_Z)).any()
    may_be_label_quota = label_evenness == Evenness.EXACT or (
        label_evenness == Evenness.NEAR and has_weak_evidence
    )
    if not (is_imbalanced or may_be_label_quota):
        return DrawDescription("random")
    if is_imbalanced and label_evenness > verdict_evenness:
        return DrawDescription("by-label")

    # Of the judges whose verdicts are the most even, take the one that is the most imbalanced.
    chi_square = (z**2).sum(axis=1)
    judge = int(np.where(judge_evenness == verdict_evenness, chi_square, -1).argmax())
    if is_imbalanced and verdict_evenness > label_evenness:
        return DrawDescription("by-verdict", judge)
    return DrawDescription("unclear", judge, notices=(UNCLEAR_NOTICE,))


def _check_balance(data: Dataset) -> DrawDescription:
    """Random, unless labelled items differ in their verdicts or in the spread within their task."""
    task = data.items.task.codes

    def z_scores(judge: int) -> Floats:
        found = []
        for part in data.parts:
            score = part.verdicts.score[judge]
            distance_from_task_mean = np.abs(score - mean_by(task, score)[task])
            found.append(selection_z_scores(data, score))
            found.append(selection_z_scores(data, distance_from_task_mean))
        return np.concatenate(found)

    z = np.array([z_scores(judge) for judge in range(len(data.judges))])
    if not _any_significant(z, SELECTION_ALPHA):
        return DrawDescription("random")
    return DrawDescription("unclear", int(z.max(axis=1).argmax()), notices=(UNCLEAR_NOTICE,))


def _check_for_disagreements(data: Dataset, likeliest: DrawDescription) -> DrawDescription | None:
    """An unclear draw, if labels fall where judges differ more often than `likeliest` explains."""
    if len(data.judges) < 2:
        return None
    disagree = _judges_disagree(data)
    if disagree[data.labelled].mean() >= DISAGREEMENT_ONLY_SHARE:
        stratum = np.zeros(len(data.items), np.intp)
    elif likeliest.method == "by-label":
        return None  # A quota on the labels changes the rate of disagreements by itself.
    elif likeliest.judge is not None:
        stratum = verdict_strata(data, likeliest.judge)
    else:
        stratum = data.items.series if data.items.pairwise else np.zeros(len(data.items), np.intp)

    residual = disagree - mean_by(stratum, disagree.astype(float))[stratum]
    is_significant = _any_significant(selection_z_scores(data, residual), SELECTION_ALPHA)
    if not is_significant or residual[data.labelled].mean() <= 0:
        return None
    series = data.items.series
    strata = split_groups(stratum, disagree) * (series.max() + 1) + series
    return DrawDescription("unclear", disagreement_strata=strata, notices=(DISAGREEMENT_NOTICE,))


def _judges_disagree(data: Dataset) -> Bools:
    """The items on which judges differ or, if whole tasks were labelled, all of those tasks'."""
    scores, task = data.verdicts.score, data.items.task.codes
    spread = np.fmax.reduce(scores) - np.fmin.reduce(scores)
    threshold = min(data.verdicts.outcome.disagreement_threshold, 0.5 - ROUNDING_ERROR)
    disagree: Bools = spread > threshold
    if not data.items.pairwise and labelled_on_same_tasks(data):
        disagree = (sum_by(task, disagree) > 0)[task]
    return disagree


def _any_significant(z: Floats, alpha: float) -> bool:
    """A two-sided z-test of each score, with Bonferroni's correction."""
    return bool(z.max() > critical_value(bonferroni_level(1 - alpha, z.size)))


# Details of a draw by verdict, which a user's declaration leaves open


def stratifying_judge(data: Dataset) -> int | None:
    """The judge whose verdicts a draw by verdict followed, or `None` if the data do not show it."""
    if len(data.judges) == 1:
        return 0
    even_judges = np.flatnonzero(evenness_by_judge(data.parts[0]) > Evenness.UNEVEN)
    return int(even_judges[0]) if len(even_judges) == 1 and len(data.parts) <= 2 else None


def verdict_strata(data: Dataset, judge: int) -> Ints:
    """Each item's stratum in a draw by one judge's verdicts, within each agent or pair."""
    stratum = data.verdicts.outcome.sampling_strata(data.verdicts.score[judge])
    if not data.items.pairwise and labelled_on_same_tasks(data):
        stratum = _task_verdict_patterns(data, judge, stratum)
    within_series: Ints = data.items.series * (stratum.max() + 1) + stratum
    return within_series


def _task_verdict_patterns(data: Dataset, judge: int, stratum: Ints) -> Ints:
    """Where whole tasks were drawn, stratify them by the most imbalanced agents' verdicts."""
    items, task = data.items, data.items.task.codes
    z = [selection_z_scores(data, part.verdicts.score[judge]) for part in data.parts]
    most_imbalanced = np.argsort(-np.max(z, axis=0), kind="stable")[:N_STRATIFYING_AGENTS]
    pattern = np.zeros(len(items.task.names), np.intp)
    for agent in most_imbalanced.tolist():
        own = items.for_agent(agent)
        typical = mean_by(task[own], stratum[own].astype(float), len(pattern))
        pattern = pattern * (stratum.max() + 1) + np.nan_to_num(typical).round().astype(np.intp)
    by_item: Ints = pattern[task]
    return by_item


# The evidence


def labelled_on_same_tasks(data: Dataset) -> bool:
    """Whether two or more agents are labelled, and on the same tasks."""
    labelled = data.labelled
    if not labelled.any():
        return False
    agent, task = data.items.agent.codes, data.items.task.codes
    n_tasks = len(data.items.task.names)

    def agents_per_task(among: Bools) -> Ints:
        agent_tasks = unique_inverse(agent[among] * n_tasks + task[among])[0]
        return np.bincount(agent_tasks % n_tasks, minlength=n_tasks)

    n_labelled = agents_per_task(labelled)
    agent_has_labels = np.bincount(agent[labelled], minlength=len(data.agents)) > 0
    n_eligible = agents_per_task((n_labelled > 0)[task] & agent_has_labels[agent])
    is_shared = (n_labelled > 1) & (n_labelled >= SHARED_TASKS_SHARE * n_eligible)
    return bool(is_shared[task[labelled]].mean() >= SHARED_TASKS_SHARE)


def evenness(data: Dataset, values: Floats) -> Evenness:
    """How near `values` on the labelled items are to half passes, for the least even agent."""
    known = data.labelled & ~np.isnan(values)
    if not known.any():
        return Evenness.UNEVEN
    agent = unique_inverse(data.items.agent.codes[known])[1]
    n = np.bincount(agent)
    distance_from_half = np.abs(sum_by(agent, values[known] - 0.5))
    if (distance_from_half <= 0.5 * (n % 2) + ROUNDING_ERROR).all():  # An odd n cannot be halved.
        return Evenness.EXACT
    if (distance_from_half <= (NEAR_HALF_TOLERANCE + ROUNDING_ERROR) * n).all():
        return Evenness.NEAR
    return Evenness.UNEVEN


def evenness_by_judge(data: Dataset) -> Ints:
    """The `evenness` of each judge's verdicts."""
    return np.array([evenness(data, score) for score in data.verdicts.score])


def selection_z_scores(data: Dataset, values: Floats) -> Floats:
    """For each agent or pair, |z| for whether `values` differ between labelled items and the rest.

    This is the score test of no association. With d the deviations from the series' mean, I the
    indicator of a label and p its mean, z = Σ I·d / √V. V is the larger of the cluster-robust
    variance Σ_clusters (Σ (I − p)·d)² and the variance under simple random sampling,
    p(1 − p)·Σ d². The first alone is too small when a rare verdict is absent from the labels.
    Items whose value is NaN are ignored.
    """
    starts = data.items.series_starts
    sizes = np.diff(starts, append=len(values))

    def sum_by_series(terms: Floats | Bools) -> Floats:
        return np.add.reduceat(terms, starts, dtype=float)

    known = ~np.isnan(values)
    drawn = data.labelled & known
    n_known = sum_by_series(known)
    sampling_fraction = divide(sum_by_series(drawn), n_known, 0)
    values = values if known.all() else np.where(known, values, 0)
    deviation = (values - divide(sum_by_series(values), n_known, 0).repeat(sizes)) * known

    influence = (drawn - sampling_fraction.repeat(sizes)) * deviation
    cell, first_cells = data.items.cells
    if cell is not None:
        influence = sum_by(cell, influence)
    cluster_variance = np.add.reduceat(influence**2, first_cells)
    srs_variance = sampling_fraction * (1 - sampling_fraction) * sum_by_series(deviation**2)
    variance = np.round(np.maximum(cluster_variance, srs_variance), 12)  # Constant values give 0.
    return divide(np.abs(sum_by_series(deviation * drawn)), np.sqrt(variance), 0)
