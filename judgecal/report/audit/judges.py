"""Which judge to use: the recommendation, the table of judges, and what changed between two."""

from collections.abc import Sequence
from dataclasses import replace

from judgecal.formatting import (
    DECIMAL,
    PERCENT,
    POINTS,
    NumberFormat,
    format_dollars,
    format_p_value,
)
from judgecal.messages import Message, count, listing
from judgecal.report.audit.common import (
    UNRELIABLE,
    WEIGHTED_NOTE,
    agreement_count,
    graded_a_subset,
    is_weighted,
    item_name,
    item_noun,
    rounding_note,
)
from judgecal.report.direction import phrases_for
from judgecal.report.document import ALL_COLUMNS, AnswerPart, ReportTable, applicable, user_column
from judgecal.report.phrases import excerpt, sentences
from judgecal.results.audit import (
    Audit,
    ChangedOutput,
    JudgeComparison,
    JudgeDifference,
    JudgeStanding,
)
from judgecal.stats.intervals import Estimate

N_BRIEF_CHANGES = 6
MAX_RIVALS_NAMED = 3
MAX_NAME_IN_HEADER = 15
SIGNED_DECIMAL = NumberFormat(signed=True)

# The answer


def choice_parts(audit: Audit) -> list[AnswerPart]:
    """For several judges, the recommendation, and then whatever else bears on the choice."""
    comparison = audit.side_by_side
    if not comparison or not comparison.standings:
        return []
    choice = sentences(_recommendation(audit, comparison), _cheapest(audit, comparison))
    parts = [
        AnswerPart("Choice", choice),
        _changes_part(audit, comparison),
        _majority_part(audit, comparison),
    ]
    return applicable(parts)


def _contenders(comparison: JudgeComparison) -> list[JudgeDifference]:
    """The other judges that were tested, and are not shown to be worse."""
    return [other for other in comparison.others if other.shown_worse is False]


def _recommendation(audit: Audit, comparison: JudgeComparison) -> str:
    best, contenders = comparison.standings[0], _contenders(comparison)
    if best.correlation is not None:
        evidence = f"Its correlation with the labels is {DECIMAL.value(best.correlation)}"
    else:
        agreement = best.agreement if comparison.agreement is None else comparison.agreement
        share = PERCENT.phrase(agreement, "adjusted for selection")
        evidence = f"It agrees on {'a weighted ' if _shows_weighted(audit) else ''}{share}"
        if agreement.value is None:
            evidence = f"Its agreement on all outputs is {share}"
    choice, outlook = "is the best choice", audit.judge(best.judge).outlook
    if best.status in UNRELIABLE or (outlook and outlook.reading == "doubtful"):
        choice = f"is {best.status}, but comes nearest"
    worse = [other.judge for other in comparison.others if other.shown_worse]
    untested = [other.judge for other in comparison.others if other.shown_worse is None]
    caveat = f"Not compared, for lack of verdicts: {listing(untested)}." if untested else ""
    if not contenders:
        others = worse[0] if len(worse) == 1 else "Each of the others"
        return sentences(
            f"{best.judge} {choice}. {evidence}.",
            caveat,
            f"{others} is shown to be worse." if worse else "",
        )
    leads = [c.agreement if c.correlation is None else c.correlation for c in contenders]
    one_agrees_more = any((lead.value or 0) > 0 for lead in leads)
    why = ", because of its status" if one_agrees_more else ""
    names = [each.judge for each in contenders]
    rivals = [name for name in names if audit.judge(name).status not in UNRELIABLE]
    unreliable = [_name_and_status(audit, name) for name in names if name not in rivals]
    return sentences(
        f"{best.judge} {choice} so far{why}. {evidence}.",
        f"Not shown to be worse: {listing(rivals, MAX_RIVALS_NAMED)}." if rivals else "",
        f"{listing(unreliable, MAX_RIVALS_NAMED)} may agree as often, but cannot be relied on."
        if unreliable
        else "",
        caveat,
    )


def _name_and_status(audit: Audit, name: str) -> str:
    """A judge's name, with its status if that rules it out."""
    status = audit.judge(name).status
    return f"{name} ({status})" if status in UNRELIABLE else name


