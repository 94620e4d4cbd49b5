"""A `weight` for each task, in every command. All data are simulated."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import judgecal
from judgecal.analysis.compare.paired_gap import paired_gap
from judgecal.ingest.datasets import read_dataset
from judgecal.messages import AmbiguousError, InputError
from tests.coverage import assert_covers, check_interval
from tests.helpers import graded

RANDOM = {"labels_drawn": "random"}
GAP_POLICY = {"baseline": "a", "candidate": "b", "exact_grader": True}
NO_WEIGHT = {"weight": ""}


def suite(n_labelled=80, n_tasks=80, seed=0):
    """Two agents with a cost, on tasks that have whole weights from 1 to 6."""
    rng = np.random.default_rng(seed)
    tasks = pd.DataFrame({"task": range(n_tasks), "weight": rng.integers(1, 7, n_tasks)})
    table = pd.concat([tasks.assign(agent=agent) for agent in "ab"], ignore_index=True)
    truth = rng.random(len(table)) < np.where(table.agent == "a", 0.7, 0.9 - 0.1 * table.weight)
    return table.assign(
        verdict=(truth ^ (rng.random(len(table)) < 0.15)).astype(int),
        label=np.where(table.task < n_labelled, truth, np.nan),
        cost=rng.gamma(2, size=len(table)),
    )


def means(table, column):
    """Each agent's weighted mean, directly."""
    totals = table.assign(total=table[column] * table.weight).groupby("agent")
    return (totals.total.sum() / totals.weight.sum()).to_numpy()


def reversed_by_weights(column="weight"):
    """The candidate wins 60 light tasks of 100, and loses the other 40, which are heavy."""
    table = pd.DataFrame({"task": [*range(100)] * 2, "agent": ["a"] * 100 + ["b"] * 100})
    is_heavy = table.task >= 60
    table[column] = np.where(is_heavy, 10, 1)
    return table.assign(verdict=(is_heavy == (table.agent == "a")).astype(int))


def figures(table):
    """The rates and gaps of an audit and of a comparison."""
    audit = judgecal.audit(table, **RANDOM)
    comparison = judgecal.compare(table, baseline="a", metric="cost", **RANDOM)
    [judge] = audit.judges
    return [
        *(agent.corrected for agent in audit.agents),
        *(getattr(a, name) for a in judge.agents for name in ("measured", "s", "f", "kappa")),
        *(audit.gaps[0].corrected, judge.gaps[0].measured, judge.gaps[0].tilt),
        *(comparison.gap, comparison.measured, comparison.bootstrap),
        comparison.metrics[0].difference,
    ]


def test_figures_equal_a_direct_calculation():
    table = suite()
    audit, comparison = judgecal.audit(table), judgecal.compare(table, baseline="a", metric="cost")
    assert [agent.corrected.value for agent in audit.agents] == approx(means(table, "label"))
    agents = audit.judges[0].agents
    assert [agent.measured.value for agent in agents] == approx(means(table, "verdict"))
    assert [agent.s.value for agent in agents] == approx(means(table[table.label == 1], "verdict"))
    assert comparison.gap.value == approx(np.diff(means(table, "label"))[0])
    assert comparison.bootstrap.value == approx(np.diff(means(table, "verdict"))[0])
    [cost] = comparison.metrics
    assert [cost.baseline, cost.candidate] == approx(means(table, "cost"))
    assert "weighted" in comparison.sentence
    assert "weighted" in {warning.code for warning in audit.warnings}


def test_equal_weights_move_no_figure():
    table = suite(n_labelled=40)
    assert figures(table.assign(weight=0.3)) == figures(table.drop(columns="weight"))


