"""An audit of parts counts them as parts, and says which part each disagreement is on."""

import numpy as np
import pandas as pd

import judgecal


def test_parts_are_counted_and_named():
    position = np.arange(120)
    label = np.where(position % 4 == 0, "not met", "met")
    table = pd.DataFrame(
        {"task": position // 3, "part": [f"step {i % 3}" for i in position], "label": label}
    )
    table["verdict"] = ["met", "", "", *label[3:]]
    text = " ".join(judgecal.audit(table).to_text(details=True).split())
    assert "fails 0 of 88 good parts" in text
    assert "Left unscored: 2 parts." in text
    assert "On the labelled parts" in text
    assert "0, step 0 met not met" in text
