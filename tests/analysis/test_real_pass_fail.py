"""Figures from Kamalloo et al. (2023) and Zhuge et al. (2024), on their labels."""

import pytest
from pytest import approx

import judgecal
from judgecal.stats.intervals import critical_value
from tests.helpers import checked, codes

INSTRUCT = ("instructgpt-fewshot", "instructgpt-zeroshot")


@pytest.fixture(scope="module")
def nq301(real):
    return checked(judgecal.audit(*real("nq301")))


def test_nq301_statuses(nq301):
    assert nq301.judge("text-davinci-003").status == "tilted"
    control = nq301.judge("gpt-4")
    assert control.status == "unproven"
    assert not any(gap.favours for gap in control.gaps)
    assert control.largest_favour > 0.05
    # Its favours are too small to count, and its unscored outputs move a gap by over 5 points.
    effects = [gap.unscored_effect for gap in control.gaps if gap.unscored_effect is not None]
    assert max(abs(effect.value) for effect in effects) > 0.05
    assert control.more_labels is None
    assert "uneven_unscored" in codes(nq301)


def test_nq301_agents(nq301):
    table = nq301.agreement_frame().set_index(["judge", "agent"]).loc["text-davinci-003"]
    figures = table.loc[[*INSTRUCT], ["measured", "corrected", "s", "f", "agreement"]].round(3)
    assert figures.to_numpy().tolist() == [
        [0.678, 0.754, 0.859, 0.122, 0.864],
        [0.771, 0.711, 0.921, 0.402, 0.827],
    ]


def test_nq301_gap(nq301):
    [gap] = [
        g for g in nq301.judge("text-davinci-003").gaps if (g.baseline, g.candidate) == INSTRUCT
    ]
    parts = (gap.measured, gap.s_minus_f, gap.tilt, gap.rescaled, gap.corrected)
    assert [round(part.value, 3) for part in parts] == [0.093, 0.628, 0.120, 0.148, -0.043]
    assert gap.corrected.limits == approx((-0.088, 0.002), abs=1e-3)
    assert gap.tilt.width / 2 / critical_value(0.95, 300) == approx(0.023, abs=1e-3)
    assert (gap.favours, gap.win) == ("instructgpt-zeroshot", "not_shown")


def test_nq301_people_agree_with_each_other(real):
    verdicts, labels = real("nq301")
    audit = judgecal.audit(verdicts, labels.with_name("labels_by_annotator.csv"), judge="gpt-4")
    assert audit.people.n_annotators == 3
    assert audit.people.agreement.low > audit.judges[0].agreement.value


def test_devai(real):
    audit = checked(judgecal.audit(*real("devai"), baseline="MetaGPT"))
    [judge] = audit.judges
    assert (audit.unit, audit.n_units) == ("cluster", 55)
    published = {"MetaGPT": 0.921, "GPT-Pilot": 0.866, "OpenHands": 0.902}
    assert {a.agent: round(a.agreement.value, 3) for a in judge.agents} == published
    gap = judge.gaps[0]
    assert (gap.corrected.value, gap.measured.value) == approx((0.224, 0.230), abs=5e-4)
    assert gap.corrected.width / 2 / critical_value(0.95, 54) == approx(0.040, abs=1e-3)
    # The reference .297 takes s and f over both agents' pooled rows; ours are their means.
    assert gap.rescaled.value == approx(0.297, abs=0.005)
