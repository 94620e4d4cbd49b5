import io
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from markdown_it import MarkdownIt

import judgecal
from judgecal.messages import Notice
from judgecal.report.document import AnswerPart, Report, ReportTable
from judgecal.report.formats.latex import escape_latex
from judgecal.report.formats.markdown import report_markdown
from tests.helpers import graded

WORSE, BETTER = {"pp": 20, "pf": 10, "ff": 30}, {"pp": 50, "ff": 10}
TABLE = graded(a=WORSE, b=BETTER)
SPECIAL = '[x]&%$#_{}~^\\<>|`"--é'
SVG = "{http://www.w3.org/2000/svg}"


def rendered(markdown):
    """The tree that a reader of GitHub's Markdown makes."""
    html = MarkdownIt().enable(["table", "strikethrough"]).render(markdown)
    return ElementTree.fromstring(f"<main>{html}</main>")


def everywhere(text):
    table = ReportTable(text, [text, "n"], [[text, "1"]], note=text)
    report = Report(
        "Title", text, [AnswerPart("Answer", text)], tables=[table], warnings=[Notice("code", text)]
    )
    return rendered(report_markdown(report))


# Markdown


@pytest.mark.parametrize(
    "text",
    [
        *("a|b", "a\\|b", "<img src=x>", "[a](b)", "![a](b)", "`a`", "~~a~~", "*a* _b_", "&amp;"),
        *("# a", "- a", "+ a", "1. a", "2) a", "> a", "---", "```", "pass@2", "3.5 points"),
    ],
)
def test_a_users_text_stays_text(text):
    tree = everywhere(text)
    assert [each.tag for each in tree.iter()] == [each.tag for each in everywhere("a").iter()]
    assert [each.text for each in tree.iter("td")] == [text, "1"]
    assert tree.find("p").text == tree.find("ul/li").text == text


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("@team", "@t"),
        ("me@my_site.test", "@m"),
        ("see #12", "#1"),
        ("GH-12", "H-1"),
        ("https://a.test", "://"),
        ("www.a.test", "www."),
    ],
)
def test_nothing_is_left_for_a_host_to_link(text, start):
    cell = everywhere(text).find(".//td").text
    assert start not in cell
    assert cell.replace("\N{WORD JOINER}", "") == text


def test_markdown_has_the_warnings_the_notes_and_figures_to_the_right():
    audit = replace(judgecal.audit(TABLE), warnings=(Notice("code", "Few labels."),))
    tree = rendered(audit.to_markdown(details=True))
    assert [each.text for each in tree.iter("li")] == ["Few labels."]
    name, figure, *_ = tree.find("table/tbody/tr")
    assert (name.get("style"), figure.get("style")) == (None, "text-align:right")
    assert any("(s − f) + tilt" in (each.text or "") for each in tree.iter("p"))


# Standings


def test_the_standings_are_the_audits_figures_best_first():
    audit = judgecal.audit(TABLE)
    frame = audit.corrected_frame().set_index("agent")
    assert frame.index.tolist() == ["b", "a"]
    assert frame["corrected"].tolist() == pytest.approx([50 / 60, 20 / 60])
    assert frame["measured_by_judge"].tolist() == pytest.approx([50 / 60, 30 / 60])
    assert tuple(frame.loc["a", ["corrected_low", "corrected_high"]]) == (
        audit.agents[0].corrected.limits
    )
    assert frame.loc["a", ["rank", "best_rank", "worst_rank", "n_labelled"]].tolist() == [
        2,
        2,
        2,
        60,
    ]
    assert "a & 33.3\\% (" in audit.to_latex()
    assert "90\\% confidence intervals" in judgecal.audit(TABLE, confidence=0.9).to_latex()


def test_each_criterion_and_class_has_its_rows():
    topics = TABLE.replace({"pass": "billing", "fail": "refund"})
    both = pd.concat([TABLE.assign(criterion="right"), topics.assign(criterion="topic")])
    audit = judgecal.audit(both)
    frame = audit.corrected_frame()
    assert frame.groupby("criterion").size().to_dict() == {"right": 2, "topic": 4}
    [row] = frame[(frame["agent"] == "a") & (frame["class"] == "refund")].itertuples()
    assert (row.corrected, row.measured_by_judge) == pytest.approx((40 / 60, 30 / 60))
    assert audit.to_latex().count("\\caption") == 2


