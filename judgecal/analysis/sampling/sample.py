"""A sheet to label: its rows, its file and its summary."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from judgecal.analysis.comparing.compare import choose_pair
from judgecal.analysis.estimating.estimator import Pair
from judgecal.analysis.sampling.by_text import draw_by_text
from judgecal.analysis.sampling.rows import Row, RowMaker
from judgecal.analysis.sampling.sampler import Sampler
from judgecal.analysis.sampling.sheet_file import carry_journal, claim_sheet
from judgecal.checks import at_least, pick, pick_one, proportion
from judgecal.data.covariates import Covariates
from judgecal.data.dataset import Dataset
from judgecal.data.joining import read_criteria
from judgecal.data.options import ValueOptions
from judgecal.data.outputs import outputs_among, read_outputs
from judgecal.data.tables import EarlierSources, earlier_sources
from judgecal.io.losses import SHEET_COLUMNS
from judgecal.io.read import TableSource, read_table
from judgecal.io.sheets import encode_keys, is_sheet, keys_of
from judgecal.io.write import write_frame
from judgecal.messages import InputError, Notice, quoted
from judgecal.results.base import ResultFrame
from judgecal.results.provenance import recorded
from judgecal.results.summaries import SampleSummary

FEWEST_TASKS_OF_PAIRS = 30
ONLY_IF_USED = ("prompt", "context", "reference", "run", "label_source")
GIVE_AS_EARLIER = "Give the sheet as `earlier`, with a new `output`: its labels are kept too."


@recorded("verdicts", "outputs", "add_to", "earlier")
def sample(
    verdicts: TableSource,
    *,
    budget: int,
    outputs: TableSource | None = None,
    output: str | PathLike[str] | None = None,
    earlier: EarlierSources = None,
    baseline: str | None = None,
    candidate: str | None = None,
    agent: str | Sequence[str] | None = None,
    judge: str | Sequence[str] | None = None,
    by: str | None = None,
    add_to: TableSource | None = None,
    holdout: float | str = 0.0,
    double: float | str = 0.0,
    rng: int | np.random.Generator = 0,
    force: bool = False,
    **options: Unpack[ValueOptions],
) -> ResultFrame[SampleSummary]:
    """Draw a sheet to label: the same tasks for every agent, at random, with no verdict shown.

    Args:
        verdicts: The verdicts: a path or a DataFrame.
        budget: The most outputs to label, over all agents. Each has a row for each criterion.
        outputs: The texts. The sheet then hides the agents, and lists identical outputs once.
        output: Where to write the sheet too, as CSV or xlsx.
        earlier: Files of labels on earlier outputs, oldest first. The draw builds on theirs, and
            the sheet has their labels filled in wherever the text is the same.
        baseline: With it, most labels go to the tasks on which the `candidate` wrote another text.
        candidate: The other agent. One of the two may be left out if there are no others.
        agent: Only these agents.
        judge: If the judges score on different scales, those whose scale people should use.
        by: A column whose segments should be covered evenly.
        add_to: A sheet for these same outputs. Its rows are kept, and other tasks are drawn.
        holdout: The share of tasks to keep from the tuning of rubrics.
        double: The share of tasks to give to two people.
        rng: The seed, or a generator.
        force: Replace `output` even if it is more than an unfilled sheet.
        options: See `ValueOptions`. `label_scale` and `categories` set what people are asked for.

    Returns:
        The sheet. Fill in its `label` column and pass it to `audit`. Its `summary` says what was
        drawn.

    References:
        Madow (1949), On the theory of systematic sampling. Neyman (1934), for the shares of the
        strata. Hartley (1962), for draws that overlap.

    Example:
        >>> verdicts = pd.DataFrame({"task": range(50), "verdict": ["pass", "fail"] * 25})
        >>> sheet = judgecal.sample(verdicts, budget=10)
        >>> judgecal.audit(verdicts, sheet.assign(label="pass")).n_labelled
        10
    """
    at_least(budget, "`budget`", 1)
    shares = proportion(holdout, "`holdout`"), proportion(double, "`double`")
    path = None if output is None else Path(output)
    kept, as_spelled, done = _added_to(add_to)
    inputs: list[object] = [verdicts, outputs, *earlier_sources(earlier)]
    carried = kept.rename(columns=as_spelled)
    target = claim_sheet(path, inputs, add_to, carried, force) if path else None

    texts, notices = (None, []) if outputs is None else read_outputs(outputs)
    reuse, compared = bool(earlier_sources(earlier)), bool(baseline or candidate)
    if add_to is not None and (reuse or compared):
        raise InputError(f"`add_to` goes on with a plain draw. {GIVE_AS_EARLIER}")
    to_match = texts if reuse else None
    criteria = _on_the_same_items(
        read_criteria(verdicts, None, options, judge, earlier=earlier, outputs=to_match)
    )
    data = criteria[0]
    data.items.table.require_ids()
    if texts is None and not data.items.paired and "output" in data.items.table:
        texts = outputs_among(data.items)
    covariates = Covariates(data, texts, {})
    pair = _two_agents(data, baseline, candidate, agent) if compared else None
    chosen = np.isin(np.arange(len(data.agents)), pair or pick(data.agents, agent, "agent"))
    keep = np.all([chosen[side.codes] for side in data.items.sides], axis=0)
    most_pairs = max(budget // FEWEST_TASKS_OF_PAIRS, 1)
    maker = RowMaker(covariates, criteria, keep, np.random.default_rng(rng), most_pairs, reuse)
    sampler = Sampler(maker, budget, by, *shares)
    rows, by_text = draw_by_text(sampler, pair) if reuse or compared else (sampler.draw(done), {})

    sheet = _sheet(rows, len(kept))
    if len(kept):
        sheet = pd.concat([kept, sheet], ignore_index=True).fillna("").rename(columns=as_spelled)
    if target:
        write_frame(target, sheet)
        carry_journal(add_to, target.path)
    to_do = [row.key for row in rows if not row.given]
    firsts = [key for key in to_do if key.copy == 1]
    allowed = {each.labels.outcome.allowed for each in criteria}
    by_slot = data.items.paired and texts is not None
    summary = SampleSummary(
        output=str(path) if path else None,
        n_rows=len(to_do),
        n_outputs=sum(len(key.members) for key in firsts),
        n_tasks=len({key.task for key in firsts}),
        n_held_out=sum(key.held_out for key in firsts),
        n_double=len(to_do) - len(firsts),
        n_earlier=len(kept),
        n_reused=len(rows) - len(to_do),
        n_criteria=len(criteria),
        has_texts=texts is not None,
        allowed="first, second or tie" if by_slot else "; or ".join(sorted(allowed)),
        warnings=(*_notices(criteria), *notices, *_changed_since_judged(covariates, outputs)),
        **by_text,
    )
    return ResultFrame.of(sheet, summary)


def _on_the_same_items(criteria: list[Dataset]) -> list[Dataset]:
    """Several criteria share a sheet if they were judged on the same outputs."""

    def ids(data: Dataset) -> list[list[str]]:
        return [each.texts() for each in (*data.items.sides, data.items.task, data.items.run)]

    if all(ids(data) == ids(criteria[0]) for data in criteria[1:]):
        return criteria
    return [criteria[pick_one([data.criterion or "" for data in criteria], None, "criterion")]]


def _two_agents(
    data: Dataset, baseline: str | None, candidate: str | None, agent: str | Sequence[str] | None
) -> Pair:
    pair = choose_pair(data, baseline, candidate)
    if pair[0] == pair[1]:
        raise InputError(
            f"`baseline` and `candidate` are both {quoted(data.agents[pair[0]])}. Give the "
            "verdicts of two agents, or leave both out."
        )
    if agent:
        raise InputError("`baseline` and `candidate` choose the agents. Leave out `agent`.")
    return pair


def _notices(criteria: list[Dataset]) -> list[Notice]:
    return list(dict.fromkeys(notice for data in criteria for notice in data.notices))


def _changed_since_judged(covariates: Covariates, outputs: TableSource | None) -> list[Notice]:
    step = "Judge those again first, or their labels will match no verdict."
    found = covariates.notices if outputs is not None else []
    return [replace(n, message=f"{n.message} {step}") for n in found if n.code == "changed_outputs"]


def _added_to(source: TableSource | None) -> tuple[pd.DataFrame, dict[str, str], set[str]]:
    """A sheet's cells, the names that the user gave their own columns, and its tasks."""
    if source is None:
        return pd.DataFrame(), {}, set()
    table = read_table(source, "sheet")
    if not is_sheet(table) or "time" in table:
        raise InputError(f"{table.name} is not a sheet. Give `add_to` a sheet that judgecal drew.")
    keys = keys_of(table)
    if any(key.by_text for key in keys):
        raise InputError(f"{table.name} was drawn by which outputs had changed. {GIVE_AS_EARLIER}")
    cells = pd.DataFrame({name: table.texts(name, np.arange(len(table))) for name in table.columns})
    own = {name: spelled for name, spelled in table.spelled.items() if name not in SHEET_COLUMNS}
    return cells, own, {key.task for key in keys}


def _sheet(rows: list[Row], start: int) -> pd.DataFrame:
    """Second copies follow the first ones, and the rows that need nobody come last."""
    rows = sorted(rows, key=lambda row: (True, 0) if row.given else (False, row.key.copy))
    keys = encode_keys([row.key for row in rows])
    blank = {"label": "", "annotator": "", "note": "", "label_source": ""}
    records = [
        {
            "row": start + number,
            **row.shown,
            **blank,
            **(row.given or {"annotator": "second" * (row.key.copy == 2)}),
            "key": key,
        }
        for number, (row, key) in enumerate(zip(rows, keys, strict=True), 1)
    ]
    sheet = pd.DataFrame(records)
    return sheet.drop(columns=[c for c in ONLY_IF_USED if c in sheet and not sheet[c].any()])
