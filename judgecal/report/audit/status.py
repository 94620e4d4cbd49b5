"""The one account of a judge's status.

The audit records why a judge has its status in `JudgeAudit.reasons`. This module puts those
reasons into words, and never compares an estimate with a threshold itself.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from judgecal.formatting import DECIMAL, PERCENT, WHOLE_PERCENT
from judgecal.messages import Message, count, listing
from judgecal.report.audit import causes
from judgecal.report.audit.common import (
    JOINT,
    LABELLERS,
    gap_rows,
    is_weighted,
    judge_name,
    judge_subject,
    n_gap_rows,
    recommended_first,
)
from judgecal.report.direction import Phrases, phrases_for
from judgecal.report.document import AnswerPart, Tone
from judgecal.report.phrases import gap_name, sentences
from judgecal.results.audit import Audit
from judgecal.results.judge import AgentAudit, ClassAudit, JudgeAudit, UnweightedMetrics
from judgecal.results.status import ReasonCode, StatusReason
from judgecal.stats.intervals import Estimate

TONES: dict[str, Tone] = {"trusted": "good", "tilted": "bad", "weak": "bad", "unproven": "warn"}
WORST_FIRST = ("tilted", "weak", "unproven", "trusted")
FAVOUR_CODES = ("favours_agent", "favour_or_label_noise")
"""The reasons whose intervals are simultaneous over all pairs and classes."""
NO_ESTIMATE = Estimate.undefined("it was not recorded")
MAX_AGENTS_NAMED = 3


def status_part(audit: Audit, judge: JudgeAudit) -> AnswerPart:
    """A judge's status, what becomes of its winners, and any causes of bias."""
    recommended = audit.side_by_side.recommended if audit.side_by_side else judge.judge
    shows_wins = judge.judge == recommended or len(audit.judges) <= 2
    text = sentences(
        describe_status(audit, judge),
        _wins(audit, judge) if shows_wins else "",
        *causes.explanations(audit, judge),
    )
    joint = quotes_joint_interval(audit, judge) or causes.quotes_joint_interval(judge)
    return AnswerPart(judge.status.upper(), text, TONES[judge.status], joint)


def judges_in_page_order(audit: Audit) -> list[JudgeAudit]:
    """The recommended judge first or, if there is none, the one with the worst status."""
    if audit.side_by_side:
        return recommended_first(audit)
    return sorted(audit.judges, key=lambda judge: WORST_FIRST.index(judge.status))


# The status and its reasons


def describe_status(audit: Audit, judge: JudgeAudit) -> Message:
    """A judge's status in words, followed by the main reasons for it."""
    texts = [_describe_reason(audit, judge, reason) for reason in _main_reasons(audit, judge)]
    if not judge.reasons and judge.status in ("unproven", "trusted"):
        texts.append(judge.held_back or _recorded_figures(audit, judge))
    return sentences(_verdict(audit, judge), *texts)


def quotes_joint_interval(audit: Audit, judge: JudgeAudit) -> bool:
    """Whether `describe_status` marks an interval as joint."""
    codes = (reason.code for reason in _main_reasons(audit, judge))
    return n_gap_rows(audit) > 1 and any(code in FAVOUR_CODES for code in codes)


def _main_reasons(audit: Audit, judge: JudgeAudit) -> Sequence[StatusReason]:
    """The decisive reason, and any other that a reader needs in order to act."""
    reasons = judge.reasons or _recorded_reasons(audit, judge)
    if judge.status == "trusted":
        return reasons
    if judge.status != "unproven":
        return reasons[:1]
    obstacles = [
        each for each in reasons if each.is_barrier or each.code == "favour_or_label_noise"
    ]
    return obstacles or reasons[:1]


def _verdict(audit: Audit, judge: JudgeAudit) -> str:
    """The sentence that opens the account."""
    subject = judge_subject(judge)
    match judge.status:
        case "trusted":
            scope = "on these agents" if judge.gaps else "here"
            return sentences(f"{subject} can be trusted {scope}.", _agreement(audit, judge))
        case "tilted":
            return ""  # Its reason says whom it favours.
        case "weak":
            return f"{subject} is too weak to rely on."
    if judge.plain and judge.counts and (limits := _lower_limits(judge.plain, phrases_for(audit))):
        return f"From {count(judge.counts.n, 'label')}, {judge_name(judge)} {listing(limits)}."
    return f"{subject} is not yet shown to be {'fair or unfair' if judge.gaps else 'reliable'}."


