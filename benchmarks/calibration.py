"""`calibrate` and `route` on the real sets, with 300 labels drawn and the rest hidden.

A promise holds if the judge decides nothing, or agrees with all the set's labels at least as often
as promised on what it decides. A set is small, so each draw's labels are a part of those. The
prices are assumed, in dollars for 1,000 outputs.
"""

from functools import partial

import numpy as np
import pandas as pd

import judgecal
from benchmarks import real
from benchmarks.tables import Table, repeat, run
from judgecal.ingest.datasets import read_dataset

N_LABELS = 300
CEBAB = {"categories": "Positive,Negative,unknown"}
SETS = {
    "nq301": (0.85, "gpt-4", {}),
    "llmbar": (0.90, "GPT-4", {}),
    "cebab/aspects": (0.90, "gemini_pro", CEBAB),
}
"""For each set: the promised agreement, the judge to draw by, and how to read it."""
PRICES = {
    "gemini_flash": 0.075,
    "llama-31": 0.1,
    "mistral-v03": 0.1,
    "gpt-4o-mini": 0.15,
    "gemini_pro": 1.25,
    "gpt-4o": 2.5,
}


def tables(name, options):
    """A set's verdicts on its labelled outputs, their ids, and one label for each output."""
    verdicts, votes = real.read(name, "verdicts"), real.read(name, "labels")
    data = read_dataset(verdicts, votes, options)
    ids = [column for column in ("task", "agent", "agent_a", "agent_b") if column in verdicts]
    labels = votes.drop_duplicates(ids).drop(columns="annotator")
    if categories := data.labels.outcome.categories:  # The most common vote.
        merged = [categories[int(code)] for code in data.labels.merged]
        labels["label"] = labels["task"].map(
            dict(zip(data.items.task.texts(), merged, strict=True))
        )
    return verdicts.merge(labels[ids]), ids, labels


def draw(rng, how, verdicts, ids, labels, judge):
    """The verdicts to calibrate on, some of their labels, and the options that declare the draw."""
    if how == "by verdict":
        said = labels.merge(verdicts[verdicts["judge"] == judge].drop_duplicates(ids), on=ids)
        strata = [labels.iloc[rows] for rows in said.groupby("verdict").indices.values()]
        share = N_LABELS // sum(len(each) > 20 for each in strata)
        drawn = pd.concat(each.sample(min(share, len(each)), random_state=rng) for each in strata)
        return verdicts, drawn, {"drawn_by": judge}
    if how == "clustered":  # Whole questions, or else groups of five neighbouring tasks.
        tasks = np.sort(labels["task"].unique())
        per_cluster = 1 if len(tasks) < len(labels) else 5
        cluster = pd.Series(np.arange(len(tasks)) // per_cluster, tasks)
        n = round(N_LABELS / len(labels) * cluster.nunique())
        chosen = labels["task"].map(cluster).isin(rng.choice(cluster.unique(), n, replace=False))
        verdicts = verdicts.assign(cluster=verdicts["task"].map(cluster))
        return verdicts, labels[chosen], {"labels_drawn": "random"}
    if how == "useless judges":
        shuffled = verdicts.groupby("judge")["verdict"].transform(rng.permutation)
        verdicts = verdicts.assign(verdict=shuffled)
    return verdicts, labels.sample(N_LABELS, random_state=rng), {"labels_drawn": "random"}


def promise_row(name, draws):
    """For each way of drawing: the mean share decided alone, and how often the promise holds."""
    target, judge, options = SETS[name]
    verdicts, ids, labels = tables(name, options)
    options = options or {"higher_is": {"verdict": "better", "label": "better"}}

    def trial(how, rng):
        judged, drawn, declared = draw(rng, how, verdicts, ids, labels, judge)
        calibration = judgecal.calibrate(judged, drawn, min_agreement=target, **options, **declared)
        routed = judgecal.route(calibration, judged).merge(labels, on=ids)
        decided = routed[routed["route"] == "judge"]
        holds = decided.empty or (decided["verdict"] == decided["label"]).mean() >= target
        return len(decided) / len(routed), holds

    cells = {"Promise": f"{target:.0%}"}
    for how in ("random", "clustered", "by verdict", "useless judges"):
        decided, held = np.mean(repeat(partial(trial, how), draws), axis=0)
        cells[how.capitalize()] = f"{decided:.0%} ({held:.0%})"
    return cells


def budget_row(name, draws):
    """The set-up that is chosen within a third of one judge's price, against that judge."""
    verdicts, ids, labels = tables("cebab/aspects", CEBAB)

    def trial(rng):
        drawn = labels.sample(N_LABELS, random_state=rng)
        calibration = judgecal.calibrate(
            verdicts, drawn, max_cost=PRICES[name] / 3, cost=PRICES, labels_drawn="random", **CEBAB
        )
        hidden, routed = labels.drop(drawn.index), judgecal.route(calibration, verdicts)
        agreement = [
            each.merge(hidden, on=ids).eval("verdict == label").mean()
            for each in (routed, verdicts[verdicts["judge"] == name])
        ]
        return routed["judge_cost"].mean() * 1000, calibration.agreement.value, *agreement

    cost, quoted, chosen, rival = np.array(repeat(trial, draws)).T
    return {
        "Cost": f"${cost.mean():.2f}",
        "Quoted agreement": f"{quoted.mean():.1%}",
        "On hidden labels": f"{chosen.mean():.1%}",
        "That judge's": f"{rival.mean():.1%}",
        "Within 2 points": f"{np.mean(rival - chosen <= 0.02):.0%}",
    }


if __name__ == "__main__":
    run(
        Table("Share decided (promise held)", SETS, promise_row),
        Table("A third of the price of", ["gemini_pro"], budget_row),
        draws=50,
    )
