"""A test for each guard: a correction or constant that the standard methods do not dictate.

Each test runs twice: it must pass as the library is, and fail with its guard taken out.
benchmarks/ablation.py takes the guards out, and measures what they do to coverage and width.
"""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import judgecal
from benchmarks import worlds
from benchmarks.ablation import REMOVALS, SIMULATIONS, without
from benchmarks.scenarios import SIMULATED
from judgecal.stats import changepoints, ranks
from judgecal.stats.intervals import PROPORTION, proportion_interval
from judgecal.stats.means import PostStratifiedSample, WeightedRows
from judgecal.stats.paired import PairedDifferences
from judgecal.stats.pooling import precision_weight
from judgecal.stats.regression import clustered_slope, cross_fitted_predictions
from tests.helpers import graded

TEST_OF_GUARD = {}


def guard(name):
    """Mark a test as the one that fails without this guard."""

    def register(test):
        TEST_OF_GUARD[name] = test
        return test

    return register


def audit(*tables, **options):
    return judgecal.audit(*tables, **{"labels_drawn": "random", **options})


def judge_of(*tables, **options):
    return audit(*tables, **options).judges[0]


def agent_of(*tables, **options):
    return judge_of(*tables, **options).agents[0]


def scores(verdicts, labels):
    """One agent's scores from 1 to 5, of which the first few have labels."""
    table = pd.DataFrame({"task": range(len(verdicts)), "verdict": verdicts})
    return table.assign(label=pd.Series(labels))


def mean_of(values, unit=None):
    unit = np.arange(len(values)) if unit is None else unit
    return WeightedRows(unit, np.ones(len(values))).mean(np.array(values, float))


def differences(values):
    return PairedDifferences(np.array(values, float), np.arange(len(values)))


# The variance


@guard("pseudo-counts")
def test_labels_that_all_agree():
    """Half a pass and half a fail in each stratum's variance, as a few labels often all agree."""
    perfect = {"pp": 20, "ff": 5, "p-": 4000, "f-": 1000}
    assert audit(graded(a=perfect, b=perfect)).gaps[0].corrected.width > 0.1


@guard("design effect")
def test_identical_runs():
    """A pseudo-row weighs up to a whole cluster: five runs that agree may be one observation."""
    rate = mean_of([1] * 50, unit=np.arange(10).repeat(5)).confidence_interval(0.95, PROPORTION)
    assert rate.low == approx(proportion_interval(10, 10, 0.95).low)


@guard("largest weight")
def test_rarely_drawn_rows():
    """A pseudo-row has its stratum's largest weight: rarely drawn errors may be unseen."""
    # Half of the rows have 50 labels, and the other half none: each had a chance of 1 in 500.
    weight = np.repeat([10.0, 500.0], 500)
    label = np.where(np.arange(1000) < 50, 1.0, np.nan)
    rows = WeightedRows(np.arange(1000), np.ones(1000))
    sample = PostStratifiedSample(rows, np.zeros(1000, int), label, weight)
    rate = sample.mean(sample.from_labels(np.ones(50))).confidence_interval(0.95, PROPORTION)
    assert rate.low < 0.5


@guard("largest residual")
def test_scores_with_no_miss():
    """For scores, pseudo-rows are the largest possible misses."""
    # 60 exact scores leave a fair chance that 3% of outputs are off by the whole range of 4.
    verdicts = np.tile([1, 2, 3, 4, 5], 1000)
    rate = agent_of(scores(verdicts, verdicts[:60]), scale="1-5").corrected
    assert rate.low < 3 - 0.03 * 4


@guard("pseudo-count for ties")
def test_no_tie_among_the_labels():
    """Half a tie in the variance of the share of ties, as the pseudo-rows are a win and a loss."""
    verdict = pd.Series(["a", "b"] * 200)
    table = pd.DataFrame({"task": range(400), "agent_a": "x", "agent_b": "y", "verdict": verdict})
    [gap] = judge_of(table.assign(label=verdict[:40])).gaps
    assert gap.head_to_head.corrected.ties.high > 0.05


