import os

import pytest
from click.testing import CliRunner
from hypothesis import settings

from benchmarks.real import SHARED
from judgecal.cli import main

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's data and sample logs, which lies outside the project."""
    if not (SHARED / "data").is_dir():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("the real data sets are absent: set JUDGECAL_SHARED to their folder")
    return SHARED


@pytest.fixture(scope="session")
def real(shared):
    """The verdict and label files of a real data set."""
    return lambda name: (
        shared / "data" / name / "verdicts.csv",
        shared / "data" / name / "labels.csv",
    )


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run the command in an empty folder, and check its exit code."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run
