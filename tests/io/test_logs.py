"""Other tools' logs: their published samples, and small logs written here in their shapes."""

import gzip
import json
import math
import struct
import subprocess
import sys
import threading
import zipfile
import zlib
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

import judgecal
from tests.helpers import checked, run
from tools.generate import ROOT


def imported(content, name="log.json", **columns):
    if content is not None:
        Path(name).write_text(json.dumps(content))
    table = judgecal.import_logs(judgecal.source(name, columns))
    return table.fillna(""), checked(table.summary)


@pytest.mark.parametrize("ending", ["eval", "json"])
def test_inspects_sample(shared, ending):
    table, _ = imported(None, shared / f"formats/inspect/log_read_sample.{ending}")
    assert table[["agent", "judge", "verdict"]].to_numpy().tolist() == [
        ["ollama/gemma3", "match", "pass"]
    ]


def test_fastchats_samples(shared):
    single = shared / "formats/fastchat/gpt-4_single.jsonl"
    table, summary = imported(None, single)
    assert (summary.n_used, summary.unscored) == (160, {"with no grade": 120, "off the scale": 2})
    assert (table["output"] != "").all()
    assert judgecal.audit(single).judges[0].agents[0].n_unscored == 122
    pairs, _ = imported(None, shared / "formats/fastchat/ja_vicuna_pair.jsonl")
    counts = pairs.groupby("task")["verdict"].sum().value_counts()
    assert (counts["bb"], counts["aa"], counts["tietie"], counts.sum()) == (37, 34, 1, 80)


def test_arena_hards_sample_is_mapped_back_from_slots(shared, cli):
    path = shared / "formats/arena_hard/v0.1_saiga_llama3_8b.jsonl"
    cli("import", path, "-o", "v.csv", "--outputs", "o.jsonl", "--baseline", "gpt-4-0314")
    # Its first row says B>A and then A>B: the candidate, twice.
    assert imported(None, path)[0]["verdict"][:2].tolist() == ["b", "b"]
    audit = judgecal.audit("v.csv", outputs="o.jsonl")
    assert (audit.gaps[0].baseline, audit.judges[0].position.n_pairs, audit.warnings[0].code) == (
        "gpt-4-0314",
        14,
        "no_labels",
    )


def test_label_studios_sample(shared):
    table, _ = imported(None, shared / "formats/label_studio/choices_with_history.json")
    assert table[["annotator", "label"]].to_numpy().tolist() == [["annotator-14", "Positive"]]


def inspect_log(model="x/one", solver="generate"):
    def sample(i, score, **more):
        scores = {"model_graded_qa": score, "match": {"value": "I"}} if score else {}
        texts = {"input": "attachment://h", "attachments": {"h": f"Q{i}"}, "target": "T"}
        return {
            "id": i,
            "epoch": 1,
            **texts,
            "output": {"completion": f"{model} {i}"},
            "scores": scores,
            **more,
        }

    samples = [
        sample(1, {"value": "C"}),
        sample(2, {"value": "C", "history": [{"value": "I"}, {"value": "C"}]}),
        sample(3, {"value": "I", "explanation": "Grade not found in model output: hm"}),
        sample(4, {"value": math.nan, "metadata": {"unscored_reason": "grader_failed"}}),
        sample(5, {"value": "I", "reason": "refusal"}),
        sample(6, None, error={"message": "boom"}),
        sample(7, {"value": "C"}, invalidation={"author": "x"}),
    ]
    about = {
        "task": "t",
        "model": model,
        "solver": solver,
        "model_roles": {"grader": {"model": "claude-j"}},
    }
    return {"version": 2, "status": "success", "eval": about, "samples": samples}


def write_zstd_zip(path, members):
    """Store each member as two zstd frames, and then mark it as zstd."""
    packed = {
        name: b"".join(pa.compress(part, "zstd", asbytes=True) for part in (data[:9], data[9:]))
        for name, data in members.items()
    }
    with zipfile.ZipFile(path, "w") as file:
        for name, data in packed.items():
            file.writestr(name, data)
    raw = bytearray(Path(path).read_bytes())
    for name, data in members.items():
        entry = raw.rindex(name.encode()) - 46
        struct.pack_into("<H", raw, entry + 10, 93)
        struct.pack_into("<III", raw, entry + 16, zlib.crc32(data), len(packed[name]), len(data))
    Path(path).write_bytes(raw)


