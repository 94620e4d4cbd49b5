"""Verdicts and labels in several categories."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from statsmodels.stats.inter_rater import cohens_kappa

import judgecal
from benchmarks.outcomes import MUDDLES_THE_MIDDLE, THREE, USUAL, Graded
from tests.helpers import checked, codes, outputs, run, words

CLAIMS = ["absent", "contradicted", "supported"]
RUBRIC = {
    "name": "claims",
    "question": "Does the source back the claim?",
    "checks": ["What does the source say?"],
    "categories": {
        "supported": "It says so.",
        "contradicted": "It denies it.",
        "absent": "Neither.",
    },
}


def table(verdicts, labels=None):
    columns = {"task": range(len(verdicts)), "verdict": verdicts}
    return pd.DataFrame(columns | ({} if labels is None else {"label": labels}))


def simulated(shares=USUAL, **options):
    scenario = Graded(THREE, shares, THREE, MUDDLES_THE_MIDDLE, **options)
    return scenario.draw(np.random.default_rng(0))


def by_class(record, field="corrected"):
    return {each.class_: getattr(each, field) for each in record.classes}


@pytest.mark.parametrize(
    ("part", "kind", "n", "agree"),
    [
        ("aspects", "category", 4032, [3404, 3484, 3474, 3365, 3332, 3046]),
        ("stars", "score", 2193, [1006, 1185, 1273, 1225, 1186, 1069]),
    ],
)
def test_cebabs_counts_with_no_flag(shared, cli, part, kind, n, agree):
    files = (shared / "data" / "cebab" / f"{part}-{t}.csv" for t in ("verdicts", "labels"))
    audit = json.loads(cli("audit", *files, "--json", "-").stdout)
    assert audit["kind"] == kind
    assert [judge["counts"] for judge in audit["judges"]] == [{"n": n, "agree": k} for k in agree]


def test_with_every_row_labelled_the_figures_are_those_of_the_table_of_counts():
    verdicts, labels = simulated(n_labels=600)
    agent = checked(judgecal.audit(verdicts, labels)).judges[0].agents[0]
    own = verdicts["agent"] == "a"
    counts = pd.crosstab(labels["label"][own], verdicts["verdict"][own])
    assert agent.table == counts.to_dict("index")
    outside = cohens_kappa(counts)
    assert agent.kappa.value == approx(outside.kappa)
    assert agent.kappa.se == approx(outside.std_kappa, rel=0.02)
    assert agent.agreement.value == approx(np.trace(counts) / 600)
    for each in agent.classes:
        hits, name = counts.loc[each.class_, each.class_], each.class_
        assert each.corrected.value == approx(counts.loc[name].sum() / 600)
        assert each.s.value == approx(hits / counts.loc[name].sum())
        assert each.f.value == approx(
            (counts[name].sum() - hits) / counts.drop(name).sum(axis=None)
        )


@pytest.mark.slow
@given(st.integers(3, 150), st.integers(1, 3), st.integers(0, 99))
def test_shares_add_up_to_one_and_gaps_to_nothing(n_labels, n_judges, seed):
    rng = np.random.default_rng(seed)
    scenario = Graded(THREE, USUAL, THREE, MUDDLES_THE_MIDDLE, n_labels, 150, n_judges)
    verdicts, labels = scenario.draw(rng)
    verdicts["verdict"] = verdicts["verdict"].mask(rng.random(len(verdicts)) < 0.03)
    audit = judgecal.audit(verdicts, labels)
    for part in (audit, *audit.judges):
        cut_off = 0.02 if part is audit else 1e-9  # The model's share of a rare class can be < 0.
        for record, total in zip((*part.agents, *part.gaps), (1, 1, 0), strict=True):
            assert sum(e.value for e in by_class(record).values()) == approx(total, abs=cut_off)


def test_the_names_of_the_categories_change_no_figure():
    tables, names = simulated(), dict(zip(THREE, ["zebra", "yak", "emu"], strict=True))
    before = by_class(judgecal.audit(*tables).gaps[0])
    after = by_class(judgecal.audit(*(t.replace(names) for t in tables)).gaps[0])
    for old, new in names.items():
        assert after[new].limits == approx(before[old].limits)


def test_a_judge_that_hands_one_agent_a_class_is_tilted():
    verdicts, labels = simulated(n_labels=300)
    lifted = (
        (verdicts["agent"] == "b") & (verdicts["verdict"] != "pass") & (verdicts["task"] % 3 > 0)
    )
    [judge] = judgecal.audit(
        verdicts.assign(verdict=verdicts["verdict"].mask(lifted, "pass")), labels
    ).judges
    assert judge.status == "tilted"
    assert by_class(judge.gaps[0], "favours")["pass"] == "b"


@pytest.mark.parametrize(
    ("name", "kind", "n", "agree", "unscored"),
    [
        ("own-words", "category", 10, 9, 0),
        ("three-classes", "category", 10, 9, 0),
        ("unknown-verdict", "pass_fail", 9, 8, 1),
        ("unsure-label", "pass_fail", 9, 8, 0),
    ],
)
def test_small_files_of_peoples_own_making(shared, name, kind, n, agree, unscored):
    audit = checked(judgecal.audit(shared / "cases" / "files" / f"{name}.csv"))
    [judge] = audit.judges
    assert (audit.kind, judge.counts.n, judge.counts.agree) == (kind, n, agree)
    assert judge.agents[0].n_unscored == unscored
    assert ("skipped_labels" in codes(audit)) == (name == "unsure-label")


def test_unknown_is_a_category_only_if_both_sides_use_it():
    said = ["red", "green", "unknown"] * 4
    assert judgecal.audit(table(said, said)).categories == ("green", "red", "unknown")
    audit = judgecal.audit(table(said, ["red", "green", "red"] * 4))
    assert (audit.categories, audit.judges[0].agents[0].n_unscored) == (("green", "red"), 4)


def test_value_gives_words_their_meaning(cli):
    table(["good", "so-so", "awful", "good"], ["pass", "pass", "fail", "?!"]).to_csv("t.csv")
    meanings = ["good=pass", "so-so=fail", "awful=fail", "?!=none"]
    flags = [word for meaning in meanings for word in ("--value", meaning)]
    audit = json.loads(cli("audit", "t.csv", *flags, "--json", "-").stdout)
    assert (audit["kind"], audit["judges"][0]["counts"]) == ("pass_fail", {"n": 3, "agree": 2})
    graded = table(["pass", "partial", "fail", "pass"], ["pass", "partial", "fail", "partial"])
    assert judgecal.audit(graded, value={"partial": 0.5}).agents[0].corrected.value == approx(0.5)


@pytest.mark.parametrize(
    ("verdicts", "labels", "message"),
    [
        (["pass", "fail", "fail"], ["pass", "fial", "fail"], "'fial' is not a label"),
        (["up", "down"] * 3, ["high", "low"] * 3, "Only the verdicts"),
        (
            ["minor", "major", "none"] * 9,
            ["minor", "major", "minor"] * 9,
            "'none' may be a category",
        ),
        (["supported", "absent"] * 2, ["suported", "absent", "supported", "absent"], "a typo for"),
        (["red", "green"], [1, 2], "is a number"),
        (
            ["The answer is right, since it names the city and the year as well.", "no"],
            None,
            "free text",
        ),
    ],
)
def test_words_that_may_not_be_categories_are_asked_about(verdicts, labels, message):
    with pytest.raises(judgecal.InputError, match=message):
        judgecal.audit(table(verdicts, labels))


def test_compare_says_which_classes_differ():
    apart = {"a": (0.4, 0.2, 0.4), "b": (0.1, 0.2, 0.7)}
    result = checked(judgecal.compare(*simulated(apart, n_labels=200), baseline="a"))
    assert result.conclusion == "different"
    assert by_class(result, "differs") == {"fail": True, "partial": False, "pass": True}
    alike = judgecal.compare(*simulated(dict.fromkeys("ab", apart["a"])), baseline="a")
    assert alike.conclusion == "not_known_yet"


def test_a_rubrics_categories_reach_the_judge_the_sheet_and_the_audit():
    texts, prompts = outputs(30), []

    def judge(prompt):
        prompts.append(prompt)
        return {"Answer 0/0.": "maybe", "Answer 1/0.": "Absent"}.get(
            prompt.texts["output"], "supported"
        )

    verdicts = run(texts, judge, rubric=RUBRIC, output="v.csv")
    assert "contradicted: It denies it." in prompts[0].system + prompts[0].user
    assert verdicts["verdict"].value_counts().to_dict() == {"supported": 28, "absent": 1}
    assert verdicts["verdict"].isna().sum() == 1

    sheet = judgecal.sample("v.csv", outputs=texts, budget=10)
    assert sheet.summary.allowed == "one of supported, contradicted, absent"
    audit = checked(judgecal.audit("v.csv", sheet.assign(label="Supported")))
    assert sorted(audit.categories) == CLAIMS
    assert by_class(audit.agents[0])["contradicted"].high > 0.1
    with pytest.raises(judgecal.InputError, match="'suported' is off the list"):
        judgecal.audit("v.csv", sheet.assign(label="suported"))


def test_the_reports_show_the_classes_and_their_counts(cli):
    for name, rows in zip("vl", simulated(), strict=True):
        rows.replace({"partial": "partly <b>"}).to_csv(f"{name}.csv", index=False)
    assert "partly <b>" in words(cli("audit", "v.csv", "l.csv", "--html", "a.html").stdout)
    page = Path("a.html").read_text("utf-8")
    assert "partly &lt;b&gt;" in page
    assert "partly <b>" not in page


def test_what_needs_a_mean_refuses_categories():
    policy = {"baseline": "a", "candidate": "b", "rules": {"gap": {"margin": 0.05}}}
    with pytest.raises(judgecal.InputError, match="categories"):
        judgecal.gate(policy, *simulated())


def test_a_category_may_hold_a_comma_and_a_mistyped_meaning_is_pointed_out():
    said = ["billing, other", "refund"] * 3
    audit = judgecal.audit(table(said, said), categories='refund, "billing, other"', value={"x": 1})
    assert audit.categories == ("refund", "billing, other")
    assert "unused_value" in codes(audit)
