"""`compare`: is the candidate better than the baseline?

`paired_gap` estimates the gap that the conclusion rests on. This module adds what a comparison
reports beside it: further tests, segments, classes, numeric columns and warnings.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import permutations
from typing import Any, Literal, NamedTuple, cast

import numpy as np
import pandas as pd

from judgecal.analysis.audit.slices import segment_masks
from judgecal.analysis.compare.paired_gap import NO_SCORED_TASK, PairedGap, paired_gap
from judgecal.analysis.compare.repeated_runs import BASELINE, CANDIDATE, RepeatedRuns
from judgecal.analysis.compare.sentence import comparison_sentence
from judgecal.analysis.looks import look_record
from judgecal.analysis.next_sheet import next_sheet_fields
from judgecal.analysis.plausible_scales import require_same_answer
from judgecal.analysis.plausible_weights import Answer, require_known_weights
from judgecal.checks import check_range, parse_amount, parse_confidence, select_pair
from judgecal.data.covariates import numeric_column
from judgecal.data.dataset import Dataset
from judgecal.data.options import LabelOptions, PartsOf, Rollup, stated_options
from judgecal.data.outcomes.scale import Scale
from judgecal.estimation.study import Study
from judgecal.estimation.task_differences import difference_interval
from judgecal.ingest.datasets import read_dataset
from judgecal.ingest.direction import require_direction
from judgecal.ingest.inputs import EarlierSources
from judgecal.ingest.project import ProjectSource
from judgecal.ingest.tables import TableSource
from judgecal.messages import AmbiguousError, InputError, Message, Notice, count, listing, quoted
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
from judgecal.stats.arrays import Floats, mean_by
from judgecal.stats.intervals import PROPORTION, Estimate, bonferroni_level
from judgecal.stats.paired import NO_SPREAD, ONE_UNIT

N_WORST_LOSSES = 5
MAX_K = 1000
TASKS_ARE_FIXED = "the tasks are the whole population"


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
    seed: int = 0,
    rng: int | np.random.Generator | None = None,
    criterion: str | None = None,
    higher_is: str | Mapping[str, str] | None = None,
    scale: str | Sequence[float] | None = None,
    label_scale: str | Sequence[float] | None = None,
    pass_at: float | Literal["auto"] | None = None,
    label_pass_at: float | None = None,
    categories: str | Sequence[str] | None = None,
    value: Mapping[str, str | float] | None = None,
    rollup: Rollup | None = None,
    parts_of: PartsOf | None = None,
    labels_drawn: str | None = None,
    drawn_by: str | None = None,
    finite_population: bool | None = None,
    project: ProjectSource | None = None,
) -> Comparison:
    """Compare two agents task by task. With labels, the conclusion rests on the corrected gap.

    Args:
        verdicts: The verdicts: a path or a DataFrame.
        labels: People's labels, if there are any.
        baseline: The agent to beat. Of two agents, it is enough to name either, or to have one
            that is called `baseline` or `candidate`.
        candidate: The other agent.
        outputs: The texts, if the verdicts lack them. They show which outputs have changed.
        judge: Use only these judges. The judge's view is their mean.
        margin: The largest gap that still counts as `equivalent`.
        k: The values of k for pass@k and pass^k. By default, up to the number of runs, or 10.
        by: A column to slice by.
        metric: Numeric columns, such as cost, to compare too.

    Returns:
        A `Comparison`, whose `conclusion` is the answer and whose `sentence` can be quoted.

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
    options = stated_options(locals())
    level, ks = parse_confidence(confidence), np.atleast_1d(k).tolist()
    for each in ks:
        check_range(each, "`k`", 1, MAX_K)
    columns = [metric] if isinstance(metric, str) else metric

    def compare_with(
        scales: dict[str, Any], table: TableSource = verdicts
    ) -> tuple[PairedGap, Comparison]:
        stated = cast(LabelOptions, options | scales)
        data = read_dataset(table, labels, stated, judge, earlier=earlier, outputs=outputs)
        pair = _select_pair(data, baseline, candidate)
        require_direction(data, stated)
        paired = paired_gap(data, pair, judge, stated, level)
        amount = None if margin is None else parse_amount(margin, "`margin`", paired.outcome.span)
        return paired, _comparison(
            paired, amount, ks, by, columns, np.random.default_rng(seed if rng is None else rng)
        )

    paired, result = compare_with({})
    require_same_answer(
        [paired.study.data],
        [result.conclusion],
        lambda scales: compare_with(scales)[1].conclusion,
        "conclusion",
    )
    data = paired.study.data
    require_known_weights(
        verdicts, data, _answer(result), lambda table: _answer(compare_with({}, table)[1])
    )
    return replace(result, sentence=comparison_sentence(result, paired))


