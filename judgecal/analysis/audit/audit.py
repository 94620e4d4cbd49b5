"""Audit the people, where there are labels and no verdicts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Unpack, get_args

import numpy as np

from judgecal.analysis.audit.agreement import AnnotatorAgreement
from judgecal.analysis.audit.annotators import AnnotatorPanel, contested_records, contradicted_items
from judgecal.analysis.audit.causes import BiasChecks
from judgecal.analysis.audit.corrected import label_efficiency, ranking
from judgecal.analysis.audit.disagreements import MAX_LISTED, all_disagreements
from judgecal.analysis.audit.judge import audit_judge
from judgecal.analysis.audit.judge_selection import compare_judges
from judgecal.analysis.audit.notices import audit_notices, held_out_notices
from judgecal.analysis.audit.pass_marks import AUTO, with_best_pass_marks, with_cv_inflation
from judgecal.analysis.audit.slices import slices
from judgecal.checks import confidence_level, one_of, proportion
from judgecal.data.covariates import Covariates, with_text_hashes
from judgecal.data.dataset import Dataset, with_holdout
from judgecal.data.labels import Split
from judgecal.data.options import LabelOptions
from judgecal.data.outputs import read_outputs
from judgecal.estimation.combined import CombinedEstimator, combine_judges
from judgecal.estimation.study import Study, select_agents_and_pairs
from judgecal.ingest.datasets import build_datasets
from judgecal.ingest.inputs import (
    EarlierSources,
    VerdictSources,
    labels_only_tables,
    read_earlier_labels,
    read_tables,
)
from judgecal.ingest.tables import TableSource
from judgecal.messages import AmbiguousError, InputError, Notice
from judgecal.results.audit import (
    MIXED_KIND,
    AgentHeadline,
    Audit,
    ClassHeadline,
    CriteriaAudit,
    CriteriaLabelAudit,
    GapHeadline,
    LabelAudit,
    Thresholds,
)
from judgecal.results.base import LazyFrame, frame
from judgecal.results.graded import outcome_fields
from judgecal.results.judge import JudgeAudit
from judgecal.results.provenance import recorded

NO_VERDICTS = Notice(
    "no_verdicts",
    "No column holds a judge's verdicts. If one does, name it with "
    "`source(columns={'verdict': 'NAME'})`.",
)


def audit_labels(studies: list[Study]) -> LabelAudit | CriteriaLabelAudit:
    """How well the people agree on each criterion."""
    audits = [_audit_label_criterion(study) for study in studies]
    if not any(audit.people.n_outputs for audit in audits):
        table = studies[0].data.items.table
        raise InputError(
            f"{table.name} has no 'verdict' column, and no output that two people labelled. Its "
            f"columns are {table.column_list}. Give the judge's file before it, or name the "
            "judge's column with `source(columns={'verdict': 'NAME'})`."
        )
    return audits[0] if len(audits) == 1 else CriteriaLabelAudit(label_audits=tuple(audits))


def _audit_label_criterion(study: Study) -> LabelAudit:
    about_a_judge = ("skipped_labels", "half_done")
    notices = [notice for notice in study.data.notices if notice.code not in about_a_judge]
    if n_held_out := int((~study.reportable).sum()):
        message = f"Held out, and so not among the outputs that people split on: {n_held_out:,}."
        notices.append(Notice("held_out", message))
    return LabelAudit(
        **outcome_fields(study.label_outcome, study.label_outcome),
        criterion=study.data.criterion,
        confidence=study.confidence,
        n_labelled=len(study.labelled_items),
        people=AnnotatorAgreement(replace(study, judges=[])).overall(),
        warnings=(*notices, NO_VERDICTS),
        _split_on=LazyFrame(
            lambda: frame(contested_records(study, AnnotatorPanel(study).split_on(), []))
        ),
    )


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
    epsilon: float | str = 0.1,
    **options: Unpack[LabelOptions],
) -> Audit | CriteriaAudit | LabelAudit | CriteriaLabelAudit:
    """Say whether each judge can be trusted, whom it favours, and what the real gaps are.

    Args:
        verdicts: The judges' verdicts: a path or a DataFrame. To compare judges, a list of
            these or a mapping by name. Labels alone give the agreement among the people.
        labels: People's labels. Without it, the `label` column of `verdicts` is used, if any.
        judge: Audit only these judges.
        agent: Audit only these agents.
        baseline: Compare every agent with this one, instead of every pair.
        outputs: The texts, for the check on length and to read beside disagreements.
        earlier: Files of labels on earlier outputs, oldest first. Each label counts for every
            output with its task and its text.
        by: A column to slice by.
        family: Model families by agent or judge, where the name does not tell.
        split: `holdout` for the held-out labels alone, `tune` for the others, or `all`. By
            default the held-out ones correct the agents' figures, and count for no judge.
        holdout: The share of tasks to hold out, if the labels have no `split` column.
        confidence: The level of every interval.
        min_s_minus_f: The least s − f that a trusted judge must be shown to have.
        max_favour: The most that a trusted judge may favour an agent.
        max_offset: The furthest that a trusted judge's rate may lie from the people's.
        epsilon: How much more often a person may win, in the test of a judge against people.
        options: See `LabelOptions`.

    Returns:
        An `Audit`, or with several criteria a `CriteriaAudit` that holds one for each. For labels
        alone, a `LabelAudit` or a `CriteriaLabelAudit`.

    Raises:
        InputError: If a table or a setting cannot be used.

    References:
        Särndal, Swensson and Wretman (1992), Model Assisted Survey Sampling, for post-stratified
        and difference estimators. Korn and Graubard (1998), for the intervals of rates.
        Krippendorff (2011), Computing Krippendorff's Alpha-Reliability. Calderon, Reichart and
        Dror (2025), The Alternative Annotator Test for LLM-as-a-Judge.

    Example:
        >>> table = pd.DataFrame({
        ...     "task": range(6),
        ...     "verdict": ["pass", "pass", "pass", "pass", "fail", "fail"],
        ...     "label": ["pass", "pass", "pass", "fail", "fail", "fail"],
        ... })
        >>> [judge] = judgecal.audit(table).judges
        >>> judge.counts.agree, judge.counts.n, judge.status
        (5, 6, 'unproven')
    """
    level = confidence_level(confidence)
    thresholds = Thresholds.read(
        {"min_s_minus_f": min_s_minus_f, "max_favour": max_favour, "max_offset": max_offset}
    )
    one_of(split, "`split`", get_args(Split))
    asked = _AuditSettings(
        by, split, proportion(epsilon, "`epsilon`"), options.get("pass_at") == AUTO
    )
    options = options | {"pass_at": None} if asked.picks_pass_mark else options
    texts, notices = (None, []) if outputs is None else read_outputs(outputs)
    judged, labelled = read_tables(verdicts, labels)
    before = read_earlier_labels(earlier, judged, texts)
    if before or "text_hash" in labelled:
        judged, labelled = with_text_hashes(judged, labelled, texts)
    labels_alone = labels is None and "verdict" not in judged and "label" in judged
    if labels_alone:
        judged, labelled = labels_only_tables(verdicts, judged)

    def study_of(data: Dataset) -> Study:
        data = with_holdout(replace(data, notices=(*data.notices, *notices)), holdout)
        study = Study.from_options(
            data, *select_agents_and_pairs(data, agent, baseline), judge, options, level
        )
        covariates = Covariates(data, texts, family or {})
        return replace(study, covariates=covariates, thresholds=thresholds)

    criteria = build_datasets(
        judged, labelled, options, judge, earlier=before, any_scales=asked.picks_pass_mark
    )
    studies = list(map(study_of, criteria))
    if labels_alone:
        return audit_labels([study.in_split(split) for study in studies])
    if asked.picks_pass_mark and not any(study.verdict_outcome.scale for study in studies):
        raise InputError("`pass_at='auto'` needs a judge that gives scores. Leave it out.")
    audits = [_audit_criterion(study, asked) for study in studies]
    if len(audits) == 1:
        return audits[0]
    kinds = {each.kind for each in audits}
    return CriteriaAudit(
        kind=kinds.pop() if len(kinds) == 1 else MIXED_KIND, criteria=tuple(audits)
    )


class _AuditSettings(NamedTuple):
    by: str | None
    split: Split | None
    epsilon: float
    picks_pass_mark: bool


def _without_held_out(study: Study, split: Split | None) -> Study:
    """Unless they are asked for, held-out labels reach no figure by which a judge is chosen."""
    is_held = study.data.labels.held_out
    if split or not is_held.any():
        return study
    if is_held.all():
        doubt = "Every label is held out, and so is kept for the last check of a judge."
        raise AmbiguousError(doubt, [{"split": "holdout"}])
    return study.with_votes(~is_held)


def _judges(study: Study, marks: Mapping[int, float], epsilon: float) -> dict[int, JudgeAudit]:
    causes, everyone, audits = BiasChecks(study), AnnotatorPanel(study), {}
    for judge in study.judges:
        fair = study.without_examples([judge])
        panel = everyone if fair is study else AnnotatorPanel(fair)
        audits[judge] = replace(
            audit_judge(study, judge, study.thresholds, causes),
            pass_at=marks.get(judge),
            against_people=panel.against_people(judge, epsilon),
            beside_people=panel.beside_people(judge),
        )
    return audits


def _audit_criterion(whole: Study, asked: _AuditSettings) -> Audit:
    """Audit one criterion."""
    marks: dict[int, float] = {}
    if asked.picks_pass_mark and whole.verdict_outcome.scale:
        whole, marks = with_best_pass_marks(whole, asked.split)
    study = whole.in_split(asked.split)
    tuning = _without_held_out(study, asked.split)
    if marks and asked.split != "holdout":
        tuning = with_cv_inflation(tuning)
    data, items, by_judge = study.data, study.items, _judges(tuning, marks, asked.epsilon)
    judges, doubted = tuple(by_judge.values()), contradicted_items(tuning)
    n_held_out = len(study.labelled_items) - len(tuning.labelled_items)
    headline, people = combine_judges(study, tuning), AnnotatorAgreement(study)
    return Audit(
        **outcome_fields(study.label_outcome, study.verdict_outcome),
        criterion=data.criterion,
        pass_at=data.pass_at,
        label_pass_at=data.label_pass_at,
        confidence=study.confidence,
        thresholds=study.thresholds,
        labels_drawn=study.sampling.method,
        drawn_by=study.sampling.judge,
        label_source=data.labels.source,
        unit="cluster" if "cluster" in data.items.table else "task",
        n_units=int(np.count_nonzero(np.bincount(data.items.cluster[items]))),
        n_tasks=int(np.count_nonzero(np.bincount(data.items.task.codes[items]))),
        n_labelled=len(study.labelled_items),
        split=(asked.split or "tune") if whole.data.labels.held_out.any() else None,
        n_held_out=n_held_out,
        headline_judges=headline.judges,
        opponent=data.items.common_opponent(),
        agents=tuple(_agents(study, headline, people)),
        gaps=tuple(_gaps(study, headline, people)),
        ranking=ranking(study, headline.estimator),
        precision=label_efficiency(study, headline),
        people=people.overall(),
        judges=judges,
        side_by_side=compare_judges(tuning, by_judge),
        n_second_look=len(doubted),
        second_look=tuple(contested_records(tuning, doubted[:MAX_LISTED], tuning.judges)),
        sliced_by=asked.by,
        slices=tuple(slices(tuning, headline, asked.by)) if asked.by else (),
        warnings=(*data.notices, *audit_notices(study, judges), *held_out_notices(n_held_out)),
        _disagreements=LazyFrame(partial(all_disagreements, tuning)),
    )


def _agents(
    study: Study, headline: CombinedEstimator, people: AnnotatorAgreement
) -> Iterator[AgentHeadline]:
    for agent in study.agents:
        domain = headline.estimator.main.domain(agent)
        yield AgentHeadline(
            agent=domain.name,
            n_outputs=len(domain.items),
            n_labelled=domain.n_labelled,
            corrected=headline.estimator.corrected_rate(agent, study.confidence),
            people_agreement=people.agreement(domain.items[domain.labelled]),
            classes=tuple(
                ClassHeadline(name, estimator.corrected_rate(agent, study.confidence))
                for name, estimator in headline.classes.items()
            ),
        )


def _gaps(
    study: Study, headline: CombinedEstimator, people: AnnotatorAgreement
) -> Iterator[GapHeadline]:
    names, items = study.data.agents, study.data.items
    corrected = headline.estimator.corrected_gaps(study.pairs, study.confidence)
    by_class = {
        name: e.corrected_gaps(study.pairs, study.confidence)
        for name, e in headline.classes.items()
    }
    for i, (first, second) in enumerate(study.pairs):
        agreement = people.agreement(items.for_pair(first, second)) if items.pairwise else None
        classes = tuple(ClassHeadline(name, gaps[i]) for name, gaps in by_class.items())
        yield GapHeadline(names[first], names[second], corrected[i], agreement, classes)
