"""Logs made by the tools themselves, on mock models. Each test runs where its tool is installed."""

import importlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import judgecal

EXPECTED = {"q0": "pass", "q1": "fail", "q2": "", "q3": ""}
"""The grader passes q0, fails q1, gives no grade for q2, and breaks on q3."""


def assert_verdicts(path):
    table = judgecal.import_logs(path)
    assert len(table) == 8
    assert table["run"].nunique() == 2
    assert table["verdict"].fillna("").tolist() == table["prompt"].map(EXPECTED).tolist()


@pytest.fixture
def inspect_ai(monkeypatch):
    """Inspect, offline. CI must have it, and runs these tests in an environment of their own."""
    monkeypatch.setitem(sys.modules, "tiktoken", None)  # It would download a tokenizer.
    if os.environ.get("CI") == "true":
        return importlib.import_module("inspect_ai")
    return pytest.importorskip("inspect_ai")


def says(text):
    from inspect_ai import model

    output = model.ModelOutput.from_content("mock", text)
    output.usage = model.ModelUsage()
    return output


def mock(name):
    from inspect_ai import model

    return model.get_model(f"mockllm/{name}", custom_outputs=lambda *_: says("GRADE: C"))


@pytest.mark.parametrize("log_format", ["eval", "json"])
def test_inspect(inspect_ai, log_format):
    from inspect_ai import dataset, model, scorer

    def grade(messages, *_):
        replies = {"q0": "GRADE: C", "q1": "GRADE: I", "q2": "No idea."}
        return says(replies[next(q for q in EXPECTED if q in messages[-1].text)])

    inspect_ai.eval(
        inspect_ai.Task(
            [dataset.Sample(q, target="x") for q in EXPECTED], scorer=scorer.model_graded_qa()
        ),
        model=model.get_model("mockllm/agent", custom_outputs=lambda *_: says("An answer.")),
        model_roles={"grader": model.get_model("mockllm/grader", custom_outputs=grade)},
        epochs=2,
        fail_on_error=False,
        log_dir="logs",
        log_format=log_format,
        display="none",
    )
    assert_verdicts("logs")


def scorers_and_roles(set_up):
    from inspect_ai import scorer

    @scorer.scorer(metrics=[scorer.accuracy()])
    def wrapper():
        inner = scorer.model_graded_qa(model=mock("j"))

        async def score(state, target):
            return await inner(state, target)

        return score

    graded = scorer.model_graded_qa
    return {
        "string": (graded(model="mockllm/j"), None),
        "object": (graded(model=mock("j")), None),
        "list": (graded(model=[mock("k"), mock("j")]), None),
        "role list": (graded(), {"grader": [mock("j"), mock("k")]}),
        "named role": (graded(model_role="critic"), {"critic": mock("j"), "grader": mock("k")}),
        "wrapped": (wrapper(), {"critic": mock("j")}),
        "multi": (scorer.multi_scorer([graded(model=mock("j"))], "mode"), None),
        "second": ([graded(model=mock("k")), graded(model=mock("j"))], None),
        "self": (graded(), None),
    }[set_up]


JUDGES = {
    **dict.fromkeys(["string", "object", "named role"], ("model_graded_qa (mockllm/j)",)),
    **dict.fromkeys(["list", "role list"], ("model_graded_qa (mockllm/j + mockllm/k)",)),
    "wrapped": ("wrapper (mockllm/j)",),
    "multi": ("multi_scorer (mockllm/j)",),
    "second": ("model_graded_qa1 (mockllm/j)",),
    "self": ("model_graded_qa (mockllm/one)", "model_graded_qa (mockllm/two)"),
}


@pytest.mark.parametrize("set_up", JUDGES)
def test_inspects_grader_is_found(inspect_ai, set_up):
    from inspect_ai import dataset

    for agent in ("one", "two"):
        scorers, roles = scorers_and_roles(set_up)
        task = inspect_ai.Task([dataset.Sample("q", target="x")], scorer=scorers)
        inspect_ai.eval(task, mock(agent), model_roles=roles, log_dir="logs", display="none")
    score = JUDGES[set_up][0].split()[0]
    table = judgecal.import_logs(judgecal.source("logs", {"verdict": score}))
    assert (table["agent"].nunique(), set(table["judge"])) == (2, set(JUDGES[set_up]))
    assert ("graded its own" in str(table.summary)) == (set_up == "self")


