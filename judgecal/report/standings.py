"""Corrected figures beside the judges' own, as numbers, for a spreadsheet or a paper."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from judgecal.formatting import PERCENT, POINTS, NumberFormat
from judgecal.io.losses import MEASURED_BY, STANDINGS_COLUMNS
from judgecal.messages import InputError, listing
from judgecal.results.audit import Audit, CriteriaAudit
from judgecal.results.base import Result
from judgecal.results.comparison import Comparison
from judgecal.results.correction import BatchCorrection, Correction
from judgecal.results.findings import AgentRank
from judgecal.results.graded import GradedResult
from judgecal.results.monitor import Monitor, PeriodFigures, WatchedSubject
from judgecal.results.summaries import Demo
from judgecal.stats.intervals import Estimate

# merged from report.standings: Corrected figures beside the judges' own, as numbers, for a spreadsheet or a paper.

INTEGER_COLUMNS = ("rank", "best_rank", "worst_rank", "n_labelled")
FLOAT_COLUMN_PREFIXES = ("corrected", MEASURED_BY)


@dataclass(frozen=True)
class StandingsRow:
    """One figure.

    Attributes:
        names: What it is a figure of, such as its agent and its class.
        corrected: Undefined, with a reason, unless labels correct it.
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
        units: Those of the corrected figures. The measured ones have `judge_units`.
        names: What all its rows are about, such as a criterion.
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


def standings_frame(tables: Sequence[StandingsTable]) -> pd.DataFrame:
    """A row for each figure. Shares are proportions, as in the JSON."""
    frame = pd.DataFrame([_cells(table, row) for table in tables for row in table.rows])
    own = [name for name in STANDINGS_COLUMNS if name in frame]
    measured = [name for name in frame.columns if name.startswith(MEASURED_BY)]
    types = {name: "Int64" for name in INTEGER_COLUMNS if name in frame}
    types |= {name: "float64" for name in frame.columns if name.startswith(FLOAT_COLUMN_PREFIXES)}
    return frame[[*own, *measured]].astype(types)


def _cells(table: StandingsTable, row: StandingsRow) -> dict[str, object]:
    cells: dict[str, object] = {
        **table.names,
        **row.names,
        "figure": table.figure,
        "corrected": row.corrected.value,
        "corrected_low": row.corrected.low,
        "corrected_high": row.corrected.high,
        "confidence": table.confidence,
    }
    if rank := row.rank:
        cells |= {"rank": rank.rank, "best_rank": rank.best, "worst_rank": rank.worst}
    if row.n_labelled is not None:
        cells["n_labelled"] = row.n_labelled
    if row.corrected.value is None:
        cells["why_not_corrected"] = row.corrected.reason
    return cells | {MEASURED_BY + judge: each.value for judge, each in row.measured.items()}


# merged from report.standings_of: The standings of each result that has any.

NO_LABELS = Estimate.undefined("there are no labels")
NOT_AUDITED = Estimate.undefined("the audit has no s and f for this agent")
TWO_SCALES = "Corrected figures are on the labels' scale, and measured ones on the judge's."
ERROR_RATES = "the judge's error rates"


def standings_tables(result: Result) -> Sequence[StandingsTable]:
    """One table, or one for each criterion or each thing that is watched."""
    if type(result) not in STANDINGS_BUILDERS:
        raise InputError(
            "This result has no corrected standings for CSV or LaTeX. They come from an audit of "
            "a judge's verdicts, a comparison, a correction or a monitor. Ask for Markdown or JSON."
        )
    return STANDINGS_BUILDERS[type(result)](result)


def _present(**names: str | None) -> dict[str, str]:
    return {column.removesuffix("_"): name for column, name in names.items() if name}


def _scales_note(result: GradedResult) -> str:
    return TWO_SCALES if result.judge_kind else ""


def _audit_standings(audit: Audit) -> list[StandingsTable]:
    place = {rank.agent: i for i, rank in enumerate(audit.ranking)}
    shown = [i for i, agent in enumerate(audit.agents) if agent.agent != audit.opponent]
    shown.sort(key=lambda i: place.get(audit.agents[i].agent, len(place)))
    rows_of = _class_rows if audit.categories else _agent_row
    table = StandingsTable(
        figure=audit.outcome.style.mean_name,
        names=_present(criterion=audit.criterion, opponent=audit.opponent),
        rows=[row for i in shown for row in rows_of(audit, i)],
        confidence=audit.confidence,
        units=audit.outcome.style.mean_units,
        judge_units=audit.judge_outcome.style.mean_units,
        corrected_by="a model's labels" if audit.label_source == "model" else "the labels",
        note=_scales_note(audit),
    )
    return [table]


