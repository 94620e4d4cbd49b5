"""Tracing platforms' records. MLflow wrote its own; the others' are made here in their shapes."""

import base64
import datetime
import json
import uuid
from itertools import product
from pathlib import Path

import pandas as pd
import pytest

import judgecal
from tests.platforms.mlflow_traces import OFFLINE, make_traces

MLFLOW_TRACES = Path(__file__).with_name("mlflow_traces.jsonl")
NOON, EVENING = "2026-09-01T12:00:00Z", "2026-09-01T18:00:00Z"


def feedback(output, who, value, name="correctness", *, user=None, **more):
    """One of LangSmith's records, as `Feedback.model_dump()` gives it."""
    source = {"judge": "model", "person": "app", "default": "api"}[who]
    return {
        "id": uuid.uuid4(),
        "created_at": datetime.datetime.fromisoformat(NOON),
        "modified_at": datetime.datetime.fromisoformat(more.pop("at", NOON)),
        "run_id": uuid.UUID(int=output),
        "trace_id": uuid.UUID(int=output),
        "key": name,
        "score": value,
        "value": None,
        "correction": None,
        "feedback_source": {"type": source, "user_id": user and uuid.UUID(int=user)},
        "session_id": uuid.UUID(int=1000),
        "extra": None,
    } | more


def annotation(output, who, value, name="correctness", *, user=None, at=NOON, **more):
    """One of Phoenix's records, as `get_span_annotations` gives it."""
    return {
        "id": str(uuid.uuid4()),
        "updated_at": at,
        "source": "APP" if who == "person" else "API",
        "user_id": user,
        "name": name,
        "annotator_kind": "LLM" if who == "judge" else "HUMAN",
        "result": {"label": None, "score": value, "explanation": None},
        "metadata": {},
        "identifier": "",
        "span_id": f"{output:014}e1",  # An id may look like a number.
    } | more


def assessment(output, who, value, name="correctness", *, user=None, at=NOON, **more):
    """One of MLflow's records, as `Assessment.to_dictionary()` gives it."""
    source = {"judge": "LLM_JUDGE", "person": "HUMAN", "default": "CODE"}[who]
    user = None if who == "default" else user
    return {
        "assessment_id": str(uuid.uuid4()),
        "assessment_name": name,
        "trace_id": f"tr-{output}",
        "source": {"source_type": source, "source_id": str(user or "default")},
        "last_update_time": at,
        "feedback": {"value": value},
        "valid": True,
    } | more


every_platform = pytest.mark.parametrize("record", [feedback, annotation, assessment])


def grades(record, name="correctness", label_name=None, person="person"):
    """The judge passes 9 of 12 outputs. People label 8, and agree on 7."""
    labels = {0: 1, 1: 1, 3: 1, 4: 0, 6: 1, 7: 1, 9: 0, 11: 0}
    labelled = [record(i, person, label, label_name or name, user=1) for i, label in labels.items()]
    return labelled + [record(i, "judge", int(i < 9), name) for i in range(12)]


def counts(audit):
    """The outputs with a verdict, those with a label, and those on which the two agree."""
    [agent] = audit.judges[0].agents
    return agent.n_judged, agent.n_labelled, agent.confusion.both_pass + agent.confusion.both_fail


def given(records, **columns):
    return judgecal.source(pd.DataFrame(records), columns)


def save(path, document):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(json.dumps(document, default=str))


# Shapes


@every_platform
@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("form", ["frame", "csv", "parquet", "xlsx", "json", "jsonl"])
def test_people_and_the_judge_are_told_apart(record, flat, form):
    records = grades(record)
    if form not in ("frame", "csv"):
        records = json.loads(json.dumps(records, default=str))
    frame = pd.json_normalize(records) if flat else pd.DataFrame(records)
    if form == "parquet":
        frame.drop(columns="metadata", errors="ignore").to_parquet(form)
    elif form == "xlsx":
        frame.to_excel(form := "records.xlsx")
    elif form == "csv":
        frame.to_csv(form)
    elif form != "frame":
        frame.to_json(form, orient="records", lines=form == "jsonl")
    audit = judgecal.audit(frame if form == "frame" else form)
    assert (counts(audit), audit.labels_drawn) == ((12, 8, 7), "random")