def test_a_whole_weight_is_like_repeating_a_task_within_its_cluster():
    table = suite(n_labelled=40)
    repeated = table.loc[table.index.repeat(table.weight)].drop(columns="weight")
    copy = repeated.groupby(level=0).cumcount().astype(str)
    repeated = repeated.assign(cluster=repeated.task, task=repeated.task.astype(str) + "-" + copy)
    ours, theirs = figures(table), figures(repeated.reset_index(drop=True))
    assert [each.value for each in ours] == approx([each.value for each in theirs])
    for position in (-1, -3):  # Pseudo-counts and resamples depend on the rows. These do not.
        assert ours[position].limits == approx(theirs[position].limits)


def test_a_weight_of_zero_leaves_a_task_out_of_means_but_not_of_critical_tasks():
    table = suite(n_labelled=40)
    table.loc[table.task % 5 == 0, "weight"] = 0
    values = [each.value for each in figures(table)]
    assert values == approx([each.value for each in figures(table[table.weight > 0])])

    table = reversed_by_weights().replace({"weight": {10: 0}})
    policy = GAP_POLICY | {"rules": {"gap": {"margin": "2%"}, "critical_tasks": ["99"]}}
    decisions = {each.rule: each.decision for each in judgecal.gate(policy, table).rules}
    assert decisions == {"gap": "pass", "critical_tasks": "fail"}


def test_labels_on_tasks_of_no_weight_show_little():
    table = graded(a={"pp": 30, "p-": 70})
    table["weight"] = np.where(table.label == "", 1, 0)
    assert judgecal.audit(table, **RANDOM).agents[0].corrected.width > 0.5


@pytest.mark.parametrize("weights", [[1, 0, 0], [1, 1e-9, 0], [1e300, 1e299, 1]])
def test_a_task_with_nearly_all_the_weight_shows_no_gap(weights):
    table = reversed_by_weights().assign(cost=np.arange(200) % 7)
    table["weight"] = np.array(weights)[np.minimum(table.task, 2)]
    for each in (table, table.assign(label=table.verdict)):
        comparison = judgecal.compare(each, baseline="a", metric="cost")
        assert comparison.conclusion == "not_known_yet"
        assert judgecal.load(comparison.to_dict()).conclusion == "not_known_yet"


def test_tests_that_take_equal_weights_are_not_used():
    comparison = judgecal.compare(reversed_by_weights(), baseline="a")
    assert (comparison.conclusion, comparison.gap.value) == ("worse", approx(-340 / 460))
    assert comparison.test == "paired t test on weighted tasks"
    assert comparison.mcnemar_p is comparison.wilcoxon_p is None


@pytest.mark.parametrize(
    ("cell", "problem"),
    [("-1", "is '-1'"), ("", "is empty"), ("high", "not a plain number"), ("7", "two weights")],
)
def test_a_bad_weight_names_its_row(tmp_path, cell, problem):
    table = reversed_by_weights().astype({"weight": str})
    table.loc[103, "weight"] = cell
    table.to_csv(path := tmp_path / "v.csv", index=False)
    with pytest.raises(InputError, match=f"row 105.*{problem}"):
        judgecal.compare(path)
    unweighted = judgecal.compare(judgecal.source(path, NO_WEIGHT), baseline="a")
    assert unweighted.gap.value == approx(0.2)


def test_weights_may_be_in_the_outputs():
    outputs = reversed_by_weights().assign(output=[f"text {i}" for i in range(200)])
    verdicts, outputs = outputs[["task", "agent", "verdict"]], outputs.drop(columns="verdict")
    assert judgecal.compare(verdicts, outputs=outputs, baseline="a").gap.value == approx(-340 / 460)
    declined = judgecal.source(outputs, NO_WEIGHT)
    assert judgecal.compare(verdicts, outputs=declined, baseline="a").gap.value == approx(0.2)
    with pytest.raises(InputError, match="gives this task no weight"):
        judgecal.compare(verdicts, outputs=outputs[outputs.task > 0])


def test_weights_multiply_the_shares_of_parts():
    table = pd.concat([suite(seed=0).assign(part=0), suite(seed=1).assign(part=1)])
    table = table.assign(points=1 + 2 * table.part, weight=1 + table.task % 4, cost=1)
    audit = judgecal.audit(table.reset_index(drop=True))
    direct = means(table.assign(weight=table.weight * table.points), "label")
    assert [agent.corrected.value for agent in audit.agents] == approx(direct)