def test_inspect_failures_edits_and_zstd():
    log = inspect_log()
    table, summary = imported(log)
    assert table["verdict"].tolist() == ["pass", "fail", "", "", "fail", ""]
    assert (table["prompt"][0], set(table["judge"])) == ("Q1", {"model_graded_qa (claude-j)"})
    assert summary.skipped == {"invalidated": 1, "of other scorers": 5}
    assert judgecal.audit("log.json").n_labelled == 0
    assert judgecal.audit(judgecal.source("log.json", {"label": "override"})).n_labelled == 1
    assert set(imported(log, verdict="match")[0]["judge"]) == {"match"}
    members = {f"samples/{s['id']}_epoch_1.json": s for s in log.pop("samples")} | {
        "header.json": log
    }
    write_zstd_zip("log.eval", {name: json.dumps(part).encode() for name, part in members.items()})
    assert imported(None, "log.eval")[0].equals(table)


def test_an_edit_to_zero_is_a_label():
    log = inspect_log()
    del log["samples"][4:]
    for sample, edited in zip(log["samples"], (0, 1, 0, 1), strict=True):
        history = [{"value": 1}, {"value": edited}]
        sample["scores"] = {"model_graded_qa": {"value": edited, "history": history}}
    Path("log.json").write_text(json.dumps(log))
    edits = judgecal.source("log.json", {"label": "override"})
    assert judgecal.audit("log.json", edits).n_labelled == 4


def test_a_folder_of_logs_gives_agents_and_texts():
    Path("logs").mkdir()
    for i, log in enumerate([inspect_log(), inspect_log(solver="react"), inspect_log("x/two")]):
        Path(f"logs/{i}.json").write_text(json.dumps(log))
    agents = [agent.agent for agent in checked(judgecal.audit("logs")).agents]
    assert agents == ["x/one (generate)", "x/one (react)", "x/two"]
    assert len(run("logs", lambda _: "pass", rubric="correctness")) == 18
    assert "output" in judgecal.sample("logs", budget=9)


def graded_log(agent, options=(), roles=None, events=(), reply=None, scorer="model_graded_qa"):
    """Two samples. The scorer leaves its traces on the first only."""
    grading = {"grading": [{"role": "user"}, {"model": reply}]} if reply else {}
    first = {"scores": {scorer: {"value": "C", "metadata": grading}}, "events": list(events)}
    samples = [{"id": 1, **first}, {"id": 2, "scores": {scorer: {"value": "I"}}}]
    scorers = [{"name": scorer.rstrip("1"), "options": each} for each in options]
    about = {"task": "t", "model": agent, "scorers": scorers, "model_roles": roles}
    return {"version": 2, "status": "success", "eval": about, "samples": samples}


def two_agents(**set_up):
    Path("logs").mkdir()
    for agent in ("one", "two"):
        Path(f"logs/{agent}.json").write_text(json.dumps(graded_log(f"x/{agent}", **set_up)))
    return imported(None, "logs")


GRADER, OTHER = {"model": "x/j", "config": {}}, {"model": "x/k", "config": {}}
SPANS = [
    {"event": "span_begin", "id": "a", "type": "solver", "name": "generate"},
    {"event": "model", "span_id": "a", "model": "x/helper"},
    {"event": "span_begin", "id": "b", "type": "scorer", "name": "mine"},
    {"event": "span_begin", "id": "c", "parent_id": "b", "type": "agent", "name": "critic"},
    {"event": "model", "span_id": "c", "model": "x/j"},
]
STEPS = [
    {"event": "step", "action": "begin", "type": "scorer", "name": "mine"},
    {"event": "model", "model": "x/j"},
    {"event": "step", "action": "end", "type": "scorer", "name": "mine"},
    {"event": "model", "model": "x/helper"},
]
WRAPPED = {"type": "scorer", "name": "model_graded_qa", "params": {"model": GRADER}}
ROLES = {"critic": GRADER, "grader": OTHER}
GRADER_SET_UPS = {
    "span": ("x/j", {"scorer": "mine", "events": SPANS, "roles": {"grader": OTHER}}),
    "step": ("x/j", {"scorer": "mine", "events": STEPS}),
    "string": ("x/j", {"options": [{"model": "x/j"}], "roles": {"grader": OTHER}}),
    "object": ("x/j", {"options": [{"model": GRADER}]}),
    "list": ("x/j + x/k", {"options": [{"model": [OTHER, "x/j"]}], "reply": "k"}),
    "role list": ("x/j + x/k", {"options": [{}], "roles": {"grader": [GRADER, OTHER]}}),
    "named role": ("x/j", {"options": [{"model_role": "critic"}], "roles": ROLES}),
    "role object": ("x/j", {"options": [{"model_role": {"name": "critic"}}], "roles": ROLES}),
    "wrapped": ("x/j", {"scorer": "multi_scorer", "options": [{"scorers": [WRAPPED]}]}),
    "second": ("x/j", {"scorer": "model_graded_qa1", "options": [OTHER, GRADER]}),
    "reply": ("j", {"scorer": "mine", "reply": "j", "roles": {"grader": OTHER}}),
    "dated reply": ("x/j", {"scorer": "mine", "reply": "j-2024-08-06", "roles": ROLES}),
}


