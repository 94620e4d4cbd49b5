"""Model selection: cross-validate ensembles of judges, and choose the best within a budget.

The folds hold whole clusters. The choice is made again without each fold (nested
cross-validation), so that the reported agreement allows for it.

An **ensemble** is one judge, a jury, or a cascade: one or two judges first, and a more expensive
one where they are unsure.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations

import numpy as np

from judgecal.analysis.calibrate.model import (
    Features,
    Prediction,
    fit_stage,
    n_grades,
    predict,
    stage_probabilities,
)
from judgecal.data.outcomes.base import Outcome
from judgecal.formatting import format_dollars
from judgecal.messages import InputError
from judgecal.results.calibration import SetupFigures, Stage
from judgecal.stats.arrays import Floats, Ints, unique_inverse

N_FOLDS = 10
MAX_JURY = 3
"""The largest jury that is tried within a budget, other than that of all the judges."""
MAX_JUDGES_TO_CHOOSE_FROM = 8
ESCALATED_SHARES = (0.05, 0.1, 0.2, 0.3, 0.5)
"""A cascade is tried with each of these, and with the share that uses up the budget."""


@dataclass(frozen=True)
class Ensemble:
    """Some judges and, in a cascade, the one that `share` of the outputs then go to."""

    judges: tuple[str, ...]
    cost_per_1000: float | None
    then: str | None = None
    below: float = 0.0
    share: float = 0.0

    @property
    def all_judges(self) -> tuple[str, ...]:
        """The judges in the order of their calls."""
        return self.judges if self.then is None else (*self.judges, self.then)


class CrossValidation:
    """Models of the labels, fitted to all of them and to all but one fold of whole clusters.

    Args:
        features: Those of all the outputs.
        labelled: The positions of the labelled ones. `grade`, `weight` and `cluster` are theirs.
    """

    def __init__(
        self,
        features: Features,
        labelled: Ints,
        grade: Ints,
        weight: Floats,
        cluster: Ints,
        outcome: Outcome,
    ) -> None:
        self.features, self.labelled, self.outcome = features, labelled, outcome
        self.grade, self.weight = grade, weight / weight.mean()
        self.fold = unique_inverse(cluster)[1] % N_FOLDS
        self._of_labelled = {judge: each[labelled] for judge, each in features.items()}
        self._stage = cache(self._fit)
        self._jury_prediction = cache(self._predict_out_of_fold)

    def stages(self, ensemble: Ensemble, without_fold: int | None = None) -> tuple[Stage, ...]:
        """An ensemble's fitted models."""
        first = self._stage(ensemble.judges, without_fold)
        if ensemble.then is None:
            return (first,)
        second = self._stage(tuple(sorted(ensemble.all_judges)), without_fold)
        return first, replace(second, below=ensemble.below, share=ensemble.share)

    def on_all_outputs(self, ensemble: Ensemble, without_fold: int | None = None) -> Prediction:
        """An ensemble's prediction of every output."""
        return predict(self.stages(ensemble, without_fold), self.features, self.outcome)

    def out_of_fold(self, ensemble: Ensemble) -> Prediction:
        """Each label, as predicted by models that have not seen its fold."""
        first = self._jury_prediction(ensemble.judges)
        if ensemble.then is None:
            return first
        return first.then(self._jury_prediction(tuple(sorted(ensemble.all_judges))), ensemble.below)

    def figures(self, ensemble: Ensemble) -> SetupFigures:
        """An ensemble's cost and agreement."""
        agreement = np.average(self.out_of_fold(ensemble).grade == self.grade, weights=self.weight)
        return SetupFigures(
            ensemble.judges, ensemble.then, ensemble.cost_per_1000, float(agreement)
        )

    def choose(self, ensembles: Sequence[Ensemble]) -> tuple[Ensemble, list[Ensemble]]:
        """The best ensemble, and for each fold the one that is best without that fold's labels.

        The best has the lowest Brier score, which is less noisy than agreement. An unscored
        output counts as if every grade had a probability of zero.
        """
        truth = np.eye(n_grades(self.outcome))[self.grade]
        loss = np.empty((len(ensembles), N_FOLDS))
        for row, ensemble in enumerate(ensembles):
            errors = np.nan_to_num(self.out_of_fold(ensemble).by_grade) - truth
            loss[row] = np.bincount(self.fold, self.weight * (errors**2).sum(axis=1), N_FOLDS)
        total = loss.sum(axis=1)
        return ensembles[total.argmin()], [
            ensembles[i] for i in (total[:, None] - loss).argmin(axis=0)
        ]

    def _fit(self, judges: tuple[str, ...], without_fold: int | None) -> Stage:
        weight = np.where(self.fold == without_fold, 0, self.weight)
        return fit_stage(judges, self._of_labelled, self.grade, weight, self.outcome)

    def _predict_out_of_fold(self, judges: tuple[str, ...]) -> Prediction:
        by_grade = np.empty((len(self.grade), n_grades(self.outcome)))
        for fold in range(N_FOLDS):
            own = self.fold == fold
            by_grade[own] = stage_probabilities(self._stage(judges, fold), self._of_labelled)[own]
        return Prediction.of(by_grade, self.outcome)


