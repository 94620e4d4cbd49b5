"""An image that is only linked is not shown to whoever grades, and the user is told so."""

import pandas as pd
import pytest

import judgecal


@pytest.mark.parametrize(
    ("text", "is_linked"),
    [
        ("See ![plot](https://example.com/plot.png)", True),
        ("See ![](plot.png)", True),
        ("See ![plot](data:image/png;base64,iVBORw0KGgo=)", False),
        ("```md\n![plot](plot.png)\n```", False),
        ("See [the plot](plot.png)", False),
    ],
)
def test_a_sheet_warns_of_linked_images(text, is_linked):
    outputs = pd.DataFrame({"task": [1, 2], "output": [text, "5"], "verdict": "pass"})
    warnings = judgecal.sample(outputs, budget=2).summary.warnings
    assert ("linked_images" in [warning.code for warning in warnings]) == is_linked
