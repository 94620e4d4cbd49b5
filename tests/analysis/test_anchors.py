"""An anchor set holds the texts that people labelled, and `run` can grade it."""

import json
from pathlib import Path

import pandas as pd
import pytest

import judgecal
from judgecal.ingest.tables import read_table
from judgecal.io.sheets import decode_keys
from tests.helpers import checked, codes, outputs, run, run_own, words

LABELS = ["fail"] * 4 + ["pass"] * 26
TEXTS = outputs(30).assign(topic="sums")
VERDICTS = TEXTS[["task", "agent"]].assign(verdict="pass")
LABELLED = TEXTS[["task", "agent"]].assign(label=LABELS)


def test_labels_are_balanced_as_far_as_they_last():
    def drawn(size, rng=0):
        return judgecal.anchors(VERDICTS, LABELLED, outputs=TEXTS, size=size, rng=rng)

    assert checked(drawn(6).summary).by_label == {"fail": 3, "pass": 3}
    assert drawn(12).summary.by_label == {"fail": 4, "pass": 8}
    assert drawn(6).equals(drawn(6))
    assert not drawn(6).equals(drawn(6, rng=1))
    assert drawn(100).to_dict("list") == TEXTS.assign(label=LABELS).to_dict("list")


def test_held_out_split_and_changed_outputs_are_left_out():
    first = LABELLED.assign(annotator="x", split=["holdout"] + [""] * 29, output=TEXTS["output"])
    first.loc[2, "output"] = "Something else entirely."
    second = first[1:2].assign(annotator="y", label="pass")
    found = judgecal.anchors(VERDICTS, pd.concat([first, second]), outputs=TEXTS)
    assert list(found["task"]) == list(TEXTS["task"][3:])
    assert found.summary.n_held_out == 1
    assert "missing_outputs" in codes(found.summary)


def test_texts_come_from_the_verdicts_under_both_names():
    texts = TEXTS.rename(columns={"prompt": "Question"})
    found = judgecal.anchors(texts.assign(judge_score="pass", reason="Fine.", human=LABELS))
    assert list(found) == ["task", "agent", "prompt", "output", "Question", "topic", "label"]
    graded = run_own(found, lambda _: "pass", prompt="{Question} {output} {topic}")
    assert graded.set_index("task")["label"][TEXTS["task"]].tolist() == LABELS


@pytest.mark.parametrize("source", ["sheet", "verdicts", "outputs", "plain labels"])
def test_ids_may_repeat_from_one_period_to_the_next(source):
    days = {"2027-01-04": "pass", "2027-01-05": "fail"}
    traffic = pd.concat(
        outputs(3).assign(sent=day, prompt=f"Asked on {day}", verdict="pass") for day in days
    )
    sheet = judgecal.sample(traffic, budget=3, over="sent")
    sheet["label"] = [days[key.period] for key in decode_keys(read_table(sheet, "sheet"))]
    plain = traffic[["task", "sent"]].assign(label=traffic["sent"].map(days))
    tables = {"sheet": [sheet], "plain labels": [traffic, plain]}.get(source, [traffic, sheet])
    texts = traffic.drop(columns="verdict") if source == "outputs" else None
    found = judgecal.anchors(*tables, outputs=texts, over="sent")
    assert list(found["label"]) == [days[prompt[-10:]] for prompt in found["prompt"]]
    assert found["task"].nunique() == len(run(found, lambda _: "pass")) == 6
    assert "sent" not in found


def test_a_sheet_alone_keeps_its_ids_and_its_holdout():
    both = pd.concat([VERDICTS.assign(criterion=name) for name in ("tone", "truth")])
    sheet = judgecal.sample(both, outputs=TEXTS, budget=10, holdout=0.5).assign(label="pass")
    for_tuning = {key.task for key in decode_keys(read_table(sheet, "sheet")) if not key.held_out}
    found = judgecal.anchors(sheet)
    assert (set(found["task"]), found.summary.n_held_out) == (for_tuning, 5)


def test_each_criterion_has_a_column_of_labels():
    labels = pd.concat(
        [LABELLED.assign(criterion="tone"), LABELLED.assign(criterion="truth", label="pass")]
    )
    found = judgecal.anchors(labels.assign(verdict="pass"), outputs=TEXTS)
    assert (list(found["human_tone"]), set(found["human_truth"])) == (LABELS, {"pass"})


def test_what_gives_no_anchor_is_refused():
    twice = pd.concat([TEXTS, TEXTS.assign(output="Another.")])
    for labels, texts, message in [
        (LABELLED, None, "Give the texts"),
        (LABELLED.assign(label=""), TEXTS, "no label yet"),
        (LABELLED.assign(split="holdout"), TEXTS, "held out"),
        (LABELLED, TEXTS.assign(task=range(30)), "No label in"),
        (LABELLED, twice, "several texts"),
    ]:
        with pytest.raises(judgecal.InputError, match=message):
            judgecal.anchors(VERDICTS, labels, outputs=texts)


def test_the_command_writes_a_set_once_and_run_grades_it(cli, server):
    texts = TEXTS.assign(output=[f"- item {i}" for i in range(30)])
    run(texts, server.judge(), output="v.csv")
    judgecal.sample("v.csv", outputs=texts, budget=30).assign(label=LABELS).to_csv("sheet.csv")
    command = ["anchors", "v.csv", "sheet.csv", "--size", 8, "-o", "anchors.csv"]
    said = words(cli(*command, "--json", "a.json").output)
    assert "--period DATE -o anchors/DATE.csv" in said
    assert json.loads(Path("a.json").read_text())["by_label"] == {"fail": 4, "pass": 4}
    assert "--force" in cli(*command, code=2).output
    cli(*command, "--force")
    grade = ["run", "anchors.csv", "--rubric", "helpfulness", "--judge", server.judge()]
    cli(*grade, "--period", "2027-01-04", "-o", "anchors/2027-01-04.csv")
    graded = pd.read_csv("anchors/2027-01-04.csv")
    assert set(graded["text_hash"]) < set(pd.read_csv("v.csv")["text_hash"])
    assert judgecal.audit("anchors/2027-01-04.csv").n_labelled == 8
