"""The monitor on periods with few verdicts, and on agents and segments that are new and small."""

import pandas as pd
import pytest
from pytest import approx

from tests.analysis.test_monitor import steady
from tests.analysis.test_monitor_traffic import watch
from tests.helpers import checked, words

USUAL = steady([0.85] * 30, 500)


def joined(*tables):
    return pd.concat(tables, ignore_index=True).assign(task=lambda table: table.index)


@pytest.mark.parametrize(("rates", "raised"), [([0.1], "2027-02-03"), ([0.4] * 3, "2027-02-04")])
def test_a_collapse_raises_an_alarm_though_the_traffic_fell_too(rates, raised):
    [alarm] = checked(watch(joined(USUAL, steady(rates, 150, "2027-02-03")))).alarms
    assert (alarm.since, alarm.period) == ("2027-02-03", raised)
    assert alarm.change == approx(rates[0] - 0.85, abs=0.01)


@pytest.mark.parametrize(("rate", "headline"), [(0.5, "WATCH"), (0.85, "NO CHANGE")])
def test_a_morning_that_the_afternoon_could_make_up_for_raises_none(rate, headline):
    result = watch(joined(steady([0.85] * 30, 2000), steady([rate], 400, "2027-02-03")))
    assert not result.alarms
    assert headline in words(result)


def with_newcomer(column, rate):
    old, new = steady([0.85] * 30, 2000), steady([rate] * 10, 100, "2027-01-24")
    table = joined(old.assign(**{column: "old"}), new.assign(**{column: "new"}))
    return table.assign(label=table["verdict"].astype(object).where(table["task"] % 13 == 0))


def test_a_worse_model_on_a_small_share_is_set_against_the_one_before():
    result = checked(watch(with_newcomer("model", 0.72)))
    [alarm] = result.alarms
    assert (alarm.agent, alarm.since, alarm.change) == (
        "new",
        "2027-01-24",
        approx(-0.13, abs=0.01),
    )
    assert "against the agent before it" in words(result)
    assert not watch(with_newcomer("model", 0.85)).alarms


def test_a_new_segment_is_named_with_its_rate():
    assert "its own past: topic = new, at 55.0%" in words(
        watch(with_newcomer("topic", 0.55), by="topic")
    )
