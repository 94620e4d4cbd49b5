"""The corrected figures and gaps, beside those that the judges measured."""

import math
from collections.abc import Sequence
from dataclasses import replace

from judgecal.formatting import DECIMAL, PERCENT, POINTS, round_count
from judgecal.messages import Message, listing
from judgecal.report.audit.common import (
    MAX_BRIEF_ROWS,
    MAX_PAGE_ROWS,
    AgentRow,
    GapRow,
    agent_rows,
    fits_terminal,
    gap_rows,
    has_warning,
    human_agreement_note,
    is_single_product,
    item_noun,
    judge_subject,
    n_gap_rows,
    recommended_first,
    rounding_note,
)
from judgecal.report.direction import phrases_for
from judgecal.report.document import (
    AnswerPart,
    IntervalChart,
    ReportTable,
    StackedBarChart,
    user_column,
)
from judgecal.report.phrases import (
    MEASURED_AND_CORRECTED,
    ScaleMapping,
    describe_gap,
    gap_name,
    sentences,
    undefined_note,
)
from judgecal.results.audit import Audit
from judgecal.results.findings import AgentRank
from judgecal.results.judge import GapAudit, JudgeAudit
from judgecal.stats.intervals import Estimate

MAX_BRIEF_JUDGES = 4
MAX_PAGE_JUDGES = 8
MAX_CHART_PAIRS = 6
MAX_CHART_CLASS_ROWS = 36
MIN_LABELS_SAVED = 10
ONE_JUDGE = "one-judge"
"""The name of a correction that uses one judge, where the audit's own draws on several."""
ONE_JUDGE_NOTE = (
    "One-judge: corrected with the labels and that judge alone. The corrected figure uses more "
    "information, so quote that."
)
TWO_SCALES = "Corrected figures are on the people's scale, and the judge's on its own."
DECOMPOSITIONS = {
    "tilt": (
        "real gap, shrunk",
        "Tilt is the gap that it would show between two agents that are {alike}.",
    ),
    "excess": ("the labels' gap", "Excess is what the judge adds to the labels' gap."),
}
"""For each measure of bias, the name of the rest of a measured gap, and the chart's note."""

# The answer


def gap_part(audit: Audit) -> AnswerPart | None:
    """For several agents, the corrected gap or the agent that comes first."""
    if not audit.gaps or not audit.n_labelled:
        return None
    if audit.categories:
        return AnswerPart("Real gaps", _largest_class_gap(audit))
    if len(audit.gaps) == 1:
        return AnswerPart("Real gap", _only_gap(audit))
    first, *others = (rank for rank in audit.ranking if rank.agent != audit.opponent)
    if unconnected := _unconnected_agents(audit, first.agent):
        text = (
            f"No order is known: nothing compares {first.agent} with {listing(unconnected, 3)}, "
            "directly or through others. Judge and label a pair that links them."
        )
        return AnswerPart("Ranking", text, "warn")
    return AnswerPart("Ranking", _leader(audit, first, others))


def _only_gap(audit: Audit) -> str:
    [gap] = audit.gaps
    text = describe_gap(gap.baseline, gap.candidate, gap.corrected, audit.outcome)
    if audit.judges[0].gaps[0].paired:
        return text
    return text + " That is on different tasks, and holds only if they are equally hard."


def _largest_class_gap(audit: Audit) -> str:
    judge = recommended_first(audit)[0]
    rows = gap_rows(audit, [judge])
    largest = max(rows, key=lambda row: abs(row.corrected.value or 0))
    text = (
        f"The largest gap in share is for {largest.class_}: {largest.pair.candidate} minus "
        f"{largest.pair.baseline} is {POINTS.phrase(largest.corrected)}. {judge_subject(judge)} "
        f"alone gives {POINTS.value(largest.figures.measured)}."
    )
    if any(row.corrected.side for row in rows):
        return text
    return "Not known yet whether the shares differ. " + text


