"""Grade outputs with judges, and write the verdict table."""

import sqlite3
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from judgecal.checks import at_least
from judgecal.io.claims import Claim, claim
from judgecal.io.read import TableSource
from judgecal.io.table import as_text
from judgecal.io.write import check_format, write_table
from judgecal.messages import InputError
from judgecal.results.base import ResultFrame
from judgecal.results.provenance import recorded
from judgecal.results.run import DryRun, Graded, RunSummary
from judgecal.runner.answers import Answers
from judgecal.runner.cases import Cases, Row
from judgecal.runner.criteria import Prompts, Rubrics
from judgecal.runner.earlier import VerdictDigest, loss_to_run
from judgecal.runner.examples import Examples, with_examples
from judgecal.runner.job import Job, dry_run_of
from judgecal.runner.prompts import Question
from judgecal.runner.providers import JudgeSpecs
from judgecal.runner.setup import RUN_INPUTS, CallOptions, set_up
from judgecal.runner.store import Store, open_store, store_path


@recorded(*RUN_INPUTS, "examples")
def run(
    outputs: TableSource,
    *,
    judge: JudgeSpecs,
    rubric: Rubrics | None = None,
    prompt: Prompts | None = None,
    output: str | PathLike[str] | None = None,
    pairwise: bool = False,
    baseline: str | None = None,
    repeats: int = 1,
    period: str | None = None,
    examples: TableSource | None = None,
    n_examples: int = 8,
    holdout: float | str | None = None,
    dry_run: bool = False,
    force: bool = False,
    **options: Unpack[CallOptions],
) -> ResultFrame[RunSummary] | DryRun:
    """Grade outputs, and return the verdict table. Calling it again resumes from the store.

    A call that gave no verdict is a row with an empty `verdict` and a reason in `unscored`, and
    raises a warning.

    Args:
        outputs: The outputs: a path or a DataFrame.
        judge: `"openai:MODEL"` or `"anthropic:MODEL"`, either with `@URL`; `"azure:DEPLOYMENT"`,
            `"bedrock:MODEL"` or `"vertex:MODEL"`; a function of the prompt, or
            `"python:FILE:FUNCTION"`; or a list of these, or a mapping from names to them.
        rubric: A ready rubric's name, a YAML file, or its contents as a mapping; or a list of
            these, one for each criterion. A function needs neither this nor a prompt.
        prompt: Your own prompt, sent as it is, with `{column}` filled in: a file, the text, or a
            list of chat messages. For several criteria, a list of files or a mapping by name.
        output: Where to write the table too.
        pairwise: Grade every pair of agents, in both orders.
        baseline: With `pairwise`, grade each agent against this one only.
        repeats: How many times to ask, to measure the judge's own noise.
        period: A date or a release, for a `period` column. Only the replies that were given for
            this period are reused, so each new one asks the judge again.
        examples: Labels on some of the outputs, from which to put examples into a rubric.
        n_examples: How many.
        holdout: The share of tasks that are no examples, as in `audit`.
        dry_run: Make no call, and return the number of calls, their cost and a prompt.
        force: Replace `output` even if it holds more than this run's own earlier verdicts.
        options: See `CallOptions`.

    Returns:
        The verdict table, whose `summary` says how the run went. With `dry_run`, a `DryRun`.

    Raises:
        InputError: Before any call, if an input, a setting or a key is missing or wrong, or if
            `output` holds something that would be lost.

    References:
        Wang et al. (2023), Large Language Models are not Fair Evaluators, for grading both orders.

    Example:
        >>> outputs = pd.DataFrame({"task": [1, 2], "prompt": "2 + 2?", "output": ["4", "5"]})
        >>> def exact(prompt):
        ...     return "pass" if prompt.texts["output"] == "4" else "fail"
        >>> family = {"agent": "ours", "exact": "code"}
        >>> verdicts = judgecal.run(outputs, rubric="helpfulness", judge=exact, family=family)
        >>> verdicts["verdict"].tolist(), verdicts.summary.exit_code
        (['pass', 'fail'], 0)
    """
    rows: list[Row] = []
    cases = _cases(outputs, rubric, prompt, judge, pairwise, baseline, repeats, period, options)
    cases = _taught(cases, examples, n_examples, holdout, output, options)
    result = _grade(
        cases, rows, output, [outputs, rubric, prompt, examples], dry_run, force, options
    )
    if isinstance(result, DryRun):
        return result
    for notice in result.warnings:
        warnings.warn(notice.message, stacklevel=2)
    if result.exit_code:
        why = result.stopped or f"For example: {result.example}"
        lost = sum(result.unscored.values())
        warnings.warn(f"{lost:,} of {len(rows):,} rows are unscored. {why}", stacklevel=2)
    return ResultFrame.of(pd.DataFrame(rows), result)


