"""A result's standings: its corrected figures beside the judges' own, for a spreadsheet or a paper.

Audits, comparisons, corrections and monitors all reduce to `StandingsTable`, from which the
DataFrame, the CSV and the LaTeX are made.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from judgecal.formatting import PERCENT, POINTS, NumberFormat
from judgecal.messages import InputError, listing
from judgecal.report.audit.common import agent_rows, judge_name
from judgecal.report.layouts.monitor import series_by_subject
from judgecal.report.phrases import sentences
from judgecal.results.audit import Audit, CriteriaAudit
from judgecal.results.base import Result
from judgecal.results.comparison import Comparison
from judgecal.results.correction import BatchCorrection, Correction
from judgecal.results.findings import AgentRank
from judgecal.results.monitor import Monitor, PeriodFigures, WatchedSubject
from judgecal.results.summaries import Demo
from judgecal.stats.intervals import Estimate

STANDINGS_COLUMNS = (
    *("criterion", "judge", "baseline", "candidate", "agent", "opponent", "class"),
    *("segment", "period"),
    *("figure", "corrected", "corrected_low", "corrected_high", "confidence"),
    *("rank", "best_rank", "worst_rank", "n_labelled", "why_not_corrected"),
)
"""The order of the frame's columns. A result has only those that apply to it."""
MEASURED_BY = "measured_by_"
"""After those comes a column for each judge, whose name starts with this."""
INTEGER_COLUMNS = ("rank", "best_rank", "worst_rank", "n_labelled")
NO_LABELS = Estimate.undefined("there are no labels")
NOT_AUDITED = Estimate.undefined("the audit has no s and f for this agent")
TWO_SCALES = "Corrected figures are on the labels' scale, and measured ones on the judge's."
ERROR_RATES = "the judge's error rates"


@dataclass(frozen=True)
class StandingsRow:
    """One corrected figure.

    Attributes:
        names: What it is a figure of, such as its agent and its class, by column.
        corrected: Undefined, with a reason, if nothing corrects it.
        measured: Each judge's own figure.
    """

    names: Mapping[str, str]
    corrected: Estimate
    measured: Mapping[str, Estimate]
    n_labelled: int | None = None
    rank: AgentRank | None = None


@dataclass(frozen=True, kw_only=True)
class StandingsTable:
    """Rows that are on one scale.

    Attributes:
        figure: What is estimated, such as the pass rate.
        units: The format of the corrected figures. The measured ones have `judge_units`.
        names: What all its rows are about, such as a criterion, by column.
        corrected_by: Words to follow 'corrected by'.
        note: What else a reader of the table must know.
    """

    figure: str
    rows: Sequence[StandingsRow]
    confidence: float
    units: NumberFormat
    judge_units: NumberFormat
    names: Mapping[str, str] = field(default_factory=dict)
    corrected_by: str = "the labels"
    note: str = ""

    @property
    def is_corrected(self) -> bool:
        """Whether any row has a corrected figure."""
        return any(row.corrected.value is not None for row in self.rows)

    @property
    def has_ranks(self) -> bool:
        """Whether any row has a rank."""
        return any(row.rank for row in self.rows)


def standings_tables(result: Result) -> list[StandingsTable]:
    """A result's standings: one table, or one for each criterion or each subject of a monitor."""
    match result:
        case Audit() | CriteriaAudit():
            return [_audit_standings(audit) for audit in result.criteria]
        case Demo():
            return [_audit_standings(result.audit)]
        case Comparison():
            return [_comparison_standings(result)]
        case Correction():
            return [_correction_standings(result)]
        case BatchCorrection():
            return [_batch_standings(result)]
        case Monitor():
            series = series_by_subject(result).items()
            return [_series_standings(*each, result.confidence) for each in series]
    raise InputError(
        "This result has no corrected standings for CSV or LaTeX. They come from an audit of a "
        "judge's verdicts, a comparison, a correction or a monitor. Ask for Markdown or JSON."
    )


def standings_frame(tables: Sequence[StandingsTable]) -> pd.DataFrame:
    """A row for each figure. Shares are proportions, as in the JSON."""
    frame = pd.DataFrame([_frame_row(table, row) for table in tables for row in table.rows])
    measured = [column for column in frame.columns if column.startswith(MEASURED_BY)]
    columns = [column for column in STANDINGS_COLUMNS if column in frame]
    types = dict.fromkeys(["corrected", "corrected_low", "corrected_high", *measured], "float64")
    types |= {column: "Int64" for column in INTEGER_COLUMNS if column in frame}
    return frame[[*columns, *measured]].astype(types)


