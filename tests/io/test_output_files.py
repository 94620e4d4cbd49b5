"""Seals have a version, and a refusal names every file in the way."""

import pickle
from pathlib import Path

import pytest

from judgecal import InputError
from judgecal.io import seals
from judgecal.io.output_file import OutputFile, output_files


@pytest.mark.parametrize("style", [seals.MARKUP, seals.TEX, seals.JSON])
def test_a_file_with_a_seal_of_a_later_version_is_kept(style):
    path = Path("out")
    OutputFile(path, "test").write_text('{"a": 1}', style)
    assert seals.read_seal(path) == seals.Seal("test", intact=True)
    path.write_text(path.read_text().replace("Seal v2", "Seal v3"))
    with pytest.raises(InputError, match="out holds"):
        OutputFile(path, "test")


def test_a_refusal_names_every_file_in_the_way():
    for name in "ac":
        Path(name).write_text("mine")
    with pytest.raises(InputError) as refusal:
        output_files(dict.fromkeys(map(Path, "abc"), "test"), force=False)
    lines = str(pickle.loads(pickle.dumps(refusal.value))).split("\n")
    assert [line.split()[0] for line in lines] == ["a", "c", "Name"]