@recorded(*RUN_INPUTS, "examples")
def run_to_file(
    outputs: TableSource,
    *,
    judge: JudgeSpecs,
    rubric: Rubrics | None = None,
    prompt: Prompts | None = None,
    output: str | PathLike[str] | None = None,
    pairwise: bool = False,
    baseline: str | None = None,
    repeats: int = 1,
    period: str | None = None,
    examples: TableSource | None = None,
    n_examples: int = 8,
    holdout: float | str | None = None,
    dry_run: bool = False,
    force: bool = False,
    **options: Unpack[CallOptions],
) -> RunSummary | DryRun:
    """`run`, without holding the table in memory."""
    cases = _cases(outputs, rubric, prompt, judge, pairwise, baseline, repeats, period, options)
    cases = _taught(cases, examples, n_examples, holdout, output, options)
    return _grade(cases, None, output, [outputs, rubric, prompt, examples], dry_run, force, options)


def _cases(
    outputs: TableSource,
    rubric: Rubrics | None,
    prompt: Prompts | None,
    judge: JudgeSpecs,
    pairwise: bool,
    baseline: str | None,
    repeats: int,
    period: str | None,
    options: CallOptions,
) -> Cases:
    at_least(repeats, "`repeats`", 1, 100)
    if baseline is not None and not pairwise:
        raise InputError("`baseline` goes with `pairwise`. Add that, or leave it out.")
    if period is not None and not as_text(period):
        raise InputError("`period` is empty. Give a date such as 2027-01-04, or a release's name.")
    setup = set_up(outputs, rubric, prompt, judge, pairwise, options)
    return Cases(setup, baseline, repeats, as_text(period))


def _taught(
    cases: Cases,
    labels: TableSource | None,
    how_many: int,
    holdout: float | str | None,
    output: str | PathLike[str] | None,
    options: CallOptions,
) -> Cases:
    if labels is None:
        if holdout is not None:
            raise InputError("`holdout` goes with `examples`. Add that, or leave it out.")
        return cases
    replies = store_path(options.get("store"), None if output is None else Path(output))
    with closing(open_store(replies, create=False)) as store:
        return with_examples(cases, Answers(store), Examples(labels, how_many, holdout))


def _grade(
    cases: Cases,
    kept: list[Row] | None,
    output: str | PathLike[str] | None,
    inputs: list[object],
    dry_run: bool,
    force: bool,
    options: CallOptions,
) -> RunSummary | DryRun:
    setup, path = cases.setup, None if output is None else Path(output)
    replies, target = store_path(options.get("store"), path), None
    notices = setup.notices + cases.check()
    if path:
        check_format(path)
        loss = partial(loss_to_run, cases, replies)
        target = claim(path, loss, inputs=[*inputs, replies], force=force)
    with closing(open_store(replies, create=not dry_run)) as store:
        job = Job(setup.graders, cases.calls, store, setup.limits)
        if dry_run:
            return dry_run_of(job, notices)
        tally, stopped = job.run(options.get("on_progress"))
        counts = _Counts(kept, setup.questions)
        rows = counts.watch(cases.rows(job.answers))
        verdicts = (row["verdict"] for row in cases.rows(job.answers))
        if stopped and path and path.exists() and not any(verdicts):
            target = None  # An earlier table is worth more than one with no verdict.
        try:
            if target:
                _write(target, rows, store)
        except InputError as error:
            stopped, target = f"{stopped or ''} {error}".strip(), None
        for _ in rows:
            pass
    return RunSummary(
        output=str(path) if target else None,
        store=str(store.path),
        calls=tally.done,
        cost=tally.spent,
        graded=counts.graded(),
        unscored=dict(counts.reasons),
        unread=job.answers.n_unread,
        unversioned=tuple(j.name for j in job.judges if not j.replies_last and not stopped),
        example=counts.example,
        stopped=stopped,
        warnings=(*notices, *job.notices),
    )


def _write(target: Claim, rows: Iterator[Row], store: Store) -> None:
    """Write the table, and let the store know it again."""
    first, digest = next(rows), VerdictDigest()

    def cells(row: Row) -> list[Any]:
        digest.add(row)
        return list(row.values())

    write_table(target, list(first), map(cells, chain([first], rows)))
    with suppress(sqlite3.Error):  # Without it, a later run checks the table row by row.
        store.note_written(str(digest))


class _Counts:
    """Counts rows as they pass."""

    def __init__(self, kept: list[Row] | None, questions: list[Question]) -> None:
        self._kept = kept
        self._outcomes = {q.name if len(questions) > 1 else "": q.outcome for q in questions}
        self._verdicts: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
        self.reasons: Counter[str] = Counter()
        self.example: str | None = None

    def watch(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            agent = row.get("agent") or f"{row['agent_a']} and {row['agent_b']}"
            criterion = row["criterion"] if len(self._outcomes) > 1 else ""
            self._verdicts[criterion, row["judge"], agent][row["verdict"]] += 1
            if row["unscored"]:
                self.reasons[row["unscored"].partition(":")[0]] += 1
                self.example = self.example or row["unscored"]
            if self._kept is not None:
                self._kept.append(row)
            yield row

    def graded(self) -> tuple[Graded, ...]:
        graded = []
        for (criterion, judge, agent), n in sorted(self._verdicts.items()):
            passes = n["pass"] if self._outcomes[criterion].binary else None
            graded.append(Graded(judge, agent, n.total() - n[""], n[""], passes, criterion or None))
        return tuple(graded)
