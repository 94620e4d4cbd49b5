"""Conclusions that are withheld where a guess could change them. The data are simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import judgecal
from judgecal import InputError
from judgecal.analysis.compare.paired_gap import WIDENED_FOR_MARGIN
from judgecal.analysis.gate.failure_bound import RETEST_ALPHA_SHARE
from judgecal.stats.exact import clopper_pearson_upper
from judgecal.stats.sequential import look_level
from tests.analysis.test_calibrate import jury, world
from tests.helpers import outputs

VERDICTS = outputs(200, agents=("new", "old")).assign(verdict="pass")
PAIR = {"baseline": "old", "candidate": "new"}
TASKS = VERDICTS["task"].unique().tolist()


def votes(*dissenters, n_disputed=16, agents=("new",)):
    """A person for each flag. All pass everything, but those flagged fail some outputs."""
    passes = VERDICTS[["task", "agent"]].assign(label="pass")
    is_disputed = passes["task"].isin(TASKS[:n_disputed]) & passes["agent"].isin(agents)
    own = [
        passes.assign(annotator=name, label=np.where(is_disputed & dissents, "fail", "pass"))
        for name, dissents in zip(["ann", "bob", "cat"], dissenters, strict=False)
    ]
    return pd.concat(own, ignore_index=True)


@pytest.mark.parametrize("rule", [{"gap": {"margin": "10%"}}, {"pass_rate": "90%"}])
def test_a_pass_does_not_rest_on_the_mean_of_an_even_split(rule):
    policy = {**PAIR, "rules": rule}
    [ruling] = judgecal.gate(policy, VERDICTS, votes(False, True)).rules
    assert ruling.decision == "undecided" and "evenly split on 16 labels" in ruling.detail
    assert judgecal.gate(policy, VERDICTS, votes(False, True, False)).decision == "pass"
    assert judgecal.gate(policy, VERDICTS, votes(False, True, n_disputed=2)).decision == "pass"


@pytest.mark.parametrize("agents", [("new",), ("new", "old")])
def test_an_even_split_neither_passes_nor_fails_a_critical_task(agents):
    policy = {**PAIR, "rules": {"critical_tasks": TASKS[:1]}}
    [ruling] = judgecal.gate(policy, VERDICTS, votes(False, True, agents=agents)).rules
    assert ruling.decision == "undecided"
    assert [each.agent for each in ruling.to_label] == list(agents)


@pytest.mark.parametrize(("first", "share"), [(60, RETEST_ALPHA_SHARE), (30, 1)])
def test_a_failure_bound_is_stricter_once_a_sheet_has_had_its_chance(first, share):
    verdicts, policy = outputs(1000).assign(verdict="pass"), {"rules": {"failure_bound": "5%"}}
    sheet = judgecal.sample(verdicts, budget=first).assign(label="pass")
    upper = judgecal.gate(policy, verdicts, sheet).bound.upper
    assert upper == pytest.approx(1 - 0.05 ** (1 / first))
    sheet = judgecal.sample(verdicts, budget=first, add_to=sheet).assign(label="pass")
    added = judgecal.gate(policy, verdicts, sheet)
    error_rate = share * (1 - added.look.level)
    assert added.bound.upper == pytest.approx(1 - error_rate ** (1 / 2 / first))


def test_those_levels_hold_over_many_additions():
    """The exact chance of a pass at any of ten looks of 200 labels, if the rate is the bound."""
    size, rate, n_looks = 200, 0.3, 10
    step = stats.binom.pmf(np.arange(size + 1), size, rate)
    not_passed = np.ones(1)
    for look in range(1, n_looks + 1):
        share = RETEST_ALPHA_SHARE if look > 1 else 1
        level = 1 - share * (1 - look_level(range(1, look + 1), 0.95))
        not_passed = np.convolve(not_passed, step)
        upper = [clopper_pearson_upper(k, look * size, level) for k in range(len(not_passed))]
        not_passed[np.array(upper) <= rate] = 0
    assert 0.035 < 1 - not_passed.sum() <= 0.05


def test_an_interval_that_is_wider_than_the_audits_says_why():
    labels = VERDICTS[VERDICTS["task"].isin(TASKS[::7])].rename(columns={"verdict": "label"})
    [ruling] = judgecal.gate({**PAIR, "rules": {"gap": {"margin": "5%"}}}, VERDICTS, labels).rules
    plain = judgecal.compare(VERDICTS, labels, **PAIR)
    assert ruling.estimate.width > plain.gap.width and WIDENED_FOR_MARGIN in ruling.detail
    assert WIDENED_FOR_MARGIN in judgecal.compare(VERDICTS, labels, margin="5%", **PAIR).sentence
    assert WIDENED_FOR_MARGIN not in plain.sentence


@pytest.mark.parametrize("route_first", [False, True])
def test_correct_refuses_a_shift_that_no_pass_rate_explains(route_first):
    def corrected(batch):
        batch = judgecal.route(jury(), batch) if route_first else batch
        return judgecal.correct(batch, calibration=jury()).agents[0].corrected

    worse = world(n=2000, rate=0.2, seed=1)[0]
    assert corrected(worse).low < 0.2 < corrected(worse).high
    with pytest.raises(InputError, match="no change in the pass rate explains"):
        corrected(worse.assign(verdict=worse["verdict"].mask(worse["judge"] == "a", "pass")))


@pytest.mark.parametrize(
    "options", [{}, {"budget": 500, "label_price": 2, "price": 0.1}, {"tasks": 20}]
)
def test_a_plan_with_no_audit_says_that_it_is_for_a_gap(options):
    answer = judgecal.plan.labels(s=0.9, f=0.1, **options).answer
    assert answer.startswith("This plan is for the gap between two agents.")
    assert "agents=1" in answer and "fewer tasks" not in answer
    assert "gap" not in judgecal.plan.labels(s=0.9, f=0.1, agents=1, **options).answer


def test_anchors_refuses_parts():
    table = outputs(9).merge(pd.DataFrame({"part": ["cites a source", "is brief"]}), how="cross")
    table = table.assign(points=[5, 3] * 9, verdict="met")
    sheet = judgecal.sample(table, budget=10).assign(label="met")
    for tables in ([table.assign(label="met")], [table, sheet], [sheet]):
        with pytest.raises(InputError, match="grades the parts of outputs"):
            judgecal.anchors(*tables)
