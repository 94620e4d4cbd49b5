"""Judges side by side, held-out labels, and a pass mark that the labels pick."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.contingency_tables import mcnemar

import judgecal
from benchmarks import choosing
from judgecal.ingest.direction import AS_WRITTEN
from tests.helpers import assert_rate, checked, codes, words

N = 120
TRUTH = np.arange(N) % 3 > 0
LABELS = pd.DataFrame({"task": range(N), "label": np.where(TRUTH, "pass", "fail")})


def judge(wrong_on=(), **columns):
    right = ~np.isin(np.arange(N), wrong_on)
    verdict = np.where(right == TRUTH, "pass", "fail")
    return pd.DataFrame({"task": range(N), "verdict": verdict, **columns})


def choice(labels=LABELS, **judges):
    return checked(judgecal.audit(judges, labels)).side_by_side


def test_two_files_and_what_changed(cli):
    judge(range(20), reason="Old reason.").to_csv("old.csv", index=False)
    new = judge(range(17, 22), explanation="New reason.").rename(columns={"verdict": "llm_grade"})
    new.to_json("new.jsonl", orient="records", lines=True)
    LABELS.to_csv("labels.csv", index=False)
    command = ["audit", "old.csv", "new.jsonl", "labels.csv"]
    printed = words(cli(*command, "--json", "a.json", "--html", "a.html").stdout)
    assert "From old to new, 17 of 120 labelled outputs were fixed and 2 broke" in printed
    assert "new is the best choice" in printed
    assert "judgecal audit old.csv new.jsonl labels.csv --disagreements" in printed
    audit = judgecal.load("a.json")
    assert audit.side_by_side.changes.p == pytest.approx(mcnemar([[0, 17], [2, 0]]).pvalue)
    broken = audit.changes_frame().query("not fixed")
    assert broken["task"].tolist() == ["20", "21"]
    assert {*broken["explanation_before"], *broken["explanation_after"]} == {
        "Old reason.",
        "New reason.",
    }
    assert audit.standings_frame()["agreement"].tolist() == pytest.approx([115 / N, 100 / N])
    assert "New reason." in Path("a.html").read_text()


def test_one_name_in_two_files_is_two_versions_unless_the_outputs_differ():
    versions = {"v1": judge(judge="m"), "v2": judge(judge="m")}
    assert [j.judge for j in judgecal.audit(versions, LABELS).judges] == ["v1", "v2"]
    halves = [judge(judge="m")[:50], judge(judge="m")[50:]]
    assert [(j.judge, j.counts.n) for j in judgecal.audit(halves, LABELS).judges] == [("m", N)]
    with pytest.raises(judgecal.InputError, match="is not the one in"):
        judgecal.audit([judge(output="One."), judge(output="Another.")], LABELS)


def test_verdicts_in_the_last_file_are_not_passed_over_in_silence():
    v1, v2 = (judge(fingerprint=name, label=LABELS["label"]) for name in "12")
    assert "unused_verdicts" in codes(judgecal.audit(v1, v2))
    assert len(judgecal.audit([v1, v2], v2).judges) == 2
    with pytest.raises(judgecal.InputError, match="Give the people's file last"):
        judgecal.audit(v1, v2.drop(columns="label"))


def test_files_in_the_wrong_role_are_pointed_out(cli):
    beside = [judge(wrong, human_label=LABELS["label"]) for wrong in ([], [1])]
    assert "unused_verdicts" in codes(judgecal.audit(*beside))
    assert "may_be_people" in codes(judgecal.audit({"v": judge(), "ann": LABELS[1:]}, LABELS))
    assert "other_texts" in codes(judgecal.audit([judge(answer="x"), judge(answer="y")], LABELS))
    with pytest.raises(judgecal.InputError, match="Give the people's file last"):
        judgecal.audit(judge(), judge([1], judge_cost=0.1))
    with pytest.raises(judgecal.AmbiguousError, match="may name each file's judge"):
        judgecal.audit([judge(model="small"), judge(model="large")], LABELS)


def test_judges_on_other_scales():
    stars = judge().assign(verdict=np.where(TRUTH, 4, 2) + np.arange(N) % 2)
    with pytest.raises(judgecal.InputError, match="Choose judges of one scale"):
        judgecal.audit([stars, stars.assign(verdict=2 * stars["verdict"])], LABELS)
    audit = judgecal.audit({"stars": stars, "words": judge([0, 1])}, LABELS, pass_at=4)
    assert [each.counts.agree for each in audit.judges] == [N, N - 2]


def test_each_criterion_gets_its_own_choice():
    def on_both(correct, tone):
        parts = judge(correct, criterion="correct"), judge(tone, criterion="tone")
        return pd.concat(parts).assign(human_correct=[*TRUTH] * 2, human_tone=[*TRUTH] * 2)

    v1, v2 = on_both([], range(30)), on_both(range(30), [])
    printed = words(judgecal.audit({"v1": v1, "v2": v2}, v2))
    assert "On correct: v1 is the best choice" in printed
    assert "On tone: v2 is the best choice" in printed
    assert [each.judges[0].counts.agree for each in judgecal.audit(v1, v2).criteria] == [N, N - 30]


def test_a_split_under_other_names():
    named = LABELS.assign(Set=["train", "holdout"] * (N // 2))
    assert judgecal.audit(judge(), named).n_held_out == N // 2
    assert "nothing_held_out" in codes(
        judgecal.audit(judge(), LABELS.assign(split=["", "test"] * 60))
    )


def test_a_better_status_does_not_save_a_judge_that_is_shown_worse():
    sharp = judge(fingerprint=["x", "y"] * (N // 2))
    found = choice(sharp=sharp, steady=judge(range(0, 80, 10)))
    assert [(each.judge, each.status) for each in found.standings] == [
        ("sharp", "unproven"),
        ("steady", "trusted"),
    ]
    assert found.others[0].shown_worse
    assert choice(sharp=sharp, steady=judge([0, 1])).recommended == "steady"


def test_a_judge_gains_nothing_by_skipping_hard_outputs():
    picky = judge().assign(verdict=lambda table: table["verdict"].where(table["task"] >= 40, ""))
    found = choice(picky=picky, thorough=judge(range(6)))
    assert (found.recommended, found.standings[1].n_unscored) == ("thorough", 40)
    assert (found.changes.n_fixed, found.changes.n_broken, found.changes.n_unscored) == (34, 0, 34)


def test_a_sheet_that_favours_unscored_outputs_is_weighted():
    table = pd.DataFrame({"task": range(2000), "verdict": "pass"})
    gaps = table.assign(judge="gaps", verdict=[""] * 10 + ["pass"] * 1990)
    verdicts = pd.concat([table.assign(judge="whole"), gaps])
    sheet = judgecal.sample(verdicts, budget=60).assign(label="pass")
    found = judgecal.audit(verdicts, sheet).side_by_side
    assert found.changes.n_broken >= 3
    assert found.others[0].agreement.value == pytest.approx(-10 / 2000)


@pytest.mark.parametrize("column", ["judge_cost", "cost"])
def test_the_cheapest_that_is_not_shown_worse(column):
    costs = {"expensive": (0.01, []), "fair": (0.001, [1, 2]), "poor": (0.0001, range(40))}
    judges = {name: judge(wrong, **{column: cost}) for name, (cost, wrong) in costs.items()}
    found = choice(**judges)
    assert (found.recommended, found.cheapest) == ("expensive", "fair")
    assert found.standings[0].cost_per_1000 == pytest.approx(10)


def test_the_products_own_cost_is_not_the_judges():
    assert choice(a=judge(cost=0.5), b=judge(cost=0.5)).cheapest is None


def test_a_majority_that_beats_each():
    audit = judgecal.audit({f"j{i}": judge(range(15 * i, 15 * i + 15)) for i in range(3)}, LABELS)
    assert audit.side_by_side.majority.agreement.value == 1
    assert "Their majority vote beats each of them" in words(audit)
    assert "majority" not in words(judgecal.audit({n: judge(range(9)) for n in "abc"}, LABELS))


def test_across_two_scales_it_goes_by_correlation():
    noise = np.random.default_rng(0).random(N)
    scores = {"near": 0.7 * TRUTH + 0.3 * noise, "far": 0.2 * TRUTH + 0.8 * noise}
    found = choice(**{name: judge().assign(verdict=score) for name, score in scores.items()})
    assert (found.recommended, found.others[0].shown_worse) == ("near", True)
    expected = np.corrcoef(scores["far"], TRUTH)[0, 1]
    assert found.standings[1].correlation.value == pytest.approx(expected)


@pytest.mark.simulation
def test_ten_equal_judges_are_rarely_told_apart_and_the_winners_interval_holds():
    false_winner, interval = choosing.summarise(choosing.ten_equal, 40).values()
    assert_rate(false_winner.true, 40, at_most=0.06)
    assert_rate(interval.true, 40, at_least=0.93)
    assert interval.width < 0.18


@pytest.mark.simulation
def test_the_best_of_three_judges_is_recommended():
    [recommended] = choosing.summarise(choosing.three_unequal, 60).values()
    assert_rate(recommended.true, 60, at_least=0.97)


@pytest.mark.simulation
def test_cross_validated_agreement_covers():
    intervals = choosing.summarise(choosing.pass_mark, 100).values()
    for interval, max_width in zip(intervals, [0.41, 0.29, 0.16, 0.205], strict=True):
        assert_rate(interval.true, 100, at_least=0.93)
        assert interval.width < max_width


HELD = np.arange(N) % 2 == 0
SPLIT = LABELS.assign(split=np.where(HELD, "holdout", "tune"))
SECRETS = {"output": np.where(HELD, "SECRET", "open"), "explanation": np.where(HELD, "SECRET", "")}


def test_held_out_labels_reach_no_figure_of_a_judge_and_no_list():
    judges = {
        "tuned": judge([1, *np.flatnonzero(HELD)], topic="x", **SECRETS),
        "lucky": judge([0, *np.flatnonzero(~HELD)], topic="x", **SECRETS),
    }
    second = SPLIT.assign(annotator="b", label=SPLIT["label"].where(SPLIT["task"] > 5, "fail"))
    labels = pd.concat([SPLIT.assign(annotator="a"), second])
    turned = labels["label"].map({"pass": "fail", "fail": "pass"})
    other = labels.assign(label=labels["label"].where(labels["split"] == "tune", turned))
    audit, again = (checked(judgecal.audit(judges, each, by="topic")) for each in (labels, other))
    for part in ("judges", "side_by_side", "second_look"):
        assert audit.to_dict()[part] == again.to_dict()[part]
    assert audit.slices[0].agreement == again.slices[0].agreement
    assert (audit.side_by_side.recommended, audit.n_labelled, audit.n_held_out) == ("tuned", N, 60)
    shown = [json.dumps(audit.to_dict()), audit.to_html(), audit.disagreements_frame().to_csv()]
    assert all("open" in text and "SECRET" not in text for text in shown)

    certified = checked(judgecal.audit(judges, SPLIT, split="holdout"))
    changes = certified.side_by_side.changes
    assert (certified.side_by_side.recommended, changes.n_fixed) == ("lucky", 59)
    assert "SECRET" not in certified.to_html()
    assert judgecal.audit(judges, SPLIT, split="all").judges[0].counts.n == N
    with pytest.raises(judgecal.AmbiguousError, match="split='holdout'"):
        judgecal.audit(judges, SPLIT[HELD])


def test_a_share_is_held_out_by_task_whatever_else_is_in_the_file():
    def tuned_on(table, labels=LABELS):
        audit = judgecal.audit(table, labels, holdout="30%", **AS_WRITTEN)
        return set(audit.disagreements_frame()["task"])

    always_wrong = judge(range(N))
    tasks = tuned_on(always_wrong)
    assert 0.6 * N < len(tasks) < 0.8 * N
    assert tuned_on(always_wrong[::-1], LABELS[:60]) == {task for task in tasks if int(task) < 60}
    clusters = {int(task) // 4 for task in tuned_on(always_wrong.assign(cluster=np.arange(N) // 4))}
    assert len(tuned_on(always_wrong.assign(cluster=np.arange(N) // 4))) == 4 * len(clusters)
    with pytest.raises(judgecal.InputError, match="has none"):
        judgecal.audit(pd.DataFrame({"judge": TRUTH, "human": TRUTH}), holdout=0.3)


def test_a_pass_mark_is_picked_on_the_tuning_labels_for_each_judge():
    tuned = np.where(TRUTH, 8, 6) - 4 * HELD
    judges = {
        "a": judge().assign(verdict=tuned),
        "b": judge().assign(verdict=np.where(TRUTH, 3, 2)),
    }
    audit = checked(judgecal.audit(judges, SPLIT, pass_at="auto"))
    assert [(j.pass_at, j.counts.agree) for j in audit.judges] == [(8, 60), (3, 60)]
    held_out = judgecal.audit(judges, SPLIT, pass_at="auto", split="holdout").judge("a")
    assert (held_out.pass_at, held_out.counts.agree) == (8, 20)


@pytest.mark.simulation
def test_a_pass_mark_on_noise_gains_nothing(cli):
    rng, shares = np.random.default_rng(0), []
    for _ in range(30):
        table = pd.DataFrame(
            {"id": range(30), "score": rng.random(30), "human": rng.random(30) < 0.5}
        )
        shares.append(judgecal.audit(table, pass_at="auto").judges[0].counts.agree / 30)
    assert np.mean(shares) < 0.55  # On the labels that picked it, it would agree on about 0.63.
    table.to_csv("t.csv", index=False)
    assert "cross-validated" in words(cli("audit", "t.csv", "--pass-at", "auto").stdout)


@pytest.mark.parametrize(
    ("verdict", "label", "message"),
    [
        (TRUTH, TRUTH, "a judge that gives scores"),
        (np.arange(N) % 5 + 1, np.arange(N) % 5 + 1, "`label_pass_at`"),
        (np.arange(N) % 5 + 1, "pass", "both passes and fails"),
    ],
)
def test_what_a_pass_mark_needs(verdict, label, message):
    with pytest.raises(judgecal.InputError, match=message):
        judgecal.audit(judge().assign(verdict=verdict, label=label), pass_at="auto")


@pytest.mark.parametrize("kind", ["pass_fail", "score"])
def test_one_agents_metrics_have_the_same_intervals_in_the_table_of_judges(kind):
    judges, labels = {"a": judge(range(5)), "b": judge(range(30))}, LABELS
    if kind == "score":
        stars = np.arange(N) % 3 + 2
        labels = LABELS.assign(label=stars)
        judges = {
            "a": judge().assign(verdict=2 * stars - 3 + (np.arange(N) == 0)),
            "b": judge().assign(verdict=stars - TRUTH),
        }
    audit = judgecal.audit(judges, labels)
    for standing in audit.side_by_side.standings:
        [agent] = audit.judge(standing.judge).agents
        for name in ("agreement", "kappa", "s", "f"):
            ours, theirs = getattr(standing, name), getattr(agent, name)
            assert (ours.value, *ours.limits) == pytest.approx((theirs.value, *theirs.limits))
