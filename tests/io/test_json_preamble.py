"""JSON that was pasted from a chat, or saved below a comment."""

import json

import pytest

from judgecal.io.formats import read_file
from judgecal.io.sources import Source
from judgecal.messages import InputError

ROWS = [{"task": f"t{n}", "agent": "a", "score": n / 4} for n in range(5)]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


def read(folder, text):
    path = folder / "verdicts.jsonl"
    path.write_bytes(text.encode())
    return read_file(path, Source(path), "verdicts").frame


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("body", [LINES, json.dumps(ROWS, indent=1) + "\n"], ids=["lines", "list"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("```jsonl\n", "```\n"),
        ("\ufeffHere it is:\n\n```\n", "```"),
        ('# judge: "gpt-4o", human: Ana\n', ""),
        ("// exported\n\n// today\n", ""),
    ],
)
def test_fences_and_comments_are_skipped(tmp_path, before, after, body, newline):
    frame = read(tmp_path, (before + body + after).replace("\n", newline))
    assert frame.to_dict("records") == ROWS


def test_an_error_counts_the_skipped_lines(tmp_path):
    with pytest.raises(InputError, match="line 7 is not valid JSON"):
        read(tmp_path, "# exported\n" + LINES + '{"task": \n')


@pytest.mark.parametrize("title", ["Results", "Results, as of today"])
def test_other_text_above_json_is_named(tmp_path, title):
    with pytest.raises(InputError, match="line 2: JSON starts here"):
        read(tmp_path, f"{title}\n{LINES}")


def test_a_fence_within_a_cell_leaves_a_csv_file_one(tmp_path):
    frame = read(tmp_path, 'task,verdict\nt1,"So:\n```json\n{""score"": 4}\n```"\n')
    assert frame.to_numpy().tolist() == [["t1", 'So:\n```json\n{"score": 4}\n```']]
