"""What `judgecal.audit` returns.

`Audit` is the result for one criterion, and comes after the records that it holds. Each judge's
section is in `judge`, the reasons for its status in `status`, and ranks and segments in `findings`.
"""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Generic, Literal, NoReturn, TypeVar, cast

import pandas as pd

from judgecal.checks import parse_proportion
from judgecal.data.labels import LabelSource, Split
from judgecal.messages import InputError, Message, Notice, Option, listing, quoted
from judgecal.results.base import (
    LazyFrame,
    NoTruthValue,
    Result,
    find_named,
    flatten_record,
    records_frame,
    with_limits,
    with_missing_values,
)
from judgecal.results.findings import AgentRank, Slice
from judgecal.results.graded import GradedResult
from judgecal.results.judge import (
    AgreementCounts,
    JudgeAudit,
    PairVoteCounts,
    disagreements_frame,
)
from judgecal.results.look import Look
from judgecal.results.status import Status
from judgecal.sampling.design import SamplingMethod
from judgecal.stats.intervals import Estimate


class NoSingleAnswerError(InputError, AttributeError):
    """An audit was asked for one answer, and holds several or none."""


class AuditVariant:
    """What `audit` returns in place of an `Audit`. It says where each field of one is instead."""

    def _no_answer(self, name: str) -> Message:
        return Message(
            "This audit is of labels alone, so it has no {name}. Give the judge's verdicts before "
            "the labels. How well the people agree is in its field 'people'.",
            name=quoted(name),
        )

    if not TYPE_CHECKING:  # A type checker would take it to allow every name.

        def __getattr__(self, name):
            if name.startswith("_") or not (hasattr(Audit, name) or name in Audit.__annotations__):
                return object.__getattribute__(self, name)
            raise NoSingleAnswerError(self._no_answer(name))


PerCriterion = TypeVar("PerCriterion", "Audit", "LabelAudit")


class ByCriterion(AuditVariant, Generic[PerCriterion]):
    """An audit for each of several criteria. `audit["coherence"]` gives one."""

    if TYPE_CHECKING:

        @property
        def criteria(self) -> tuple[PerCriterion, ...]: ...

    def __getitem__(self, criterion: str) -> PerCriterion:
        return find_named(self.criteria, "criterion", criterion)

    @property
    def warnings(self) -> tuple[Notice, ...]:
        """The warnings of every criterion, without repeats."""
        return tuple(dict.fromkeys(n for audit in self.criteria for n in audit.warnings))

    def _no_answer(self, name: str) -> Message:
        return Message(
            "This audit covers {criteria}, and each has its own {name}. Choose one, as in "
            "audit[{first!r}].{name}, or loop over audit.criteria.",
            criteria=listing(quoted(audit.criterion) for audit in self.criteria),
            first=self.criteria[0].criterion,
            name=name,
        )


# Which of several judges to use


@dataclass(frozen=True)
class JudgeDifference:
    """A judge minus the recommended one, with intervals that hold for all pairs of judges.

    Attributes:
        agreement: The difference in agreement. An unscored output counts as a miss.
        s_minus_f: The difference in s − f, on the outputs that both scored.
        correlation: The difference in correlation, which replaces `agreement` across two scales.
        shown_worse: Whether some other judge is shown to match the labels better.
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
    part: str = ""


@dataclass(frozen=True)
class VerdictChanges:
    """What changes from the first of two judges to the second. An unscored output is a miss.

    Attributes:
        n_unscored: How many of the fixed and broken outputs one of the two did not score.
        p: The exact two-sided sign test on tasks or clusters. For single outputs it is McNemar's.
        outputs: Up to 200 of the fixed and broken outputs. None of them is held out.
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
    """Which judge to use, based on `n_labelled` outputs.

    Attributes:
        recommended: Of the judges not shown to be worse, the best by status and then agreement.
        agreement: That judge's agreement. Its lower limit is adjusted for the selection.
        standings: Every judge, the recommended one first and then by agreement.
        others: Each other judge's difference from the recommended one.
        majority: The judges' majority vote, as one more judge.
        cheapest: Of the judges not shown to be worse, the one that costs least, if costs are known.
        changes: What changes between the judges, if there are exactly two.
    """

    recommended: str
    n_labelled: int
    others: tuple[JudgeDifference, ...]
    agreement: Estimate | None = None
    standings: tuple[JudgeStanding, ...] = ()
    cheapest: str | None = None
    majority: MajorityVote | None = None
    changes: VerdictChanges | None = None


