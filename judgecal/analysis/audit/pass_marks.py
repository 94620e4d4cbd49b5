"""`pass_at='auto'`: choose each judge's pass mark from the labels, with cross-validation.

The mark is the cut with the highest weighted agreement. One that is chosen and then assessed on the
same labels looks better than it is. So each output whose label helped to choose the mark is cut at
the mark that the other folds choose.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from judgecal.data.labels import Split
from judgecal.data.outcomes.kinds import PassFail
from judgecal.estimation.study import Study
from judgecal.messages import InputError, Message, Notice
from judgecal.stats.arrays import Floats
from judgecal.stats.intervals import critical_value
from judgecal.stats.regression import best_threshold, out_of_fold_thresholds

AUTO = "auto"
MIN_CLUSTERS = 10
"""The fewest labelled tasks or clusters that leave each fold enough to choose a mark from."""
CV_INFLATION = 1.25
"""The factor on the critical value of a cross-validated figure. The folds share their training
labels, so it varies more than its standard error says (Bates, Hastie and Tibshirani, 2024).
`benchmarks/choosing.py` checks coverage."""
CROSS_VALIDATED = Notice(
    "cross_validated",
    Message(
        "Each labelled output is cut at the mark that the other folds pick, which may differ from "
        "the one that all the labels pick. The judges' intervals are widened for that."
    ),
)


def lacks_pass_mark(study: Study) -> bool:
    """Whether the judges give scores and the people pass or fail."""
    return study.verdict_outcome.scale is not None and study.label_outcome.binary


def with_best_pass_marks(study: Study, split: Split | None) -> tuple[Study, dict[int, float]]:
    """The study with its scores cut into pass and fail, and each judge's mark on its own scale."""
    if not study.label_outcome.binary:
        raise InputError(
            "`pass_at='auto'` needs labels that are pass or fail. Say which of the people's "
            "scores pass, with `label_pass_at`."
        )
    data, verdicts = study.data, study.data.verdicts
    training = study if split == "all" else study.with_votes(~data.labels.held_out)
    thresholds, marks = np.full(verdicts.score.shape, 0.5), {}
    for judge in study.judges:
        thresholds[judge], marks[judge] = _fit_thresholds(training, judge)

    calls = verdicts.calls
    verdicts = replace(
        verdicts,
        outcome=PassFail(direction=verdicts.outcome.direction),
        score=_cut(verdicts.score, thresholds),
        calls=replace(calls, value=_cut(calls.value, thresholds[calls.judge, calls.item])),
    )
    data = replace(
        data,
        verdicts=verdicts,
        pass_at=marks[study.judges[0]] if len(marks) == 1 else None,
        notices=data.notices if split == "holdout" else (*data.notices, CROSS_VALIDATED),
    )
    return replace(study, data=data, covariates=replace(study.covariates, data=data)), marks


def with_cv_inflation(study: Study) -> Study:
    """The study at the confidence level that makes intervals `CV_INFLATION` times as wide."""
    z = CV_INFLATION * critical_value(study.confidence)
    return replace(study, confidence=float(2 * special.ndtr(z) - 1))


def _fit_thresholds(study: Study, judge: int) -> tuple[Floats, float]:
    """Each item's threshold, from 0 to 1, and the worst passing score on the judge's scale."""
    all_scores = study.data.verdicts.score[judge]
    items = study.without_examples([judge]).labelled_items
    items = items[~np.isnan(all_scores[items])]
    scores, labels = all_scores[items], study.data.labels.merged[items]
    weights = np.nan_to_num(study.design.design_weight[items], nan=1.0)
    weights *= study.design.item_weight[items]
    clusters = study.design.clusters(items)

    n_clusters = len(np.unique(clusters))
    if n_clusters < MIN_CLUSTERS or not (np.ptp(labels) and np.ptp(scores)):
        raise InputError(
            "`pass_at='auto'` needs {minimum} tasks or more that {judge} scored and that are not "
            "held out, with both passes and fails and with scores that differ. There are {n}. "
            "Label more, or give a number.",
            minimum=MIN_CLUSTERS,
            judge=study.data.judges[judge],
            n=n_clusters,
        )
    threshold = best_threshold(scores, labels, weights)
    thresholds = np.full(len(all_scores), threshold)
    thresholds[items] = out_of_fold_thresholds(scores, labels, weights, clusters)
    lowest_pass = all_scores[all_scores >= threshold].min()
    return thresholds, float(study.verdict_outcome.result_value(lowest_pass))


def _cut(scores: Floats, thresholds: Floats) -> Floats:
    """1 for a pass and 0 for a fail. What is unscored stays so."""
    return np.where(np.isnan(scores), np.nan, scores >= thresholds)