@guard("pseudo-count for label noise")
def test_a_few_second_labels_that_agree():
    """The labels' noise gets a further error, since two votes differ rarely but by much."""
    # A perfect judge, and labels of which a tenth are wrong. None of those was labelled twice.
    a, b = {"pp": 540, "pf": 60, "ff": 810, "fp": 90}, {"pp": 945, "pf": 105, "ff": 405, "fp": 45}
    table = graded(a=a, b=b).assign(annotator="one")
    second = table.groupby("agent").head(15).assign(annotator="two")
    assert judge_of(pd.concat([table, second])).gaps[0].favours is None


@guard("pseudo-count for slopes")
def test_a_perfect_fit():
    """Half a residual of 1 in the variance of a slope on length.

    Without it: a perfect fit has zero width.
    """
    x = np.linspace(-1, 1, 20)
    assert clustered_slope(x, 0 * x, np.ones(20), np.arange(20), 1).variance.total > 0


@guard("variance floor")
def test_a_judge_that_passes_everything():
    """The variance of `n` agreeing trials, where pseudo-counts cancel in a ratio.

    Without it: `s` and `f` have zero width if the judge passes everything.
    """
    # With one labelled fail in 25, rounding leaves a variance that is not exactly zero.
    assert agent_of(graded(a={"pf": 1, "pp": 24, "p-": 2975})).f.width > 0.01


@guard("small-sample factor")
def test_few_clusters():
    """Without the usual correction for few clusters, the standard error is too low."""
    shares = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
    rate = mean_of(shares.repeat(200), unit=np.arange(5).repeat(200))
    assert np.linalg.norm(rate.influence) == approx(stats.sem(shares), rel=0.001)


def gap_and_rates(**counts):
    """Two agents with these counts, labelled on different tasks."""
    table = graded(a=counts, b=counts)
    table["task"] += table["agent"]
    result = audit(table)
    return result.gaps[0].corrected, np.hypot(*(agent.corrected.se for agent in result.agents))


@guard("soft floor")
def test_a_good_judges_gap():
    """In a t interval the pseudo-counts are a floor, or they would outweigh a few real errors."""
    gap, se_of_rates = gap_and_rates(**{"pp": 29, "pf": 1, "ff": 30, "p-": 2000, "f-": 2000})
    assert gap.se < 0.9 * se_of_rates


@guard("fitted means")
def test_a_poor_judges_gap():
    """The soft floor has Bessel's correction for two fitted stratum means."""
    counts = {"pp": 3, "pf": 3, "fp": 3, "ff": 3, "p-": 2000, "f-": 2000}
    unbiased_variance = 2 * 2 * 0.5**2 * np.var([0, 1] * 3, ddof=1) / 6
    assert gap_and_rates(**counts)[0].se >= 0.98 * np.sqrt(unbiased_variance)


@guard("cap on the soft floor")
def test_a_gap_from_very_few_labels():
    """The soft floor is at most the full variance, as Bessel's correction is large here."""
    gap, se_of_rates = gap_and_rates(**{"pp": 3, "pf": 3, "p-": 2000})
    assert gap.se <= se_of_rates + 1e-9


@guard("leverage")
def test_a_slope_that_two_labels_carry():
    """HC2 errors and fewer degrees of freedom for a score's slope. Leverage is capped at 0.9."""
    labels = [1, 1, *[4, 5] * 14]
    verdicts = [1, 3, *[4, 5] * 14]
    slope = agent_of(scores(verdicts, labels), scale="1-5").s_minus_f
    assert slope.width > 2.5 * 1.96 * slope.se


@guard("unseen verdicts")
def test_labels_that_miss_the_judges_extremes():
    """Variance of the scores that the labelled outputs do not show adds to the slope's error."""
    labels = [2, 3, 4] * 10
    verdicts = [3] * 29 + [4] + [1, 5] * 50
    assert agent_of(scores(verdicts, labels), scale="1-5").s_minus_f.se > 0.3


