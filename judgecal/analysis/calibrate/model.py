"""The calibrated judge: its features, its logistic models, and the cascade between two of them.

Each model is a multinomial ridge logistic regression of the label, with design weights. Its
features are each judge's share of calls with each grade, and the same times its score or
confidence (a **signal**).

A **grade** is a code for a value of the outcome: a category, or else 0, 1 or 2 for a value below,
at or above one half. For pairs the middle one is a tie. For pass/fail it means that people split
evenly, and it is never given as a verdict.
"""

import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from judgecal.data.dataset import Dataset
from judgecal.data.items import Items
from judgecal.data.outcomes.base import Outcome
from judgecal.io.table import Table
from judgecal.io.verdict_columns import EXPECTED_SCORE, VERDICT_PROBABILITY
from judgecal.io.words import parse_number
from judgecal.messages import InputError, listing, quoted
from judgecal.results.calibration import CalibratedJudge, Signal, Stage
from judgecal.stats.arrays import Bools, Floats, Ints, sum_by

Features = Mapping[str, Floats]
"""For each judge, a row for each item. It is NaN where the judge left the item unscored."""

CONFIDENCE_COLUMNS = ("confidence", "reply_confidence", "judge_confidence")
MIN_SHARE_WITH_SIGNAL = 0.9
"""A column is used if it has a number for this share of a judge's verdicts."""
SIGNAL_SPAN = 4
"""Signals are scaled to about the range of a standardised variable."""
SMALLEST_PROBABILITY = 1e-6
PSEUDO_LABEL_WEIGHT = 0.1
"""Shared among the grades, so that one with no label keeps a small probability."""
MAX_NEWTON_PARAMETERS = 300
PROBABILITY_DIGITS = 6
CHECKSUM_MULTIPLIER, CHECKSUM_MODULUS = 65521, (1 << 47) - 115


def require_whole_outputs(verdicts: Table) -> None:
    """Raise an error if the verdicts are on the parts of outputs."""
    if "part" in verdicts:
        raise InputError(
            "{table} grades the parts of outputs, and a calibration takes one verdict on each "
            "whole output. Make each part a task, with a 'cluster' column for its output.",
            table=verdicts.name,
        )


def n_grades(outcome: Outcome) -> int:
    """How many grades an outcome has."""
    return len(outcome.categories) or 3


# Features


def calls_of(data: Dataset, judge: str) -> slice:
    """A judge's calls among all calls. It has none if the table does not name it."""
    if judge not in data.judges:
        return slice(0, 0)
    code = data.judges.index(judge)
    return slice(*data.verdicts.calls.judge.searchsorted([code, code + 1]))


def describe_judge(
    data: Dataset, code: int, cost_per_1000: float | None, *, has_scores: bool
) -> CalibratedJudge:
    """What a judge supplies for each output, which it must then supply in every later batch."""
    name, fingerprints = data.judges[code], data.verdicts.fingerprints[code]
    if len(fingerprints) > 1:
        raise InputError(
            "The verdicts of {judge} come from several set-ups ({fingerprints}), and a calibration "
            "holds for one. Grade all outputs with one.",
            judge=quoted(name),
            fingerprints=listing(fingerprints),
        )
    calls, own = data.verdicts.calls, calls_of(data, name)
    scored = ~np.isnan(calls.value[own])
    if not scored.any():
        raise InputError(
            "{judge} scored nothing. Choose the other judges with `judge`.", judge=quoted(name)
        )
    columns = [VERDICT_PROBABILITY, *CONFIDENCE_COLUMNS]
    if has_scores:
        columns += ["verdict", EXPECTED_SCORE]
    signals = []
    for column in columns:
        numbers = _signal_values(data, column, calls.row[own][scored])
        known = numbers[np.isfinite(numbers)]
        if len(known) >= MIN_SHARE_WITH_SIGNAL * len(numbers) and np.ptp(known) > 0:
            signals.append(Signal(column, float(known.min()), float(known.max())))
    n_calls = np.bincount(calls.item[own][scored])
    usual = int(np.median(n_calls[n_calls > 0]))
    return CalibratedJudge(name, "".join(fingerprints), usual, tuple(signals), cost_per_1000)


def judge_features(data: Dataset, judge: CalibratedJudge) -> Floats:
    """Each item's share of calls with each grade, and then the same weighted by each signal."""
    calls, own = data.verdicts.calls, calls_of(data, judge.judge)
    outcome, n_items = data.verdicts.outcome, len(data.items)
    weights = [np.where(np.isnan(calls.value[own]), np.nan, 1.0)]
    weights += [_scaled_signal(data, signal, calls.row[own]) for signal in judge.signals]
    usable = ~np.isnan(weights).any(axis=0)
    item, width = calls.item[own][usable], n_grades(outcome)
    cell = item * width + outcome.strata(calls.value[own][usable])
    sums = [sum_by(cell, each[usable], n_items * width).reshape(n_items, width) for each in weights]
    n_calls = np.bincount(item, minlength=n_items).astype(float)
    n_calls[n_calls < judge.calls] = np.nan
    if len(item):  # A pair may have enough calls, and still lack one of its orders.
        n_calls[np.isnan(data.verdicts.score[data.judges.index(judge.judge)])] = np.nan
    features: Floats = np.hstack(sums) / n_calls[:, None]
    return features


def call_numbers(data: Dataset, column: str, rows: Ints) -> Floats:
    """A column's numbers on some rows of the verdicts, or NaN."""
    coded = data.items.table.coded(column)
    numbers = np.array([parse_number(text.strip("$%")) for text in coded.names])
    on_rows: Floats = numbers[coded.codes[rows]]
    return on_rows


