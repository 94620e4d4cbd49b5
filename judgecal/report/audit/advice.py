"""What to do after an audit of one criterion, and the command for it."""

from judgecal.formatting import round_count
from judgecal.messages import count
from judgecal.report.audit.common import (
    best_first,
    has_warning,
    item_noun,
    judge_name,
    pass_mark_clause,
    recommended_first,
)
from judgecal.report.audit.status import seems_missed, unreliable_segment
from judgecal.report.looks import FIRST_BUDGET, more_labels_step, next_look_step, restore_rows_step
from judgecal.report.next_steps import (
    AUDIT,
    COMPARE,
    FileRole,
    NextStep,
    sample_command,
)
from judgecal.report.phrases import sentences
from judgecal.results.audit import Audit
from judgecal.results.judge import JudgeAudit, NextStepCode
from judgecal.results.status import Status

MAX_LABELS_TO_SUGGEST = 5000
STEP_OF_STATUS: dict[Status, NextStepCode] = {
    "trusted": "rely",
    "tilted": "fix_judge",
    "weak": "fix_judge",
    "unproven": "label_more",
}
"""For a stored result that records no next step."""
GRADE_AGAIN = "Grade every output with one version of the judge, and audit again."
REMEDIES = {
    "graded_subset": (
        "Have it grade every labelled output. If it is the last judge of a cascade, route the "
        "table with its calibration instead, and audit the routed table."
    ),
    "tuned_on_labels": "Audit it on labels that were not used to pick its examples.",
    "saw_held_out": "Run it again with no held-out label among its examples.",
}


def next_step(audit: Audit) -> NextStep:
    """What to do after an audit of one criterion, with commands that run as they stand."""
    step = _next_step(audit).with_sheet_columns(audit.sheet_columns)
    judge = recommended_first(audit)[0]
    if judge.pass_at is None:
        return step
    # Only an audit can pick a pass mark, and each judge has its own.
    picked = {"--pass-at": f"{judge.pass_at:.15g}"}
    if len(audit.judges) > 1:
        picked["--judge"] = judge.judge
    commands = [
        each if each.name == "audit" else each.with_options(picked) for each in step.commands
    ]
    return NextStep(step.message, commands)


def _next_step(audit: Audit) -> NextStep:
    """Any fault in the labels comes first."""
    sample = sample_command({"--budget": str(min(FIRST_BUDGET, _n_outputs(audit)))})
    if not audit.n_labelled:
        return NextStep("Choose outputs for people to label:", [sample])
    if audit.labels_drawn == "unclear" and audit.drawn_by is None:
        return NextStep("Label a random sample of all outputs:", [sample])
    if audit.label_source == "model":
        return NextStep("Have people label a random sample:", [sample])
    if audit.labels_drawn == "unclear":
        stated = AUDIT.with_options({"--labels-drawn": "by-verdict"})
        return NextStep("Say how the labels were drawn, for example:", [stated])
    if step := restore_rows_step(audit.warnings, AUDIT):
        return step
    if has_warning(audit, "outside_frame"):
        more = sample_command({"--budget": "100", "--add-to": FileRole.SHEET}, "more.csv")
        return NextStep("Add rows to the sheet, drawn from the file as it is now:", [more])
    if audit.gaps and not audit.direction.is_known:
        prefix = f"{audit.criterion}=" if audit.criterion else ""
        commands = [
            AUDIT.with_options({"--higher-is": prefix + end}) for end in ("worse", "better")
        ]
        return NextStep("To see who is ahead, run the one that is right:", commands)
    if audit.split == "tune":
        has_disagreements = any(judge.disagreements for judge in audit.judges)
        text = sentences(
            "Improve the judge on the disagreements." if has_disagreements else "",
            "When you have chosen, check once on the held-out labels:",
        )
        return NextStep(text, [AUDIT.with_options({"--split": "holdout"})])
    return _step_for_judge(audit, recommended_first(audit)[0])


