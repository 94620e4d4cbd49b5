"""An audit's answer, in plain words."""

from collections import Counter
from collections.abc import Iterator

from judgecal.analysis.audit_result import Audit, GapAudit, GapHeadline, JudgeAudit
from judgecal.messages import count, listing
from judgecal.report.document import Finding, Tone
from judgecal.report.units import PERCENT, PLAIN, POINTS, level

TONES: dict[str, Tone] = {"trusted": "good", "tilted": "bad", "weak": "bad", "unproven": "warn"}
WHO = {"people": "people", "model": "the model's labels", "simulated": "the simulated labels"}
DRAWN = {
    "random": "drawn at random",
    "by-verdict": "drawn at random within {judge}'s verdicts",
    "by-label": "drawn at random within passes and within fails",
    "unclear": "drawn at random, perhaps within verdicts or labels",
}


def n_labelled(audit: Audit) -> int:
    """How many outputs have a label."""
    return sum(agent.n_labelled for agent in audit.agents)


def about(audit: Audit) -> str:
    """The size of the data, and what is assumed of the labels."""
    tasks = count(audit.n_tasks, "task")
    if audit.unit == "cluster":
        tasks += f" in {count(audit.n_units, 'cluster')}"
    sizes = f"{count(len(audit.agents), 'agent')}, {count(len(audit.judges), 'judge')}, {tasks}"
    labels = "no labels"
    if n_labelled(audit):
        kind = {"people": "label", "model": "model-made label", "simulated": "simulated label"}
        drawn = DRAWN[audit.labels_drawn].format(judge=audit.drawn_by)
        labels = f"{kind[audit.label_source]}s on {n_labelled(audit):,} outputs, assumed {drawn}"
    return f"{sizes}; {labels}. Brackets hold {level(audit.confidence)} intervals."


def answer(audit: Audit) -> Iterator[Finding]:
    """Each judge's status, and then the real gaps."""
    for judge in audit.judges:
        text = f"{_status(audit, judge)} {_wins(judge)}".strip()
        yield Finding(judge.status.upper(), text, TONES[judge.status])
    if n_labelled(audit):
        yield _headline(audit)


def _status(audit: Audit, judge: JudgeAudit) -> str:
    name, limits = judge.judge, audit.thresholds
    if judge.status == "trusted":
        fair = f", and favours no agent by more than {POINTS.size(limits.max_favour)}"
        return (
            f"{name} can be trusted on these agents. It agrees with {WHO[audit.label_source]} on "
            f"{PERCENT.value(judge.agreement)} of outputs{fair if judge.gaps else ''}."
        )
    if judge.status == "tilted":
        return _favour(judge)
    if judge.status == "weak":
        worst = min(judge.agents, key=lambda agent: agent.s_minus_f.limits[1])
        return (
            f"{name} is too weak to rely on: it can barely tell good from bad for "
            f"{listing(judge.weak_on, 3)} (s − f is {PLAIN.value(worst.s_minus_f)} for "
            f"{worst.agent}, and {limits.min_s_minus_f:g} is needed)."
        )
    return f"{name} is not shown to be fair, or unfair. {_doubt(audit, judge)}"


def _favour(judge: JudgeAudit) -> str:
    favoured = [(gap, gap.favour) for gap in judge.gaps if gap.favour is not None]
    gap, favour = max(favoured, key=lambda pair: pair[1].limits[0])
    other = gap.baseline if gap.favours == gap.candidate else gap.candidate
    text = f"{judge.judge} favours {gap.favours} over {other} by {POINTS.unsigned.phrase(favour)}"
    more = len(favoured) - 1
    return f"{text}, and takes sides in {count(more, 'more pair')}." if more else f"{text}."


