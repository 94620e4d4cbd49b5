import pytest

from tools.generate import ROOT, generated

FILES = dict(generated())


@pytest.mark.parametrize("path", FILES)
def test_generated_files_are_current(path):
    assert (ROOT / path).read_text(encoding="utf-8") == FILES[path], "run python -m tools.generate"
