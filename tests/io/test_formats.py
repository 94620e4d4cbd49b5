"""Files as people save them give the clean file's result, or a message that names the cause."""

import json
import re
import resource
import subprocess
import sys
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

import judgecal
from judgecal.io import delimited, limits
from judgecal.io.formats import read_file
from judgecal.io.table import Table
from judgecal.messages import Audience, Message
from tests.helpers import graded, words

CLEAN = graded(né={"pp": 9, "pf": 2, "ff": 5, "--": 1}, b={"pp": 6, "fp": 3, "f-": 8})
CLEAN["task"] = CLEAN["task"].str[1:].astype(int)
WRITERS = {
    "t.csv": lambda t, p: t.to_csv(p, index=False),
    "t.tsv": lambda t, p: t.to_csv(p, index=False, sep="\t", encoding="utf-16"),
    "semicolons.csv": lambda t, p: t.to_csv(
        p, index=False, sep=";", decimal=",", encoding="cp1252"
    ),
    "quoted.txt": lambda t, p: t.to_csv(p, quoting=1, encoding="utf-8-sig", lineterminator="\r\n"),
    "t.xlsx": lambda t, p: t.to_excel(p, index=False, startrow=2, startcol=1),
    "t.jsonl": lambda t, p: t.to_json(p, orient="records", lines=True),
    "t.json": lambda t, p: t.to_json(p, orient="records", indent=2),
    "columns.json": lambda t, p: t.reset_index(drop=True).to_json(p),
    "t.parquet": lambda t, p: t.to_parquet(p),
}


def figures(*tables):
    """The audit, without what repeats the file's own name, order and spelling."""
    as_typed = dict.fromkeys(
        ("warnings", "message_parts", "provenance", "verdict_text", "label_text", "file_order")
    )
    text = json.dumps(judgecal.audit(*tables).to_dict())
    return json.loads(text, object_hook=lambda record: record | as_typed)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from([*WRITERS]),
    st.permutations(range(len(CLEAN))),
    st.permutations([*CLEAN]),
    st.booleans(),
)
def test_no_format_or_order_changes_the_result(name, rows, columns, scores):
    table = CLEAN.replace({"pass": 4.5, "fail": 2.0, "": None}).infer_objects() if scores else CLEAN
    WRITERS[name](table.iloc[rows][columns], name)
    assert figures(name) == figures(table)


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_holds_awkward_outputs(name):
    texts = ['a, "b"; c\td', "two\nlines", "café €", "007"]
    WRITERS[name](pd.DataFrame({"task": range(4), "question": "?", "response": texts}), name)
    seen = []
    judgecal.run(
        name,
        rubric="helpfulness",
        judge=lambda p: seen.append(p.texts["output"]) or "pass",
        family={"agent": "x", "<lambda>": "y"},
    )
    assert sorted(seen) == sorted(texts)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "Results, March\n\n" + text,
        lambda text: "Results,,,\n,,,\n" + text.replace("\n", "\n,,,\n\n", 3),
        lambda text: f"```csv\n{text}```\n",
        lambda text: "sep=;\n" + text.replace(",", ";"),
        lambda text: text.replace(",", " , ").replace("pass", "PASS").replace("task", "Task"),
        lambda text: text.replace("pass", "Yes").replace("fail", "No").replace(",,", ",NA,"),
        lambda text: text.replace("pass", "C").replace("fail", "I").replace(",\n", "\n"),
        lambda text: text.replace("pass", "1.0").replace("fail", "0.0").replace("\n", "\r"),
        lambda text: text.replace("task,agent,verdict,label", "Question ID,Model,judge,Human"),
        lambda text: text.replace(",b,", ",b\u200b,", 1),
        lambda text: text.replace("né", "ne\u0301"),
    ],
)
def test_typed_and_exported_variants(change):
    Path("t.csv").write_bytes(change(CLEAN.to_csv(index=False)).encode())
    assert figures("t.csv") == figures(CLEAN)


