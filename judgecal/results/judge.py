"""One judge's section of an audit: `JudgeAudit`, and the records that it holds.

Figures that come from verdicts, such as `measured` and `tilt`, are on the judge's scale. Corrected
figures are on the scale of the labels.
"""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import pandas as pd

from judgecal.results.base import NoTruthValue, find_named, json_names
from judgecal.results.findings import Cause, PositionConsistency, Stretch, WorstSegment
from judgecal.results.status import Status, StatusReason
from judgecal.stats.intervals import Estimate

Win = Literal["survives", "reversed", "not_shown"]
Reading = Literal["promising", "open", "doubtful"]
NextStepCode = Literal[
    "rely",
    "correct_rate",
    "fix_judge",
    "fix_segment",
    "label_more",
    "label_twice",
    "add_outputs",
    "remove_barrier",
    "set_pass_mark",
]


@dataclass(frozen=True)
class BinaryConfusion:
    """The labels of scored outputs, counted by the judge's verdict. Each vote counts once."""

    both_pass: float
    judge_only: float
    people_only: float
    both_fail: float


@dataclass(frozen=True)
class AgreementCounts:
    """The unweighted count of agreements.

    Attributes:
        n: The number of labels on outputs that the judge scored.
        agree: How many of those equal its verdict. It is null across two scales.
    """

    n: int
    agree: int | None


@dataclass(frozen=True)
class UnweightedMetrics:
    """For one product: the figures on the labelled outputs alone, with no weights.

    A figure that does not apply to the outcome is null. A pass is the positive class.

    Attributes:
        table: By label, and then by verdict, how many labels there are. Null for many scores.
        tpr: The true positive rate, s.
        tnr: The true negative rate, 1 − f.
        within_one: The share of scores that are at most one step from the label.
        commonest_share: The agreement that always giving `commonest_label` would have.
        kappa: Cohen's kappa. For scores it has quadratic weights.
        mean_difference: The judge's score minus the label.
    """

    table: dict[str, dict[str, int]] | None
    commonest_label: str
    commonest_share: float
    agreement: Estimate | None = None
    kappa: Estimate | None = None
    tpr: Estimate | None = None
    tnr: Estimate | None = None
    precision: Estimate | None = None
    f1: Estimate | None = None
    mean_difference: Estimate | None = None
    mean_absolute_difference: Estimate | None = None
    within_one: Estimate | None = None
    pearson: Estimate | None = None
    spearman: Estimate | None = None


@dataclass(frozen=True)
class ClassAudit:
    """One judge on one class of one agent, as that class against the rest.

    Attributes:
        s: How often the judge gives the class where people do.
        f: How often it gives the class where people give another.
    """

    class_: str
    measured: Estimate
    corrected: Estimate
    s: Estimate
    f: Estimate
    s_minus_f: Estimate
    offset: Estimate | None = None


@dataclass(frozen=True)
class AgentAudit(NoTruthValue):
    """One judge on one agent. `n_judged` and `n_unscored` add up to its outputs or comparisons.

    Each estimate is filled in by the metric of the same name in `estimation.metrics`.

    Attributes:
        corrected: The rate or mean that the people would give, estimated with this judge alone.
        agreement: How often its verdict is the label. Two scores agree if they lie within an
            eighth of the scale.
        s: How often it passes what people pass: the true positive rate, or recall.
        f: How often it passes what people fail: the false positive rate.
        confusion: For pass/fail, the counts by verdict and label.
        classes: For categories, each class against the rest.
        measured: A pass rate, a mean score, or the share of comparisons won, with a tie as half.
        s_minus_f: Youden's J. For scores, the slope of verdicts on labels, each scaled from 0 to 1.
        kappa: Cohen's kappa. For scores it has quadratic weights.
        without_ties: For pairs, the agreement where neither the judge nor the person ties.
        offset: The judge's rate or mean minus the people's, on what it scored. Pairs have none.
        table: For categories: by label, and then by verdict, how many labels there are.
    """

    _what_to_test = "agent.agreement.above(0.8)"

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
    confusion: BinaryConfusion | None
    without_ties: Estimate | None
    offset: Estimate | None
    rank_correlation: Estimate | None
    table: dict[str, dict[str, int]] | None = None
    classes: tuple[ClassAudit, ...] = ()


