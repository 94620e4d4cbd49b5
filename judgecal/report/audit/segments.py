"""Where a judge errs most, the figures in each segment, and where a gap is reversed."""

from dataclasses import replace

from judgecal.formatting import PERCENT, WHOLE_PERCENT, NumberFormat
from judgecal.report.audit.common import MAX_PAGE_ROWS, recommended_first
from judgecal.report.direction import Phrases, phrases_for
from judgecal.report.document import (
    AnswerPart,
    Block,
    IntervalChart,
    ReportTable,
    applicable,
    user_column,
)
from judgecal.report.phrases import MAX_CHART_SEGMENTS, gap_name, sentences
from judgecal.results.audit import Audit
from judgecal.results.findings import SliceGap

MAX_REVERSALS_DESCRIBED = 3
MAX_CHARTS = 2


def segments_part(audit: Audit) -> AnswerPart | None:
    """Where a judge is worst and, with `by`, the segments in which a gap is reversed."""
    reversals, worst = _reversals_part(audit), _describe_worst(audit)
    if reversals:
        return replace(reversals, text=sentences(reversals.text, worst))
    return AnswerPart("Segments", worst, "warn") if worst else None


def _describe_worst(audit: Audit) -> str:
    """The worst segment of the recommended judge, or else of the first that has one."""
    for judge in recommended_first(audit):
        if worst := judge.worst_segment:
            subject = judge.judge if len(audit.judges) > 1 else "It"
            here, elsewhere = map(WHOLE_PERCENT.value, (worst.agreement, worst.elsewhere))
            return (
                f"{subject} agrees least where {worst.column} is {worst.segment}: {here} on "
                f"{worst.n_labelled:,} labels, against {elsewhere} elsewhere."
            )
    return ""


def worst_segments_table(audit: Audit) -> ReportTable | None:
    """Each judge's worst segment, for those that have one."""
    rows = [
        [
            judge.judge,
            worst.column,
            worst.segment,
            f"{worst.n_labelled:,}",
            PERCENT.cell(worst.agreement),
            PERCENT.cell(worst.elsewhere),
        ]
        for judge in recommended_first(audit)
        if (worst := judge.worst_segment)
    ]
    if not rows:
        return None
    return ReportTable(
        "Where agreement is lowest",
        ["judge", "column", "segment", "labels", "agreement", "elsewhere"],
        rows,
        n_left=3,
        note="The finding and its intervals allow for the number of segments that were looked at.",
    )


def _reversals_part(audit: Audit) -> AnswerPart | None:
    """The segments in which a gap is reversed, or that there are none."""
    if not (audit.slices and audit.gaps and audit.n_labelled):
        return None
    units = audit.outcome.style.gap_units
    reversals = [
        _describe_reversal(each.segment, gap, units, phrases_for(audit))
        for each in audit.slices
        for gap in each.gaps
        if gap.against_average
    ]
    if not reversals:
        return AnswerPart("Segments", f"No {audit.sliced_by} is shown to reverse an overall gap.")
    if (n_more := len(reversals) - MAX_REVERSALS_DESCRIBED) > 0:
        reversals[MAX_REVERSALS_DESCRIBED:] = [f"There are {n_more} more."]
    return AnswerPart("Segments", " ".join(reversals), "bad")


def _describe_reversal(segment: str, gap: SliceGap, units: NumberFormat, phrases: Phrases) -> str:
    side = gap.corrected.side
    # The agent that leads overall is the one that is behind in this segment.
    ahead, behind = (gap.baseline, gap.candidate) if side > 0 else (gap.candidate, gap.baseline)
    overall, here = f"{phrases.leads} {behind}", f"is {phrases.worse}"
    if gap.class_:
        overall, here = f"has more {gap.class_} than {behind}", "has less"
    size = units.unsigned.phrase(gap.corrected.scaled(side))
    return f"{ahead} {overall} overall, but {here} on {segment}, by {size}."


def segments_table(audit: Audit) -> ReportTable | None:
    """Each judge's agreement in each segment, with the gap if there is only one pair."""
    if not audit.slices:
        return None
    units, rows = audit.outcome.style.gap_units, []
    for each in audit.slices:
        row = {
            user_column(str(audit.sliced_by)): each.segment,
            "tasks": f"{each.n_tasks:,}",
            "labels": f"{each.n_labelled:,}",
        }
        if not audit.judge_kind:
            row |= {f"{judge} agrees": PERCENT.cell(e) for judge, e in each.agreement.items()}
        if len(audit.gaps) == 1:
            row |= {_label(gap): units.cell(gap.corrected) for gap in each.gaps}
        reversed_gaps = "; ".join(_label(gap) for gap in each.gaps if gap.against_average)
        row["gap reversed"] = "yes" if reversed_gaps and len(each.gaps) == 1 else reversed_gaps
        rows.append(row)
    note = "" if audit.judge_kind else "Agreement is weighted, to stand for the whole segment."
    return ReportTable.from_rows(f"By {audit.sliced_by}", rows, note=note)


def page_blocks(audit: Audit) -> list[Block]:
    """The segments' charts and tables for the page."""
    if not audit.slices:
        return []
    return applicable([*_charts(audit), segments_table(audit), _every_gap_table(audit)])


def _charts(audit: Audit) -> list[IntervalChart]:
    """A chart for each of the first gaps that some segment reverses, or else the first gaps."""
    style = audit.outcome.style
    overall = [each.corrected for gap in audit.gaps for each in gap.classes or [gap]]
    reversed_gaps = {
        i for each in audit.slices for i, gap in enumerate(each.gaps) if gap.against_average
    }
    charts = []
    for i in (sorted(reversed_gaps) or range(len(overall)))[:MAX_CHARTS]:
        segments = audit.slices[:MAX_CHART_SEGMENTS]
        rows = [("all", [overall[i]]), *((s.segment, [s.gaps[i].corrected]) for s in segments)]
        title = _label(segments[0].gaps[i])
        charts.append(
            IntervalChart(title, ["corrected"], rows, style.gap_units, style.gap_axis, reference=0)
        )
    return charts


def _every_gap_table(audit: Audit) -> ReportTable | None:
    if len(audit.gaps) <= 1:
        return None
    units = audit.outcome.style.gap_units
    gaps = [(each.segment, gap) for each in audit.slices for gap in each.gaps]
    return ReportTable(
        "Every gap in every segment",
        ["segment", "gap", "corrected"],
        [[name, _label(gap), units.cell(gap.corrected)] for name, gap in gaps[:MAX_PAGE_ROWS]],
        n_left=2,
        note="The JSON has the rest." if len(gaps) > MAX_PAGE_ROWS else "",
    )


def _label(gap: SliceGap) -> str:
    name = gap_name(gap.baseline, gap.candidate)
    return f"{name}: {gap.class_}" if gap.class_ else name
