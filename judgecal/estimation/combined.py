"""The estimator that combines all judges, which gives the corrected figures of a report.

A cross-fitted model predicts each label from every judge's verdict, the task's mean verdict and
the output's length. Each agent's labels then correct its predictions (the difference estimator, as
in prediction-powered inference), so a poor model costs precision but adds no bias.

The model is pooled over agents. With too few labels for it, or with labels that may have been drawn
by label, the best single judge is used.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from judgecal.estimation import metrics
from judgecal.estimation.domain import Predictor
from judgecal.estimation.estimator import Estimator
from judgecal.estimation.study import Study
from judgecal.stats.arrays import Floats, divide, mean_by
from judgecal.stats.regression import cross_fitted_predictions

MIN_LABELS_FOR_MODEL = 30
MIN_CLUSTERS_FOR_MODEL = 10


@dataclass(frozen=True)
class CombinedEstimator:
    """The best estimator that a study allows.

    Attributes:
        judges: The names of the judges that it uses.
        classes: For categories: by name, the estimator of each class.
    """

    estimator: Estimator
    judges: tuple[str, ...]
    classes: dict[str, Estimator]


def combine_judges(study: Study, choosing_on: Study | None = None) -> CombinedEstimator:
    """A model of all judges or, where none can be fitted, the best single judge.

    Args:
        study: The study to estimate.
        choosing_on: The study on which to choose that judge, if some labels must not be used for
            the choice.
    """
    if _can_fit_model(study):
        return _model_estimator(study)
    best = study.judges[0]
    if len(study.judges) > 1:
        best = max(study.judges, key=partial(_mean_selection_score, choosing_on or study))
    classes = {name: part.by_judge[best] for name, part in study.classes.items()}
    return CombinedEstimator(study.by_judge[best], (study.data.judges[best],), classes)


def _can_fit_model(study: Study) -> bool:
    has_several_features = len(study.judges) > 1 or study.covariates.log_length is not None
    labelled = study.labelled_items
    return (
        has_several_features
        and study.sampling.probabilities_known
        and len(labelled) >= MIN_LABELS_FOR_MODEL
        and len(np.unique(study.design.clusters(labelled))) >= MIN_CLUSTERS_FOR_MODEL
    )


def _mean_selection_score(study: Study, judge: int) -> float:
    scores = [metrics.selection_score(study.by_judge[judge].domain(a)) for a in study.agents]
    values = [score.value for score in scores if score.defined]
    # Rounding lets equally good judges tie, so that the first of them is chosen.
    return round(float(np.mean(values)), 12) if values else 0.0


def _model_estimator(study: Study) -> CombinedEstimator:
    names = tuple(study.data.judges[judge] for judge in study.judges)
    # Outputs that some judge left unscored may be unlike the rest, so they form their own stratum.
    unscored = study.data.verdicts.unscored_by_any(study.judges)

    if not study.classes:
        predicted = _predicted_labels(study)
        score = np.where(unscored, np.nan, predicted)
        predictor = Predictor(study.label_outcome, score, predicted=predicted)
        return CombinedEstimator(study.estimator(predictor), names, {})

    # The classes' shares add up to 1 because their probabilities do, and they share their strata.
    probabilities = np.array([_predicted_labels(part) for part in study.classes.values()])
    totals = np.broadcast_to(probabilities.sum(axis=0), probabilities.shape)
    probabilities = divide(probabilities, totals)
    likeliest = np.where(unscored, np.nan, probabilities.argmax(axis=0))
    stratum = study.label_outcome.strata(likeliest)
    classes = {}
    for (name, part), predicted in zip(study.classes.items(), probabilities, strict=True):
        score = np.where(unscored, np.nan, predicted)
        classes[name] = part.estimator(Predictor(part.label_outcome, score, stratum, predicted))
    return CombinedEstimator(study.by_judge[study.judges[0]], names, classes)


def _predicted_labels(study: Study) -> Floats:
    """Each item's label, as predicted by a model that has not seen the labels of its cluster."""
    data, items = study.data, study.items
    predicted = np.full(len(data.items), np.nan)
    predicted[items] = cross_fitted_predictions(
        _features(study),
        data.labels.merged[items],
        study.design.design_weight[items],
        study.design.clusters(items),
        linear=study.label_outcome.continuous,
    )
    return predicted


def _features(study: Study) -> Floats:
    """A row for each item: each judge's verdict, the log length, and the task's mean verdict."""
    items, log_length = study.items, study.covariates.log_length
    scores = study.data.verdicts.score[study.judges][:, items]
    features = [_mean_imputed(score) for score in scores]
    if log_length is not None:
        features.append(_mean_imputed(log_length[items]))
    if not study.data.items.pairwise:
        task = study.data.items.task.codes[items]
        features.append(mean_by(task, np.nan_to_num(scores, nan=0.5).mean(axis=0))[task])
    return np.array(features).T


def _mean_imputed(values: Floats) -> Floats:
    missing = np.isnan(values)
    if not missing.any():
        return values
    return np.where(missing, 0.0 if missing.all() else np.nanmean(values), values)