@guard("annotators' prior")
def test_annotators_who_never_overlap():
    """A standard deviation of a quarter of the range, until votes show otherwise.

    Without it: one strict annotator makes a gap between equal agents.
    """
    tables = worlds.own_annotators(np.random.default_rng(0), (0.7, 0.7))
    assert not audit(*tables).gaps[0].corrected.side


# Intervals and tests


@guard("t ratio")
def test_many_rows_in_few_clusters():
    """Wilson's `z` grows when the variance rests on few clusters."""
    shares = np.array([0.4, 0.45, 0.5, 0.55, 0.6])
    passed = np.arange(1000) < 1000 * shares[:, None]
    rate = mean_of(passed.ravel(), unit=np.arange(5).repeat(1000))
    t_interval = stats.ttest_1samp(shares, 0).confidence_interval()
    assert rate.confidence_interval(0.95, PROPORTION).high > t_interval.high - 0.005


@guard("Jeffreys' limit")
def test_exact_coverage_of_a_rare_event():
    """Replaces Wilson's on the side of under five events, where Wilson's lies too close."""
    intervals = [proportion_interval(k, 60, 0.95) for k in range(61)]

    def coverage(rate):
        covered = [each.low <= rate <= each.high for each in intervals]
        return stats.binom.pmf(range(61), 60, rate) @ covered

    assert min(map(coverage, np.linspace(0.002, 0.1, 200))) > 0.93


@guard("shift for ratios")
def test_s_from_a_small_stratum():
    """s and f can hang on a few labels in the smaller stratum, whose skew opposes their own."""
    # Two labels in the judge's fails are both passes, which they may well be by chance.
    s = agent_of(graded(a={"pp": 23, "fp": 2, "p-": 830, "f-": 145})).s
    assert s.high > 0.94


@guard("bias bound")
def test_a_stratum_with_no_label():
    """Without the bias bound, a stratum with no label would be known to be one half."""
    rate = agent_of(graded(a={"pp": 500, "p-": 100, "f-": 400})).corrected
    assert rate.low < 0.6 and rate.high > 0.99


@guard("one-directional errors")
def test_a_margin_with_no_difference_seen():
    """Wilson's outer limit for the judge's gap, margins and the offset."""
    wilson = proportion_interval(0, 60, 0.95).high
    same = graded(a={"pp": 60}, b={"pp": 60})
    assert judge_of(same).gaps[0].measured.high == approx(wilson)
    assert agent_of(graded(a={"pp": 60, "p-": 5000})).offset.high == approx(wilson)


@guard("unseen extremes")
def test_a_cost_that_could_run_away():
    """A guardrail allows for a rare value at the stated maximum.

    Without it: a cost that runs away once in 200 tasks can pass.
    """
    assert differences([-0.1, 0.1] * 100).upper_limit(50, 0.95) > 50 / 200


@guard("permutation floor")
def test_three_tasks_that_differ_alike():
    """The paired t test's p-value is at least `2/2ᵏ`, with `k` clusters that differ.

    Without it: three tasks that differ alike give p = 0.
    """
    assert differences([1, 1, 1]).t_test() == 0.25


@guard("weak judge, drawn by label")
def test_dividing_by_a_doubtful_s_minus_f():
    """The rate may be anything unless s − f is above zero, as Fieller's set is then unbounded."""
    table = graded(a={"pp": 29, "fp": 21, "pf": 20, "ff": 30, "p-": 600, "f-": 400})
    assert agent_of(table, labels_drawn="by-label").corrected.limits == (0, 1)


@guard("cross-validation")
def test_a_picked_pass_mark():
    """Intervals for a picked pass mark are 1.25 times as wide, since folds share labels."""
    label = np.arange(200) % 2 == 0
    verdict = np.where(label ^ (np.arange(200) < 30), 0.8, 0.2)
    table = pd.DataFrame({"task": range(200), "verdict": verdict, "label": label})
    picked, given = (judge_of(table, pass_at=mark).agreement for mark in ("auto", 0.5))
    assert picked.width > 1.2 * given.width


