"""Speed and memory of the analyses, as ratios measured in one run.

Usage: python -m benchmarks.speed [NAME…]. `against_cje` needs cje-eval.
"""

import json
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import judgecal
from benchmarks import biases, part_sampling, peers, real
from benchmarks.process import measure
from benchmarks.scenarios import Simulated, same_tasks
from judgecal.analysis.demo import simulate
from judgecal.ingest.datasets import read_dataset

READ_CSV = "import pandas, sys; pandas.read_csv(sys.argv[1])"
README_EXAMPLE = Path(__file__).parents[1] / "labels" / "simulated" / "answers.csv"
TURNS = 5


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


def against(baseline, *arguments):
    """A command's seconds and megabytes, and its time over that of Python with `baseline`."""
    commands = ("-m", "judgecal", *arguments), baseline
    # Taking turns gives both the same share of a busy machine's quiet moments.
    turns = [[measure(*command, repeats=1) for command in commands] for _ in range(TURNS)]
    (time, memory, _), (baseline_time, _, _) = np.min(turns, axis=0)
    return time, memory, time / baseline_time


def audit_against(baseline, folder, verdicts, labels):
    paths = write(verdicts, folder / "verdicts.csv"), write(labels, folder / "labels.csv")
    return against(("-c", baseline, paths[0]), "audit", *paths)


def readme_audit(folder):
    time, _, ratio = against(("-c", "import pandas"), "audit", README_EXAMPLE)
    print(f"The README's audit: {time:.2f} s; {ratio:.2f} times importing pandas")


def long_texts(folder):
    rng, (verdicts, labels) = np.random.default_rng(0), tables(100_000, 500)
    vocabulary = np.array([f"word{i}" for i in range(1000)])
    passages = [" ".join(rng.choice(vocabulary, 255)) for _ in range(1000)]
    verdicts["output"] = [f"{i} {passages[i % 1000]}" for i in range(len(verdicts))]
    paths = write(verdicts, folder / "verdicts.csv"), write(labels, folder / "labels.csv")
    baseline, candidate = sorted(verdicts["agent"].unique())
    policy = {"baseline": baseline, "candidate": candidate, "planned": {"tasks": 50_000}}
    (folder / "policy.yaml").write_text(json.dumps(policy | {"rules": {"gap": {"margin": "30%"}}}))
    commands = {
        "audit": paths,
        "compare": (*paths, "--baseline", baseline),
        "sample": (paths[0], "--budget", 200, "-o", folder / "sheet.csv"),
        "gate": (folder / "policy.yaml", *paths),
    }
    for name, arguments in commands.items():
        time, memory, ratio = against(("-c", READ_CSV, paths[0]), name, *arguments)
        print(
            f"{name} on 100,000 rows with 2 KB texts: {time:.1f} s and {memory:.0f} MB; "
            f"{ratio:.1f} times read_csv"
        )


def million_rows(folder):
    small_time, small_memory, _ = audit_against(READ_CSV, folder, *tables(100_000, 1000))
    time, memory, ratio = audit_against(READ_CSV, folder, *tables(1_000_000, 1000))
    print(
        f"1,000,000 rows: {time:.2f} s and {memory:.0f} MB; {ratio:.1f} times read_csv; "
        f"{time / small_time:.1f} times the time and {memory / small_memory:.1f} times the memory "
        "of 100,000 rows"
    )


def many_agents(folder):
    rng, agents = np.random.default_rng(0), [f"m{i:03d}" for i in range(200)]
    rates = dict(zip(agents, np.linspace(0.4, 0.8, 200), strict=True))
    outputs = simulate(rng, rates, {"verdict": dict.fromkeys(agents, (0.9, 0.15))}, 500)
    labels = real.keep_tasks(rng, outputs.iloc[:, :2].assign(label=outputs["truth"]), 100)
    verdicts = outputs[["task", "agent", "verdict"]]
    time, memory, ratio = audit_against("import pandas", folder, verdicts, labels)
    print(f"200 agents, 500 tasks: {time:.1f} s and {memory:.0f} MB; {ratio:.1f} times import")


