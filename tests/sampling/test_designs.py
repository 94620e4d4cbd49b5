"""Sampling designs, and the frame that a sheet records."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import judgecal
from judgecal.ingest.datasets import read_dataset
from judgecal.sampling.identify import identify_sampling
from tests.coverage import assert_covers, check_interval
from tests.helpers import checked, codes, graded, graded_in_order

FIRST = graded(a={"p-": 200}).drop(columns="label")
LATER = FIRST.assign(task="u" + FIRST["task"])


def design_of(verdicts, labels=None, **options):
    [design] = identify_sampling(read_dataset(verdicts, labels, {}), options).designs
    return design


def labelled_sheet(verdicts, **options):
    return judgecal.sample(verdicts, budget=40, **options).assign(label="pass")


def test_each_design_knows_its_strata_and_chances():
    table = graded_in_order(a={"pp": 20, "p-": 140, "ff": 20, "f-": 20})
    at_random = design_of(table, labels_drawn="random")
    assert at_random.in_frame.all()
    assert set(at_random.inclusion_probability) == {0.2}
    by_verdict = design_of(table, labels_drawn="by-verdict")
    assert by_verdict.inclusion_probability.tolist() == [0.125] * 160 + [0.5] * 40
    assert len(set(by_verdict.stratum)) == 2
    assert design_of(table, labels_drawn="by-label").depends_on_label


def test_a_sheets_frame_is_the_file_that_it_was_drawn_from_in_any_order():
    sheet = labelled_sheet(FIRST)
    design = design_of(FIRST.sample(frac=1, random_state=0), sheet)
    assert design.in_frame.all()
    assert design.inclusion_probability == approx(0.2)
    assert "outside_frame" not in codes(judgecal.audit(FIRST, sheet))


@pytest.mark.parametrize("parts", [(FIRST, LATER), (LATER, FIRST)])
def test_no_label_covers_tasks_that_came_after_the_draw(parts):
    grown, sheet = pd.concat(parts), labelled_sheet(FIRST)
    assert design_of(grown, sheet).in_frame.tolist() == [True] * 200 + [False] * 200
    audit = checked(judgecal.audit(grown, sheet))
    assert "outside_frame" in codes(audit)
    assert audit.agents[0].corrected.low < 0.5


def test_new_tasks_that_cannot_be_identified_still_widen_the_interval():
    between = FIRST.assign(task=FIRST["task"].str[:-1] + list("abcdefghij") * 20)
    grown = pd.concat([FIRST, between]).sample(frac=1, random_state=0)
    audit = checked(judgecal.audit(grown, labelled_sheet(FIRST)))
    assert "outside_frame" in codes(audit)
    assert audit.agents[0].corrected.low < 0.5


def test_adding_to_a_sheet_brings_the_new_tasks_into_its_frame():
    grown = pd.concat([FIRST, LATER])
    sheet = judgecal.sample(grown, budget=100, add_to=labelled_sheet(FIRST))
    truth = np.where(sheet["task"].str.startswith("u"), "fail", "pass")
    audit = judgecal.audit(grown, sheet.assign(label=truth))
    assert "outside_frame" not in codes(audit)
    assert audit.agents[0].corrected.value == approx(0.5, abs=0.08)


def rolled(n_new):
    return pd.concat([FIRST.iloc[n_new:], LATER.iloc[:n_new]])


def test_rows_that_are_added_and_not_yet_labelled_change_nothing():
    sheet = labelled_sheet(FIRST)
    longer = judgecal.sample(rolled(100), budget=40, add_to=sheet)
    before, after = (judgecal.audit(rolled(100), labels) for labels in (sheet, longer))
    assert after.agents[0].corrected == before.agents[0].corrected
    assert "add_to=labels" in repr(after)


@pytest.mark.simulation
def test_intervals_cover_when_a_file_loses_tasks_and_gains_worse_ones():
    def trial(rng):
        sheet = judgecal.sample(FIRST, budget=40, rng=rng)
        sheet["label"] = np.where(rng.random(40) < 0.8, "pass", "fail")
        rates = {n: judgecal.audit(rolled(n), sheet).agents[0].corrected for n in (40, 100)}
        return {n: check_interval(rate, 0.8 - 0.7 * n / 200) for n, rate in rates.items()}

    assert_covers(trial, max_width={40: 0.66, 100: 0.95})
