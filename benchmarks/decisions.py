"""How often a gate passes a candidate that is worse by exactly the margin.

Usage: python -m benchmarks.decisions [DRAWS]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import judgecal
from benchmarks.scenarios import TILTED, Simulated, both, same_tasks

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


def false_passes(name, draws):
    """How often a gate passes a candidate that is worse by exactly the margin."""
    rng, is_exact = np.random.default_rng(0), "exact" in name
    policy = {
        "baseline": "a",
        "candidate": "b",
        "exact_grader": is_exact,
        "rules": {"gap": {"margin": MARGIN}},
    }
    passes = []
    for _ in range(draws):
        verdicts, labels = WORSE[name].draw(rng)
        passes.append(bool(judgecal.gate(policy, verdicts, None if is_exact else labels)))
    return np.mean(passes)


if __name__ == "__main__":
    draws = int(sys.argv[1]) if sys.argv[1:] else 2000
    with ProcessPoolExecutor() as pool:
        shares = pool.map(partial(false_passes, draws=draws), WORSE)
        for name, share in zip(WORSE, shares, strict=True):
            print(f"| {name} | {share:.1%} |")
