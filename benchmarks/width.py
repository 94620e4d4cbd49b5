"""The width and coverage of gap intervals, beside the peers', on the same draws.

Usage: python -m benchmarks.width [DRAWS]. It needs cje-eval, ppi-python and judgy.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from benchmarks import peers
from benchmarks.scenarios import REAL, SIMULATED, Real, same_tasks

NAMES = [
    "a tilted judge",
    "a tilted judge, same tasks labelled",
    "25 labels on the same tasks, near 0.9",
    "rare passes",
    "a nearly perfect judge",
    "a useless judge",
    *REAL,
]


def measure(name, draws):
    """For each tool, the mean width of its gaps' intervals and their coverage."""
    scenario, rng = (SIMULATED | REAL)[name], np.random.default_rng(0)
    truth = {key[1:]: value for key, value in scenario.truth().items() if key[0] == "gap"}
    paired = isinstance(scenario, Real) or scenario.choose is same_tasks
    results = []
    for _ in range(draws):
        verdicts, labels = scenario.draw(rng)
        table = peers.joined(verdicts, labels, scenario.audited)
        ppi = peers.ppi_paired if paired else peers.ppi_separate
        tools = [peers.ours(verdicts, labels, judge=scenario.audited, labels_drawn="random")]
        tools += [tool(table) for tool in (peers.cje_eval, ppi, peers.judgy)]
        for pair, gap in truth.items():
            intervals = [gaps[pair][1:3] for gaps in tools]
            results.append([(high - low, low <= gap <= high) for low, high in intervals])
    return np.nanmean(np.array(results, float), axis=0)


def main(draws="300"):
    print("| Scenario | judgecal | cje-eval | ppi-python | judgy | width ÷ cje-eval's |")
    print("|---" * 6 + "|")
    ratios = []
    with ProcessPoolExecutor() as pool:
        results = pool.map(partial(measure, draws=int(draws)), NAMES)
        for name, tools in zip(NAMES, results, strict=True):
            ratios.append(tools[0][0] / tools[1][0])
            cells = " | ".join(f"{100 * width:.1f} ({covered:.0%})" for width, covered in tools)
            print(f"| {name} | {cells} | {ratios[-1]:.2f} |", flush=True)
    print(f"| mean | | | | | {np.mean(ratios):.2f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
