"""Choosing and tuning a judge, on simulated labels."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import norm

import judgecal
from benchmarks.tables import Table, check_interval, repeat, run
from judgecal.stats.intervals import COEFFICIENT
from judgecal.stats.reliability import krippendorffs_alpha


def judges_who_agree(rng, shares, n_labels):
    """One product, with a judge for each share of agreement, whose errors are independent."""
    label = rng.random(n_labels) < 0.6
    tables = (
        pd.DataFrame(
            {"task": range(n_labels), "judge": f"j{i}", "label": label}
            | {"verdict": label ^ (rng.random(n_labels) > share)}
        )
        for i, share in enumerate(shares)
    )
    return judgecal.audit(pd.concat(tables), labels_drawn="random").side_by_side


class Claim(NamedTuple):
    """Whether a claim is true and, if it is about an interval, its width. Or the means of these."""

    true: float
    width: float = np.nan


def holds(estimate, truth):
    return Claim(*check_interval(estimate, truth))


def equal_judges(rng, n_judges, n_labels):
    choice = judges_who_agree(rng, [0.85] * n_judges, n_labels)
    name = f"{n_judges} equal judges, {n_labels} labels"
    return {
        f"{name}: one is called better": Claim(any(each.shown_worse for each in choice.others)),
        f"{name}: the winner's interval holds": holds(choice.agreement, 0.85),
    }


def ten_equal(rng):
    return equal_judges(rng, 10, 100)


def two_equal(rng):
    return equal_judges(rng, 2, 300)


def three_unequal(rng):
    choice = judges_who_agree(rng, [0.85, 0.95, 0.83], 300)
    return {
        "85%, 95% and 83%, 300 labels: the best is recommended": Claim(choice.recommended == "j1")
    }


def pass_mark(rng):
    """Scores lie 1.5 or 3 standard deviations higher where the label is a pass."""
    found = {}
    for n, lead in [(30, 1.5), (60, 1.5), (200, 1.5), (60, 3)]:
        label = rng.random(n) < 0.5
        score = norm.cdf(rng.normal(lead * (label - 0.5)))
        table = pd.DataFrame({"task": range(n), "verdict": score, "label": label})
        [judge] = judgecal.audit(table, pass_at="auto", labels_drawn="random").judges
        cut = norm.ppf(judge.pass_at)
        truth = (norm.cdf(cut + lead / 2) + norm.sf(cut - lead / 2)) / 2
        name = f"a picked pass mark, {n} labels, {lead} deviations: agreement's interval holds"
        found[name] = holds(judge.agreement, truth)
    return found


def alpha(rng):
    """Each rater copies the truth with probability c and otherwise guesses, so that alpha is c²."""
    found = {}
    for n_items, n_raters, copies, steps in [(20, 2, 0.8, 2), (30, 3, 0.95, 3), (25, 2, 0.8, 5)]:
        item = np.arange(n_items).repeat(n_raters)
        truth, guess = rng.integers(steps, size=n_items)[item], rng.integers(steps, size=len(item))
        value = np.where(rng.random(len(item)) < copies, truth, guess) / (steps - 1)
        statistic = krippendorffs_alpha(item, value, item, interval=steps == 5)
        estimate = statistic.confidence_interval(0.95, COEFFICIENT)
        name = f"alpha of {copies**2:.2f}, {n_raters} raters, {n_items} outputs, {steps} grades"
        found[f"{name}: the interval holds"] = holds(estimate, copies**2)
    return found


SIMULATIONS = {
    each.__name__: each for each in (ten_equal, two_equal, three_unequal, pass_mark, alpha)
}


def summarise(simulation, draws):
    """For each of a simulation's claims, how often it is true, and its mean width."""
    results = repeat(simulation, draws)
    return {name: Claim(*np.mean([each[name] for each in results], axis=0)) for name in results[0]}


def shares(simulation, draws):
    """How often each of a simulation's claims is true."""
    return {name: claim.true for name, claim in summarise(simulation, draws).items()}


def claim_rows(name, draws):
    found = shares(SIMULATIONS[name], draws)
    return {claim: {"Share": f"{share:.1%}"} for claim, share in found.items()}


if __name__ == "__main__":
    run(Table("Simulation", SIMULATIONS, claim_rows), draws=1000)
