"""The reasons for a status: they imply it, they name the worst case, and they are true."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import judgecal
from judgecal.analysis.audit import estimates
from judgecal.estimation import metrics
from judgecal.ingest.direction import AS_WRITTEN
from judgecal.results.judge import AgentAudit
from judgecal.results.status import STATUS_BY_CODE
from tests.helpers import checked, graded

GOOD = {"pp": 570, "fp": 30, "pf": 20, "ff": 380}
LENIENT = {"pp": 600, "pf": 180, "ff": 220}
USELESS = {"pp": 100, "fp": 100, "pf": 100, "ff": 100}
FEW = {"pp": 6, "ff": 4, "fp": 1}
CELLS = [verdict + label for verdict in "pf-" for label in "pf-"]
ANY_AGENT = st.one_of(
    st.sampled_from([GOOD, LENIENT, USELESS, FEW]),
    st.dictionaries(st.sampled_from(CELLS), st.integers(1, 300), min_size=1),
)


def judge_of(table, **options):
    return judgecal.audit(table, **{"labels_drawn": "random", **options}).judges[0]


def reasons_of(judge):
    return {reason.code: reason for reason in judge.reasons}


def status_from_the_estimates(judge, thresholds):
    """The documented rules, written again on the result's own figures."""
    meets_all = (
        all(agent.s_minus_f.above(thresholds.min_s_minus_f) for agent in judge.agents)
        and all(agent.offset.within(thresholds.max_offset) for agent in judge.agents)
        and "unscored_offset_unproven" not in reasons_of(judge)
        and all(
            gap.tilt.within(thresholds.max_favour) or gap.excess.within(thresholds.max_favour)
            for gap in judge.gaps
        )
        and all(
            gap.unscored_effect.within(thresholds.max_favour)
            for gap in judge.gaps
            if gap.unscored_effect
        )
    )
    if meets_all and not judge.held_back:
        return "trusted"
    if any(gap.favours for gap in judge.gaps):
        return "tilted"
    return "weak" if judge.weak_on else "unproven"


@given(st.lists(ANY_AGENT, min_size=1, max_size=3), st.sampled_from([None, "random", "by-label"]))
def test_the_reasons_imply_the_status_and_agree_with_the_estimates(agents, how):
    table = graded(**dict(zip("abc", agents, strict=False)))
    audit = judgecal.audit(table, labels_drawn=how, **AS_WRITTEN)
    [judge] = audit.judges
    codes = [reason.code for reason in judge.reasons]
    assert codes == [code for code in STATUS_BY_CODE if code in codes]
    assert judge.status == judge.reasons[0].status
    assert judge.status == status_from_the_estimates(judge, audit.thresholds)
    assert {reason.status == "trusted" for reason in judge.reasons} == {judge.status == "trusted"}
    assert bool(judge.barrier) == bool(judge.held_back)
    weak = {agent for reason in judge.reasons if reason.status == "weak" for agent in reason.agents}
    assert weak == set(judge.weak_on)
    for reason in judge.reasons:
        if reason.bound is not None and reason.code.endswith(("_met", "_unproven")):
            is_a_minimum = reason.code.startswith("s_minus_f")
            passes = (
                reason.bound > reason.threshold if is_a_minimum else reason.bound < reason.threshold
            )
            assert passes == reason.code.endswith("_met")


def test_a_trusted_judge_lists_what_it_meets():
    judge = checked(judgecal.audit(graded(a=GOOD, b=GOOD | {"fp": 40, "pp": 560}))).judges[0]
    assert list(reasons_of(judge)) == ["s_minus_f_met", "favour_met", "offset_met"]
    lowest = judge.reasons[0]
    assert (lowest.agent, lowest.estimate) == ("b", judge.agents[1].s_minus_f)
    assert (lowest.bound, lowest.threshold) == (lowest.estimate.low, 0.5)


@pytest.mark.parametrize("baseline", ["a", "b"])
def test_a_favour_names_the_favoured_agent_first(baseline):
    judge = judge_of(graded(a=GOOD, b=LENIENT), baseline=baseline)
    favour, offset, *_ = judge.reasons
    assert (favour.code, favour.agent, favour.other_agent) == ("favours_agent", "b", "a")
    assert favour.estimate == judge.gaps[0].favour
    assert (offset.code, offset.agents) == ("offset_too_large", ("b",))
    assert offset.estimate.value == approx(0.18)


