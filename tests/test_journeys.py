"""Every command and line of Python in the guides, run as a user would in an empty folder.

JUDGECAL_INSTALLED names the bin folder of an installation to use, such as one from the wheel.
"""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.mock_server import says
from judgecal.analysis.demo import PASS_RATES, simulated_tables
from tests.labelling.visitors import Visitor
from tools.generate import ROOT

BIN = Path(os.environ.get("JUDGECAL_INSTALLED", Path(sys.executable).parent))
BLOCK = re.compile(
    r"(?s)(?:Save [^`]*? as `(?P<file>\S+)`:\n\n)?```(?P<language>\w+)\n(?P<text>.*?)```"
)


def right_answer(texts):
    def correct(slot):
        return f" {texts['reference']}." in texts[slot]

    if "output" in texts:
        return "pass" if correct("output") else "fail"
    return ["second", "tie", "first"][correct("first") - correct("second") + 1]


def label_everything(url):
    visitor = Visitor(url, "simulated")
    view = visitor.post("next")
    while (number := view["number"]) is not None:
        texts = {section["name"]: section["plain"] for section in view["sections"]}
        texts["reference"] = re.sub("<.*?>", "", texts["reference"])
        visitor.post("save", number=number, label=right_answer(texts))
        view = visitor.post("next", number=number)


def run_command(line):
    _, *arguments = shlex.split(line, comments=True)
    labelling = arguments[0] == "label"
    command = [BIN / "judgecal", *arguments, *["--port", "0"] * labelling]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        first = process.stdout.readline()
        if labelling:
            label_everything(re.search(r"http\S+", first)[0])
            process.send_signal(signal.SIGINT)
        output = first + process.stdout.read()
    assert process.returncode == ("Exits with 1" in line), output
    if arguments[0] == "history":  # A listing has no next step.
        return output
    assert re.search(r"(?m)^Next ", output), output
    next_step = "without --dry-run" if "--dry-run" in arguments else "judgecal "
    assert next_step in output.partition("\nNext ")[2], output
    return output


