"""A judge and a person see the real text, and a label stays with the text that it was given on."""

import json
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import judgecal
from judgecal.io.texts import content_text, same_text, text_hash
from tests.helpers import codes, outputs, run

INDENTED = "    total = a + b\n    return total\n"
STAFF = '[{"name": "x", "role": "user"}, {"name": "y", "role": "owner"}]'
THOUGHT = "<think>Perhaps five.</think>\n\nFour."
OLD_CALL = [{"role": "assistant", "function_call": {"name": "ls", "arguments": "{}"}}]
TWO_CALLS = [
    {
        "role": "assistant",
        "tool_calls": [
            {"id": n, "function": {"name": n, "arguments": "{}"}} for n in ("ls", "pwd")
        ],
    },
    {"role": "tool", "tool_call_id": "pwd", "content": "/home"},
    {"role": "tool", "tool_call_id": "ls", "content": "a.txt"},
]
RESPONSES = [
    {"type": "reasoning", "summary": [{"type": "summary_text", "text": "private"}]},
    {"type": "function_call", "call_id": "c1", "name": "add", "arguments": '{"a": 2}'},
    {"type": "function_call_output", "call_id": "c1", "output": "4"},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Four."}]},
]
CELLS = [INDENTED, STAFF, THOUGHT, OLD_CALL, TWO_CALLS, RESPONSES, "Plain."]
RELEASED_HASHES = [
    "t1-35a32eaeca434498",
    "t1-5df6e0e2761359d3",
    "t1-b1eedd2a21681774",
    "t1-5df6e0e2761359d3",
    "t1-56d7d371ff77a210",
    "t1-f72282d7db8e1d93",
    "t1-a8e689dbac7cbeed",
]
"""What release 0.1.0 stored for each of those."""


def lines(cell):
    return [json.loads(line) for line in content_text(cell).split("\n")]


@pytest.mark.parametrize(
    ("cell", "shown"),
    [
        (INDENTED, INDENTED),
        (STAFF, STAFF),
        (json.loads(STAFF), STAFF),
        (THOUGHT, "Four."),
        ("<think>a</think>\n  indented", "  indented"),
        ("Write <think> and </think> around it.", "Write <think> and </think> around it."),
    ],
)
def test_what_the_judge_gets(server, cell, shown):
    run(outputs(1).assign(output=[cell]), server.judge())
    assert f">\n{shown.rstrip()}\n</output" in server.requests[0].user


def test_calls_and_results_in_every_shape():
    assert lines(OLD_CALL) == [{"role": "assistant", "calls": "ls", "arguments": {}}]
    assert lines(json.dumps(RESPONSES)) == [
        {"role": "assistant", "calls": "add", "arguments": {"a": 2}},
        {"role": "tool", "text": "4"},
        {"role": "assistant", "text": "Four."},
    ]
    ls, pwd, home, files = lines(TWO_CALLS)
    assert (home["answers"], files["answers"]) == (pwd["call"], ls["call"]) == (2, 1)


def test_a_sheet_keeps_indentation_and_tells_such_outputs_apart():
    table = outputs(1, "xy").assign(output=[INDENTED, INDENTED.strip()])
    verdicts = run(table, lambda prompt: prompt.texts["output"].startswith(" "))
    assert verdicts["verdict"].tolist() == ["pass", "fail"]
    assert not same_text(*verdicts["text_hash"])
    judgecal.sample(verdicts, outputs=table, budget=2, output="sheet.csv")
    assert set(pd.read_csv("sheet.csv")["output"]) == set(table["output"])


def test_labels_with_released_hashes_still_match():
    table = outputs(len(CELLS)).assign(output=CELLS)
    verdicts = run(table, lambda _: "pass")
    labels = table[["task", "agent"]].assign(label="pass", text_hash=RELEASED_HASHES)
    assert judgecal.audit(verdicts, labels).n_labelled == len(CELLS)
    earlier = verdicts.assign(text_hash=RELEASED_HASHES)
    assert "changed_outputs" not in codes(judgecal.audit(earlier, labels, outputs=table))
    moved = labels.assign(text_hash=[*RELEASED_HASHES[:-1], RELEASED_HASHES[0]])
    assert judgecal.audit(verdicts, moved).n_labelled == len(CELLS) - 1


def test_a_trimmed_copy_keeps_its_label_and_other_json_does_not():
    table = outputs(2).assign(output=[INDENTED, STAFF])
    labels = table.assign(label="pass", output=[INDENTED.strip(), STAFF.replace("x", "z")])
    assert judgecal.audit(run(table, lambda _: "pass"), labels).n_labelled == 1


def test_spaces_typed_after_commas_are_not_indentation():
    Path("o.csv").write_text("task, prompt, output\n1, Sum?, 4\n")
    assert run("o.csv", lambda _: "pass")["text_hash"][0] == text_hash("4")


@given(st.text(st.sampled_from("ab é \n\r'=<[\ud800"), max_size=6))
def test_the_shortcut_for_plain_text_gives_the_same_hash(text):
    quick = text_hash(text)
    with mock.patch("judgecal.io.texts._is_plain_text", return_value=False):
        assert text_hash(text) == quick
