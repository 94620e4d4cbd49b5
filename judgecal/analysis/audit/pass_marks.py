"""Pick each judge's pass mark from the labels, and judge it only on labels that did not pick it."""

from dataclasses import replace

import numpy as np
from scipy import special

from judgecal.data.outcomes.kinds import PassFail
from judgecal.estimation.study import Study
from judgecal.messages import InputError, Notice
from judgecal.stats.arrays import Floats
from judgecal.stats.intervals import critical_value
from judgecal.stats.regression import best_threshold, out_of_fold_thresholds

AUTO = "auto"
MIN_CLUSTERS = 10
CV_INFLATION = 1.25
"""Folds share their labels, so cross-validated figures vary more than plain ones, by about this."""
CROSS_VALIDATED = Notice(
    "cross_validated",
    "Each labelled output is cut at the mark that the other folds pick, which may differ from the "
    "one that all the labels pick. The judges' intervals are widened for that.",
)


def with_best_pass_marks(study: Study, split: str | None) -> tuple[Study, dict[int, float]]:
    """The study with scores as pass/fail, and each judge's mark on its own scale.

    An output whose label helped to pick the mark is cut at the mark that the other folds pick.
    """
    verdicts, data = study.data.verdicts, study.data
    if not study.label_outcome.binary:
        raise InputError(
            "`pass_at='auto'` needs labels that are pass or fail. Say which of the people's "
            "scores pass, with `label_pass_at`."
        )
    tuning = study if split == "all" else study.with_votes(~data.labels.held_out)
    thresholds, marks = np.full(verdicts.score.shape, 0.5), {}
    for judge in study.judges:
        score = verdicts.score[judge]
        items = tuning.without_examples([judge]).labelled_items
        items = items[~np.isnan(score[items])]
        rows = score[items], data.labels.merged[items], _weights(tuning)[items]
        _check(data.judges[judge], rows[0], rows[1], len(np.unique(data.items.cluster[items])))
        thresholds[judge] = best_threshold(*rows)
        marks[judge] = float(
            study.verdict_outcome.result_value(score[score >= thresholds[judge]].min())
        )
        thresholds[judge, items] = out_of_fold_thresholds(*rows, data.items.cluster[items])
    calls = verdicts.calls
    calls = replace(calls, value=_passes(calls.value, thresholds[calls.judge, calls.item]))
    cut = replace(
        verdicts, outcome=PassFail(), score=_passes(verdicts.score, thresholds), calls=calls
    )
    only_mark = next(iter(marks.values())) if len(marks) == 1 else None
    data = replace(data, verdicts=cut, pass_at=only_mark)
    if split != "holdout":
        data = replace(data, notices=(*data.notices, CROSS_VALIDATED))
    return replace(study, data=data, covariates=replace(study.covariates, data=data)), marks


def with_cv_inflation(study: Study) -> Study:
    """The study at the level that cross-validated intervals need, to hold as often as stated."""
    return replace(
        study,
        confidence=float(2 * special.ndtr(CV_INFLATION * critical_value(study.confidence)) - 1),
    )


def _weights(study: Study) -> Floats:
    return np.nan_to_num(study.sampling.designs[0].design_weight, nan=1.0)


def _passes(score: Floats, threshold: Floats) -> Floats:
    return np.where(np.isnan(score), np.nan, score >= threshold)


def _check(judge: str, score: Floats, label: Floats, n_units: int) -> None:
    if n_units < MIN_CLUSTERS or not (np.ptp(label) and np.ptp(score)):
        raise InputError(
            f"`pass_at='auto'` needs {MIN_CLUSTERS} tasks or more that {judge} scored and that are "
            f"not held out, with both passes and fails and with scores that differ. There are "
            f"{n_units}. Label more, or give a number."
        )
