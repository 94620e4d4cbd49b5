"""The report of `gate`: the decision, each rule, and the release record."""

from collections.abc import Mapping
from typing import Any

from judgecal.data.items import DEFAULT_AGENT
from judgecal.formatting import format_level
from judgecal.messages import Message, count, listing
from judgecal.report import glossary
from judgecal.report.document import AnswerPart, Report, ReportTable
from judgecal.report.looks import (
    FIRST_BUDGET,
    look_note,
    more_labels_step,
    next_look_step,
    restore_rows_step,
)
from judgecal.report.next_steps import AUDIT, COMPARE, GATE, NextStep, OptionValue
from judgecal.report.phrases import sentences
from judgecal.results.gate import Gate

RULES_DECIDED_BY_SAMPLE = {"gap", "segments", "failure_bound", "pass_rate", "judge"}
READING_KEYS = ("criterion", "judge", "scale", "label_scale", "pass_at", "label_pass_at")
"""The keys of a policy that every suggested command needs, to read the verdicts as it does."""


def gate_report(gate: Gate, *, page: bool) -> Report:
    """Lay out a gate's release record."""
    rules = [[ruling.rule, ruling.decision, ruling.detail] for ruling in gate.rules]
    return Report(
        title="Release gate",
        about=sentences(
            f"{gate.candidate} against {gate.baseline}." if gate.baseline else "",
            look_note(gate.look) or f"At {format_level(gate.confidence)} confidence.",
            "About these outputs only, not other tasks." if gate.finite_population else "",
        ),
        answer=[_decision(gate)],
        next_step=_next_step(gate).with_sheet_columns(gate.sheet_columns),
        tables=[ReportTable("Rules", ["rule", "decision", "why"], rules, n_left=3), _record(gate)],
        terms=glossary.definitions("s − f", "kappa", "unscored"),
    )


def _decision(gate: Gate) -> AnswerPart:
    subject = gate.candidate or "The judge"
    if subject == DEFAULT_AGENT:
        subject = "The product"
    deciding = listing(ruling.rule for ruling in gate.rules if ruling.decision == gate.decision)
    if gate.decision == "pass":
        text = f"{subject} may go ahead: every rule holds."
        if not gate.counts.labels:
            return AnswerPart("PASS", f"{text} No label has checked the grader.", "warn")
        return AnswerPart("PASS", text, "good")
    if gate.decision == "fail":
        return AnswerPart("FAIL", f"{subject} may not go ahead. Failed: {deciding}.", "bad")
    text = f"{subject} may not go ahead yet. The evidence does not decide: {deciding}."
    return AnswerPart("UNDECIDED", text, "warn")


def _record(gate: Gate) -> ReportTable:
    """What the decision rests on, so that it can be checked later."""
    n = gate.counts
    columns = [notice.message for notice in gate.left_out if notice.code == "columns"]
    left_out = [notice.message for notice in gate.left_out if notice.code != "columns"]
    record = {
        "event": gate.event,
        "unit": f"{gate.unit}, of which there are {n.units:,}",
        "counts": f"{count(n.tasks, 'task')}; runs of each: {listing(n.runs)}; "
        f"{count(n.outputs, 'part' if n.of_parts else 'output')}, {n.labels:,} labelled, "
        f"{n.unscored:,} unscored, {n.unresolved:,} unresolved",
        "assumptions": sentences(*gate.assumptions),
    }
    if columns:  # These name any that were not used.
        record["columns"] = sentences(*columns)
    record["left out"] = sentences(*left_out) or ("no rows" if columns else "nothing")
    for judge, fingerprints in gate.fingerprints.items():
        record[f"version of {judge}"] = ", ".join(fingerprints) or "no fingerprint recorded"
    record |= {f"{name} SHA-256": digest for name, digest in gate.hashes.items()}
    return ReportTable("Record", ["item", "value"], list(record.items()), n_left=2)


def _next_step(gate: Gate) -> NextStep:
    if gate.decision == "pass":
        return NextStep(
            Message("Keep the record with the release: `markdown_file` or `json_file`.")
        )
    command = COMPARE.between(gate.baseline, gate.candidate) if gate.baseline else AUDIT
    settings = gate.provenance.settings if gate.provenance else {}
    reading = _as_options(settings, *READING_KEYS, "higher_is", "value", "categories")
    command = command.with_options(reading | _as_options(settings, "confidence", "labels_drawn"))
    if gate.finite_population:
        command = command.with_options({"--finite-population": True})
    if gate.decision == "fail":
        return NextStep("See what went wrong:", [command])
    if step := restore_rows_step(gate.left_out, GATE):
        return step
    if short_of_tasks := [ruling.rule for ruling in gate.rules if ruling.too_few_tasks]:
        text = (
            f"Labels alone are unlikely to decide {listing(short_of_tasks)}. Plan a new test with "
            f"more {gate.unit}s or, if only these matter, set finite_population: true in the "
            "policy."
        )
        if gate.counts.labels and (step := next_look_step(gate.look, GATE)):
            return NextStep(f"{text} The sheet may still decide it. {step.message}", step.commands)
        return NextStep(text)
    return _more_labels(gate, reading) or NextStep(
        "Resolve what is missing, or plan a new test. Do not keep adding data until it passes. "
        "To see where things stand:",
        [command],
    )


def _as_options(settings: Mapping[str, Any], *keys: str) -> dict[str, OptionValue]:
    """Those of these keys that a policy has, as flags."""
    options: dict[str, OptionValue] = {}
    for key in keys:
        flag, value = "--" + key.replace("_", "-"), settings.get(key)
        if isinstance(value, Mapping):
            options[flag] = tuple(f"{name}={each}" for name, each in value.items())
        elif isinstance(value, list | tuple):
            options[flag] = ("," if key == "categories" else "-").join(map(str, value))
        elif value is not None:
            options[flag] = str(value)
    return options


def _more_labels(gate: Gate, reading: Mapping[str, OptionValue]) -> NextStep | None:
    """How to add labels, if only rules that they could decide are undecided."""
    undecided = {ruling.rule.split()[0] for ruling in gate.rules if ruling.decision != "pass"}
    if not undecided <= RULES_DECIDED_BY_SAMPLE:
        return None
    is_planned = gate.provenance and "labels" in gate.provenance.settings.get("planned", {})
    if is_planned or any(ruling.lacks_evidence for ruling in gate.rules):
        return next_look_step(gate.look, GATE)
    n, named = gate.counts, (gate.baseline, gate.candidate)
    return more_labels_step(
        gate.look,
        GATE,
        n_more=n.labels or FIRST_BUDGET,
        n_labelled=n.labels,
        n_outputs=n.outputs,
        reusable=gate.labels_reusable,
        agents=tuple(name for name in named if name and name != DEFAULT_AGENT),
        options=reading,
    )
