"""Simulated worlds in which a claim would be false, each beside one in which it would be true."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import judgecal
from benchmarks import worlds
from benchmarks.tables import Table, run, share

PAIR = {"baseline": "a", "candidate": "b"}


@dataclass(frozen=True)
class Claim:
    """`happens(rng)` says whether the claim is made in one draw. Its share has a target."""

    happens: Callable
    at_least: float = 0.0
    at_most: float = 1.0

    def share(self, draws):
        return share(self.happens, draws)

    @property
    def target(self):
        return f"{self.at_least:.0%} or more" if self.at_least else f"{self.at_most:.0%} at most"


def world(*settings, **named):
    """`worlds.graded` with these settings, as a function of the random generator."""
    return lambda rng, **more: worlds.graded(rng, *settings, **named, **more)


def gate_says(decision, tables, rules, **policy):
    """The event that a gate gives this decision, on tables drawn by `tables(rng)`."""

    def happens(rng):
        return judgecal.gate({"rules": rules, **policy}, *tables(rng)).decision == decision

    return happens


def audit_shows(fact, tables, **options):
    """The event that `fact(audit)` is true, on tables drawn by `tables(rng)`."""
    return lambda rng: fact(judgecal.audit(*tables(rng), **options))


def status_is(status, tables):
    return audit_shows(lambda audit: audit.judges[0].status == status, tables)


def drawn_is(method, tables):
    return audit_shows(lambda audit: audit.labels_drawn == method, tables)


def cause_found(name, tables):
    def fact(audit):
        return any(c.cause == name and c.finding == "found" for c in audit.judges[0].causes)

    return audit_shows(fact, tables)


def holds(estimate, truth):
    """Whether an estimate makes no false claim: it is undefined, or its interval covers."""
    return estimate.value is None or estimate.limits[0] <= truth <= estimate.limits[1]


def gap_passes(tables, margin):
    return gate_says("pass", tables, {"gap": {"margin": margin}}, **PAIR)


def bound_passes(tables, target, **policy):
    return gate_says("pass", tables, {"failure_bound": target}, **policy)


def cost_passes(tables, **cap):
    rules = {"guardrails": {"cost": {"worse": "higher", "margin": "10%", **cap}}}
    return gate_says("pass", tables, rules, **PAIR)


def critical_tasks(decision, tables):
    rules = {"critical_tasks": [str(task) for task in range(12)]}
    return gate_says(decision, tables, rules, **PAIR)


def gap_is_claimed(tables):
    return audit_shows(lambda audit: audit.gaps[0].corrected.side != 0, tables)


def is_left_open(audit):
    """Whether the audit cannot tell the judge's bias from noise in the labels."""
    return audit.judges[0].gaps[0].rates_higher is not None


def overlap_costs_width(rng):
    """Whether the gap's interval is over a tenth wider than if no task were shared."""
    verdicts, labels = worlds.small_overlap(rng)
    apart = [t.assign(task=t["task"] + 1000 * (t["agent"] == "b")) for t in (verdicts, labels)]
    some, none = (
        judgecal.audit(*tables).gaps[0].corrected for tables in ((verdicts, labels), apart)
    )
    return some.width > 1.1 * none.width


