"""Ask for the scale of scores when it was only guessed, and the answer depends on it.

Margins and limits are shares of the scale's range. If the scores do not reach both of its ends,
the analysis is repeated on the other ranges that could hold them. Scores are reversed about the
middle of their range, so reversed ones always need it.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from judgecal.data.dataset import Dataset
from judgecal.ingest.scales import plausible_scale_options, unknown_scale_error
from judgecal.messages import AmbiguousError, InputError, Message, quoted

MAX_PLAUSIBLE_S_MINUS_F = 1.5
"""A perfect judge has 1. One far above that suggests that the labels' range was misread."""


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


def require_plausible_s_minus_f(data: Dataset, s_minus_f: float, n_criteria: int) -> None:
    """Ask for the labels' scale, if it was guessed and a trusted judge's s − f is far over 1."""
    people = data.labels.outcome
    if s_minus_f <= MAX_PLAUSIBLE_S_MINUS_F or data.same_outcome:
        return
    if people.scale is None or not people.scale.inferred:
        return
    inferred, *others = plausible_scale_options(data)
    choices = [*others, inferred]
    votes = data.labels.all_votes.value
    scores = {f"{people.result_value(vote):g}" for vote in np.unique(votes[~np.isnan(votes)])}
    if len(codes := scores - {"0", "1"}) == 1:
        choices.insert(0, {"value": {codes.pop(): "none"}})
    doubt = Message(
        "With the labels{on} read as scores from {scale}, the judge would detect {share:.0%} of a "
        "real difference. Their range may be another, or a number may be a code for no label.",
        on=f" on {quoted(data.criterion)}" if data.criterion else "",
        scale=people.scale,
        share=s_minus_f,
    )
    only_this = {"criterion": data.criterion} if n_criteria > 1 else {}
    raise AmbiguousError(doubt, [only_this | choice for choice in choices])
