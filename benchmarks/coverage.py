"""How often 95% intervals hold the truth, and how often a fair judge is called tilted.

Real data sets get half as many draws.
"""

from benchmarks.scenarios import (
    FAIR_JUDGES,
    REAL,
    REAL_OTHER_KINDS,
    SIMULATED,
    coverage,
    share_called,
)
from benchmarks.tables import Table, run

QUANTITIES = ["rate", "gap", "s", "f", "agreement", "tilt"]
SCENARIOS = SIMULATED | REAL | REAL_OTHER_KINDS


def coverage_row(name, draws):
    """The lowest coverage of each quantity over agents and classes, and the gap's mean width."""
    draws = draws if name in SIMULATED else draws // 2
    table = coverage(SCENARIOS[name], draws)
    lowest = table["covered"].groupby("quantity").min()
    cells = {each: f"{lowest[each]:.1%}" if each in lowest else "" for each in QUANTITIES}
    width = f"{100 * table['width']['gap', 'headline'].mean():.1f}" if "gap" in lowest else ""
    return {"Draws": draws, **cells, "gap width": width}


def false_alarm_row(name, draws):
    return {"Called tilted": f"{share_called('tilted', FAIR_JUDGES[name], draws):.1%}"}


if __name__ == "__main__":
    run(
        Table("Scenario", SCENARIOS, coverage_row),
        Table("A fair judge, agents 30 points apart", FAIR_JUDGES, false_alarm_row),
        draws=1000,
    )
