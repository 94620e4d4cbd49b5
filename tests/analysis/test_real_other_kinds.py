"""Figures from Zheng et al. (2023), Zeng et al. (2024) and Chhun et al. (2022), on their labels."""

import pytest
from pytest import approx
from scipy import stats

import judgecal
from benchmarks.real import read
from tests.helpers import checked, words


def cause(judge, name):
    return next(cause for cause in judge.causes if cause.cause == name)


def test_mt_bench_published_agreement(real):
    labels = read("mt-bench", "labels")
    experts = labels[
        labels["task"].str.endswith("t1") & labels["annotator"].str.startswith("expert")
    ]
    audit = judgecal.audit(real("mt-bench")[0], experts)
    figures = [
        (
            round(v.agree / v.n, 3),
            v.n,
            round(v.agree_without_ties / v.n_without_ties, 3),
            v.n_without_ties,
        )
        for v in (audit.judges[0].votes, audit.people.votes)
    ]
    assert figures == [(0.660, 1343, 0.846, 859), (0.630, 721, 0.810, 479)]


def test_mt_bench_gpt_4_against_gpt_3_5(shared):
    labels = read("mt-bench", "labels")
    verdicts = read("mt-bench", "verdicts").merge(labels.iloc[:, :3].drop_duplicates())
    [gap] = judgecal.audit(verdicts, labels, agent=["gpt-3.5-turbo", "gpt-4"]).judges[0].gaps
    assert gap.head_to_head.n_labelled == 130
    assert (gap.measured.value, gap.corrected.value) == approx((0.600, 0.231), abs=5e-4)


def test_mt_bench_is_a_stretch_and_not_self_preference(real, shared):
    audit = checked(
        judgecal.audit(*real("mt-bench"), outputs=shared / "data/mt-bench/outputs.jsonl")
    )
    [judge] = audit.judges
    assert judge.position.consistent.value == approx(1 - 380 / 2400)
    assert judge.stretch.factor.above(1)
    assert "cannot separate" in cause(judge, "family").reason
    assert "stretches the gaps" in words(audit)
    assert "more second labels would tell which" in words(audit)
    assert "its own family's included, which alone is not self-preference" in words(audit)


def test_llmbar_position(real):
    audit = checked(judgecal.audit(*real("llmbar")))
    expected = {
        "GPT-4": (0.928, 0.048, 0.024),
        "ChatGPT": (0.659, 0.317, 0.024),
        "Falcon": (0.415, 0.568, 0.017),
    }
    for name, figures in expected.items():
        p = audit.judge(name).position
        assert (p.consistent.value, p.first_twice.value, p.second_twice.value) == approx(
            figures, abs=5e-4
        )
    assert cause(audit.judge("Falcon"), "position").finding == "found"
    assert audit.side_by_side.recommended == "GPT-4"


@pytest.fixture(scope="module")
def hanna(real):
    return checked(judgecal.audit(*real("hanna"), scale="1-5"))


def test_hanna_means_and_off_scale_verdicts(hanna):
    table = hanna.to_frame(lambda each: each.agreement_frame(all_columns=True))
    assert table.groupby("judge")["n_unscored"].sum().to_dict() == {"Beluga-13B": 0, "ChatGPT": 3}
    beluga = table.set_index(["criterion", "judge", "agent"]).loc["coherence"].loc["Beluga-13B"]
    figures = beluga.loc[["GPT-2", "HINT"], ["corrected", "measured"]].to_numpy().ravel()
    assert figures == approx([3.288, 2.358, 2.382, 1.312], abs=6e-4)


def test_hanna_slope_and_rank_correlation_agree_with_scipy(hanna):
    verdicts, labels = (
        read("hanna", t).query("criterion == 'coherence' and agent == 'GPT'")
        for t in ("verdicts", "labels")
    )
    mean = labels["label"].astype(float).groupby(labels["task"]).mean()
    score = (
        verdicts.query("judge == 'Beluga-13B'")
        .set_index("task")["verdict"]
        .astype(float)[mean.index]
    )
    [agent] = [a for a in hanna["coherence"].judge("Beluga-13B").agents if a.agent == "GPT"]
    assert agent.s_minus_f.value == approx(stats.linregress(mean, score).slope)
    assert agent.rank_correlation.value == approx(stats.spearmanr(mean, score).statistic)


@pytest.mark.parametrize("slot", ["slot1", "slot2", "slot3"])
def test_one_of_hannas_raters_favours_nobody(shared, slot):
    labels = read("hanna", "labels").query("criterion == 'coherence'")
    rater = labels[labels["annotator"] == slot].rename(columns={"label": "verdict"})
    [judge] = judgecal.audit(rater, labels[labels["annotator"] != slot]).judges
    assert not any(gap.favours for gap in judge.gaps)


def test_nq301_blames_length_and_not_family(real, shared):
    audit = checked(judgecal.audit(*real("nq301"), outputs=shared / "data/nq301/outputs.jsonl"))
    judge = audit.judge("text-davinci-003")
    assert cause(judge, "length").effect.above(0)
    assert cause(judge, "family").finding != "found"
    [gap] = [g for g in judge.gaps if g.baseline == "instructgpt-fewshot" and "zero" in g.candidate]
    assert gap.tilt_from_length.above(0)
    assert all(d.output or d.prompt for d in judge.disagreements)