def test_a_spreadsheets_7_0_matches_7():
    CLEAN.astype({"task": float}).to_csv("labels.csv", index=False)
    assert figures(CLEAN.drop(columns="label"), "labels.csv") == figures(CLEAN)


def test_the_mapping_is_shown_and_can_be_set(cli):
    CLEAN.rename(columns={"task": "sum", "agent": "system"}).to_csv("t.csv", index=False)
    shown = words(cli("audit", "t.csv", "--column", "task=sum").stdout)
    assert shown.startswith("In t.csv, agent is 'system'. Judge audit.")
    typo = cli("audit", "t.csv", "--column", "task=sum", "--column", "cluster=projct", code=2)
    assert "no column 'projct'" in typo.stderr
    assert "It has 'sum', 'system', 'verdict' and 'label'" in typo.stderr


def test_wide_tables():
    wide = CLEAN.rename(columns={"verdict": "GPT-4", "label": "annotator1"})
    wide = wide.assign(bem=wide["GPT-4"], annotator2=wide["annotator1"])
    audit = judgecal.audit(wide)
    assert ([j.judge for j in audit.judges], audit.people.n_annotators) == (["GPT-4", "bem"], 2)
    by_agent = CLEAN.pivot(index="task", columns="agent", values="verdict").reset_index()
    assert figures(judgecal.source(by_agent, {"agent": ["né", "b"]}), CLEAN) == figures(CLEAN)
    with pytest.raises(judgecal.InputError, match="could be judges, agents or people"):
        judgecal.audit(by_agent)


def test_one_agent_needs_no_column_and_a_folder_names_them():
    one = CLEAN[CLEAN["agent"] == "b"]
    assert figures(one, one.drop(columns="agent")) == figures(one)
    Path("runs").mkdir()
    for agent, rows in CLEAN.groupby("agent"):
        rows.drop(columns="agent").to_csv(f"runs/{agent}.csv", index=False)
    assert figures("runs") == figures(CLEAN)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (CLEAN.rename(columns={"agent": "model"}).assign(system="x"), "could each be the agent"),
        (
            CLEAN.rename(columns={"verdict": "done"}).replace({"done": {"pass": 1, "fail": 0}}),
            "other facts",
        ),
        (CLEAN.assign(agent=["B"] + ["b"] * 33), "Spell them alike"),
        (CLEAN.assign(length="1,250"), "no separator of thousands"),
    ],
)
def test_what_could_go_two_ways_is_asked(table, message):
    with pytest.raises(judgecal.InputError, match=message):
        judgecal.audit(table)


def test_sheets_and_encodings_can_be_named():
    with pd.ExcelWriter("t.xlsx") as book:
        for name in ("March", "April"):
            CLEAN.to_excel(book, sheet_name=name)
    with pytest.raises(judgecal.InputError, match="sheet='April'"):
        judgecal.audit("t.xlsx")
    assert figures(judgecal.source("t.xlsx", sheet="april")) == figures(CLEAN)
    CLEAN.replace({"né": "мой"}).to_csv("t.csv", encoding="cp1251")
    assert judgecal.audit(judgecal.source("t.csv", encoding="cp1251")).agents[1].agent == "мой"


def cut_off(name):
    WRITERS[name](CLEAN, name)
    Path(name).write_bytes(Path(name).read_bytes()[:-9])


def bomb(name):
    with (
        zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file,
        file.open("header.json", "w") as member,
    ):
        for _ in range(limits.MEMBER_BYTES // 10**7 + 1):
            member.write(bytes(10**7))


def far_cell(name):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1000000"] = "task", "x"
    book.save(name)


def huge(name):
    with Path(name).open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)


