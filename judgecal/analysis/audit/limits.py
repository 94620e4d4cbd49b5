"""The user's limits on a judge's agreement, kappa, s and f, for audits and gates alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Literal

from judgecal.estimation.bounds import envelope
from judgecal.estimation.domain import Domain
from judgecal.estimation.metrics import METRICS
from judgecal.estimation.study import Study
from judgecal.messages import InputError, Option
from judgecal.results.audit import Thresholds
from judgecal.results.status import METRIC_OF_LIMIT, LimitName, StatusReason
from judgecal.stats.intervals import Estimate, bonferroni_level

PASS_FAIL_METRICS = ("s", "f")
"""These need a pass and a fail. Categories have them for each class against the rest."""


@dataclass(frozen=True, eq=False)
class LimitCase:
    """One agent, or one class of it, under each plausible sample design."""

    class_: str | None
    domains: Sequence[Domain]


@dataclass(frozen=True, eq=False)
class Limit:
    """A limit on one metric of one judge, which must hold for every agent and class."""

    study: Study
    judge: int
    name: LimitName
    threshold: float

    def __post_init__(self) -> None:
        has_scores = self.study.verdict_outcome.scale or self.study.label_outcome.scale
        if self.metric in PASS_FAIL_METRICS and has_scores:
            raise InputError(
                "A limit on {metric} is for pass/fail. Say which scores pass, with `pass_at`.",
                metric=self.metric,
            )

    @property
    def metric(self) -> str:
        """The name of the metric."""
        return METRIC_OF_LIMIT[self.name]

    @property
    def side(self) -> Literal[1, -1]:
        """1 if the metric must lie above the threshold, and −1 if below."""
        return 1 if self.name.startswith("min_") else -1

    @cached_property
    def cases(self) -> list[LimitCase]:
        """Everything that the limit applies to, by class and then by agent."""
        by_class: dict[str | None, Study] = {None: self.study}
        if self.study.classes and self.metric in PASS_FAIL_METRICS:
            by_class = dict(self.study.classes.items())
        return [
            LimitCase(class_, [each.domain(agent) for each in study.by_judge[self.judge].by_design])
            for class_, study in by_class.items()
            for agent in study.agents
        ]

    def estimate(self, case: LimitCase, n_claims: int = 1) -> Estimate:
        """The metric, with an interval that holds together with those of `n_claims` in all."""
        metric, level = METRICS[self.metric], bonferroni_level(self.study.confidence, n_claims)
        by_design = (metric.interval(metric.statistic(each), each, level) for each in case.domains)
        return reduce(envelope, by_design)

    def slack(self, case: LimitCase, n_claims: int = 1) -> Estimate:
        """How far the metric lies on the right side of the threshold."""
        return self.estimate(case, n_claims).scaled(self.side, -self.side * self.threshold)

    def check(self, n_claims: int = 1) -> StatusReason:
        """The finding on the worst case. A miss is shown by an interval for `n_claims` claims."""
        least = {case: self.slack(case).limits[0] for case in self.cases}
        unmet = [case for case in self.cases if least[case] < 0]
        missed = [case for case in unmet if self.slack(case, n_claims).below(0)]
        cases = missed or unmet or self.cases
        worst = min(cases, key=least.__getitem__)
        return StatusReason(
            code="limit_missed" if missed else "limit_unproven" if unmet else "limit_met",
            agent=worst.domains[0].name,
            class_=worst.class_,
            estimate=self.estimate(worst),
            threshold=self.threshold,
            n_cases=len(cases),
            agents=tuple(dict.fromkeys(case.domains[0].name for case in cases)),
            limit=self.name,
        )


def user_limits(study: Study, judge: int, thresholds: Thresholds) -> list[Limit]:
    """The limits that the user set for an audit."""
    limits = [
        Limit(study, judge, name, threshold)
        for name in METRIC_OF_LIMIT
        if (threshold := getattr(thresholds, name)) is not None
    ]
    if limits and not study.data.same_outcome:
        raise InputError(
            "{limit} needs the judge and the people to grade on one scale. Say which scores pass, "
            "with `pass_at`.",
            limit=Option(limits[0].name),
        )
    return limits
