"""`judgecal.audit`: audit judges against people's labels, and correct the gaps that they report.

`audit` checks the settings and makes a `Study` of each criterion. `_audit_criterion` then takes
the steps of one audit, each of which has its own module in this package.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, cast, get_args

from judgecal.analysis.audit import corrected, disagreements, pass_marks
from judgecal.analysis.audit.annotators import AnnotatorPanel
from judgecal.analysis.audit.disagreements import listed_images
from judgecal.analysis.audit.judge import allowing_for_pass_mark, audit_judges
from judgecal.analysis.audit.judge_selection import compare_judges
from judgecal.analysis.audit.notices import audit_notices, label_audit_notices
from judgecal.analysis.audit.slices import slices
from judgecal.analysis.looks import look_record
from judgecal.analysis.next_sheet import next_sheet_fields
from judgecal.analysis.plausible_scales import require_plausible_s_minus_f, require_same_answer
from judgecal.analysis.plausible_weights import Answer, require_known_weights
from judgecal.checks import check_choice, parse_confidence, parse_proportion
from judgecal.data.covariates import Covariates
from judgecal.data.dataset import with_holdout
from judgecal.data.labels import Split
from judgecal.data.options import LabelOptions, PartsOf, Rollup, stated_options
from judgecal.estimation.combined import combine_judges
from judgecal.estimation.study import Study, select_agents_and_pairs
from judgecal.ingest.datasets import datasets_from
from judgecal.ingest.inputs import EarlierSources, Inputs, VerdictSources, read_inputs
from judgecal.ingest.project import ProjectSource
from judgecal.ingest.tables import TableSource
from judgecal.messages import AmbiguousError, InputError, Message, Option
from judgecal.results.audit import (
    MIXED_KIND,
    Audit,
    CriteriaAudit,
    CriteriaLabelAudit,
    LabelAudit,
    Thresholds,
)
from judgecal.results.base import LazyFrame, records_frame
from judgecal.results.graded import outcome_fields
from judgecal.results.judge import JudgeAudit
from judgecal.results.provenance import recorded
from judgecal.sampling.tasks import count_tasks
from judgecal.stats.arrays import unique_inverse


@dataclass(frozen=True)
class _AuditSettings:
    """The checked settings that a `Study` does not hold. `audit` describes them."""

    thresholds: Thresholds
    split: Split | None
    epsilon: float
    by: str | None
    auto_pass_mark: bool


@recorded("verdicts", "labels", "outputs", "earlier")
def audit(
    verdicts: VerdictSources,
    labels: TableSource | None = None,
    *,
    judge: str | Sequence[str] | None = None,
    agent: str | Sequence[str] | None = None,
    baseline: str | None = None,
    outputs: TableSource | None = None,
    earlier: EarlierSources = None,
    by: str | None = None,
    family: Mapping[str, str] | None = None,
    split: Split | None = None,
    holdout: float | str | None = None,
    confidence: float | str = 0.95,
    min_s_minus_f: float | str = Thresholds.min_s_minus_f,
    max_favour: float | str = Thresholds.max_favour,
    max_offset: float | str = Thresholds.max_offset,
    min_agreement: float | str | None = None,
    min_kappa: float | str | None = None,
    min_s: float | str | None = None,
    max_f: float | str | None = None,
    epsilon: float | str = 0.1,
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
) -> Audit:
    """Say whether each judge can be trusted, whom it favours, and what the real gaps are.

    Args:
        verdicts: The judges' verdicts: a path, a DataFrame, a list of dicts, a dict of columns, a
            Series or an array. `source` names a table's columns. To compare judges, a list of
            tables or a mapping by name. Labels alone give the agreement among the people.
        labels: People's labels. Two Series are matched by index, and arrays by position.
            Without it, the `label` column of `verdicts` is used, if any.
        judge: Audit only these judges.
        agent: Audit only these agents.
        baseline: Compare every agent with this one, instead of every pair.
        outputs: The texts, for the check on length and to read beside disagreements.
        by: A column to slice by.
        family: Model families by agent or judge, where the name does not tell.
        split: `holdout` for the held-out labels alone, `tune` for the others, or `all`. By
            default the held-out ones correct the agents' figures, but do not assess any judge.
        holdout: The share of tasks to hold out, if the labels have no `split` column.
        min_s_minus_f: The lowest s − f that a trusted judge must be shown to have.
        max_favour: The most that a trusted judge may favour an agent.
        max_offset: The furthest that a trusted judge's rate may lie from the people's.
        min_agreement: The lowest agreement that a trusted judge must also be shown to have.
        min_kappa: The same for kappa.
        min_s: The same for s, the true positive rate.
        max_f: The highest f, the false positive rate, that a trusted judge may have.
        epsilon: How much more often a person may win, in the alternative annotator test.

    Returns:
        An `Audit`, with its `status`, `judge` and `corrected`. With several criteria it is a
        `CriteriaAudit`, which holds one for each: `audit["tone"]`. For labels alone it is a
        `LabelAudit` or a `CriteriaLabelAudit`. A type checker takes it for an `Audit`.

    Raises:
        InputError: If a table or a setting cannot be used.

    References:
        Särndal, Swensson and Wretman (1992), Model Assisted Survey Sampling, for post-stratified
        and difference estimators. Korn and Graubard (1998), for the intervals of rates.
        Krippendorff (2011), Computing Krippendorff's Alpha-Reliability. Calderon, Reichart and
        Dror (2025), The Alternative Annotator Test for LLM-as-a-Judge.

    Example:
        >>> verdicts = ["pass", "pass", "pass", "pass", "fail", "fail"]
        >>> labels = ["pass", "pass", "pass", "fail", "fail", "fail"]
        >>> audit = judgecal.audit(verdicts, labels)
        >>> audit.status, audit.corrected.value
        ('unproven', 0.5)
    """
    options = stated_options(locals())
    level = parse_confidence(confidence)
    check_choice(split, "`split`", get_args(Split))
    settings = _AuditSettings(
        thresholds=Thresholds.read(
            {
                "min_s_minus_f": min_s_minus_f,
                "max_favour": max_favour,
                "max_offset": max_offset,
                "min_agreement": min_agreement,
                "min_kappa": min_kappa,
                "min_s": min_s,
                "max_f": max_f,
            }
        ),
        split=split,
        epsilon=parse_proportion(epsilon, "`epsilon`"),
        by=by,
        auto_pass_mark=options.get("pass_at") == pass_marks.AUTO,
    )
    if settings.auto_pass_mark:  # Read the scores uncut. Their marks are chosen later.
        options["pass_at"] = None

    read = partial(
        read_inputs, labels=labels, earlier=earlier, outputs=outputs, allow_labels_only=True
    )
    inputs = read(verdicts)

    def read_studies(options: LabelOptions, inputs: Inputs = inputs) -> Iterator[Study]:
        for dataset in datasets_from(inputs, options, judge, any_scales=settings.auto_pass_mark):
            data = replace(dataset, notices=(*dataset.notices, *inputs.output_notices))
            data = with_holdout(data, holdout)
            agents, pairs = select_agents_and_pairs(data, agent, baseline)
            study = Study.from_options(data, agents, pairs, judge, options, level)
            yield replace(study, covariates=Covariates(data, inputs.outputs, family or {}))

    def statuses_with(scales: dict[str, Any]) -> list[str]:
        [study] = read_studies(cast(LabelOptions, options | scales))
        return _statuses(_audit_criterion(study, settings))

    def answer_with(tables: VerdictSources) -> Answer:
        return _answer([_audit_criterion(s, settings) for s in read_studies(options, read(tables))])

    studies = list(read_studies(options))
    if inputs.labels_only:
        return cast(Audit, _audit_labels([study.in_split(split) for study in studies]))
    if settings.auto_pass_mark and not any(study.verdict_outcome.scale for study in studies):
        raise InputError("`pass_at='auto'` needs a judge that gives scores. Leave it out.")
    audits = tuple(_audit_criterion(study, settings) for study in studies)
    if not settings.auto_pass_mark:
        criteria, statuses = [study.data for study in studies], list(map(_statuses, audits))
        for data, each in zip(criteria, audits, strict=True):
            require_plausible_s_minus_f(data, _highest_trusted_s_minus_f(each), len(criteria))
        require_same_answer(criteria, statuses, statuses_with, "judge's status")
    require_known_weights(verdicts, studies[0].data, _answer(audits), answer_with)
    if len(audits) == 1:
        return audits[0]
    kinds = {each.kind for each in audits}
    kind = kinds.pop() if len(kinds) == 1 else MIXED_KIND
    return cast(Audit, CriteriaAudit(kind=kind, criteria=audits))


def _statuses(audit: Audit) -> list[str]:
    return [judge.status for judge in audit.judges]


def _highest_trusted_s_minus_f(audit: Audit) -> float:
    trusted = [judge for judge in audit.judges if judge.status == "trusted"]
    return max((a.s_minus_f.value or 0 for judge in trusted for a in judge.agents), default=0)


def _answer(audits: Sequence[Audit]) -> Answer:
    """The judges' statuses and who leads whom, with every rate and gap, corrected and not."""
    judges = [judge for each in audits for judge in each.judges]
    gaps = [gap.corrected for each in audits for gap in each.gaps]
    gaps += [gap.measured for judge in judges for gap in judge.gaps]
    rates = [agent.corrected for each in audits for agent in each.agents]
    rates += [agent.measured for judge in judges for agent in judge.agents]
    return Answer((list(map(_statuses, audits)), [gap.side for gap in gaps]), rates + gaps)


