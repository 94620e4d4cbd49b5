"""Labels are no random sample of a release whose outputs were changed in response to them."""

import numpy as np
import pandas as pd
import pytest

import judgecal
from tests.helpers import checked, codes

N = 1000
TASK = np.arange(N)
GOOD = np.random.default_rng(0).random(N) < 0.7


def release(name, changed=TASK < 0, verdict=True):
    texts = [f"{task} {'AB'[int(is_new)]}" for task, is_new in zip(TASK, changed, strict=True)]
    return pd.DataFrame({"task": TASK, "agent": name, "output": texts, "verdict": verdict})


@pytest.fixture(scope="module")
def sheet():
    drawn = judgecal.sample(release("v1", verdict=GOOD), budget=150)
    return drawn.assign(label=GOOD[drawn["task"].astype(int)])


@pytest.fixture(scope="module")
def drawn(sheet):
    return np.isin(TASK, sheet["task"].astype(int))


def relabelled(drawn, changed):
    """Every change turns a pass into a fail, or the reverse. The judge passes everything."""
    old, new = release("v1").assign(label=GOOD), release("v2", changed).assign(label=GOOD ^ changed)
    table = pd.concat([old, new], ignore_index=True)
    return table.drop(columns="label"), table[np.tile(drawn, 2)].drop(columns="verdict")


def test_the_same_tasks_labelled_again_after_their_failures_were_fixed_give_no_gap(drawn):
    changed = np.where(drawn, ~GOOD, GOOD & (TASK % 8 == 0))
    assert (GOOD ^ changed).mean() < GOOD.mean()
    result = checked(judgecal.compare(*relabelled(drawn, changed), baseline="v1"))
    assert (result.conclusion, result.gap.value) == ("not_known_yet", None)


def test_that_shows_in_a_release_that_changed_most_of_its_outputs_too(drawn):
    changed = np.where(drawn, ~GOOD | (TASK % 8 > 1), TASK % 8 > 2)
    assert changed.mean() > 0.6
    result = checked(judgecal.compare(*relabelled(drawn, changed), baseline="v1"))
    assert (result.conclusion, result.gap.value) == ("not_known_yet", None)


def test_changes_that_ignore_the_labels_leave_them_a_random_sample(drawn):
    result = judgecal.compare(*relabelled(drawn, GOOD & (TASK % 4 == 0)), baseline="v1")
    assert result.conclusion == "worse"
    assert not codes(result)


@pytest.mark.parametrize("case", ["fixed", "unlabelled", "no texts", "own file"])
def test_labels_from_before_a_change_give_no_rate(case, sheet, drawn):
    changed = ~drawn & GOOD & (TASK % 3 == 0) if case == "unlabelled" else drawn & ~GOOD
    verdicts = release("v1", changed, GOOD | changed)
    if case == "no texts":
        verdicts = verdicts.drop(columns="output")
    labels = sheet[["task", "output", "label"]] if case == "own file" else sheet
    audit = checked(judgecal.audit(verdicts, labels))
    assert audit.agents[0].corrected.value is None
    assert "labels_drawn_unclear" in codes(audit)
    assert judgecal.gate({"rules": {"pass_rate": "50%"}}, verdicts, labels).decision == "undecided"
    assert judgecal.audit(verdicts, labels, labels_drawn="random").agents[0].corrected.value


def test_a_sheet_stands_for_the_outputs_that_it_was_drawn_for(sheet):
    verdicts = release("v1", verdict=GOOD)
    for table in (verdicts, verdicts[::-1], verdicts.drop(columns="output")):
        assert judgecal.audit(table, sheet).agents[0].corrected.value == pytest.approx(GOOD.mean())
