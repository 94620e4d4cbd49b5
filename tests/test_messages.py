"""Messages keep their paths and options, and never alter users' text."""

import pickle
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgecal.messages import AmbiguousError, Audience, InputError, Message, Option, join, listing

FLAGS = {"pass_at": "--pass-at", "columns": "--column", "categories": "--categories", "s": "--s"}
PAGE = Audience(flags=FLAGS, folders=False)
FILE = Path("private folder/v.csv")


@pytest.mark.parametrize(
    ("template", "shown"),
    [
        ("Set `pass_at`.", "Set --pass-at."),
        ("`pass_at='auto'`", "--pass-at auto"),
        ("`source(columns={'task': 'Ticket #'})`", "--column 'task=Ticket #'"),
        ("`categories=['a', 'b']`", "--categories a,b"),
        ("`s=(LOW, HIGH)`", "--s LOW HIGH"),
        ("`exact_grader` has no flag", "`exact_grader` has no flag"),
    ],
)
def test_an_option_is_shown_as_python_or_as_its_flag(template, shown):
    assert (Message(template), PAGE.render(Message(template))) == (template, shown)


def test_an_option_may_hold_escaped_braces():
    message = Message("{n}: `source(columns={{'task': 'id'}})`.", n=1)
    assert PAGE.render(message) == "1: --column task=id."


@given(st.text() | st.sampled_from(["`pass_at`", "{path}", "a/b.csv"]))
def test_a_field_is_never_read_as_markup(text):
    assert PAGE.render(Message("<{text}>", text=text)) == f"<{text}>"


def test_combined_messages_keep_their_parts():
    inner = Message("{path}", path=FILE)
    combined = "In " + inner + join(" ", [",", listing([FILE, inner, Option("s")])])
    outer = Message("{error}!", error=InputError(combined))
    assert PAGE.render(outer) == "In v.csv, v.csv, v.csv and --s!"
    assert outer.count("private folder") == 3


@pytest.mark.parametrize(
    "error",
    [
        InputError("{path}: {text}", path=FILE, text="{x}"),
        AmbiguousError(Message("{path}: {text}", path=FILE, text="{x}"), [{"sheet": "a"}]),
    ],
)
def test_an_error_survives_pickling(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), PAGE.render(copy.message)) == (str(error), "v.csv: {x}")
