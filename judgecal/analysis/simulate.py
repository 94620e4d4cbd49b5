"""Simulated evaluations, whose truth is known."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import special

from judgecal.stats.arrays import Floats

ErrorRates = Mapping[str, tuple[float, float]]


def correlated_uniforms(
    rng: np.random.Generator, shape: tuple[int, ...], correlation: float
) -> Floats:
    """Uniform draws that move together along all axes but the first (a Gaussian copula)."""
    shared = rng.normal(size=(shape[0],) + (1,) * (len(shape) - 1))
    normal = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * rng.normal(size=shape)
    uniforms: Floats = special.ndtr(normal)
    return uniforms


def simulate(
    rng: np.random.Generator,
    rates: Mapping[str, float],
    judges: Mapping[str, ErrorRates],
    n_tasks: int,
    n_runs: int = 1,
    difficulty: float = 0.5,
) -> pd.DataFrame:
    """Simulate outputs, with a `truth` column and a column for each judge, as 1 or 0.

    Args:
        rng: The source of randomness.
        rates: Each agent's true pass rate.
        judges: Each judge's s and f for each agent.
        n_tasks: How many tasks every agent runs.
        n_runs: How many times it runs each.
        difficulty: How much of an output's luck is its task's, from 0 to 1.
    """
    shape = (n_tasks, len(rates), n_runs)
    truth = correlated_uniforms(rng, shape, difficulty) < np.array([*rates.values()])[:, None]
    task, agent, run = np.indices(shape).reshape(3, -1)
    columns = {
        "task": np.array([f"task-{i + 1:04d}" for i in range(n_tasks)], dtype=object)[task],
        "agent": np.array([*rates], dtype=object)[agent],
        "run": run + 1,
        "truth": truth.ravel().astype(float),
    }
    for judge, by_agent in judges.items():
        s, f = np.array([by_agent[name] for name in rates]).T[:, :, None]
        passed = correlated_uniforms(rng, shape, difficulty / 2) < np.where(truth, s, f)
        columns[judge] = passed.ravel().astype(float)
    return pd.DataFrame(columns)
