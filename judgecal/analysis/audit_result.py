"""What an audit returns. docs/results.md explains every field."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from judgecal.analysis.drawing import Drawn
from judgecal.analysis.result import Result, flat, frame
from judgecal.messages import Notice
from judgecal.stats.estimate import Estimate
from judgecal.tables.labels import LabelSource

Status = Literal["trusted", "tilted", "weak", "unproven"]
Win = Literal["survives", "reversed", "not_shown"]


@dataclass(frozen=True)
class Thresholds:
    """What a judge must be shown to meet in order to be `trusted`."""

    min_s_minus_f: float = 0.5
    max_favour: float = 0.05


@dataclass(frozen=True)
class Confusion:
    """The labels of scored outputs, counted by the judge's verdict. Each vote counts once."""

    both_pass: float
    judge_only: float
    people_only: float
    both_fail: float


@dataclass(frozen=True)
class AgentAudit:
    """One judge on one agent. `n_judged` and `n_unscored` add up to the agent's outputs."""

    agent: str
    n_judged: int
    n_labelled: int
    n_unscored: int
    measured: Estimate
    corrected: Estimate
    agreement: Estimate
    kappa: Estimate
    s: Estimate
    f: Estimate
    s_minus_f: Estimate
    confusion: Confusion
    _joint_s_minus_f: Estimate = field(repr=False)


@dataclass(frozen=True)
class GapAudit:
    """One judge on one pair of agents. Every gap is candidate minus baseline.

    Attributes:
        n_tasks: The tasks that both agents ran. With none, the gap is not `paired`.
        unscored_effect: What unscored outputs add to the corrected gap, if there are any.
        favours: The agent that the judge is shown to favour, if any.
        favour: Then the smaller of tilt and excess, with an interval that allows for all pairs.
        win: If the judge shows a winner, what the correction makes of that.
    """

    baseline: str
    candidate: str
    n_tasks: int
    paired: bool
    measured: Estimate
    s_minus_f: Estimate
    tilt: Estimate
    excess: Estimate
    rescaled: Estimate
    corrected: Estimate
    unscored_effect: Estimate | None
    _joint_tilt: Estimate = field(repr=False)
    _joint_excess: Estimate = field(repr=False)
    favours: str | None = None
    favour: Estimate | None = None
    win: Win | None = None


@dataclass(frozen=True)
class Disagreement:
    """An output on which the judge and the people differ."""

    task: str
    agent: str
    run: str
    verdict: float
    label: float
    explanation: str


@dataclass(frozen=True)
class JudgeAudit:
    """One judge.

    Attributes:
        fingerprints: The set-ups of judge and rubric behind its verdicts, where recorded.
        agreement: The mean over the labelled agents.
        weak_on: The agents whose s − f is shown to be under the threshold.
        largest_favour: The largest favour in any pair that the labels leave possible.
        more_labels: If `unproven`, about how many more labels for each agent would settle it.
        disagreements: Up to 200 of the `n_disagreements`, spread over the agents.
    """

    judge: str
    status: Status
    fingerprints: tuple[str, ...]
    agreement: Estimate
    agents: tuple[AgentAudit, ...]
    gaps: tuple[GapAudit, ...]
    weak_on: tuple[str, ...]
    largest_favour: float | None
    more_labels: int | None
    n_disagreements: int
    disagreements: tuple[Disagreement, ...]


@dataclass(frozen=True)
class AgentHeadline:
    """The best estimate of one agent, and how well people agree with each other on it."""

    agent: str
    n_outputs: int
    n_labelled: int
    corrected: Estimate
    people_agreement: Estimate


@dataclass(frozen=True)
class GapHeadline:
    """The best estimate of one gap: candidate minus baseline."""

    baseline: str
    candidate: str
    corrected: Estimate


@dataclass(frozen=True)
class People:
    """How well people agree with each other, on the `n_outputs` that several of them labelled."""

    n_annotators: int
    n_outputs: int
    agreement: Estimate


@dataclass(frozen=True, kw_only=True, repr=False)
class Audit(Result):
    """The result of `judgecal.audit`.

    Attributes:
        drawn_by: The judge whose verdicts the draw of labels followed, if any.
        unit: What the intervals treat as independent.
        headline_judge: The judge that `agents` and `gaps` come from.
    """

    kind: Literal["pass_fail"]
    confidence: float
    thresholds: Thresholds
    labels_drawn: Drawn
    drawn_by: str | None
    label_source: LabelSource
    unit: Literal["task", "cluster"]
    n_units: int
    n_tasks: int
    headline_judge: str
    agents: tuple[AgentHeadline, ...]
    gaps: tuple[GapHeadline, ...]
    people: People
    judges: tuple[JudgeAudit, ...]
    warnings: tuple[Notice, ...]
    _disagreements: Callable[[], pd.DataFrame] = field(compare=False)

    def judge(self, name: str) -> JudgeAudit:
        """One judge's section."""
        return {judge.judge: judge for judge in self.judges}[name]

    def agents_frame(self) -> pd.DataFrame:
        """The headline figures, a row for each agent."""
        return frame(self.agents)

    def gaps_frame(self) -> pd.DataFrame:
        """The headline figures, a row for each pair."""
        return frame(self.gaps)

    def judges_frame(self) -> pd.DataFrame:
        """A row for each judge."""
        return frame(self.judges)

    def agreement_frame(self) -> pd.DataFrame:
        """A row for each judge and agent."""
        return frame({"judge": j.judge, **flat(a)} for j in self.judges for a in j.agents)

    def tilt_frame(self) -> pd.DataFrame:
        """A row for each judge and pair."""
        return frame({"judge": j.judge, **flat(g)} for j in self.judges for g in j.gaps)

    def disagreements_frame(self) -> pd.DataFrame:
        """Every output on which a judge and the people differ, with the judge's explanation."""
        return self._disagreements()