@dataclass(frozen=True)
class PairVoteCounts:
    """Unweighted counts for pairs: how many verdicts or votes were compared, and how many agree."""

    n: float
    agree: float
    n_without_ties: float
    agree_without_ties: float


@dataclass(frozen=True)
class WinsAndLosses:
    """The candidate's shares of its comparisons with the baseline."""

    wins: Estimate
    losses: Estimate
    ties: Estimate


@dataclass(frozen=True)
class HeadToHead:
    """For pairs: the comparisons of two agents. `s` and `f` are from the candidate's side."""

    n_comparisons: int
    n_labelled: int
    measured: WinsAndLosses
    corrected: WinsAndLosses
    agreement: Estimate
    without_ties: Estimate
    s: Estimate
    f: Estimate


@dataclass(frozen=True)
class ClassGapAudit:
    """The gap in one class's share. The judge `favours` the agent that it gives the class to."""

    class_: str
    measured: Estimate
    s_minus_f: Estimate
    tilt: Estimate
    excess: Estimate
    rescaled: Estimate
    corrected: Estimate
    unscored_effect: Estimate | None
    favours: str | None
    favour: Estimate | None
    win: Win | None
    reverse_tilt: Estimate | None = None
    rates_higher: str | None = None
    difference: Estimate | None = None


@dataclass(frozen=True)
class GapAudit(NoTruthValue):
    """One judge on one pair of agents. Every gap is candidate minus baseline.

    Attributes:
        measured: The gap in the judge's verdicts.
        corrected: The gap that the people would give, estimated with this judge alone.
        s_minus_f: The judge's s − f on the two agents together.
        tilt: The judge's gap between outputs that people grade the same. Noise in the labels can
            also cause it.
        excess: The measured gap minus the people's.
        rescaled: The measured gap divided by s − f, which corrects it only if there is no tilt.
        head_to_head: For pairs, the measured and corrected wins, ties and losses.
        classes: For categories, the same for each class's share.
        n_tasks: The tasks that both agents ran. With none, the gap is not `paired`.
        unscored_effect: What unscored outputs add to the corrected gap, if there are any.
        tilt_from_length: The part of the tilt that length accounts for, if lengths are known.
        favours: The agent that the judge is shown to favour, if any.
        favour: By how much: the smaller of tilt and excess, with a simultaneous interval.
        win: If the judge shows a winner, whether that survives the correction.
        reverse_tilt: How much better the people rate the baseline, at the same verdict.
        rates_higher: An agent that the judge is shown to rate higher than the people do, where
            noise in the labels could explain that as well as favour could.
        difference: By how much it rates that agent higher, measured as `favour` is.
    """

    _what_to_test = "gap.corrected.above(0)"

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
    tilt_from_length: Estimate | None
    head_to_head: HeadToHead | None
    favours: str | None = None
    favour: Estimate | None = None
    win: Win | None = None
    classes: tuple[ClassGapAudit, ...] = ()
    reverse_tilt: Estimate | None = None
    rates_higher: str | None = None
    difference: Estimate | None = None


@dataclass(frozen=True)
class Disagreement:
    """An item on which the judge and the people differ. For a pair, 1 is a win for `agent`.

    `verdict_text` and `label_text` give the verdict and the labels as the files have them.
    """

    task: str
    agent: str
    opponent: str | None
    run: str
    verdict: float | str
    label: float | str
    explanation: str
    prompt: str
    reference: str
    output: str
    opponent_output: str | None
    verdict_text: str = field(default="", compare=False)
    label_text: str = field(default="", compare=False)
    part: str = ""


