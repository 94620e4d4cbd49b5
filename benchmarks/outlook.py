"""Simulated judges: the outlook, its calibration, and the search for the worst segment."""

from collections import Counter
from itertools import product

import numpy as np
import pandas as pd

import judgecal
from benchmarks import worlds
from benchmarks.tables import Table, run

JUDGES = {
    "good": ((0.7,), 0.95, 0.08),
    "lenient": ((0.65,), 0.97, 0.6),
    "strict": ((0.7,), 0.65, 0.05),
    "noisy": ((0.7,), 0.7, 0.45),
    "good, 2 agents": ((0.7, 0.6), 0.95, 0.08),
    "good, 4 agents": ((0.7, 0.6, 0.65, 0.75), 0.95, 0.08),
    "lenient, 4 agents": ((0.7, 0.6, 0.65, 0.75), 0.97, 0.6),
    "tilted, 2 agents": ((0.6, 0.6), 0.95, (0.08, 0.6)),
}
"""The agents' true rates, s and f."""
SEGMENT_COLUMNS = ("topic", "language", "channel", "region", "tier")
CHANCE_BINS = (0, 0.195, 0.5, 0.805, 1)


def outlook(rng, rates, s, f, n_labels=40):
    tables = worlds.graded(rng, rates, s, f, n_tasks=400, n_labels=n_labels)
    return judgecal.audit(*tables, labels_drawn="random").judges[0].outlook


def readings(name, draws):
    """The share of draws with each reading."""
    rng = np.random.default_rng(0)
    found = (outlook(rng, *JUDGES[name]) for _ in range(draws))
    counts = Counter(each.reading if each else "none" for each in found)
    return {key: counts[key] / draws for key in ("promising", "open", "doubtful", "none")}


def random_judge(rng, n_agents):
    """Rates, s and f. With several agents, half of the judges are more lenient to some."""
    rates, s, f = rng.uniform(0.4, 0.8, n_agents), rng.uniform(0.65, 1), rng.uniform(0, 0.55)
    leniency = rng.normal(0, 0.15, n_agents) * (n_agents > 1 and rng.random() < 0.5)
    return rates, s, np.clip(f + leniency, 0, 1)


def meets_the_bar(rates, s, f):
    measured = rates * s + (1 - rates) * f
    gap, true_gap = np.subtract.outer(measured, measured), np.subtract.outer(rates, rates)
    tilt = gap - true_gap * np.add.outer(s - f, s - f) / 2
    is_fair = (np.minimum(abs(tilt), abs(gap - true_gap)) < 0.05).all()
    return is_fair and (s - f > 0.5).all() and (abs(measured - rates) < 0.1).all()


def calibration(n_agents, n_labels, draws):
    """For each range of the chance: its mean, and the share of the judges that meet the bar."""
    rng, rows = np.random.default_rng(0), []
    for _ in range(draws):
        judge = random_judge(rng, n_agents)
        if found := outlook(rng, *judge, n_labels):
            rows.append({"chance": found.chance, "met": meets_the_bar(*judge)})
    table = pd.DataFrame(rows)
    groups = table.groupby(pd.cut(table["chance"], CHANCE_BINS), observed=True)
    return groups.mean().assign(n=groups.size())


def segmented(rng, n_labels, error_in_segment, n_agents=1, by_verdict=False):
    """A judge that errs on 10% of tasks, but for one of the five values of one of five columns.

    With several agents, it errs on all of a task's outputs together.
    """
    columns = {name: rng.choice(list("vwxyz"), 1000) for name in SEGMENT_COLUMNS}
    errs = rng.random(1000) < np.where(columns["topic"] == "v", error_in_segment, 0.1)
    tasks = pd.DataFrame(columns | {"task": range(1000), "errs": errs})
    table = tasks.merge(pd.DataFrame({"agent": list("abcd")[:n_agents]}), how="cross")
    label = rng.random(len(table)) < 0.85
    table = table.assign(verdict=label ^ table.pop("errs"), label=label)
    labelled = worlds.draw_order(rng, table["task"]) < n_labels
    if by_verdict:
        labelled = table.groupby("verdict").sample(n_labels // 2, random_state=rng).index
    return worlds.split_tables(table, labelled)


def segment_findings(draws, n_labels, error_in_segment, **design):
    """The shares of draws in which any segment is named, and in which it is the planted one."""
    rng, found = np.random.default_rng(0), []
    drawn = "by-verdict" if design.get("by_verdict") else "random"
    for _ in range(draws):
        tables = segmented(rng, n_labels, error_in_segment, **design)
        if worst := judgecal.audit(*tables, labels_drawn=drawn).judges[0].worst_segment:
            found.append((worst.column, worst.segment))
    return len(found) / draws, found.count(("topic", "v")) / draws


SIZES = {f"{agents}, {labels}": (agents, labels) for agents, labels in product((1, 3), (40, 150))}
DESIGNS = {"at random": {}, "3 agents": {"n_agents": 3}, "by verdict": {"by_verdict": True}}
SEARCHES = {f"{n} labels, {name}": (n, DESIGNS[name]) for n, name in product((40, 200), DESIGNS)}


def reading_row(name, draws):
    shares = {reading: f"{share:.1%}" for reading, share in readings(name, draws).items()}
    return {"s, f": "{}, {}".format(*JUDGES[name][1:]), **shares}


def calibration_row(name, draws):
    """For each range of the chance: its mean, and the share that meet the bar."""
    table = calibration(*SIZES[name], 2 * draws)
    return {"Draws": 2 * draws} | {
        f"{row.Index.left:.0%} to {row.Index.right:.0%}": f"{row.chance:.0%}, {row.met:.0%}"
        for row in table.itertuples()
    }


def segment_row(name, draws):
    n_labels, design = SEARCHES[name]
    false_findings, _ = segment_findings(draws, n_labels, 0.1, **design)
    _, power = segment_findings(draws, n_labels, 0.4, **design)
    return {"Named with no cause": f"{false_findings:.1%}", "Named at 40% errors": f"{power:.0%}"}


if __name__ == "__main__":
    run(
        Table("Judge", JUDGES, reading_row),
        Table("Agents, labels", SIZES, calibration_row),
        Table("The worst segment", SEARCHES, segment_row),
        draws=300,
    )
