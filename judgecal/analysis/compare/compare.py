"""Notices about what a comparison leaves out, or takes on trust."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np
import pandas as pd

from judgecal.analysis.audit.slices import segment_masks
from judgecal.analysis.compare.paired_gap import NO_SCORED_TASK, PairedGap, paired_gap
from judgecal.analysis.compare.repeated_runs import RepeatedRuns
from judgecal.analysis.compare.sentence import comparison_sentence
from judgecal.checks import amount, at_least, confidence_level, pick_one
from judgecal.data.covariates import numeric_column
from judgecal.data.dataset import Dataset
from judgecal.data.options import LabelOptions
from judgecal.data.outcomes.scale import Scale
from judgecal.estimation.estimator import Estimator, Pair
from judgecal.ingest.datasets import read_dataset
from judgecal.ingest.inputs import EarlierSources
from judgecal.ingest.tables import TableSource
from judgecal.messages import InputError, Notice, count, listing, quoted
from judgecal.results.base import LazyFrame
from judgecal.results.comparison import (
    ClassComparison,
    ColumnComparison,
    Comparison,
    Conclusion,
    SegmentComparison,
    TaskLoss,
)
from judgecal.results.graded import outcome_fields
from judgecal.results.provenance import recorded
from judgecal.stats.arrays import mean_by
from judgecal.stats.intervals import Estimate, bonferroni_level
from judgecal.stats.paired import NO_SPREAD, ONE_UNIT, PairedDifferences

# merged from analysis.comparing.cautions: Notices about what a comparison leaves out, or takes on trust.


def comparison_warnings(paired: PairedGap) -> Iterator[Notice]:
    """What the comparison leaves out, or takes on trust."""
    study, agents = paired.study, paired.agents
    yield from study.data.notices
    yield from study.sampling.notices
    yield from study.annotator_warnings()
    for domain in agents.domains:
        if own := domain.subset.n_tasks - agents.n_shared:
            yield Notice(
                "unshared_tasks", f"Left out, as only {domain.name} ran them: {count(own, 'task')}."
            )
    lost = [
        f"{n:,} of {a.name}"
        for a in dict.fromkeys(agents.compared)
        if (n := len(a.items) - len(a.scored.items))
    ]
    if lost:
        yield Notice("unscored", f"Unscored runs: {listing(lost)}. Intervals allow for them.")
    if lost and len(study.judges) > 1:
        message = "A run is unscored unless every judge scored it. Choose judges with `judge`."
        yield Notice("unscored_by_some", message)
    if not paired.corrected_view and paired.n_contradicted:
        yield Notice(
            "labels_for_one_agent",
            f"Only one agent has labels, and {paired.n_contradicted:,} of them differ from the "
            "judge. Label the other agent too, so that the gap can be corrected.",
        )
    if not paired.corrected_view:
        message = "The grader is unchecked: without labels for both agents, any tilt is in the gap."
        yield Notice("unchecked_grader", message)


# merged from analysis.comparing.classes: Two agents compared on categories: the gap in each class's share.


def class_comparisons(paired: PairedGap) -> tuple[ClassComparison, ...]:
    """A record for each class."""
    confidence = paired.study.confidence
    together = bonferroni_level(confidence, len(paired.classes))
    return tuple(
        ClassComparison(
            class_=name,
            baseline=_share(each, 0),
            candidate=_share(each, 1),
            gap=each.estimate(confidence),
            measured=each.measured(confidence),
            differs=bool(each.estimate(together).side),
        )
        for name, each in paired.classes.items()
    )


def class_conclusion(classes: tuple[ClassComparison, ...], margin: float | None) -> Conclusion:
    """The agents differ if some class does, and are equivalent if every class is."""
    if any(each.differs for each in classes):
        return "different"
    within = margin is not None and all(each.gap.within(margin) for each in classes)
    return "equivalent" if within else "not_known_yet"


def _share(paired: PairedGap, side: int) -> Estimate:
    confidence = paired.study.confidence
    if paired.corrected_view is None:
        return paired.agents.compared[side].measured.rate(confidence)
    return paired.corrected_view.across_designs(partial(_corrected_share, paired, side))


def _corrected_share(paired: PairedGap, side: int, estimator: Estimator) -> Estimate:
    return estimator.pair(*paired.pair).compared[side].corrected_rate(paired.study.confidence)


# merged from analysis.comparing.metrics: Two agents compared on a numeric column, such as cost.


def compare_column(paired: PairedGap, column: str) -> ColumnComparison:
    """The paired difference in a numeric column of the verdicts."""
    items, column = paired.study.data.items, column.strip().lower()
    if items.pairwise:
        raise InputError(f"{quoted(column)} cannot be compared: a pair's row is about both agents.")
    items.table.require(column)
    cells = numeric_column(items.table, column)
    means, tasks = paired.column_differences(mean_by(items.item_of_row, cells, len(items)))
    if tasks is None:
        return ColumnComparison(
            column, 0, None, None, Estimate.undefined("no task has it for both agents")
        )
    both = ~np.isnan(means[0] + means[1])
    first, second = (float(side[both].mean()) for side in means)
    level, values = paired.study.confidence, np.concatenate([side[both] for side in means])
    change = tasks.t_interval(level)
    if change.reason == NO_SPREAD or np.isin(cells[~np.isnan(cells)], (0, 1)).all():
        # Tasks that differ may be too rare to have been seen. They could differ by a whole value.
        whole = float(max(np.abs(values).max(), np.ptp(values))) if values.any() else 1.0
        whole = whole if change.reason == NO_SPREAD else 1.0
        change = (
            PairedDifferences(tasks.differences / whole, tasks.unit)
            .rate_difference_interval(level)
            .scaled(whole)
        )
    return ColumnComparison(column, len(tasks.unit), first, second, change)


# merged from analysis.comparing.compare: Is the candidate better than the baseline, over repeated runs?

N_WORST_LOSSES = 5
MAX_K = 1000
JUDGE_SETUPS_DIFFER = (
    "The two were judged under different set-ups, which can make a gap or hide one. Grade both "
    "with one, or label both."
)


@recorded("verdicts", "labels", "earlier", "outputs")
def compare(
    verdicts: TableSource,
    labels: TableSource | None = None,
    *,
    baseline: str | None = None,
    candidate: str | None = None,
    earlier: EarlierSources = None,
    outputs: TableSource | None = None,
    judge: str | Sequence[str] | None = None,
    margin: float | str | None = None,
    k: int | Sequence[int] = (),
    by: str | None = None,
    metric: str | Sequence[str] = (),
    confidence: float | str = 0.95,
    rng: int = 0,
    **options: Unpack[LabelOptions],
) -> Comparison:
    """Compare two agents task by task. With labels, the conclusion rests on the corrected gap.

    Args:
        verdicts: The verdicts: a path or a DataFrame.
        labels: People's labels, if there are any.
        baseline: The agent to beat. It may be left out if there are at most two agents.
        candidate: The other agent.
        earlier: Files of labels on earlier outputs, oldest first. Each label counts for every
            output with its task and its text.
        outputs: The texts, if the verdicts lack them. They show which outputs have changed.
        judge: Use only these judges. The judge's view is their mean.
        margin: The largest gap that still counts as `equivalent`.
        k: The values of k for pass@k and pass^k. By default, up to the number of runs, or 10.
        by: A column to slice by.
        metric: Numeric columns, such as cost, to compare too.
        confidence: The level of every interval.
        rng: The seed of the bootstrap.
        options: See `LabelOptions`.

    Returns:
        A `Comparison`, whose `conclusion` is the answer and whose `sentence` is fit to quote.

    References:
        McNemar (1947), for one run a task. Chen et al. (2021), for pass@k, and Yao et al. (2024),
        for pass^k. Hesterberg (2015), for the widened bootstrap.

    Example:
        >>> table = pd.DataFrame({
        ...     "task": [*range(20)] * 2,
        ...     "agent": ["old"] * 20 + ["new"] * 20,
        ...     "verdict": ["fail"] * 10 + ["pass"] * 30,
        ... })
        >>> result = judgecal.compare(table, baseline="old")
        >>> result.conclusion, result.gap.value
        ('better', 0.5)
    """
    level, ks = confidence_level(confidence), np.atleast_1d(k).tolist()
    for each in ks:
        at_least(each, "`k`", 1, MAX_K)
    data = read_dataset(verdicts, labels, options, judge, earlier=earlier, outputs=outputs)
    paired = paired_gap(data, choose_pair(data, baseline, candidate), judge, options, level)
    alone = paired.pair[0] == paired.pair[1]
    allowed = None if margin is None else amount(margin, "`margin`", paired.outcome.span)
    disputed = paired.n_contradicted and not paired.corrected_view
    within = None if disputed or alone else allowed

    gap, measured, bootstrap = _gaps(paired, rng, rare=allowed is not None)
    classes, differences = class_comparisons(paired), paired.differences()
    tasks = next(iter(paired.classes.values()), paired).scored
    (p_values, reasons), runs = _tests(paired, alone), RepeatedRuns(paired, ks)
    metrics = [metric] if isinstance(metric, str) else metric
    conclusion = class_conclusion(classes, within) if classes else _conclusion(gap, within)
    result = Comparison(
        **outcome_fields(paired.outcome, data.verdicts.outcome),
        baseline=paired.agents.baseline,
        candidate=paired.agents.candidate,
        judges=tuple(data.judges[j] for j in paired.study.judges),
        confidence=level,
        corrected=paired.corrected_view is not None,
        conclusion="not_known_yet" if paired.judge_setups_differ else conclusion,
        sentence="",
        gap=gap,
        margin=allowed,
        p_value=p_values["p_value"],
        test=paired.test_name,
        measured=measured,
        bootstrap=bootstrap,
        wilcoxon_p=p_values["wilcoxon_p"],
        mcnemar_p=p_values["mcnemar_p"],
        reasons=reasons,
        n_tasks=len(tasks.unit) if tasks else 0,
        n_units=tasks.n_units if tasks else 0,
        better=int((differences > 0).sum()),
        worse=int((differences < 0).sum()),
        same=int((differences == 0).sum()),
        worst_losses=_worst_losses(paired),
        agents=tuple(
            runs.agent(side) for side in range(1 if alone else len(paired.agents.compared))
        ),
        pass_at_k_gap={} if alone else runs.gaps(every=False),
        pass_hat_k_gap={} if alone else runs.gaps(every=True),
        segments=tuple(_segments(paired, by)) if by and not alone else (),
        metrics=tuple(compare_column(paired, column) for column in metrics),
        classes=classes,
        warnings=(*comparison_warnings(paired), *runs.notices),
        _tasks=LazyFrame(partial(_tasks_frame, paired)),
    )
    said = comparison_sentence(result)
    return replace(
        result, sentence=f"{said} {JUDGE_SETUPS_DIFFER}" if paired.judge_setups_differ else said
    )


def choose_pair(data: Dataset, baseline: str | None, candidate: str | None) -> Pair:
    """The two agents. A name may be left out where there is no doubt."""
    agents = data.agents
    if None in (baseline, candidate) and len(agents) > 2:
        raise InputError(
            f"Choose a `baseline` and a `candidate` from {listing(map(quoted, agents), 30)}."
        )
    if baseline is None:
        baseline = next((agent for agent in agents if agent != candidate), agents[0])
    if candidate is None:
        candidate = next((agent for agent in agents if agent != baseline), agents[0])
    return pick_one(agents, baseline, "agent"), pick_one(agents, candidate, "agent")


def _gaps(paired: PairedGap, rng: int, *, rare: bool) -> tuple[Estimate, Estimate, Estimate]:
    """The gap that decides; the judge's own; and that by the bootstrap."""
    if paired.pair[0] == paired.pair[1]:
        undefined = Estimate.undefined("the two agents are the same one")
        return undefined, undefined, undefined
    confidence = paired.study.confidence
    measured = bootstrap = paired.measured(confidence)
    if paired.scored:
        resampled = paired.scored.bootstrap(confidence, np.random.default_rng(rng))
        bootstrap = paired.study.verdict_outcome.scale_difference(resampled)
    return paired.estimate(confidence, rare=rare), measured, bootstrap


