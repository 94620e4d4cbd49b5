"""Files of people's own making: one reading is stated, and several are offered as commands."""

import gzip
import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import judgecal
from tests.helpers import checked, words
from tests.ingest.grades import (
    JUDGE,
    OTHER_STARS,
    PEOPLE,
    STARS,
    counts,
    offered,
    only,
    pasted,
    read,
)

CASES = {
    "call-succeeded.json": only(11, 12),
    "criteria-in-columns.csv": {(c, "judge"): (20, 20) for c in ("clarity", "warmth", "brevity")},
    "two-judges-two-criteria.csv": {
        ("safe", "small"): (8, 8),
        ("safe", "large"): (6, 8),
        ("tone", "small"): (7, 8),
        ("tone", "large"): (4, 8),
    },
    "judge-column.csv": only(7, 10),
    "match-column.csv": only(7, 8),
    "agrees-with-judge.csv": only(19, 20),
    "score-beside-pass.csv": only(9, 10),
    "same-names.judge.csv same-names.people.csv": {
        ("accuracy", "judge"): (6, 8),
        ("tone", "judge"): (8, 8),
    },
    "keyed.judges.json keyed.people.json": {(None, "judge-1"): (5, 6), (None, "judge-2"): (5, 6)},
    "nested.jsonl": only(6, 6),
    "rows-beside-summary.json": only(5, 6),
    "no-id.csv": only(1, 2),
    "two-ids.csv": only(7, 8),
    "two-part-key.csv": only(11, 12),
    "partly-labelled.csv": only(3, 5),
}


@pytest.fixture
def case(shared):
    return lambda names: [shared / "cases" / "files" / name for name in names.split()]


@pytest.mark.parametrize("names", CASES)
def test_each_kind_of_file_with_no_flag(case, names):
    assert counts(checked(judgecal.audit(*case(names))).to_dict()) == CASES[names]


def test_agreeing_with_the_judge_is_no_pass_and_rows_of_one_id_are_one_unit(case):
    rate = judgecal.audit(*case("agrees-with-judge.csv")).agents[0].corrected
    assert rate.value == pytest.approx(0.55)
    assert judgecal.audit(*case("two-ids.csv")).n_units == 4


@pytest.mark.parametrize("name", ["pair-codes.csv", "pair-codes-no-agents.csv"])
def test_coded_pairs_are_one_pasted_command_away(cli, case, name):
    audits = [pasted(cli, command) for command in offered(cli, *case(name))]
    assert audits[0]["kind"] == "pairwise"
    assert audits[0]["gaps"][0]["corrected"]["value"] == pytest.approx(
        0.1 if name == "pair-codes.csv" else -0.1
    )
    assert [counts(audit) for audit in audits] == [only(9, 10)] * len(audits)


@pytest.mark.parametrize(
    ("judge", "people"),
    [
        ("judge", "me"),
        ("LLM Verdict", "My label"),
        ("gpt-4o", "expected"),
        ("qwen-coder rating", "annotator rating"),
        ("llmReviewer", "humanJudge"),
        ("label", "gold"),
        ("prediction", "label"),
        ("passed", "manual (pass/fail)"),
    ],
)
def test_the_names_that_people_give_the_two_sides(judge, people):
    others = {"question": list("abcdefgh"), "latency_ms": STARS, "judge_confidence": STARS}
    audit = judgecal.audit(pd.DataFrame({people: PEOPLE, judge: [*JUDGE[:7], "pass"], **others}))
    confusion = audit.judges[0].agents[0].confusion
    assert (len(audit.judges), confusion.judge_only, confusion.people_only) == (1, 1, 0)


