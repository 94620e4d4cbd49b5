"""Simulated evaluations that invite a false claim, for benchmarks/claims.py.

Each world is a function that takes a random generator and returns a table of verdicts and a table
of labels.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import judgecal


def outputs(rng, rates, s, f, n_tasks):
    """One table of verdicts and true labels, for independent agents. `f` may differ by agent."""
    shape = (len(rates), n_tasks)
    truth = rng.random(shape) < np.reshape(rates, (-1, 1))
    verdict = rng.random(shape) < np.where(truth, s, np.reshape(f, (-1, 1)))
    agent, task = np.indices(shape).reshape(2, -1)
    ids = {"task": task, "agent": np.array(list("abcd"))[agent]}
    return pd.DataFrame(ids | {"verdict": verdict.ravel(), "label": truth.ravel()})


def split_tables(table, labelled):
    """The verdicts, and the labels of some rows, if there are any."""
    labels = table.loc[labelled, ["task", "agent", "label"]]
    return table.drop(columns="label"), labels if len(labels) else None


def draw_order(rng, task):
    """Each task's place in a random order. Those with a place under n are a random sample of n."""
    return rng.permutation(np.max(task) + 1)[np.asarray(task)]


def with_noise(rng, labels, noise):
    """The labels, with this share of them flipped."""
    return labels.assign(label=labels["label"] ^ (rng.random(len(labels)) < noise))


def graded(rng, rates, s, f, n_tasks=1000, n_labels=60, noise=0.0, n_twice=0):
    """Labels on the same tasks, of which a share `noise` are wrong and some are given twice."""
    table = outputs(rng, rates, s, f, n_tasks)
    place = draw_order(rng, table["task"])
    verdicts, labels = split_tables(table, place < n_labels)
    if n_twice:
        second = labels[place[labels.index] < n_twice].assign(annotator="second")
        labels = pd.concat([labels.assign(annotator="first"), second])
    return verdicts, with_noise(rng, labels, noise) if noise else labels


def near_copy(rng, n_labels=60, worse_by=0.03, texts=False):
    """Agent b has the same verdicts as a, and is truly worse."""
    a = outputs(rng, (0.8,), 0.85, 0.3, 1000)
    broken = a["label"] & (rng.random(len(a)) < worse_by / 0.8)
    table = pd.concat([a, a.assign(agent="b", label=a["label"] & ~broken)], ignore_index=True)
    if texts:
        table["output"] = [f"Answer {task}" for task in table["task"]]
    return split_tables(table, draw_order(rng, table["task"]) < n_labels)


def costs(rng, runaway=1 / 200):
    """Runs cost about 1, and a few of b's cost 50."""
    table = outputs(rng, (1, 1), 1, 0, 200)
    ran_away = (table["agent"] == "b") & (rng.random(len(table)) < runaway)
    cost = np.where(ran_away, 50, rng.lognormal(0, 0.15, len(table)))
    return split_tables(table.assign(cost=cost), [])


def longer_is_better(rng):
    """A perfect judge. Good outputs are twice as long, and a tenth of the labels are wrong."""
    table = outputs(rng, (0.6,), 1, 0, 1000)
    table["length"] = 200 * 2 ** (table["label"] + rng.normal(0, 0.6, len(table)))
    verdicts, labels = split_tables(table, table.index)
    return verdicts, with_noise(rng, labels, 0.1)


def stronger_family(rng):
    """A perfect judge, whose family's agent is by far the best. A tenth of the labels are wrong."""
    table = outputs(rng, (0.85, 0.4, 0.4), 1, 0, 600)
    table["agent"] = table["agent"].map({"a": "claude-x", "b": "gpt-9", "c": "qwen-9"})
    verdicts, labels = split_tables(table, table.index)
    judges = [verdicts.assign(judge="claude-judge")]
    as_noisy_as_labels = with_noise(rng, table, 0.1)["label"]
    judges.append(verdicts.assign(judge="mistral-judge", verdict=as_noisy_as_labels))
    return pd.concat(judges), with_noise(rng, labels, 0.1)


def own_annotators(rng, rates, n_shared=0, by="agent"):
    """A harsh annotator, who fails a fifth of good outputs, labels agent b or half of the tasks.

    On `n_shared` tasks they also label the other annotator's outputs.
    """
    table = outputs(rng, rates, 0.9, 0.15, 1000)
    place = draw_order(rng, table["task"])
    verdicts, labels = split_tables(table, place < 200)
    is_harsh = labels["agent"] == "b" if by == "agent" else labels["task"] % 2 == 1
    labels = labels.assign(annotator=np.where(is_harsh, "harsh", "fair"))
    overlap = labels[~is_harsh & (place[labels.index] < n_shared)].assign(annotator="harsh")
    labels = pd.concat([labels, overlap])
    wrongly_failed = (labels["annotator"] == "harsh") & (rng.random(len(labels)) < 0.2)
    return verdicts, labels.assign(label=labels["label"] & ~wrongly_failed)


