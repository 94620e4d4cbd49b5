"""Simulated evaluations, whose truth is known."""

from collections.abc import Mapping
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

from judgecal.analysis.audit.audit import audit
from judgecal.io.claims import claim
from judgecal.io.contents import described
from judgecal.io.losses import to_result
from judgecal.io.write import csv_text, write_text
from judgecal.results.audit import Audit
from judgecal.results.provenance import recorded
from judgecal.results.summaries import Demo
from judgecal.stats.arrays import Bools, Floats

# merged from analysis.simulate: Simulated evaluations, whose truth is known.

ErrorRates = Mapping[str, tuple[float, float]]


def correlated_uniforms(
    rng: np.random.Generator, shape: tuple[int, ...], correlation: float
) -> Floats:
    """Uniform draws that move together along all axes but the first (a Gaussian copula)."""
    shared = rng.normal(size=(shape[0],) + (1,) * (len(shape) - 1))
    normal = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * rng.normal(size=shape)
    uniforms: Floats = special.ndtr(normal)
    return uniforms


def simulate(
    rng: np.random.Generator,
    rates: Mapping[str, float],
    judges: Mapping[str, ErrorRates],
    n_tasks: int,
    n_runs: int = 1,
    difficulty: float = 0.5,
) -> pd.DataFrame:
    """Simulate outputs, with a `truth` column and a column for each judge, as 1 or 0.

    Args:
        rng: The source of randomness.
        rates: Each agent's true pass rate.
        judges: Each judge's s and f for each agent.
        n_tasks: How many tasks every agent runs.
        n_runs: How many times it runs each.
        difficulty: How much of an output's luck is its task's, from 0 to 1.
    """
    shape = (n_tasks, len(rates), n_runs)
    truth = correlated_uniforms(rng, shape, difficulty) < np.array([*rates.values()])[:, None]
    task, agent, run = np.indices(shape).reshape(3, -1)
    columns = {
        "task": np.array([f"task-{i + 1:04d}" for i in range(n_tasks)], dtype=object)[task],
        "agent": np.array([*rates], dtype=object)[agent],
        "run": run + 1,
        "truth": truth.ravel().astype(float),
    }
    for judge, by_agent in judges.items():
        s, f = np.array([by_agent[name] for name in rates]).T[:, :, None]
        passed = correlated_uniforms(rng, shape, difficulty / 2) < np.where(truth, s, f)
        columns[judge] = passed.ravel().astype(float)
    return pd.DataFrame(columns)


# merged from analysis.demo: A simulated evaluation with one fair judge and one that manufactures a win.

RATES = {"current": 0.74, "challenger": 0.66}
WORDY = {"current": 0.1, "challenger": 0.75}
"""How often each agent pads its answer. The flattered judge falls for that."""
S_AND_F = {"fair-judge": (0.98, 0.04), "plain": (0.90, 0.08), "padded": (0.97, 0.65)}
FIRST_SLOT = 0.35
"""How often the judge of pairs takes whichever came first, without reading."""
REWRITTEN, RIGHT_IF_REWRITTEN = 0.1, 0.3
N_DAYS, DAILY, DAILY_LABELS, N_ANCHORS = 45, 200, 20, 100
STRICTER_FROM, STRICTER_BY = 30, 0.2
N_TASKS, N_LABELLED, N_PAIRS = 2000, 500, 400
WORDS = {1.0: "pass", 0.0: "fail"}
EXPLANATIONS = {1.0: "Simulated: the sum looks right.", 0.0: "Simulated: the sum looks wrong."}
PADDING = "Let us go through this carefully, adding the units first and then the tens. The sum is "


def simulated_tables(
    rng: np.random.Generator, n_tasks: int = N_TASKS, n_labelled: int = N_LABELLED
) -> dict[str, pd.DataFrame]:
    """The demo's tables, by name."""
    judges = {name: dict.fromkeys(RATES, rates) for name, rates in S_AND_F.items()}
    runs = simulate(rng, RATES, judges, n_tasks)
    padded = rng.random(len(runs)) < runs["agent"].map(WORDY)
    runs["flattered-judge"] = runs["padded"].where(padded, runs["plain"])
    verdicts = runs.melt(["task", "agent"], ["fair-judge", "flattered-judge"], "judge", "verdict")
    verdicts["explanation"] = verdicts["verdict"].map(EXPLANATIONS)
    verdicts["verdict"] = verdicts["verdict"].map(WORDS)
    drawn = runs[runs["task"].isin(rng.choice(runs["task"].unique(), n_labelled, replace=False))]
    labels = drawn[["task", "agent"]].assign(annotator="simulated", label=drawn["truth"].map(WORDS))

    x, y = rng.integers(100, 450, (2, n_tasks)).repeat(len(RATES), axis=1)
    answers = x + y + 10 * (1 - runs["truth"].astype(int))
    outputs = runs[["task", "agent"]].assign(
        prompt=[f"What is {a} + {b}?" for a, b in zip(x, y, strict=True)],
        reference=x + y,
        output=[
            f"{PADDING if pad else 'It is '}{n}." for pad, n in zip(padded, answers, strict=True)
        ],
    )
    tables = {"verdicts": verdicts, "labels": labels, "outputs": outputs, **_pairs(rng, runs)}
    graded = outputs.assign(verdict=runs["flattered-judge"].map(WORDS))
    tables["releases"] = _releases(rng, graded[graded["agent"] == "current"])
    return tables | _traffic(rng)


