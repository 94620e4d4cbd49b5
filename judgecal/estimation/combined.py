"""The estimator that gives the best corrected figures: every judge, and length, together."""

from dataclasses import dataclass

import numpy as np

from judgecal.estimation.domain import Domain, Predictor
from judgecal.estimation.estimator import JoinedEstimator
from judgecal.estimation.study import Study
from judgecal.stats.arrays import Floats, divide, mean_by
from judgecal.stats.regression import cross_fitted_predictions

MIN_LABELS_FOR_MODEL, MIN_CLUSTERS_FOR_MODEL = 30, 10


@dataclass(frozen=True)
class CombinedEstimator:
    """The estimator, the judges behind it, and for categories the estimator of each class."""

    estimator: JoinedEstimator
    judges: tuple[str, ...]
    classes: dict[str, JoinedEstimator]


def combine_judges(study: Study, choosing_on: Study | None = None) -> CombinedEstimator:
    """With too few labels for a model, or chances that are not known, it is the best one judge.

    That is the best on the labels of `choosing_on`, if some must take no part in a choice.
    """
    data, labelled = study.data, study.labelled_items
    several = len(study.judges) > 1 or study.covariates.log_length is not None
    n_units = len(np.unique(data.items.cluster[labelled]))
    enough = len(labelled) >= MIN_LABELS_FOR_MODEL and n_units >= MIN_CLUSTERS_FOR_MODEL
    if several and enough and study.sampling.probabilities_known:
        return _combined(study)
    best = study.judges[0]
    if len(study.judges) > 1:
        best = max(study.judges, key=lambda judge: concordance(choosing_on or study, judge))
    classes = {name: part.by_judge[best] for name, part in study.classes.items()}
    return CombinedEstimator(study.by_judge[best], (data.judges[best],), classes)


def concordance(study: Study, judge: int) -> float:
    """On how many outputs a judge follows the people, to put judges in order."""
    domains = [study.by_judge[judge].main.domain(agent).scored for agent in study.agents]
    return sum(_concordance(domain) * len(domain.items) for domain in domains)


def _concordance(domain: Domain) -> float:
    """The agreement or, across two scales, the correlation."""
    if domain.comparable:
        return domain.errors.agreement.value if domain.errors.agreement.defined else 0.0
    score, label = domain.score[domain.labelled], domain.label[domain.labelled]
    both_vary = domain.n_labelled and np.ptp(score) and np.ptp(label)
    return float(np.corrcoef(score, label)[0, 1]) if both_vary else 0.0


def _combined(study: Study) -> CombinedEstimator:
    names = tuple(study.data.judges[judge] for judge in study.judges)
    # Outputs that some judge failed on may be unlike the rest, so they form a stratum of their own.
    unscored = study.data.verdicts.unscored_by_any(study.judges)

    def estimator(part: Study, predicted: Floats, likeliest: Floats | None) -> JoinedEstimator:
        strata = None if likeliest is None else study.label_outcome.strata(likeliest)
        score = np.where(unscored, np.nan, predicted)
        return part.estimator(Predictor(part.label_outcome, score, strata, predicted))

    if not study.classes:
        return CombinedEstimator(estimator(study, _predictions(study), None), names, {})
    # Chances that add up to 1, in strata that all classes share, give shares that add up to 1.
    chances = np.array([_predictions(part) for part in study.classes.values()])
    chances = divide(chances, np.broadcast_to(chances.sum(axis=0), chances.shape))
    likeliest = np.where(unscored, np.nan, chances.argmax(axis=0))
    classes = {
        name: estimator(part, predicted, likeliest)
        for (name, part), predicted in zip(study.classes.items(), chances, strict=True)
    }
    return CombinedEstimator(study.by_judge[study.judges[0]], names, classes)


def _predictions(study: Study) -> Floats:
    """Every item's label as a model predicts it, without sight of its own unit's labels."""
    data, items = study.data, study.items
    predicted = np.full(len(data.items), np.nan)
    predicted[items] = cross_fitted_predictions(
        _signals(study),
        data.labels.merged[items],
        study.sampling.designs[0].design_weight[items],
        data.items.cluster[items],
        linear=study.label_outcome.continuous,
    )
    return predicted


def _signals(study: Study) -> Floats:
    """Each verdict; the length; and how the task went for all agents."""
    items, lengths = study.items, study.covariates.log_length
    scores = study.data.verdicts.score[study.judges][:, items]
    columns = [*scores, *([] if lengths is None else [lengths[items]])]
    signals = [_with_mean_for_missing(column) for column in columns]
    if not study.data.items.pairwise:
        task = study.data.items.task.codes[items]
        signals.append(mean_by(task, np.nan_to_num(scores, nan=0.5).mean(axis=0))[task])
    return np.array(signals).T


def _with_mean_for_missing(values: Floats) -> Floats:
    missing = np.isnan(values)
    if not missing.any():
        return values
    return np.where(missing, 0.0 if missing.all() else np.nanmean(values), values)
