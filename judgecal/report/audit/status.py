"""A judge's status and its wins, in plain words."""

from collections import Counter

from judgecal.formatting import DECIMAL, PERCENT, NumberFormat
from judgecal.messages import count, listing
from judgecal.report.audit import cause_words, class_words, naming
from judgecal.report.audit.classes import deciding_class
from judgecal.report.document import Tone
from judgecal.results.audit import Audit
from judgecal.results.judge import GapAudit, JudgeAudit

TONES: dict[str, Tone] = {"trusted": "good", "tilted": "bad", "weak": "bad", "unproven": "warn"}
WORST_FIRST = ["tilted", "weak", "unproven", "trusted"]
UNSCORED_MAY_HIDE = "What it left unscored could put its figures too far off."
WHO = {"people": "people", "model": "the model's labels", "simulated": "the simulated labels"}


def status_sentence(audit: Audit, judge: JudgeAudit) -> str:
    """A judge's status, and the reason for it."""
    name, limits, units = judge.judge, audit.thresholds, audit.judge_outcome.style
    if judge.status == "trusted":
        most = units.gap_units.magnitude(limits.max_favour * audit.judge_outcome.span)
        fair = f", and favours no agent by more than {most}" if judge.gaps else ""
        return f"{name} can be trusted on these agents. {_how_well(audit, judge)}{fair}."
    if audit.categories and judge.agents[0].classes:
        class_, view = deciding_class(audit, judge)
        if judge.status == "weak" and judge.off_on:
            return f"{name} is too weak to rely on. {far_off(view, view.judges[0], class_)}"
        return class_words.status_sentence(judge, class_, view, _doubt(view, view.judge(name)))
    if judge.status == "tilted":
        return _favour(judge, units.gap_units)
    if judge.status == "weak" and judge.off_on:
        return f"{name} is too weak to rely on. {far_off(audit, judge)}"
    if judge.status == "weak":
        worst = min(judge.agents, key=lambda agent: agent.s_minus_f.limits[1])
        share = f"{max(worst.s_minus_f.value or 0, 0):.0%}"
        return (
            f"{name} is too weak to rely on. It misses much of the real difference for "
            f"{listing(judge.weak_on, 3)} (it shows {share} of it for "
            f"{worst.agent}, and {limits.min_s_minus_f:.0%} is needed)."
        )
    return f"{name} is not shown to be fair, or unfair. {_doubt(audit, judge)}"


def far_off(audit: Audit, judge: JudgeAudit, class_: str = "") -> str:
    """By how much a judge's figure is off, where it is furthest."""
    style = audit.outcome.style
    offsets = {agent.agent: agent.offset for agent in judge.agents if agent.offset}
    name = max(judge.off_on, key=lambda agent: abs(offsets[agent].value or 0))
    side, figure = offsets[name].side, f"share of {class_}" if class_ else style.mean_name
    size = style.gap_units.unsigned.phrase(offsets[name].scaled(side))
    allowed = style.gap_units.magnitude(audit.thresholds.max_offset * audit.outcome.span)
    whose = f" for {name}" * (len(judge.agents) > 1)
    way = "high" if side > 0 else "low"
    return f"Its {figure}{whose} is too {way} by {size}, and the most allowed is {allowed}."


def may_be_off(audit: Audit, judge: JudgeAudit) -> str:
    """How far a judge's figure could still be off, if that is too far for trust."""
    style, allowed = audit.outcome.style, audit.thresholds.max_offset * audit.outcome.span
    for agent in judge.agents:
        whose = f" for {agent.agent}" * (len(judge.agents) > 1)
        if agent.offset and agent.offset.low is not None and not agent.offset.within(allowed):
            furthest = style.gap_units.magnitude(max(map(abs, agent.offset.limits)))
            figure = "share of a class" if audit.categories else style.mean_name
            return (
                f"Its {figure}{whose} could be off by up to {furthest}, and trust needs that "
                f"under {style.gap_units.magnitude(allowed)}."
            )
    return ""


def _how_well(audit: Audit, judge: JudgeAudit) -> str:
    if audit.judge_kind:
        least = min(agent.s_minus_f.value or 0 for agent in judge.agents if agent.n_judged)
        at_worst = ", for the agent that it follows least" if len(judge.agents) > 1 else ""
        return f"Range for range, it shows {least:.0%} of a real difference{at_worst}"
    standings = audit.side_by_side.standings if audit.side_by_side else ()
    as_in_the_table = (each.agreement for each in standings if each.judge == judge.judge)
    agreement = next(as_in_the_table, judge.agreement)
    share = "a weighted " * naming.is_weighted(agreement, judge.counts) + PERCENT.value(agreement)
    return (
        f"It agrees with {WHO[audit.label_source]} on {share} of {audit.outcome.style.item_noun}s"
    )