def _audit_criterion(study: Study, settings: _AuditSettings) -> Audit:
    """The steps of one audit."""
    look = look_record(study)

    # 1. If asked to, choose each judge's pass mark and cut its scores there.
    marks: dict[int, float] = {}
    if settings.auto_pass_mark and study.verdict_outcome.scale:
        study, marks = pass_marks.with_best_pass_marks(study, settings.split)

    # 2. Choose the labels. `study` corrects the agents' figures, and `judging` assesses the judges.
    has_held_out, is_labelled = study.data.labels.held_out.any(), study.data.labelled
    all_splits, study = study, study.in_split(settings.split)
    judging = _for_judging(study, settings.split, has_picked_marks=bool(marks))
    n_held_out = len(study.labelled_items) - len(judging.labelled_items)

    # 3. Audit each judge, and compare them.
    by_judge = audit_judges(judging, settings.thresholds, settings.epsilon, is_labelled)
    if pass_marks.lacks_pass_mark(study):
        by_judge = {
            judge: _with_best_pass_mark(each, replace(all_splits, judges=[judge]), settings)
            for judge, each in by_judge.items()
        }
    judges = tuple(replace(each, pass_at=marks.get(judge)) for judge, each in by_judge.items())
    comparison = compare_judges(judging, by_judge)

    # 4. Correct the agents' rates, gaps and ranks, with all the judges together.
    combined, panel = combine_judges(study, choosing_on=judging), AnnotatorPanel(study)
    agents = corrected.corrected_agents(study, combined, panel)
    gaps = corrected.corrected_gaps(study, combined, panel)
    ranking = corrected.corrected_ranking(study, combined.estimator)
    segments = slices(judging, combined, settings.by) if settings.by else ()

    # 5. Check the labels: how well people agree, and which labels every judge contradicts.
    people = panel.summary()
    contradicted = disagreements.contradicted_items(judging)
    second_look = disagreements.contested_records(
        judging, contradicted[: disagreements.MAX_LISTED], judging.judges
    )

    data = study.data
    return Audit(
        **outcome_fields(study.label_outcome, study.verdict_outcome),
        rollup=data.items.rollup,
        criterion=data.criterion,
        pass_at=data.pass_at,
        label_pass_at=data.label_pass_at,
        confidence=study.confidence,
        finite_population=study.finite_population,
        thresholds=settings.thresholds,
        labels_drawn=study.sampling.method,
        drawn_by=study.sampling.judge,
        label_source=data.labels.source,
        unit="cluster" if "cluster" in data.items.table else "task",
        n_units=len(unique_inverse(study.design.clusters(study.items))[0]),
        n_tasks=count_tasks(data.items, study.items),
        n_labelled=len(study.labelled_items),
        split=(settings.split or "tune") if has_held_out else None,
        n_held_out=n_held_out,
        look=look,
        **next_sheet_fields(study),
        headline_judges=combined.judges,
        opponent=data.items.common_opponent(),
        agents=agents,
        gaps=gaps,
        ranking=ranking,
        precision=corrected.label_efficiency(study, combined),
        people=people,
        judges=judges,
        side_by_side=comparison,
        n_second_look=len(contradicted),
        second_look=second_look,
        sliced_by=settings.by,
        slices=segments,
        images=listed_images(study, judges),
        warnings=tuple(audit_notices(study, judges, n_held_out)),
        _disagreements=LazyFrame(partial(disagreements.all_disagreements, judging)),
    )


