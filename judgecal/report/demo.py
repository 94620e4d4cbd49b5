"""The demo's report: an audit, with the known truth beside it."""

from dataclasses import replace

from judgecal.analysis.demo import Demo
from judgecal.analysis.units import POINTS
from judgecal.report.audit import audit_report
from judgecal.report.document import Finding, Grid, Report, Section, pair_name


def demo_report(demo: Demo, *, page: bool) -> Report:
    """Lay out the demo."""
    report = audit_report(demo.audit, page=page)
    [gap] = demo.audit.gaps
    name = pair_name(gap.baseline, gap.candidate)
    rows = [
        [
            judge.judge,
            POINTS.cell(g.measured),
            POINTS.cell(g.corrected),
            POINTS.value(demo.true_gap),
        ]
        for judge in demo.audit.judges
        for g in judge.gaps
    ]
    truth = Grid(f"The gap {name}, in points", ["judge", "measured", "corrected", "truth"], rows)
    known = f"The data are simulated, so we know: {name} is {POINTS.value(demo.true_gap)} points."
    return replace(
        report,
        title="Judge audit of simulated data",
        answer=[*report.answer, Finding("Truth", known)],
        brief=[truth, *report.brief[1:2]],
        sections=[*report.sections[:1], Section("", [truth]), *report.sections[1:]],
        next_step=f"Open {demo.folder}/report.html. Shape your own files like those beside it, "
        f"and run:\njudgecal audit {demo.folder}/verdicts.csv {demo.folder}/labels.csv",
    )
