"""Grade outputs with judges: `run` and `arun` for a program, `run_to_file` for the command.

A run checks its inputs (`setup`), lists its calls (`cases`), makes those that the store does not
answer (`job`), and then builds the verdict table from the store.
"""

import inspect
import traceback
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial, wraps
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack, cast, overload

from judgecal.checks import check_range
from judgecal.ingest.project import ProjectSource
from judgecal.ingest.tables import TableSource
from judgecal.io.table import as_text
from judgecal.io.verdict_columns import VERDICT_PROBABILITY, VERDICT_SUBJECT
from judgecal.messages import InputError, Message, Notice, count, join, listing
from judgecal.results.base import ResultFrame
from judgecal.results.loading import ResultSource
from judgecal.results.provenance import recorded
from judgecal.results.run import DryRun, GradedCounts, RunSummary
from judgecal.runner.calls import Grader, StoredReplies
from judgecal.runner.cases import CaseRow, Cases, Row
from judgecal.runner.criteria import Names, Prompts, Range, Rubrics
from judgecal.runner.event_loops import await_in_thread, is_awaited
from judgecal.runner.examples import ExampleOptions, with_examples
from judgecal.runner.job import Job, estimate_cost
from judgecal.runner.live import Progress
from judgecal.runner.options import (
    CALL_DESCRIPTIONS,
    CALL_INPUTS,
    CONCURRENCY,
    RETRIES,
    CallOptions,
)
from judgecal.runner.prices import Price
from judgecal.runner.prompts import Question
from judgecal.runner.providers import JudgeSpecs
from judgecal.runner.providers.base import Judge, RequestSettings, reason_code
from judgecal.runner.setup import set_up
from judgecal.runner.store import open_store, store_path
from judgecal.runner.verdict_file import VerdictFile

if TYPE_CHECKING:
    from judgecal.runner.cascade import Cascade


RUN_INPUTS = (*CALL_INPUTS, "examples", "calibration")


class RunOptions(CallOptions, total=False):
    """The keywords of `run` and `arun`, except `dry_run`."""

    checklist: str | None
    output: str | PathLike[str] | None
    baseline: str | None
    repeats: int
    period: str | None
    examples: TableSource | None
    n_examples: int
    holdout: float | str | None
    probabilities: bool
    calibration: ResultSource | None
    seed: int | None
    force: bool


def _check_options(options: RunOptions) -> None:
    check_range(options["repeats"], "`repeats`", 1, 100)
    if options["baseline"] is not None and not options["pairwise"]:
        raise InputError("`baseline` goes with `pairwise`. Add that, or leave it out.")
    if options["holdout"] is not None and options["examples"] is None:
        raise InputError("`holdout` goes with `examples`. Add that, or leave it out.")
    has_labels = options["examples"] is not None or options["calibration"] is not None
    if options["checklist"] is not None and has_labels:
        raise InputError("`checklist` goes with neither `examples` nor `calibration`.")
    if options["period"] is not None and not as_text(options["period"]):
        raise InputError("`period` is empty. Give a date such as 2027-01-04, or a release's name.")


def _read_cases(outputs: TableSource, options: RunOptions, store_file: Path) -> Cases:
    """Read and check the inputs, and put any examples into the rubrics."""
    _check_options(options)
    if options["calibration"] is not None:  # The rule is applied to the judges that it chooses.
        options = options | {"allow_same_family": True}
    setup = set_up(outputs, options, checklist=options["checklist"], seed=options["seed"])
    cases = Cases(setup, options["baseline"], options["repeats"], as_text(options["period"]))
    if options["examples"] is None:
        return cases
    wanted = ExampleOptions(options["examples"], options["n_examples"], options["holdout"])
    with closing(open_store(store_file, create=False)) as store:
        return with_examples(cases, StoredReplies(store), wanted)