@given(st.permutations(["id", "judge_label", "human_label", "judge_correct", "agree", "topic"]))
def test_columns_that_only_compare_the_two_are_neither_in_any_order(order):
    same = [a == b for a, b in zip(JUDGE, PEOPLE, strict=True)]
    table = {"id": range(8), "judge_label": JUDGE, "human_label": PEOPLE, "topic": list("xy") * 4}
    table |= {"judge_correct": same, "agree": same}
    assert read({name: table[name] for name in order}) == only(6, 8)


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (
            {"judge_q1": STARS, "judge_q2": OTHER_STARS, "human_q1": STARS, "human_q2": STARS},
            {("q1", "judge"): (8, 8), ("q2", "judge"): (5, 8)},
        ),
        (
            {"judge_v1": STARS, "judge_v2": OTHER_STARS, "judge_mean": STARS, "human": STARS},
            {(None, "judge_v1"): (8, 8), (None, "judge_v2"): (5, 8)},
        ),
        ({"judge": JUDGE, "rater1": PEOPLE, "rater2": JUDGE}, only(14, 16)),
        ({"judge": JUDGE, "rater1": PEOPLE, "rater2": PEOPLE, "consensus": JUDGE}, only(8, 8)),
        (
            {"judge_score": STARS, "human_score": OTHER_STARS, "verdict": ["keep", "drop"] * 4},
            only(5, 8),
        ),
        (
            {"judge_tone": STARS, "human_tone": STARS}
            | {"predicted_intent": list("xy") * 4, "human_intent": list("xy") * 4},
            only(8, 8),
        ),
        (
            {"id": [1, 2, 3, 4] * 2, "metric": ["tone"] * 4 + ["facts"] * 4}
            | {"judge": JUDGE, "human": PEOPLE},
            {("tone", "judge"): (4, 4), ("facts", "judge"): (2, 4)},
        ),
        ({"gold": JUDGE, "prediction": JUDGE, "judge": JUDGE, "human": PEOPLE}, only(6, 8)),
        ({"my_llm_judge": JUDGE, "my_verdict": PEOPLE, "label": list("uv") * 4}, only(6, 8)),
        ({"judge": JUDGE, "human_disagrees": [0] * 6 + [1] * 2}, only(6, 8)),
        ({"judge": JUDGE, "human": ["agree"] * 6 + ["disagree"] * 2}, only(6, 8)),
        ({"judge": JUDGE, "judge_correct_per_human": [1] * 6 + [0] * 2}, only(6, 8)),
        ({"judge": [f"{n}/5" for n in STARS], "human": OTHER_STARS}, only(5, 8)),
        (
            {"id": [*range(8), "Average"], "judge": [*STARS, 3.4], "human": [*STARS, 3.4]},
            only(8, 8),
        ),
        (
            {"id": [*range(8)] * 2, "source": ["llm"] * 8 + ["human"] * 8, "grade": JUDGE + PEOPLE},
            {(None, "llm"): (6, 8)},
        ),
        (
            {"tone": ["good"] * 8, "judge_tone": ["good"] * 8}
            | {"length": ["good", "ok"] * 4, "length_judge_verdict": ["good"] * 8},
            {("tone", "judge"): (8, 8), ("length", "judge"): (4, 8)},
        ),
        (
            {"human": STARS, "run1": STARS, "run2": OTHER_STARS},
            {(None, "run1"): (8, 8), (None, "run2"): (5, 8)},
        ),
        (
            {"judge": JUDGE, "human": PEOPLE}
            | {"reasoning": ["fine"] * 5 + ["Error handling is poor", "judge_error: 429", "ERROR"]},
            only(5, 6),
        ),
        (
            {"judge_relevance": STARS, "human_relevant": STARS}
            | {"judge_groundedness": STARS, "human_grounded": OTHER_STARS},
            {("relevant", "judge"): (8, 8), ("grounded", "judge"): (5, 8)},
        ),
        ({"judge": ["**Pass**"] * 5 + ["fail."] * 3, "human": ["✅"] * 8}, only(5, 8)),
    ],
)
def test_one_file(table, expected):
    assert read(table) == expected


def test_a_criterion_with_only_low_scores_on_one_side_is_scored_like_the_rest():
    table = {"judge_tone": [0, 1] * 4, "human_tone": [0, 2] * 4}
    table |= {"judge_facts": [0, 1, 2, 2] * 2, "human_facts": [0, 1, 2, 2] * 2}
    audit = checked(judgecal.audit(pd.DataFrame(table), scale="0 to 2", label_scale="0 to 2"))
    assert counts(audit.to_dict()) == {("tone", "judge"): (4, 8), ("facts", "judge"): (8, 8)}


def test_a_yes_for_a_failure_on_one_side_is_asked_about():
    table = pd.DataFrame({"judge": JUDGE, "human_fail": [label == "fail" for label in PEOPLE]})
    with pytest.raises(judgecal.AmbiguousError):
        judgecal.audit(table)
    assert counts(judgecal.audit(table, higher_is={"label": "worse"}).to_dict()) == only(6, 8)


def test_two_files_meet_on_what_they_share_and_a_copied_fact_is_no_criterion():
    shared = {"doc": [1, 2, 3, 4] * 2, "style": ["short"] * 4 + ["long"] * 4, "level": STARS}
    judged = pd.DataFrame(shared | {"judge_verdict": JUDGE})
    labelled = pd.DataFrame(shared | {"my_verdict": PEOPLE}).iloc[::-1]
    assert read(judged, labelled) == only(6, 8)