def _traffic(rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    """A product that stays as it is, and a judge that turns stricter. A few outputs have labels."""
    s, f = S_AND_F["fair-judge"]
    dates = pd.date_range("2027-01-04", periods=N_DAYS).strftime("%Y-%m-%d")
    s_by_day = np.where(np.arange(N_DAYS) < STRICTER_FROM, s, s - STRICTER_BY)[:, None]

    def judged(is_right: Bools) -> pd.DataFrame:
        n = is_right.shape[-1]
        passes = rng.random((N_DAYS, n)) < np.where(is_right, s_by_day, f)
        verdict = np.where(passes.ravel(), "pass", "fail")
        return pd.DataFrame(
            {"date": dates.repeat(n), "task": [*range(n)] * N_DAYS, "verdict": verdict}
        )

    is_right = rng.random((N_DAYS, DAILY)) < RATES["current"]
    traffic = judged(is_right)
    label = pd.Series(np.where(is_right.ravel(), "pass", "fail")).where(
        traffic["task"] < DAILY_LABELS
    )
    traffic = traffic.assign(task=traffic.index, label=label, label_source="simulated")
    return {"traffic": traffic, "traffic-anchors": judged(rng.random(N_ANCHORS) < 0.5)}


def _releases(rng: np.random.Generator, first: pd.DataFrame) -> pd.DataFrame:
    """The second release words some answers anew, and gets most of those wrong."""
    changed = first[rng.random(len(first)) < REWRITTEN]
    is_right = rng.random(len(changed)) < RIGHT_IF_REWRITTEN
    passes = rng.random(len(changed)) < np.where(is_right, *S_AND_F["padded"])
    rewritten = changed.assign(
        output=[f"Adding up gives {n}." for n in changed["reference"] + 10 * ~is_right],
        verdict=np.where(passes, "pass", "fail"),
    )
    second = pd.concat([first.drop(changed.index), rewritten]).sort_index()
    return pd.concat([first.assign(agent="v1"), second.assign(agent="v2")])


def _pairs(rng: np.random.Generator, runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    truth = runs.pivot_table("truth", "task", "agent")[:N_PAIRS]
    ids = pd.DataFrame({"task": truth.index, "agent_a": "current", "agent_b": "challenger"})
    better = np.array(["a", "tie", "b"])[(truth["challenger"] - truth["current"] + 1).astype(int)]
    orders = [
        ids.assign(
            judge="pair-judge",
            order=order,
            verdict=np.where(rng.random(len(ids)) < FIRST_SLOT, order[0], better),
        )
        for order in ("ab", "ba")
    ]
    labels = ids.assign(annotator="simulated", label=better)[::2]
    return {"pair-verdicts": pd.concat(orders), "pair-labels": labels}


def _loss(text: str, path: Path) -> str | None:
    """The demo's tables are the same each time, so any other content is the user's."""
    return None if path.read_bytes() == text.encode() else f"{described(path)}, not this demo's"


@recorded()
def demo(
    folder: str | PathLike[str] = "judgecal-demo", *, rng: int = 0, force: bool = False
) -> Demo:
    """Simulate an evaluation, audit it, and leave its tables and report in a folder.

    Args:
        folder: Where to write.
        rng: The simulation's seed.
        force: Replace files there that are not this demo's, or that were changed.

    Returns:
        A `Demo`: an audit of single outputs, one of pairs, and the gap that was simulated.

    Example:
        >>> [judge.status for judge in judgecal.demo().audit.judges]
        ['trusted', 'tilted']
    """
    texts = {
        name: csv_text(table)
        for name, table in simulated_tables(np.random.default_rng(rng)).items()
    }
    paths = {name: Path(folder, f"{name}.csv") for name in texts}
    remedy = "Name another folder, or add `force` to replace it."
    claimed = partial(claim, force=force, remedy=remedy)
    tables = {name: claimed(paths[name], partial(_loss, text)) for name, text in texts.items()}
    page = claimed(Path(folder, "report.html"), partial(to_result, "demo"))
    for name, table in tables.items():
        write_text(table, texts[name])
    singly = audit(paths["verdicts"], paths["labels"], baseline="current", outputs=paths["outputs"])
    pairs = audit(paths["pair-verdicts"], paths["pair-labels"], baseline="current")
    assert isinstance(singly, Audit) and isinstance(pairs, Audit)
    gap = round(RATES["challenger"] - RATES["current"], 9)
    result = Demo(audit=singly, pairs=pairs, true_gap=gap, folder=str(folder))
    write_text(page, result.to_html())
    return result
