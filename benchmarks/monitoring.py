"""The monitor's false alarms, and its delay in detecting changes, on simulated traffic.

Usage: python -m benchmarks.monitoring [RUNS]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import norm

import judgecal

START, CHANGE = pd.Timestamp("2027-01-04"), 30
RATE, S, F = 0.8, 0.95, 0.15


class SimulatedTraffic(NamedTuple):
    """Outputs at 80%, each day with some labels and fixed anchors. Changes start on day 31.

    Attributes:
        hidden: A fall in the true rate that the verdicts do not follow.
        spread: The standard deviation of each day's true rate.
        session: How many outputs in a row are right or wrong together.
    """

    days: int = 120
    fall: float = 0.0
    hidden: float = 0.0
    s_after: float = S
    spread: float = 0.0
    weekend: float = 0.0
    session: int = 1
    outputs: int = 500
    labels: int = 20
    anchors: int = 100

    def draw(self, rng):
        """The verdicts, the labels and the verdicts on the anchors."""
        dates = pd.date_range(START, periods=self.days)
        after = (np.arange(self.days) >= CHANGE)[:, None]
        usual = (
            RATE + self.spread * rng.normal(size=self.days) - self.weekend * (dates.day_of_week > 4)
        )
        sessions = rng.random((self.days, self.outputs // self.session))
        truth = (sessions < usual[:, None] - self.fall * after).repeat(self.session, axis=1)

        def judged(is_right):
            s = np.where(after, self.s_after, S)
            return rng.random((self.days, is_right.shape[-1])) < np.where(is_right, s, F)

        ids = {"task": np.arange(truth.size), "date": dates.repeat(self.outputs)}
        if self.session > 1:
            ids["cluster"] = ids["task"] // self.session
        verdicts = pd.DataFrame(ids | {"verdict": judged(truth).ravel()})
        truth &= ~(after & (rng.random(truth.shape) < self.hidden / RATE))
        drawn = (rng.random(truth.shape).argsort(axis=1) < self.labels).ravel()
        labels = pd.DataFrame({"task": ids["task"], "label": truth.ravel()})[drawn]
        fixed = {"task": np.tile(np.arange(self.anchors), self.days)}
        fixed["date"] = dates.repeat(self.anchors)
        anchors = pd.DataFrame(fixed | {"verdict": judged(rng.random(self.anchors) < RATE).ravel()})
        return verdicts, labels if self.labels else None, anchors if self.anchors else None


def monitored(verdicts, labels, anchors, **options):
    return judgecal.monitor(verdicts, labels, anchors=anchors, **{"over": "date", **options})


def days_to(result, *causes):
    """From the change to the first alarm, or the first with one of these causes, counting both."""
    raised = [a.period for a in result.alarms if not causes or a.cause in causes]
    return (pd.Timestamp(raised[0]) - START).days + 1 - CHANGE if raised else np.inf


def z_test_alarms(verdicts):
    """Whether any day's rate differs at 5% from that of all the days before it."""
    daily = verdicts.groupby("date")["verdict"].agg(["sum", "count"])
    before, so_far = daily.cumsum().shift(), daily.cumsum()
    rate = so_far["sum"] / so_far["count"]
    error = np.sqrt(rate * (1 - rate) * (1 / daily["count"] + 1 / before["count"]))
    z = (daily["sum"] / daily["count"] - before["sum"] / before["count"]) / error
    return bool((z.abs() > norm.isf(0.025)).any())


def without_a_change(world, rng):
    """One run: whether there is a false alarm, and whether the last interval covers."""
    verdicts, labels, anchors = world.draw(rng)
    result = monitored(verdicts, labels, anchors)
    found = {"any alarm": bool(result.alarms), "a daily z test's": z_test_alarms(verdicts)}
    if not (world.spread or world.weekend):
        last = result.periods[-1].corrected
        found["the last corrected rate's interval holds"] = last.low <= RATE <= last.high
    return found


def with_a_change(world, rng, causes, within):
    """One run: whether the change is detected in time, and whether other causes are blamed."""
    result = monitored(*world.draw(rng))
    expected = " or ".join(causes) or "any alarm"
    found = {f"{expected} in {within} days": 0 < days_to(result, *causes) <= within}
    blamed = {alarm.cause for alarm in result.alarms}
    for cause in ("agent", "judge", "fit"):
        if cause not in causes:
            found[f"{cause} blamed"] = cause in blamed
    return found


QUIET = {
    "No change": SimulatedTraffic(),
    "No change, 2 points of daily spread": SimulatedTraffic(spread=0.02),
    "No change in a year, 4 points of spread": SimulatedTraffic(days=365, spread=0.04),
    "No change, weekends 5 points lower, sessions of 10": SimulatedTraffic(
        weekend=0.05, session=10
    ),
    "No change, 20 outputs and 2 labels a day": SimulatedTraffic(outputs=20, labels=2, anchors=10),
}
CHANGES = {
    "The rate falls 5 points": (SimulatedTraffic(fall=0.05), (), 14),
    "It falls 10 points": (SimulatedTraffic(fall=0.1), ("agent",), 14),
    "It falls 10 points, with verdicts unchanged": (SimulatedTraffic(hidden=0.1), ("fit",), 45),
    "s falls to 0.85": (SimulatedTraffic(s_after=0.85), ("judge",), 21),
}
"""Each change, with the causes that an alarm should name and the days that it may take."""


def shares(name, runs):
    """The share of runs in which each event happens, for one scenario."""
    rng = np.random.default_rng(0)
    if name in QUIET:
        events = [without_a_change(QUIET[name], rng) for _ in range(runs)]
    else:
        world, causes, within = CHANGES[name]
        events = [with_a_change(world, rng, causes, within) for _ in range(runs)]
    return pd.DataFrame(events).mean()


def main(runs=400):
    names = [*CHANGES, *QUIET]
    with ProcessPoolExecutor() as pool:
        for name, found in zip(names, pool.map(shares, names, [runs] * len(names)), strict=True):
            print(f"| {name} | {'; '.join(f'{k} {v:.1%}' for k, v in found.items())} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
