"""Coverage and width of intervals when tasks have very unequal weights."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.tables import Table, check_interval, coverage_cells, run
from judgecal.analysis.compare.paired_gap import paired_gap
from judgecal.data.options import LabelOptions
from judgecal.ingest.datasets import read_dataset
from judgecal.stats.arrays import Floats

N_TASKS, N_LABELLED = 600, 100
WEIGHTS: dict[str, Callable[[Floats], Floats]] = {
    "log-normal, sd 1": np.exp,
    "log-normal, sd 1.5": lambda z: np.exp(1.5 * z),
    "5% of tasks at 30 times": lambda z: np.where(z > 1.645, 30.0, 1.0),
}


def simulate(weigh: Callable[[Floats], Floats], n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Two agents. On the heaviest twentieth of the tasks b is worse, and the judge overrates it."""
    z = np.tile(rng.standard_normal(n), 2)
    table = pd.DataFrame({"task": np.tile(np.arange(n), 2), "agent": np.repeat(["a", "b"], n)})
    is_hard = (z > 1.645) & (table["agent"] == "b")
    truth = rng.random(2 * n) < np.where(is_hard, 0.5, 0.85)
    verdict = rng.random(2 * n) < np.where(truth, 0.95, np.where(is_hard, 0.5, 0.1))
    return table.assign(weight=weigh(z), verdict=verdict * 1, label=truth * 1.0)


def true_figures(table: pd.DataFrame) -> dict[str, float]:
    """The weighted figures, from a label on every output."""
    a, b = (
        np.average(rows[["label", "verdict"]], axis=0, weights=rows["weight"])
        for _, rows in table.groupby("agent")
    )
    return {"rate": b[0], "gap": b[0] - a[0], "judge's gap": b[1] - a[1]}


def coverage_row(name: str, draws: int, *, finite: bool) -> dict[str, str]:
    """The coverage and mean width of each figure."""
    population = true_figures(simulate(WEIGHTS[name], 1_000_000, np.random.default_rng(1)))
    options: LabelOptions = {"labels_drawn": "random", "finite_population": finite}

    def trial(rng):
        table = simulate(WEIGHTS[name], N_TASKS, rng)
        truth = true_figures(table) if finite else population
        table["label"] = table["label"].where(table["task"] < N_LABELLED)
        paired = paired_gap(read_dataset(table, None, {}), (0, 1), None, options, 0.95)
        assert paired.corrected_view
        estimates = {
            "rate": paired.corrected_view.corrected_rate(1, 0.95),
            "gap": paired.estimate(0.95),
            "judge's gap": paired.measured(0.95),
        }
        return {figure: check_interval(each, truth[figure]) for figure, each in estimates.items()}

    return coverage_cells(trial, draws)


if __name__ == "__main__":
    run(
        Table("Weights: coverage (width)", WEIGHTS, partial(coverage_row, finite=False)),
        Table("In a finite population", WEIGHTS, partial(coverage_row, finite=True)),
        draws=500,
    )
