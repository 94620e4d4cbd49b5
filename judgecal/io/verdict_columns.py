"""The columns of the verdict tables that judgecal writes, as opposed to those that people fill."""

from functools import cache

from judgecal.io import column_names

ID_COLUMNS = ("task", "agent", "agent_a", "agent_b", "opponent", "run", "criterion", "order")
"""Together these say what a row grades."""
USED_AS_EXAMPLE = "used_as_example"
VERDICT_SUBJECT = "verdict_subject"
"""What the prompt asked, where it does not show that a yes or a high score is good."""
VERDICT_PROBABILITY, EXPECTED_SCORE = "verdict_probability", "expected_score"
"""From a model's token probabilities: that of the row's verdict, and the mean of a score."""
PROBABILITY, ROUTE = "probability", "route"
"""In a routed table: the chance that people would give the verdict, and who is to decide."""
USED_IN_CALIBRATION = "calibration_example"
"""In a routed table, marks the outputs whose labels the calibration was fitted to."""
WAS_DISPUTED, OVERRIDDEN = "was_disputed", "overridden"
"""In a platform's log, the column and the value that mark a verdict which a person overrode."""
HIGHER_IS = "higher_is"
"""In a platform's log, says `worse` where the platform records that a low score is good."""
TO_JUDGE, TO_PERSON = "judge", "person"
REPLY_PREFIX = "reply_"
"""Starts the column of a field of the judge's reply whose own name could be mistaken."""
COMPUTED_COLUMNS = frozenset(
    {*ID_COLUMNS, USED_AS_EXAMPLE, VERDICT_SUBJECT, VERDICT_PROBABILITY, EXPECTED_SCORE}
    | {"explanation", "prompt", "context", "reference", "output", "opponent_output"}
    | {"judge", "repeat", "verdict", "unscored", "raw_reply", "scale", "verdict_categories"}
    | {"judge_family", "fingerprint", "judge_cost", "judge_latency", "text_hash", "model"}
    | {"family", "family_a", "family_b", "length", "length_a", "length_b"}
)
"""The columns that judgecal fills in itself."""
ANNOTATION_WORDS = (
    column_names.PEOPLE
    | (column_names.REMARKS - column_names.REASONS)
    | {"label", "labels", "override"}
)


@cache
def is_annotation_column(column: str) -> bool:
    """Whether a column's name says that people fill it in, with labels or notes."""
    if column in COMPUTED_COLUMNS or column.startswith(REPLY_PREFIX):
        return False
    return column_names.has_word(column, ANNOTATION_WORDS)
