"""The monitor on wandering traffic, incidents, rollouts, rare failures and segments."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import judgecal
from benchmarks.monitoring import HARD, with_verdicts_alone
from tests.analysis.test_monitor import steady
from tests.helpers import assert_rate, checked, words


def watch(table, **options):
    return judgecal.monitor(table, over="date", **options)


def with_topics(**rates):
    parts = [steady(each, 400).assign(Topic=topic) for topic, each in rates.items()]
    return pd.concat(parts, ignore_index=True).assign(task=lambda table: table.index)


@pytest.mark.simulation
def test_wandering_traffic_raises_few_false_alarms():
    rng, runs = np.random.default_rng(0), 30
    found = [with_verdicts_alone(HARD["Wandering traffic"], rng) for _ in range(runs)]
    assert_rate(np.mean([each["any alarm"] for each in found]), runs, at_most=0.05)


@pytest.mark.simulation
@pytest.mark.parametrize("name", ["Early incident", "Overlapping rollout", "Rare failures"])
def test_a_change_is_noticed_in_two_weeks(name):
    rng, runs = np.random.default_rng(0), 15
    found = [with_verdicts_alone(HARD[name]._replace(days=44), rng) for _ in range(runs)]
    assert_rate(np.mean([each["in 14 days"] for each in found]), runs, 0.85)


@pytest.mark.parametrize(("n_days", "rate"), [(2, 0.4), (3, 0.7), (5, 0.5)])
def test_an_early_incident_is_reported_and_hides_nothing(n_days, rate):
    start = [0.8] * 2 + [rate] * n_days + [0.8] * (28 - n_days)
    result = checked(watch(steady(start + [0.74] * 10, 500)))
    [incident], [alarm] = result.incidents, result.alarms
    assert (incident.first, incident.last) == ("2027-01-06", f"2027-01-{5 + n_days:02}")
    assert (incident.change, alarm.since) == (approx(rate - 0.8), "2027-02-03")
    said = words(watch(steady(start, 500)))
    assert "points lower from 2027-01-06 to" in said
    assert "NO CHANGE" not in said


def test_an_early_outage_of_the_judge_is_an_incident():
    table = steady([0.8] * 20).astype({"verdict": object})
    table.loc[table["date"].between("2027-01-06", "2027-01-07"), "verdict"] = "error"
    assert [(each.stream, each.change) for each in watch(table).incidents] == [("unscored", 1)]


@pytest.mark.parametrize("week", [[0.8] * 5 + [0.6] * 2, [0.8] * 4 + [0.6] * 2 + [0.8]])
def test_a_weekly_cycle_is_no_incident(week):
    result = watch(steady(week * 5, 1000))
    assert not result.incidents + result.alarms


def rollout(new_rate, n_overlapping, name="model"):
    old = steady([0.8] * (20 + n_overlapping), 400).assign(**{name: "v1"})
    new = steady([new_rate] * (10 + n_overlapping), 400, "2027-01-24").assign(**{name: "v2"})
    return pd.concat([old, new], ignore_index=True).assign(task=lambda table: table.index)


@pytest.mark.parametrize("n_overlapping", [2, 10])
def test_a_worse_model_is_noticed_whatever_the_overlap(n_overlapping):
    table = rollout(0.65, n_overlapping)
    alarms = {(each.agent, each.since, each.change < 0) for each in checked(watch(table)).alarms}
    assert alarms >= {("all agents", "2027-01-24", True), ("v2", "2027-01-24", True)}
    assert not watch(table, agent=["v1", "v2"]).alarms
    assert not watch(rollout(0.8, n_overlapping)).alarms


@pytest.mark.parametrize("n_overlapping", [1, 3])
def test_a_judge_that_takes_over_is_set_against_the_one_before(n_overlapping):
    table = rollout(0.5, n_overlapping, "judge")
    table["task"] = table["date"].dt.day_of_year * 400 + table["task"] % 400
    labels = table[table["task"] % 40 == 1].drop_duplicates("task")[["task"]].assign(label="pass")
    result = judgecal.monitor(table, labels, over="date")
    assert result.alarms[0].since == "2027-01-24"
    assert {period.n_labelled for period in result.periods} == {10}


@pytest.mark.parametrize(("before", "after"), [(0.995, 0.98), (0.005, 0.02)])
def test_the_default_margin_shrinks_for_a_rare_outcome_and_a_stated_one_does_not(before, after):
    table = steady([before] * 20 + [after] * 3, 2000)
    assert [alarm.change for alarm in watch(table).alarms] == approx([after - before], abs=1e-3)
    assert not watch(table, margin="2%").alarms


def test_no_change_is_said_only_where_one_would_have_shown():
    assert "NO CHANGE" in words(watch(steady([0.8] * 40, 1000)))
    for table in (steady([0.8] * 40, 20), steady([0.8] * 8, 200), steady([1.0] * 40, 20)):
        assert "UNCLEAR" in words(watch(table))
    newcomer = steady([0.8] * 3, 100, "2027-02-10").assign(agent="new")
    both = pd.concat([steady([0.8] * 40, 1000).assign(agent="old"), newcomer])
    assert "NO CHANGE" not in words(watch(both))


def test_the_move_that_would_have_been_noticed_is_noticed():
    [watched] = watch(steady([0.8] * 44, 1000)).watched
    for share, n_alarms in ((1, 1), (0.6, 0)):
        rates = [0.8] * 30 + [0.8 - share * watched.noticeable] * 14
        assert len(watch(steady(rates, 1000)).alarms) == n_alarms


def test_a_change_in_one_segment_is_seen_though_the_whole_stays_level():
    table = with_topics(billing=[0.8] * 20 + [0.6] * 5, chat=[0.7] * 20 + [0.9] * 5, faq=[0.8] * 25)
    table["label"] = table["verdict"].astype(object).where(table["task"] % 40 == 20)
    assert not watch(table).alarms
    result = checked(watch(table, by="topic"))
    assert {alarm.segment for alarm in result.alarms} == {"billing", "chat"}
    first_day = {each.segment: (each.n, each.n_labelled) for each in result.periods[:4]}
    assert first_day == {None: (1200, 30)} | dict.fromkeys(["billing", "chat", "faq"], (400, 10))
    assert "topic = billing: " in words(result)
    assert "by='topic'" in words(result)


def test_more_segments_need_more_evidence():
    few, many = (
        watch(with_topics(**{f"t{i}": [0.8] * 25 for i in range(n)}), by="topic") for n in (1, 13)
    )
    assert many.watched[1].noticeable > few.watched[1].noticeable
    assert "12 of 14 rates are charted" in many.to_html()


@pytest.mark.parametrize(
    ("by", "said"), [("team", "no 'team' column"), ("task", "limit for"), ("verdict", "cannot be")]
)
def test_a_column_that_cannot_give_segments_is_refused(by, said):
    with pytest.raises(judgecal.InputError, match=said):
        watch(steady([0.8] * 3), by=by)


def test_a_judge_that_breaks_has_a_misfit_of_the_right_size():
    table = steady([0.8] * 8 + [0.3] * 3, 500)
    table["label"] = table["task"] % 500 < 400
    [alarm] = [each for each in watch(table).alarms if each.cause == "fit"]
    assert alarm.change == approx(0.5, abs=0.01)


def test_days_without_a_rare_failure_are_no_incident():
    rates = [1.0] * 25 + [0.99] * 6 + [1.0] * 2 + [0.99] * 6 + [1.0] * 25
    assert not watch(steady(rates, 100)).incidents


def test_a_very_rare_failure_that_triples_is_an_alarm():
    [alarm] = watch(steady([0.9995] * 15 + [0.9985] * 10, 20_000)).alarms
    assert alarm.change == approx(-0.001, rel=0.05)
