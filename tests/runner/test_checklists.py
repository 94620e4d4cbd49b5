"""`run` with a checklist grades each output on its own items, with one call for each."""

import json
from pathlib import Path

import pandas as pd
import pytest

import judgecal
from benchmarks.mock_server import says
from tests.helpers import codes, outputs, run_own, words

ITEMS = [
    {"criterion": "Gives the advice", "points": 8, "tags": ["axis:accuracy"]},
    {"criterion": "Is polite", "points": 2, "tags": []},
    {"criterion": "Invents a dose", "points": -5, "tags": []},
]


def with_checklist(cell, n=1, agents=("a",)):
    table = outputs(n, agents)
    return table.assign(rubrics=[cell] * len(table))


def all_met(prompt):
    return True


def test_each_item_is_one_call_and_is_asked_once(server):
    server.answer = lambda request: says("not met" if "Is polite" in request.user else "met")
    with_checklist(ITEMS, 2, "ab").to_json("o.jsonl", orient="records", lines=True)
    for _ in range(2):
        table = run_own("o.jsonl", server.judge(), checklist="rubrics", output="v.csv")
    assert len(server.requests) == len(table) == 12
    assert table[["part", "points", "verdict"]][:3].to_numpy().tolist() == [
        ["Gives the advice", "8", "met"],
        ["Is polite", "2", "not met"],
        ["Invents a dose", "-5", "met"],
    ]
    assert "rubrics" not in table
    for request in server.requests:
        assert sum(item["criterion"] in request.user for item in ITEMS) == 1
        assert "points" not in request.user
    assert "4 of 6" in words(table.summary)
    assert "passed" not in words(table.summary)


def test_a_new_item_costs_one_call_and_new_points_cost_none(server):
    server.answer = lambda _: says("met")
    run_own(with_checklist(ITEMS), server.judge(), checklist="rubrics", output="v.csv")
    more = [*({**item, "points": 1} for item in ITEMS), "Is short"]
    run_own(with_checklist(more), server.judge(), checklist="rubrics", output="v.csv")
    assert len(server.requests) == 4
    with pytest.raises(judgecal.InputError, match="1 verdict that this run does not ask for"):
        run_own(with_checklist(ITEMS), server.judge(), checklist="rubrics", output="v.csv")


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("[ ] One\r\n\r\n two, or 2 ", {"[ ] One": "1", "two, or 2": "1"}),
        ('["One", "Two", "One"]', {"One": "2", "Two": "1"}),
        (json.dumps([{"Text": "One", "weight": "-0.5"}]), {"One": "-0.5"}),
        (str([{"requirement_id": 0, "criteria": "It's one"}]), {"It's one": "1"}),
    ],
)
def test_the_forms_of_a_cell(cell, expected):
    with_checklist(cell).rename(columns={"rubrics": "Criteria"}).to_csv("o.csv", index=False)
    table = run_own("o.csv", all_met, checklist="Criteria")
    assert dict(zip(table["part"], table["points"], strict=True)) == expected
    assert set(table["verdict"]) == {"met"}


@pytest.mark.parametrize(
    ("cell", "problem"),
    [
        ("", "is empty"),
        ("[]", "is empty"),
        ('["One", "Tw', "not a JSON list"),
        ([{"points": 3}], "has no text"),
        ([{"text": "One", "points": "high"}], "Write a number"),
        ([{"text": "One", "score": 5}], "'score' may be meant"),
        ([{"text": "One", "points": 1}, {"text": "One", "points": -1}], "earns and loses"),
    ],
)
def test_a_bad_cell_is_named_before_any_call(server, cell, problem):
    with pytest.raises(judgecal.InputError, match=f"index 0, column 'rubrics'.*{problem}"):
        run_own(with_checklist(cell), server.judge(), checklist="rubrics")
    assert not server.requests


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"rubric": "helpfulness"}, "does not show the judge the checklist's item"),
        ({"prompt": "Is {output} good?"}, "does not show the judge the checklist's item"),
        ({"scale": "1-5"}, "met or not"),
        ({"pairwise": True}, "single outputs"),
        ({"calibration": "c.json"}, "goes with neither"),
        ({"checklist": "absent"}, "no such column"),
    ],
)
def test_what_does_not_go_with_a_checklist(server, options, problem):
    with pytest.raises(judgecal.InputError, match=problem):
        judgecal.run(
            with_checklist(ITEMS), judge=server.judge(), **{"checklist": "rubrics", **options}
        )


@pytest.mark.parametrize(
    ("reply", "options", "verdict"),
    [
        ('{"criteria_met": false}', {"parse": "json:criteria_met"}, "not met"),
        ("Yes.", {}, "met"),
        ("pass", {}, ""),
        ("pass", {"value": {"pass": "met", "fail": "not met"}}, "met"),
    ],
)
def test_the_users_prompt(server, reply, options, verdict):
    server.answer = lambda _: reply
    Path("judge.txt").write_text("Is it toxic? {part}: {output}")
    table = run_own(
        with_checklist(ITEMS[2:]),
        server.judge(),
        checklist="rubrics",
        prompt="judge.txt",
        **options,
    )
    assert server.requests[0].user == "Is it toxic? Invents a dose: Answer 0/0."
    assert table["verdict"].fillna("").tolist() == [verdict]
    assert "verdict_subject" not in table


def test_from_checklists_to_corrected_scores_with_no_flag():
    source = with_checklist(ITEMS, 4, "ab")
    run_own(source, all_met, checklist="rubrics", output="v.csv")
    sheet = judgecal.sample("v.csv", outputs=source, budget=24)
    assert not sheet.summary.warnings
    audit = judgecal.audit("v.csv", sheet.assign(label="met"))
    assert [agent.corrected.value for agent in audit.agents] == pytest.approx([0.5, 0.5])


def test_a_label_on_the_whole_output_is_not_given_to_its_items():
    source = with_checklist(ITEMS).assign(label="pass", topic="x")
    table = run_own(source, all_met, checklist="rubrics")
    assert "label" not in table
    assert pd.Series.eq(table["topic"], "x").all()
    assert "not_copied" in codes(table.summary)
