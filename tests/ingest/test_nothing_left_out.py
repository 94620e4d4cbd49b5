"""No column of grades is dropped silently, and every command that is offered is worth running."""

import json
from pathlib import Path

import pandas as pd
import pytest

import judgecal
from judgecal.ingest.inputs import read_outputs
from judgecal.ingest.tables import read_table
from judgecal.io.table import GradeColumn
from tests.helpers import words
from tests.ingest.grades import (
    JUDGE,
    OTHER_STARS,
    PEOPLE,
    STARS,
    counts,
    offered,
    only,
    pasted,
    read,
)

CASES = Path(__file__).parent / "cases"
IDS = [f"q{i}" for i in range(8)]
JUDGE_FLAGS, PEOPLE_FLAGS = ([grade == "pass" for grade in side] for side in (JUDGE, PEOPLE))


def files(case):
    """A case's one file, or the judge's and then the people's."""
    return sorted(CASES.glob(f"{case}*"))


def as_csv(table, name="t.csv"):
    pd.DataFrame(table).to_csv(name, index=False)
    return name


def answers(cli, *arguments):
    """The result of each command that is offered. All must run."""
    return [pasted(cli, command) for command in offered(cli, *arguments)]


def reading(*tables):
    audit = judgecal.audit(*tables).to_dict()
    notices = audit.get("criteria", [audit])[0]["warnings"]
    return " ".join(notice["message"] for notice in notices if notice["code"] == "columns")


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("actual-predicted", only(8, 10)),
        ("graders-are-people", {(None, "gpt_4o"): (14, 20), (None, "mistral_large"): (8, 20)}),
        ("right-option-unseen", only(8, 10)),
        ("constant-offered", only(3, 8)),
        ("sections-two-graders", {("intro", "judge"): (10, 16), ("plan", "judge"): (11, 16)}),
        ("agent-names", {("Fluency", "judge"): (6, 8), ("Depth", "judge"): (7, 8)}),
    ],
)
def test_the_first_choice_is_right_and_every_choice_runs(cli, case, expected):
    assert counts(answers(cli, *files(case))[0]) == expected


@pytest.mark.parametrize(
    ("case", "expected"), [("same-sheet", only(6, 8)), ("one-report", only(5, 6))]
)
def test_files_that_need_no_question(case, expected):
    assert counts(judgecal.audit(*files(case)).to_dict()) == expected


def test_a_long_table_of_annotations_on_each_side(cli):
    first = answers(cli, *files("long-annotation"))[0]
    assert counts(first) == {(name, "gpt-4o"): (3, 4) for name in ("Slant", "Hype", "Targets")}


def test_a_criterion_on_which_the_files_never_differ_is_kept():
    found = counts(judgecal.audit(*files("lost-criterion")).to_dict())
    assert {criterion for criterion, _ in found} == {"grounded", "polite", "cited"}
    assert found["cited", "judge"] == (12, 12)


def test_a_flag_that_both_files_copy_does_not_replace_their_grades():
    shared = {"id": IDS, "is_hard": [0, 1] * 4}
    assert read(shared | {"score": STARS}, shared | {"rating": OTHER_STARS}) == only(5, 8)


def test_trials_are_repeats_of_one_judge():
    [path] = files("trials-as-judges")
    assert set(counts(judgecal.audit(path).to_dict())) == {
        (criterion, judge) for criterion in ("tone", "depth") for judge in ("terse", "detailed")
    }
    assert read_table(path, "verdicts").coded("repeat").names == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("columns", "judges"),
    [
        (["gpt4_run1", "gpt4_run2", "claude_run1", "claude_run2"], {"gpt_4", "claude"}),
        (["judge_trial_1", "judge_trial_2"], {"judge"}),
        (["judge_run1", "judge_run2"], {"judge_run1", "judge_run2"}),
        (["gpt-4.1.mini", "gpt-4.5.mini"], {"gpt-4.1.mini", "gpt-4.5.mini"}),
    ],
)
def test_which_numbers_count_repeats(columns, judges):
    assert {judge for _, judge in read(dict.fromkeys(columns, JUDGE) | {"human": PEOPLE})} == judges


