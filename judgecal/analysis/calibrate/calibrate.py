"""`judgecal.calibrate`: fit a calibrated judge to people's labels, and cross-validate it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import scipy

from judgecal.analysis.audit.judge_selection import cost_per_1000
from judgecal.analysis.calibrate import model
from judgecal.analysis.calibrate.compatibility import verdict_subject
from judgecal.analysis.calibrate.model import Prediction
from judgecal.analysis.calibrate.model_selection import (
    CrossValidation,
    Ensemble,
    candidate_ensembles,
    pareto_frontier,
)
from judgecal.analysis.calibrate.shift import verdict_profile
from judgecal.analysis.calibrate.threshold import (
    RankedLabels,
    RankedOutputs,
    select_threshold,
    steps_by_rank,
)
from judgecal.checks import (
    check_choice,
    parse_confidence,
    parse_proportion,
    select_names,
)
from judgecal.data.dataset import with_holdout
from judgecal.data.options import PartsOf, Rollup, stated_options
from judgecal.data.outcomes.base import Outcome
from judgecal.estimation.combined import MIN_CLUSTERS_FOR_MODEL, MIN_LABELS_FOR_MODEL
from judgecal.estimation.domain import Predictor
from judgecal.estimation.metrics import estimate_all
from judgecal.estimation.study import Study, select_agents_and_pairs
from judgecal.ingest.datasets import datasets_from, infer_table_outcomes, only_criterion
from judgecal.ingest.inputs import EarlierSources, VerdictSources, read_inputs
from judgecal.ingest.project import ProjectSource
from judgecal.ingest.tables import TableSource
from judgecal.io.table import as_text
from judgecal.messages import InputError, Message, Notice, count, listing, quoted
from judgecal.results.calibration import (
    CalibratedAgent,
    Calibration,
    ReliabilityBin,
    SetupFigures,
)
from judgecal.results.graded import outcome_fields
from judgecal.results.provenance import recorded
from judgecal.stats.arrays import Bools, Floats, Ints, divide, sum_by, unique_inverse
from judgecal.stats.exact import zero_failure_sample_size
from judgecal.stats.intervals import DIFFERENCE, PROPORTION, SIGNED_RANGE
from judgecal.stats.means import WeightedRows

RELIABILITY_EDGES = (0.6, 0.7, 0.8, 0.9, 0.95)
UNINFORMATIVE = "the verdicts are not shown to tell one label from another"
UNCLEAR_DRAW = Message(
    "it is unclear how the labelled outputs were chosen. State that with `labels_drawn`, or draw "
    "them with sample"
)


@recorded("verdicts", "labels", "outputs", "earlier")
def calibrate(
    verdicts: VerdictSources,
    labels: TableSource | None = None,
    *,
    min_agreement: float | str | None = None,
    each_agent: bool = False,
    max_cost: float | str | None = None,
    cost: Mapping[str, float | str] | None = None,
    judge: str | Sequence[str] | None = None,
    agent: str | Sequence[str] | None = None,
    outputs: TableSource | None = None,
    earlier: EarlierSources = None,
    split: Literal["tune", "all"] | None = None,
    holdout: float | str | None = None,
    confidence: float | str = 0.95,
    criterion: str | None = None,
    higher_is: str | Mapping[str, str] | None = None,
    scale: str | Sequence[float] | None = None,
    label_scale: str | Sequence[float] | None = None,
    pass_at: float | Literal["auto"] | None = None,
    label_pass_at: float | None = None,
    categories: str | Sequence[str] | None = None,
    value: Mapping[str, str | float] | None = None,
    rollup: Rollup | None = None,
    parts_of: PartsOf | None = None,
    labels_drawn: str | None = None,
    drawn_by: str | None = None,
    finite_population: bool | None = None,
    project: ProjectSource | None = None,
) -> Calibration:
    """Fit one calibrated judge to the labels, from the verdicts of one judge or several.

    It takes pass/fail, categories, pairs, and scores with `pass_at`. It also uses repeats, both
    orders of a pair, and the columns `confidence`, `verdict_probability` and `expected_score`.

    Args:
        verdicts: The judges' verdicts: a path or a DataFrame, or several.
        labels: People's labels. Without it, the `label` column of `verdicts` is used.
        min_agreement: Let the judge decide alone only where it is shown to agree with people at
            least this often. The promise is for the labelled agents together.
        each_agent: Promise `min_agreement` for each agent, which takes more labels.
        max_cost: Choose the best set-up that costs at most so many dollars for 1,000 outputs.
        cost: By judge, the dollars for 1,000 outputs, if the verdicts have no `judge_cost`.
        judge: Use only these judges.
        agent: Use only these agents.
        outputs: The texts, to match labels by.
        split: `all` to use the held-out labels too. By default they are left for the last check.
        holdout: The share of tasks to hold out, if the labels have no `split` column.
        confidence: The level of the promise, and of every interval.

    Returns:
        A `Calibration`. Give it, or its JSON, to `route`.

    Raises:
        InputError: If a table or a setting cannot be used, or there are too few labels.

    References:
        Angelopoulos, Bates, Candès, Jordan and Lei (2021), Learn then Test. Jung, Brahman and
        Choi (2024), Trust or Escalate. Wiens (2003), for the fallback procedure.

    Example:
        >>> grades = ["pass", "fail"] * 50
        >>> table = pd.DataFrame({"task": range(100), "verdict": grades, "label": grades})
        >>> judgecal.calibrate(table, min_agreement="90%").promise.overall.share
        1.0
    """
    options = stated_options(locals())
    level = parse_confidence(confidence)
    check_choice(split, "`split`", ("tune", "all"))
    target = None
    if min_agreement is not None:
        target = parse_proportion(min_agreement, "`min_agreement`", 0.5, 0.9999)
    elif each_agent:
        raise InputError("`each_agent` goes with `min_agreement`. Add that, or leave it out.")
    budget = None if max_cost is None else _parse_dollars(max_cost, "`max_cost`")

    inputs = read_inputs(verdicts, labels, earlier=earlier, outputs=outputs)
    model.require_whole_outputs(inputs.verdicts)
    data = with_holdout(only_criterion(datasets_from(inputs, options, judge)), holdout)
    whole = Study.from_options(
        data, *select_agents_and_pairs(data, agent, None), judge, options, level
    )
    study = whole.in_split("tune") if data.labels.held_out.any() and split != "all" else whole
    n_held_out = len(whole.labelled_items) - len(study.labelled_items)
    study = study.without_examples(study.judges)
    _check_study(study, target)

    score_scale = None
    if data.pass_at is not None:
        as_read = infer_table_outcomes(data.items.table, options, judge)
        score_scale = as_read[data.criterion][0].scale
    costs = _costs(study, cost or {}, are_needed=budget is not None)
    judges = {
        data.judges[code]: model.describe_judge(
            data, code, costs.get(data.judges[code]), has_scores=score_scale is not None
        )
        for code in study.judges
    }
    sample = _Sample(study)
    features = {n: model.judge_features(data, each)[study.items] for n, each in judges.items()}
    validation = sample.cross_validation(features)
    if budget is None:
        ensembles = [
            Ensemble(tuple(judges), sum(costs.values()) if len(costs) == len(judges) else None)
        ]
    else:
        ensembles = candidate_ensembles(validation, costs, budget)
    affordable = [s for s in ensembles if budget is None or (s.cost_per_1000 or 0.0) <= budget]
    chosen, by_fold = validation.choose(affordable)
    fit = _Fit.of(sample, validation, chosen, by_fold)

    promise, threshold, below_target = None, None, list[str]()
    if target is not None:
        promise, step, below_target = select_threshold(
            fit.ranked_outputs,
            sample.labelled_agents,
            _verdict_grades(study.label_outcome),
            target=target,
            confidence=level,
            each_agent=bool(each_agent),
            withheld=fit.reason_to_withhold(),
        )
        if step:
            threshold = float(fit.final.probability[fit.ranked_outputs.step <= step].min())
    stages = validation.stages(chosen)
    result = Calibration(
        **outcome_fields(study.label_outcome, study.verdict_outcome),
        criterion=data.criterion,
        pass_at=data.pass_at,
        score_scale=score_scale,
        value={as_text(word): as_text(to) for word, to in (options.get("value") or {}).items()},
        verdict_subject=verdict_subject(data),
        confidence=level,
        labels_drawn=study.sampling.method,
        label_source=data.labels.source,
        n_labelled=len(study.labelled_items),
        n_held_out=n_held_out,
        judges=tuple(judges[name] for name in chosen.all_judges),
        stages=stages,
        threshold=0.0 if target is None else threshold,
        **fit.agreement_fields(costs),
        **fit.probability_fields(),
        agents=tuple(fit.agents(below_target, stages[0].judges)),
        promise=promise,
        max_cost=budget,
        cost_per_1000=chosen.cost_per_1000,
        frontier=() if budget is None else pareto_frontier(validation, ensembles),
        warnings=(*data.notices, *study.sampling.notices, *_warnings(fit, chosen)),
        fitted_on=tuple(sorted(model.item_checksums(data.items)[study.labelled_items].tolist())),
    )
    return replace(result, fingerprint=result.expected_fingerprint())


def _parse_dollars(value: float | str, name: str) -> float:
    try:
        dollars = float(str(value).strip().removeprefix("$"))
    except ValueError:
        dollars = np.nan
    if not 0 <= dollars < np.inf:
        raise InputError(
            "{name} is {value}. Give the dollars for 1,000 outputs, as in 2.50.",
            name=Message(name),
            value=quoted(value),
        )
    return dollars


def _costs(
    study: Study, stated: Mapping[str, float | str], *, are_needed: bool
) -> dict[str, float]:
    """The dollars for 1,000 outputs of each judge whose cost is stated or recorded."""
    names, costs = study.data.judges, {}
    select_names(names, list(stated), "judge")
    for code in study.judges:
        if names[code] in stated:
            costs[names[code]] = _parse_dollars(stated[names[code]], "`cost`")
        elif (recorded_cost := cost_per_1000(study, code)) is not None:
            costs[names[code]] = recorded_cost
        elif are_needed:
            raise InputError(
                "`max_cost` needs each judge's cost, and the verdicts have none for {judge}. Give "
                "its dollars for 1,000 outputs with `cost={{'JUDGE': 'DOLLARS'}}`.",
                judge=quoted(names[code]),
            )
    return costs


def _check_study(study: Study, target: float | None) -> None:
    """Raise an error unless the labels are enough, and of a kind that can be predicted."""
    clusters = study.design.clusters(study.labelled_items)
    if len(clusters) < MIN_LABELS_FOR_MODEL or len(np.unique(clusters)) < MIN_CLUSTERS_FOR_MODEL:
        for_promise = Message("")
        if target is not None:
            for_promise = Message(
                " `min_agreement` takes {n:,} even if the judge never errs.",
                n=max(zero_failure_sample_size(1 - target, study.confidence), MIN_LABELS_FOR_MODEL),
            )
        raise InputError(
            "A calibration needs {labels} labels on {units} {unit}s, and has {n} on {n_units}, "
            "apart from any that are held out.{for_promise} Draw more with sample.",
            labels=MIN_LABELS_FOR_MODEL,
            units=MIN_CLUSTERS_FOR_MODEL,
            unit="cluster" if "cluster" in study.data.items.table else "task",
            n=len(clusters),
            n_units=len(np.unique(clusters)),
            for_promise=for_promise,
        )
    if study.verdict_outcome.continuous:
        raise InputError(
            "The verdicts are scores. Say which pass with `pass_at`: the calibration then uses the "
            "whole score. If each score is a class of its own, list them with `categories`."
        )
    if study.label_outcome.continuous:
        raise InputError("The labels are scores. Say which pass with `label_pass_at`.")
    if not study.data.same_outcome:
        raise InputError(
            "The judge gives {verdicts}, and people {labels}. Make them alike with `value`.",
            verdicts=study.verdict_outcome.style.description,
            labels=study.label_outcome.style.description,
        )
    if study.sampling.method == "by-label":
        raise InputError(
            "Labels that were drawn by label do not show how likely a pass is. Draw some with "
            "sample."
        )


def _verdict_grades(outcome: Outcome) -> dict[str, int]:
    """The verdicts that get figures of their own. Which agent of a pair comes first is chance."""
    if outcome.binary:
        return {outcome.format_value(1.0): 2, outcome.format_value(0.0): 0}
    return {name: code for code, name in enumerate(outcome.categories)}


@dataclass(frozen=True, eq=False)
class _Sample:
    """A study's outputs and its labels' weights. Each array has an entry for each such output."""

    study: Study

    @cached_property
    def grade(self) -> Ints:
        """The label's grade, which means nothing where there is no label."""
        return self.study.label_outcome.strata(self.study.data.labels.merged[self.study.items])

    @cached_property
    def is_labelled(self) -> Bools:
        has_weight = self._design_weight * self.item_weight > 0
        return self.study.data.labelled[self.study.items] & has_weight

    @cached_property
    def is_drawn(self) -> Bools:
        """Which outputs have a label, or were skipped."""
        skipped = np.isin(self.study.items, self.study.data.labels.skipped)
        return self.is_labelled | (skipped & (self.weight > 0) & self.is_eligible)

    @cached_property
    def in_frame(self) -> Bools:
        return ~np.isnan(self.weight)

    @cached_property
    def weight(self) -> Floats:
        """The design weight, post-stratified: agents may have been labelled at different rates."""
        series = unique_inverse(self.study.data.items.series[self.study.items])[1]
        covered = sum_by(series, ~np.isnan(self._design_weight))
        represented = sum_by(series, np.where(self.is_labelled, self._design_weight, 0))
        weight: Floats = self._design_weight * divide(covered, represented)[series]
        return weight * self.item_weight

    @cached_property
    def item_weight(self) -> Floats:
        """The weight that the table states, or 1."""
        return self.study.design.item_weight[self.study.items]

    def rows(self, positions: Ints) -> WeightedRows:
        """Some labelled outputs, to average over."""
        return self.study.design.sampled_rows(self.study.items[positions], self.weight[positions])

    @cached_property
    def _design_weight(self) -> Floats:
        return self.study.design.design_weight[self.study.items]

    @cached_property
    def agents(self) -> dict[str, Bools]:
        """For each agent, which outputs involve it."""
        study = self.study
        sides = np.array([side.codes[study.items] for side in study.data.items.sides])
        return {study.data.agents[code]: (sides == code).any(axis=0) for code in np.unique(sides)}

    @cached_property
    def labelled_agents(self) -> dict[str, Bools]:
        return {name: own for name, own in self.agents.items() if self.is_labelled[own].any()}

    @cached_property
    def is_eligible(self) -> Bools:
        """Which outputs involve no agent that lacks labels."""
        eligible = np.ones(len(self.grade), bool)
        for name in self.agents.keys() - self.labelled_agents.keys():
            eligible &= ~self.agents[name]
        return eligible

    @property
    def uncovered_share(self) -> float:
        """The share of outputs that had no chance of a label, and cannot be identified."""
        study, total = self.study, 0.0
        for name, own in self.labelled_agents.items():
            unjudged = study.data.labels.unjudged_share.get(study.data.agents.index(name), 0.0)
            labelled = np.flatnonzero(self.is_labelled[own])
            total += own.sum() * study.design.uncovered_share(study.items[own], labelled, unjudged)
        return total / len(study.data.items.sides) / len(study.items)

    def cross_validation(self, features: model.Features) -> CrossValidation:
        rows = np.flatnonzero(self.is_labelled)
        clusters = self.study.design.clusters(self.study.items[rows])
        return CrossValidation(
            features, rows, self.grade[rows], self.weight[rows], clusters, self.study.label_outcome
        )


