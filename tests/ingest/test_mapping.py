"""`ColumnMapping` infers without changing anything, and every command reads through it."""

import pandas as pd
import pytest

import judgecal
from judgecal.ingest.inference import infer_mapping
from judgecal.ingest.periods import read_table_with_periods
from judgecal.ingest.tables import concat_rows, open_table, read_table
from judgecal.io.sheets import PERIOD_COLUMN
from judgecal.messages import AmbiguousError, Audience
from tests.ingest.grades import JUDGE, PEOPLE

IDS = [f"q{i}" for i in range(8)]
FLAGS = [True] * 3 + [False] * 5


def mapping_for(columns, stated=None):
    table, source = open_table(judgecal.source(pd.DataFrame(columns), stated), "verdicts")
    return table, infer_mapping(table, source, "verdicts")


def test_inference_leaves_the_table_as_it_is():
    table, mapping = mapping_for({"qid": IDS, "llm_grade": JUDGE, "human_grade": PEOPLE})
    assert mapping.roles == {"task": ["qid"]}
    assert mapping.apply().columns == ["task", "verdict", "label"]
    assert (table.columns, table.notices) == (["qid", "llm_grade", "human_grade"], ())


def test_an_ambiguous_table_gives_choices_that_each_settle_it():
    columns = {"qid": IDS, "alice": JUDGE, "bob": PEOPLE}
    with pytest.raises(AmbiguousError) as question:
        mapping_for(columns)
    assert len(question.value.choices) > 1
    for choice in question.value.choices:
        assert mapping_for(columns, choice["columns"])[1].criteria


def test_periods_stay_with_their_rows_when_a_table_is_made_long():
    days = ["2027-01-04"] * 4 + ["2027-01-05"] * 4
    wide = pd.DataFrame({"qid": IDS[:4] * 2, "Day": days, "judge_v1": JUDGE, "judge_v2": PEOPLE})
    table = read_table_with_periods(wide, "day", "verdicts")
    assert table.coded("judge").names == ["judge_v1", "judge_v2"]
    assert table.coded("task").texts() == IDS[:4] * 4
    assert table.coded(PERIOD_COLUMN).texts() == days * 2


def test_stacked_rows_name_only_the_folders_that_tell_their_files_apart(tmp_path):
    paths = [tmp_path / "private" / name for name in ("old/v.csv", "new/v.csv", "w.csv")]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("task,verdict\nq1,pass\n")
    tables = [read_table(path, "verdicts") for path in paths]
    place = concat_rows(tables, tables[2].name).location(0, 1, 2)
    shared = Audience(folders=False).render(place)
    assert shared == "w.csv, row 2 of old/v.csv, row 2 of new/v.csv and row 2 of w.csv"


def test_agreement_with_one_of_several_judges_is_refused():
    table = pd.DataFrame({"qid": IDS, "gpt4": JUDGE, "claude": PEOPLE, "human_agrees": FLAGS})
    with pytest.raises(judgecal.InputError, match="which verdicts 'human_agrees' is about"):
        judgecal.audit(table)
