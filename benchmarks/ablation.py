"""What each guard in the statistics buys: coverage and width with it and without, on equal draws.

A guard is a correction or a tuned constant that the standard methods do not dictate.
`REMOVALS` says how to take each one out. tests/analysis/test_guards.py describes each, in a test
that then fails. Those in `SIMULATIONS` shape an interval or an error rate, and are measured here
in the scenario that is hardest without them.
"""

from contextlib import ExitStack, contextmanager
from functools import cache, partial
from unittest import mock

import numpy as np
import pandas as pd

import judgecal
from benchmarks import choosing, claims, scenarios
from benchmarks.tables import Table, check_interval, repeat, run
from judgecal.analysis.audit import causes, pass_marks, status
from judgecal.data.outcomes import kinds
from judgecal.estimation import bounds, combined, domain, gaps, joint, metrics, task_differences
from judgecal.ingest import missing_verdicts
from judgecal.sampling import undeclared
from judgecal.stats import (
    changepoints,
    contrasts,
    intervals,
    means,
    paired,
    pooling,
    ranks,
    regression,
    reliability,
    variance,
)
from judgecal.stats.statistic import Statistic


class WithoutNoise(Statistic):
    """Stands in for `Statistic` in a module whose one use of `noise` is to be taken out."""

    @classmethod
    def noise(cls, sd):
        return Statistic(0.0)


def with_variance(change, combine=variance.combine_components):
    """Patches that pass every variance, with its labelled components, through `change`."""

    def changed(labelled, *others, **named):
        return change(combine(labelled, *others, **named), labelled)

    return [(module, "combine_components", changed) for module in (variance, contrasts)]


def uncapped(found, labelled):
    observed, pseudo = sum(c.observed for c in labelled), sum(c.pseudo for c in labelled)
    unbiased = sum(c.observed * (1 + variance.FITTED_MEANS / (c.dof + 1)) for c in labelled)
    return found._replace(floored=found.total - observed - pseudo + np.hypot(unbiased, pseudo))


def mean_label_with_plain_pseudo_rows(self):
    return self.sample.mean(self.sample.from_labels(self.label[self.labelled]), self._predicted)


def first_argument(first, *others):
    return first


REMOVALS = {
    # The variance
    "pseudo-counts": [(means, "PSEUDO_SD", 0.0)],
    "design effect": [(means, "_pseudo_row_weight", lambda row_weight, **_: 1.0 * row_weight)],
    "largest weight": [(means.PostStratifiedSample, "_largest_weight_ratio", lambda *_: 1.0)],
    "largest residual": [(domain.Domain, "_mean_label", mean_label_with_plain_pseudo_rows)],
    "pseudo-count for ties": [(Statistic, "with_pseudo_count", first_argument)],
    "pseudo-count for label noise": [(metrics, "Statistic", WithoutNoise)],
    "pseudo-count for slopes": [(regression, "PSEUDO_COUNT", 0.0)],
    "variance floor": [(Statistic, "with_variance_floor", first_argument)],
    "small-sample factor": [(means, "_small_sample_factor", lambda *_: 1.0)],
    "soft floor": with_variance(lambda found, _: found._replace(floored=found.total)),
    "fitted means": [(variance, "FITTED_MEANS", 0)],
    "cap on the soft floor": with_variance(uncapped),
    "leverage": [(joint, "with_hc2_correction", first_argument)],
    "unseen verdicts": [(joint, "Statistic", WithoutNoise)],
    "annotators' prior": [(reliability, "ANNOTATOR_PRIOR_SD", 1e-6)],
    # Intervals and tests
    "t ratio": [(intervals, "_t_ratio", lambda *_: 1.0)],
    "Jeffreys' limit": [(intervals, "FEW_EVENTS", 0)],
    "shift for ratios": [(Statistic, "_pseudo_count_shift", lambda _: 0.0)],
    "bias bound": with_variance(lambda found, _: found._replace(bias_bound=0 * found.bias_bound)),
    "one-directional errors": [
        (module, "one_directional_limits", lambda *_: (np.nan, np.nan))
        for module in (bounds, task_differences)
    ],
    "unseen extremes": [(paired, "clopper_pearson_upper", lambda *_: 0.0)],
    "permutation floor": [(paired.PairedDifferences, "_n_discordant", 1000)],
    "weak judge, drawn by label": [(domain, "YOUDEN_CONFIDENCE", 0.0)],
    "cross-validation": [(pass_marks, "CV_INFLATION", 1.0)],
    # Models
    "ridge penalty": [(regression, "RIDGE_PENALTY", 1e-3)],
    "screening": [(regression, "SCREENING_Z", 0.0)],
    "labels for a model": [(combined, "MIN_LABELS_FOR_MODEL", 0)],
    "labels for a slope": [(kinds, "MIN_LABELS_FOR_SLOPE", 0)],
    "units for a slope": [(regression, "MIN_SLOPE_UNITS", 2)],
    "squared bias in pooling": [(pooling, "BIAS_TO_VARIANCE", 0.0)],
    "shrunk leads": [(ranks, "LEAD_SHRINKAGE", 1.0)],
    # When a figure or a status is withheld
    "uncovered share": [(metrics, "MAX_UNCOVERED_SHARE", 1.0)],
    "double labels": [(metrics, "MIN_DOUBLE_LABELLED", 2)],
    "adjudicated labels": [(metrics, "ADJUDICATION_SHARE", 2.0)],
    "small overlap": [(gaps, "MIN_SHARED_FRACTION", 0.0)],
    "task shift": [(gaps, "TASK_SHIFT_CONFIDENCE", 1.0)],
    "unscored share": [(status, "MAX_UNSCORED_SHARE", 1.0)],
    "dropped rows": [(missing_verdicts, "MISSING_VERDICTS_CONFIDENCE", 1.0)],
    "undeclared draws": [(undeclared, "CENSUS_SHARE", 0.0)],
    "spread for stretch": [(causes, "MIN_SIGNAL_TO_NOISE", 0)],
    # The monitor
    "spread between periods": [(changepoints, "BETWEEN_PERIOD_SDS", np.full(48, 1e-9))],
    "spikes": [(changepoints, "SPIKE_RATIO", np.inf)],
    "rare events": [
        (
            changepoints,
            "_unit_variances",
            lambda s, fit=changepoints._unit_variances: (fit(s)[0], 1),
        )
    ],
}
"""For each guard, the attributes to replace: their owner, their name and the replacement."""


