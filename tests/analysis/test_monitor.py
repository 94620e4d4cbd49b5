"""The monitor: its alarms, their causes, and the figures of each period."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from pytest import approx
from statsmodels.stats.proportion import proportion_confint

import judgecal
from benchmarks.monitoring import CHANGES, RATE, SimulatedTraffic, days_to, monitored, z_test_alarms
from judgecal.analysis.monitor.history import AnchorHistory
from judgecal.analysis.monitor.labels import LabelSums
from judgecal.cli import main
from judgecal.stats.changepoints import PeriodSeries
from tests.coverage import assert_covers, check_interval, holds
from tests.helpers import assert_rate, checked, codes, words

SHORT = SimulatedTraffic(days=45)


def drawn(world=SHORT, seed=0, **changes):
    return world._replace(**changes).draw(np.random.default_rng(seed))


def causes(result):
    return [alarm.cause for alarm in result.alarms]


def steady(rates, n=200, start="2027-01-04"):
    """Exactly these shares of passes, day by day."""
    verdict = np.concatenate([np.arange(n) < round(rate * n) for rate in rates])
    dates = pd.date_range(start, periods=len(rates)).repeat(n)
    return pd.DataFrame({"task": range(len(verdict)), "date": dates, "verdict": verdict})


SMALL_FALL = "The rate falls 5 points"
KNOWN_MISS = pytest.mark.xfail(
    reason="About half are noticed in time: see docs/benchmarks.md.",
    raises=AssertionError,
    strict=True,
)


@pytest.mark.simulation
def test_a_small_fall_is_detected_in_the_end():
    world, rng, runs = CHANGES[SMALL_FALL][0], np.random.default_rng(0), 15
    delays = [days_to(monitored(*world.draw(rng))) for _ in range(runs)]
    assert_rate(np.mean([0 < days < np.inf for days in delays]), runs, 0.85)


@pytest.mark.simulation
@pytest.mark.parametrize(
    ("name", "runs"),
    [
        pytest.param(SMALL_FALL, 60, marks=KNOWN_MISS),  # Fifteen runs cannot show the miss.
        *((name, 15) for name in CHANGES if name != SMALL_FALL),
    ],
)
def test_each_change_is_detected_in_time_and_attributed_to_its_cause(name, runs):
    world, wanted, within = CHANGES[name]
    rng = np.random.default_rng(0)
    results = [monitored(*world._replace(days=30 + within).draw(rng)) for _ in range(runs)]
    assert_rate(np.mean([0 < days_to(each, *wanted) <= within for each in results]), runs, 0.85)
    if "agent" not in wanted and wanted:
        assert_rate(np.mean(["agent" in causes(each) for each in results]), runs, at_most=0.1)


@pytest.mark.simulation
def test_false_alarms_are_rare_where_a_daily_test_always_has_one():
    rng, runs = np.random.default_rng(0), 30
    worlds = [SimulatedTraffic(days=60, spread=0.02, outputs=300).draw(rng) for _ in range(runs)]
    alarmed = [bool(monitored(*world, horizon=60).alarms) for world in worlds]
    assert_rate(np.mean(alarmed), runs, at_most=0.05)
    assert np.mean([z_test_alarms(world[0]) for world in worlds]) > 0.8


def test_later_periods_never_change_an_earlier_alarm():
    verdicts, labels, anchors = drawn(fall=0.1, s_after=0.85, days=60)
    late = verdicts[verdicts["date"] > "2027-02-20"].assign(agent="new", task=lambda t: -t["task"])
    verdicts, labels = pd.concat([verdicts.assign(agent="old"), late]), labels.assign(agent="old")
    whole = checked(monitored(verdicts, labels, anchors))
    assert {"judge", "agent"} <= set(causes(whole))
    for last in ("2027-02-02", "2027-02-04", "2027-02-06", "2027-02-12"):
        so_far = verdicts[verdicts["date"] <= last]
        known = labels[labels["task"].isin(so_far["task"])]
        earlier = monitored(so_far, known, anchors[anchors["date"] <= last])
        assert earlier.alarms == tuple(alarm for alarm in whole.alarms if alarm.period <= last)


def test_without_anchors_or_labels_the_cause_is_open_and_the_answer_says_why():
    result = checked(judgecal.monitor(steady([0.8] * 20 + [0.6] * 5), over="date"))
    [alarm] = result.alarms
    assert (alarm.cause, alarm.since, result.exit_code) == (None, "2027-01-24", 1)
    assert alarm.change == approx(-0.2, abs=0.01)
    said = words(result)
    assert "pass rate fell by about 20.0 points, from about 2027-01-24" in said
    assert "With no anchors" in said
    assert "With no labels" in said
    assert "agent" not in said


def test_labels_alone_can_show_that_the_product_changed():
    verdicts, labels, _ = drawn(fall=0.2)
    assert causes(monitored(verdicts, labels, None))[-1] == "agent"


def test_a_judge_that_goes_blind_on_the_anchors_is_seen_though_their_mean_stays():
    verdict = np.tile(np.arange(100) < 50, (20, 1))
    verdict[15:] = np.roll(verdict[15:], 15, axis=1)
    anchors = steady([0.5] * 20, 100).assign(task=np.tile(range(100), 20), verdict=verdict.ravel())
    assert causes(judgecal.monitor(steady([0.5] * 20), over="date", anchors=anchors)) == ["judge"]


def test_anchors_that_come_and_go_are_no_change():
    anchors = steady([0.5] * 40, 100).assign(task=np.tile(range(100), 40))
    dropped = (anchors["date"] > "2027-01-24") & (anchors["task"] < 40)
    added = steady([1.0] * 15, 60, "2027-01-29").assign(task=np.tile(range(100, 160), 15))
    anchors = pd.concat([anchors[~dropped], added])
    assert not judgecal.monitor(steady([0.8] * 40), over="date", anchors=anchors).alarms


def test_a_judge_that_starts_failing_is_an_alarm_and_no_grade():
    table = steady([0.8] * 20).astype({"verdict": object})
    table.loc[(table["date"] > "2027-01-20") & (table["task"] % 2 == 0), "verdict"] = "error"
    result = judgecal.monitor(table, over="date")
    assert [(alarm.cause, alarm.stream) for alarm in result.alarms] == [("judge", "unscored")]
    assert (result.periods[-1].n_unscored, result.periods[-1].measured.value) == (100, approx(0.8))


def test_one_day_on_which_every_call_failed_is_an_alarm():
    table = steady([0.8] * 30).astype({"verdict": object})
    table.loc[table["date"] == table["date"].max(), "verdict"] = "error"
    [alarm] = judgecal.monitor(table, over="date").alarms
    assert (alarm.since, alarm.change) == ("2027-02-02", approx(1))


@pytest.mark.parametrize(
    ("rates", "changes"),
    [
        ([0.8] * 4 + [0.5] * 6, [(4, -0.3)]),
        ([0.8] * 3 + [0.0] + [0.8] * 16 + [0.65] * 4, [(20, -0.15)]),
        ([0.8] * 20 + [0.5] * 3 + [0.25] * 8, [(20, -0.3), (23, -0.25)]),
        ([0.8] * 20 + [0.5] * 5 + [0.8] * 8, [(20, -0.3), (25, 0.3)]),
    ],
    ids=["early", "after an outage", "twice", "and back"],
)
def test_an_unsteady_baseline_hides_no_change(rates, changes):
    result = judgecal.monitor(steady(rates, 1000), over="date")
    days = [period.period for period in result.periods]
    assert [(days.index(a.since), round(a.change, 2)) for a in result.alarms] == changes


def test_a_new_model_is_compared_with_the_one_before():
    table = steady([0.8] * 20 + [0.5] * 20)
    table["model"] = np.where(table["task"] < 4100, "old", "new")
    assert judgecal.monitor(table, over="date").exit_code == 1
    gone = pd.concat([table.assign(model="one"), table[:4000].assign(model="other")])
    assert "no verdicts for other after 2027-01-23" in words(judgecal.monitor(gone, over="date"))


def test_the_morning_of_the_last_day_raises_no_alarm():
    table = pd.concat([steady([0.8] * 20, 1000), steady([0.6], 300, "2027-01-24")])
    result = judgecal.monitor(table, over="date")
    assert not result.alarms
    assert "2027-01-24 has few verdicts and may be incomplete" in words(result)


def test_labels_on_the_judges_fails_alone_correct_nothing():
    table = steady([0.8] * 20)
    table["label"] = pd.Series(table["task"] % 2, dtype=object).where(table["task"] % 200 > 180)
    result = judgecal.monitor(table, over="date")
    assert {period.corrected.value for period in result.periods} == {None}
    assert [notice.code for notice in result.warnings] == ["labels_not_random"]


def test_a_quiet_weekend_is_not_taken_for_an_incomplete_period():
    table = steady([0.8] * 20, 1000)
    is_kept = (table["date"].dt.day_of_week < 5) | (table["task"] % 2 == 0)
    [watched] = judgecal.monitor(table[is_kept], over="date").watched
    assert (watched.last, watched.may_be_partial) == ("2027-01-23", False)


def test_no_alarm_is_raised_until_the_baseline_is_complete():
    table = steady([0.8] * 2 + [0.4] * 8, 1000)
    assert judgecal.monitor(table, over="date").alarms[0].period == "2027-01-11"
    releases = steady([0.8, 0.8, 0.2], 1000).assign(release=lambda t: t["task"] // 1000)
    assert not judgecal.monitor(releases.drop(columns="date"), over="release").alarms


def anchors_passing(rates, n=400):
    return steady(rates, n).assign(task=np.tile(range(n), len(rates)))


def test_a_judges_change_may_be_somewhat_larger_on_the_traffic_than_on_the_anchors():
    anchors = anchors_passing([0.8] * 20 + [0.5] * 10)
    somewhat, much = (steady([0.8] * 20 + [rate] * 10, 2000) for rate in (0.4, 0.2))
    assert causes(monitored(somewhat, None, anchors)) == ["judge"]
    assert causes(monitored(much, None, anchors)) == ["judge", "agent"]


def test_a_much_later_change_of_the_product_is_not_dated_to_the_judges():
    anchors = anchors_passing([0.8] * 60 + [0.77] * 80, 1000)
    traffic = steady([0.8] * 60 + [0.77] * 20 + [0.7] * 60, 100)
    alarms = monitored(traffic, None, anchors, margin="1%", horizon=10**6).alarms
    assert [alarm.cause for alarm in alarms if alarm.since == "2027-03-05"] == ["judge"]


def test_a_few_labels_do_not_name_a_cause():
    table = steady([0.8] * 20 + [0.6] * 2)
    table["label"] = table["verdict"].astype(object).where(table["task"] % 40 == 0)
    table.loc[table["task"] % 200 == 0, "label"] = False
    assert causes(judgecal.monitor(table, over="date")) == [None]


def test_the_first_verdicts_on_a_new_anchor_do_not_move_the_level():
    verdicts = np.ones((12, 20))
    verdicts[:6, 10:] = np.nan
    verdicts[7, 10:] = 0  # The first verdict that counts is unlike the rest.
    period, anchor = np.indices(verdicts.shape).reshape(2, -1)
    level = AnchorHistory.from_verdicts(period, anchor, verdicts.ravel()).passed.mean
    assert np.ptp(level) < 0.2


def label_sums(cells, n_periods=2):
    """Each period has so many labels of each (label, verdict)."""
    y, x = np.tile(np.repeat(list(cells), list(cells.values()), axis=0), (n_periods, 1)).T
    period = np.arange(n_periods).repeat(sum(cells.values()))
    return LabelSums.from_outputs(period, np.arange(len(y)), 1.0 * y, 1.0 * x, n_periods)


def measured_rates(*rates):
    rates = np.array(rates)
    return PeriodSeries(np.arange(len(rates)), rates, np.full(len(rates), 1e5), rates * (1 - rates))


def test_a_doubtful_s_minus_f_is_never_divided_by():
    labels = label_sums({(1, 1): 3, (1, 0): 2, (0, 1): 2, (0, 0): 3}, n_periods=10)
    rates = labels.corrected_rates(measured_rates(*[0.5] * 9, 0.48), np.zeros(10), 0, 9, 0.95)
    assert rates[9].value == approx(0.5)


def test_a_weak_judge_does_not_magnify_a_small_move_into_a_misfit():
    labels = label_sums({(1, 1): 26, (1, 0): 24, (0, 1): 24, (0, 0): 26})
    before, after = labels.misfit(measured_rates(0.5, 0.51), 0, 1).mean
    assert abs(after - before) < 0.05


def test_the_variance_of_s_minus_f_allows_for_the_rarer_labels_errors():
    fit = label_sums({(1, 1): 76, (1, 0): 4, (0, 1): 3, (0, 0): 17}, n_periods=1).fit(0, 0)
    assert fit.s_minus_f_variance >= 0.95 * 0.05 / 80 + 0.15 * 0.85 / 20


def test_a_huge_day_does_not_alarm_on_less_than_the_margin():
    table = steady([0.8] * 15 + [0.79] * 15, 20_000)
    assert not judgecal.monitor(table, over="date").alarms
    assert judgecal.monitor(table, over="date", margin="0.5%").alarms


def test_weekends_and_gaps_are_no_change():
    table = steady(([0.8] * 5 + [0.7] * 2) * 4, 5000)
    table = table[~table["date"].between("2027-01-13", "2027-01-14")]
    result = judgecal.monitor(table, over="date")
    assert not result.alarms
    assert len(result.periods) == 26
    assert len(judgecal.monitor(table, over="date", every="week").periods) == 4


def test_a_periods_measured_rate_has_wilsons_interval_and_sessions_widen_it():
    table = steady([0.8, 0.7], 100)
    [first, _] = judgecal.monitor(table, over="date").periods
    assert first.measured.limits == approx(proportion_confint(80, 100, method="wilson"), abs=1e-3)
    [by_session, _] = judgecal.monitor(
        table.assign(cluster=table["task"] // 10), over="date"
    ).periods
    assert by_session.measured.width > 2.5 * first.measured.width


@pytest.mark.simulation
def test_corrected_rates_cover_before_and_after_a_change_of_the_product():
    def trial(rng):
        world = SimulatedTraffic(days=34, fall=0.2, outputs=100, labels=4, anchors=0)
        periods = monitored(*world.draw(rng), margin="90%").periods
        return {
            "before": check_interval(periods[0].corrected, RATE),
            "after": check_interval(periods[-1].corrected, RATE - 0.2),
        }

    assert_covers(trial, max_width={"before": 0.235, "after": 0.285})


def last_days_rate(rng, before, after, s, f, labels_a_day):
    """The corrected rate of the last of 20 days, on which the true rate changed."""
    rate, traffic = np.array([before] * 19 + [after]), np.full(20, 2000)
    period = np.arange(20).repeat(labels_a_day)
    y = rng.random(len(period)) < rate[period]
    x = rng.random(len(period)) < np.where(y, s, f)
    labels = LabelSums.from_outputs(period, np.arange(len(y)), 1.0 * y, 1.0 * x, 20)
    passed = rng.binomial(traffic, f + (s - f) * rate) / traffic
    measured = PeriodSeries(np.arange(20), passed, 1.0 * traffic, passed * (1 - passed))
    return labels.corrected_rates(measured, np.zeros(20), 0, 19, 0.95)[19]


@pytest.mark.simulation
@pytest.mark.parametrize(("after", "max_width"), [(0.9, 0.063), (0.8, 0.1), (0.6, 0.19)])
def test_corrected_rates_cover_with_rare_failures_and_a_lenient_judge(after, max_width):
    def trial(rng):
        estimate = last_days_rate(rng, 0.9, after, s=0.98, f=0.3, labels_a_day=20)
        return {"rate": check_interval(estimate, after)}

    assert_covers(trial, max_width=max_width)


@pytest.mark.parametrize("passes", [0, 1, 2])
def test_a_periods_own_labels_have_clopper_and_pearsons_limits(passes):
    labels = label_sums({(1, 1): passes, (0, 1): 2 - passes}, n_periods=1)
    [rate] = labels.corrected_rates(measured_rates(1.0), np.zeros(1), 0, 0, 0.95).values()
    assert rate.limits == approx(proportion_confint(passes, 2, method="beta"))


def test_labels_from_before_a_judges_change_do_not_correct_the_periods_after_it():
    verdicts, labels, anchors = drawn(s_after=0.7)
    result = monitored(verdicts, labels[labels["task"] < 30 * 500], anchors)
    assert causes(result)[-1] == "judge"
    assert holds(result.periods[10].corrected, RATE)
    assert result.periods[-1].corrected.value is None
    assert holds(monitored(verdicts, labels, anchors).periods[-1].corrected, RATE)


def test_since_starts_a_new_baseline_and_too_few_periods_say_so():
    table = steady([0.8] * 20 + [0.6] * 10)
    assert not judgecal.monitor(table, over="date", since="2027-01-24").alarms
    early = judgecal.monitor(table, over="date", since="2027-01-30")
    assert "TOO EARLY Too few periods to tell: there are 4 days" in words(early)


def test_a_move_that_is_no_alarm_yet_is_not_called_no_change():
    result = judgecal.monitor(steady([0.8] * 20 + [0.72] * 3), over="date")
    assert not result.alarms
    assert "pass rate looks 8.0 points lower from 2027-01-24 on" in words(result)


def test_releases_are_periods_even_in_a_column_that_would_name_the_agent():
    table = steady([0.8, 0.81, 0.79, 0.8, 0.8, 0.5], 1000)
    table["model"] = np.repeat(["v1.8", "v1.9", "v1.10", "v1.11", "v1.12", "v2.0"], 1000)
    table = table.drop(columns="date").assign(task=np.tile(range(1000), 6))
    result = judgecal.monitor(table[::-1], over="model")
    assert [(alarm.since, alarm.period) for alarm in result.alarms] == [("v2.0", "v2.0")]
    assert result.periods[2].period == "v1.10"


@pytest.mark.parametrize(
    ("grades", "columns", "sizes"),
    [
        ((5, 1), {}, {None: -0.8}),
        (("help", "spam"), {}, {"help": -0.2, "spam": 0.2}),
        (("b", "a"), {"agent_a": "old", "agent_b": "then"}, {None: -0.2}),
    ],
)
def test_every_outcome_is_watched(grades, columns, sizes):
    table = steady([0.8] * 20 + [0.6] * 5).assign(**columns)
    table["verdict"] = np.where(table["verdict"], *grades)
    table["label"] = table["verdict"].where(table["task"] % 7 == 0)
    result = checked(judgecal.monitor(table, over="date"))
    found = {a.class_: a.change for a in result.alarms}
    assert found == approx(sizes, rel=0.15)
    assert all(period.corrected.value is not None for period in result.periods)
    assert "<svg" in result.to_html()


def test_each_agent_and_criterion_is_watched_by_itself():
    calm, fallen = steady([0.8] * 25), steady([0.8] * 20 + [0.5] * 5)
    parts = [calm.assign(agent="a", criterion="safe"), fallen.assign(agent="b", criterion="safe")]
    table = pd.concat([*parts, calm.assign(agent="b", criterion="kind")])
    result = checked(judgecal.monitor(table, over="date"))
    assert [(alarm.agent, alarm.criterion) for alarm in result.alarms] == [("b", "safe")]
    assert len(result.watched) == 3
    assert not judgecal.monitor(table, over="date", agent="a").alarms


@pytest.mark.parametrize("column", ["fingerprint", "judge", "model"])
def test_a_new_set_up_is_a_fact_and_the_rates_stay_one_series(column):
    table = steady([0.8] * 20)
    table[column] = np.where(table["date"] < "2027-01-14", "one", "two")
    result = judgecal.monitor(table, over="date")
    assert (len(result.watched), result.exit_code) == (1, 0)
    assert "changed_judge" not in codes(result)
    assert "set-up changed in 2027-01-14, from one to two" in words(result)


def test_a_folder_of_days_gives_what_one_table_does():
    verdicts, labels, anchors = drawn(days=12, outputs=50, anchors=10)
    verdicts["task"], labels["task"] = verdicts["task"] % 50, labels["task"] % 50
    labels["date"] = verdicts["date"]
    for name, table in {"v": verdicts, "l": labels, "a": anchors}.items():
        Path(name).mkdir()
        for day, rows in table.groupby("date"):
            rows.drop(columns="date").to_parquet(f"{name}/{day:%F}.parquet")
    whole = monitored(verdicts, labels, anchors)
    assert monitored("v", "l", "a").periods == whole.periods
    assert [period.n_labelled for period in whole.periods] == [20] * 12
    with pytest.raises(judgecal.InputError, match="judged on several days"):
        monitored(verdicts, labels.drop(columns="date"), None)


def test_labels_find_their_rows_in_a_large_file():
    table = steady([0.8] * 10, 2000).assign(task=lambda t: " q" + t["task"].astype(str))
    labels = table[::100].assign(label="pass", task=lambda t: t["task"].str.strip())
    result = judgecal.monitor(table, labels[["task", "label"]], over="date")
    assert [period.n_labelled for period in result.periods] == [20] * 10


def test_a_session_that_spans_the_files_of_a_week_counts_once():
    table = steady([0.5] * 14).assign(cluster=lambda t: t["task"] % 200 // 10)
    Path("days").mkdir()
    for day, rows in table.groupby("date"):
        rows.to_csv(f"days/{day:%F}.csv", index=False)
    whole, apart = (judgecal.monitor(t, over="date", every="week") for t in (table, "days"))
    assert apart.periods == whole.periods
    assert whole.periods[0].measured.width > 0.4


def test_labels_that_match_nothing_are_refused_with_an_id_of_each():
    labels = pd.DataFrame({"task": ["q1"], "label": "pass"})
    with pytest.raises(judgecal.InputError, match=r"has the task 'q1', and a verdict '\d+'"):
        judgecal.monitor(steady([0.8] * 3), labels, over="date")


def test_the_command_exits_with_1_while_an_alarm_stands_and_2_for_a_missing_column():
    steady([0.8] * 20 + [0.6] * 10).to_csv("v.csv", index=False)
    alarmed = CliRunner().invoke(main, ["monitor", "v.csv", "--over", "Date"])
    assert alarmed.exit_code == 1
    suggested = alarmed.output.strip().splitlines()[-1].split()[1:]
    assert CliRunner().invoke(main, suggested).exit_code == 0
    missing = CliRunner().invoke(main, ["monitor", "v.csv", "--over", "day"])
    assert (missing.exit_code, "no column 'day'" in missing.output) == (2, True)


@pytest.mark.parametrize("n", [100, 6000])
@pytest.mark.parametrize("spelling", ["{}.0", "cafe\u0301 {}", "plain {}"])
def test_labels_find_their_tasks_however_the_ids_are_spelled(spelling, n):
    verdicts = steady([0.5, 0.5], n).assign(task=lambda t: t["task"].map(spelling.format))
    labels = verdicts[:: n // 10][["task"]].assign(label="pass")
    result = judgecal.monitor(verdicts, labels, over="date")
    assert [period.n_labelled for period in result.periods] == [10, 10]
