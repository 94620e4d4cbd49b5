"""A script often writes a fail or a 0 when its call to the judge fails, and the error beside it."""

import numpy as np

from judgecal.io import hints
from judgecal.io.readings.columns import ColumnProfile
from judgecal.io.roles import unassigned_columns
from judgecal.io.table import Table
from judgecal.io.words import FAILED_CALL
from judgecal.stats.arrays import Bools


def failed_call_rows(table: Table) -> Bools:
    """The rows on which the judge's reasons, or its column of errors, hold only an error."""
    failed = np.zeros(len(table), bool)
    for column in (ColumnProfile(table, key) for key in unassigned_columns(table, {})):
        holds_errors = column.named_for_judge and column.words[-1] == "error"
        if not column.named_for_people and (holds_errors or column.has_word(hints.EXPLANATIONS)):
            coded = table.coded(column.key)
            failed |= np.array([bool(FAILED_CALL.match(text)) for text in coded.names])[coded.codes]
    return failed