def _agreement(audit: Audit, judge: JudgeAudit) -> str:
    """Its agreement over several agents, as the table of judges has it."""
    if judge.plain or audit.judge_kind:
        return ""
    standings = audit.side_by_side.standings if audit.side_by_side else ()
    in_table = (each.agreement for each in standings if each.judge == judge.judge)
    agreement = next(in_table, judge.agreement)
    share = PERCENT.value(agreement)
    if is_weighted(agreement, judge.counts):
        share = f"a weighted {share}"
    labellers, item = LABELLERS[audit.label_source], audit.outcome.style.item_noun
    return f"It agrees with {labellers} on {share} of {item}s."


def _lower_limits(metrics: UnweightedMetrics, phrases: Phrases) -> list[str]:
    """For one product, what the labels do show: the lower limits of the main metrics."""
    claims = {
        "agrees on at least {}": metrics.agreement,
        phrases.tnr_at_least: metrics.tnr,
        phrases.tpr_at_least: metrics.tpr,
        "is within one on at least {}": metrics.within_one,
    }
    shown = [
        claim.format(f"{int(100 * estimate.low)}%")  # Rounded down, so that the claim holds.
        for claim, estimate in claims.items()
        if estimate and estimate.low and estimate.low >= 0.01
    ]
    if metrics.spearman and metrics.spearman.above(0):
        shown.append(f"has a rank correlation of at least {DECIMAL.value(metrics.spearman.low)}")
    return shown


def _describe_reason(audit: Audit, judge: JudgeAudit, reason: StatusReason) -> str:
    """One reason as a sentence. It is empty for a requirement that goes without saying if met."""
    match reason.code:
        case "s_minus_f_met" | "s_minus_f_too_low" | "s_minus_f_undefined" | "s_minus_f_unproven":
            return _s_minus_f_reason(audit, reason)
        case "favours_agent" | "favour_or_label_noise" | "favour_met":
            return _favour_reason(audit, judge, reason)
        case "favour_unproven" if reason.bound is not None:
            worst = audit.judge_outcome.style.gap_units.magnitude(reason.bound)
            return f"It could still favour an agent by up to {worst}."
        case "favour_unproven" | "favour_undefined":
            pair = f"{reason.agent} against {reason.other_agent}"
            return f"It cannot be checked on {pair}: add labels."
        case "offset_too_large" | "offset_unproven":
            return _offset_reason(audit, reason)
        case "unscored_offset_unproven":
            return "The outputs that it left unscored could put its figures too far off."
        case "unscored_effect_unproven":
            gap = gap_name(str(reason.other_agent), str(reason.agent))
            effect = audit.outcome.style.gap_units.phrase(reason.estimate or NO_ESTIMATE)
            return f"The outputs that it left unscored move {gap} by {effect}."
        case "offset_met" | "unscored_effect_met":
            return ""
        case _:  # A barrier, whose sentence the audit stores.
            return judge.held_back or ""


def _s_minus_f_reason(audit: Audit, reason: StatusReason) -> str:
    """A reason about how much of a real difference the judge detects."""
    estimate, required = reason.estimate or NO_ESTIMATE, WHOLE_PERCENT.value(reason.threshold)
    difference = _real_difference(audit, reason.agent, reason.class_)
    match reason.code:
        case "s_minus_f_met":
            at_least = WHOLE_PERCENT.value(min(estimate.limits[0], 1))
            # This is the worst case.
            what = "any class's share" if reason.class_ else phrases_for(audit).quantity
            text = f"It detects at least {at_least} of a real difference in {what}"
            if audit.judge_kind:  # Two scales have no agreement to quote.
                text += (
                    f" (the estimate is {WHOLE_PERCENT.value(estimate)}, with each scale "
                    "converted to run from 0 to 1)"
                )
            return f"{text}."
        case "s_minus_f_too_low":
            detected = WHOLE_PERCENT.value(max(estimate.value or 0, 0))
            others = [agent for agent in reason.agents if agent != reason.agent]
            also = (
                f" It also falls short for {listing(others, MAX_AGENTS_NAMED)}." if others else ""
            )
            return f"It detects {detected} of {difference}, but {required} is required.{also}"
        case "s_minus_f_undefined":
            return f"It cannot be checked yet: {estimate.reason}."
    return (
        f"It detects about {WHOLE_PERCENT.cell(estimate)} of {difference}. There are too few "
        f"labels to tell if that is above the required {required}."
    )


