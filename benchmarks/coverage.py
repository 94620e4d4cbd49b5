"""How often 95% intervals hold the truth, and how often a fair judge is called tilted.

Usage: python -m benchmarks.coverage [DRAWS [WORD]], where WORD picks scenarios by name.
Real data sets get half as many draws.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from benchmarks.scenarios import (
    FAIR_JUDGES,
    REAL,
    REAL_OTHER_KINDS,
    SIMULATED,
    coverage,
    share_called,
)

QUANTITIES = ["rate", "gap", "s", "f", "agreement", "tilt"]
SCENARIOS = SIMULATED | REAL | REAL_OTHER_KINDS


def coverage_row(name, draws):
    """The lowest coverage of each quantity over agents and classes, and the gap's mean width."""
    table = coverage(SCENARIOS[name], draws if name in SIMULATED else draws // 2)
    lowest = table["covered"].groupby("quantity").min()
    cells = [f"{lowest[q]:.1%}" if q in lowest else "" for q in QUANTITIES]
    width = f"{100 * table['width']['gap', 'headline'].mean():.1f}" if "gap" in lowest else ""
    return f"| {name} | {' | '.join(cells)} | {width} |"


def false_alarm_row(name, draws):
    return f"| {name} | {share_called('tilted', FAIR_JUDGES[name], draws):.1%} |"


def main(draws="2000", word=""):
    with ProcessPoolExecutor() as pool:
        print(f"| Scenario | {' | '.join(QUANTITIES)} | gap width |\n" + "|---" * 8 + "|")
        names = [name for name in SCENARIOS if word in name]
        for line in pool.map(partial(coverage_row, draws=int(draws)), names):
            print(line, flush=True)
        print("\n| Fair judge, agents 30 points apart | called tilted |\n|---|---|")
        names = [name for name in FAIR_JUDGES if word in name]
        print(*pool.map(partial(false_alarm_row, draws=int(draws)), names), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
