"""A real model behind llama.cpp, over both protocols.

JUDGECAL_LOCAL_JUDGE names a program that takes a port and llama-server's arguments, and serves.
"""

import os
import re
import socket
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

import pandas as pd
import pytest

import judgecal
from tests.helpers import checked, run, wait_until
from tools.generate import ROOT

PROGRAM = os.environ.get("JUDGECAL_LOCAL_JUDGE")
pytestmark = pytest.mark.skipif(not PROGRAM, reason="JUDGECAL_LOCAL_JUDGE names no local server")


@pytest.fixture
def grammar(pairwise):
    """The server ignores Anthropic's output_config, so a grammar stands in for the schema there."""
    words = '"first" | "second" | "tie"' if pairwise else '"pass" | "fail"'
    rule = r'root ::= "{\"explanation\": \"" [a-z ]{1,30} "\", \"verdict\": \"" (WORDS) "\"}"'
    return rule.replace("WORDS", words)


@pytest.fixture
def url(grammar):
    Path("reply.gbnf").write_text(grammar)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def healthy():
        assert server.poll() is None, "the local server ended"
        with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
            return True

    command = [PROGRAM, str(port), "--grammar-file", "reply.gbnf"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(healthy, 300)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.mark.parametrize("pairwise", [False, True])
def test_grade_real_outputs_and_audit_them(shared, url, pairwise):
    table = pd.read_json(shared / "data/nq301/outputs.jsonl", lines=True)
    table = table[table["agent"].str.startswith("instructgpt")].head(4)
    judges = {"chat": f"openai:smollm2-135m@{url}/v1", "messages": f"anthropic:smollm2-135m@{url}"}
    options = {"temperature": 0, "max_tokens": 120, "concurrency": 1}
    verdicts = run(table, judges, rubric="correctness", pairwise=pairwise, **options)
    scored = verdicts["verdict"].notna()
    assert len(verdicts) == 8
    assert set(verdicts["judge"][scored]) == set(judges), verdicts["raw_reply"].tolist()
    assert verdicts["unscored"][~scored].str.startswith("truncated").all()
    if not pairwise:
        audit = checked(judgecal.audit(verdicts, shared / "data/nq301/labels.csv"))
        assert audit.agreement_frame()["n_judged"].sum() == scored.sum()
        assert {judge.status for judge in audit.judges} == {"unproven"}


@pytest.mark.parametrize("grammar", [r'root ::= [a-z ]{1,30} "\nResult: " ("OK" | "WRONG")'])
def test_the_manuals_own_prompt(shared, url, cli):
    """So small a model keeps to no form by itself, so a grammar holds it to the prompt's."""
    page = (ROOT / "docs/judges.md").read_text("utf-8")
    Path("judge.txt").write_text(re.search(r"(?s)```text\n(.*?)```", page)[1])
    table = pd.read_json(shared / "data/nq301/outputs.jsonl", lines=True).head(4)
    table.to_json("o.jsonl", orient="records", lines=True)
    command = ["run", "o.jsonl", "--prompt", "judge.txt", "--parse", r"regex:Result: (\w+)"]
    command += ["--value", "OK=pass", "--value", "WRONG=fail", "--max-tokens", 60, "-o", "v.csv"]
    cli(*command, "--judge", f"openai:smollm2-135m@{url}/v1")
    audit = checked(judgecal.audit("v.csv", shared / "data/nq301/labels.csv"))
    assert audit.agreement_frame()["n_judged"].sum() == 4


@pytest.mark.parametrize("grammar", ['root ::= "Yes" | "No"'])
def test_probabilities_then_calibrate_and_route(url, cli):
    sums = [(a, b, a + b + (a + b) % 2) for a in range(1, 9) for b in range(1, 6)]
    table = pd.DataFrame(
        [(f"{a}+{b}", f"{a} + {b} = {c}", "pass" if a + b == c else "fail") for a, b, c in sums],
        columns=["task", "output", "label"],
    )
    table.drop(columns="label").to_csv("o.csv", index=False)
    table.drop(columns="output").to_csv("labels.csv", index=False)
    Path("correct.txt").write_text("Is this correct? {output}")
    command = ["run", "o.csv", "--prompt", "correct.txt", "--max-tokens", 5]
    command += ["--judge", f"openai:smollm2-135m@{url}/v1", "--temperature", 0]
    cli(*command, "--probabilities", "-o", "v.csv")
    probability = pd.read_csv("v.csv")["verdict_probability"]
    assert probability.between(0, 1).all() and probability.nunique() > 20

    cli("calibrate", "v.csv", "labels.csv", "--min-agreement", "95%", "--json", "c.json")
    [judge] = judgecal.load("c.json").judges
    assert [signal.column for signal in judge.signals] == ["verdict_probability"]
    cli(*command, "--calibration", "c.json", "-o", "again.csv")
    cli("route", "c.json", "again.csv", "-o", "routed.csv")
    routed = pd.read_csv("routed.csv")
    assert routed["probability"].between(0, 1).all()
    assert routed["route"].tolist() == ["person"] * 40  # So small a model earns no promise.
