"""Other tools, each called on our tables. They are installed by hand and are not dependencies.

Each function returns {(baseline, candidate): (gap, low, high)} for every pair of agents.
"""

import logging
import warnings
from itertools import combinations
from statistics import NormalDist

import numpy as np
import pandas as pd

import judgecal

Z = NormalDist().inv_cdf(0.975)


def joined(verdicts, labels, judge):
    """One judge's scored outputs with their labels, as numbers."""
    ids = [column for column in ("task", "agent", "run") if column in verdicts]
    table = verdicts[verdicts["judge"] == judge].merge(labels[[*ids, "label"]], "left", ids)
    for column in ("verdict", "label"):
        table[column] = pd.to_numeric(table[column].replace({"pass": 1, "fail": 0}), "coerce")
    return table.dropna(subset="verdict")


def ours(verdicts, labels, **options):
    gaps = judgecal.audit(verdicts, labels, **options).gaps
    return {(g.baseline, g.candidate): (g.corrected.value, *g.corrected.limits) for g in gaps}


def cje_records(table):
    names = {"task": "prompt_id", "verdict": "judge_score", "label": "oracle_label"}
    return {
        agent: rows[[*names]].rename(columns=names).to_dict("records")
        for agent, rows in table.groupby("agent")
    }


def cje_from_records(records):
    import cje

    logging.disable(logging.CRITICAL)
    with warnings.catch_warnings(action="ignore"):
        result = cje.analyze_dataset(fresh_draws_data=records)
        gaps = {(a, b): result.compare_policies(b, a) for a, b in combinations(sorted(records), 2)}
    keys = ("difference", "ci_lower", "ci_upper")  # With one class of label it gives no limits.
    return {pair: tuple(gap.get(key, np.nan) for key in keys) for pair, gap in gaps.items()}


def cje_eval(table):
    return cje_from_records(cje_records(table))


def _ppi_mean(rows):
    from ppi_py import ppi_mean_ci

    known = rows["label"].notna()
    arrays = (rows["label"][known], rows["verdict"][known], rows["verdict"][~known])
    with warnings.catch_warnings(action="ignore"):
        low, high = ppi_mean_ci(*(array.to_numpy(float) for array in arrays), alpha=0.05)
    return (low[0] + high[0]) / 2, low[0], high[0]


def _agent_by_agent(table, rate):
    """Gaps from a tool that gives single rates, taken as independent."""
    rates = {agent: rate(rows) for agent, rows in table.groupby("agent")}
    gaps = {}
    for a, b in combinations(rates, 2):
        gap = rates[b][0] - rates[a][0]
        half = np.hypot(*((rates[x][2] - rates[x][1]) / 2 for x in (a, b)))
        gaps[a, b] = (gap, gap - half, gap + half)
    return gaps


def ppi_separate(table):
    return _agent_by_agent(table, _ppi_mean)


def ppi_paired(table):
    """ppi-python on each task's difference, which needs the same tasks labelled."""
    wide = table.groupby(["agent", "task"])[["verdict", "label"]].mean()
    return {
        (a, b): _ppi_mean((wide.loc[b] - wide.loc[a]).dropna(subset="verdict"))
        for a, b in combinations(sorted(set(table["agent"])), 2)
    }


def judgy(table):
    from judgy import estimate_success_rate

    def rate(rows):
        known = rows.dropna(subset="label")
        arrays = (known["label"], known["verdict"], rows["verdict"])
        try:
            return estimate_success_rate(*(a.to_numpy(int) for a in arrays), 500)
        except (ValueError, RuntimeError):  # It refuses a judge at chance, or one class of label.
            return (np.nan,) * 3

    return _agent_by_agent(table, rate)
