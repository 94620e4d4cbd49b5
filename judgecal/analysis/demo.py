"""A simulated evaluation with one fair judge and one that manufactures a win."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from judgecal.analysis.audit import audit
from judgecal.analysis.audit_result import Audit
from judgecal.analysis.result import Result
from judgecal.analysis.simulate import simulate
from judgecal.messages import InputError
from judgecal.tables.write import csv_text, write_text

RATES = {"current": 0.74, "challenger": 0.66}
JUDGES = {
    "fair-judge": {"current": (0.98, 0.04), "challenger": (0.98, 0.04)},
    "flattered-judge": {"current": (0.90, 0.10), "challenger": (0.96, 0.50)},
}
N_TASKS, N_LABELLED = 2000, 500
WORDS = {1.0: "pass", 0.0: "fail"}
EXPLANATIONS = {
    1.0: "Simulated: the answer seems to complete the task.",
    0.0: "Simulated: the answer seems to miss part of the task.",
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Demo(Result):
    """An audit of simulated data, with the gap that the simulation was given."""

    audit: Audit
    true_gap: float
    folder: str


def simulated_tables(
    rng: np.random.Generator, n_tasks: int = N_TASKS, n_labelled: int = N_LABELLED
) -> dict[str, pd.DataFrame]:
    """The demo's verdicts and labels."""
    outputs = simulate(rng, RATES, JUDGES, n_tasks)
    verdicts = outputs.melt(["task", "agent"], [*JUDGES], "judge", "verdict")
    verdicts["explanation"] = verdicts["verdict"].map(EXPLANATIONS)
    verdicts["verdict"] = verdicts["verdict"].map(WORDS)
    tasks = rng.choice(outputs["task"].unique(), n_labelled, replace=False)
    drawn = outputs[outputs["task"].isin(tasks)]
    labels = drawn[["task", "agent"]].assign(annotator="simulated", label=drawn["truth"].map(WORDS))
    return {"verdicts": verdicts, "labels": labels}


def demo(folder: str | PathLike[str] = "judgecal-demo", *, rng: int = 0) -> Demo:
    """Simulate an evaluation, audit it, and leave its tables and report in a folder.

    Args:
        folder: Where to write. Tables that were changed there are never overwritten.
        rng: The simulation's seed.
    """
    place = Path(folder)
    tables = simulated_tables(np.random.default_rng(rng))
    files = {place / f"{name}.csv": csv_text(table) for name, table in tables.items()}
    for path, text in files.items():
        if path.is_file() and path.read_bytes() != text.encode():
            raise InputError(f"{path} exists and is not this demo's. Name another folder.")
    for path, text in files.items():
        write_text(path, text)
    audited = audit(place / "verdicts.csv", place / "labels.csv", baseline="current")
    assert isinstance(audited, Audit)
    result = Demo(
        audit=audited,
        true_gap=round(RATES["challenger"] - RATES["current"], 9),
        folder=str(place),
    )
    write_text(place / "report.html", result.to_html())
    return result
