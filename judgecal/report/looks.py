"""Which look (interim analysis) a result is at, and how to add labels at a valid error rate."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from judgecal.formatting import format_level
from judgecal.messages import Notice, count
from judgecal.report.next_steps import (
    PAIR_FLAGS,
    FileRole,
    NextStep,
    OptionValue,
    SuggestedCommand,
    sample_command,
)
from judgecal.results.look import Look

FIRST_BUDGET = 200


def restore_rows_step(warnings: Iterable[Notice], again: SuggestedCommand) -> NextStep | None:
    """The step for a sheet that has lost rows, which no further label makes up for."""
    if not any(notice.code == "deleted_rows" for notice in warnings):
        return None
    return NextStep("Put the deleted rows back in the sheet, and label them. Then:", [again])


def look_note(look: Look | None) -> str:
    """The look and its level, if the sheet has several."""
    if look is None or look.n_looks == 1:
        return ""
    return (
        f"This is look {look.number} of {look.n_looks}. Intervals are widened to "
        f"{format_level(look.level)}, so that you may stop at any look and still have "
        f"{format_level(look.overall_confidence)} confidence."
    )


def next_look_step(look: Look | None, again: SuggestedCommand) -> NextStep | None:
    """The step that finishes this look or the next, if any. `again` repeats the analysis."""
    if look and look.n_tasks_open:
        part = "the sheet" if look.n_looks == 1 else f"the sheet up to look {look.number}"
        return NextStep(f"Finish {part} ({count(look.n_tasks_open, 'task')} left). Then:", [again])
    if look is None or not look.n_tasks_to_next:
        return None
    tasks = count(look.n_tasks_to_next, "more task")
    return NextStep(
        f"Label the sheet to the end of look {look.number + 1} ({tasks}). Then:", [again]
    )


def more_labels_step(
    look: Look | None,
    again: SuggestedCommand,
    *,
    n_more: int,
    n_labelled: int,
    n_outputs: int,
    reusable: bool,
    agents: tuple[str, ...] = (),
    options: Mapping[str, OptionValue] | None = None,
) -> NextStep | None:
    """A valid way to get `n_more` labels, or as many as there are outputs. `None` if none is left.

    The counts are over all agents. Only a sheet records its looks, so other labels move onto one if
    they are `reusable`. `agents` names those to label, if the user's options do not: a baseline and
    then a candidate. `options` says how to read the verdicts, likewise.
    """
    if step := next_look_step(look, again):
        return step
    n_left = look.n_addable if look else n_outputs - n_labelled
    if n_left <= 0:
        return None
    chosen: dict[str, OptionValue] = {"--agent": agents} if agents else {}
    if look and look.by_text and len(agents) == 2:
        chosen = dict(zip(PAIR_FLAGS, agents, strict=True))
    chosen |= {**(options or {}), "--budget": str(min(n_more, n_left))}
    sheet, further = "sheet.csv", "That counts as a further look, at a stricter level:"
    if look:
        chosen["--earlier" if look.by_text else "--add-to"] = FileRole.SHEET
        sheet, text = "more.csv", f"Add to the sheet. {further}"
    elif reusable:
        chosen["--earlier"] = FileRole.LABELS
        text = f"Draw more, on a sheet that keeps your {count(n_labelled, 'label')}. {further}"
    else:
        chosen["--budget"] = str(min(n_labelled + n_more, n_outputs))
        text = "Draw a new sheet, which records its design and can be added to:"
        if n_labelled:
            text = (
                "A sheet can keep your labels only if they are a random sample of single outputs, "
                f"with the texts beside them. {text}"
            )
    return NextStep(text, [replace(sample_command(chosen, sheet), then=again)])
