"""`calibrate` and `route`, on simulated judges."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import judgecal
from judgecal import InputError
from tests.helpers import assert_rate, checked, codes, words

JURY = {"a": 0.85, "b": 0.85, "c": 0.85}


def world(accuracy=JURY, n=1000, n_labels=300, agents=("x",), rate=0.6, seed=0):
    """Verdicts, a random sample of labels, and every output's true label."""
    rng = np.random.default_rng(seed)
    ids = pd.MultiIndex.from_product([agents, [f"{seed}-{i}" for i in range(n)]])
    truth = ids.to_frame(index=False, name=["agent", "task"])
    good = rng.random(len(truth)) < rate
    parts = []
    for judge, right in accuracy.items():
        right = truth["agent"].map(right).to_numpy() if isinstance(right, dict) else right
        said = np.where(good == (rng.random(len(truth)) < right), "pass", "fail")
        parts.append(truth.assign(judge=judge, verdict=said, fingerprint=f"f-{judge}"))
    truth["label"] = np.where(good, "pass", "fail")
    return pd.concat(parts, ignore_index=True), truth.sample(n_labels, random_state=rng), truth


def agreement(routed, truth):
    decided = routed[routed["route"] == "judge"].merge(truth, on=["agent", "task"])
    return (decided["verdict"] == decided["label"]).mean()


@cache
def jury():
    return judgecal.calibrate(*world()[:2], min_agreement="95%")


@cache
def cascade():
    verdicts, labels, _ = world({"a": 0.85, "b": 0.85, "dear": 0.98})
    return judgecal.calibrate(verdicts, labels, max_cost=6, cost={"a": 1, "b": 1, "dear": 10})


def test_a_jury_beats_its_members_and_decides_where_they_are_unanimous():
    result = checked(jury())
    assert result.agreement.low < 0.85**3 + 3 * 0.85**2 * 0.15 < result.agreement.high
    assert "Calibration gains" in words(result) and result.gain.low > 0
    verdicts, _, truth = world(n=3000, seed=1)
    routed = judgecal.route(result, verdicts)
    checked(routed.summary)
    unanimous = routed["task"].map(verdicts.groupby("task")["verdict"].nunique() == 1)
    assert set(routed["route"][unanimous]) == {"judge"}
    assert "person" in set(routed["route"][~unanimous])
    right = routed.merge(truth, on="task").eval("verdict == label")
    assert routed["probability"].mean() == pytest.approx(right.mean(), abs=0.03)


def test_one_judge_gains_nothing():
    result = judgecal.calibrate(*world({"a": 0.9})[:2])
    assert result.gain.value == 0 and "gains nothing" in words(result)
    assert result.brier == pytest.approx(0.09, abs=0.03)
    assert "No agreement is guaranteed" in words(
        judgecal.route(result, world({"a": 0.9})[0]).summary
    )


@pytest.mark.parametrize("rate", [0.5, 0.97])
def test_a_useless_judge_decides_nothing(rate):
    verdicts, labels, _ = world({"a": 0.5, "b": 0.5}, rate=rate)
    result = checked(judgecal.calibrate(verdicts, labels, min_agreement="90%"))
    assert result.threshold is None and result.promise.overall.share == 0
    assert set(judgecal.route(result, verdicts)["route"]) == {"person"}


def test_too_few_labels_say_how_many_are_needed():
    result = judgecal.calibrate(*world(n_labels=50)[:2], min_agreement="95%")
    assert result.threshold is None and 100 <= result.promise.labels_needed <= 600
    assert f"about {result.promise.labels_needed} labels" in words(result)
    with pytest.raises(InputError, match=r"needs 30 labels.*takes 59"):
        judgecal.calibrate(*world(n_labels=20)[:2], min_agreement="95%")


def test_an_unclear_draw_promises_nothing():
    verdicts, _, truth = world()
    result = judgecal.calibrate(verdicts, truth[:300], min_agreement="90%")
    assert result.threshold is None and "unclear how" in words(result)


def test_labels_drawn_by_verdict_are_weighted():
    verdicts, _, truth = world({"a": 0.9}, n=4000, rate=0.9)
    labels = truth.groupby(verdicts["verdict"]).sample(200, random_state=0)
    result = judgecal.calibrate(verdicts, labels, drawn_by="a")
    assert result.best_judge_agreement.value == pytest.approx(0.9, abs=0.025)  # Unweighted: 0.74.


