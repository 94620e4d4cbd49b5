"""A gate's release record."""

from judgecal.formatting import format_level
from judgecal.messages import count, listing
from judgecal.report import glossary as terms
from judgecal.report.document import AnswerPart, Report, Tone, table_from_rows
from judgecal.report.next_steps import AUDIT, between
from judgecal.results.gate import Gate

TONES: dict[str, Tone] = {"pass": "good", "fail": "bad", "undecided": "warn"}
NEXT = {
    "pass": "Keep the record with the release: --markdown FILE or --json FILE.",
    "fail": "See what went wrong:",
    "undecided": "Resolve what is missing, or plan anew. Do not add data until it passes. To see "
    "where things stand:",
}


def gate_report(gate: Gate, *, page: bool) -> Report:
    """Lay out the decision, each rule, and the record."""
    subject, n = gate.candidate or "The judge", gate.counts
    holding = [r.rule for r in gate.rules if r.decision == gate.decision]
    text = {
        "pass": f"{subject} may go ahead: every rule holds.",
        "fail": f"{subject} may not go ahead. It breaks: {listing(holding)}.",
        "undecided": f"{subject} is not cleared. Undecided: {listing(holding)}.",
    }[gate.decision]
    record = {
        "event": gate.event,
        "unit": f"{gate.unit}, of which there are {n.units:,}",
        "counts": f"{count(n.tasks, 'task')}; runs of each: {listing(n.runs)}; "
        f"{count(n.outputs, 'output')}, "
        f"{n.labels:,} labelled, {n.unscored:,} unscored, {n.unresolved:,} unresolved",
        "assumptions": " ".join(gate.assumptions),
        "left out": " ".join(notice.message for notice in gate.left_out) or "nothing",
        **{
            f"judge {j}": ", ".join(marks) or "no fingerprint recorded"
            for j, marks in gate.fingerprints.items()
        },
        **{f"{name} SHA-256": digest for name, digest in gate.hashes.items()},
    }
    rules = [{"rule": r.rule, "decision": r.decision, "why": r.detail} for r in gate.rules]
    look = (
        between("compare VERDICTS LABELS", gate.baseline, gate.candidate)
        if gate.baseline
        else AUDIT
    )
    against = f"{gate.candidate} against {gate.baseline}. " if gate.baseline else ""
    return Report(
        title="Release gate",
        about=f"{against}At {format_level(gate.confidence)} confidence.",
        answer=[AnswerPart(gate.decision.upper(), text, TONES[gate.decision])],
        brief=[
            table_from_rows("Rules", rules, 3),
            table_from_rows(
                "Record", [{"item": key, "value": value} for key, value in record.items()], 2
            ),
        ],
        terms=terms.named("s − f", "kappa", "unscored"),
        next_step=NEXT[gate.decision] + f"\n{look}" * (not gate),
    )