# No labels


@pytest.mark.parametrize(
    "table",
    [
        {"judge": JUDGE_FLAGS, "actual": PEOPLE_FLAGS},
        {"judge": JUDGE, "human_feedback": PEOPLE},
        {"judge": JUDGE, "reference": PEOPLE},
        {"llm": JUDGE, "evaluator_2": PEOPLE},
        {"judge": JUDGE, "is_long": [1, 0] * 4, "ana": PEOPLE},
        {"task": IDS, "agent": "a", "verdict": JUDGE, "ana": PEOPLE},
        {"id": IDS[:4] * 2, "model": list("xxxxyyyy"), "judge": JUDGE, "ana": PEOPLE},
    ],
)
def test_a_column_with_the_judges_values_is_asked_about(cli, table):
    assert list(counts(answers(cli, as_csv(table))[0]).values()) == [(6, 8)]


def test_the_last_choice_is_that_there_are_no_labels_and_it_names_the_column(cli):
    command = offered(cli, as_csv({"judge": JUDGE, "ana": PEOPLE}))[-1]
    assert counts(pasted(cli, command)) == only(0, 0)
    assert "not used as grades: 'ana'" in words(cli(*command).stdout)


@pytest.mark.parametrize(
    "other",
    [
        {"max_score": 5},
        {"turn": OTHER_STARS},
        {"year": range(2020, 2028)},
        {"topic": ["bills", "refunds"] * 4},
    ],
)
def test_a_column_that_cannot_be_labels_is_not_asked_about(other):
    assert read({"judge": STARS} | other) == only(0, 0)


def test_a_flag_that_is_the_same_for_every_agent_describes_the_task():
    table = {"task": IDS[:4] * 2, "agent": [*"aaaabbbb"], "verdict": JUDGE, "hard": [0, 1] * 4}
    assert read(table) == only(0, 0)


def test_with_a_sheet_of_labels_no_other_column_is_asked_about():
    table = pd.DataFrame({"task": IDS, "agent": "a", "verdict": JUDGE})
    sheet = judgecal.sample(table, budget=8)
    sheet["label"] = sheet["task"].map(dict(zip(IDS, PEOPLE, strict=True)))
    assert read(table.assign(is_long=[1, 0] * 4), sheet) == only(6, 8)


def test_a_stated_column_of_labels_must_exist():
    table = judgecal.source(pd.DataFrame({"judge": JUDGE, "human": PEOPLE}), {"label": "Mine"})
    with pytest.raises(judgecal.InputError, match="has no column 'Mine'"):
        judgecal.audit(table)


# Unused columns


def test_every_unused_column_of_grades_is_named():
    spare = {f"check_{letter}": PEOPLE for letter in "abcdefghijklmno"}
    table = {"task": IDS, "agent": "a", "verdict": JUDGE, "label": PEOPLE, "gpt_score": STARS}
    said = reading(
        pd.DataFrame(table | spare | {"topic": ["bills", "refunds"] * 4, "latency": STARS})
    )
    assert all(repr(name) in said for name in [*spare, "gpt_score"])
    assert "topic" not in said
    assert "latency" not in said


def test_a_criterion_that_only_one_file_has_is_named():
    judged = pd.DataFrame({"id": IDS, "tone": STARS, "facts": STARS, "style": STARS})
    labelled = pd.DataFrame({"id": IDS, "tone": OTHER_STARS, "facts": STARS, "depth": STARS})
    said = reading(judged, labelled)
    assert "not used as grades: 'style'" in said
    assert "not used as grades: 'depth'" in said


def test_a_table_records_where_its_grades_came_from():
    wide = {"judge_tone": STARS, "human_tone": STARS, "judge_safe": JUDGE, "human_safe": PEOPLE}
    assert read_table(pd.DataFrame(wide), "verdicts").grade_columns[2:] == (
        GradeColumn("verdict", "judge_safe", "safe"),
        GradeColumn("label", "human_safe", "safe"),
    )


# Offers


def test_a_constant_is_never_offered_as_the_judge(cli):
    assert "max_score" not in str(offered(cli, *files("constant-offered")))
    assert not offered(cli, as_csv({"human_score": STARS, "max_score": 5, "top_score": 5}))


