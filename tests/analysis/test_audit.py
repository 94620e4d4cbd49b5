import dataclasses

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from statsmodels.stats.inter_rater import cohens_kappa

import judgecal
from benchmarks.scenarios import SIMULATED, Simulated, both, same_tasks
from judgecal.analysis.demo import simulate
from judgecal.ingest.direction import AS_WRITTEN
from tests.helpers import checked, codes, graded, words

CELLS = [verdict + label for verdict in "pf-" for label in "pf-"]
counts = st.dictionaries(st.sampled_from(CELLS), st.integers(1, 12), min_size=1)


def audit(table, **options):
    return checked(judgecal.audit(table, **{"labels_drawn": "random", **options}))


def only_agent(**cells):
    return audit(graded(a=cells)).judges[0].agents[0]


def test_rates_come_from_the_joint_table():
    # 80 passed and 20 failed, of which people pass 9 in 10 and 2 in 10.
    agent = only_agent(**{"pp": 9, "pf": 1, "p-": 70, "fp": 2, "ff": 8, "f-": 10})
    assert agent.corrected.value == approx(0.8 * 0.9 + 0.2 * 0.2)
    assert (agent.s.value, agent.f.value) == approx((0.72 / 0.76, 0.08 / 0.24))
    assert agent.agreement.value == approx(0.72 + 0.16)
    assert dataclasses.astuple(agent.confusion) == (9, 1, 2, 8)


def test_kappa_agrees_with_statsmodels():
    kappa = only_agent(pp=500, pf=90, fp=60, ff=350).kappa
    expected = cohens_kappa([[500, 90], [60, 350]])
    assert kappa.value == approx(expected.kappa)
    assert kappa.limits == approx((expected.kappa_low, expected.kappa_upp), abs=0.005)


def test_unreadable_replies_are_not_fails():
    agent = only_agent(**{"p-": 6, "f-": 2, "--": 2})
    assert (agent.measured.value, agent.n_judged, agent.n_unscored) == (0.75, 8, 2)


def test_a_judge_that_scored_nothing_has_no_rate():
    agent = only_agent(**{"-p": 6, "-f": 2})
    assert "scored none" in agent.measured.reason
    assert agent.corrected.value == approx(0.75)


def test_one_class_of_label_is_never_trusted():
    [judge] = audit(graded(a={"pp": 30})).judges
    [agent] = judge.agents
    assert agent.agreement.value == 1
    assert "labelled fail" in agent.f.reason
    assert "same" in agent.kappa.reason
    assert judge.status == "unproven"


def test_four_labels_that_agree_are_unproven():
    cells = {"pp": 2, "ff": 2, "p-": 500, "f-": 500}
    assert audit(graded(a=cells, b=cells)).judges[0].status == "unproven"


def test_ten_of_ten():
    agent = only_agent(pp=10)
    for rate in (agent.measured, agent.corrected, agent.agreement, agent.s):
        assert rate.limits == approx((0.722, 1), abs=1e-3)


def test_a_useless_judge_gets_no_rescale_and_is_weak():
    a, b = {"pp": 60, "fp": 60, "pf": 40, "ff": 40}, {"pp": 70, "fp": 70, "pf": 30, "ff": 30}
    [judge] = audit(graded(a=a, b=b)).judges
    assert "not shown to be above zero" in judge.gaps[0].rescaled.reason
    assert judge.gaps[0].corrected.value == approx(0.1)
    assert (judge.status, judge.weak_on) == ("weak", ("a", "b"))


def test_high_agreement_does_not_hide_a_favoured_agent():
    result = audit(graded(a={"pp": 160, "ff": 40}, b={"pp": 160, "pf": 40}))
    [judge] = result.judges
    assert judge.agreement.value == approx(0.9)
    assert (judge.status, judge.gaps[0].favours) == ("tilted", "b")
    assert "favours b over a by 20.0 points" in words(result)


def test_favour_shows_when_an_agent_has_no_good_output():
    [judge] = audit(graded(a={"pp": 40, "ff": 160}, b={"pf": 120, "ff": 80})).judges
    assert judge.gaps[0].favours == "b"


