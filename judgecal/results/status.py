"""A judge's status, and the reasons for it as data.

`analysis.audit.status` decides both at once. Reports and gates read the reasons, and never compare
an estimate with a threshold again.
"""

from dataclasses import dataclass
from typing import Literal, get_args

from judgecal.stats.intervals import Estimate

Status = Literal["trusted", "tilted", "weak", "unproven"]

LimitName = Literal["min_agreement", "min_kappa", "min_s", "max_f"]
METRIC_OF_LIMIT: dict[LimitName, str] = {
    "min_agreement": "agreement",
    "min_kappa": "kappa",
    "min_s": "s",
    "max_f": "f",
}
"""For each limit that a user can set on a judge, the field of `AgentAudit` that it applies to."""

TiltedCode = Literal["favours_agent"]
WeakCode = Literal["limit_missed", "offset_too_large", "s_minus_f_too_low"]
BarrierCode = Literal[
    "no_labels",
    "model_labels",
    "unclear_draw",
    "judge_changed",
    "nothing_scored",
    "graded_subset",
    "missing_rows",
    "too_many_unscored",
    "tuned_on_labels",
    "saw_held_out",
    "relies_on_unlabelled",
]
"""Facts about the data that keep a judge from being trusted, whatever its estimates."""
UnprovenCode = Literal[
    "favour_or_label_noise",
    "s_minus_f_undefined",
    "limit_unproven",
    "favour_unproven",
    "unscored_effect_unproven",
    "favour_undefined",
    "s_minus_f_unproven",
    "offset_unproven",
    "unscored_offset_unproven",
]
"""Requirements that are shown neither to hold nor to fail."""
TrustedCode = Literal[
    "limit_met", "s_minus_f_met", "favour_met", "offset_met", "unscored_effect_met"
]
ReasonCode = Literal[TiltedCode, WeakCode, BarrierCode, UnprovenCode, TrustedCode]

STATUS_BY_CODE: dict[ReasonCode, Status] = {
    **dict.fromkeys(get_args(TiltedCode), "tilted"),
    **dict.fromkeys(get_args(WeakCode), "weak"),
    **dict.fromkeys(get_args(BarrierCode), "unproven"),
    **dict.fromkeys(get_args(UnprovenCode), "unproven"),
    **dict.fromkeys(get_args(TrustedCode), "trusted"),
}
"""The status that each code implies, from the most decisive code to the least."""


@dataclass(frozen=True)
class StatusReason:
    """One reason for a judge's status. Of the agents or pairs with its code, it gives the worst.

    Attributes:
        code: What was found. It is stable across releases.
        agent: The agent concerned. For a pair, the one that `estimate` puts ahead when positive.
        other_agent: The other agent of a pair.
        class: For categories, the class concerned.
        estimate: The quantity that was tested, on the scale that the audit gives it.
        threshold: What it was tested against, on the same scale.
        bound: The confidence limit, or the largest possible size, that the test turned on.
        n_cases: How many agents or pairs have this code, counting each class separately.
        agents: Every agent that has this code. It is empty for a code about pairs.
        limit: For a code about one of the user's own limits, its name.
    """

    code: ReasonCode
    agent: str | None = None
    other_agent: str | None = None
    class_: str | None = None
    estimate: Estimate | None = None
    threshold: float | None = None
    bound: float | None = None
    n_cases: int = 1
    agents: tuple[str, ...] = ()
    limit: LimitName | None = None

    @property
    def status(self) -> Status:
        """The status of a judge for which this is the first reason."""
        return STATUS_BY_CODE[self.code]

    @property
    def is_barrier(self) -> bool:
        """Whether this keeps a judge from being trusted, whatever its estimates."""
        return self.code in get_args(BarrierCode)

    @property
    def bars_every_metric(self) -> bool:
        """Whether this is a barrier that undermines the judge's figures as well as its status."""
        return self.is_barrier and self.code != "relies_on_unlabelled"