def _execute(
    outputs: TableSource, options: RunOptions, dry_run: bool, *, keep_table: bool
) -> ResultFrame[RunSummary] | RunSummary | DryRun:
    """Grade what is asked for. Without `keep_table`, only the summary is returned."""
    kept: list[CaseRow] | None = [] if keep_table else None
    path = None if options["output"] is None else Path(options["output"])
    store_file = store_path(options["store"], path)
    cases = _read_cases(outputs, options, store_file)
    cascade = _cascade(options, cases)
    cases = cascade.cases if cascade else cases
    setup = cases.setup
    notices = setup.notices + cases.check()
    if options["seed"] is not None and cases.repeats > 1:
        message = Message("With one `seed`, `repeats` may hide the judge's sampling noise.")
        notices.append(Notice("seeded_repeats", message))
    if options["probabilities"]:
        notices += _ask_for_probabilities(setup.graders)
    if cascade:  # An earlier table is compared with the rows that the store gives.
        with closing(open_store(store_file, create=False)) as store:
            cascade.escalate(StoredReplies(store))
    target = None
    if path:
        inputs: list[object] = [outputs, store_file, options["rubric"], options["prompt"]]
        inputs += [options["examples"], options["calibration"]]
        target = VerdictFile(path, cases, store_file, inputs=inputs, force=options["force"])
    with closing(open_store(store_file, create=not dry_run)) as store:
        job = Job(setup.graders, cases.calls, store, setup.limits)
        if dry_run:
            return (cascade.estimate_cost if cascade else estimate_cost)(job, notices)
        escalate = cascade.escalate if cascade else None
        if escalate and job.answers.since:  # Some of the stored replies are not reused.
            escalate(job.answers)
        progress, stopped = job.run(options["on_progress"], escalate)
        counter = _VerdictCounter(kept, setup.questions)
        rows = counter.count(cases.rows_with_cases(job.answers))
        verdicts = (row["verdict"] for row in cases.rows(job.answers))
        if stopped and target and target.path.exists() and not any(verdicts):
            target = None  # An earlier table is worth more than one with no verdict.
        try:
            if target:
                target.write(rows, store)
        except InputError as error:
            stopped = join(" ", filter(None, [stopped, error.message]))
            target = None
        for _ in rows:  # Count those that were not written.
            pass
    summary = RunSummary(
        output=str(target.path) if target else None,
        store=str(store.path),
        calls=progress.done,
        cost=progress.spent,
        graded=counter.graded(),
        of_parts=setup.of_parts,
        calibrated=cascade is not None,
        unscored=dict(counter.reasons),
        unread=job.answers.n_unread,
        unversioned=tuple(j.name for j in job.judges if not j.reuses_replies and not stopped),
        example=counter.example,
        stopped=stopped,
        warnings=(*notices, *job.notices, *counter.notices(job.judges)),
    )
    return summary if kept is None else ResultFrame.of(cases.to_frame(kept), summary)


def _cascade(options: RunOptions, cases: Cases) -> "Cascade | None":
    if options["calibration"] is None:
        return None
    from judgecal.analysis.calibrate.route import read_calibration
    from judgecal.runner.cascade import Cascade

    return Cascade.of(read_calibration(options["calibration"]), cases, options["allow_same_family"])


def _ask_for_probabilities(graders: list[Grader]) -> list[Notice]:
    """Ask the judges that can give them. Raises `InputError` if none can."""
    for grader in graders:
        grader.judge.asks_probabilities = grader.judge.has_probabilities
    lacking = dict.fromkeys(each.judge.name for each in graders if not each.judge.has_probabilities)
    message = Message(
        "There are no token probabilities from {judges}: only openai: and azure: judges give them.",
        judges=listing(lacking),
    )
    if not any(grader.judge.has_probabilities for grader in graders):
        raise InputError("{message} Leave out `probabilities`.", message=message)
    return [Notice("no_probabilities", message)] if lacking else []


