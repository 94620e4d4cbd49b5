"""The reports of `compare` and `counts`."""

from judgecal.data.outcomes.base import OutcomeStyle
from judgecal.formatting import PERCENT, POINTS, format_level, format_p_value
from judgecal.messages import count, listing
from judgecal.report import glossary as terms
from judgecal.report.document import (
    AnswerPart,
    Block,
    IntervalChart,
    Report,
    ReportSection,
    ReportTable,
    Tone,
    table_from_rows,
    undefined_note,
)
from judgecal.report.next_steps import CARRY_ON, GATE, SAMPLE, between
from judgecal.results.comparison import Comparison, CountedArm, Counts
from judgecal.stats.intervals import Estimate

UNSPOKEN = ("changed_outputs_unlabelled", "part_without_labels")
TONES: dict[str, Tone] = {
    "better": "good",
    "worse": "bad",
    "different": "warn",
    "equivalent": "good",
    "not_known_yet": "warn",
}


def _scales(c: Comparison) -> str:
    if not c.judge_kind:
        return ""
    return (
        f" The judge's view is in {c.judge_outcome.style.description}, and the corrected gap in the "
        f"people's {c.outcome.style.description}."
    )


def _p(p: float | None, reason: str | None) -> str:
    return f"n/a: {reason}" if p is None else f"p {format_p_value(p)}"


def _tests(c: Comparison, style: OutcomeStyle) -> ReportTable:
    unit = "clusters" if c.n_units < c.n_tasks else "tasks"
    sign = "exact sign test on clusters" if unit == "clusters" else "exact McNemar test"
    rows = {
        "mean paired difference": style.gap_units.cell(c.measured),
        f"bootstrap over {unit}, 10,000 draws": style.gap_units.cell(c.bootstrap)
        if c.bootstrap.low is not None
        else f"n/a: {c.bootstrap.reason}",
        f"Wilcoxon signed-rank test on {unit}": _p(c.wilcoxon_p, c.reasons.get("wilcoxon_p")),
        sign: _p(c.mcnemar_p, c.reasons.get("mcnemar_p")) * (sign != c.test),
        "worst losses": listing(
            f"{x.task} ({style.gap_units.value(x.difference)})" for x in c.worst_losses
        ),
    }
    shown = [{"what": name, "result": text} for name, text in rows.items() if text]
    note = "The first interval lets unscored runs go either way. The other rows leave them out."
    has_unscored = any(agent.n_unscored for agent in c.agents)
    return table_from_rows(
        "The judge's view" + ", uncorrected" * c.corrected, shown, 2, note * has_unscored
    )


def _repeated(c: Comparison) -> ReportTable:
    rows = []
    for k in c.agents[0].pass_at_k:
        for name, every in {f"pass@{k}": False, f"pass^{k}": True}.items():
            row = {"measure": name}
            row |= {
                f"{a.agent} ": PERCENT.cell((a.pass_hat_k if every else a.pass_at_k)[k])
                for a in c.agents
            }
            gaps = c.pass_hat_k_gap if every else c.pass_at_k_gap
            if gaps:  # For one run, the interval is that of the mean paired difference.
                row["gap"] = POINTS.value(gaps[k]) if k == "1" else POINTS.cell(gaps[k])
            if k != "1" or not every:
                rows.append(row)
    rows.sort(key=lambda row: "^" in row["measure"])
    note = undefined_note(e for agent in c.agents for e in agent.pass_at_k.values())
    return table_from_rows(
        "In the judge's view, any (pass@k) or all (pass^k) of k runs pass", rows, note=note
    )


def _classes(c: Comparison) -> ReportTable:
    rows, two_agents = [], c.baseline != c.candidate
    for each in c.classes:
        row = {"class": each.class_, f"{c.baseline} ": PERCENT.cell(each.baseline)}
        if two_agents:
            row |= {f"{c.candidate} ": PERCENT.cell(each.candidate), "gap": POINTS.cell(each.gap)}
            row["judge's gap"] = POINTS.value(each.measured) if c.corrected else ""
            row["differs"] = "yes" if each.differs else ""
        rows.append(row)
    note = (
        "For better or worse, give every class as a pass or a fail, as in `value={'WORD': 'fail'}`."
    )
    title = f"Each class's share, {'corrected' if c.corrected else 'uncorrected'}"
    return table_from_rows(title, rows, note=note if two_agents else "")


def _gap_rows(c: Comparison) -> list[tuple[str, list[Estimate]]]:
    """The gaps that one chart can show, being on one scale."""
    if c.classes:
        return [(each.class_, [each.gap]) for each in c.classes]
    rows = [("corrected", [c.gap])] if c.corrected else []
    if not c.judge_kind:
        rows += [("judge's view, uncorrected", [c.measured])]
    return rows + [(s.segment, [s.gap]) for s in c.segments[:40]]


def _charts(c: Comparison) -> list[Block]:
    """The gap, and the chance that all runs pass. Each says whether it is corrected."""
    style, names = c.outcome.style, [agent.agent for agent in c.agents]
    title = f"{c.candidate} − {c.baseline}, {'corrected' if c.corrected else 'uncorrected'}"
    gaps = [] if c.baseline == c.candidate else _gap_rows(c)
    ks = [(f"pass^{k}", [a.pass_hat_k[k] for a in c.agents]) for k in c.agents[0].pass_hat_k]
    return [
        IntervalChart(title, ["gap"], gaps, style.gap_units, style.gap_axis, 0),
        IntervalChart(
            "All of k runs pass: the judge's view, uncorrected", names, ks, PERCENT, "tasks, %"
        ),
    ]