@dataclass(frozen=True)
class ErrorContrast:
    """How often a judge errs on one kind of part, and on others. Parts count by their shares.

    Attributes:
        difference: Its interval is simultaneous with that of the other contrast.
    """

    error_rate: Estimate
    on_others: Estimate
    difference: Estimate


@dataclass(frozen=True)
class PartsAudit:
    """A judge of parts, on the `n_outputs` that have a verdict and a label on every part.

    Attributes:
        n_same_score: Those to which the judge and the people give the same score.
        mean_difference: The mean absolute difference between the two scores, from 0 to 1.
        heavy: Positive parts that are worth more than their output's mean, against the others.
        penalties: Penalties against positive parts.
    """

    n_outputs: int
    n_same_score: int
    mean_difference: float | None
    heavy: ErrorContrast | None
    penalties: ErrorContrast | None


@dataclass(frozen=True)
class AltAnnotatorTest(NoTruthValue):
    """The alternative annotator test (Calderon, Reichart and Dror, 2025).

    Attributes:
        winning_rate: The share of the `n_annotators` whom the judge is shown to match.
        advantage: How often it is at least as near to the other people as an annotator is.
        passed: Whether it matches half of them or more.
        epsilon: By how much an annotator may win more often, and still be matched.
    """

    _what_to_test = "test.passed"

    winning_rate: float
    advantage: float
    passed: bool
    n_annotators: int
    epsilon: float


@dataclass(frozen=True)
class HumanBaseline(NoTruthValue):
    """On outputs with several labels: how often the `judge`, and other `people`, agree with one."""

    _what_to_test = "beside_people.difference.above(-0.05)"

    n_outputs: int
    judge: Estimate
    people: Estimate
    difference: Estimate


@dataclass(frozen=True)
class Outlook:
    """Which way the labels point. It guides the next step, and never passes a gate.

    Attributes:
        chance: The probability that the judge meets every requirement of `trusted`.
        reading: `promising` over 80%, `doubtful` under 20%, and otherwise `open`.
    """

    chance: float
    reading: Reading


@dataclass(frozen=True)
class BestPassMark:
    """The pass mark that the labels pick for a judge, and its cross-validated figures there."""

    pass_at: float
    status: Status
    agreement: Estimate


@dataclass(frozen=True)
class UnseenClass:
    """A class, such as fail, that none of an agent's `n_labelled` labels holds.

    Attributes:
        at_most: The one-sided upper confidence limit on its share of the agent's outputs.
    """

    agent: str
    class_: str
    n_labelled: int
    at_most: float


