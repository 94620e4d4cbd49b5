"""Planned against simulated power of `compare` and `gate`, and planned against simulated widths."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, special

import judgecal
from benchmarks.scenarios import FAIR, Simulated, same_tasks
from benchmarks.tables import Table, run

POLICY = {"baseline": "a", "candidate": "b", "rules": {"gap": {"margin": 0}}}


class Experiment(NamedTuple):
    """Arguments of `plan.tasks`. What is `None` is left for the plan to choose."""

    rate: float
    pass_hat_2: float
    gap: float
    tasks: int | None
    runs: int
    s: float = 1
    f: float = 0
    labels: int | None = None


# The first has tau-bench retail's spread of tasks.
DESIGNS = [
    Experiment(0.604, 0.491, 0.06, 50, 5),
    Experiment(0.604, 0.491, 0.06, 200, 1),
    Experiment(0.604, 0.491, 0.10, 20, 10),
    Experiment(0.604, 0.491, 0.06, 150, 3, 0.9, 0.15, labels=0),
    Experiment(0.3, 0.12, 0.15, 80, 1),
    Experiment(0.85, 0.76, 0.05, 100, 3),
]
LABELLED_DESIGNS = [
    Experiment(0.604, 0.491, 0.10, 300, 3, 0.9, 0.15, labels=100),
    Experiment(0.6, 0.37, 0.15, None, 1, 0.9, 0.15),
    Experiment(0.604, 0.491, 0.12, None, 5, 0.85, 0.2),
    Experiment(0.604, 0.491, 0.10, 1000, 1, 0.9, 0.15, labels=100),
    Experiment(0.5, 0.45, 0.10, 400, 2, 0.75, 0.3, labels=200),
    Experiment(0.85, 0.76, 0.10, 300, 3, 0.97, 0.1, labels=40),
    Experiment(0.3, 0.12, 0.20, 200, 2, 0.95, 0.05, labels=25),
    Experiment(0.604, 0.491, 0.10, 300, 3, labels=30),
]


def verdicts_of(experiment, tasks, rng):
    """An endless supply of simulated tables, each with a `verdict` and the `truth` behind it."""
    rate, pass_hat_2, gap, _, runs, s, f, _ = experiment
    concentration = rate * (1 - rate) / (pass_hat_2 - rate**2) - 1
    task_rates = rng.beta(rate * concentration, (1 - rate) * concentration, 200_000)
    log_odds = special.logit(task_rates.clip(1e-9, 1 - 1e-9))
    gain = optimize.brentq(
        lambda x: (special.expit(log_odds + x) - special.expit(log_odds)).mean() - gap, 0, 20
    )
    task, agent, run = np.indices((tasks, 2, runs)).reshape(3, -1)
    ids = pd.DataFrame({"task": task, "agent": np.array(["a", "b"])[agent], "run": run})
    while True:
        uniform = rng.random(len(ids))
        truth = uniform < special.expit(rng.choice(log_odds, tasks)[task] + gain * agent)
        yield ids.assign(verdict=rng.random(len(ids)) < np.where(truth, s, f), truth=truth)


def labelled_sheet(table, labels, rng):
    """A sheet that `sample` drew, filled in with the truth."""
    sheet = judgecal.sample(table.drop(columns="truth"), budget=2 * labels, rng=rng)
    task, run = (sheet[name].astype(int).to_numpy() for name in ("task", "run"))
    truth = table["truth"].to_numpy().reshape(-1, 2, table["run"].max() + 1)
    passed = truth[task, (sheet["agent"] == "b").to_numpy(int), run]
    return sheet.assign(label=np.where(passed, "pass", "fail"))


def powers(experiment, draws):
    """The planned power, and how often `compare` finds the gap and the gate passes, simulated."""
    design = judgecal.plan.tasks(**experiment._asdict()).design
    rng, found = np.random.default_rng(0), []
    policy = POLICY | {"exact_grader": not design.labels and experiment.s - experiment.f == 1}
    simulated = verdicts_of(experiment, design.tasks, rng)
    for _ in range(draws):
        table = next(simulated)
        sheet = labelled_sheet(table, design.labels, rng) if design.labels else None
        tables = table.drop(columns="truth"), sheet
        better = judgecal.compare(*tables, k=1, baseline="a").conclusion == "better"
        found.append((better, bool(judgecal.gate(policy, *tables))))
    return design.power, *np.mean(found, axis=0)


def widths(from_pilot, draws):
    """The half-width that `plan labels` promises, and the mean that its design gives."""
    rng = np.random.default_rng(0)
    scenario = Simulated((0.6, 0.65), FAIR, n_tasks=2000, choose=same_tasks)
    options = {"s": 0.9, "f": 0.15, "rate": 0.62, "tasks": 2000}
    if from_pilot:
        options = {"audit": judgecal.audit(*replace(scenario, n_labels=150).draw(rng))}
    design = judgecal.plan("labels", precision=0.06, **options).design
    planned = replace(scenario, n_labels=design.labels)
    audits = (judgecal.audit(*planned.draw(rng), labels_drawn="random") for _ in range(draws))
    return design.half_width, np.mean([audit.gaps[0].corrected.width / 2 for audit in audits])


EXPERIMENTS = {", ".join(map(str, each)): each for each in DESIGNS + LABELLED_DESIGNS}


def power_row(name, draws):
    found = powers(EXPERIMENTS[name], draws)
    columns = "Planned power", "`compare`", "`gate`"
    return {column: f"{power:.1%}" for column, power in zip(columns, found, strict=True)}


def width_row(name, draws):
    planned, simulated = widths(name == "a pilot", draws)
    return {"Planned": f"±{100 * planned:.1f}", "Simulated": f"±{100 * simulated:.1f}"}


if __name__ == "__main__":
    run(
        Table(", ".join(Experiment._fields), EXPERIMENTS, power_row),
        Table("Labels planned from", ["stated rates", "a pilot"], width_row),
        draws=1000,
    )