def _select_pair(data: Dataset, baseline: str | None, candidate: str | None) -> tuple[int, int]:
    """The two agents' positions. Which is the baseline decides between better and worse."""
    agents = data.agents
    if baseline is None and candidate is None and len(agents) == 2:
        by_name = {agent.casefold(): agent for agent in agents}
        baseline, candidate = by_name.get("baseline"), by_name.get("candidate")
        recorded_names = data.items.table.coded("baseline").names  # As in AlpacaEval's logs.
        if len(recorded_names) == 1 and recorded_names[0] in agents:
            baseline, candidate = recorded_names[0], None
        if baseline is None and candidate is None:
            doubt = Message(
                "Nothing shows whether {agents} is the baseline, the agent to beat.",
                agents=" or ".join(map(quoted, agents)),
            )
            orders = permutations(agents)
            raise AmbiguousError(doubt, [{"baseline": a, "candidate": b} for a, b in orders])
    return select_pair(agents, baseline, candidate)


def _answer(result: Comparison) -> Answer:
    return Answer(result.conclusion, [result.gap, *(agent.measured for agent in result.agents)])


def _comparison(
    paired: PairedGap,
    margin: float | None,
    ks: Sequence[int],
    segment_column: str | None,
    numeric_columns: Sequence[str],
    rng: np.random.Generator,
) -> Comparison:
    """The result, without its sentence."""
    study, single_agent = paired.study, _is_single_agent(paired)
    if single_agent:
        gap = measured = bootstrap = Estimate.undefined("the two agents are the same one")
    else:
        gap = paired.estimate(study.confidence, for_margin=margin is not None)
        measured = bootstrap = paired.measured(study.confidence)
        if study.finite_population:
            bootstrap = Estimate.undefined(TASKS_ARE_FIXED)
        elif paired.scored:
            resampled = paired.scored.bootstrap(study.confidence, rng)
            bootstrap = study.verdict_outcome.scale_difference(resampled)
    classes, tests, runs = _classes(paired), _tests(paired), RepeatedRuns(paired, ks)
    differences = paired.differences()
    tasks = next(iter(paired.classes.values()), paired).scored  # All classes have the same tasks.
    n_sides = 1 if single_agent else len(paired.agents.compared)
    return Comparison(
        **outcome_fields(paired.outcome, study.verdict_outcome),
        rollup=study.data.items.rollup,
        baseline=paired.agents.baseline,
        candidate=paired.agents.candidate,
        judges=tuple(study.data.judges[judge] for judge in study.judges),
        fingerprints={
            study.data.judges[j]: study.data.verdicts.fingerprints[j] for j in study.judges
        },
        confidence=study.confidence,
        look=look_record(study),
        n_labelled=len(study.labelled_items),
        **next_sheet_fields(study),
        corrected=paired.corrected_view is not None,
        finite_population=study.finite_population,
        conclusion=_conclusion(paired, gap, classes, margin),
        sentence="",
        gap=gap,
        margin=margin,
        p_value=tests.p_value,
        test=paired.test_name,
        measured=measured,
        bootstrap=bootstrap,
        wilcoxon_p=tests.wilcoxon_p,
        mcnemar_p=tests.mcnemar_p,
        reasons=tests.reasons,
        n_tasks=len(tasks.unit) if tasks else 0,
        n_units=tasks.n_units if tasks else 0,
        better=int((differences > 0).sum()),
        worse=int((differences < 0).sum()),
        same=int((differences == 0).sum()),
        worst_losses=_worst_losses(study, differences),
        agents=tuple(runs.agent(side) for side in range(n_sides)),
        pass_at_k_gap={} if single_agent else runs.gaps(all_pass=False),
        pass_hat_k_gap={} if single_agent else runs.gaps(all_pass=True),
        segments=tuple(_segments(paired, segment_column)),
        metrics=tuple(compare_column(paired, column) for column in numeric_columns),
        classes=classes,
        warnings=(*comparison_warnings(paired), *runs.warnings()),
        _tasks=LazyFrame(partial(_tasks_frame, paired)),
    )


def _is_single_agent(paired: PairedGap) -> bool:
    return paired.pair[0] == paired.pair[1]