# The people who labelled


@dataclass(frozen=True)
class AnnotatorSummary:
    """One person against the others, on the `n_outputs` that they share with any.

    Attributes:
        offset: Their pass rate or mean score minus the others'. Pairs and categories have none.
    """

    annotator: str
    n_outputs: int
    agreement: Estimate
    offset: Estimate | None


@dataclass(frozen=True)
class ContestedItem:
    """An output whose label is in doubt, with each label by its annotator.

    Attributes:
        verdicts: What each judge said, if that is why it is listed.
    """

    task: str
    agent: str
    opponent: str | None
    run: str
    labels: dict[str, str]
    verdicts: dict[str, str]
    prompt: str
    output: str
    part: str = ""


@dataclass(frozen=True)
class HumanAgreement:
    """How well people agree with each other, on the `n_outputs` that several of them labelled.

    Attributes:
        agreement: How often two labels of one output agree.
        alpha: Krippendorff's alpha, at the level of measurement in `alpha_level`.
        annotators: Each annotator, starting with those who agree least with the others.
        split_on: Up to 200 of the `n_split` outputs on which they differ, the most divided first.
    """

    n_annotators: int
    n_outputs: int
    agreement: Estimate
    without_ties: Estimate | None
    votes: PairVoteCounts | None
    alpha: Estimate | None = None
    alpha_level: Literal["nominal", "interval"] | None = None
    annotators: tuple[AnnotatorSummary, ...] = ()
    n_split: int = 0
    split_on: tuple[ContestedItem, ...] = ()


@dataclass(frozen=True, kw_only=True, repr=False)
class LabelAudit(AuditVariant, GradedResult):
    """The result of `judgecal.audit` on labels with no verdicts."""

    _what_to_test = "audit.people.agreement.above(0.8)"

    type: Literal["audit-labels"] = "audit-labels"
    criterion: str | None
    confidence: float
    n_labelled: int
    people: HumanAgreement
    warnings: tuple[Notice, ...]
    _split_on: LazyFrame | None = field(default=None, compare=False)

    def annotators_frame(self, *, all_columns: bool = False) -> pd.DataFrame:
        """A row for each annotator."""
        main = ["annotator", "n_outputs", *with_limits("agreement"), "offset"]
        return records_frame(self.people.annotators, None if all_columns else main)

    def disagreements_frame(self) -> pd.DataFrame:
        """The outputs on which people differ. A result from JSON has only those that it lists."""
        return self._split_on() if self._split_on else records_frame(self.people.split_on)


@dataclass(frozen=True, kw_only=True, repr=False)
class CriteriaLabelAudit(ByCriterion[LabelAudit], Result):
    """The result for labels alone on several criteria. `result["coherence"]` is a `LabelAudit`."""

    _what_to_test = "audit[criterion].people.agreement.above(0.8)"

    type: Literal["audit-labels-criteria"] = "audit-labels-criteria"
    label_audits: tuple[LabelAudit, ...]

    @property
    def criteria(self) -> tuple[LabelAudit, ...]:
        """The audit of each criterion."""
        return self.label_audits

    def disagreements_frame(self) -> pd.DataFrame:
        """The outputs on which people differ, for every criterion."""
        each = (a.disagreements_frame().assign(criterion=a.criterion) for a in self.label_audits)
        return pd.concat(each, ignore_index=True)


# The audit

MIXED_KIND = "mixed"
"""The `kind` of an audit whose criteria have different outcomes."""


@dataclass(frozen=True)
class Thresholds:
    """What a judge must be shown to meet in order to be `trusted`."""

    min_s_minus_f: float = 0.5
    max_favour: float = 0.05
    max_offset: float = 0.1
    min_agreement: float | None = None
    min_kappa: float | None = None
    min_s: float | None = None
    max_f: float | None = None

    @classmethod
    def read(cls, settings: Mapping[str, Any]) -> "Thresholds":
        """Read the thresholds among some settings. Each may be written as 0.05 or as 5%."""
        names = [each.name for each in fields(cls) if settings.get(each.name) is not None]
        return cls(**{name: parse_proportion(settings[name], f"`{name}`") for name in names})


@dataclass(frozen=True)
class ClassEstimate:
    """For categories: the best estimate of one class's share, or of the gap in it."""

    class_: str
    corrected: Estimate


