"""The report of `sample`."""

import shlex
from collections.abc import Iterator

from judgecal.messages import count, listing, quoted
from judgecal.report.document import AnswerPart, Report
from judgecal.report.next_steps import SAMPLE, between
from judgecal.results.summaries import (
    AnchorSummary,
    ChangedOutputs,
    ExpectedPrecision,
    ImportSummary,
    SampleSummary,
)

# merged from report.sample: The report of `sample`.


def sample_report(drawn: SampleSummary, *, page: bool) -> Report:
    """Lay out what was drawn."""
    return Report(
        title="Sample",
        about=f"The sheet hides the verdicts{' and the agents' * drawn.has_texts}.",
        answer=list(_sample_answer(drawn)),
        notes=[notice.message for notice in drawn.warnings],
        next_step=_after_sample(drawn),
    )


def _sample_answer(drawn: SampleSummary) -> Iterator[AnswerPart]:
    yield AnswerPart("Drawn", _rows(drawn))
    if drawn.n_reused:
        yield AnswerPart(
            "Reused", f"{count(drawn.n_reused, 'earlier label')}, filled in at the end."
        )
    if drawn.changed:
        yield AnswerPart("Changed", _changed(drawn.changed))
    if drawn.expected:
        yield AnswerPart("Expect", _expected(drawn.expected))


def _rows(drawn: SampleSummary) -> str:
    if not drawn.n_rows and drawn.by_period:
        return "Nothing new: every period has rows in the sheet already."
    if not drawn.n_rows:
        return "Nothing to label: every output that was drawn has a label already."
    text = f"{count(drawn.n_rows, 'row')} to label, on {count(drawn.n_tasks, 'task')}"
    if drawn.by_period:
        text += f" of {count(drawn.by_period.n_periods, drawn.by_period.every or 'release')}"
    if drawn.n_criteria > 1:
        text += f". Each output has a row for each of {drawn.n_criteria} criteria"
    if drawn.n_outputs > drawn.n_rows - drawn.n_double:
        text += f". Identical outputs share a row, so they cover {drawn.n_outputs:,}"
    extras = {
        "Held out from tuning": drawn.n_held_out,
        "Given again at the end, for a second person": drawn.n_double,
        "Kept from the earlier sheet": drawn.n_earlier,
    }
    return text + "".join(f". {what}: {count(n, 'row')}" for what, n in extras.items() if n) + "."


def _changed(changed: ChangedOutputs) -> str:
    where = f"{changed.candidate} differs from {changed.baseline} on"
    if not changed.n_changed:
        return f"{where} no task, so there is no gap to measure."
    return (
        f"{where} {changed.n_changed:,} of {count(changed.n_tasks, 'task')}. "
        f"Those get {changed.n_rows:,} of the rows."
    )


def _expected(expected: ExpectedPrecision) -> str:
    def within(half_width: float) -> str:
        return f"±{half_width:.2g}" if expected.on_a_scale else f"±{100 * half_width:.1f} points"

    text = f"Each {'mean' if expected.on_a_scale else 'rate'} to about {within(expected.rate)}"
    if expected.gap:
        text += f", and the gap to about {within(expected.gap)}"
    return f"{text}, at 95%."


def _after_sample(drawn: SampleSummary) -> str:
    sheet, changed = shlex.quote(drawn.output or "SHEET"), drawn.changed
    analysis = f"judgecal audit VERDICTS {sheet}"
    if changed and drawn.n_criteria == 1:
        analysis = between(f"compare VERDICTS {sheet}", changed.baseline, changed.candidate)
    if periods := drawn.by_period:
        analysis = f"judgecal monitor VERDICTS {sheet} --over {shlex.quote(periods.over)}"
        analysis += f" --every {periods.every}" * (periods.every in ("week", "month"))
    if drawn.expected:
        analysis += " --outputs OUTPUTS"
    if not drawn.n_rows:
        return f"Read the result:\n{analysis}"
    fill = f"Fill in the label column from the top down, with {drawn.allowed}, or skip."
    if not drawn.has_texts:
        return f"{fill} Then:\n{analysis}"
    step = f"{fill} Or label in the browser:\njudgecal label {sheet}"
    return f"{step}\n{analysis}" if drawn.expected or drawn.by_period else step


# merged from report.anchors: The report of `anchors`.


def anchors_report(drawn: AnchorSummary, *, page: bool) -> Report:
    """Lay out what the anchor set holds."""
    labels = listing((f"{n:,} {quoted(label)}" for label, n in drawn.by_label.items()), 12)
    text = f"{drawn.n_anchors:,} of {count(drawn.n_candidates, 'labelled output')}: {labels}."
    if drawn.n_held_out:
        text += f" Left out, being held out: {count(drawn.n_held_out, 'output')}."
    table = shlex.quote(drawn.output or "ANCHORS")
    return Report(
        title="Anchors",
        about="These outputs stay the same, so if their verdicts move, the judge has changed.",
        answer=[AnswerPart("Drawn", text)],
        notes=[notice.message for notice in drawn.warnings],
        next_step=(
            "Grade them in each period, with the judge and the rubric that grade your traffic:\n"
            f"judgecal run {table} --rubric RUBRIC --judge JUDGE --period DATE -o anchors/DATE.csv"
        ),
    )


# merged from report.importing: The report of `import`.


def import_report(done: ImportSummary, *, page: bool) -> Report:
    """Lay out what was imported."""
    table, step = done.output or "The table", f"Choose outputs for people to label:\n{SAMPLE}"
    if "label" in done.holds:
        verdicts = "" if "verdict" in done.holds else "VERDICTS "
        step = f"Audit the judge:\njudgecal audit {verdicts}{shlex.quote(table)}"
    return Report(
        title="Import",
        about=f"{table} holds {listing(f'{column}s' for column in done.holds) or 'no verdict'}.",
        answer=[AnswerPart("Done", done.account, "good")],
        notes=[notice.message for notice in done.warnings],
        next_step=step,
    )
