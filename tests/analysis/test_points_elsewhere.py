"""Points and weights are used, asked about or refused, wherever they are and however named."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import judgecal
from judgecal.messages import AmbiguousError, InputError
from tests.analysis.test_parts import one_checklist
from tests.analysis.test_task_weights import reversed_by_weights

GAP = -0.6
WEIGHTED_GAP = -340 / 460


@pytest.fixture
def table():
    """With points 8, 1, 1 and −6, A scores 0.8. B meets more parts, and scores 0.2."""
    agents = [one_checklist([1, 0, 0, 0]), one_checklist([0, 1, 1, 0], agent="B")]
    return pd.concat(agents, ignore_index=True)


def gap(verdicts, *labels, **options):
    return judgecal.compare(verdicts, *labels, **options).gap.value


def test_points_beside_the_labels_are_used_or_refused(table):
    verdicts, labels = table.drop(columns="points"), table.rename(columns={"verdict": "label"})
    assert gap(verdicts, labels, baseline="A") == approx(GAP)
    for other in (labels[labels.task > 0], labels.rename(columns={"points": "weight"})):
        with pytest.raises(InputError, match="gives parts their points"):
            gap(verdicts, other, baseline="A")
    assert gap(judgecal.source(verdicts, {"points": ""}), labels, baseline="A") == approx(0.25)


def test_points_in_the_outputs_checklists_are_not_ignored(table):
    outputs = table[["task", "agent"]].drop_duplicates().assign(output="text")
    outputs["items"] = [[{"text": "item 0", "points": 8}]] * len(outputs)
    with pytest.raises(InputError, match="their points, in 'items'"):
        gap(table.drop(columns="points"), outputs=outputs, baseline="A")
    assert gap(table, outputs=outputs, baseline="A") == approx(GAP)


@pytest.mark.parametrize("text", ["text", "criterion"])
def test_weighted_items_beside_a_grade_of_the_whole_output(table, tmp_path, text):
    items = table.rename(columns={"part": text, "points": "weight", "verdict": "met"})
    records = [
        {"task": int(task), "agent": agent, "passed": agent == "B"}
        | {"items": rows.iloc[:, 2:].astype({"met": bool}).to_dict("records")}
        for (task, agent), rows in items.groupby(["task", "agent"])
    ]
    (path := tmp_path / "graded.jsonl").write_text("\n".join(map(json.dumps, records)))
    with pytest.raises(AmbiguousError):
        gap(path, baseline="A")
    parts = {"part": text, "points": "weight"}
    for grades in ({"verdict": "passed"}, {"verdict": "met", "label": "passed"}):
        with pytest.raises(InputError, match="'passed' is the same on every part"):
            gap(judgecal.source(path, parts | grades), baseline="A")
    as_parts = judgecal.source(path, parts | {"verdict": "met", "label": ""})
    assert gap(as_parts, baseline="A") == approx(GAP)


@pytest.mark.parametrize("name", ["severity", "max_score", "value"])
def test_a_number_for_each_part_is_asked_about(table, name):
    table = table.rename(columns={"points": name})
    with pytest.raises(AmbiguousError) as question:
        gap(table, baseline="A")
    answers = [judgecal.source(table, **choice) for choice in question.value.choices]
    assert [gap(each, baseline="A") for each in answers] == approx([GAP, 0.25])


def test_a_number_for_each_task_is_asked_about_if_it_reverses_the_gap():
    table = reversed_by_weights("n_requests")
    with pytest.raises(AmbiguousError) as question:
        gap(table, baseline="a")
    answers = [judgecal.source(table, **choice) for choice in question.value.choices]
    assert [gap(each, baseline="a") for each in answers] == approx([WEIGHTED_GAP, 0.2])


def test_numbers_that_are_unrelated_to_the_grades_lead_to_no_question():
    rng, table = np.random.default_rng(0), reversed_by_weights().drop(columns="weight")
    numbers = {f"tokens_{i}": rng.lognormal(5, 1.5, 100).round()[table.task] for i in range(30)}
    assert gap(table.assign(**numbers), baseline="a") == approx(0.2)


@pytest.mark.parametrize("role", ["verdict", "label"])
def test_pass_or_fail_on_a_penalty_is_asked_about(table, role):
    table = table.assign(**{role: np.where(table.verdict, "pass", "fail")})
    with pytest.raises(AmbiguousError, match="a penalty is graded 'fail'") as question:
        gap(table, baseline="A")
    assert gap(table, baseline="A", **question.value.choices[0]) == approx(GAP)
    assert gap(table[table.points > 0], baseline="A") == approx(GAP)


def test_higher_is_worse_does_not_reverse_penalties_twice(table):
    with pytest.raises(AmbiguousError, match="negative points") as question:
        gap(table, baseline="A", higher_is="worse")
    gaps = [gap(table, baseline="A", **choice) for choice in question.value.choices]
    assert gaps == approx([GAP, -GAP])


def test_weights_beside_the_labels_are_used_or_refused():
    table = reversed_by_weights()
    verdicts, labels = table.drop(columns="weight"), table.rename(columns={"verdict": "label"})
    assert gap(verdicts, labels, baseline="a") == approx(WEIGHTED_GAP)
    with pytest.raises(InputError, match="gives this task no weight"):
        gap(verdicts, labels[labels.task > 0], baseline="a")
    assert gap(verdicts, judgecal.source(labels, {"weight": ""}), baseline="a") == approx(0.2)