@dataclass(frozen=True)
class AgentEstimate(NoTruthValue):
    """The best estimate of one agent, and how well people agree with each other on it.

    Attributes:
        corrected: The rate or mean that the people would give. For pairs, the share of wins, with
            a tie as half.
        people_agreement: How often two labels of one of its outputs agree.
        classes: For categories, which have no mean, the corrected share of each class.
        file_order: A number that sorts the agents in the order in which the file first names them.
    """

    _what_to_test = "agent.corrected.above(0.8)"

    agent: str
    n_outputs: int
    n_labelled: int
    corrected: Estimate
    people_agreement: Estimate
    classes: tuple[ClassEstimate, ...] = ()
    file_order: int = field(default=0, compare=False)


@dataclass(frozen=True)
class GapEstimate(NoTruthValue):
    """The best estimate of one gap: candidate minus baseline.

    Attributes:
        baseline: Unless one is given, the name that sorts first.
        corrected: The gap that the people would give. For pairs, wins minus losses.
        classes: For categories, the corrected gap in each class's share.
    """

    _what_to_test = "gap.corrected.above(0)"

    baseline: str
    candidate: str
    corrected: Estimate
    people_agreement: Estimate | None = None
    classes: tuple[ClassEstimate, ...] = ()


@dataclass(frozen=True)
class LabelEfficiency:
    """What the judges add to the labels, for a typical gap. Counts are per agent or pair.

    Attributes:
        variance: The variance of one task's gap in the labels.
        residual_variance: The part of that variance which the judges do not explain.
        labels_saved: About how many more labels, in all, the same precision takes with no judge.
    """

    n_labelled: int
    n_outputs: int
    variance: float
    residual_variance: float
    labels_saved: int