def _signal_values(data: Dataset, column: str, rows: Ints) -> Floats:
    """A token's probability is taken as log odds, since most lie very near 1."""
    numbers = call_numbers(data, column, rows)
    if column != VERDICT_PROBABILITY:
        return numbers
    clipped = np.clip(numbers, SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
    return np.where((numbers >= 0) & (numbers <= 1), scipy.special.logit(clipped), np.nan)


def _scaled_signal(data: Dataset, signal: Signal, rows: Ints) -> Floats:
    """A signal about zero. A value far outside its range is on another scale, and so is NaN."""
    position = (_signal_values(data, signal.column, rows) - signal.low) / (signal.high - signal.low)
    scaled = SIGNAL_SPAN * (np.clip(position, 0, 1) - 0.5)
    if signal.column == "verdict":  # It was checked as it was read, and may be a word.
        return np.nan_to_num(scaled)
    return np.where((position >= -1) & (position <= 2), scaled, np.nan)


def item_checksums(items: Items) -> Ints:
    """A checksum of each item's ids and, if the table records it, of its text."""
    text = items.table.coded("text_hash").take(items.row)
    checksums = np.zeros(len(items), np.intp)
    for column in (*items.sides, items.task, items.run, text):
        of_name = np.fromiter(map(zlib.crc32, map(str.encode, column.names)), np.intp)
        checksums = (checksums * CHECKSUM_MULTIPLIER + of_name[column.codes]) % CHECKSUM_MODULUS
    return checksums


# One model


def fit_stage(
    judges: tuple[str, ...], features: Features, grade: Ints, weight: Floats, outcome: Outcome
) -> Stage:
    """Fit a ridge logistic regression to the rows that have weight, and that all judges scored."""
    from sklearn.linear_model import LogisticRegression

    x, width = np.hstack([features[judge] for judge in judges]), n_grades(outcome)
    used = (weight > 0) & ~np.isnan(x).any(axis=1)
    x, grade, weight = x[used], grade[used], weight[used]
    if outcome.n_outputs == 2:
        # Each pair also counts the other way round, so that the agents' names decide nothing.
        mirrored = x.reshape(-1, width)[:, ::-1].reshape(x.shape)
        x, grade = np.vstack([x, mirrored]), np.append(grade, width - 1 - grade)
        weight = np.tile(weight / 2, 2)
    is_small = width * x.shape[1] <= MAX_NEWTON_PARAMETERS
    model = LogisticRegression(
        solver="newton-cholesky" if is_small else "lbfgs", max_iter=1000
    ).fit(
        np.vstack([x, np.zeros((width, x.shape[1]))]),
        np.append(grade, np.arange(width)),
        np.append(weight, np.full(width, PSEUDO_LABEL_WEIGHT / width)),
    )
    coefficients, intercepts = model.coef_, model.intercept_
    if width == 2:  # scikit-learn then gives only the second grade's.
        coefficients, intercepts = np.vstack([0 * coefficients, coefficients]), [0, *intercepts]
    return Stage(judges, tuple(map(tuple, coefficients.tolist())), tuple(map(float, intercepts)))


def stage_probabilities(stage: Stage, features: Features) -> Floats:
    """Each item's probability of each grade, or NaN if one of the judges left it unscored."""
    x = np.hstack([features[judge] for judge in stage.judges])
    log_odds = x @ np.array(stage.coefficients).T + stage.intercepts
    probabilities: Floats = scipy.special.softmax(log_odds, axis=1)
    return probabilities


# The cascade


class Prediction(NamedTuple):
    """The calibrated judge's view of some items.

    Attributes:
        by_grade: The probability of each grade, or NaN if the item is unscored.
        grade: Its verdict, or −1.
        probability: The probability that people would give that verdict, or NaN.
        escalated: Which items needed the second stage.
    """

    by_grade: Floats
    grade: Ints
    probability: Floats
    escalated: Bools

    @classmethod
    def of(cls, by_grade: Floats, outcome: Outcome) -> "Prediction":
        """The prediction of one stage."""
        allowed = by_grade * [1, 0, 1] if outcome.binary else by_grade
        grade = allowed.argmax(axis=1)
        probability = allowed[np.arange(len(grade)), grade].round(PROBABILITY_DIGITS)
        grade[np.isnan(probability)] = -1
        return cls(by_grade, grade, probability, np.zeros(len(grade), bool))

    def then(self, second: "Prediction", below: float) -> "Prediction":
        """The cascade that takes the second prediction where this one is unsure."""
        unsure = self.probability < below
        return Prediction(
            np.where(unsure[:, None], second.by_grade, self.by_grade),
            np.where(unsure, second.grade, self.grade),
            np.where(unsure, second.probability, self.probability),
            unsure,
        )


def predict(stages: Sequence[Stage], features: Features, outcome: Outcome) -> Prediction:
    """Apply one stage, or a cascade of two."""
    first, *later = (Prediction.of(stage_probabilities(s, features), outcome) for s in stages)
    return first.then(later[0], stages[1].below or 0.0) if later else first


def needed_judges(stages: Sequence[Stage], prediction: Prediction) -> dict[str, Bools]:
    """For each judge, the items that need its verdict."""
    needed = dict.fromkeys(stages[0].judges, np.ones(len(prediction.grade), bool))
    return needed | {name: prediction.escalated for name in stages[-1].judges if name not in needed}
