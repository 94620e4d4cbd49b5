"""The page's one list of disagreements, for every judge and criterion."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from judgecal.report.audit.choice import chosen_first
from judgecal.report.document import ReportSection, table_from_rows
from judgecal.report.scales import scale_mapping
from judgecal.results.audit import Audit
from judgecal.results.judge import Disagreement

EXPLANATION = "the judge's explanation"
OF_A_PAIR = ("the agent's output", "the opponent's output")
TEXTS = ("prompt", "reference", "output", *OF_A_PAIR, EXPLANATION)
WRITES_ALL = "For all of them, whole: --disagreements FILE, or disagreements_frame() in Python."


def sections(audits: Sequence[Audit], *, folded: bool) -> Iterator[ReportSection]:
    """Every disagreement that the audits list, beside its texts."""
    found = [(a, j.judge, d) for a in audits for j in chosen_first(a) for d in j.disagreements]
    if not found:
        return
    facets = [_facets(*each) for each in found]
    several_judges = len({judge.judge for audit in audits for judge in audit.judges}) > 1
    rows = [
        {
            "task": d.task,
            "run": d.run,
            "criterion": str(audit.criterion) * (len(audits) > 1),
            **_whose(audit, d),
            "judge": judge * several_judges,
            **_what_differs(audit, d),
            **_texts(d),
        }
        for audit, judge, d in found
    ]
    n = sum(judge.n_disagreements for audit in audits for judge in audit.judges)
    note = _note(audits, [d for *_, d in found], n)
    grid = replace(
        table_from_rows("Disagreements", rows, len(rows[0]), note, texts=TEXTS), facets=facets
    )
    title = f"Where the judge{'s' * several_judges} and the labels disagree ({n:,})"
    yield ReportSection(title, [grid], folded)


def _note(audits: Sequence[Audit], listed: Sequence[Disagreement], n: int) -> str:
    notes = []
    if len(listed) < n:
        kinds = "agents and directions" if len(audits[0].agents) > 1 else "directions"
        notes.append(
            f"{len(listed):,} of {n:,} are listed, taken evenly over {kinds}. So the counts here "
            "are not rates."
        )
    if any(audit.split in ("all", "holdout") for audit in audits):
        notes.append("Held-out labels are never listed.")
    if not any(each.output or each.prompt for each in listed):
        notes.append("Give `outputs` to put the texts here.")
    return " ".join([*notes, WRITES_ALL])


def _facets(audit: Audit, judge: str, d: Disagreement) -> dict[str, list[str]]:
    return {
        "judge": [judge],
        "agent": [d.agent, d.opponent] if d.opponent else [d.agent],
        "criterion": [audit.criterion or ""],
        "direction": [_direction(audit, d)],
    }


def _direction(audit: Audit, d: Disagreement) -> str:
    """Which way the judge departs from the label."""
    if isinstance(d.verdict, str) or isinstance(d.label, str):
        return f"judge says {d.verdict}, label {d.label}"
    is_higher = scale_mapping(audit.judge_outcome, audit.outcome).apply(d.verdict) > d.label
    if d.opponent:
        return f"judge leans to {d.agent if is_higher else d.opponent}"
    if audit.judge_outcome.binary and audit.outcome.binary:
        return "judge passes, label fails" if is_higher else "judge fails, label passes"
    return "judge is higher" if is_higher else "judge is lower"


def _whose(audit: Audit, d: Disagreement) -> dict[str, str]:
    if d.opponent:
        return {"agent": d.agent, "opponent": d.opponent}
    return {"agent": d.agent * (len(audit.agents) > 1)}


def _what_differs(audit: Audit, d: Disagreement) -> dict[str, str]:
    agents = d.agent, d.opponent
    return {
        "verdict": d.verdict_text or audit.judge_outcome.describe(d.verdict, agents),
        "label": d.label_text or audit.outcome.describe(d.label, agents),
    }


def _texts(d: Disagreement) -> dict[str, str]:
    outputs = {"output": d.output}
    if d.opponent:
        outputs = dict(zip(OF_A_PAIR, (d.output, d.opponent_output or ""), strict=True))
    return {"prompt": d.prompt, "reference": d.reference, **outputs, EXPLANATION: d.explanation}