def test_a_named_judge_that_passes_everything_can_still_be_audited(cli):
    assert counts(answers(cli, as_csv({"judge": ["pass"] * 8, "ana": PEOPLE}))[0]) == only(5, 8)


def test_words_are_not_offered_against_numbers(cli):
    table = {"judge_pick": [*"AB"] * 4, "best_pick": [*"AB"] * 4, "format_ok": PEOPLE}
    assert [counts(each) for each in answers(cli, as_csv(table))] == [only(8, 8), only(0, 0)]


def test_a_choice_that_would_be_refused_is_not_offered(cli):
    table = {"judge_score": STARS, "judge_correct": [1] * 7 + [0], "ana": OTHER_STARS}
    assert counts(answers(cli, as_csv(table))[0]) == only(5, 8)
    names = as_csv({"colour": ["red", "blue"]}, "v.csv"), as_csv({"notes": ["x", "y"]}, "l.csv")
    assert not offered(cli, *names)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("l.csv", "label"), ("v.csv", "verdict")),
        (("labels.csv", "score"), ("verdicts.csv", "score")),
        (("people.csv", "human_score"), ("judge.csv", "human_score")),
    ],
)
def test_swapped_files_are_refused(first, second):
    names = [
        as_csv({"id": IDS, column: grades}, name)
        for (name, column), grades in ((first, PEOPLE), (second, JUDGE))
    ]
    with pytest.raises(judgecal.InputError, match="Give the judge's first"):
        judgecal.audit(*names)


def test_a_copy_of_the_labels_is_not_taken_for_the_judges_sheet():
    sheet = {"id": IDS, "human_score": STARS}
    with pytest.raises(judgecal.InputError, match="no 'verdict' column"):
        read(sheet, sheet)


def test_agents_whose_names_do_not_pair_off_are_not_matched(cli):
    judged = as_csv({"task": IDS, "agent": "acme", "verdict": JUDGE}, "v.csv")
    labelled = {"task": IDS, "agent": ["acme-small", "acme-large"] * 4, "label": PEOPLE}
    assert not offered(cli, judged, as_csv(labelled, "l.csv"))


def test_a_reports_other_grades_are_named():
    for name, grades in (("v.json", JUDGE_FLAGS), ("l.json", PEOPLE_FLAGS)):
        checks = dict(zip("abcdefgh", grades, strict=True))
        Path(name).write_text(json.dumps([{"checks": checks, "overall_score": 4}]))
    assert counts(judgecal.audit("v.json", "l.json").to_dict()) == only(6, 8)
    assert "not used as grades: 'overall_score'" in reading("v.json", "l.json")


# Errors and fences


def test_all_missing_columns_are_reported_at_once():
    table = pd.DataFrame({"Ticket": [1, 1], "Bot": ["yes", "no"]})
    with pytest.raises(judgecal.InputError, match="'task': 'NAME', 'output': 'NAME', 'prompt'"):
        read_outputs(table, ["prompt"])
    with pytest.raises(judgecal.InputError, match="no columns 'Case' and 'Ours'"):
        judgecal.audit(judgecal.source(table, {"task": "Case", "verdict": "Ours"}))


def test_a_missing_column_that_is_no_role_is_not_to_be_named_as_one(cli):
    name = as_csv({"judge": JUDGE, "human": PEOPLE, "lang": ["en", "de"] * 4})
    error = cli("audit", name, "--by", "language", code=2).stderr
    assert "'lang'" in error
    assert "--column" not in error


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("```csv\n", "```\n"),
        ("```\n", "```"),
        ("\ufeff```csv\n", "```\n\n"),
        ("Here it is:\n\n```csv\n", "```"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_markdown_fence_is_not_a_row(before, after, newline):
    text = before + pd.DataFrame({"id": IDS, "judge": JUDGE, "human": PEOPLE}).to_csv(index=False)
    Path("t.csv").write_bytes((text + after).replace("\n", newline).encode())
    audit = judgecal.audit("t.csv")
    assert (counts(audit.to_dict()), audit.n_tasks) == (only(6, 8), 8)
