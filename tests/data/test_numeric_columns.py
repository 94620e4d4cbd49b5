"""A comma in a number is a decimal comma only if it cannot be separating thousands."""

import pandas as pd
import pytest

from judgecal import InputError
from judgecal.data.covariates import numeric_column
from judgecal.io.table import Table
from judgecal.messages import Message


def read(*cells):
    return numeric_column(Table(Message("t"), pd.DataFrame({"profit": cells})), "profit").tolist()


@pytest.mark.parametrize("cells", [("1,500", "900"), ("-1,500", "2,250", "900")])
def test_commas_that_may_separate_thousands_are_refused(cells):
    with pytest.raises(InputError, match="not a plain number"):
        read(*cells)


def test_one_decimal_comma_shows_that_all_are():
    assert read("-1,500", "2,5") == [-1.5, 2.5]
