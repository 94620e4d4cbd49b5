"""A judge's status in words: whether to rely on it, and why.

The audit records why a judge has its status in `JudgeAudit.reasons`, and which way the labels point
in its `outlook`. This module puts those into words, and decides nothing itself.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from judgecal.formatting import DECIMAL, PERCENT, WHOLE_PERCENT
from judgecal.messages import Message, count, listing
from judgecal.report.audit import agreement, causes
from judgecal.report.audit.common import (
    JOINT,
    LABELLERS,
    MAX_AGENTS_NAMED,
    MAX_BRIEF_ROWS,
    gap_rows,
    graded_a_subset,
    item_noun,
    judge_name,
    judge_subject,
    n_gap_rows,
    pass_mark_clause,
    recommended_first,
    within_scale,
)
from judgecal.report.direction import phrases_for
from judgecal.report.document import AnswerPart, Tone
from judgecal.report.phrases import sentences
from judgecal.results.audit import Audit
from judgecal.results.judge import AgentAudit, BestPassMark, ClassAudit, JudgeAudit
from judgecal.results.status import METRIC_OF_LIMIT, ReasonCode, StatusReason
from judgecal.stats.intervals import Estimate

TONES: dict[str, Tone] = {"trusted": "good", "tilted": "bad", "weak": "bad", "unproven": "warn"}
WORST_FIRST = ("tilted", "weak", "unproven", "trusted")
FAVOUR_CODES = ("favours_agent", "favour_or_label_noise")
"""The reasons whose intervals are simultaneous over all pairs and classes."""
EXTREME_CHANCE = 0.1
UNPROVEN_ADVICE = {
    "promising": "{Judge} looks promising, but is not proven yet{mark}.",
    "open": "It is too early to tell whether to rely on {judge}{mark}.",
    "doubtful": "Don't rely on {judge} yet{mark}.",
}


def status_parts(audit: Audit) -> list[AnswerPart]:
    """For the summary, each judge's status. Past the first few, they are only named."""
    judges = recommended_first(audit)
    parts = [_status_part(audit, judge) for judge in judges[:MAX_BRIEF_ROWS]]
    for status in WORST_FIRST:
        if names := [each.judge for each in judges[MAX_BRIEF_ROWS:] if each.status == status]:
            parts.append(AnswerPart(status.upper(), f"Also {listing(names)}.", TONES[status]))
    return parts


def _status_part(audit: Audit, judge: JudgeAudit) -> AnswerPart:
    in_full = _is_described_in_full(audit, judge)
    biases = causes.found_biases(audit, judge) if in_full else []
    win = _describe_wins(audit, judge) if in_full and len(judge.gaps) == 1 else ""
    repeats = causes.describe_repeats(judge) if in_full else ""
    text = sentences(describe_status(audit, judge, brief=not in_full), win, *biases, repeats)
    joint = quotes_joint_interval(audit, judge) or bool(biases)
    tone = (
        "warn" if judge.status == "trusted" and unreliable_segment(judge) else TONES[judge.status]
    )
    return AnswerPart(judge.status.upper(), text, tone, joint)


def further_parts(audit: Audit) -> list[AnswerPart]:
    """For the details, what the summary leaves out about each judge."""
    parts = []
    for position, judge in enumerate(recommended_first(audit)):
        in_full, is_only_named = _is_described_in_full(audit, judge), position >= MAX_BRIEF_ROWS
        biases = [] if in_full else causes.found_biases(audit, judge)
        text = sentences(
            describe_status(audit, judge, brief=True) if is_only_named else "",
            _describe_wins(audit, judge) if in_full and len(judge.gaps) > 1 else "",
            *biases,
            *causes.other_findings(judge),
            "" if in_full else causes.describe_repeats(judge),
        )
        joint = bool(biases or causes.shown_stretch(judge))
        joint |= is_only_named and quotes_joint_interval(audit, judge)
        if text:
            name = f"{judge.judge}:" if len(audit.judges) > 1 else ""
            parts.append(AnswerPart("Also", sentences(name, text), joint=joint))
    return parts


def _is_described_in_full(audit: Audit, judge: JudgeAudit) -> bool:
    return len(audit.judges) <= 2 or judge is recommended_first(audit)[0]


def judges_in_page_order(audit: Audit) -> list[JudgeAudit]:
    """The recommended judge first or, if there is none, the one with the worst status."""
    if audit.side_by_side:
        return recommended_first(audit)
    return sorted(audit.judges, key=lambda judge: WORST_FIRST.index(judge.status))


# The status and its reasons


