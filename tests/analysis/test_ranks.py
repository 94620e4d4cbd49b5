"""Ranks from comparisons, above all where few pairs met. All the data are simulated or made up."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import special
from scipy.sparse.csgraph import shortest_path
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.stats.weightstats import DescrStatsW

import judgecal
from benchmarks.ranks import SCENARIOS, Scenario, all_pairs, coverage_and_width
from judgecal.ingest.direction import AS_WRITTEN
from judgecal.stats import ranks
from judgecal.stats.contrasts import Contrasts
from judgecal.stats.means import WeightedRows
from tests.helpers import assert_rate, checked

PAIRS = np.array(all_pairs(5))
LEADS = st.lists(st.integers(-10, 10), min_size=10, max_size=10).map(lambda x: np.array(x) / 10)
RELATIONS = st.sets(st.tuples(st.integers(0, 4), st.integers(0, 4)), max_size=8)
MAX_MEAN_RANKS = dict.fromkeys(SCENARIOS, 1.65) | {
    "two groups that never met": 3.0,
    "equals in a ring": 6.0,
    "equals, every pair": 4.0,
    "every pair": 1.1,
}
"""Ceilings on the mean number of ranks in a range. Equal agents should get every rank."""


def ranges(ranking):
    return [(rank.agent, rank.best, rank.worst) for rank in ranking]


def ranking_of(scenario):
    return scenario.ranking(np.random.default_rng(0))


def matrix(relations):
    return np.array([[(i, j) in relations for j in range(5)] for i in range(5)])


def test_ratings_agree_with_statsmodels_logistic_fit():
    pairs = np.array([(0, 1), (1, 2), (0, 2), (2, 3), (1, 3)])
    leads = np.array([0.3, -0.5, 0.1, 1.0, 0.7])
    design = np.eye(4)[pairs[:, 1]] - np.eye(4)[pairs[:, 0]]
    fit = GLM((1 + ranks.LEAD_SHRINKAGE * leads) / 2, design[:, 1:], Binomial()).fit()
    ours = ranks.bradley_terry_ratings(pairs, leads, 4)
    assert ours[1:] - ours[0] == approx(fit.params)


def test_a_long_chain_of_pairs_won_every_time_is_fitted():
    pairs = np.array([(i, i + 1) for i in range(29)])
    rating = ranks.bradley_terry_ratings(pairs, np.ones(29), 30)
    assert np.diff(rating) == approx(special.logit((1 + ranks.LEAD_SHRINKAGE) / 2))


@given(LEADS)
def test_where_every_pair_met_the_order_is_that_of_the_mean_leads(leads):
    no_order = np.zeros((5, 5), bool)
    in_log_odds, by_mean = (
        fit(PAIRS, leads, 5) for fit in (ranks.bradley_terry_ratings, ranks.massey_ratings)
    )
    assert list(ranks.point_ranks(in_log_odds, no_order)) == list(
        ranks.point_ranks(by_mean, no_order)
    )


@pytest.mark.parametrize(
    ("pairs", "weights"),
    [
        ([(0, 1)], [1]),
        ([(0, 2), (1, 2)], [1, -1]),
        ([(0, 1), (0, 2), (1, 2)], [2, 1, -1]),
        ([(0, 1), (0, 2), (1, 2), (1, 3)], [2, 1, -1, 0]),
    ],
)
def test_a_claim_agrees_with_statsmodels_t_test_on_tasks(pairs, weights):
    rng, pairs, n_tasks = np.random.default_rng(0), np.array(pairs), 4000
    luck = (rng.random(n_tasks) + rng.random((len(pairs), n_tasks))) / 2
    wins = (luck < 0.5 + 0.012 * np.array(weights)[:, None]).astype(float)
    shares = [WeightedRows(np.arange(n_tasks), np.ones(n_tasks)).mean(row) for row in wins]
    leads = (Contrasts.for_each_side(shares, np.arange(len(pairs))[:, None])[0] * 2 - 1).summaries
    t, _, _ = DescrStatsW(weights @ (2 * wins - 1)).ttest_mean()
    n = pairs.max() + 1

    def shown(critical_value):
        confidence = 1 - 2 * special.stdtr(n_tasks - 1, -critical_value) * n * (n - 1) / 2
        return ranks.ahead_on_common_opponents(pairs, leads, shares, n, confidence)[1, 0]

    assert shown(0.99 * t)
    assert not shown(1.01 * t)


@given(RELATIONS)
def test_chains_agree_with_scipys_paths(relations):
    reached = np.isfinite(shortest_path(matrix(relations)))
    assert np.array_equal(ranks.transitive_order(matrix(relations)), reached & ~reached.T)


@given(RELATIONS, st.lists(st.integers(0, 3), min_size=5, max_size=5))
def test_any_ratings_give_places_that_keep_what_was_shown(relations, rating):
    ahead = ranks.transitive_order(matrix(relations))
    place = ranks.point_ranks(np.array(rating, float), ahead)
    assert (place[:, None] < place)[ahead].all()
    assert ((1 + ahead.sum(axis=0) <= place) & (place <= 5 - ahead.sum(axis=1))).all()


@pytest.mark.simulation
@pytest.mark.parametrize("name", SCENARIOS)
def test_ranges_hold_together(name):
    draws = 40 if name.startswith("equals") else 5
    coverage, width = coverage_and_width(name, draws)
    assert_rate(coverage, draws, at_least=0.95)
    assert width <= MAX_MEAN_RANKS[name]


def test_few_pairs_order_what_they_can():
    audit = checked(judgecal.audit(*Scenario().draw(np.random.default_rng(0))))
    assert ranges(audit.ranking) == [("m00", 1, 2), ("m01", 1, 2), ("m02", 3, 3), ("m03", 4, 4)]
    assert [rank.judge_ranks["judge"] for rank in audit.ranking] == [1, 2, 3, 4]


@pytest.mark.parametrize("met", [all_pairs(4), ((0, 3), (1, 3), (2, 3)), ((0, 1), (1, 2), (2, 3))])
def test_clearly_different_agents_are_told_apart(met):
    assert ranges(ranking_of(Scenario(met=met))) == [(f"m0{i}", i + 1, i + 1) for i in range(4)]


def test_groups_that_never_met_are_not_ordered():
    ranking = ranking_of(SCENARIOS["two groups that never met"])
    assert sorted(ranges(ranking)) == [("m00", 1, 3), ("m01", 2, 4), ("m02", 1, 3), ("m03", 2, 4)]


def test_agents_that_beat_each_other_in_a_ring_are_not_ordered():
    rows = [(task, f"m{i}", f"m{(i + 1) % 5}", "a", "a") for i in range(5) for task in range(50)]
    table = pd.DataFrame(rows, columns=["task", "agent_a", "agent_b", "verdict", "label"])
    assert {(r.rank, r.best, r.worst) for r in judgecal.audit(table).ranking} == {(1, 1, 5)}


@pytest.mark.parametrize("name", ["probit", "heavy tails", "many ties"])
def test_a_perfect_judge_has_the_corrected_ranks(name):
    for rank in ranking_of(SCENARIOS[name]):
        assert rank.best <= rank.rank == rank.judge_ranks["judge"] <= rank.worst
        assert rank.reversed == {"judge": ()}


def test_a_judge_that_turns_a_pair_round_is_marked_on_the_agent_that_it_lifts():
    verdicts, labels = Scenario((1, 0), ((0, 1),)).draw(np.random.default_rng(0))
    verdicts["verdict"] = verdicts["verdict"].map({"a": "b", "b": "a"})
    ranking = judgecal.audit(verdicts, labels, **AS_WRITTEN).ranking
    assert [rank.reversed["judge"] for rank in ranking] == [(), ("m00",)]


def test_nobody_comes_first_across_groups_that_never_met():
    table = pd.DataFrame({"task": range(80), "verdict": "a", "label": "a"})
    table = table.assign(agent_a=["one", "three"] * 40, agent_b=["two", "four"] * 40)
    said = " ".join(str(judgecal.audit(table)).split())
    assert "No order is known: nothing compares" in said
    assert "comes first" not in said
