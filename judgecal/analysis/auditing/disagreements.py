"""The items on which a judge and the people differ. Held-out labels are not given away."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from judgecal.analysis.auditing.audit_result import Disagreement
from judgecal.analysis.estimating.scope import Scope
from judgecal.analysis.result import public_fields
from judgecal.stats.arrays import Ints

MAX_LISTED = 200
LONGEST_TEXT = 600
FAR = {"pass_fail": 0.5, "pairwise": 0.5, "score": 0.375}


def disagreeing(scope: Scope, judge: int) -> Ints:
    """The items with opposite verdicts or, for scores, a distance of 1.5 steps on 1 to 5."""
    grades, labels = scope.grades, scope.grades.labels
    items = scope.items[grades.labelled[scope.items]]
    if not labels.held_out.all():
        items = np.setdiff1d(items, labels.item[labels.held_out])
    distance = np.abs(grades.verdicts.score[judge, items] - labels.mean[items])
    return items[np.flatnonzero(distance > FAR[grades.kind])]


def listed(scope: Scope, judge: int, items: Ints) -> tuple[Disagreement, ...]:
    """An evenly spread selection, with long texts shortened."""
    if len(items) > MAX_LISTED:
        items = items[np.linspace(0, len(items) - 1, MAX_LISTED).astype(np.intp)]
    return tuple(_records(scope, judge, items, LONGEST_TEXT))


def all_disagreements(scope: Scope) -> pd.DataFrame:
    """Every disagreement of every judge, with whole texts."""
    rows = [
        (scope.grades.judges[judge], *vars(record).values())
        for judge in scope.judges
        for record in _records(scope, judge, disagreeing(scope, judge), None)
    ]
    return pd.DataFrame(rows, columns=["judge", *public_fields(Disagreement)])


def _records(scope: Scope, judge: int, chosen: Ints, longest: int | None) -> Iterator[Disagreement]:
    grades, items, scale = scope.grades, scope.grades.items, scope.grades.scale
    pairwise = grades.kind == "pairwise"

    def cut(text: str) -> str:
        if longest is None or len(text) <= longest:
            return text
        return f"{text[: longest // 2]} […] {text[-longest // 2 :]}"

    def shown(value: float) -> float:
        return round(float(1 - value if pairwise else scale.low + scale.span * value), 9)

    explanations = items.table.texts("explanation", grades.verdicts.row[judge, chosen])
    for item, explanation in zip(chosen.tolist(), explanations, strict=True):
        yield Disagreement(
            task=items.task[item],
            agent=items.agent[item],
            opponent=items.sides[1][item] if pairwise else None,
            run=items.run[item],
            verdict=shown(grades.verdicts.score[judge, item]),
            label=shown(grades.labels.mean[item]),
            explanation=cut(explanation),
            prompt=cut(scope.traits.text("prompt", item)),
            reference=cut(scope.traits.text("reference", item)),
            output=cut(scope.traits.text("output", item)),
            opponent_output=cut(scope.traits.text("output", item, 1)) if pairwise else None,
        )