def _shows_weighted(audit: Audit) -> bool:
    """Whether the table has plain counts that its shares of agreement do not follow from."""
    standings = audit.side_by_side.standings if audit.side_by_side and not audit.gaps else ()
    return any(is_weighted(audit, each.agreement, each.counts) for each in standings)


def _cheapest(audit: Audit, comparison: JudgeComparison) -> str:
    contenders = [other.judge for other in _contenders(comparison)]
    if not comparison.cheapest or not contenders:
        return ""
    costs = {each.judge: each.cost_per_1000 for each in comparison.standings}
    some_unknown = any(costs[judge] is None for judge in (comparison.recommended, *contenders))
    known = " whose cost is known" if some_unknown else ""
    return (
        f"The cheapest{known} that may agree as often is "
        f"{_name_and_status(audit, comparison.cheapest)}, at "
        f"{format_dollars(costs[comparison.cheapest])} for 1,000."
    )


def _changes_part(audit: Audit, comparison: JudgeComparison) -> AnswerPart | None:
    """For two judges, how many outputs the second fixed and broke."""
    changes = comparison.changes
    if not changes:
        return None
    labelled = count(comparison.n_labelled, f"labelled {item_noun(audit)}")
    text = (
        f"From {changes.before} to {changes.after}, {changes.n_fixed:,} of {labelled} were "
        f"fixed and {changes.n_broken:,} broke (exact p {format_p_value(changes.p)})."
    )
    if changes.n_unscored:
        text += f" On {changes.n_unscored:,} of those, one of the two gave no verdict."
    if audit.scale and audit.people.n_outputs:
        text += " These go by the mean label, and agreement by each person's."
    if audit.labels_drawn != "random":
        text += " These counts are not weighted for how the labels were drawn."
    return AnswerPart("Changed", text)


def _majority_part(audit: Audit, comparison: JudgeComparison) -> AnswerPart | None:
    """The judges' majority vote or median, if it does better than the best of them."""
    majority = comparison.majority
    if not majority or (majority.lead.value or 0) <= 0:
        return None
    vote = "Their median" if audit.outcome.continuous else "Their majority vote"
    result = "beats each of them" if majority.beats_each else "leads, which could be chance"
    text = (
        f"{vote} {result}: it agrees on {PERCENT.value(majority.agreement)}, "
        f"{POINTS.phrase(majority.lead)} on the best of them."
    )
    return AnswerPart("Majority", text)


# Tables


def comparison_table(audit: Audit) -> ReportTable | None:
    """For several judges, a row for each, the recommended one first."""
    comparison = audit.side_by_side
    if not comparison:
        return None
    best = comparison.recommended
    header = user_column(f"minus {best}") if len(best) <= MAX_NAME_IN_HEADER else "minus the first"
    differences = {best: ""} | {each.judge: _difference_cell(each) for each in comparison.others}
    standings = {each.judge: each for each in comparison.standings}
    rows = []
    for judge, difference in differences.items():
        standing = standings.get(judge)  # A result of release 0.1.0 has none.
        before = _agreement_cells(audit, standing) if standing else {}
        after = _other_cells(audit, standing) if standing else {}
        rows.append({"judge": judge, **before, header: difference, **after})

    joint, notes = len(comparison.others) > 1, [rounding_note(audit)]
    if any(other.shown_worse for other in comparison.others):
        notes.append("* Shown to match the labels less well.")
    if joint:
        notes.append("Differences are joint.")
    subset = [each.judge for each in audit.judges if graded_a_subset(each)]
    if subset:
        notes.append(f"Graded only a subset, which may be unlike the rest: {listing(subset)}.")
    if any(each.n_unscored and each.judge not in subset for each in comparison.standings):
        notes.append("A difference counts unscored as a miss.")
    if _shows_weighted(audit):
        notes.append(WEIGHTED_NOTE)
    if audit.gaps:
        notes.append(f"{phrases_for(audit).favour.capitalize()}: the most that it could be.")
    elif any(row.get("s") for row in rows):
        notes.append(phrases_for(audit).s_and_f)
    table = ReportTable.from_rows("The judges, side by side", rows, note=sentences(*notes))
    return replace(table, joint=joint)