def _for_judging(study: Study, split: Split | None, *, has_picked_marks: bool) -> Study:
    """The study that assesses the judges, from the study of a split."""
    judging = study if split else _without_held_out(study)
    is_cross_validated = has_picked_marks and split != "holdout"
    return pass_marks.with_cv_inflation(judging) if is_cross_validated else judging


def _with_best_pass_mark(audit: JudgeAudit, study: Study, settings: _AuditSettings) -> JudgeAudit:
    """The audit of a study's only judge, which gives scores, allowing for a pass mark on them."""
    if audit.status == "trusted":
        return audit
    try:
        cut, marks = pass_marks.with_best_pass_marks(study, settings.split)
    except InputError:  # The labels are too few, or too alike, to pick one.
        return audit
    at_mark = _for_judging(cut.in_split(settings.split), settings.split, has_picked_marks=True)
    [mark] = marks.values()
    return allowing_for_pass_mark(audit, at_mark, mark, settings.thresholds, study.data.labelled)


def _without_held_out(study: Study) -> Study:
    """The study without its held-out labels, which must not influence the choice of a judge."""
    held_out = study.data.labels.held_out
    if not held_out.any():
        return study
    if held_out.all():
        problem = Message("Every label is held out, and so is kept for the last check of a judge.")
        raise AmbiguousError(problem, [{"split": "holdout"}])
    return study.with_votes(~held_out)


