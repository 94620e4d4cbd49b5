"""`judgecal.demo`: a simulated evaluation, with one fair judge and one that invents a win.

The challenger is the worse agent, but pads its answers, and one judge is taken in by padding. The
demo also writes tables for the other commands: pairs, two releases, and daily traffic. `simulate`
is the general simulator, which the tests and benchmarks use too.
"""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

from judgecal.analysis.audit.audit import audit
from judgecal.io import seals
from judgecal.io.output_file import output_files
from judgecal.io.write import csv_text
from judgecal.messages import Message
from judgecal.results.audit import Audit
from judgecal.results.provenance import recorded
from judgecal.results.summaries import Demo
from judgecal.stats.arrays import Bools, Floats

ErrorRates = Mapping[str, tuple[float, float]]
"""A judge's s and f for each agent."""

N_TASKS, N_LABELLED = 2000, 500
PASS_RATES = {"current": 0.74, "challenger": 0.66}
PADDING_RATES = {"current": 0.1, "challenger": 0.75}
S_AND_F = {"fair-judge": (0.98, 0.04), "plain": (0.90, 0.08), "padded": (0.97, 0.65)}
"""The fair judge's s and f, and then the flattered judge's on plain and on padded answers."""

N_PAIRS = 400
FIRST_SLOT_RATE = 0.35
"""How often the judge of pairs picks whichever output came first, without reading it."""

REWRITTEN_SHARE, REWRITTEN_PASS_RATE = 0.1, 0.3
"""The share of answers that the second release rewrites, and how many of those are correct."""

N_DAYS, DAILY_OUTPUTS, DAILY_LABELS, N_ANCHORS = 45, 200, 20, 100
STRICTER_FROM_DAY, STRICTER_BY = 30, 0.2
"""The day on which the judge of the traffic changes, and how far its s then falls."""

WORDS = {1.0: "pass", 0.0: "fail"}
EXPLANATIONS = {1.0: "Simulated: the sum looks right.", 0.0: "Simulated: the sum looks wrong."}
PADDING = "Let us go through this carefully, adding the units first and then the tens. The sum is "


@recorded()
def demo(
    folder: str | PathLike[str] = "judgecal-demo",
    *,
    seed: int = 0,
    rng: int | np.random.Generator | None = None,
    force: bool = False,
) -> Demo:
    """Simulate an evaluation, audit it, and leave its tables and report in a folder.

    Args:
        folder: Where to write.
        force: Replace files there that the demo did not write, or that were changed.

    Returns:
        A `Demo`: an audit of single outputs, one of pairs, and the gap that was simulated.

    Example:
        >>> [judge.status for judge in judgecal.demo().audit.judges]
        ['trusted', 'tilted']
    """
    tables = simulated_tables(np.random.default_rng(seed if rng is None else rng))
    paths = {name: Path(folder, f"{name}.csv") for name in tables}
    remedy = Message("Name another folder, or add `force` to replace it.")
    page = Path(folder, "report.html")
    kinds = dict.fromkeys(paths.values(), "demo table") | {page: "demo page"}
    files = output_files(kinds, force=force, remedy=remedy)
    for name, table in tables.items():
        files[paths[name]].write_text(csv_text(table))

    single = audit(paths["verdicts"], paths["labels"], baseline="current", outputs=paths["outputs"])
    pairs = audit(paths["pair-verdicts"], paths["pair-labels"], baseline="current")
    assert isinstance(single, Audit) and isinstance(pairs, Audit)
    true_gap = round(PASS_RATES["challenger"] - PASS_RATES["current"], 9)
    result = Demo(audit=single, pairs=pairs, true_gap=true_gap, folder=str(folder))
    files[page].write_text(result.to_html(), seals.MARKUP)
    return result


def simulated_tables(
    rng: np.random.Generator, n_tasks: int = N_TASKS, n_labelled: int = N_LABELLED
) -> dict[str, pd.DataFrame]:
    """The demo's tables, by name."""
    judges = {name: dict.fromkeys(PASS_RATES, rates) for name, rates in S_AND_F.items()}
    runs = simulate(rng, PASS_RATES, judges, n_tasks)
    runs["is_padded"] = rng.random(len(runs)) < runs["agent"].map(PADDING_RATES)
    runs["flattered-judge"] = runs["padded"].where(runs["is_padded"], runs["plain"])

    tables = {
        "verdicts": _verdict_table(runs),
        "labels": _label_table(rng, runs, n_labelled),
        "outputs": _output_table(rng, runs, n_tasks),
    }
    tables |= _pair_tables(rng, runs)
    graded = tables["outputs"].assign(verdict=runs["flattered-judge"].map(WORDS))
    tables["releases"] = _release_table(rng, graded[graded["agent"] == "current"])
    return tables | _traffic_tables(rng)


def _verdict_table(runs: pd.DataFrame) -> pd.DataFrame:
    verdicts = runs.melt(["task", "agent"], ["fair-judge", "flattered-judge"], "judge", "verdict")
    return verdicts.assign(
        explanation=verdicts["verdict"].map(EXPLANATIONS), verdict=verdicts["verdict"].map(WORDS)
    )


