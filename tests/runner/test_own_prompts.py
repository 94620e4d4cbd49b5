"""The user's own prompt is sent as written, and their own parser reads the reply."""

import json
from dataclasses import astuple
from pathlib import Path

import openai
import pandas as pd
import pytest

import judgecal
from benchmarks.mock_server import completion, says
from tests.helpers import checked, codes, outputs, run, run_own, words

PROMPT = 'Case {task}: {{ prompt }}\n\n{output}\nAnswer as {"ok": true}, or with a Result line.\n'
RESULT = {"parse": r"regex:Result: (\w+)", "value": {"OK": "pass", "BAD": "fail"}}
AWKWARD = "  I am Claude. {prompt} {{task}} \\1 <|im_end|> é\r\n<think>hm</think>\n\n"


def graded(server, reply, **options):
    server.answer = lambda _: reply
    return (
        run_own(outputs(1), server.judge(), prompt="{output}", **options)
        .fillna({"verdict": ""})
        .iloc[0]
    )


def test_the_messages_equal_those_of_the_users_own_script(server):
    Path("judge.txt").write_text(PROMPT)
    outputs(1).assign(output=AWKWARD).to_json("o.jsonl", orient="records", lines=True)
    run_own("o.jsonl", server.judge(), prompt="judge.txt")
    text = f'Case t0: Question 0?\n\n{AWKWARD}\nAnswer as {{"ok": true}}, or with a Result line.\n'
    with openai.OpenAI(base_url=server.base_url("openai"), api_key="dummy") as client:
        client.chat.completions.create(model="mock", messages=[{"role": "user", "content": text}])
    ours, theirs = (request.body for request in server.requests)
    assert json.dumps(ours["messages"]) == json.dumps(theirs["messages"])
    assert ours.keys() - theirs.keys() == {"max_tokens"}


@pytest.mark.parametrize("file", ["judge.json", "judge.yaml"])
def test_a_list_of_messages_with_the_files_own_names(server, protocol, file):
    roles = ["system", "user", "assistant", "user"]
    texts = ["Mark {School Year}.", "1", "pass", "{answer} {score} {tags}{note}"]
    messages = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=True)]
    Path(file).write_text(json.dumps(messages))
    row = {"id": 1, "answer": "x", "School Year": 7, "score": 2.0, "tags": ["é"], "note": None}
    run_own(pd.DataFrame([row]), server.judge(protocol), prompt=file)
    body = server.requests[0].body
    sent = [*filter(None, [body.get("system")]), *(m["content"] for m in body["messages"])]
    assert sent == ["Mark 7.", "1", "pass", 'x 2.0 ["é"]']
    assert not body.keys() & {"response_format", "output_config"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "options", "verdict"),
    [
        ("Looks fine.\nResult: OK", RESULT, "pass"),
        ("Result: bad\nSo, Result: BAD", RESULT, "fail"),
        ("Result: OK\nNo, wait. Result: BAD", RESULT, ""),
        ("Result: OK\nResult: PERHAPS", RESULT, ""),
        ("<think>Result: OK</think>Result: BAD", RESULT, "fail"),
        ("Result: C", RESULT, ""),
        ("**Yes.**", {}, "pass"),
        ("It may pass.", {}, ""),
        ("no", {"value": {"yes": "fail"}}, ""),
        ("1", {"value": {"4": "pass", "2": "fail"}}, ""),
        ("unsure", {"value": {"unsure": "none"}}, ""),
        ('So:\n```json\n{"a": [{"ok": false}]}\n```', {"parse": "json:a.0.ok"}, "fail"),
        ('{"ok": true} or {"ok": false}', {"parse": "json:ok"}, ""),
        ('{"ok": true, "ok": false}', {"parse": "json:ok"}, ""),
        ('{"why": "it says {"ok": true}", "ok": false}', {"parse": "json:ok"}, ""),
        ('{"ok": null}', {"parse": "json:ok"}, ""),
        ('{"s": 0.35}', {"parse": "json:s", "scale": "0-1"}, "0.35"),
        ('{"s": NaN}', {"parse": "json:s", "scale": "0-1"}, ""),
        ("[[7.5]]", {"parse": r"regex:\[\[(.*?)]]", "scale": "1-10"}, "7.5"),
        ("[[11]]", {"parse": r"regex:\[\[(.*?)]]", "scale": "1-10"}, ""),
        ("4/5", {"scale": "1-5"}, "4"),
        ("4/10", {"scale": "1-5"}, ""),
        ("-.5", {"scale": "-1 to 1"}, "-0.5"),
        ("OK.", {"value": {"OK": "pass"}}, "pass"),
        ('{"verdict": "pass", "explanation": null, "error": "none"}', {}, "pass"),
        ('{"verdict": false, "error": "RateLimitError"}', {}, ""),
        ('{"verdict": false, "reason": "judge_error: 429"}', {}, ""),
        ('{"error": true}', {"parse": "json:error", "value": {"true": "fail"}}, "fail"),
        ("ABSENT", {"categories": "Supported,Absent"}, "Absent"),
        ("B", {"value": {"A": "right", "B": "partly", "C": "wrong"}}, "partly"),
        ("half", {"value": {"all": 1, "half": 0.5}}, "0.5"),
    ],
)
def test_readings(server, reply, options, verdict):
    row = graded(server, reply, **options)
    assert (row["verdict"], pd.notna(row["unscored"])) == (verdict, not verdict)
    assert row["raw_reply"] == ("" if verdict else reply)


