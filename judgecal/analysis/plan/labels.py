"""The plan for labels: how many a corrected gap needs, and how to split a budget.

It rests on the variance of a regression estimator under double sampling (Cochran, 1977), with n
labelled tasks among N judged ones: residual variance / n + (total − residual variance) / N.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from judgecal.analysis.correct import read_audit
from judgecal.analysis.plan.common import (
    MAX_TASKS,
    MIN_LABELS,
    Number,
    parse_judge_rates,
    parse_pass_rate,
    plan_curve,
)
from judgecal.checks import check_range, parse_amount, parse_confidence
from judgecal.formatting import POINTS, NumberFormat, format_dollars
from judgecal.messages import InputError, Message, count
from judgecal.results.loading import ResultSource, result_name
from judgecal.results.plan import Plan, PlannedDesign
from judgecal.results.provenance import recorded
from judgecal.stats.intervals import critical_value
from judgecal.stats.power import smallest_sufficient

DEFAULT_PRECISION = "5%"
DEFAULT_CURVE_LABELS = 1000
"""The size around which the curve is drawn if neither a design nor the tasks give one."""
N_BUDGET_SPLITS = 2000
"""How many evenly spaced splits of a budget are compared."""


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
        precision: The target half-width of the gap's interval. Default 5%.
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
    level = parse_confidence(confidence)
    if audit is None and s is not None and f is not None:
        model = GapVarianceModel.from_rates(s, f, rate)
    elif audit is not None and (s is None or f is None):
        model = GapVarianceModel.from_audit(audit)
    else:
        raise InputError("Give either a pilot audit's JSON, or `s` and `f`.")
    if tasks is not None:
        model = replace(model, n_tasks=tasks)
    check_range(model.n_tasks or MIN_LABELS, "`tasks`", MIN_LABELS, MAX_TASKS)
    check_range(min(label_price or 0, price or 0), "A price", 0)
    search = LabelSearch(model, level, label_price, price)

    design: PlannedDesign | None
    alternatives = []
    if budget is not None:
        if not label_price or not price or precision is not None:
            raise InputError("`budget` needs `label_price` and `price`, and takes no `precision`.")
        splits = search.budget_splits(budget)
        design = min(splits, key=lambda split: split.half_width or 0)
        alternatives += [splits[0], splits[-1]]
        answer = Message(
            "The best use of {budget} is {design}.",
            budget=format_dollars(budget),
            design=_describe_design(design, model),
        )
    else:
        target = DEFAULT_PRECISION if precision is None else precision
        half_width = parse_amount(target, "`precision`", model.span)
        design = search.design_for_precision(half_width)
        if design:
            answer = Message("It takes {design}.", design=_describe_design(design, model))
        else:
            answer = _explain_unreachable(search, half_width)
    alternatives += search.designs_to_settle_judges()

    n_tasks = design.tasks if design else model.n_tasks
    curve_size = (design.labels if design else n_tasks) or DEFAULT_CURVE_LABELS
    half_width_at = partial(search.half_width, n_tasks=n_tasks)
    return Plan(
        what="labels",
        confidence=level,
        answer=answer,
        design=design,
        alternatives=tuple(dict.fromkeys(other for other in alternatives if other != design)),
        axes=("labels for each agent", "half-width"),
        curves=(plan_curve("half-width", half_width_at, curve_size, MIN_LABELS),),
        factor=model.units.factor,
        assumptions=_assumptions(model, design),
    )


@dataclass(frozen=True, kw_only=True)
class GapVarianceModel:
    """The variance of one task's gap, and the data that are already at hand.

    Attributes:
        total_variance: The variance of the gap in people's labels.
        residual_variance: The part of it that the judges' verdicts do not explain.
        span: The range of the labels' scale.
        assumption: Where these figures come from, in words.
        n_tasks: The judged tasks, or `None` for far more than are labelled.
        n_labelled: The labels that each agent has already.
        labels_to_settle: For each unproven judge, the further labels that would settle its status.
    """

    total_variance: float
    residual_variance: float
    units: NumberFormat
    assumption: Message
    span: float = 1.0
    n_agents: int = 2
    n_tasks: int | None = None
    n_labelled: int = 0
    labels_to_settle: tuple[tuple[str, int], ...] = ()

    @classmethod
    def from_rates(cls, s: Number, f: Number, rate: Number) -> "GapVarianceModel":
        """For two independent agents with one pass rate, and a judge with this s and f."""
        s, f = parse_judge_rates(s, f)
        rate = parse_pass_rate(rate)
        # The shares of all outputs that are good and bad, among the judge's passes and its fails.
        verdicts = [(rate * s, (1 - rate) * f), (rate * (1 - s), (1 - rate) * (1 - f))]
        within_verdicts = sum(good * bad / (good + bad) for good, bad in verdicts)
        return cls(
            total_variance=2 * rate * (1 - rate),
            residual_variance=2 * within_verdicts,
            units=POINTS,
            assumption=Message(
                "Both agents pass {rate:.0%}, and their errors are independent. Errors that they "
                "share need fewer labels.",
                rate=rate,
            ),
        )

    @classmethod
    def from_audit(cls, source: ResultSource) -> "GapVarianceModel":
        """From the variances that a pilot audit estimated."""
        audit = read_audit(source)
        if audit.precision is None:
            raise InputError(
                "{audit} has too few random labels to plan from. Give `s` and `f` instead.",
                audit=result_name(source),
            )
        is_pairwise = audit.outcome.n_outputs == 2
        assumption = Message("The judges do as well as in the pilot, whose gaps are averaged.")
        if is_pairwise:
            assumption += " For pairs, read 'agent' as 'pair of agents'."
        return cls(
            total_variance=audit.precision.variance,
            residual_variance=audit.precision.residual_variance,
            units=audit.outcome.style.gap_units,
            assumption=assumption,
            span=audit.outcome.span,
            n_agents=len(audit.gaps if is_pairwise else audit.agents),
            n_tasks=audit.precision.n_outputs,
            n_labelled=audit.precision.n_labelled,
            labels_to_settle=tuple(
                (judge.judge, judge.more_labels)
                for judge in audit.judges
                if judge.status == "unproven" and judge.more_labels is not None
            ),
        )


@dataclass(frozen=True)
class LabelSearch:
    """The precision and cost of designs under a variance model. Sizes are for each agent.

    Attributes:
        task_price: The cost of running and judging one output.
    """

    model: GapVarianceModel
    confidence: float
    label_price: float | None
    task_price: float | None

    def half_width(self, n_labels: int, n_tasks: int | None) -> float:
        """Half the width of the corrected gap's t interval.

        As in an audit, the labels' variance has a floor, for errors too rare to have been seen.
        """
        model, n = self.model, min(n_labels, n_tasks or n_labels)
        from_labels = math.hypot(model.residual_variance / n, 2 * (model.span / n) ** 2)
        explained = max(model.total_variance - model.residual_variance, 0)
        from_tasks = explained / n_tasks if n_tasks else 0.0
        return critical_value(self.confidence, max(n - 1, 1)) * math.sqrt(from_labels + from_tasks)

    def design(self, n_labels: int, n_tasks: int | None, note: str | None = None) -> PlannedDesign:
        """The design with these sizes. Its cost is that of what is not yet at hand."""
        model, cost = self.model, None
        if self.label_price is not None:
            label_cost = max(n_labels - model.n_labelled, 0) * self.label_price
            task_cost = max((n_tasks or 0) - (model.n_tasks or 0), 0) * (self.task_price or 0)
            cost = model.n_agents * (label_cost + task_cost)
        half_width = self.half_width(n_labels, n_tasks)
        return PlannedDesign(n_tasks, labels=n_labels, half_width=half_width, cost=cost, note=note)

    def design_for_precision(self, half_width: float) -> PlannedDesign | None:
        """The design with the fewest labels for this half-width, or `None` if tasks are too few."""
        n_tasks = self.model.n_tasks

        def is_enough(n_labels: int) -> bool:
            return n_labels >= MIN_LABELS and self.half_width(n_labels, n_tasks) <= half_width

        n_labels = smallest_sufficient(is_enough, n_tasks or MAX_TASKS)
        return None if n_labels is None else self.design(n_labels, n_tasks)

    def budget_splits(self, budget: float) -> list[PlannedDesign]:
        """Designs that spend the budget on labels and tasks, from the fewest labels to the most."""
        assert self.label_price and self.task_price
        model = self.model
        per_agent = budget / model.n_agents
        min_labels = max(model.n_labelled, MIN_LABELS)
        max_labels = max(model.n_labelled + per_agent / self.label_price, min_labels)
        grid = np.linspace(min_labels, max_labels, N_BUDGET_SPLITS).astype(int)
        splits = []
        for n_labels in np.unique(grid).tolist():
            remaining = per_agent - (n_labels - model.n_labelled) * self.label_price
            n_tasks = (model.n_tasks or 0) + int(remaining / self.task_price)
            if remaining >= 0 and n_labels <= n_tasks:
                splits.append(self.design(n_labels, n_tasks))
        if not splits:
            raise InputError(
                "`budget` buys fewer than {n} labels for each agent. Raise it.", n=MIN_LABELS
            )
        return splits

    def designs_to_settle_judges(self) -> list[PlannedDesign]:
        """For each unproven judge, the design that would settle its status."""
        n_tasks, designs = self.model.n_tasks, []
        for judge, n_more in self.model.labels_to_settle:
            n_labels = self.model.n_labelled + n_more
            more_tasks = ", with more tasks" if n_tasks and n_labels > n_tasks else ""
            note = f"would settle {judge}{more_tasks}"
            designs.append(self.design(n_labels, max(n_labels, n_tasks or 0), note))
        return designs


def _describe_design(design: PlannedDesign, model: GapVarianceModel) -> Message:
    return Message(
        "{labels} for each agent{existing}{tasks}, for a gap of ±{half_width}",
        labels=count(design.labels or 0, "label"),
        existing=f" ({model.n_labelled:,} are there)" if model.n_labelled else "",
        tasks=f" among {count(design.tasks, 'judged task')}" if design.tasks else "",
        half_width=model.units.magnitude(design.half_width or 0),
    )


def _explain_unreachable(search: LabelSearch, half_width: float) -> Message:
    n_tasks, units = search.model.n_tasks, search.model.units
    n_needed = smallest_sufficient(lambda n: search.half_width(n, n) <= half_width, MAX_TASKS)
    target = units.magnitude(half_width)
    if n_needed is None or n_tasks is None:
        return Message("No feasible number of labels gives ±{target}.", target=target)
    return Message(
        "More labels cannot help: the tasks are too few. Labelling all {n_tasks:,} gives ±{best}, "
        "and ±{target} takes at least {needed}.",
        n_tasks=n_tasks,
        best=units.magnitude(search.half_width(n_tasks, n_tasks)),
        target=target,
        needed=count(n_needed, "task"),
    )


def _assumptions(model: GapVarianceModel, design: PlannedDesign | None) -> tuple[Message, ...]:
    assumptions = [
        model.assumption,
        Message("The same tasks are labelled for every agent, at random."),
    ]
    if design and design.tasks is None:
        assumptions.append(
            Message(
                "The judge grades far more tasks than people label. State how many with `tasks`."
            )
        )
    return tuple(assumptions)
