"""What a run would lose by replacing a verdict table. Its verdicts were paid for."""

import hashlib
from collections.abc import Mapping
from contextlib import closing
from itertools import chain
from pathlib import Path

from judgecal.io.additions import NewTable, ids_of, in_words, plain
from judgecal.io.contents import described, is_from_run, rows_in
from judgecal.messages import count, quoted
from judgecal.runner.answers import Answers
from judgecal.runner.calls import asking_of
from judgecal.runner.cases import Cases
from judgecal.runner.providers.function import FunctionJudge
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


def loss_to_run(cases: Cases, replies: Path, path: Path) -> str | None:
    """A run replaces its own table, if nobody added to it or changed a verdict."""
    if not is_from_run(next(rows_in(path), {})):
        return described(path)
    digest = VerdictDigest()
    for row in rows_in(path):
        digest.add(row)
    with closing(open_store(replies, create=False)) as store:
        answers, untouched = Answers(store), store.was_written(str(digest))
        answers.survey(cases.setup.graders, cases.calls())
        return _lost_verdicts(cases, answers, path, untouched) or _added(cases, answers, path)


def _added(cases: Cases, answers: Answers, path: Path) -> str | None:
    rows = cases.rows(answers)
    first = next(rows)
    new = NewTable.of(list(first), chain([first], rows))
    return next(filter(None, map(new.lacks, rows_in(path))), None)


def _lost_verdicts(cases: Cases, answers: Answers, path: Path, untouched: bool) -> str | None:
    graders = cases.setup.graders
    functions = {g.judge.name for g in graders if isinstance(g.judge, FunctionJudge)} - {"<lambda>"}

    def judge_of(row: Row) -> str:
        """A function goes by its name, so that it can be edited and run again."""
        name = str(row.get("judge"))
        return name if name in functions else asking_of(str(row["fingerprint"]))

    def call_of(row: Row) -> int:
        about = ids_of({**row, "criterion": row.get("criterion") if several else ""})
        return hash((about, judge_of(row), plain(row.get("repeat", 1))))

    several = len(cases.setup.questions) > 1 and "criterion" in next(rows_in(path))
    judges = functions | {grader.asking for grader in graders}
    # Hashes stand for the texts, so that a large table takes little memory.
    now = {call_of(row): (_grounds(row), plain(row["verdict"])) for row in cases.rows(answers)}
    dropped = not_stored = 0
    for row in rows_in(path):
        verdict = plain(row.get("verdict"))
        if not verdict:
            continue
        if judge_of(row) not in judges:
            return (
                f"verdicts of {quoted(row.get('judge'))} from another judge, rubric, prompt or "
                "setting than this run's"
            )
        if cases.period and plain(row.get("period")) != plain(cases.period):
            return f"verdicts that are not for the period {quoted(cases.period)}"
        if call_of(row) not in now:
            dropped += 1
        elif not untouched:
            grounds, verdict_now = now[call_of(row)]
            same_reply = bool(verdict_now) and grounds == _grounds(row)
            if row.get("unscored") or (same_reply and verdict != verdict_now):
                return in_words("verdict", row["verdict"])
            not_stored += not same_reply
    if dropped:
        return f"{count(dropped, 'verdict')} that this run does not ask for"
    if not_stored:
        return f"{count(not_stored, 'verdict')} that the `store` does not have as written there"
    return None


def _grounds(row: Row) -> int:
    """What the judge said."""
    return hash(plain(row.get("explanation")))