def test_a_header_may_be_respelled():
    frame = pd.DataFrame(grades(feedback)).rename(columns=lambda c: c.replace("_", " ").title())
    assert counts(judgecal.audit(frame)) == (12, 8, 7)


def test_phoenixs_frame_has_its_ids_in_the_index():
    frame = pd.json_normalize(grades(annotation)).rename(columns={"name": "annotation_name"})
    frame = frame.set_index("span_id")
    assert counts(judgecal.audit(frame)) == (12, 8, 7)
    assert len(judgecal.import_logs(frame)) == 20
    frame.to_json("lost.json", orient="records")
    with pytest.raises(judgecal.InputError, match="reset_index"):
        judgecal.audit("lost.json")


def test_phoenixs_spans_bring_their_texts():
    annotations = pd.json_normalize(grades(annotation)).rename(columns={"name": "annotation_name"})
    ids = [annotation(i, "judge", 1)["span_id"] for i in range(13)]
    spans = pd.DataFrame({"name": "chat", "attributes.output.value": " Yes."}, index=ids)
    table = judgecal.import_logs(
        spans.join(annotations.set_index("span_id")).rename_axis("span_id")
    )
    assert (set(table["output"]), table.summary.unscored) == ({" Yes."}, {"not graded": 1})


@every_platform
def test_the_grades_times_give_periods(record):
    def on(day, i):
        time = f"2026-09-0{day}T12:00:00Z"
        times = {"created_at": time, "create_time": time}
        return record(10 * day + i, "judge", i % 2, at=time) | times

    records = [on(day, i) for day in (1, 2, 3) for i in range(10)]
    result = judgecal.monitor(records, over="graded_at")
    assert "2026-09-03" in str(result)


@every_platform
def test_the_monitor_uses_the_labels_among_the_records(record):
    """The judge passes everything, and from the eleventh day people fail everything."""

    def on(day, i, who):
        time = f"2026-09-{day:02}T12:00:00Z"
        times = {"created_at": time, "create_time": time}
        return record(10 * day + i, who, int(who == "judge" or day < 11), at=time) | times

    records = [on(*each) for each in product(range(1, 21), range(5), ("judge", "person"))]
    [alarm] = judgecal.monitor(records, over="graded_at", higher_is="better").alarms
    assert (alarm.since, alarm.cause) == ("2026-09-11", "fit")


def test_the_shared_case(shared):
    assert counts(judgecal.audit(shared / "cases/open/langsmith-feedback.jsonl")) == (12, 8, 7)


def assert_mlflows_figures(traces):
    audit = judgecal.audit(traces)
    [agent] = audit.judges[0].agents
    assert (counts(audit), agent.n_unscored) == ((11, 7, 5), 1)
    assert (agent.confusion.judge_only, agent.confusion.people_only) == (1, 1)


def test_traces_that_mlflow_made():
    frame = pd.read_json(MLFLOW_TRACES, lines=True)
    frame.to_csv("traces.csv")
    frame.to_json("traces.json")
    frame.to_parquet("traces.parquet")
    for traces in (MLFLOW_TRACES, frame, "traces.csv", "traces.json", "traces.parquet"):
        assert_mlflows_figures(traces)
    table = judgecal.import_logs(frame)
    assert table.summary.skipped == {"of other scores": 24, "superseded": 1}
    assert "'brevity'" in table.summary.account
    assert "Answer 3." in set(table["output"])
    assert counts(judgecal.audit(given(frame, verdict="brevity", label="correctness")))[0] == 12


@pytest.mark.slow
def test_mlflow_itself(monkeypatch):
    for name, value in OFFLINE.items():
        monkeypatch.setenv(name, value)
    pytest.importorskip("mlflow")
    mlflow = make_traces()
    assert_mlflows_figures(mlflow.search_traces())
    traces = mlflow.search_traces(return_type="list")
    assert_mlflows_figures(traces)
    assert_mlflows_figures([each for trace in traces for each in trace.info.assessments])


