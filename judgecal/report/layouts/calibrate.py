"""The reports of `calibrate` and `route`."""

from collections.abc import Sequence
from pathlib import Path

from judgecal.formatting import (
    DECIMAL,
    PERCENT,
    POINTS,
    WHOLE_PERCENT,
    NumberFormat,
    format_dollars,
    format_level,
)
from judgecal.messages import Message, count, listing
from judgecal.report.document import (
    AnswerPart,
    ChartSeries,
    IntervalChart,
    Report,
    ReportSection,
    ReportTable,
    TradeOffChart,
    applicable,
)
from judgecal.report.next_steps import AUDIT, SAMPLE, FileRole, NextStep, SuggestedCommand
from judgecal.report.phrases import intervals_note, sentences
from judgecal.results.calibration import (
    Calibration,
    DecidedShare,
    Promise,
    RouteSummary,
    SetupFigures,
)
from judgecal.stats.intervals import Estimate

TERMS = [
    ("cross-validated", "Each label is predicted by a model that was fitted without its task."),
    ("Brier score", "The mean squared error of the probabilities: 0 is perfect."),
    ("AUC", "How well the probabilities tell the grades apart: 1 is perfect, and 0.5 is chance."),
]
BRIER = NumberFormat(digits=3)


def calibration_report(result: Calibration, *, page: bool) -> Report:
    """Lay out a calibrated judge."""
    promise = result.promise
    answer = [
        _describe_promise(result, promise) if promise is not None else None,
        _describe_agents(result, promise) if promise is not None else None,
        _describe_setup(result),
        _describe_gain(result),
    ]
    tables, sections = [_judges_table(result)], []
    if promise is not None and result.threshold is not None:
        tables.insert(0, _decided_table(result, promise))
    if promise is not None:
        sections.append(ReportSection("Deciding alone", [_share_chart(promise), *tables[:-1]]))
    if result.frontier:
        tables.append(_frontier_table(result))
        sections.append(ReportSection("Set-up", [_cost_chart(result), tables[-1]]))
    sections.append(ReportSection("Agreement", [_reliability_chart(result), _judges_table(result)]))
    source = "" if result.label_source == "people" else f"{result.label_source} "
    return Report(
        title="Calibrated judge",
        about=sentences(
            f"Figures are cross-validated on {count(result.n_labelled, f'{source}label')}.",
            f"{result.n_held_out:,} more are held out." if result.n_held_out else "",
            intervals_note(result.confidence),
        ),
        answer=applicable(answer),
        next_step=_after_calibration(result),
        warnings=result.warnings,
        tables=tables,
        sections=sections,
        terms=TERMS,
    )


def _describe_promise(result: Calibration, promise: Promise) -> AnswerPart:
    target, noun = format_level(promise.min_agreement), result.outcome.style.item_noun
    if promise.withheld:
        text = Message(
            "No agreement can be guaranteed, so every {noun} goes to a person: {reason}.",
            noun=noun,
            reason=promise.withheld,
        )
        return AnswerPart("Answer", text, "warn")
    if result.threshold is None:
        more = "More labels are unlikely to change that: improve the judge, or ask for less."
        if promise.labels_needed:
            more = (
                f"If its agreement holds, about {promise.labels_needed:,} labels in all would "
                f"let it decide {WHOLE_PERCENT.value(promise.share_with_more)}."
            )
        text = Message(
            "Every {noun} needs a person: the labels do not show {target} agreement, even where "
            "the judge is most confident. {more}",
            noun=noun,
            target=target,
            more=more,
        )
        return AnswerPart("Answer", text, "warn")
    share = promise.overall.share
    return AnswerPart(
        "Answer",
        f"The judge can decide {WHOLE_PERCENT.value(share)} of {noun}s alone. On those it agrees "
        f"with people at least {target} of the time, with {format_level(result.confidence)} "
        f"confidence.{' A person checks the rest.' if share < 1 else ''}",
        "good",
    )


def _describe_agents(result: Calibration, promise: Promise) -> AnswerPart | None:
    """Which agents the guarantee covers, if there are several."""
    is_one_series = len(promise.agents) <= result.outcome.n_outputs
    if result.threshold is None or is_one_series:
        return None
    if promise.each_agent:
        return AnswerPart("Agents", f"That holds for each of the {len(promise.agents)} agents.")
    short = [a.agent for a in result.agents if a.n_labelled and not a.has_judge_route]
    text = sentences(
        Message(
            "That holds for the {n} agents together. To guarantee it for each, add `each_agent`.",
            n=len(promise.agents),
        ),
        f"It falls short on {listing(short)}, whose outputs all go to a person." if short else "",
    )
    return AnswerPart("Agents", text, "warn" if short else "plain")