@pytest.mark.parametrize("name", GRADER_SET_UPS)
def test_inspect_agents_share_their_grader(name):
    models, set_up = GRADER_SET_UPS[name]
    table, summary = two_agents(**set_up)
    assert set(table["judge"]) == {f"{set_up.get('scorer', 'model_graded_qa')} ({models})"}
    assert "its own" not in str(summary)


@pytest.mark.parametrize(
    "set_up", [{"options": [{}]}, {"options": [{"model_role": None}], "roles": ROLES}]
)
def test_inspect_agents_that_graded_themselves_are_named(set_up):
    table, summary = two_agents(**set_up)
    assert set(table["judge"]) == {"model_graded_qa (x/one)", "model_graded_qa (x/two)"}
    assert "x/one graded its own outputs" in " ".join(str(summary).split())


def test_an_inspect_grader_that_is_not_named_is_not_the_agent():
    assert set(two_agents()[0]["judge"]) == {"model_graded_qa"}


@pytest.mark.parametrize(
    ("case", "verdicts"),
    [("closedqa", ["pass", "", ""]), ("factuality", ["pass", ""]), ("no-output", ["pass", "fail"])],
)
def test_promptfoos_cases(shared, case, verdicts):
    table, summary = imported(None, shared / f"cases/logs/promptfoo-{case}.json")
    assert table["verdict"].tolist() == verdicts
    assert summary.unscored.get("grader failed", 0) == verdicts.count("")


def test_a_promptfoo_provider_with_two_settings_is_two_agents(shared):
    table, _ = imported(None, shared / "cases/logs/promptfoo-same-id.json")
    assert table.groupby("agent")["verdict"].agg(list).to_dict() == {
        "openai:gpt-4o (setting 1)": ["pass"] * 3,
        "openai:gpt-4o (setting 2)": ["fail"] * 3,
    }


def promptfoo_result(i, *parts, **more):
    ids = {"provider": {"id": "p"}, "promptIdx": 0, "testIdx": i, "vars": {"id": i}}
    return {**ids, "gradingResult": {"componentResults": list(parts)}, **more}


def component(kind, reason, **more):
    return {"pass": False, "score": 0, "reason": reason, "assertion": {"type": kind}, **more}


PAID, FREE = {"tokensUsed": {"total": 9}}, {"tokensUsed": {"total": 0}}
SEARCH_FAILED = (
    "Output does not require web search verification: Search rubric evaluation failed: x"
)