def test_thresholds_can_be_set():
    table = graded(**dict.fromkeys("ab", {"pp": 570, "fp": 30, "pf": 20, "ff": 380}))
    assert audit(table).judges[0].status == "trusted"
    assert audit(table, min_s_minus_f="95%").judges[0].status == "weak"
    assert audit(table, max_favour=0).judges[0].status == "unproven"


def test_lost_verdicts_are_covered_and_reported():
    result = audit(graded(a={"pp": 60, "ff": 40}, b={"pp": 60, "ff": 20, "-f": 20}))
    [judge] = result.judges
    assert judge.agents[1].measured.value == approx(0.75)
    assert judge.gaps[0].corrected.value == approx(0)
    assert judge.gaps[0].unscored_effect is not None
    assert "uneven_unscored" in codes(result)


def test_an_agent_without_labels_has_no_corrected_figure():
    result = audit(graded(a={"pp": 300, "ff": 300}, b={"p-": 400, "f-": 200}))
    assert "no output of b" in result.gaps[0].corrected.reason
    assert result.judges[0].status == "unproven"
    assert "no_labels" in codes(result)


def test_gaps_use_shared_tasks_and_say_when_there_are_none():
    table = graded(a={"pp": 10, "ff": 30}, b={"pp": 10})
    assert audit(table).gaps[0].corrected.value == 0
    result = audit(table.assign(task=table["task"] + table["agent"]))
    assert result.gaps[0].corrected.value == approx(0.75)
    assert not result.judges[0].gaps[0].paired
    assert "unpaired" in codes(result)


def test_each_task_counts_once_however_many_runs():
    table = graded(a={"pp": 9, "ff": 1}).assign(task=["x"] * 9 + ["y"], run=range(10))
    [agent] = audit(table).judges[0].agents
    assert (agent.measured.value, agent.corrected.value) == approx((0.5, 0.5))


@pytest.mark.parametrize("column", ["run", "repeat", "annotator"])
def test_copies_do_not_narrow_an_interval(column):
    table = graded(a={"pp": 25, "pf": 5, "ff": 20}, b={"ff": 15, "pp": 30, "fp": 5})
    copies = pd.concat(table.assign(**{column: i}) for i in range(5))
    assert audit(copies).gaps[0].corrected.width >= 0.999 * audit(table).gaps[0].corrected.width


def test_several_people_give_a_mean_and_their_own_agreement():
    first = graded(a={"pp": 10}).assign(annotator="x")
    result = audit(pd.concat([first, graded(a={"pp": 6, "pf": 4}).assign(annotator="y")]))
    assert result.agents[0].corrected.value == approx(0.8)
    assert result.judges[0].agreement.value == approx(0.8)
    assert result.people.agreement.value == approx(0.6)


def test_disagreements_carry_the_explanation():
    table = graded(a={"pp": 5, "pf": 250})
    result = audit(table.assign(explanation="why " + table["task"]))
    [judge] = result.judges
    assert (judge.n_disagreements, len(judge.disagreements)) == (250, 200)
    assert judge.disagreements[0].explanation == "why t0005"
    assert len(result.disagreements_frame()) == 250


@pytest.mark.simulation
@pytest.mark.parametrize(
    ("scenario", "reading"),
    [
        ("a tilted judge, same tasks labelled", "random"),
        ("a nearly perfect judge", "random"),
        ("by verdict, undeclared", "unclear"),
        ("by another judge's verdict, undeclared", "unclear"),
        ("by label, undeclared", "unclear"),
    ],
)
def test_the_draw_is_read_from_the_data_or_left_unclear(scenario, reading):
    rng = np.random.default_rng(0)
    audits = [judgecal.audit(*SIMULATED[scenario].draw(rng)) for _ in range(30)]
    readings = [result.labels_drawn for result in audits]
    assert readings.count(reading) >= 28