def _frame_row(table: StandingsTable, row: StandingsRow) -> dict[str, object]:
    cells: dict[str, object] = {
        **table.names,
        **row.names,
        "figure": table.figure,
        "corrected": row.corrected.value,
        "corrected_low": row.corrected.low,
        "corrected_high": row.corrected.high,
        "confidence": table.confidence,
    }
    if row.rank:
        cells |= {"rank": row.rank.rank, "best_rank": row.rank.best, "worst_rank": row.rank.worst}
    if row.n_labelled is not None:
        cells["n_labelled"] = row.n_labelled
    if row.corrected.value is None:
        cells["why_not_corrected"] = row.corrected.reason
    return cells | {MEASURED_BY + judge: each.value for judge, each in row.measured.items()}


def _names(**by_column: str | None) -> dict[str, str]:
    """The names that are not empty. `class_` stands for the column `class`."""
    return {column.removesuffix("_"): name for column, name in by_column.items() if name}


def _audit_standings(audit: Audit) -> StandingsTable:
    ranks = {rank.agent: rank for rank in audit.ranking if rank.rank}
    rows = []
    for row in agent_rows(audit):
        corrected = row.corrected if audit.n_labelled else NO_LABELS
        rows.append(
            StandingsRow(
                names={"agent": row.agent} | _names(class_=row.class_),
                corrected=corrected,
                measured={judge: figures.measured for judge, figures in row.by_judge.items()},
                n_labelled=row.n_labelled,
                rank=None if corrected.value is None else ranks.get(row.agent),
            )
        )
    statuses = (f"{judge_name(judge)} is {judge.status}" for judge in audit.judges)
    return StandingsTable(
        figure=audit.outcome.style.mean_name,
        names=_names(criterion=audit.criterion, opponent=audit.opponent),
        rows=rows,
        confidence=audit.confidence,
        units=audit.outcome.style.mean_units,
        judge_units=audit.judge_outcome.style.mean_units,
        corrected_by="a model's labels" if audit.label_source == "model" else "the labels",
        note=sentences(f"Status: {listing(statuses)}.", TWO_SCALES if audit.judge_kind else ""),
    )


def _comparison_standings(comparison: Comparison) -> StandingsTable:
    """A comparison corrects the gap, and not each agent's figure."""
    if comparison.baseline == comparison.candidate:
        raise InputError("One agent has no gap for CSV or LaTeX. Audit it for its own figure.")
    gaps = [(each.class_, each.gap, each.measured) for each in comparison.classes]
    rows = [
        StandingsRow(
            names=_names(class_=class_),
            corrected=gap if comparison.corrected else NO_LABELS,
            measured={str(listing(comparison.judges)): measured},
        )
        for class_, gap, measured in gaps or [("", comparison.gap, comparison.measured)]
    ]
    return StandingsTable(
        figure=f"gap in {comparison.outcome.style.mean_name}",
        names=_names(baseline=comparison.baseline, candidate=comparison.candidate),
        rows=rows,
        confidence=comparison.confidence,
        units=comparison.outcome.style.gap_units,
        judge_units=comparison.judge_outcome.style.gap_units,
        note=sentences(
            "A gap is the candidate's figure minus the baseline's.",
            TWO_SCALES if comparison.judge_kind else "",
        ),
    )


def _correction_standings(result: Correction) -> StandingsTable:
    units = POINTS if result.of == "gap" else PERCENT
    return StandingsTable(
        figure=result.of,
        rows=[StandingsRow({}, result.corrected, {"judge": result.measured})],
        confidence=result.confidence,
        units=units,
        judge_units=units,
        corrected_by=ERROR_RATES,
        note=sentences(*result.assumptions),
    )


def _batch_standings(result: BatchCorrection) -> StandingsTable:
    rows = [
        StandingsRow(
            names={"agent": agent.agent},
            corrected=NOT_AUDITED if agent.borrowed else agent.corrected,
            measured={result.judge: agent.measured},
        )
        for agent in result.agents
    ]
    return StandingsTable(
        figure=result.outcome.style.mean_name,
        rows=rows,
        confidence=result.confidence,
        units=PERCENT,
        judge_units=PERCENT,
        corrected_by=f"{ERROR_RATES} in an earlier audit",
        note=sentences(*result.assumptions),
    )


def _series_standings(
    subject: WatchedSubject, periods: Sequence[PeriodFigures], confidence: float
) -> StandingsTable:
    people, judge = subject.outcome, subject.judge_outcome
    rows = [
        StandingsRow(
            names={"period": period.period},
            corrected=period.corrected,
            measured={period.judge: period.measured},
            n_labelled=period.n_labelled,
        )
        for period in periods
    ]
    return StandingsTable(
        figure=people.style.mean_name,
        names=_names(
            criterion=subject.criterion,
            judge=subject.judge,
            agent=subject.agent,
            opponent=subject.opponent,
            class_=subject.class_,
            segment=subject.segment,
        ),
        rows=rows,
        confidence=confidence,
        units=people.style.mean_units,
        judge_units=judge.style.mean_units,
        corrected_by="the labels, assuming that the judge's errors are stable between alarms",
        note="" if judge == people else TWO_SCALES,
    )