def test_many_pairs_give_one_reason_with_the_worst_of_them():
    milder = {"pp": 600, "pf": 120, "ff": 280}
    judge = judge_of(graded(a=GOOD, b=milder, c=LENIENT))
    favour = judge.reasons[0]
    assert (favour.agent, favour.other_agent) == ("c", "a")
    assert favour.n_cases == sum(bool(gap.favours) for gap in judge.gaps) > 1


def test_a_weak_judge_names_every_agent_that_it_is_weak_on():
    [reason, *_] = judge_of(graded(a=USELESS, b=USELESS)).reasons
    assert (reason.code, reason.agents, reason.n_cases) == ("s_minus_f_too_low", ("a", "b"), 2)
    assert reason.bound == reason.estimate.high < reason.threshold


@pytest.mark.parametrize(
    ("table", "code"),
    [
        (graded(a={"p-": 5, "f-": 5}), "no_labels"),
        (graded(a=GOOD).assign(label_source="model"), "model_labels"),
        (graded(a=GOOD).assign(fingerprint=["x", "y"] * 500), "judge_changed"),
        (graded(a=GOOD, b={"-p": 600, "-f": 400}), "nothing_scored"),
        (graded(a=GOOD | {"-p": 100, "-f": 100}), "too_many_unscored"),
        (graded(a={"pp": 30}), "s_minus_f_undefined"),
        (graded(a=FEW), "s_minus_f_unproven"),
        (graded(a=FEW, b=FEW), "favour_unproven"),
        (graded(a={"pp": 60, "pf": 7, "ff": 33}), "offset_unproven"),
    ],
)
def test_why_a_judge_is_unproven(table, code):
    judge = judge_of(table)
    assert (judge.status, judge.reasons[0].code) == ("unproven", code)


def test_categories_name_the_class():
    label = np.repeat(["red", "green", "blue"], 300)
    misses_blue = np.where((label == "blue") & (np.arange(900) % 3 > 0), "red", label)
    table = pd.DataFrame({"task": range(900), "verdict": misses_blue, "label": label})
    reason = reasons_of(judge_of(table, categories="red,green,blue"))["s_minus_f_too_low"]
    assert (reason.class_, reason.estimate.value) == ("blue", approx(1 / 3))


def test_thresholds_are_on_the_scale_of_the_scores():
    label = np.tile([1, 2, 3, 4], 50)
    table = pd.DataFrame({"task": range(200), "verdict": label + 1, "label": label})
    reason = judge_of(table, scale="1-5").reasons[0]
    assert reason.code == "offset_too_large"
    assert (reason.estimate.value, reason.threshold) == approx((1, 0.4))


@pytest.mark.parametrize("release", ["files", "files-0.2.0"])
def test_stored_audits_have_no_reasons_and_still_print_their_status(release):
    folder = Path(__file__).parents[1] / "released" / release / "results"
    loaded = map(judgecal.load, sorted(folder.glob("audit*.json")))
    audits = [result for result in loaded if isinstance(result, judgecal.Audit)]
    assert audits
    for audit in audits:
        for judge in audit.judges:
            assert (judge.reasons, judge.barrier) == ((), None)
            assert judge.status in str(audit).lower()


def test_a_new_metric_needs_only_its_function_and_its_field(monkeypatch):
    @dataclass(frozen=True)
    class WithTruePasses(AgentAudit):
        true_passes: judgecal.Estimate | None = None

    monkeypatch.setattr(estimates, "AgentAudit", WithTruePasses)
    monkeypatch.setattr(metrics, "METRICS", dict(metrics.METRICS))

    @metrics.metric(metrics.proportion)
    def true_passes(domain):
        return metrics.s(domain) * domain.corrected

    [agent] = judge_of(graded(a=GOOD)).agents
    assert agent.true_passes.value == approx(0.57)
    assert agent.true_passes.low < 0.57 < agent.true_passes.high


def test_a_favour_that_is_shown_is_not_also_unproven():
    [judge] = judgecal.audit(graded(a={"pp": 30, "pf": 30}, b={"pp": 30, "ff": 30})).judges
    codes = [reason.code for reason in judge.reasons]
    assert codes[0] == "favours_agent"
    assert "favour_unproven" not in codes