@dataclass(frozen=True)
class JudgeAudit(NoTruthValue):
    """The audit of one judge.

    Attributes:
        status: `trusted` if it is shown to meet every requirement, `tilted` if it is shown to
            favour an agent, `weak` if it is shown to miss another, and otherwise `unproven`.
        counts: Its agreement with the labels as it would be counted by hand, with no weights.
        plain: For one product, the usual classification metrics on the labelled outputs.
        agents: Its figures on each agent.
        gaps: Its figures on each pair of agents, corrected with its verdicts alone.
        position: For pairs, how its verdict changes with the order.
        causes: Whether position, length or model family biases it.
        stretch: How its gaps scale with the people's.
        unseen_classes: How common a class that no label holds could be.
        beside_people: Its agreement with a person, beside one person's with another.
        worst_segment: The segment on which it is shown to agree least, if any.
        parts: For outputs that are graded in parts, its agreement on whole outputs.
        reasons: Why it has its status, the most decisive first. Releases up to 0.2.0 stored none.
        fingerprints: The set-ups of judge and rubric behind its verdicts, where recorded.
        agreement: Its mean agreement over the labelled agents.
        repeat_agreement: How often it agrees with itself, if it was asked again.
        weak_on: The agents whose s − f is shown to be too low, or their offset too large.
        off_on: The agents whose offset is shown to be too large.
        held_back: What keeps it from being `trusted`, whatever its figures.
        largest_favour: The largest favour in any pair that the labels leave possible.
        more_labels: If `unproven`, about how many more labels for each agent would settle it,
            but at most the outputs that are left to label.
        more_outputs: If labelling all of those would not settle it, about how many further
            labelled outputs each agent needs.
        limits: The finding on each of the user's own limits, for the worst agent or class.
        outlook: Null if there is a barrier, or the labels give no estimate for some requirement.
        only_rate_off: Whether it probably meets every requirement but that on its offset.
        next_step: What its status and outlook call for. Releases up to 0.2.0 stored none.
        disagreements: Up to 200 of the `n_disagreements`, or with many agents 20 for each up to
            1,000. They are spread evenly over agents and directions, and none is held out.
        pass_at: The pass mark that the labels picked for it. Its figures are then cross-validated.
        best_pass_mark: For scores against pass/fail labels, unless it is trusted as it is. It is
            then `weak` or `doubtful` only if it fails at this mark too.
        against_people: With three or more annotators, whether it can replace one of them.
    """

    _what_to_test = 'judge.status == "trusted"'

    judge: str
    status: Status
    fingerprints: tuple[str, ...]
    agreement: Estimate
    votes: PairVoteCounts | None
    repeat_agreement: Estimate | None
    agents: tuple[AgentAudit, ...]
    gaps: tuple[GapAudit, ...]
    position: PositionConsistency | None
    stretch: Stretch | None
    causes: tuple[Cause, ...]
    weak_on: tuple[str, ...]
    largest_favour: float | None
    more_labels: int | None
    n_disagreements: int
    disagreements: tuple[Disagreement, ...]
    counts: AgreementCounts | None = None
    plain: UnweightedMetrics | None = None
    off_on: tuple[str, ...] = ()
    held_back: str | None = None
    pass_at: float | None = None
    against_people: AltAnnotatorTest | None = None
    beside_people: HumanBaseline | None = None
    reasons: tuple[StatusReason, ...] = ()
    more_outputs: int | None = None
    limits: tuple[StatusReason, ...] = ()
    outlook: Outlook | None = None
    only_rate_off: bool = False
    next_step: NextStepCode | None = None
    unseen_classes: tuple[UnseenClass, ...] = ()
    worst_segment: WorstSegment | None = None
    parts: PartsAudit | None = None
    best_pass_mark: BestPassMark | None = None

    _peers: ClassVar[tuple["JudgeAudit", ...]] = ()

    def among(self, judges: tuple["JudgeAudit", ...]) -> "JudgeAudit":
        """A copy for `Audit.judge`, which gives any of these judges when called with a name."""
        chosen = copy(self)
        object.__setattr__(chosen, "_peers", judges)
        return chosen

    def __call__(self, name: str) -> "JudgeAudit":
        return find_named(self._peers or [self], "judge", name)

    @property
    def barrier(self) -> StatusReason | None:
        """The reason behind `held_back`: what keeps it from being trusted, whatever its figures."""
        return next((reason for reason in self.reasons if reason.is_barrier), None)


def disagreements_frame(
    by_judge: Mapping[str, Iterable[Disagreement]], *, several_agents: bool
) -> pd.DataFrame:
    """A row for each judge and disagreement, in the files' own words and with no empty column."""
    rows = [
        {"judge": judge, **vars(each)}
        | {"verdict": each.verdict_text or each.verdict, "label": each.label_text or each.label}
        for judge, found in by_judge.items()
        for each in found
    ]
    shown = {name for row in rows for name, cell in row.items() if cell}
    shown -= {"agent", "verdict_text", "label_text"}
    shown |= {"judge", "task", "verdict", "label"}
    if several_agents:
        shown.add("agent")
    columns = [name for name in ("judge", *json_names(Disagreement)) if name in shown]
    return pd.DataFrame(rows, columns=columns)