@contextmanager
def without(guard):
    """Take a guard out of the library for a while."""
    with ExitStack() as stack:
        for owner, name, replacement in REMOVALS[guard]:
            stack.enter_context(mock.patch.object(owner, name, replacement))
        yield


@cache
def audit_trial(name):
    """One draw of a coverage scenario."""
    scenario = (scenarios.SIMULATED | scenarios.REAL | scenarios.REAL_OTHER_KINDS)[name]
    return partial(scenarios.trial, scenario, scenario.truth())


def scenario(name, *quantities):
    return name, lambda: audit_trial(name), quantities


def false_claim(name):
    """The share of draws in which a false claim is avoided takes the place of coverage."""

    def trial(rng):
        return {("claim",): (not claims.CLAIMS[name].happens(rng), np.nan)}

    return name, lambda: trial, ["claim"]


def clustered_rate_trial(rng):
    cluster = np.arange(8).repeat(25)
    passed = rng.random(len(cluster)) < rng.beta(3, 3, 8)[cluster]
    rate = means.WeightedRows(cluster, np.ones(len(cluster))).mean(passed.astype(float))
    return {("rate",): check_interval(rate.confidence_interval(0.95, intervals.PROPORTION), 0.5)}


def rare_ties_trial(rng):
    label = rng.choice(["a", "b", "tie"], 600, p=[0.45, 0.49, 0.06])
    verdict = np.where(label == "tie", "a", label)
    table = pd.DataFrame({"task": range(600), "agent_a": "x", "agent_b": "y", "verdict": verdict})
    audit = judgecal.audit(table.assign(label=pd.Series(label[:40])), labels_drawn="random")
    return {("ties",): check_interval(audit.judges[0].gaps[0].head_to_head.corrected.ties, 0.06)}


def pass_mark_trial(rng):
    return {("agreement", name): claim for name, claim in choosing.pass_mark(rng).items()}


HANNA = "hanna, coherence, 30 prompts"
NEAR_90 = "25 labels on the same tasks, near 0.9"
SIMULATIONS = {
    "pseudo-counts": scenario(NEAR_90, "rate", "gap"),
    "design effect": scenario("5 identical runs a task, 25 tasks labelled", "rate", "s", "f"),
    "largest weight": scenario("by another judge's verdict, pass rates near 0.9", "rate", "s"),
    "largest residual": scenario("scores with rare large misses", "rate", "gap"),
    "pseudo-count for ties": ("6% ties, 40 labels", lambda: rare_ties_trial, ["ties"]),
    "pseudo-count for label noise": false_claim("noisy labels, 15 given twice: tilted"),
    "small-sample factor": ("8 clusters of 25", lambda: clustered_rate_trial, ["rate"]),
    "soft floor": scenario(NEAR_90, "gap", "tilt"),
    "fitted means": scenario(HANNA, "f", "tilt"),
    "cap on the soft floor": scenario(HANNA, "f", "tilt"),
    "leverage": scenario(HANNA, "f", "tilt"),
    "unseen verdicts": scenario(HANNA, "s", "f"),
    "t ratio": scenario("40 unequal clusters, 10 labelled, a useless judge", "rate"),
    "Jeffreys' limit": scenario("a nearly perfect judge, 25 labels", "s", "f"),
    "shift for ratios": scenario(NEAR_90, "s"),
    "one-directional errors": false_claim(
        "near copy, worse by just the margin, 150 labels, passes"
    ),
    "cross-validation": ("a picked pass mark", lambda: pass_mark_trial, ["agreement"]),
    "screening": scenario("10 judges, of which 8 are noise", "gap"),
}
"""For each guard: the name of its scenario, what makes its trial, and the quantities to show."""


def simulate(trial, draws):
    """Each estimate's coverage and mean width, indexed by its quantity."""
    trials = repeat(trial, draws)
    rows = [(key[0], str(key), *found) for each in trials for key, found in each.items()]
    table = pd.DataFrame(rows, columns=["quantity", "estimate", "covered", "width"])
    return table.groupby(["quantity", "estimate"]).mean()


with_all_guards = cache(simulate)


def guard_row(guard, draws):
    """The lowest coverage of each quantity with the guard and without, and the ratio of widths."""
    name, make_trial, quantities = SIMULATIONS[guard]
    kept = with_all_guards(make_trial(), draws)
    with without(guard):
        removed = simulate(make_trial(), draws)
    changes = [
        f"{each} {kept['covered'][each].min():.1%} → {removed['covered'][each].min():.1%}"
        for each in quantities
    ]
    ratio = (removed["width"] / kept["width"])[list(quantities)].mean()
    return {
        "Scenario": name,
        "Coverage with it → without": ", ".join(changes),
        "Width without ÷ with": "" if np.isnan(ratio) else f"{ratio:.2f}",
    }


if __name__ == "__main__":
    run(Table("Guard", SIMULATIONS, guard_row), draws=500)
