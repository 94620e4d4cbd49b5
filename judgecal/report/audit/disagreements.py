"""The outputs on which a judge and the labels differ: a few for the terminal, more for the page."""

from collections.abc import Sequence
from dataclasses import replace

from judgecal.messages import Message
from judgecal.report.audit.common import (
    N_BRIEF_EXAMPLES,
    is_single_product,
    item_name,
    recommended_first,
)
from judgecal.report.direction import phrases_for
from judgecal.report.document import ALL_COLUMNS, ReportSection, ReportTable
from judgecal.report.phrases import ScaleMapping, excerpt, sentences
from judgecal.results.audit import Audit
from judgecal.results.judge import Disagreement

EXPLANATION = "the judge's explanation"
AGENT_OUTPUT, OPPONENT_OUTPUT = "the agent's output", "the opponent's output"
LONG_TEXTS = ("prompt", "reference", "output", AGENT_OUTPUT, OPPONENT_OUTPUT, EXPLANATION)


def first_few_table(audit: Audit) -> ReportTable | None:
    """For a single judge of one product, its first disagreements."""
    if len(audit.judges) > 1 or not is_single_product(audit):
        return None
    [judge] = audit.judges
    rows = []
    for each in judge.disagreements[:N_BRIEF_EXAMPLES]:
        which = item_name(each, with_agent=False)
        row = {"which": which, "judge": each.verdict_text, "label": each.label_text}
        if each.explanation:
            row["its reason"] = excerpt(each.explanation)
        else:
            row["text"] = excerpt(each.output or each.prompt)
        rows.append(row)
    title = "Disagreements"
    if len(rows) < judge.n_disagreements:
        title += f": {len(rows)} of {judge.n_disagreements:,}"
    note = Message("`disagreements_file` gives them all, with every column of your file.")
    return ReportTable.from_rows(title, rows, left=ALL_COLUMNS, note=note)


def sections(audits: Sequence[Audit]) -> list[ReportSection]:
    """The page's one searchable list, for every judge and criterion, if there is any to list."""
    listed = [
        (audit, judge.judge, disagreement)
        for audit in audits
        for judge in recommended_first(audit)
        for disagreement in judge.disagreements
    ]
    if not listed:
        return []
    several_judges = len({judge.judge for audit in audits for judge in audit.judges}) > 1
    rows = [
        {
            "task": each.task,
            "run": each.run,
            "part": each.part,
            "criterion": str(audit.criterion) if len(audits) > 1 else "",
            "agent": each.agent if each.opponent or len(audit.agents) > 1 else "",
            "opponent": each.opponent or "",
            "judge": judge if several_judges else "",
            **_grades(audit, each),
            **_texts(each),
        }
        for audit, judge, each in listed
    ]
    n_in_all = sum(judge.n_disagreements for audit in audits for judge in audit.judges)
    note = _note(audits, [each for _, _, each in listed], n_in_all)
    table = ReportTable.from_rows(
        "Disagreements", rows, left=ALL_COLUMNS, note=note, long_texts=LONG_TEXTS
    )
    images = {marker: url for audit in audits for marker, url in audit.images.items()}
    table = replace(table, facets=[_facets(*entry) for entry in listed], images=images)
    judges = "judges" if several_judges else "judge"
    n_listed = f"{len(listed):,} of " if len(listed) < n_in_all else ""
    title = f"Where the {judges} and the labels disagree ({n_listed}{n_in_all:,})"
    return [ReportSection(title, [table], folded=not all(map(is_single_product, audits)))]


def _grades(audit: Audit, each: Disagreement) -> dict[str, str]:
    """The verdict and the label, in the files' own words if those are recorded."""
    agents = each.agent, each.opponent
    return {
        "verdict": each.verdict_text or audit.judge_outcome.describe(each.verdict, agents),
        "label": each.label_text or audit.outcome.describe(each.label, agents),
    }


def _texts(each: Disagreement) -> dict[str, str]:
    outputs = {"output": each.output}
    if each.opponent:
        outputs = {AGENT_OUTPUT: each.output, OPPONENT_OUTPUT: each.opponent_output or ""}
    return {
        "prompt": each.prompt,
        "reference": each.reference,
        **outputs,
        EXPLANATION: each.explanation,
    }


def _note(audits: Sequence[Audit], listed: Sequence[Disagreement], n_in_all: int) -> str:
    notes: list[str] = []
    if len(listed) < n_in_all:
        strata = "agents and directions" if len(audits[0].agents) > 1 else "directions"
        notes.append(
            f"{len(listed):,} of {n_in_all:,} are listed, taken evenly over {strata}. So the "
            "counts here are not rates."
        )
    if any(audit.split in ("all", "holdout") for audit in audits):
        notes.append("Held-out labels are never listed.")
    if not any(each.output or each.prompt for each in listed):
        notes.append(Message("Give `outputs` to put the texts here."))
    notes.append(Message("For all of them in full: `disagreements_file`."))
    return sentences(*notes)


def _facets(audit: Audit, judge: str, each: Disagreement) -> dict[str, list[str]]:
    """The values under which the page's filters find a disagreement."""
    return {
        "judge": [judge],
        "agent": [each.agent, each.opponent] if each.opponent else [each.agent],
        "criterion": [audit.criterion or ""],
        "direction": [_direction(audit, each)],
    }


def _direction(audit: Audit, each: Disagreement) -> str:
    """Which way the judge departs from the label."""
    if isinstance(each.verdict, str) or isinstance(each.label, str):
        return f"judge says {each.verdict}, label {each.label}"
    verdict = ScaleMapping.between(audit.judge_outcome, audit.outcome).apply(each.verdict)
    is_higher = verdict > each.label
    if each.opponent:
        return f"judge leans to {each.agent if is_higher else each.opponent}"
    if audit.judge_outcome.binary and audit.outcome.binary:
        phrases = phrases_for(audit)
        return phrases.judge_higher if is_higher else phrases.judge_lower
    return "judge is higher" if is_higher else "judge is lower"
