"""Corrected figures beside the judges' own, as numbers, for a spreadsheet or a paper."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from judgecal.io.losses import MEASURED_BY, STANDINGS_COLUMNS
from judgecal.results.findings import AgentRank
from judgecal.stats.estimate import Estimate
from judgecal.units import NumberFormat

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
