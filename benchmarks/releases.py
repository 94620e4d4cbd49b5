"""Labels from release to release, on simulated outputs."""

from functools import partial

import numpy as np
import pandas as pd

import judgecal
from benchmarks.tables import Table, check_interval, repeat, run

FIRST_BUDGET, LATER_BUDGET = 100, 16


class Releases:
    """A product at 70%. Each release rewrites a tenth of its outputs, and gets half of those right.

    The judge passes 90% of right outputs, 25% of wrong ones, and 45% of wrong ones that are new.
    """

    def __init__(self, rng, n_releases=2, n_tasks=2000, changed=0.1):
        self.rng, self.changed, self.tables = rng, changed, []
        task = np.arange(n_tasks)
        table = self._new_outputs(task, 0, 0.7, 0.25)
        for release in range(n_releases):
            if release:
                rewritten = self._new_outputs(task, release, 0.5, 0.45)
                table = table.mask(pd.Series(rng.random(n_tasks) < changed), rewritten)
            self.tables.append(table.assign(agent=f"v{release}"))
        every = pd.concat(self.tables)
        self._label = dict(zip(every["output"], every["label"], strict=True))

    def _new_outputs(self, task, release, rate, f):
        label = self.rng.random(len(task)) < rate
        verdict = self.rng.random(len(task)) < np.where(label, 0.9, f)
        output = [f"Answer {each} of release {release}" for each in task]
        return pd.DataFrame({"task": task, "verdict": verdict, "label": label, "output": output})

    def rate(self, release):
        return 0.5 + 0.2 * (1 - self.changed) ** release

    def verdicts(self, *releases):
        tables = [self.tables[release] for release in releases]
        return pd.concat(tables, ignore_index=True).drop(columns="label")

    def filled(self, verdicts, **options):
        """A sheet with its blank rows filled in, and how many those were."""
        sheet = judgecal.sample(verdicts, rng=self.rng, **options)
        truth = np.where(sheet["output"].map(self._label), "pass", "fail")
        blank = sheet["label"] == ""
        return pd.DataFrame(sheet).assign(label=sheet["label"].mask(blank, truth)), blank.sum()

    def estimates(self, audit):
        """Each of an audit's corrected rates and gaps, with its true value."""
        found = {}
        for side, agent in zip(("candidate", "baseline"), audit.agents[::-1], strict=False):
            found[f"{side}'s rate"] = agent.corrected, self.rate(int(agent.agent[1:]))
        for gap in audit.gaps:
            truth = self.rate(int(gap.candidate[1:])) - self.rate(int(gap.baseline[1:]))
            found["gap"] = gap.corrected, truth
        return found

    def figures(self, audit):
        """For each estimate, whether its interval holds the truth, and its width."""
        return {name: check_interval(*each) for name, each in self.estimates(audit).items()}


class AimedReleases(Releases):
    """A team that reads its labels. The true rate is that of the release's 1,000 outputs."""

    def __init__(self, rng, n_tasks=1000):
        super().__init__(rng, n_releases=1, n_tasks=n_tasks)

    def release(self, labelled, *, fixed=1.0, worse=0.2, judged_fails=False, shielded=False):
        """Fix this share of the labelled failures, and rewrite a share of the rest, 40% rightly.

        Args:
            labelled: The tasks whose labels the team has read.
            judged_fails: Also fix everything that the judge failed.
            shielded: Leave the other labelled tasks alone, as if they were regression tests.
        """
        last, number = self.tables[-1], len(self.tables)
        task, chance = last["task"].to_numpy(), self.rng.random((2, len(last)))
        is_labelled = last["task"].isin(labelled.astype(int))
        is_fixed = is_labelled & ~last["label"] & (chance[0] < fixed)
        is_fixed |= ~last["verdict"] & judged_fails
        is_worse = ~(is_labelled & shielded) & (chance[1] < worse)
        table = last.mask(is_worse, self._new_outputs(task, number, 0.4, 0.45))
        table = table.mask(is_fixed, self._new_outputs(task, number, 1, 0))
        self.tables.append(table.assign(agent=f"v{number}"))
        self._label |= dict(zip(table["output"], table["label"], strict=True))

    def rate(self, release):
        return self.tables[release]["label"].mean()


def changed_outputs(rng):
    world = Releases(rng)
    verdicts, found = world.verdicts(0, 1), {}
    for name, options in {"at random": {}, "by change": {"baseline": "v0"}}.items():
        sheet, n = world.filled(verdicts, budget=FIRST_BUDGET, **options)
        found[f"Two releases, {name}"] = world.figures(judgecal.audit(verdicts, sheet)) | {
            "Labels": n
        }
    return found


def five_releases(rng, n_agents):
    """The labels of all five together, and the figures of the last."""
    world, found = Releases(rng, 4 + n_agents), {}
    name = f"Five {'releases' if n_agents == 1 else 'comparisons'}"
    for kept, title in [(True, "carried"), (False, "older releases dropped")]:
        sheet, spent = None, 0
        for first in range(5):
            verdicts = world.verdicts(*range(0 if kept else first, first + n_agents))
            options = {}
            if n_agents == 2 and first:
                options = {"baseline": f"v{first}", "candidate": f"v{first + 1}"}
            budget = LATER_BUDGET if first else FIRST_BUDGET
            sheet, n = world.filled(verdicts, budget=budget, earlier=sheet, **options)
            spent += n
        audit = judgecal.audit(verdicts, sheet, agent=["v4", "v5"][:n_agents])
        found[f"{name}, {title}"] = world.figures(audit) | {"Labels": spent}
    afresh, n = world.filled(verdicts, budget=FIRST_BUDGET)
    found[f"{name}, afresh"] = world.figures(judgecal.audit(verdicts, afresh)) | {"Labels": 5 * n}
    return found


