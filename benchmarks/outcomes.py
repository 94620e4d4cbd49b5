"""Simulated evaluations with categories, or with a judge and people on two scales."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.worlds import draw_order
from judgecal.analysis.demo import correlated_uniforms


@dataclass(frozen=True)
class Graded:
    """Agents `a` and `b` on the same tasks, of which the first `n_labels` are labelled.

    Attributes:
        labels: What people may give.
        shares: For each agent, the probability of each label.
        verdicts: What the judge may give.
        confusion: By label, the probability of each verdict.
    """

    labels: tuple
    shares: dict
    verdicts: tuple
    confusion: np.ndarray
    n_labels: int = 100
    n_tasks: int = 600
    n_judges: int = 1
    options: dict = field(default_factory=dict)
    audited = "judge0"

    def draw(self, rng):
        uniforms = correlated_uniforms(rng, (self.n_tasks, 2), 0.5)
        grade = _chosen(np.array([*self.shares.values()]), uniforms).ravel()
        task, agent = np.indices(uniforms.shape).reshape(2, -1)
        ids = pd.DataFrame({"task": task, "agent": np.array([*self.shares])[agent]})
        verdicts = []
        for judge in range(self.n_judges):
            given = _chosen(self.confusion[grade], rng.random(len(grade)))
            verdicts.append(
                ids.assign(judge=f"judge{judge}", verdict=np.take(self.verdicts, given))
            )
        labels = ids.assign(label=np.take(self.labels, grade))
        return pd.concat(verdicts, ignore_index=True), labels[draw_order(rng, task) < self.n_labels]

    def truth(self):
        if self.labels == self.verdicts:
            return self._truth_of_classes()
        values = [{"fail": 0, "pass": 1}.get(label, label) for label in self.labels]
        a, b = (np.dot(shares, values) for shares in self.shares.values())
        return {("rate", "a"): a, ("rate", "b"): b, ("gap", "a", "b"): b - a}

    def _truth_of_classes(self):
        truth = {}
        for agent, shares in self.shares.items():
            joint = np.array(shares)[:, None] * self.confusion
            truth["agreement", agent] = joint.trace()
            for i, name in enumerate(self.labels):
                truth["rate", agent, name] = shares[i]
                truth["s", agent, name] = joint[i, i] / shares[i]
                truth["f", agent, name] = (joint[:, i].sum() - joint[i, i]) / (1 - shares[i])
        for name in self.labels:
            truth["gap", "a", "b", name] = truth["rate", "b", name] - truth["rate", "a", name]
        return truth


def _chosen(probabilities, uniforms):
    """For each uniform draw, the position that it picks from its row of probabilities."""
    return (uniforms[..., None] > np.cumsum(probabilities, axis=-1)[..., :-1]).sum(axis=-1)


def tenths(*means):
    """A judge on 0 to 1, in tenths, with one mean for each label."""
    probabilities = stats.binom.pmf(np.arange(11), 10, np.array(means)[:, None])
    return tuple(np.arange(11) / 10), probabilities


THREE = ("fail", "partial", "pass")
MUDDLES_THE_MIDDLE = np.array([[0.8, 0.15, 0.05], [0.15, 0.5, 0.35], [0.02, 0.08, 0.9]])
STARS = {"a": (0.1, 0.15, 0.25, 0.3, 0.2), "b": (0.03, 0.05, 0.12, 0.3, 0.5)}
USUAL = {"a": (0.25, 0.25, 0.5), "b": (0.15, 0.2, 0.65)}
RARE = {"a": (0.03, 0.12, 0.85), "b": (0.06, 0.06, 0.88)}
LENIENT = tenths(0.35, 0.6, 0.8, 0.9, 0.95)

OTHER_OUTCOMES = {
    "three categories, 100 labels": Graded(THREE, USUAL, THREE, MUDDLES_THE_MIDDLE),
    "a class of 3%, 100 labels": Graded(THREE, RARE, THREE, MUDDLES_THE_MIDDLE),
    "three categories, three judges, 100 labels": Graded(
        THREE, USUAL, THREE, MUDDLES_THE_MIDDLE, n_judges=3
    ),
    "0 to 1 against 1 to 5, 100 labels": Graded((1, 2, 3, 4, 5), STARS, *LENIENT),
    "0 to 1 against 1 to 5, 25 labels": Graded((1, 2, 3, 4, 5), STARS, *LENIENT, n_labels=25),
    "0 to 1 against pass/fail, 100 labels": Graded(
        ("fail", "pass"), {"a": (0.3, 0.7), "b": (0.08, 0.92)}, *tenths(0.45, 0.85)
    ),
}
