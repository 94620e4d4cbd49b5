"""Speed and memory of the analyses, as ratios measured in one run.

Usage: python -m benchmarks.speed [NAME…]. `against_cje` needs cje-eval.
"""

import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import pandas as pd

import judgecal
from benchmarks import biases, peers
from benchmarks.process import measure, read_only
from benchmarks.scenarios import Simulated, same_tasks
from judgecal.analysis.simulate import simulate


def tables(n_rows, n_labels):
    scenario = Simulated(n_tasks=n_rows // 2, n_labels=n_labels, choose=same_tasks)
    return scenario.draw(np.random.default_rng(0))


def seconds(call, repeats):
    return min(timeit.repeat(call, number=1, repeat=repeats))


def write(table, path):
    """Save a table with its rows shuffled, and pass/fail in words."""
    words = {1.0: "pass", 0.0: "fail"}
    table.sample(frac=1, random_state=0).replace({"verdict": words, "label": words}).to_csv(
        path, index=False
    )
    return path


def small_call(folder):
    verdicts, labels = tables(600, 60)
    print(f"600 rows: {1000 * seconds(lambda: judgecal.audit(verdicts, labels), 50):.1f} ms a call")


def against_cje(folder):
    verdicts, labels = tables(40_000, 500)
    records = peers.cje_records(peers.joined(verdicts, labels, "judge"))
    calls = {
        lambda: judgecal.audit(verdicts, labels): 10,
        lambda: peers.cje_from_records(records): 1,
    }
    # Taking turns gives both the same share of a busy machine's quiet moments.
    ours, theirs = np.min([[seconds(*call) for call in calls.items()] for _ in range(4)], axis=0)
    print(f"40,000 rows: {ours:.3f} s; cje-eval {theirs:.1f} s; {theirs / ours:.0f} times as fast")


def million_rows(folder):
    figures = {}
    for n_rows in (100_000, 1_000_000):
        verdicts, labels = tables(n_rows, 1000)
        paths = write(verdicts, folder / "verdicts.csv"), write(labels, folder / "labels.csv")
        figures[n_rows] = measure("-m", "judgecal", "audit", *paths)
    (time, memory, _), (small_time, small_memory, _) = figures[1_000_000], figures[100_000]
    reading = read_only(paths[0])[0]
    print(
        f"1,000,000 rows: {time:.2f} s and {memory:.0f} MB; {time / reading:.1f} times read_csv; "
        f"{time / small_time:.1f} times the time and {memory / small_memory:.1f} times the memory "
        "of 100,000 rows"
    )


def thirty_agents(folder):
    rng, agents = np.random.default_rng(0), [f"m{i:02d}" for i in range(30)]
    judges = {judge: dict.fromkeys(agents, (0.9, 0.15)) for judge in "xyz"}
    outputs = simulate(rng, dict(zip(agents, np.linspace(0.4, 0.8, 30), strict=True)), judges, 2000)
    labels = outputs.iloc[: 100 * 30, :2].assign(label=outputs["truth"])
    single = outputs.melt(["task", "agent"], [*judges], "judge", "verdict"), labels
    verdicts, labels = biases.pairs(rng, None, 20, np.linspace(0, 1, 30), 2000)
    verdicts = verdicts[verdicts["order"] == "ab"].iloc[:, :6]
    paired = pd.concat(verdicts.assign(judge=judge) for judge in judges), labels
    for kind, (verdicts, labels) in {"pass/fail": single, "pairwise": paired}.items():
        paths = write(verdicts, folder / "verdicts.csv"), write(labels, folder / "labels.csv")
        time, memory, _ = measure("-m", "judgecal", "audit", *paths, repeats=2)
        print(
            f"30 agents, 3 judges, 2,000 tasks, {kind}: {time:.1f} s and {memory:.0f} MB; "
            f"{time / read_only(paths[0])[0]:.1f} times read_csv"
        )


def large_comparison(folder):
    verdicts, _ = Simulated(n_tasks=100_000, n_runs=5).draw(np.random.default_rng(0))
    time, memory, _ = measure(
        "-m", "judgecal", "compare", write(verdicts, folder / "v.csv"), repeats=1
    )
    print(f"compare on 100,000 tasks × 5 runs: {time:.1f} s and {memory:.0f} MB")


BENCHMARKS = [large_comparison, small_call, against_cje, million_rows, thirty_agents]

if __name__ == "__main__":
    for benchmark in BENCHMARKS:
        if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                benchmark(Path(scratch))
