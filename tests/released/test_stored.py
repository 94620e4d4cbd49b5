"""What release 0.1.0 stored still opens whole."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import judgecal
from judgecal.io.texts import same_text
from tests.helpers import codes, run
from tests.labelling.visitors import Visitor

FILES = Path(__file__).with_name("files")


@pytest.fixture(autouse=True)
def released_files(tmp_path):
    shutil.copytree(FILES, tmp_path, dirs_exist_ok=True)


def stored(name):
    return json.loads(Path(f"results/{name}.json").read_text())


def as_written(name):
    return pd.read_csv(name, dtype=str, keep_default_na=False)


@pytest.mark.parametrize(
    ("table", "mode"),
    [("verdicts.csv", {}), ("pairs.csv", {"pairwise": True}), ("scores.csv", {"scale": "1-5"})],
)
def test_the_store_and_the_rubric_answer_every_call(table, mode):
    # No key is set, so any call would stop the run.
    options = {"rubric": "rubric.yaml", "store": "store.sqlite", **mode}
    assert run("outputs.csv", "openai:mock", dry_run=True, **options).calls == 0
    run("outputs.csv", "openai:mock", output="again.csv", **options)
    now, then = as_written("again.csv"), as_written(table)
    assert all(map(same_text, now["text_hash"], then.pop("text_hash")))
    assert now[then.columns].equals(then)
    assert run("outputs.csv", "openai:mock", output=table, **options).summary.output == table


@pytest.mark.parametrize(
    ("verdicts", "labels", "result"),
    [
        ("verdicts.csv", "sheet.csv", "audit"),
        ("verdicts.csv", "sheet.labels.jsonl", "audit"),
        ("pairs.csv", "pairs-sheet.csv", "audit-pairs"),
        ("scores.csv", "scores-sheet.csv", "audit-scores"),
    ],
)
def test_sheets_and_journals_keep_every_label(verdicts, labels, result):
    now, then = judgecal.audit(verdicts, labels).to_dict(), stored(result)
    for field in ("kind", "n_labelled", "labels_drawn"):
        assert now[field] == then[field]
    assert [n["code"] for n in now["warnings"]] == [n["code"] for n in then["warnings"]]
    assert now["people"]["n_outputs"] == then["people"]["n_outputs"]
    rates = [[agent["corrected"]["value"] for agent in audit["agents"]] for audit in (now, then)]
    assert rates[0] == pytest.approx(rates[1])


def test_a_sheet_can_be_added_to_and_its_journal_goes_on():
    before = Path("sheet.labels.jsonl").read_text()
    sheet = judgecal.sample(
        "verdicts.csv", outputs="outputs.csv", budget=4, add_to="sheet.csv", output="sheet.csv"
    )
    judgecal.label("sheet.csv", browser=False).stop()
    assert Path("sheet.labels.jsonl").read_text() == before
    filled = sheet.assign(label=sheet["label"].replace("", "pass"))
    assert judgecal.audit("verdicts.csv", filled).n_labelled == stored("audit")["n_labelled"] + 4


def test_the_page_shows_a_journals_labels_and_adds_to_it():
    before = Path("sheet.labels.jsonl").read_text()
    page = judgecal.label("sheet.csv", browser=False)
    visitor = Visitor(page.url, "Simulated")
    view = visitor.post("show", number=0)
    assert (view["done"], view["total"], view["own"]) == (17, 17, 14)
    assert view["questions"][0]["label"] == "fail"
    visitor.post("save", number=0, label="skip")
    page.stop()
    assert page.labels.read_text().startswith(before)
    for labels in ("sheet.csv", page.labels):
        assert (
            judgecal.audit("verdicts.csv", labels).n_labelled == stored("audit")["n_labelled"] - 1
        )


def test_a_source_in_the_sheet_holds_for_the_journals_copies():
    as_written("sheet.csv").assign(label_source="model").to_csv("sheet.csv", index=False)
    assert "model_labelled" in codes(judgecal.audit("verdicts.csv", "sheet.labels.jsonl"))


def test_a_journal_opens_whole_without_its_sheet():
    Path("sheet.csv").unlink()
    audit = judgecal.audit("verdicts.csv", "sheet.labels.jsonl")
    assert audit.n_labelled == stored("audit")["n_labelled"]


@pytest.mark.parametrize(("name", "verdicts"), [("pairs", "pairs.csv"), ("scores", "scores.csv")])
def test_the_page_opens_a_filled_sheet(name, verdicts):
    page = judgecal.label(f"{name}-sheet.csv", browser=False)
    view = Visitor(page.url, "first").post("show", number=0)
    page.stop()
    assert view["done"] == view["total"] == len(as_written(f"{name}-sheet.csv"))
    Path(f"{name}-sheet.csv").unlink()
    assert judgecal.audit(verdicts, page.labels).n_labelled == stored(f"audit-{name}")["n_labelled"]


def test_the_policy_gives_the_same_rulings():
    now = judgecal.gate("policy.yaml", "verdicts.csv", "sheet.csv").to_dict()
    rulings = [
        [(r["rule"], r["decision"]) for r in gate["rules"]] for gate in (now, stored("gate"))
    ]
    # The plan's 14 labels are the sheet's rows, of which some stand for two outputs or one twice.
    assert rulings[0] == [*rulings[1][:-1], ("planned", "pass")]
    assert now["hashes"].items() >= stored("gate")["hashes"].items()


def test_an_audit_still_calibrates_a_batch():
    batch = judgecal.correct("verdicts.csv", calibration="results/audit.json")
    assert [agent.s.value for agent in batch.agents] == pytest.approx(
        [agent["s"]["value"] for agent in stored("correct-batch")["agents"]]
    )


def holds_all_of(now, then):
    if isinstance(then, dict):
        return all(key in now and holds_all_of(now[key], entry) for key, entry in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds_all_of, now, then))
    return now == then


@pytest.mark.parametrize("name", sorted(path.stem for path in FILES.glob("results/*.json")))
def test_every_result_loads_whole_prints_and_draws(name):
    result = judgecal.load(f"results/{name}.json")
    assert holds_all_of(result.to_dict(), stored(name))
    assert result.provenance is None
    assert repr(result).strip()
    assert "</html>" in result.to_html()