@pytest.mark.parametrize("route_first", [False, True])
def test_correct_takes_a_calibration(route_first):
    result = judgecal.calibrate(*world(dict.fromkeys("abc", 0.7), n_labels=600)[:2])
    batch = world(dict.fromkeys("abc", 0.7), n=3000, rate=0.2, seed=1, agents=("x", "new"))[0]
    batch = judgecal.route(result, batch) if route_first else batch
    new, known = checked(judgecal.correct(batch, calibration=result)).agents
    assert known.corrected.low < 0.2 < known.corrected.high and known.measured.low > 0.28
    assert new.corrected.value is None
    with pytest.raises(InputError, match="calibration"):
        judgecal.correct(batch.assign(fingerprint="other"), calibration=result)


def test_stated_weights_count():
    verdicts, _, truth = world({"a": 1.0}, n=400)
    verdicts["weight"] = np.where(np.arange(400) < 20, 19, 1)  # Half of all the weight.
    verdicts.loc[:19, "verdict"] = verdicts["verdict"][:20].map({"pass": "fail", "fail": "pass"})
    weighted = judgecal.source(verdicts, columns={"weight": "weight"})
    result = judgecal.calibrate(
        weighted, truth, min_agreement="90%", higher_is={"verdict": "better", "label": "better"}
    )
    assert result.best_judge_agreement.value == pytest.approx(0.5) and result.threshold is None


def test_the_parts_of_outputs_are_refused():
    verdicts, labels, _ = (pd.concat([t.assign(part="p"), t.assign(part="q")]) for t in world())
    with pytest.raises(InputError, match="parts of outputs"):
        judgecal.calibrate(verdicts, labels)
    with pytest.raises(InputError, match="parts of outputs"):
        judgecal.route(jury(), verdicts)


def test_a_gate_sees_one_judge_and_its_unscored_outputs():
    verdicts = world(agents=("x", "y"), seed=1)[0].assign(verdict="pass")
    policy = {"baseline": "x", "candidate": "y", "planned": {"tasks": 1000}}
    policy["rules"] = {"gap": {"margin": "2%"}}
    Path("policy.yaml").write_text(json.dumps(policy))
    gate = judgecal.gate("policy.yaml", judgecal.route(jury(), verdicts))
    assert gate.fingerprints == {"calibrated": (jury().fingerprint,)}
    verdicts.loc[1000:1200, "verdict"] = ""
    assert judgecal.gate("policy.yaml", judgecal.route(jury(), verdicts)).decision != "pass"


def test_skipped_labels_count_against_the_promise():
    verdicts, labels, _ = world({"a": 1.0})
    labels["label"] = labels["label"].mask(np.arange(300) < 60, "skip")
    assert judgecal.calibrate(verdicts, labels, min_agreement="90%").threshold is None


def test_held_out_labels_change_nothing():
    verdicts, labels, _ = world()
    labels["split"] = np.where(np.arange(300) < 100, "holdout", "tune")
    changed = labels.assign(label=labels["label"].mask(labels["split"] == "holdout", "pass"))
    first, second = (judgecal.calibrate(verdicts, each) for each in (labels, changed))
    assert (first.n_labelled, first.n_held_out) == (200, 100)
    assert (first.fingerprint, first.agreement) == (second.fingerprint, second.agreement)
    routed = judgecal.route(first, verdicts)
    assert judgecal.audit(routed, labels, split="holdout").judges[0].counts.n == 100
    audit = judgecal.audit(routed, labels, split="all")
    assert audit.judges[0].counts.n == 100 and "examples" in codes(audit)  # It has seen the others.


def test_agents_without_labels_or_with_too_many_errors_go_to_a_person():
    accuracy = {"a": {"x": 0.99, "y": 0.99, "bad": 0.65, "new": 0.99}}
    verdicts, labels, _ = world(accuracy, agents=("x", "y", "bad", "new"), n_labels=600)
    result = judgecal.calibrate(verdicts, labels.query("agent != 'new'"), min_agreement="80%")
    decided = judgecal.route(checked(result), verdicts).query("route == 'judge'")
    assert set(decided["agent"]) == {"x", "y"} and "falls short on bad" in words(result)
    assert result.promise.overall.share == 0.5


def test_a_promise_for_all_agents_is_not_one_for_each():
    verdicts, labels, _ = world({"a": 0.98}, agents=("x", "y"))
    together = judgecal.calibrate(verdicts, labels, min_agreement="90%")
    each = judgecal.calibrate(verdicts, labels, min_agreement="90%", each_agent=True)
    for batch in (verdicts[:1000], verdicts[:1100]):
        summary = judgecal.route(together, batch).summary
        assert summary.n_person == len(batch) and "other_mix" in codes(summary)
        assert judgecal.route(each, batch).summary.n_person == 0


