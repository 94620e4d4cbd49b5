"""The results of `calibrate` and `route`. A saved `Calibration` is the calibrated judge itself."""

import hashlib
import json
from dataclasses import dataclass
from typing import Literal

from judgecal.data.outcomes.scale import Scale
from judgecal.messages import Notice
from judgecal.results.base import NoTruthValue, Result
from judgecal.results.graded import GradedResult
from judgecal.stats.intervals import Estimate

FINGERPRINTED = (
    *("kind", "categories", "higher_is", "judge_higher_is", "criterion", "pass_at", "score_scale"),
    *("value", "judges", "stages", "threshold", "agents", "promise", "verdict_subject"),
)
"""The fields that decide verdicts, routes and what is promised of them."""


@dataclass(frozen=True)
class Signal:
    """A column of numbers beside a judge's verdicts, and its range when it was calibrated."""

    column: str
    low: float
    high: float


@dataclass(frozen=True)
class CalibratedJudge:
    """One of the judges that a calibration reads.

    Attributes:
        fingerprint: Its set-up, or '' if the verdicts recorded none.
        calls: Its verdicts on each output, over repeats and orders. With fewer, one is unscored.
        signals: Its scores, token probabilities and stated confidence, where it gave them.
        cost_per_1000: Dollars for 1,000 outputs, if that is known.
    """

    judge: str
    fingerprint: str
    calls: int
    signals: tuple[Signal, ...]
    cost_per_1000: float | None


@dataclass(frozen=True)
class Stage:
    """A multinomial logistic model of the label, given some judges' verdicts.

    Attributes:
        coefficients: For each grade: by judge, a coefficient for its share of calls with each
            grade, and then as many again for each of its signals.
        below: It is used where the stage before it has a lower probability than this.
        share: The share of outputs that are expected to reach it.
    """

    judges: tuple[str, ...]
    coefficients: tuple[tuple[float, ...], ...]
    intercepts: tuple[float, ...]
    below: float | None = None
    share: float = 1.0


@dataclass(frozen=True)
class VerdictSubject:
    """What a table says that its verdicts are about.

    Attributes:
        column: The words for it in the name of their column.
        undirected: The words for it anywhere in the table, if more is not known to be better.
    """

    column: str = ""
    undirected: str = ""


@dataclass(frozen=True)
class VerdictProfile:
    """The distribution of the first stage's verdicts on `n` outputs: the means of its features."""

    n: int
    means: tuple[float, ...]


@dataclass(frozen=True)
class CalibratedAgent:
    """What the labels show of the calibrated judge on one agent.

    Attributes:
        share: Its share of the outputs of the agents that have labels.
        has_judge_route: Whether the judge may decide any of its outputs. That needs labels, and
            an agreement that is not shown to be under the promised one.
        s: For pass/fail, how often it passes what people pass, by cross-validation.
        f: The same for what people fail.
        profile: Its verdicts, labelled or not, to compare later ones with.
    """

    agent: str
    n_labelled: int
    share: float
    has_judge_route: bool
    s: Estimate | None
    f: Estimate | None
    profile: VerdictProfile | None = None


@dataclass(frozen=True)
class DecidedShare:
    """The outputs of some group that the judge decides alone.

    Attributes:
        share: Their share of the group.
        agreement: Their cross-validated agreement with the labels, if they have any.
        bound: Its one-sided lower limit.
    """

    name: str
    share: float
    n_labelled: int
    agreement: float | None
    bound: float


@dataclass(frozen=True)
class Promise(NoTruthValue):
    """What the judge may decide alone, with at least `min_agreement` on those outputs.

    Attributes:
        each_agent: Whether it holds for each agent, and not only for all together.
        withheld: Why the labels can support no promise, if so.
        curve: The same as `overall` at each threshold, whether or not it qualifies.
        labels_needed: If no threshold qualifies, about how many labels in all would make one.
        share_with_more: The share that the judge would then decide.
    """

    _what_to_test = "promise.overall.share > 0.5"

    min_agreement: float
    each_agent: bool
    withheld: str | None
    overall: DecidedShare
    agents: tuple[DecidedShare, ...]
    verdicts: tuple[DecidedShare, ...]
    curve: tuple[DecidedShare, ...]
    labels_needed: int | None
    share_with_more: float | None


