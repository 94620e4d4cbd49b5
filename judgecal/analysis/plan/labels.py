"""How many labels a precision or a judge's status needs, and how to split a budget."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from judgecal.analysis.correct import read_audit
from judgecal.analysis.plan.common import MAX_TASKS, MIN_LABELS, Number, curve, judge_rates
from judgecal.checks import amount, at_least, confidence_level, proportion
from judgecal.formatting import POINTS, NumberFormat, format_dollars
from judgecal.messages import InputError, count
from judgecal.results.loading import ResultSource, name_of
from judgecal.results.plan import Plan, PlannedDesign
from judgecal.results.provenance import recorded
from judgecal.stats.intervals import critical_value
from judgecal.stats.power import smallest_sufficient

USUAL_PRECISION = "5%"
UNLIMITED = "The judge grades far more tasks than people label. State how many with `tasks`."


@dataclass(frozen=True)
class GapVarianceModel:
    """The variance of one task's gap: `alone` in all, of which the judges leave `left`."""

    alone: float
    left: float
    tasks: int | None
    units: NumberFormat
    assumed: str
    span: float = 1.0
    n_agents: int = 2
    labelled: int = 0
    unsettled: tuple[tuple[str, int | None], ...] = ()

    def half_width(self, labels: int, tasks: int | None, confidence: float) -> float:
        """Of the corrected gap's interval, with the floor for errors not seen."""
        n = min(labels, tasks or labels)
        labelled = math.hypot(self.left / n, 2 * (self.span / n) ** 2)
        judged = max(self.alone - self.left, 0) / tasks if tasks else 0.0
        return critical_value(confidence, max(n - 1, 1)) * math.sqrt(labelled + judged)


@recorded("audit")
def plan_labels(
    audit: ResultSource | None = None,
    *,
    precision: Number | None = None,
    s: Number | None = None,
    f: Number | None = None,
    rate: Number = 0.5,
    tasks: int | None = None,
    budget: float | None = None,
    label_price: float | None = None,
    price: float | None = None,
    confidence: Number = 0.95,
) -> Plan:
    """The labels for each agent that a corrected gap needs, or the best use of a budget.

    Args:
        audit: A pilot audit: the result, or its JSON file.
        precision: The wanted half-width of the gap's interval. Default 5%.
        s: Without an audit: how often the judge passes good outputs.
        f: Without an audit: how often it passes bad ones.
        rate: Without an audit: the agents' pass rate.
        tasks: The judged tasks. By default, the audit's.
        budget: Money to split between labels and more judged tasks.
        label_price: The cost of one label.
        price: The cost of running and judging one output.
        confidence: The level of the interval.

    Returns:
        A `Plan`, with the labels for each agent in `design.labels`.

    References:
        Cochran (1977), Sampling Techniques, on double sampling.

    Example:
        >>> judgecal.plan.labels(s=0.9, f=0.1, precision="10%").design.labels
        73
    """
    at = confidence_level(confidence)
    if (audit is None) != (s is not None and f is not None):
        raise InputError("Give either a pilot audit's JSON, or `s` and `f`.")
    model = _stated(s or 0, f or 0, rate) if audit is None else _from_audit(audit)
    tasks = model.tasks if tasks is None else tasks
    at_least(tasks or MIN_LABELS, "`tasks`", MIN_LABELS, MAX_TASKS)
    at_least(min(label_price or 0, price or 0), "A price", 0)

    def design(n: int, total: int | None, note: str | None = None) -> PlannedDesign:
        cost = None
        if label_price is not None:
            more_labels = max(n - model.labelled, 0)
            more_tasks = max((total or 0) - (tasks or 0), 0)
            cost = model.n_agents * (more_labels * label_price + more_tasks * (price or 0))
        return PlannedDesign(total, None, n, None, model.half_width(n, total, at), cost, note)

    chosen: PlannedDesign | None
    if budget is not None:
        if not label_price or not price or precision is not None:
            raise InputError("`budget` needs `label_price` and `price`, and takes no `precision`.")
        options = [
            design(n, total)
            for n, total in _affordable(model, tasks or 0, budget, label_price, price)
        ]
        chosen = min(options, key=lambda option: option.half_width or 0)
        answer = f"The best use of {format_dollars(budget)} is {_shape(chosen, model)}."
        others = [options[0], options[-1]]
    else:
        wanted = amount(
            USUAL_PRECISION if precision is None else precision, "`precision`", model.span
        )
        chosen, answer = _for_precision(model, tasks, wanted, at, design)
        others = []
    for judge, more in model.unsettled:
        if more is not None:
            n = model.labelled + more
            beyond = ", with more tasks" if tasks and n > tasks else ""
            others.append(design(n, max(n, tasks or 0), f"would settle {judge}{beyond}"))
    around = (chosen.labels or MIN_LABELS) if chosen else tasks or 1000
    width = partial(model.half_width, tasks=chosen.tasks if chosen else tasks, confidence=at)
    return Plan(
        what="labels",
        confidence=at,
        answer=answer,
        design=chosen,
        alternatives=tuple(dict.fromkeys(other for other in others if other != chosen)),
        axes=("labels for each agent", "half-width"),
        curves=(curve("half-width", width, around, MIN_LABELS),),
        factor=model.units.factor,
        assumptions=(
            model.assumed,
            "The same tasks are labelled for every agent, at random.",
            *([UNLIMITED] if chosen and chosen.tasks is None else []),
        ),
    )