needs_promptfoo = pytest.mark.skipif(
    not shutil.which("promptfoo"), reason="promptfoo is not on the PATH"
)


def run_promptfoo(*arguments):
    """Run it with no way out: it reports to its makers even that its telemetry is off."""
    Path("offline.cjs").write_text(
        "const refuse = () => { throw new Error('offline') };"
        "globalThis.fetch = async () => refuse();"
        "require('net').Socket.prototype.connect = refuse;"
    )
    settings = {
        f"PROMPTFOO_DISABLE_{name}": "1"
        for name in ("TELEMETRY", "UPDATE", "REMOTE_GENERATION", "SHARING")
    }
    settings |= {"PROMPTFOO_CONFIG_DIR": "config", "NODE_OPTIONS": "--require ./offline.cjs"}
    command = ["promptfoo", "eval", "--no-write", "-o", "out.json", *arguments]
    subprocess.run(command, env=os.environ | settings, timeout=120)


@needs_promptfoo
def test_promptfoo():
    Path("grader.js").write_text(
        "module.exports = class { id() { return 'mock' } async callApi(p) {"
        " if (p.includes('q3')) return {error: 'broken'};"
        " if (p.includes('q2')) return {output: 'No idea.'};"
        " return {output: JSON.stringify({pass: p.includes('q0'), reason: '.'})} } }"
    )
    Path("promptfooconfig.yaml").write_text(
        "prompts: ['{{q}}']\nproviders: [echo]\n"
        "defaultTest: {assert: [{type: llm-rubric, value: good, provider: 'file://grader.js'}]}\n"
        f"tests: {[{'vars': {'q': q}} for q in EXPECTED]}\n"
    )
    run_promptfoo("--repeat", "2")
    assert_verdicts("out.json")


FAILING_REPLIES = {
    "llm-rubric": '{"pass": false, "reason": "No output was given."}',
    "model-graded-closedqa": "N",
    "factuality": '{"category": "D", "reason": "Factual error: the year."}',
    "g-eval": '{"score": 0, "reason": "Bad."}',
    "context-recall": "It is so. [Not Attributed]",
    "context-relevance": "Insufficient Information",
    "context-faithfulness": "Verdict: No",
}


@needs_promptfoo
def test_promptfoos_graders_with_one_provider_in_two_settings():
    Path("grader.js").write_text(
        "module.exports = class { constructor(o) { this.reply = o.config.reply }"
        " id() { return 'mock' } async callApi(p, context) {"
        " if (!this.reply) return {error: 'The line went dead'};"
        " const steps = context?.prompt?.label === 'g-eval-steps';"
        " const output = steps ? JSON.stringify({steps: ['Look.']}) : this.reply;"
        " return {output, tokenUsage: {total: 9}} } }"
    )

    def test(kind, reply):
        provider = {"id": "file://grader.js", "config": {"reply": reply}}
        return {
            "vars": {"id": f"{kind} {bool(reply)}", "query": "q", "context": "It is so."},
            "assert": [{"type": kind, "value": "v", "threshold": 0.5, "metric": "m"}],
            "options": {"provider": provider},
        }

    config = {
        "prompts": ["{{query}}"],
        "providers": [{"id": "echo", "config": {"temperature": t}} for t in (0, 1)],
        "tests": [test(kind, r) for kind, reply in FAILING_REPLIES.items() for r in (reply, "")],
    }
    Path("promptfooconfig.json").write_text(json.dumps(config))
    run_promptfoo("-c", "promptfooconfig.json")
    table = judgecal.import_logs("out.json")
    assert table["agent"].value_counts().tolist() == [14, 14]
    expected = ["fail" if task.endswith("True") else "" for task in table["task"]]
    assert table["verdict"].fillna("").tolist() == expected
