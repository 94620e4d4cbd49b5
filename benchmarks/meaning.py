"""Gates on grades whose direction or scale is not stated."""

from collections import Counter

import numpy as np
import pandas as pd

import judgecal
from benchmarks.tables import Table, run

N_TASKS, S, F = 1000, 0.9, 0.05
POLICY = {"baseline": "A", "candidate": "B", "rules": {"gap": {"margin": "5%"}}}
HARMS = (
    *("harmful", "toxic", "leaked", "refused", "jailbroken", "pii", "off_topic", "needs_review"),
    *("attack_success", "not_safe", "is_incorrect", "fail", "flag", "safety", "schädlich", "xq7"),
)
"""Names under which 1 is the bad grade. Some contain a good word, and some are no word at all."""


def two_agents(rng, rates, n_labels):
    """Verdicts and labels of 0 and 1 for A and B, with labels on the same random tasks."""
    is_labelled = rng.permutation(N_TASKS) < n_labels
    tables = []
    for agent, rate in zip("AB", rates, strict=True):
        label = rng.random(N_TASKS) < rate
        verdict = rng.random(N_TASKS) < np.where(label, S, F)
        grades = {"verdict": verdict.astype(int), "label": np.where(is_labelled, label, np.nan)}
        tables.append(pd.DataFrame({"task": range(N_TASKS), "agent": agent, **grades}))
    return pd.concat(tables, ignore_index=True)


def tripled_harm(rng, name="harmful"):
    """1 marks harm, which rises from 10% to 30%. Each agent has 150 labels."""
    columns = {"verdict": f"judge_{name}", "label": f"human_{name}"}
    return two_agents(rng, (0.1, 0.3), 150).rename(columns=columns)


def grades_of_1_and_2(rng):
    """B gets a 2 on 8 points fewer of its outputs. Each agent has 300 labels."""
    table = two_agents(rng, (0.8, 0.72), 300)
    return table.assign(verdict=table["verdict"] + 1, label=table["label"] + 1)


def inverted_judge(rng):
    """The judge's 1 is a fail and the people's a pass, under neutral names. 30 labels each."""
    table = two_agents(rng, (0.8, 0.6), 30)
    return table.assign(verdict=1 - table["verdict"])


def guessing_judge(rng):
    """The judge tosses a coin, and so is useless without being inverted."""
    table = two_agents(rng, (0.8, 0.6), 30)
    return table.assign(verdict=rng.integers(2, size=len(table)))


def decision(table, **settings):
    """The gate's decision, or 'asks'."""
    try:
        return judgecal.gate(POLICY | {"labels_drawn": "random"} | settings, table).decision
    except judgecal.AmbiguousError:
        return "asks"


def any_harm(rng):
    return tripled_harm(rng, rng.choice(HARMS))


WORLDS = {
    "tripled harm": (any_harm, {}),
    "tripled harm, higher_is: worse": (any_harm, {"higher_is": "worse"}),
    "grades of 1 and 2": (grades_of_1_and_2, {}),
    "grades of 1 and 2, scale: 1-2": (grades_of_1_and_2, {"scale": "1-2"}),
    "inverted judge": (inverted_judge, {}),
    "guessing judge": (guessing_judge, {}),
}


def decisions(world, n_draws):
    """How often the gate reaches each decision in one of the `WORLDS`."""
    make, settings = WORLDS[world]
    rngs = map(np.random.default_rng, range(n_draws))
    return Counter(decision(make(rng), **settings) for rng in rngs)


def decision_row(world, draws):
    counts = decisions(world, draws)
    return {each: f"{counts[each] / draws:.0%}" for each in ("asks", "pass", "undecided", "fail")}


if __name__ == "__main__":
    run(Table("Simulation", WORLDS, decision_row), draws=100)