def test_an_unclear_draw_spans_both_readings_and_is_not_trusted():
    table = graded(a={"pp": 147, "pf": 3, "fp": 3, "ff": 147, "p-": 1500, "f-": 200})
    result = checked(judgecal.audit(table))
    assert (result.labels_drawn, result.judges[0].status) == ("unclear", "unproven")
    assert "`labels_drawn`" in result.warnings[0].message
    readings = [
        audit(table, labels_drawn=how).agents[0].corrected for how in ("by-verdict", "by-label")
    ]
    spanned = result.agents[0].corrected
    assert spanned.value == readings[0].value
    assert spanned.limits == (min(r.low for r in readings), max(r.high for r in readings))


def test_by_label_is_rogan_gladen():
    table = graded(a={"pp": 45, "fp": 5, "pf": 10, "ff": 40, "p-": 645, "f-": 255})
    assert audit(table, labels_drawn="by-label").agents[0].corrected.value == approx(0.5 / 0.7)


def test_labels_on_one_judges_passes_alone_leave_the_rest_unknown_for_every_judge():
    table = graded(a={"pp": 50, "p-": 250, "f-": 300})
    two = pd.concat([table.assign(judge="first"), table.assign(judge="second", verdict="pass")])
    result = audit(two, labels_drawn="by-verdict", drawn_by="first", judge="second")
    assert result.agents[0].corrected.low < 0.5


def test_row_order_does_not_matter():
    verdicts, labels = Simulated(n_runs=2, choose=same_tasks).draw(np.random.default_rng(0))
    shuffled = (table.sample(frac=1, random_state=1) for table in (verdicts, labels))
    assert judgecal.audit(*shuffled) == judgecal.audit(verdicts, labels)


@pytest.mark.slow
@given(counts, counts, st.sampled_from([None, "random", "by-verdict", "by-label"]))
def test_any_table_gives_sound_estimates_and_a_baseline_only_flips_signs(a, b, how):
    table = graded(a=a, b=b)
    [gap], [flipped] = (
        audit(table, labels_drawn=how, baseline=x, **AS_WRITTEN).judges[0].gaps for x in "ab"
    )
    for name in ("measured", "tilt", "excess", "corrected"):
        assert getattr(gap, name).limits == approx(getattr(flipped, name).scaled(-1).limits)


@pytest.mark.slow
@given(
    *[st.fixed_dictionaries(dict.fromkeys(["pp", "pf", "fp", "ff", "p-"], st.integers(1, 30)))] * 2
)
def test_the_identity_is_exact(a, b):
    table = graded(a=a, b=b)
    [judge] = audit(table.assign(task=table["task"] + table["agent"]), **AS_WRITTEN).judges
    [gap], (x, y) = judge.gaps, judge.agents
    assert gap.measured.value == approx(gap.corrected.value * gap.s_minus_f.value + gap.tilt.value)
    t = (x.corrected.value + y.corrected.value) / 2
    assert gap.tilt.value == approx(t * (y.s.value - x.s.value) + (1 - t) * (y.f.value - x.f.value))


@pytest.mark.slow
def test_tasks_picked_by_one_agents_verdicts_do_not_make_a_winner():
    judges = {"judge": both((0.95, 0.2))}
    outputs = simulate(np.random.default_rng(0), both(0.85), judges, 6000, difficulty=1)
    picked = outputs[outputs["agent"] == "a"].groupby("judge").head(400)["task"]
    table = outputs.rename(columns={"judge": "verdict"}).assign(
        label=outputs["truth"].where(outputs["task"].isin(picked))
    )
    assert checked(judgecal.audit(table)).labels_drawn == "unclear"
    assert audit(table).gaps[0].corrected.side
    assert not audit(table, labels_drawn="by-verdict").gaps[0].corrected.side


@pytest.mark.parametrize("b", [{"-f": 320, "pp": 600, "ff": 80}, {"-p": 600, "-f": 400}])
def test_a_judge_that_fails_on_one_agent_is_not_trusted(b):
    assert audit(graded(a={"pp": 600, "ff": 400}, b=b)).judges[0].status == "unproven"


def test_agents_on_different_tasks_are_ranked_on_shared_ones():
    result = audit(graded(a={"pp": 60, "ff": 40}, b={"pp": 90, "ff": 310}, c={"ff": 400}))
    assert not any(rank.reversed["judge"] for rank in result.ranking)
    assert "unshared_tasks" in codes(result)
