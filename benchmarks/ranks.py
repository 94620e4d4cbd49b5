"""How often all rank ranges hold together on simulated comparisons, where few pairs met."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special, stats

import judgecal
from benchmarks.tables import Table, repeat, run

STRENGTHS = (4, 2.8, 1.4, 0)
FEW = ((0, 3), (1, 2), (2, 3))


@dataclass(frozen=True)
class Scenario:
    """Agents with these strengths, of which the pairs in `met` are compared on every task.

    Attributes:
        link: The probability of a win, from a difference in strength.
        tie_band: A comparison is a tie if its outcome falls within this distance of even.
        guess_rate: The share of comparisons on which the judge answers at random.
        n_labels: The labelled tasks. By default, all.
    """

    strengths: tuple[float, ...] = STRENGTHS
    met: tuple[tuple[int, int], ...] = FEW
    link: Callable = special.expit
    tie_band: float = 0.0
    guess_rate: float = 0.0
    n_tasks: int = 1000
    n_labels: int | None = None

    def draw(self, rng):
        pair, task = np.indices((len(self.met), self.n_tasks)).reshape(2, -1)
        a, b = np.array(self.met)[pair].T
        lead, luck = np.take(self.strengths, a) - np.take(self.strengths, b), rng.random(len(a))
        wins, no_loss = (luck < self.link(lead + side * self.tie_band) for side in (-1, 1))
        label = np.select([wins, no_loss], ["a", "tie"], "b")
        is_guess = rng.random(len(a)) < self.guess_rate
        names = np.array([f"m{i:02d}" for i in range(len(self.strengths))])
        ids = pd.DataFrame({"task": task, "agent_a": names[a], "agent_b": names[b]})
        return (
            ids.assign(verdict=np.where(is_guess, rng.choice(["a", "b"], len(a)), label)),
            ids.assign(label=label)[task < (self.n_labels or self.n_tasks)],
        )

    def ranking(self, rng):
        return judgecal.audit(*self.draw(rng), labels_drawn="random").ranking

    def holds(self, ranking):
        """Whether every range holds its agent's rank; among equals, each rank that they share."""
        best = stats.rankdata(np.negative(self.strengths), "min")
        worst = stats.rankdata(np.negative(self.strengths), "max")
        by_name = sorted(ranking, key=lambda rank: rank.agent)
        return all(r.best <= best[i] and worst[i] <= r.worst for i, r in enumerate(by_name))


def all_pairs(n):
    return tuple(combinations(range(n), 2))


RING = tuple((i, (i + 1) % 6) for i in range(6))
SCENARIOS = {
    "few pairs": Scenario(),
    "few pairs, a noisy judge, 100 labels": Scenario(guess_rate=0.3, n_labels=100),
    "probit": Scenario((2.4, 2.2, 1.1, 0), link=special.ndtr),
    "heavy tails": Scenario((6, 4, 2, 0), link=stats.cauchy.cdf),
    "many ties": Scenario(tie_band=2.5),
    "a pair that is won every time": Scenario((40, 2.8, 1.4, 0), n_tasks=200),
    "two groups that never met": Scenario((4, 3, 1, 0), ((0, 1), (2, 3)), n_tasks=200),
    "one opponent for all": Scenario(
        (2, 1, 1, 0), ((0, 3), (1, 3), (2, 3)), guess_rate=0.2, n_labels=300
    ),
    "equals in a ring": Scenario((0,) * 6, RING, guess_rate=0.2, n_tasks=200, n_labels=40),
    "equals, every pair": Scenario(
        (0,) * 4, all_pairs(4), guess_rate=0.2, n_tasks=200, n_labels=40
    ),
    "every pair": Scenario(met=all_pairs(4), n_tasks=200),
}


def coverage_and_width(name, draws):
    """The share of draws in which all ranges hold, and the mean number of ranks in a range."""
    scenario = SCENARIOS[name]
    rankings = repeat(scenario.ranking, draws)
    sizes = [rank.worst - rank.best + 1 for ranking in rankings for rank in ranking]
    return np.mean([scenario.holds(ranking) for ranking in rankings]), np.mean(sizes)


def ranks_row(name, draws):
    coverage, width = coverage_and_width(name, draws)
    return {"All ranges hold": f"{coverage:.1%}", "Ranks in a range": f"{width:.2f}"}


if __name__ == "__main__":
    run(Table("Scenario", SCENARIOS, ranks_row), draws=1000)
