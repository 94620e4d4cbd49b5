"""The reports of `compare` and `counts`."""

import json
from dataclasses import replace

from judgecal.data.verdicts import DEFAULT_JUDGE
from judgecal.formatting import PERCENT, POINTS, UNDEFINED, format_level, format_p_value
from judgecal.io.words import parse_list
from judgecal.messages import Message, count, listing
from judgecal.report import glossary
from judgecal.report.document import (
    AnswerPart,
    IntervalChart,
    Report,
    ReportSection,
    ReportTable,
    Tone,
    applicable,
    user_column,
)
from judgecal.report.looks import look_note, more_labels_step, next_look_step, restore_rows_step
from judgecal.report.next_steps import (
    AUDIT,
    COMPARE,
    GATE,
    SAMPLE,
    FileRole,
    NextStep,
    SuggestedCommand,
    sample_command,
)
from judgecal.report.phrases import (
    MAX_CHART_SEGMENTS,
    gap_name,
    intervals_note,
    sentences,
    undefined_note,
    versions_note,
)
from judgecal.results.comparison import ColumnComparison, Comparison, CountedArm, Counts
from judgecal.results.history import judge_fingerprints

P_VALUE_TOLERANCE = 1e-12
"""An exact p-value that equals the significance level, but for rounding, is not significant."""
UNCOVERED_WARNINGS = ("changed_outputs_unlabelled", "part_without_labels")
"""The warnings that the labels do not cover some of the outputs."""
POLICY_ONLY_KEYS = (
    *("criterion", "judge", "value", "categories", "pass_at", "label_pass_at"),
    *("labels_drawn", "drawn_by"),
)
"""The options on how to read the grades for which `gate` has no flag."""
DO_NOT_SWITCH = "This is no ground to switch from one to the other."
TONES: dict[str, Tone] = {
    "better": "good",
    "worse": "bad",
    "different": "warn",
    "equivalent": "good",
    "not_known_yet": "warn",
}
TERMS = (
    ("p", "The chance of a gap this large if the two did not really differ."),
    ("uncorrected", "The judge's own figure. Its errors and any bias are still in it."),
    ("bootstrap", "A second interval, from resampling the tasks. It is only a check."),
    *glossary.definitions("corrected", "measured", "unscored"),
)


def comparison_report(comparison: Comparison, *, page: bool) -> Report:
    """Lay out a comparison of two agents, or the runs of one."""
    tables = applicable(
        [
            _gap_table(comparison),
            _classes_table(comparison),
            _tests_table(comparison),
            _repeated_runs_table(comparison),
            _segments_table(comparison),
            _columns_table(comparison),
        ]
    )
    charts = applicable([_gap_chart(comparison), _all_pass_chart(comparison)])
    answer, warnings = AnswerPart("Answer", comparison.sentence), comparison.warnings
    if _has_two_agents(comparison):
        tag = comparison.conclusion.replace("_", " ").upper()
        if not comparison.corrected and comparison.conclusion != "not_known_yet":
            tag += ", UNCHECKED"
        answer = AnswerPart(tag, comparison.sentence, _tone(comparison))
        # The sentence of a conclusion says this already.
        warnings = tuple(notice for notice in warnings if notice.code != "unchecked_grader")
    return Report(
        title="Comparison",
        about=sentences(
            ""
            if comparison.judges == (DEFAULT_JUDGE,)
            else f"Graded by {listing(comparison.judges)}.",
            _two_scales(comparison),
            intervals_note(comparison.confidence),
            look_note(comparison.look),
            versions_note(judge_fingerprints(comparison)),
        ),
        answer=[answer],
        next_step=_after_comparison(comparison).with_sheet_columns(comparison.sheet_columns),
        warnings=warnings,
        tables=tables,
        sections=[ReportSection("", [*charts, *tables])],
        terms=TERMS,
    )


def _has_two_agents(comparison: Comparison) -> bool:
    return comparison.baseline != comparison.candidate


def _tone(comparison: Comparison) -> Tone:
    """A conclusion is shown as good only if people's labels have checked it."""
    tone = TONES[comparison.conclusion]
    return "warn" if tone == "good" and not _is_checked(comparison) else tone


def _is_checked(comparison: Comparison) -> bool:
    doubts = (*UNCOVERED_WARNINGS, "model_labelled")
    return comparison.corrected and all(n.code not in doubts for n in comparison.warnings)


def _two_scales(comparison: Comparison) -> str:
    if not comparison.judge_kind:
        return ""
    return (
        f"The judge's view is in {comparison.judge_outcome.style.description}, and the corrected "
        f"gap in the people's {comparison.outcome.style.description}."
    )


