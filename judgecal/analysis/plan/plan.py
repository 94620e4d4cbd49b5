"""The `plan` entry point, which holds one function for each kind of plan."""

from collections.abc import Callable
from typing import Any, Generic, Literal, ParamSpec, overload

from judgecal.analysis.plan.labels import plan_labels
from judgecal.analysis.plan.tasks import plan_tasks
from judgecal.analysis.plan.trials import plan_arms, plan_bound, plan_runs
from judgecal.checks import check_choice
from judgecal.results.plan import Plan

# Each plan keeps its own signature for type checkers.
TasksArgs = ParamSpec("TasksArgs")
RunsArgs = ParamSpec("RunsArgs")
ArmsArgs = ParamSpec("ArmsArgs")
BoundArgs = ParamSpec("BoundArgs")
LabelsArgs = ParamSpec("LabelsArgs")


class Planner(Generic[TasksArgs, RunsArgs, ArmsArgs, BoundArgs, LabelsArgs]):
    """Plan an experiment before paying for it.

    Each subcommand of `judgecal plan` is a function with its own signature, such as `plan.bound`.
    `plan("bound", …)` is the same call, and is typed the same. The default is `tasks`.

    Example:
        >>> judgecal.plan("bound", bound="1%") == judgecal.plan.bound(bound="1%")
        True
    """

    def __init__(
        self,
        tasks: Callable[TasksArgs, Plan],
        runs: Callable[RunsArgs, Plan],
        arms: Callable[ArmsArgs, Plan],
        bound: Callable[BoundArgs, Plan],
        labels: Callable[LabelsArgs, Plan],
    ) -> None:
        self.tasks = tasks
        self.runs = runs
        self.arms = arms
        self.bound = bound
        self.labels = labels

    @overload
    def __call__(
        self, what: Literal["runs"], *args: RunsArgs.args, **kwargs: RunsArgs.kwargs
    ) -> Plan: ...
    @overload
    def __call__(
        self, what: Literal["arms"], *args: ArmsArgs.args, **kwargs: ArmsArgs.kwargs
    ) -> Plan: ...
    @overload
    def __call__(
        self, what: Literal["bound"], *args: BoundArgs.args, **kwargs: BoundArgs.kwargs
    ) -> Plan: ...
    @overload
    def __call__(
        self, what: Literal["labels"], *args: LabelsArgs.args, **kwargs: LabelsArgs.kwargs
    ) -> Plan: ...
    @overload
    def __call__(
        self, what: Literal["tasks"] = "tasks", *args: TasksArgs.args, **kwargs: TasksArgs.kwargs
    ) -> Plan: ...
    def __call__(self, what: str = "tasks", *args: Any, **kwargs: Any) -> Plan:
        plans: dict[str, Callable[..., Plan]] = vars(self)
        check_choice(what, "The plan", list(plans))
        return plans[what](*args, **kwargs)


plan = Planner(plan_tasks, plan_runs, plan_arms, plan_bound, plan_labels)
