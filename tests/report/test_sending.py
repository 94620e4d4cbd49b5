"""What a page that is sent to others holds: no folder, one name for each figure, whole texts."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import judgecal
from judgecal.analysis.demo import simulate
from judgecal.formatting import POINTS
from judgecal.ingest.direction import AS_WRITTEN
from judgecal.report.audit.layout import audit_report
from judgecal.report.document import IntervalChart, ReportTable
from judgecal.results.excerpts import is_shortened, shorten_texts
from tests.helpers import graded, spread, words

TABLE = graded(a={"pp": 30, "pf": 5, "ff": 25}, b={"pp": 20, "fp": 5, "ff": 35})


def test_agents_that_are_named_by_paths_stay_apart():
    table = TABLE.replace({"agent": {"a": "/old/model", "b": "/new/model"}})
    assert (
        "/old/model is better than /new/model"
        in judgecal.audit(table.assign(label=table["verdict"])).to_html()
    )


def test_no_folder_reaches_the_page_by_any_flag_or_from_python(cli):
    folder = Path("Top Secret", "private").resolve()
    folder.mkdir(parents=True)
    table = TABLE.assign(output=TABLE["task"] + TABLE["agent"], prompt="Why?")
    paths = {name: folder / f"{name}.csv" for name in ("verdicts", "labels", "outputs", "earlier")}
    table[["task", "agent", "verdict"]].to_csv(paths["verdicts"], index=False)
    pd.concat([table, table[:1]])[["task", "agent", "label"]].to_csv(paths["labels"], index=False)
    table[["task", "agent", "prompt", "output"]].to_csv(paths["outputs"], index=False)
    table[["task", "output", "label"]].to_csv(paths["earlier"], index=False)
    flags = ["--outputs", paths["outputs"], "--earlier", paths["earlier"], "--html", "a.html"]
    assert "private" in cli("audit", paths["verdicts"], paths["labels"], *flags).stdout
    from_command = Path("a.html").read_text(encoding="utf-8")
    assert "--earlier earlier.csv" in from_command
    for page in (from_command, judgecal.audit(**paths).to_html()):
        assert "Repeated in labels.csv" in page
        assert "Secret" not in page
        assert "private" not in page


def test_a_monitors_page_names_its_anchors_without_their_folder(cli):
    folder = Path("Top Secret")
    folder.mkdir()
    days = pd.concat([TABLE[:60].assign(day=f"2026-01-0{i}") for i in range(1, 6)])
    days.to_csv(folder / "v.csv", index=False)
    days.drop(columns="label").to_csv(folder / "fixed.csv", index=False)
    flags = ["--over", "day", "--anchors", folder / "fixed.csv", "--html", "m.html"]
    cli("monitor", folder / "v.csv", *flags)
    page = Path("m.html").read_text(encoding="utf-8")
    assert "--anchors fixed.csv" in page
    assert "Top " not in page
    assert "Secret" not in page


def test_only_the_audits_own_figure_is_called_corrected():
    agents = {"a": 0.5, "b": 0.7}
    judges = {"good": dict.fromkeys(agents, (0.9, 0.1)), "poor": dict.fromkeys(agents, (0.7, 0.4))}
    wide = simulate(np.random.default_rng(0), agents, judges, 300)
    wide["label"] = wide.pop("truth").where(spread(99, 300).repeat(2))
    table = wide.melt(["task", "agent", "label"], list(judges), "judge", "verdict")
    audit = judgecal.audit(table, labels_drawn="random")
    [best], report = audit.gaps, audit_report(audit, page=True)
    assert best.corrected != audit.judge("poor").gaps[0].corrected
    blocks = [*report.tables, *(block for section in report.sections for block in section.blocks)]
    gaps = [b for b in blocks if isinstance(b, ReportTable) and "tilt" in b.columns]
    assert all("one-judge" in each.columns and "One-judge:" in each.note for each in gaps)
    called_so = [each.rows[0][-1] for each in gaps if "corrected" in each.columns]
    assert called_so == [POINTS.cell(best.corrected)] * 2
    charts = [b for b in blocks if isinstance(b, IntervalChart) and b.title.startswith("Each gap")]
    assert [abs(chart.rows[0][1][1].value) for chart in charts] == [abs(best.corrected.value)] * 2


def test_an_interval_is_called_joint_only_if_it_allows_for_other_pairs():
    agents = {"a": {"pp": 30, "pf": 30}, "b": {"pp": 30, "ff": 30}}
    assert "joint" not in words(judgecal.audit(graded(**agents))).lower()
    shown = words(judgecal.audit(graded(**agents, c=agents["b"])))
    assert ", joint)" in shown
    assert "Joint: widened" in shown


def test_agreement_is_called_weighted_where_the_count_gives_another_share():
    each = {"pp": 18, "pf": 2, "p-": 200, "ff": 10, "fp": 10}
    assert "weighted" not in words(judgecal.audit(TABLE))
    audit = judgecal.audit(graded(a=each, b=each), labels_drawn="by-verdict")
    assert "weighted agreement" in words(audit)


def test_disagreements_are_listed_evenly_over_agents_and_directions():
    table = graded(a={"pf": 900, "fp": 60}, b={"pf": 300, "pp": 50}, c={"fp": 20, "pp": 50})
    [judge] = judgecal.audit(table, **AS_WRITTEN).judges
    listed = Counter((each.agent, each.verdict) for each in judge.disagreements)
    assert listed == {("a", 1): 45, ("a", 0): 45, ("b", 1): 90, ("c", 0): 20}


def test_as_many_texts_stay_whole_as_fit_the_total():
    texts = ["a" * 5000, "b" * 10, "c" * 2000, "d" * 5000]
    assert shorten_texts(texts, 12_010) == texts
    kept = shorten_texts(texts, 8000)
    assert kept == [*texts[:3], "d" * 300 + " […] " + "d" * 300]
    assert list(map(is_shortened, kept)) == [False, False, False, True]


def test_a_page_of_huge_texts_stays_bounded_and_says_how_to_get_the_rest():
    table = graded(a={"pf": 40, "pp": 10}).assign(output="word " * 24_000)
    audit = judgecal.audit(pd.concat([table.assign(judge=name) for name in "xyz"]))
    page = audit.to_html()
    assert len(page) < 2_000_000
    assert "word " * 24_000 in page
    assert "at most 1,300,000 characters" in page
    assert "disagreements_frame()" in page
    assert set(audit.disagreements_frame()["output"].str.len()) == set(table["output"].str.len())


def test_both_outputs_of_a_pair_are_shown_as_texts():
    pair = pd.DataFrame({"task": [1], "agent_a": "one", "agent_b": "two", "verdict": "a"})
    outputs = pd.DataFrame({"task": 1, "agent": ["one", "two"], "output": ["**Yes**", "**No**"]})
    page = judgecal.audit(pair.assign(label="b"), outputs=outputs).to_html()
    assert "<strong>Yes</strong>" in page
    assert "<strong>No</strong>" in page