@pytest.mark.parametrize(
    ("part", "verdict"),
    [
        (component("model-graded-closedqa", "The socket closed"), ""),
        (component("model-graded-closedqa", "The submission does not meet the criterion"), "fail"),
        (component("answer-relevance", "No embedding"), ""),
        (component("answer-relevance", "Relevance 0.00 is less than threshold 0.5"), "fail"),
        (component("context-faithfulness", "The socket closed"), ""),
        (component("context-faithfulness", "Faithfulness 0.00 is < 0.5"), "fail"),
        (component("context-relevance", "No output"), ""),
        (component("context-relevance", "Context relevance 0.00 is < 0.5"), "fail"),
        (component("context-recall", "Recall 0.00 is < 0.5", metadata={"totalSentences": 0}), ""),
        (component("context-recall", "Recall 0.00 is < 0.5"), "fail"),
        (component("factuality", "Invalid category value: F", **PAID), ""),
        (component("factuality", "Request timed out after 300 ms"), ""),
        (component("factuality", "Factual error: the year is wrong."), "fail"),
        (component("g-eval", "Fine.\n\nLLM does not propose any evaluation step", score=0.4), ""),
        (component("g-eval", "Off the subject."), "fail"),
        (component("llm-rubric", "No output"), ""),
        (component("not-llm-rubric", "Rate limit exceeded: HTTP 429"), ""),
        (component("llm-rubric", "Network error handling is missing.", **PAID), "fail"),
        (component("llm-rubric", "No output", metadata={"renderedGradingPrompt": "."}), "fail"),
        (component("not-search-rubric", SEARCH_FAILED) | {"pass": True}, ""),
        (component("search-rubric", "I could not search."), ""),
        (component("search-rubric", "Untrue.", metadata={"searchProvider": "s"}), "fail"),
        (component("select-best", "Invalid select-best verdict: NaN"), ""),
        (component("moderation", "Moderation API error: 500"), ""),
        (component("javascript", "API error: is what the output says"), "fail"),
    ],
)
def test_promptfoo_tells_a_graders_failure_from_a_fail(part, verdict):
    assert imported([promptfoo_result(0, part)])[0]["verdict"].tolist() == [verdict]


@pytest.mark.parametrize(("tokens", "verdict"), [(PAID, ""), (FREE, "fail")])
def test_a_promptfoo_error_in_unknown_words_shows_by_its_tokens(tokens, verdict):
    parts = [component("factuality", "Wrong.", **tokens), component("factuality", "Oops", **FREE)]
    table, summary = imported([promptfoo_result(i, part) for i, part in enumerate(parts)])
    assert table["verdict"].tolist() == ["fail", verdict]
    assert ("no tokens" in " ".join(str(summary).split())) == bool(verdict)


def test_a_promptfoo_failure_saved_without_its_assertion_is_unscored():
    test = {"assert": [{"type": "contains"}, {"type": "llm-rubric"}]}
    contains, lost = component("contains", "."), {"pass": False, "reason": "Oops"}
    table, _ = imported(
        [
            promptfoo_result(0, contains, component("llm-rubric", "Wrong."), testCase=test),
            promptfoo_result(1, contains, lost, testCase=test),
        ]
    )
    assert table[["judge", "verdict"]].to_numpy().tolist() == [
        ["llm-rubric", "fail"],
        ["llm-rubric", ""],
    ]


def test_promptfoo():
    def result(i, *parts, **more):
        grading = {"componentResults": [{"pass": False}, *parts]} if parts else None
        return {
            "provider": {"id": "p", "label": ""},
            "promptIdx": 0,
            "testIdx": i,
            "vars": {"id": i},
            "gradingResult": grading,
            **more,
        }

    def rubric(passed, reason="", **more):
        return {"pass": passed, "reason": reason, "assertion": {"type": "llm-rubric"}, **more}

    rows = [
        result(0, rubric(True), {"pass": False, "assertion": {"type": "contains"}}, success=False),
        result(1, rubric(False), {"pass": True, "assertion": {"type": "human"}}),
        result(2, rubric(False, "Could not extract JSON from llm-rubric response")),
        result(3, rubric(True, metadata={"graderError": True})),
        result(4, failureReason=2),
        result(5),
    ]
    table, summary = imported(
        {"results": {"version": 3, "results": rows}, "config": {"env": "secret"}}
    )
    assert table["verdict"].tolist() == ["pass", "fail", "", "", ""]
    assert summary.skipped == {"with no assertion": 1, "of other assertions": 1}
    assert "label" not in table


def test_alpaca_eval():
    pair = {"output_1": "x", "output_2": "yy", "generator_1": "base", "generator_2": "new"}
    table, _ = imported(
        [{"instruction": str(p), "preference": p, **pair} for p in (1, 2, 1.5, 0, None, 1.9)]
    )
    assert table["verdict"].tolist() == ["a", "b", "tie", "tie", "", "b"]