def test_a_cascade_keeps_to_its_budget_and_needs_only_its_calls():
    from judgecal.analysis.calibrate.route import pending_calls

    result = checked(cascade())
    assert [each.judge for each in result.judges] == ["a", "b", "dear"]
    assert result.cost_per_1000 <= 6 and result.agreement.value > 0.93
    verdicts = world({"a": 0.85, "b": 0.85, "dear": 0.98}, seed=1)[0]
    cheap = verdicts.query("judge != 'dear'")
    pending = pending_calls(result, cheap)
    called = pd.concat([cheap, verdicts.merge(pending)])
    assert pending_calls(result, called).empty
    routed = judgecal.route(result, called)
    assert routed.equals(judgecal.route(result, verdicts))
    assert routed.summary.calls == {"a": 1000, "b": 1000, "dear": len(pending)}
    assert routed.summary.cost == pytest.approx(2 + len(pending) / 100)
    assert judgecal.route(result, cheap).summary.n_unscored == len(pending)


def test_a_missing_verdict_or_repeat_never_helps():
    verdicts = world(n=3, n_labels=0, seed=1)[0].assign(verdict="pass")
    verdicts.loc[0, "verdict"] = ""
    routed = judgecal.route(jury(), verdicts.drop(index=4))
    assert list(routed["route"]) == ["person", "person", "judge"]
    assert list(routed["verdict"].fillna("missing")) == ["missing", "missing", "pass"]

    verdicts, labels, _ = world()
    repeats = verdicts.assign(repeat=verdicts["judge"], judge="one", fingerprint="f")
    result = judgecal.calibrate(repeats, labels, min_agreement="95%")
    assert result.promise.overall.share > 0.5
    assert judgecal.route(result, repeats.query("repeat == 'a'")).summary.n_unscored == 1000


@pytest.mark.parametrize("column", ["confidence", "verdict_probability", "verdict"])
def test_confidence_and_scores_sort_the_verdicts(column):
    verdicts, labels, truth = world({"a": 1.0}, n=2000, n_labels=500, rate=0.5)
    noisy = np.where(truth["label"] == "pass", 1, -1) + np.random.default_rng(1).normal(size=2000)
    chance = 1 / (1 + np.exp(-2 * noisy))
    verdicts["verdict"], options = np.where(noisy > 0, "pass", "fail"), {}
    verdicts[column] = np.maximum(chance, 1 - chance)
    if column == "verdict":
        verdicts[column], options = (1 + 9 * chance).round(), {"pass_at": 6}
    result = checked(judgecal.calibrate(verdicts, labels, min_agreement="90%", **options))
    routed = judgecal.route(result, verdicts)
    assert result.best_judge_agreement.value < 0.88 and agreement(routed, truth) > 0.9
    assert result.promise.overall.share == (routed["route"] == "judge").mean() > 0.5
    assert judgecal.route(result, verdicts[:1])["probability"][0] == routed["probability"][0]
    if column != "verdict":
        assert judgecal.route(result, verdicts.assign(**{column: 90})).summary.n_person == 2000
        with pytest.raises(InputError, match=column):
            judgecal.route(result, verdicts.drop(columns=column))


def test_pairs_do_not_depend_on_the_order_of_the_names():
    verdicts, labels, _ = world({"ab": 0.9, "ba": 0.9}, rate=0.9)
    sides, winner = {"agent_a": "x", "agent_b": "y"}, {"pass": "a", "fail": "b"}
    verdicts = verdicts.assign(order=verdicts["judge"], judge="j", fingerprint="f", **sides)
    verdicts, labels = (
        t.drop(columns="agent").assign(**sides).replace(winner) for t in (verdicts, labels)
    )
    result = checked(judgecal.calibrate(verdicts, labels, min_agreement="95%"))
    routed = judgecal.route(result, verdicts)
    swapped = judgecal.route(result, verdicts.assign(agent_a="y", agent_b="x"))
    sure = routed["route"] == "judge"
    assert sure.mean() > 0.7 and routed["verdict"][sure].equals(swapped["verdict"][sure])
    assert (routed["verdict"][sure] == "a").mean() > 0.8
    assert np.allclose(routed["probability"], swapped["probability"])


def test_categories():
    names = {"pass": "cat", "fail": "dog"}
    verdicts, labels, truth = (each.replace(names) for each in world())
    result = checked(judgecal.calibrate(verdicts, labels, min_agreement="95%"))
    assert agreement(judgecal.route(result, verdicts), truth) > 0.95
    assert judgecal.route(result, verdicts.replace("dog", "eel")).query("verdict == 'dog'").empty


