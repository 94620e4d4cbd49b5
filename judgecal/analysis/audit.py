"""Audit judges against labels, and correct the gaps that they report."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from judgecal.analysis import agreement
from judgecal.analysis.audit_result import (
    AgentHeadline,
    Audit,
    GapHeadline,
    JudgeAudit,
    People,
    Thresholds,
)
from judgecal.analysis.cautions import cautions
from judgecal.analysis.checks import confidence_level, proportion
from judgecal.analysis.drawing import find_draw
from judgecal.analysis.gaps import agents_and_pairs
from judgecal.analysis.judges import Scope, audit_judge
from judgecal.tables.grades import pick, read_grades
from judgecal.tables.read import TableSource


def audit(
    verdicts: TableSource,
    labels: TableSource | None = None,
    *,
    judge: str | Sequence[str] | None = None,
    agent: str | Sequence[str] | None = None,
    baseline: str | None = None,
    labels_drawn: str | None = None,
    drawn_by: str | None = None,
    confidence: float | str = 0.95,
    min_s_minus_f: float | str = Thresholds.min_s_minus_f,
    max_favour: float | str = Thresholds.max_favour,
) -> Audit:
    """Say whether each judge can be trusted, whom it favours, and what the real gaps are.

    Args:
        verdicts: The judges' verdicts: a path or a DataFrame.
        labels: People's labels. Without it, the `label` column of `verdicts` is used, if any.
        judge: Audit only these judges.
        agent: Audit only these agents.
        baseline: Compare every agent with this one, instead of every pair.
        labels_drawn: `random`, `by-verdict` or `by-label`. By default it is read from the data.
        drawn_by: The judge whose verdicts the labels were drawn by.
        confidence: The level of every interval.
        min_s_minus_f: The least s − f that a trusted judge must be shown to have.
        max_favour: The most that a trusted judge may favour an agent.

    Raises:
        InputError: If a table or a setting cannot be used.
    """
    level = confidence_level(confidence)
    thresholds = Thresholds(
        proportion(min_s_minus_f, "--min-s-minus-f"), proportion(max_favour, "--max-favour")
    )
    grades = read_grades(verdicts, labels)
    draw = find_draw(grades, labels_drawn, drawn_by)
    scope = Scope(grades, draw, *agents_and_pairs(grades, agent, baseline), level, thresholds)
    chosen = pick(grades.judges, judge, "judge")
    judges = tuple(audit_judge(scope, index) for index in chosen)
    headline = _headline_judge(judges)
    items = scope.items
    shares = agreement.agreement_among_people(grades)
    among_people = partial(agreement.people_agreement, grades, shares, confidence=level)
    return Audit(
        kind="pass_fail",
        confidence=level,
        thresholds=thresholds,
        labels_drawn=draw.how,
        drawn_by=draw.judge,
        label_source=grades.labels.source,
        unit="cluster" if "cluster" in grades.items.table else "task",
        n_units=int(np.count_nonzero(np.bincount(grades.items.unit[items]))),
        n_tasks=int(np.count_nonzero(np.bincount(grades.items.task.codes[items]))),
        headline_judge=headline.judge,
        agents=tuple(
            AgentHeadline(
                a.agent,
                a.n_judged + a.n_unscored,
                a.n_labelled,
                a.corrected,
                among_people(grades.items.of_agent(index)),
            )
            for index, a in zip(scope.agents, headline.agents, strict=True)
        ),
        gaps=tuple(GapHeadline(g.baseline, g.candidate, g.corrected) for g in headline.gaps),
        people=People(
            len(np.unique(grades.labels.annotator.codes)),
            int((~np.isnan(shares[items])).sum()),
            among_people(items),
        ),
        judges=judges,
        warnings=(*grades.notices, *draw.notices, *cautions(judges)),
        _disagreements=partial(agreement.disagreements_frame, grades, chosen, items),
    )


def _headline_judge(judges: Sequence[JudgeAudit]) -> JudgeAudit:
    """The judge that agrees with the labels on the most outputs."""
    return max(judges, key=lambda j: sum((a.agreement.value or 0) * a.n_judged for a in j.agents))