def grown_file(rng, added=0):
    """A sheet of 150 is drawn from 500 tasks, and then 1,500 harder ones are added."""
    first, later = outputs(rng, (0.8,), 0.9, 0.1, 500), outputs(rng, (0.4,), 0.9, 0.6, 1500)
    table = pd.concat([first, later.assign(task=later["task"] + 500)], ignore_index=True)
    verdicts, seed = table.drop(columns="label"), int(rng.integers(1 << 30))

    def filled(sheet):
        truth = table["label"].to_numpy()[sheet["task"].astype(int)]
        return pd.DataFrame(sheet).assign(label=np.where(truth, "pass", "fail"))

    sheet = filled(judgecal.sample(verdicts[:500], budget=150, rng=seed))
    if added:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "sheet.csv")
            sheet.to_csv(path, index=False)
            sheet = filled(judgecal.sample(verdicts, budget=added, add_to=path, rng=seed + 1))
    return verdicts, sheet


def disputed_only(rng):
    """Two judges, and labels only where they differ."""
    table = outputs(rng, (0.7,), 0.92, 0.2, 1000)
    other = rng.random(len(table)) < np.where(table["label"], 0.92, 0.2)
    verdicts, labels = split_tables(table, table["verdict"] != other)
    both = [verdicts.assign(judge="one"), verdicts.assign(judge="two", verdict=other)]
    return pd.concat(both), labels


def first_tasks(rng, rates, s, f, n_labels):
    """Labels on the first tasks, as when a policy names those as critical."""
    table = outputs(rng, rates, s, f, 1000)
    return split_tables(table, table["task"] < n_labels)


def top_rows(rng):
    """1,000 rows sorted by topic. The first 150 are labelled, and the judge is good only there.

    The true rate is 69%.
    """
    easy, hard = outputs(rng, (0.85,), 0.98, 0.03, 200), outputs(rng, (0.65,), 0.95, 0.65, 800)
    table = pd.concat([easy, hard], ignore_index=True)
    table = table.assign(task=table.index, topic=np.array(list("abcde"))[table.index // 200])
    return split_tables(table, table.index < 150)


def doubtful_rows(rng):
    """Only rows with a confidence under 0.7 are labelled. The judge errs mostly on those."""
    confidence = rng.uniform(0.6, 1, 600).round(3)
    truth = rng.random(600) < 0.7
    verdict = truth ^ (rng.random(600) > confidence)
    columns = {"task": range(600), "agent": "a", "verdict": verdict, "label": truth}
    return split_tables(pd.DataFrame(columns | {"judge_confidence": confidence}), confidence < 0.7)


def judges_fails(rng):
    """All of the judge's fails are labelled, and 20 of its passes. About half the labels pass."""
    table = outputs(rng, (0.85,), 0.92, 0.25, 600)
    passes = rng.choice(table.index[table["verdict"]], 20, replace=False)
    return split_tables(table, ~table["verdict"] | table.index.isin(passes))


def grown_without_a_sheet(rng):
    """100 random labels on 800 rows, after which 200 rows are added that the judge rates alike."""
    table = outputs(rng, (0.7,), 0.9, 0.15, 1000)
    return split_tables(table, rng.choice(800, 100, replace=False))


def many_columns(rng, unit):
    """Random labels in a file with clusters, three runs of a task, and columns of every kind.

    `unit` is what is drawn: clusters, tasks, or each agent's outputs at a rate of its own.
    """
    cluster = np.sort(rng.integers(60, size=300))
    topic = rng.choice(12, 60, p=0.6 ** np.arange(12) / (0.6 ** np.arange(12)).sum())
    quality = rng.beta(2, 1, 60)[cluster]
    task, agent, run = np.indices((300, 2, 3)).reshape(3, -1)
    truth = rng.random(len(task)) < quality[task]
    labelled = {
        "cluster": draw_order(rng, cluster[task]) < 12,
        "task": draw_order(rng, task) < 25,
        "output": rng.random(len(task)) < np.where(agent, 0.03, 0.2),
    }[unit]
    columns = {
        "task": task,
        "agent": np.array(["a", "b"])[agent],
        "run": run,
        "cluster": cluster[task],
        "verdict": truth ^ (rng.random(len(task)) < 0.1),
        "label": np.where(labelled, truth, np.nan),
        "topic": np.char.add("topic ", topic.astype(str))[cluster[task]],
        "cost": rng.lognormal(3 * quality[task]),
        "notes": np.where(labelled & ~truth, "wrong", ""),
        "reviewed": np.where(labelled, "yes", "no"),
    }
    return (pd.DataFrame(columns),)


def small_overlap(rng):
    """Two agents on 500 tasks each, of which they share 10."""
    table = outputs(rng, (0.7, 0.7), 0.9, 0.15, 500)
    table["task"] += 490 * (table["agent"] == "b")
    labelled = [rng.choice(rows, 100, replace=False) for rows in np.split(table.index, 2)]
    return split_tables(table, np.concatenate(labelled))