def _after_comparison(comparison: Comparison) -> NextStep:
    agents = comparison.baseline, comparison.candidate
    if step := restore_rows_step(comparison.warnings, COMPARE.between(*agents)):
        return step
    if not _has_two_agents(comparison):
        return NextStep(
            "To compare two agents, give both in one table, with a column that names the agent. "
            "To check the judge on this one:",
            [AUDIT],
        )
    if comparison.conclusion == "not_known_yet":
        if any(notice.code in UNCOVERED_WARNINGS for notice in comparison.warnings):
            sample = sample_command(
                {"--earlier": FileRole.LABELS_SO_FAR, "--budget": "100"}, "next.csv"
            )
            return NextStep("Label the outputs that have changed:", [sample.between(*agents)])
        if step := next_look_step(comparison.look, COMPARE.between(*agents)):
            return step
        if step := _label_more(comparison):
            return step
        if comparison.finite_population and comparison.corrected:
            return NextStep("Label more of these outputs: only the labels leave the gap uncertain.")
        if comparison.judge_outcome.binary and len(comparison.judges) == 1:
            plan = SuggestedCommand("plan tasks", (FileRole.VERDICTS,), {"--gap": "5%"})
            text: str = sentences(
                DO_NOT_SWITCH if comparison.corrected else "",
                "See how many tasks and runs it would take:",
            )
            return NextStep(text, [plan.between(*agents)])
    if not comparison.corrected:
        text = "Check the grader before you quote this. Choose outputs to label with:"
        return NextStep(text, [replace(SAMPLE, then=COMPARE.between(*agents))])
    choices = {"better": agents[::-1], "worse": agents}
    choice = ""
    if comparison.conclusion in choices and _is_checked(comparison):
        choice = "On this measure, choose {} over {}.".format(*choices[comparison.conclusion])
    keys = _policy_keys(comparison)
    policy = f"a policy that includes {listing(keys, len(keys))}" if keys else "a policy"
    text = sentences(choice, f"Write {policy} before the next release, and check it against that:")
    return NextStep(text, [GATE])


def _policy_keys(comparison: Comparison) -> list[str]:
    """The comparison's options that a gate takes only from its policy, each as YAML."""
    settings = dict(comparison.provenance.settings) if comparison.provenance else {}
    if "judge" in settings:  # A policy can name only one.
        settings["judge"] = comparison.judges[0] if len(comparison.judges) == 1 else None
    if isinstance(categories := settings.get("categories"), str):
        settings["categories"] = parse_list(categories)
    return [
        f"{key}: {json.dumps(settings[key], ensure_ascii=False)}"
        for key in POLICY_ONLY_KEYS
        if settings.get(key) not in (None, {})
    ]


def _label_more(comparison: Comparison) -> NextStep | None:
    """As many labels again, if a label on every output would be likely to settle the gap.

    The interval would then be about as wide as the judge's own, on a scale from 0 to 1.
    """
    if not comparison.n_labelled or not comparison.corrected or comparison.gap.value is None:
        return None
    narrowest = comparison.measured.width / comparison.judge_outcome.span
    if abs(comparison.gap.value) / comparison.outcome.span <= narrowest / 2:
        return None
    agents = comparison.baseline, comparison.candidate
    step = more_labels_step(
        comparison.look,
        COMPARE.between(*agents),
        n_more=comparison.n_labelled,
        n_labelled=comparison.n_labelled,
        n_outputs=sum(agent.n_runs for agent in comparison.agents),
        reusable=comparison.labels_reusable,
        agents=agents,
    )
    if step is None:
        return None
    text = sentences(DO_NOT_SWITCH, "More labels can settle it.", step.message)
    return NextStep(text, step.commands)


def _gap_table(comparison: Comparison) -> ReportTable | None:
    """With labels, the corrected gap beside the judge's own."""
    if comparison.classes or not (comparison.corrected and _has_two_agents(comparison)):
        return None
    row = [
        gap_name(comparison.baseline, comparison.candidate),
        comparison.outcome.style.gap_units.cell(comparison.gap),
        comparison.judge_outcome.style.gap_units.cell(comparison.measured),
    ]
    return ReportTable("The gap", ["gap", "corrected", "measured"], [row])