def describe_status(audit: Audit, judge: JudgeAudit, *, brief: bool = False) -> Message:
    """Whether to rely on a judge, and why. If `brief`, only the decisive reason is given."""
    reasons = describe_reasons(audit, judge, brief=brief)
    if judge.status == "trusted" and (agrees := agreement.describe_agreement(audit, judge)):
        reasons = sentences(agrees, "" if brief else reasons)
    if judge.best_pass_mark and judge.barrier is None:
        at_mark = _describe_best_mark(audit, judge.best_pass_mark)
        as_mean = f"With no pass mark, {reasons[:1].lower()}{reasons[1:]}"
        return sentences(reliance_advice(audit, judge), at_mark, as_mean)
    if brief:
        return sentences(reliance_advice(audit, judge), reasons)
    chance = ""
    if judge.status == "unproven" and judge.outlook and _quotes_chance(audit, judge):
        chance = _describe_chance(judge.outlook.chance)
    errors = agreement.describe_errors(audit, judge)
    if graded_a_subset(judge):  # Its errors are those on the subset.
        return sentences(reliance_advice(audit, judge), reasons)
    if _has_barrier(judge):  # The barrier puts the errors in doubt, so it comes first.
        return sentences(reliance_advice(audit, judge), reasons, errors)
    return sentences(reliance_advice(audit, judge), errors, reasons, chance)


def _describe_best_mark(audit: Audit, best: BestPassMark) -> str:
    side = "less" if audit.judge_outcome.direction.is_reversed else "more"
    findings = {"trusted": "meets every requirement", "unproven": "is not proven yet"}
    finding = findings.get(best.status, f"is {best.status}")
    return (
        f"At its best pass mark, {best.pass_at:g} or {side}, it agrees with "
        f"{PERCENT.phrase(best.agreement)} of the labels, cross-validated, and {finding}."
    )


def _quotes_chance(audit: Audit, judge: JudgeAudit) -> bool:
    """Whether to quote the outlook's chance.

    A hopeful one would mislead beside a fault that it does not cover, or with so few outputs that
    it rests mostly on the prior.
    """
    if judge.outlook and judge.outlook.reading == "doubtful":
        return True
    has_fault = unreliable_segment(judge) or causes.found_biases(audit, judge)
    return not has_fault and judge.next_step != "add_outputs"


def unreliable_segment(judge: JudgeAudit) -> str:
    """The segment on which a judge cannot be relied on, as in 'language is ja', if any."""
    worst = judge.worst_segment
    return f"{worst.column} is {worst.segment}" if worst and worst.unreliable else ""


def _describe_chance(chance: float) -> str:
    """The outlook's chance. It is approximate, so the extremes are not given as figures."""
    quoted = min(max(chance, EXTREME_CHANCE), 1 - EXTREME_CHANCE)
    word = "about" if quoted == chance else "over" if chance > quoted else "under"
    return f"The chance that it meets every requirement is {word} {WHOLE_PERCENT.value(quoted)}."


def reliance_advice(audit: Audit, judge: JudgeAudit) -> str:
    """One sentence on whether to rely on a judge."""
    name, subject = judge_name(judge), judge_subject(judge)
    mark = pass_mark_clause(audit, judge)
    if judge.next_step == "fix_segment":
        overall = "meets every requirement" if judge.status == "trusted" else "is not proven yet"
        segment = unreliable_segment(judge)
        return f"Don't rely on {name} where {segment}{mark}. Over all outputs, it {overall}."
    if judge.status == "trusted":
        return f"{subject} can be trusted {'on these agents' if judge.gaps else 'here'}{mark}."
    if judge.next_step == "set_pass_mark" and judge.status == "unproven":
        return f"Whether to rely on {name} depends on how you use its scores."
    if judge.only_rate_off:
        style = audit.judge_outcome.style
        figure = style.mean_plural if judge.gaps or audit.categories else style.mean_name
        return (
            f"Don't quote the {figure} that {name} gives{mark}. It probably agrees well enough, "
            "and needs only a correction."
        )
    if judge.status != "unproven":
        return f"Don't rely on {name}{mark}."
    reading = "doubtful" if _has_barrier(judge) else "open"
    template = UNPROVEN_ADVICE[judge.outlook.reading if judge.outlook else reading]
    return template.format(judge=name, Judge=subject, mark=mark)


def _has_barrier(judge: JudgeAudit) -> bool:
    return any(reason.bars_every_metric for reason in judge.reasons)


