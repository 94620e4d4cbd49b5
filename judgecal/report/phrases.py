"""Wording and small conversions that several layouts share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from judgecal.data.outcomes.base import Outcome
from judgecal.formatting import UNDEFINED, format_level
from judgecal.messages import Message, join, listing
from judgecal.stats.intervals import Estimate

MAX_EXCERPT_LENGTH = 70
MAX_REASONS = 3
MAX_CHART_SEGMENTS = 40
MEASURED_AND_CORRECTED = ("measured", "corrected")
"""The names of a chart's two series."""


def sentences(*texts: str | None) -> Message:
    """The texts that are not empty, joined by spaces. Their paths and options stay typed."""
    return join(" ", filter(None, texts))


def excerpt(text: str) -> str:
    """The start of a text, on one line."""
    line = " ".join(text.split())
    return line if len(line) <= MAX_EXCERPT_LENGTH else line[: MAX_EXCERPT_LENGTH - 1] + "…"


def intervals_note(confidence: float, kind: str = "confidence intervals") -> str:
    """The sentence that says what the figures in brackets are."""
    return f"Brackets show {format_level(confidence)} {kind}."


def versions_note(fingerprints: Mapping[str, Sequence[str]]) -> str:
    """The judges' fingerprints, by which `history` lists their prompts. It is empty with none."""
    named = [f"{judge} is {listing(versions)}" for judge, versions in fingerprints.items()]
    return f"Judge version: {'; '.join(named)}." if named else ""


def undefined_note(estimates: Iterable[Estimate]) -> str:
    """A table's note on why some of its cells hold no figure. It is empty if all do."""
    reasons = list(dict.fromkeys(estimate.reason for estimate in estimates if estimate.reason))
    if not reasons:
        return ""
    if len(reasons) > MAX_REASONS:
        reasons[MAX_REASONS:] = ["see the JSON for more"]
    return Message("{cell}: {reasons}.", cell=UNDEFINED, reasons=join("; ", reasons))


def gap_name(baseline: str, candidate: str) -> str:
    """A gap's name, which gives its direction."""
    return f"{candidate} − {baseline}"


def describe_gap(baseline: str, candidate: str, gap: Estimate, outcome: Outcome) -> str:
    """A sentence on a gap of candidate minus baseline, from the side of the agent that leads."""
    style = outcome.style
    units = style.gap_units
    if gap.value is None:
        return f"The gap between {candidate} and {baseline} is {units.phrase(gap)}."
    ahead, behind, lead = candidate, baseline, gap
    if gap.value < 0:
        ahead, behind, lead = baseline, candidate, gap.scaled(-1)
    is_better = "is better" if outcome.direction.is_known else f"has a higher {style.mean_name}"
    if lead.side:
        return f"{ahead} {is_better} than {behind}, by {units.unsigned.phrase(lead)}."
    return f"Not known yet which {is_better}: {ahead} minus {behind} is {units.phrase(lead)}."


class ScaleMapping(NamedTuple):
    """The linear map from the judge's scale to the people's, so that one chart can show both.

    Attributes:
        note: What such a chart must say. It is empty if the two scales are the same.
    """

    factor: float
    shift: float
    note: str

    @classmethod
    def between(cls, judge: Outcome, people: Outcome) -> "ScaleMapping":
        """The map that takes the ends of the judge's range to the ends of the people's."""
        if judge == people:
            return cls(1.0, 0.0, "")
        judge_low, people_low = (each.scale.low if each.scale else 0.0 for each in (judge, people))
        factor = people.span / judge.span
        note = "The judge's figures are rescaled to the people's range."
        return cls(factor, people_low - factor * judge_low, note)

    def apply(self, value: float) -> float:
        """A figure of the judge's, on the people's scale."""
        return value * self.factor + self.shift
