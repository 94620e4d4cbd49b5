"""Simulated spreadsheets whose labels have a person's name, or whose agents stand side by side."""

import pandas as pd
import pytest

import judgecal
from judgecal.ingest.inputs import read_inputs
from judgecal.messages import AmbiguousError
from tests.ingest.grades import offered, pasted

N = 60
OLD, NEW = ([row % step > 0 for row in range(N)] for step in (10, 2))
LENIENT = [row % 20 > 0 for row in range(N)]


def labels(grades, good="good", bad="bad"):
    return [(good if grade else bad) if row % 3 else "" for row, grade in enumerate(grades)]


def sheet(form, stubs, levels, words=("good", "bad")):
    """The new agent is worse, and the judge says that it is better."""
    answer, judge, person = stubs
    table = {"id": range(N)}
    for level, truth, verdicts in zip(levels, (OLD, NEW), (OLD, LENIENT), strict=True):
        table[f"{answer} ({level})"] = [f"{level} says {row}" for row in range(N)]
        table[form.format(judge, level)] = list(map(int, verdicts))
        if person:
            table[form.format(person, level)] = labels(truth, *words)
    return pd.DataFrame(table)


def choices(table, **options):
    with pytest.raises(AmbiguousError) as question:
        read_inputs(table, **options)
    return question.value.choices


def reading(table, **options):
    return " ".join(str(each.message) for each in read_inputs(table, **options).verdicts.notices)


@pytest.mark.parametrize(
    ("form", "stubs", "levels"),
    [
        ("{} - {}", ("Answer", "Judge", "Noor"), ("live", "next prompt")),
        ("{} - {}", ("Answer", "Judge", "Human"), ("old prompt", "new prompt")),
        ("{} ({})", ("Reply", "LLM score", "Noor"), ("blue", "green")),
        ("{1}_{0}", ("Response", "gpt4", "kim"), ("stable", "beta version")),
    ],
)
def test_first_choice_compares_agents_that_stand_side_by_side(cli, form, stubs, levels):
    sheet(form, stubs, levels).to_csv("t.csv", index=False)
    _, *arguments = offered(cli, "t.csv")[0]
    result = pasted(cli, ["compare", *arguments, "--baseline", levels[0]])
    assert (result["conclusion"], result["corrected"]) == ("worse", True)
    assert result["measured"]["value"] == pytest.approx(0.05)


def test_empty_cells_show_the_sides_in_any_language():
    table = sheet("{} {}", ("Antwort", "Richter", "Jana"), ("alt", "neu"), ("gut", "mies"))
    wanted = {"agent": ["alt", "neu"], "verdict": ["Richter"], "label": ["Jana"]}
    assert {"columns": wanted} in choices(table)


def test_labels_are_asked_about_once_the_agents_are_named():
    table = sheet("{} - {}", ("Answer", "Judge", "Noor"), ("live", "next"), ("bra", "dålig"))
    first = choices(judgecal.source(table, {"agent": ["live", "next"]}))[0]
    assert first == {"columns": {"verdict": ["Judge"], "label": ["Noor"]}}


def test_notes_on_each_agent_are_not_offered_with_the_labels():
    table = sheet("{} - {}", ("Answer", "Judge", "Noor"), ("live", "next"))
    table["Why - live"], table["Why - next"] = (labels(g, "tone", "ask Kim") for g in (OLD, NEW))
    assert choices(table)[0]["columns"]["label"] == ["Noor"]


def test_labels_that_name_no_agent_are_not_offered_for_both():
    table = sheet("{} - {}", ("Answer", "Judge", ""), ("live", "next"))
    table["Noor before"], table["Noor after"] = labels(OLD), labels(NEW)
    with pytest.raises(AmbiguousError, match="To use 'Noor") as question:
        read_inputs(judgecal.source(table, {"agent": ["live", "next"]}))
    assert question.value.choices == [{"columns": {"verdict": ["Judge"]}}]


@pytest.mark.parametrize("labels_elsewhere", [False, True])
def test_an_output_for_each_column_of_verdicts_suggests_agents(labels_elsewhere):
    table = sheet("{} - {}", ("Answer", "Judge", ""), ("old", "new"))
    first = choices(table, labels_elsewhere=labels_elsewhere)[0]
    assert first == {"columns": {"agent": ["old", "new"]}}


@pytest.mark.parametrize("judge", ["judge", "verdict", "score", "Ergebnis"])
@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Noor", labels(NEW, "bien", "mal")),
        ("Noor's notes", labels(NEW, "可", "不可")),
        ("Approved yes/no", labels(NEW, "oui", "non")),
        ("QA", (["top", "meh", "flop", ""] * N)[:N]),
        ("Noor", ([1, 3, 5, None] * N)[:N]),
    ],
)
def test_a_partly_filled_column_is_offered_as_labels_or_else_reported(judge, name, cells):
    table = pd.DataFrame({"id": range(N), judge: list(map(int, OLD)), name: cells})
    assert choices(table)[0]["columns"] == {"verdict": [judge], "label": [name]}
    unused = reading(judgecal.source(table, {"verdict": judge})).partition("not used as grades")[2]
    assert name in unused


def test_an_empty_column_for_labels_does_not_hide_a_filled_one():
    table = pd.DataFrame({"id": range(N), "judge": OLD, "human": "", "Noor": labels(NEW)})
    assert choices(table)[0]["columns"]["label"] == ["Noor"]


def test_without_labels_a_full_column_of_unknown_words_is_reported():
    table = pd.DataFrame({"id": range(N), "judge": OLD, "Noor": ["hyvä", "huono"] * (N // 2)})
    assert "not used as grades: 'Noor'" in reading(table)


@pytest.mark.parametrize("note", ["why checked", "why the judge was checked"])
def test_a_note_on_the_labelled_rows_is_not_the_verdict(note):
    table = {
        "id": range(N),
        "evaluator": ["correct" if grade else "incorrect" for grade in OLD],
        "expert check": labels(OLD, "👍", "👎"),
        note: labels(NEW, "at random", "complaint"),
    }
    text = reading(pd.DataFrame(table))
    assert "the judge's column is 'evaluator'" in text
    assert f"not used as grades: '{note}'" in text


@pytest.mark.parametrize("name", ["judge", "grader"])
def test_grade_words_do_not_name_judges(name):
    table = pd.DataFrame({"id": range(N), name: ["pass", "fail"] * (N // 2), "llm": OLD})
    verdicts = read_inputs(judgecal.source(table, {"verdict": "llm"})).verdicts
    assert "judge" not in verdicts


def test_words_that_differ_are_shown_with_their_columns():
    table = pd.DataFrame({"llm": ["up", "down"] * (N // 2), "human": labels(NEW, "high", "low")})
    with pytest.raises(AmbiguousError, match=r"\('llm'\) say .*\('human'\) say"):
        judgecal.audit(table)


def test_one_agent_is_given_the_corrected_rate_of_an_audit():
    table = pd.DataFrame({"task": range(N), "verdict": LENIENT, "label": labels(NEW, "1", "0")})
    rate = judgecal.audit(table).agents[0].corrected.value
    result = judgecal.compare(table)
    assert f"label-corrected pass rate of {rate:.1%}" in result.sentence
    assert "The judge alone gives 95.0%." in result.sentence
    assert "plan" not in str(result)