def describe_reasons(audit: Audit, judge: JudgeAudit, *, brief: bool = False) -> Message:
    """The main reasons for a status and, unless `brief`, how it fares on the user's own limits."""
    main = _main_reasons(audit, judge)
    reasons = main[:1] if brief else [*main, *(each for each in judge.limits if each not in main)]
    texts = [_describe_reason(audit, judge, reason) for reason in reasons]
    if not judge.reasons and judge.status in ("unproven", "trusted"):
        texts.append(judge.held_back or _recorded_figures(audit, judge))
    return sentences(*texts)


def quotes_joint_interval(audit: Audit, judge: JudgeAudit) -> bool:
    """Whether `describe_reasons` marks an interval as joint."""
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
    return obstacles or [each for each in reasons if seems_missed(each)][:1] or reasons[:1]


def seems_missed(reason: StatusReason) -> bool:
    """Whether the point estimate misses the threshold, though its interval may not."""
    value = _estimate(reason).value
    if value is None or reason.threshold is None:
        return False
    if reason.code == "s_minus_f_unproven" or (reason.limit or "").startswith("min_"):
        return value < reason.threshold
    return abs(value) > reason.threshold


def _estimate(reason: StatusReason) -> Estimate:
    return Estimate.undefined("it was not recorded") if reason.estimate is None else reason.estimate


def _describe_reason(audit: Audit, judge: JudgeAudit, reason: StatusReason) -> str:
    """One reason as a sentence. It is empty for a requirement that goes without saying if met."""
    match reason.code:
        case "s_minus_f_met" | "s_minus_f_too_low" | "s_minus_f_undefined" | "s_minus_f_unproven":
            return _s_minus_f_reason(audit, reason)
        case "favours_agent" | "favour_or_label_noise" | "favour_met":
            return _favour_reason(audit, reason)
        case "favour_unproven" if reason.bound is not None:
            size = audit.judge_outcome.style.gap_units.magnitude
            return (
                f"It could still {phrases_for(audit).favour_an_agent} by up to "
                f"{size(min(reason.bound, audit.judge_outcome.span))}, and the most allowed is "
                f"{size(reason.threshold or 0)}."
            )
        case "favour_unproven" | "favour_undefined":
            pair = f"{reason.agent} against {reason.other_agent}"
            return f"It cannot be checked on {pair}: add labels."
        case "offset_too_large" | "offset_unproven":
            return _offset_reason(audit, reason)
        case "limit_met" | "limit_missed" | "limit_unproven":
            return _limit_reason(audit, reason)
        case "unscored_offset_unproven":
            return "The outputs that it left unscored could put its figures too far off."
        case "unscored_effect_unproven":
            effect = audit.outcome.style.gap_units.phrase(_estimate(reason))
            return (
                "It left some outputs unscored, and counting them changes the gap between "
                f"{reason.agent} and {reason.other_agent} by {effect}."
            )
        case "offset_met" | "unscored_effect_met":
            return ""
        case _:  # A barrier, whose sentence the audit stores.
            return judge.held_back or ""


def _limit_reason(audit: Audit, reason: StatusReason) -> str:
    """A reason about one of the user's own limits."""
    metric = METRIC_OF_LIMIT[reason.limit or "min_agreement"]
    units = PERCENT if metric == "agreement" else DECIMAL
    name = f"its {metric} on {reason.class_}" if reason.class_ else f"its {metric}"
    if metric in ("s", "f") and audit.outcome.binary and audit.judge_outcome.binary:
        phrases, units = phrases_for(audit), PERCENT
        noun, result = (phrases.good, "right") if metric == "s" else (phrases.bad, "wrong")
        name = f"the share of {noun}s that it gets {result} ({metric})"
    name += _for_agent(audit, reason.agent)
    findings = {"limit_met": "meets", "limit_missed": "misses"}
    return (
        f"Over all {item_noun(audit)}s, {name} is {units.phrase(_estimate(reason))}, "
        f"which {findings.get(reason.code, 'is not shown to meet')} your limit of "
        f"{units.value(reason.threshold)}."
    )


def _s_minus_f_reason(audit: Audit, reason: StatusReason) -> str:
    """A reason about how much of a real difference the judge detects."""
    estimate, required = _estimate(reason), WHOLE_PERCENT.value(reason.threshold)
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
    detects = f"It detects about {WHOLE_PERCENT.cell(estimate)} of {difference}"
    if (estimate.value or 0) >= (reason.threshold or 0):
        return f"{detects}, but the labels do not yet rule out less than the {required} required."
    return f"{detects}, and must be shown to detect {required}."


