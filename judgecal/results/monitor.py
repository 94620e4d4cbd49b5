"""The result of `monitor`: alarms, figures for each period, and what could have been detected."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from judgecal.messages import Notice
from judgecal.results.base import Result, records_frame, with_limits
from judgecal.results.graded import GradedFigures
from judgecal.stats.intervals import Estimate

Cause = Literal["judge", "agent", "fit"]
Stream = Literal["measured", "anchors", "labels", "unscored"]


@dataclass(frozen=True, kw_only=True)
class MonitorSubject:
    """What is watched: one judge's verdicts on one agent, for one criterion.

    Attributes:
        opponent: For pairs, the other agent. The rate is then the agent's share of the wins.
        class_: For categories, the class whose share is the rate.
        segment: With `by`, the segment, or `None` for all the traffic.
    """

    criterion: str | None
    judge: str
    agent: str
    opponent: str | None
    class_: str | None
    segment: str | None = None

    @property
    def key(self) -> tuple[str | None, ...]:
        """A value that is equal for all records about one subject."""
        return self.criterion, self.judge, self.agent, self.opponent, self.class_, self.segment


@dataclass(frozen=True, kw_only=True)
class Alarm(MonitorSubject):
    """A change, as it was known in the `period` in which it was raised. Later data never alter it.

    Attributes:
        cause: `judge`, `agent`, `fit` (the verdicts no longer follow the labels as they did), or
            `None` if the data cannot tell yet. A later alarm may then name it.
        stream: What showed it: the `measured` rate, the `anchors`, the `labels`, or the share
            that was left `unscored`.
        since: The likeliest first period of the change.
        change: Its size, which tends to be too large at first. From the labels it is on the
            people's scale: for `fit`, their rate less what the verdicts imply.
    """

    period: str
    cause: Cause | None
    stream: Stream
    since: str
    change: float


@dataclass(frozen=True, kw_only=True)
class Incident(MonitorSubject):
    """A few periods that were far from the rest, raised no alarm, and are left out of the baseline.

    Attributes:
        stream: What showed it: the `measured` rate, or the share that was left `unscored`.
        change: How far they lay from the periods around them.
    """

    first: str
    last: str
    stream: Stream
    change: float


@dataclass(frozen=True, kw_only=True)
class PeriodFigures(MonitorSubject):
    """One period's figures.

    Attributes:
        n: The number of verdicts, of which `n_unscored` hold no grade.
        anchors: The judge's mean on the anchors, if it graded them in this period.
    """

    period: str
    n: int
    n_unscored: int
    n_labelled: int
    measured: Estimate
    corrected: Estimate
    anchors: float | None


@dataclass(frozen=True, kw_only=True)
class WatchedSubject(GradedFigures, MonitorSubject):
    """How much data a subject has, and how small a change they could show.

    Attributes:
        may_be_partial: Whether its `last` period has so few verdicts that it raises no alarm.
        n_periods: The number of periods with verdicts.
        is_early: Whether too few periods have grades for any alarm.
        noticeable: About the smallest step in the measured rate that would raise an alarm.
        within: The number of periods in which such a step would raise it.
        is_sensitive: Whether that step is small enough for no alarm to mean no change.
        suspected_since: The start of a step in that rate that is likely, but not yet an alarm.
        last_labels: The last period with a label.
        last_anchors: The last period in which the anchors were graded.
    """

    n_periods: int
    last: str
    may_be_partial: bool
    is_early: bool
    noticeable: float | None
    within: int
    is_sensitive: bool = False
    suspected_since: str | None
    suspected_change: float | None
    last_labels: str | None
    last_anchors: str | None


@dataclass(frozen=True)
class FingerprintChange:
    """A fingerprint, or a name of a judge or an agent, that first appears after another has."""

    period: str
    criterion: str | None
    before: str
    after: str


@dataclass(frozen=True, kw_only=True, repr=False)
class Monitor(Result):
    """Whether the product or its judge has changed. The command exits with 1 if there are `alarms`.

    Attributes:
        every: `day`, `week` or `month`, or `None` for releases.
        by: The column whose segments are watched too.
        horizon: The periods within which the chance of any false alarm is 1 − `confidence`.
        baseline: How many periods must come before an alarm.
    """

    _what_to_test = "not monitor.alarms"

    type: Literal["monitor"] = "monitor"
    over: str
    every: str | None
    by: str | None = None
    horizon: int
    baseline: int
    confidence: float
    alarms: tuple[Alarm, ...]
    incidents: tuple[Incident, ...] = ()
    fingerprints: tuple[FingerprintChange, ...]
    watched: tuple[WatchedSubject, ...]
    periods: tuple[PeriodFigures, ...]
    warnings: tuple[Notice, ...]

    @property
    def exit_code(self) -> int:
        return 1 if self.alarms else 0

    def periods_frame(self, *, all_columns: bool = False) -> pd.DataFrame:
        """A row for each period of each subject."""
        main = [
            "period",
            "criterion",
            "judge",
            "agent",
            "opponent",
            "class",
            "segment",
            "n",
            "n_labelled",
            "measured",
            *with_limits("corrected"),
        ]
        return records_frame(self.periods, None if all_columns else main)

    def alarms_frame(self) -> pd.DataFrame:
        """A row for each alarm."""
        return records_frame(self.alarms)