def test_weights_may_be_percentages_but_not_all_zero():
    table = reversed_by_weights()
    as_percent = table.assign(weight=(table.weight / 10).astype(str) + "%")
    assert judgecal.compare(as_percent, baseline="a").gap.value == approx(-340 / 460)
    with pytest.raises(InputError, match="every weight is 0"):
        judgecal.compare(table.assign(weight=0))


@pytest.mark.parametrize("column", ["traffic_share", "Frequency"])
@pytest.mark.parametrize(
    "analyse",
    [
        judgecal.audit,
        lambda table: judgecal.compare(table, baseline="a"),
        lambda table: judgecal.gate(GAP_POLICY | {"rules": {"gap": {"margin": "5%"}}}, table),
        lambda table: judgecal.plan.tasks(table, gap="10%", baseline="a", tasks=50, runs=1),
    ],
)
def test_a_column_like_a_weight_is_asked_about(analyse, column):
    table = reversed_by_weights(column)
    with pytest.raises(AmbiguousError) as question:
        analyse(table)
    assert question.value.choices == [{"columns": {"weight": [name]}} for name in (column, "")]
    for choice in question.value.choices:
        analyse(judgecal.source(table, **choice))


def test_there_is_no_question_if_the_answer_stands():
    table = reversed_by_weights("frequency")
    table["frequency"] = 100 + table.task % 2
    table.loc[table.task >= 80, "verdict"] = 1
    assert judgecal.compare(table, baseline="a").gap.value == approx(0.4)


def test_a_graders_weight_is_not_taken_for_the_tasks():
    table = reversed_by_weights()
    both = pd.concat([table.assign(judge="x", weight=1), table.assign(judge="y", weight=3)])
    comparison = judgecal.compare(both, baseline="a")
    assert comparison.gap.value == approx(0.2)
    assert "unused_weight" in {warning.code for warning in comparison.warnings}
    one_each = table.assign(judge=np.where(table.weight > 1, "x", "y"))
    with pytest.raises(AmbiguousError, match="'weight' may say"):
        judgecal.compare(one_each, baseline="a", judge="x")


@pytest.mark.parametrize("has_labels", [False, True])
def test_a_failure_bound_is_on_the_weighted_rate(has_labels):
    table = pd.DataFrame({"task": range(400), "verdict": [0] * 4 + [1] * 396, "weight": 1.0})
    table = table.assign(label=table.verdict) if has_labels else table
    policy = {"exact_grader": not has_labels, "rules": {"failure_bound": "4%"}}
    unweighted = judgecal.gate(policy, table)
    assert unweighted.bound.upper == approx(stats.beta.ppf(0.95, 5, 396))
    assert unweighted.decision == "pass"
    table.loc[:3, "weight"] = 44
    assert judgecal.gate(policy, table).decision == "fail"
    bound = judgecal.gate(policy, table, finite_population=True).bound
    assert (bound.lower, bound.upper) == approx((176 / 572, 176 / 572))


def test_a_guardrail_is_on_the_weighted_cost():
    table = reversed_by_weights()
    table["cost"] = np.where(table.agent == "a", 2, np.where(table.weight > 1, 3, 1))
    rule = {"cost": {"worse": "higher", "margin": "10%", "max": 3}}
    policy = GAP_POLICY | {"rules": {"guardrails": rule}}
    assert judgecal.gate(policy, table).decision == "fail"
    assert judgecal.gate(policy, judgecal.source(table, NO_WEIGHT)).decision == "pass"