def _favour_reason(audit: Audit, judge: JudgeAudit, reason: StatusReason) -> str:
    """A reason about whether the judge treats two agents alike."""
    units, ahead, behind = audit.judge_outcome.style.gap_units, reason.agent, reason.other_agent
    if reason.code == "favour_met":
        return f"It favours no agent by more than {units.magnitude(reason.threshold or 0)}."
    remark = JOINT if n_gap_rows(audit) > 1 else ""
    size = units.unsigned.phrase(reason.estimate or NO_ESTIMATE, remark)
    if reason.code == "favour_or_label_noise":
        where = f" on {reason.class_}" if reason.class_ else ""
        remedy = "more labels given twice" if audit.people.n_outputs else "labels given twice"
        return (
            f"It puts {ahead} {phrases_for(audit).further_ahead} {behind}{where} than "
            f"{LABELLERS[audit.label_source]} do, by {size}. That may be bias in the judge, or "
            f"noise in the labels: {remedy} would tell which."
        )
    favours = f"{phrases_for(audit).favours.format(ahead=ahead, behind=behind)} by {size}"
    if reason.class_:
        favours = f"gives {reason.class_} to {ahead} more readily than to {behind}, by {size}"
    others = count(reason.n_cases - 1, "more gap" if reason.class_ else "more pair")
    also = f", and is biased in {others}" if reason.n_cases > 1 else ""
    return f"{judge_subject(judge)} {favours}{also}."


def _offset_reason(audit: Audit, reason: StatusReason) -> str:
    """A reason about how far the judge's figure lies from the people's."""
    style, offset = audit.outcome.style, reason.estimate or NO_ESTIMATE
    units = style.gap_units
    name = f"share of {reason.class_}" if reason.class_ else style.mean_name
    figure, allowed = name + _for_agent(audit, reason.agent), units.magnitude(reason.threshold or 0)
    if reason.code == "offset_too_large":
        direction = "high" if offset.side > 0 else "low"
        size = units.unsigned.phrase(offset.scaled(offset.side))
        return f"Its {figure} is too {direction} by {size}, and the most allowed is {allowed}."
    if reason.bound is None:
        return f"The labels do not show yet that its {figure} is within {allowed} of the people's."
    worst = units.magnitude(reason.bound)
    return f"Its {figure} could be off by up to {worst}, and the most allowed is {allowed}."


def _real_difference(audit: Audit, agent: str | None, class_: str | None) -> str:
    """What s − f is a share of."""
    quantity = f"the share of {class_}" if class_ else phrases_for(audit).quantity
    return f"a real difference in {quantity}{_for_agent(audit, agent)}"


def _for_agent(audit: Audit, agent: str | None) -> str:
    return f" for {agent}" if len(audit.agents) > 1 else ""


# Results that were stored before releases recorded reasons


def _recorded_reasons(audit: Audit, judge: JudgeAudit) -> list[StatusReason]:
    """The worst finding that such a result records in other fields, as a reason, if it has one."""
    if judge.status == "weak":
        return [_recorded_weakness(audit, judge)]
    found = []
    for row in gap_rows(audit, [judge]):
        gap, pair = row.figures, row.pair
        code: ReasonCode = "favours_agent"
        ahead, size = gap.favours, gap.favour
        if judge.status == "unproven":
            code, ahead, size = "favour_or_label_noise", gap.rates_higher, gap.difference
        if size:
            behind = pair.baseline if ahead == pair.candidate else pair.candidate
            found.append(StatusReason(code, ahead, behind, row.class_, size))
    if not found:
        return []
    clearest = max(found, key=lambda reason: (reason.estimate or NO_ESTIMATE).limits[0])
    return [replace(clearest, n_cases=len(found))]


