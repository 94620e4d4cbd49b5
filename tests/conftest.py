import os
import shutil

import pytest
from click.testing import CliRunner
from hypothesis import settings

from benchmarks.mock_server import MockServer
from benchmarks.real import SHARED
from judgecal.cli import main

PLACES_OF_CREDENTIALS = (
    *("ANTHROPIC_CONFIG_DIR", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"),
    "GOOGLE_APPLICATION_CREDENTIALS",
)
"""With these pointing nowhere, no SDK finds the user's own, or looks for a metadata server."""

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
def cli():
    """Run the command, and check its exit code."""

    def run(*arguments, code=0):
        result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture(autouse=True)
def no_real_service(monkeypatch, tmp_path):
    """Take the user's keys and endpoints away, and work in an empty folder."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "AZURE_", "AWS_", "GOOGLE_", "CLOUD_ML_")):
            monkeypatch.delenv(name)
    for name in PLACES_OF_CREDENTIALS:
        monkeypatch.setenv(name, str(tmp_path / "no-profile"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def server(monkeypatch):
    """A loopback model server, which stands in for both hosted services too."""
    monkeypatch.setattr("judgecal.runner.live.FIRST_WAIT", 0.002)
    monkeypatch.setattr("judgecal.runner.batches.FIRST_POLL", 0.01)
    with MockServer() as mock:
        for protocol in ("openai", "anthropic"):
            monkeypatch.setenv(f"{protocol.upper()}_BASE_URL", mock.base_url(protocol))
        yield mock


@pytest.fixture(params=["openai", "anthropic"])
def protocol(request):
    return request.param


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium, from the PATH."""
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    if not program:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(
            "chromium is not on the PATH"
        )
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=quiet)