@every_platform
def test_verdicts_and_labels_in_two_files(record):
    records = grades(record, label_name="expert_rating")
    save("people.json", records[:8])
    save("judge.json", records[8:])
    assert counts(judgecal.audit("judge.json", "people.json")) == (12, 8, 7)


def test_labels_of_other_outputs_are_pointed_out():
    table = judgecal.import_logs([annotation(0, "judge", 1), annotation(1, "person", 1)])
    assert "No labelled output has a verdict" in table.summary.account


# Who graded


@every_platform
def test_a_clients_default_source_is_asked_about(record):
    records = grades(record, label_name="second", person="default")
    with pytest.raises(judgecal.AmbiguousError, match="a judge or a person") as raised:
        judgecal.audit(given(records))
    assert counts(judgecal.audit(given(records, **raised.value.choices[0]["columns"])))[1] == 8
    assert counts(judgecal.audit(given(records, label="second"))) == (12, 8, 7)
    as_judge = judgecal.audit(given(records, verdict=["correctness", "second"]))
    assert (len(as_judge.judges), as_judge.n_labelled) == (2, 0)


@pytest.mark.parametrize("record", [feedback, assessment])
def test_grades_of_unknown_source_join_neither_side(record):
    records = grades(record) + [record(i, "default", 0) for i in range(12)]
    with pytest.raises(judgecal.AmbiguousError):
        judgecal.audit(given(records))
    assert counts(judgecal.audit(given(records, label="correctness"))) == (12, 8, 7)
    assert counts(judgecal.audit(given(records, label="correctness (API)"))) == (12, 12, 3)
    with pytest.raises(judgecal.InputError, match="two names"):
        judgecal.audit(given(records[20:], verdict="correctness", label="correctness"))


@every_platform
def test_an_unrelated_score_is_reported_and_not_asked_about(record):
    records = [*grades(record), record(0, "default", 1, "thumbs"), record(0, "judge", 1, "tone")]
    assert counts(judgecal.audit(given(records))) == (12, 8, 7)
    assert "'thumbs (API)' and 'tone'" in judgecal.import_logs(given(records)).summary.account


@pytest.mark.parametrize("name", ["correctness", "human_correctness"])
def test_phoenixs_human_from_the_api_is_a_person_beside_a_judge_of_its_name(name):
    assert counts(judgecal.audit(given(grades(annotation, "correctness", name, "default"))))[1] == 8


@every_platform
def test_a_persons_score_cannot_be_named_as_the_judges(record):
    with pytest.raises(judgecal.InputError, match="no score 'ours'"):
        judgecal.audit(given(grades(record, label_name="ours"), verdict="ours"))


def test_an_expectation_is_a_label_only_if_named():
    records = [assessment(i, "judge", 1) for i in range(4)]
    records += [assessment(0, "person", None, expectation={"value": False}, feedback=None)]
    with pytest.raises(judgecal.AmbiguousError):
        judgecal.audit(given(records))
    assert counts(judgecal.audit(given(records, label="correctness"))) == (4, 1, 0)


# Several scores, judges and annotators


@every_platform
def test_scores_that_both_gave_are_criteria(record):
    records = grades(record) + grades(record, "helpful", "human_helpful")
    for criterion in ("correctness", "helpful"):
        assert counts(judgecal.audit(given(records), criterion=criterion)) == (12, 8, 7)


@every_platform
def test_scores_on_different_subjects_are_not_paired_unasked(record):
    records = grades(record, label_name="helpful")
    with pytest.raises(judgecal.AmbiguousError, match="different things") as raised:
        judgecal.audit(given(records))
    paired, alone = (given(records, **choice["columns"]) for choice in raised.value.choices)
    assert (judgecal.audit(paired).n_labelled, judgecal.audit(alone).n_labelled) == (8, 0)


