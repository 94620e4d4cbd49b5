"""Labels, weights and points are never passed over unasked, and no row counts twice."""

import json

import pandas as pd
import pytest
from pytest import approx

import judgecal
from judgecal.messages import AmbiguousError, InputError
from tests.analysis.test_parts import one_checklist
from tests.analysis.test_task_weights import reversed_by_weights
from tests.helpers import codes
from tests.ingest.grades import JUDGE, OTHER_STARS, PEOPLE, STARS

IDS = [f"q{i}" for i in range(8)]
LETTERS = dict(zip("ABCDE", range(1, 6), strict=True))


def test_the_first_of_many_peoples_columns_is_not_taken_unasked():
    verdicts = pd.DataFrame({"id": IDS, "resp": list("ABCDEEDC")})
    grades = {"expert_1_tone": OTHER_STARS, "expert_1_style": STARS, "expert_2_style": STARS}
    labels = pd.DataFrame({"id": IDS, **grades})
    with pytest.raises(InputError, match="'expert_1_tone', 'expert_1_style' and 'expert_2_style'"):
        judgecal.audit(verdicts, labels, value=LETTERS)
    chosen = judgecal.source(labels, {"label": ["expert_1_style", "expert_2_style"]})
    counts = judgecal.audit(verdicts, chosen, value=LETTERS).judges[0].counts
    assert (counts.agree, counts.n) == (16, 16)


def test_labels_on_two_scales_that_both_differ_from_the_judges_are_asked_about():
    grades = {"human_score": STARS, "human_pass": PEOPLE}
    table = pd.DataFrame({"id": IDS, "judge_score": [20 * each for each in STARS], **grades})
    with pytest.raises(AmbiguousError) as question:
        judgecal.audit(table)
    offered = [choice["columns"]["label"] for choice in question.value.choices]
    assert offered == [["human_score"], ["human_pass"]]


def test_a_stated_mapping_is_not_reported_back():
    table = pd.DataFrame({"case": IDS, "bot": "a-1", "ours": JUDGE, "theirs": PEOPLE})
    columns = {"task": "case", "agent": "bot", "verdict": "ours", "label": "theirs"}
    stated = judgecal.source(table, columns, agent_aliases={"a-1": "A"})
    assert "columns" not in codes(judgecal.audit(stated))
    del columns["task"]
    warnings = judgecal.audit(judgecal.source(table, columns)).warnings
    [inferred] = [each.message for each in warnings if each.code == "columns"]
    assert inferred == "In the verdicts DataFrame, rows go by 'case'."


@pytest.mark.parametrize("where", ["labels", "outputs"])
def test_weights_under_another_name_outside_the_verdicts(where):
    table = reversed_by_weights("traffic_share")
    verdicts = table.drop(columns="traffic_share")
    other = table.rename(columns={"verdict": "label"})
    if where == "outputs":
        other = other.drop(columns="label").assign(output="some text")

    def gap(columns):
        tables = {where: judgecal.source(other, columns)}
        return judgecal.compare(verdicts, **tables, baseline="a").gap.value

    with pytest.raises(InputError, match="'traffic_share' may say how much each task counts"):
        gap({})
    assert gap({"weight": "traffic_share"}) == approx(-340 / 460)
    assert gap({"weight": ""}) == approx(0.2)


def test_points_under_another_name_outside_the_verdicts():
    agents = [one_checklist([1, 0, 0, 0]), one_checklist([0, 1, 1, 0], agent="B")]
    table = pd.concat(agents, ignore_index=True)
    verdicts = table.drop(columns="points")
    labels = table.rename(columns={"verdict": "label", "points": "severity"})
    outputs = table[["task", "agent"]].drop_duplicates().assign(output="text")
    outputs["items"] = [[{"text": "item 0", "max_points": 8}]] * len(outputs)
    for other, column in (({"labels": labels}, "severity"), ({"outputs": outputs}, "items")):
        with pytest.raises(InputError, match=f"their points, in '{column}'"):
            judgecal.compare(verdicts, **other, baseline="A")
        declined = judgecal.source(verdicts, {"points": ""})
        assert judgecal.compare(declined, **other, baseline="A").gap.value == approx(0.25)


def test_claims_in_json_are_parts_that_are_matched_by_their_texts(tmp_path):
    def write(role, grades):
        claims = [{"text": text, role: grade} for text, grade in grades.items()]
        records = [{"task": task, "text": "The answer.", "claims": claims} for task in IDS]
        (tmp_path / f"{role}s.json").write_text(json.dumps(records))
        return tmp_path / f"{role}s.json"

    verdicts = write("verdict", {"It is red.": "pass", "It is big.": "fail"})
    labels = write("label", {"It is big.": "fail", "It is red.": "pass"})
    audit = judgecal.audit(verdicts, labels)
    counts = audit.judges[0].counts
    assert (audit.n_tasks, counts.agree, counts.n) == (8, 16, 16)
    assert audit.agents[0].corrected.value == approx(0.5)


@pytest.fixture
def traffic():
    """Ten days of 20 outputs, of which 15 pass. Each day has the same ids."""
    days = pd.date_range("2027-01-13", periods=10).repeat(20)
    verdicts = (["pass"] * 15 + ["fail"] * 5) * 10
    return pd.DataFrame({"id": list(range(20)) * 10, "date": days, "verdict": verdicts})


@pytest.mark.parametrize("name", ["weight", "frequency"])
def test_monitor_refuses_weights_that_only_the_labels_have(traffic, name):
    labels = traffic[::4].rename(columns={"verdict": "label"})
    labels[name] = 1 + labels["id"]
    with pytest.raises(InputError, match=f"'{name}'"):
        judgecal.monitor(traffic, labels, over="date")
    result = judgecal.monitor(traffic, judgecal.source(labels, {"weight": ""}), over="date")
    assert {period.n_labelled for period in result.periods} == {5}


def test_monitor_counts_a_row_once_if_exports_overlap(traffic, tmp_path):
    traffic["label"] = traffic["verdict"].where(traffic["id"] % 4 == 0)
    traffic[:120].to_csv(tmp_path / "a.csv", index=False)
    traffic[75:].to_csv(tmp_path / "b.csv", index=False, date_format="%d/%m/%Y")
    traffic[110:130].to_parquet(tmp_path / "c.parquet")
    result = judgecal.monitor(tmp_path, over="date")
    assert {(each.n, each.n_labelled) for each in result.periods} == {(20, 5)}
    assert [each.measured.value for each in result.periods] == approx([0.75] * 10)
    warnings = " ".join(each.message for each in result.warnings)
    assert "counted once: 65 rows" in warnings
    assert "task is 'id'" in warnings


def test_monitor_refuses_two_verdicts_on_one_output_unless_they_are_runs(traffic, tmp_path):
    again = traffic[:20].assign(verdict="pass")
    for name, table in {"a.csv": traffic, "b.csv": again}.items():
        table.to_csv(tmp_path / name, index=False)
    with pytest.raises(InputError, match=r"b\.csv, row 17: an earlier file has another verdict"):
        judgecal.monitor(tmp_path, over="date")
    for name, table in {"a.csv": traffic, "b.csv": again}.items():
        table.assign(run=name).to_csv(tmp_path / name, index=False)
    assert judgecal.monitor(tmp_path, over="date").periods[0].n == 40