def _agent_row(audit: Audit, i: int) -> Iterator[StandingsRow]:
    agent = audit.agents[i]
    corrected = agent.corrected if audit.n_labelled else NO_LABELS
    measured = {judge.judge: judge.agents[i].measured for judge in audit.judges}
    ranks = {rank.agent: rank for rank in audit.ranking if rank.rank}
    rank = None if corrected.value is None else ranks.get(agent.agent)
    yield StandingsRow({"agent": agent.agent}, corrected, measured, agent.n_labelled, rank)


def _class_rows(audit: Audit, i: int) -> Iterator[StandingsRow]:
    agent = audit.agents[i]
    for each in agent.classes:
        measured = {
            judge.judge: own.measured
            for judge in audit.judges
            for own in judge.agents[i].classes
            if own.class_ == each.class_
        }
        corrected = each.corrected if audit.n_labelled else NO_LABELS
        yield StandingsRow(
            _present(agent=agent.agent, class_=each.class_), corrected, measured, agent.n_labelled
        )


def _criteria_standings(result: CriteriaAudit) -> list[StandingsTable]:
    return [table for audit in result.criteria for table in _audit_standings(audit)]


def _demo_standings(demo: Demo) -> list[StandingsTable]:
    return _audit_standings(demo.audit)


def _comparison_standings(c: Comparison) -> list[StandingsTable]:
    """A comparison corrects the gap, and not each agent's figure."""
    if c.baseline == c.candidate:
        raise InputError("One agent has no gap for CSV or LaTeX. Audit it for its own figure.")
    gaps = [(each.class_, each.gap, each.measured) for each in c.classes]
    rows = [
        StandingsRow(
            _present(class_=name), gap if c.corrected else NO_LABELS, {listing(c.judges): measured}
        )
        for name, gap, measured in gaps or [("", c.gap, c.measured)]
    ]
    table = StandingsTable(
        figure=f"gap in {c.outcome.style.mean_name}",
        names=_present(baseline=c.baseline, candidate=c.candidate),
        rows=rows,
        confidence=c.confidence,
        units=c.outcome.style.gap_units,
        judge_units=c.judge_outcome.style.gap_units,
        note=f"A gap is the candidate's figure less the baseline's. {_scales_note(c)}",
    )
    return [table]


def _correction_standings(result: Correction) -> list[StandingsTable]:
    units = POINTS if result.of == "gap" else PERCENT
    table = StandingsTable(
        figure=result.of,
        rows=[StandingsRow({}, result.corrected, {"judge": result.measured})],
        confidence=result.confidence,
        units=units,
        judge_units=units,
        corrected_by=ERROR_RATES,
        note=" ".join(result.assumptions),
    )
    return [table]


def _batch_standings(result: BatchCorrection) -> list[StandingsTable]:
    rows = [
        StandingsRow(
            {"agent": agent.agent},
            NOT_AUDITED if agent.borrowed else agent.corrected,
            {result.judge: agent.measured},
        )
        for agent in result.agents
    ]
    table = StandingsTable(
        figure="pass rate",
        rows=rows,
        confidence=result.confidence,
        units=PERCENT,
        judge_units=PERCENT,
        corrected_by=f"{ERROR_RATES} in an earlier audit",
        note=" ".join(result.assumptions),
    )
    return [table]


def _monitor_standings(monitor: Monitor) -> list[StandingsTable]:
    periods = defaultdict(list)
    for period in monitor.periods:
        periods[period.key].append(period)
    return [
        _series_standings(each, periods[each.key], monitor.confidence) for each in monitor.watched
    ]


def _series_standings(
    watched: WatchedSubject, periods: Sequence[PeriodFigures], confidence: float
) -> StandingsTable:
    people, judge = watched.outcome, watched.judge_outcome
    names = _present(criterion=watched.criterion, judge=watched.judge, agent=watched.agent)
    return StandingsTable(
        figure=people.style.mean_name,
        names=names | _present(opponent=watched.opponent, class_=watched.class_),
        rows=[
            StandingsRow({"period": p.period}, p.corrected, {p.judge: p.measured}, p.n_labelled)
            for p in periods
        ],
        confidence=confidence,
        units=people.style.mean_units,
        judge_units=judge.style.mean_units,
        corrected_by="the labels, taking the judge to err alike from one alarm to the next",
        note="" if judge == people else TWO_SCALES,
    )


STANDINGS_BUILDERS: dict[type[Result], Callable[[Any], list[StandingsTable]]] = {
    Audit: _audit_standings,
    CriteriaAudit: _criteria_standings,
    Demo: _demo_standings,
    Comparison: _comparison_standings,
    Correction: _correction_standings,
    BatchCorrection: _batch_standings,
    Monitor: _monitor_standings,
}