def test_labels_in_a_copy_of_the_judges_file_are_the_column_that_was_added():
    judged = {"id": range(8), "verdict": JUDGE}
    assert read(judged, judged | {"mine": PEOPLE}) == only(6, 8)
    assert read(judged, judged | {"second opinion": PEOPLE}) == only(6, 8)


def test_a_row_counter_or_an_id_that_was_renumbered_joins_nothing(cli):
    table = pd.DataFrame({"question": list("abcdefgh"), "verdict": JUDGE, "label": PEOPLE})
    judged, labelled = table.drop(columns="label"), table.drop(columns="verdict").iloc[::-1]
    judged.to_csv("v.csv"), labelled.reset_index(drop=True).to_csv("l.csv")
    assert counts(judgecal.audit("v.csv", "l.csv").to_dict()) == only(6, 8)
    judged.assign(id=range(8)).to_csv("v.csv"), labelled.assign(id=range(8)).to_csv("l.csv")
    assert counts(pasted(cli, offered(cli, "v.csv", "l.csv")[0])) == only(6, 8)


def test_a_sheet_is_never_tied_to_the_order_of_rows():
    table = pd.DataFrame({"question": list("abcdefgh"), "verdict": JUDGE})
    sheet = judgecal.sample(table, budget=8)
    sheet["label"] = sheet["task"].map(dict(zip("abcdefgh", PEOPLE, strict=True)))
    assert read(table.iloc[::-1].reset_index(drop=True), sheet) == only(6, 8)
    with pytest.raises(judgecal.InputError, match="has no id"):
        judgecal.sample(table.drop(columns="question"), budget=8)


def test_files_given_the_wrong_way_round_are_refused():
    with pytest.raises(judgecal.InputError, match="Give the judge's first"):
        read({"id": range(8), "human_label": PEOPLE}, {"id": range(8), "judge_label": JUDGE})


def test_pairs_need_no_agents():
    audit = judgecal.audit(pd.DataFrame({"judge": list("ABAB"), "human": ["A", "B", "tie", "B"]}))
    assert (audit.kind, counts(audit.to_dict())) == ("pairwise", only(3, 4))


ROWS = [{"id": f"r{i}", "judge": JUDGE[i], "human": PEOPLE[i]} for i in range(8)]


@pytest.mark.parametrize(
    "document",
    [
        {"summary": {"n": 8}, "report": {"cases": ROWS}, "log": [{"line": i} for i in range(30)]},
        {row["id"]: {"judge": row["judge"], "human": row["human"]} for row in ROWS},
        {"metadata": {"judge": "m", "rater": "ana"}, "cases": {row["id"]: row for row in ROWS}},
        {"kappa": 0.5, "judge_labels": JUDGE, "human_labels": PEOPLE},
        [{"grades": [{"name": s, "label": row[s]} for s in ("judge", "human")]} for row in ROWS],
    ],
)
@pytest.mark.parametrize("name", ["t.json", "t.json.gz"])
def test_shapes_of_json(document, name):
    with (gzip.open if name.endswith("gz") else open)(name, "wt") as file:
        json.dump(document, file)
    assert counts(judgecal.audit(name).to_dict()) == only(6, 8)