def thirty_agents(folder):
    rng, agents = np.random.default_rng(0), [f"m{i:02d}" for i in range(30)]
    judges = {judge: dict.fromkeys(agents, (0.9, 0.15)) for judge in "xyz"}
    outputs = simulate(rng, dict(zip(agents, np.linspace(0.4, 0.8, 30), strict=True)), judges, 2000)
    labels = real.keep_tasks(rng, outputs.iloc[:, :2].assign(label=outputs["truth"]), 100)
    single = outputs.melt(["task", "agent"], [*judges], "judge", "verdict"), labels
    verdicts, labels = biases.pairs(rng, None, 20, np.linspace(0, 1, 30), 2000)
    verdicts = verdicts[verdicts["order"] == "ab"].iloc[:, :6]
    paired = pd.concat(verdicts.assign(judge=judge) for judge in judges), labels
    for kind, (verdicts, labels) in {"pass/fail": single, "pairwise": paired}.items():
        time, memory, ratio = audit_against(READ_CSV, folder, verdicts, labels)
        print(
            f"30 agents, 3 judges, 2,000 tasks, {kind}: {time:.1f} s and {memory:.0f} MB; "
            f"{ratio:.1f} times read_csv"
        )


def large_comparison(folder):
    verdicts, _ = Simulated(n_tasks=100_000, n_runs=5).draw(np.random.default_rng(0))
    time, memory, _ = measure(
        "-m", "judgecal", "compare", write(verdicts, folder / "v.csv"), "--baseline=a", repeats=1
    )
    print(f"compare on 100,000 tasks × 5 runs: {time:.1f} s and {memory:.0f} MB")


def ten_million_on_traffic(folder):
    rng, n, drawn = np.random.default_rng(0), 10_000_000 // 120 + 1, []
    (folder / "days").mkdir()
    for day in pd.date_range("2027-01-04", periods=120):
        table = pd.DataFrame({"task": [f"{day:%j}-{i:07d}" for i in range(n)]})
        table["time"] = day + pd.to_timedelta(rng.integers(86_400, size=n), "s")
        table["verdict"] = np.where(rng.random(n) < 0.8, "pass", "fail")
        table.to_parquet(folder / "days" / f"{day:%F}.parquet")
        drawn.append(table.sample(20, random_state=0).rename(columns={"verdict": "label"}))
    labels = write(pd.concat(drawn)[["task", "label"]], folder / "labels.csv")
    reading = "-c", "import pandas, sys; pandas.read_parquet(sys.argv[1])", folder / "days"
    time, memory, ratio = against(reading, "monitor", folder / "days", labels, "--over", "time")
    print(
        f"monitor on 10,000,000 verdicts in 120 files: {time:.1f} s and {memory:.0f} MB; "
        f"{ratio:.1f} times read_parquet"
    )


def routing(folder):
    for n_judges in (4, 1):
        rng, n = np.random.default_rng(0), 1_000_000 // n_judges
        judges = {f"j{i}": {"a": (0.85, 0.15)} for i in range(n_judges)}
        outputs = simulate(rng, {"a": 0.6}, judges, n)
        path = write(outputs.melt(["task"], [*judges], "judge", "verdict"), folder / "verdicts.csv")
        labels = outputs[["task"]].assign(label=outputs["truth"]).sample(300, random_state=rng)
        calibration = judgecal.calibrate(
            path, write(labels, folder / "labels.csv"), min_agreement=0.95
        )
        reading = seconds(partial(read_dataset, path, None, {}), 3)
        routed = seconds(partial(judgecal.route, calibration, path, output=folder / "out.csv"), 3)
        print(f"route on 1,000,000 rows of {n_judges} judges: {routed / reading:.1f} times reading")


def checklists(folder):
    table = part_sampling.heavy_items(np.random.default_rng(0), 4500)
    verdicts = table.drop(columns="truth")
    with_parts = verdicts, part_sampling.by_share(verdicts, table, 0)
    plain = tables(len(table), part_sampling.BUDGET // 2)
    ours, theirs = (seconds(partial(judgecal.audit, *each), 10) for each in (with_parts, plain))
    print(f"audit of {len(table):,} parts: {ours / theirs:.2f} times a plain audit of as many rows")


BENCHMARKS = [large_comparison, small_call, against_cje, million_rows, many_agents, thirty_agents]
BENCHMARKS += [ten_million_on_traffic, readme_audit, long_texts, routing, checklists]

if __name__ == "__main__":
    for benchmark in BENCHMARKS:
        if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                benchmark(Path(scratch))
