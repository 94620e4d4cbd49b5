"""The report of `plan`: the answer, the designs that would do, and their curves."""

from judgecal.formatting import format_dollars, format_level
from judgecal.messages import Message
from judgecal.report.document import AnswerPart, LineChart, Report, ReportSection, ReportTable
from judgecal.report.next_steps import GATE, SAMPLE, NextStep, SuggestedCommand
from judgecal.report.phrases import sentences
from judgecal.results.plan import Plan, PlannedDesign

WRITE_POLICY = (
    "Write the size into a policy now: a YAML file, as the help of gate shows. When the runs "
    "are in:"
)


def plan_report(plan: Plan, *, page: bool) -> Report:
    """Lay out a plan. The designs get a table only if there are alternatives."""
    designs = [plan.design, *plan.alternatives] if plan.alternatives else []
    rows = [_design_cells(design, plan) for design in designs if design]
    table = ReportTable.from_rows("Designs", rows, left=0)
    return Report(
        title="Plan",
        about=f"At {format_level(plan.confidence)} confidence.",
        answer=[
            AnswerPart("Answer", plan.answer),
            AnswerPart("Assumes", sentences(*plan.assumptions), "warn"),
        ],
        next_step=_next_step(plan),
        tables=[table],
        sections=[ReportSection("", [_curves_chart(plan), table])],
    )


def _design_cells(design: PlannedDesign, plan: Plan) -> dict[str, str]:
    labels, within = (
        ("labels", "within") if plan.one_product else ("labels per agent", "gap within")
    )
    sizes = {"tasks": design.tasks, "runs": design.runs, labels: design.labels}
    return {name: "" if size is None else f"{size:,}" for name, size in sizes.items()} | {
        "power": "" if design.power is None else f"{design.power:.0%}",
        within: "" if design.half_width is None else f"±{plan.factor * design.half_width:.3g}",
        "cost": "" if design.cost is None else format_dollars(design.cost),
        "note": design.note or "",
    }


def _curves_chart(plan: Plan) -> LineChart:
    curves = [
        (curve.name, curve.sizes, [plan.factor * value for value in curve.values])
        for curve in plan.curves
    ]
    x_name, y_name = plan.axes or ("", "")
    y_axis = y_name
    if y_name == "power":
        y_axis += ", %"
    elif plan.factor == 100:
        y_axis += ", points"
    return LineChart(f"{y_name.capitalize()} by {x_name}", curves, x_name, y_axis)


def _next_step(plan: Plan) -> NextStep:
    n_labels = plan.design.labels if plan.design else None
    if n_labels and plan.what == "tasks":
        return NextStep(WRITE_POLICY, [SAMPLE.with_options({"--budget": str(2 * n_labels)}), GATE])
    if n_labels and plan.one_product:
        command = SAMPLE.with_options({"--budget": str(n_labels)})
        text: str = Message(
            "Choose which outputs to label. If you have labels with their texts, keep them: give "
            "their file as `earlier`, and take their number off the budget."
        )
        return NextStep(text, [command])
    if n_labels:
        text = f"Choose which outputs to label, with N at {n_labels} times the number of agents:"
        return NextStep(text, [SAMPLE.with_options({"--budget": "N"})])
    if plan.what == "labels":
        return NextStep("Before labelling, add tasks or settle for a wider interval.")
    if plan.what == "arms":
        counts = SuggestedCommand("counts", ("PASSES/RUNS", "PASSES/RUNS"))
        return NextStep("Fix the size now. When the runs are in:", [counts])
    return NextStep(WRITE_POLICY, [GATE])
