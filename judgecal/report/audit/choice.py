"""Which judge to use: the recommendation, the table of judges, and what changed between two."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from judgecal.formatting import (
    DECIMAL,
    PERCENT,
    POINTS,
    NumberFormat,
    format_dollars,
    format_p_value,
)
from judgecal.messages import count, listing
from judgecal.report.audit import naming
from judgecal.report.audit import tables as audit_tables
from judgecal.report.document import (
    AnswerPart,
    ReportSection,
    ReportTable,
    excerpt,
    table_from_rows,
)
from judgecal.results.audit import (
    Audit,
    JudgeComparison,
    JudgeDifference,
    JudgeStanding,
    VerdictChanges,
)
from judgecal.results.judge import JudgeAudit
from judgecal.stats.intervals import Estimate

FIRST_FEW, MOST_NAMED, MOST_CRITERIA = 6, 3, 6
SIGNED = NumberFormat(signed=True)


def chosen_first(audit: Audit) -> list[JudgeAudit]:
    """The judges, with the recommended one moved to the front."""
    chosen = audit.side_by_side and audit.side_by_side.recommended
    return sorted(audit.judges, key=lambda judge: judge.judge != chosen)


def findings(audit: Audit) -> Iterator[AnswerPart]:
    """The recommendation with its reason, and whatever else bears on the choice."""
    choice = audit.side_by_side
    if not choice or not choice.standings:
        return
    yield AnswerPart("Choice", " ".join(filter(None, [_why(audit, choice), _cheapest(choice)])))
    if choice.changes:
        yield AnswerPart("Changed", _changed(audit, choice, choice.changes))
    majority = choice.majority
    if majority and (majority.lead.value or 0) > 0:
        vote = "Their median" if audit.outcome.continuous else "Their majority vote"
        how_sure = "beats each of them" if majority.beats_each else "leads, which could be chance"
        lead = f"{POINTS.phrase(majority.lead)} on the best of them"
        yield AnswerPart(
            "Together",
            f"{vote} {how_sure}: it agrees on {PERCENT.value(majority.agreement)}, {lead}.",
        )


def by_criterion(audits: Sequence[Audit]) -> Iterator[AnswerPart]:
    """The recommendation, and what changed, on each of the first criteria."""
    for audit in audits[:MOST_CRITERIA]:
        if text := " ".join(finding.text for finding in findings(audit)):
            yield AnswerPart("Choice", f"On {audit.criterion}: {text}")


def _lead(other: JudgeDifference) -> float:
    return (other.correlation or other.agreement).value or 0


def _why(audit: Audit, choice: JudgeComparison) -> str:
    best, open_ = choice.standings[0], [each for each in choice.others if not each.shown_worse]
    figure = f"its correlation with the labels is {DECIMAL.value(best.correlation)}"
    if not best.correlation:
        agreement = PERCENT.cell(choice.agreement or best.agreement).removesuffix(")")
        weighted = "a weighted " * _beside_a_count(audit)
        figure = f"it agrees on {weighted}{agreement}, allowing for the pick)"
    caveat = f" Even so, {best.judge} is {best.status}." * (best.status in ("tilted", "weak"))
    if not open_:
        rest = choice.others[0].judge if len(choice.others) == 1 else "Each of the others"
        return f"{best.judge} is the best choice: {figure}. {rest} is shown to be worse.{caveat}"
    is_by_status = any(_lead(each) > 0 for each in open_)
    reason = "for its status" if is_by_status else "as none agrees more"
    rivals = listing((each.judge for each in open_), MOST_NAMED)
    return (
        f"{best.judge} is the best choice so far, {reason}: {figure}. Not shown to be worse: "
        f"{rivals}.{caveat}"
    )


def _beside_a_count(audit: Audit) -> bool:
    """Whether the table has plain counts that its shares of agreement do not follow from."""
    standings = audit.side_by_side.standings if audit.side_by_side and not audit.gaps else ()
    return any(naming.is_weighted(each.agreement, each.counts) for each in standings)


def _cheapest(choice: JudgeComparison) -> str:
    costs = {each.judge: each.cost_per_1000 for each in choice.standings}
    open_ = [choice.recommended, *(each.judge for each in choice.others if not each.shown_worse)]
    if not choice.cheapest or len(open_) == 1:
        return ""
    known = " whose cost is known" * any(costs[judge] is None for judge in open_)
    return (
        f"The cheapest{known} that is not shown to be worse is {choice.cheapest}, at "
        f"{format_dollars(costs[choice.cheapest])} for 1,000."
    )


def _changed(audit: Audit, choice: JudgeComparison, changes: VerdictChanges) -> str:
    of_how_many = count(choice.n_labelled, f"labelled {audit.outcome.style.item_noun}")
    text = (
        f"From {changes.before} to {changes.after}, {changes.n_fixed:,} of {of_how_many} were "
        f"fixed and {changes.n_broken:,} broke (exact p {format_p_value(changes.p)})."
    )
    if changes.n_unscored:
        text += f" On {changes.n_unscored:,} of those, one of the two gave no verdict."
    if audit.labels_drawn != "random":
        text += " These counts are not weighted for how the labels were drawn."
    return text


def table(audit: Audit) -> ReportTable:
    """A row for each judge, the recommended one first."""
    choice = audit.side_by_side
    if not choice:
        return table_from_rows("", [])
    short = len(choice.recommended) < 16
    difference = f"minus {choice.recommended} " if short else "minus the first"
    leads = {choice.recommended: ""} | {each.judge: _lead_cell(each) for each in choice.others}
    standings = {each.judge: each for each in choice.standings}
    rows = []
    for judge, lead in leads.items():
        standing = standings.get(judge)  # A result of release 0.1.0 has none.
        first, rest = (_first(audit, standing), _rest(audit, standing)) if standing else ({}, {})
        rows.append({"judge": judge, **first, difference: lead, **rest})
    notes = ["* Shown to be worse."] * any(other.shown_worse for other in choice.others)
    notes += ["Differences are joint."] * (len(choice.others) > 1)
    if any(each.n_unscored for each in choice.standings):
        notes.append("A difference counts unscored as a miss.")
    notes += [naming.WEIGHTED_MEANS] * _beside_a_count(audit)
    if not audit.gaps and any(row.get("s") for row in rows):
        notes.append("s: good outputs that it passes. f: bad ones that it passes.")
    notes += ["Favour: at most."] * bool(audit.gaps)
    return table_from_rows("The judges, side by side", rows, 1, " ".join(notes))


def _lead_cell(other: JudgeDifference) -> str:
    lead = SIGNED.cell(other.correlation) if other.correlation else POINTS.cell(other.agreement)
    return lead + ("*" if other.shown_worse else " ")


def _first(audit: Audit, standing: JudgeStanding) -> dict[str, str]:
    judge = audit.judge(standing.judge)
    return {
        "status": standing.status,
        "pass at": "" if judge.pass_at is None else f"{judge.pass_at:g}",
        "exactly on" if audit.scale else "agrees on": ""
        if audit.gaps
        else audit_tables.plain_count(standing),
        "weighted " * _beside_a_count(audit) + "agreement": ""
        if audit.judge_kind
        else PERCENT.value(standing.agreement),
        "correlation": _if_known(standing.correlation),
    }


def _rest(audit: Audit, standing: JudgeStanding) -> dict[str, str]:
    favour, cost = standing.largest_favour, standing.cost_per_1000
    has_s_and_f = audit.outcome.style.s_and_f_names and not (audit.categories or audit.judge_kind)
    return {
        "kappa": _if_known(standing.kappa),
        "s": _if_known(standing.s) if has_s_and_f else "",
        "f": _if_known(standing.f) if has_s_and_f else "",
        "favour": ""
        if favour is None
        else audit.judge_outcome.style.gap_units.unsigned.value(favour),
        "unscored": f"{standing.n_unscored:,}" if standing.n_unscored else "",
        "cost/1,000": "" if cost is None else format_dollars(cost),
        "latency": "" if standing.latency is None else f"{standing.latency:.2f} s",
    }


def _if_known(estimate: Estimate | None) -> str:
    return "" if estimate is None or estimate.value is None else DECIMAL.value(estimate)


def changed_outputs(audit: Audit, *, page: bool) -> ReportTable:
    """The outputs that were fixed or broke, with both explanations. The terminal gets a few."""
    changes = audit.side_by_side and audit.side_by_side.changes
    if not changes:
        return table_from_rows("", [])
    broken = [each for each in changes.outputs if not each.fixed]
    fixed = [each for each in changes.outputs if each.fixed]
    n_broken = max(FIRST_FEW // 2, FIRST_FEW - len(fixed))
    shown = changes.outputs if page else (broken[:n_broken] + fixed)[:FIRST_FEW]

    def said(verdict: str, explanation: str) -> str:
        text = ": ".join(filter(None, [verdict or "unscored", explanation]))
        return text if page else excerpt(text)

    rows = [
        {
            "which": audit_tables.item_name(each, len(audit.agents) > 1),
            "now": "fixed" if each.fixed else "broke",
            "label": each.label,
            f"{changes.before} ": said(each.verdict_before, each.explanation_before),
            f"{changes.after} ": said(each.verdict_after, each.explanation_after),
            "prompt": each.prompt * page,
            "reference": each.reference * page,
            "output": each.output * page,
        }
        for each in shown
    ]
    n_changed = changes.n_fixed + changes.n_broken
    more = f"{len(rows)} of {n_changed:,}." + " The page (--html FILE) has more." * (not page)
    texts = [changes.before, changes.after, "prompt", "reference", "output"] * page
    grid = table_from_rows("What changed", rows, 8, more * (len(rows) < n_changed), texts=texts)
    facets = [
        {"now": [row["now"]], "agent": [each.agent]} for row, each in zip(rows, shown, strict=True)
    ]
    return replace(grid, facets=facets)


def sections(audit: Audit) -> Iterator[ReportSection]:
    """What changed between two judges, for the page."""
    if (changed := changed_outputs(audit, page=True)).rows:
        yield ReportSection("What was fixed, and what broke", [changed], folded=True)
