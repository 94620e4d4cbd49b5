"""The report of `anchors`."""

import shlex

from judgecal.messages import count, listing, quoted
from judgecal.report.document import AnswerPart, Report
from judgecal.results.summaries import AnchorSummary


def anchors_report(drawn: AnchorSummary, *, page: bool) -> Report:
    """Lay out what the anchor set holds."""
    labels = listing((f"{n:,} {quoted(label)}" for label, n in drawn.by_label.items()), 12)
    text = f"{drawn.n_anchors:,} of {count(drawn.n_candidates, 'labelled output')}: {labels}."
    if drawn.n_held_out:
        text += f" Left out, being held out: {count(drawn.n_held_out, 'output')}."
    table = shlex.quote(drawn.output or "ANCHORS")
    return Report(
        title="Anchors",
        about="These outputs stay the same, so if their verdicts move, the judge has changed.",
        answer=[AnswerPart("Drawn", text)],
        notes=[notice.message for notice in drawn.warnings],
        next_step=(
            "Grade them in each period, with the judge and the rubric that grade your traffic:\n"
            f"judgecal run {table} --rubric RUBRIC --judge JUDGE --period DATE -o anchors/DATE.csv"
        ),
    )
