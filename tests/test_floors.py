import pytest

from tools.floors import disagreements, versions

PINS = versions(["# A comment.", "PyYAML==6.0.0", "python_calamine==0.10.0", "rich==13.7.1"])


@pytest.mark.parametrize(
    ("requirement", "agrees"),
    [
        ("pyyaml>=6", True),
        ("python-calamine[extra]>=0.10", True),
        ("python-calamine>=0.1", False),
        ("rich>=13.7", False),
        ("rich>=14", False),
        ("rich", False),
        ("flask>=3", False),
    ],
)
def test_a_floor_must_equal_its_pin(requirement, agrees):
    assert (not list(disagreements(versions([requirement]), PINS))) == agrees
