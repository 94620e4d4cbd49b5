"""The registry of metrics, and the one implementation of kappa."""

import json
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import cohen_kappa_score

import judgecal
from judgecal.estimation import metrics
from judgecal.estimation.study import Study
from judgecal.ingest.datasets import read_dataset
from tests.helpers import graded

# The judge passes 500 of 1,000 outputs, and people pass 45 of the 50 of those that they saw.
TABLE = graded(a={"pp": 45, "pf": 5, "fp": 2, "ff": 8, "p-": 450, "f-": 490})
FUNCTION, FIELD = (
    textwrap.dedent(block) for block in re.findall(r"(?m)(?:^    .*\n)+", metrics.__doc__)
)


def domain_of(table, **options):
    data = read_dataset(table, None, options, None)
    return Study.from_options(data, [0], [], None, options, 0.95).by_judge[0].domain(0)


@pytest.fixture
def precision(monkeypatch):
    """The example in the module's docstring, in a copy of the registry."""
    monkeypatch.setattr(metrics, "METRICS", dict(metrics.METRICS))
    exec(FUNCTION, dict(vars(metrics)))
    return metrics.METRICS["precision"]


def test_a_new_metric_gets_weights_and_an_interval(precision):
    estimate = metrics.estimate_all([domain_of(TABLE, labels_drawn="by-verdict")], 0.95)
    assert estimate["precision"].value == approx(0.9)
    wilson = judgecal.counts("45/50").arms[0].rate
    assert estimate["precision"].limits == approx(wilson.limits, abs=0.01)


def test_a_new_metric_need_not_check_its_requirements(precision):
    assert "has a label" in precision.estimate(domain_of(graded(a={"p-": 5})), 0.95).reason
    assert "passes nothing" in precision.estimate(domain_of(graded(a={"fp": 5})), 0.95).reason
    scores = pd.DataFrame({"task": range(5), "verdict": range(1, 6), "label": range(1, 6)})
    assert precision.estimate(domain_of(scores), 0.95) is None


@pytest.mark.slow
def test_one_function_and_one_field_put_a_metric_in_the_audits_json(tmp_path):
    package = shutil.copytree(Path(judgecal.__file__).parent, tmp_path / "judgecal")
    with (package / "estimation" / "metrics.py").open("a", encoding="utf-8") as module:
        module.write(f"\n\n{FUNCTION}")
    records, last_field = package / "results" / "judge.py", "    classes: tuple[ClassAudit, ...]"
    source = records.read_text("utf-8")
    records.write_text(source.replace(last_field, f"    {FIELD}{last_field}", 1), "utf-8")
    TABLE.to_csv(tmp_path / "table.csv", index=False)

    command = [sys.executable, "-m", "judgecal", "audit", "table.csv", "--json", "-"]
    command += ["--labels-drawn", "by-verdict"]
    audit = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert audit["judges"][0]["agents"][0]["precision"]["value"] == approx(0.9)


def test_an_unweighted_figure_is_the_same_metric_with_equal_weights():
    domain = domain_of(TABLE, labels_drawn="by-verdict")
    assert metrics.agreement(domain).value == approx(0.5 * 45 / 50 + 0.5 * 8 / 10)
    assert metrics.agreement(domain.unweighted).value == approx(53 / 60)
    assert metrics.s(domain).value == approx(0.45 / (0.45 + 0.1))
    assert metrics.s(domain.unweighted).value == approx(45 / 47)


@pytest.mark.parametrize(
    ("grades", "weights", "columns", "options"),
    [
        (["fail", "pass"], None, {}, {}),
        (["fail", "pass"], None, {}, {"labels_drawn": "by-label"}),
        (["red", "green", "blue"], None, {}, {}),
        (["a", "tie", "b"], None, {"agent_a": "x", "agent_b": "y"}, {}),
        ([1, 2, 3, 4, 5], "quadratic", {}, {}),
    ],
)
def test_kappa_is_scikit_learns_for_every_outcome(grades, weights, columns, options):
    rng = np.random.default_rng(0)
    label = rng.choice(grades, 200)
    verdict = np.where(rng.random(200) < 0.6, label, rng.choice(grades[1:], 200))
    table = pd.DataFrame({"task": range(200), **columns, "verdict": verdict, "label": label})
    domain, expected = (
        domain_of(table, **options),
        cohen_kappa_score(verdict, label, weights=weights),
    )
    for each in (domain, domain.unweighted):
        assert metrics.METRICS["kappa"].estimate(each, 0.95).value == approx(expected)
