"""A judge and people who grade on different scales, and criteria of different kinds."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import judgecal
from benchmarks.outcomes import LENIENT, OTHER_OUTCOMES, STARS, Graded
from tests.helpers import checked, graded, outputs, run, words

PASS_FAIL = OTHER_OUTCOMES["0 to 1 against pass/fail, 100 labels"]


def stars(n_labels=100):
    return Graded((1, 2, 3, 4, 5), STARS, *LENIENT, n_labels).draw(np.random.default_rng(0))


def test_a_perfect_judge_on_another_scale(shared):
    audit = checked(judgecal.audit(shared / "cases" / "files" / "two-scales.csv"))
    [judge] = audit.judges
    assert audit.agents[0].corrected.value == approx(2.5, abs=0.001)
    assert judge.agents[0].rank_correlation.value == approx(1)
    assert judge.counts.agree is None
    assert "different scales" in judge.agreement.reason


def test_the_corrected_mean_is_the_regression_estimate():
    verdicts, labels = stars()
    agent = checked(judgecal.audit(verdicts, labels)).judges[0].agents[0]
    score = verdicts["verdict"][verdicts["agent"] == "a"]
    label = labels["label"][labels["agent"] == "a"]
    line = stats.linregress(score[label.index], label)
    assert agent.measured.value == approx(score.mean())
    slope = line.slope * min(score[label.index].var() / score.var(ddof=0), 1)  # See `predict`.
    shift = slope * (score.mean() - score[label.index].mean())
    assert agent.corrected.value == approx(label.mean() + shift, abs=0.01)
    spearman = stats.spearmanr(score[label.index], label).statistic
    assert agent.rank_correlation.value == approx(spearman)


@given(st.sampled_from([2, 10, 100]), st.integers(-5, 5))
def test_the_judges_unit_does_not_move_a_corrected_figure(span, low):
    verdicts, labels = stars()
    moved = verdicts.assign(verdict=low + span * verdicts["verdict"])
    before = judgecal.audit(verdicts, labels)
    after = judgecal.audit(moved, labels, scale=(low, low + span), label_scale="1-5")
    assert after.gaps[0].corrected.limits == approx(before.gaps[0].corrected.limits)
    [old], [new] = before.judges[0].gaps, after.judges[0].gaps
    assert new.measured.value == approx(span * old.measured.value)


def test_scores_against_pass_and_fail():
    verdicts, labels = PASS_FAIL.draw(np.random.default_rng(0))
    audit = checked(judgecal.audit(verdicts, labels))
    assert (audit.kind, audit.judge_kind) == ("pass_fail", "score")
    rows = verdicts.merge(labels).query("agent == 'a'")
    agent, means = audit.judges[0].agents[0], rows.groupby("label")["verdict"].mean()
    assert (agent.s.value, agent.f.value) == approx((means["pass"], means["fail"]))
    assert judgecal.audit(verdicts, labels.replace({"pass": 1, "fail": 0})) == audit


def test_pass_and_fail_against_scores():
    verdicts, labels = stars(600)
    passed = verdicts.assign(verdict=np.where(verdicts["verdict"] > 0.7, "pass", "fail"))
    audit = checked(judgecal.audit(passed, labels))
    means = labels.groupby("agent")["label"].mean()
    assert [agent.corrected.value for agent in audit.agents] == approx(means.tolist())


def test_compare_gives_the_gap_on_the_peoples_scale():
    result = checked(judgecal.compare(*stars(), margin=0.2, baseline="a"))
    assert result.gap == judgecal.audit(*stars()).gaps[0].corrected
    assert result.gap.low < 0.84 < result.gap.high
    assert result.measured.high < 0.25
    assert "0 to 1" in words(result)


def test_one_file_with_a_criterion_of_each_kind():
    safe = graded(a={"pp": 6, "ff": 3, "pf": 1}).assign(criterion="safe")
    tone = safe.assign(criterion="tone", verdict=[1, 2, 3, 4, 5] * 2, label=[1, 2, 3, 4, 4] * 2)
    audit = checked(judgecal.audit(pd.concat([safe, tone])))
    assert (audit.kind, audit["safe"].kind, audit["tone"].kind) == ("mixed", "pass_fail", "score")
    assert [each.judges[0].counts.agree for each in audit.criteria] == [9, 8]


@pytest.mark.parametrize(
    ("label_scale", "label", "kind"), [("pass/fail", "pass", "pass_fail"), ("1-3", 3, "score")]
)
def test_a_sheet_asks_people_on_their_own_scale(label_scale, label, kind):
    verdicts = run(outputs(20), lambda prompt: len(prompt.texts["output"]) - 5, scale="1-10")
    sheet = judgecal.sample(verdicts, budget=8, label_scale=label_scale)
    audit = checked(judgecal.audit(verdicts, sheet.assign(label=label)))
    assert (audit.kind, audit.judge_scale.high) == (kind, 10)
    assert audit.agents[0].corrected.value == approx(1 if label == "pass" else 3)


def test_a_threshold_that_fits_both_scales_is_asked_about():
    table = pd.DataFrame({"task": range(4), "verdict": [2, 5, 7, 9], "label": [1, 4, 3, 5]})
    scales = {"scale": "1-10", "label_scale": "1-5"}
    with pytest.raises(judgecal.InputError, match="`label_pass_at`"):
        judgecal.audit(table, pass_at=4, **scales)
    audit = checked(judgecal.audit(table, pass_at=7, label_pass_at=4, **scales))
    assert (audit.kind, audit.judge_kind, audit.judges[0].counts.agree) == ("pass_fail", None, 2)
    assert "a pass is 7 or more, and for people 4 or more" in words(audit)
    with pytest.raises(judgecal.InputError, match="index 1: '4' is a score"):
        judgecal.audit(table, label_scale="pass/fail")
