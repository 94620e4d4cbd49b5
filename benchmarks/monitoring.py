"""The monitor's false alarms, and its delay in detecting changes, on simulated traffic.

The prior on autocorrelation was chosen on 500 outputs a day at about 80%, with autocorrelations of
0.7 and 0.85, steps of 4 to 5 points and two slow falls. The `HELD_OUT` worlds played no part in
choosing any prior, and their rows are marked †.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from scipy.stats import norm

import judgecal
from benchmarks.tables import Table, repeat, run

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


class SimulatedVerdicts(NamedTuple):
    """Verdicts alone, whose rate goes from `rate` to `after`, starting at the day `change`.

    Attributes:
        ramp: The days that the change takes.
        spread: The standard deviation of the daily rate. It is added on the logit scale.
        autocorrelation: That of the daily rate, which is AR(1).
        tails: The degrees of freedom of its innovations, which have Student's distribution.
        week: What is added to the rate on each day of the week.
        incident: The days, from 0, on which the rate is `incident_rate`.
        rollout: The change is a second model, which takes over the traffic during the ramp.
        segments: The number of topics. The change is in the first alone.
    """

    days: int = 120
    outputs: int = 500
    rate: float = RATE
    after: float | None = None
    change: int = CHANGE
    ramp: int = 1
    spread: float = 0.0
    autocorrelation: float = 0.0
    tails: float = 1000
    week: tuple[float, ...] = (0,) * 7
    incident: tuple[int, ...] = ()
    incident_rate: float = 0.4
    rollout: bool = False
    segments: int = 1

    def draw(self, rng):
        """The table of verdicts."""
        noise = rng.standard_t(self.tails, self.days) * np.sqrt(1 - 2 / self.tails)
        rho = self.autocorrelation
        for t in range(1, self.days):
            noise[t] = rho * noise[t - 1] + np.sqrt(1 - rho**2) * noise[t]
        day = np.arange(self.days).repeat(self.outputs)
        table = pd.DataFrame({"task": np.arange(len(day))})
        table["date"] = pd.date_range(START, periods=self.days)[day]
        is_changed = rng.random(len(day)) < (day + 1 - self.change) / self.ramp
        if self.rollout:
            table["model"] = np.where(is_changed, "v2", "v1")
        if self.segments > 1:
            table["topic"] = table["task"] % self.segments
            is_changed &= table["topic"] == 0
        rate = np.where(is_changed, self.after or self.rate, self.rate) + np.take(
            self.week, day % 7
        )
        rate = expit(logit(rate) + noise[day] * self.spread / (self.rate * (1 - self.rate)))
        rate[np.isin(day, self.incident)] = self.incident_rate
        return table.assign(verdict=rng.random(len(day)) < rate)

    def monitored(self, rng):
        """The monitor's result on one draw."""
        by = {"by": "topic"} if self.segments > 1 else {}
        return judgecal.monitor(self.draw(rng), over="date", **by)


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
    delay = days_to(result, *causes)
    found = {"in time": 0 < delay <= within, "by the end": 0 < delay < np.inf, "delay": delay}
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