def _worst_losses(paired: PairedGap) -> tuple[TaskLoss, ...]:
    differences = paired.differences() * paired.study.verdict_outcome.span
    worst = np.argsort(differences, kind="stable")[: min(N_WORST_LOSSES, (differences < 0).sum())]
    names = paired.study.data.items.task.names
    return tuple(TaskLoss(names[task], float(differences[task])) for task in worst)


def _conclusion(gap: Estimate, margin: float | None) -> Conclusion:
    if gap.side:
        return "better" if gap.side > 0 else "worse"
    return "equivalent" if margin is not None and gap.within(margin) else "not_known_yet"


def _tests(paired: PairedGap, alone: bool) -> tuple[dict[str, float | None], dict[str, str]]:
    tasks, names = paired.scored, ("p_value", "wilcoxon_p", "mcnemar_p")
    if paired.classes and paired.p_value is not None and not alone:
        by_class = dict.fromkeys(names[1:], "categories are tested class by class")
        return dict.fromkeys(names) | {"p_value": paired.p_value}, by_class
    if alone or not tasks or tasks.n_units < 2:
        reason = "there is one agent" if alone else ONE_UNIT if tasks else NO_SCORED_TASK
        return dict.fromkeys(names), dict.fromkeys(names, reason)
    found = (paired.p_value, tasks.wilcoxon(), tasks.sign_test() if paired.has_one_run else None)
    whys = ("the gap is undefined", "no task differs", "it takes one pass or fail for each task")
    reasons = {name: why for name, p, why in zip(names, found, whys, strict=True) if p is None}
    return dict(zip(names, found, strict=True)), reasons


