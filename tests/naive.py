"""A slow twin of the estimator for pass/fail, which shares no code with it.

It follows the equations in the docstrings of stats/means.py and stats/variance.py.
It works on lists of rows, one pair at a time, and finds influences by numerical differentiation.
"""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

from scipy import stats

STEP = 1e-6


class Row(NamedTuple):
    task: int
    run: int
    verdict: int | None
    label: int | None


def kish(weights):
    weights = list(weights)
    return sum(weights) ** 2 / sum(w**2 for w in weights)


def by_task(values):
    totals = defaultdict(float)
    for row, value in values.items():
        totals[row.task] += value
    return totals


def squares(values):
    return sum(value**2 for value in values)


def small_sample_factor(weights):
    m, n = kish(by_task(weights).values()), kish(weights.values())
    return 1 if m < 1.5 else math.sqrt(m / (m - 1) * (n - 1) / n)


class Rate:
    """One agent's corrected rate, with all that its variance is made of."""

    def __init__(self, rows):
        runs = Counter(row.task for row in rows)
        self.weight = {row: 1 / runs[row.task] / len(runs) for row in rows}
        self.labelled = [row for row in rows if row.label is not None]
        self.strata = {row.verdict for row in rows}
        self.value = self.estimate(self.weight, self.weight)

        label_weight = {r: self.share(r.verdict) * self.within(r) for r in self.labelled}
        self.tasks = frozenset(row.task for row in self.labelled)
        self.dof = max(kish(by_task(label_weight).values()) - 1, 0.5)
        self.dof_all = max(len(runs) - 1, 0.5)
        self.influence = {
            task: small_sample_factor(self.weight) * self.derivative(task, of_shares=True)
            + small_sample_factor(label_weight) * self.derivative(task, of_shares=False)
            for task in runs
        }
        labelled_strata = {row.verdict for row in self.labelled}
        self.pseudo = sum(map(self.pseudo_rows, labelled_strata))
        self.bias = sum(self.share(stratum) / 2 for stratum in self.strata - labelled_strata)

    def share(self, stratum, weight=None):
        weight = weight or self.weight
        return sum(w for row, w in weight.items() if row.verdict == stratum) / sum(weight.values())

    def within(self, row, weight=None):
        weight = weight or self.weight
        return weight[row] / sum(weight[r] for r in self.labelled if r.verdict == row.verdict)

    def mean(self, stratum, weight=None):
        rows = [row for row in self.labelled if row.verdict == stratum]
        return sum(self.within(row, weight) * row.label for row in rows) if rows else 0.5

    def estimate(self, of_shares, of_labels):
        return sum(self.share(h, of_shares) * self.mean(h, of_labels) for h in self.strata)

    def derivative(self, task, of_shares):
        def moved(step):
            weight = {r: w * (1 + step * (r.task == task)) for r, w in self.weight.items()}
            return self.estimate(*((weight, self.weight) if of_shares else (self.weight, weight)))

        return (moved(STEP) - moved(-STEP)) / (2 * STEP)

    def residual(self, row):
        return row.label - self.mean(row.verdict)

    def pseudo_rows(self, stratum):
        within = {row: self.within(row) for row in self.labelled if row.verdict == stratum}
        terms = {row: v * self.residual(row) for row, v in within.items()}
        one_row, one_task = squares(within.values()), squares(by_task(within).values())
        clustered = squares(by_task(terms).values()) + one_task**2 / 2
        independent = squares(terms.values()) + one_task * one_row / 2
        weight = min(one_row * max(clustered / independent, 1), one_task)
        mean = self.mean(stratum)
        return (self.share(stratum) * weight) ** 2 * (mean**2 + (1 - mean) ** 2) / 2

    @property
    def se(self):
        return math.sqrt(squares(self.influence.values()) + self.pseudo)


def gap(baseline, candidate):
    """The corrected gap on the tasks that both ran: its value, 95% limits and standard error."""
    shared = {row.task for row in baseline} & {row.task for row in candidate}
    a, b = (Rate([row for row in rows if row.task in shared]) for rows in (baseline, candidate))
    influence = {task: b.influence[task] - a.influence[task] for task in shared}

    if a.tasks == b.tasks:
        parts = [(a.tasks, a.pseudo + b.pseudo, min(a.dof, b.dof))]
    else:
        first, second = sorted([a, b], key=lambda x: (round(x.dof, 9), sorted(x.tasks)))
        parts = [
            (first.tasks, first.pseudo, first.dof),
            (second.tasks - first.tasks, second.pseudo, second.dof),
        ]
    parts = [(squares(influence[t] for t in tasks), pseudo, dof) for tasks, pseudo, dof in parts]
    rest = squares(influence[task] for task in shared - a.tasks - b.tasks)

    total = rest + sum(observed + pseudo for observed, pseudo, _ in parts)
    unbiased = sum(observed * (1 + 2 / (dof + 1)) for observed, _, dof in parts)
    floored = rest + math.hypot(unbiased, sum(pseudo for _, pseudo, _ in parts))
    se = math.sqrt(min(total, floored))
    satterthwaite_sum = rest**2 / a.dof_all + sum(
        (observed + pseudo) ** 2 / dof for observed, pseudo, dof in parts
    )
    t, bias = stats.t.ppf(0.975, total**2 / satterthwaite_sum), a.bias + b.bias
    half_width = t * se + bias
    value = b.value - a.value
    return value, max(value - half_width, -1), min(value + half_width, 1), se