@dataclass(frozen=True, kw_only=True, repr=False)
class Audit(GradedResult):
    """The result of `judgecal.audit`. Start from `status`, `judge` and `corrected`.

    Attributes:
        agents: Each agent's corrected rate or mean.
        gaps: Each corrected gap, candidate minus baseline.
        judges: The audit of each judge.
        side_by_side: With several judges and some labels, which one to use.
        ranking: Each agent's corrected rank, with the range of plausible ranks.
        slices: The figures for each segment of the column `sliced_by`.
        people: How well the people agree with each other.
        precision: The variances that `plan labels` uses, and the labels that judging saved.
        labels_drawn: How the labelled outputs were taken to be chosen.
        label_source: Whether people, a model or a simulation gave the labels.
        pass_at: The score from which a verdict counts as a pass, if scores were cut.
        label_pass_at: The same for the labels, if it differs.
        confidence: The level of every interval.
        n_labelled: The outputs that have a label.
        warnings: What was assumed or left out. Each `code` is stable.
        drawn_by: The judge whose verdicts the draw of labels followed, if any.
        opponent: For pairs, the fixed baseline that every other agent was set against, if any.
        unit: What the intervals treat as independent.
        headline_judges: The judges that `agents` and `gaps` come from.
        split: Which labels the judges were assessed on, if some are held out. By default the
            held-out ones count only in `agents`, `gaps`, `ranking` and `people`.
        n_held_out: The labelled outputs that are used for `agents` and `gaps`, but not `judges`.
        finite_population: Whether intervals are for the outputs in the file, and not for the
            population of tasks.
        labels_reusable: Whether `sample` can carry the labels onto a sheet, with `earlier`.
        sheet_columns: By role, the likeliest columns for a sheet's id and texts, where `sample`
            would ask.
        second_look: Up to 200 of the `n_second_look` outputs whose label every judge contradicts.
        images: The images in the listed disagreements, as data URLs by their markers in the texts.
    """

    _what_to_test = 'audit.status == "trusted"'

    type: Literal["audit"] = "audit"
    criterion: str | None
    pass_at: float | None
    label_pass_at: float | None = None
    confidence: float
    thresholds: Thresholds
    labels_drawn: SamplingMethod
    drawn_by: str | None
    label_source: LabelSource
    unit: Literal["task", "cluster"]
    n_units: int
    n_tasks: int
    n_labelled: int
    split: Split | None = None
    n_held_out: int = 0
    finite_population: bool = False
    look: Look | None = None
    labels_reusable: bool = False
    sheet_columns: dict[str, str] = field(default_factory=dict)
    headline_judges: tuple[str, ...]
    opponent: str | None = None
    agents: tuple[AgentEstimate, ...]
    gaps: tuple[GapEstimate, ...]
    ranking: tuple[AgentRank, ...]
    precision: LabelEfficiency | None
    people: HumanAgreement
    judges: tuple[JudgeAudit, ...]
    side_by_side: JudgeComparison | None
    n_second_look: int = 0
    second_look: tuple[ContestedItem, ...] = ()
    sliced_by: str | None
    slices: tuple[Slice, ...]
    images: dict[str, str] = field(default_factory=dict)
    warnings: tuple[Notice, ...]
    _disagreements: LazyFrame | None = field(default=None, compare=False)

    @property
    def judge(self) -> JudgeAudit:
        """The only judge, or the recommended one. `audit.judge("name")` gives any of them."""
        if self.side_by_side:
            chosen = find_named(self.judges, "judge", self.side_by_side.recommended)
        elif len(self.judges) == 1:
            chosen = self.judges[0]
        else:
            return cast(JudgeAudit, _UnchosenJudge(self.judges))
        return chosen.among(self.judges)

    @property
    def status(self) -> Status:
        """The status of `judge`: `trusted`, `tilted`, `weak` or `unproven`."""
        return self.judge.status

    @property
    def corrected(self) -> Estimate:
        """The corrected rate or mean of the only agent. With no labels, its `value` is `None`."""
        if len(self.agents) > 1:
            raise NoSingleAnswerError(
                "This audit has the agents {agents}, and each has its own corrected figure. Read "
                "audit.corrected_frame(), audit.agents or audit.gaps, or audit one with {option}.",
                agents=listing(quoted(each.agent) for each in self.agents),
                option=Option("agent", self.agents[0].agent),
            )
        return self.agents[0].corrected

    @property
    def criteria(self) -> tuple["Audit", ...]:
        """The audit of each criterion, as a `CriteriaAudit` has them. Here, only this one."""
        return (self,)

    def __getitem__(self, criterion: str) -> "Audit":
        return find_named(self.criteria, "criterion", criterion)

    def agents_frame(self, *, all_columns: bool = False) -> pd.DataFrame:
        """A row for each agent, with its corrected figure."""
        main = ["agent", "n_outputs", "n_labelled", *with_limits("corrected")]
        return records_frame(self.agents, None if all_columns else main)

    def gaps_frame(self, *, all_columns: bool = False) -> pd.DataFrame:
        """A row for each pair of agents, with its corrected gap."""
        main = ["baseline", "candidate", *with_limits("corrected")]
        return records_frame(self.gaps, None if all_columns else main)

    def judges_frame(self, *, all_columns: bool = False) -> pd.DataFrame:
        """A row for each judge."""
        main = ["judge", "status", *with_limits("agreement"), "largest_favour", "n_disagreements"]
        return records_frame(self.judges, None if all_columns else main)

    def standings_frame(self, *, all_columns: bool = False) -> pd.DataFrame:
        """For several judges, a row for each, the recommended one first."""
        rows = self.side_by_side.standings if self.side_by_side else ()
        main = ["judge", "status", *with_limits("agreement"), "kappa", "s", "f", "cost_per_1000"]
        return records_frame(rows, None if all_columns else main)

    def changes_frame(self, *, all_columns: bool = False) -> pd.DataFrame:
        """For two judges, the listed outputs that just one of them gets right."""
        changes = self.side_by_side.changes if self.side_by_side else None
        main = [
            "task",
            "agent",
            "opponent",
            "run",
            "part",
            "fixed",
            "label",
            "verdict_before",
            "verdict_after",
            "explanation_before",
            "explanation_after",
            "output",
        ]
        frame = records_frame(changes.outputs if changes else (), None if all_columns else main)
        return with_missing_values(frame, "verdict_before", "verdict_after")

    def agreement_frame(self, *, all_columns: bool = False) -> pd.DataFrame:
        """A row for each judge and agent."""
        rows = [{"judge": j.judge, **flatten_record(a)} for j in self.judges for a in j.agents]
        main = [
            "judge",
            "agent",
            "n_judged",
            "n_labelled",
            "measured",
            "corrected",
            "agreement",
            "kappa",
            "s",
            "f",
        ]
        return records_frame(rows, None if all_columns else main)

    def tilt_frame(self, *, all_columns: bool = False) -> pd.DataFrame:
        """A row for each judge and pair of agents, with the agent that it favours."""
        rows = [{"judge": j.judge, **flatten_record(g)} for j in self.judges for g in j.gaps]
        main = [
            "judge",
            "baseline",
            "candidate",
            "measured",
            "corrected",
            *with_limits("tilt"),
            "favours",
        ]
        return records_frame(rows, None if all_columns else main)

    def classes_frame(self, *, all_columns: bool = False) -> pd.DataFrame:
        """For categories, a row for each judge, agent and class."""
        rows = [
            {"judge": judge.judge, "agent": agent.agent, **flatten_record(each)}
            for judge in self.judges
            for agent in judge.agents
            for each in agent.classes
        ]
        main = ["judge", "agent", "class", "measured", *with_limits("corrected"), "s", "f"]
        return records_frame(rows, None if all_columns else main)

    def causes_frame(self, *, all_columns: bool = False) -> pd.DataFrame:
        """A row for each judge and possible cause of bias."""
        rows = [{"judge": j.judge, **flatten_record(c)} for j in self.judges for c in j.causes]
        main = ["judge", "cause", "finding", *with_limits("effect")]
        return records_frame(rows, None if all_columns else main)

    def ranking_frame(self, *, all_columns: bool = False) -> pd.DataFrame:
        """A row for each agent, best first."""
        main = ["agent", "rank", "best", "worst"]
        return records_frame(self.ranking, None if all_columns else main)

    def slices_frame(self, *, all_columns: bool = False) -> pd.DataFrame:
        """A row for each segment and pair of agents."""
        rows = [flatten_record(s) | flatten_record(g) for s in self.slices for g in s.gaps or [s]]
        main = ["segment", "class", "n_tasks", "n_labelled"]
        main += [f"agreement_{each.judge}" for each in self.judges]
        if self.gaps:
            main += ["baseline", "candidate", *with_limits("corrected")]
        return records_frame(rows, None if all_columns else main)

    def disagreements_frame(self) -> pd.DataFrame:
        """Every output on which a judge and the people differ, with the judge's explanation."""
        if self._disagreements is not None:
            return self._disagreements()
        if any(judge.n_disagreements > len(judge.disagreements) for judge in self.judges):
            message = "These are only the disagreements that the JSON lists. Audit again for all."
            warnings.warn(message, stacklevel=2)
        listed = {judge.judge: judge.disagreements for judge in self.judges}
        return disagreements_frame(listed, several_agents=len(self.agents) > 1)


