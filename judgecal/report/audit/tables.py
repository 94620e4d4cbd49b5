"""An audit's tables of agents."""

from collections.abc import Sequence
from dataclasses import astuple, replace

from judgecal.formatting import DECIMAL, PERCENT
from judgecal.report.audit import naming
from judgecal.report.document import ReportTable, excerpt, table_from_rows, undefined_note
from judgecal.results.audit import Audit, ChangedOutput, ContestedItem, JudgeStanding
from judgecal.results.findings import AgentRank
from judgecal.results.judge import AgentAudit, Disagreement, JudgeAudit

MAX_JUDGE_COLUMNS = 4
MAX_PAIR_ROWS = 1000


def best_first(audit: Audit) -> list[int]:
    """The agents' positions, by corrected rank, or else by the first judge's."""
    first = audit.judges[0].judge
    order = {r.agent: (r.rank or 999, r.judge_ranks[first] or 999) for r in audit.ranking}
    return sorted(range(len(audit.agents)), key=lambda i: order.get(audit.agents[i].agent, (0, 0)))


def _plausible(rank: AgentRank) -> str:
    return str(rank.best) if rank.best == rank.worst else f"{rank.best}–{rank.worst}"


def among_people(audit: Audit) -> list[str]:
    """A sentence on how often two labels agree, if any output has two."""
    people = audit.people
    tieless = f" ({PERCENT.value(people.without_ties)} without ties)" if people.without_ties else ""
    sentence = f"Two labels agree {PERCENT.value(people.agreement)} of the time{tieless}."
    return [sentence] if people.n_outputs else []


def rates(audit: Audit, most_judges: int = MAX_JUDGE_COLUMNS) -> ReportTable:
    """Each agent's corrected figure and ranks, best first, beside what the judges measured."""
    units, judges = audit.outcome.style, audit.judges[:most_judges]
    ranks = {rank.agent: rank for rank in audit.ranking if len(audit.agents) > 2}
    rows = []
    for i in best_first(audit):
        agent, rank = audit.agents[i], ranks.get(audit.agents[i].agent)
        if agent.agent == audit.opponent:
            continue
        row = {"agent": agent.agent}
        if audit.n_labelled:
            row["corrected"] = units.mean_units.cell(agent.corrected)
            row |= {"ranks": _plausible(rank)} if rank else {"labels": f"{agent.n_labelled:,}"}
        for judge in judges:
            cell = audit.judge_outcome.style.mean_units.value(judge.agents[i].measured)
            if rank and rank.judge_ranks[judge.judge]:
                mark = "*" if rank.reversed[judge.judge] else ""
                cell = f"{mark}{cell} {'#' + str(rank.judge_ranks[judge.judge]):>3}"
            row[f"{judge.judge} "] = cell
        rows.append(row)
    notes = [f"The first {most_judges} judges are shown."] * (len(audit.judges) > most_judges)
    if any(rank.reversed[judge.judge] for rank in ranks.values() for judge in judges):
        notes.append("* Reversed: put above an agent shown to be better.")
    if audit.judge_kind:
        notes.append("Corrected figures are on the people's scale, and the judge's on its own.")
    notes += among_people(audit)
    what = "corrected, with plausible ranks, and by" if ranks else "corrected, and by"
    what = what if audit.n_labelled else "uncorrected, by"
    against = f" against {audit.opponent}" * bool(audit.opponent)
    title = f"{units.mean_name.capitalize()}s{against}: {what} each judge"
    return table_from_rows(title, rows, note=" ".join(notes))


def standings(audit: Audit) -> ReportTable:
    """The agents' corrected figures alone, best first, each drawn with its interval."""
    style, ranks = audit.outcome.style, {rank.agent: rank for rank in audit.ranking}
    agents = [audit.agents[i] for i in best_first(audit) if audit.agents[i].agent != audit.opponent]
    rows = [
        {
            "agent": agent.agent,
            "corrected": style.mean_units.cell(agent.corrected),
            "ranks": _plausible(ranks[agent.agent]) if agent.agent in ranks else "",
        }
        for agent in agents
    ]
    against = f" against {audit.opponent}" * bool(audit.opponent)
    note = undefined_note(agent.corrected for agent in agents)
    grid = table_from_rows(f"The standings: corrected {style.mean_name}s{against}", rows, note=note)
    return replace(grid, bars=[agent.corrected for agent in agents])


def called(judge: JudgeAudit) -> str:
    """A judge's name at the start of a sentence."""
    return "The judge" if judge.judge == "judge" else judge.judge