def _conclusion(
    paired: PairedGap, gap: Estimate, classes: Sequence[ClassComparison], margin: float | None
) -> Conclusion:
    """With categories, the agents differ if some class does, and are equivalent if all are."""
    if paired.judge_setups_differ:
        return "not_known_yet"
    if any(each.differs for each in classes):
        return "different"
    if gap.side:
        return "better" if gap.side > 0 else "worse"
    # If one agent's labels contradict the judge, its own gap cannot show equivalence.
    judge_is_contradicted = paired.n_contradicted and not paired.corrected_view
    if margin is None or judge_is_contradicted or _is_single_agent(paired):
        return "not_known_yet"
    gaps = [each.gap for each in classes] or [gap]
    return "equivalent" if all(each.within(margin) for each in gaps) else "not_known_yet"


class PValues(NamedTuple):
    """A comparison's p-values and, by field name, the reason for each that is `None`."""

    p_value: float | None
    wilcoxon_p: float | None
    mcnemar_p: float | None
    reasons: dict[str, str]

    @classmethod
    def undefined(cls, reason: str) -> "PValues":
        """No test is possible."""
        return cls(None, None, None, dict.fromkeys(("p_value", "wilcoxon_p", "mcnemar_p"), reason))


def _tests(paired: PairedGap) -> PValues:
    if _is_single_agent(paired):
        return PValues.undefined("there is one agent")
    if paired.study.finite_population:
        no_tests = PValues.undefined(TASKS_ARE_FIXED)
        if paired.p_value is not None:
            del no_tests.reasons["p_value"]
        return no_tests._replace(p_value=paired.p_value)
    if paired.classes and paired.p_value is not None:
        reasons = dict.fromkeys(("wilcoxon_p", "mcnemar_p"), "categories are tested class by class")
        return PValues(paired.p_value, None, None, reasons)
    if not paired.scored:
        return PValues.undefined(NO_SCORED_TASK)
    if paired.scored.n_units < 2:
        return PValues.undefined(ONE_UNIT)
    reasons = {}
    if paired.p_value is None:
        reasons["p_value"] = "the gap is undefined"
    if paired.scored.is_weighted:
        reasons |= dict.fromkeys(("wilcoxon_p", "mcnemar_p"), "it takes tasks of equal weight")
        return PValues(paired.p_value, None, None, reasons)
    wilcoxon_p = paired.scored.wilcoxon()
    mcnemar_p = paired.scored.sign_test() if paired.has_one_run else None
    if wilcoxon_p is None:
        reasons["wilcoxon_p"] = "no task differs"
    if mcnemar_p is None:
        reasons["mcnemar_p"] = "it takes one pass or fail for each task"
    return PValues(paired.p_value, wilcoxon_p, mcnemar_p, reasons)


def _worst_losses(study: Study, differences: Floats) -> tuple[TaskLoss, ...]:
    losses = np.flatnonzero(differences < 0)
    weighted = differences[losses] * study.design.task_weight(losses)
    worst = losses[np.argsort(weighted, kind="stable")[:N_WORST_LOSSES]]
    names, span = study.data.items.task.names, study.verdict_outcome.span
    return tuple(TaskLoss(names[task], float(differences[task] * span)) for task in worst)


def _segments(paired: PairedGap, column: str | None) -> Iterator[SegmentComparison]:
    """The gap within each value of a column and, for categories, each class."""
    if not column or _is_single_agent(paired):
        return
    study = paired.study
    segments = segment_masks(study.covariates, column, study.in_scope)
    simultaneous = bonferroni_level(study.confidence, len(segments))
    for name, keep in segments.items():
        segment = paired.within(keep)
        n_tasks = segment.agents.n_shared
        if segment.classes:
            for class_, each in segment.classes.items():
                gap = each.estimate(study.confidence)
                yield SegmentComparison(name, n_tasks, gap, worse=False, class_=class_)
        else:
            worse = segment.estimate(simultaneous).below(0)
            yield SegmentComparison(name, n_tasks, segment.estimate(study.confidence), worse)


def _classes(paired: PairedGap) -> tuple[ClassComparison, ...]:
    """For categories, each class's share for the two agents, and the gap in it."""
    confidence = paired.study.confidence
    simultaneous = bonferroni_level(confidence, len(paired.classes))
    return tuple(
        ClassComparison(
            class_=name,
            baseline=_class_share(each, BASELINE),
            candidate=_class_share(each, CANDIDATE),
            gap=each.estimate(confidence),
            measured=each.measured(confidence),
            differs=bool(each.estimate(simultaneous).side),
        )
        for name, each in paired.classes.items()
    )


