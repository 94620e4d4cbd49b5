"""What a run would lose by replacing a verdict table. Its verdicts were paid for."""

import hashlib
from collections.abc import Container, Iterator, Mapping
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from judgecal.io.additions import NewTable, ids_of, in_words, plain
from judgecal.io.contents import described, is_from_run, rows_in
from judgecal.messages import count, quoted
from judgecal.runner.calls import Answers, asking_of
from judgecal.runner.cases import Cases
from judgecal.runner.providers.function import FunctionJudge
from judgecal.runner.setup import Setup
from judgecal.runner.store import open_store

Row = Mapping[str, object]


class VerdictDigest:
    """A digest of a table's verdicts, whatever its format and the order of its rows."""

    def __init__(self) -> None:
        self._sum = 0

    def add(self, row: Row) -> None:
        """Take in a row."""
        cells = [*ids_of(row), *map(row.get, ("fingerprint", "repeat", "verdict", "explanation"))]
        digest = hashlib.sha256("\0".join(map(plain, cells)).encode())
        self._sum += int.from_bytes(digest.digest())

    def __str__(self) -> str:
        return f"{self._sum:x}"


class CallNames:
    """Tells which rows of an earlier table and of this run's are for the same call."""

    def __init__(self, setup: Setup, earlier_columns: Container[str]) -> None:
        functions = {g.judge.name for g in setup.graders if isinstance(g.judge, FunctionJudge)}
        self._functions = functions - {"<lambda>"}
        self._by_criterion = len(setup.questions) > 1 and "criterion" in earlier_columns
        self.judges = self._functions | {grader.asking for grader in setup.graders}

    def judge_of(self, row: Row) -> str:
        """A function goes by its name, so that it can be edited and run again."""
        name = str(row.get("judge"))
        return name if name in self._functions else asking_of(str(row["fingerprint"]))

    def call_of(self, row: Row) -> int:
        """A hash stands for the call, so that a large table takes little memory."""
        about = ids_of(row if self._by_criterion else {**row, "criterion": ""})
        return hash((about, self.judge_of(row), plain(row.get("repeat", 1))))


class Said(NamedTuple):
    """A verdict, and a hash of its explanation."""

    verdict: str
    grounds: int


def loss_to_run(cases: Cases, replies: Path, path: Path) -> str | None:
    """A run replaces its own table, if nobody added to it or changed a verdict."""
    first = next(rows_in(path), {})
    if not is_from_run(first):
        return described(path)
    digest = VerdictDigest()
    for row in rows_in(path):
        digest.add(row)
    names = CallNames(cases.setup, first)
    with closing(open_store(replies, create=False)) as store:
        untouched = store.was_written(str(digest))
        answers = Answers(store)
        answers.survey(cases.setup.graders, cases.calls())
        new, now = _indexed(cases.rows(answers), names)
    lost = _lost_verdicts(path, names, now, cases.period, untouched)
    return lost or next(filter(None, map(new.lacks, rows_in(path))), None)


def _indexed(rows: Iterator[Row], names: CallNames) -> tuple[NewTable, dict[int, Said]]:
    """The run's table, and what is said on each call. One pass, as each row builds its prompt."""
    now = {}

    def noted(row: Row) -> Row:
        now[names.call_of(row)] = _said(row)
        return row

    first = noted(next(rows))
    new = NewTable.of(list(first), chain([first], map(noted, rows)))
    for row in rows:  # A table with only computed columns reads none.
        noted(row)
    return new, now


def _lost_verdicts(
    path: Path, names: CallNames, now: Mapping[int, Said], period: str, untouched: bool
) -> str | None:
    dropped = not_stored = 0
    for row in rows_in(path):
        before = _said(row)
        if not before.verdict:
            continue
        if names.judge_of(row) not in names.judges:
            return (
                f"verdicts of {quoted(row.get('judge'))} from another judge, rubric, prompt or "
                "setting than this run's"
            )
        if period and plain(row.get("period")) != plain(period):
            return f"verdicts that are not for the period {quoted(period)}"
        stored = now.get(names.call_of(row))
        if stored is None:
            dropped += 1
        elif not untouched:
            same_reply = stored.verdict and stored.grounds == before.grounds
            if row.get("unscored") or (same_reply and stored.verdict != before.verdict):
                return in_words("verdict", row["verdict"])
            if not same_reply:
                not_stored += 1
    if dropped:
        return f"{count(dropped, 'verdict')} that this run does not ask for"
    if not_stored:
        return f"{count(not_stored, 'verdict')} that the `store` does not have as written there"
    return None


def _said(row: Row) -> Said:
    return Said(plain(row.get("verdict")), hash(plain(row.get("explanation"))))