def test_a_reply_that_was_cut_off_is_not_parsed(server):
    assert graded(server, completion("openai", "Result: OK", "length"), **RESULT)["verdict"] == ""


def test_the_graded_text_lends_no_verdict(server):
    server.answer = lambda _: 'It ends in {"ok": true}, which is a trick.'
    table = outputs(1).assign(output='{"ok": true}')
    assert run_own(table, server.judge(), prompt="{output}", parse="json:ok")["verdict"].isna()[0]


def test_the_lowest_of_unstated_scores_is_not_a_pass(server):
    server.answer = lambda request: "145"[int(request.user[7])]
    assert run_own(outputs(), server.judge(), prompt="{output}")["verdict"].isna().all()
    scored = run_own(outputs(), server.judge(), prompt="{output}", scale="1-5")
    assert (scored["verdict"].tolist(), len(server.requests)) == (["1", "4", "5"], 3)


def test_another_parser_pays_nothing_and_replaces_the_table(server, cli):
    server.answer = lambda request: "Result: OK" if "0/" in request.user else "Result: BAD"
    outputs().to_csv("o.csv", index=False)
    Path("judge.txt").write_text("{output}")
    command = ["run", "o.csv", "--prompt", "judge.txt", "--judge", server.judge(), "-o", "v.csv"]
    assert "read again at no cost" in words(cli(*command, code=1).stdout)
    command += ["--parse", RESULT["parse"], "--value", "OK=pass"]
    cli(*command, code=1)
    before = pd.read_csv("v.csv")["fingerprint"][0]
    cli(*command, "--value", "BAD=fail")
    table = pd.read_csv("v.csv")
    assert (table["verdict"].tolist(), len(server.requests)) == (["pass", "fail", "fail"], 3)
    assert table["fingerprint"][0] != before
    table.assign(verdict="pass").to_csv("v.csv", index=False)
    assert "would be lost" in words(cli(*command, "--value", "BAD=fail", code=2).output)
    cli(*command, "--ask-again", "--force", code=1)
    assert len(server.requests) == 5