class _VerdictCounter:
    """Counts verdicts and unscored rows while the table is streamed."""

    def __init__(self, kept: list[CaseRow] | None, questions: list[Question]) -> None:
        self._kept = kept
        self._outcomes = {q.name if len(questions) > 1 else "": q.outcome for q in questions}
        self._verdicts: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
        self._subjects: dict[tuple[str, str], str] = {}
        self._without_probability: Counter[str] = Counter()
        self.reasons: Counter[str] = Counter()
        self.example: str | None = None

    def count(self, rows: Iterable[CaseRow]) -> Iterator[Row]:
        for case, row in rows:
            agent = row.get("agent") or f"{row['agent_a']} and {row['agent_b']}"
            criterion = row["criterion"] if len(self._outcomes) > 1 else ""
            self._verdicts[criterion, row["judge"], agent][row["verdict"]] += 1
            if subject := row.get(VERDICT_SUBJECT):
                self._subjects[criterion, row["judge"]] = subject
            if row["verdict"] and row.get(VERDICT_PROBABILITY) is None:
                self._without_probability[row["judge"]] += 1
            if row["unscored"]:
                self.reasons[reason_code(row["unscored"])] += 1
                self.example = self.example or row["unscored"]
                row["unscored"] = str(row["unscored"])  # The table holds plain text.
            if self._kept is not None:
                self._kept.append((case, row))
            yield row

    def notices(self, judges: list[Judge]) -> Iterator[Notice]:
        for judge in judges:
            if judge.asks_probabilities and (n := self._without_probability[judge.name]):
                message = Message(
                    "{judge} gave no token probabilities that match {verdicts}.",
                    judge=judge.name,
                    verdicts=count(n, "verdict"),
                )
                yield Notice("no_probabilities", message)

    def graded(self) -> tuple[GradedCounts, ...]:
        graded = []
        for (criterion, judge, agent), n in sorted(self._verdicts.items()):
            passes = n["pass"] + n["met"] if self._outcomes[criterion].binary else None
            n_judged, subject = n.total() - n[""], self._subjects.get((criterion, judge))
            graded.append(
                GradedCounts(judge, agent, n_judged, n[""], passes, criterion or None, subject)
            )
        return tuple(graded)