def _unconnected_agents(audit: Audit, start: str) -> list[str]:
    """The agents with a corrected figure that no chain of corrected gaps links to `start`."""
    links = [{gap.baseline, gap.candidate} for gap in audit.gaps if gap.corrected.value is not None]
    reached = {start}
    while further := {agent for link in links if link & reached for agent in link} - reached:
        reached |= further
    estimated = (each.agent for each in audit.agents if each.corrected.value is not None)
    return [agent for agent in estimated if agent not in reached]


def _leader(audit: Audit, first: AgentRank, others: Sequence[AgentRank]) -> str:
    style = audit.outcome.style
    corrected = next(each.corrected for each in audit.agents if each.agent == first.agent)
    rivals = [rank.agent for rank in others if rank.best <= first.best]
    place = phrases_for(audit).first
    doubt = f"but {listing(rivals, 3)} could be {place} too" if rivals else "and no other could be"
    figure = style.mean_name + _against_opponent(audit)
    value = style.mean_units.phrase(corrected)
    return f"{first.agent} comes {place}, with a {figure} of {value}, {doubt}."


def estimate_part(audit: Audit) -> AnswerPart | None:
    """With no gap to report, the corrected figure for all outputs beside the judge's own."""
    if audit.gaps or not audit.n_labelled:
        return None
    style, judge = audit.outcome.style, recommended_first(audit)[0]
    rows, judge_units = agent_rows(audit), audit.judge_outcome.style.mean_units
    real = "real " if audit.label_source != "model" and audit.labels_drawn != "unclear" else ""
    whose = "" if is_single_product(audit) else f" of {rows[0].agent}"
    if audit.categories:
        shares = (f"{row.class_} {PERCENT.cell(row.corrected)}" for row in rows)
        figure = f"shares{whose} are about {listing(shares, MAX_BRIEF_ROWS)}"
    else:
        rows = rows[:1]
        about = "" if rows[0].corrected.value is None else "about "
        figure = f"{style.mean_name}{whose} is {about}{style.mean_units.phrase(rows[0].corrected)}"
    measured = (judge_units.value(row.by_judge[judge.judge].measured) for row in rows)
    how = "" if rows[0].corrected.value is None else ", as corrected by the labels"
    own: str = listing(measured, MAX_BRIEF_ROWS)
    if audit.judge_kind:
        own = f"a {audit.judge_outcome.style.mean_name} of {own}"
        own += f" on its scale of {scale}" if (scale := audit.judge_outcome.scale) else ""
    text = f"The {real}{figure}{how}. {judge_subject(judge)} alone gives {own}."
    return AnswerPart("Estimate", text)


def unseen_part(audit: Audit) -> AnswerPart | None:
    """How large a class that no label holds could be. Of several, the one that could be largest."""
    unseen = recommended_first(audit)[0].unseen_classes
    if not unseen:
        return None
    largest = max(unseen, key=lambda each: each.at_most)
    classes = [each.class_ for each in unseen if each.agent == largest.agent]
    whose = f" of {largest.agent}" if len(audit.agents) > 1 else ""
    text = (
        f"No label{whose} is {' or '.join(classes[:MAX_BRIEF_ROWS])}, but up to "
        f"{math.ceil(100 * largest.at_most)}% of {item_noun(audit)}s could be"
        f"{' each' if classes[1:] else ''}, going by the labels alone."
    )
    if others := dict.fromkeys(each.agent for each in unseen if each.agent != largest.agent):
        text += f" The labels of {listing(others, 3)} lack a class too."
    return AnswerPart("Rare class", text, "warn")


