"""Evaluations with a known truth, shared by the benchmarks and their quick versions in tests.

A scenario has `draw(rng)`, which gives a table of verdicts and one of labels; `truth()`, the true
value of each quantity; `options` for the audit; and `audited`, the name of the judge to check.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
import pandas as pd

import judgecal
from benchmarks import real
from benchmarks.outcomes import OTHER_OUTCOMES
from benchmarks.tables import repeat, share
from benchmarks.worlds import draw_order
from judgecal.analysis.demo import simulate

FAIR = {"a": (0.9, 0.15), "b": (0.9, 0.15)}
TILTED = {"a": (0.86, 0.12), "b": (0.92, 0.40)}
MEDIOCRE = {"a": (0.75, 0.35), "b": (0.80, 0.40)}
"""Judges, as their s and f for each agent."""
N_CLUSTERS = 40
MAX_WIDTH = 8
"""An interval with no limits counts as this wide."""


def separate(rng, outputs, n):
    """`n` outputs of each agent, at random."""
    return _from_each(rng, outputs, ["agent"], n)


def same_tasks(rng, outputs, n):
    """Every output on `n` tasks."""
    return real.keep_tasks(rng, outputs, n).index


def whole_clusters(rng, outputs, n):
    """Every output in `n` clusters."""
    return np.flatnonzero(outputs["cluster"].isin(rng.choice(N_CLUSTERS, n, replace=False)))


def half_and_half(column, short=0):
    """For each agent, half the labels where `column` is a pass and half where it is a fail.

    The first `short` of them are left out, so that the split is not exactly even.
    """
    return lambda rng, outputs, n: _from_each(rng, outputs, ["agent", column], n // 2)[short:]


def _from_each(rng, outputs, by, n):
    groups = outputs.groupby(by).indices.values()
    return np.concatenate([rng.choice(rows, min(n, len(rows)), replace=False) for rows in groups])


@dataclass(frozen=True)
class Simulated:
    """Two agents, `a` and `b`, graded pass or fail by `judge` and perhaps by `others`.

    Attributes:
        choose: Picks the rows to label, given `n_labels`.
        label_noise: The share of labels that are wrong.
        lose_failures: The share of b's true failures that the judge leaves unscored.
    """

    rates: tuple[float, float] = (0.6, 0.7)
    judge: dict = field(default_factory=lambda: TILTED)
    others: dict = field(default_factory=dict)
    n_tasks: int = 500
    n_runs: int = 1
    n_labels: int = 60
    choose: Callable = separate
    label_noise: float = 0.0
    lose_failures: float = 0.0
    options: dict = field(default_factory=dict)
    audited = "judge"

    def outputs(self, rng):
        judges = {"judge": self.judge, **self.others}
        rates = dict(zip("ab", self.rates, strict=True))
        outputs = simulate(rng, rates, judges, self.n_tasks, self.n_runs)
        if self.lose_failures:
            hard = (outputs["agent"] == "b") & (outputs["truth"] == 0)
            lost = rng.random(len(outputs)) < np.where(hard, self.lose_failures, 0.02)
            outputs.loc[lost, "judge"] = np.nan
        wrong = rng.random(len(outputs)) < self.label_noise
        outputs["truth"] = np.abs(outputs["truth"] - wrong)
        return outputs

    def draw(self, rng):
        outputs, ids = self.outputs(rng), ["task", "agent", "run"]
        labels = outputs.iloc[self.choose(rng, outputs, self.n_labels)]
        kept = [*ids, "cluster"] if "cluster" in outputs else ids
        verdicts = outputs.melt(kept, ["judge", *self.others], "judge_", "verdict")
        return (
            verdicts.rename(columns={"judge_": "judge"}),
            labels[[*ids, "truth"]].rename(columns={"truth": "label"}),
        )

    def truth(self):
        t = dict(zip("ab", self.rates, strict=True))
        truth = {("rate", agent): t[agent] for agent in t} | {("gap", "a", "b"): t["b"] - t["a"]}
        if self.lose_failures:
            return truth
        for agent, (s, f) in self.judge.items():
            truth |= {("s", agent): s, ("f", agent): f}
            truth["agreement", agent] = t[agent] * s + (1 - t[agent]) * (1 - f)
        (s_a, f_a), (s_b, f_b), mean = self.judge["a"], self.judge["b"], sum(self.rates) / 2
        return truth | {("tilt", "a", "b"): mean * (s_b - s_a) + (1 - mean) * (f_b - f_a)}


@dataclass(frozen=True)
class Clustered(Simulated):
    """Tasks in clusters of very unequal size, which share difficulty and the judge's errors."""

    def outputs(self, rng):
        sizes = np.minimum(rng.geometric(1 / 12, N_CLUSTERS), 50)
        rates = dict(zip("ab", self.rates, strict=True))
        outputs = simulate(rng, rates, {"judge": self.judge}, len(sizes), sizes.max())
        cluster = pd.factorize(outputs["task"])[0]
        task = cluster * sizes.max() + outputs["run"]
        outputs = outputs.assign(cluster=cluster, task=task)[outputs["run"] <= sizes[cluster]]
        return outputs.assign(run=1).reset_index(drop=True)