WANDERING = SimulatedVerdicts(spread=0.02, autocorrelation=0.7)
FALLEN = SimulatedVerdicts(days=75, after=0.74)
RARE = SimulatedVerdicts(days=60, outputs=2000, rate=0.995)
HARD = {
    "Wandering traffic": WANDERING,
    "Wandering, autocorrelation 0.85": WANDERING._replace(autocorrelation=0.85),
    "Early incident": FALLEN._replace(incident=(3, 4)),
    "Three days at 70%, then a fall": FALLEN._replace(incident=(2, 3, 4), incident_rate=0.7),
    "Overlapping rollout": FALLEN._replace(after=0.65, rollout=True, ramp=3),
    "Rare failures": RARE._replace(after=0.98),
    "A fall of 10 points over 60 days": SimulatedVerdicts(after=0.7, ramp=60),
}
HELD_OUT = {
    "Wandering for a year": WANDERING._replace(days=365),
    "Wandering, autocorrelation 0.4": WANDERING._replace(autocorrelation=0.4),
    "Wandering, autocorrelation 0.95": WANDERING._replace(autocorrelation=0.95),
    "Wandering, 5,000 a day": WANDERING._replace(outputs=5000),
    "Wandering 5 points at 50%, 60 a day": WANDERING._replace(outputs=60, rate=0.5, spread=0.05),
    "Wandering for 21 days": WANDERING._replace(days=21, spread=0.03),
    "Wandering with heavy tails": WANDERING._replace(tails=4),
    "Wandering, weekends 8 points lower": WANDERING._replace(week=(0,) * 5 + (-0.08,) * 2),
    "Fridays and Saturdays 15 points lower": SimulatedVerdicts(week=(0, 0, 0, 0, -0.15, -0.15, 0)),
    "Rare failures that wander": RARE._replace(days=120, spread=0.0015, autocorrelation=0.6),
    "Rare failures, 100 a day": RARE._replace(days=120, outputs=100),
    "Wandering, in 8 segments": WANDERING._replace(days=60, outputs=1600, segments=8),
    "Wandering, then 10 points lower": WANDERING._replace(days=75, after=0.7),
    "A fall of 10 points on day 11": FALLEN._replace(days=55, change=10, after=0.7),
    "Five bad days, then a fall": FALLEN._replace(incident=(1, 2, 3, 4, 5), incident_rate=0.55),
    "Two days at 68% later on, then a fall": FALLEN._replace(incident=(9, 10), incident_rate=0.68),
    "A rollout over three weeks": FALLEN._replace(after=0.68, rollout=True, ramp=21),
    "Failures from 0.1% to 0.3%": RARE._replace(outputs=10_000, rate=0.999, after=0.997),
    "One of 8 segments falls 15 points": FALLEN._replace(outputs=800, segments=8, after=0.65),
}
VERDICTS_ALONE = HARD | HELD_OUT


def with_verdicts_alone(world, rng):
    """One run: whether there is a false alarm, or how soon the change is noticed."""
    result = world.monitored(rng)
    if world.after is None:
        return {"any alarm": bool(result.alarms), "any incident": bool(result.incidents)}
    delays = [(pd.Timestamp(a.period) - START).days + 1 - world.change for a in result.alarms]
    delay = min((days for days in delays if days > 0), default=np.inf)
    found = {"in 14 days": delay <= 14, "by the end": delay < np.inf, "delay": delay}
    return found | {"called no change": not result.alarms and "NO CHANGE" in str(result)}


def summary(trial, runs):
    """The share of runs in which each event happens, and the median delay."""
    return {
        event: f"{found.median():g}" if event == "delay" else f"{found.mean():.1%}"
        for event, found in pd.DataFrame(repeat(trial, runs)).items()
    }


def quiet_row(name, runs):
    return summary(partial(without_a_change, QUIET[name]), runs)


def change_row(name, runs):
    world, causes, within = CHANGES[name]
    expected = f"{' or '.join(causes) or 'any'}, in {within} days"
    return {"Alarm": expected} | summary(
        lambda rng: with_a_change(world, rng, causes, within), runs
    )


def verdicts_row(name, runs):
    cells = summary(partial(with_verdicts_alone, VERDICTS_ALONE[name]), runs)
    return {name + ("†" if name in HELD_OUT else ""): cells}


if __name__ == "__main__":
    steady = [name for name, world in VERDICTS_ALONE.items() if world.after is None]
    changing = [name for name in VERDICTS_ALONE if name not in steady]
    run(
        Table("With labels, steady", QUIET, quiet_row),
        Table("With labels, changing", CHANGES, change_row),
        Table("Verdicts alone, steady", steady, verdicts_row),
        Table("Verdicts alone, changing", changing, verdicts_row),
        draws=100,
    )
