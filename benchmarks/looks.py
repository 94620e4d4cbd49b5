"""Planned looks and additions to a sheet.

Reading a sheet takes far longer than its estimate, so each table is read once, and a look takes the
labels of its first tasks. tests/analysis/test_looks.py checks that a sheet gives the same gaps.
"""

from dataclasses import replace
from functools import cache
from itertools import combinations
from math import ceil

import numpy as np
import pandas as pd

import judgecal
from benchmarks import real
from benchmarks.tables import Table, repeat, run
from judgecal.analysis.compare.paired_gap import paired_gap
from judgecal.ingest.datasets import read_dataset
from judgecal.stats.sequential import look_level

MARGIN = 0.05
SIX_LOOKS = (30, 60, 90, 120, 150, 180)
"""The tasks at each look, for a budget of 360 labels on two agents."""
TEN_ADDITIONS = tuple(range(50, 551, 50))


def simulated(rng, gap, n_tasks=1000):
    """A at 70% and B at `gap` more, and a judge with s = 0.9 and f = 0.2. `label` is the truth."""
    label = rng.random(2 * n_tasks) < np.repeat([0.7, 0.7 + gap], n_tasks)
    verdict = rng.random(2 * n_tasks) < np.where(label, 0.9, 0.2)
    return pd.DataFrame(
        {
            "task": np.tile(np.arange(n_tasks), 2).astype(str),
            "agent": np.repeat(["A", "B"], n_tasks),
            "verdict": np.where(verdict, "pass", "fail"),
            "label": np.where(label, "pass", "fail"),
        }
    )


def real_pairs(name, judge):
    """Each pair of a set's agents on the tasks labelled for both, with the people's gap."""
    verdicts, labels = (real.read(name, each).replace("", None) for each in ("verdicts", "labels"))
    if judge:
        verdicts = verdicts[verdicts["judge"] == judge]
    ids = [each for each in ("task", "agent", "cluster", "verdict") if each in verdicts]
    table = verdicts[ids].merge(labels[["task", "agent", "label"]].dropna())
    passed = table.assign(passed=table["label"].str.lower() == "pass")
    by_task = passed.pivot(index="task", columns="agent", values="passed")
    for pair in combinations(by_task.columns, 2):
        both = by_task[list(pair)].dropna().astype(float)
        truth = table[table["agent"].isin(pair) & table["task"].isin(both.index)]
        yield truth, abs(both[pair[1]].mean() - both[pair[0]].mean())


@cache
def level(sizes, n_planned):
    return look_level([size / n_planned for size in sizes], 0.95)


class Trial:
    """Two agents whose tasks are labelled in some order, by default that of the table."""

    def __init__(self, truth, order=None):
        self.data = read_dataset(truth, None, {})
        order = truth["task"].unique() if order is None else order
        tasks = self.data.items.task.take(self.data.labels.item).texts()
        self.position = pd.Index(order).get_indexer(tasks)

    def gap(self, n_tasks, confidence, for_margin=False):
        labels = self.data.labels.select((self.position >= 0) & (self.position < n_tasks))
        data = replace(self.data, labels=labels)
        paired = paired_gap(data, (0, 1), None, {"labels_drawn": "random"}, confidence)
        return paired.estimate(confidence, for_margin=for_margin)

    def gaps(self, sizes, n_planned, for_margin=False):
        for k, size in enumerate(sizes, 1):
            yield self.gap(size, level(sizes[:k], n_planned), for_margin)

    def passes(self, sizes, n_planned):
        return any(gap.above(-MARGIN) for gap in self.gaps(sizes, n_planned, for_margin=True))

    def passes_when_aimed(self, n_first=100, n_additions=3):
        """Each addition is as large as the gap so far suggests that a pass needs."""
        sizes = (n_first,)
        for _ in range(n_additions + 1):
            gap = self.gap(sizes[-1], level(sizes, n_first), for_margin=True)
            if gap.above(-MARGIN):
                return True
            growth = ((gap.value - gap.low) / max(gap.value + MARGIN, 0.01)) ** 2
            sizes += (sizes[-1] + 10 * int(np.clip(sizes[-1] * (growth - 1) / 10, 1, 30)),)
        return False

    def decisions(self):
        """The first look that shows a gap, or 0; whether the last does; whether one look would."""
        shown = [bool(gap.side) for gap in self.gaps(SIX_LOOKS, SIX_LOOKS[-1])]
        first = shown.index(True) + 1 if any(shown) else 0
        return first, shown[-1], bool(self.gap(SIX_LOOKS[-1], 0.95).side)


def summary(decisions):
    first, at_last, with_one_look = np.array(decisions, float).T
    return {
        "Draws": len(first),
        "Budget used": f"{np.where(first, first / len(SIX_LOOKS), 1).mean():.0%}",
        "Decided at some look": f"{(first > 0).mean():.1%}",
        "At the last look alone": f"{at_last.mean():.1%}",
        "With one look": f"{with_one_look.mean():.1%}",
    }


SCHEDULES = {
    "Six looks": lambda trial: trial.passes(SIX_LOOKS, SIX_LOOKS[-1]),
    "100 labels, and ten additions of 100": lambda trial: trial.passes(TEN_ADDITIONS, 50),
    "200 labels, and three additions sized by the gap so far": Trial.passes_when_aimed,
}
GAPS = {"20 points apart": 0.2, "10 points apart": 0.1}
REAL_SETS = {"nq301": ("gpt-4", 2), "devai": (None, 30)}
"""For each set: its judge, and the draws of each pair of agents for every 1,000 simulated ones."""


def false_pass_row(name, draws):
    passes = repeat(lambda rng: SCHEDULES[name](Trial(simulated(rng, -MARGIN))), draws)
    return {"Passes": f"{np.mean(passes):.1%}"}


def simulated_row(name, draws):
    return summary(repeat(lambda rng: Trial(simulated(rng, -GAPS[name])).decisions(), draws))


def real_rows(name, draws):
    rng, (judge, repeats) = np.random.default_rng(0), REAL_SETS[name]
    by_size = {"10 or more": [], "under 10": []}
    for truth, gap in real_pairs(name, judge):
        for _ in range(ceil(repeats * draws / 1000)):
            sheet = judgecal.sample(truth.drop(columns="label"), budget=360, rng=rng)
            trial = Trial(truth, sheet["task"].unique())
            by_size["under 10" if gap < 0.1 else "10 or more"].append(trial.decisions())
    return {f"{name}, {size} points apart": summary(found) for size, found in by_size.items()}


if __name__ == "__main__":
    run(
        Table("A candidate worse by the margin", SCHEDULES, false_pass_row),
        Table("Simulated agents", GAPS, simulated_row),
        Table("Real agents", REAL_SETS, real_rows),
        draws=1000,
    )