def _difference_cell(other: JudgeDifference) -> str:
    mark = "*" if other.shown_worse else " "
    if other.correlation is not None:
        return SIGNED_DECIMAL.cell(other.correlation) + mark
    return POINTS.cell(other.agreement) + mark


def _agreement_cells(audit: Audit, standing: JudgeStanding) -> dict[str, str]:
    pass_at = audit.judge(standing.judge).pass_at
    count_header = "exactly on" if audit.scale else "agrees on"
    share_header = "weighted agreement" if _shows_weighted(audit) else "agreement"
    return {
        "status": standing.status,
        "pass at": "" if pass_at is None else f"{pass_at:g}",
        count_header: "" if audit.gaps else agreement_count(standing.counts),
        share_header: "" if audit.judge_kind else PERCENT.value(standing.agreement),
        "correlation": _if_defined(standing.correlation),
    }


def _other_cells(audit: Audit, standing: JudgeStanding) -> dict[str, str]:
    favour, cost = standing.largest_favour, standing.cost_per_1000
    favour_units, span = audit.judge_outcome.style.gap_units.unsigned, audit.judge_outcome.span
    has_rates = audit.outcome.style.s_and_f_names and not (audit.categories or audit.judge_kind)
    return {
        "kappa": _if_defined(standing.kappa),
        "s": _if_defined(standing.s) if has_rates else "",
        "f": _if_defined(standing.f) if has_rates else "",
        phrases_for(audit).favour: "" if favour is None else favour_units.value(min(favour, span)),
        "unscored": f"{standing.n_unscored:,}" if standing.n_unscored else "",
        "cost/1,000": "" if cost is None else format_dollars(cost),
        "latency": "" if standing.latency is None else f"{standing.latency:.2f} s",
    }


def _if_defined(estimate: Estimate | None) -> str:
    return "" if estimate is None or estimate.value is None else DECIMAL.value(estimate)


def changes_table(audit: Audit, *, brief: bool = False) -> ReportTable | None:
    """For two judges, the outputs that were fixed or broke, with both explanations."""
    changes = audit.side_by_side.changes if audit.side_by_side else None
    if not changes:
        return None

    def verdict_cell(verdict: str, explanation: str) -> str:
        text = ": ".join(filter(None, [verdict or "unscored", explanation]))
        return excerpt(text) if brief else text

    shown, rows = _first_few(changes.outputs) if brief else changes.outputs, []
    for each in shown:
        row = {
            "which": item_name(each, with_agent=len(audit.agents) > 1),
            "now": "fixed" if each.fixed else "broke",
            "label": each.label,
            user_column(changes.before): verdict_cell(each.verdict_before, each.explanation_before),
            user_column(changes.after): verdict_cell(each.verdict_after, each.explanation_after),
        }
        if not brief:
            row |= {"prompt": each.prompt, "reference": each.reference, "output": each.output}
        rows.append(row)

    n_changed, note = changes.n_fixed + changes.n_broken, ""
    if len(rows) < n_changed:
        note = f"{len(rows)} of {n_changed:,}."
        note += Message(" The page has more: `html_file`.") if brief else ""
    long_texts = () if brief else (changes.before, changes.after, "prompt", "reference", "output")
    table = ReportTable.from_rows(
        "What changed", rows, left=ALL_COLUMNS, note=note, long_texts=long_texts
    )
    facets = [
        {"now": [row["now"]], "agent": [each.agent]} for row, each in zip(rows, shown, strict=True)
    ]
    return replace(table, facets=facets)


def _first_few(outputs: Sequence[ChangedOutput]) -> Sequence[ChangedOutput]:
    """A few changed outputs. At least half are ones that broke, if there are that many."""
    broken = [each for each in outputs if not each.fixed]
    fixed = [each for each in outputs if each.fixed]
    n_broken = max(N_BRIEF_CHANGES // 2, N_BRIEF_CHANGES - len(fixed))
    return (broken[:n_broken] + fixed)[:N_BRIEF_CHANGES]
