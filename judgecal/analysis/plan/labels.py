"""The plan for labels: how many a corrected rate or gap needs, and how to split a budget.

It rests on the variance of a regression estimator under double sampling (Cochran, 1977), with n
labelled tasks among N judged ones: residual variance / n + (total − residual variance) / N.
If the N are a finite population, it is residual variance / n × (1 − n / N).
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
from judgecal.ingest.project import ProjectSource
from judgecal.messages import InputError, Message, count
from judgecal.results.audit import Audit
from judgecal.results.loading import ResultSource, result_name
from judgecal.results.plan import Plan, PlannedDesign
from judgecal.results.provenance import recorded
from judgecal.stats.intervals import critical_value, effective_sample_size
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
    agents: int | None = None,
    s: Number | None = None,
    f: Number | None = None,
    rate: Number = 0.5,
    tasks: int | None = None,
    budget: float | None = None,
    label_price: float | None = None,
    price: float | None = None,
    finite_population: bool | None = None,
    confidence: Number = 0.95,
    project: ProjectSource | None = None,
) -> Plan:
    """The labels that one product's rate or a gap needs, or the best use of a budget.

    Args:
        audit: A pilot audit: the result, or its JSON file.
        precision: The target half-width of the interval. Default 5%.
        agents: Without an audit: 1 for one product's rate, or more for their gaps. Default 2.
        s: Without an audit: how often the judge passes good outputs.
        f: Without an audit: how often it passes bad ones.
        rate: Without an audit: the agents' pass rate.
        tasks: The judged tasks. By default, the audit's.
        budget: Money to split between labels and more judged tasks.
        label_price: The cost of one label.
        price: The cost of running and judging one output.
        finite_population: Plan for a claim about the judged outputs alone. By default, as in the
            audit.
        confidence: The level of the interval.

    Returns:
        A `Plan`, with the labels for each agent in `design.labels`.

    References:
        Cochran (1977), Sampling Techniques, on double sampling.

    Example:
        >>> judgecal.plan.labels(s=0.9, f=0.1, precision="10%").design.labels
        73
        >>> judgecal.plan.labels(agents=1, s=0.9, f=0.1, precision="10%").design.labels
        46
    """
    level = parse_confidence(confidence)
    if audit is None and s is not None and f is not None:
        model = VarianceModel.from_rates(s, f, rate, 2 if agents is None else agents)
    elif audit is not None and s is None and f is None:
        if agents is not None:
            raise InputError("The audit shows how many agents there are. Leave out `agents`.")
        model = VarianceModel.from_audit(audit)
    else:
        raise InputError("Give either a pilot audit's JSON, or `s` and `f`.")
    if tasks is not None:
        model = replace(model, n_tasks=tasks)
    if finite_population is not None:
        model = replace(model, finite_population=finite_population)
    if model.finite_population and (not model.n_tasks or budget is not None):
        raise InputError(
            "A finite population is a fixed set of tasks. It needs `tasks` or an audit, and takes "
            "no `budget` for more."
        )
    check_range(model.n_tasks or MIN_LABELS, "`tasks`", MIN_LABELS, MAX_TASKS)
    check_range(min(label_price or 0, price or 0), "A price", 0)
    search = LabelSearch(model, level, label_price, price)

    design: PlannedDesign | None
    alternatives, half_width = [], None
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
    if s is not None and f is not None and agents is None:
        answer = Message("This plan is for the gap between two agents. {answer}", answer=answer)
        one_product = VarianceModel.from_rates(s, f, rate, 1)
        answer += _describe_one_product(search, one_product, half_width)
    alternatives += search.designs_to_settle_judges()

    n_tasks = design.tasks if design else model.n_tasks
    curve_size = (design.labels if design else n_tasks) or DEFAULT_CURVE_LABELS
    half_width_at = partial(search.half_width, n_tasks=n_tasks)
    curve = plan_curve("half-width", half_width_at, curve_size, MIN_LABELS, n_tasks or math.inf)
    return Plan(
        what="labels",
        confidence=level,
        answer=answer,
        design=design,
        alternatives=tuple(dict.fromkeys(other for other in alternatives if other != design)),
        axes=("labels" if model.is_rate else "labels for each agent", "half-width"),
        curves=(curve,),
        factor=model.units.factor,
        assumptions=_assumptions(model, design),
        one_product=model.is_rate,
        finite_population=model.finite_population,
    )


@dataclass(frozen=True, kw_only=True)
class VarianceModel:
    """The variance of one task's gap or grade, and the data that are already at hand.

    Attributes:
        total_variance: That variance, by people's labels.
        residual_variance: The part of it that the judges' verdicts do not explain.
        span: The range of the labels' scale.
        assumption: Where these figures come from, in words.
        rate_name: For one product, what its mean is called. It is `None` for gaps.
        design_effect: How far runs and clusters raise the variance from drawing the tasks.
        n_tasks: The judged tasks, or `None` for far more than are labelled.
        n_labelled: The labels that each agent has already.
        labels_to_settle: For each unproven judge, the further labels that would settle its status.
    """

    total_variance: float
    residual_variance: float
    units: NumberFormat
    assumption: Message
    span: float = 1.0
    rate_name: str | None = None
    design_effect: float = 1.0
    finite_population: bool = False
    n_agents: int = 2
    n_tasks: int | None = None
    n_labelled: int = 0
    labels_to_settle: tuple[tuple[str, int], ...] = ()

    @property
    def is_rate(self) -> bool:
        """Whether the plan is for one product, and not for gaps."""
        return self.rate_name is not None

    @classmethod
    def from_rates(cls, s: Number, f: Number, rate: Number, n_agents: int) -> "VarianceModel":
        """For independent agents with one pass rate, and a judge with this s and f."""
        check_range(n_agents, "`agents`", 1)
        s, f = parse_judge_rates(s, f)
        rate = parse_pass_rate(rate)
        # The shares of all outputs that are good and bad, among the judge's passes and its fails.
        verdicts = [(rate * s, (1 - rate) * f), (rate * (1 - s), (1 - rate) * (1 - f))]
        within_verdicts = sum(good * bad / (good + bad) for good, bad in verdicts)
        n_sides = min(n_agents, 2)
        assumption = Message(
            "Both agents pass {rate:.0%}, and their errors are independent. Errors that they "
            "share need fewer labels.",
            rate=rate,
        )
        if n_agents == 1:
            assumption = Message("The product passes {rate:.0%}.", rate=rate)
        return cls(
            total_variance=n_sides * rate * (1 - rate),
            residual_variance=n_sides * within_verdicts,
            units=POINTS,
            assumption=assumption,
            rate_name="pass rate" if n_agents == 1 else None,
            n_agents=n_agents,
        )

    @classmethod
    def from_audit(cls, source: ResultSource) -> "VarianceModel":
        """From the variances that a pilot audit estimated."""
        audit = read_audit(source)
        if audit.precision is None:
            raise InputError(
                "{audit} has too few random labels to plan from. Give `s` and `f` instead.",
                audit=result_name(source),
            )
        is_pairwise = audit.outcome.n_outputs == 2
        is_rate = len(audit.agents) == 1 and not is_pairwise
        assumption = Message(
            "The judges do as well as in the pilot{gaps}.",
            gaps="" if is_rate else ", whose gaps are averaged",
        )
        if is_pairwise:
            assumption += " For pairs, read 'agent' as 'pair of agents'."
        if audit.rollup == "share":
            assumption += " Each label is on one part, so read 'task' and 'output' as 'part'."
        return cls(
            total_variance=audit.precision.variance,
            residual_variance=audit.precision.residual_variance,
            units=audit.outcome.style.gap_units,
            assumption=assumption,
            span=audit.outcome.span,
            rate_name=audit.outcome.style.mean_name if is_rate else None,
            design_effect=_design_effect(audit) if is_rate else 1.0,
            finite_population=audit.finite_population,
            n_agents=len(audit.gaps if is_pairwise else audit.agents),
            n_tasks=audit.precision.n_outputs,
            n_labelled=audit.precision.n_labelled,
            labels_to_settle=tuple(
                (judge.judge, (judge.more_labels or 0) + (judge.more_outputs or 0))
                for judge in audit.judges
                if judge.more_labels or judge.more_outputs
            ),
        )


def _design_effect(audit: Audit) -> float:
    """For one product: from its verdicts, or else as if all outputs of a cluster were alike."""
    outputs_per_unit = audit.agents[0].n_outputs / audit.n_units
    measured = audit.judges[0].agents[0].measured
    if not (audit.judge_outcome.binary and measured.value and measured.se):
        return outputs_per_unit
    n_effective = effective_sample_size(measured.value, measured.se**2)
    return float(np.clip(audit.agents[0].n_outputs / n_effective, 1, outputs_per_unit))


@dataclass(frozen=True)
class LabelSearch:
    """The precision and cost of designs under a variance model. Sizes are for each agent.

    Attributes:
        task_price: The cost of running and judging one output.
    """

    model: VarianceModel
    confidence: float
    label_price: float | None
    task_price: float | None

    def half_width(self, n_labels: int, n_tasks: int | None) -> float:
        """Half the width of the corrected figure's interval.

        As in an audit, pseudo-counts allow for errors too rare to have been seen. They add to a
        rate's variance, and are a floor under a gap's.
        """
        model, n = self.model, min(n_labels, n_tasks or n_labels)
        observed, pseudo = model.residual_variance / n, (model.span / n) ** 2
        from_tasks = 0.0
        if n_tasks and model.finite_population:
            if n == n_tasks:
                return 0.0
            observed *= 1 - n / n_tasks
        elif n_tasks:
            explained = model.design_effect * model.total_variance - model.residual_variance
            from_tasks = max(explained, 0) / n_tasks
        from_labels = observed + pseudo if model.is_rate else math.hypot(observed, 2 * pseudo)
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
            if n_tasks and self.model.finite_population:
                n_labels = min(n_labels, n_tasks)
            more_tasks = ", with more tasks" if n_tasks and n_labels > n_tasks else ""
            note = f"would settle {judge}{more_tasks}"
            designs.append(self.design(n_labels, max(n_labels, n_tasks or 0), note))
        return designs


def _describe_design(design: PlannedDesign, model: VarianceModel) -> Message:
    return Message(
        "{labels}{each}{existing}{tasks}, for {figure} ±{half_width}",
        labels=count(design.labels or 0, "label"),
        each="" if model.is_rate else " for each agent",
        figure=f"the {model.rate_name} to within" if model.is_rate else "a gap of",
        existing=f" ({model.n_labelled:,} are there)" if model.n_labelled else "",
        tasks=f" among {count(design.tasks, 'judged task')}" if design.tasks else "",
        half_width=model.units.magnitude(design.half_width or 0),
    )


def _describe_one_product(
    search: LabelSearch, model: VarianceModel, half_width: float | None
) -> Message:
    """Without an audit, nothing shows whether there is a gap to plan for."""
    gaps = search.model
    model = replace(model, n_tasks=gaps.n_tasks, finite_population=gaps.finite_population)
    design = replace(search, model=model).design_for_precision(half_width) if half_width else None
    if design is None:
        return Message(" For one product's pass rate, set `agents=1`.")
    labels = count(design.labels or 0, "label")
    return Message(" One product's pass rate takes {labels}: set `agents=1`.", labels=labels)


def _explain_unreachable(search: LabelSearch, half_width: float) -> Message:
    n_tasks, units = search.model.n_tasks, search.model.units
    n_needed = smallest_sufficient(lambda n: search.half_width(n, n) <= half_width, MAX_TASKS)
    target = units.magnitude(half_width)
    if n_needed is None or n_tasks is None:
        return Message("No feasible number of labels gives ±{target}.", target=target)
    fixed_suite = replace(search, model=replace(search.model, finite_population=True))
    finite = fixed_suite.design_for_precision(half_width)
    assert finite is not None  # Labelling all gives zero width.
    return Message(
        "More labels cannot help: the tasks are too few. Labelling all {n_tasks:,} gives ±{best}, "
        "and ±{target} takes at least {needed}. If only these tasks matter, as in a fixed suite, "
        "{labels} would do with `finite_population`.",
        n_tasks=n_tasks,
        best=units.magnitude(search.half_width(n_tasks, n_tasks)),
        target=target,
        needed=count(n_needed, "task"),
        labels=count(finite.labels or 0, "label")
        + ("" if search.model.is_rate else " for each agent"),
    )


def _assumptions(model: VarianceModel, design: PlannedDesign | None) -> tuple[Message, ...]:
    draw = Message("The same tasks are labelled for every agent, at random.")
    assumptions = [
        model.assumption,
        Message("Labels are drawn at random.") if model.is_rate else draw,
    ]
    if model.finite_population:
        assumptions.append(Message("The claim is about these outputs only, not other tasks."))
    if design and design.tasks is None:
        assumptions.append(
            Message(
                "The judge grades far more tasks than people label. State how many with `tasks`."
            )
        )
    return tuple(assumptions)
