import pytest

import judgecal


@pytest.fixture
def serve():
    """Serve a sheet until the test ends, or until the page is stopped."""
    pages = []

    def start(sheet="s.csv", **options):
        pages.append(judgecal.label(sheet, browser=False, **options))
        return pages[-1]

    yield start
    for page in pages:
        page.stop()
