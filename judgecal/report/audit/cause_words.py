"""Why a judge is biased, and where, in plain words."""

from collections.abc import Iterator

from judgecal.data.outcomes.base import OutcomeStyle
from judgecal.formatting import DECIMAL, PERCENT
from judgecal.messages import listing
from judgecal.report.audit.naming import joint
from judgecal.report.document import AnswerPart
from judgecal.results.audit import Audit
from judgecal.results.findings import Cause
from judgecal.results.judge import GapAudit, JudgeAudit

NOISY = 0.7


def clearest_favour(judge: JudgeAudit) -> GapAudit | None:
    """The pair in which the judge's favour is furthest from zero."""
    shown = [gap for gap in judge.gaps if gap.favour]
    return max(shown, key=lambda gap: gap.favour.limits[0] if gap.favour else 0, default=None)


def why(judge: JudgeAudit, style: OutcomeStyle) -> Iterator[str]:
    """A sentence for each cause that was found, and for what could be mistaken for one."""
    causes = {cause.cause: cause for cause in judge.causes}
    stretch = judge.stretch
    if stretch and stretch.factor.above(1):
        own = causes["family"].effect.value is not None and causes["family"].finding != "found"
        yield (
            f"It stretches the gaps by a factor of {joint(stretch.factor, DECIMAL)}"
            + (", its own family's included, which alone is not self-preference." if own else ".")
            + " Or noise in the labels narrows the people's by as much." * stretch.could_be_noise
        )
        moves = [
            f"{verb} {listing(names, 3)}"
            for verb, side in {"lifts": 1, "lowers": -1}.items()
            if (names := [agent.agent for agent in stretch.favoured if agent.effect.side == side])
        ]
        if moves:
            yield f"Beyond that, it {', and '.join(moves)}."
    yield from (_found(cause, judge, style) for cause in judge.causes if cause.finding == "found")
    position = judge.position
    if position and position.consistent.below(NOISY) and causes["position"].finding != "found":
        what = (
            "is noisy, with no slot shown to be favoured"
            if position.first_twice.low is not None
            else "wavers"
        )
        yield f"It {what}: both orders agree on only {PERCENT.value(position.consistent)} of pairs."
    if judge.repeat_agreement:
        yield f"Asked again, it says the same {PERCENT.value(judge.repeat_agreement)} of the time."


def _found(cause: Cause, judge: JudgeAudit, style: OutcomeStyle) -> str:
    side = cause.effect.side
    size = joint(cause.effect.scaled(side), style.gap_units.unsigned)
    if cause.cause == "position":
        return f"It favours whichever is shown {'first' if side > 0 else 'second'}, by {size}."
    if cause.cause == "family":
        return f"It favours its own family, by {size}."
    text = f"It {'rewards' if side > 0 else 'punishes'} length, by {size} for twice as long"
    text += f" in {cause.shown_for}" if cause.shown_for else ""
    gap = clearest_favour(judge)
    if gap and gap.tilt_from_length and gap.tilt_from_length.side == gap.tilt.side:
        part, whole = (
            style.gap_units.magnitude(gap.tilt_from_length),
            style.gap_units.magnitude(gap.tilt),
        )
        text += f", which explains {part} of that tilt of {whole}"
    return text + "."


def verdict_on(cause: Cause, style: OutcomeStyle) -> str:
    """How a check ended, in a few words."""
    if cause.finding == "found":
        return f"found: {style.gap_units.cell(cause.effect)}"
    if cause.ruled_out_above == 0:
        return "ruled out"
    if cause.ruled_out_above is not None:
        return f"ruled out above {style.gap_units.unsigned.value(cause.ruled_out_above)}"
    return "not enough data"


def slices(audit: Audit, style: OutcomeStyle) -> Iterator[AnswerPart]:
    """The segments that run against the average."""
    flagged = [(part, gap) for part in audit.slices for gap in part.gaps if gap.against_average]
    sentences = []
    for part, gap in flagged[:3]:
        ahead, behind = (gap.baseline, gap.candidate)[:: gap.corrected.side]
        loss = style.gap_units.unsigned.phrase(gap.corrected.scaled(gap.corrected.side))
        lead, reverse = f"leads {behind}", "is worse"
        if gap.class_:
            lead, reverse = f"has more {gap.class_} than {behind}", "has less"
        sentences.append(f"{ahead} {lead} overall, but {reverse} on {part.segment}, by {loss}.")
    if flagged:
        more = f" There are {len(flagged) - 3} more." if len(flagged) > 3 else ""
        yield AnswerPart("Segments", " ".join(sentences) + more, "bad")
    elif audit.slices and audit.gaps and audit.n_labelled:
        yield AnswerPart("Segments", f"No {audit.sliced_by} is shown to run against the average.")