def run_cells(cells):
    """Run Python cells in one process. The first opens a page, which is then labelled."""
    first, *others = cells
    with subprocess.Popen(
        [BIN / "python", "-uc", "\n".join([first, "print(page.url); input()", *others])],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        label_everything(process.stdout.readline().strip())
        process.communicate("\n", timeout=120)
    assert process.returncode == 0


def follow(page):
    """Do all that a page says, and return what its commands printed."""
    printed, cells = [], []
    for file, language, text in BLOCK.findall((ROOT / "docs" / page).read_text("utf-8")):
        if file:
            Path(file).write_text(text, encoding="utf-8")
        elif language == "sh":
            printed += [" ".join(run_command(line).split()) for line in text.splitlines()]
        elif language == "python":
            cells.append(text)
    if cells:
        run_cells(cells)
    return printed


@pytest.fixture(autouse=True)
def a_judge_and_no_browser(server, monkeypatch):
    blocks = re.compile(r"(?s)<(\w+)-\w+>\n(.*?)\n</")
    server.keep, server.answer = False, lambda r: says(right_answer(dict(blocks.findall(r.user))))
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    monkeypatch.setenv("BROWSER", "true")
    monkeypatch.delenv("PYTHONPATH", raising=False)


@pytest.mark.slow
def test_validate_a_judge():
    printed = follow("validate-a-judge.md")
    assert "judgecal sample verdicts.csv --outputs judgecal-demo/outputs.csv" in printed[2]
    assert "current is better than challenger" in printed[5]
    assert "current is better than challenger" in printed[-1]
    assert "position" in printed[-1]


@pytest.mark.slow
def test_get_labels():
    *_, audited, with_looks = follow("labelling.md")
    assert len(pd.read_csv("sheet.csv")) == 80
    assert "Don't rely on flattered-judge" in audited
    assert set(pd.read_csv("looks.csv")["look"]) == {1, 2, 3, 4, 5, 6}
    assert "6 looks" in with_looks


@pytest.mark.slow
def test_run_a_judge(server):
    by_rubric = server.answer

    def in_its_own_words(request):
        texts = re.search(r"(?s)right answer: (?P<reference>.*?)\n(?P<output>.*)", request.user)
        if texts is None:
            return by_rubric(request)
        return "Result: OK" if right_answer(texts.groupdict()) == "pass" else "Result: WRONG"

    server.answer = in_its_own_words
    printed = follow("judges.md")
    for audit in printed[3::2]:
        assert "current is better than challenger" in audit
    by_prompt, by_code = (pd.read_csv(f"by-{kind}.csv")["verdict"] for kind in ("prompt", "code"))
    assert by_prompt.equals(by_code)
    assert set(by_code) == {"pass", "fail"}


@pytest.mark.slow
def test_improve_a_judge(server):
    def right_only_with_the_answer(request):
        texts = re.search(r"(?s)right answer: (?P<reference>.*?)\n(?P<output>.*)", request.user)
        return "no" if texts and right_answer(texts.groupdict()) == "fail" else "yes"

    server.answer = right_only_with_the_answer
    *_, first, _, tuned, held_out, history = follow("improve-a-judge.md")
    assert "Judge versions: 2" in history
    assert "WEAK" in first
    assert "--split holdout --holdout 40%" in tuned
    for audit in (tuned, held_out):
        assert re.search("v2 is the best choice.* were fixed and 0 broke", audit), audit


@pytest.mark.slow
def test_audit_a_log():
    tables = simulated_tables(np.random.default_rng(0), 400, 1)
    rows = tables["outputs"].merge(tables["verdicts"].query("judge == 'flattered-judge'"))
    Path("logs").mkdir()
    for agent, own in rows.groupby("agent"):
        samples = [
            {"id": r.task, "input": r.prompt, "target": str(r.reference)}
            | {"output": {"completion": r.output}}
            | {"scores": {"model_graded_qa": {"value": "C" if r.verdict == "pass" else "I"}}}
            for r in own.itertuples()
        ]
        about = {"task": "sums", "model": agent, "model_roles": {"grader": {"model": "grader"}}}
        log = {"version": 2, "status": "success", "eval": about, "samples": samples}
        Path(f"logs/{agent}.json").write_text(json.dumps(log))
    assert "favours challenger over current" in follow("logs.md")[-1]


@pytest.mark.slow
def test_compare_and_gate():
    _, judged, labelled, gated, planned, counted, corrected = follow("gate.md")
    assert "would find a gap of 5.0 points" in planned
    assert "NOT KNOWN YET" in counted
    assert "corrects to +12.7 points" in corrected
    assert "challenger is better than current: the judged gap is +9.5" in judged
    assert "challenger is worse than current" in labelled
    assert "may not go ahead" in gated


@pytest.mark.slow
def test_next_release():
    *_, drawn, _, compared = follow("next-release.md")
    assert "Reused 100 earlier labels" in drawn
    assert "v2 is worse than v1" in compared


@pytest.mark.slow
def test_monitor():
    _, by_labels, by_anchors, anew = follow("monitor.md")
    assert "errors changed, from about 2027-02-03" in by_labels
    assert "The judge changed, from about 2027-02-03" in by_anchors
    assert "UNCLEAR No alarm in 13 days" in anew


@pytest.mark.slow
def test_the_nightly_job(server):
    once, nightly = re.findall(r"(?s)```bash\n(.*?)```", (ROOT / "docs/monitor.md").read_text())
    tables = simulated_tables(np.random.default_rng(0), 90, 20)
    outputs = tables["outputs"].query("agent == 'current'").drop(columns="agent")
    labels = tables["labels"].query("agent == 'current'").drop(columns="agent")
    outputs.to_json("outputs.jsonl", orient="records", lines=True)
    outputs[["task"]].assign(verdict="pass").to_csv("verdicts.csv", index=False)
    labels.to_csv("sheet.csv", index=False)
    Path("outputs").mkdir()

    def shell(script, day=""):
        environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "DAY": day}
        return subprocess.check_output(["bash", "-ec", script], env=environment, text=True)

    shell(once)
    server.keep = True
    for day, rows in {"2027-01-04": outputs[:30], "2027-01-05": outputs[30:60]}.items():
        rows.to_json(f"outputs/{day}.jsonl", orient="records", lines=True)
        before = len(server.requests)
        printed = " ".join(shell(nightly, day).split())
        assert len(server.requests) - before >= 30 + 10  # The anchors are asked again.
    assert "TOO EARLY Too few periods to tell: there are 2 days" in printed
    assert "With no anchors" not in printed


@pytest.mark.slow
def test_share_a_result():
    follow("results.md")
    assert "challenger" in Path("comment.md").read_text()
    assert "\\toprule" in Path("standings.tex").read_text()
    assert pd.read_csv("standings.csv")["agent"].tolist() == ["current", "challenger"]
    assert list(Path("charts").glob("*.svg"))


@pytest.mark.slow
def test_python():
    follow("python.md")
    report = subprocess.check_output([BIN / "python", "report.py"], text=True)
    low, high = re.search(r"The judge is weak. .* is (\d+)% to (\d+)%", report).groups()
    assert int(low) < 100 * PASS_RATES["challenger"] < int(high)

    tested = subprocess.run([sys.executable, "-m", "pytest"], capture_output=True, text=True).stdout
    assert "1 failed, 1 passed" in tested
    assert re.search(r"(?m)^E .*FAIL.*−8\.7 points", tested), tested


@pytest.mark.slow
def test_the_python_guide_passes_a_type_checker():
    pytest.importorskip("mypy")
    blocks = BLOCK.findall((ROOT / "docs/python.md").read_text("utf-8"))
    files = {Path(file).resolve(): text for file, _, text in blocks if file}
    assert len(files) == 2
    for file, text in files.items():
        file.write_text(text, encoding="utf-8")
    command = [sys.executable, "-m", "mypy", "--strict", *files]
    checked = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout


@pytest.mark.slow
def test_calibrate():
    printed = follow("calibrate.md")
    assert "at least 98% of the time" in printed[1]
    assert "least sure first" in printed[3]
    assert "among mistakes" not in printed[5]
    assert "current is better than challenger" in printed[6]
    assert "flattered-judge first, and fair-judge on" in printed[7]