def method_part(audit: Audit) -> AnswerPart | None:
    """Which judges the corrected figures use, and what else is estimated for all outputs."""
    parts = []
    if len(audit.judges) > 1 and audit.n_labelled:
        used = audit.headline_judges
        parts.append(f"Corrected with {used[0] if len(used) == 1 else 'all the judges'}.")
    elif is_single_product(audit) and audit.n_labelled < audit.agents[0].n_outputs:
        [judged] = audit.judges[0].agents
        scope = item_noun(audit) + ("s that it scored" if judged.n_unscored else "s")
        if judged.agreement.value is not None:
            share = PERCENT.cell(judged.agreement)
            parts += [f"On all {scope}, it would agree on about {share}.", rounding_note(audit)]
    n_saved = audit.precision.labels_saved if audit.precision and audit.gaps else 0
    if n_saved >= MIN_LABELS_SAVED and not has_warning(audit, "outside_frame"):
        parts.append(f"Judging saved about {round_count(n_saved):,} labels.")
    return AnswerPart("Estimate", sentences(*parts)) if parts else None


def _against_opponent(audit: Audit) -> str:
    return f" against {audit.opponent}" if audit.opponent else ""


# Each agent


def standings_table(audit: Audit, *, brief: bool = False) -> ReportTable | None:
    """For several agents, each one's corrected figure beside the recommended judge's."""
    if not audit.n_labelled:
        return unchecked_table(audit) or rates_table(audit, brief=True)
    if not audit.gaps or (audit.categories and brief):
        return None
    if audit.categories:  # They put the agents in no order.
        shares = [
            {"agent": agent.agent}
            | {user_column(each.class_): PERCENT.cell(each.corrected) for each in agent.classes}
            for agent in audit.agents
        ]
        return ReportTable.from_rows("The corrected shares", shares)
    style, agents = audit.outcome.style, agent_rows(audit)
    shown = agents[:MAX_BRIEF_ROWS] if brief else agents
    judges = [each.judge for each in recommended_first(audit)[: 1 if audit.judges[2:] else 2]]
    ranks = {rank.agent: _rank_range(rank) for rank in audit.ranking if len(audit.agents) > 2}
    rows = [
        {"agent": row.agent, "ranks": ranks.get(row.agent, "")}
        | _rate_cells(audit, row, judges, None)
        | {"labels": ""}
        for row in shown
    ]
    corrected = [each.corrected for each in shown]
    figures = f"{style.mean_plural.capitalize()}{_against_opponent(audit)}"
    note = sentences(
        f"The first {len(shown)} of {len(agents)} agents." if len(shown) < len(agents) else "",
        TWO_SCALES if audit.judge_kind else "",
        undefined_note(corrected),
    )
    table = ReportTable.from_rows(f"{figures}: corrected, and as measured", rows, note=note)
    return replace(table, bars=corrected)


def rates_table(audit: Audit, *, brief: bool = False) -> ReportTable | None:
    """Each agent's corrected figure and ranks, best first, beside what each judge measured."""
    if is_single_product(audit) and not audit.categories:
        return None
    judges = [
        judge.judge for judge in audit.judges[: MAX_BRIEF_JUDGES if brief else MAX_PAGE_JUDGES]
    ]
    ranks = {rank.agent: rank for rank in audit.ranking} if len(audit.agents) > 2 else {}
    rows = [_rate_cells(audit, row, judges, ranks.get(row.agent)) for row in agent_rows(audit)]

    notes = []
    if len(judges) < len(audit.judges):
        notes.append(f"The first {len(judges)} judges are shown.")
    if any(rank.reversed[judge] for rank in ranks.values() for judge in judges):
        notes.append(f"* Reversed: put above an agent shown to be {phrases_for(audit).better}.")
    if audit.judge_kind:
        notes.append(TWO_SCALES)
    notes.append(human_agreement_note(audit))
    if brief and not fits_terminal(audit, len(audit.judges) * n_gap_rows(audit)):
        notes.append(Message("For every gap, see the page: `html_file`."))

    contents = "uncorrected,"
    if audit.n_labelled:
        contents = "corrected, with plausible ranks, and" if ranks else "corrected, and"
    figures = f"{audit.outcome.style.mean_plural.capitalize()}{_against_opponent(audit)}"
    return ReportTable.from_rows(
        f"{figures}: {contents} by each judge",
        rows,
        left=("agent", "class"),
        note=sentences(*notes),
    )