def _class_share(paired: PairedGap, side: int) -> Estimate:
    confidence = paired.study.confidence
    if paired.corrected_view is None:
        return paired.agents.compared[side].measured.confidence_interval(confidence, PROPORTION)
    return paired.corrected_view.across_designs(
        lambda estimator: estimator.pair(*paired.pair).compared[side].corrected_rate(confidence)
    )


def compare_column(paired: PairedGap, column: str) -> ColumnComparison:
    """The paired difference in a numeric column of the verdicts, such as cost."""
    items, column = paired.study.data.items, column.strip().lower()
    if items.pairwise:
        raise InputError(
            "{column} cannot be compared: a pair's row is about both agents.", column=quoted(column)
        )
    items.table.require(column)
    cells = numeric_column(items.table, column)
    task_means, tasks = paired.column_differences(mean_by(items.item_of_row, cells, len(items)))
    if tasks is None:
        undefined = Estimate.undefined("no task has it for both agents")
        return ColumnComparison(column, 0, None, None, undefined)
    on_both = ~np.isnan(task_means[0] + task_means[1])
    baseline, candidate = (means[on_both] for means in task_means)

    study = paired.study
    difference = tasks.t_interval(study.confidence)
    is_indicator = np.isin(cells[~np.isnan(cells)], (0, 1)).all()
    if difference.reason == NO_SPREAD or is_indicator:
        # Tasks that differ may be too rare to have been seen, and could differ by a whole value.
        values, step = np.concatenate([baseline, candidate]), 1.0
        if difference.reason == NO_SPREAD and values.any():
            step = float(max(np.abs(values).max(), np.ptp(values)))
        in_steps = (task_means[1] - task_means[0]) / step
        widened = difference_interval(in_steps, study.design, study.confidence)
        assert widened is not None
        difference = widened.scaled(step)
    before, after = np.average([baseline, candidate], axis=1, weights=tasks.weight).tolist()
    return ColumnComparison(column, len(tasks.unit), before, after, difference)


def comparison_warnings(paired: PairedGap) -> Iterator[Notice]:
    """Warnings on what the comparison leaves out or assumes."""
    study, agents = paired.study, paired.agents
    yield from study.data.notices
    yield from study.sampling.notices
    yield from study.annotator_warnings()
    for domain in agents.domains:
        if n_unshared := domain.n_tasks - agents.n_shared:
            message = Message(
                "Left out, as only {agent} ran them: {tasks}.",
                agent=domain.name,
                tasks=count(n_unshared, "task"),
            )
            yield Notice("unshared_tasks", message)
    yield from _unscored_warnings(paired)
    if paired.corrected_view:
        return
    if paired.n_contradicted:
        message = Message(
            "Only one agent has labels, and {n:,} of them differ from the judge. Label the other "
            "agent too, so that the gap can be corrected.",
            n=paired.n_contradicted,
        )
        yield Notice("labels_for_one_agent", message)
    message = Message(
        "The grader is unchecked: without labels for both agents, any tilt is in the gap."
    )
    yield Notice("unchecked_grader", message)


def _unscored_warnings(paired: PairedGap) -> Iterator[Notice]:
    n_unscored = {
        domain.name: len(domain.items) - len(domain.scored.items)
        for domain in paired.agents.compared
    }
    counts = [f"{n:,} of {agent}" for agent, n in n_unscored.items() if n]
    if not counts:
        return
    message = Message("Unscored runs: {counts}. Intervals allow for them.", counts=listing(counts))
    yield Notice("unscored", message)
    if len(paired.study.judges) > 1:
        message = Message(
            "A run is unscored unless every judge scored it. Choose judges with `judge`."
        )
        yield Notice("unscored_by_some", message)


def _tasks_frame(paired: PairedGap) -> pd.DataFrame:
    """A row for each shared task, and for categories each class, on the judge's scale."""
    if paired.classes:
        parts = [
            _tasks_frame(each).assign(**{"class": name}) for name, each in paired.classes.items()
        ]
        return pd.concat(parts, ignore_index=True)
    domains, scale = paired.agents.compared, paired.study.verdict_outcome.scale or Scale()
    sides = ["candidate"] if paired.study.data.items.pairwise else ["baseline", "candidate"]
    table = pd.DataFrame({"task": paired.study.data.items.task.names})
    for side, domain in zip(sides, domains, strict=True):
        table[side] = scale.low + scale.span * domain.task_scores
        table[f"{side}_runs"] = domain.runs_by_task
    table["difference"] = scale.span * paired.differences()
    if (weight := paired.study.data.items.task_weight) is not None:
        table["weight"] = (weight / weight.sum()).round(15)
    return table[domains[0].has_task].reset_index(drop=True)