def candidate_ensembles(
    validation: CrossValidation, costs: Mapping[str, float], budget: float
) -> list[Ensemble]:
    """The ensembles to compare, from the cheapest. Some may cost more than the budget."""
    if len(costs) > MAX_JUDGES_TO_CHOOSE_FROM:
        raise InputError(
            "`max_cost` chooses among at most {most} judges, and there are {n}. Name some with "
            "`judge`.",
            most=MAX_JUDGES_TO_CHOOSE_FROM,
            n=len(costs),
        )
    cheapest = min(costs, key=costs.__getitem__)
    if costs[cheapest] > budget:
        raise InputError(
            "`max_cost` is {budget} for 1,000 outputs, and the cheapest judge, {judge}, costs "
            "{cost}. Raise it.",
            budget=format_dollars(budget),
            judge=cheapest,
            cost=format_dollars(costs[cheapest]),
        )
    ensembles = []
    for size in sorted({*range(1, MAX_JURY + 1), len(costs)}):
        for judges in combinations(sorted(costs), size):
            jury = Ensemble(judges, sum(costs[judge] for judge in judges))
            ensembles.append(jury)
            if size < MAX_JURY:
                ensembles += _cascades(validation, jury, costs, budget)
    return sorted(ensembles, key=lambda ensemble: ensemble.cost_per_1000 or 0.0)


def _cascades(
    validation: CrossValidation, first: Ensemble, costs: Mapping[str, float], budget: float
) -> Iterator[Ensemble]:
    """The cascades that start with a jury. Outputs with equal probabilities stay together."""
    probability = validation.on_all_outputs(first).probability
    levels, counts = np.unique(probability[~np.isnan(probability)], return_counts=True)
    cuts, shares = (levels[:-1] + levels[1:]) / 2, counts.cumsum()[:-1] / len(probability)
    spent = first.cost_per_1000 or 0.0
    for then, cost in costs.items():
        if cost <= max(costs[judge] for judge in first.judges):
            continue
        wanted = [*ESCALATED_SHARES, (budget - spent) / cost]
        for cut in sorted({*(shares.searchsorted(wanted, "right") - 1)} - {-1}):
            share = float(shares[cut])
            yield Ensemble(first.judges, spent + share * cost, then, float(cuts[cut]), share)


def pareto_frontier(
    validation: CrossValidation, ensembles: Sequence[Ensemble]
) -> tuple[SetupFigures, ...]:
    """Of ensembles in order of cost, those that agree more than all before them."""
    best: list[SetupFigures] = []
    for figures in map(validation.figures, ensembles):
        if not best or figures.agreement > best[-1].agreement:
            best.append(figures)
    return tuple(best)
