"""Names for figures that are nearly alike, so that no two go by the same one."""

from collections.abc import Sequence
from dataclasses import replace

from judgecal.formatting import PERCENT, NumberFormat
from judgecal.report.document import Report
from judgecal.results.audit import Audit, GapHeadline
from judgecal.results.judge import AgreementCounts, GapAudit, JudgeAudit
from judgecal.stats.intervals import Estimate

ONE_JUDGE = "one-judge"
ONE_JUDGE_MEANS = (
    "One-judge: from the labels and that judge alone. The corrected figure draws on more, so "
    "quote that."
)
WEIGHTED_MEANS = "Weighted agreement stands for all outputs. The count takes each label once."
JOINT_MEANS = "Joint: made wider, to hold for all comparisons at once."


def own_correction(audit: Audit, *judges: JudgeAudit) -> str:
    """What these judges' own corrected gaps are called: `corrected` if they are the audit's."""
    same = all(_corrected(judge.gaps) == _corrected(audit.gaps) for judge in judges)
    return "corrected" if same or not audit.n_labelled else ONE_JUDGE


def _corrected(gaps: Sequence[GapAudit | GapHeadline]) -> list[Estimate]:
    by_class = [each.corrected for gap in gaps for each in gap.classes]
    return by_class or [gap.corrected for gap in gaps]


def correction_of_wins(audit: Audit, judge: JudgeAudit) -> str:
    """What a judge's wins are held to, named apart if the audit's own gaps decide otherwise."""
    pairs = zip(judge.gaps, audit.gaps, strict=True)
    same = all(own.corrected.side == best.corrected.side for own, best in pairs if own.win)
    return "the correction" if same else "the correction with it alone"


def is_weighted(agreement: Estimate, counts: AgreementCounts | None) -> bool:
    """Whether a share of agreement reads otherwise than the plain count would."""
    if not counts or not counts.n or counts.agree is None or agreement.value is None:
        return False
    return PERCENT.value(agreement) != PERCENT.value(counts.agree / counts.n)


def joint(estimate: Estimate, units: NumberFormat, is_joint: bool = True) -> str:
    """A figure for a sentence, with its interval marked if it allows for other comparisons."""
    phrase = units.phrase(estimate)
    return f"{phrase[:-1]}, joint)" if is_joint and estimate.low is not None else phrase


def with_joint_explained(report: Report) -> Report:
    """The report, saying what a joint interval is if its answer or brief tables have one."""
    in_answer = any(", joint)" in finding.text for finding in report.answer)
    in_tables = any(" joint" in grid.note for grid in report.brief if grid.rows)
    if in_answer or in_tables:
        return replace(report, about=f"{report.about} {JOINT_MEANS}")
    return report
