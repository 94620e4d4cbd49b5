"""An audit of categories, in tables and charts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from judgecal.formatting import DECIMAL, PERCENT, POINTS
from judgecal.report.audit import causes as cause_blocks
from judgecal.report.audit import naming
from judgecal.report.audit import tables as audit_tables
from judgecal.report.document import (
    Block,
    IntervalChart,
    ReportTable,
    gap_name,
    table_from_rows,
    undefined_note,
)
from judgecal.results.audit import Audit
from judgecal.results.judge import JudgeAudit

MAX_BRIEF_ROWS = 24
MAX_CHART_ROWS = 36
MAX_PAGE_TABLES = 12


def _as_one_class(record: Any, position: int) -> Any:
    figures = vars(record.classes[position])
    return replace(record, classes=(), **{k: v for k, v in figures.items() if k != "class_"})


def deciding_class(audit: Audit, judge: JudgeAudit) -> tuple[str, Audit]:
    """The class that a judge's status rests on most, and the audit of that class alone."""

    def gravity(position: int) -> tuple[float, ...]:
        sizes = (gap.classes[position] for gap in judge.gaps)
        favours = [each.favour or each.difference for each in sizes]
        agents = [agent.classes[position] for agent in judge.agents]
        slopes = [agent.s_minus_f.limits for agent in agents]
        offsets = [agent.offset.limits for agent in agents if agent.offset]
        if judge.status == "tilted":
            favours = [gap.classes[position].favour for gap in judge.gaps]
        elif judge.off_on:
            return (max(max(low, -high) for low, high in offsets),)
        elif judge.status == "weak":
            return (-min(high for _, high in slopes),)
        shortfall = max(audit.thresholds.min_s_minus_f - min(low for low, _ in slopes), 0)
        furthest = max((max(-low, high) for low, high in offsets), default=0)
        return (
            max((favour.limits[0] for favour in favours if favour), default=0),
            shortfall,
            furthest,
        )

    position = max(range(len(audit.categories)), key=gravity)
    alone = replace(
        judge,
        agents=tuple(_as_one_class(agent, position) for agent in judge.agents),
        gaps=tuple(_as_one_class(gap, position) for gap in judge.gaps),
    )
    return audit.categories[position], replace(audit, judges=(alone,))


def brief(audit: Audit) -> Iterator[ReportTable]:
    """The tables for the terminal: as many as fit a screen or two."""
    n_judges, n_classes = len(audit.judges), len(audit.categories)
    yield shares(audit, audit_tables.MAX_JUDGE_COLUMNS)
    if not audit.n_labelled:
        return
    if n_judges * len(audit.agents) <= MAX_BRIEF_ROWS:
        yield audit_tables.agreement(audit, audit.judges, full=False)
    if n_judges == 1:
        yield counts(audit, audit.judges[0])
    if n_judges * len(audit.agents) * n_classes <= MAX_BRIEF_ROWS:
        yield errors(audit, audit.judges)
    if n_judges * len(audit.gaps) * n_classes <= MAX_BRIEF_ROWS:
        yield gaps(audit, audit.judges, full=False)
    yield cause_blocks.slices(audit)


def blocks(audit: Audit, judge: JudgeAudit) -> Iterator[Block]:
    """One judge's part of the page."""
    yield share_chart(audit, judge)
    yield gap_chart(audit, judge)
    yield counts(audit, judge)
    if 1 < len(judge.agents) <= MAX_PAGE_TABLES:
        yield from (counts(audit, judge, agent.agent) for agent in judge.agents)


def _agent_cell(audit: Audit, name: str) -> dict[str, str]:
    return {"agent": name} if len(audit.agents) > 1 else {}


def shares(audit: Audit, most_judges: int) -> ReportTable:
    """Each class's corrected share, beside what the judges measured."""
    rows = []
    for i, agent in enumerate(audit.agents):
        for position, each in enumerate(agent.classes):
            row = _agent_cell(audit, agent.agent) | {"class": each.class_}
            row["corrected"] = PERCENT.cell(each.corrected) if audit.n_labelled else ""
            for judge in audit.judges[:most_judges]:
                row[f"{judge.judge} "] = PERCENT.value(judge.agents[i].classes[position].measured)
            rows.append(row)
    notes = [f"The first {most_judges} judges are shown."] if audit.judges[most_judges:] else []
    what = "corrected, and by" if audit.n_labelled else "uncorrected, by"
    note = " ".join([*notes, *audit_tables.among_people(audit)])
    return table_from_rows(
        f"Shares: {what} each judge", rows, 2 if len(audit.agents) > 1 else 1, note
    )


