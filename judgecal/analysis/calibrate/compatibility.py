"""Checks that a calibration applies to new verdicts: the same question, judges and scale."""

from collections.abc import Sequence

import numpy as np

from judgecal.analysis.calibrate import model
from judgecal.data.dataset import Dataset
from judgecal.data.outcomes.cells import grade_names
from judgecal.data.outcomes.scale import MIN_SHARE_ON_SCALE, Scale
from judgecal.ingest.scales import MIN_ROWS_TO_ASK
from judgecal.ingest.subjects import GOOD_WORDS, subject_words, unknown_subject
from judgecal.ingest.values import RECORDED_SCALE
from judgecal.messages import InputError, listing, quoted
from judgecal.results.calibration import Calibration, VerdictSubject


def verdict_subject(data: Dataset) -> VerdictSubject:
    """What the verdicts are about, apart from their criterion's name and their judges'."""
    table, criterion = data.items.table, subject_words(data.criterion or "")
    first, *others = list(map(subject_words, grade_names(table, "verdict", data.criterion))) or [[]]
    shared = [word for word in first if word not in criterion and all(word in o for o in others)]
    judges = {" ".join(subject_words(judge)) for judge in data.judges}
    found = " ".join(shared), unknown_subject(table, "verdict", data.criterion)
    return VerdictSubject(*("" if each in judges else each for each in found))


def require_compatible(
    calibration: Calibration,
    data: Dataset,
    criterion: str | None,
    scale: str | Sequence[float] | None,
) -> None:
    """Raise `InputError` unless it applies, given the expected criterion and any stated scale."""
    _require_same_question(calibration, data, criterion)
    _require_same_judges(calibration, data)
    _require_same_subject(calibration, data)
    _require_same_scale(calibration, data, scale)


def _require_same_question(calibration: Calibration, data: Dataset, criterion: str | None) -> None:
    then, now = calibration.judge_outcome, data.verdicts.outcome
    if data.criterion != criterion or then != now:
        raise InputError(
            "The calibration is for {then}{on_then}, and {table} has {now}{on_now}. Calibrate "
            "on verdicts like these.",
            then=then.style.description,
            on_then=f" on {quoted(criterion)}" if criterion else "",
            table=data.items.table.name,
            now=now.style.description,
            on_now=f" on {quoted(data.criterion)}" if data.criterion else "",
        )
    if then.direction.is_reversed != now.direction.is_reversed:
        raise InputError(
            "The calibration took a high verdict to be {then}, and `higher_is` says otherwise. "
            "Correct that, or calibrate again.",
            then="worse" if then.direction.is_reversed else "better",
        )


def _require_same_judges(calibration: Calibration, data: Dataset) -> None:
    table = data.items.table
    for judge in calibration.judges:
        if judge.judge not in data.judges:
            if judge.judge not in calibration.stages[0].judges:
                continue  # No output may have needed it yet.
            raise InputError(
                "The calibration needs the verdicts of {judge}, and {table} has those of "
                "{judges}. Add them under that name.",
                judge=quoted(judge.judge),
                table=table.name,
                judges=listing(map(quoted, data.judges)),
            )
        now = data.verdicts.fingerprints[data.judges.index(judge.judge)]
        if judge.fingerprint and now not in ((), (judge.fingerprint,)):
            raise InputError(
                "{judge} or its rubric has changed since the calibration (fingerprint {then}, "
                "now {now}), so its probabilities no longer hold. Calibrate again.",
                judge=quoted(judge.judge),
                then=judge.fingerprint,
                now=listing(now),
            )
        table.require(*(signal.column for signal in judge.signals))


def _require_same_subject(calibration: Calibration, data: Dataset) -> None:
    """Raise an error if the verdicts are about something else, or may run the other way."""
    saved, found = calibration.verdict_subject, verdict_subject(data)
    compared = [(saved.column, found.column)]
    if not ("fingerprint" in data.items.table and all(j.fingerprint for j in calibration.judges)):
        compared.append((saved.undirected, found.undirected))
    for then, now in compared:
        is_good = GOOD_WORDS.issuperset((then or now).split())
        keeps_direction = is_good and calibration.judge_direction.higher_is == "better"
        if then == now or (not (then and now) and (keeps_direction or calibration.categories)):
            continue
        raise InputError(
            "The calibration's verdicts are about {then}, and those of {table} about {now}, so "
            "they may mean something else, or the opposite. Calibrate on verdicts like these. If "
            "the question and its direction are the same, name them as the calibration's were.",
            then=quoted(then) if then else "no named subject",
            table=data.items.table.name,
            now=quoted(now) if now else "no named subject",
        )


def _require_same_scale(
    calibration: Calibration, data: Dataset, stated: str | Sequence[float] | None
) -> None:
    """Raise an error if scores are declared to be on another scale, or seem to be on one."""
    scale, table = calibration.score_scale, data.items.table
    if scale is None:
        return
    recorded = filter(RECORDED_SCALE.search, table.coded("scale").names)
    declared = [Scale.parse(each, "The scale") for each in (stated, *recorded) if each]
    if other := next((each for each in declared if each != scale), None):
        raise InputError(
            "The calibration is for scores from {then}, and {table} has scores from {now}. "
            "Calibrate on verdicts like these.",
            then=scale,
            table=table.name,
            now=other,
        )
    if declared:
        return
    scores = model.call_numbers(data, "verdict", data.verdicts.calls.row)
    scores = scores[np.isfinite(scores)]
    if not len(scores):
        return
    reached = [s.high for j in calibration.judges for s in j.signals if s.column == "verdict"]
    is_narrower = len(scores) >= MIN_ROWS_TO_ASK and Scale.infer(scores).high < max([0, *reached])
    if is_narrower or (scores <= scale.high).mean() < MIN_SHARE_ON_SCALE:
        raise InputError(
            "The calibration is for scores from {scale}, and those of {table} run from {low:g} to "
            "{high:g}. If they are on that scale, add a 'scale' column that says {scale}. "
            "Otherwise calibrate on verdicts like these.",
            scale=scale,
            table=table.name,
            low=float(scores.min()),
            high=float(scores.max()),
        )