BROKEN = {
    **dict.fromkeys(("t.xlsx", "t.jsonl", "t.json", "t.parquet"), (cut_off, "cut off")),
    "empty.csv": (lambda name: Path(name).touch(), "is empty"),
    "picture.csv": (
        lambda name: Path(name).write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"),
        "not a table",
    ),
    "other.json": (
        lambda name: Path(name).write_text(json.dumps({"a": "some words"})),
        "no 'verdict'",
    ),
    "deep.json": (lambda name: Path(name).write_text("[" * 300 + "]" * 300), "200 levels"),
    "deeper.json": (lambda name: Path(name).write_text("[" * 10**6), "200 levels"),
    "bomb.eval": (bomb, "past the limit"),
    "far.xlsx": (far_cell, "past the limit"),
    "huge.csv": (huge, "past the limit"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_gets_one_message_under_a_cap(name):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    make, message = BROKEN[name]
    make(name)
    command = [sys.executable, "-m", "judgecal", "audit", name]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, preexec_fn=cap)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    assert message in done.stderr


def test_a_stated_encoding_is_obeyed():
    CLEAN.to_csv("t.csv", encoding="utf-8")
    assert judgecal.audit(judgecal.source("t.csv", encoding="latin-1")).agents[1].agent == "nÃ©"
    CLEAN.to_csv("t.csv", encoding="cp1252")
    with pytest.raises(judgecal.InputError, match="is not in utf-8"):
        judgecal.audit(judgecal.source("t.csv", encoding="utf-8"))


@pytest.mark.slow
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(
    st.text("aZ éüñß€“”–#*%", min_size=1).map(lambda text: f"{text}x".strip()),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.booleans(),
)
def test_the_usual_encodings_need_no_flag(name, encoding, titled):
    title = f"{name}\n" if titled else ""
    Path("t.csv").write_bytes(f"{title}task,agent,verdict\n1,{name},pass\n".encode(encoding))
    assume(encoding != "cp1252" or not re.search("[ßéüñ][€“”–]", name))  # That is UTF-8 as well.
    assert judgecal.audit("t.csv").agents[0].agent == name


@given(st.text('a,"\n', max_size=12), st.integers(1, 4))
def test_arrow_reads_only_files_whose_quotes_are_regular(text, block_bytes):
    cell = r'(?:"(?:[^"]|"")*"|[^",\n]*)'
    is_regular = bool(re.fullmatch(rf"{cell}(?:[,\n]{cell})*", text))
    with mock.patch.object(delimited, "BLOCK_BYTES", block_bytes):
        assert delimited._is_well_quoted(text.encode(), ",") == is_regular


def test_a_quote_inside_an_unquoted_cell_is_an_ordinary_character():
    Path("t.csv").write_text('task,verdict,output\n1,pass,a 5" disk\n2,fail,"a ""b"""\n3,pass,7"\n')
    assert judgecal.import_logs("t.csv")["output"].tolist() == ['a 5" disk', 'a "b"', '7"']


def test_cells_are_taken_across_chunks_in_the_order_asked():
    chunks = pa.chunked_array([["a", None], [], ["c"], ["d", "e"]], pa.string())
    table = Table(Message("t"), pa.table({"x": chunks}).to_pandas(types_mapper=pd.ArrowDtype))
    assert table.cells("x", np.array([4, 1, 2, 0, 4, -2])) == ["e", None, "c", "a", "e", "d"]


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz"])
def test_a_tables_messages_lose_their_folders_for_others(name):
    path = Path("private", name)
    path.parent.mkdir()
    CLEAN.to_csv(path, index=False)
    location = read_file(path, judgecal.source(path), "verdicts").location(0, 2)
    assert location == f"{path}, row 2 and row 4"
    assert Audience(folders=False).render(location) == f"{name}, row 2 and row 4"


def test_a_derived_table_keeps_only_the_codes_that_still_hold():
    table = Table(Message("t"), pd.DataFrame({"id": ["7.0", "8.0"], "x": ["a", "b"]}))
    coded = table.coded("x"), table.coded("id")
    assert table.with_notice("code", "Words.").rename({"x": "y"}).coded("y") is coded[0]
    assert table.rename({"id": "task"}).coded("task").names == ["7", "8"]
    assert table.with_columns({"x": "c"}).coded("x").names == ["c"]