def test_a_batch_is_corrected_with_its_weights_and_unscored_share():
    audit = judgecal.audit(graded(a={"pp": 500, "ff": 500}))
    batch = pd.DataFrame({"task": range(400), "agent": "a", "verdict": ["pass", "fail"] * 200})
    batch["weight"] = [3, 1] * 200
    assert judgecal.correct(batch, calibration=audit).agents[0].corrected.value == approx(0.75)
    batch.loc[0, ["verdict", "weight"]] = "", 800
    assert judgecal.correct(batch, calibration=audit).agents[0].corrected.width > 0.5


def test_a_plan_allows_for_the_pilots_weights():
    table = suite().drop(columns="label")
    weighted, unweighted = (
        judgecal.plan.tasks(each, gap="10%", baseline="a", runs=1)
        for each in (table, table.drop(columns="weight"))
    )
    assert weighted.design.tasks > 1.1 * unweighted.design.tasks


def test_a_sheet_says_that_its_draw_is_unweighted(tmp_path):
    table = suite().drop(columns="label")
    summary = judgecal.sample(table, budget=40, output=tmp_path / "sheet.csv").summary
    [warning] = [each for each in summary.warnings if each.code == "weighted"]
    assert "unweighted" in warning.message


def traffic(column="weight"):
    """From day 15 the heavy tenth of the tasks gets worse, and the rest make up for it."""
    rng = np.random.default_rng(0)
    day, is_heavy = np.arange(20).repeat(600), np.arange(12_000) % 10 == 0
    rate = np.where(day < 15, 0.8, np.where(is_heavy, 0.35, 0.85))
    table = pd.DataFrame({"task": range(12_000), "verdict": (rng.random(12_000) < rate) * 1})
    table["date"] = (pd.Timestamp("2027-01-01") + pd.to_timedelta(day, "D")).astype(str)
    return table.assign(**{column: np.where(is_heavy, 20, 1)})


def test_a_monitor_watches_weighted_rates():
    table = traffic()
    table["label"] = table.verdict.where(table.task % 7 == 0)
    table.loc[1, "verdict"] = np.nan
    result = judgecal.monitor(table, over="date")
    by_day = means(table.dropna(subset="verdict").assign(agent=table.date), "verdict")
    assert [each.measured.value for each in result.periods] == approx(by_day)
    assert [each.corrected.value for each in result.periods] == approx(by_day, abs=0.01)
    first = result.periods[0]
    assert (first.n, first.n_unscored, first.n_labelled) == (600, 1, 86)
    assert [alarm.since for alarm in result.alarms] == ["2027-01-16"]
    assert not judgecal.monitor(judgecal.source(table, NO_WEIGHT), over="date").alarms
    with pytest.raises(AmbiguousError):
        judgecal.monitor(traffic("frequency"), over="date")


@pytest.mark.simulation
def test_intervals_cover_with_very_unequal_weights():
    """A twentieth of the tasks has 30 times the weight, and there the judge overrates b."""
    heavy_share = 1.5 / 2.45
    rate = 0.85 - 0.35 * heavy_share

    def trial(rng):
        is_heavy = np.tile(rng.random(600) < 0.05, 2)
        table = pd.DataFrame({"task": [*range(600)] * 2, "agent": np.repeat(["a", "b"], 600)})
        is_hard = is_heavy & (table.agent == "b")
        truth = rng.random(1200) < np.where(is_hard, 0.5, 0.85)
        verdict = rng.random(1200) < np.where(truth, 0.95, np.where(is_hard, 0.5, 0.1))
        table["label"] = np.where(table.task < 100, truth, np.nan)
        table = table.assign(weight=np.where(is_heavy, 30, 1), verdict=verdict * 1)
        paired = paired_gap(read_dataset(table, None, {}), (0, 1), None, RANDOM, 0.95)
        return {
            "gap": check_interval(paired.estimate(0.95), rate - 0.85),
            "judge's gap": check_interval(paired.measured(0.95), (0.725 - 0.8225) * heavy_share),
            "rate": check_interval(paired.corrected_view.corrected_rate(1, 0.95), rate),
        }

    assert_covers(trial, max_width={"gap": 0.75, "judge's gap": 0.28, "rate": 0.52})