def _step_for_judge(audit: Audit, judge: JudgeAudit) -> NextStep:
    """The step that the status and outlook of the best judge call for."""
    name, per_agent = judge_name(judge), " for each agent" if audit.gaps else ""
    if _depends_on_unscored(judge):
        n_unscored = sum(agent.n_unscored for agent in judge.agents) // audit.outcome.n_outputs
        return NextStep(
            f"Have {name} grade the {count(n_unscored, item_noun(audit))} that it left unscored."
        )
    if _waits_for_sheet(audit, judge) and (step := next_look_step(audit.look, AUDIT)):
        return step
    match judge.next_step or STEP_OF_STATUS[judge.status]:
        case "rely":
            mark = pass_mark_clause(audit, judge)
            text = f"Use {name}{mark}. Audit it again when it or the outputs change."
        case "correct_rate":
            text = "Quote the corrected figures only."
            if not audit.gaps and audit.outcome.binary and not audit.judge_kind:
                text += " To correct later batches, save this audit:"
                return NextStep(text, [AUDIT.with_options({"--json": "audit.json"})])
        case "set_pass_mark":
            text = "Audit the pass mark that you use, or let the labels find one:"
            return NextStep(text, [AUDIT.with_options({"--pass-at": "auto"})])
        case "fix_judge":
            return _fix_judge(audit, judge)
        case "fix_segment":
            where = unreliable_segment(judge)
            text = f"Fix {name} where {where}. Until then, have people grade those outputs."
            return _with_disagreements_command(text, judge)
        case "remove_barrier":
            return NextStep(REMEDIES.get(judge.barrier.code if judge.barrier else "", GRADE_AGAIN))
        case "label_twice":
            text = f"Have a second person label the same outputs, up to 100{per_agent}."
            return NextStep(text)
        case "label_more":
            return _label_more(audit, judge)
        case "add_outputs":
            if step := next_look_step(audit.look, AUDIT):
                return step
            n_more, needed = judge.more_outputs, ""
            if n_more and n_more <= MAX_LABELS_TO_SUGGEST:
                more = f"{round_count(n_more):,} more {item_noun(audit)}s"
                needed = f": that takes about {more}{per_agent}"
            text = (
                "Quote the corrected figures only. Even with a label on each, there are too few "
                f"{item_noun(audit)}s to settle the status of {name}{needed}."
            )
    if not audit.gaps:
        return _with_disagreements_command(text, judge)
    baseline, candidate = _top_pair(audit)
    text += f" To decide whether {candidate} should replace {baseline}:"
    return NextStep(text, [COMPARE.between(baseline, candidate)])


def _depends_on_unscored(judge: JudgeAudit) -> bool:
    """Whether missing verdicts are what a judge's status waits for."""
    return judge.status == "unproven" and any(
        reason.code == "too_many_unscored"
        or (reason.code == "unscored_effect_unproven" and seems_missed(reason))
        for reason in judge.reasons
    )


def _waits_for_sheet(audit: Audit, judge: JudgeAudit) -> bool:
    """Whether a judge is unproven while no label covers some of the outputs."""
    is_open = judge.status == "unproven" and judge.next_step != "remove_barrier"
    return is_open and has_warning(audit, "part_without_labels")


def _fix_judge(audit: Audit, judge: JudgeAudit) -> NextStep:
    fix = f"Fix {judge_name(judge)}"
    if audit.split == "holdout":
        return NextStep(f"{fix} on the tuning labels, and check it on fresh ones.")
    may_be_noise = judge.status == "weak" and not judge.off_on and not audit.people.n_outputs
    text = sentences(
        f"{fix} before labelling more." if audit.n_labelled < _n_outputs(audit) else f"{fix}.",
        "Until then, quote the corrected figures only.",
        "If the labels may be noisy, have a second person label some." if may_be_noise else "",
    )
    return _with_disagreements_command(text, judge)


def _with_disagreements_command(text: str, judge: JudgeAudit) -> NextStep:
    """Some advice, and the command that lists a judge's mistakes if it made any."""
    if not judge.n_disagreements:
        return NextStep(text)
    command = AUDIT.with_options({"--disagreements": "disagreements.csv"})
    return NextStep(sentences(text, "To read its mistakes:"), [command])


def _label_more(audit: Audit, judge: JudgeAudit) -> NextStep:
    """As many labels as would settle a status or, if that is unknown, as many again."""
    projected = 0 if judge.more_outputs else judge.more_labels or 0
    n_more = projected * len(audit.agents) // audit.outcome.n_outputs
    step = more_labels_step(
        audit.look,
        AUDIT,
        n_more=n_more or audit.n_labelled,
        n_labelled=audit.n_labelled,
        n_outputs=_n_outputs(audit),
        reusable=audit.labels_reusable,
    )
    if step is None:
        return NextStep("No output is left to label, so add more tasks.")
    need = "It takes more labels to"
    if projected and not (audit.look or audit.labels_reusable):  # It starts afresh.
        need = f"About {min(audit.n_labelled + n_more, _n_outputs(audit)):,} labels in all would"
    elif projected:
        per_agent = " for each agent" if audit.gaps else ""
        need = f"About {projected:,} more labels{per_agent} would"
    text = sentences(f"{need} settle the status of {judge_name(judge)}.", step.message)
    return NextStep(text, step.commands)


def _n_outputs(audit: Audit) -> int:
    """How many outputs or comparisons there are to label."""
    return sum(agent.n_outputs for agent in audit.agents) // audit.outcome.n_outputs


def _top_pair(audit: Audit) -> tuple[str, str]:
    """The pair that ranks highest. Unless a baseline is given, it is the first in the file."""
    places = {audit.agents[i].agent: place for place, i in enumerate(best_first(audit))}
    gap = min(audit.gaps, key=lambda each: places[each.baseline] + places[each.candidate])
    order = {agent.agent: agent.file_order for agent in audit.agents}
    is_given = audit.opponent or (audit.provenance and audit.provenance.settings.get("baseline"))
    if not is_given and order[gap.candidate] < order[gap.baseline]:
        return gap.candidate, gap.baseline
    return gap.baseline, gap.candidate