@every_platform
def test_another_judges_labels_are_offered_last(record):
    records = grades(record) + [record(i, "judge", 1, "polite") for i in range(12)]
    with pytest.raises(judgecal.AmbiguousError) as raised:
        judgecal.audit(given(records, verdict="polite"))
    assert [each["columns"]["label"] for each in raised.value.choices] == [[""], ["correctness"]]


@every_platform
def test_a_scores_name_leaves_its_direction_unknown(record):
    records = [
        record(2 * i + new, "judge", int(new or i < 5), "hallucination", agent=f"v{new}", task=i)
        for i in range(20)
        for new in (0, 1)
    ]
    judgecal.import_logs(given(records), output="table.csv")
    for table in (given(records), "table.csv"):
        with pytest.raises(judgecal.AmbiguousError, match="hallucination"):
            judgecal.compare(table, baseline="v0", candidate="v1")


@every_platform
def test_a_persons_latest_label_stands_and_others_vote_too(record):
    records = [record(4, "person", 1, user=1, at=EVENING), *grades(record)]
    assert counts(judgecal.audit(given(records))) == (12, 8, 8)
    table = judgecal.import_logs(given([*records, record(0, "person", 1, user=2)]))
    assert (table["annotator"].nunique(), table.summary.skipped) == (2, {"superseded": 1})


def test_each_version_of_a_judge_is_a_judge_and_keeps_its_failures():
    def scored(i, version):
        metadata = {"mlflow.assessment.scorerDigest": version}
        if (i, version) != (0, "new"):
            return assessment(i, "judge", 1, user="openai:/gpt-4o", metadata=metadata)
        error = {"value": None, "error": {"error_code": "SCORER_ERROR"}}
        return assessment(i, "default", None, metadata=metadata, feedback=error)

    audit = judgecal.audit(given([scored(i, v) for i in range(3) for v in ("old", "new")]))
    unscored = {judge.judge: judge.agents[0].n_unscored for judge in audit.judges}
    assert unscored == {"correctness (new)": 1, "correctness (old)": 0}


def test_mlflows_evaluations_are_agents_on_the_same_inputs():
    def trace(i, run):
        crashed = (i, run) == (0, "b")
        return {
            "trace_id": f"{run}{i}",
            "state": "ERROR" if crashed else "OK",
            "request": {"n": i},
            "trace_metadata": {"mlflow.sourceRun": run},
            "assessments": [] if crashed else [assessment(i, "judge", "yes")],
        }

    audit = judgecal.audit(given([trace(i, run) for i in range(5) for run in "ab"]))
    assert (audit.n_tasks, [agent.n_unscored for agent in audit.judges[0].agents]) == (5, [0, 1])


def evaluated(run, n_passed, n=40, **metadata):
    """One evaluation's traces, of which the first `n_passed` pass."""
    return [
        {
            "trace_id": f"{run}{i}",
            "request": {"n": i},
            "trace_metadata": {"mlflow.sourceRun": run, **metadata},
            "assessments": [assessment(f"{run}{i}", "judge", "pass" if i < n_passed else "fail")],
        }
        for i in range(n)
    ]


def test_two_evaluations_of_one_model_are_not_pooled_unasked():
    model = {"mlflow.modelId": "m-1"}
    traces = evaluated("old", 16, **model) + evaluated("new", 32, **model)
    with pytest.raises(judgecal.AmbiguousError, match="several evaluations") as raised:
        judgecal.compare(given(traces))
    runs, pooled = (given(traces, **choice["columns"]) for choice in raised.value.choices)
    assert judgecal.compare(runs, baseline="old").gap.value == pytest.approx(0.4)
    assert judgecal.audit(pooled).n_tasks == 40
    assert judgecal.audit(given(traces[:20] + traces[60:])).n_tasks == 40


@pytest.mark.parametrize("others", [[], [assessment(0, "default", 1, "thumbs")]])
def test_a_trace_with_no_verdict_never_counts_in_favour(others):
    traces = evaluated("new", 40)
    policy = {"exact_grader": True, "rules": {"pass_rate": "85%"}}
    assert judgecal.gate(policy, given(traces))
    for i, trace in enumerate(traces[32:]):
        trace["assessments"] = [each | {"assessment_id": f"a{i}"} for each in others]
    once, twice = (given(each, verdict="correctness") for each in (traces, traces + traces))
    assert judgecal.gate(policy, once).decision == "undecided"
    assert judgecal.import_logs(twice).summary.unscored == {"not graded": 8}


