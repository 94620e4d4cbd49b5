"""What platforms' records hold beside a grade: codes for words, tags, times and regradings."""

import pandas as pd
import pytest

import judgecal
from tests.platforms.test_platforms import (
    annotation,
    assessment,
    counts,
    every_platform,
    feedback,
    given,
    grades,
)


def coded(output, who, word, number, name="correctness", **more):
    return annotation(output, who, None, name, result={"label": word, "score": number}, **more)


# Words and their codes


def test_a_word_is_the_grade_and_its_code_is_not():
    codes = [("hallucinated", 0), ("factual", 1), ("factual", 1), ("factual", 1)]
    records = [coded(i, "judge", *code, "hallucination") for i, code in enumerate(codes)]
    assert judgecal.import_logs(records)["verdict"].tolist() == [word for word, _ in codes]


@pytest.mark.parametrize("no_grade", [("N/A", 2), ("unsure", -1)])
def test_the_code_of_a_skip_is_no_grade(no_grade):
    records = [annotation(i, "judge", i % 2) for i in range(3)]
    codes = [("incorrect", 0), ("correct", 1), no_grade]
    records += [coded(i, "person", *code) for i, code in enumerate(codes)]
    assert counts(judgecal.audit(records)) == (3, 2, 2)


def test_named_points_of_the_judges_scale_are_scores():
    codes = [("poor", 1), ("fair", 3), ("great", 5), ("unsure", 0)]
    records = [annotation(i, "judge", i + 1) for i in range(4)]
    records += [coded(i, "person", *code) for i, code in enumerate(codes)]
    assert judgecal.import_logs(records)["label"].dropna().tolist() == ["1", "3", "5", "unsure"]


@pytest.mark.parametrize(("direction", "rate"), [("minimize", 0.25), ("maximize", 0.75)])
def test_phoenixs_direction(direction, rate):
    metadata = {"direction": direction}
    records = [annotation(i, "judge", int(i > 0), "score", metadata=metadata) for i in range(4)]
    assert judgecal.audit(records).judges[0].agents[0].measured.value == pytest.approx(rate)


def test_no_judge_is_trusted_on_a_guessed_scale_that_doubles_differences():
    verdicts = [int(i % 4 > 0 and i % 10 != 1) for i in range(300)]
    labels = [2 if i % 19 == 0 else int(i % 4 > 0) for i in range(300)]
    table = {"task": range(300), "verdict": verdicts, "label": labels}
    with pytest.raises(judgecal.AmbiguousError, match="code for no label") as raised:
        judgecal.audit(table)
    assert raised.value.choices[0] == {"value": {"2": "none"}}


# Other columns


def traces():
    """Version 2 does far worse. All were graded on one day, long after they ran."""
    return [
        {
            "trace_id": f"tr-{i}",
            "request_time": f"2026-08-0{1 + i // 10}T09:00:00Z",
            "tags": {"app_version": f"v{1 + i // 20}", "model": "acme", "mlflow.user": "root"},
            "region": "north" if i % 2 else "south",
            "assessments": [assessment(i, "judge", i < 22, create_time="2026-09-01T12:00:00Z")],
        }
        for i in range(40)
    ]


def test_tags_and_columns_come_along():
    table = judgecal.import_logs(traces())
    assert {"app_version", "region", "metadata.model"} <= set(table.columns)
    assert not {"model", "mlflow.user"} & set(table.columns)
    for column, agents in [("region", {"north", "south"}), ("model", {"acme"})]:
        audit = judgecal.audit(given(traces(), agent=column))
        assert {agent.agent for agent in audit.agents} == agents


def test_a_tag_of_versions_is_asked_about():
    with pytest.raises(judgecal.AmbiguousError, match="versions of the product") as raised:
        judgecal.audit(traces())
    apart, pooled = (given(traces(), **choice["columns"]) for choice in raised.value.choices)
    assert (len(judgecal.audit(apart).agents), len(judgecal.audit(pooled).agents)) == (2, 1)


@every_platform
@pytest.mark.parametrize("role", ["agent", "task", "judge", "annotator"])
def test_a_stated_column_that_a_log_lacks_is_refused(record, role):
    for command in (judgecal.audit, judgecal.import_logs):
        with pytest.raises(judgecal.InputError, match="no column 'nonsense'"):
            command(given(grades(record), **{role: "nonsense"}))


def test_a_stated_column_may_be_the_labels():
    labels = given({"ref": ["tr-0", "tr-1"], "label": [1, 0]}, task="ref")
    verdicts = given([assessment(i, "judge", 1) for i in range(3)], task="ref")
    assert counts(judgecal.audit(verdicts, labels)) == (3, 2, 1)


def test_a_monitor_refuses_a_column_that_a_log_lacks():
    with pytest.raises(judgecal.InputError, match="no column 'nonsense'"):
        judgecal.monitor(given(traces(), agent="nonsense"), over="timestamp")


@pytest.mark.parametrize("over", ["timestamp", "request_time"])
def test_periods_go_by_the_time_of_the_trace(over):
    assert "2026-08-04" in str(judgecal.monitor(traces(), over=over))


# Regrading


@every_platform
def test_a_judges_latest_verdict_stands(record):
    month_ago = "2026-08-01T12:00:00Z"
    old = [record(i, "judge", 0, at=month_ago, created_at=month_ago) for i in range(12)]
    assert counts(judgecal.audit(given(grades(record) + old))) == (12, 8, 7)
    assert judgecal.import_logs(given(grades(record) + old)).summary.skipped == {"regraded": 12}


@pytest.mark.parametrize(("seconds", "n_used"), [((0, 1, 2, 3), 4), ((0, 2, 1, 3), 2)])
def test_verdicts_are_repeats_if_their_rounds_overlap(seconds, n_used):
    times = [f"2026-09-01T12:00:0{second}Z" for second in seconds]
    records = [annotation(i // 2, "judge", i % 2, at=time) for i, time in enumerate(times)]
    assert len(judgecal.import_logs(records)) == n_used


# Shapes and messages


@pytest.mark.parametrize(
    "printed", ["type='model' metadata={} user_id=None", ("feedback_source", object())]
)
def test_printed_objects_are_refused(printed):
    frame = pd.DataFrame([feedback(0, "judge", 1) | {"feedback_source": printed}])
    frame.to_csv("printed.csv")
    for table in (frame, "printed.csv"):
        with pytest.raises(judgecal.InputError, match="model_dump"):
            judgecal.audit(table)


def test_phoenixs_frame_saved_as_split():
    pd.json_normalize(grades(annotation)).set_index("span_id").to_json("a.json", orient="split")
    assert counts(judgecal.audit("a.json")) == (12, 8, 7)


def test_criteria_share_one_judge():
    table = judgecal.import_logs(grades(feedback) + grades(feedback, "tone"))
    assert set(table["judge"].dropna()) == {"judge"}


def test_the_labels_score_is_named():
    table = judgecal.import_logs(grades(feedback, label_name="expert_review"))
    assert "the labels from 'expert_review'" in table.summary.account