def test_fastchat_reruns_errors_and_votes():
    pair = {"question_id": 1, "turn": 1, "model_1": "x", "model_2": "y", "judge": ["gpt-4", "pair"]}
    reruns = [
        {**pair, "g1_winner": w, "g2_winner": "error", "tstamp": t}
        for t, w in [(2, "model_2"), (1, "tie")]
    ]
    table, summary = imported(reruns)
    assert (table["verdict"].tolist(), summary.skipped) == (["b", ""], {"superseded by a rerun": 2})
    vote = {"question_id": 1, "turn": 1, "model_a": "y", "model_b": "x"}
    votes = [
        {**vote, "judge": f"expert_{i}", "winner": w}
        for i, w in enumerate(["model_a", "tie (bothbad)"])
    ]
    Path("votes.jsonl").write_text("\n".join(map(json.dumps, votes)))
    assert judgecal.audit("log.json", "votes.jsonl").gaps[0].corrected.value == 0.5


def test_arena_hard_v2():
    scores = [("A<<B", "A>>B"), ("A=B", "B<A"), ("A>A", None)]
    games = [
        [score and {"score": score, "judgment": {"answer": "."}} for score in pair]
        for pair in scores
    ]
    table, _ = imported(
        [
            {"uid": i, "model": "m", "baseline": "b", "judge": "j", "games": g}
            for i, g in enumerate(games)
        ]
    )
    assert table["verdict"].tolist() == ["b", "b", "tie", "b", "", ""]


def test_label_studio():
    def annotation(i, **more):
        result = [
            {"from_name": "ok", "value": {"choices": ["Pass"]}},
            {"from_name": "stars", "value": {"rating": 3}},
        ]
        return {"id": i, "completed_by": i, "result": result, **more}

    others = [
        annotation(1),
        annotation(2, was_cancelled=True),
        annotation(3, reviews=[{"accepted": False}]),
    ]
    log = [{"data": {"question_id": 7, "model": "m"}, "annotations": [annotation(1), *others]}]
    with pytest.raises(judgecal.InputError, match="'label': 'NAME'"):
        imported(log)
    table, summary = imported(log, label="ok")
    assert table[["task", "agent", "label"]].to_numpy().tolist() == [[7, "m", "Pass"]]
    assert summary.skipped == {
        "repeated": 1,
        "cancelled": 1,
        "rejected in review": 1,
        "of other controls": 1,
    }


def test_langfuse():
    def score(i, source, trace, **more):
        return {
            "id": i,
            "name": source.lower(),
            "source": source,
            "traceId": trace,
            "dataType": "BOOLEAN",
            "value": 1,
            **more,
        }

    scores = [
        score(1, "EVAL", "t1", observationId="o1"),
        score(2, "ANNOTATION", "t1", dataType="CATEGORICAL", value=0, stringValue="correct"),
        score(3, "EVAL", "t2", value=0),
        score(3, "EVAL", "t2", value=0),
        score(4, "ANNOTATION", "t2", dataType="TEXT"),
    ]
    assert imported({"data": scores, "meta": {}})[1].skipped == {"repeated": 1, "holding text": 1}
    [agent] = judgecal.audit("log.json").judges[0].agents
    assert (agent.n_judged, agent.n_labelled, agent.confusion.both_pass) == (2, 1, 1)
    with pytest.raises(judgecal.InputError, match="a judge or a person"):
        imported([score(5, "API", "t1")])


def test_a_langfuse_task_may_be_numbered_zero():
    score = {"name": "good", "source": "EVAL", "dataType": "BOOLEAN", "value": 1}
    scores = [
        score | {"id": trace, "traceId": trace, "metadata": {"task": 0, "agent": agent}}
        for trace, agent in (("t1", "old"), ("t2", "new"))
    ]
    assert imported(scores)[0]["task"].tolist() == ["0", "0"]


@pytest.mark.parametrize("name", ["langfuse-quoted.csv", "langfuse-blob.csv.gz"])
def test_langfuses_csv_exports(shared, name):
    data = (shared / "cases/logs" / name).read_bytes()
    Path("scores.csv").write_bytes(gzip.decompress(data) if name.endswith(".gz") else data)
    [agent] = judgecal.audit("scores.csv").judges[0].agents
    assert (agent.n_judged, agent.n_labelled) == (4, 4)
    assert (agent.confusion.both_pass, agent.confusion.both_fail) == (2, 2)