def _doubt(audit: Audit, judge: JudgeAudit) -> str:
    if not n_labelled(audit):
        return "No label checks it."
    if audit.labels_drawn == "unclear":
        return "It is unclear how the labels were drawn."
    if len(judge.fingerprints) > 1:
        return "The judge or its rubric changed between verdicts."
    for agent in judge.agents:
        if agent.n_judged and agent.s_minus_f.value is None:
            return f"It cannot be checked yet: {agent.s_minus_f.reason}."
    if judge.largest_favour is not None and judge.largest_favour > audit.thresholds.max_favour:
        return f"It could still favour an agent by up to {POINTS.size(judge.largest_favour)}."
    worst = min(judge.agents, key=lambda agent: agent.s_minus_f.limits[0] if agent.n_judged else 2)
    return f"It may be weak: s − f for {worst.agent} is {PLAIN.phrase(worst.s_minus_f)}."


def _wins(judge: JudgeAudit) -> str:
    if len(judge.gaps) == 1:
        return _only_win(judge.gaps[0])
    wins = Counter(gap.win for gap in judge.gaps if gap.win)
    if not wins:
        return ""
    reversals = f" and {wins['reversed']} reverse" if wins["reversed"] else ""
    return f"Of its {count(wins.total(), 'clear win')}, {wins['survives']} survive{reversals}."


def _only_win(gap: GapAudit) -> str:
    if not gap.measured.value:
        return ""
    leader = gap.candidate if gap.measured.value > 0 else gap.baseline
    outcome = {
        "survives": ", and that win survives the correction",
        "not_shown": ", and that win does not survive the correction",
        "reversed": ", and the correction reverses that win",
        None: "" if gap.measured.side else ", which could be chance",
    }
    return f"It puts {leader} {POINTS.size(gap.measured)} ahead{outcome[gap.win]}."


def real_gap(gap: GapHeadline) -> str:
    """One corrected gap as a sentence, from the side of the agent that is ahead."""
    if gap.corrected.value is None:
        return f"The gap of {gap.candidate} to {gap.baseline} is {POINTS.phrase(gap.corrected)}."
    ahead, behind, lead = gap.candidate, gap.baseline, gap.corrected
    if gap.corrected.value < 0:
        ahead, behind, lead = behind, ahead, lead.scaled(-1)
    if lead.side:
        return f"{ahead} is better than {behind}, by {POINTS.unsigned.phrase(lead)}."
    return f"Not known yet which is better: {ahead} minus {behind} is {POINTS.phrase(lead)}."


def _headline(audit: Audit) -> Finding:
    source = f" Corrected with {audit.headline_judge}." if len(audit.judges) > 1 else ""
    if len(audit.gaps) == 1:
        return Finding("Real gap", real_gap(audit.gaps[0]) + source)
    best = max(audit.agents, key=lambda agent: agent.corrected.value or 0.0)
    rate = PERCENT.phrase(best.corrected)
    if not audit.gaps:
        return Finding("Real rate", f"The pass rate of {best.agent} is {rate}.{source}")
    clear = sum(bool(gap.corrected.side) for gap in audit.gaps)
    return Finding(
        "Real gaps",
        f"{best.agent} has the highest rate, {rate}. Taken one at a time, {clear} of "
        f"{len(audit.gaps)} gaps are clear.{source}",
    )


def next_step(audit: Audit) -> str:
    """What to do about it."""
    if not n_labelled(audit):
        return (
            "Have people label about 100 random tasks, the same for every agent, and audit again."
        )
    if audit.labels_drawn == "unclear":
        return "Audit again with --labels-drawn."
    trusted = [judge.judge for judge in audit.judges if judge.status == "trusted"]
    if trusted:
        return (
            f"Use {trusted[0]}. Save this audit with --json audit.json, and correct later batches "
            "with:\njudgecal correct VERDICTS --calibration audit.json"
        )
    unproven = [judge for judge in audit.judges if judge.status == "unproven"]
    if not unproven:
        return "Quote the corrected figures only. Read the disagreements, and mend the rubric."
    judge = min(unproven, key=lambda judge: judge.more_labels or float("inf"))
    if judge.more_labels is None:
        return "Quote the corrected figures only, and label more outputs of every agent."
    left = min(agent.n_outputs - agent.n_labelled for agent in audit.agents)
    tasks = ", which takes more tasks" if judge.more_labels > left else ""
    return (
        f"Quote the corrected figures. About {judge.more_labels:,} more labels for each agent "
        f"would settle {judge.judge}{tasks}."
    )
