"""The people who labelled, alone and beside a judge."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import judgecal
from tests.helpers import checked, graded, outputs, words
from tests.stats.test_reliability import WORKED_EXAMPLE

PUBLISHED = {
    "gemini_flash": {"aspects": (0.7, 0.91), "stars": (0.6, 0.82)},
    "gemini_pro": {"aspects": (0.9, 0.94), "stars": (0.8, 0.87)},
    "gpt-4o": {"aspects": (0.9, 0.93), "stars": (0.9, 0.90)},
    "gpt-4o-mini": {"aspects": (0.5, 0.90), "stars": (0.9, 0.89)},
    "llama-31": {"aspects": (0.6, 0.89), "stars": (0.6, 0.85)},
    "mistral-v03": {"aspects": (0.1, 0.81), "stars": (0.5, 0.83)},
}
"""The winning rate and the advantage on CEBaB, from Calderon, Reichart and Dror (2025)."""
TRUTH = np.arange(60) % 2 == 0


def people(**wrong_on):
    return pd.concat(
        pd.DataFrame({"task": range(60), "annotator": name}).assign(
            label=np.where(np.isin(np.arange(60), wrong) != TRUTH, "pass", "fail")
        )
        for name, wrong in wrong_on.items()
    )


@pytest.mark.parametrize("name", ["aspects", "stars"])
def test_the_published_figures_on_cebab(shared, name):
    files = (shared / f"data/cebab/{name}-{side}.csv" for side in ("verdicts", "labels"))
    audit = checked(judgecal.audit(*files))
    for judge, published in PUBLISHED.items():
        test = audit.judge(judge).against_people
        assert (round(test.winning_rate, 2), round(test.advantage, 2)) == published[name]
        assert test.passed == (published[name][0] >= 0.5)
    assert "can stand in for a person" in words(audit)


def test_what_a_judge_leaves_unscored_counts_against_it():
    labels = people(a=range(6), b=range(6, 12), c=range(12, 18))
    verdicts = pd.DataFrame({"task": range(60), "verdict": np.where(TRUTH, "pass", "fail")})
    assert judgecal.audit(verdicts, labels).judges[0].against_people.passed
    verdicts.loc[35:, "verdict"] = ""
    audit = judgecal.audit(verdicts, labels)
    assert "is not shown to stand in for a person" in words(audit)
    assert judgecal.audit(verdicts, labels, epsilon=0.6).judges[0].against_people.passed


def test_with_two_people_the_judge_is_set_beside_them():
    verdicts = pd.DataFrame({"task": range(60), "verdict": np.where(TRUTH, "pass", "fail")})
    audit = checked(judgecal.audit(verdicts, people(a=range(6), b=range(6, 12))))
    assert audit.judges[0].against_people is None
    assert "two people agree on 80.0%. The judge agrees with a person on 90.0%" in words(audit)


def test_labels_alone_in_columns_give_the_worked_examples_alpha(cli):
    rows = [f"{i},{','.join(votes.ljust(4))}" for i, votes in enumerate([*WORKED_EXAMPLE, "3"])]
    Path("labels.csv").write_text("\n".join(["id,rater_1,rater_2,rater_3,rater_4", *rows, ""]))
    for _ in range(2):
        printed = words(cli("audit", "labels.csv", "--json", "a.json", "--html", "a.html").stdout)
    assert "alpha (interval) is 0.85" in printed
    split = checked(judgecal.load("a.json")).people.split_on
    assert [each.task for each in split] == ["5", "1", "7"]
    as_categories = judgecal.audit("labels.csv", categories="1,2,3,4,5").people
    assert (as_categories.alpha_level, round(as_categories.alpha.value, 3)) == ("nominal", 0.743)


def test_each_annotator_against_the_rest_from_a_folder():
    Path("labels").mkdir()
    for name, own in people(ann=[], bo=[], harsh=range(0, 40, 2)).groupby("annotator"):
        own.drop(columns="annotator").to_csv(f"labels/{name}.csv", index=False)
    first, *_ = checked(judgecal.audit("labels")).people.annotators
    assert first.annotator == "harsh"
    assert (first.agreement.value, first.offset.value) == pytest.approx((2 / 3, -1 / 3))


def test_labels_alone_from_a_sheet_and_on_several_criteria():
    table = outputs(20)
    sheet = judgecal.sample(table.assign(verdict="pass"), outputs=table, budget=20, double="50%")
    assert checked(judgecal.audit(sheet.assign(label="pass"))).people.agreement.value == 1
    both = [people(a=[], b=wrong).assign(criterion=name) for name, wrong in [("x", []), ("y", [1])]]
    result = checked(judgecal.audit(pd.concat(both)))
    assert (result["x"].people.n_split, result["y"].people.n_split) == (0, 1)
    assert "</html>" in result.to_html()


def test_every_split_is_in_the_table_though_not_all_are_listed():
    labels = {"lenient": "pass", "strict": "fail"}
    two = (outputs(250).assign(annotator=name, label=label) for name, label in labels.items())
    audit = judgecal.audit(pd.concat(two))
    assert (len(audit.people.split_on), len(audit.disagreements_frame())) == (200, 250)


def test_one_persons_labels_alone_say_what_is_missing():
    with pytest.raises(judgecal.InputError, match="no 'verdict' column"):
        judgecal.audit(people(a=[]))


def test_labels_that_every_judge_contradicts():
    table = graded(a={"pf": 2, "pp": 5, "ff": 5})
    other = table.assign(verdict=["pass", "fail", *table["verdict"][2:]])
    audit = checked(judgecal.audit({"one": table, "two": other}))
    assert [each.task for each in audit.second_look] == ["t0000"]
    assert "Relabelling only these would flatter the judges" in words(audit)
