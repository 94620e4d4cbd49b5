"""Simulations of finite-population intervals, the pass-rate rule and the plan for labels."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import special

import judgecal
from benchmarks.tables import Table, check_interval, coverage_cells, run, share
from judgecal.data.options import LabelOptions
from judgecal.estimation.metrics import METRICS
from judgecal.estimation.study import Study
from judgecal.ingest.datasets import read_dataset
from judgecal.stats.intervals import Estimate


@dataclass(frozen=True)
class Suite:
    """A simulated suite, its judge and its draw of labels.

    Attributes:
        draw: The same tasks for all agents with every run, or with one run; outputs at random; or
            outputs within verdicts, with the judge's fails twice as likely.
        correlation: Of quality, and of the judge's errors, among the outputs of a cluster.
    """

    n_labelled: int = 120
    n_tasks: int = 200
    n_agents: int = 2
    n_runs: int = 1
    cluster_size: int = 1
    rate: float = 0.7
    s: float = 0.9
    f: float = 0.2
    correlation: float = 0.7
    draw: Literal["tasks", "one run", "outputs", "by verdict"] = "tasks"

    def simulate(self, rng: np.random.Generator) -> pd.DataFrame:
        """A table of verdicts and labels. `truth` has the label of every output."""
        agent, task, run = np.indices((self.n_agents, self.n_tasks, self.n_runs)).reshape(3, -1)
        cluster = task // self.cluster_size

        def uniform() -> Any:
            shared = rng.normal(size=self.n_tasks)[cluster] * self.correlation**0.5
            return special.ndtr(shared + rng.normal(size=len(task)) * (1 - self.correlation) ** 0.5)

        truth = uniform() < self.rate
        verdict = truth ^ (uniform() < np.where(truth, 1 - self.s, self.f))
        if self.draw in ("tasks", "one run"):
            labelled = rng.permutation(self.n_tasks)[task] < self.n_labelled
            labelled &= (run == 0) | (self.draw == "tasks")
        else:
            priority = rng.random(len(task)) * (1 + verdict * (self.draw == "by verdict"))
            rank = priority.reshape(self.n_agents, -1).argsort().argsort().ravel()
            labelled = rank < self.n_labelled * self.n_runs
        table = pd.DataFrame({"task": task, "verdict": verdict * 1, "truth": truth * 1})
        roles = {"agent": (agent, self.n_agents), "run": (run, self.n_runs)}
        roles["cluster"] = cluster, self.cluster_size
        present = {name: codes for name, (codes, n) in roles.items() if n > 1}
        return table.assign(label=np.where(labelled, truth, np.nan), **present)

    @property
    def options(self) -> LabelOptions:
        """How its labels were drawn."""
        return {"labels_drawn": "by-verdict" if self.draw == "by verdict" else "random"}


def finite_estimates(
    suite: Suite, rng: np.random.Generator, *, finite_population: bool = True
) -> dict[str, tuple[Estimate, float]]:
    """Each figure's estimate, with its value had every output been labelled."""
    table = suite.simulate(rng)
    options: LabelOptions = {**suite.options, "finite_population": finite_population}
    data = read_dataset(table.drop(columns="truth"), None, options, None)
    estimator = Study.from_options(data, [0, 1], [(0, 1)], None, options, 0.95).by_judge[0]
    first = table[table["agent"] == 0]
    truths = {
        "corrected": first["truth"].mean(),
        "s": first["verdict"][first["truth"] == 1].mean(),
        "f": first["verdict"][first["truth"] == 0].mean(),
        "agreement": (first["verdict"] == first["truth"]).mean(),
    }
    [gap] = estimator.corrected_gaps([(0, 1)], 0.95)
    found = {"gap": (gap, 2 * (table["truth"].mean() - truths["corrected"]))}
    for name, truth in truths.items():
        estimate = METRICS[name].estimate(estimator.domain(0), 0.95)
        if estimate is not None and estimate.value is not None:
            found[name] = estimate, truth
    return found


def covers(estimate: Estimate, truth: float) -> bool:
    """Whether the interval holds the truth, but for rounding."""
    return check_interval(estimate, truth)[0]