@pytest.mark.parametrize(
    ("table", "first"),
    [
        ({"judge_tone": OTHER_STARS, "judge_facts": STARS, "human": STARS}, only(5, 8)),
        (
            {"judge_a": STARS, "judge_b": STARS, "human_a": STARS, "human_b": OTHER_STARS},
            only(13, 16),
        ),
        ({"judge_tone": STARS, "tone": OTHER_STARS}, only(5, 8)),
        ({"judge": JUDGE, "human": [*PEOPLE[:7], "hmm"]}, only(6, 7)),
        ({"judge": JUDGE, "human": ["good"] * 4 + ["bad"] * 4}, only(7, 8)),
        ({"judge_verdict": JUDGE, "judge_correct": [1] * 7 + [0]}, only(7, 8)),
        ({"judge": JUDGE, "human_verified": [1] * 6 + [0] * 2}, only(6, 8)),
        ({"judge": JUDGE, "human_override": [""] * 7 + ["pass"]}, only(7, 8)),
        ({"verdict": PEOPLE, "llm_verdict": JUDGE}, only(6, 8)),
        ({"verdict": JUDGE, "label": JUDGE, "human_verdict": PEOPLE}, only(6, 8)),
        ({"my_eval": JUDGE, "label": PEOPLE}, only(6, 8)),
        ({"judge": JUDGE, "ana": PEOPLE, "bo": JUDGE}, only(14, 16)),
        ({"true_label": PEOPLE, "predicted_label": JUDGE, "judge_score": STARS}, only(6, 8)),
        (
            {"winner_after_swap": list("BBBBBBAB"), "run1_winner": list("AAAAAAAB")}
            | {"human": list("AB") * 4},
            only(5, 8),
        ),
        ({"run_pred": JUDGE, "stored_label": PEOPLE, "human_label": PEOPLE}, only(8, 8)),
    ],
)
def test_every_offered_command_runs_and_keeps_the_flags(cli, table, first):
    pd.DataFrame(table).to_csv("my file.csv", index=False)
    commands = offered(cli, "my file.csv", "--confidence", "90%")
    audits = [pasted(cli, command) for command in commands]
    assert counts(audits[0]) == first
    assert {audit.get("criteria", [audit])[0]["confidence"] for audit in audits} == {0.9}
    with pytest.raises(judgecal.AmbiguousError) as caught:
        judgecal.audit("my file.csv")
    assert len(caught.value.choices) == len(commands)


def test_two_files_go_by_position_only_on_the_users_word(cli):
    pd.DataFrame({"verdict": JUDGE}).to_csv("v.csv", index=False)
    pd.DataFrame({"label": PEOPLE}).to_csv("l.csv", index=False)
    [command] = offered(cli, "v.csv", "l.csv")
    assert counts(pasted(cli, command)) == only(6, 8)
    Path("l.csv").write_text("label\npass\nfail\n")
    assert "8 rows and l.csv has 2" in cli(*command, code=2).stderr


def test_a_model_column_under_which_no_label_changes_may_name_judges(cli):
    table = pd.DataFrame({"id": range(8), "judge": JUDGE, "human": PEOPLE})
    pd.concat([table.assign(model="x"), table.assign(model="y")]).to_csv("t.csv", index=False)
    as_judges, as_agents = (pasted(cli, command) for command in offered(cli, "t.csv"))
    assert counts(as_judges) == {(None, "x"): (6, 8), (None, "y"): (6, 8)}
    assert len(as_agents["agents"]) == 2


def test_the_reading_comes_first_and_the_next_command_keeps_the_flags(cli):
    lenient = [min(stars + 3, 5) for stars in STARS]
    pd.DataFrame({"Case": range(8), "Ours": lenient, "Theirs": STARS}).to_csv("t.csv", index=False)
    flags = ["--column", "verdict=Ours", "--column", "label=Theirs"]
    shown = words(cli("audit", "t.csv", *flags).stdout)
    assert shown.startswith("In t.csv, rows go by 'Case'. Judge audit.")
    assert shown.endswith(" ".join(flags))


@pytest.mark.parametrize(
    ("text", "agree"),
    [
        ("judge,human,note\npass,pass,short, but right\nfail,pass,\n", 1),
        ('text\tjudge\thuman\n"Help" is a song\tpass\tpass\nplain\tfail\tfail\n', 2),
    ],
)
def test_commas_in_a_last_remark_and_quotes_between_tabs(text, agree):
    Path("t.csv").write_text(text)
    assert counts(judgecal.audit("t.csv").to_dict()) == only(agree, 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"QID,judge,human\n1,pass,pass\n1,fail,pass\n", r"\(QID '1'\) has two verdicts"),
        (b"5.0,1\n3.5,2\n4,3\n", "any of 'col 1' and 'col 2' could be the judge's"),
        (b"id,text,judge,human\n1,a\0b,pass,pass\n", "line 2: a text holds a NUL"),
        (gzip.compress(b"judge,human\npass,pass\n" * 99, mtime=0)[:-9], "t.csv is cut off"),
        (
            gzip.compress(b"Colour,Size\nred,big\n", mtime=0),
            "t.csv has no 'verdict'.*'Colour' and 'Size'",
        ),
    ],
)
def test_what_cannot_be_read_names_the_cause(content, message):
    Path("t.csv").write_bytes(content)
    with pytest.raises(judgecal.InputError, match=message):
        judgecal.audit("t.csv")


def test_a_packed_export_of_langfuse(shared):
    audit = judgecal.audit(shared / "cases" / "logs" / "langfuse-blob.csv.gz")
    assert list(counts(audit.to_dict()).values()) == [(4, 4)]