# Models


def predictions(features, label):
    n = len(label)
    return cross_fitted_predictions(features, label, np.ones(n), np.arange(n), linear=False)


@guard("ridge penalty")
def test_a_feature_that_separates_the_labels():
    """Without a penalty, a feature that separates 30 labels predicts them with certainty."""
    label = np.arange(30.0) % 2
    assert predictions(label[:, None], label).max() < 0.95


@guard("screening")
def test_a_feature_that_is_noise():
    """A feature enters the model only if its score test exceeds 2 standard errors."""
    rng = np.random.default_rng(0)
    label = np.append(rng.integers(2, size=60), np.full(100, np.nan))
    assert np.ptp(predictions(rng.normal(size=(160, 1)), label)[60:]) == 0


@guard("labels for a model")
def test_two_judges_and_twenty_labels():
    """30 labels on 10 clusters, before a model combines judges.

    Without it: a model is fitted to a handful of labels.
    """
    table = graded(a={"pp": 10, "ff": 10, "p-": 100, "f-": 100})
    both = pd.concat([table.assign(judge="one"), table.assign(judge="two")])
    assert len(audit(both).headline_judges) == 1


@guard("labels for a slope")
def test_scores_with_four_labels():
    """8 labels, before a judge's score predicts them.

    Without it: a line through four labels is extrapolated.
    """
    table = scores([1, 1, 2, 2, *[5] * 100], [2, 2, 3, 3])
    assert agent_of(table, scale="1-5").corrected.value == approx(2.5)


@guard("units for a slope")
def test_a_slope_from_four_units():
    """5 effective clusters that differ in length, before its slope is given.

    Without it: a slope rests on four outputs.
    """
    x = np.array([-1.0, -1, 1, 1] + [0] * 20)
    assert not clustered_slope(x, x, np.ones(24), np.arange(24), 1).defined


@guard("squared bias in pooling")
def test_a_large_sample_with_a_hole():
    """Without a term for bias, a large draw that is 30% stale outweighs a small complete one."""
    assert precision_weight(1000, 10**6, uncovered_share=0.3) < precision_weight(30, 10**6)


@guard("shrunk leads")
def test_a_pair_won_every_time():
    """Leads are multiplied by 0.99 in Bradley and Terry's fit.

    Without it: a pair won every time has no finite rating.
    """
    ratings = ranks.bradley_terry_ratings(np.array([[0, 1]]), np.array([1.0]), 2)
    assert ratings[1] - ratings[0] == approx(np.log(199))


# When a figure or a status is withheld


@guard("uncovered share")
def test_s_with_no_label_on_the_judges_fails():
    """`s`, `f` and kappa are undefined beyond 10%, since their bias bound is first-order.

    Without it: `s` is given with no label on the judge's fails.
    """
    assert agent_of(graded(a={"pp": 50, "pf": 10, "f-": 40})).s.value is None


@guard("double labels")
def test_three_second_labels():
    """10 outputs labelled twice, before label noise is estimated.

    Without it: three second labels clear a weak judge.
    """
    table = graded(a={"pp": 700, "pf": 150, "ff": 100, "fp": 50}).assign(annotator="one")
    both = pd.concat([table, table[:3].assign(annotator="two")])
    assert judge_of(both, min_s_minus_f=0.7).status == "weak"


@guard("adjudicated labels")
def test_second_labels_only_on_disagreements():
    """Second labels are not used if 90% of them lie where the judge differed.

    Without it: they overstate the noise, and clear a weak judge.
    """
    table = graded(a={"pp": 700, "pf": 150, "ff": 100, "fp": 50}).assign(annotator="one")
    second = table[table["verdict"] != table["label"]]
    both = pd.concat([table, second.assign(label=second["verdict"], annotator="two")])
    assert judge_of(both, min_s_minus_f=0.7).status == "weak"


