"""Parts drawn by their share of the score, against whole checklists, at equal labels.

The checklists are simulated, except for devai's, whose requirements are the parts of projects.
The draw is declared, since the balance test rejects a rare sheet that has no texts.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

import judgecal
from benchmarks import real
from benchmarks.tables import Table, check_interval, coverage_cells, run

BUDGET = 300


def heavy_items(rng: np.random.Generator, n_tasks: int = 120) -> pd.DataFrame:
    """Checklists of 3 to 8 items worth 1 to 10. B is better on light items and worse on heavy ones.

    The judge misses 10% of the met items and credits 20% of the others.
    """
    task = np.repeat(np.arange(n_tasks), rng.integers(3, 9, n_tasks))
    points = rng.choice([1, 2, 3, 5, 10], len(task))
    checklist = pd.DataFrame({"task": task, "part": np.arange(len(task)), "points": points})
    tables = []
    for agent, (light, heavy) in {"A": (0.6, 0.75), "B": (0.8, 0.55)}.items():
        truth = rng.random(len(task)) < np.where(points >= 5, heavy, light)
        verdict = rng.random(len(task)) < np.where(truth, 0.9, 0.2)
        tables.append(checklist.assign(agent=agent, verdict=verdict, truth=truth))
    table = pd.concat(tables, ignore_index=True)
    return table.assign(task="t" + table["task"].astype(str), part="p" + table["part"].astype(str))


def true_scores(table: pd.DataFrame) -> pd.Series:
    """Each agent's mean score, by people's grades."""
    outputs = table.assign(met=table["points"] * table["truth"], most=table["points"].clip(lower=0))
    totals = outputs.groupby(["agent", "task"])[["met", "most"]].sum()
    return (totals["met"] / totals["most"]).groupby("agent").mean()


def labelled(sheet: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """A sheet with each empty label filled in. Its rows name their agents, or show their texts."""
    ids = ["task", "part", "output" if "output" in sheet else "agent"]
    truth = sheet[ids].merge(table.drop_duplicates(ids), how="left")["truth"]
    words = np.where(truth, "met", "not met")
    return pd.DataFrame(sheet).assign(label=np.where(sheet["label"] == "", words, sheet["label"]))


def by_share(verdicts: pd.DataFrame, table: pd.DataFrame, seed: int) -> pd.DataFrame:
    return labelled(judgecal.sample(verdicts, budget=BUDGET, rng=seed), table)


def whole(verdicts: pd.DataFrame, table: pd.DataFrame, seed: int) -> pd.DataFrame:
    return labelled(judgecal.sample(verdicts, budget=BUDGET, rng=seed, rollup="all"), table)


def measure(
    draw: Callable[[pd.DataFrame, pd.DataFrame, int], pd.DataFrame], n_draws: int
) -> dict[str, float]:
    """The coverage of the gap and of B's score, and the gap's width, bias and RMSE."""
    truth = true_scores(heavy_items(np.random.default_rng(0), 200_000))
    gap, found = truth["B"] - truth["A"], []
    for seed in range(1, n_draws + 1):
        table = heavy_items(np.random.default_rng(seed))
        verdicts = table.drop(columns="truth")
        sheet = draw(verdicts, table, seed)
        audit = judgecal.audit(verdicts, sheet, labels_drawn="random")
        score, estimate = audit.agents[1].corrected, audit.gaps[0].corrected
        found.append(
            {
                "gap covered": estimate.low <= gap <= estimate.high,
                "score covered": score.low <= truth["B"] <= score.high,
                "width": estimate.high - estimate.low,
                "bias": estimate.value - gap,
                "labels": len(sheet),
            }
        )
    draws = pd.DataFrame(found)
    return {**draws.mean(), "rmse": (draws["bias"] ** 2).mean() ** 0.5}


DRAWS = {"Parts, by share": by_share, "Whole checklists": whole}


def simulated_row(name, draws):
    found = measure(DRAWS[name], draws)
    return {
        "Gap covered": f"{found['gap covered']:.1%}",
        "Score covered": f"{found['score covered']:.1%}",
        "Gap's width": f"{100 * found['width']:.1f}",
    }


def devai_row(judge, draws):
    """Projects are resampled, and 240 of their parts are labelled."""
    verdicts, labels = real.read("devai", "verdicts"), real.read("devai", "labels")
    table = verdicts[verdicts["judge"] == judge].merge(labels)
    table = table.assign(
        task=table["cluster"], part=table["task"], points=1, truth=table["label"] == "pass"
    )[["task", "part", "agent", "points", "verdict", "truth"]]
    truth = true_scores(table)

    def trial(rng):
        [resampled] = real.resample(rng, table)
        judged = resampled.drop(columns="truth")
        sheet = labelled(judgecal.sample(judged, budget=240, rng=rng), resampled)
        audit = judgecal.audit(judged, sheet, labels_drawn="random")
        checks = {
            each.agent: check_interval(each.corrected, truth[each.agent]) for each in audit.agents
        }
        for gap in audit.gaps:
            true_gap = truth[gap.candidate] - truth[gap.baseline]
            checks[f"{gap.candidate} − {gap.baseline}"] = check_interval(gap.corrected, true_gap)
        return checks

    return coverage_cells(trial, draws)


if __name__ == "__main__":
    run(
        Table("Labels", DRAWS, simulated_row),
        Table("devai: coverage (width)", ["agent-as-a-judge-graybox"], devai_row),
        draws=400,
    )