def _favour_reason(audit: Audit, reason: StatusReason) -> str:
    """A reason about whether the judge treats two agents alike."""
    units, ahead, behind = audit.judge_outcome.style.gap_units, reason.agent, reason.other_agent
    if reason.code == "favour_met":
        most = units.magnitude(reason.threshold or 0)
        return f"It does not {phrases_for(audit).favour_an_agent} by more than {most}."
    remark = JOINT if n_gap_rows(audit) > 1 else ""
    size = units.unsigned.phrase(within_scale(audit, _estimate(reason)), remark)
    if reason.code == "favour_or_label_noise":
        where = f" on {reason.class_}" if reason.class_ else ""
        remedy = "more second labels" if audit.people.n_outputs else "a second person's labels"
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
    return f"It {favours}{also}."


def _offset_reason(audit: Audit, reason: StatusReason) -> str:
    """A reason about how far the judge's figure lies from the people's."""
    style, offset = audit.outcome.style, _estimate(reason)
    units = style.gap_units
    name = f"share of {reason.class_}" if reason.class_ else style.mean_name
    figure, allowed = name + _for_agent(audit, reason.agent), units.magnitude(reason.threshold or 0)
    if reason.code == "offset_too_large" or seems_missed(reason):
        verb = "is" if reason.code == "offset_too_large" else "seems"
        direction, side = ("high", 1) if (offset.value or 0) > 0 else ("low", -1)
        size = units.unsigned.phrase(within_scale(audit, offset.scaled(side)))
        return f"Its {figure} {verb} too {direction} by {size}, and the most allowed is {allowed}."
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
        if size is not None:
            behind = pair.baseline if ahead == pair.candidate else pair.candidate
            found.append(StatusReason(code, ahead, behind, row.class_, size))
    if not found:
        return []
    clearest = max(found, key=lambda reason: _estimate(reason).limits[0])
    return [replace(clearest, n_cases=len(found))]


def _recorded_weakness(audit: Audit, judge: JudgeAudit) -> StatusReason:
    limits, rows = audit.thresholds, _figures_by_class(judge)
    if judge.off_on:
        offsets = [
            (agent, class_, each.offset) for agent, class_, each in rows if each.offset is not None
        ]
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
            parts.append(_favour_reason(audit, met))
        return " ".join(parts)
    if judge.largest_favour is not None:
        largest = audit.judge_outcome.style.gap_units.magnitude(judge.largest_favour)
        parts.append(f"It could {phrases_for(audit).favour_an_agent} by up to {largest}.")
    offsets = [each.offset for _, _, each in rows if each.offset is not None]
    if limits := [limit for each in offsets if each.low is not None for limit in each.limits]:
        furthest = max(map(abs, limits))
        size = audit.outcome.style.gap_units.magnitude(furthest)
        parts.append(f"Its figures could be off by up to {size}.")
    return " ".join(parts)


def _figures_by_class(judge: JudgeAudit) -> list[tuple[str, str, AgentAudit | ClassAudit]]:
    """Each agent's name and figures with no class or, for categories, with each class."""
    by_class = [(a.agent, each.class_, each) for a in judge.agents for each in a.classes]
    return [*by_class] or [(agent.agent, "", agent) for agent in judge.agents]


# Its winners


def _describe_wins(audit: Audit, judge: JudgeAudit) -> str:
    """Whether the winners that a judge names survive the correction."""
    if graded_a_subset(judge):
        return ""
    pairs = zip(judge.gaps, audit.gaps, strict=True)
    agrees = all(own.corrected.side == best.corrected.side for own, best in pairs if own.win)
    correction = "the correction" if agrees else "the correction using this judge alone"
    if len(judge.gaps) == 1:
        return _describe_only_win(audit, judge, correction)
    wins = Counter(gap.win for gap in judge.gaps if gap.win)
    if not wins:
        return ""
    reversals = f", and {wins['reversed']} reversed" if wins["reversed"] else ""
    subject = f"{phrases_for(audit).win.capitalize()}s"
    return f"{subject} that survive {correction}: {wins['survives']} of {wins.total()}{reversals}."


def _describe_only_win(audit: Audit, judge: JudgeAudit, correction: str) -> str:
    [gap] = judge.gaps
    if not gap.measured.value:
        return ""
    leader = gap.candidate if gap.measured.value > 0 else gap.baseline
    phrases = phrases_for(audit)
    outcome = {
        "survives": f", and that {phrases.win} survives {correction}",
        "not_shown": f", and that {phrases.win} does not survive {correction}",
        "reversed": f", and {correction} reverses that {phrases.win}",
        None: "" if gap.measured.side else ", which could be chance",
    }[gap.win]
    lead = audit.judge_outcome.style.gap_units.magnitude(gap.measured)
    return f"It puts {leader} {lead} {phrases.ahead}{outcome}."
