"""The `sample` function: check the options, make the draw, and write the sheet."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np

from judgecal.analysis.sample.draws import SampleRequest, SheetDraw, draw_by_period, draw_once
from judgecal.analysis.sample.sheet import (
    GIVE_AS_EARLIER,
    ExistingSheet,
    SheetFile,
    reading_notices,
)
from judgecal.checks import check_range, parse_proportion
from judgecal.data.options import PartsOf, Rollup, ValueOptions, stated_options
from judgecal.ingest.inputs import EarlierSources
from judgecal.ingest.periods import Every
from judgecal.ingest.project import ProjectSource
from judgecal.ingest.tables import TableSource
from judgecal.io.attachment_files import save_attachments
from judgecal.io.in_memory import as_list
from judgecal.io.input_index import NOT_ALIGNED
from judgecal.messages import InputError
from judgecal.results.base import ResultFrame
from judgecal.results.provenance import recorded
from judgecal.results.summaries import SampleSummary

MAX_LOOKS = 50


@recorded("verdicts", "outputs", "add_to", "earlier")
def sample(
    verdicts: TableSource,
    *,
    budget: int,
    looks: int = 1,
    outputs: TableSource | None = None,
    output: str | PathLike[str] | None = None,
    earlier: EarlierSources = None,
    baseline: str | None = None,
    candidate: str | None = None,
    agent: str | Sequence[str] | None = None,
    judge: str | Sequence[str] | None = None,
    by: str | None = None,
    over: str | None = None,
    every: Every | None = None,
    add_to: TableSource | None = None,
    holdout: float | str = 0.0,
    double: float | str = 0.0,
    seed: int = 0,
    rng: int | np.random.Generator | None = None,
    force: bool = False,
    criterion: str | None = None,
    higher_is: str | Mapping[str, str] | None = None,
    scale: str | Sequence[float] | None = None,
    label_scale: str | Sequence[float] | None = None,
    pass_at: float | Literal["auto"] | None = None,
    label_pass_at: float | None = None,
    categories: str | Sequence[str] | None = None,
    value: Mapping[str, str | float] | None = None,
    rollup: Rollup | None = None,
    parts_of: PartsOf | None = None,
    project: ProjectSource | None = None,
) -> ResultFrame[SampleSummary]:
    """Draw a sheet to label: the same tasks for every agent, at random, with no verdict shown.

    From a table that `route` wrote, it draws the outputs that need a person, least sure first, and
    spends at least a quarter of the budget on a random sample of the others.

    Args:
        verdicts: The verdicts: a path or a DataFrame.
        budget: The most outputs to label, over all agents. Each has a row for each criterion.
            If outputs have parts it counts those, which are drawn in proportion to their share of
            the score. `rollup="all"`, `earlier`, `baseline` and `over` draw whole outputs.
        looks: Divide the sheet into this many parts. An analysis may then decide after any of them,
            at the stated error rate. Each `add_to` is a further look.
        outputs: The texts, if the verdicts lack them. A sheet with texts hides the agents, and
            lists identical outputs once.
        output: Where to write the sheet too, as CSV or xlsx.
        earlier: Files of labels on earlier outputs, oldest first. The sheet has their labels filled
            in wherever the text is the same. Keep the releases that they were drawn for in the
            verdicts.
        baseline: With it, most labels go to the tasks on which the `candidate` wrote another text.
        candidate: The other agent. One of the two may be left out if there are no others.
        agent: Only these agents.
        judge: If the judges score on different scales, those whose scale people should use.
        by: A column whose segments should be covered evenly.
        over: A column of dates, timestamps or releases. The budget is then for each period.
        every: With `over`, whether a period is a `day`, a `week` or a `month`.
        add_to: A sheet for these same outputs. Its rows are kept, and other tasks are drawn; with
            `over`, the periods that have no rows yet.
        holdout: The share of tasks to keep from the tuning of rubrics.
        double: The share of tasks to give to two people.
        force: Replace `output` even if it is not an unedited sheet from `sample`.
        label_scale: The range of the scores that people are asked for, or `"pass/fail"`.
        categories: The categories that people are asked to choose among.

    Returns:
        The sheet. Fill in its `label` column and pass it to `audit`. Its `summary` says what was
        drawn.

    References:
        Madow (1949), On the theory of systematic sampling. Neyman (1934), for the shares of the
        strata. Hartley (1962), for draws that overlap. Lan and DeMets (1983), for looks.

    Example:
        >>> verdicts = pd.DataFrame({"task": range(50), "verdict": ["pass", "fail"] * 25})
        >>> sheet = judgecal.sample(verdicts, budget=10)
        >>> judgecal.audit(verdicts, sheet.assign(label="pass")).n_labelled
        10
    """
    options: ValueOptions = stated_options(locals())
    check_range(budget, "`budget`", 1)
    check_range(looks, "`looks`", 1, MAX_LOOKS)
    if looks > 1 and over is not None:
        raise InputError("`looks` goes with a single draw. Leave out `over`.")
    request = SampleRequest(
        budget=budget,
        agent=agent,
        judge=judge,
        by=by,
        holdout=parse_proportion(holdout, "`holdout`"),
        double=parse_proportion(double, "`double`"),
        rng=np.random.default_rng(seed if rng is None else rng),
        options=options,
    )
    existing = ExistingSheet() if add_to is None else ExistingSheet.read(add_to)
    by_text = bool(as_list(earlier) or baseline or candidate)
    _check_options(existing, over, every, by_text=by_text)
    file = None
    if output is not None:
        inputs = [verdicts, outputs, *as_list(earlier)]
        file = SheetFile(Path(output), existing, inputs=inputs, force=force)

    if over is None:
        draw = draw_once(
            request,
            verdicts,
            outputs,
            earlier=earlier,
            baseline=baseline,
            candidate=candidate,
            existing=existing.keys,
            n_looks=looks,
        )
    else:
        draw = draw_by_period(
            request, verdicts, outputs, over=over, every=every, existing=existing.keys
        )

    sheet = existing.extended(draw.rows, show_looks=looks > 1)
    draw.notices += reading_notices(draw.rows, draw.text_tables)
    draw.notices += save_attachments(
        sheet, file.path if file else None, draw.text_tables, existing.path
    )
    if file:
        file.write(sheet)
    sheet.attrs[NOT_ALIGNED] = True  # The input's index would show a row's agent to its annotator.
    return ResultFrame.of(sheet, _summary(draw, existing, file))


def _check_options(
    existing: ExistingSheet, over: str | None, every: Every | None, *, by_text: bool
) -> None:
    """Raise if the options ask for two kinds of draw, or for another than the existing sheet's."""
    if over is None and every is not None:
        raise InputError("`every` goes with `over`. Add that, or leave it out.")
    if over is not None and by_text:
        raise InputError(
            "`over` draws each period at random. Leave out `earlier`, `baseline` and `candidate`."
        )
    if existing.keys and by_text:
        raise InputError("`add_to` extends only a plain draw. {remedy}", remedy=GIVE_AS_EARLIER)
    if over is None and any(key.period for key in existing.keys):
        raise InputError(
            "{sheet} was drawn for each period. Name their column with `over`.", sheet=existing.name
        )
    if over is not None and not all(key.period for key in existing.keys):
        raise InputError(
            "{sheet} was drawn without `over`. Start a new sheet.", sheet=existing.name
        )


def _summary(draw: SheetDraw, existing: ExistingSheet, file: SheetFile | None) -> SampleSummary:
    to_label = [row.key for row in draw.rows if row.needs_label]
    first_copies = [key for key in to_label if key.copy == 1]
    return SampleSummary(
        output=str(file.path) if file else None,
        n_rows=len(to_label),
        n_outputs=sum(len(key.members) for key in first_copies),
        n_tasks=len({(key.task, key.period) for key in first_copies}),
        n_held_out=sum(key.held_out for key in first_copies),
        n_double=len(to_label) - len(first_copies),
        n_earlier=len(existing.keys),
        n_reused=len(draw.rows) - len(to_label),
        n_criteria=draw.n_criteria,
        of_parts=any(row.key.part for row in draw.rows),
        has_texts=draw.has_texts if draw.rows else existing.has_texts,
        allowed="; or ".join(sorted(draw.allowed)),
        warnings=tuple(dict.fromkeys(draw.notices)),
        changed=draw.changed,
        expected=draw.expected,
        by_period=draw.by_period,
        n_need_person=draw.n_need_person,
        n_person_drawn=draw.n_person_drawn,
        looks=tuple(sorted({key.look for key in to_label})),
    )
