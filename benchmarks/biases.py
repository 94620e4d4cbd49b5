"""Simulated judges with one planted bias or none, and how often the audit names a cause."""

from functools import partial

import numpy as np
import pandas as pd

import judgecal
from benchmarks.tables import Table, run, share
from benchmarks.worlds import draw_order
from judgecal.analysis.demo import correlated_uniforms

AGENTS = ["claude-x", "gpt-9", "llama-9", "qwen-9"]
RATES = np.array([0.60, 0.55, 0.65, 0.50])
TILT = 0.10


def single(rng, bias=None, n_labels=300, longer_is_better=False, noise=0.0, n_tasks=1000):
    """The judge `claude-judge` may favour claude-x, which is of its family and twice as long."""
    shape = (n_tasks, len(AGENTS))
    truth = correlated_uniforms(rng, shape, 0.5) < RATES
    first = np.arange(len(AGENTS)) == 0
    doublings = first + rng.normal(0, 0.8, shape) + longer_is_better * (truth - RATES)
    lift = {"length": TILT * (doublings - 0.5), "family": TILT * first, None: 0}[bias]
    task, agent = np.indices(shape).reshape(2, -1)
    ids = {"task": task, "agent": np.array(AGENTS)[agent]}
    table = pd.DataFrame(ids | {"length": 200 * 2 ** doublings.ravel(), "topic": task % 4})
    verdicts = pd.concat(
        table.assign(judge=judge, verdict=(rng.random(shape) < 0.12 + 0.72 * truth + push).ravel())
        for judge, push in {"claude-judge": lift, "mistral-judge": 0}.items()
    )
    labels = pd.DataFrame(ids | {"label": (truth ^ (rng.random(shape) < noise)).ravel()})
    return verdicts, labels[draw_order(rng, task) < n_labels]


def pairs(rng, bias=None, n_labels=300, strengths=(0.0, 0.3), n_tasks=600):
    """Every pair of agents in both orders. Longer answers really are better."""
    quality = rng.normal(size=(n_tasks, len(strengths))) + strengths
    length = 200 * 2 ** (0.3 * quality + rng.normal(0, 0.6, quality.shape))
    is_drawn = rng.permutation(n_tasks) < n_labels
    verdicts, labels = [], []
    for a, b in zip(*np.triu_indices(len(strengths), 1), strict=True):
        b_wins = quality[:, b] > quality[:, a]
        ids = pd.DataFrame({"task": range(n_tasks), "agent_a": f"m{a:02d}", "agent_b": f"m{b:02d}"})
        labels.append(ids.assign(label=np.where(b_wins, "b", "a"))[is_drawn])
        for order, to_b in {"ab": -1, "ba": 1}.items():
            chance = 0.15 + 0.7 * b_wins + (bias == "position") * to_b * TILT / 2
            verdict = np.where(rng.random(n_tasks) < chance, "b", "a")
            lengths = {"length_a": length[:, a].round(), "length_b": length[:, b].round()}
            verdicts.append(
                ids.assign(judge="claude-judge", order=order, verdict=verdict, **lengths)
            )
    return pd.concat(verdicts), pd.concat(labels)


def findings(audit):
    """The names of all the biases that the audit finds in claude-judge."""
    judge = audit.judge("claude-judge")
    found = {cause.cause for cause in judge.causes if cause.finding == "found"}
    if any(gap.against_average for part in audit.slices for gap in part.gaps):
        found.add("segment")
    if judge.stretch and judge.stretch.factor.above(1) and not judge.stretch.could_be_noise:
        found.add("stretch")
    return found | ({"tilted"} if judge.status == "tilted" else set())


PLANTED = {
    "length": partial(single, bias="length"),
    "family": partial(single, bias="family", n_labels=500),
    "position": partial(pairs, bias="position"),
}
CLEAN = {
    "clean": single,
    "clean, longer is better": partial(single, longer_is_better=True),
    "clean, longer is better, 10% of labels wrong": partial(
        single, longer_is_better=True, noise=0.1
    ),
    "clean, pairs": pairs,
}


def share_found(name, draws):
    """How often the planted bias is named or, for a clean judge, anything at all."""

    def is_found(rng):
        verdicts, labels = (PLANTED | CLEAN)[name](rng)
        by = "topic" if "topic" in verdicts else None
        found = findings(judgecal.audit(verdicts, labels, by=by))
        return name in found if name in PLANTED else bool(found)

    return share(is_found, draws)


def rank_ranges(kind, rng):
    """For six close agents: whether every range holds its true rank, and their mean width."""
    if kind == "pairwise":
        tables = pairs(rng, n_labels=40, strengths=-0.02 * np.arange(6), n_tasks=200)
    else:
        truth = rng.normal(size=(200, 1)) + rng.normal(size=(200, 6)) - 0.02 * np.arange(6)
        seen = truth + rng.normal(0, 0.7, truth.shape) + 0.1 * np.arange(6)
        verdict, label = (
            (x > 0 if kind == "pass_fail" else (x + 3).round().clip(1, 5)).ravel()
            for x in (seen, truth)
        )
        task, agent = np.indices(truth.shape).reshape(2, -1)
        ids = pd.DataFrame({"task": task, "agent": [f"m{i:02d}" for i in agent]})
        tables = ids.assign(verdict=verdict), ids.assign(label=label)[draw_order(rng, task) < 40]
    ranking = judgecal.audit(*tables).ranking
    held = all(rank.best <= int(rank.agent[1:]) + 1 <= rank.worst for rank in ranking)
    return held, np.mean([rank.worst - rank.best for rank in ranking])


KINDS = ["pass_fail", "pairwise", "score"]


def cause_row(name, draws):
    return {"Found": f"{share_found(name, draws):.1%}"}


def ranks_row(kind, draws):
    return {"All rank ranges hold": f"{share(lambda rng: rank_ranges(kind, rng)[0], draws):.1%}"}


if __name__ == "__main__":
    run(
        Table("Planted bias", PLANTED, cause_row),
        Table("Judge with no bias", CLEAN, cause_row),
        Table("Six close agents", KINDS, ranks_row),
        draws=400,
    )
