"""What `demo`, `import`, `sample` and `anchors` say of their work."""

from dataclasses import dataclass

from judgecal.messages import Notice
from judgecal.results.audit import Audit
from judgecal.results.base import Result


@dataclass(frozen=True, kw_only=True, repr=False)
class Demo(Result):
    """Audits of simulated data, singly and in pairs, with the gap that the simulation was given."""

    audit: Audit
    pairs: Audit
    true_gap: float
    folder: str


@dataclass(frozen=True, kw_only=True, repr=False)
class ImportSummary(Result):
    """What `import` read. `skipped` and `unscored` count rows by reason.

    Attributes:
        holds: Which of `verdict`, `label` and `output` the table has.
        outputs: Where the outputs table was written, if it was.
    """

    tool: str
    output: str | None
    outputs: str | None
    holds: tuple[str, ...]
    n_read: int
    n_used: int
    skipped: dict[str, int]
    unscored: dict[str, int]
    account: str
    warnings: tuple[Notice, ...]


@dataclass(frozen=True)
class ChangedOutputs:
    """On how many tasks two agents' outputs differ, and how many of the new rows are for those."""

    baseline: str
    candidate: str
    n_tasks: int
    n_changed: int
    n_rows: int


@dataclass(frozen=True)
class ExpectedPrecision:
    """Half the likely width of the 95% interval of one agent's figure, and of the gap.

    Attributes:
        on_a_scale: Whether they are on the people's scale of scores, and not shares.
    """

    rate: float
    gap: float | None
    on_a_scale: bool


@dataclass(frozen=True)
class PeriodSummary:
    """The column of periods, how its dates were grouped, and how many periods got new rows."""

    over: str
    every: str | None
    n_periods: int


@dataclass(frozen=True, kw_only=True, repr=False)
class SampleSummary(Result):
    """What `sample` drew.

    Attributes:
        n_rows: The new rows to label. They stand for `n_outputs` outputs or pairs.
        n_earlier: The rows that were kept from the sheet that was added to.
        n_reused: The rows that earlier labels fill in.
        has_texts: Whether the sheet carries the texts, and so hides the agents.
    """

    output: str | None
    n_rows: int
    n_outputs: int
    n_tasks: int
    n_held_out: int
    n_double: int
    n_earlier: int
    has_texts: bool
    allowed: str
    warnings: tuple[Notice, ...]
    n_reused: int = 0
    n_criteria: int = 1
    changed: ChangedOutputs | None = None
    expected: ExpectedPrecision | None = None
    by_period: PeriodSummary | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class AnchorSummary(Result):
    """What `anchors` drew.

    Attributes:
        n_candidates: The labelled outputs that there were to draw from.
        n_held_out: The labelled outputs that were left out for being held out.
        by_label: How many anchors have each label.
    """

    output: str | None
    n_anchors: int
    n_candidates: int
    n_held_out: int
    by_label: dict[str, int]
    warnings: tuple[Notice, ...]
