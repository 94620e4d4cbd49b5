"""A user who runs each suggested command as it stands reaches the right decision."""

import shlex

import numpy as np
import pandas as pd
import pytest

import judgecal
from judgecal.ingest.tables import read_table
from judgecal.labelling.screens import build_screens

N = 240
GOOD = np.random.default_rng(1).random(N) < 0.6
LABELLED = np.isin(np.arange(N), np.random.default_rng(2).choice(N, 70, replace=False))


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def suggested(result):
    """The words of the last suggested command."""
    lines = [line.strip() for line in result.output.splitlines()]
    return shlex.split([line for line in lines if line.startswith("judgecal ")][-1])[1:]


def prose(result):
    return " ".join(result.output.split())


def labels(truth, words=("pass", "fail")):
    return np.where(LABELLED, np.where(truth, *words), "")


def fill_in(path, label_of):
    sheet = pd.read_csv(path, dtype=str, keep_default_na=False)
    sheet["label"] = [row.label or label_of(row) for row in sheet.itertuples()]
    sheet.to_csv(path, index=False)
    return sheet


def scored(scores):
    return pd.DataFrame({"task": range(N), "verdict": scores, "label": labels(GOOD)})


def test_a_judge_that_is_right_at_a_pass_mark_is_not_weak_and_is_not_yet_trusted():
    table = scored(np.where(GOOD, 4, 3))
    audit = judgecal.audit(table, scale="1-5")
    best = audit.judge.best_pass_mark
    assert (audit.status, audit.judge.outlook.reading) == ("unproven", "promising")
    assert (best.pass_at, best.agreement.value) == (4, pytest.approx(1))
    assert best.status == judgecal.audit(table, scale="1-5", pass_at="auto").status == "trusted"
    assert audit.judge.next_step == "set_pass_mark"
    assert "a mean score of" in " ".join(str(audit).split())
    assert judgecal.gate({"rules": {"judge": "trusted"}, "scale": "1-5"}, table).decision == "fail"


def test_a_judge_that_is_no_use_at_any_pass_mark_is_weak():
    audit = judgecal.audit(scored(np.random.default_rng(3).integers(1, 6, N)), scale="1-5")
    assert (audit.status, audit.judge.best_pass_mark.status) == ("weak", "weak")
    assert audit.judge.next_step == "fix_judge"


def with_unnamed_texts():
    noise = np.random.default_rng(4).normal(0, 0.9, N)
    return pd.DataFrame(
        {
            "Rang": range(N),
            "Demande": [f"la demande {i}" for i in range(N)],
            "Texte": [f"le texte {i}" for i in range(N)],
            "judge_score": np.clip(np.round(np.where(GOOD, 4.5, 2.4) + noise), 1, 5),
            "human_label": labels(GOOD),
        }
    )


def test_from_scores_to_a_pass_mark_to_a_sheet_that_keeps_the_labels(cli):
    with_unnamed_texts().to_csv("graded.csv", index=False)
    at_mark = suggested(cli("audit", "graded.csv"))
    assert at_mark == ["audit", "graded.csv", "--pass-at", "auto"]
    again = suggested(cli(*suggested(cli(*at_mark))))
    sheet = fill_in("sheet.csv", lambda row: "pass" if GOOD[int(row.task)] else "fail")
    assert (sheet["reused"] == "yes").sum() == LABELLED.sum()
    assert sheet["output"].str.startswith("le texte").all()
    assert [again[i + 1] for i, word in enumerate(again) if word == "--pass-at"] == ["auto"]
    assert f"labels on {len(sheet)} outputs" in prose(cli(*again))


def test_the_suggested_python_call_keeps_the_labels_too():
    verdicts = judgecal.source(with_unnamed_texts(), {"verdict": "judge_score"})
    call = str(judgecal.audit(verdicts, pass_at="auto")).splitlines()[-1].strip()
    sheet = eval(call, {"judgecal": judgecal, "verdicts": verdicts})
    assert sheet.summary.n_reused == LABELLED.sum()


@pytest.mark.parametrize(
    ("direction", "hint", "words"),
    [
        ([], "yes (leak) or no", ("yes", "no")),
        (["--higher-is", "worse"], "fail (leak: yes) or pass (leak: no)", ("fail", "pass")),
    ],
)
def test_a_sheet_for_a_flag_says_which_label_means_what(cli, direction, hint, words):
    leaks = ~GOOD
    found = leaks & (np.arange(N) % 3 > 0)
    table = pd.DataFrame({"task": range(N), "output": [f"call {i}" for i in range(N)]})
    table["judge_leak"] = np.where(found, "yes", "no")
    table["human_leak"] = labels(leaks, ("yes", "no"))
    table.to_csv("calls.csv", index=False)
    arguments = ["calls.csv", "--earlier", "calls.csv", "--budget", N, "-o", "sheet.csv"]
    drawn = cli("sample", *arguments, *direction)
    assert hint in prose(drawn)
    sheet = fill_in("sheet.csv", lambda row: words[0] if leaks[int(row.task)] else words[1])
    assert set(sheet["label_with"]) == {hint}
    shown = build_screens(read_table("sheet.csv", "sheet"))[0].questions[0].format.describe()
    assert (shown["meaning"], {label for label, _ in shown["choices"]}) == (hint, set(words))
    cli(*suggested(drawn), "--json", "audit.json")
    rate = GOOD.mean() if direction else leaks.mean()
    assert judgecal.load("audit.json").corrected.value == pytest.approx(rate)


def test_compare_says_that_judge_and_labels_conflict_and_leads_to_a_choice(cli):
    truth = {"old": GOOD, "new": np.random.default_rng(5).random(N) < 0.42}
    passed = {"old": GOOD, "new": truth["new"] | (np.arange(N) % 5 > 0)}
    parts = [
        pd.DataFrame({"task": range(N), "agent": name, "label": labels(truth[name])}).assign(
            output=[f"{name} {i}" for i in range(N)], verdict=np.where(passed[name], "pass", "fail")
        )
        for name in truth
    ]
    pd.concat(parts).to_csv("both.csv", index=False)
    result = cli("compare", "both.csv", "--baseline", "old")
    assert "NOT KNOWN YET" in result.output
    assert "the other way, to old, and show that the judge favours new" in prose(result)
    while (command := suggested(result))[0] == "sample":
        again = suggested(cli(*command))
        fill_in(
            command[command.index("-o") + 1],
            lambda row: "pass" if truth[row.output[:3]][int(row.task)] else "fail",
        )
        result = cli(*again)
    assert "choose old over new" in prose(result)
