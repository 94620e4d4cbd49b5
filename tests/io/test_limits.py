"""Small files that would unpack to gigabytes are read cheaply or refused."""

import resource
import subprocess
import sys

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

import judgecal
from judgecal.io import limits

LONG = "x" * 1_000_000


def audit_under_a_cap(name):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    command = [sys.executable, "-m", "judgecal", "audit", name]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, preexec_fn=cap)


def repeated(n):
    return pa.DictionaryArray.from_arrays(np.zeros(n, np.int32), [LONG])


def write_parquet(notes, **options):
    n = len(notes)
    table = pa.table({"task": np.arange(n), "notes": notes, "verdict": ["pass"] * n})
    parquet.write_table(table, "t.parquet", **{"store_schema": False, **options})


def in_messages(texts):
    messages = pa.StructArray.from_arrays([texts], ["content"])
    return pa.ListArray.from_arrays(np.arange(len(texts) + 1, dtype=np.int32), messages)


@pytest.mark.slow
@pytest.mark.parametrize(
    "notes", [repeated(4000), in_messages(repeated(4000))], ids=["flat", "deep"]
)
def test_parquet_with_too_much_repeated_text_is_refused(notes):
    write_parquet(notes, dictionary_pagesize_limit=1 << 22)
    done = audit_under_a_cap("t.parquet")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert "The largest column is 'notes'. Save the file without it" in done.stderr


def test_parquet_with_repeated_text_within_the_limit_is_read_cheaply():
    write_parquet(repeated(1900), dictionary_pagesize_limit=1 << 22)
    done = audit_under_a_cap("t.parquet")
    assert done.returncode == 0, done.stderr
    assert "1,900" in done.stdout


DELTA = {"use_dictionary": False, "column_encoding": {"notes": "DELTA_BYTE_ARRAY"}}


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (pa.string(), DELTA),
        (pa.large_string(), {"store_schema": True}),
        (pa.string(), {"row_group_size": 100}),
        (pa.binary(1000), {}),
    ],
)
def test_repeats_count_however_parquet_stores_them(monkeypatch, kind, options):
    write_parquet(pa.array([b"x" * 1000] * 1000).cast(kind), **options)
    monkeypatch.setattr(limits, "FILE_BYTES", 1_100_000)
    assert len(judgecal.import_logs("t.parquet")) == 1000
    monkeypatch.setattr(limits, "FILE_BYTES", 900_000)
    with pytest.raises(judgecal.InputError, match="past the limit"):
        judgecal.import_logs("t.parquet")


def test_texts_that_are_held_once_stay_on_their_rows(monkeypatch):
    write_parquet(["a", None, "b", "c", "a", None, None], row_group_size=3)
    plain = judgecal.import_logs("t.parquet").fillna("").to_dict("split")
    monkeypatch.setattr("judgecal.io.parquet.LARGE_COLUMN_BYTES", 0)
    monkeypatch.setattr("judgecal.io.parquet.EXPANSION_RATIO", 0)
    assert judgecal.import_logs("t.parquet").fillna("").to_dict("split") == plain


def workbook():
    book = openpyxl.Workbook()
    book.active.title = "Grades"
    for row in [("task", "verdict"), (1, "pass"), (2, "fail")]:
        book.active.append(row)
    return book


@pytest.mark.slow
@pytest.mark.parametrize("cell", ["CU1000000", "XFD6000"])
def test_a_stray_cell_is_named(cell):
    book = workbook()
    book.active[cell] = "x"
    book.save("t.xlsx")
    done = audit_under_a_cap("t.xlsx")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert f"sheet 'Grades': the cells reach out to {cell}," in done.stderr


def test_a_far_cell_with_only_a_format_does_no_harm():
    book = workbook()
    book.active["XFD1000000"].number_format = "0.00"
    book.save("t.xlsx")
    done = audit_under_a_cap("t.xlsx")
    assert done.returncode == 0, done.stderr


def test_a_table_with_many_blanks_is_no_stray_cell(monkeypatch):
    book = workbook()
    for i in range(3, 50):
        book.active.cell(1, i, f"note {i}")
        book.active.append((i, "pass"))
    book.save("t.xlsx")
    monkeypatch.setattr(limits, "EMPTY_CELLS", 0)
    assert len(judgecal.import_logs("t.xlsx")) == 49