class _UnchosenJudge:
    """`audit.judge` where none is recommended. It can only be called with a judge's name."""

    def __init__(self, judges: tuple[JudgeAudit, ...]) -> None:
        self._judges = judges

    def __call__(self, name: str) -> JudgeAudit:
        return find_named(self._judges, "judge", name)

    def __repr__(self) -> str:
        return Message(
            "No label tells {judges} apart, so none is recommended. Add labels, or name one, as "
            "in audit.judge({first!r}).",
            judges=listing(quoted(each.judge) for each in self._judges),
            first=self._judges[0].judge,
        )

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise NoSingleAnswerError("{problem}", problem=repr(self))

    def __bool__(self) -> NoReturn:
        raise TypeError(repr(self))


@dataclass(frozen=True, kw_only=True, repr=False)
class CriteriaAudit(ByCriterion[Audit], Result):
    """The result of `judgecal.audit` on several criteria. `result["coherence"]` is an `Audit`.

    Attributes:
        kind: The criteria's outcome, or `mixed` if they differ.
    """

    _what_to_test = 'all(each.status == "trusted" for each in audit.criteria)'

    type: Literal["audit-criteria"] = "audit-criteria"
    kind: str
    criteria: tuple[Audit, ...]

    def to_frame(self, view: Callable[[Audit], pd.DataFrame] = Audit.gaps_frame) -> pd.DataFrame:
        """One of an audit's frames, for every criterion."""
        frames = {
            audit.criterion: view(audit).drop(columns="criterion", errors="ignore")
            for audit in self.criteria
        }
        return pd.concat(frames, names=["criterion"]).reset_index(0).reset_index(drop=True)

    def disagreements_frame(self) -> pd.DataFrame:
        """Every disagreement on every criterion."""
        return self.to_frame(Audit.disagreements_frame)
