"""Results are data: they are saved, read back, and say what made them."""

import hashlib
import json
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx
from statsmodels.stats.weightstats import DescrStatsW

import judgecal
from judgecal.cli import main
from judgecal.messages import Audience, Message, Notice
from judgecal.results.loading import RESULTS
from tests.helpers import checked, graded, outputs, run

SHARED_PAGE = Audience(flags={"split": "--split"}, folders=False)
TABLE = graded(a={"pp": 30, "pf": 5, "ff": 15, "p-": 50}, b={"pp": 20, "fp": 5, "ff": 25, "f-": 50})


@pytest.mark.slow
def test_the_commands_json_loads_prints_and_draws(cli):
    TABLE.to_csv("t.csv", index=False)
    cli("audit", "t.csv", "--json", "a.json")
    loaded, direct = judgecal.load("a.json"), judgecal.audit("t.csv")
    assert loaded == direct
    assert loaded.provenance == direct.provenance
    assert loaded.to_html() == direct.to_html()
    assert loaded.disagreements_frame().equals(direct.disagreements_frame())


@pytest.mark.slow
def test_a_pickle_prints_in_a_process_that_imported_nothing():
    audit = judgecal.audit(TABLE)
    Path("a.pickle").write_bytes(pickle.dumps(audit))
    program = "import pickle; a = pickle.load(open('a.pickle', 'rb'))\n"
    program += "print(a, len(a.disagreements_frame()))"
    printed = subprocess.check_output([sys.executable, "-X", "utf8", "-c", program], text=True)
    assert printed == f"{audit} 10\n"


def test_a_result_records_the_version_the_settings_and_its_inputs():
    TABLE.to_csv("t.csv", index=False)
    made = judgecal.audit("t.csv", TABLE, confidence=0.9, labels_drawn="random").provenance
    assert made.version == judgecal.__version__
    assert (made.settings["confidence"], made.settings["labels_drawn"]) == (0.9, "random")
    assert made.inputs["verdicts"] == hashlib.sha256(Path("t.csv").read_bytes()).hexdigest()
    same, changed = TABLE.copy(), TABLE.replace({TABLE["task"][7]: "t7"})
    assert judgecal.audit(same).provenance.inputs["verdicts"] == made.inputs["labels"]
    assert judgecal.audit(changed).provenance.inputs["verdicts"] != made.inputs["labels"]


def test_a_mistyped_option_is_not_passed_over():
    with pytest.raises(TypeError, match="passat"):
        judgecal.audit(TABLE, passat=3)


def test_the_standard_error_of_a_plain_mean_is_the_textbooks():
    [agent] = judgecal.audit(graded(a={"p-": 700, "f-": 300})).judges[0].agents
    assert agent.measured.se == approx(DescrStatsW([1] * 700 + [0] * 300).std_mean, rel=0.002)


@pytest.mark.parametrize(
    "make",
    [lambda: run(outputs(), lambda _: "pass"), lambda: judgecal.sample(TABLE, budget=6)],
    ids=["run", "sample"],
)
def test_a_returned_table_is_a_plain_one_with_its_summary_beside_it(make):
    table = make()
    assert table.attrs.keys() <= {"judgecal_not_aligned"}
    table.to_parquet("t.parquet")
    assert pd.read_parquet("t.parquet").shape == table.shape
    assert pickle.loads(pickle.dumps(table)).summary == checked(table.summary)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda saved: [saved], "not a result"),
        (lambda saved: saved | {"schema_version": 2}, "Upgrade"),
        (lambda saved: saved | {"kind": "ranking"}, "Upgrade"),
        (lambda saved: saved | {"type": "forecast"}, "unknown type .forecast.. Upgrade"),
        (lambda saved: saved | {"message_parts": [[1]]}, "damaged at message_parts"),
        (lambda saved: saved | {"n_tasks": "many"}, "damaged at n_tasks"),
        (lambda saved: saved | {"gaps": [{}]}, "damaged at gaps.0"),
    ],
)
def test_what_is_no_result_is_refused(change, message):
    Path("a.json").write_text(json.dumps(change(judgecal.audit(TABLE).to_dict())))
    with pytest.raises(judgecal.InputError, match=message):
        judgecal.load("a.json")


def test_every_class_has_its_own_tag_which_names_a_command():
    tags = [result_class.type for result_class in RESULTS]
    assert len(set(tags)) == len(tags)
    assert {tag.partition("-")[0] for tag in tags} <= main.commands.keys()


def test_a_message_keeps_its_paths_and_options_through_json():
    message = Message("Set `split='holdout'` for {path}.", path=Path("/my runs/v1/t"))
    audit = replace(judgecal.audit(TABLE), warnings=(Notice("example", message),))
    [loaded] = judgecal.load(checked(audit).to_dict()).warnings
    assert SHARED_PAGE.render(loaded.message) == "Set --split holdout for t."


@pytest.mark.parametrize(
    ("stored", "shared"),
    [
        ("In /home/a b/v.csv, row 3: set `split`.", "In v.csv, row 3: set --split."),
        (r"In C:\Users\me\My Data\v 2.xlsx and runs/l.csv.", "In v 2.xlsx and l.csv."),
        ("data/runs holds 3 tables, read as one.", "runs holds 3 tables, read as one."),
        ("acme/large-2 gives pass/fail on 3/60.", "acme/large-2 gives pass/fail on 3/60."),
    ],
)
def test_the_paths_and_options_of_an_untagged_result_are_recovered(stored, shared):
    document = judgecal.audit(TABLE).to_dict() | {"warnings": [{"code": "x", "message": stored}]}
    del document["type"]
    [loaded] = judgecal.load(document).warnings
    assert (loaded.message, SHARED_PAGE.render(loaded.message)) == (stored, shared)