def _label_table(rng: np.random.Generator, runs: pd.DataFrame, n_labelled: int) -> pd.DataFrame:
    """The true grades of both agents, on a simple random sample of the tasks."""
    tasks = rng.choice(runs["task"].unique(), n_labelled, replace=False)
    drawn = runs[runs["task"].isin(tasks)]
    return drawn[["task", "agent"]].assign(annotator="simulated", label=drawn["truth"].map(WORDS))


def _output_table(rng: np.random.Generator, runs: pd.DataFrame, n_tasks: int) -> pd.DataFrame:
    """Each task is a sum, and a wrong answer is too high by ten."""
    x, y = rng.integers(100, 450, (2, n_tasks)).repeat(len(PASS_RATES), axis=1)
    answers = x + y + np.where(runs["truth"], 0, 10)
    openings = np.where(runs["is_padded"], PADDING, "It is ")
    return runs[["task", "agent"]].assign(
        prompt=[f"What is {a} + {b}?" for a, b in zip(x, y, strict=True)],
        reference=x + y,
        output=[f"{opening}{n}." for opening, n in zip(openings, answers, strict=True)],
    )


def _pair_tables(rng: np.random.Generator, runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Verdicts on pairs in both orders, from a judge with a position bias, and labels on half."""
    truth = runs.pivot_table("truth", "task", "agent")[:N_PAIRS]
    ids = pd.DataFrame({"task": truth.index, "agent_a": "current", "agent_b": "challenger"})
    winner = np.array(["a", "tie", "b"])[(truth["challenger"] - truth["current"] + 1).astype(int)]
    verdicts = []
    for order in ("ab", "ba"):
        verdict = np.where(rng.random(len(ids)) < FIRST_SLOT_RATE, order[0], winner)
        verdicts.append(ids.assign(judge="pair-judge", order=order, verdict=verdict))
    labels = ids.assign(annotator="simulated", label=winner)[::2]
    return {"pair-verdicts": pd.concat(verdicts), "pair-labels": labels}


def _release_table(rng: np.random.Generator, first: pd.DataFrame) -> pd.DataFrame:
    """Two releases. The second rewrites some answers, and gets most of those wrong."""
    changed = first[rng.random(len(first)) < REWRITTEN_SHARE]
    is_correct = rng.random(len(changed)) < REWRITTEN_PASS_RATE
    passes = rng.random(len(changed)) < np.where(is_correct, *S_AND_F["padded"])
    answers = changed["reference"] + np.where(is_correct, 0, 10)
    rewritten = changed.assign(
        output=[f"Adding up gives {n}." for n in answers], verdict=np.where(passes, "pass", "fail")
    )
    second = pd.concat([first.drop(changed.index), rewritten]).sort_index()
    return pd.concat([first.assign(agent="v1"), second.assign(agent="v2")])


def _traffic_tables(rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    """Daily traffic of an unchanging product with a few labels, and verdicts on fixed anchors."""
    is_correct = rng.random((N_DAYS, DAILY_OUTPUTS)) < PASS_RATES["current"]
    traffic = _daily_verdicts(rng, is_correct)
    truth = pd.Series(np.where(is_correct.ravel(), "pass", "fail"))
    labels = truth.where(traffic["task"] < DAILY_LABELS)
    return {
        "traffic": traffic.assign(task=traffic.index, label=labels, label_source="simulated"),
        "traffic-anchors": _daily_verdicts(rng, rng.random(N_ANCHORS) < 0.5),
    }


def _daily_verdicts(rng: np.random.Generator, is_correct: Bools) -> pd.DataFrame:
    """Verdicts from a judge that turns stricter. `is_correct` is for each day, or for all."""
    s, f = S_AND_F["fair-judge"]
    s_by_day = np.where(np.arange(N_DAYS) < STRICTER_FROM_DAY, s, s - STRICTER_BY)
    n_daily = is_correct.shape[-1]
    passes = rng.random((N_DAYS, n_daily)) < np.where(is_correct, s_by_day[:, None], f)
    dates = pd.date_range("2027-01-04", periods=N_DAYS).strftime("%Y-%m-%d")
    return pd.DataFrame(
        {
            "date": dates.repeat(n_daily),
            "task": np.tile(np.arange(n_daily), N_DAYS),
            "verdict": np.where(passes.ravel(), "pass", "fail"),
        }
    )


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
        difficulty: The correlation, from 0 to 1, of the latent quality of one task's outputs.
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


def correlated_uniforms(
    rng: np.random.Generator, shape: tuple[int, ...], correlation: float
) -> Floats:
    """Uniform draws that are correlated along all axes but the first (a Gaussian copula)."""
    shared = rng.normal(size=(shape[0],) + (1,) * (len(shape) - 1))
    normal = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * rng.normal(size=shape)
    uniforms: Floats = special.ndtr(normal)
    return uniforms
