"""Where a judge and the people grade on different scales, one is drawn over the other."""

from typing import NamedTuple

from judgecal.data.outcomes.base import Outcome


class ScaleMapping(NamedTuple):
    """The factor and the shift that lay the judge's scale over the people's, and a note on it."""

    factor: float
    shift: float
    note: str

    def apply(self, value: float) -> float:
        """A figure of the judge's, on the people's scale."""
        return value * self.factor + self.shift


def scale_mapping(judge: Outcome, people: Outcome) -> ScaleMapping:
    """Lay the two ranges end to end."""
    if judge == people:
        return ScaleMapping(1.0, 0.0, "")
    factor = people.span / judge.span
    note = "The judge's range is drawn over the people's, end to end."
    return ScaleMapping(factor, _lowest(people) - factor * _lowest(judge), note)


def _lowest(outcome: Outcome) -> float:
    return outcome.scale.low if outcome.scale else 0.0
