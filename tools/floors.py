"""The lowest version of each dependency, as pyproject.toml declares it.

`python -m tools.floors` prints them as pins. With `--check FILE`, it fails unless a constraints
file has the same.
"""

import argparse
import re
import sys
import tomllib
from pathlib import Path

PYPROJECT = Path(__file__).parents[1] / "pyproject.toml"
REQUIREMENT = re.compile(r"(?P<name>[\w.-]+)(\[.*\])?([>=]=(?P<version>[\w.]+))?")


def versions(requirements):
    """Each package's floor or pin, by its usual name. One with neither has `None`."""
    matches = filter(None, map(REQUIREMENT.match, requirements))
    return {re.sub(r"[_.]", "-", each["name"].lower()): each["version"] for each in matches}


def disagreements(floors, pins):
    for name, floor in floors.items():
        if floor is None:
            yield f"{name} has no floor. Give it one."
        elif _short(floor) != _short(pins.get(name) or ""):
            yield f"{name} has the floor {floor} and the pin {pins.get(name)}."


def _short(version):
    return re.sub(r"(\.0)+$", "", version)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", type=Path, metavar="FILE")
    file = parser.parse_args().check
    project = tomllib.loads(PYPROJECT.read_text(encoding="utf-8"))["project"]
    floors = versions(project["dependencies"])
    if not file:
        print("\n".join(f"{name}=={floor}" for name, floor in floors.items()))
    elif found := list(disagreements(floors, versions(file.read_text().splitlines()))):
        sys.exit("\n".join([*found, f"Run tools/constraints.sh lowest, to write {file} again."]))


if __name__ == "__main__":
    main()