def _classes_table(comparison: Comparison) -> ReportTable | None:
    """For categories, each class's share and gap."""
    if not comparison.classes:
        return None
    rows, note = [], ""
    for each in comparison.classes:
        row = {"class": each.class_, user_column(comparison.baseline): PERCENT.cell(each.baseline)}
        if _has_two_agents(comparison):
            row |= {
                user_column(comparison.candidate): PERCENT.cell(each.candidate),
                "gap": POINTS.cell(each.gap),
                "measured": POINTS.value(each.measured) if comparison.corrected else "",
                "differs": "yes" if each.differs else "",
            }
        rows.append(row)
    if _has_two_agents(comparison):
        note = Message(
            "To learn which is better, map every class to pass or fail, as in "
            "`value={'WORD': 'fail'}`."
        )
    return ReportTable.from_rows(f"Each class's share, {_correction(comparison)}", rows, note=note)


def _correction(comparison: Comparison) -> str:
    return "corrected" if comparison.corrected else "uncorrected"


def _tests_table(comparison: Comparison) -> ReportTable | None:
    """The judge's own gap, with the other usual intervals and tests."""
    if comparison.classes or not _has_two_agents(comparison):
        return None
    units, bootstrap = comparison.judge_outcome.style.gap_units, comparison.bootstrap
    is_clustered = comparison.n_units < comparison.n_tasks
    unit = "clusters" if is_clustered else "tasks"
    sign_test = "exact sign test on clusters" if is_clustered else "exact McNemar test"

    def p_cell(p: float | None, field: str) -> str:
        return f"{UNDEFINED}: {comparison.reasons.get(field)}" if p is None else _p_text(p)

    rows = [
        ["mean paired difference", units.cell(comparison.measured)],
        [
            f"bootstrap over {unit}, 10,000 draws",
            f"{UNDEFINED}: {bootstrap.reason}" if bootstrap.low is None else units.cell(bootstrap),
        ],
        [f"Wilcoxon signed-rank test on {unit}", p_cell(comparison.wilcoxon_p, "wilcoxon_p")],
    ]
    if sign_test != comparison.test:  # Otherwise the answer gives it.
        rows.append([sign_test, p_cell(comparison.mcnemar_p, "mcnemar_p")])
    if comparison.worst_losses:
        losses = (f"{x.task} ({units.value(x.difference)})" for x in comparison.worst_losses)
        rows.append(["worst losses", listing(losses)])
    note = ""
    if any(agent.n_unscored for agent in comparison.agents):
        note = "The first interval lets unscored runs go either way. The other rows leave them out."
    title = "The judge's view, uncorrected" if comparison.corrected else "The judge's view"
    return ReportTable(title, ["statistic", "result"], rows, n_left=2, note=note)


def _p_text(p: float) -> str:
    return f"p {format_p_value(p)}"


def _repeated_runs_table(comparison: Comparison) -> ReportTable:
    """pass@k and pass^k for each agent, and their gaps."""
    agents, rows = comparison.agents, []
    measures = {
        "pass@": ([agent.pass_at_k for agent in agents], comparison.pass_at_k_gap),
        "pass^": ([agent.pass_hat_k for agent in agents], comparison.pass_hat_k_gap),
    }
    for name, (by_agent, gaps) in measures.items():
        for k in agents[0].pass_at_k:
            if name == "pass^" and k == "1":
                continue  # It equals pass@1.
            row = {"measure": f"{name}{k}"}
            for agent, rates in zip(agents, by_agent, strict=True):
                row[user_column(agent.agent)] = PERCENT.cell(rates[k])
            if gaps:  # For one run, the interval is that of the mean paired difference.
                row["gap"] = POINTS.value(gaps[k]) if k == "1" else POINTS.cell(gaps[k])
            rows.append(row)
    return ReportTable.from_rows(
        "By the judge's verdicts: tasks on which any (pass@k) or all (pass^k) of k runs pass",
        rows,
        note=undefined_note(rate for agent in agents for rate in agent.pass_at_k.values()),
    )


def _segments_table(comparison: Comparison) -> ReportTable:
    rows = [
        {
            "segment": each.segment,
            "class": each.class_ or "",
            "tasks": f"{each.n_tasks:,}",
            "gap": comparison.outcome.style.gap_units.cell(each.gap),
            "shown worse": "yes" if each.worse else "",
        }
        for each in comparison.segments
    ]
    return ReportTable.from_rows("Segments", rows, left=("segment", "class"))


def _columns_table(comparison: Comparison) -> ReportTable:
    """The means of other numeric columns, such as cost."""

    def mean_cell(mean: float | None) -> str:
        return "" if mean is None else f"{mean:.4g}"

    rows = [
        {
            "column": each.column,
            user_column(comparison.baseline): mean_cell(each.baseline),
            user_column(comparison.candidate): mean_cell(each.candidate),
            "difference": _difference_cell(each),
        }
        for each in comparison.metrics
    ]
    return ReportTable.from_rows("Other columns", rows)


