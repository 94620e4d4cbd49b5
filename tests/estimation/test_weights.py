"""Every weight and cluster comes from the `SampleDesign`."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import judgecal
from judgecal.ingest.datasets import read_dataset
from judgecal.sampling.design import SampleDesign
from tests.helpers import graded
from tools.generate import ROOT


@pytest.fixture
def design():
    """Task 0 has three runs, and shares a cluster with task 1."""
    columns = {"task": [0, 0, 0, 1, 2], "run": [0, 1, 2, 0, 0], "cluster": [*"xxxxy"]}
    table = pd.DataFrame(columns).assign(verdict="pass")
    return SampleDesign.census(read_dataset(table, None, {}, None).items)


def test_each_task_counts_once_unless_equal_weights_are_asked_for(design):
    items = np.arange(5)
    assert design.rows(items).weight == approx([1 / 9] * 3 + [1 / 3] * 2)
    assert design.equal_rows(items).weight == approx([1 / 5] * 5)
    assert design.item_rows(np.array([0, 0, 4])).weight == approx([1 / 4, 1 / 4, 1 / 2])


def test_rows_and_tasks_have_the_same_clusters(design):
    assert design.clusters(np.arange(5)).tolist() == [0, 0, 0, 0, 1]
    assert design.task_rows(np.arange(3)).n_units == approx(design.rows(np.arange(5)).n_units)


def test_a_task_weight_set_in_the_design_reaches_every_rate_and_gap(monkeypatch):
    """The first 20 of 60 tasks count four times as much, so they are 2/3 of every mean."""
    monkeypatch.setattr(SampleDesign, "task_weight", lambda _, task: np.where(task < 20, 4.0, 1.0))
    table = graded(a={"pf": 10, "ff": 10, "pp": 40}, b={"pp": 20, "ff": 40})
    audit, comparison = judgecal.audit(table), judgecal.compare(table, baseline="a")
    [judge] = audit.judges
    assert [agent.measured.value for agent in judge.agents] == approx([2 / 3, 2 / 3])
    assert [agent.corrected.value for agent in audit.agents] == approx([1 / 3, 2 / 3])
    assert judge.agents[0].agreement.value == approx(2 / 3)
    assert (judge.gaps[0].measured.value, comparison.measured.value) == approx((0, 0))
    assert (audit.gaps[0].corrected.value, comparison.gap.value) == approx((1 / 3, 1 / 3))
    assert comparison.agents[0].pass_at_k["1"].value == approx(2 / 3)
    assert judge.counts.agree == 110


def test_only_the_design_weighs_the_rows_of_a_table():
    sources = (path for path in (ROOT / "judgecal").rglob("*.py") if path.parent.name != "stats")
    builders = {path.name for path in sources if "WeightedRows(" in path.read_text("utf-8")}
    assert builders == {"design.py", "counts.py"}  # `counts` is given no table.
