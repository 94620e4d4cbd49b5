"""What is sent to others names no folder, whether Python or the command made it."""

import json
from pathlib import Path

import pandas as pd
import pytest

import judgecal
from judgecal.messages import Message, Notice
from judgecal.report.document import AnswerPart, Report, ReportSection, ReportTable
from judgecal.report.formats.markdown import report_markdown
from judgecal.report.formats.page import report_page
from judgecal.report.next_steps import Invocation, NextStep, SuggestedCommand
from tests.helpers import graded

FOLDER = Path("Top Secret", "acme's files", "v2.1")
TABLE = graded(a={"pp": 30, "pf": 5, "ff": 25}, b={"pp": 20, "fp": 5, "ff": 35})
TABLE = TABLE.assign(output=TABLE["task"] + TABLE["agent"], prompt="Why?")
UNDECIDED = 3
AGENTS = {"baseline": "a", "candidate": "b"}


def assert_names_no_folder(text):
    for word in ("Secret", "acme", "v2.1"):
        assert word not in text


@pytest.fixture
def files(no_real_service):
    """Tables in a deep folder, each with something that draws a warning about it."""
    folder = FOLDER.resolve()
    (folder / "traffic").mkdir(parents=True)
    labels = TABLE[["task", "agent", "label"]].rename(columns={"label": "human_label"})
    tables = {
        "verdicts": TABLE[["task", "agent", "verdict"]],
        "labels": pd.concat([labels, labels[:1], labels[:1].assign(task="unknown")]),
        "outputs": TABLE[["task", "agent", "prompt", "output"]],
        "earlier": TABLE[["task", "output", "label"]],
    }
    paths = {name: folder / f"my {name}.csv" for name in tables}
    for name, table in tables.items():
        table.to_csv(paths[name], index=False)
    for day in ("2026-01-01", "2026-01-02"):
        traffic = TABLE[:60].rename(columns={"label": "human_label"}).assign(day=day)
        traffic.to_csv(folder / "traffic" / f"{day}.csv", index=False)
    paths["policy"] = folder / "my policy.yaml"
    paths["policy"].write_text(json.dumps(AGENTS | {"rules": {"gap": {"margin": "50%"}}}))
    return paths | {"traffic": folder / "traffic", "sheet": folder / "my sheet.csv"}


CASES = {
    "audit": (
        "audit verdicts labels --outputs outputs --earlier earlier",
        lambda f: judgecal.audit(f["verdicts"], f["labels"], outputs=f["outputs"]),
    ),
    "compare": (
        "compare verdicts labels --baseline a --candidate b",
        lambda f: judgecal.compare(f["verdicts"], f["labels"], **AGENTS),
    ),
    "gate": (
        "gate policy verdicts labels",
        lambda f: judgecal.gate(f["policy"], f["verdicts"], f["labels"]),
    ),
    "monitor": (
        "monitor traffic --over day",
        lambda f: judgecal.monitor(f["traffic"], over="day"),
    ),
    "sample": (
        "sample verdicts --outputs outputs --budget 20 -o sheet",
        lambda f: judgecal.sample(f["verdicts"], budget=20, output=f["sheet"]).summary,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_markdown_and_the_page_from_python_name_no_folder(files, name):
    result = CASES[name][1](files)
    assert "Secret" in repr(result)
    for shared in (result, judgecal.load(result.to_dict())):
        assert_names_no_folder(shared.to_markdown())
    assert_names_no_folder(result.to_html())


@pytest.mark.parametrize("name", CASES)
def test_markdown_and_the_page_from_the_command_name_no_folder(cli, files, name):
    arguments = [files.get(word, word) for word in CASES[name][0].split()]
    outputs = ["--markdown", "r.md", "--html", "r.html", "--json", "r.json"]
    shown = cli(*arguments, *outputs, code=UNDECIDED if name == "gate" else 0).stdout
    assert "Secret" in shown
    for path in ("r.md", "r.html"):
        assert_names_no_folder(Path(path).read_text(encoding="utf-8"))
    assert_names_no_folder(cli("show", "r.json", "--markdown", "-").stdout)


def test_a_file_keeps_its_whole_name(cli, files):
    flags = ["--outputs", files["outputs"], "--earlier", files["earlier"]]
    page = cli("audit", files["verdicts"], files["labels"], *flags, "--html", "-").stdout
    assert "Repeated in my labels.csv" in page
    assert "--earlier &#39;my earlier.csv&#39;" in page


def test_every_part_of_a_report_is_rendered_for_its_audience():
    text = Message("See {path}, and set `pass_at`.", path=FOLDER / "v.csv")
    table = ReportTable("Table", ["column"], [[text]], note=text)
    report = Report(
        title="Title",
        about=text,
        answer=[AnswerPart("Answer", text)],
        next_step=NextStep(text, [SuggestedCommand("label", (FOLDER / "sheet.csv",))]),
        warnings=[Notice("columns", text), Notice("other", text)],
        tables=[table],
        lead_tables=[table],
        sections=[ReportSection("Section", [table])],
    ).render(Invocation(flags={"pass_at": "--pass-at"}), shared=True)
    page = report_page(report)
    assert page.count("See v.csv, and set --pass-at.") == 9
    assert "judgecal label sheet.csv" in page
    assert_names_no_folder(page + report_markdown(report))


def test_users_own_text_is_never_taken_for_a_path():
    table = TABLE.replace({"agent": {"a": "/old/model.json", "b": "/new/model.json"}})
    audit = judgecal.audit(table.assign(label=table["verdict"]))
    assert "/old/model.json is better than /new/model.json" in audit.to_markdown()
