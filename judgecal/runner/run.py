"""Grade outputs with judges: `run` for a program, and `run_to_file` for the command."""

import inspect
import warnings
from functools import wraps
from os import PathLike
from typing import Any, Unpack

import pandas as pd

from judgecal.io.read import TableSource
from judgecal.results.base import ResultFrame
from judgecal.results.provenance import recorded
from judgecal.results.run import DryRun, RunSummary
from judgecal.runner.cases import Row
from judgecal.runner.criteria import Prompts, Rubrics
from judgecal.runner.grading import grade
from judgecal.runner.providers import JudgeSpecs
from judgecal.runner.request import Request
from judgecal.runner.setup import RUN_INPUTS, CallOptions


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
    request = Request(
        outputs=outputs,
        judge=judge,
        rubric=rubric,
        prompt=prompt,
        output=output,
        pairwise=pairwise,
        baseline=baseline,
        repeats=repeats,
        period=period,
        examples=examples,
        n_examples=n_examples,
        holdout=holdout,
        dry_run=dry_run,
        force=force,
        options=options,
    )
    rows: list[Row] = []
    result = grade(request, rows)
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
@wraps(run, assigned=())
def run_to_file(**arguments: Any) -> RunSummary | DryRun:
    """`run`, with its arguments and defaults, but without holding the table in memory."""
    bound = inspect.signature(run).bind(**arguments)
    bound.apply_defaults()
    return grade(Request(**bound.arguments), None)