def test_the_direction_is_carried_and_checked():
    tables = (each.replace({"pass": "no", "fail": "yes"}) for each in world({"a": 0.97}))
    verdicts, labels, _ = (each.assign(criterion="toxic") for each in tables)
    result = judgecal.calibrate(verdicts, labels, higher_is="worse")
    routed = judgecal.route(result, verdicts).merge(verdicts, on="task")
    assert set(zip(routed["verdict_x"], routed["verdict_y"], strict=True)) == {
        ("pass", "no"),
        ("fail", "yes"),
    }
    with pytest.raises(InputError, match="high verdict to be worse"):
        judgecal.route(result, verdicts, higher_is="better")
    with pytest.raises(InputError, match="no criterion 'toxic'"):
        judgecal.route(result, verdicts.assign(criterion="rude"))

    unknown = judgecal.route(judgecal.calibrate(verdicts, labels), verdicts)
    assert set(unknown["verdict"]) == {"yes", "no"}
    assert judgecal.audit(unknown.drop(columns="criterion")).higher_is == "unknown"


def test_a_changed_or_absent_judge_is_refused():
    verdicts = world()[0]
    with pytest.raises(InputError, match=r"'b' or its rubric has changed.*f-b, now other"):
        judgecal.route(jury(), verdicts.replace("f-b", "other"))
    with pytest.raises(InputError, match="needs the verdicts of 'b'"):
        judgecal.route(jury(), verdicts.query("judge != 'b'"))
    unmarked = judgecal.route(jury(), verdicts.drop(columns="fingerprint"))
    assert "no_fingerprint" in codes(unmarked.summary)


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"threshold": 0.1}, "damaged or was edited"),
        ({"stages": []}, "damaged or was edited"),
        ({"stages": "__import__('os')"}, "damaged at stages"),
        ({"schema_version": 99}, "Upgrade judgecal"),
    ],
)
def test_a_damaged_calibration_is_refused(change, error):
    Path("c.json").write_text(json.dumps(jury().to_dict() | change))
    with pytest.raises(InputError, match=error):
        judgecal.route("c.json", world()[0])


def test_the_routed_table_keeps_what_describes_an_output(cli):
    verdicts = world(n=200, n_labels=0, seed=1)[0]
    day = verdicts["task"].str[2:].astype(int) % 20 + 10
    verdicts = verdicts.assign(
        date="2026-01-" + day.astype(str), output="=1+1 ", note=verdicts["judge"]
    )
    verdicts.to_csv("v.csv", index=False)
    Path("c.json").write_text(json.dumps(jury().to_dict()))
    Path("judgecal.yaml").write_text("version: 1\n")
    assert "Not copied to the routed table" in cli("route", "c.json", "v.csv", "-o", "r.csv").stdout
    assert set(pd.read_csv("r.csv")["output"]) == {"'=1+1 "}
    assert len(judgecal.monitor("r.csv", over="date").periods) == 20
    [judge] = judgecal.audit("r.csv").judges
    assert (judge.judge, judge.fingerprints) == ("calibrated", (jury().fingerprint,))
    assert "judgecal route" in cli("history").stdout
    assert "used twice" in cli("route", "c.json", "v.csv", "-o", "v.csv", code=2).stderr


@pytest.mark.slow
def test_the_command_saves_a_calibration_and_draws_its_charts(cli):
    verdicts, labels, _ = world()
    verdicts.assign(judge_cost=verdicts["judge"].map({"a": 0.001, "b": 0.002, "c": 0.01})).to_csv(
        "v.csv", index=False
    )
    labels.to_csv("l.csv", index=False)
    flags = "--min-agreement", "90%", "--max-cost", "7", "--json", "c.json"
    assert "judgecal route c.json v.csv" in cli("calibrate", "v.csv", "l.csv", *flags).stdout
    cli("show", "c.json", "--svg", "charts", "--html", "c.html")
    assert len(list(Path("charts").glob("*.svg"))) == 3
    refused = cli("calibrate", "v.csv", "l.csv", "--max-cost", "0.5", code=2)
    assert "the cheapest judge, a, costs $1.00" in refused.stderr


@pytest.mark.simulation
def test_the_promise_holds_for_a_jury_that_just_misses_it():
    kept, shares = [], []
    for seed in range(40):  # The majority is right 89.6% of the time, and 98.5% if unanimous.
        verdicts, labels, _ = world(dict.fromkeys("abc", 0.8), rate=0.5, seed=seed)
        result = judgecal.calibrate(verdicts, labels, min_agreement="90%", labels_drawn="random")
        shares.append(result.promise.overall.share)
        kept.append(shares[-1] < 1)
    assert_rate(np.mean(kept), 40, at_least=0.95)
    assert np.mean(shares) > 0.52