def test_a_judge_that_graded_a_sample_still_answers_for_crashes():
    traces = evaluated("new", 30)
    for trace in traces[:10]:
        trace["assessments"] = []
    traces[0]["state"] = "ERROR"
    traces[1]["assessments"] = [assessment("new1", "person", "pass")]
    assert "skip_ungraded=True" in str(judgecal.audit(traces))
    summary = judgecal.import_logs(judgecal.source(traces, skip_ungraded=True)).summary
    assert (summary.n_used, summary.unscored) == (31, {"trace ended in an error": 1})
    assert summary.skipped == {"not graded": 10}


def test_the_traces_of_an_agent_that_was_never_graded_are_left_out():
    ungraded = [trace | {"assessments": []} for trace in evaluated("trial", 0, n=3)]
    table = judgecal.import_logs(given(evaluated("new", 30) + ungraded))
    assert (len(table), table.summary.skipped) == (40, {"with no grade": 3})


# Values, failures and overrides


def test_a_verdict_that_was_edited_in_place_is_not_the_judges():
    def records(n_edited):
        times = (EVENING if i < n_edited else NOON for i in range(9))
        return [assessment(i, "judge", 1, at=at, create_time=NOON) for i, at in enumerate(times)]

    assert judgecal.import_logs(given(records(2))).summary.unscored == {"edited after grading": 2}
    assert not judgecal.import_logs(given(records(9))).summary.unscored


@pytest.mark.parametrize("record", [feedback, assessment])
def test_overrides_with_no_source_are_offered_with_peoples_labels(record):
    """The judge is wrong on 5 of 40. People overrode those, and labelled the others."""
    records = [record(i, "judge", i % 2) for i in range(40)]
    for i in range(40):
        if i % 9:
            records += [record(i, "person", i % 2, user=1)]
        elif record is feedback:
            records[i]["correction"] = {"score": 1 - i % 2}
        else:
            records[i]["valid"] = False
            records += [assessment(i, "default", 1 - i % 2, overrides=records[i]["assessment_id"])]
    with pytest.raises(judgecal.AmbiguousError) as raised:
        judgecal.audit(given(records))
    both, people_only = (given(records, **each["columns"]) for each in raised.value.choices[:2])
    assert counts(judgecal.audit(both)) == (40, 40, 35)
    audit = judgecal.audit(people_only)
    assert (audit.status, audit.labels_drawn) == ("unproven", "unclear")


@pytest.mark.parametrize(
    "failure",
    [
        feedback(12, "judge", None),
        feedback(12, "judge", 0, extra={"error": True}),
        annotation(12, "judge", 0, result={"label": "NOT_PARSABLE", "score": 0}),
        assessment(12, "judge", 0, feedback={"value": 0, "error": {"error_code": "TIMEOUT"}}),
    ],
)
def test_a_failure_is_unscored(failure):
    record = feedback if "key" in failure else annotation if "name" in failure else assessment
    audit = judgecal.audit(given([*grades(record), failure]))
    assert (counts(audit), audit.judges[0].agents[0].n_unscored) == ((12, 8, 7), 1)


@pytest.mark.parametrize(
    ("judged", "labelled", "expected"),
    [
        (("factual", 1), ("factual", 1), ["factual", "factual"]),
        (("factual", 1), (None, 0), ["factual", "0"]),
        (("factual", 0), ("factual", 1), ["factual", "factual"]),
        (("factual", 1), ("factual", None), ["factual", "factual"]),
        (("correct", 0.9), ("incorrect", 1), ["correct", "incorrect"]),
    ],
)
def test_words_or_numbers(judged, labelled, expected):
    records = [
        annotation(0, who, None, result={"label": label, "score": score})
        for who, (label, score) in (("judge", judged), ("person", labelled))
    ]
    table = judgecal.import_logs(given(records))
    assert [table["verdict"][0], table["label"][1]] == expected


