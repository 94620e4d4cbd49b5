import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import judgecal
from judgecal.ingest.datasets import read_dataset
from judgecal.ingest.tables import read_table
from judgecal.io.write import csv_text, escape_formula, unescape_formula
from tests.helpers import codes, graded, words

VERDICTS = "task,agent,verdict\n007,NA,pass\n7,NA,fail\n"


@pytest.fixture
def files(tmp_path):
    def write(*texts):
        paths = [tmp_path / name for name in ("verdicts.csv", "labels.csv")][: len(texts)]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        return paths

    return write


def test_ids_are_text(files):
    data = read_dataset(*files(VERDICTS, "task,agent,label\n7,NA,pass\n"), {})
    assert (data.items.task.names, data.agents) == (["007", "7"], ["NA"])
    assert data.labels.item.tolist() == [1]


def test_one_file_two_files_json_lines_and_frames_agree(tmp_path):
    table = graded(a={"pp": 9, "f-": 4, "-f": 2, "ff": 3}, b={"pf": 6, "fp": 12})
    table.to_csv(tmp_path / "both.csv", index=False)
    table.to_json(tmp_path / "both.jsonl", orient="records", lines=True)
    numbers = table.replace({"pass": True, "fail": False, "": None})
    sources = [
        [tmp_path / "both.csv"],
        [tmp_path / "both.jsonl"],
        [numbers.drop(columns="label"), table.drop(columns="verdict")],
    ]
    for source in sources:
        assert judgecal.audit(*source) == judgecal.audit(table)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["task,agent,note\n1,a,x\n"], r"no 'verdict' column. Its columns are 'task'"),
        ([VERDICTS + "8,NA,maybe\n"], r"row 4: 'maybe' is not a verdict"),
        ([VERDICTS + "\n\n8,,pass\n"], r"row 6: the agent is empty"),
        ([VERDICTS + "7,NA,pass\n"], r"row 3 and row 4: .* two verdicts, 'fail' and 'pass'"),
        ([VERDICTS, "task,agent,label\nq7,NA,pass\n"], r"task 'q7'.* task '007'"),
        ([VERDICTS, "task,agent,label\n7,NA,pass\n7,NA,fail\n"], r"row 2 and row 3.*annotator"),
        ([VERDICTS, "task,agent,run,label\n7,NA,1,pass\n7,NA,2,pass\n"], r"Add a 'run' column"),
        (["task,agent,run,verdict\n1,a,1,pass\n1,a,2,pass", "task,agent,label\n1,a,pass"], "runs"),
        (["task,agent,verdict,cluster\n1,a,pass,x\n1,b,pass,y\n"], r"two clusters"),
        (["task,agent,verdict,cluster\n1,a,pass,x\n2,a,pass,\n"], r"row 3: the cluster is empty"),
        ([VERDICTS + '8,"a,pass\n9,a,pass\n'], r"row 4: a quoted cell is not closed"),
        ([VERDICTS + "8,a,pass,extra\n"], r"row 4: 'extra' lies past"),
        ([VERDICTS + "8,N"], r"row 4: the file ends after 2 of 3"),
        (["task,agent,verdict\n"], r"has no rows"),
        (["task,agent,verdict,Verdict\n1,a,pass,pass"], r"two columns named 'verdict'"),
    ],
)
def test_errors_name_the_place_and_the_value(files, texts, message):
    with pytest.raises(judgecal.InputError, match=message):
        judgecal.audit(*files(*texts))


def test_a_row_given_twice_counts_once(files):
    result = judgecal.audit(*files(VERDICTS + "7,NA,fail\n7,NA,\n"))
    assert result.judges[0].agents[0].measured.value == 0.5
    assert "2 rows" in result.warnings[0].message


def test_labels_that_match_nothing_are_counted(files):
    result = judgecal.audit(*files(VERDICTS, "task,agent,label\n7,NA,pass\n9,NA,pass\n"))
    assert result.agents[0].n_labelled == 1
    assert "1 label not used" in result.warnings[0].message
    assert "row 3: task '9'" in result.warnings[0].message


@pytest.mark.parametrize("column", ["text_hash", "output"])
def test_a_label_for_another_text_is_stale(column):
    table = graded(a={"pp": 2, "ff": 1})
    verdicts, labels = (table.assign(**{column: list(texts)}) for texts in ("xyz", "xyw"))
    result = judgecal.audit(verdicts, labels)
    assert result.agents[0].n_labelled == 2
    assert "stale_labels" in codes(result)


@pytest.mark.parametrize("mark", [{"label_source": "model"}, {"annotator": "model:large"}])
def test_model_labels_are_never_called_peoples(mark):
    result = judgecal.audit(graded(a={"pp": 200, "ff": 200}).assign(**mark))
    assert result.label_source == "model"
    assert "model-labelled" in words(result)
    assert "with people" not in words(result)


def test_too_many_agents_are_refused():
    table = graded(a={"pp": 201})
    with pytest.raises(judgecal.InputError, match="the limit is 200"):
        judgecal.audit(table.assign(agent=table["task"]))


@given(st.text("'=+-@1a.", max_size=5))
def test_defusing_can_be_undone_and_leaves_no_formula(text):
    assert unescape_formula(escape_formula(text)) == text
    assert not escape_formula(text).startswith(("=", "+", "@", "-a"))


def test_written_formulas_come_back_as_they_were(tmp_path):
    (tmp_path / "t.csv").write_text(csv_text(pd.DataFrame({"task": ["=1+1", "-3"], "x": 1})))
    assert "'=1+1" in (tmp_path / "t.csv").read_text()
    assert read_table(tmp_path / "t.csv", "outputs").coded("task").names == ["-3", "=1+1"]
