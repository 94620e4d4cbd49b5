"""Labels from release to release, and draws that go by which outputs have changed."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import judgecal
from benchmarks.releases import AimedReleases, Releases
from judgecal.stats.pooling import FrameSample, pool_samples
from tests.coverage import assert_covers, check_interval, holds
from tests.helpers import checked, codes, spread, words


@pytest.fixture(scope="module")
def world():
    return Releases(np.random.default_rng(0), n_releases=3, n_tasks=600)


@pytest.fixture(scope="module")
def first(world):
    return world.filled(world.verdicts(0), budget=100)[0]


def unchanged(world, old, new):
    return world.tables[old]["output"] == world.tables[new]["output"]


def width(estimate):
    return estimate.high - estimate.low


def tiny(n=40, changed=range(10)):
    """The judge passes everything. People fail the new texts, and no others."""
    old = pd.DataFrame({"task": range(n), "agent": "old", "output": [f"A {i}" for i in range(n)]})
    new = old.assign(agent="new", output=old["output"].mask(old["task"].isin(changed), "New text"))
    table = pd.concat([old, new], ignore_index=True).assign(verdict="pass")
    return table, lambda texts: np.where(texts == "New text", "fail", "pass")


def test_labels_count_for_the_same_texts_under_another_name(world, first):
    same = judgecal.audit(world.verdicts(0), first).agents[0].corrected
    renamed = world.verdicts(0).assign(agent="prod")
    for audit in (judgecal.audit(renamed, earlier=first), judgecal.audit(renamed, first)):
        assert checked(audit).agents[0].corrected.limits == approx(same.limits)
        assert "100 of 100 labels in" in words(audit)


def test_changed_outputs_are_a_stratum_that_no_earlier_label_covers(world, first):
    share = 1 - unchanged(world, 0, 1).mean()
    audit = checked(judgecal.audit(world.verdicts(0, 1), earlier=first))
    old, new = (agent.corrected for agent in audit.agents)
    assert width(new) > width(old) + share / 3
    assert f"about {round(600 * share)} outputs of v1" in words(audit)
    assert width(audit.gaps[0].corrected) > share
    assert audit.judges[0].status != "trusted"


def test_a_sheet_of_the_last_release_given_as_the_labels_is_carried_too(world, first):
    verdicts = world.verdicts(0, 1)
    direct, carried = (
        judgecal.compare(verdicts, first, baseline="v0"),
        judgecal.compare(verdicts, earlier=first, baseline="v0"),
    )
    assert direct.corrected
    assert direct.gap == carried.gap


def test_stale_labels_leave_their_share_unknown():
    table, _ = tiny(100, range(40))
    labels = table[:100:2].assign(agent="new", label="pass").drop(columns="verdict")
    assert judgecal.audit(table[100:], labels).agents[0].corrected.value is None
    rate = judgecal.audit(table[100:], labels, labels_drawn="random").agents[0].corrected
    assert rate.low < 0.6


def test_a_new_sheet_asks_for_the_changed_outputs_and_holds_all_labels(world, first):
    sheet = judgecal.sample(world.verdicts(0, 1), earlier=first, budget=21, agent="v1")
    summary = checked(sheet.summary)
    assert (summary.n_rows, summary.n_reused, summary.changed.n_rows) == (21, 100, 20)
    assert set(sheet["task"]) > set(first["task"])
    assert (sheet["label"][:21] == "").all()
    assert "100 earlier labels" in words(summary)


def test_without_their_release_earlier_labels_count_only_for_themselves(world, first):
    kept = unchanged(world, 0, 1)[first["task"].astype(int)].sum()
    audit = judgecal.audit(world.verdicts(1), earlier=first)
    assert "earlier_release_absent" in codes(audit)
    assert width(audit.agents[0].corrected) > 1 - kept / 600


def fixed_failures(n=400):
    """The old release fails every other task. The new one fixes the labelled failures alone."""
    old = tiny(n)[0][:n]
    first = judgecal.sample(old, budget=80)
    first["label"] = np.where(first["task"].astype(int) % 2, "fail", "pass")
    fixed = first.query("label == 'fail'")["task"].astype(int)
    new = old.assign(agent="new", output=old["output"].mask(old["task"].isin(fixed), "Fixed"))

    def filled(sheet):
        fails = (sheet["task"].astype(int) % 2 == 1) & (sheet["output"] != "Fixed")
        return sheet.assign(label=np.where(fails, "fail", "pass"))

    return pd.concat([old, new], ignore_index=True), first, len(fixed) / n, filled


def test_fixed_failures_add_only_their_own_share_to_the_rate_and_the_gap():
    table, first, share, filled = fixed_failures()
    sheet = filled(judgecal.sample(table, earlier=first, budget=11, baseline="old"))
    audit = checked(judgecal.audit(table, sheet, baseline="old"))
    new, old = (agent.corrected for agent in audit.agents)
    assert audit.gaps[0].corrected.value == approx(share)
    assert new.value == approx(old.value + share)
    assert holds(old, 0.5)
    assert holds(new, 0.5 + share)
    assert width(new) < 0.25


def test_labels_given_again_to_the_fixed_outputs_show_nothing_of_the_rest():
    table, first, _, filled = fixed_failures()
    new = table[400:]
    again = filled(new[new["task"].isin(first["task"].astype(int))]).drop(columns="verdict")
    rate = judgecal.audit(new, again, earlier=first).agents[0].corrected
    assert rate.low < 0.25


@pytest.mark.parametrize("with_earlier", [False, True])
def test_the_same_seed_does_not_draw_the_fixed_tasks_again(with_earlier):
    table, first, _, _ = fixed_failures()
    sheet = judgecal.sample(table[400:], earlier=first if with_earlier else None, budget=40)
    assert (sheet.query("label == ''")["output"] == "Fixed").sum() < 12


@pytest.mark.parametrize("in_a_column", [False, True])
def test_a_release_that_changed_only_unlabelled_outputs_is_another_release(in_a_column):
    old = tiny(400)[0][:400]
    first = judgecal.sample(old, budget=80).assign(label="pass")
    is_labelled = old["task"].isin(first["task"].astype(int))
    if in_a_column:
        first = old.assign(label=np.where(is_labelled, "pass", ""))
    new = old.assign(output=old["output"].where(is_labelled | (old["task"] % 4 > 0), "Broken"))
    assert "earlier_release_absent" in codes(judgecal.audit(new, earlier=first))
    assert "earlier_release_absent" not in codes(judgecal.audit(old, earlier=first))


def test_a_rate_is_carried_along_a_chain_of_releases(world, first):
    second, _ = world.filled(world.verdicts(0, 1), budget=30, earlier=first, baseline="v0")
    verdicts, pair = world.verdicts(0, 1, 2), {"baseline": "v1", "candidate": "v2"}
    third, _ = world.filled(verdicts, budget=30, earlier=second, **pair)
    rates = [agent.corrected for agent in checked(judgecal.audit(verdicts, third)).agents]
    assert rates[2].value == approx(
        rates[1].value + judgecal.compare(verdicts, third, **pair).gap.value
    )
    assert width(rates[2]) < 1.5 * width(rates[0])
    assert "earlier_release_absent" in codes(judgecal.audit(world.verdicts(1, 2), third))


def test_a_second_sheet_for_the_same_two_releases_narrows_their_gap(world, first):
    verdicts = world.verdicts(0, 1)
    second, _ = world.filled(verdicts, budget=25, earlier=first, baseline="v0")
    third, _ = world.filled(verdicts, budget=25, earlier=second, baseline="v0")
    later = judgecal.compare(verdicts, third, baseline="v0")
    at_same_level = judgecal.compare(verdicts, second, baseline="v0", confidence=later.confidence)
    assert later.look.number == 2 and width(later.gap) < 0.85 * width(at_same_level.gap)
    assert width(later.gap) < width(judgecal.compare(verdicts, second, baseline="v0").gap)


def test_giving_the_earlier_sheets_again_changes_nothing(world, first):
    second, _ = world.filled(world.verdicts(0, 1), budget=40, earlier=first, baseline="v0")
    verdicts = world.verdicts(1, 2)
    third, _ = world.filled(verdicts, budget=40, earlier=[first, second], baseline="v1")
    alone = judgecal.compare(verdicts, third, baseline="v1")
    again = judgecal.compare(verdicts, third, earlier=[first, second], baseline="v1")
    assert again.gap == alone.gap
    assert width(alone.gap) < 0.12


def test_most_of_the_budget_goes_where_the_outputs_differ(world):
    sheet = judgecal.sample(world.verdicts(0, 1), budget=100, baseline="v0", candidate="v1")
    changed, on_changes = checked(sheet.summary).changed, ~unchanged(world, 0, 1)
    assert changed.n_changed == on_changes.sum()
    assert changed.n_rows == on_changes[sheet["task"].astype(int)].sum()
    assert 60 < changed.n_rows < 85
    assert len(sheet) == 100
    assert "agent" not in sheet


def test_the_gap_is_the_changed_share_times_the_gap_there():
    table, label = tiny(200, range(20))
    sheet = judgecal.sample(table, budget=60, baseline="old")
    audit = judgecal.audit(table, sheet.assign(label=label(sheet["output"])), baseline="old")
    assert audit.gaps[0].corrected.value == approx(-0.1)
    assert [agent.corrected.value for agent in audit.agents] == approx([0.9, 1.0])


def test_the_texts_may_be_in_a_table_of_their_own():
    table, label = tiny(200, range(20))
    verdicts, texts = table.drop(columns="output"), table.drop(columns="verdict")
    with pytest.raises(judgecal.InputError, match="Give `outputs`"):
        judgecal.sample(verdicts, budget=60, baseline="old")
    sheet = judgecal.sample(verdicts, outputs=texts, budget=60, baseline="old")
    sheet = sheet.assign(label=label(sheet["output"]))
    whole = judgecal.compare(table, sheet, baseline="old").gap
    assert judgecal.compare(verdicts, sheet, outputs=texts, baseline="old").gap == whole
    with pytest.raises(judgecal.InputError, match="none to check it against"):
        judgecal.compare(verdicts, sheet, baseline="old")


def test_a_sheet_whose_new_rows_are_blank_claims_nothing_of_the_changed_outputs():
    table, label = tiny(400, range(0, 400, 4))
    earlier = judgecal.sample(table[:400], budget=200).assign(label="pass")
    sheet = judgecal.sample(table, budget=60, baseline="old", earlier=earlier)
    result = judgecal.compare(table, sheet, baseline="old", margin="5%")
    assert holds(result.gap, -0.25)
    assert "part_without_labels" in codes(result)
    assert "judgecal.sample(verdicts, earlier=labels, " in words(result)
    done = sheet.assign(label=label(sheet["output"]))
    assert judgecal.compare(table, done, baseline="old").conclusion == "worse"


def test_a_gate_passes_a_small_change_only_once_it_is_labelled_or_bounded():
    def decision(changed, labelled):
        table, _ = tiny(2000, range(changed))
        earlier = judgecal.sample(table[:2000], budget=100).assign(label="pass")
        sheet = judgecal.sample(table, budget=80, baseline="old", earlier=earlier)
        policy = {"baseline": "old", "candidate": "new", "rules": {"gap": {"margin": "2%"}}}
        labels = sheet.assign(label="pass") if labelled else None
        return checked(judgecal.gate(policy, table, labels, earlier=earlier)).decision

    assert decision(changed=200, labelled=False) == "undecided"
    assert decision(changed=200, labelled=True) == "pass"
    assert decision(changed=10, labelled=False) == "pass"


def test_a_file_of_ones_own_with_last_weeks_verdicts_in_it(tmp_path):
    table, _ = tiny(40, range(4))
    last_week = table[:40].drop(columns="agent").assign(human=["pass", "pass", "fail", "pass"] * 10)
    last_week.rename(columns={"task": "id"}).to_csv(tmp_path / "old.csv", index=False)
    today = table[40:].drop(columns="agent")
    sheet = judgecal.sample(today, earlier=tmp_path / "old.csv", budget=20)
    assert (sheet.summary.n_rows, sheet.summary.n_reused) == (4, 36)
    own = today[:4].drop(columns="verdict").assign(label="fail")
    by_sheet = judgecal.audit(today, sheet.assign(label=sheet["label"].replace("", "fail")))
    by_hand = judgecal.audit(today, own, earlier=tmp_path / "old.csv")
    for audit in (by_sheet, by_hand):
        assert audit.agents[0].corrected.value == approx(27 / 40)


def test_a_file_of_ones_own_does_not_cover_tasks_that_came_later():
    table = pd.DataFrame({"task": [f"t{i}" for i in range(500)], "verdict": "pass"})
    table["output"] = "Answer to " + table["task"]
    own = table[:400:3].drop(columns="verdict").assign(label="pass")
    assert judgecal.audit(table, earlier=own).agents[0].corrected.value is None
    assert holds(judgecal.audit(table, earlier=own, labels_drawn="random").agents[0].corrected, 0.8)
    policy = {"rules": {"failure_bound": "3%"}}
    assert judgecal.gate(policy, table[:400], earlier=own).decision == "pass"
    assert judgecal.gate(policy, table, earlier=own).decision == "undecided"
    drawn = judgecal.sample(table, earlier=own, budget=20).query("label == ''")["task"]
    assert (drawn.str[1:].astype(int) >= 400).sum() > 15


def test_skips_are_carried_and_a_later_skip_wins(world, first):
    verdicts = world.verdicts(0)
    skipped = first.assign(label=["skip"] * 40 + first["label"][40:].tolist())
    sheet = judgecal.sample(verdicts, earlier=skipped, budget=1)
    assert ((sheet["label"] == "skip").sum(), sheet.summary.n_reused) == (40, 100)
    assert judgecal.audit(verdicts, skipped, earlier=first).n_labelled == 60


def test_labels_on_another_scale_are_refused():
    table = tiny()[0][:40].assign(verdict=[1, 3, 5, 4] * 10)
    earlier = judgecal.sample(table, budget=10).assign(label=5)
    with pytest.raises(judgecal.InputError, match="are 1 to 5, and today's are from 1 to 10"):
        judgecal.sample(table, earlier=earlier, budget=10, label_scale="1-10")


def test_a_prompt_beside_the_verdicts_reaches_the_sheet_under_any_usual_name():
    sheet = judgecal.sample(tiny()[0].assign(input="What?"), budget=4)
    assert set(sheet["prompt"]) == {"What?"}


def test_ids_that_have_shifted_are_refused_and_a_new_template_is_not():
    table = pd.DataFrame({"task": range(20), "prompt": [f"Is {i} even?" for i in range(20)]})
    table = table.assign(output="Yes", verdict="pass")
    earlier = judgecal.sample(table, budget=10).assign(label="pass")
    with pytest.raises(judgecal.InputError, match="the same id in every release"):
        judgecal.audit(table.assign(task=table["task"] + 1), earlier=earlier)
    reworded = table.assign(prompt="Be brief. " + table["prompt"])
    assert judgecal.audit(reworded, earlier=earlier).n_labelled == 10


@pytest.mark.parametrize("n_runs", [1, 2])
def test_equal_texts_that_were_graded_unlike_do_not_cancel(n_runs):
    table = pd.concat(tiny(500, [])[0].assign(run=run) for run in range(n_runs))
    labels = (
        table[spread(40, 500)[table["task"]]]
        .drop(columns=["verdict", "output"])
        .assign(label="pass")
    )
    assert judgecal.compare(table, labels, margin="2%", baseline="old").conclusion == "equivalent"
    labels.loc[(labels["agent"] == "new") & (labels["task"] == 0), "label"] = "fail"
    assert (
        judgecal.compare(table, labels, margin="2%", baseline="old").conclusion == "not_known_yet"
    )


def test_picked_labels_count_only_for_themselves():
    verdict = (["pass"] * 9 + ["fail"]) * 30
    table = pd.DataFrame({"task": range(300), "verdict": verdict})
    table["output"] = [f"A {i}" for i in range(300)]
    picked = table[9::10].drop(columns="verdict").assign(label="fail")
    audit = judgecal.audit(table, earlier=picked)
    assert "earlier_not_random" in codes(audit)
    assert (audit.labels_drawn, audit.agents[0].corrected.value) == ("unclear", None)
    assert "earlier_not_random" in codes(judgecal.sample(table, earlier=picked, budget=5).summary)
    assert "earlier_not_random" not in codes(
        judgecal.audit(table, earlier=picked, labels_drawn="random")
    )


def test_held_out_tasks_and_a_models_labels_stay_so(world):
    earlier, _ = world.filled(world.verdicts(0), budget=60, holdout="50%")
    earlier["label_source"] = "model"
    sheet, _ = world.filled(world.verdicts(1), budget=30, earlier=earlier)
    for audit in (
        judgecal.audit(world.verdicts(1), sheet, split="holdout"),
        judgecal.audit(world.verdicts(1), earlier=earlier, split="holdout"),
    ):
        assert 20 < audit.n_labelled <= 30
        assert "model_labelled" in codes(audit)


def test_the_same_run_is_drawn_again():
    table = pd.DataFrame({"task": np.repeat(range(100), 3), "run": [1, 2, 3] * 100})
    table = table.assign(verdict="pass", output=[f"A {i}" for i in range(300)])
    earlier = judgecal.sample(table, budget=30).assign(label="pass")
    later = judgecal.sample(table.assign(agent="next"), budget=5, earlier=earlier, rng=1)
    assert later.summary.n_reused == 30
    assert earlier["output"].str[2:].astype(int).mod(3).nunique() == 3


def test_several_criteria_share_a_sheet_and_are_carried_each_by_itself():
    table, _ = tiny(40, range(0, 40, 2))
    tone = table.assign(criterion="tone", verdict=[1, 3, 5, 4] * 20)
    both = pd.concat([table.assign(criterion="safe"), tone])
    sheet = judgecal.sample(both[both["agent"] == "old"], budget=20)
    assert sheet["criterion"].tolist() == ["safe", "tone"] * 20
    earlier = sheet.assign(label=["pass", "4"] * 20)
    later = judgecal.sample(both, budget=12, earlier=earlier, baseline="old")
    assert later.query("label != ''").groupby("criterion")["label"].agg(set).tolist() == [
        {"pass"},
        {"4"},
    ]
    assert later.summary.n_rows == 2 * 12
    audits = judgecal.audit(
        both, later.assign(label=later["criterion"].map({"safe": 1, "tone": 4}))
    )
    assert [audit.kind for audit in audits.criteria] == ["pass_fail", "score"]


def test_categories_are_carried():
    table, _ = tiny(90, range(9))
    table["verdict"] = ["sales", "help", "spam"] * 60
    earlier = table[:90].assign(label=table["verdict"]).drop(columns="verdict")
    sheet = judgecal.sample(table, budget=20, earlier=earlier, baseline="old")
    sheet = sheet.assign(label=sheet["label"].replace("", "spam"))
    [gap] = checked(judgecal.audit(table, sheet, baseline="old")).gaps
    by_class = {each.class_: each.corrected.value for each in gap.classes}
    assert by_class == approx({"help": -3 / 90, "sales": -3 / 90, "spam": 6 / 90})


def test_outputs_that_changed_since_they_were_judged_are_noticed():
    table, _ = tiny()
    judged = table.assign(output=table["output"].mask(table.index < 3, "Before"))
    verdicts = judgecal.run(judged, judge=lambda prompt: "pass", store=":memory:")
    summary = judgecal.sample(verdicts, outputs=table, budget=10, baseline="old").summary
    assert "on 3 rows. Judge those again" in words(summary)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda v, e: (v.drop(columns="output"), e), "has none. Add an 'output' column"),
        (lambda v, e: (v, e.drop(columns="output")), "which text each label was given for"),
        (lambda v, e: (v.assign(output="runs/1.json"), e), "has none"),
    ],
)
def test_labels_are_not_carried_without_texts(change, message):
    table, _ = tiny()
    verdicts, earlier = change(table, table[:10].drop(columns="verdict").assign(label="pass"))
    with pytest.raises(judgecal.InputError, match=message):
        judgecal.audit(verdicts, earlier=earlier)


def test_pooling_gives_hartleys_estimate():
    """Frames of units 0 to 59 and 40 to 99. In the 20 that they share, 2 and 4 are drawn."""
    unit = np.arange(100)
    first = FrameSample(unit < 60, (unit % 10 == 0) * 1.0)
    second = FrameSample(unit >= 40, (unit % 5 == 1) * 1.0)
    weight = pool_samples([first, second], unit * 0).weight
    share = (2 / 0.9) / (2 / 0.9 + 4 / 0.8)
    assert weight[[0, 40, 41, 61]] == approx([10, 10 * share, 5 * (1 - share), 5])


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 4))
def test_pooled_weights_add_up_to_each_cell_that_has_a_sample(seed, n_samples):
    rng = np.random.default_rng(seed)
    samples = [
        FrameSample(rng.random(50) < 0.7, rng.random(50) * (rng.random(50) < 0.3))
        for _ in range(n_samples)
    ]
    pool = pool_samples(samples, rng.integers(2, size=50), rng.random(50) < 0.9)
    assert np.bincount(pool.cell, pool.weight) == approx(pool.size * (pool.n_effective > 0))
    assert (pool.uncovered_share[pool.n_effective == 0] == 1).all()


@pytest.mark.simulation
def test_intervals_cover_with_few_labels_carried_and_drawn_by_change():
    def trial(rng):
        world = Releases(rng, n_tasks=200, changed=0.2)
        earlier, _ = world.filled(world.verdicts(0), budget=25)
        sheet, _ = world.filled(world.verdicts(0, 1), budget=25, earlier=earlier, baseline="v0")
        estimates = world.estimates(judgecal.audit(world.verdicts(0, 1), sheet))
        return {name: check_interval(*pair) for name, pair in estimates.items()}

    assert_covers(trial, max_width={"candidate's rate": 0.33, "baseline's rate": 0.33, "gap": 0.19})


@pytest.mark.simulation
def test_intervals_cover_after_the_labelled_failures_are_fixed():
    def trial(rng):
        world = AimedReleases(rng, n_tasks=300)
        earlier, _ = world.filled(world.verdicts(0), budget=50)
        world.release(earlier["task"])
        sheet, _ = world.filled(world.verdicts(0, 1), budget=30, earlier=earlier, baseline="v0")
        estimates = world.estimates(judgecal.audit(world.verdicts(0, 1), sheet))
        return {name: check_interval(*pair) for name, pair in estimates.items()}

    assert_covers(trial, max_width={"candidate's rate": 0.3, "baseline's rate": 0.25, "gap": 0.22})
