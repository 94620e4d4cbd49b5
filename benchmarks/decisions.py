"""How often a gate passes a candidate that is worse by exactly the margin."""

import judgecal
from benchmarks.scenarios import TILTED, Simulated, both, same_tasks
from benchmarks.tables import Table, run, share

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
    is_exact = "exact" in name
    policy = {
        "baseline": "a",
        "candidate": "b",
        "exact_grader": is_exact,
        "rules": {"gap": {"margin": MARGIN}},
    }

    def passes(rng):
        verdicts, labels = WORSE[name].draw(rng)
        return bool(judgecal.gate(policy, verdicts, None if is_exact else labels))

    return share(passes, draws)


def gate_row(name, draws):
    return {"Passes": f"{false_passes(name, draws):.1%}"}


if __name__ == "__main__":
    run(Table("Worse by exactly the margin", WORSE, gate_row), draws=2000)