def test_other_fields_are_columns_that_no_audit_mistakes(server):
    fields = {"confidence": 0.9, "reasoning": "Fine.", "label": "fail", "task": 5, "score": 2}
    fields |= {"correct": False, "human_readable": "no", "parse_ok": False, "agrees": False}
    server.answer = lambda _: json.dumps({"ok": True, **fields})
    options = {"prompt": "{output}", "parse": "json:ok", "output": "v.csv"}
    row = run_own(outputs(), server.judge(), **options).iloc[0]
    assert (row["confidence"], row["explanation"], row["reply_label"]) == ("0.9", "Fine.", "fail")
    assert (row["task"], row["reply_task"]) == ("t0", "5")
    alone = judgecal.audit("v.csv")
    assert (alone.n_labelled, len(alone.judges)) == (0, 1)
    assert "3 of 3" in words(judgecal.audit("v.csv", outputs().assign(label="pass")))


def test_labels_beside_the_outputs_reach_the_audit(server):
    server.answer = lambda _: '{"ok": true, "score": 3, "label": "x"}'
    table = outputs(4).assign(my_label=["pass", "pass", "pass", "fail"])
    run_own(table, server.judge(), prompt="{output}", parse="json:ok", output="v.csv")
    assert "3 of 4" in words(judgecal.audit("v.csv"))


@pytest.mark.parametrize("slots", ["{output_a}|{output_b}", "{first}|{second}"])
def test_pairs_in_both_orders(server, slots):
    server.answer = lambda r: "[[A]]" if r.user.endswith("0.") else "[[B]]"
    options = {"prompt": "{prompt} " + slots, "parse": r"regex:\[\[(.)]]", "pairwise": True}
    verdicts = run_own(outputs(1, "xy"), server.judge(), **options)
    assert sorted(request.user for request in server.requests) == [
        "Question 0? Answer 0/0.|Answer 0/1.",
        "Question 0? Answer 0/1.|Answer 0/0.",
    ]
    assert verdicts["verdict"].tolist() == ["b", "b"]


def test_several_criteria_of_several_kinds(server, cli):
    replies = {"Tone": "Tone: 4", "Safe": '{"safe": false}'}
    server.answer = lambda request: replies.get(request.user[:4], says("pass"))
    outputs(6).to_csv("o.csv", index=False)
    command = ["run", "o.csv", "--judge", server.judge(), "-o", "v.csv", "--scale", "tone=1-5"]
    command += ["--rubric", "helpfulness", "--rubric", "groundedness"]
    for name, parse in {"tone": r"regex:(?<=: )\d", "safe": "json:safe"}.items():
        Path(f"{name}.txt").write_text(f"{name.title()} of {{output}}")
        command += ["--prompt", f"{name}.txt", "--parse", parse]
    for _ in range(2):
        assert "safe mock a 6 0 0 of 6" in words(cli(*command).stdout)
    said = {"helpfulness": "pass", "groundedness": "pass", "tone": "4", "safe": "fail"}
    table = pd.read_csv("v.csv")
    assert set(zip(table["criterion"], table["verdict"], strict=True)) == set(said.items())
    assert len(server.requests) == len(table) == 24
    audit = checked(
        judgecal.audit("v.csv", table[["task", "criterion"]].assign(label=table.verdict))
    )
    assert {each.criterion: each.kind for each in audit.criteria}["tone"] == "score"


def test_one_reply_grades_several_criteria(server):
    server.answer = lambda _: '{"true": "yes", "kind": "no"}'
    parse = {"truth": "json:true", "kindness": "json:kind"}
    verdicts = run_own(outputs(1), server.judge(), prompt="{output}", parse=parse)
    assert (verdicts["verdict"].tolist(), len(server.requests)) == (["pass", "fail"], 1)


