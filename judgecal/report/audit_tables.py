"""An audit's tables."""

from collections.abc import Iterable, Sequence

from judgecal.analysis.audit_result import AgentHeadline, Audit, JudgeAudit
from judgecal.report.document import Grid
from judgecal.report.units import PERCENT, PLAIN, POINTS, UNDEFINED
from judgecal.stats.estimate import Estimate

MAX_JUDGE_COLUMNS = 4
MAX_PAIR_ROWS = 1000


def pair_name(baseline: str, candidate: str) -> str:
    """A gap's name, which says its direction."""
    return f"{candidate} − {baseline}"


def why_undefined(estimates: Iterable[Estimate]) -> str:
    """The reasons for the cells that hold no figure."""
    reasons = list(dict.fromkeys(e.reason for e in estimates if e.reason))
    more = "; see the JSON for more" if len(reasons) > 3 else ""
    return f"{UNDEFINED}: {'; '.join(reasons[:3])}{more}." if reasons else ""


def by_judge(
    title: str, columns: Sequence[str], rows: Sequence[Sequence[str]], note: str = ""
) -> Grid:
    """A table whose rows start with a judge, which is left out if there is only one."""
    skip = len({row[0] for row in rows}) == 1
    return Grid(title, ["judge", *columns][skip:], [row[skip:] for row in rows], 2 - skip, note)


def rates(audit: Audit) -> Grid:
    """Each agent's corrected rate, best first, beside what the judges measured."""
    judges = audit.judges[:MAX_JUDGE_COLUMNS]
    rows = [
        [
            agent.agent,
            f"{agent.n_labelled:,}",
            PERCENT.cell(agent.corrected),
            *(PERCENT.value(judge.agents[i].measured) for judge in judges),
        ]
        for i, agent in best_first(audit)
    ]
    columns = ["agent", "labels", "corrected", *(judge.judge for judge in judges)]
    note = ""
    if audit.people.n_outputs:
        note = (
            f"Two labels of one output agree {PERCENT.cell(audit.people.agreement)} of the time, "
            f"on {audit.people.n_outputs:,} outputs. Expect no judge to do much better."
        )
    return Grid("Pass rates: corrected, and as each judge measured them", columns, rows, note=note)


def best_first(audit: Audit) -> list[tuple[int, AgentHeadline]]:
    """The agents with their positions, by corrected figure, or else by the first judge's."""
    measured = [agent.measured.value or 0 for agent in audit.judges[0].agents]
    return sorted(
        enumerate(audit.agents), key=lambda e: (-(e[1].corrected.value or 0), -measured[e[0]])
    )


def agreement(judges: Sequence[JudgeAudit], *, full: bool) -> Grid:
    """How each judge agrees with the labels on each agent."""
    pairs = [(judge.judge, agent) for judge in judges for agent in judge.agents]
    percent, plain = (PERCENT.cell, PLAIN.cell) if full else (PERCENT.value, PLAIN.value)
    rows = [
        [name, a.agent, percent(a.agreement), *map(PLAIN.cell, (a.s, a.f)), plain(a.kappa)]
        for name, a in pairs
    ]
    columns = ["agent", "agreement", "s (passes good)", "f (passes bad)", "kappa"]
    note = why_undefined(e for _, a in pairs for e in (a.s, a.f, a.kappa))
    return by_judge("Agreement with the labels", columns, rows, note)


def counts(judge: JudgeAudit) -> Grid:
    """What the figures rest on."""
    columns = ["agent", "judged", "unscored", "labelled", "both pass", "judge only", "label only"]
    rows = [
        [
            a.agent,
            *(f"{n:,.10g}" for n in (a.n_judged, a.n_unscored, a.n_labelled)),
            *(f"{round(n, 1):,.10g}" for n in vars(a.confusion).values()),
            PERCENT.cell(a.measured),
            PERCENT.cell(a.corrected),
        ]
        for a in judge.agents
    ]
    return Grid("Counts and rates", [*columns, "both fail", "measured", "corrected"], rows)


def gaps(judges: Sequence[JudgeAudit], *, full: bool) -> Grid:
    """Each measured gap, its parts and its correction. `full` gives every interval."""
    pairs = [(judge.judge, gap) for judge in judges for gap in judge.gaps]
    note = why_undefined(e for _, g in pairs for e in (g.corrected, g.tilt, g.rescaled))
    if len(pairs) > MAX_PAIR_ROWS:
        note += f" These are the {MAX_PAIR_ROWS:,} largest tilts; the JSON has every pair."
        pairs = sorted(pairs, key=lambda pair: -abs(pair[1].tilt.value or 0))[:MAX_PAIR_ROWS]
    points, plain = (POINTS.cell, PLAIN.cell) if full else (POINTS.value, PLAIN.value)
    lost = any(gap.unscored_effect for _, gap in pairs)
    rows = [
        [
            name,
            pair_name(g.baseline, g.candidate) + ("" if g.paired else " (unpaired)"),
            points(g.measured),
            plain(g.s_minus_f),
            *map(points, (g.tilt, g.excess, g.rescaled)),
            *([points(g.unscored_effect) if g.unscored_effect else ""] if lost else []),
            POINTS.cell(g.corrected),
        ]
        for name, g in pairs
    ]
    columns = ["gap", "measured", "s − f", "tilt", "excess", "rescaled", *["unscored"] * lost]
    title = "Gaps in points: measured = corrected × (s − f) + tilt"
    return by_judge(title, [*columns, "corrected"], rows, note)


def disagreements(judge: JudgeAudit) -> Grid:
    """The outputs on which the judge and the labels differ."""
    rows = [
        [
            d.agent,
            d.task + (f", run {d.run}" if d.run else ""),
            "judge passes, label fails" if d.verdict > d.label else "judge fails, label passes",
            d.explanation,
        ]
        for d in judge.disagreements
    ]
    shown = 4 if any(d.explanation for d in judge.disagreements) else 3
    note = ""
    if judge.n_disagreements > len(rows):
        note = f"{len(rows)} of {judge.n_disagreements:,}. --disagreements FILE writes them all."
    columns = ["agent", "task", "disagreement", "the judge's explanation"][:shown]
    return Grid("Disagreements", columns, [row[:shown] for row in rows], shown, note, True)