def _rate_cells(
    audit: Audit, row: AgentRow, judges: Sequence[str], rank: AgentRank | None
) -> dict[str, str]:
    cells = {"agent": "" if is_single_product(audit) else row.agent, "class": row.class_}
    if audit.n_labelled:
        cells["corrected"] = audit.outcome.style.mean_units.cell(row.corrected)
        if rank:
            cells["ranks"] = _rank_range(rank)
        elif not row.class_:
            cells["labels"] = f"{row.n_labelled:,}"
    for judge in judges:
        cell = audit.judge_outcome.style.mean_units.value(row.by_judge[judge].measured)
        if rank and rank.judge_ranks[judge]:
            reversal = "*" if rank.reversed[judge] else ""
            place = f"#{rank.judge_ranks[judge]}"
            cell = f"{reversal}{cell} {place:>3}"
        cells[user_column(judge)] = cell
    return cells


def _rank_range(rank: AgentRank) -> str:
    return str(rank.best) if rank.best == rank.worst else f"{rank.best}–{rank.worst}"


def unchecked_table(audit: Audit) -> ReportTable | None:
    """For one product with no labels, what each judge measured."""
    if audit.n_labelled or audit.categories or not is_single_product(audit):
        return None
    style = audit.judge_outcome.style
    rows = [[each.judge, style.mean_units.cell(each.agents[0].measured)] for each in audit.judges]
    return ReportTable("What the judge gives, unchecked", ["judge", style.mean_name], rows)


def rates_chart(audit: Audit, judge: JudgeAudit) -> IntervalChart:
    """What the judge measured for each agent or class, beside the corrected figure."""
    style, scales = audit.outcome.style, ScaleMapping.between(audit.judge_outcome, audit.outcome)
    one_product = is_single_product(audit)
    rows = []
    for row in agent_rows(audit):
        label = ": ".join(filter(None, ["" if one_product else row.agent, row.class_]))
        measured = row.by_judge[judge.judge].measured.scaled(scales.factor, scales.shift)
        rows.append((label or "all outputs", (measured, row.corrected)))
    subject = style.mean_name.capitalize() if one_product else "Each agent"
    truncation = ""
    if audit.categories:
        subject = "Each class"
        if len(rows) > MAX_CHART_CLASS_ROWS:
            truncation = f"The first {MAX_CHART_CLASS_ROWS} of {len(rows):,}."
            del rows[MAX_CHART_CLASS_ROWS:]
    return IntervalChart(
        f"{subject}: by {judge.judge}, and corrected",
        MEASURED_AND_CORRECTED,
        rows,
        style.mean_units,
        style.mean_axis,
        note=sentences(truncation, scales.note),
    )


def ranks_chart(audit: Audit) -> IntervalChart | None:
    """For three or more agents, each one's plausible ranks beside each judge's own order."""
    if len(audit.ranking) <= 2 or not audit.n_labelled:
        return None
    judges = [judge.judge for judge in audit.judges[:MAX_BRIEF_JUDGES]]
    rows = []
    # The corrected series comes second, so that it has the same marker as in the other charts.
    for rank in audit.ranking:
        places = [Estimate(rank.judge_ranks[judge]) for judge in judges]
        places.insert(1, Estimate(rank.rank, rank.best, rank.worst))
        reversal = "*" if any(rank.reversed[judge] for judge in judges) else ""
        rows.append((rank.agent + reversal, places))
    return IntervalChart(
        "The real ranking",
        [judges[0], "corrected", *judges[1:]],
        rows,
        DECIMAL,
        f"rank, 1 is {phrases_for(audit).best}",
        note="All the ranges hold together. * A judge puts it above an agent shown to be "
        f"{phrases_for(audit).better}.",
        integer_ticks=True,
    )


# Each pair of agents