def _segments(paired: PairedGap, column: str) -> Iterator[SegmentComparison]:
    study = paired.study
    segments = segment_masks(study.covariates, column, study.in_scope)
    for name, keep in segments.items():
        part = paired.within(keep)
        for class_, each in part.classes.items():
            gap = each.estimate(study.confidence)
            yield SegmentComparison(name, part.agents.n_shared, gap, worse=False, class_=class_)
        if not part.classes:
            worse = part.estimate(bonferroni_level(study.confidence, len(segments))).below(0)
            yield SegmentComparison(
                name, part.agents.n_shared, part.estimate(study.confidence), worse
            )


def _tasks_frame(paired: PairedGap) -> pd.DataFrame:
    if paired.classes:
        parts = (_tasks_frame(each).assign(**{"class": c}) for c, each in paired.classes.items())
        return pd.concat(parts, ignore_index=True)
    domains, scale = paired.agents.compared, paired.study.verdict_outcome.scale or Scale()
    table = pd.DataFrame({"task": paired.study.data.items.task.names})
    for side, domain in zip(("baseline", "candidate")[-len(domains) :], domains, strict=True):
        table[side] = scale.low + scale.span * paired.task_means(domain, domain.score)
        table[f"{side}_runs"] = np.bincount(domain.subset.task, minlength=len(table))
    table["difference"] = scale.span * paired.differences()
    return table[domains[0].subset.has_task].reset_index(drop=True)