def _difference_cell(column: ColumnComparison) -> str:
    difference = column.difference
    low, high = difference.limits
    return difference.reason or f"{difference.value or 0:+.4g} ({low:+.4g} to {high:+.4g})"


def _gap_chart(comparison: Comparison) -> IntervalChart | None:
    """The gaps that are on the same scale: each class's, or the whole one and each segment's."""
    if not _has_two_agents(comparison):
        return None
    rows = [(each.class_, [each.gap]) for each in comparison.classes]
    if not rows:
        if comparison.corrected:
            rows.append(("corrected", [comparison.gap]))
        if not comparison.judge_kind:
            rows.append(("judge's view, uncorrected", [comparison.measured]))
        rows += [(each.segment, [each.gap]) for each in comparison.segments[:MAX_CHART_SEGMENTS]]
    style = comparison.outcome.style
    title = f"{gap_name(comparison.baseline, comparison.candidate)}, {_correction(comparison)}"
    return IntervalChart(title, ["gap"], rows, style.gap_units, style.gap_axis, reference=0)


def _all_pass_chart(comparison: Comparison) -> IntervalChart:
    agents = comparison.agents
    return IntervalChart(
        "All of k runs pass: the judge's view, uncorrected",
        [agent.agent for agent in agents],
        [(f"pass^{k}", [agent.pass_hat_k[k] for agent in agents]) for k in agents[0].pass_hat_k],
        PERCENT,
        "tasks, %",
    )


def counts_report(counts: Counts, *, page: bool) -> Report:
    """Lay out what bare counts of passes support."""
    rows = [(f"{arm.passes}/{arm.trials}", [arm.rate]) for arm in counts.arms]
    chart = IntervalChart("Pass rates", ["rate"], rows, PERCENT, "pass rate, %")
    return Report(
        title="Counts",
        about=f"{count(counts.n_tasks, 'task')}; trials are taken as independent. "
        + intervals_note(counts.confidence),
        answer=applicable([_exact_test(counts), *(_arm(arm, counts) for arm in counts.arms)]),
        next_step=_after_counts(counts),
        sections=[ReportSection("", [chart])],
    )


def _after_counts(counts: Counts) -> NextStep:
    """A plan for the observed rates or, if they are equal, for a gap of 10 points."""
    if len(counts.arms) != 2:
        plan = SuggestedCommand("plan bound", options={"--bound": "1%"})
        return NextStep("See how many trials it would take:", [plan])
    low, high = sorted(round(100 * arm.passes / arm.trials) for arm in counts.arms)
    gap = high - low or 10
    options = {"--rate": f"{min(low, 100 - gap)}%", "--gap": f"{gap}%"}
    text = f"See how many trials it would take to detect a gap of {count(gap, 'point')}:"
    return NextStep(text, [SuggestedCommand("plan arms", options=options)])


def _exact_test(counts: Counts) -> AnswerPart | None:
    """For two arms, the exact tests, and whether so few trials could be significant at all."""
    if counts.fisher_p is None or counts.smallest_p is None:
        return None
    significance = 1 - counts.confidence - P_VALUE_TOLERANCE
    name = "Fisher's exact test" if counts.n_tasks == 1 else "The exact test stratified by task"
    barnard = "" if counts.barnard_p is None else f", and Barnard's {_p_text(counts.barnard_p)}"
    sides = "two-sided" if counts.alternative == "two-sided" else "one-sided"
    text = (
        f"{name} gives {_p_text(counts.fisher_p)}{barnard}, {sides}. At this size the first could "
        f"at best give {_p_text(counts.smallest_p)}"
    )
    if counts.smallest_p >= significance:
        text += (
            f", so no outcome could be significant under {counts.trials_to_clear} trials per arm"
        )
    if counts.fisher_p < significance:
        return AnswerPart("DIFFERENT", f"{text}.")
    return AnswerPart("NOT KNOWN YET", f"{text}.", "warn")


def _arm(arm: CountedArm, counts: Counts) -> AnswerPart:
    unit = "runs" if counts.n_tasks == 1 else "tasks"
    text = (
        f"The pass rate is {PERCENT.cell(arm.rate)}. With {format_level(counts.confidence)} "
        f"confidence, at most {format_level(arm.failure_upper_bound)} of {unit} fail."
    )
    if arm.passes == arm.trials:
        chance, rate = PERCENT.value(arm.chance_of_clean), format_level(counts.failure_rate)
        text += f" A failure rate of {rate} would give no failures {chance} of the time."
    return AnswerPart(f"{arm.passes}/{arm.trials}", text)