@guard("small overlap")
def test_agents_that_share_ten_tasks():
    """An audit's gap is unpaired if under half of the tasks, with under 30 labels, are shared.

    Without it: 500 tasks each are cut to the 10 that are shared.
    """
    assert audit(*worlds.small_overlap(np.random.default_rng(0))).gaps[0].corrected.width < 0.3


@guard("task shift")
def test_shared_tasks_that_tell_another_story():
    """It stays paired if the judge's gap on the shared tasks differs, at 1%.

    Without it: a difference between sets of tasks passes for one between agents.
    """
    table = graded(a={"pp": 10, "ff": 10, "p-": 400}, b={"pp": 10, "ff": 10, "f-": 400})
    table.loc[table.index >= 440, "task"] += "b"
    assert judge_of(table).gaps[0].measured.value == 0


@guard("unscored share")
def test_a_judge_that_skips_a_fifth():
    """No judge is trusted that leaves over 10% of an agent's outputs unscored.

    Without it: it is trusted on the outputs that it chose to grade.
    """
    table = graded(a={"pp": 300, "ff": 100, "-p": 75, "-f": 25})
    assert judge_of(table).status == "unproven"


@guard("dropped rows")
def test_labelled_failures_with_no_verdict_row():
    """Labelled outputs with no verdict row are not covered, if their labels differ at 2%.

    Without it: a judge that drops failures inflates the corrected rate.
    """
    table = graded(a={"pp": 300, "ff": 200})
    verdicts, labels = table.drop(columns="label")[:380], table.drop(columns="verdict")
    assert audit(verdicts, labels).agents[0].corrected.low < 0.6


@guard("undeclared draws")
def test_labels_balanced_by_label():
    """The balance test, unless 90% of outputs have a label.

    Without it: labels balanced by label are read as random, and pull every rate to one half.
    """
    tables = SIMULATED["by label, undeclared"].draw(np.random.default_rng(0))
    assert judgecal.audit(*tables).labels_drawn != "random"


@guard("spread for stretch")
def test_three_agents_that_are_nearly_equal():
    """Agents' squared spread must be 4 times its noise, before stretch is estimated.

    Without it: the slope divides by nearly zero.
    """
    counts = [{"pp": 30 + k, "pf": 5, "ff": 25 - k, "fp": 5, "p-": 100} for k in range(3)]
    table = graded(**dict(zip("abc", counts, strict=True)))
    assert judge_of(table).stretch.factor.value is None


# The monitor


def series(means, n):
    means = np.array(means, float)
    n_periods = len(means)
    return changepoints.PeriodSeries(
        np.arange(n_periods), means, np.full(n_periods, float(n)), means * (1 - means)
    )


def evidence_of_a_step(series):
    return changepoints.fit_steps(series, np.zeros(100, bool)).log_ratio.max()


@guard("spread between periods")
def test_days_that_vary_by_more_than_sampling():
    """Without a spread between periods, ordinary variation between days raises alarms."""
    means = np.random.default_rng(0).normal(0.8, 0.03, 40)
    assert evidence_of_a_step(series(means, 10_000)) < np.log(100)


@guard("spikes")
def test_a_step_after_an_outage():
    """A short run of outliers, after which the series came back, is left out and reported.

    Without it: an outage passes for a large `τ`, and hides a later step.
    """
    means = [0.8] * 10 + [0.1] + [0.8] * 10 + [0.75] * 10
    assert evidence_of_a_step(series(means, 2000).without_spikes()) > np.log(1000)


@guard("rare events")
def test_two_rare_events_on_one_day():
    """Evidence is capped at what the counts alone give, or two events would be overwhelming."""
    assert evidence_of_a_step(series([0] * 40 + [0.1], 20)) < np.log(100)


@pytest.mark.parametrize("name", REMOVALS)
def test_each_test_fails_without_its_guard(name):
    with without(name), pytest.raises(AssertionError):
        TEST_OF_GUARD[name]()


def test_every_guard_has_a_test():
    assert TEST_OF_GUARD.keys() == REMOVALS.keys() >= SIMULATIONS.keys()