@dataclass(frozen=True)
class ReliabilityBin:
    """Labelled outputs with similar probabilities: their mean probability, and their agreement."""

    probability: float
    n_labelled: int
    agreement: Estimate


@dataclass(frozen=True)
class SetupFigures:
    """A way to grade, with its dollars for 1,000 outputs and its cross-validated agreement.

    Attributes:
        then: In a cascade, the judge that is called where `judges` are unsure.
    """

    judges: tuple[str, ...]
    then: str | None
    cost_per_1000: float | None
    agreement: float


@dataclass(frozen=True, kw_only=True, repr=False)
class Calibration(GradedResult):
    """The result of `judgecal.calibrate`, which `route` applies.

    Its figures are cross-validated, with the choice of a set-up made again in each fold. In
    agreement, an unscored output counts as a miss.

    Attributes:
        score_scale: The range of the judges' scores, if `pass_at` cuts them.
        value: The stated meanings of words.
        judges: Those that it needs, in the order of their calls.
        stages: One model or, for a cascade, two.
        threshold: The lowest probability at which the judge decides alone. With `None`, it never
            does.
        fingerprint: A checksum of all that decides a verdict or a route. Routed tables carry it.
        gain: `agreement` minus `best_judge_agreement`, which is of that judge's own verdicts.
        brier: The Brier score, from 0 for perfect to 1. Guessing between two grades gets 0.25.
        auc: The area under the ROC curve. With several grades, the mean of each against the rest.
        single_judges: Each judge that was considered, with its verdicts as they stand.
        frontier: With `max_cost`, each set-up that agrees more than all cheaper ones.
        fitted_on: A checksum of each output whose label the model has seen.
    """

    _what_to_test = "calibration.agreement.above(0.9)"

    type: Literal["calibrate"] = "calibrate"
    criterion: str | None
    pass_at: float | None
    score_scale: Scale | None
    value: dict[str, str]
    verdict_subject: VerdictSubject = VerdictSubject()
    confidence: float
    labels_drawn: str
    label_source: str
    n_labelled: int
    n_held_out: int
    judges: tuple[CalibratedJudge, ...]
    stages: tuple[Stage, ...]
    threshold: float | None
    fingerprint: str = ""
    agreement: Estimate
    best_judge: str
    best_judge_agreement: Estimate
    gain: Estimate
    brier: float | None
    auc: float | None
    reliability: tuple[ReliabilityBin, ...]
    agents: tuple[CalibratedAgent, ...]
    promise: Promise | None
    max_cost: float | None
    cost_per_1000: float | None
    single_judges: tuple[SetupFigures, ...]
    frontier: tuple[SetupFigures, ...]
    warnings: tuple[Notice, ...]
    fitted_on: tuple[int, ...]

    def expected_fingerprint(self) -> str:
        """The checksum of its contents, which equals `fingerprint` unless it was damaged."""
        document = self.to_dict()
        # Saving and loading may turn 1 into 1.0.
        contents = json.loads(json.dumps([document[key] for key in FINGERPRINTED]), parse_int=float)
        return hashlib.sha256(json.dumps(contents, sort_keys=True).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class RoutedAgent:
    """How many of an agent's outputs there are, and how many of them need a person."""

    agent: str
    n_outputs: int
    n_person: int


@dataclass(frozen=True, kw_only=True, repr=False)
class RouteSummary(Result):
    """What `judgecal.route` did.

    Attributes:
        n_person: The outputs that need a person. They include the `n_unscored`.
        min_agreement: The agreement that is promised on the other outputs, if any is.
        calls: For each judge, the number of outputs that needed it.
        cost: The dollars for those calls, if that is known.
    """

    _what_to_test = "summary.n_person == 0"

    type: Literal["route"] = "route"
    output: str | None
    fingerprint: str
    n_outputs: int
    n_person: int
    n_unscored: int
    min_agreement: float | None
    confidence: float
    agents: tuple[RoutedAgent, ...]
    calls: dict[str, int]
    cost: float | None
    warnings: tuple[Notice, ...]
