"""Ask for the scale of scores when it was only guessed, and the answer depends on it.

Margins and limits are shares of the scale's range. If the scores do not reach both of its ends,
the analysis is repeated on the other ranges that could hold them. Scores are reversed about the
middle of their range, so reversed ones always need it.
"""

from collections.abc import Callable, Sequence
from typing import Any

from judgecal.data.dataset import Dataset
from judgecal.ingest.scales import plausible_scale_options, unknown_scale_error
from judgecal.messages import InputError


def require_same_answer(
    criteria: Sequence[Dataset],
    answers: Sequence[object],
    answer_with: Callable[[dict[str, Any]], object],
    what: str,
) -> None:
    """Raise `AmbiguousError` if some plausible scale would change a criterion's answer.

    Args:
        answers: The answer for each criterion, on its inferred scale.
        answer_with: Gives one criterion's answer with these options added.
        what: What the answer is called, such as 'status'.
    """
    for data, answer in zip(criteria, answers, strict=True):
        inferred, *others = plausible_scale_options(data)
        outcomes = data.verdicts.outcome, data.labels.outcome
        if others and any(each.scale and each.direction.is_reversed for each in outcomes):
            raise unknown_scale_error(data, criteria, [*others, inferred], "reversed mean")
        for options in others:
            try:
                is_same = answer_with(options | {"criterion": data.criterion}) == answer
            except InputError:  # For example, the margin is wider than that scale.
                is_same = False
            if not is_same:
                raise unknown_scale_error(data, criteria, [*others, inferred], what)