def _describe_setup(result: Calibration) -> AnswerPart | None:
    if result.max_cost is None:
        return None
    first, *later = result.stages
    name = listing(first.judges)
    if later:
        name += (
            f" first, and {result.judges[-1].judge} on the {WHOLE_PERCENT.value(later[0].share)} "
            "with the lowest confidence"
        )
    best = next(each for each in result.single_judges if each.judges == (result.best_judge,))
    text = (
        f"Within {format_dollars(result.max_cost)} for 1,000 outputs, the best is {name}. It costs "
        f"{format_dollars(result.cost_per_1000)}, against {format_dollars(best.cost_per_1000)} for "
        f"{result.best_judge}."
    )
    if later and result.gain.below(0) and (result.cost_per_1000 or 0) < result.max_cost / 2:
        text += (
            " Outputs with equal confidence go to the same judge, which can leave much of the "
            "budget unspent. Repeated calls or token probabilities would tell them apart."
        )
    return AnswerPart("Set-up", text)


def _describe_gain(result: Calibration) -> AnswerPart:
    gain, best = result.gain, result.best_judge
    if len(result.single_judges) > 1:
        best = f"the best single judge, {best},"
    figures = (
        f"Over all outputs, the calibrated judge agrees with people "
        f"{PERCENT.phrase(result.agreement)} of the time, and {best} "
        f"{PERCENT.value(result.best_judge_agreement)}."
    )
    if gain.side > 0:
        finding = f"Calibration gains {POINTS.unsigned.phrase(gain)}."
    elif result.max_cost is not None:
        finding = f"The difference is {POINTS.phrase(gain)}, allowing for the choice of set-up."
    elif (gain.value or 0) > 0:
        finding = f"Calibration is not shown to gain anything in agreement: {POINTS.phrase(gain)}."
    else:
        finding = f"Calibration gains nothing in agreement: {POINTS.phrase(gain)}."
    return AnswerPart(
        "Answer" if result.promise is None and not result.frontier else "Verdicts",
        f"{figures} {finding}",
    )


def _after_calibration(result: Calibration) -> NextStep:
    promise = result.promise
    if promise is not None and (promise.labels_needed or result.labels_drawn == "unclear"):
        budget = promise.labels_needed or result.n_labelled
        return NextStep(
            "Draw a random sample, label it, and calibrate again:",
            [SAMPLE.with_options({"--budget": str(budget)})],
        )
    if result.threshold is None:
        return NextStep("See where the judge errs:", [AUDIT])
    route = SuggestedCommand(
        "route", (FileRole.CALIBRATION, FileRole.VERDICTS), {"-o": "routed.csv"}
    )
    return NextStep(
        "Apply the JSON of this calibration to these verdicts, or to new ones:", [route]
    )


# Tables and charts


def _decided_table(result: Calibration, promise: Promise) -> ReportTable:
    def row(name: str, decided: DecidedShare) -> dict[str, str]:
        return {
            "outputs": name,
            "decided alone": WHOLE_PERCENT.value(decided.share),
            "labels": f"{decided.n_labelled:,}",
            "agreement": PERCENT.value(decided.agreement),
            "lower bound": PERCENT.value(decided.bound if decided.n_labelled else None),
        }

    rows = [row("all", promise.overall)]
    rows += [row(f"verdict {each.name}", each) for each in promise.verdicts]
    if len(promise.agents) > result.outcome.n_outputs:
        rows += [row(each.name, each) for each in promise.agents]
    note = (
        f"The judge decides where its probability is {PERCENT.value(result.threshold)} or more. "
        f"Each lower bound is one-sided, with {format_level(result.confidence)} confidence."
    )
    return ReportTable.from_rows("What the judge decides alone", rows, note=note)


def _cost_cell(cost: float | None) -> str:
    return "" if cost is None else format_dollars(cost)


def _setup_row(setup: SetupFigures) -> dict[str, str]:
    return {
        "judge": listing(setup.judges) + (f", then {setup.then}" if setup.then else ""),
        "agreement": PERCENT.value(setup.agreement),
        "cost of 1,000": _cost_cell(setup.cost_per_1000),
    }


def _judges_table(result: Calibration) -> ReportTable:
    calibrated = {
        "judge": "calibrated",
        "agreement": PERCENT.value(result.agreement),
        "cost of 1,000": _cost_cell(result.cost_per_1000),
        "Brier score": BRIER.value(result.brier),
        "AUC": DECIMAL.value(result.auc),
    }
    singles = sorted(result.single_judges, key=lambda each: -each.agreement)
    note = "An unscored output counts as a miss."
    return ReportTable.from_rows("All outputs", [calibrated, *map(_setup_row, singles)], note=note)