@dataclass(frozen=True)
class IdenticalRuns(Simulated):
    """Five runs of each task that always get the same verdict and the same label."""

    def outputs(self, rng):
        once = super().outputs(rng)
        return pd.concat([once.assign(run=run) for run in range(1, 6)], ignore_index=True)


@dataclass(frozen=True)
class RareMisses:
    """Scores from 1 to 5. The judge is exact, but gives 5 to a few of b's outputs that earn 1."""

    miss_rate: float = 0.025
    n_tasks: int = 5000
    n_labels: int = 60
    options: dict = field(default_factory=lambda: {"scale": "1-5"})
    audited = "judge"

    def draw(self, rng):
        task, agent = np.indices((self.n_tasks, 2)).reshape(2, -1)
        score = rng.integers(1, 6, len(task))
        missed = (agent == 1) & (score == 5) & (rng.random(len(task)) < 5 * self.miss_rate)
        ids = pd.DataFrame({"task": task, "agent": np.array(["a", "b"])[agent]})
        labels = ids.assign(label=np.where(missed, 1, score))
        return ids.assign(judge="judge", verdict=score), labels[
            draw_order(rng, task) < self.n_labels
        ]

    def truth(self):
        loss = 4 * self.miss_rate
        return {("rate", "a"): 3, ("rate", "b"): 3 - loss, ("gap", "a", "b"): -loss}


@dataclass(frozen=True)
class Real:
    """A fully labelled data set as the population: tasks resampled, most labels hidden."""

    name: str
    audited: str
    agents: tuple[str, ...] = ()
    n_labels: int = 60
    options: dict = field(default_factory=dict)

    def draw(self, rng):
        verdicts, labels = real.resample(rng, *_tables(self.name, self.agents))
        return verdicts, real.keep_tasks(rng, labels, self.n_labels)

    def truth(self):
        whole = judgecal.audit(*_tables(self.name, self.agents), **self.options)
        found = estimates(whole, self.audited)
        return {key[1:]: estimate.value for key, estimate in found if key[0] == "judge"}


@cache
def _tables(name, agents):
    tables = [real.read(name, table) for table in ("verdicts", "labels")]
    if name == "hanna":
        tables = [table[table["criterion"] == "coherence"] for table in tables]
    if name == "cebab/stars":  # The judge's five steps are put on 0 to 1, and people's are not.
        tables[0] = tables[0].assign(verdict=(pd.to_numeric(tables[0]["verdict"]) - 1) / 4)
    if name == "mt-bench":  # Only comparisons that have a label have a known truth.
        ids = ["task", "agent_a", "agent_b"]
        tables[0] = tables[0].merge(tables[1][ids].drop_duplicates())
    return [t[t.filter(like="agent").isin(agents).all(axis=1)] if agents else t for t in tables]