def comparison_report(c: Comparison, *, page: bool) -> Report:
    """Lay out a comparison."""
    style, alone = c.outcome.style, c.baseline == c.candidate
    segments = [
        {
            "segment": s.segment,
            "class": s.class_ or "",
            "tasks": f"{s.n_tasks:,}",
            "gap": style.gap_units.cell(s.gap),
            "shown worse": "yes" * s.worse,
        }
        for s in c.segments
    ]
    metrics = [
        {
            "column": m.column,
            f"{c.baseline} ": "" if m.baseline is None else f"{m.baseline:.4g}",
            f"{c.candidate} ": "" if m.candidate is None else f"{m.candidate:.4g}",
            "difference": m.difference.reason
            or "{:+.4g} ({:+.4g} to {:+.4g})".format(m.difference.value or 0, *m.difference.limits),
        }
        for m in c.metrics
    ]
    grids = [
        _repeated(c),
        table_from_rows("Segments", segments, 2 if c.classes else 1),
        table_from_rows("Other columns", metrics),
    ]
    if c.classes:
        grids.insert(0, _classes(c))
    elif not alone:
        grids.insert(0, _tests(c, c.judge_outcome.style))
    step = f"Write a policy before the next release, and hold it to that:\n{GATE}"
    if c.conclusion == "not_known_yet" and any(n.code in UNSPOKEN for n in c.warnings):
        step = f"Label the outputs that have changed:\n{between(CARRY_ON, c.baseline, c.candidate)}"
    elif c.conclusion == "not_known_yet" and c.judge_outcome.binary and len(c.judges) == 1:
        step = "See how many tasks and runs it would take:\n"
        step += between("plan tasks VERDICTS --gap 5%", c.baseline, c.candidate)
    elif not c.corrected:
        step = f"Check the grader before you quote this. Choose outputs to label with:\n{SAMPLE}"
    tag = "Answer" if alone else c.conclusion.replace("_", " ").upper()
    return Report(
        title="Comparison",
        about=(
            f"Graded by {listing(c.judges)}.{_scales(c)} "
            f"Brackets hold {format_level(c.confidence)} intervals."
        ),
        answer=[AnswerPart(tag, c.sentence, "plain" if alone else TONES[c.conclusion])],
        brief=grids,
        sections=[ReportSection("", [*_charts(c), *grids])],
        notes=[n.message for n in c.warnings if n.code != "unchecked_grader" or alone],
        next_step=step,
        terms=terms.OF_A_COMPARISON,
    )


def _arm(arm: CountedArm, c: Counts) -> AnswerPart:
    unit = "runs" if c.n_tasks == 1 else "tasks"
    text = (
        f"The pass rate is {PERCENT.cell(arm.rate)}. With {format_level(c.confidence)} confidence, "
        f"at most {format_level(arm.failure_upper_bound)} of {unit} fail."
    )
    if arm.passes == arm.trials:
        chance, rate = PERCENT.value(arm.chance_of_clean), format_level(c.failure_rate)
        text += f" A failure rate of {rate} would look this clean {chance} of the time."
    return AnswerPart(f"{arm.passes}/{arm.trials}", text)


def counts_report(c: Counts, *, page: bool) -> Report:
    """Lay out what some counts support."""
    answer = [_arm(arm, c) for arm in c.arms]
    if c.fisher_p is not None and c.smallest_p is not None:
        clear, side = (
            c.fisher_p < 1 - c.confidence - 1e-12,
            "two" if c.alternative == "two-sided" else "one",
        )
        name = "Fisher's exact test" if c.n_tasks == 1 else "The exact test stratified by task"
        text = f"{name} gives p {format_p_value(c.fisher_p)}"
        text += "" if c.barnard_p is None else f", and Barnard's p {format_p_value(c.barnard_p)}"
        text += f", {side}-sided. At this size the first could at best give"
        text += f" p {format_p_value(c.smallest_p)}"
        if c.smallest_p >= 1 - c.confidence - 1e-12:
            text += f", so no outcome could be significant under {c.trials_to_clear} trials an arm"
        answer.insert(
            0,
            AnswerPart(
                "DIFFERENT" if clear else "NOT KNOWN YET", f"{text}.", "good" if clear else "warn"
            ),
        )
    rows = [(f"{arm.passes}/{arm.trials}", [arm.rate]) for arm in c.arms]
    return Report(
        title="Counts",
        about=f"{count(c.n_tasks, 'task')}; trials are taken as independent. Brackets hold "
        f"{format_level(c.confidence)} Wilson intervals.",
        answer=answer,
        sections=[
            ReportSection(
                "", [IntervalChart("Pass rates", ["rate"], rows, PERCENT, "pass rate, %")]
            )
        ],
        next_step="See how many trials it would take:\n"
        + (
            "judgecal plan arms --rate 50% --gap 30%"
            if len(c.arms) == 2
            else "judgecal plan bound --bound 1%"
        ),
    )
