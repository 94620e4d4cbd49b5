"""A result records its inputs as they were before the call, however long hashing them takes."""

import hashlib
import time

import pandas as pd
import pytest

import judgecal
from judgecal.io.checksums import content_hash
from judgecal.results import provenance

VERDICTS = pd.DataFrame({"task": range(50), "verdict": ["pass", "fail"] * 25})


@pytest.fixture
def slow_hashing(monkeypatch):
    def slow_hash(given):
        time.sleep(0.3)
        return content_hash(given)

    monkeypatch.setattr(provenance, "content_hash", slow_hash)


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_a_sheet_that_is_extended_in_place_is_hashed_as_it_was(tmp_path, slow_hashing):
    verdicts, sheet = tmp_path / "verdicts.csv", tmp_path / "sheet.csv"
    VERDICTS.to_csv(verdicts, index=False)
    judgecal.sample(verdicts, budget=10, output=sheet)
    before = sha256(sheet)
    extended = judgecal.sample(verdicts, budget=10, add_to=sheet, output=sheet)
    assert sha256(sheet) != before
    assert extended.summary.provenance.inputs == {"verdicts": sha256(verdicts), "add_to": before}


def test_a_folder_is_hashed_before_a_sheet_is_written_into_it(tmp_path, slow_hashing):
    verdicts = tmp_path / "verdicts.csv"
    VERDICTS.to_csv(verdicts, index=False)
    sheet = judgecal.sample(tmp_path, budget=10, output=tmp_path / "sheet.csv")
    assert sheet.summary.provenance.inputs == {"verdicts": sha256(verdicts)}