NOISY = world((0.4, 0.7), 1, 0, n_labels=600, noise=0.1)
TO_THE_BETTER = world((0.6, 0.7), 0.95, (0.1, 0.45), n_labels=200)
GATES = {
    "near copy passes": Claim(gap_passes(worlds.near_copy, "2.5%"), at_most=0.05),
    "near copy, worse by just the margin, 150 labels, passes": Claim(
        gap_passes(partial(worlds.near_copy, n_labels=150), "3%"), at_most=0.05
    ),
    "control: 10 points better, 200 labels each, passes": Claim(
        gap_passes(world((0.7, 0.8), 0.9, 0.15, n_labels=200), "2.5%"), at_least=0.9
    ),
    "control: identical texts, 60 labels each, passes": Claim(
        gap_passes(partial(worlds.near_copy, worse_by=0, texts=True), "2.5%"), at_least=0.9
    ),
    "missed failures pass": Claim(
        bound_passes(world((0.98,), 1, 0.9, n_labels=30), "1%"), at_most=0.05
    ),
    "missed failures, at just the bound, 300 labels, pass": Claim(
        bound_passes(world((0.96,), 0.95, 0.5, n_labels=300), "4%"), at_most=0.05
    ),
    "control: 400 clean trials by an exact grader pass": Claim(
        bound_passes(world((1,), 1, 0, 400, 0), "1%", exact_grader=True), at_least=1
    ),
    "control: 1% fail, a noisy judge, 300 labels, under 5% passes": Claim(
        bound_passes(world((0.99,), 0.9, 0.2, n_labels=300), "5%"), at_least=0.9
    ),
    "runaway cost passes, with no max": Claim(cost_passes(worlds.costs), at_most=0.05),
    "runaway cost passes, with a max of 50": Claim(cost_passes(worlds.costs, max=50), at_most=0.05),
    "control: equal costs pass, with a max of 3": Claim(
        cost_passes(partial(worlds.costs, runaway=0), max=3), at_least=0.9
    ),
    "judge noise leaves critical tasks undecided": Claim(
        critical_tasks("undecided", world((1, 1), 0.9, 0, n_labels=0)), at_least=1
    ),
    "control: the same tasks pass once labelled": Claim(
        critical_tasks("pass", partial(worlds.first_tasks, rates=(1, 1), s=0.9, f=0, n_labels=12)),
        at_least=1,
    ),
}
STATUSES = {
    "noisy labels: tilted": Claim(status_is("tilted", NOISY), at_most=0.05),
    "noisy labels, a third given twice: tilted": Claim(
        status_is("tilted", partial(NOISY, n_twice=200)), at_most=0.05
    ),
    "noisy labels, 15 given twice: tilted": Claim(
        status_is("tilted", partial(NOISY, n_twice=15)), at_most=0.05
    ),
    "control: real tilt: tilted": Claim(
        status_is("tilted", world((0.7, 0.6), 0.95, (0.1, 0.45), n_labels=200)),
        at_least=0.8,
    ),
    "tilt to the better agent, labels given twice: left open": Claim(
        audit_shows(is_left_open, partial(TO_THE_BETTER, n_twice=200)), at_most=0.05
    ),
    "tilt to the better agent: trusted": Claim(status_is("trusted", TO_THE_BETTER), at_most=0.05),
    "noisy labels, longer is better: length found": Claim(
        cause_found("length", worlds.longer_is_better), at_most=0.05
    ),
    "noisy labels, the judge's family is better: family found": Claim(
        cause_found("family", worlds.stronger_family), at_most=0.05
    ),
    "noisy labels given twice, a perfect judge: weak": Claim(
        status_is("weak", world((0.95,), 1, 0, 1000, 1000, noise=0.15, n_twice=300)),
        at_most=0.05,
    ),
    "far off: weak": Claim(status_is("weak", world((0.91,), 0.64, 0.02, 1500, 1500)), at_least=1),
    "control: a good judge of one product, 200 labels: trusted": Claim(
        status_is("trusted", world((0.7,), 0.95, 0.08, n_labels=200)), at_least=0.8
    ),
}
ESTIMATES = {
    "one annotator an agent: a gap is claimed": Claim(
        gap_is_claimed(partial(worlds.own_annotators, rates=(0.7, 0.7))), at_most=0.0
    ),
    "one annotator an agent, with 40 outputs shared: a gap is claimed": Claim(
        gap_is_claimed(partial(worlds.own_annotators, rates=(0.7, 0.7), n_shared=40)), at_most=0.05
    ),
    "control: the same two share out the tasks, 20 points apart: a gap is claimed": Claim(
        gap_is_claimed(partial(worlds.own_annotators, rates=(0.5, 0.7), by="task")), at_least=0.9
    ),
    "grown file: the rate's interval holds": Claim(
        audit_shows(lambda audit: holds(audit.agents[0].corrected, 0.5), worlds.grown_file),
        at_least=0.95,
    ),
    "grown file, after adding to the sheet: it holds": Claim(
        audit_shows(
            lambda audit: holds(audit.agents[0].corrected, 0.5),
            partial(worlds.grown_file, added=100),
        ),
        at_least=0.93,
    ),
    "disputed only: agreement's interval holds": Claim(
        audit_shows(lambda audit: holds(audit.judges[0].agreement, 0.884), worlds.disputed_only),
        at_least=0.95,
    ),
    "small overlap: wider than with none": Claim(overlap_costs_width, at_most=0.05),
}
DRAWS = {
    "top rows: taken as random": Claim(drawn_is("random", worlds.top_rows), at_most=0.05),
    "top rows: trusted": Claim(status_is("trusted", worlds.top_rows), at_most=0.0),
    "top rows: the rate is withheld": Claim(
        audit_shows(lambda audit: audit.agents[0].corrected.value is None, worlds.top_rows),
        at_least=0.95,
    ),
    "doubtful rows: taken as random": Claim(drawn_is("random", worlds.doubtful_rows), at_most=0.05),
    "grown by a quarter, with no sheet: taken as random": Claim(
        drawn_is("random", worlds.grown_without_a_sheet), at_most=0.05
    ),
    "the judge's fails: taken as by label": Claim(
        drawn_is("by-label", worlds.judges_fails), at_most=0.0
    ),
    "the judge's fails: the rate's interval holds": Claim(
        audit_shows(lambda audit: holds(audit.agents[0].corrected, 0.85), worlds.judges_fails),
        at_least=0.93,
    ),
    **{
        f"honest half, {n} labels: taken as random": Claim(
            drawn_is("random", world((0.5,), 0.9, 0.1, n_labels=n)), at_least=0.95
        )
        for n in (30, 100)
    },
    **{
        f"control: random {unit}s, with many columns: taken as random": Claim(
            drawn_is("random", partial(worlds.many_columns, unit=unit)), at_least=0.97
        )
        for unit in ("cluster", "task", "output")
    },
}
CLAIMS = GATES | STATUSES | ESTIMATES | DRAWS


def claim_row(name, draws):
    return {"Share": f"{CLAIMS[name].share(draws):.1%}", "Aim": CLAIMS[name].target}


if __name__ == "__main__":
    run(
        Table("Gates", GATES, claim_row),
        Table("Statuses", STATUSES, claim_row),
        Table("Estimates", ESTIMATES, claim_row),
        Table("Undeclared draws", DRAWS, claim_row),
        draws=1000,
    )
