"""The demo's report: an audit, with the known truth and a judge of pairs beside it."""

import shlex
from dataclasses import replace

from judgecal.formatting import POINTS
from judgecal.report.audit import cause_words, naming
from judgecal.report.audit import causes as cause_blocks
from judgecal.report.audit.gaps import head_to_head
from judgecal.report.audit.layout import audit_report
from judgecal.report.audit.tables import agreement
from judgecal.report.document import (
    AnswerPart,
    Block,
    Report,
    ReportSection,
    gap_name,
    table_from_rows,
)
from judgecal.results.summaries import Demo


def demo_report(demo: Demo, *, page: bool) -> Report:
    """Lay out the demo. It is about tilt, so the choice among its judges is left out."""
    report = audit_report(replace(demo.audit, side_by_side=None), page=page)
    [gap], [pair_judge] = demo.audit.gaps, demo.pairs.judges
    name, true = gap_name(gap.baseline, gap.candidate), POINTS.value(demo.true_gap)
    rows = [
        {
            "judge": j.judge,
            "measured": POINTS.cell(g.measured),
            naming.ONE_JUDGE: POINTS.cell(g.corrected),
            "truth": true,
        }
        for j in (*demo.audit.judges, pair_judge)
        for g in j.gaps
    ]
    truth = table_from_rows(f"The gap {name}, in points", rows, note=naming.ONE_JUDGE_MEANS)
    order = " ".join(
        [
            f"{pair_judge.judge} saw each pair in both orders.",
            *cause_words.why(pair_judge, demo.pairs.outcome.style),
        ]
    )
    pairs: list[Block] = [cause_blocks.position(pair_judge), head_to_head(demo.pairs, pair_judge)]
    files = (shlex.quote(f"{demo.folder}/{table}.csv") for table in ("verdicts", "labels"))
    return replace(
        report,
        title="Judge audit of simulated data",
        answer=[
            report.answer[0],
            AnswerPart("Truth", f"The data are simulated, so we know: {name} is {true} points."),
            *report.answer[1:],
            AnswerPart("PAIRS", order, "bad"),
        ],
        brief=[truth, agreement(demo.audit, demo.audit.judges, full=False)],
        sections=[
            *report.sections[:2],
            ReportSection("", [truth]),
            ReportSection("Pairs, in both orders", pairs),
            *report.sections[2:],
        ],
        next_step=f"Open {demo.folder}/report.html. Shape your own files like those beside it, "
        f"and run:\njudgecal audit {' '.join(files)}",
    )