def estimates(audit, judge):
    """Every estimate whose coverage is checked, under (section, quantity, *agents, class)."""

    def of(records, field):
        for record in records:
            is_gap = hasattr(record, "baseline")
            names = (record.baseline, record.candidate) if is_gap else (record.agent,)
            if record.classes and field != "agreement":
                yield from (((*names, c.class_), getattr(c, field)) for c in record.classes)
            else:
                yield names, getattr(record, field)

    own = audit.judge(judge)
    found = {
        ("headline", "rate"): of(audit.agents, "corrected"),
        ("headline", "gap"): of(audit.gaps, "corrected"),
        ("judge", "rate"): of(own.agents, "corrected"),
        ("judge", "gap"): of(own.gaps, "corrected"),
        ("judge", "tilt"): of(own.gaps, "tilt"),
        **{("judge", name): of(own.agents, name) for name in ("s", "f", "agreement")},
    }
    return [((*what, *names), e) for what, each in found.items() for names, e in each]


def audit_of_a_draw(scenario, rng):
    """An audit in which the simulated user answers the questions that a rare draw raises.

    A useless judge can look inverted by chance, and is not: that is the last choice. A few scores
    can miss an end of their scale, which is the first.
    """
    audit = partial(judgecal.audit, *scenario.draw(rng), **scenario.options)
    try:
        return audit()
    except judgecal.AmbiguousError as question:
        first, *_, last = question.choices
        return audit(**(last if "higher_is" in last else first))


def trial(scenario, truth, rng):
    """One audit: for each estimate, whether its interval held the truth, and its width.

    An undefined rate or gap is a miss. An undefined s, f or tilt makes no claim, and is left out.
    What an unclear draw withholds is as wide as the whole scale.
    """
    audit = audit_of_a_draw(scenario, rng)
    checks = {}
    for (section, quantity, *names), estimate in estimates(audit, scenario.audited):
        true_value, has_limits = truth.get((quantity, *names)), estimate.low is not None
        if true_value is not None and (has_limits or quantity in ("rate", "gap")):
            covered = has_limits and estimate.low <= true_value <= estimate.high
            width = min(estimate.width, MAX_WIDTH)
            if not has_limits and audit.labels_drawn == "unclear":
                width = audit.outcome.span * (2 if quantity == "gap" else 1)
            checks[quantity, section, " ".join(names)] = covered, width
    return checks


def coverage(scenario, draws):
    """For each estimate: how often its interval held the truth, and its mean width."""
    trials = repeat(partial(trial, scenario, scenario.truth()), draws)
    rows = [(*key, *found) for each in trials for key, found in each.items()]
    table = pd.DataFrame(rows, columns=["quantity", "section", "of", "covered", "width"])
    return table.groupby(["quantity", "section", "of"]).mean()


def share_called(status, scenario, draws):
    """How often the audited judge gets this status."""

    def is_called(rng):
        return audit_of_a_draw(scenario, rng).judge(scenario.audited).status == status

    return share(is_called, draws)


both = partial(dict.fromkeys, "ab")
by_verdict = partial(Simulated, (0.75, 0.8), choose=half_and_half("judge"))
by_label = partial(Simulated, (0.7, 0.8), n_labels=100, choose=half_and_half("truth"))
by_other = partial(Simulated, (0.75, 0.8), others={"other": FAIR}, choose=half_and_half("other"))

