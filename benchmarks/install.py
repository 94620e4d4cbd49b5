"""What each dependency adds to a fresh install: python -m benchmarks.install.

The pinned wheels are downloaded first, so no figure includes the network. pip installs them with
its defaults, which compile every module, and each time is the lesser of two.

A dependency's row holds the packages that would go if it did. One that another needs anyway has a
row for itself alone, and dropping it saves nothing.
"""

import subprocess
import sys
import tempfile
import tomllib
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from benchmarks.process import measure

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
DIRECT = [Requirement(text) for text in PROJECT["dependencies"]]
INSTALL = ["-m", "pip", "install", "-q", "--no-index", "--no-deps", "--upgrade"]
REPEATS = 2


def download(folder):
    """The wheel of each package in a fresh install, by its name."""
    pinned = ["-c", ROOT / "constraints.txt", "--only-binary", ":all:", *map(str, DIRECT)]
    command = [sys.executable, "-m", "pip", "download", "-q", "-d", folder, *pinned]
    subprocess.run(command, check=True)
    return {parse_wheel_filename(path.name)[0]: path for path in folder.glob("*.whl")}


def install(wheels, folder):
    """Seconds, CPU seconds and megabytes to install these wheels in an empty folder."""
    seconds, _, cpu = measure(*INSTALL, "--target", folder, *wheels, repeats=REPEATS)
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    return seconds, cpu, size / 1e6


def needed(requirements, needs):
    """The names of these packages, and of all that they pull in."""
    seen, waiting = set(), list(requirements)
    while waiting:
        requirement = waiting.pop()
        name = canonicalize_name(requirement.name)
        for extra in {"", *requirement.extras}:
            if (name, extra) not in seen:
                seen.add((name, extra))
                waiting += [r for r in needs[name] if applies(r, extra)]
    return {name for name, _ in seen}


def applies(requirement, extra):
    return not requirement.marker or requirement.marker.evaluate({"extra": extra})


def groups(needs):
    """The packages of each row. Every package is in just one."""
    everything, rows = needed(DIRECT, needs), {}
    for requirement in DIRECT:
        others = [other for other in DIRECT if other is not requirement]
        if own := everything - needed(others, needs):
            rows[requirement.name] = own
        else:
            rows[f"{requirement.name} (needed anyway)"] = {canonicalize_name(requirement.name)}
    bare = [Requirement(requirement.name) for requirement in DIRECT]
    rows["the SDKs' aiohttp extras"] = everything - needed(bare, needs)
    rows["shared by several"] = everything.difference(*rows.values())
    return rows


def main(scratch):
    wheels = download(scratch / "wheels")
    whole = install(wheels.values(), scratch / "whole")
    needs = {
        canonicalize_name(each.name): [Requirement(text) for text in each.requires or ()]
        for each in distributions(path=[str(scratch / "whole")])
    }
    smallest = min(wheels.values(), key=lambda path: path.stat().st_size)
    start, start_cpu, _ = install([smallest], scratch / "start")
    print("| Dependency | Seconds | CPU seconds | MB | Packages |\n|---|---:|---:|---:|---|")
    print("| All | {:.1f} | {:.1f} | {:.0f} |".format(*whole), len(wheels), "|", flush=True)
    for i, (row, names) in enumerate(groups(needs).items()):
        seconds, cpu, size = install([wheels[name] for name in names], scratch / f"row{i}")
        figures = f"{max(seconds - start, 0):.1f} | {max(cpu - start_cpu, 0):.1f} | {size:.1f}"
        print(f"| {row} | {figures} | {', '.join(sorted(names))} |", flush=True)
    print(f"\nEach dependency's time is less the {start:.1f} s that pip takes to start.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