def _favour(judge: JudgeAudit, units: NumberFormat) -> str:
    gap = cause_words.clearest_favour(judge)
    assert gap is not None and gap.favour is not None
    other = gap.baseline if gap.favours == gap.candidate else gap.candidate
    size = naming.joint(gap.favour, units.unsigned, len(judge.gaps) > 1)
    text = f"{judge.judge} favours {gap.favours} over {other} by {size}"
    more = sum(bool(gap.favours) for gap in judge.gaps) - 1
    return f"{text}, and takes sides in {count(more, 'more pair')}." if more else f"{text}."


def _differs(audit: Audit, judge: JudgeAudit) -> str:
    """Where the judge and the people differ, and either could be right."""
    open_ = [(gap.difference, gap) for gap in judge.gaps if gap.difference]
    if not open_:
        return ""
    difference, gap = max(open_, key=lambda entry: entry[0].limits[0])
    other = gap.baseline if gap.rates_higher == gap.candidate else gap.candidate
    is_joint = len(judge.gaps) > 1 or bool(audit.categories)
    size = naming.joint(difference, audit.judge_outcome.style.gap_units.unsigned, is_joint)
    remedy = "more labels given twice would" if audit.people.n_outputs else "labels given twice"
    return (
        f"It puts {gap.rates_higher} further ahead of {other} than {WHO[audit.label_source]} do, "
        f"by {size}. That may be favour, or noise in the labels: {remedy} tell which."
    )


def _doubt(audit: Audit, judge: JudgeAudit) -> str:
    if doubt := " ".join(filter(None, [_differs(audit, judge), judge.held_back])):
        return doubt
    if not audit.n_labelled:
        return "No label checks it."
    for agent in judge.agents:
        if agent.s_minus_f.value is None:
            return f"It cannot be checked yet: {agent.s_minus_f.reason}."
    allowed = audit.thresholds.max_favour
    if (
        judge.largest_favour is not None
        and judge.largest_favour > allowed * audit.judge_outcome.span
    ):
        most = audit.judge_outcome.style.gap_units.magnitude(judge.largest_favour)
        return f"It could still favour an agent by up to {most}."
    for gap in judge.gaps:
        if gap.unscored_effect and not gap.unscored_effect.within(allowed * audit.outcome.span):
            effect = audit.outcome.style.gap_units.phrase(gap.unscored_effect)
            return f"What it left unscored moves {gap.candidate} − {gap.baseline} by {effect}."
        if gap.measured.value is not None and gap.tilt.value is None:
            return f"It cannot be checked on {gap.candidate} against {gap.baseline}: add labels."
    worst = min(judge.agents, key=lambda agent: agent.s_minus_f.limits[0])
    if worst.s_minus_f.above(audit.thresholds.min_s_minus_f):
        return may_be_off(audit, judge) or UNSCORED_MAY_HIDE
    return f"It may be weak: s − f for {worst.agent} is {DECIMAL.phrase(worst.s_minus_f)}."


def wins(audit: Audit, judge: JudgeAudit) -> str:
    """What the correction makes of the winners that a judge shows."""
    correction = naming.correction_of_wins(audit, judge)
    if len(judge.gaps) == 1:
        return _only_win(judge.gaps[0], audit.judge_outcome.style.gap_units, correction)
    found = Counter(gap.win for gap in judge.gaps if gap.win)
    if not found:
        return ""
    reversals = f", and {found['reversed']} reversed" if found["reversed"] else ""
    return f"Wins that survive {correction}: {found['survives']} of {found.total()}{reversals}."


def _only_win(gap: GapAudit, units: NumberFormat, correction: str) -> str:
    if not gap.measured.value:
        return ""
    leader = gap.candidate if gap.measured.value > 0 else gap.baseline
    outcome = {
        "survives": f", and that win survives {correction}",
        "not_shown": f", and that win does not survive {correction}",
        "reversed": f", and {correction} reverses that win",
        None: "" if gap.measured.side else ", which could be chance",
    }
    return f"It puts {leader} {units.magnitude(gap.measured)} ahead{outcome[gap.win]}."