SUITES = {
    "120 of 200": Suite(),
    "30 of 200": Suite(30),
    "190 of 200": Suite(190),
    "120, a nearly perfect judge": Suite(s=0.99, f=0.03),
    "190, a nearly perfect judge": Suite(190, s=0.99, f=0.03),
    "120, a rate of 95%": Suite(rate=0.95),
    "120, other tasks for each agent": Suite(draw="outputs", correlation=0.9),
    "120, by verdict": Suite(draw="by verdict"),
    "30, by verdict": Suite(30, draw="by verdict"),
    "120, clusters of 5": Suite(cluster_size=5),
    "120, all of 3 runs": Suite(n_runs=3),
    "120, one of 3 runs": Suite(n_runs=3, draw="one run"),
    "200, one of 3 runs": Suite(200, n_runs=3, draw="one run"),
}
AT_THE_BAR = Suite(n_agents=1, rate=0.799)
GATES: dict[str, tuple[Suite, dict[str, Any]]] = {
    "40 labels": (replace(AT_THE_BAR, n_labelled=40), {}),
    "120 labels, a lenient judge": (replace(AT_THE_BAR, s=0.99, f=0.6), {}),
    "an exact grader": (replace(AT_THE_BAR, n_labelled=0, s=1, f=0), {"exact_grader": True}),
    "finite, 120 labels": (AT_THE_BAR, {"finite_population": True}),
}


def passes_under_the_bar(suite: Suite, settings: dict[str, Any], rng: np.random.Generator) -> bool:
    """Whether the gate passes a product whose true rate is a tenth of a point too low."""
    table = suite.simulate(rng)
    rate = table["truth"].mean() if settings.get("finite_population") else suite.rate
    policy = {"labels_drawn": "random", "rules": {"pass_rate": rate + 0.001}, **settings}
    return bool(judgecal.gate(policy, table.drop(columns="truth").dropna(axis=1, how="all")))


def planned_and_real_width(
    suite: Suite, finite_population: bool, draws: int, rng: np.random.Generator
) -> tuple[int, float]:
    """The labels that a rate within 5 points takes, and the mean half-width that they give."""
    sizes: dict[str, Any] = {"s": suite.s, "f": suite.f, "rate": suite.rate, "tasks": suite.n_tasks}
    design = judgecal.plan.labels(agents=1, finite_population=finite_population, **sizes).design
    assert design and design.labels
    suite = replace(suite, n_agents=1, n_labelled=design.labels)
    options: LabelOptions = {**suite.options, "finite_population": finite_population}
    widths = []
    for _ in range(draws):
        data = read_dataset(suite.simulate(rng).drop(columns="truth"), None, options, None)
        study = Study.from_options(data, [0], [], None, options, 0.95)
        widths.append(study.by_judge[0].corrected_rate(0, 0.95).width)
    return design.labels, float(np.mean(widths)) / 2


PLANS = {
    f"{suite.n_tasks:,} tasks at {suite.rate:.0%}{', finite' if finite else ''}": (suite, finite)
    for suite in (Suite(n_tasks=400), Suite(n_tasks=2000), Suite(n_tasks=400, rate=0.9, f=0.1))
    for finite in (False, True)
}


def coverage_row(name, draws):
    def trial(rng):
        found = finite_estimates(SUITES[name], rng)
        return {figure: check_interval(*each) for figure, each in found.items()}

    return coverage_cells(trial, draws)


def gate_row(name, draws):
    return {"Passes": f"{share(partial(passes_under_the_bar, *GATES[name]), draws):.1%}"}


def plan_row(name, draws):
    draws = max(draws // 10, 1)
    n, half_width = planned_and_real_width(*PLANS[name], draws, np.random.default_rng(0))
    return {"Draws": draws, "Labels": n, "They give": f"±{100 * half_width:.1f}"}


if __name__ == "__main__":
    run(
        Table("Finite population: coverage (width)", SUITES, coverage_row),
        Table("A rate just under `pass_rate`", GATES, gate_row),
        Table("Planned for ±5 points", PLANS, plan_row),
        draws=400,
    )