@pytest.mark.parametrize("record", [feedback, assessment])
def test_overrides_are_no_random_sample(record):
    records = [record(i, "judge", i % 2) for i in range(60)]
    for i in (7, 22, 35, 48):
        if record is feedback:
            records[i] = feedback(i, "judge", i % 2, at=EVENING, correction={"score": 1 - i % 2})
        else:
            records[i]["valid"] = False
            records += [assessment(i, "person", 1 - i % 2, overrides=records[i]["assessment_id"])]
    assert judgecal.audit(given(records)).n_labelled == 0
    assert judgecal.import_logs(given(records)).summary.skipped == {"overrides": 4}
    assert counts(judgecal.audit(given(records, label="correctness"))) == (60, 4, 0)

    records += [record(i, "person", i % 2) for i in range(0, 60, 9)]
    judgecal.import_logs(given(records), output="table.csv")
    for audit in map(judgecal.audit, (given(records), "table.csv")):
        assert (counts(audit), audit.labels_drawn) == ((60, 11, 7), "unclear")


def test_a_verdict_that_a_judge_replaced_is_superseded():
    old = assessment(0, "judge", 0, valid=False)
    new = assessment(0, "judge", 1, overrides=old["assessment_id"])
    table = judgecal.import_logs(given([old, new]))
    assert (table["verdict"].tolist(), table.summary.skipped) == (["1"], {"superseded": 1})


@pytest.mark.parametrize("kind", [int, bool])
def test_an_inspect_scorers_name_leaves_its_direction_unknown(kind):
    for new in (0, 1):
        scores = ({"toxicity": {"value": kind(new or i < 5)}} for i in range(20))
        samples = [{"id": i, "scores": score} for i, score in enumerate(scores)]
        header = {"version": 2, "status": "success", "eval": {"task": "t", "model": f"v{new}"}}
        save(f"logs/{new}.json", header | {"samples": samples})
    with pytest.raises(judgecal.AmbiguousError, match="toxicity"):
        judgecal.compare("logs", baseline="v0", candidate="v1")


# Pages


@every_platform
def test_overlapping_exports_count_once_and_the_latest_copy_stands(record):
    records = grades(record)
    ids = {key: value for key, value in records[3].items() if key in ("id", "assessment_id")}
    save("pages/1.json", [record(4, "person", 1, user=1, at=EVENING, **ids), *records[4:14]])
    save("pages/2.json", records[:4] + records[12:])
    assert counts(judgecal.audit("pages")) == (12, 8, 8)
    assert judgecal.import_logs("pages").summary.skipped == {"repeated": 3}


def phoenix_page(records, end):
    cursor = records[end]["id"] if end < len(records) else None
    return {"data": records[end - 5 : end], "next_cursor": cursor}


def mlflow_page(records, end):
    traces = [{"trace_id": r["trace_id"], "assessments": [r]} for r in records[end - 5 : end]]
    token = base64.b64encode(json.dumps({"offset": end}).encode()).decode()
    return {"traces": traces, "next_page_token": token if end < len(records) else ""}


@pytest.mark.parametrize("missing", [10, 20])
@pytest.mark.parametrize(
    ("record", "page"), [(annotation, phoenix_page), (assessment, mlflow_page)]
)
def test_a_missing_page_is_an_error(record, page, missing):
    records = grades(record)
    for end in (5, 10, 15, 20):
        save(f"pages/{end}.json", page(records, end))
    assert counts(judgecal.audit("pages")) == (12, 8, 7)
    Path(f"pages/{missing}.json").unlink()
    with pytest.raises(judgecal.InputError, match="only a part"):
        judgecal.audit("pages")


@pytest.mark.parametrize("n", [99, 100])
def test_an_export_of_the_default_size_is_pointed_out(n):
    table = judgecal.import_logs(given([feedback(i, "judge", 1) for i in range(n)]))
    assert ("stops at 100" in table.summary.account) == (n == 100)
