"""A new outcome is one subclass of `Outcome` and one entry in `OUTCOMES`."""

import re

import pandas as pd
import pytest

import judgecal
from judgecal.data import outcomes
from judgecal.data.outcomes.base import Outcome, OutcomeStyle
from tools.generate import ROOT

TABLE = pd.DataFrame(
    {
        "task": [*range(30)] * 2,
        "agent": ["old"] * 30 + ["new"] * 30,
        "verdict": ["★★★", "★", "★★"] * 10 + ["★★★"] * 30,
    }
)


STAR_VALUES = {"★": 0.0, "★★": 0.5, "★★★": 1.0}


class Stars(Outcome):
    kind = "stars"
    rubric_key = "pass_if"
    hotkeys = {"★★★": "3", "★★": "2", "★": "1"}  # noqa: RUF012
    allowed_text = "★, ★★ or ★★★"
    style = OutcomeStyle("share of the stars", "one to three stars")

    @classmethod
    def from_stated(cls, stated):
        return None  # No option asks for it.

    @classmethod
    def recognise(cls, cells, other):
        return cls() if cells.words.keys() & STAR_VALUES.keys() else None

    def parse(self, text):
        return STAR_VALUES.get(text, float("nan"))

    def instruction(self, written):
        return f"Give ★★★ if: {written}"

    def describe(self, shown, agents):
        return "★" * round(1 + 2 * shown)


@pytest.fixture(autouse=True)
def registered():
    outcomes.OUTCOMES.insert(0, Stars)
    yield
    outcomes.OUTCOMES.pop(0)


def test_one_class_and_one_line_serve_audit_compare_and_the_reports():
    audit = judgecal.audit(TABLE.assign(label=TABLE["verdict"]))
    assert (audit.kind, audit.gaps[0].corrected.value) == ("stars", pytest.approx(-0.5))
    assert judgecal.load(audit.to_dict()) == audit
    assert "share of the stars" in audit.to_html()
    assert judgecal.compare(TABLE, baseline="old").conclusion == "better"


def test_its_sheet_is_read_back():
    sheet = judgecal.sample(TABLE, budget=20)
    assert sheet.summary.allowed == "★, ★★ or ★★★"
    assert judgecal.audit(TABLE, sheet.assign(label="★★")).kind == "stars"


def test_no_other_module_asks_which_outcome_it_has():
    names = "|".join(f'"{each.kind}"' for each in outcomes.OUTCOMES)
    classes = "|".join(each.__name__ for each in outcomes.OUTCOMES)
    asks = re.compile(rf"kind (==|!=|in|not in) \(?({names})|isinstance\([^)]*\b({classes})\b")
    sources = list((ROOT / "judgecal").rglob("*.py"))
    assert sources
    assert [path.name for path in sources if asks.search(path.read_text("utf-8"))] == []