@dataclass(frozen=True, eq=False)
class _Fit:
    """The chosen ensemble's predictions of every output.

    Attributes:
        final: By the model of all the labels.
        out_of_fold: The same, but a labelled output's is by the ensemble and models that were
            chosen and fitted without its fold.
    """

    sample: _Sample
    validation: CrossValidation
    final: Prediction
    out_of_fold: Prediction
    ranked_outputs: RankedOutputs

    @classmethod
    def of(
        cls,
        sample: _Sample,
        validation: CrossValidation,
        chosen: Ensemble,
        by_fold: Sequence[Ensemble],
    ) -> "_Fit":
        final = validation.on_all_outputs(chosen)
        step = steps_by_rank(final.probability, sample.is_eligible)
        by_grade, out_of_fold_step = final.by_grade.copy(), step.copy()
        for fold, ensemble in enumerate(by_fold):
            own = validation.labelled[validation.fold == fold]
            prediction = validation.on_all_outputs(ensemble, fold)
            by_grade[own] = prediction.by_grade[own]
            out_of_fold_step[own] = steps_by_rank(prediction.probability, sample.is_eligible)[own]
        out_of_fold, drawn = (
            Prediction.of(by_grade, validation.outcome),
            np.flatnonzero(sample.is_drawn),
        )

        def ranked(prediction: Prediction, step: Ints) -> RankedLabels:
            agrees = np.where(sample.is_labelled, prediction.grade == sample.grade, np.nan)
            return RankedLabels(step, agrees).take(drawn)

        ranked_outputs = RankedOutputs(
            step=step,
            grade=final.grade,
            item_weight=sample.item_weight,
            in_frame=sample.in_frame,
            uncovered_share=sample.uncovered_share,
            sample=drawn,
            weight=sample.weight[drawn],
            cluster=sample.study.design.clusters(sample.study.items[drawn]),
            cross_validated=ranked(out_of_fold, out_of_fold_step),
            fitted=ranked(final, step),
        )
        return cls(sample, validation, final, out_of_fold, ranked_outputs)

    def reason_to_withhold(self) -> str | None:
        """Why nothing can be promised, if so.

        Where nearly all outputs pass, a useless judge would reach the agreement by passing them
        all. So some grade's probability must be higher where people give it (Mann and Whitney).
        """
        study, validation = self.sample.study, self.validation
        if not study.sampling.is_clear:
            return UNCLEAR_DRAW
        scored = self.out_of_fold.grade[validation.labelled] >= 0
        by_grade, grade = (
            self.out_of_fold.by_grade[validation.labelled[scored]],
            validation.grade[scored],
        )
        p_values = [
            scipy.stats.mannwhitneyu(p[grade == g], p[grade != g], alternative="greater").pvalue
            for g, p in enumerate(by_grade.T)
            if (grade == g).any() and (grade != g).any()
        ]
        is_informative = p_values and min(p_values) * len(p_values) < 1 - study.confidence
        return None if is_informative else UNINFORMATIVE

    def agreement_fields(self, costs: Mapping[str, float]) -> dict[str, Any]:
        """The calibrated judge's agreement beside that of each judge's own verdicts."""
        study, validation = self.sample.study, self.validation
        rows, level = self.sample.rows(validation.labelled), study.confidence
        scores = study.data.verdicts.score[:, study.items[validation.labelled]]
        agrees = {
            study.data.judges[j]: 1.0 * (study.label_outcome.strata(scores[j]) == validation.grade)
            for j in study.judges
        }
        singles = [
            SetupFigures((name,), None, costs.get(name), float(rows.weight @ each))
            for name, each in agrees.items()
        ]
        [best] = max(singles, key=lambda each: each.agreement).judges
        calibrated = 1.0 * (self.out_of_fold.grade[validation.labelled] == validation.grade)
        return {
            "agreement": rows.mean(calibrated).confidence_interval(level, PROPORTION),
            "best_judge": best,
            "best_judge_agreement": rows.mean(agrees[best]).confidence_interval(level, PROPORTION),
            "gain": rows.mean(calibrated - agrees[best], SIGNED_RANGE).confidence_interval(
                level, DIFFERENCE
            ),
            "single_judges": tuple(singles),
        }

    def probability_fields(self) -> dict[str, Any]:
        """How good the probabilities are, on the labelled outputs that have one."""
        from sklearn.metrics import brier_score_loss, roc_auc_score

        validation = self.validation
        scored = self.out_of_fold.grade[validation.labelled] >= 0
        if not scored.any():
            raise InputError(
                "No labelled output was scored by all the judges. Choose some with `judge`."
            )
        rows, grade = validation.labelled[scored], validation.grade[scored]
        weight = validation.weight[scored]
        one_vs_rest = [(grade == g, p) for g, p in enumerate(self.out_of_fold.by_grade[rows].T)]
        briers = [brier_score_loss(y, p, sample_weight=weight) for y, p in one_vs_rest]
        if validation.outcome.binary:
            one_vs_rest = one_vs_rest[2:]
        aucs = [
            roc_auc_score(y, p, sample_weight=weight) for y, p in one_vs_rest if 0 < y.mean() < 1
        ]

        probability, agrees = (
            self.out_of_fold.probability[rows],
            self.out_of_fold.grade[rows] == grade,
        )
        band, bins = np.digitize(probability, RELIABILITY_EDGES), []
        for own in (band == each for each in np.unique(band)):
            in_bin = self.sample.rows(rows[own])
            agreement = in_bin.mean(1.0 * agrees[own]).confidence_interval(
                self.sample.study.confidence, PROPORTION
            )
            mean_probability = float(in_bin.weight @ probability[own])
            bins.append(ReliabilityBin(mean_probability, int(own.sum()), agreement))
        return {
            "brier": float(sum(briers) / 2),
            "auc": float(np.mean(aucs)) if aucs else None,
            "reliability": tuple(bins),
        }

    def agents(
        self, below_target: Sequence[str], first_judges: Sequence[str]
    ) -> Iterator[CalibratedAgent]:
        """Each agent's record. The judge decides nothing for those `below_target`."""
        sample, study = self.sample, self.sample.study
        score = np.full(len(study.data.items), np.nan)
        score[study.items] = np.where(
            self.out_of_fold.grade < 0, np.nan, self.out_of_fold.grade / 2
        )
        for name, own in sample.agents.items():
            has_labels, rates = name in sample.labelled_agents, {}
            if has_labels and study.label_outcome.binary:
                estimators = study.estimator(Predictor(study.label_outcome, score)).by_design
                domains = [each.domain(study.data.agents.index(name)) for each in estimators]
                rates = estimate_all(domains, study.confidence)
            yield CalibratedAgent(
                agent=name,
                n_labelled=int(sample.is_labelled[own].sum()),
                share=float(own[sample.is_eligible].mean()),
                has_judge_route=has_labels and name not in below_target,
                s=rates.get("s"),
                f=rates.get("f"),
                profile=verdict_profile(
                    self.validation.features, first_judges, own, study.label_outcome
                ),
            )


def _warnings(fit: _Fit, chosen: Ensemble) -> Iterator[Notice]:
    sample, features = fit.sample, fit.validation.features
    if unlabelled := [name for name in sample.agents if name not in sample.labelled_agents]:
        message = Message(
            "No labels for {agents}. A judge errs differently on each agent, so all those outputs "
            "go to a person.",
            agents=listing(unlabelled),
        )
        yield Notice("no_labels", message)
    if n_unscored := int((fit.final.grade < 0).sum()):
        message = Message(
            "Unscored, and so left to a person: {outputs}. Most lack a full verdict from {judge}.",
            outputs=count(n_unscored, "output"),
            judge=max(chosen.all_judges, key=lambda name: np.isnan(features[name]).mean()),
        )
        yield Notice("unscored", message)