@overload
def run(
    outputs: TableSource, *, dry_run: Literal[False] = False, **options: Unpack[RunOptions]
) -> ResultFrame[RunSummary]: ...
@overload
def run(
    outputs: TableSource, *, dry_run: Literal[True], **options: Unpack[RunOptions]
) -> DryRun: ...
@overload
def run(
    outputs: TableSource, *, dry_run: bool, **options: Unpack[RunOptions]
) -> ResultFrame[RunSummary] | DryRun: ...
@recorded(*RUN_INPUTS, described=CALL_DESCRIPTIONS)
def run(
    outputs: TableSource,
    *,
    judge: JudgeSpecs = (),
    rubric: Rubrics | None = None,
    prompt: Prompts | None = None,
    checklist: str | None = None,
    output: str | PathLike[str] | None = None,
    pairwise: bool = False,
    baseline: str | None = None,
    repeats: int = 1,
    period: str | None = None,
    examples: TableSource | None = None,
    n_examples: int = 8,
    holdout: float | str | None = None,
    probabilities: bool = False,
    calibration: ResultSource | None = None,
    parse: str | Sequence[str] | Mapping[str, str] | None = None,
    value: Mapping[str, str | float] | None = None,
    scale: Range | Mapping[str, Range] | None = None,
    categories: Names | Mapping[str, Names] | None = None,
    family: Mapping[str, str] | None = None,
    allow_same_family: bool = False,
    key_env: str | Mapping[str, str] | None = None,
    temperature: float | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    max_tokens: int = RequestSettings.max_tokens,
    timeout: float = RequestSettings.timeout,
    concurrency: int = CONCURRENCY,
    retries: int = RETRIES,
    max_cost: float | None = None,
    price: Price | Mapping[str, Price] | None = None,
    batch: bool = False,
    no_schema: bool = False,
    ask_again: bool = False,
    store: str | PathLike[str] | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    project: ProjectSource | None = None,
    dry_run: bool = False,
    force: bool = False,
) -> ResultFrame[RunSummary] | DryRun:
    """Grade outputs, and return the verdict table. Calling it again resumes from the store.

    A call that gave no verdict is a row with a missing `verdict` and a reason in `unscored`, and
    raises a warning. Ctrl-C stops the calls, and the table so far is returned. In async code,
    use `arun`.

    Args:
        outputs: The outputs: a path or a DataFrame.
        checklist: A column with each output's own items: a list of texts, or of objects with a
            `text` and `points`, or one item on each line. The judge says whether each is met. A
            `prompt` gets the item as `{part}`, and without one a built-in rubric is used.
        output: Where to write the table too.
        pairwise: Grade every pair of agents, in both orders. A table with a pair in each row needs
            no option.
        baseline: With `pairwise`, grade each agent against this one only.
        repeats: How many times to ask, to measure the judge's own noise.
        period: A date or a release, for a `period` column. Only the replies that were given for
            this period are reused, so each new one asks the judge again.
        examples: Labels on some of the outputs, from which to put examples into a rubric.
        n_examples: How many.
        holdout: The share of tasks that give no examples, as in `audit`.
        probabilities: Add `verdict_probability` and, for scores, `expected_score`, from the
            probabilities of the verdict's tokens. Only `openai:` and `azure:` judges give them.
        calibration: The result of `calibrate`, or its JSON file. Of the judges that are given,
            call those that it chose, and the last of a cascade only where the others are unsure.
        seed: The models' sampling seed. Only `openai:` and `azure:` judges take one, and they do
            not promise the same reply for it.
        force: Replace `output` even if it holds more than this run's own earlier verdicts.

    Returns:
        The verdict table, whose `summary` says how the run went. It has the order and the index
        of `outputs`, and a row with several verdicts has its index label on each. With `dry_run`,
        a `DryRun`.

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
    options = cast(RunOptions, dict(locals()))
    result = _execute(outputs, options, dry_run, keep_table=True)
    assert not isinstance(result, RunSummary)
    if isinstance(result, ResultFrame) and not is_awaited():  # `arun` warns where it is awaited.
        _warn_of(result)
    return result


def _callers_stack_level() -> int:
    """The `stacklevel` of the nearest frame outside this package, for the function that asks."""
    frames = traceback.walk_stack(inspect.currentframe())
    packages = (frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in frames)
    return next((level for level, name in enumerate(packages) if name != "judgecal"), 1)


def _warn_of(table: ResultFrame[RunSummary]) -> None:
    summary, level = table.summary, _callers_stack_level()
    for notice in summary.warnings:
        warnings.warn(str(notice.message), stacklevel=level)
    if summary.exit_code:
        cause = summary.stopped or f"For example: {summary.example}"
        n_unscored = table["unscored"].count()
        text = f"{n_unscored:,} of {len(table):,} rows are unscored. {cause}"
        warnings.warn(text, stacklevel=level)


@overload
async def arun(
    outputs: TableSource, *, dry_run: Literal[False] = False, **options: Unpack[RunOptions]
) -> ResultFrame[RunSummary]: ...
@overload
async def arun(
    outputs: TableSource, *, dry_run: Literal[True], **options: Unpack[RunOptions]
) -> DryRun: ...
@overload
async def arun(
    outputs: TableSource, *, dry_run: bool, **options: Unpack[RunOptions]
) -> ResultFrame[RunSummary] | DryRun: ...
@wraps(run, assigned=())
async def arun(outputs: TableSource, **options: Any) -> ResultFrame[RunSummary] | DryRun:
    """`run` for async code, with the same arguments.

    Async judges and `on_progress` run on the caller's event loop and see its context variables, so
    they can share its clients and semaphores. All else is done in threads, and never blocks that
    loop. Cancelling the task stops the run and writes no table. The replies so far stay in the
    store, from which the same call resumes.

    Returns:
        The verdict table, whose `summary` says how the run went. With `dry_run`, a `DryRun`.

    Example:
        >>> import asyncio
        >>> outputs = pd.DataFrame({"task": [1, 2], "output": ["4", "5"]})
        >>> async def exact(prompt):
        ...     return prompt.row["output"] == "4"
        >>> asyncio.run(judgecal.arun(outputs, judge=exact))["verdict"].tolist()
        ['pass', 'fail']
    """
    result: ResultFrame[RunSummary] | DryRun = await await_in_thread(
        partial(run, outputs, **options)
    )
    if isinstance(result, ResultFrame):
        _warn_of(result)
    return result


@recorded(*RUN_INPUTS)
@wraps(run, assigned=())
def run_to_file(**arguments: Any) -> RunSummary | DryRun:
    """`run`, with its arguments and defaults, but without holding the table in memory."""
    bound = inspect.signature(run).bind(**arguments)
    bound.apply_defaults()
    given = bound.arguments
    result = _execute(given["outputs"], cast(RunOptions, given), given["dry_run"], keep_table=False)
    assert not isinstance(result, ResultFrame)
    return result
