"""Carry out a run: make its calls, write its table, and sum it up."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import chain
from typing import Any

from judgecal.io.claims import Claim, claim
from judgecal.io.write import check_table_suffix, write_table
from judgecal.messages import InputError
from judgecal.results.run import DryRun, Graded, RunSummary
from judgecal.runner.cases import Cases, Row
from judgecal.runner.earlier import VerdictDigest, loss_to_run
from judgecal.runner.job import Job, dry_run_of
from judgecal.runner.prompts import Question
from judgecal.runner.request import Request
from judgecal.runner.store import Store, open_store


def grade(request: Request, kept: list[Row] | None) -> RunSummary | DryRun:
    """Grade what is asked for. The table's rows are added to `kept`, if that is given."""
    cases = request.cases()
    setup = cases.setup
    notices = setup.notices + cases.check()
    target = _claim_output(request, cases)
    with closing(open_store(request.store, create=not request.dry_run)) as store:
        job = Job(setup.graders, cases.calls, store, setup.limits)
        if request.dry_run:
            return dry_run_of(job, notices)
        tally, stopped = job.run(request.options.get("on_progress"))
        counts = _JudgeTally(kept, setup.questions)
        rows = counts.watch(cases.rows(job.answers))
        verdicts = (row["verdict"] for row in cases.rows(job.answers))
        if stopped and target and target.path.exists() and not any(verdicts):
            target = None  # An earlier table is worth more than one with no verdict.
        try:
            if target:
                _write(target, rows, store)
        except InputError as error:
            stopped = f"{stopped or ''} {error}".strip()
            target = None
        for _ in rows:  # Count those that were not written.
            pass
    return RunSummary(
        output=str(target.path) if target else None,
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


def _claim_output(request: Request, cases: Cases) -> Claim | None:
    if request.path is None:
        return None
    check_table_suffix(request.path)
    loss = partial(loss_to_run, cases, request.store)
    return claim(request.path, loss, inputs=request.inputs, force=request.force)


def _write(target: Claim, rows: Iterator[Row], store: Store) -> None:
    """Write the table, and let the store know it again."""
    first, digest = next(rows), VerdictDigest()

    def cells(row: Row) -> list[Any]:
        digest.add(row)
        return list(row.values())

    write_table(target, list(first), map(cells, chain([first], rows)))
    with suppress(sqlite3.Error):  # Without it, a later run checks the table row by row.
        store.note_written(str(digest))


class _JudgeTally:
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