def gaps_table(
    audit: Audit, judges: Sequence[JudgeAudit], *, brief: bool = False
) -> ReportTable | None:
    """Each gap that these judges measured, its parts and its correction."""
    if not audit.gaps or (brief and not fits_terminal(audit, len(judges) * n_gap_rows(audit))):
        return None
    rows = gap_rows(audit, judges)
    correction = _correction_name(audit, rows)
    notes = [
        "Measured, tilt and excess are on the judge's scale, and the rest on the people's."
        if audit.judge_kind
        else f"measured = {correction} × (s − f) + tilt.",
        ONE_JUDGE_NOTE if correction == ONE_JUDGE else "",
        undefined_note(
            estimate
            for row in rows
            for estimate in (row.figures.corrected, row.figures.tilt, row.figures.rescaled)
        ),
    ]
    if len(rows) > MAX_PAGE_ROWS:
        notes.append(f"These are the {MAX_PAGE_ROWS:,} largest tilts; the JSON has every pair.")
        rows = sorted(rows, key=lambda row: -abs(row.figures.tilt.value or 0))[:MAX_PAGE_ROWS]

    one_pair = len(audit.gaps) == 1
    cells = [
        {
            "judge": row.judge if len(judges) > 1 else "",
            "gap": "" if one_pair else _pair_name(row.pair),
            "class": row.class_,
            **_gap_cells(audit, row, correction, brief=brief),
        }
        for row in rows
    ]
    title = gap_name(audit.gaps[0].baseline, audit.gaps[0].candidate) if one_pair else "Gaps"
    if audit.outcome.style.gap_units.unit_word and audit.judge_outcome.style.gap_units.unit_word:
        title += ", in points of share" if audit.categories else ", in points"
    return ReportTable.from_rows(
        title, cells, left=("judge", "gap", "class"), note=sentences(*notes)
    )


def _pair_name(pair: GapAudit) -> str:
    name = gap_name(pair.baseline, pair.candidate)
    return name if pair.paired else f"{name} (unpaired)"


def _correction_name(audit: Audit, rows: Sequence[GapRow]) -> str:
    """What the judges' own corrected gaps are called. Only the audit's own are 'corrected'."""
    are_the_audits = all(row.figures.corrected == row.corrected for row in rows)
    return "corrected" if are_the_audits or not audit.n_labelled else ONE_JUDGE


def _gap_cells(audit: Audit, row: GapRow, correction: str, *, brief: bool) -> dict[str, str]:
    gap, units = row.figures, audit.outcome.style.gap_units
    judge_units = audit.judge_outcome.style.gap_units
    judge_cell = judge_units.value if brief else judge_units.cell
    from_length = None if row.class_ else row.pair.tilt_from_length
    cells = {
        "measured": judge_cell(gap.measured),
        "s − f": DECIMAL.value(gap.s_minus_f),
        "tilt": judge_cell(gap.tilt),
        "from length": "" if from_length is None else judge_units.value(from_length),
        "excess": judge_cell(gap.excess),
        "reverse tilt": "" if brief or gap.reverse_tilt is None else units.cell(gap.reverse_tilt),
        "rescaled": units.value(gap.rescaled),
        "unscored": "" if gap.unscored_effect is None else units.value(gap.unscored_effect),
        correction: units.cell(gap.corrected),
    }
    if correction == ONE_JUDGE and not brief:
        cells["corrected"] = units.cell(row.corrected)
    return cells


