"""The width and coverage of gap intervals, beside the peers', on the same draws.

It needs cje-eval, ppi-python and judgy.
"""

import numpy as np

from benchmarks import peers
from benchmarks.scenarios import REAL, SIMULATED, Real, same_tasks
from benchmarks.tables import Table, run

TOOLS = "judgecal", "cje-eval", "ppi-python", "judgy"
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


def width_row(name, draws):
    found = dict(zip(TOOLS, measure(name, draws), strict=True))
    cells = {tool: f"{100 * width:.1f} ({covered:.0%})" for tool, (width, covered) in found.items()}
    return cells | {"width ÷ cje-eval's": f"{found['judgecal'][0] / found['cje-eval'][0]:.2f}"}


if __name__ == "__main__":
    run(Table("Scenario", NAMES, width_row), draws=100)
