"""What `monitor` finds."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from judgecal.data.outcomes import outcome_from_kind
from judgecal.data.outcomes.base import Outcome
from judgecal.data.outcomes.scale import Scale
from judgecal.messages import Notice
from judgecal.results.base import Result, frame
from judgecal.stats.intervals import Estimate

Cause = Literal["judge", "agent", "fit"]
Stream = Literal["measured", "anchors", "labels", "unscored"]


@dataclass(frozen=True, kw_only=True)
class MonitorSubject:
    """What is watched: one judge's verdicts on one agent, for one criterion.

    Attributes:
        opponent: For pairs, whom the agent is set against. Its rate is then its share of the wins.
        class_: For categories, the class whose share is the rate.
    """

    criterion: str | None
    judge: str
    agent: str
    opponent: str | None
    class_: str | None

    @property
    def key(self) -> tuple[str | None, ...]:
        """Equal for all that is said of one subject."""
        return self.criterion, self.judge, self.agent, self.opponent, self.class_


@dataclass(frozen=True, kw_only=True)
class Alarm(MonitorSubject):
    """A change, as it was known in the `period` in which it was raised. Later data leave it so.

    Attributes:
        cause: `judge`, `agent`, `fit`, or `None` if nothing could tell yet. A later alarm may.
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
class PeriodFigures(MonitorSubject):
    """One period's figures.

    Attributes:
        n: The verdicts, of which `n_unscored` hold no grade.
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
class WatchedSubject(MonitorSubject):
    """How closely a subject is watched.

    Attributes:
        kind: The outcome of the labels, with its `scale` and `categories`; and so for the judge's.
        may_be_partial: Whether its `last` period has so few verdicts that it raises no alarm.
        n_periods: Those with verdicts. `is_early` says that too few have a grade.
        noticeable: About how far the measured rate must move, to be noticed `within` those periods.
        suspected_since: The start of a move in that rate which looks real, and is no alarm yet.
        last_labels: The last period with a label, and so for `last_anchors`.
    """

    kind: str
    scale: Scale | None
    judge_kind: str
    judge_scale: Scale | None
    categories: tuple[str, ...]
    n_periods: int
    last: str
    may_be_partial: bool
    is_early: bool
    noticeable: float | None
    within: int
    suspected_since: str | None
    suspected_change: float | None
    last_labels: str | None
    last_anchors: str | None

    @property
    def outcome(self) -> Outcome:
        """The outcome of corrected figures."""
        return outcome_from_kind(self.kind, self.scale, self.categories)

    @property
    def judge_outcome(self) -> Outcome:
        """The outcome of the judge's own figures."""
        return outcome_from_kind(self.judge_kind, self.judge_scale, self.categories)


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
        horizon: The periods within which the chance of any false alarm is one less `confidence`.
        baseline: How many periods must come before an alarm.
    """

    type: Literal["monitor"] = "monitor"
    over: str
    every: str | None
    horizon: int
    baseline: int
    confidence: float
    alarms: tuple[Alarm, ...]
    fingerprints: tuple[FingerprintChange, ...]
    watched: tuple[WatchedSubject, ...]
    periods: tuple[PeriodFigures, ...]
    warnings: tuple[Notice, ...]

    @property
    def exit_code(self) -> int:
        return 1 if self.alarms else 0

    def periods_frame(self) -> pd.DataFrame:
        """A row for each period of each subject."""
        return frame(self.periods)

    def alarms_frame(self) -> pd.DataFrame:
        """A row for each alarm."""
        return frame(self.alarms)