def head_to_head_table(
    audit: Audit, judge: JudgeAudit, *, brief: bool = False
) -> ReportTable | None:
    """For preferences, the wins, ties, losses and agreement of each pair of agents."""
    if audit.outcome.n_outputs == 1 or (brief and len(audit.judges) * len(audit.gaps) > 1):
        return None
    correction = _correction_name(audit, gap_rows(audit, [judge]))
    rows = []
    for gap, headline in list(zip(judge.gaps, audit.gaps, strict=True))[:MAX_PAGE_ROWS]:
        record = gap.head_to_head
        if not record:
            continue
        row = {
            "pair": f"{gap.candidate} against {gap.baseline}",
            "labelled": f"{record.n_labelled:,}",
        }
        for name, shares in {"measured": record.measured, correction: record.corrected}.items():
            outcomes = map(PERCENT.value, (shares.wins, shares.ties, shares.losses))
            row[f"{name} wins / ties / losses"] = " / ".join(outcomes)
        if not brief:  # With one pair, the table of agreement has these.
            row |= {
                "agreement": PERCENT.cell(record.agreement),
                "without ties": PERCENT.value(record.without_ties),
                "two labels agree": PERCENT.value(headline.people_agreement),
                "s": DECIMAL.value(record.s),
                "f": DECIMAL.value(record.f),
            }
        rows.append(row)
    note = ONE_JUDGE_NOTE if correction == ONE_JUDGE else ""
    return ReportTable.from_rows("Head to head", rows, note=note)


def gaps_chart(audit: Audit, judge: JudgeAudit) -> IntervalChart | None:
    """The judge's most biased gaps, beside the corrected ones."""
    if not audit.gaps:
        return None
    style, scales = audit.outcome.style, ScaleMapping.between(audit.judge_outcome, audit.outcome)
    shown, truncation = _most_biased(audit, judge)
    rows = []
    for row in shown:
        label, sign = _chart_label(row)
        measured = row.figures.measured.scaled(sign * scales.factor)
        rows.append((label, (measured, row.corrected.scaled(sign))))
    subject = "Each gap in share" if audit.categories else "Each gap"
    return IntervalChart(
        f"{subject}: by {judge.judge}, and corrected",
        MEASURED_AND_CORRECTED,
        rows,
        style.gap_units,
        style.gap_axis,
        reference=0,
        note=sentences(truncation, scales.note),
    )


def decomposition_chart(audit: Audit, judge: JudgeAudit) -> StackedBarChart | None:
    """Each measured gap as the sum of a real difference and the judge's bias."""
    if not audit.gaps or audit.categories:
        return None
    measure, judge_style = audit.outcome.style.bias_measure, audit.judge_outcome.style
    shown, truncation = _most_biased(audit, judge)
    rows = []
    for row in shown:
        measured, bias = row.figures.measured.value, _bias(row, measure).value
        if measured is not None and bias is not None:
            label, sign = _chart_label(row)
            rows.append((label, sign * (measured - bias), sign * bias))
    real_part, meaning = DECOMPOSITIONS[measure]
    return StackedBarChart(
        "What its gaps are made of",
        (real_part, measure),
        "measured",
        rows,
        judge_style.gap_units,
        judge_style.gap_axis,
        note=sentences(meaning.format(alike=phrases_for(audit).alike), truncation),
    )


def _bias(row: GapRow, measure: str) -> Estimate:
    return row.figures.tilt if measure == "tilt" else row.figures.excess


def _most_biased(audit: Audit, judge: JudgeAudit) -> tuple[list[GapRow], str]:
    """The gaps to chart, those with a shown favour first, and a note if some are left out."""
    rows, measure = gap_rows(audit, [judge]), audit.outcome.style.bias_measure
    rows.sort(key=lambda row: (not row.figures.favours, -abs(_bias(row, measure).value or 0)))
    most = MAX_CHART_CLASS_ROWS if audit.categories else MAX_CHART_PAIRS
    note = f"The {most} most biased of {len(rows):,} gaps." if len(rows) > most else ""
    return rows[:most], note


def _chart_label(row: GapRow) -> tuple[str, int]:
    """A gap's label and sign. The judge's winner comes first, except in a gap of shares."""
    baseline, candidate = row.pair.baseline, row.pair.candidate
    if row.class_:
        return f"{gap_name(baseline, candidate)}: {row.class_}", 1
    if (row.figures.measured.value or 0) < 0:
        return gap_name(candidate, baseline), -1
    return gap_name(baseline, candidate), 1
