"""The report of `plan`."""

from judgecal.formatting import format_dollars, format_level
from judgecal.report.document import AnswerPart, LineChart, Report, ReportSection, table_from_rows
from judgecal.report.next_steps import GATE, SAMPLE
from judgecal.results.plan import Plan, PlannedDesign

NEXT = {
    "labels": f"Choose which outputs to label:\n{SAMPLE}",
    "arms": "Fix the size now. When the runs are in:\njudgecal counts PASSES/RUNS PASSES/RUNS",
}
USUAL_NEXT = f"Write the size into a policy now. When the runs are in:\n{GATE}"


def _row(design: PlannedDesign, factor: float) -> dict[str, str]:
    sizes = {"tasks": design.tasks, "runs": design.runs, "labels an agent": design.labels}
    return {name: "" if n is None else f"{n:,}" for name, n in sizes.items()} | {
        "power": "" if design.power is None else f"{design.power:.0%}",
        "gap within": "" if design.half_width is None else f"±{factor * design.half_width:.3g}",
        "cost": "" if design.cost is None else format_dollars(design.cost),
        "note": design.note or "",
    }


def _next_step(plan: Plan) -> str:
    labels = plan.design.labels if plan.design else None
    if not labels:
        return NEXT.get(plan.what, USUAL_NEXT)
    if plan.what == "tasks":
        draw = SAMPLE.replace("--budget 200", f"--budget {2 * labels}")
        return USUAL_NEXT.replace(GATE, f"{draw}\n{GATE}")
    draw = SAMPLE.replace("--budget 200", "--budget N")
    return f"Choose which outputs to label, with N at {labels} times the number of agents:\n{draw}"


def plan_report(plan: Plan, *, page: bool) -> Report:
    """Lay out a plan."""
    rows = [_row(design, plan.factor) for design in (plan.design, *plan.alternatives) if design]
    grid = table_from_rows("Designs", rows if plan.alternatives else [], 0)
    curves = [
        (curve.name, curve.sizes, [plan.factor * value for value in curve.values])
        for curve in plan.curves
    ]
    across, up = plan.axes or ("", "")
    chart = LineChart(
        f"{up.capitalize()} by {across}",
        curves,
        across,
        f"{up}, %" if up == "power" else up + ", points" * (plan.factor == 100),
    )
    return Report(
        title="Plan",
        about=f"At {format_level(plan.confidence)} confidence.",
        answer=[
            AnswerPart("Answer", plan.answer),
            AnswerPart("Assumes", " ".join(plan.assumptions), "warn"),
        ],
        brief=[grid],
        sections=[ReportSection("", [chart, grid])],
        next_step=_next_step(plan),
    )