def _recorded_weakness(audit: Audit, judge: JudgeAudit) -> StatusReason:
    limits, rows = audit.thresholds, _figures_by_class(judge)
    if judge.off_on:
        offsets = [(agent, class_, each.offset) for agent, class_, each in rows if each.offset]
        agent, class_, offset = max(
            (entry for entry in offsets if entry[0] in judge.off_on),
            key=lambda entry: max(entry[2].limits[0], -entry[2].limits[1]),
        )
        allowed = limits.max_offset * audit.outcome.span
        return StatusReason("offset_too_large", agent, None, class_, offset, allowed)
    agent, class_, worst = min(rows, key=lambda entry: entry[2].s_minus_f.limits[1])
    return StatusReason(
        "s_minus_f_too_low",
        agent=agent,
        class_=class_,
        estimate=worst.s_minus_f,
        threshold=limits.min_s_minus_f,
        agents=judge.weak_on,
    )


def _recorded_figures(audit: Audit, judge: JudgeAudit) -> str:
    """Where such a result does not say which requirement decided, the figures that bear on it."""
    rows, parts = _figures_by_class(judge), []
    agent, class_, worst = min(rows, key=lambda entry: entry[2].s_minus_f.limits[0])
    if worst.s_minus_f.value is None:  # Then no bound on the other agents covers this one.
        return f"It cannot be checked yet: {worst.s_minus_f.reason}."
    difference = _real_difference(audit, agent, class_)
    parts.append(f"It detects {WHOLE_PERCENT.cell(worst.s_minus_f)} of {difference}.")
    if judge.status == "trusted":
        if judge.gaps:
            allowed = audit.thresholds.max_favour * audit.judge_outcome.span
            met = StatusReason("favour_met", threshold=allowed)
            parts.append(_favour_reason(audit, judge, met))
        return " ".join(parts)
    if judge.largest_favour is not None:
        largest = audit.judge_outcome.style.gap_units.magnitude(judge.largest_favour)
        parts.append(f"It could favour an agent by up to {largest}.")
    offsets = [each.offset for _, _, each in rows if each.offset and each.offset.low is not None]
    if offsets:
        furthest = max(abs(limit) for offset in offsets for limit in offset.limits)
        size = audit.outcome.style.gap_units.magnitude(furthest)
        parts.append(f"Its figures could be off by up to {size}.")
    return " ".join(parts)


def _figures_by_class(judge: JudgeAudit) -> list[tuple[str, str, AgentAudit | ClassAudit]]:
    """Each agent's name and figures with no class or, for categories, with each class."""
    by_class = [(a.agent, each.class_, each) for a in judge.agents for each in a.classes]
    return [*by_class] or [(agent.agent, "", agent) for agent in judge.agents]


# Its winners


def _wins(audit: Audit, judge: JudgeAudit) -> str:
    """Whether the winners that a judge names survive the correction."""
    pairs = zip(judge.gaps, audit.gaps, strict=True)
    agrees = all(own.corrected.side == best.corrected.side for own, best in pairs if own.win)
    correction = "the correction" if agrees else "the correction using this judge alone"
    if len(judge.gaps) == 1:
        return _only_win(audit, judge, correction)
    wins = Counter(gap.win for gap in judge.gaps if gap.win)
    if not wins:
        return ""
    reversals = f", and {wins['reversed']} reversed" if wins["reversed"] else ""
    subject = f"{phrases_for(audit).win.capitalize()}s"
    return f"{subject} that survive {correction}: {wins['survives']} of {wins.total()}{reversals}."


def _only_win(audit: Audit, judge: JudgeAudit, correction: str) -> str:
    [gap] = judge.gaps
    if not gap.measured.value:
        return ""
    leader = gap.candidate if gap.measured.value > 0 else gap.baseline
    phrases = phrases_for(audit)
    fate = {
        "survives": f", and that {phrases.win} survives {correction}",
        "not_shown": f", and that {phrases.win} does not survive {correction}",
        "reversed": f", and {correction} reverses that {phrases.win}",
        None: "" if gap.measured.side else ", which could be chance",
    }[gap.win]
    lead = audit.judge_outcome.style.gap_units.magnitude(gap.measured)
    return f"It puts {leader} {lead} {phrases.ahead}{fate}."
