"""One entry for all the plans."""

from collections.abc import Callable
from typing import Any, Generic, Literal, ParamSpec, overload

from judgecal.analysis.plan.labels import plan_labels
from judgecal.analysis.plan.tasks import plan_tasks
from judgecal.analysis.plan.trials import plan_arms, plan_bound, plan_runs
from judgecal.checks import one_of
from judgecal.results.plan import Plan

Tasks = ParamSpec("Tasks")
Runs = ParamSpec("Runs")
Arms = ParamSpec("Arms")
Bound = ParamSpec("Bound")
Labels = ParamSpec("Labels")


class Planner(Generic[Tasks, Runs, Arms, Bound, Labels]):
    """Plan an experiment before paying for it.

    Each subcommand of `judgecal plan` is a function with its own signature, such as `plan.bound`.
    `plan("bound", …)` is the same call, and is typed the same. The default is `tasks`.

    Example:
        >>> judgecal.plan("bound", bound="1%") == judgecal.plan.bound(bound="1%")
        True
    """

    def __init__(
        self,
        tasks: Callable[Tasks, Plan],
        runs: Callable[Runs, Plan],
        arms: Callable[Arms, Plan],
        bound: Callable[Bound, Plan],
        labels: Callable[Labels, Plan],
    ) -> None:
        self.tasks, self.runs, self.arms, self.bound, self.labels = tasks, runs, arms, bound, labels

    @overload
    def __call__(self, what: Literal["runs"], *a: Runs.args, **k: Runs.kwargs) -> Plan: ...
    @overload
    def __call__(self, what: Literal["arms"], *a: Arms.args, **k: Arms.kwargs) -> Plan: ...
    @overload
    def __call__(self, what: Literal["bound"], *a: Bound.args, **k: Bound.kwargs) -> Plan: ...
    @overload
    def __call__(self, what: Literal["labels"], *a: Labels.args, **k: Labels.kwargs) -> Plan: ...
    @overload
    def __call__(
        self, what: Literal["tasks"] = "tasks", *a: Tasks.args, **k: Tasks.kwargs
    ) -> Plan: ...
    def __call__(self, what: str = "tasks", *pilot: Any, **options: Any) -> Plan:
        plans: dict[str, Callable[..., Plan]] = vars(self)
        one_of(what, "The plan", list(plans))
        return plans[what](*pilot, **options)


plan = Planner(plan_tasks, plan_runs, plan_arms, plan_bound, plan_labels)
