"""An audit of categories, in plain words."""

from judgecal.formatting import PERCENT, POINTS
from judgecal.messages import count, listing
from judgecal.report.audit.cause_words import clearest_favour
from judgecal.report.audit.naming import joint
from judgecal.report.document import AnswerPart
from judgecal.results.audit import AgentHeadline, Audit
from judgecal.results.judge import JudgeAudit


def shares_of(agent: AgentHeadline) -> str:
    """An agent's corrected shares, without their intervals."""
    return listing(f"{each.class_} {PERCENT.value(each.corrected)}" for each in agent.classes)


def headline(audit: Audit, source: str) -> AnswerPart:
    """The corrected shares, or the largest gap in one. `source` says what they come from."""
    if not audit.gaps:
        shares = (
            f"{each.class_} {PERCENT.cell(each.corrected)}" for each in audit.agents[0].classes
        )
        return AnswerPart("Really", f"The shares are {listing(shares)}.{source}")
    found = [(gap, each) for gap in audit.gaps for each in gap.classes]
    gap, largest = max(found, key=lambda entry: abs(entry[1].corrected.value or 0))
    text = (
        f"The largest gap in share is for {largest.class_}: {gap.candidate} minus {gap.baseline} "
        f"is {POINTS.phrase(largest.corrected)}."
    )
    if not any(each.corrected.side for _, each in found):
        text = f"Not known yet whether the shares differ. {text}"
    return AnswerPart("Real gaps", text + source)


def status_sentence(judge: JudgeAudit, class_: str, view: Audit, doubt: str) -> str:
    """Why a judge is not trusted. `view` is the audit of the deciding class alone."""
    [alone] = view.judges
    gap = clearest_favour(alone)
    if judge.status == "tilted" and gap and gap.favour:
        other = gap.baseline if gap.favours == gap.candidate else gap.candidate
        more = sum(bool(each.favours) for pair in judge.gaps for each in pair.classes) - 1
        rest = f", and takes sides in {count(more, 'more gap')}" if more else ""
        return (
            f"{judge.judge} gives {class_} to {gap.favours} more readily than to {other}, by "
            f"{joint(gap.favour, POINTS.unsigned)}{rest}."
        )
    if judge.status == "weak":
        worst = min(alone.agents, key=lambda agent: agent.s_minus_f.limits[1])
        where = f" on {worst.agent}" if len(alone.agents) > 1 else ""
        return (
            f"{judge.judge} is too weak to rely on for {class_}. It shows "
            f"{max(worst.s_minus_f.value or 0, 0):.0%} of a real difference in that class{where}, "
            f"and {view.thresholds.min_s_minus_f:.0%} is needed."
        )
    which = f" It is least sure on {class_}." if view.n_labelled and "s − f" in doubt else ""
    return f"{judge.judge} is not shown to be fair, or unfair.{which} {doubt}"
