"""Images in a report."""

import json
from pathlib import Path

import pytest

import judgecal
from tests.helpers import outputs
from tests.labelling.visitors import PIXEL, TWO_IMAGES


def audit(in_one_table=False):
    texts = outputs(2).assign(output=[TWO_IMAGES] * 2)
    grades = texts.assign(verdict="pass", label="fail")
    if in_one_table:
        return judgecal.audit(grades)
    return judgecal.audit(grades.drop(columns=["prompt", "output"]), outputs=texts)


@pytest.mark.parametrize("in_one_table", [False, True])
def test_an_embedded_image_is_stored_once_and_shown_and_no_other_is_fetched(in_one_table):
    result = audit(in_one_table)
    assert list(result.images.values()) == [PIXEL]
    page = result.to_html()
    assert page.count("<img") == page.count(f'<img src="{PIXEL}"') == 2
    assert page.count("cannot be shown here") == 2
    Path("audit.json").write_text(json.dumps(result.to_dict()))
    assert judgecal.load("audit.json").to_html() == page


@pytest.mark.parametrize("module", ["analysis.audit.disagreements", "report.formats.page"])
def test_an_image_past_the_limit_is_said_to_be_missing(module, monkeypatch):
    monkeypatch.setattr(f"judgecal.{module}.MAX_IMAGE_CHARACTERS", len(PIXEL) - 1)
    page = audit().to_html()
    assert (page.count("<img"), page.count("cannot be shown here")) == (0, 4)
