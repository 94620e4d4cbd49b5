"""The squared error of all gaps against the fully labelled answer, with 60 labels an agent.

It needs cje-eval and ppi-python.
"""

from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd

import judgecal
from benchmarks import peers, real
from benchmarks.scenarios import separate
from benchmarks.tables import Table, run
from judgecal.ingest.tables import read_table
from judgecal.io.sheets import decode_keys

LABELS = 60


@cache
def population(name):
    """The tasks on which every agent has a label; the best single judge; and the true gaps."""
    verdicts, labels = real.read(name, "verdicts"), real.read(name, "labels")
    whole = labels.groupby("task")["agent"].transform("size") == labels["agent"].nunique()
    labels = labels[whole].reset_index(drop=True)
    verdicts = verdicts[verdicts["task"].isin(labels["task"])]
    best = max(judgecal.audit(verdicts, labels).judges, key=lambda judge: judge.agreement.value)
    return verdicts, labels, best.judge, people_alone(labels)


def people_alone(labels):
    rates = (labels["label"] == "pass").groupby(labels["agent"]).mean()
    return {(a, b): (rates[b] - rates[a],) for a, b in combinations(rates.index, 2)}


def filled(sheet, labels):
    """The sheet with the data set's labels written in, and the same labels as a plain table."""
    known = labels.set_index(["task", "agent"])["label"].to_dict()
    keys = decode_keys(read_table(sheet, "sheet"))
    words = [known[key.task, key.members[0][1]] for key in keys]
    rows = [(k.task, m[1], word) for k, word in zip(keys, words, strict=True) for m in k.members]
    return sheet.assign(label=words), pd.DataFrame(rows, columns=["task", "agent", "label"])


def one_draw(name, seed):
    verdicts, labels, judge, truth = population(name)
    rng, budget = np.random.default_rng(seed), LABELS * labels["agent"].nunique()
    apart = labels.iloc[separate(rng, labels, LABELS)]
    sheet, ours = filled(judgecal.sample(verdicts, budget=budget, rng=rng), labels)
    tools = {
        "people alone, separate rows": people_alone(apart),
        "ppi-python, separate rows": peers.ppi_separate(peers.joined(verdicts, apart, judge)),
        "people alone, our sample": people_alone(ours),
        "cje-eval, our sample": peers.cje_eval(peers.joined(verdicts, ours, judge)),
        "ppi-python, our sample": peers.ppi_paired(peers.joined(verdicts, ours, judge)),
        # With no texts, the balance test would reject a rare sheet.
        "judgecal": peers.ours(verdicts, sheet, labels_drawn="random"),
    }
    if (outputs := real.DATA / name / "outputs.jsonl").exists():
        sheet, _ = filled(
            judgecal.sample(verdicts, budget=budget, outputs=outputs, rng=rng), labels
        )
        tools["judgecal, identical outputs labelled once"] = peers.ours(verdicts, sheet)
    return {
        tool: np.mean([(gaps[p][0] - truth[p][0]) ** 2 for p in truth])
        for tool, gaps in tools.items()
    }


def error_rows(name, draws):
    errors = pd.DataFrame(one_draw(name, seed) for seed in range(draws)).mean()
    return {f"{name}: {tool}": {"Squared points": f"{1e4 * x:.1f}"} for tool, x in errors.items()}


if __name__ == "__main__":
    run(Table("Method", ["nq301", "devai"], error_rows), draws=200)