@pytest.mark.parametrize("ending", ["parquet", "csv"])
def test_fastchats_votes_in_a_table_label_its_pairs(shared, ending):
    pairs, votes = (shared / f"cases/logs/fastchat-{n}" for n in ("pair.jsonl", "votes.parquet"))
    if ending == "csv":
        pd.read_parquet(votes).to_csv(votes := "votes.csv", index=False)
    table, _ = imported(None, votes)
    assert table["label"].tolist() == ["a", "b", "tie", "a", "b", "tie"]
    assert set(table["annotator"]) == {"expert_1"}
    assert table["text_hash"].all()
    assert set(table["task"]) == set(imported(None, pairs)[0]["task"])
    assert judgecal.audit(pairs, votes).n_labelled == 6


GRADE = {"question_id": 1, "model": "m", "judge": ["j", "single"], "user_prompt": "", "tstamp": 1.5}
PAIR = {"question_id": 1, "model_1": "x", "model_2": "y", "judge": ["j", "pair"], "turn": 1}
OUTPUTS = {"output_1": "x", "output_2": "", "generator_2": "new", "annotator": "j"}
CHOICE = {"from_name": "ok", "value": {"choices": ["Pass"]}}
RECORDS = {
    "FastChat single": [
        {**GRADE, "turn": turn, "judgment": "", "score": score}
        for turn, score in [(1, 7), (2, -1), (3, None), (4, 8.5)]
    ],
    "FastChat pair": [
        {**PAIR, "g1_winner": "model_1", "g2_winner": "error"},
        {**PAIR, "turn": 2, "g1_winner": "tie", "g2_winner": "tie", "m1_score": 5},
    ],
    "AlpacaEval": [{"instruction": str(p), "preference": p, **OUTPUTS} for p in (1, 2, 0, None)],
    "Arena-Hard": [{"uid": "u", "model": "m", "judge": "j", "games": [{"score": "A>B"}, None]}],
    "promptfoo": [
        promptfoo_result(0, component("llm-rubric", "Wrong.")),
        promptfoo_result(1, component("llm-rubric", "?", metadata={"graderError": True})),
    ],
    "Label Studio": [
        {"data": {"task": "q"}, "annotations": [{"id": 1, "completed_by": 2, "result": [CHOICE]}]}
    ],
}


@pytest.mark.parametrize("ending", ["parquet", "csv"])
@pytest.mark.parametrize("tool", RECORDS)
def test_a_log_saved_as_a_table_reads_as_the_log(tool, ending):
    getattr(pd.DataFrame(RECORDS[tool]), f"to_{ending}")(f"saved.{ending}", index=False)
    table, summary = imported(None, f"saved.{ending}")
    assert tool.startswith(summary.tool)
    assert table.to_dict("records") == imported(RECORDS[tool])[0].to_dict("records")


@pytest.mark.parametrize(
    "text",
    [
        "question_id,model,score,judgment\n1,m,0,Wrong.",
        "question_id,model_a,model_b,winner,judge,turn\n1,x,y,a,expert_1,1",
        "question_id,model_a,model_b,winner,judge,turn\n1,x,y,model_a,ann,1",
        "question_id,model_a,model_b,winner,judge,turn,human\n1,x,y,tie,gpt4_pair,1,a",
        "id,instruction,output_1,output_2,preference\n1,q,x,y,0",
        "id,model,judge,games,score\n1,m,j,3,1",
        "id,name,source,data_type,score\n1,n,web,text,1",
    ],
)
def test_a_users_table_is_not_taken_for_a_log(text):
    Path("mine.csv").write_text(f"{text}\n")
    assert imported(None, "mine.csv")[1].tool == "Table"


def test_the_nq301_script_gives_the_published_figures(shared):
    def fetch(source):
        command = [sys.executable, ROOT / "labels/nq301.py", "--source", source]
        return subprocess.run(command, capture_output=True, text=True)

    handler = partial(SimpleHTTPRequestHandler, directory=shared / "data/nq301/upstream")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        assert "Kamalloo" in fetch(f"http://127.0.0.1:{server.server_port}").stdout
        server.shutdown()
    [gap] = (
        judgecal.audit("nq301/verdicts.jsonl", "nq301/labels.jsonl").judge("text-davinci-003").gaps
    )
    assert [round(e.value, 3) for e in (gap.measured, gap.tilt, gap.corrected)] == [
        0.093,
        0.120,
        -0.043,
    ]
    assert fetch(shared / "data/nq301/upstream").returncode == 0
    Path("data").mkdir()
    Path("data/NQ301_human.tsv").write_text("changed")
    assert "is not the file of commit" in fetch(".").stderr