def plain_count(judge: JudgeAudit | JudgeStanding) -> str:
    """How many labels equal the verdict, as in '43 of 46', if that can be counted."""
    counts = judge.counts
    return f"{counts.agree:,} of {counts.n:,}" if counts and counts.agree is not None else ""


def _agreement_row(audit: Audit, a: AgentAudit, full: bool, weighted: bool) -> dict[str, str]:
    percent, plain = (PERCENT.cell, DECIMAL.cell) if full else (PERCENT.value, DECIMAL.value)
    style, one_scale = audit.outcome.style, not audit.judge_kind
    row = {"weighted " * weighted + "agreement": percent(a.agreement)} if one_scale else {}
    if a.without_ties:
        row["without ties"] = percent(a.without_ties)
    if a.offset and (full or not style.s_and_f_names):
        row["offset"] = style.gap_units.cell(a.offset)
    if not style.s_and_f_names:
        row["slope"] = DECIMAL.cell(a.s_minus_f)
    elif not one_scale:
        mean = audit.judge_outcome.style.mean_units.cell
        row |= {"s (mean on passes)": mean(a.s), "f (mean on fails)": mean(a.f)}
    elif not a.classes:
        row[f"s ({style.s_and_f_names[0]})"] = DECIMAL.cell(a.s)
        row[f"f ({style.s_and_f_names[1]})"] = DECIMAL.cell(a.f)
    if a.rank_correlation:
        row["rank corr."] = plain(a.rank_correlation)
    return row | ({style.kappa_name: plain(a.kappa)} if one_scale else {})


def agreement(audit: Audit, judges: Sequence[JudgeAudit], *, full: bool) -> ReportTable:
    """How each judge agrees with the labels on each agent."""
    rows, several_judges, one_agent = [], len(judges) > 1, len(audit.agents) == 1
    weighted = any(naming.is_weighted(judge.agreement, judge.counts) for judge in judges)
    for judge in judges:
        for agent, headline in zip(judge.agents, audit.agents, strict=True):
            row = {"judge": judge.judge if several_judges else "", "agent": agent.agent}
            row["labels equal"] = plain_count(judge) if one_agent else ""
            row |= _agreement_row(audit, agent, full, weighted)
            if full and audit.people.n_outputs:
                row["two labels agree"] = PERCENT.cell(headline.people_agreement)
            rows.append(row)
    ends = [] if audit.categories else [e for j in judges for a in j.agents for e in (a.s, a.f)]
    kappas = [] if audit.judge_kind else [a.kappa for j in judges for a in j.agents]
    notes = [undefined_note([*ends, *kappas])]
    if audit.judge_kind:
        notes.append("Across two scales there is no share of agreement, and no kappa.")
    counted = [f"{j.judge} {plain_count(j)}" for j in judges if plain_count(j)]
    if counted and len(audit.judges) > 1 and not one_agent:
        notes.append(f"Labels that equal the verdict: {'; '.join(counted)}.")
    notes += [naming.WEIGHTED_MEANS] * weighted
    return table_from_rows(
        "Agreement with the labels", rows, 1 + several_judges, " ".join(notes).strip()
    )


def counts(audit: Audit, judge: JudgeAudit) -> ReportTable:
    """What the figures rest on."""
    rows, measured, corrected = (
        [],
        audit.judge_outcome.style.mean_units,
        audit.outcome.style.mean_units,
    )
    for a, headline in zip(judge.agents, audit.agents, strict=True):
        numbers: dict[str, float] = {
            "judged": a.n_judged,
            "unscored": a.n_unscored,
            "labelled": a.n_labelled,
        }
        if a.confusion:
            cells = ("both pass", "judge only", "label only", "both fail")
            numbers |= zip(cells, astuple(a.confusion), strict=True)
        row = {"agent": a.agent} | {name: f"{round(n, 1):,.10g}" for name, n in numbers.items()}
        rows.append(
            row
            | {
                "measured": measured.cell(a.measured),
                "corrected": corrected.cell(headline.corrected),
            }
        )
    return table_from_rows("Counts and figures", rows)


def item_name(item: Disagreement | ChangedOutput | ContestedItem, several_agents: bool) -> str:
    """An output's ids, for a row of a list."""
    agents = f"{item.agent} and {item.opponent}" if item.opponent else item.agent * several_agents
    return ", ".join(filter(None, [agents, excerpt(item.task), item.run and f"run {item.run}"]))
