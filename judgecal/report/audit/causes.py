"""Tables and charts of causes, ranks, segments and judges side by side."""

from collections.abc import Iterator

from judgecal.formatting import PERCENT, NumberFormat
from judgecal.report.audit.cause_words import verdict_on
from judgecal.report.document import Block, IntervalChart, ReportTable, gap_name, table_from_rows
from judgecal.results.audit import Audit
from judgecal.results.findings import SliceGap
from judgecal.results.judge import JudgeAudit
from judgecal.stats.intervals import Estimate

MEANINGS = {"length": "being twice as long", "family": "being of the judge's family"}
MAX_SLICE_ROWS = 1000
JOINT = "The intervals are joint."


def causes(audit: Audit) -> ReportTable:
    """How each check ended, for the causes that were settled for some judge."""
    tested = {c.cause for j in audit.judges for c in j.causes if c.finding != "not_enough_data"}
    rows = [
        {"judge": judge.judge}
        | {
            c.cause: verdict_on(c, audit.judge_outcome.style)
            for c in judge.causes
            if c.cause in tested
        }
        | _position_cells(judge)
        for judge in audit.judges
    ]
    title = "Causes of bias" + (
        ", in points" if audit.judge_outcome.style.gap_units.unit_word else ""
    )
    found = any(c.finding == "found" for judge in audit.judges for c in judge.causes)
    return table_from_rows(
        title, [row for row in rows if any([*row.values()][1:])], note=JOINT * found
    )


def _position_cells(judge: JudgeAudit) -> dict[str, str]:
    if not judge.position:
        return {}
    p = judge.position
    shares = {
        "consistent": p.consistent,
        "first twice": p.first_twice,
        "second twice": p.second_twice,
    }
    return {name: "" if e.value is None else PERCENT.value(e) for name, e in shares.items()}


def position(judge: JudgeAudit) -> IntervalChart:
    """What becomes of a verdict when the order is swapped."""
    p, rows = judge.position, []
    if p and p.first_twice.value is not None:
        rows = [("same verdict", [p.consistent]), ("first slot twice", [p.first_twice])]
        rows += [("second slot twice", [p.second_twice]), ("a tie only once", [p.tie_once])]
    note = "Noise picks each slot twice equally often. A bias picks one more."
    return IntervalChart("When the order is swapped", ["share"], rows, PERCENT, "pairs, %", 0, note)


def cause_charts(audit: Audit, judge: JudgeAudit) -> Iterator[IntervalChart]:
    """A chart for each cause that was found, overall and for each agent."""
    units = audit.judge_outcome.style
    yield position(judge)
    for cause in judge.causes:
        if cause.finding == "found" and cause.cause != "position":
            rows = [(agent.agent, [agent.effect]) for agent in cause.agents]
            rows = rows if cause.shown_for else [("all agents", [cause.effect]), *rows]
            axis = "gain beyond the labels" + (", points" if units.gap_units.unit_word else "")
            yield IntervalChart(
                f"What an output gains for {MEANINGS[cause.cause]}",
                ["gain"],
                rows,
                units.gap_units,
                axis,
                0,
                "" if cause.shown_for else "The interval for all agents is joint.",
            )


def cause_table(audit: Audit, judge: JudgeAudit) -> ReportTable:
    """How every check ended, and why any is inconclusive."""
    units = audit.judge_outcome.style
    rows = [
        {
            "cause": c.cause,
            "finding": verdict_on(c, units),
            "remark": c.reason or "",
            "effect": units.gap_units.cell(c.effect),
        }
        for c in judge.causes
    ]
    return table_from_rows("Checks on the causes of bias", rows, 3, JOINT)


def ranks(audit: Audit) -> IntervalChart:
    """Each agent's plausible ranks, beside each judge's own order."""
    judges = [judge.judge for judge in audit.judges[:4]]
    rows = [
        (
            rank.agent + ("*" if any(rank.reversed[judge] for judge in judges) else ""),
            [
                *(Estimate(rank.judge_ranks[j]) for j in judges[:1]),
                Estimate(rank.rank, rank.best, rank.worst),
                *(Estimate(rank.judge_ranks[j]) for j in judges[1:]),
            ],
        )
        for rank in audit.ranking
    ]
    note = "All the ranges hold together. * A judge puts it above an agent that is shown better."
    series = [*judges[:1], "corrected", *judges[1:]]  # Second, to look as in the other charts.
    return IntervalChart(
        "The real ranking",
        series,
        rows,
        NumberFormat(),
        "rank, 1 is best",
        note=note,
        whole_numbers=True,
    )


def _gap_name(gap: SliceGap) -> str:
    name = gap_name(gap.baseline, gap.candidate)
    return f"{name}: {gap.class_}" if gap.class_ else name


def slices(audit: Audit) -> ReportTable:
    """Agreement in each segment, with its gap if there is only one pair."""
    rows, one_pair = [], len(audit.gaps) == 1
    for part in audit.slices:
        row = {
            f"{audit.sliced_by} ": part.segment,
            "tasks": f"{part.n_tasks:,}",
            "labels": f"{part.n_labelled:,}",
        }
        if not audit.judge_kind:
            row |= {f"{judge} agrees": PERCENT.cell(e) for judge, e in part.agreement.items()}
        if one_pair:
            row |= {
                _gap_name(g): audit.outcome.style.gap_units.cell(g.corrected) for g in part.gaps
            }
        flagged = "; ".join(_gap_name(gap) for gap in part.gaps if gap.against_average)
        row["against the average"] = "yes" if flagged and len(part.gaps) == 1 else flagged
        rows.append(row)
    note = "" if audit.judge_kind else "Agreement is weighted, to stand for all of a segment."
    return table_from_rows(f"By {audit.sliced_by}", rows, note=note)


def slice_blocks(audit: Audit) -> Iterator[Block]:
    """The segments' table, and charts for the gaps that are flagged, or else the first."""
    units = audit.outcome.style
    overall = [each.corrected for gap in audit.gaps for each in gap.classes or [gap]]
    flagged = {i for part in audit.slices for i, gap in enumerate(part.gaps) if gap.against_average}
    for i in (sorted(flagged) or range(len(overall)))[:2]:
        rows = [(part.segment, [part.gaps[i].corrected]) for part in audit.slices[:40]]
        title = _gap_name(audit.slices[0].gaps[i])
        yield IntervalChart(
            title, ["corrected"], [("all", [overall[i]]), *rows], units.gap_units, units.gap_axis, 0
        )
    yield slices(audit)
    every = [
        {
            "segment": part.segment,
            "gap": _gap_name(gap),
            "corrected": units.gap_units.cell(gap.corrected),
        }
        for part in audit.slices
        for gap in part.gaps
        if len(audit.gaps) > 1
    ]
    note = "The JSON has the rest." if len(every) > MAX_SLICE_ROWS else ""
    yield table_from_rows("Every gap in every segment", every[:MAX_SLICE_ROWS], 2, note)
