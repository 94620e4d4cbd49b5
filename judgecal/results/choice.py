"""The records of an audit on which of several judges to use."""

from dataclasses import dataclass

from judgecal.results.judge import AgreementCounts, Status
from judgecal.stats.estimate import Estimate


@dataclass(frozen=True)
class JudgeDifference:
    """A judge minus the recommended one, on the same outputs. It allows for all pairs of judges.

    Attributes:
        agreement: An unscored output counts as a miss.
        s_minus_f: On the outputs that both scored.
        correlation: Across two scales, what stands in for `agreement`.
        shown_worse: Whether some other judge is shown to follow the labels better.
    """

    judge: str
    agreement: Estimate
    s_minus_f: Estimate
    correlation: Estimate | None = None
    shown_worse: bool | None = None


@dataclass(frozen=True)
class JudgeStanding:
    """One judge's main figures, as means over the agents, on the labels that all judges share.

    Attributes:
        cost_per_1000: US dollars for 1,000 outputs or comparisons, where recorded.
        latency: The median seconds of a call, where recorded.
    """

    judge: str
    status: Status
    counts: AgreementCounts
    agreement: Estimate
    kappa: Estimate
    s: Estimate
    f: Estimate
    correlation: Estimate | None
    largest_favour: float | None
    n_unscored: int
    cost_per_1000: float | None
    latency: float | None


@dataclass(frozen=True)
class MajorityVote:
    """The judges' majority vote, or for scores their median, as one more judge.

    Attributes:
        lead: Its agreement minus that of the judge who agrees most.
        beats_each: Whether it is shown to agree more than every judge.
    """

    agreement: Estimate
    lead: Estimate
    beats_each: bool


@dataclass(frozen=True)
class ChangedOutput:
    """A labelled output that just one of two judges gets right."""

    task: str
    agent: str
    opponent: str | None
    run: str
    fixed: bool
    label: str
    verdict_before: str
    verdict_after: str
    explanation_before: str
    explanation_after: str
    prompt: str
    reference: str
    output: str


@dataclass(frozen=True)
class VerdictChanges:
    """From the judge that was given first to the other. An unscored output counts as a miss.

    Attributes:
        n_unscored: Those of the fixed and broken that one of the two did not score.
        p: The exact two-sided sign test on tasks or clusters. For single outputs it is McNemar's.
        outputs: Up to 200 of them, unless they are held out.
    """

    before: str
    after: str
    n_fixed: int
    n_broken: int
    n_unscored: int
    p: float
    outputs: tuple[ChangedOutput, ...]


@dataclass(frozen=True)
class JudgeComparison:
    """Which judge to use, going by `n_labelled` outputs.

    Attributes:
        recommended: Of the judges not shown to be worse, the best by status and then agreement.
        agreement: That judge's. Its lower limit allows for its having been picked on these labels.
        standings: Every judge, the recommended one first and then by agreement.
        cheapest: Of the judges not shown to be worse, the one that costs least, if costs are known.
        changes: If there are just two judges.
    """

    recommended: str
    n_labelled: int
    others: tuple[JudgeDifference, ...]
    agreement: Estimate | None = None
    standings: tuple[JudgeStanding, ...] = ()
    cheapest: str | None = None
    majority: MajorityVote | None = None
    changes: VerdictChanges | None = None