SIMULATED = {
    "a tilted judge": Simulated(),
    "a tilted judge, same tasks labelled": Simulated(choose=same_tasks),
    "25 labels, pass rates near 0.9": Simulated((0.88, 0.92), FAIR, n_labels=25),
    "25 labels on the same tasks, near 0.9": Simulated(
        (0.88, 0.92), FAIR, n_labels=25, choose=same_tasks
    ),
    "rare passes": Simulated((0.03, 0.08), both((0.85, 0.05))),
    "a nearly perfect judge": Simulated(judge=both((0.99, 0.02))),
    "errors on one side only, 5,000 tasks": Simulated(
        judge={"a": (1, 0), "b": (1, 0.2)}, n_tasks=5000, choose=same_tasks
    ),
    "10 judges, of which 8 are noise": Simulated(
        others={"other": FAIR} | {f"noise{i}": both((0.5, 0.5)) for i in range(8)},
        choose=same_tasks,
    ),
    "a useless judge": Simulated(judge=both((0.6, 0.6))),
    "by verdict, declared": by_verdict(options={"labels_drawn": "by-verdict"}),
    "by verdict, undeclared": by_verdict(),
    "by another judge's verdict, declared": by_other(options={"drawn_by": "other"}),
    "by another judge's verdict, undeclared": by_other(),
    "by label, declared": by_label(options={"labels_drawn": "by-label"}),
    "by label, undeclared": by_label(),
    "by label, one short of even, mediocre judge": by_label(
        MEDIOCRE, choose=half_and_half("truth", short=1)
    ),
    "5 runs a task, 12 tasks labelled": Simulated(
        n_tasks=100, n_runs=5, n_labels=12, choose=same_tasks
    ),
    "verdicts lost on one agent's failures": Simulated(lose_failures=0.5),
    "a nearly perfect judge, 25 labels": Simulated(
        judge=both((0.99, 0.02)), n_labels=25, choose=same_tasks
    ),
    "by another judge's verdict, pass rates near 0.9": Simulated(
        (0.88, 0.92),
        FAIR,
        {"other": FAIR},
        choose=half_and_half("other"),
        options={"drawn_by": "other"},
    ),
    "5 identical runs a task, 25 tasks labelled": IdenticalRuns(
        judge=FAIR, n_tasks=100, n_labels=25, choose=same_tasks
    ),
    "40 unequal clusters, 60 tasks labelled": Clustered(choose=same_tasks),
    "40 unequal clusters, 10 labelled, a useless judge": Clustered(
        judge=both((0.6, 0.6)), n_labels=10, choose=whole_clusters
    ),
    "scores with rare large misses": RareMisses(),
    **OTHER_OUTCOMES,
}
REAL = {
    "nq301, the two InstructGPT agents": Real(
        "nq301", "text-davinci-003", ("instructgpt-fewshot", "instructgpt-zeroshot")
    ),
    "devai": Real("devai", "agent-as-a-judge-graybox"),
}
REAL_OTHER_KINDS = {
    **{
        f"mt-bench, {a} and {b}, 40 comparisons": Real("mt-bench", "gpt-4", (a, b), 40)
        for a, b in [
            ("gpt-3.5-turbo", "gpt-4"),
            ("claude-v1", "vicuna-13b-v1.2"),
            ("alpaca-13b", "gpt-4"),
        ]
    },
    "hanna, coherence, 30 prompts": Real(
        "hanna", "ChatGPT", ("Human", "GPT-2", "HINT"), 30, {"scale": "1-5"}
    ),
    "cebab, aspects in three categories, 100 items": Real(
        "cebab/aspects", "gpt-4o", n_labels=100, options={"judge": ["gpt-4o", "mistral-v03"]}
    ),
    "cebab, stars, the judge on 0 to 1, 100 items": Real(
        "cebab/stars", "gpt-4o", n_labels=100, options={"judge": "gpt-4o"}
    ),
}
FAIR_JUDGES = {
    f"{labels} labels, {noise:.0%} of them wrong": Simulated(
        (0.45, 0.75), FAIR, n_labels=labels, choose=same_tasks, label_noise=noise
    )
    for labels in (60, 500)
    for noise in (0.0, 0.1)
}