def one_product(rng):
    return five_releases(rng, 1)


def two_agents(rng):
    return five_releases(rng, 2)


def next_release(rng):
    world = Releases(rng)
    earlier, _ = world.filled(world.verdicts(0), budget=FIRST_BUDGET)
    verdicts, found = world.verdicts(0, 1), {}
    for budget in (LATER_BUDGET, 50):
        sheet, n = world.filled(verdicts, budget=budget, earlier=earlier, baseline="v0")
        figures = world.figures(judgecal.audit(verdicts, sheet))
        found[f"The next release, {budget} new labels"] = figures | {"Labels": n}
    return found


AIMS = {
    "Fixed failures": {},
    "A fifth of them fixed": {"fixed": 0.2},
    "Only they are fixed": {"worse": 0},
    "The judge's fails fixed too": {"judged_fails": True},
    "Only unlabelled tasks regress": {"fixed": 0, "shielded": True},
    "Four releases": {"n_later": 3, "worse": 0.1},
    "Labels in a plain column": {"plain": True},
    "The new release alone": {"alone": True},
    "It alone, only unlabelled tasks regress": {"alone": True, "fixed": 0, "shielded": True},
}


def aimed_changes(rng, name):
    """100 labels, and then 50 for each release that was made after reading them."""
    aim = dict(AIMS[name])
    n_later, plain, alone = aim.pop("n_later", 1), aim.pop("plain", False), aim.pop("alone", False)
    world = AimedReleases(rng)
    sheet, _ = world.filled(world.verdicts(0), budget=FIRST_BUDGET)
    labelled = sheet["task"]
    if plain:
        sheet = world.tables[0].assign(
            label=lambda table: table["label"].where(table["task"].isin(labelled.astype(int)))
        )
    for last in range(1, n_later + 1):
        world.release(labelled, **aim)
        pair = {} if alone else {"baseline": f"v{last - 1}", "candidate": f"v{last}"}
        verdicts = world.verdicts(*range(last if alone else 0, last + 1))
        sheet, n = world.filled(verdicts, budget=50, earlier=sheet, **pair)
        labelled = sheet["task"]
    audit = judgecal.audit(verdicts, sheet, agent=list(pair.values()) or None)
    found = world.figures(audit) | {"Labels": n}
    if name == "Fixed failures":
        policy = pair | {"rules": {"gap": {"margin": "2%"}}}
        found["gate passes"] = judgecal.gate(policy, verdicts, sheet).decision == "pass"
        estimate, truth = world.estimates(audit)["gap"]
        found["estimated gap"], found["true gap"] = estimate.value, truth
    return {name: found}


def earlier_file_alone(rng):
    """No new label, or a new sheet that was drawn independently of the earlier one."""
    world = Releases(rng)
    earlier, n = world.filled(world.verdicts(0), budget=FIRST_BUDGET)
    both, last = world.verdicts(0, 1), world.verdicts(1)
    fresh, more = world.filled(both, budget=30)
    cases = {
        "Earlier labels alone, both releases": (both, None, n),
        "Earlier labels alone, the last release": (last, None, n),
        "Earlier labels and 30 at random": (both, fresh, n + more),
    }
    return {
        name: world.figures(judgecal.audit(verdicts, labels, earlier=earlier)) | {"Labels": spent}
        for name, (verdicts, labels, spent) in cases.items()
    }


def labelled_again(rng, name):
    """A mistake: the tasks whose failures were fixed are labelled again, in the team's own file."""
    has_texts, s, f = RELABELLED[name]
    world = AimedReleases(rng)
    labelled = pd.Series(rng.choice(1000, FIRST_BUDGET, replace=False))
    world.release(labelled)
    table = pd.concat(world.tables, ignore_index=True)
    luck = rng.random(len(table))[pd.factorize(table["output"])[0]]
    table["verdict"] = luck < np.where(table["label"], s, f)
    table["label"] = table["label"].where(table["task"].isin(labelled))
    audit = judgecal.audit(table if has_texts else table.drop(columns="output"))
    gap, truth = world.estimates(audit)["gap"]
    is_wrong = not check_interval(gap, truth)[0]
    is_random = audit.labels_drawn == "random"
    return {name: {"taken as random": is_random, "wrong interval": is_wrong}}


RELABELLED = {
    "With texts": (True, 0.9, 0.25),
    "With texts, a near-blind judge": (True, 0.9, 0.8),
    "No texts": (False, 0.9, 0.25),
    "No texts, a near-blind judge": (False, 0.9, 0.8),
}
"""Whether the file has the outputs' texts, and the judge's s and f."""
AT_RANDOM = {
    each.__name__: each
    for each in (next_release, one_product, two_agents, changed_outputs, earlier_file_alone)
}


def summary(simulation, draws):
    """By row: each interval's coverage and width in points, and the mean of anything else."""

    def cell(column, values):
        mean = np.mean(values, axis=0)
        if np.ndim(mean):
            return f"{mean[0]:.1%} ({100 * mean[1]:.1f})"
        return f"{mean:.0f}" if column == "Labels" else f"{mean:.1%}"

    found = repeat(simulation, draws)
    return {
        name: {column: cell(column, [each[name][column] for each in found]) for column in row}
        for name, row in found[0].items()
    }


def rows_of(simulation):
    return lambda name, draws: summary(partial(simulation, name=name), draws)


if __name__ == "__main__":
    run(
        Table("Aimed changes: coverage (width)", AIMS, rows_of(aimed_changes)),
        Table(
            "Random changes: coverage (width)",
            AT_RANDOM,
            lambda name, draws: summary(AT_RANDOM[name], draws),
        ),
        Table("Labelled again", RELABELLED, rows_of(labelled_again)),
        draws=150,
    )