def _for_precision(
    model: GapVarianceModel,
    tasks: int | None,
    wanted: float,
    at: float,
    design: Callable[[int, int | None], PlannedDesign],
) -> tuple[PlannedDesign | None, str]:
    n = smallest_sufficient(
        lambda n: n >= MIN_LABELS and model.half_width(n, tasks, at) <= wanted,
        tasks or MAX_TASKS,
    )
    if n is not None:
        return design(n, tasks), f"It takes {_shape(design(n, tasks), model)}."
    needed = smallest_sufficient(lambda n: model.half_width(n, n, at) <= wanted, MAX_TASKS)
    if needed is None or tasks is None:
        return None, f"No feasible number of labels gives ±{model.units.magnitude(wanted)}."
    best = model.units.magnitude(model.half_width(tasks, tasks, at))
    return None, (
        f"More labels cannot help: the tasks are too few. Labelling all {tasks:,} gives ±{best}, "
        f"and ±{model.units.magnitude(wanted)} takes at least {count(needed, 'task')}."
    )


def _shape(design: PlannedDesign, model: GapVarianceModel) -> str:
    among = f" among {count(design.tasks, 'judged task')}" if design.tasks else ""
    had = f" ({model.labelled:,} are there)" if model.labelled else ""
    width = model.units.magnitude(design.half_width or 0)
    return f"{count(design.labels or 0, 'label')} for each agent{had}{among}, for a gap of ±{width}"


def _affordable(
    model: GapVarianceModel, tasks: int, budget: float, label_price: float, price: float
) -> list[tuple[int, int]]:
    """(labels, tasks) that spend the budget, from the fewest labels to the most."""
    money, least = budget / model.n_agents, max(model.labelled, MIN_LABELS)
    most = model.labelled + money / label_price
    options = []
    for n in np.unique(np.linspace(least, max(most, least), 2000).astype(int)).tolist():
        rest = money - (n - model.labelled) * label_price
        if rest >= 0 and n <= tasks + int(rest / price):
            options.append((n, tasks + int(rest / price)))
    if not options:
        raise InputError(f"`budget` buys fewer than {MIN_LABELS} labels for each agent. Raise it.")
    return options


def _stated(s: Number, f: Number, rate: Number) -> GapVarianceModel:
    (hits, slips), t = judge_rates(s, f), proportion(rate, "`rate`", 0.001, 0.999)
    # The variance of the label within the judge's passes, and within its fails.
    groups = [(t * hits, (1 - t) * slips), (t * (1 - hits), (1 - t) * (1 - slips))]
    left = sum(good * bad / (good + bad) for good, bad in groups)
    assumed = f"Both agents pass {t:.0%}, and err independently; errors that they share need fewer."
    return GapVarianceModel(2 * t * (1 - t), 2 * left, None, POINTS, assumed)


def _from_audit(source: ResultSource) -> GapVarianceModel:
    audit = read_audit(source)
    found, outcome = audit.precision, audit.outcome
    if found is None:
        raise InputError(
            f"{name_of(source)} has too few random labels to plan from. Give `s` and `f` instead."
        )
    of_pairs = outcome.n_outputs == 2
    assumed = "The judges do as well as in the pilot, whose gaps are averaged."
    return GapVarianceModel(
        alone=found.variance,
        left=found.residual_variance,
        tasks=found.n_outputs,
        units=outcome.style.gap_units,
        assumed=assumed + (" For pairs, read 'agent' as 'pair of agents'." if of_pairs else ""),
        span=outcome.span,
        n_agents=len(audit.gaps if of_pairs else audit.agents),
        labelled=found.n_labelled,
        unsettled=tuple((j.judge, j.more_labels) for j in audit.judges if j.status == "unproven"),
    )