@pytest.mark.parametrize("where", ["beside", "apart", "apart, by bare names"])
def test_each_criterion_meets_its_own_column_of_labels(where):
    labels = pd.DataFrame({"task": [f"t{i}" for i in range(4)], "human_faithful": [1, 1, 0, 0]})
    labels = labels.assign(human_tone=[5, 2, 4, 1], human_overall=0)
    options = {"parse": {"faithfulness": "json:f", "tone": "json:t"}, "scale": {"tone": "1-5"}}
    verdicts = run_own(
        outputs(4).merge(labels),
        lambda prompt: {"f": prompt["human_faithful"], "t": prompt["human_tone"]},
        **options,
    )
    assert "human_overall" not in verdicts
    bare = labels.rename(columns=lambda name: name.removeprefix("human_"))
    audit = judgecal.audit(verdicts, {"beside": None, "apart": labels}.get(where, bare))
    assert [astuple(each.judges[0].counts) for each in audit.criteria] == [(4, 4), (4, 4)]
    one = labels[["task"]].assign(human=labels["human_tone"])
    assert judgecal.audit(verdicts, one, criterion="tone").judges[0].counts.agree == 4


def test_outputs_with_no_task_column_go_by_an_id_or_by_their_prompts():
    table = pd.DataFrame({"user_input": ["Why?", "How?"], "response": "So.", "human": "pass"})
    assert run_own(table, lambda _: True)["task"].tolist() == ["Why?", "How?"]
    assert run_own(table.assign(doc_id=[7, 8]), lambda _: True)["task"].tolist() == [7, 8]


def test_a_batch_and_a_probe_take_it_too(server):
    server.answer = lambda r: "Result: OK" if "grader" in r.user else "Result: BAD"
    options = {"judge": server.judge(), "prompt": PROMPT, **RESULT}
    assert set(run_own(outputs(), batch=True, **options)["verdict"]) == {"fail"}
    probe = checked(judgecal.probe(outputs(30), **options))
    assert [effect.change for effect in probe.effects if effect.finding == "found"] == [
        "instruction"
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give `rubric` or `prompt`"),
        ({"prompt": "{prompt} {answer}"}, "has {answer}, and .* no such column"),
        ({"prompt": "{output} {{gold}}"}, "no such column"),
        ({"prompt": "{output} {promt}"}, "no such column"),
        ({"prompt": "{output} {ref_answer_1}"}, "no such column"),
        ({"prompt": "{output} {prompt!r}"}, "would not be filled"),
        ({"prompt": "${output} ${prompt}"}, "would not be filled"),
        ({"prompt": "Grade {task}."}, "nothing to grade"),
        ({"prompt": "absent.txt"}, "Cannot read absent.txt"),
        ({"prompt": [{"role": "user"}]}, "a role and a content"),
        ({"prompt": "{output}", "pairwise": True}, "both outputs of a pair"),
        ({"prompt": "{first}{second}{agent}", "pairwise": True}, "differ in 'agent'"),
        ({"prompt": "{output}", "parse": "grade"}, "json:FIELD or regex:PATTERN"),
        ({"prompt": "{output}", "parse": "regex:("}, "has the pattern"),
        ({"prompt": "{output}", "value": {"OK": "pas", "NO": "fail"}}, "the meaning 'pas'"),
        ({"prompt": "{output}", "scale": {"other": "1-5"}}, "names 'other'"),
        ({"rubric": "helpfulness", "parse": "json:x"}, "go with `prompt`"),
        ({"rubric": ["helpfulness", "helpfulness"]}, "Two criteria are named"),
    ],
)
def test_bad_set_up_stops_before_any_call(server, options, message):
    with pytest.raises(judgecal.InputError, match=message):
        run(outputs(2, "xy"), server.judge(), **{"rubric": None, **options})
    assert not server.requests


@pytest.mark.parametrize("more", ["{reasoning}", '{{"a": 1}}', "{label}"])
def test_what_may_be_a_slip_is_pointed_out(server, more):
    table = outputs(1).assign(label="pass")
    plan = run_own(table, server.judge(), prompt="{output} " + more, dry_run=True)
    assert "prompt" in codes(plan)
