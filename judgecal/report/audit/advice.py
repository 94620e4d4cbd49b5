"""What to do after an audit."""

from judgecal.report.audit import choice
from judgecal.report.audit.tables import best_first
from judgecal.report.next_steps import ADD_TO_SHEET, AUDIT, GATE, SAMPLE, between
from judgecal.results.audit import Audit

MOST_LABELS_TO_ASK = 5000


def has_outgrown_its_sheet(audit: Audit) -> bool:
    """Whether there are outputs that the labels' sheet could not have drawn."""
    return any(notice.code == "outside_frame" for notice in audit.warnings)


def _in_a_sentence(judge: str) -> str:
    return "the judge" if judge == "judge" else judge


def _while_tuning(audit: Audit) -> str:
    lead_in = "Improve the judge on the disagreements. " * any(
        j.disagreements for j in audit.judges
    )
    check = "When you have chosen, check once on the held-out labels:"
    return f"{lead_in}{check}\n{AUDIT} --split holdout"


def next_step(audit: Audit) -> str:
    """What to do about it, and the command for that."""
    if not audit.n_labelled:
        return f"Choose outputs for people to label:\n{SAMPLE}"
    if any(notice.code == "labels_where_judges_differ" for notice in audit.warnings):
        return f"Label a random sample of all outputs:\n{SAMPLE}"
    if audit.label_source == "model":
        return f"Have people label a random sample:\n{SAMPLE}"
    if audit.labels_drawn == "unclear":
        return f"Say how the labels were drawn, for example:\n{AUDIT} --labels-drawn by-verdict"
    if has_outgrown_its_sheet(audit):
        return f"Add rows to the sheet, drawn from the file as it is now:\n{ADD_TO_SHEET}"
    if audit.split == "tune":
        return _while_tuning(audit)
    decide = between("compare VERDICTS LABELS", *_worth_comparing(audit)) if audit.gaps else GATE
    lead_in = "To decide on a release:" if audit.gaps else "To hold releases to a policy file:"
    if not audit.gaps and any(j.disagreements and j.status != "trusted" for j in audit.judges):
        lead_in, decide = "To read where it errs:", f"{AUDIT} --disagreements disagreements.csv"
    chosen = choice.chosen_first(audit)[0]
    if chosen.status == "trusted":
        return f"Use {_in_a_sentence(chosen.judge)}. {lead_in}\n{decide}"
    return f"Quote the corrected figures only. {_advice(audit)} {lead_in}\n{decide}"


def _advice(audit: Audit) -> str:
    """What could make a judge trusted."""
    each = " for each agent" * (len(audit.agents) > 1)
    unproven = [judge for judge in audit.judges if judge.status == "unproven"]
    judge = min(unproven, key=lambda judge: judge.more_labels or float("inf"), default=None)
    advice = "Read the disagreements, and mend the rubric."
    if audit.split == "holdout":
        advice = "Mend the rubric on the tuning labels, and check it on fresh ones."
    if not audit.people.n_outputs and any(
        j.status == "weak" and not j.off_on for j in audit.judges
    ):
        advice += " If the labels may be noisy, have a second person label some."
    if audit.judge_scale and audit.outcome.binary:
        advice = "Audit your threshold with `pass_at`, or find one with `pass_at='auto'`."
    if judge and any(gap.rates_higher for gap in judge.gaps):
        advice = f"Have a second person label more of the same outputs, at least 100{each}."
    elif judge and judge.more_labels and judge.more_labels > MOST_LABELS_TO_ASK:
        advice = "It would take a great many more random labels to settle its status."
    elif judge and judge.more_labels:
        left = min(agent.n_outputs - agent.n_labelled for agent in audit.agents)
        advice = f"About {judge.more_labels:,} more labels{each} would settle "
        advice += "its status" if len(audit.judges) == 1 else judge.judge
        advice += ", which takes more tasks." if judge.more_labels > left else "."
    elif judge and any(agent.n_unscored for agent in judge.agents):
        advice = "Have what it left unscored graded."
    elif judge:
        advice = f"Label more outputs{each}, both good and bad."
    return advice


def _worth_comparing(audit: Audit) -> tuple[str, str]:
    """The two agents of the gap that lies highest in the ranking."""
    place = {audit.agents[i].agent: n for n, i in enumerate(best_first(audit))}
    gap = min(audit.gaps, key=lambda each: place[each.baseline] + place[each.candidate])
    return gap.baseline, gap.candidate