# Labels without verdicts


def _audit_labels(studies: Sequence[Study]) -> LabelAudit | CriteriaLabelAudit:
    """How well the people agree with each other, on each criterion."""
    audits = tuple(map(_audit_label_criterion, studies))
    if not any(each.people.n_outputs for each in audits):
        table = studies[0].data.items.table
        raise InputError(
            "{table} has no 'verdict' column, and no output that two people labelled. Its columns "
            "are {columns}. Give the judge's file before it, or name the judge's column with "
            "{option}.",
            option=Option("columns", {"verdict": "NAME"}, of_source=True),
            table=table.name,
            columns=table.column_list,
        )
    return audits[0] if len(audits) == 1 else CriteriaLabelAudit(label_audits=audits)


def _audit_label_criterion(study: Study) -> LabelAudit:
    panel = AnnotatorPanel(study)
    return LabelAudit(
        **outcome_fields(study.label_outcome, study.label_outcome),
        rollup=study.data.items.rollup,
        criterion=study.data.criterion,
        confidence=study.confidence,
        n_labelled=len(study.labelled_items),
        people=panel.summary(),
        warnings=tuple(label_audit_notices(study)),
        _split_on=LazyFrame(
            lambda: records_frame(disagreements.contested_records(study, panel.split_items()))
        ),
    )
