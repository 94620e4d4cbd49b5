"""The answer's part on outputs that are graded in parts."""

from judgecal.formatting import PERCENT, POINTS
from judgecal.messages import count
from judgecal.report.audit.common import judge_subject, recommended_first
from judgecal.report.document import AnswerPart
from judgecal.report.phrases import sentences
from judgecal.results.audit import Audit
from judgecal.results.judge import ErrorContrast


def parts_part(audit: Audit) -> AnswerPart | None:
    """For the recommended judge: its agreement on whole outputs, and the parts that it errs on."""
    judge = recommended_first(audit)[0]
    parts = judge.parts
    if parts is None or not audit.n_labelled:
        return None
    on_outputs = "No output has both a verdict and a label on every part."
    if parts.mean_difference is not None:
        on_outputs = (
            f"{judge_subject(judge)} gives the people's score to {parts.n_same_score:,} of "
            f"{count(parts.n_outputs, 'fully labelled output')}, and is "
            f"{POINTS.magnitude(parts.mean_difference)} from it on average."
        )
    contrasts = [
        (parts.heavy, "parts with many points", "those with few"),
        (parts.penalties, "penalties", "positive parts"),
    ]
    errs_more = any(each and each.difference.above(0) for each, _, _ in contrasts)
    text = sentences(on_outputs, *(_describe(*each) for each in contrasts))
    return AnswerPart("Parts", text, "warn" if errs_more else "plain")


def _describe(contrast: ErrorContrast | None, these: str, others: str) -> str:
    if contrast is None or contrast.difference.value is None:
        return ""
    rates = f"{PERCENT.value(contrast.error_rate)} against {PERCENT.value(contrast.on_others)}"
    finding = {1: "errs more", -1: "errs less", 0: "is not shown to err more"}
    return f"It {finding[contrast.difference.side]} on {these} than on {others}: {rates}."
