"""Planned against simulated power, and how often a gate passes a candidate that it should not.

Usage: python -m benchmarks.decisions [DRAWS]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import optimize, special

import judgecal
from benchmarks.scenarios import FAIR, TILTED, Simulated, both, same_tasks

# Pass rate, pass^2, gap, tasks, runs, s, f. The first has tau-bench retail's spread of tasks.
DESIGNS = [
    (0.604, 0.491, 0.06, 50, 5, 1, 0),
    (0.604, 0.491, 0.06, 200, 1, 1, 0),
    (0.604, 0.491, 0.10, 20, 10, 1, 0),
    (0.604, 0.491, 0.06, 150, 3, 0.9, 0.15),
    (0.3, 0.12, 0.15, 80, 1, 1, 0),
    (0.85, 0.76, 0.05, 100, 3, 1, 0),
]
MARGIN = 0.05
WORSE = {
    "an exact grader": Simulated((0.75, 0.7), both((1, 0)), n_tasks=200),
    "an exact grader, where the baseline never fails": Simulated(
        (1, 0.95), both((1, 0)), n_tasks=60
    ),
    "a judge tilted to the candidate": Simulated(
        (0.75, 0.7), TILTED, n_labels=100, choose=same_tasks
    ),
}


def powers(design, draws):
    """The planned power, and the share of simulated experiments that `compare` calls better."""
    rate, twice, gap, tasks, runs, s, f = design
    options = {"rate": rate, "pass_hat_2": twice, "tasks": tasks, "runs": runs, "s": s, "f": f}
    rng, size = np.random.default_rng(0), rate * (1 - rate) / (twice - rate**2) - 1
    odds = special.logit(rng.beta(rate * size, (1 - rate) * size, 200_000).clip(1e-9, 1 - 1e-9))
    gain = optimize.brentq(
        lambda x: (special.expit(odds + x) - special.expit(odds)).mean() - gap, 0, 9
    )
    task, agent, run = np.indices((tasks, 2, runs)).reshape(3, -1)
    ids, found = pd.DataFrame({"task": task, "agent": agent, "run": run}), []
    for _ in range(draws):
        chance = f + (s - f) * special.expit(rng.choice(odds, tasks)[task] + gain * agent)
        verdicts = ids.assign(verdict=rng.random(len(ids)) < chance)
        found.append(judgecal.compare(verdicts, k=1).conclusion == "better")
    return judgecal.plan("tasks", gap=gap, **options).design.power, np.mean(found)


def false_passes(name, draws):
    """How often a gate passes a candidate that is worse by exactly the margin."""
    rng, exact = np.random.default_rng(0), "exact" in name
    policy = {"baseline": "a", "candidate": "b", "exact_grader": exact}
    policy["rules"] = {"gap": {"margin": MARGIN}}
    tables = (WORSE[name].draw(rng)[: 2 - exact] for _ in range(draws))
    return np.mean([bool(judgecal.gate(policy, *pair)) for pair in tables])


def widths(from_pilot, draws):
    """The half-width that `plan labels` promises, and the mean that its design gives."""
    rng, scenario = (
        np.random.default_rng(0),
        Simulated((0.6, 0.65), FAIR, n_tasks=2000, choose=same_tasks),
    )
    options = {"s": 0.9, "f": 0.15, "rate": 0.62, "tasks": 2000}
    if from_pilot:
        options = {"audit": judgecal.audit(*replace(scenario, n_labels=150).draw(rng))}
    design = judgecal.plan("labels", precision=0.06, **options).design
    audits = (
        judgecal.audit(*replace(scenario, n_labels=design.labels).draw(rng)) for _ in range(draws)
    )
    return design.half_width, np.mean([audit.gaps[0].corrected.width / 2 for audit in audits])


if __name__ == "__main__":
    draws = int(sys.argv[1]) if sys.argv[1:] else 2000
    with ProcessPoolExecutor() as pool:
        for design, found in zip(
            DESIGNS, pool.map(partial(powers, draws=draws), DESIGNS), strict=True
        ):
            print(f"| {design} | planned {found[0]:.1%} | simulated {found[1]:.1%} |", flush=True)
        for name, share in zip(
            WORSE, pool.map(partial(false_passes, draws=draws), WORSE), strict=True
        ):
            print(f"| {name} | {share:.1%} |")
    for from_pilot in (False, True):
        print(
            "| pilot: {} | promised ±{:.3f} | simulated ±{:.3f} |".format(
                from_pilot, *widths(from_pilot, 200)
            )
        )