def _frontier_table(result: Calibration) -> ReportTable:
    note = "Each is the best of many tried, so its agreement is a little optimistic."
    return ReportTable.from_rows(
        "The best at each cost", [_setup_row(each) for each in result.frontier], note=note
    )


def _share_chart(promise: Promise) -> TradeOffChart:
    known = [point for point in promise.curve if point.agreement is not None]
    lowest = min([promise.min_agreement, *(point.agreement or 0 for point in known)]) - 0.15
    rows = [
        ChartSeries(
            "agreement", [(100 * p.share, 100 * (p.agreement or 0)) for p in known], "line"
        ),
        ChartSeries(
            "lower limit",
            [(100 * p.share, 100 * p.bound) for p in known if p.bound > lowest],
            "line",
        ),
        ChartSeries("target", [(x, 100 * promise.min_agreement) for x in (0, 100)], "guide"),
    ]
    if chosen := promise.overall.agreement:
        rows.append(ChartSeries("chosen", [(100 * promise.overall.share, 100 * chosen)], "chosen"))
    return TradeOffChart(
        "Share decided against agreement",
        rows if known else [],
        "decided alone, most confident first, %",
        "agreement on those, %",
    )


def _cost_chart(result: Calibration) -> TradeOffChart:
    def points(setups: Sequence[SetupFigures]) -> list[tuple[float, float]]:
        return [(each.cost_per_1000 or 0.0, 100 * each.agreement) for each in setups]

    chosen = result.cost_per_1000 or 0.0, 100 * (result.agreement.value or 0.0)
    heights = [y for _, y in (*points(result.frontier + result.single_judges), chosen)]
    budget = [(result.max_cost or 0.0, y) for y in (min(heights), max(heights))]
    return TradeOffChart(
        "Cost against agreement",
        [
            ChartSeries("best at each cost", points(result.frontier), "line"),
            ChartSeries("single judges", points(result.single_judges), "points"),
            ChartSeries("budget", budget, "guide"),
            ChartSeries("chosen", [chosen], "chosen"),
        ],
        "dollars for 1,000 outputs",
        "agreement, %",
        note="The chosen set-up's figure allows for the choice. Those on the line do not.",
    )


def _reliability_chart(result: Calibration) -> IntervalChart:
    rows = [
        (
            f"{PERCENT.value(each.probability)}: {count(each.n_labelled, 'label')}",
            (Estimate(each.probability), each.agreement),
        )
        for each in reversed(result.reliability)
    ]
    return IntervalChart(
        "Reliability diagram",
        ("stated probability", "agreement found"),
        rows,
        PERCENT,
        "how often people give the same verdict, %",
        note="Outputs are grouped by probability. In each row, the two should be close.",
    )


# Routing


def route_report(result: RouteSummary, *, page: bool) -> Report:
    """Lay out where a batch's outputs went."""
    n_judge = result.n_outputs - result.n_person
    promise = ""
    if n_judge and result.min_agreement:
        promise = (
            f"If these outputs are like those that were calibrated, it agrees with people on at "
            f"least {format_level(result.min_agreement)} of those that it decides."
        )
    elif n_judge:
        promise = "No agreement is guaranteed: for that, calibrate with a minimum agreement."
    answer = sentences(
        f"The judge decides {n_judge:,} of {count(result.n_outputs, 'output')} "
        f"({WHOLE_PERCENT.value(n_judge / result.n_outputs)}), and leaves {result.n_person:,} to a "
        "person.",
        promise,
    )
    calls = listing([f"{judge} on {n:,}" for judge, n in result.calls.items()], 12)
    cost = "" if result.cost is None else f" That costs {format_dollars(result.cost)}."
    rows = [
        {"agent": each.agent, "outputs": f"{each.n_outputs:,}", "to a person": f"{each.n_person:,}"}
        for each in result.agents
    ]
    routed = Path(result.output) if result.output else "ROUTED"
    sample = SuggestedCommand("sample", (routed,), {"--budget": "200", "-o": "sheet.csv"})
    return Report(
        title="Routed verdicts",
        about=f"By the calibration {result.fingerprint}.",
        answer=[AnswerPart("Answer", answer), AnswerPart("Calls", f"It needs {calls}.{cost}")],
        next_step=NextStep(
            "Draw the outputs that need a person, and some of the others:", [sample]
        ),
        warnings=result.warnings,
        tables=[ReportTable.from_rows("By agent", rows)] if len(rows) > 1 else [],
    )
