import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import judgecal
from benchmarks.scenarios import Simulated, same_tasks
from tests.coverage import assert_covers, check_interval
from tests.helpers import checked, codes, graded, words

AUDITED = {"pp": 90, "fp": 10, "pf": 10, "ff": 90}


def correct(*arguments, **options):
    return checked(judgecal.correct(*arguments, **options))


def test_a_reported_gap():
    result = correct(gap="5.1%", s=0.95, f=0.10)
    assert result.corrected.value == approx(0.06)
    assert result.corrected.low is None
    assert "Tilt is assumed away" in words(result)


def test_an_interval_with_exact_rates_is_rescaled():
    result = correct(gap=0.051, interval=("1.7%", "8.5%"), s=0.95, f=0.10)
    assert result.corrected.limits == approx((0.02, 0.10))
    assert codes(result) == ["taken_as_exact"]


def test_counts_widen_the_interval():
    corrected = correct(gap=0.051, interval=(0.017, 0.085), s="57/60", f="6/60").corrected
    assert corrected.value == approx(0.06)
    assert corrected.high > 0.102


def test_a_rate_agrees_with_rogan_and_gladens_variance():
    rate = correct(rate="6000/10000", s="4500/5000", f="1000/5000").corrected
    t = 0.4 / 0.7
    error = (0.24 / 10000 + t**2 * 0.09 / 5000 + (1 - t) ** 2 * 0.16 / 5000) ** 0.5 / 0.7
    assert rate.limits == approx((t - 1.96 * error, t + 1.96 * error), abs=5e-4)


@given(st.floats(0, 1), st.floats(0.6, 1), st.floats(0, 0.4))
def test_correcting_undoes_measuring(t, s, f):
    measured = min(t * s + (1 - t) * f, 1)
    assert judgecal.correct(rate=measured, s=s, f=f).corrected.value == approx(t, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rate": 0.95, "s": 0.7, "f": 0.1}, "cannot have produced"),
        ({"gap": 0.7, "s": 0.7, "f": 0.1}, "cannot have produced"),
        ({"gap": 5.1, "s": 0.9, "f": 0.1}, "Did you mean 5.1%"),
        ({"gap": "nan", "s": 0.9, "f": 0.1}, "must lie between"),
        ({"gap": 0.05, "s": "61/60", "f": 0.1}, "passes over trials"),
        ({"gap": 0.05, "s": 0.9, "f": 0.1, "interval": (0.1, 0.2)}, "lie around"),
        ({"gap": 0.05, "s": 0.9}, "Give either"),
    ],
)
def test_impossible_input_is_refused(options, message):
    with pytest.raises(judgecal.InputError, match=message):
        judgecal.correct(**options)


@pytest.mark.parametrize(("s", "f"), [(0.4, 0.5), ("6/10", "5/10")])
def test_a_judge_near_chance_gives_no_figure(s, f):
    assert "not shown to be above zero" in correct(gap=0.05, s=s, f=f).corrected.reason


@pytest.mark.simulation
def test_intervals_from_counts_cover():
    def trial(rng):
        s, f, passes = rng.binomial([40, 40, 200], [0.9, 0.2, 0.8 * 0.9 + 0.2 * 0.2])
        rate = judgecal.correct(rate=f"{passes}/200", s=f"{s}/40", f=f"{f}/40").corrected
        return {"rate": check_interval(rate, 0.8)}

    assert_covers(trial, max_width=0.32)


def test_a_batch_uses_each_agents_own_rates(tmp_path):
    lenient = {"pp": 100, "pf": 50, "ff": 50}
    path = tmp_path / "audit.json"
    path.write_text(json.dumps(judgecal.audit(graded(a=AUDITED, b=lenient)).to_dict()))
    batch = graded(**dict.fromkeys(["a", "b", "new"], {"p-": 700, "f-": 300}))
    result = correct(batch, calibration=path)
    assert [agent.corrected.value for agent in result.agents[:2]] == approx([0.75, 0.4])
    assert [agent.borrowed for agent in result.agents] == [False, False, True]
    assert result.gaps[0].corrected.value == approx(-0.35)
    assert [gap.corrected.side for gap in result.gaps] == [-1, 0, 0]
    assert "highest" not in words(result)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["0-first", "new"])
@pytest.mark.parametrize(
    ("in_audit", "why"),
    [
        (None, "was not audited"),
        ({"p-": 100, "f-": 100}, "no usable labels"),
        ({"pp": 20, "p-": 80, "f-": 100}, "no usable labels"),
        ({"pp": 190, "fp": 10}, "no usable labels"),
    ],
)
def test_no_winner_is_named_without_an_agents_own_rates(name, in_audit, why):
    audited = graded(a=AUDITED, **({name: in_audit} if in_audit else {}))
    audit = judgecal.audit(audited, labels_drawn="random")
    batch = graded(a={"p-": 300, "f-": 700}, **{name: {"p-": 800, "f-": 200}})
    result = correct(batch, calibration=audit)
    [gap], [agent] = result.gaps, [agent for agent in result.agents if agent.agent == name]
    assert (gap.corrected.value, gap.measured.side, gap.tilt_to_erase) == (None, 0, None)
    assert (agent.corrected.value, agent.s.value, agent.f.value) == (None, None, None)
    assert why in gap.corrected.reason
    assert codes(result) == ["borrowed"]
    assert f"No winner can be named for a pair with {name}" in words(result)
    assert "audit again" in words(result)
    assert "is better" not in words(result) + result.to_html()


def test_one_agent_that_was_not_audited_is_not_corrected():
    result = correct(graded(new={"p-": 7, "f-": 3}), calibration=judgecal.audit(graded(a=AUDITED)))
    assert result.agents[0].measured.value == approx(0.7)
    assert "new cannot be corrected" in words(result)
    assert "gives s and f for a, and not for new" in words(result)


def test_a_batchs_unscored_outputs_widen_it():
    audit = judgecal.audit(graded(a=AUDITED))
    rate = (
        correct(graded(a={"p-": 350, "f-": 150, "--": 500}), calibration=audit).agents[0].corrected
    )
    assert rate.low < 0.375
    assert rate.high > 0.875


@pytest.mark.simulation
def test_batch_intervals_cover():
    scenario = Simulated(n_labels=100, choose=same_tasks)

    def trial(rng):
        audit = judgecal.audit(*scenario.draw(rng))
        gap = judgecal.correct(scenario.draw(rng)[0], calibration=audit).gaps[0].corrected
        return {"gap": check_interval(gap, 0.1)}

    assert_covers(trial, max_width=0.4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[1", "not valid JSON"),
        ("{}", "not a result"),
        (json.dumps(judgecal.counts("9/10").to_dict()), "not an audit"),
        ('{"schema_version": 2}', "Upgrade"),
    ],
)
def test_a_bad_calibration_is_refused(tmp_path, text, message):
    (tmp_path / "audit.json").write_text(text)
    with pytest.raises(judgecal.InputError, match=message):
        judgecal.correct(graded(a={"p-": 1}), calibration=tmp_path / "audit.json")


def test_another_judges_audit_is_refused():
    audit = judgecal.audit(graded(a=AUDITED).assign(judge="old"))
    with pytest.raises(judgecal.InputError, match="do not hold for another"):
        judgecal.correct(graded(a={"p-": 1}).assign(judge="new"), calibration=audit)


def test_an_audit_at_another_threshold_is_refused():
    table = graded(a=AUDITED).replace({"pass": 5, "fail": 1})
    with pytest.raises(judgecal.InputError, match="no other question"):
        judgecal.correct(table, calibration=judgecal.audit(table, pass_at=4), pass_at=2)