@pytest.mark.parametrize("analysis", [judgecal.audit, judgecal.compare])
def test_without_labels_nothing_is_called_corrected(analysis):
    result = analysis(TABLE.drop(columns="label"), baseline="a")
    frame = result.corrected_frame()
    assert frame[["corrected", "corrected_low", "corrected_high"]].isna().all(axis=None)
    assert frame[["measured_by_judge", "why_not_corrected"]].notna().all(axis=None)
    assert "rank" not in frame
    assert "Nothing here is corrected" in result.to_latex()
    assert "Corrected" not in result.to_latex()


def test_a_comparison_gives_its_gap():
    [row] = judgecal.compare(TABLE, baseline="a").corrected_frame().itertuples()
    assert (row.baseline, row.candidate) == ("a", "b")
    assert (row.corrected, row.measured_by_judge) == pytest.approx((30 / 60, 20 / 60))


def test_a_monitor_gives_every_period_and_latex_cuts_a_long_table():
    days = pd.date_range("2026-01-01", periods=40).strftime("%Y-%m-%d")
    traffic = pd.concat([graded(a=WORSE).assign(date=day) for day in days], ignore_index=True)
    monitor = judgecal.monitor(traffic.assign(task=traffic.index), over="date", every="day")
    frame = monitor.corrected_frame()
    assert frame["period"].tolist() == list(days)
    assert frame["corrected"].tolist() == [period.corrected.value for period in monitor.periods]
    assert monitor.to_latex().count("\\begin{table}") == 2
    assert all(monitor.to_latex().count(day) == 1 for day in days)


def test_a_spreadsheet_runs_no_name_and_reads_a_negative_gap_as_a_number():
    text = judgecal.compare(graded(**{"=1+1": BETTER, "@b": WORSE}), baseline="=1+1").to_csv()
    [row] = pd.read_csv(io.StringIO(text)).itertuples()
    assert (row.baseline, row.candidate, row.corrected) == ("'=1+1", "'@b", pytest.approx(-0.5))


def test_latex_is_escaped():
    assert escape_latex("a_b & 5% {#$}") == r"a\_b \& 5\% \{\#\$\}"
    assert escape_latex("\\x^~") == r"\textbackslash{}x\textasciicircum{}\textasciitilde{}"
    assert escape_latex("[a]*--b\n") == r"{[}a{]}{*}-{}-b\textbackslash{}n"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on the PATH")
def test_latex_compiles_with_awkward_names_and_many_judges():
    table = graded(**{SPECIAL: WORSE, "*b": BETTER})
    judged = pd.concat([table.assign(judge=f"[judge_{n} of many]") for n in range(6)])
    tables = judgecal.audit(judged.drop(columns="label"), table.drop(columns="verdict")).to_latex()
    opening = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    Path("paper.tex").write_text(f"{opening}\n{tables}\\end{{document}}", encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout


# Charts


def test_each_chart_of_the_page_is_a_file_with_its_title():
    audit = judgecal.audit(TABLE.assign(judge="../<j> & é"))
    paths = audit.save_charts("charts")
    assert sorted(paths) == sorted(Path("charts").iterdir())
    assert len(paths) == audit.to_html().count("<svg") > 1
    assert all(path.stem.replace("-", "").isalnum() and path.name.isascii() for path in paths)
    titles = []
    for tree in map(ElementTree.parse, paths):
        titles.append(tree.find(f"{SVG}title").text)
        assert " ".join(text.text or "" for text in tree.iter(f"{SVG}text")).startswith(titles[-1])
    assert any("../<j> & é" in title for title in titles)


def test_charts_replace_charts_and_nothing_else():
    audit = judgecal.audit(TABLE)
    first, *_, last = paths = audit.save_charts("charts")
    assert audit.save_charts("charts") == paths
    first.unlink()
    last.write_bytes(edited := last.read_bytes().replace(b"#fff", b"#eee"))
    with pytest.raises(judgecal.InputError, match="another folder"):
        audit.save_charts("charts")
    assert (first.exists(), last.read_bytes()) == (False, edited)


def test_one_product_is_not_called_an_agent_in_a_paper():
    table = pd.DataFrame({"task": range(10), "verdict": "pass", "label": "pass"})
    latex = judgecal.audit(table).to_latex()
    assert "Corrected & Labels" in latex
    assert "agent" not in latex.lower()


def test_a_chart_keeps_its_file_when_the_status_changes():
    table = graded(a={"pp": 300, "pf": 10, "ff": 300})
    usual, strict = judgecal.audit(table), judgecal.audit(table, min_s_minus_f=0.999)
    assert usual.judges[0].status != strict.judges[0].status
    assert usual.save_charts("charts") == strict.save_charts("charts") != []