def standings(audit: Audit) -> ReportTable:
    """Categories put agents in no order, so this is each agent's corrected shares."""
    rows = [
        {"agent": agent.agent}
        | {f"{each.class_} ": PERCENT.cell(each.corrected) for each in agent.classes}
        for agent in audit.agents
    ]
    return table_from_rows("The corrected shares", rows)


def counts(audit: Audit, judge: JudgeAudit, agent: str | None = None) -> ReportTable:
    """The labels counted by verdict, for one agent or for all."""
    tables = [each.table for each in judge.agents if each.table and agent in (None, each.agent)]
    rows = [
        [label, *(f"{sum(table[label][said] for table in tables):,}" for said in audit.categories)]
        for label in audit.categories
    ]
    title = f"Labels (rows) by the verdict of {judge.judge}" + (f", on {agent}" if agent else "")
    return ReportTable(title, ["label", *audit.categories], rows if audit.n_labelled else [])


def errors(audit: Audit, judges: Sequence[JudgeAudit]) -> ReportTable:
    """Each class's s and f."""
    found = [(j, a, each) for j in judges for a in j.agents for each in a.classes]
    rows = [
        {"judge": judge.judge if len(judges) > 1 else ""}
        | _agent_cell(audit, agent.agent)
        | {"class": each.class_, "s": DECIMAL.cell(each.s), "f": DECIMAL.cell(each.f)}
        for judge, agent, each in found
    ]
    note = "s: how often the judge gives a class where people do. f: where they give another. "
    note += undefined_note(end for *_, each in found for end in (each.s, each.f))
    n_text = 1 + (len(judges) > 1) + (len(audit.agents) > 1)
    return table_from_rows("Each class against the rest", rows, n_text, note.strip())


def gaps(audit: Audit, judges: Sequence[JudgeAudit], *, full: bool) -> ReportTable:
    """The gap in each class's share, its parts and its correction."""
    points, own = POINTS.cell if full else POINTS.value, naming.own_correction(audit, *judges)
    rows = [
        {
            "judge": judge.judge if len(judges) > 1 else "",
            "gap": gap_name(gap.baseline, gap.candidate),
            "class": each.class_,
            "measured": points(each.measured),
            "s − f": DECIMAL.value(each.s_minus_f),
            "tilt": points(each.tilt),
            "excess": points(each.excess),
            own: POINTS.cell(each.corrected),
            "corrected": POINTS.cell(best.corrected) * (full or own == "corrected"),
        }
        for judge in judges
        for gap, headline in zip(judge.gaps, audit.gaps, strict=True)
        for each, best in zip(gap.classes, headline.classes, strict=True)
    ]
    most = audit_tables.MAX_PAIR_ROWS
    notes = [naming.ONE_JUDGE_MEANS] * (own == naming.ONE_JUDGE)
    note = " ".join(notes + ["The JSON has the rest."] * (len(rows) > most))
    return table_from_rows("Gaps in share, in points", rows[:most], 2 + (len(judges) > 1), note)


def _first_rows(rows: list[Any]) -> tuple[list[Any], str]:
    note = f"The first {MAX_CHART_ROWS} of {len(rows):,}." if len(rows) > MAX_CHART_ROWS else ""
    return rows[:MAX_CHART_ROWS], note


def share_chart(audit: Audit, judge: JudgeAudit) -> IntervalChart:
    """Each class's share as the judge measured it, beside the corrected one."""
    several = len(judge.agents) > 1
    rows, note = _first_rows(
        [
            (
                f"{a.agent}: {each.class_}" if several else each.class_,
                (each.measured, best.corrected),
            )
            for a, headline in zip(judge.agents, audit.agents, strict=True)
            for each, best in zip(a.classes, headline.classes, strict=True)
        ]
    )
    title = f"Each class: by {judge.judge}, and corrected"
    return IntervalChart(title, ("measured", "corrected"), rows, PERCENT, "share, %", note=note)


def gap_chart(audit: Audit, judge: JudgeAudit) -> IntervalChart:
    """The judge's gaps in each class's share, the most tilted first, beside the corrected ones."""
    found = [
        (gap, each, best)
        for gap, headline in zip(judge.gaps, audit.gaps, strict=True)
        for each, best in zip(gap.classes, headline.classes, strict=True)
    ]
    if len(found) > MAX_CHART_ROWS:
        found.sort(key=lambda entry: (not entry[1].favours, -abs(entry[1].tilt.value or 0)))
    rows, note = _first_rows(
        [
            (
                f"{gap_name(g.baseline, g.candidate)}: {each.class_}",
                (each.measured, best.corrected),
            )
            for g, each, best in found
        ]
    )
    title = f"Each gap in share: by {judge.judge}, and corrected"
    return IntervalChart(title, ("measured", "corrected"), rows, POINTS, "gap, points", 0, note)
